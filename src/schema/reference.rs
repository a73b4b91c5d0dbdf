//! `$ref` within one schema: where it leads, and which definitions nothing leads to. Nothing is ever fetched.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::protocol::json::{each, pairs};

pub const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
pub const NAMED_SCHEMAS: [&str; 6] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
];
pub const SCHEMAS: [&str; 16] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];

/// The schemas directly inside a schema: the keyword, the name under it if any, and the schema.
pub fn children(schema: &Value) -> Vec<(&str, Option<&str>, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in pairs(schema) {
        if NAMED_SCHEMAS.contains(&keyword.as_str()) {
            found.extend(
                pairs(value).map(|(name, child)| (keyword.as_str(), Some(name.as_str()), child)),
            );
        } else if SCHEMAS.contains(&keyword.as_str()) {
            let members = each(value).chain(value.is_object().then_some(value));
            found.extend(members.map(|child| (keyword.as_str(), None, child)));
        }
    }
    found
}

/// Visits a schema and all inside it, each with the property names that lead to it. Data such as `default` is skipped.
pub fn visit<'a>(schema: &'a Value, visitor: &mut impl FnMut(&[&'a str], &'a Value)) {
    fn descend<'a>(
        schema: &'a Value,
        path: &mut Vec<&'a str>,
        visitor: &mut impl FnMut(&[&'a str], &'a Value),
    ) {
        visitor(path, schema);
        for (_, name, child) in children(schema) {
            path.extend(name);
            descend(child, path, visitor);
            path.truncate(path.len() - usize::from(name.is_some()));
        }
    }
    descend(schema, &mut Vec::new(), visitor);
}

/// The specification only recommends that a pattern compiles, and that an enum has values and no repeats.
pub fn without_recommendations(schema: &Value) -> Value {
    let mut copy = schema.clone();
    visit_mut(None, &mut copy, &mut |_, part| {
        if let Some(members) = part.as_object_mut() {
            members.retain(|key, value| {
                !(key == "pattern" && value.is_string() || key == "enum" && value.is_array())
            });
        }
    });
    copy
}

/// Like [`visit`], for changing schemas in place. The visitor gets the name that a schema is listed under.
pub fn visit_mut(
    name: Option<&str>,
    schema: &mut Value,
    visitor: &mut impl FnMut(Option<&str>, &mut Value),
) {
    if !schema.is_object() {
        return;
    }
    visitor(name, schema);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::Object(named) if NAMED_SCHEMAS.contains(&keyword.as_str()) => {
                for (name, child) in named.iter_mut() {
                    visit_mut(Some(name), child, visitor);
                }
            }
            _ if !SCHEMAS.contains(&keyword.as_str()) => {}
            Value::Array(members) => {
                for child in members {
                    visit_mut(None, child, visitor);
                }
            }
            child => visit_mut(None, child, visitor),
        }
    }
}

pub fn of(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str().or(schema["$dynamicRef"].as_str())
}

/// A whole schema, in which references are looked up.
#[derive(Debug)]
pub struct Document<'a> {
    pub root: Cow<'a, Value>,
    names: OnceLock<Names>,
}

impl<'a> Document<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self {
            root: Cow::Borrowed(root),
            names: OnceLock::new(),
        }
    }

    pub fn owning(root: Value) -> Self {
        Self {
            root: Cow::Owned(root),
            names: OnceLock::new(),
        }
    }

    pub fn target(&self, reference: &str) -> Option<&Value> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let names = || self.names.get_or_init(|| Names::of(&self.root));
        let base = if address.is_empty() {
            ""
        } else {
            names().addresses.get(address)?
        };
        if fragment.is_empty() || fragment.starts_with('/') {
            return self
                .root
                .pointer(base)?
                .pointer(&percent_decode_str(fragment).decode_utf8_lossy());
        }
        self.root.pointer(
            names()
                .anchors
                .get(&(base.to_owned(), fragment.to_owned()))?,
        )
    }

    /// What a schema's own `$ref` leads to.
    pub fn follow(&self, schema: &Value) -> Option<&Value> {
        self.target(of(schema)?)
    }
}

