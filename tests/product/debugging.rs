//! From an error to the code, and handing calls over.

use base64::Engine;
use serde_json::json;

use super::harness::{Sandbox, made_up, until};
use super::screen::Screen;

/// The last text that was sent to the terminal's clipboard.
fn copied(screen: &Screen) -> String {
    let raw = String::from_utf8_lossy(&screen.shown.0.lock().unwrap().raw).into_owned();
    let encoded = raw
        .rsplit("\x1b]52;c;")
        .next()
        .unwrap()
        .split(['\x1b', '\x07'])
        .next()
        .unwrap();
    String::from_utf8(base64::prelude::BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

#[test]
fn enter_on_a_frame_opens_its_line_and_a_report_has_the_stderr_but_no_secret() {
    let (sandbox, token) = (Sandbox::new(), made_up("report", 32));
    sandbox.write("server.py", "");
    let editor = sandbox.script("vim", "echo \"$@\" > edited");
    let sandbox = sandbox.with("EDITOR", &editor);
    let screen = sandbox.screen(&format!("-e API_TOKEN={token} -- fixture fault=traceback"));
    screen
        .shows("refuse")
        .keys("/refuse\r\r")
        .shows("line 12")
        .keys("\t")
        .shows("edit there")
        .keys("B")
        .shows("Copied a bug report");
    let report = copied(&screen);
    assert!(
        report.contains("mcploupe call refuse")
            && report.contains("line 12, in refuse")
            && !report.contains(&token),
        "{report}"
    );
    screen
        .keys("y")
        .shows("the error and its stderr")
        .keys("\r");
    until(
        || {
            std::fs::read_to_string(sandbox.path("edited"))
                .is_ok_and(|line| line.starts_with("+12 /") && line.ends_with("/server.py\n"))
        },
        "the editor",
    );
}

#[test]
fn a_value_and_its_path_are_copied_and_a_saved_excerpt_has_only_the_marked_call() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("sum")
        .keys("\r1\t2\r")
        .shows("\"sum\": 3")
        .keys("0\r")
        .shows("\"sum\": 21")
        .keys("\tjy")
        .shows("Copied sum");
    assert_eq!(copied(&screen), "21");
    screen
        .keys("\x19")
        .shows("Copied: sum")
        .keys("4 sone.jsonl\r")
        .shows("Saved");
    sandbox
        .run("replay one.jsonl -- fixture journal=journal")
        .exits(0)
        .prints("1 same");
    assert_eq!(sandbox.arguments(), [json!({ "a": 1, "b": 20 })]);
}

#[test]
fn a_running_proxy_shows_as_live_and_a_recording_steps_to_its_failure() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host("mcploupe proxy --record tape.jsonl -- fixture");
    for tool in ["mirror", "refuse", "stamp"] {
        host.call(tool, &json!({}));
    }
    let screen = sandbox.screen("open tape.jsonl");
    screen.shows("● live, with").shows("✓ stamp");
    host.close();
    screen
        .shows("■ recorded")
        .keys("}")
        .shows("Calls 2")
        .shows("✗ tool error")
        .keys("]")
        .shows("Calls 3");
}
