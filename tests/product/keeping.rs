//! Nothing that was stored or typed is lost, whatever else is running or dies.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::harness::{Host, Sandbox, until};

const PROXY: &str = "mcploupe proxy --record tape.jsonl -- fixture";

fn call_and_await_recording(sandbox: &Sandbox, host: &mut Host, a: u32) {
    host.call("sum", &json!({ "a": a, "b": 0 }));
    let recorded = || {
        sandbox
            .files("")
            .iter()
            .any(|(_, text)| text.contains(&format!("\"sum\":{a}}}")))
    };
    until(recorded, "the recording");
}

#[test]
fn a_line_torn_by_one_recorder_costs_the_others_nothing() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host(PROXY);
    call_and_await_recording(&sandbox, &mut host, 1);
    sandbox
        .shell(r#"printf '{"seq":7,"at":"2026-' >> tape.jsonl"#)
        .exits(0);
    host.call("sum", &json!({ "a": 2, "b": 0 }));
    host.close();
    sandbox
        .run("replay tape.jsonl --yes -- fixture")
        .exits(0)
        .prints("2 same")
        .tells("breaks off");
    // The first release wrote the next line straight after the torn one.
    sandbox.write(
        "tape.jsonl",
        sandbox.read("tape.jsonl").replace("\"2026-\n", "\"2026-"),
    );
    sandbox
        .run("replay tape.jsonl --yes -- fixture")
        .exits(0)
        .prints("2 same");
}

#[test]
fn an_update_keeps_what_a_running_proxy_records_later() {
    let sandbox = Sandbox::new();
    sandbox.write("second", "second");
    let mut host = sandbox.host(PROXY);
    call_and_await_recording(&sandbox, &mut host, 1);
    sandbox
        .run("replay tape.jsonl --yes --update -- fixture edition=second")
        .exits(0)
        .tells("updated");
    host.call("mirror", &json!({ "late": true }));
    host.close();
    sandbox
        .run("replay tape.jsonl --yes -- fixture edition=second")
        .exits(0)
        .prints("late")
        .prints("2 same");
    assert_eq!(
        sandbox
            .read("tape.jsonl")
            .matches(r#""origin":"host","event":"sent","message":{"jsonrpc":"2.0","id":0"#)
            .count(),
        1
    );
}

#[test]
fn an_update_refreshes_a_listing_and_keeps_comments_with_their_calls() {
    let sandbox = Sandbox::new();
    sandbox.write("second", "second");
    sandbox
        .run("call mirror n=1 --record tape.jsonl -- fixture")
        .exits(0);
    sandbox.write(
        "tape.jsonl",
        format!(
            "# heading\n{}// about the second\n",
            sandbox.read("tape.jsonl")
        ),
    );
    sandbox
        .run("call mirror n=2 --record tape.jsonl -- fixture")
        .exits(0);
    sandbox.write("tape.jsonl", sandbox.read("tape.jsonl") + "# the end\n");
    let before = sandbox.read("tape.jsonl");
    sandbox
        .run("replay tape.jsonl --update -- fixture")
        .exits(0)
        .never_says("updated");
    assert_eq!(sandbox.read("tape.jsonl"), before);
    sandbox
        .run("replay tape.jsonl --update -- fixture edition=second")
        .exits(0)
        .prints("2 same")
        .tells("updated");
    sandbox
        .run("diff tape.jsonl -- fixture edition=second")
        .exits(0)
        .prints("nothing changed");
    let tape = sandbox.read("tape.jsonl");
    let places = [
        "# heading",
        "\"n\":\"1\"",
        "// about the second",
        "\"n\":\"2\"",
        "# the end",
    ]
    .map(|it| tape.find(it).unwrap());
    assert!(places.is_sorted(), "{tape}");
}

#[cfg(target_os = "linux")]
#[test]
fn an_update_that_is_killed_while_it_writes_leaves_only_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("second", "second");
    sandbox
        .run("call sum a=1 b=2 --record tape.jsonl -- fixture")
        .exits(0);
    let before = sandbox.files("");
    // Past the limit on a file's size, the system kills the writer.
    let killed =
        sandbox.shell("ulimit -c 0; ulimit -f 1; mcploupe replay tape.jsonl --update -- fixture edition=second; echo $?");
    assert!(killed.out.ends_with("153\n"), "{}", killed.out);
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn pruning_spares_a_recording_that_is_being_written() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host("mcploupe proxy -- fixture");
    call_and_await_recording(&sandbox, &mut host, 1);
    sandbox.shell(
        "cd own/state/recordings; touch -t 200001010000 *.jsonl; for n in $(seq 60); do touch old$n.jsonl; done",
    );
    let pruner = sandbox.host("mcploupe proxy -- fixture");
    let count = || {
        sandbox
            .files("own/state/recordings")
            .iter()
            .filter(|(path, _)| path.extension().unwrap() == "jsonl")
            .count()
    };
    until(|| count() <= 51, "the pruning");
    pruner.close();
    host.call("mirror", &json!({ "late": true }));
    host.close();
    assert!(
        sandbox
            .files("own/state/recordings")
            .iter()
            .any(|(_, text)| text.contains("\"sum\":1") && text.contains("late"))
    );
}

