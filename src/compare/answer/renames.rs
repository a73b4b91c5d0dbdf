//! What has been renamed between two runs, and putting the new names into later requests.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::words::{Word, is_in_word, split};

/// An id is looked for behind or before this many `-` and `_` of a longer word.
const MAX_AFFIXES: usize = 8;

/// What the old run's ids and times are called in the new run.
#[derive(Clone, Default)]
pub(super) struct Renames {
    pub ids: HashMap<String, String>,
    pub new_ids: HashSet<String>,
    pub times: HashMap<String, String>,
}

pub(super) fn text_of(value: &Value) -> Option<&str> {
    value
        .as_str()
        .or(value.as_number().map(serde_json::Number::as_str))
}

impl Renames {
    pub(super) fn extend(&mut self, other: Self) {
        self.ids.extend(other.ids);
        self.new_ids.extend(other.new_ids);
        self.times.extend(other.times);
    }

    /// The new name of a word that is an id, or that has one at either end, as `report_x8Rk2mQ7` does.
    pub(super) fn of_id(&self, word: &str) -> Option<String> {
        if self.ids.is_empty() {
            return None;
        }
        let with_affix = |(at, _): (usize, &str)| {
            let behind = self
                .ids
                .get(&word[at + 1..])
                .map(|id| format!("{}{id}", &word[..=at]));
            behind.or_else(|| {
                self.ids
                    .get(&word[..at])
                    .map(|id| format!("{id}{}", &word[at..]))
            })
        };
        self.ids.get(word).cloned().or_else(|| {
            word.match_indices(['-', '_'])
                .take(MAX_AFFIXES)
                .find_map(with_affix)
        })
    }

    pub(super) fn has_id_in(&self, value: &Value) -> bool {
        let has_id = |text: &str| {
            self.ids.contains_key(text)
                || text
                    .split(|it| !is_in_word(it))
                    .any(|it| self.of_id(it).is_some())
        };
        !self.ids.is_empty() && text_of(value).is_some_and(has_id)
    }

    /// A string or number as the new run would have it. None if that is the same.
    pub(super) fn apply(&self, value: &Value) -> Option<Value> {
        let text = text_of(value).filter(|_| !self.ids.is_empty() || !self.times.is_empty())?;
        let of_word = |word: &Word<'_>| {
            self.times
                .get(word.text)
                .cloned()
                .or_else(|| self.of_id(word.text))
                .unwrap_or_else(|| word.text.to_owned())
        };
        let renamed = self
            .ids
            .get(text)
            .cloned()
            .unwrap_or_else(|| split(text).iter().map(of_word).collect());
        if renamed == text {
            None
        } else if value.is_number() {
            renamed.parse().ok().map(Value::Number)
        } else {
            Some(renamed.into())
        }
    }
}
