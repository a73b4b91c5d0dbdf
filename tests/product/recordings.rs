//! Record, replay, mock and proxy.

use serde_json::{Value, json};

use super::harness::{ERAS, Sandbox, repository};

fn recorded(era: &str, calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("second", "second");
    for call in calls {
        drop(sandbox.run(&format!("call {call} --record tape.jsonl -- fixture {era}")));
    }
    sandbox
}

/// A tool, and how its arguments are made from the previous result.
type Step = (&'static str, fn(&Value) -> Value);

/// Plays a host on a command's stdio, and gives the raw answers.
fn as_host(sandbox: &Sandbox, line: &str, steps: &[Step]) -> Vec<String> {
    let mut host = sandbox.host(line);
    let mut answers = vec![host.greeting.clone()];
    for (name, arguments) in steps {
        let previous: Value =
            serde_json::from_str(answers.last().unwrap().trim_start_matches('\u{feff}')).unwrap();
        answers.push(host.call(name, &arguments(&previous["result"]["structuredContent"])));
    }
    host.close();
    answers
}

#[test]
fn a_recording_of_either_era_replays_on_both() {
    for era in ERAS {
        let sandbox = recorded(
            era,
            &[
                "sum a=1 b=2",
                "refuse",
                "bake",
                "interview --answer city=Oslo",
                "die",
            ],
        );
        for other in ERAS {
            sandbox
                .run(&format!("replay tape.jsonl --yes -- fixture {other}"))
                .exits(0)
                .prints("4 same, 0 different; 1 unanswered call left out");
        }
    }
}

#[test]
fn only_the_time_of_the_call_and_fresh_ids_pass_by_default() {
    let sandbox = recorded("legacy", &["stamp"]);
    sandbox
        .run("replay tape.jsonl -- fixture")
        .exits(0)
        .prints("1 timestamp passed")
        .prints("1 id passed");
    sandbox
        .run("replay tape.jsonl --strict -- fixture")
        .exits(1)
        .prints("structuredContent.trace");
    sandbox
        .run("replay tape.jsonl -- fixture edition=second")
        .exits(1)
        .prints("+ structuredContent.due: \"2031-05-02");
    sandbox
        .run("replay tape.jsonl --ignore due -- fixture edition=second")
        .exits(0)
        .prints("ignored");
}

/// Records a host that calls `canned` and then `mirror`, and replays that on a server with another canned answer.
fn replayed_with(old: &Value, new: &Value, flags: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    sandbox.write("edition", old.to_string());
    as_host(
        &sandbox,
        "mcploupe proxy --record tape.jsonl -- fixture edition=edition",
        &[
            ("canned", |_| json!({})),
            (
                "mirror",
                |old| json!({ "id": old["id"], "user_id": old["id"], "token": old["access_token"] }),
            ),
        ],
    );
    sandbox.write("edition", new.to_string());
    let report = sandbox
        .run(&format!(
            "replay tape.jsonl --yes --json {flags} -- fixture edition=edition journal=journal"
        ))
        .json();
    (sandbox, report["calls"][0]["same"].clone())
}

#[test]
fn a_small_id_is_carried_only_to_its_own_name_and_an_issued_secret_is_carried_too() {
    let (sandbox, _) = replayed_with(
        &json!({ "id": 1, "access_token": "first-9f3a" }),
        &json!({ "id": 2, "access_token": "later-77aa" }),
        "--ignore '$.id'",
    );
    assert_eq!(
        sandbox.arguments()[1],
        json!({ "id": 2, "user_id": 1, "token": "later-77aa" })
    );
}

#[test]
fn a_difference_is_reported_in_each_format_and_update_accepts_it() {
    let sandbox = recorded("legacy", &["sum a=1 b=2", "mirror"]);
    let report = sandbox
        .run("replay tape.jsonl --json --junit report.xml -- fixture edition=second")
        .exits(1)
        .json();
    assert_eq!(
        (&report["same"], &report["different"]),
        (&json!(1), &json!(1))
    );
    assert!(
        report["calls"][0]["differences"]
            .as_array()
            .unwrap()
            .contains(&json!({ "path": "structuredContent.total", "new": 3, "ignore": "$.total" }))
    );
    assert!(sandbox.read("report.xml").contains("failures=\"1\""));
    sandbox
        .run("replay tape.jsonl --update -- fixture edition=second")
        .exits(0)
        .tells("updated");
    sandbox
        .run("replay tape.jsonl -- fixture edition=second")
        .exits(0)
        .prints("2 same");
}

#[test]
fn nothing_is_started_or_written_unasked() {
    let sandbox = recorded("journal=journal", &["sum a=1 b=2", "lock"]);
    sandbox.write("journal", "");
    sandbox
        .run("replay tape.jsonl --yes")
        .exits(2)
        .tells("fixture");
    assert_eq!(sandbox.read("journal"), "");
    sandbox
        .run("replay tape.jsonl -- fixture journal=journal")
        .exits(2)
        .tells("lock")
        .tells("--yes");
    assert!(sandbox.arguments().is_empty());
    sandbox
        .screen("replay tape.jsonl")
        .shows("Use it?")
        .keys("y\r")
        .shows("Send them?")
        .keys("y\r")
        .shows("2 same");
    recorded("legacy", &["die"])
        .run("replay tape.jsonl -- fixture")
        .exits(2)
        .tells("nothing to replay");
}

#[test]
fn the_proxy_changes_no_byte() {
    let sandbox = Sandbox::new();
    let steps: [Step; 1] = [("mirror", |_| {
        serde_json::from_str(r#"{"n":1.50,"s":"é"}"#).unwrap()
    })];
    assert_eq!(
        as_host(&sandbox, "mcploupe proxy -- fixture fault=bom", &steps),
        as_host(&sandbox, "fixture fault=bom", &steps)
    );
    sandbox
        .run("sessions")
        .exits(0)
        .prints("fixture 'fault=bom'");
}

#[test]
fn handles_are_carried_and_idempotency_keys_renewed_consistently() {
    let sandbox = Sandbox::new();
    let key = |_: &Value| json!({ "idempotency_key": "k1" });
    as_host(
        &sandbox,
        "mcploupe proxy --record tape.jsonl -- fixture",
        &[
            ("lock", |_| json!({})),
            ("unlock", Value::clone),
            ("store", key),
            ("store", key),
        ],
    );
    sandbox
        .run("replay tape.jsonl --yes -- fixture journal=journal")
        .exits(0)
        .prints("4 same");
    let sent = sandbox.arguments();
    assert!(
        sent[2] == sent[3] && sent[2]["idempotency_key"] != "k1",
        "{sent:?}"
    );
}

#[test]
fn the_mock_answers_what_was_recorded_in_order_in_either_era() {
    let sandbox = recorded("legacy", &["sum a=1 b=2", "bake", "stamp", "stamp"]);
    for era in ERAS {
        let mock = format!("-- mcploupe mock tape.jsonl --protocol {era}");
        sandbox
            .run(&format!("call sum b=2 a=1 {mock}"))
            .exits(0)
            .prints("3");
        sandbox
            .run(&format!("call bake {mock}"))
            .exits(0)
            .prints("baked");
        sandbox
            .run(&format!("call sum a=1 b=9 {mock}"))
            .exits(1)
            .tells("the nearest is")
            .tells("\"b\":2");
    }
    let (_mock, url) = sandbox.listen("mcploupe mock tape.jsonl --http 0");
    sandbox
        .run(&format!("replay tape.jsonl --strict --yes -s {url}"))
        .exits(0)
        .prints("4 same");
}

#[test]
fn a_recording_reads_the_same_as_editors_and_crashes_leave_it() {
    let sandbox = recorded("legacy", &["sum a=1 b=2"]);
    sandbox.write(
        "tape.jsonl",
        format!(
            "\u{feff}{}{{\"seq\":9,\"at",
            sandbox.read("tape.jsonl").replace('\n', "\r\n\r\n")
        ),
    );
    sandbox
        .run("replay tape.jsonl -- fixture")
        .exits(0)
        .prints("1 same");
    sandbox
        .run("call mirror --record tape.jsonl -- fixture")
        .exits(0);
    sandbox
        .run("replay tape.jsonl -- fixture")
        .exits(0)
        .prints("2 same");
}

#[test]
fn another_file_and_a_newer_format_are_refused_untouched() {
    let sandbox = Sandbox::new();
    for (text, told) in [
        ("my notes\n", "not a mcploupe recording"),
        (
            "{\"format\":\"mcploupe-recording\",\"version\":3}\n",
            "upgrade",
        ),
    ] {
        sandbox.write("file.jsonl", text);
        sandbox
            .run("call mirror --record file.jsonl -- fixture")
            .exits(2)
            .tells(told);
        assert_eq!(sandbox.read("file.jsonl"), text);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_does_not_end_the_session_but_fails_the_command() {
    Sandbox::new()
        .run("call sum a=1 b=2 --record /dev/full -- fixture")
        .exits(3)
        .prints("3")
        .tells("No space left");
}

#[test]
fn a_recording_of_format_version_1_opens_whole() {
    let path = repository().join("tests/samples/recording-v1.jsonl");
    let mut reader = mcploupe::recording::reader::Reader::open(&path).unwrap();
    let events = std::iter::from_fn(|| reader.next_event().unwrap()).count();
    assert_eq!(
        events + 1,
        std::fs::read_to_string(&path).unwrap().lines().count()
    );
    let session = mcploupe::app::locate::Recording::read(&path)
        .unwrap()
        .session;
    let calls: Vec<String> = session
        .history()
        .map(|call| {
            format!(
                "{} {}",
                call.request.subject(),
                call.outcome().unwrap().label()
            )
        })
        .collect();
    assert_eq!(
        calls,
        [
            "sum ✓ ok",
            "bake ✓ ok",
            "mirror ✗ tool error",
            "stall ✗ no answer",
            "sum ✓ ok"
        ]
    );
    assert_eq!(session.faults.len(), 8);
}

#[test]
fn the_demo_still_answers_as_its_recordings_say() {
    let tapes: Vec<_> = repository()
        .join("sessions")
        .read_dir()
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some())
        .collect();
    assert!(!tapes.is_empty());
    for tape in tapes {
        Sandbox::new()
            .run(&format!(
                "replay '{}' --yes -- mcploupe demo --serve",
                tape.display()
            ))
            .exits(0);
    }
}

#[test]
fn the_proxy_hands_a_slow_host_all_that_a_dead_server_wrote() {
    let sandbox = Sandbox::new();
    let (_host, last) =
        sandbox.listen("sh -c 'mcploupe proxy -- seq 25000 | { sleep 1; tail -n 1; }'");
    assert_eq!(last, "25000");
}

#[test]
fn the_proxy_ends_with_an_http_session() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture http fault=expiry");
    let proxied =
        format!("call mirror --protocol legacy -- mcploupe proxy --record tape.jsonl {url}");
    sandbox
        .run(&proxied)
        .exits(1)
        .tells("no longer knows the session");
    assert!(
        sandbox
            .read("tape.jsonl")
            .lines()
            .last()
            .unwrap()
            .contains("session-expired")
    );
}

#[test]
fn connections_recorded_side_by_side_replay_one_after_another() {
    let sandbox = Sandbox::new();
    let tapes = ["one.jsonl", "two.jsonl"].map(|tape| {
        let screen = sandbox.screen(&format!("--record {tape} -- fixture"));
        screen
            .shows("scribble")
            .keys("/scribble\r\r")
            .shows("noted")
            .keys("<esc>2")
            .shows("notes")
            .keys("\r");
        screen.shows("1 notes");
        super::harness::until(|| sandbox.read(tape).contains("1 notes"), "the recording");
        sandbox.read(tape)
    });
    let halves = tapes.each_ref().map(|tape| {
        tape.split_at(
            tape.find("noted")
                .and_then(|at| Some(at + tape[at..].find('\n')? + 1))
                .unwrap(),
        )
    });
    sandbox.write(
        "tape.jsonl",
        [halves[0].0, halves[1].0, halves[0].1, halves[1].1].concat(),
    );
    sandbox
        .run("replay tape.jsonl --yes -- fixture")
        .exits(0)
        .prints("4 same");
}

#[test]
fn a_method_of_the_servers_own_is_not_replayed_unasked() {
    let sandbox = Sandbox::new();
    sandbox
        .run("send shop/start_shipping --record tape.jsonl -- fixture")
        .exits(1);
    sandbox
        .run("replay tape.jsonl -- fixture")
        .exits(2)
        .tells("--yes");
}

#[test]
fn the_proxy_finds_the_old_transport() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture sse");
    sandbox
        .run(&format!("call sum a=1 b=2 -- mcploupe proxy {url}"))
        .exits(0)
        .prints("3");
}

#[test]
fn the_mock_keeps_the_order_whatever_the_keys_and_records_its_client() {
    let sandbox = recorded(
        "legacy",
        &[
            "store idempotency_key=first",
            "store idempotency_key=second",
        ],
    );
    sandbox.run("replay tape.jsonl --yes --json -- mcploupe mock tape.jsonl --record asked.jsonl");
    assert!(sandbox.read("asked.jsonl").contains(r#""key":"first""#));
    let (_mock, url) = sandbox.listen("mcploupe mock tape.jsonl --http 0");
    for answer in ["first", "second"] {
        sandbox
            .run(&format!("call store idempotency_key=other -s {url}"))
            .prints(answer);
    }
}

#[test]
fn the_proxy_tells_the_host_why_an_address_refused_it() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture http");
    sandbox
        .run(&format!("tools -- mcploupe proxy {url}/wrong"))
        .exits(3)
        .tells("mcploupe proxy: HTTP 404");
}

#[test]
fn the_demo_and_the_mock_record_each_client_that_they_serve_over_http() {
    let sandbox = Sandbox::new();
    for (server, tape) in [
        ("demo --serve", "demo.jsonl"),
        ("mock demo.jsonl", "mock.jsonl"),
    ] {
        let (mut served, url) =
            sandbox.listen(&format!("mcploupe {server} --http 0 --record {tape}"));
        for era in ["legacy", "modern"] {
            sandbox
                .run(&format!(
                    "call get_ticket ticket_id=T-1042 --protocol {era} -s {url}"
                ))
                .exits(0);
        }
        sandbox.shell(&format!("kill {}", served.0.id())).exits(0);
        assert_eq!(served.0.wait().unwrap().code(), Some(143));
        assert_eq!(sandbox.read(tape).matches(r#""opened""#).count(), 2);
        sandbox
            .run(&format!("replay {tape} -- mcploupe demo --serve"))
            .exits(0)
            .prints("2 same");
    }
}
