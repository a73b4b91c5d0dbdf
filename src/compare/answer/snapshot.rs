//! An answer as a file keeps it: without its text twin, and with marks for the times and ids that differ in each run.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use heck::ToShoutySnakeCase;
use serde_json::Value;

use super::marks::{self, Numbers};
use super::renames::{Renames, text_of};
use super::times::{self, Span};
use super::words::{Word, WordKind, split};
use super::{
    Difference, Remedy, Rules, align, essence, ids, paths, suggest_unordered, without_twin,
};
use crate::event::Time;
use crate::protocol::Json;
use crate::protocol::json::{walk, walk_mut};
use crate::secrets::Secrets;
use crate::secrets::look::looks_random;
use crate::secrets::placeholder::{Source, placeholder, replace_each};
use crate::session::Outcome;

/// The names under which a stored snapshot has an id. There, an id that looks plain by chance counts too.
#[derive(Default)]
struct IdNames {
    shaped: HashSet<String>,
    /// A bare mark has no shape to go by, so its id must still look generated.
    bare: HashSet<String>,
}

impl IdNames {
    fn of(stored: &Value) -> Self {
        let mut names = Self::default();
        walk("", stored, &mut |key, value| {
            for mark in marks::within(value.as_str().unwrap_or_default()).filter(|mark| mark.is_id)
            {
                let words = split(mark.before);
                let name = if words.is_empty() {
                    key
                } else {
                    name_before(&words, words.len())
                };
                let set = if mark.is_bare {
                    &mut names.bare
                } else {
                    &mut names.shaped
                };
                set.insert(name.to_owned());
            }
        });
        names
    }

    fn expects(&self, name: &str, id: &str) -> bool {
        self.shaped.contains(name) || self.bare.contains(name) && ids::are_generated(&[[id, ""]])
    }
}

/// In prose and addresses, an id's name is the word before it: `id: x8Rk2mQ7`.
fn name_before<'a>(words: &[Word<'a>], index: usize) -> &'a str {
    index.checked_sub(2).map_or("", |before| words[before].text)
}

