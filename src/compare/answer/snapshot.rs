//! An answer as a file keeps it: without its text twin, and with marks for the times and ids that differ in each run.

use std::collections::{HashMap, HashSet};

use heck::ToShoutySnakeCase;
use serde_json::Value;

use super::renames::{Renames, text_of};
use super::times::{self, Span};
use super::words::{Kind, Word, split};
use super::{
    Difference, Remedy, Rules, align, essence, ids, paths, suggest_unordered, without_twin,
};
use crate::event::Time;
use crate::event::secrets::Secrets;
use crate::event::secrets::look::looks_random;
use crate::event::secrets::placeholder::{Source, placeholder, replace_each};
use crate::protocol::Json;
use crate::protocol::json::{walk, walk_mut};
use crate::session::Outcome;

const ID: &str = "{{id:";

/// Marks the answers of one test. An id keeps its number through them all.
pub(crate) struct Marker {
    /// When the server was started. A time since then is a time of this run.
    since: Time,
    numbers: HashMap<String, usize>,
    /// The words that the test or its snapshot spells out, which stay as they are.
    literal: HashSet<String>,
}

impl Marker {
    pub(crate) fn new(since: Time) -> Self {
        Self {
            since,
            numbers: HashMap::new(),
            literal: HashSet::new(),
        }
    }

    pub(crate) fn keep_words_of(&mut self, value: &Value) {
        walk("", value, &mut |_, value| {
            let Some(text) = text_of(value) else { return };
            self.literal.insert(text.to_owned());
            self.literal.extend(
                split(text)
                    .iter()
                    .filter(|word| word.kind != Kind::Other)
                    .map(|word| word.text.to_owned()),
            );
        });
    }

    fn id(&mut self, text: &str) -> String {
        let next = self.numbers.len() + 1;
        format!(
            "{ID}{}}}}}",
            self.numbers.entry(text.to_owned()).or_insert(next)
        )
    }

    /// `id_names` are those under which the stored snapshot has an id. There, one that looks plain by chance counts too.
    fn is_id(&self, name: &str, text: &str, id_names: &HashSet<&str>) -> bool {
        let is_generated = || {
            ids::is_id_name(name)
                && !ids::is_content_name(name)
                && (id_names.contains(name) || looks_random(text))
        };
        !self.literal.contains(text)
            && ids::is_token(text)
            && (self.numbers.contains_key(text) || is_generated())
    }

    fn word(&mut self, word: Word<'_>, name: &str, span: Span, rules: &Rules) -> Option<String> {
        match word.kind {
            _ if self.literal.contains(word.text) => None,
            Kind::UniqueId if ids::is_generated_unique_id(word.text) => Some(self.id(word.text)),
            Kind::Time => {
                times::from_its_call(word.text, span, rules.local_zone.as_ref()).map(|seconds| {
                    if seconds == 0 {
                        "{{now}}".into()
                    } else {
                        format!("{{{{now{seconds:+}s}}}}")
                    }
                })
            }
            Kind::Word if self.is_id(name, word.text, &HashSet::new()) => Some(self.id(word.text)),
            _ => None,
        }
    }

    fn text(
        &mut self,
        key: &str,
        text: &str,
        id_names: &HashSet<&str>,
        span: Span,
        rules: &Rules,
    ) -> String {
        let words = split(text);
        let is_plain = words
            .iter()
            .all(|word| matches!(word.kind, Kind::Word | Kind::Other));
        if is_plain && self.is_id(key, text, id_names) {
            return self.id(text);
        }
        // In prose and addresses, the name is the word before: `id: x8Rk2mQ7`.
        let name_of = |index: usize| index.checked_sub(2).map_or("", |before| words[before].text);
        words
            .iter()
            .enumerate()
            .map(|(index, word)| {
                self.word(*word, name_of(index), span, rules)
                    .unwrap_or_else(|| word.text.to_owned())
            })
            .collect()
    }

