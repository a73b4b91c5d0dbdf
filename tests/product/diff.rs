//! `diff`: an input may only widen, and an output only narrow.

use mcploupe::compare::schema::{Impact, Role, details};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::harness::{Ran, Sandbox};

#[test]
fn diff_tells_what_breaks_a_caller() {
    let sandbox = Sandbox::new();
    let listing = |properties: Value, required: Value| {
        json!({ "tools": [{ "name": "t", "inputSchema": { "type": "object", "properties": properties, "required": required } }] }).to_string()
    };
    sandbox.write(
        "old.json",
        listing(
            json!({ "size": { "enum": ["s", "m"] }, "n": { "type": "number" } }),
            json!([]),
        ),
    );
    for (properties, required, code, told) in [
        (
            json!({ "size": { "enum": ["s", "m", "l"] }, "n": { "type": "number" }, "x": {} }),
            json!([]),
            0,
            "argument x is new",
        ),
        (
            json!({ "size": { "enum": ["s"] }, "n": { "type": "number" } }),
            json!([]),
            1,
            "breaking: argument size",
        ),
        (
            json!({ "size": { "enum": ["s", "m"] }, "n": { "type": "integer" } }),
            json!([]),
            1,
            "was number and is integer",
        ),
        (
            json!({ "size": { "enum": ["s", "m"] }, "n": { "type": "number" } }),
            json!(["n"]),
            1,
            "n is now required",
        ),
    ] {
        sandbox.write("new.json", listing(properties, required));
        sandbox
            .run("diff old.json new.json")
            .exits(code)
            .prints(told)
            .prints("tokens");
    }
    sandbox.write("none.json", "{\"tools\": []}");
    assert_eq!(
        sandbox
            .run("diff old.json none.json --json")
            .exits(1)
            .json()["changes"][0]["change"],
        "removed"
    );
    sandbox.write("second", "second");
    sandbox
        .run("tools --record first.jsonl -- fixture")
        .exits(0);
    sandbox
        .run("tools --record second.jsonl -- fixture edition=second")
        .exits(0);
    sandbox
        .run("diff first.jsonl second.jsonl")
        .exits(1)
        .prints("output field sum is gone");
}

#[test]
fn diff_sees_past_a_recursive_argument_and_into_unions() {
    let sandbox = Sandbox::new();
    let more = json!({ "$ref": "#/$defs/Filter" });
    let tagged = |tags: &[&str]| json!({ "oneOf": tags.iter().map(|tag| json!({ "properties": { "kind": { "const": tag } } })).collect::<Value>() });
    let old = json!({
        "name": "t",
        "inputSchema": { "properties": { "filter": more, "limit": { "type": "integer" } }, "$defs": { "Filter": { "properties": { "and": more, "or": more, "not": more } } } },
        "outputSchema": { "properties": { "found": tagged(&["a", "b"]) } },
    });
    sandbox.write("old.json", json!({ "tools": [old] }).to_string());
    for (holder, key, value, told) in [
        (
            "/inputSchema/properties",
            "limit",
            json!({ "type": "boolean" }),
            "was integer and is boolean",
        ),
        (
            "/inputSchema",
            "anyOf",
            json!([{ "required": ["limit"] }]),
            "limit is now required",
        ),
        (
            "/outputSchema/properties",
            "found",
            tagged(&["a", "b", "c"]),
            "new variant c",
        ),
    ] {
        let mut new = old.clone();
        new.pointer_mut(holder).unwrap()[key] = value;
        sandbox.write("new.json", json!({ "tools": [new] }).to_string());
        sandbox
            .shell("cat old.json | mcploupe diff /dev/stdin new.json")
            .exits(1)
            .prints(told)
            .prints("1 breaking");
    }
}

#[test]
fn diff_passes_a_looser_choice_of_required_arguments() {
    let sandbox = Sandbox::new();
    let either = json!({ "anyOf": [{ "required": ["id"] }, { "required": ["name"] }] });
    for (file, mut schema) in [
        ("old.json", json!({ "required": ["id"] })),
        ("new.json", either),
    ] {
        schema["properties"] = json!({ "id": {}, "name": {} });
        sandbox.write(
            file,
            json!({ "tools": [{ "name": "t", "inputSchema": schema }] }).to_string(),
        );
    }
    sandbox.run("diff old.json new.json").exits(0);
    sandbox.run("diff new.json old.json").exits(1);
}

fn diffed(old: &Value, new: &Value) -> Ran {
    let sandbox = Sandbox::new();
    for (file, members) in [("old.json", old), ("new.json", new)] {
        let mut tool = json!({ "name": "t", "inputSchema": { "type": "object" } });
        tool.as_object_mut()
            .unwrap()
            .extend(members.as_object().unwrap().clone());
        sandbox.write(file, json!({ "tools": [tool] }).to_string());
    }
    sandbox.run("diff old.json new.json")
}

