//! A tool's definition as the text that each family reads, and that text's cost by part.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::Family;
use crate::protocol::json::{object, pairs};
use crate::protocol::{Entry, ListKind};
use crate::schema::reference::{self, DEFINITIONS, Document};
use crate::schema::required;

/// How many schemas one tool may inline in GPT's rendering before the rest count as `any`.
const MAX_INLINED: usize = 20_000;

/// The three parts of a tool that reach a model.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub schema: &'a Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub label: String,
    pub tokens: usize,
}

impl<'a> Definition<'a> {
    pub fn of(tool: &'a Entry) -> Self {
        Self {
            name: &tool.key,
            description: tool.description(),
            schema: &tool.value()["inputSchema"],
        }
    }

    pub fn text(self, family: Family) -> String {
        self.text_within(&Document::of(self.schema), &mut { MAX_INLINED }, family)
    }

    /// With references looked up in `document`, of which the schema may be only a piece.
    fn text_within(self, document: &Document<'_>, budget: &mut usize, family: Family) -> String {
        let mut text = String::new();
        match family {
            Family::Claude47 | Family::Claude46 => {
                text.push('{');
                if !self.description.is_empty() {
                    let _ = write!(text, "\"description\": {}, ", Value::from(self.description));
                }
                let _ = write!(
                    text,
                    "\"name\": {}, \"parameters\": ",
                    Value::from(self.name)
                );
                write_sorted(&mut text, self.schema);
                text.push('}');
            }
            Family::Gpt => TypeScript {
                document,
                out: &mut text,
                trail: Vec::new(),
                budget,
            }
            .tool(self),
            Family::Gemini => {
                text = super::gemini::declaration(self.name, self.description, self.schema);
            }
        }
        text
    }

    pub fn tokens(self, family: Family) -> usize {
        family
            .count_definition(&self.text(family))
            .saturating_add_signed(family.per_tool())
    }

    /// The tokens of the description, of the arguments, and of the name and structure. They add up to the whole.
    pub fn thirds(self, family: Family) -> [usize; 3] {
        let (whole, empty) = (self.tokens(family), object([("type", "object".into())]));
        let undescribed = Self {
            description: "",
            ..self
        };
        let rest = undescribed.tokens(family).min(whole);
        let structure = Definition {
            schema: &empty,
            ..undescribed
        }
        .tokens(family)
        .min(rest);
        [whole - rest, rest - structure, structure]
    }

    /// The description, each argument and each `$defs` entry, dearest first, and then the rest. They add up to the whole.
    pub fn parts(self, family: Family) -> Vec<Part> {
        let whole = self.tokens(family);
        let mut parts = vec![Part {
            label: "description".into(),
            tokens: whole.saturating_sub(
                Self {
                    description: "",
                    ..self
                }
                .tokens(family),
            ),
        }];
        let unused: HashSet<_> = reference::unused_definitions(self.schema)
            .into_iter()
            .collect();
        let (document, mut budget) = (Document::of(self.schema), MAX_INLINED);
        // Each is priced alone in an empty schema. GPT inlines definitions, so there they count with the argument.
        let mut alone = |keyword: &str, members: Value| {
            let schema = object([(keyword, members)]);
            let piece = Definition {
                schema: &schema,
                description: "",
                ..self
            };
            family.count_definition(&piece.text_within(&document, &mut budget, family))
        };
        for keyword in ["properties"]
            .into_iter()
            .chain(DEFINITIONS.into_iter().filter(|_| family != Family::Gpt))
        {
            let base = alone(keyword, object([("_", Map::new().into())]));
            for (name, schema) in pairs(&self.schema[keyword]) {
                let tokens = alone(
                    keyword,
                    object([(name, schema.clone()), ("_", Map::new().into())]),
                )
                .saturating_sub(base);
                let label = match keyword {
                    "properties" => format!("argument {name}"),
                    _ if unused.contains(&(keyword, name)) => format!("unused {keyword} {name}"),
                    _ => format!("{keyword} {name}"),
                };
                parts.push(Part { label, tokens });
            }
        }
        parts.retain(|part| part.tokens > 0);
        parts.sort_by_key(|part| std::cmp::Reverse(part.tokens));
        let rest = whole.saturating_sub(parts.iter().map(|part| part.tokens).sum());
        parts.push(Part {
            label: "name and structure".into(),
            tokens: rest,
        });
        parts
    }
}

/// What a tool costs as a host gives it, with the host's own words priced as plain English.
pub fn given_tokens(given: &crate::hosts::Given, family: Family) -> usize {
    const ENGLISH: &str =
        "Set this when the call needs the answer of an earlier one, and leave it out otherwise. ";
    let own_words = family.count(
        &ENGLISH
            .chars()
            .cycle()
            .take(given.unshown)
            .collect::<String>(),
    );
    Definition {
        name: &given.name,
        description: &given.description,
        schema: &given.schema,
    }
    .tokens(family)
        + own_words
}

