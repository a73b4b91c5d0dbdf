//! What Ollama 0.24 drops from a schema before its model reads it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::protocol::json::{each, pairs};

const KEPT: [&str; 7] = [
    "type",
    "description",
    "enum",
    "items",
    "anyOf",
    "properties",
    "required",
];
/// It drops these too, but they tell a model nothing about a valid value.
const UNMISSED: [&str; 4] = ["title", "additionalProperties", "$schema", "$comment"];

fn collect<'a>(schema: &'a Value, kept: &[&str], lost: &mut BTreeSet<&'a str>) {
    let keywords = pairs(schema)
        .filter(|(_, value)| !value.is_null())
        .map(|(keyword, _)| keyword.as_str());
    lost.extend(keywords.filter(|keyword| !kept.contains(keyword) && !UNMISSED.contains(keyword)));
    // What is under `items` is passed on whole.
    for inner in pairs(&schema["properties"])
        .map(|(_, inner)| inner)
        .chain(each(&schema["anyOf"]))
    {
        collect(inner, &KEPT, lost);
    }
}

pub(super) fn lost_keywords(schema: &Value) -> BTreeSet<&str> {
    let mut lost = BTreeSet::new();
    collect(
        schema,
        &[
            "type",
            "description",
            "$defs",
            "items",
            "properties",
            "required",
        ],
        &mut lost,
    );
    lost
}
