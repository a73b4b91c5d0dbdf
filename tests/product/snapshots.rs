//! What the marks of a snapshot let pass, and what `--update` writes.

use serde_json::{Value, json};

use super::harness::{Ran, Sandbox, made_up};

type Maker<'a> = &'a dyn Fn() -> Value;

const ONE: &str = "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d";
const TWO: &str = "9c8d7e6f-1a2b-4c3d-8e4f-5a6b7c8d9e0f";
const SNAPSHOT: &str = "tests/mcp/snapshots/a/it.json";

fn project(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tests/mcp/a.toml",
        format!(
            "[[test]]\nname = \"it\"\ncall = \"canned\"\nforce = true\nsnapshot = true\n{more}"
        ),
    );
    sandbox
}

fn run(sandbox: &Sandbox, command: &str, answer: &Value) -> Ran {
    sandbox.write("answer", answer.to_string());
    sandbox.run(&format!("{command} -- fixture edition=answer"))
}

fn now(format: &str) -> Value {
    json!({ "at": jiff::Timestamp::now().strftime(format).to_string() })
}

#[test]
fn a_snapshot_and_a_replay_give_one_verdict() {
    let id = |id: &str| json!({ "owner_id": id });
    let same: [(Maker<'_>, Maker<'_>); 4] = [
        (&|| id(ONE), &|| id(TWO)),
        (&|| id("ord_7hq2v90c"), &|| id("ord_kxwzpbtr")),
        (
            &|| json!({ "note": "id: x8Rk2mQ7" }),
            &|| json!({ "note": "id: qzvkrtwp" }),
        ),
        (&|| now("%Y-%m-%dT%H:%M:%SZ"), &|| {
            now("%Y-%m-%dT%H:%M:%S%.3fZ")
        }),
    ];
    let different: [(Maker<'_>, Maker<'_>); 7] = [
        (&|| id(ONE), &|| id("undefined")),
        (&|| id("k3j9x0q2a"), &|| id("undefined")),
        (&|| id("x8Rk2mQ7p"), &|| id("not-found")),
        (&|| id("ord_7hq2v90c"), &|| id("usr_k41xw8zp")),
        (&|| id("ord_7hq2v90c"), &|| id("ord_k41xw8zpm3b6t5yd")),
        (&|| now("%s"), &|| now("%s000")),
        (&|| now("%Y-%m-%dT%H:%M:%SZ"), &|| now("%Y-%m-%d %H:%M:%S")),
    ];
    for (code, cases) in [(0, &same[..]), (1, &different)] {
        for (old, new) in cases {
            let sandbox = project("");
            run(&sandbox, "test --update", &old()).exits(0);
            run(&sandbox, "test", &new()).exits(code);
            run(&sandbox, "call canned --force --record tape.jsonl", &old()).exits(0);
            run(&sandbox, "replay tape.jsonl --yes", &new()).exits(code);
        }
    }
}

#[test]
fn short_random_ids_are_not_taken_for_words() {
    let sandbox = project("");
    let rows = |seed: &str| {
        let id = |row: usize| {
            format!(
                "{}{}",
                made_up(&format!("{seed}{row}"), 7).to_lowercase(),
                if seed == "old" { "0" } else { "e" }
            )
        };
        json!({ "rows": (0..500).map(|row| json!({ "id": id(row) })).collect::<Value>() })
    };
    let marks: Value = (1..=500)
        .map(|number| json!({ "id": format!("{{{{id:{number} 8 characters}}}}") }))
        .collect();
    sandbox.write(
        SNAPSHOT,
        json!({ "structuredContent": { "rows": marks } }).to_string(),
    );
    run(&sandbox, "test", &rows("new")).exits(0);
}

#[test]
fn bare_marks_still_load_pass_no_word_and_are_rewritten_by_update() {
    let sandbox = project("unordered = [\"rows\"]");
    let row = |name: &str, number: u8| json!({ "name": name, "id": format!("{{{{id:{number}}}}}"), "made": { "at": "{{now}}" } });
    sandbox.write(
        SNAPSHOT,
        json!({ "structuredContent": { "rows": [row("a", 1), row("b", 2)] } }).to_string(),
    );
    let rows = |id: &str| json!({ "rows": [{ "name": "b", "id": id, "made": now("%s") }, { "name": "a", "id": ONE, "made": now("%b %d, %Y") }] });
    run(&sandbox, "test", &rows("x8Rk2mQ7")).exits(0);
    for not_generated in ["undefined", "1234567"] {
        run(&sandbox, "test", &rows(not_generated)).exits(1);
    }
    run(&sandbox, "test --update", &rows(TWO)).exits(0);
    let written = sandbox.read(SNAPSHOT);
    assert!(
        written.contains("{{id:1 uuid}}") && written.contains("{{now epoch seconds}}"),
        "{written}"
    );
    run(&sandbox, "test --update", &rows(TWO))
        .exits(0)
        .never_says("written");
}

#[test]
fn update_keeps_an_id_pinned() {
    let sandbox = project("");
    let answer = |owner: &str, trace: &str| json!({ "owner_id": owner, "trace_id": trace });
    sandbox.write(
        SNAPSHOT,
        json!({ "structuredContent": answer(ONE, "{{id:1 8 characters}}") }).to_string(),
    );
    run(&sandbox, "test", &answer(TWO, "x8Rk2mQ7"))
        .exits(1)
        .prints(TWO);
    run(&sandbox, "test --update", &answer(TWO, "pL3vN9sdq")).exits(0);
    let written: Value = serde_json::from_str(&sandbox.read(SNAPSHOT)).unwrap();
    assert_eq!(
        written["structuredContent"],
        answer(TWO, "{{id:1 8 characters}}")
    );
}

#[test]
fn update_writes_nothing_for_a_test_that_fails_another_check() {
    let sandbox = project("expect = { total = 3 }");
    run(&sandbox, "test --update", &json!({ "total": 4 }))
        .exits(1)
        .never_says("keeps it");
    assert!(!sandbox.path(SNAPSHOT).exists());
    run(&sandbox, "test --update", &json!({ "total": 3 })).exits(0);
    assert!(sandbox.path(SNAPSHOT).exists());
}
