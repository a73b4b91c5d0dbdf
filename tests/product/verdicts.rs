//! Tests that must not pass, and tests that must not fail.

use serde_json::json;

use super::harness::{Sandbox, made_up};

/// A project with one test, which has these keys beside its name.
fn with_test(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tests/mcp/a.toml",
        format!("[[test]]\nname = \"it\"\n{keys}\n"),
    );
    sandbox
}

#[test]
fn a_check_that_checks_nothing_is_a_mistake_in_the_file() {
    for check in [
        "match = { sum = { pattern = '[0-9' } }",
        "match = { sum = { format = 'datetime' } }",
        "match = { sum = { '$ref' = '#/nowhere' } }",
        "match = {}",
        "expect = {}",
        "contains = ''",
        "contains = []",
        "capture = { n = { pattern = 'no group' } }",
    ] {
        with_test(&format!("call = 'sum'\nargs = {{ a = 1, b = 2 }}\n{check}"))
            .run("test -- fixture")
            .exits(2)
            .tells("a.toml, line 5");
    }
}

#[test]
fn only_a_test_s_own_ignore_lifts_its_expect() {
    for (own, code) in [("", 1), ("ignore = ['sum']", 0)] {
        let sandbox = with_test(&format!(
            "call = 'sum'\nargs = {{ a = 1, b = 2 }}\nexpect = {{ sum = 4 }}\n{own}"
        ));
        sandbox.write("mcploupe.toml", "[compare]\nignore = ['sum']\n");
        sandbox.run("test -- fixture").exits(code);
    }
}

#[test]
fn an_answer_with_a_field_that_no_question_has_fails() {
    with_test("call = 'interview'\nanswer = { city = 'Oslo', nights = 3 }")
        .run("test -- fixture")
        .exits(0);
    with_test("call = 'interview'\nanswer = { city = 'Oslo', nigths = 3 }")
        .run("test -- fixture")
        .exits(1)
        .prints("did you mean nights");
}

#[test]
fn names_that_differ_in_a_sign_are_two_tests_with_a_snapshot_each() {
    let sandbox = Sandbox::new();
    let test = |a: i32| {
        format!(
            "[[test]]\nname = 'limit {a}'\ncall = 'sum'\nargs = {{ a = {a}, b = 0 }}\nsnapshot = true\n"
        )
    };
    sandbox.write("tests/mcp/a.toml", test(-1) + &test(1));
    sandbox
        .run("test --update -- fixture")
        .exits(0)
        .prints("2 snapshots written");
    sandbox.run("test -- fixture").exits(0).prints("2 passed");
    sandbox.write("tests/mcp/a.toml", test(1) + &test(1));
    sandbox.run("test -- fixture").exits(2).tells("also named");
}

#[test]
fn a_linked_folder_is_searched_once() {
    let sandbox = with_test("call = 'mirror'");
    sandbox.write(
        "common/b.toml",
        "[[test]]\nname = 'linked'\ncall = 'refuse'\n",
    );
    sandbox
        .shell("ln -s ../../common tests/mcp/common && ln -s ../tests/mcp common/back")
        .exits(0);
    sandbox
        .run("test -- fixture")
        .exits(1)
        .prints("1 passed, 1 failed");
}

#[test]
fn no_failure_shows_part_of_a_secret_wherever_it_is_cut() {
    let passphrase = ["a", "b", "c", "d"].map(|seed| made_up(seed, 9)).join(" ");
    let spotted = format!("ghp_{}", made_up("token", 36));
    for (secret, flags) in [
        (&passphrase, format!("--secret 'WORDS={passphrase}'")),
        (&spotted, String::new()),
    ] {
        let (sandbox, mut tests) = (Sandbox::new(), String::new());
        for pad in (0..620).step_by(13) {
            let args = format!(
                "force = true\nargs = {{ v = '{} {secret} end' }}",
                "x".repeat(pad)
            );
            for (index, check) in [
                "outcome = 'tool-error'",
                "contains = 'zz'",
                "match = { v = { const = 1 } }",
                "match = { 'a.b' = { const = 1 } }",
            ]
            .iter()
            .enumerate()
            {
                tests += &format!(
                    "[[test]]\nname = '{pad} {index}'\ncall = 'mirror'\n{args}\n{check}\n"
                );
            }
        }
        sandbox.write("tests/mcp/a.toml", tests);
        let printed = sandbox
            .run(&format!("test --junit report.xml {flags} -- fixture"))
            .exits(1)
            .prints("{{secret:")
            .out;
        let all = printed
            + &sandbox.run(&format!("test --json {flags} -- fixture")).out
            + &sandbox.read("report.xml");
        assert!(!all.contains(&secret[..9]));
    }
}