fn with_member(schema: &str, member: &Value) -> Value {
    json!({ schema: { "type": "object", "properties": { "x": member } } })
}

#[test]
fn what_narrows_breaks_an_input_and_what_widens_an_output() {
    let (text, whole) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let dates = json!([{ "type": "string", "format": "date" }, { "type": "string", "format": "date-time" }]);
    for (wide, narrow, told) in [
        (
            json!({ "type": "object" }),
            json!({ "type": "object", "additionalProperties": text }),
            "x.* was any and is string",
        ),
        (
            json!({ "type": "array" }),
            json!({ "type": "array", "items": whole }),
            "x[] was any and is integer",
        ),
        (
            json!({ "minimum": 0 }),
            json!({ "exclusiveMinimum": 0 }),
            "exclusiveMinimum was none and is 0",
        ),
        (
            json!({ "multipleOf": 2 }),
            json!({ "multipleOf": 6 }),
            "multipleOf was 2 and is 6",
        ),
        (
            json!({ "anyOf": dates }),
            dates[0].clone(),
            "format was \"date-time\" and is \"date\"",
        ),
        (
            json!({ "type": ["string", "null"] }),
            text.clone(),
            "was string | null and is string",
        ),
        (
            json!({ "type": "string", "maxLength": 3 }),
            json!({ "enum": ["a", "bc"] }),
            "was string and is \"a\" | \"bc\"",
        ),
        (
            json!({}),
            json!({ "dependentRequired": { "a": ["b"] } }),
            "dependentRequired was none",
        ),
    ] {
        diffed(
            &with_member("inputSchema", &wide),
            &with_member("inputSchema", &narrow),
        )
        .exits(1)
        .prints(told);
        diffed(
            &with_member("inputSchema", &narrow),
            &with_member("inputSchema", &wide),
        )
        .exits(0)
        .prints("nothing breaks");
        diffed(
            &with_member("outputSchema", &wide),
            &with_member("outputSchema", &narrow),
        )
        .exits(0);
        diffed(
            &with_member("outputSchema", &narrow),
            &with_member("outputSchema", &wide),
        )
        .exits(1)
        .prints("breaking");
    }
}

#[test]
fn a_keyword_that_cannot_be_reasoned_about_fails_only_if_it_changed() {
    let input = |needed: &str, description: &str| {
        let properties = json!({ "a": { "description": description }, "b": {}, "c": {} });
        json!({ "inputSchema": { "properties": properties, "if": { "required": ["a"] }, "then": { "required": [needed] } } })
    };
    diffed(&input("b", "one"), &input("b", "two"))
        .exits(0)
        .prints("nothing breaks");
    diffed(&input("b", "one"), &input("c", "one"))
        .exits(1)
        .prints("cannot tell: the input: then was")
        .never_says("nothing breaks");
}

#[test]
fn a_task_that_becomes_required_breaks() {
    diffed(
        &json!({}),
        &json!({ "execution": { "taskSupport": "required" } }),
    )
    .exits(1)
    .prints("called as a task");
    diffed(
        &json!({}),
        &json!({ "execution": { "taskSupport": "optional" } }),
    )
    .exits(0);
}

#[test]
fn a_saved_listing_is_compared_with_a_command_and_costs_what_its_server_does() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("mcploupe tools --json -- mcploupe demo --serve > tools.json")
        .exits(0);
    sandbox
        .run("diff tools.json -- mcploupe demo --serve")
        .exits(0)
        .prints("nothing changed");
    sandbox
        .run("diff tools.json -- mcploupe demo --serve --mirror")
        .exits(1);
    let [saved, live] = ["tools.json", "-- mcploupe demo --serve"].map(|server| {
        sandbox
            .run(&format!("cost --json --host claude-code {server}"))
            .exits(0)
            .json()
    });
    assert!(saved["instructions"].as_u64() > Some(0));
    assert_eq!(saved["total"], live["total"]);
}

const NAMES: [&str; 3] = ["a", "b", "c"];

fn scalar() -> impl Strategy<Value = Value> {
    select(
        json!([
            null, true, false, -1, 0, 1, 2, 3, 6, 0.5, 2.5, "", "a", "ab", "b", "abc"
        ])
        .as_array()
        .unwrap()
        .clone(),
    )
}

fn value() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(select(&["a", "b", "c", "other"][..]), inner, 0..4)
                .prop_map(|members| json!(members)),
        ]
    })
}