#[test]
fn a_report_replaces_only_a_report() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call sum a=1 b=2 --record tape.jsonl -- fixture")
        .exits(0);
    for (file, text) in [
        ("server.py", "print(1)\n"),
        ("pom.xml", "<?xml version=\"1.0\"?>\n<project/>\n"),
    ] {
        sandbox.write(file, text);
        sandbox
            .run(&format!("replay tape.jsonl --junit {file} -- fixture"))
            .exits(2)
            .tells("not a JUnit report");
        assert_eq!(sandbox.read(file), text);
    }
    for _ in 0..2 {
        sandbox
            .run("replay tape.jsonl --junit report.xml -- fixture")
            .exits(0);
    }
}

#[test]
fn a_signal_ends_a_command_whose_output_nobody_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("answer", json!({ "text": "x".repeat(500_000) }).to_string());
    for command in [
        "call canned --force -- fixture edition=answer",
        "proxy -- yes",
    ] {
        let mut running = sandbox.start(&format!("mcploupe {command}"));
        BufReader::with_capacity(1, running.0.stdout.as_mut().unwrap())
            .fill_buf()
            .unwrap();
        sandbox.shell(&format!("kill {}", running.0.id())).exits(0);
        let _input = running.0.stdin.take();
        assert_eq!(running.0.wait().unwrap().code(), Some(143), "{command}");
    }
}

#[test]
fn under_watch_a_failure_after_a_success_has_its_document() {
    let sandbox = Sandbox::new();
    sandbox.write("src/edition", "");
    let mut running = sandbox
        .start("mcploupe call sum a=1 b=2 --json --watch src -- fixture edition=src/edition");
    let mut lines = BufReader::new(running.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.next().unwrap().contains("\"sum\":3"));
    sandbox.write("src/edition", "broken");
    assert!(lines.any(|line| line.contains("\"error\"")));
}

#[test]
fn two_dashboards_keep_each_others_drafts() {
    let sandbox = Sandbox::new();
    let mut screens = [
        sandbox.screen("-- fixture"),
        sandbox.screen("-- fixture"),
        sandbox.screen("-- fixture"),
    ];
    for screen in &screens {
        screen.shows("sum");
    }
    for (screen, keys) in screens
        .iter_mut()
        .zip(["/sum\r111", "/region\rnorth", "/region\rsouth"])
    {
        screen.keys(keys).keys("<c-c>");
        screen.child.wait().unwrap();
    }
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("sum")
        .keys("\r")
        .shows("{\"a\":111}")
        .keys("<esc>/region\r")
        .shows("south")
        .keys("<c-p>")
        .shows("north");
}

#[test]
fn two_projects_with_one_command_have_their_own_drafts() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/file", "");
    let mut screen = sandbox.screen("--cwd shop -- fixture");
    screen.shows("sum").keys("\r111<c-c>");
    screen.child.wait().unwrap();
    sandbox
        .screen("-- fixture")
        .shows("sum")
        .keys("\r2")
        .shows("sends {\"a\":2}");
    sandbox
        .screen("--cwd shop -- fixture")
        .shows("sum")
        .keys("\r")
        .shows("sends {\"a\":111}");
}

#[test]
fn connecting_again_keeps_the_open_form() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture journal=journal");
    screen.shows("sum").keys("/region\rnorth").shows("north");
    until(
        || sandbox.read("own/state/recent.json").contains("fixture"),
        "the recent server",
    );
    screen.keys("\x1bOQconnect\r").shows("recent").keys("\r");
    sandbox.until_received("tools/list", 2);
    screen.shows("sends {\"name\":\"north\"}");
}

#[test]
fn a_save_runs_the_users_last_call_again_and_no_probe() {
    let sandbox = Sandbox::new();
    sandbox.write("src/edition", "");
    let screen = sandbox.screen_of(
        120,
        40,
        "--watch src -- fixture edition=src/edition journal=journal",
    );
    screen
        .shows("sum")
        .keys("\r40\t2\r")
        .shows("✓ ok")
        .keys("<esc>P")
        .shows("Probe")
        .keys("\r")
        .shows("tools worked");
    sandbox.write("journal", "");
    sandbox.write("src/edition", "second");
    screen.shows("changed: sum");
    assert_eq!(sandbox.arguments(), [json!({ "a": 40, "b": 2 })]);
}

#[test]
fn a_save_does_not_run_a_tool_whose_namesake_may_write() {
    let sandbox = Sandbox::new();
    let tool = |is_read_only| json!({ "name": "twin", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": is_read_only } });
    sandbox.write("catalog.json", json!([tool(true), tool(false)]).to_string());
    sandbox.write("src/server.py", "");
    let screen = sandbox.screen_of(
        120,
        40,
        "--watch src -- fixture catalog=catalog.json journal=journal",
    );
    screen.shows("twin").keys("\r\r").shows("✓ ok");
    sandbox.write("src/server.py", "edited");
    screen.shows("twin may write");
    assert_eq!(sandbox.arguments().len(), 1);
}