#[test]
fn a_report_holds_no_character_that_xml_forbids() {
    let sandbox =
        with_test("call = 'mirror'\nforce = true\nargs = { v = \"\\uffff\" }\ncontains = 'zz'");
    sandbox
        .run("test --junit report.xml -- fixture")
        .exits(1)
        .prints("\u{ffff}");
    assert!(!sandbox.read("report.xml").contains('\u{ffff}'));
}

#[test]
fn arguments_are_validated_as_the_server_s_own_validator_would() {
    let sandbox = Sandbox::new();
    let properties = json!({ "url": { "type": "string", "format": "uri" }, "text": { "type": "string", "pattern": "^a[^]*$" } });
    let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties });
    sandbox.write(
        "catalog",
        json!([{ "name": "look", "inputSchema": schema }]).to_string(),
    );
    let call =
        |arguments: &str| sandbox.run(&format!("call look {arguments} -- fixture catalog=catalog"));
    call("url=https://wiki.example/Köln text=ab")
        .exits(0)
        .never_says("warning");
    call("url:=7").exits(2);
    call("text=ba").exits(2).tells("does not match");
}

#[test]
fn a_malformed_answer_fails_its_test() {
    for result in [
        json!({ "content": [], "isError": "true" }),
        json!({ "content": "hello" }),
        json!({ "content": [{ "type": "text" }] }),
    ] {
        let sandbox = with_test("call = 'mirror'");
        sandbox.write("answers", json!({ "tools/call": result }).to_string());
        sandbox
            .run("test -- fixture answers=answers")
            .exits(1)
            .prints("the answer is malformed")
            .prints("0 passed");
    }
    with_test("list = 'tools'")
        .run("test -- fixture fault=bad-entry")
        .exits(1)
        .prints("0 passed");
}

#[test]
fn a_finding_on_the_traffic_fails_the_run_unless_it_is_silenced() {
    let sandbox = with_test("call = 'mirror'");
    let noisy = "-- sh -c 'echo starting; exec fixture'";
    sandbox
        .run(&format!("test --junit report.xml {noisy}"))
        .exits(1)
        .prints("stdout-noise")
        .prints("1 passed, 0 failed; the run fails");
    assert!(sandbox.read("report.xml").contains("<failure"));
    assert_eq!(
        sandbox.run(&format!("test --json {noisy}")).json()["findings"][0]["rule"],
        "stdout-noise"
    );
    sandbox.write("mcploupe.toml", "[[silence]]\nrule = 'stdout-noise'\n");
    sandbox
        .run(&format!("test {noisy}"))
        .exits(0)
        .never_says("stdout-noise");

    let vague = with_test("call = 'refuse'\noutcome = 'tool-error'");
    vague.run("test -- fixture").exits(0);
    vague.run("test --fail-on hint -- fixture").exits(1);
}

#[test]
fn a_pipe_gets_the_whole_of_a_traceback() {
    let printed = with_test("call = 'die'")
        .run("test -- fixture")
        .exits(1)
        .never_says("… ")
        .out;
    assert_eq!(printed.matches("a.py").count(), 60);
}

