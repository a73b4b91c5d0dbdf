//! The one-shot commands against a server that behaves.

use serde_json::json;

use super::harness::{ERAS, Sandbox};

#[test]
fn every_page_is_listed_in_either_era_without_a_flag() {
    for era in ERAS {
        let (sandbox, server) = (Sandbox::new(), format!("-- fixture {era} page=4"));
        assert_eq!(
            sandbox
                .run(&format!("tools --json {server}"))
                .exits(0)
                .json()["tools"]
                .as_array()
                .unwrap()
                .len(),
            18
        );
        sandbox
            .run(&format!("tools {server}"))
            .exits(0)
            .prints("18 tools")
            .prints("5 pages")
            .never_says("\x1b");
        sandbox
            .run(&format!("resources {server}"))
            .exits(0)
            .prints("fixture://notes")
            .prints("fixture://shelf/{row}");
        sandbox
            .run(&format!("prompts {server}"))
            .exits(0)
            .prints("toast");
    }
}

#[test]
fn each_outcome_has_its_exit_code() {
    for era in ERAS {
        let (sandbox, server) = (Sandbox::new(), format!("-- fixture {era}"));
        assert_eq!(
            sandbox
                .run(&format!("call sum a=2 b=3 --json {server}"))
                .exits(0)
                .json()["structuredContent"],
            json!({ "sum": 5 })
        );
        sandbox
            .run(&format!("read fixture://notes {server}"))
            .exits(0)
            .prints("0 notes");
        sandbox
            .run(&format!("prompt toast guest=Zoë {server}"))
            .exits(0)
            .prints("Raise a glass to \"Zoë\"");
        sandbox
            .run(&format!("call refuse {server}"))
            .exits(1)
            .tells("✗ tool error");
        assert_eq!(
            sandbox
                .run(&format!("send no/such --json {server}"))
                .exits(1)
                .json()["error"]["code"],
            -32601
        );
        sandbox
            .run(&format!("call smu {server}"))
            .exits(2)
            .tells("did you mean sum?");
        sandbox
            .run(&format!("call die {server}"))
            .exits(3)
            .tells("✗ no answer")
            .tells("status 9")
            .tells("first cause")
            .tells("gave up");
    }
}

#[test]
fn a_task_is_followed_and_its_outcome_comes_from_the_result() {
    for era in ERAS {
        let (sandbox, server) = (Sandbox::new(), format!("-- fixture {era}"));
        sandbox
            .run(&format!("call bake {server}"))
            .exits(0)
            .prints("baked");
        sandbox
            .run(&format!("call bake fate=burnt {server}"))
            .exits(1)
            .prints("burnt")
            .tells("✗ tool error");
        sandbox
            .run(&format!("call bake fate=ask --answer city=Oslo {server}"))
            .exits(0)
            .prints("accept \"Oslo\" for 2");
    }
}

#[test]
fn questions_are_answered_from_flags_with_defaults_filled_in() {
    for era in ERAS {
        let (sandbox, server) = (Sandbox::new(), format!("-- fixture {era}"));
        sandbox
            .run(&format!("call interview --answer city=Oslo {server}"))
            .exits(0)
            .prints("accept \"Oslo\" for 2");
        sandbox
            .run(&format!("call interview --answer action=decline {server}"))
            .exits(0)
            .prints("decline");
        sandbox
            .run(&format!("call consult --answer text=teal {server}"))
            .exits(0)
            .prints("the model said \"teal\"");
        sandbox
            .run(&format!("call interview {server}"))
            .exits(3)
            .tells("--answer city=VALUE");
    }
}

#[test]
fn a_question_is_asked_on_a_terminal() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("call interview -- fixture");
    screen
        .shows("Where to?")
        .shows("city:")
        .keys("Oslo\r")
        .shows("nights [2]:")
        .keys("five\r")
        .shows("not of type")
        .keys("5\r");
    screen
        .shows("Send this answer?")
        .keys("\r")
        .shows("accept \"Oslo\" for 5");
}

#[test]
fn ctrl_c_cancels_a_call_or_its_task() {
    for (call, progress, cancellation) in [
        ("stall", "75% nearly", "notifications/cancelled"),
        ("bake fate=endless", "rising", "tasks/cancel"),
    ] {
        let sandbox = Sandbox::new();
        let mut screen = sandbox.screen(&format!("call {call} -- fixture journal=journal"));
        screen.shows(progress).keys("<c-c>");
        assert_eq!(screen.child.wait().unwrap().exit_code(), 130);
        sandbox.until_received(cancellation, 1);
    }
}

#[test]
fn silence_times_out_and_cancels() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call stall --timeout 2 --connect-timeout 40 -- fixture journal=journal")
        .exits(3)
        .tells("timed out");
    sandbox.until_received("notifications/cancelled", 1);
}