/// The fresh values that stand where the author has written a generated id in place of its mark.
fn pinned_values(stored: &Value, answer: &Value, rules: &Rules) -> Vec<String> {
    let (mut pinned, pairs) = (
        Vec::new(),
        align::pairs(stored, answer, rules, &Renames::default()),
    );
    let whole_answer = LazyCell::new(|| answer.to_string());
    for pair in &pairs {
        let [Some(old), Some(new)] =
            [&pair.old, &pair.new].map(|value| value.as_ref().and_then(text_of))
        else {
            continue;
        };
        let old = marks::as_words(old);
        let (old_words, new_words) = (split(&old), split(new));
        let words = old_words
            .iter()
            .zip(&new_words)
            .map(|(old, new)| (old.text, new.text));
        let words = words.filter(|_| old_words.len() == new_words.len());
        for (old, new) in words.chain([(&*old, new)]) {
            if ids::is_token(old) && looks_random(old) && !whole_answer.contains(old) {
                pinned.push(new.to_owned());
            }
        }
    }
    pinned
}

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
                    .filter(|word| word.kind != WordKind::Other)
                    .map(|word| word.text.to_owned()),
            );
        });
    }

    fn id(&mut self, text: &str) -> String {
        let next = self.numbers.len() + 1;
        marks::of_id(*self.numbers.entry(text.to_owned()).or_insert(next), text)
    }

    fn is_id(&self, name: &str, text: &str, id_names: &IdNames) -> bool {
        let is_generated = || {
            ids::is_id_name(name)
                && !ids::is_content_name(name)
                && (looks_random(text) || id_names.expects(name, text))
                && !ids::is_made_of_words(text)
        };
        !self.literal.contains(text)
            && ids::is_token(text)
            && (self.numbers.contains_key(text) || is_generated())
    }

    fn word(
        &mut self,
        word: Word<'_>,
        name: &str,
        id_names: &IdNames,
        span: Span,
        rules: &Rules,
    ) -> Option<String> {
        match word.kind {
            _ if self.literal.contains(word.text) => None,
            WordKind::UniqueId if ids::is_generated_unique_id(word.text) => {
                Some(self.id(word.text))
            }
            WordKind::Time => {
                let seconds = times::from_its_call(word.text, span, rules.local_zone.as_ref())?;
                Some(marks::of_time(seconds, &times::spelling(word.text)?))
            }
            WordKind::Word if self.is_id(name, word.text, id_names) => Some(self.id(word.text)),
            _ => None,
        }
    }

    fn text(
        &mut self,
        key: &str,
        text: &str,
        id_names: &IdNames,
        span: Span,
        rules: &Rules,
    ) -> String {
        let words = split(text);
        let is_plain = words
            .iter()
            .all(|word| matches!(word.kind, WordKind::Word | WordKind::Other));
        if is_plain && self.is_id(key, text, id_names) {
            return self.id(text);
        }

        words
            .iter()
            .enumerate()
            .map(|(index, word)| {
                self.word(*word, name_before(&words, index), id_names, span, rules)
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
        let id_names = stored.map(IdNames::of).unwrap_or_default();
        if let Some(stored) = stored {
            self.keep_words_of(stored);
            self.literal.extend(pinned_values(stored, &answer, rules));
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

/// Whether a snapshot has marks of format 1, which pass more than they should and so are worth rewriting.
pub(crate) fn has_bare_marks(snapshot: &Value) -> bool {
    marks::within(&snapshot.to_string()).any(|mark| mark.is_bare)
}

/// Puts back each stored value that is ignored or still passes, so that an update changes only the lines that count.
pub(crate) fn keep_passing(fresh: &mut Value, stored: &Value, rules: &Rules) {
    keep_passing_at("", fresh, stored, rules);
}

fn keep_passing_at(path: &str, fresh: &mut Value, stored: &Value, rules: &Rules) {
    match (fresh, stored) {
        (fresh, _) if rules.ignored.names(path) => fresh.clone_from(stored),
        (Value::String(fresh), Value::String(text))
            if marks::agree(text, fresh, Numbers::Count) && !has_bare_marks(stored) =>
        {
            fresh.clone_from(text);
        }
        (Value::Object(members), Value::Object(stored)) => {
            for (name, member) in members {
                if let Some(stored) = stored.get(name) {
                    let path = format!("{path}{}", align::member_step(path, name));
                    keep_passing_at(&path, member, stored, rules);
                }
            }
        }
        (Value::Array(items), Value::Array(stored)) => {
            for (index, (item, stored)) in items.iter_mut().zip(stored).enumerate() {
                keep_passing_at(&format!("{path}[{index}]"), item, stored, rules);
            }
        }
        _ => {}
    }
}

pub(crate) fn differences(stored: &Value, fresh: &Value, rules: &Rules) -> Vec<Difference> {
    let mut fresh = Cow::Borrowed(fresh);
    // The items of an unordered list are paired by their text, so both sides must write their marks alike.
    if has_bare_marks(stored) && marks::within(&stored.to_string()).all(|mark| mark.is_bare) {
        walk_mut("", fresh.to_mut(), &mut |_, value| {
            if let Value::String(text) = value {
                *text = marks::bare(text).into_owned();
            }
        });
    }
    let mut differences = compare(stored, &fresh, rules);
    suggest_unordered(&mut differences, rules, |rules| {
        compare(stored, &fresh, rules)
    });
    differences
}

fn compare(stored: &Value, fresh: &Value, rules: &Rules) -> Vec<Difference> {
    let pairs = align::pairs(stored, fresh, rules, &Renames::default())
        .into_iter()
        .filter(|pair| !rules.ignored.covers(&pair.path));
    let agrees = |pair: &align::Pair| {
        let numbers = if rules.unordered.covers(&pair.path) {
            Numbers::Ignore
        } else {
            Numbers::Count
        };
        matches!((&pair.old, &pair.new), (Some(Value::String(old)), Some(Value::String(new))) if marks::agree(old, new, numbers))
    };
    pairs
        .filter(|pair| !agrees(pair))
        .map(|pair| Difference {
            remedy: Remedy::Ignore(paths::rule_for(&pair.path)),
            path: pair.path,
            old: pair.old,
            new: pair.new,
        })
        .collect()
}
