//! Which id a later call is sent with, in a replay and in a kept test.

use serde_json::{Value, json};

use super::harness::{Ran, Sandbox};

const NORTH: &str = "ord_7hq2v90c";
const SOUTH: &str = "ord_k41xw8zp";
const EAST: &str = "ord_m3b6t5yd";
const WEST: &str = "ord_f82rj7ns";
const ONE: &str = "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d";
const TWO: &str = "9c8d7e6f-1a2b-4c3d-8e4f-5a6b7c8d9e0f";
const SERVER: &str = "-- fixture edition=answer catalog=catalog journal=journal";

fn orders(rows: &[(&str, &str)]) -> Value {
    let rows = rows
        .iter()
        .map(|(id, depot)| json!({ "id": id, "depot": depot }));
    json!({ "orders": rows.collect::<Value>() })
}

/// A recording in which `canned` gives an answer, and `tool` is then called with these arguments.
fn recorded(answer: &Value, tool: &str, arguments: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let listed = |name: &str, is_read_only: bool| json!({ "name": name, "inputSchema": { "type": "object", "properties": { "order_id": {} } }, "annotations": { "readOnlyHint": is_read_only } });
    sandbox.write(
        "catalog",
        json!([
            listed("canned", true),
            listed("look", true),
            listed("cancel", false)
        ])
        .to_string(),
    );
    sandbox.write("answer", answer.to_string());
    let mut host = sandbox
        .host("mcploupe proxy --record tape.jsonl -- fixture edition=answer catalog=catalog");
    host.call("canned", &json!({}));
    host.call(tool, arguments);
    host.close();
    sandbox
}

/// Runs a command against another answer. Gives the id that the second call had, if it was sent.
fn sent(sandbox: &Sandbox, command: &str, answer: &Value) -> (Ran, Option<Value>) {
    sandbox.write("answer", answer.to_string());
    sandbox.write("journal", "");
    let ran = sandbox.run(&format!("{command} {SERVER}"));
    (
        ran,
        sandbox
            .arguments()
            .get(1)
            .map(|arguments| arguments["order_id"].clone()),
    )
}

#[test]
fn a_write_goes_to_the_recorded_record_or_is_not_sent() {
    let sandbox = recorded(
        &orders(&[(NORTH, "north"), (SOUTH, "south")]),
        "cancel",
        &json!({ "order_id": NORTH }),
    );
    for (rows, code, id) in [
        (&[(EAST, "north"), (WEST, "south")][..], 0, Some(EAST)),
        (&[(SOUTH, "south"), (NORTH, "north")], 1, Some(NORTH)),
        (&[(EAST, "east"), (NORTH, "north")], 1, Some(NORTH)),
        (&[(SOUTH, "south")], 1, None),
        (&[(WEST, "south"), (EAST, "north")], 1, None),
        (&[(EAST, "east"), (SOUTH, "south")], 1, None),
    ] {
        let (ran, sent) = sent(&sandbox, "replay tape.jsonl --yes", &orders(rows));
        assert_eq!(sent, id.map(Value::from), "{rows:?}");
        let ran = ran.exits(code);
        assert_eq!(ran.out.contains("not sent"), id.is_none());
    }
}

#[test]
fn a_read_of_an_id_that_is_gone_is_sent_as_recorded() {
    let sandbox = recorded(
        &orders(&[(NORTH, "north")]),
        "look",
        &json!({ "order_id": NORTH }),
    );
    let (_, sent) = sent(&sandbox, "replay tape.jsonl", &orders(&[(EAST, "east")]));
    assert_eq!(sent, Some(NORTH.into()));
}

#[test]
fn a_row_number_or_a_hash_is_replaced_only_where_its_path_is_ignored() {
    let [old_hash, new_hash] = ["9f3ac01b", "77aa88b1"].map(|part| json!(part.repeat(5)));
    for (name, old, new) in [
        ("order_id", json!(5), json!(6)),
        ("commit", old_hash, new_hash),
    ] {
        let sandbox = recorded(
            &json!({ name: old, "count": 5 }),
            "cancel",
            &json!({ "order_id": old }),
        );
        let (answer, before) = (json!({ name: new, "count": 5 }), sandbox.read("tape.jsonl"));
        let (ran, id) = sent(&sandbox, "replay tape.jsonl --yes --update", &answer);
        ran.exits(1).tells("left as it is");
        assert_eq!((id, sandbox.read("tape.jsonl")), (None, before));
        assert_eq!(
            sent(
                &sandbox,
                &format!("replay tape.jsonl --yes --ignore {name}"),
                &answer
            )
            .1,
            Some(new)
        );
    }
}

#[test]
fn a_replay_and_a_kept_test_carry_the_same_ids() {
    let made = |id: &str| json!({ "note": format!("Made order {id}.") });
    for (old, new, recorded_id, expected) in [
        (made(ONE), made(TWO), ONE.to_owned(), Some(TWO.to_owned())),
        (
            made(ONE),
            made(TWO),
            format!("orders/{ONE}"),
            Some(format!("orders/{TWO}")),
        ),
        (
            orders(&[(NORTH, "north")]),
            orders(&[(EAST, "north")]),
            NORTH.into(),
            Some(EAST.into()),
        ),
        (
            orders(&[(NORTH, "north")]),
            orders(&[(EAST, "east")]),
            NORTH.into(),
            None,
        ),
    ] {
        let sandbox = recorded(&old, "cancel", &json!({ "order_id": recorded_id }));
        sandbox
            .run("test --from tape.jsonl tests/mcp/kept.toml")
            .exits(0);
        for command in ["replay tape.jsonl --yes", "test"] {
            let (ran, id) = sent(&sandbox, command, &new);
            assert_eq!(
                id,
                expected.clone().map(Value::from),
                "{command} {}",
                sandbox.read("tests/mcp/kept.toml")
            );
            ran.exits(i32::from(expected.is_none()));
        }
    }
}

#[test]
fn a_replay_offers_no_flag_for_a_success_that_became_an_error_and_names_another_revision() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call mirror --record tape.jsonl -- fixture")
        .exits(0);
    sandbox
        .run("replay tape.jsonl -- fixture modern fault=escapes")
        .exits(1)
        .never_says("--ignore")
        .tells("the recording used 2025-11-25 and this replay uses 2026-07-28");
    sandbox
        .run("replay tape.jsonl -- fixture")
        .exits(0)
        .never_says("the recording used");
}
