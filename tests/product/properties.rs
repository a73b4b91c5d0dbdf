//! Seeded property tests of what parses.

use mcploupe::protocol::Json;
use mcploupe::protocol::json::tokens;
use mcploupe::protocol::text::visible;
use mcploupe::render::Doc;
use mcploupe::schema::Field;
use mcploupe::schema::arguments::{Assignment, build};
use mcploupe::schema::form::Form;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

use super::invariants;

const NAMES: [&str; 14] = [
    "a", "b", "a.b", "0", "id", "jsonrpc", "result", "error", "method", "content", "tools", "text",
    "type", "token",
];

fn value() -> impl Strategy<Value = Value> {
    let words = select(
        &[
            "2.0",
            "text",
            "tools/call",
            "\u{1b}[2J",
            "**a** `b`",
            "{\"x\":1}",
            "日本語 🎉",
            "",
        ][..],
    );
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..4).prop_map(Value::from),
        words.prop_map(Value::from),
        ".{0,12}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(select(&NAMES[..]), inner, 0..5).prop_map(|it| json!(it))
        ]
    })
}

fn schema() -> impl Strategy<Value = Value> {
    let types = select(
        &[
            "string", "integer", "number", "boolean", "null", "object", "array", "int",
        ][..],
    );
    let leaf = prop_oneof![
        4 => types.clone().prop_map(|name| json!({ "type": name })),
        1 => vec(types, 0..3).prop_map(|names| json!({ "type": names })),
        1 => vec(value(), 0..3).prop_map(|values| json!({ "enum": values })),
        2 => select(&["#", "#/$defs/a", "#/properties/a", "#/nowhere"][..]).prop_map(|target| json!({ "$ref": target })),
        1 => value(),
    ];
    let part = leaf.prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            (
                btree_map(select(&NAMES[..5]), inner.clone(), 0..4),
                vec(select(&NAMES[..5]), 0..3)
            )
                .prop_map(
                    |(members, required)| json!({ "properties": members, "required": required })
                ),
            (
                select(&["items", "additionalProperties", "then"][..]),
                inner.clone()
            )
                .prop_map(|(keyword, part)| json!({ keyword: part })),
            (
                select(&["anyOf", "oneOf", "allOf", "prefixItems"][..]),
                vec(inner, 0..3)
            )
                .prop_map(|(keyword, parts)| json!({ keyword: parts })),
        ]
    });
    let whole = (part.clone(), part.clone(), part.clone()).prop_map(
        |(a, b, defined)| json!({ "type": "object", "properties": { "a": a, "b": b }, "$defs": { "a": defined } }),
    );
    prop_oneof![3 => whole, 1 => part]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_lines_are_a_test_file_or_get_an_error(lines in vec(select(&[
        "[[test]]", "[[test.step]]", "[server]", "name = 'é'", "call = 'a'", "call = []", "ask = []", "ask = 'a'", "args = '{'",
        "args = { a = '{{b}}' }", "capture = { b = 'c[0' }", "snapshot = true", "match = { a = 1 }", "setup = []", "\r", "=",
        "cases = [{ b = 1 }]", "cases = []", "as = 'a'", "run = []", "restart = true", "notifies = [{}]", "pages = true", "together = 0",
        "lacks = ''", "[callers.a]", "[services.a]", "ready = 'tcp://'", "fresh = 'run'", "capture = { b = { pattern = '(' } }",
    ][..]), 0..10)) {
        invariants::test_file(&lines.join("\n"));
    }

    #[test]
    fn the_path_of_any_value_finds_it(data in value(), text in "[a.$*0\\[\\]\"]{0,8}") {
        invariants::path(&data, &text);
    }

    #[test]
    fn any_schema_goes_through_every_host(schema in schema()) {
        invariants::hosts(&schema);
    }

    #[test]
    fn any_frame_is_taken_in(answer in value(), id in 0..3, place in any::<prop::sample::Index>(), noise in vec(any::<u8>(), 0..3)) {
        let mut bytes = json!({ "jsonrpc": "2.0", "id": id, "result": answer }).to_string().into_bytes();
        invariants::frame(&bytes);
        let at = place.index(bytes.len());
        bytes.splice(at..at, noise);
        invariants::frame(&bytes);
        invariants::frame(answer.to_string().as_bytes());
    }

    #[test]
    fn any_listed_schema_is_shown_and_reviewed(schema in schema()) {
        invariants::frame(json!({ "jsonrpc": "2.0", "id": 2, "result": { "tools": [{ "name": "t", "inputSchema": schema }] } }).to_string().as_bytes());
    }

    #[test]
    fn any_selection_of_a_recording_s_lines_folds(picks in vec(any::<prop::sample::Index>(), 0..30)) {
        let lines: Vec<&str> = include_str!("../samples/recording-v1.jsonl").lines().collect();
        invariants::recording(picks.iter().map(|pick| *pick.get(&lines)).collect::<Vec<_>>().join("\n").as_bytes());
    }

    #[test]
    fn any_words_give_arguments_or_an_error(schema in schema(), words in vec("[ab0.]{0,5}:?=[@\\[{]?[1a\"]{0,2}[]}]?", 0..4)) {
        invariants::arguments(&schema, &words.iter().map(String::as_str).collect::<Vec<_>>());
    }

    #[test]
    fn text_stays_text_and_a_literal_stays_literal(text in "[^@].*", literal in value()) {
        let root = Field::root(json!({ "properties": { "s": { "type": "string" } } }));
        let given = [format!("s={text}"), format!("j:={literal}")].map(|word| Assignment::parse(&word, |_| unreachable!()).unwrap());
        prop_assert_eq!(build(&root, Map::new(), &given).unwrap(), json!({ "s": text, "j": literal }));
    }

    #[test]
    fn any_schema_gives_a_form_that_sends_what_it_shows(schema in schema(), edits in vec(any::<u8>(), 0..40)) {
        invariants::form(&schema, &edits);
    }

    #[test]
    fn any_arguments_go_through_any_form_unchanged(schema in schema(), a in value(), other in value()) {
        let (mut form, arguments) = (Form::new(Field::root(schema)), json!({ "a": a, "other": other }));
        form.load(&arguments);
        prop_assert_eq!(form.value(), arguments);
    }

    #[test]
    fn indenting_and_escaping_keep_json_s_value(value in value()) {
        let (text, mut doc) = (visible(&value.to_string()).into_owned(), Doc::default());
        prop_assert!(tokens(doc.json(&text).text()).eq(tokens(&text)));
        prop_assert_eq!(Json::parse(text).unwrap().value().clone(), value);
    }

    #[test]
    fn the_tokenizer_agrees_with_tiktoken(text in "([a-zA-Z]{1,9}|[ \n\t\r]{1,4}|[0-9]{1,5}|['\"{}/_.,:-]{1,4}|'(s|LL|re)|\\PC){0,30}") {
        let mut ids = Vec::new();
        mcploupe::cost::tokenizer::encode(&text, |id, _| ids.push(id));
        prop_assert_eq!(ids, tiktoken_rs::o200k_base_singleton().encode_ordinary(&text));
    }
}
