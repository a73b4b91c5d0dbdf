//! Arguments that a tool will most likely take: values that worked or were answered, else what its schema shows.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Arguments, members};
use crate::audit::words::{Naming, is_cursor, is_id, regex, singular, words_of};
use crate::protocol::Entry;
use crate::protocol::json::{each, pairs, plain};
use crate::schema::{Field, FieldKind};
use crate::session::{Call, leads};

pub(super) const DATE: &str = "2024-03-03";
const KEPT_PER_NAME: usize = 200;
const LONGEST_VALUE: usize = 500;
const DEEPEST: usize = 4;
/// How many of the known values of each argument are tried, before a tool is given up.
const ROUNDS: usize = 4;
const SINGLE_CHANGES: usize = 8;

/// Values by the name that they go by, in the order in which they were met.
#[derive(Default)]
pub(crate) struct Known {
    sent: HashMap<String, Vec<Value>>,
    answered: HashMap<String, Vec<Value>>,
}

fn name_of(key: &str) -> String {
    singular(&words_of(key).join("_")).to_owned()
}

fn add(table: &mut HashMap<String, Vec<Value>>, name: String, value: &Value) {
    let values = table.entry(name).or_default();
    if values.len() < KEPT_PER_NAME && !values.contains(value) {
        values.push(value.clone());
    }
}