fn schema() -> impl Strategy<Value = Value> {
    let types = vec![
        "string", "integer", "number", "boolean", "null", "object", "array",
    ];
    let counted = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
    ];
    let leaf = prop_oneof![
        3 => subsequence(types, 1..4).prop_map(|types| json!({ "type": types })),
        3 => (select(counted.to_vec()), 0..4).prop_map(|(keyword, bound)| json!({ keyword: bound })),
        2 => vec(scalar(), 1..4).prop_map(|values| json!({ "enum": values })),
        1 => scalar().prop_map(|value| json!({ "const": value })),
        1 => (1..4).prop_map(|step| json!({ "multipleOf": step })),
        1 => select(&["^a", "b$"][..]).prop_map(|pattern| json!({ "pattern": pattern })),
        1 => any::<bool>().prop_map(|is_unique| json!({ "uniqueItems": is_unique })),
        2 => subsequence(NAMES.to_vec(), 0..3).prop_map(|names| json!({ "required": names })),
        1 => Just(json!({ "$ref": "#/$defs/shared" })),
        1 => Just(json!({})),
    ];
    leaf.prop_recursive(3, 16, 3, |inner| {
        let holding_one =
            ["items", "additionalProperties", "not", "contains", "unevaluatedProperties", "propertyNames"];
        prop_oneof![
            // Saying `additionalProperties` turns off the one exception: that no caller sends a name which is not listed.
            3 => (btree_map(select(&NAMES[..]), inner.clone(), 1..3), any::<bool>())
                .prop_map(|(members, is_open)| json!({ "properties": members, "additionalProperties": is_open })),
            2 => (select(holding_one.to_vec()), inner.clone()).prop_map(|(keyword, part)| json!({ keyword: part })),
            3 => (select(&["anyOf", "oneOf", "allOf", "prefixItems"][..]), vec(inner.clone(), 1..4))
                .prop_map(|(keyword, parts)| json!({ keyword: parts })),
            1 => inner.clone().prop_map(|part| json!({ "patternProperties": { "^[ao]": part } })),
            1 => (inner.clone(), inner.clone()).prop_map(|(when, then)| json!({ "if": when, "then": then })),
            3 => (inner.clone(), inner).prop_map(|(mut one, other)| {
                one.as_object_mut().unwrap().extend(other.as_object().unwrap().clone());
                one
            }),
        ]
    })
}

/// The schema with one of the schemas in it replaced, added to, or short of a keyword.
fn edited(schema: &Value, place: Index, how: u8, other: &Value) -> Value {
    let mut count = 0;
    mcploupe::schema::reference::visit(schema, &mut |_, _| count += 1);
    let (mut edited, mut left) = (schema.clone(), place.index(count));
    mcploupe::schema::reference::visit_mut(None, &mut edited, &mut |_, part| {
        if left == 0 {
            let members = part.as_object_mut().unwrap();
            let first = members
                .keys()
                .find(|key| *key != "additionalProperties")
                .cloned()
                .unwrap_or_default();
            match how % 3 {
                0 => members.clone_from(other.as_object().unwrap()),
                1 => members.extend(other.as_object().unwrap().clone()),
                _ => drop(members.shift_remove(&first)),
            }
        }
        left = left.wrapping_sub(1);
    });
    edited
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn where_nothing_breaks_no_valid_value_becomes_invalid(
        (member, shared, other) in (schema(), schema(), schema()),
        (place, how) in any::<(Index, u8)>(),
        values in vec(value(), 60),
    ) {
        let definitions = json!({ "shared": { "anyOf": [{ "type": "array", "items": shared }, { "type": "integer" }] } });
        let inner = json!({ "properties": { "x": member }, "$defs": definitions });
        let [one, other] = [inner.clone(), edited(&inner, place, how, &other)].map(|mut schema| {
            schema["additionalProperties"] = true.into();
            schema
        });
        // An edit may make a reference loop on the spot, which no validator gets to the end of.
        prop_assume!([&one, &other].iter().all(|schema| mcploupe::schema::Checker::new(schema).warnings.is_empty()));
        for (old, new, role) in [(&one, &other, Role::Input), (&other, &one, Role::Input), (&one, &other, Role::Output), (&other, &one, Role::Output)] {
            if details(old, new, role).iter().all(|detail| detail.impact == Impact::Harmless) {
                let [from, to] = if role == Role::Input { [old, new] } else { [new, old] }.map(|it| jsonschema::validator_for(it).unwrap());
                for value in values.iter().map(|value| json!({ "x": value })) {
                    prop_assert!(!from.is_valid(&value) || to.is_valid(&value), "{value} under {old} and {new}");
                }
            }
        }
    }
}

#[test]
fn markdown_has_the_verdict_and_keeps_a_server_s_text_as_text() {
    let sandbox = Sandbox::new();
    let listing = |name: &str| {
        json!({ "tools": [{ "name": name, "inputSchema": { "type": "object" } }] }).to_string()
    };
    sandbox.write("old.json", listing("a|b"));
    sandbox.write("new.json", listing("@team"));
    let ran = sandbox.run("diff old.json new.json --markdown").exits(1);
    ran.prints("### ✗ 1 breaking change")
        .prints("tool a\\|b")
        .never_says("@team");
    sandbox
        .run("diff old.json old.json --markdown")
        .exits(0)
        .prints("nothing changed");
}
