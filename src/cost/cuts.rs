//! Each cut that can be made in a schema or a description, as a change to one of them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::protocol::json::{each, pairs};
use crate::protocol::text::pattern;
use crate::schema::reference::{self, visit, visit_mut};

const HUGE_ENUM: usize = 30;
const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

pub(super) fn remove(schema: &mut Value, keyword: &str) -> Option<Value> {
    schema.as_object_mut()?.shift_remove(keyword)
}

/// Gives a schema the keywords of another, except those that it has itself.
fn absorb(schema: &mut Value, other: &Value) {
    for (keyword, value) in pairs(other) {
        if schema.get(keyword).is_none() {
            schema[keyword] = value.clone();
        }
    }
}

/// Whether it says nothing of a value beside this keyword, so that another schema can be merged into it.
fn has_only(schema: &Value, keyword: &str) -> bool {
    pairs(schema).all(|(key, _)| {
        key == keyword || matches!(key.as_str(), "description" | "title" | "default")
    })
}

pub(super) fn generated_titles(tool: &str, schema: &mut Value) {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|letter: char| !letter.is_alphanumeric(), "")
    };
    visit_mut(Some(tool), schema, &mut |name, schema| {
        let (Some(name), Some(title)) = (name.map(letters), schema["title"].as_str().map(letters))
        else {
            return;
        };
        if title
            .strip_prefix(&name)
            .is_some_and(|rest| ["", "arguments", "args", "input", "params"].contains(&rest))
        {
            remove(schema, "title");
        }
    });
}

/// Leaves it where the schema uses what an older draft reads differently from 2020-12.
pub(super) fn dialect(schema: &mut Value) {
    let mut depends = false;
    visit(schema, &mut |_, part| {
        let has = |keyword: &str| part.get(keyword).is_some();
        depends |= part["items"].is_array()
            || has("dependencies")
            || has("prefixItems")
            || (has("$ref") && !has_only(part, "$ref"));
        depends |= part["exclusiveMinimum"].is_boolean() || part["exclusiveMaximum"].is_boolean();
    });
    if !depends
        || schema["$schema"]
            .as_str()
            .is_some_and(|dialect| dialect.contains("2020-12"))
    {
        remove(schema, "$schema");
    }
}

/// An argument that can be left out need not also take null.
pub(super) fn optional_nulls(root: &mut Value) {
    visit_mut(None, root, &mut |_, object| {
        let required = object["required"].clone();
        let Some(Value::Object(members)) = object.get_mut("properties") else {
            return;
        };
        for (_, schema) in members
            .iter_mut()
            .filter(|(name, _)| !each(&required).any(|it| it == *name))
        {
            if schema.get("default") != Some(&Value::Null) {
                continue;
            }
            remove(schema, "default");
            let others: Vec<Value> = each(&schema["anyOf"])
                .filter(|variant| variant["type"] != "null")
                .cloned()
                .collect();
            match others.as_slice() {
                [] => {}
                [only] if has_only(schema, "anyOf") => {
                    remove(schema, "anyOf");
                    absorb(schema, only);
                }
                _ => schema["anyOf"] = others.into(),
            }
        }
    });
}

pub(super) fn definitions_used_once(root: &mut Value) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    visit(root, &mut |_, schema| {
        if let Some(address) = reference::of(schema) {
            *uses.entry(address.to_owned()).or_default() += 1;
        }
    });
    // A reference into a definition, or by another name, would be left leading nowhere.
    if uses
        .keys()
        .any(|address| !address.starts_with("#/") || address.matches('/').count() != 2)
    {
        return;
    }
    let mut single: HashMap<String, Value> = uses
        .into_iter()
        .filter(|(_, count)| *count == 1)
        .filter_map(|(address, _)| {
            Some((
                address.clone(),
                root.pointer(&address[1..])
                    .filter(|it| it.is_object())?
                    .clone(),
            ))
        })
        .collect();
    if single.is_empty() {
        return;
    }
    // The definitions come last, so that a reference within one is filled where that one is used.
    let definitions = reference::DEFINITIONS.map(|keyword| (keyword, remove(root, keyword)));
    let mut inline = |_: Option<&str>, schema: &mut Value| {
        let address = schema["$ref"].as_str().filter(|_| has_only(schema, "$ref"));
        if let Some(definition) = address.and_then(|address| single.remove(address)) {
            remove(schema, "$ref");
            absorb(schema, &definition);
        }
    };
    visit_mut(None, root, &mut inline);
    for (keyword, definitions) in definitions {
        if let Some(definitions) = definitions {
            root[keyword] = definitions;
        }
    }
    *root = reference::pruned(root);
}

/// Real bounds take their place, so these stand for them.
pub(super) fn safe_integer_bounds(root: &mut Value) {
    visit_mut(None, root, &mut |_, schema| {
        for (keyword, real) in [("minimum", 0), ("maximum", 999)] {
            if schema[keyword]
                .as_f64()
                .is_some_and(|bound| bound.abs() >= LARGEST_SAFE_INTEGER)
            {
                schema[keyword] = real.into();
            }
        }
    });
}

pub(super) fn patterns_beside_formats(root: &mut Value) {
    const WELL_KNOWN: [&str; 7] = [
        "date",
        "date-time",
        "duration",
        "email",
        "ipv4",
        "ipv6",
        "uuid",
    ];
    visit_mut(None, root, &mut |_, schema| {
        if WELL_KNOWN.iter().any(|format| schema["format"] == *format) {
            remove(schema, "pattern");
        }
    });
}

pub(super) fn unions_of_constants(root: &mut Value) {
    visit_mut(None, root, &mut |_, schema| {
        for keyword in ["anyOf", "oneOf"] {
            let is_bare_constant = |variant: &Value| {
                variant.get("const").is_some()
                    && pairs(variant).all(|(key, _)| key == "const" || key == "type")
            };
            let variants = each(&schema[keyword]).as_slice();
            if variants.len() < 2
                || !variants.iter().all(is_bare_constant)
                || schema.get("enum").is_some()
            {
                continue;
            }
            let values: Value = variants
                .iter()
                .map(|variant| variant["const"].clone())
                .collect();
            let kind = variants[0]
                .get("type")
                .filter(|kind| variants.iter().all(|variant| variant["type"] == **kind))
                .cloned();
            remove(schema, keyword);
            if let Some(kind) = kind {
                schema["type"] = kind;
            }
            schema["enum"] = values;
        }
    });
}

pub(super) fn huge_enums(root: &mut Value) {
    visit_mut(None, root, &mut |_, schema| {
        // With no description either, nothing would tell the model what to write.
        if each(&schema["enum"]).len() > HUGE_ENUM && schema["description"].is_string() {
            remove(schema, "enum");
        }
    });
}

/// Only the indentation that every line after the first shares, which is the source code's.
pub(super) fn indentation(text: &mut String) {
    if text.contains("\n  ") {
        *text = crate::protocol::text::dedented(text);
    }
}

pub(super) fn returns_block(text: &mut String) {
    static BLOCK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)\n+(?:Returns|Raises|Yields):.*(?:\n+[ \t]+.*)*"));
    *text = BLOCK.replace_all(text, "").into_owned();
}