/// Adds each scalar under its own name, and under that of the things which it belongs to: a ticket's `id` is a `ticket_id`.
fn harvest(table: &mut HashMap<String, Vec<Value>>, key: &str, owners: &[String], value: &Value) {
    match value {
        Value::Array(items) => items
            .iter()
            .take(KEPT_PER_NAME)
            .for_each(|item| harvest(table, key, owners, item)),
        Value::Object(members) => {
            let is_wrapper = ["", "result", "data", "item", "row"].contains(&name_of(key).as_str());
            let own = [name_of(key)];
            for (name, member) in members {
                harvest(table, name, if is_wrapper { owners } else { &own }, member);
            }
        }
        Value::String(text) if text.is_empty() || text.len() > LONGEST_VALUE => {}
        Value::String(_) | Value::Number(_) => {
            add(table, name_of(key), value);
            for owner in owners {
                add(table, format!("{owner}_{}", name_of(key)), value);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

impl Known {
    /// Takes in arguments that worked, or that a test would send.
    pub(crate) fn lend(&mut self, arguments: &Value) {
        for (name, value) in pairs(arguments) {
            harvest(&mut self.sent, name, &[], value);
        }
    }

    pub(crate) fn learn(&mut self, call: &Call) {
        let nouns = call
            .entry
            .as_ref()
            .map(|tool| Naming::of(tool).nouns)
            .unwrap_or_default();
        if let Some(data) = leads::small_data(call) {
            harvest(
                &mut self.answered,
                "",
                &nouns,
                &crate::audit::errors::unwrapped_or_same(data.value()),
            );
        }
        let labelled = regex!(
            r"(?im)(?:^[\s*-]*(\w+(?: \w+)?)\**:\**|\b(id)\b[:=]?) +[`'\x22]?([\w./@:-]*\w)[`'\x22]?(?:[\s,.)]|$)"
        );
        for found in labelled.captures_iter(&crate::audit::errors::text_of(call)) {
            let label = found
                .get(1)
                .or(found.get(2))
                .map_or("", |label| label.as_str());
            harvest(&mut self.answered, label, &nouns, &found[3].into());
        }
    }

    /// The names under which a value for this argument may be known, the most exact first.
    fn names(argument: &str, tool: &Entry) -> Vec<String> {
        let name = name_of(argument);
        let of_tool = Naming::of(tool)
            .nouns
            .into_iter()
            .map(|noun| format!("{noun}_{name}"));
        let last_words = name.split_once('_').map(|(_, rest)| rest.to_owned());
        of_tool
            .chain([name.clone(), format!("{name}_id"), format!("{name}_name")])
            .chain(last_words)
            .collect()
    }

    /// What the server's answers hold for an argument, under the most exact name that has any.
    pub(super) fn answered_for(&self, argument: &str, field: &Field, tool: &Entry) -> Vec<Value> {
        let found = Self::names(argument, tool)
            .into_iter()
            .find_map(|name| self.answered.get(&name));
        found
            .into_iter()
            .flatten()
            .filter_map(|value| fitted(value, field))
            .collect()
    }

    fn candidates(&self, argument: &str, field: &Field, tool: &Entry) -> Vec<Value> {
        let mut names = Self::names(argument, tool);
        let loose = names.pop_if(|last| name_of(argument).ends_with(&format!("_{last}")));
        let under = |name: &String| {
            let ends = |values: &Vec<Value>| {
                [values.first(), values.last()]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect::<Vec<_>>()
            };
            [&self.sent, &self.answered]
                .into_iter()
                .filter_map(|table| table.get(name))
                .flat_map(ends)
                .collect::<Vec<_>>()
        };
        let in_prose = regex!(
            r#"(?i)(?:such as|e\.g\.?,?|for example,?|example:) ['"`]?([\w/:@-]+(?:\.[\w/-]+)*)"#
        )
        .captures(field.description());
        let shown = each(&field.schema["examples"])
            .chain(field.default())
            .cloned()
            .chain(in_prose.map(|found| found[1].into()));
        let (exact, loose) = (names.iter().flat_map(under), loose.iter().flat_map(under));
        let mut all = Vec::new();
        for value in exact
            .chain(shown)
            .chain(loose)
            .filter_map(|value| fitted(&value, field))
        {
            if !all.contains(&value) {
                all.push(value);
            }
        }
        all
    }

    /// The value of this rank for an argument. Past the known ones comes one that is made up.
    pub(super) fn plausible(
        &self,
        name: &str,
        field: &Field,
        tool: &Entry,
        rank: usize,
        depth: usize,
    ) -> Value {
        if let Some(value) = self.candidates(name, field, tool).into_iter().nth(rank) {
            return value;
        }
        let field = &field.alternatives()[0];
        match &field.kind {
            FieldKind::Integer | FieldKind::Number => {
                let least = field.schema["minimum"]
                    .as_f64()
                    .or(field.schema["exclusiveMinimum"].as_f64().map(|it| it + 1.0));
                let value = least
                    .unwrap_or(1.0)
                    .max(1.0)
                    .min(field.schema["maximum"].as_f64().unwrap_or(f64::MAX));
                field.read(&value.to_string())
            }
            FieldKind::Boolean => false.into(),
            FieldKind::Choice(choices) => choices
                .get(rank)
                .or(choices.first())
                .map(|choice| choice.value.clone())
                .unwrap_or_default(),
            FieldKind::Null => Value::Null,
            FieldKind::Array if depth < DEEPEST => {
                let count = field.schema["minItems"]
                    .as_u64()
                    .map_or(1, |least| least.clamp(1, 8) as usize);
                (0..count)
                    .map(|index| {
                        self.plausible(name, &field.item(index), tool, rank + index, depth + 1)
                    })
                    .collect()
            }
            FieldKind::Array => json!([]),
            FieldKind::Object if depth < DEEPEST => {
                self.object(field, tool, rank, false, depth + 1).into()
            }
            FieldKind::Object => json!({}),
            _ => long_enough(made_up(name, field), field).into(),
        }
    }

    fn object(
        &self,
        object: &Field,
        tool: &Entry,
        rank: usize,
        is_full: bool,
        depth: usize,
    ) -> Arguments {
        let is_wanted = |name: &str, field: &Field| {
            object.requires(name)
                || is_full
                    && !is_cursor(name)
                    && field.default().is_none_or(Value::is_null)
                    && !self.candidates(name, field, tool).is_empty()
        };
        let wanted = members(object)
            .into_iter()
            .filter(|(name, field)| is_wanted(name, field));
        wanted
            .map(|(name, field)| {
                (
                    name.to_owned(),
                    self.plausible(name, &field, tool, rank, depth),
                )
            })
            .collect()
    }

    /// Different arguments to try, the likeliest first.
    pub(crate) fn guesses(&self, tool: &Entry) -> Vec<Arguments> {
        let root = Field::root(tool.input_schema());
        let root = &root.alternatives()[0];
        let examples = each(&root.schema["examples"])
            .filter_map(Value::as_object)
            .take(2)
            .cloned();
        let first = self.object(root, tool, 0, false, 0);
        let others: Vec<Arguments> = (1..ROUNDS)
            .map(|rank| self.object(root, tool, rank, false, 0))
            .collect();
        // Often only one argument of the first guess is wrong.
        let one_changed = others
            .iter()
            .flatten()
            .filter(|(name, value)| first.get(*name) != Some(value))
            .map(|(name, value)| {
                let mut guess = first.clone();
                guess.insert(name.clone(), value.clone());
                guess
            });
        // Many a tool needs one of its optional arguments.
        let full = self.object(root, tool, 0, true, 0);
        let mut all = Vec::new();
        for guess in examples
            .chain([first.clone()])
            .chain(one_changed.take(SINGLE_CHANGES))
            .chain(others.iter().cloned())
            .chain([full])
        {
            if !all.contains(&guess) {
                all.push(guess);
            }
        }
        all
    }
}

/// The value as the field's type, if it can be one.
fn fitted(value: &Value, field: &Field) -> Option<Value> {
    let is_choice = |value: &Value| !matches!(&field.kind, FieldKind::Choice(choices) if !choices.iter().any(|choice| choice.value == *value));
    let is_nested = matches!(field.kind, FieldKind::Array | FieldKind::Object);
    let value = if is_nested || value.is_null() {
        value.clone()
    } else {
        field.read(&plain(value))
    };
    (!value.is_null() && field.holds(&value) && is_choice(&value)).then_some(value)
}

pub(super) fn is_date(name: &str, field: &Field) -> bool {
    let by_format = field.schema["format"]
        .as_str()
        .is_some_and(|format| format.starts_with("date"));
    by_format
        || words_of(name)
            .iter()
            .any(|word| ["date", "since", "until"].contains(&word.as_str()))
}

/// The word, repeated until it has the field's `minLength`.
fn long_enough(word: &str, field: &Field) -> String {
    let least = field.schema["minLength"]
        .as_u64()
        .map_or(0, |least| (least as usize).min(LONGEST_VALUE));
    word.chars()
        .chain(['-'])
        .cycle()
        .take(least.max(word.len()))
        .collect()
}

fn made_up(name: &str, field: &Field) -> &'static str {
    let says =
        |word: &str| field.schema["format"] == word || words_of(name).iter().any(|own| own == word);
    match () {
        () if field.schema["format"] == "date-time" => "2024-03-03T12:00:00Z",
        () if is_date(name, field) => DATE,
        // The top-level domain is reserved, so a tool that fetches it or writes to it reaches nobody.
        () if says("uri") || says("url") => "https://probe.invalid/",
        () if says("email") => "ada@probe.invalid",
        () if says("uuid") => "5f0c1a52-7b1e-4c7a-9d53-2f4e8a6b9c10",
        () if says("timezone") => "Europe/Paris",
        () if is_id(name) => "1",
        () => "test",
    }
}

#[test]
fn a_guess_keeps_to_a_least_length_and_changes_one_argument_at_a_time() {
    let properties = json!({ "plan": { "type": "string", "minLength": 12 }, "file": { "type": "string" }, "sheet": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["plan", "file", "sheet"] });
    let tool = Entry::new(
        crate::protocol::ListKind::Tools,
        json!({ "name": "show", "inputSchema": schema }).into(),
    );
    let mut known = Known::default();
    known.lend(&json!({ "file": "a.xlsx", "sheet": "Gone" }));
    known.lend(&json!({ "sheet": "First" }));
    let wanted = json!({ "plan": "test-test-te", "file": "a.xlsx", "sheet": "First" });
    assert!(
        known
            .guesses(&tool)
            .into_iter()
            .any(|guess| Value::Object(guess) == wanted)
    );
}