#[test]
fn the_environment_is_inherited_unless_asked_otherwise() {
    let sandbox = Sandbox::new().with("SHOWN_OUTER", "kept");
    sandbox.write(
        "vars",
        "\u{feff}# comment\r\n\r\nexport SHOWN_FILE=\"a b\"\r\n",
    );
    sandbox
        .run("call environment -e SHOWN_GIVEN=a=b --env-file vars -- fixture")
        .prints("kept")
        .prints("a=b")
        .prints("\"a b\"");
    sandbox
        .run("call environment --clean-env -- fixture")
        .exits(0)
        .never_says("kept");
}

#[test]
fn withheld_capabilities_and_meta_reach_the_server() {
    let sandbox = Sandbox::new();
    sandbox.run("call mirror --without tasks,sampling,apps --meta trace='\"t1\"' -- fixture modern journal=journal").exits(0);
    let meta = &sandbox.received("tools/call")[0]["params"]["_meta"];
    let declared: Vec<&String> = meta["io.modelcontextprotocol/clientCapabilities"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(declared, ["elicitation", "roots"]);
    assert_eq!(meta["trace"], "t1");
}

#[test]
fn a_reader_that_leaves_is_no_error() {
    let sandbox = Sandbox::new();
    // The server waits for the file, so the reader has surely gone before anything is written.
    let server = sandbox.script("server", "read -r _ < gone; exec fixture");
    sandbox.shell("mkfifo gone").exits(0);
    let mut running = sandbox.start(&format!("mcploupe tools --protocol legacy -- {server}"));
    drop(running.0.stdout.take());
    sandbox.write("gone", "\n");
    assert_eq!(
        std::io::read_to_string(running.0.stderr.take().unwrap()).unwrap(),
        ""
    );
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn a_flag_that_a_command_does_not_use_is_left_out_of_its_help_and_warned_of() {
    let sandbox = Sandbox::new();
    sandbox
        .run("proxy --help")
        .exits(0)
        .prints("--record")
        .never_says("--window");
    sandbox
        .run("tools --no-record -- fixture")
        .exits(0)
        .prints("sum")
        .tells("--no-record has no effect");
}

#[test]
fn a_replay_that_fails_after_a_call_was_sent_does_not_claim_that_none_was() {
    let sandbox = Sandbox::new();
    let secret = super::harness::made_up("issued", 20);
    sandbox.write(
        "answer",
        serde_json::json!({ "access_token": secret }).to_string(),
    );
    let mut host = sandbox.host("mcploupe proxy --record tape.jsonl -- fixture edition=answer");
    host.call("canned", &serde_json::json!({}));
    host.call("mirror", &serde_json::json!({ "note": secret }));
    host.close();
    sandbox.write("answer", "{}");
    sandbox
        .run("replay tape.jsonl --yes -- fixture edition=answer")
        .exits(3)
        .tells("access_token");
}

#[test]
fn mistakes_in_settings_and_themes_name_their_line() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config/settings.toml", "# mine\nmodel = \"gtp\"\n");
    sandbox
        .run("tools -- fixture")
        .exits(2)
        .tells("settings.toml, line 2")
        .tells("gpt");
    sandbox.write("own/config/settings.toml", "theme = \"mine\"\n");
    sandbox.write(
        "own/config/themes/mine.toml",
        "dim = \"gray\"\nbad = \"rde bold\"\n",
    );
    sandbox
        .run("tools -- fixture")
        .exits(2)
        .tells("mine.toml, line 2")
        .tells("rde");
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    Sandbox::new()
        .run("completions bash")
        .exits(0)
        .prints("replay")
        .prints("--budget");
    Sandbox::new()
        .run("man")
        .exits(0)
        .prints(".TH mcploupe")
        .prints("replay");
}

#[test]
fn an_env_file_keeps_values_as_written() {
    let sandbox = Sandbox::new();
    sandbox.write("vars", "# mine\rSHOWN_A=pa$$word # why\rSHOWN_B = {\"a\":1}\rSHOWN_C=it's a#b\rSHOWN_D=\"C:\\Users\\nx\"\rSHOWN_E='two\rlines'\rSHOWN_F=");
    let wanted = json!({ "SHOWN_A": "pa$$word", "SHOWN_B": "{\"a\":1}", "SHOWN_C": "it's a#b", "SHOWN_D": "C:\\Users\nx", "SHOWN_E": "two\nlines", "SHOWN_F": "" });
    assert_eq!(
        sandbox
            .run("call environment --json --env-file vars -- fixture")
            .exits(0)
            .json()["structuredContent"],
        wanted
    );
    sandbox.write("vars", "A=1\nB=\"open\n");
    sandbox
        .run("tools --env-file vars -- fixture")
        .exits(2)
        .tells("vars, line 2");
}

#[test]
fn an_argument_written_as_a_flag_is_told_how_to_write_it() {
    Sandbox::new()
        .run("call sum --first 1 -- fixture")
        .exits(2)
        .tells("write first=VALUE")
        .never_says("-- --first");
}