#[test]
fn a_result_does_not_count_for_a_test_that_was_edited_while_it_ran() {
    let sandbox = Sandbox::new();
    let file = |check: &str| {
        format!(
            "setup = ['sh', '-c', 'echo > began; until [ -e go ]; do sleep 0.01; done']\n[[test]]\nname = 'adds'\ncall = 'sum'\nargs = {{ a = 1, b = 2 }}\nexpect = {{ sum = {check} }}\n"
        )
    };
    sandbox.write("tests/mcp/a.toml", file("3"));
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("connected")
        .keys("8A")
        .shows("may write")
        .keys("y");
    super::harness::until(|| sandbox.path("began").exists(), "the setup");
    sandbox.write("tests/mcp/a.toml", file("44"));
    screen.shows("sum = 44");
    sandbox.write("go", "");
    screen.shows("· adds");
}

#[test]
fn tests_are_added_to_a_file_whole_or_not_at_all() {
    let sandbox = with_test("call = 'mirror'");
    sandbox
        .run(&format!(
            "call mirror --force v={} --record tape.jsonl -- fixture",
            "x".repeat(2000)
        ))
        .exits(0);
    let (before, add) = (
        sandbox.read("tests/mcp/a.toml"),
        "mcploupe test --from tape.jsonl tests/mcp/a.toml",
    );
    sandbox
        .shell(&format!("trap '' XFSZ; ulimit -f 1; {add}"))
        .exits(2)
        .tells("nothing was added");
    assert_eq!(
        (
            sandbox.read("tests/mcp/a.toml"),
            sandbox.files("tests/mcp").len()
        ),
        (before, 1)
    );
    sandbox.shell(&format!("for n in 1 2 3 4 5 6; do {add} & done; wait"));
    sandbox.run("test -- fixture").exits(0).prints("7 passed");
}

#[test]
fn init_keeps_what_is_there_and_says_what_it_leaves_out() {
    const SNAPSHOT: &str = "tests/mcp/snapshots/listing/the-tools-are-as-they-were.json";
    let sandbox = Sandbox::new();
    sandbox.write(SNAPSHOT, "{}");
    sandbox
        .run(&format!("init --protocol legacy --timeout 9 --clean-env -e 'GREETING=Hi {{{{name}}}}' -e API_KEY={} -- fixture", made_up("key", 24)))
        .exits(0)
        .tells("variable API_KEY")
        .tells("keep --protocol")
        .tells("keep --timeout")
        .tells("keep --clean-env");
    assert_eq!(sandbox.read(SNAPSHOT), "{}");
    assert!(sandbox.read("mcploupe.toml").contains("\"Hi {{name}}\""));

    let blocked = Sandbox::new();
    blocked.write("tests/mcp/snapshots", "a file");
    blocked.run("init -- fixture").exits(3).tells("no snapshot");
}

#[test]
fn a_bundle_s_manifest_is_no_listing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "manifest.json",
        json!({ "manifest_version": "0.3", "tools": [{ "name": "look" }] }).to_string(),
    );
    sandbox
        .run("check manifest.json")
        .exits(2)
        .tells("neither a command nor a url");
}

#[test]
fn diff_shows_the_old_and_the_new_and_a_shared_change_once() {
    let sandbox = Sandbox::new();
    let listing = |currency: &str, is_new: bool| {
        let tool = |name: &str| {
            let default = if name == "pay" { currency } else { "EUR" };
            let properties = json!({ "currency": { "type": "string", "default": default }, "note": { "maxLength": if is_new { 9 } else { 99 } } });
            json!({ "name": name, "inputSchema": { "type": "object", "properties": properties }, "annotations": { "destructiveHint": is_new && name == "pay" } })
        };
        json!({ "tools": (["pay", "quote", "refund", "total"].map(tool)) }).to_string()
    };
    sandbox.write("old.json", listing("USD", false));
    sandbox.write("new.json", listing("JPY", true));
    let ran = sandbox
        .run("diff old.json new.json")
        .exits(1)
        .prints("argument currency: default was \"USD\" and is \"JPY\"")
        .prints("annotations.destructiveHint was false and is true")
        .prints("4 changed alike")
        .prints("1 breaking change");
    assert_eq!(ran.out.matches("maxLength").count(), 1);
}

#[test]
fn max_time_ends_a_call_that_keeps_making_progress() {
    Sandbox::new()
        .run("call stall --max-time 0.3 -- fixture")
        .exits(3)
        .tells("--max-time");
}
