//! What a server does over time, as the dashboard shows it.

use super::harness::{ERAS, Sandbox};

#[test]
fn a_changed_list_shows_without_a_key() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen_of(120, 40, &format!("-- fixture {era} journal=journal"));
        screen
            .shows("sprout")
            .keys("/sprout\r\r")
            .shows("+seedling")
            .shows("tools changed: +1, +")
            .shows("┏ sprout");
    }
}

#[test]
fn progress_and_tasks_run_side_by_side_and_x_cancels_each_its_own_way() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen(&format!("-- fixture {era} journal=journal"));
        screen
            .shows("stall")
            .keys("/stall\r\r")
            .shows("75% nearly")
            .keys("<esc>/bake\rendless\r")
            .shows("task working")
            .shows("rising")
            .shows("next poll");
        screen
            .keys("<esc>x")
            .shows("✗ no answer")
            .shows("cancelled");
        sandbox.until_received("tasks/cancel", 1);
        assert!(sandbox.received("notifications/cancelled").is_empty());
        screen.keys("x");
        sandbox.until_received("notifications/cancelled", 1);
    }
}

#[test]
fn a_question_can_be_accepted_or_declined() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen(&format!("-- fixture {era}"));
        screen
            .shows("interview")
            .keys("/interview\r\r")
            .shows("Where to?")
            .shows("{\"nights\":2}")
            .keys("Oslo\r")
            .shows("accept \"Oslo\" for 2");
        screen
            .keys("r")
            .shows("? fixture asks")
            .keys("<c-d>")
            .shows("decline null");
    }
}

#[test]
fn the_user_answers_a_sampling_request() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen(&format!("-- fixture {era}"));
        screen
            .shows("interview")
            .keys("/consult\r\r")
            .shows("Name a colour")
            .keys("teal\r")
            .shows("the model said \"teal\"");
    }
}

#[test]
fn a_task_can_ask_a_question() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen(&format!("-- fixture {era}"));
        screen
            .shows("interview")
            .keys("/bake\rask\r")
            .shows("? fixture asks")
            .keys("Rome\r")
            .shows("accept \"Rome\"")
            .shows("input_required");
    }
}

#[test]
fn a_question_takes_no_focus_from_a_user_who_has_moved_on() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("interview")
        .keys("/interview\r\r<esc>/sum\r")
        .shows("The server is asking")
        .keys("7")
        .shows("sends {\"a\":7}");
    screen
        .keys("<esc>a")
        .shows("Where to?")
        .keys("Oslo\r")
        .shows("accept \"Oslo\"");
}

#[test]
fn a_subscription_shows_each_update_as_a_diff() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let screen = sandbox.screen_of(120, 40, &format!("-- fixture {era}"));
        screen
            .shows("Resources 2")
            .keys("2u")
            .shows("0 notes")
            .keys("1/scribble\r\r")
            .shows("Calls 3")
            .keys("2")
            .shows("- 0 notes")
            .shows("+ 1 notes");
    }
}

#[test]
fn a_save_restarts_and_runs_again_only_what_may_be_run() {
    let sandbox = Sandbox::new();
    sandbox.write("src/edition", "");

    let screen = sandbox.screen_of(
        120,
        40,
        "--watch src --record src/tape.jsonl -- fixture edition=src/edition journal=journal",
    );
    screen
        .shows("sum")
        .keys("\r40\t2\r")
        .shows("✓ ok")
        .keys("<esc>p")
        .shows("Pinned")
        .keys("/lock\r\r")
        .shows("handle")
        .keys("p")
        .shows("may write")
        .keys("n<esc>g");

    sandbox.write("src/edition", "second");
    screen
        .shows("2.0.0")
        .shows("+ structuredContent.total: 42")
        .shows("changed: sum")
        .shows("lock may write")
        .shows("tools changed: ~1");
    let called: Vec<_> = sandbox
        .received("tools/call")
        .iter()
        .map(|call| call["params"]["name"].clone())
        .collect();
    assert_eq!(called, ["sum", "lock", "sum"]);
    sandbox.write("src/edition", "broken");
    screen.shows("LEDGER_PATH").shows("next save");
    sandbox.write("src/edition", "");
    screen.shows("+ structuredContent.sum: 42");
}

