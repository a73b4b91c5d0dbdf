//! Finds the recorded request that a request matches, without going through them all.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use serde_json::{Map, Value};

use crate::protocol::Request;
use crate::protocol::json::{pairs, plain, walk_mut};
use crate::protocol::listing::is_idempotency_key;
use crate::secrets::placeholder::{escape, pieces, placeholders, values_in};

/// A longer piece of a request is searched for by its two ends.
const LONGEST_CLUE: usize = 128;

#[derive(Default)]
pub(super) struct Index {
    /// By the text of a request, or by what is around its placeholders.
    by_pieces: HashMap<Vec<String>, usize>,
    /// The requests that hold a secret, whose placeholder stands for any text.
    open: Vec<(usize, Request)>,
    /// Searches for one piece of each of those: the piece that the fewest others have.
    clues: Option<AhoCorasick>,
    /// For each clue, its requests in `open`.
    by_clue: Vec<Vec<usize>>,
}

/// Member order, an empty `arguments`, `1.0` for `1` and the value of an idempotency key make no difference.
pub(super) fn canonical(mut request: Request) -> Request {
    let mut params: Map<String, Value> = request.params.as_object().cloned().unwrap_or_default();
    params.retain(|key, value| key != "arguments" || pairs(value).next().is_some());
    request.params = params.into();
    request.params.sort_all_objects();
    walk_mut("", &mut request.params, &mut |name, value| {
        if value.is_string() && is_idempotency_key(name) {
            *value = "…".into();
        } else if let Some(number) = value
            .as_f64()
            .filter(|_| value.is_f64())
            .and_then(|it| it.to_string().parse().ok())
        {
            *value = Value::Number(number);
        }
    });
    request
}

pub(super) fn text_of(request: &Request) -> String {
    format!("{} {}", request.method, request.params)
}

fn fits(recorded: &Value, asked: &Value) -> bool {
    match (recorded, asked) {
        (Value::String(text), _) if !placeholders(text).is_empty() => {
            values_in(text, &escape(&plain(asked))).is_some()
        }
        (Value::String(text), Value::String(asked)) => *text == escape(asked),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| fits(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .all(|(key, one)| has_fitting_member(other, key, one))
        }
        _ => recorded == asked,
    }
}

/// A member's name may be a secret too, as in a map from API keys to their limits.
fn has_fitting_member(asked: &Map<String, Value>, name: &str, recorded: &Value) -> bool {
    if placeholders(name).is_empty() {
        return asked.get(name).is_some_and(|value| fits(recorded, value));
    }
    asked
        .iter()
        .any(|(key, value)| values_in(name, &escape(key)).is_some() && fits(recorded, value))
}

/// Texts that every request which fits this one holds.
fn clues_of(text: &str) -> Vec<&str> {
    // A number's placeholder has quotes that the number has not.
    let pieces = pieces(text)
        .into_iter()
        .map(|piece| piece.trim_matches('"'));
    let ends = pieces.flat_map(|piece| {
        [
            &piece[..piece.floor_char_boundary(LONGEST_CLUE)],
            &piece[piece.ceil_char_boundary(piece.len().saturating_sub(LONGEST_CLUE))..],
        ]
    });
    ends.filter(|clue| !clue.is_empty()).collect()
}

impl Index {
    /// Numbers the distinct requests from 0. Those that differ only in their secrets are one.
    pub(super) fn add(&mut self, request: &Request) -> usize {
        let pieces: Vec<String> = pieces(&text_of(request))
            .into_iter()
            .map(str::to_owned)
            .collect();
        let (next, is_open) = (self.by_pieces.len(), pieces.len() > 1);
        let number = *self.by_pieces.entry(pieces).or_insert(next);
        if number == next && is_open {
            self.open.push((number, request.clone()));
        }
        number
    }

    pub(super) fn finish(&mut self) {
        let texts: Vec<String> = self
            .open
            .iter()
            .map(|(_, request)| text_of(request))
            .collect();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for clue in texts.iter().flat_map(|text| clues_of(text)) {
            *counts.entry(clue).or_default() += 1;
        }
        let mut by_clue: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, text) in texts.iter().enumerate() {
            let rarest = clues_of(text)
                .into_iter()
                .min_by_key(|clue| counts[clue])
                .unwrap_or_default();
            by_clue.entry(rarest).or_default().push(index);
        }
        self.clues = AhoCorasick::new(by_clue.keys()).ok();
        self.by_clue = by_clue.into_values().collect();
    }

    pub(super) fn find(&self, asked: &Request) -> Option<usize> {
        let text = escape(&text_of(asked)).into_owned();
        if let Some(number) = self.by_pieces.get(std::slice::from_ref(&text)) {
            return Some(*number);
        }
        let mut clues: Vec<usize> = self
            .clues
            .as_ref()?
            .find_overlapping_iter(&text)
            .map(|it| it.pattern().as_usize())
            .collect();
        clues.sort_unstable();
        clues.dedup();
        let candidates = clues
            .into_iter()
            .flat_map(|clue| &self.by_clue[clue])
            .map(|index| &self.open[*index]);
        let fitting = candidates.filter(|(_, recorded)| {
            recorded.method == asked.method && fits(&recorded.params, &asked.params)
        });
        fitting.map(|(number, _)| *number).min()
    }
}
