//! What a replay lets pass, and how it reports the rest.

use serde_json::{Value, json};

use super::harness::{Ran, Sandbox, made_up};

const ONE: &str = "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d";
const TWO: &str = "9c8d7e6f-1a2b-4c3d-8e4f-5a6b7c8d9e0f";
const THREE: &str = "5d1c0a9e-3b7f-4e21-a6c4-0f9e8d7c6b5a";

fn recorded(answer: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("answer", answer.to_string());
    sandbox
        .run("call canned --force --record tape.jsonl -- fixture edition=answer")
        .exits(0);
    sandbox
}

fn replayed(sandbox: &Sandbox, answer: &Value, flags: &str) -> Ran {
    sandbox.write("answer", answer.to_string());
    sandbox.run(&format!(
        "replay tape.jsonl --yes {flags} -- fixture edition=answer journal=journal"
    ))
}

#[test]
fn a_renamed_id_passes() {
    for (old, new) in [
        (json!({ ONE: 1 }), json!({ TWO: 1 })),
        (
            json!({ "note": format!("made job_{ONE}.") }),
            json!({ "note": format!("made job_{TWO}.") }),
        ),
        (
            json!({ "ref": "01JGFJJZ00QXZKWVBNMHGTRDSA" }),
            json!({ "ref": "01JGFJJZ00ABCDEFGHJKMNPQRS" }),
        ),
        (
            json!({ "job_id": "job-9f3ac01b", "uri": "jobs://job-9f3ac01b" }),
            json!({ "job_id": "job-77aa88b1", "uri": "jobs://job-77aa88b1" }),
        ),
        (
            json!({ "text": "Created, id: x8Rk2mQ7" }),
            json!({ "text": "Created, id: pL3vN9sd" }),
        ),
        (
            json!({ "ids": ["k3j9x0q2a", "qwertzuio", "123456789"] }),
            json!({ "ids": ["m8n2b7v1c", "z5x4c3v2b", "asdfghjkl"] }),
        ),
    ] {
        replayed(&recorded(&old), &new, "")
            .exits(0)
            .prints("passed as renamed");
    }
}

#[test]
fn a_word_a_digest_content_or_a_moved_id_is_a_difference() {
    let [digest, other_digest] = ["9f3ac01b", "77aa88b1"].map(|part| part.repeat(8));
    for (old, new) in [
        (
            json!({ "job_id": "job-9f3ac01b" }),
            json!({ "job_id": "run-77aa88b1" }),
        ),
        (
            json!({ "status_id": "pending" }),
            json!({ "status_id": "shipped" }),
        ),
        (json!({ "id": "T-104299" }), json!({ "id": "T-104300" })),
        (json!({ "id": digest }), json!({ "id": other_digest })),
        (
            json!({ "commit_id": "9f3ac01b9f" }),
            json!({ "commit_id": "77aa88b177" }),
        ),
        (
            json!({ "file": "b25lIHZlcnNpb24gb2YgaXQ=" }),
            json!({ "file": "YW5vdGhlciB2ZXJzaW9uIQ==" }),
        ),
        (json!({ "all": [ONE, TWO] }), json!({ "all": [TWO, ONE] })),
        (json!({ "all": [ONE, ONE] }), json!({ "all": [TWO, THREE] })),
        (
            json!({ "colour": "#ff0000ff" }),
            json!({ "colour": "#00ff00ff" }),
        ),
        (
            json!({ "p": 1.234_567_8e-7 }),
            json!({ "p": 9.999_999_9e-7 }),
        ),
        (
            json!({ "auth": "granted", "pass": "12/12" }),
            json!({ "auth": "granted", "pass": "3/12" }),
        ),
        (
            json!({ "password": "is required" }),
            json!({ "password": "is too short" }),
        ),
    ] {
        replayed(&recorded(&old), &new, "")
            .exits(1)
            .prints("0 same, 1 different");
    }
}

#[test]
fn hundreds_of_fresh_ids_pass_whatever_their_letters() {
    let rows = |run: &str| {
        let id = |row: usize| {
            made_up(&format!("{run}{row}"), 21)
                .replace('a', "_")
                .replace('b', "-")
        };
        json!({ "rows": (0..300).map(|row| json!({ "id": id(row) })).collect::<Value>() })
    };
    replayed(&recorded(&rows("old")), &rows("new"), "")
        .exits(0)
        .prints("300 ids passed");
}