#[test]
fn a_file_that_the_server_writes_does_not_restart_it_for_ever() {
    let sandbox = Sandbox::new();
    sandbox.write("src/edition", "");
    let screen = sandbox.screen("--watch src -- fixture edition=src/edition journal=src/data.db");
    screen
        .shows("The server writes src/data.db")
        .shows("sum")
        .keys("\r1\t2\r")
        .shows("✓ ok");
    let starts = || {
        sandbox
            .read("src/data.db")
            .matches("\"initialize\"")
            .count()
    };
    let before = starts();
    screen.keys("\r").shows("Calls 2");
    sandbox.write("src/edition", "second");
    screen.shows("2.0.0").shows("src/edition");
    assert_eq!(starts(), before + 1);
}

#[test]
fn an_ignored_file_is_no_save() {
    let sandbox = Sandbox::new();
    sandbox.write("src/.gitignore", "build/\n");
    for folder in ["build", "node_modules"] {
        sandbox.write(&format!("src/{folder}/old.js"), "");
    }
    let screen = sandbox.screen("call mirror --watch src --record src/tape.jsonl -- fixture");
    screen.shows("✓ ok");
    // Of files that change together, the last is named. So a save that is wrongly counted would be.
    for file in [
        "server.py",
        "build/old.js",
        "node_modules/old.js",
        "debug.log",
        ".server.py.swp",
    ] {
        sandbox.write(&format!("src/{file}"), "new");
    }
    screen.until("the second run", |shown| {
        shown.parser.screen().contents().matches("✓ ok").count() == 2
    });
    sandbox.write("src/last.py", "");
    screen
        .shows("src/last.py was saved")
        .until("two saves and nothing else", |shown| {
            let text = shown.parser.screen().contents();
            text.contains("src/server.py was saved") && text.matches("src/").count() == 2
        });
}

#[test]
fn a_watched_folder_may_be_made_anew() {
    let sandbox = Sandbox::new();
    sandbox.write("dist/edition", "");
    let screen = sandbox.screen("--watch dist -- fixture edition=dist/edition");
    screen.shows("1.0.0");
    std::fs::remove_dir_all(sandbox.path("dist")).unwrap();
    screen.shows("exited");
    sandbox.write("dist/edition", "second");
    screen.shows("2.0.0");
}

#[test]
fn after_a_save_an_address_is_dialled_until_the_server_is_back() {
    let sandbox = Sandbox::new();
    sandbox.write("src/server.py", "");
    let (server, url) = sandbox.listen("mcploupe demo --serve --http 0");
    let screen = sandbox.screen(&format!("--watch src {url}"));
    screen
        .shows("get_ticket")
        .keys("/get_ticket\rT-1042\r")
        .shows("✓ ok");
    drop(server);
    sandbox.write("src/server.py", "edited");
    screen.shows("before the restart").shows("waiting 1 s");
    let port = url::Url::parse(&url).unwrap().port().unwrap();
    let _server = sandbox.listen(&format!("mcploupe demo --serve --http {port}"));
    screen.shows("the same as the previous answer");
}

#[test]
fn the_rest_of_an_answer_goes_nowhere_once_the_question_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("src/server.py", "");
    let screen = sandbox.screen("--watch src -- fixture journal=journal");
    screen
        .shows("interview")
        .keys("/interview\r\r")
        .shows("Where to?")
        .keys("Ber")
        .shows("Ber");
    sandbox.write("src/server.py", "edited");
    screen
        .shows("no longer waits")
        .keys("gen qr\r<esc><esc>4")
        .shows("Calls ━");
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn a_pinned_call_sends_the_id_that_an_earlier_one_made_anew() {
    let sandbox = Sandbox::new();
    sandbox.write("src/server", "");
    let screen = sandbox.screen_of(120, 40, "--watch src -- fixture journal=journal");
    screen.shows("sum").keys("/lock\r\r").shows("handle");
    screen
        .keys("p")
        .shows("may write")
        .keys("y")
        .shows("Pinned");
    screen
        .keys("<esc>/unlock\r")
        .shows("seen in results")
        .keys("<c-t>\r\r");
    screen
        .shows("unlocked")
        .keys("<esc>p")
        .shows("may write")
        .keys("y");
    screen.shows("Pinned");
    for round in 1..=2 {
        sandbox.write("src/server", round.to_string());
        sandbox.until_received("tools/call", 2 + 2 * round);
        screen
            .shows("2 calls run again")
            .shows("the same as the previous");
    }
    let sent = sandbox.arguments();
    assert!(sent[1] != sent[3] && sent[3] != sent[5], "{sent:?}");
}
