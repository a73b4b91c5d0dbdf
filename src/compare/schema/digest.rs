//! Hashes of schemas that are equal only if the schemas accept the same values, whatever their descriptions say.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::protocol::json::{each, pairs};
use crate::schema::reference::{self, Document, NAMED_SCHEMAS, SCHEMAS};

/// The keywords that the validator is asked about for a listed value.
pub(super) const OF_SCALARS: [&str; 8] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
];
/// The other keywords that hold no schema and still decide what is valid. JSON Schema ignores the rest.
const ASSERTIONS: [&str; 15] = [
    "type",
    "enum",
    "const",
    "format",
    "contentEncoding",
    "contentMediaType",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "required",
    "dependentRequired",
];
/// The keywords that a case is made by expanding.
pub(super) const EXPANDED: [&str; 5] = ["$ref", "$dynamicRef", "allOf", "anyOf", "oneOf"];

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
pub(super) struct Digests<'a> {
    known: HashMap<*const Value, u64>,
    /// The references that do not lead to the same in both documents.
    differing: HashSet<&'a str>,
}

impl<'a> Digests<'a> {
    pub(super) fn of(documents: [&'a Document<'a>; 2]) -> Self {
        let mut by_name = Self::default();
        let mut references = HashSet::new();
        for document in documents {
            reference::visit(&document.root, &mut |_, schema| {
                references.extend(reference::of(schema));
            });
        }
        let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut changed = Vec::new();
        for name in references {
            let [one, other] = documents.map(|document| document.target(name));
            if one.map(|it| by_name.whole(it)) != other.map(|it| by_name.whole(it)) {
                changed.push(name);
            } else if let Some(target) = one {
                reference::visit(target, &mut |_, schema| {
                    if let Some(used) = reference::of(schema) {
                        users.entry(used).or_default().push(name);
                    }
                });
            }
        }
        let mut differing = HashSet::new();
        while let Some(name) = changed.pop() {
            if differing.insert(name) {
                changed.extend(users.remove(name).unwrap_or_default());
            }
        }
        Self {
            known: HashMap::new(),
            differing,
        }
    }

    pub(super) fn whole(&mut self, schema: &Value) -> u64 {
        if let Some(digest) = self.known.get(&std::ptr::from_ref(schema)) {
            return *digest;
        }
        let digest = match schema {
            Value::Object(_) => self.of_keywords(schema, |_| true),
            Value::Array(schemas) => hash(
                schemas
                    .iter()
                    .map(|schema| self.whole(schema))
                    .collect::<Vec<_>>(),
            ),
            Value::Bool(true) => 0,
            other => hash(other.to_string()),
        };
        self.known.insert(schema, digest);
        digest
    }

    /// Of the chosen keywords alone; 0 if it has none of them.
    pub(super) fn of_keywords(&mut self, schema: &Value, is_chosen: impl Fn(&str) -> bool) -> u64 {
        let mut sum = 0_u64;
        for (keyword, value) in pairs(schema).filter(|(keyword, _)| is_chosen(keyword)) {
            let digest = match keyword.as_str() {
                "$defs" | "definitions" => continue,
                // A reference to something that has changed is like no other.
                "$ref" | "$dynamicRef"
                    if value
                        .as_str()
                        .is_some_and(|name| self.differing.contains(name)) =>
                {
                    hash(std::ptr::from_ref(value))
                }
                "$ref" | "$dynamicRef" | "nullable" => hash(value.to_string()),
                keyword if NAMED_SCHEMAS.contains(&keyword) => pairs(value)
                    .fold(0_u64, |sum, (name, schema)| {
                        sum.wrapping_add(hash((name, self.whole(schema))))
                    }),
                keyword if SCHEMAS.contains(&keyword) => self.whole(value),
                "required" | "enum" => {
                    each(value).fold(0_u64, |sum, item| sum.wrapping_add(hash(item.to_string())))
                }
                keyword if OF_SCALARS.contains(&keyword) || ASSERTIONS.contains(&keyword) => {
                    hash(value.to_string())
                }
                _ => continue,
            };
            sum = sum.wrapping_add(hash((keyword, digest)));
        }
        sum
    }
}