/// The JSON pointers of the schemas that have a name. The first to have a name keeps it.
#[derive(Debug, Default)]
struct Names {
    /// By `$id`, and by each end of it that a relative reference may give.
    addresses: HashMap<String, String>,
    /// By the pointer of the schema that sets the scope, and the anchor.
    anchors: HashMap<(String, String), String>,
}

impl Names {
    fn of(root: &Value) -> Self {
        let mut names = Self::default();
        names.gather(root, "", "");
        names
    }

    fn gather(&mut self, schema: &Value, pointer: &str, outer_scope: &str) {
        const RELATIVE_SEGMENTS: usize = 8;
        let id = schema["$id"].as_str().unwrap_or_default();
        // Draft 7 writes an anchor as the fragment of `$id`.
        let (address, fragment) = id.split_once('#').unwrap_or((id, ""));
        let scope = if address.is_empty() {
            outer_scope
        } else {
            pointer
        };
        let ends = address
            .rmatch_indices('/')
            .take(RELATIVE_SEGMENTS)
            .map(|(at, _)| &address[at + 1..]);
        for address in ends.chain([address]).filter(|it| !it.is_empty()) {
            self.addresses
                .entry(address.into())
                .or_insert_with(|| pointer.into());
        }
        let anchors = ["$anchor", "$dynamicAnchor"]
            .into_iter()
            .filter_map(|keyword| schema[keyword].as_str());
        for anchor in anchors.chain([fragment]).filter(|it| !it.is_empty()) {
            // A reference without an address is looked up from the root, wherever it stands.
            for scope in [scope, ""] {
                self.anchors
                    .entry((scope.into(), anchor.into()))
                    .or_insert_with(|| pointer.into());
            }
        }
        for siblings in children(schema).chunk_by(|one, other| one.0 == other.0) {
            for (index, (keyword, name, child)) in siblings.iter().enumerate() {
                let step = match name {
                    Some(name) => format!("/{}", name.replace('~', "~0").replace('/', "~1")),
                    None if schema[keyword].is_array() => format!("/{index}"),
                    None => String::new(),
                };
                self.gather(child, &format!("{pointer}/{keyword}{step}"), scope);
            }
        }
    }
}

/// The references that lead nowhere within the schema.
pub fn unresolved(root: &Value) -> Vec<&str> {
    let (document, mut found, mut seen) = (Document::of(root), Vec::new(), HashSet::new());
    visit(root, &mut |_, schema| {
        found.extend(of(schema).filter(|it| seen.insert(*it) && document.target(it).is_none()));
    });
    found
}

/// The root's definitions that nothing in use refers to, as (keyword, name).
pub fn unused_definitions(root: &Value) -> Vec<(&'static str, &str)> {
    if DEFINITIONS
        .iter()
        .all(|keyword| root.get(keyword).is_none())
    {
        return Vec::new();
    }
    let document = Document::of(root);
    let (mut reached, mut open) = (HashSet::new(), vec![root]);
    while let Some(schema) = open.pop() {
        if reached.insert(std::ptr::from_ref(schema)) {
            let in_use = children(schema)
                .into_iter()
                .filter(|(keyword, ..)| !DEFINITIONS.contains(keyword));
            open.extend(
                in_use
                    .map(|(.., child)| child)
                    .chain(document.follow(schema)),
            );
        }
    }
    let is_unused = |definition: &Value| {
        let mut used = false;
        visit(definition, &mut |_, part| {
            used |= reached.contains(&std::ptr::from_ref(part));
        });
        !used
    };
    let named = DEFINITIONS
        .into_iter()
        .flat_map(|keyword| pairs(&root[keyword]).map(move |entry| (keyword, entry)));
    named
        .filter(|(_, (_, definition))| is_unused(definition))
        .map(|(keyword, (name, _))| (keyword, name.as_str()))
        .collect()
}

/// A copy of a schema without its unused definitions.
pub fn pruned(root: &Value) -> Value {
    let unused: HashSet<_> = unused_definitions(root).into_iter().collect();
    let mut copy = root.clone();
    for keyword in DEFINITIONS {
        let Some(definitions) = copy.get_mut(keyword).and_then(Value::as_object_mut) else {
            continue;
        };
        definitions.retain(|name, _| !unused.contains(&(keyword, name.as_str())));
        if definitions.is_empty() {
            copy.as_object_mut()
                .map(|members| members.shift_remove(keyword));
        }
    }
    copy
}