#[test]
fn a_value_that_a_later_request_sends_back_is_an_id_under_any_name() {
    let sandbox = Sandbox::new();
    let calls = [
        ("canned", json!({})),
        ("mirror", json!({ "draft": "x8Rk2mQ7" })),
    ];
    sandbox.write("answer", json!({ "draft": "x8Rk2mQ7" }).to_string());
    let mut host = sandbox.host("mcploupe proxy --record tape.jsonl -- fixture edition=answer");
    for (tool, arguments) in calls {
        host.call(tool, &arguments);
    }
    host.close();
    replayed(&sandbox, &json!({ "draft": "pL3vN9sd" }), "")
        .exits(0)
        .prints("2 same");
    assert_eq!(sandbox.arguments()[1], json!({ "draft": "pL3vN9sd" }));
}

#[test]
fn todays_date_passes_tomorrow() {
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let sandbox = recorded(&json!({ "file": format!("report_{today}.csv") }));
    sandbox.write(
        "tape.jsonl",
        sandbox.read("tape.jsonl").replace(&today, "2025-06-01"),
    );
    replayed(
        &sandbox,
        &json!({ "file": format!("report_{today}.csv") }),
        "",
    )
    .exits(0)
    .prints("1 timestamp passed");
    replayed(&sandbox, &json!({ "file": "report_2025-06-02.csv" }), "").exits(1);
}

#[test]
fn a_failure_names_the_flag_that_would_pass_it_and_shows_each_difference_once() {
    let rows = |names: [&str; 2], took: u32| json!({ "rows": names.map(|name| json!({ "name": name })), "took": took });
    let sandbox = recorded(&rows(["ann", "bo"], 3));
    let failed = replayed(&sandbox, &rows(["bo", "ann"], 4), "")
        .exits(1)
        .never_says("content[0]");
    let flags = failed
        .out
        .lines()
        .find_map(|line| line.trim().strip_prefix("to let this pass: "))
        .unwrap();
    assert_eq!(flags, "--unordered '$.rows' --ignore '$.took'");
    replayed(&sandbox, &rows(["bo", "ann"], 4), flags)
        .exits(0)
        .never_says("matches nothing");
    replayed(&sandbox, &rows(["bo", "cy"], 3), "--unordered rows")
        .exits(1)
        .prints("\"ann\"")
        .never_says("\"bo\"");
}

#[test]
fn unordered_items_are_paired_past_their_fresh_ids() {
    let sandbox = recorded(&json!({ "rows": [{ "id": ONE, "n": 1 }, { "id": "x", "n": 2 }] }));
    replayed(
        &sandbox,
        &json!({ "rows": [{ "id": "x", "n": 2 }, { "id": TWO, "n": 1 }] }),
        "--unordered rows",
    )
    .exits(0);
}

#[test]
fn a_path_that_matches_nothing_is_reported() {
    let answer = json!({ "took": 3 });
    let report = replayed(
        &recorded(&answer),
        &answer,
        "--json --ignore took --ignore tok",
    )
    .tells("tok matches nothing")
    .json();
    assert_eq!(report["unmatched"], json!(["tok"]));
}

#[test]
fn the_servers_stderr_stands_under_a_failure_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call mirror --record tape.jsonl -- fixture")
        .exits(0);
    let replay = "replay tape.jsonl --junit report.xml";
    sandbox
        .run(&format!("{replay} -- fixture fault=escapes"))
        .exits(1)
        .prints("stderr during this call");
    assert!(sandbox.read("report.xml").contains("<system-err>"));
    let report = sandbox
        .run(&format!("{replay} --json -- fixture fault=escapes"))
        .json();
    assert!(
        report["calls"][0]["stderr"][0]
            .as_str()
            .unwrap()
            .contains("taken")
    );
}

#[test]
fn an_id_that_is_a_word_with_a_number_must_stay() {
    for (old, new) in [
        ("ubuntu2204", "debian1201"),
        ("PLR0913", "PLW2901"),
        ("DE123456789", "FR987654321"),
        ("JohnSmith1985", "MaryJones1990"),
        ("Qwen2.5-7B", "Llama-3.1-8B"),
        ("2401.12345v1", "2312.54321v2"),
        ("1920x1080", "3840x2160"),
    ] {
        let sandbox = recorded(&json!({ "item_id": old }));
        replayed(&sandbox, &json!({ "item_id": new }), "").exits(1);
    }
}