    /// `ended` is when the answer came.
    pub(crate) fn snapshot(
        &mut self,
        outcome: &Outcome,
        ended: Time,
        stored: Option<&Value>,
        rules: &Rules,
    ) -> Value {
        let whole = essence(outcome);
        let mut answer = without_twin(&whole).unwrap_or(whole);
        // JSON in a text gets a line for each member, so that a change shows as that member's.
        for blocks in ["content", "contents"] {
            for block in answer
                .get_mut(blocks)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                if let Some(json) = block["text"].as_str().and_then(Json::embedded) {
                    block["text"] = json.value().clone();
                }
            }
        }
        let mut id_names = HashSet::new();
        if let Some(stored) = stored {
            self.keep_words_of(stored);
            walk("", stored, &mut |key, value| {
                id_names.extend(
                    value
                        .as_str()
                        .filter(|text| text.starts_with(ID))
                        .map(|_| key),
                );
            });
        }
        let span = Span::between(self.since, ended);
        walk_mut("", &mut answer, &mut |key, value| {
            let Some(text) = text_of(value) else { return };
            let marked = self.text(key, text, &id_names, span, rules);
            if marked != text {
                *value = if value.is_number() {
                    format!("{marked} as a number")
                } else {
                    marked
                }
                .into();
            }
        });
        answer
    }
}

/// A snapshot without its secrets. A placeholder tells where this run found its secret, and how many came before it.
/// Here it keeps only the name.
pub(crate) fn masked(snapshot: &Value, secrets: &Secrets) -> Value {
    let text = replace_each(&secrets.json(&snapshot.to_string()), |secret| {
        let name = secret.name.to_shouty_snake_case();
        let unnumbered = name
            .rsplit_once('_')
            .filter(|(_, last)| last.parse::<u32>().is_ok())
            .map_or(name.as_str(), |(start, _)| start);
        placeholder(unnumbered, Source::Flag, secret.encoding)
    });
    serde_json::from_str(&text).unwrap_or_default()
}

/// Puts back what the stored snapshot has at the ignored paths, so that an update changes only the lines that count.
pub(crate) fn keep_ignored(fresh: &mut Value, stored: &Value, rules: &Rules) {
    keep_ignored_at("", fresh, stored, rules);
}

fn keep_ignored_at(path: &str, fresh: &mut Value, stored: &Value, rules: &Rules) {
    match (fresh, stored) {
        (fresh, _) if rules.ignored.names(path) => fresh.clone_from(stored),
        (Value::Object(members), Value::Object(stored)) => {
            for (name, member) in members {
                if let Some(stored) = stored.get(name) {
                    let path = format!("{path}{}", align::member_step(path, name));
                    keep_ignored_at(&path, member, stored, rules);
                }
            }
        }
        (Value::Array(items), Value::Array(stored)) => {
            for (index, (item, stored)) in items.iter_mut().zip(stored).enumerate() {
                keep_ignored_at(&format!("{path}[{index}]"), item, stored, rules);
            }
        }
        _ => {}
    }
}

pub(crate) fn differences(stored: &Value, fresh: &Value, rules: &Rules) -> Vec<Difference> {
    let mut differences = compare(stored, fresh, rules);
    suggest_unordered(&mut differences, rules, |rules| {
        compare(stored, fresh, rules)
    });
    differences
}

fn compare(stored: &Value, fresh: &Value, rules: &Rules) -> Vec<Difference> {
    let pairs = align::pairs(stored, fresh, rules, &Renames::default())
        .into_iter()
        .filter(|pair| !rules.ignored.covers(&pair.path));
    // The numbers go by first appearance, so in a list whose order does not count they mean nothing.
    let is_in_unordered = |path: &str| rules.unordered.covers(path);
    let is_id = |value: &Option<Value>| {
        value
            .as_ref()
            .and_then(Value::as_str)
            .is_some_and(|text| text.starts_with(ID) && text.ends_with("}}"))
    };
    pairs
        .filter(|pair| !(is_in_unordered(&pair.path) && is_id(&pair.old) && is_id(&pair.new)))
        .map(|pair| Difference {
            remedy: Remedy::Ignore(paths::rule_for(&pair.path)),
            path: pair.path,
            old: pair.old,
            new: pair.new,
        })
        .collect()
}