/// What an entry costs in a model's context. For all but tools, that is the cost of being listed.
pub fn entry_tokens(entry: &Entry, family: Family) -> usize {
    match entry.kind {
        ListKind::Tools if entry.is_for_app_only() => 0,
        ListKind::Tools => Definition::of(entry).tokens(family),
        _ => family.count(&entry_text(entry, family)),
    }
}

pub fn entry_text(entry: &Entry, family: Family) -> String {
    if entry.kind == ListKind::Tools {
        return Definition::of(entry).text(family);
    }
    // Until a skill is loaded, the model sees only what it is called and what it is for.
    if entry.kind == ListKind::Skills {
        return format!(
            "{}: {}",
            entry.value()["frontmatter"]["name"]
                .as_str()
                .unwrap_or_default(),
            entry.description()
        );
    }
    let seen = pairs(entry.value())
        .filter(|(key, _)| !matches!(key.as_str(), "icons" | "_meta" | "annotations"));
    Value::Object(
        seen.map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    )
    .to_string()
}

fn write_sorted(out: &mut String, value: &Value) {
    match value {
        Value::Object(members) => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            out.push('{');
            for (index, (key, member)) in sorted.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                out.push_str(&serde_json::to_string(key).unwrap_or_default());
                out.push_str(": ");
                write_sorted(out, member);
            }
            out.push('}');
        }
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_sorted(out, item);
            }
            out.push(']');
        }
        scalar => out.push_str(&serde_json::to_string(scalar).unwrap_or_default()),
    }
}

/// GPT models read a tool as a TypeScript type.
struct TypeScript<'a> {
    document: &'a Document<'a>,
    out: &'a mut String,
    trail: Vec<&'a str>,
    budget: &'a mut usize,
}

impl<'a> TypeScript<'a> {
    fn tool(&mut self, tool: Definition<'a>) {
        self.comment(tool.description);
        let _ = write!(self.out, "type {} = (", tool.name);
        if pairs(&tool.schema["properties"]).next().is_some() {
            self.out.push_str("_: ");
            self.comments(tool.schema);
            self.object(tool.schema);
        }
        self.out.push_str(") => any;\n\n");
    }

    fn comment(&mut self, text: &str) {
        for line in text.trim().lines().map(str::trim) {
            let _ = if line.is_empty() {
                writeln!(self.out, "//")
            } else {
                writeln!(self.out, "// {line}")
            };
        }
    }

    fn comments(&mut self, schema: &Value) {
        let [title, description] =
            ["title", "description"].map(|key| schema[key].as_str().unwrap_or_default().trim());
        self.comment(title);
        if !title.is_empty() && !description.is_empty() {
            self.out.push_str("//\n");
        }
        self.comment(description);
    }

    fn object(&mut self, schema: &'a Value) {
        self.out.push_str("{\n");
        let required: HashSet<&str> = required(schema).collect();
        for (name, property) in pairs(&schema["properties"]) {
            self.comments(property);
            let mark = if required.contains(name.as_str()) {
                ""
            } else {
                "?"
            };
            let _ = write!(self.out, "{name}{mark}: ");
            self.kind(property);
            let _ = match property.get("default") {
                Some(default) => writeln!(self.out, ", // default: {default}"),
                None => writeln!(self.out, ","),
            };
        }
        self.out.push('}');
    }

    fn kind(&mut self, schema: &'a Value) {
        *self.budget = self.budget.saturating_sub(1);
        let members = |key: &str| schema[key].as_array().map(Vec::as_slice);
        if let Some(name) = reference::of(schema) {
            match self.document.target(name).filter(|_| {
                *self.budget > 0 && self.trail.len() < 32 && !self.trail.contains(&name)
            }) {
                Some(target) => {
                    self.trail.push(name);
                    self.kind(target);
                    self.trail.pop();
                }
                None => self.out.push_str("any"),
            }
        } else if let Some(values) =
            members("enum").or(schema.get("const").map(std::slice::from_ref))
        {
            self.alternatives(values, |this, value| this.out.push_str(&value.to_string()));
        } else if let Some(variants) = members("anyOf").or(members("oneOf")).or(members("allOf")) {
            self.alternatives(variants, Self::kind);
        } else {
            let names = members("type").unwrap_or(std::slice::from_ref(&schema["type"]));
            // A type that is named twice would double the text at every level.
            let is_repeated = |(index, name)| names[..index].contains(name);
            let distinct = names
                .iter()
                .enumerate()
                .position(is_repeated)
                .unwrap_or(names.len());
            self.alternatives(&names[..distinct], |this, name| this.named(name, schema));
        }
    }

    fn alternatives(&mut self, members: &'a [Value], mut write: impl FnMut(&mut Self, &'a Value)) {
        for (index, member) in members.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { " | " });
            write(self, member);
        }
    }

    fn named(&mut self, name: &Value, schema: &'a Value) {
        match name.as_str().unwrap_or("any") {
            "object" if pairs(&schema["properties"]).next().is_some() => self.object(schema),
            "array" => {
                self.kind(&schema["items"]);
                self.out.push_str("[]");
            }
            "integer" => self.out.push_str("number"),
            other => self.out.push_str(other),
        }
    }
}
