//! Which words occur in a whole run of calls. An id that was only renamed occurs in just one of two runs.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::ids::is_id_name;
use super::words::{WordKind, is_in_word, split};
use crate::protocol::json::scalars;
use crate::protocol::{Json, Request};
use crate::secrets::look::looks_random;
use crate::session::Call;

const SHORTEST_WORD: usize = 6;
const SHORTEST_UNIQUE_ID: usize = 26;
/// With fewer values under a name, the run says no more about it than one answer does.
const FEWEST_SAMPLES: usize = 3;

#[derive(Default)]
pub(super) struct Run {
    /// Calls wait here until a difference needs judging, which in most runs it never does.
    waiting: Vec<(Arc<Request>, Option<Json>)>,
    hasher: RandomState,
    words: HashSet<u64>,
    answered: HashSet<u64>,
    sent_back: HashSet<u64>,
    /// For each tool and id name, how many values there are, and how many of them look random.
    samples: HashMap<(String, String), (usize, usize)>,
}

/// Calls `visit` with each string and number of a JSON text, also inside strings that hold JSON, and with its key.
fn each_value(json: &str, visit: &mut impl FnMut(&str, &str)) {
    for scalar in scalars(json) {
        let text = scalar.text();
        if Json::is_embedded(&text) {
            each_value(&text, visit);
        } else {
            visit(scalar.key, &text);
        }
    }
}

fn each_word(text: &str, visit: &mut impl FnMut(&str)) {
    visit(text);
    for word in text
        .split(|letter| !is_in_word(letter))
        .filter(|word| word.len() >= SHORTEST_WORD)
    {
        visit(word);
        if word.len() > SHORTEST_UNIQUE_ID && word.len() < 4 * SHORTEST_UNIQUE_ID {
            for inner in split(word)
                .iter()
                .filter(|inner| inner.kind == WordKind::UniqueId)
            {
                visit(inner.text);
            }
        }
    }
}

impl Run {
    pub(super) fn add(&mut self, call: &Call) {
        self.waiting
            .push((Arc::clone(&call.request), call.answer().cloned()));
    }

    /// Makes the other methods know of all the calls so far.
    pub(super) fn index(&mut self) {
        for (request, answer) in std::mem::take(&mut self.waiting) {
            each_value(&request.params.to_string(), &mut |_, text| {
                each_word(text, &mut |word| {
                    let hash = self.hasher.hash_one(word);
                    self.words.insert(hash);
                    if self.answered.contains(&hash) {
                        self.sent_back.insert(hash);
                    }
                });
            });
            each_value(answer.as_ref().map_or("", Json::text), &mut |key, text| {
                each_word(text, &mut |word| {
                    self.answered.insert(self.hasher.hash_one(word));
                });
                if text.len() >= SHORTEST_WORD && is_id_name(key) {
                    let (all, random) = self
                        .samples
                        .entry((request.subject().to_owned(), key.to_owned()))
                        .or_default();
                    *all += 1;
                    *random += usize::from(looks_random(text));
                }
            });
        }
    }

    pub(super) fn has(&self, word: &str) -> bool {
        let hash = self.hasher.hash_one(word);
        self.words.contains(&hash) || self.answered.contains(&hash)
    }

    /// Whether a request holds this word after an answer did.
    pub(super) fn sends_back(&self, word: &str) -> bool {
        self.sent_back.contains(&self.hasher.hash_one(word))
    }

    /// Whether nearly all that a tool gives under this name looks random, so that one id which does not is let off.
    pub(super) fn generates(&self, subject: &str, key: &str) -> bool {
        let samples = self.samples.get(&(subject.to_owned(), key.to_owned()));
        samples.is_some_and(|(all, random)| *all >= FEWEST_SAMPLES && random * 3 >= all * 2)
    }
}
