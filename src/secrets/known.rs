//! The values that are known to be secrets, each with the name of its placeholder.

use std::collections::{HashMap, HashSet};

use super::encoding::{ENCODINGS, encode};
use super::look::{is_plain_word, looks_random};
use super::placeholder::{OPENING, Source, placeholder};
use super::search::{SHORTEST, Searcher};

/// A longer secret is searched for only as it is.
const MAX_ENCODED: usize = 64 << 10;
/// A shorter encoded form occurs by chance.
const SHORTEST_ENCODED: usize = 6;
/// The protocol's own words. Replacing one would garble every message.
const PROTOCOL_WORDS: [&str; 11] = [
    "true", "false", "null", "text", "string", "object", "array", "number", "integer", "boolean",
    "required",
];

/// Whether a value that `--secret` names can be told from other text.
pub fn is_searchable(value: &str) -> bool {
    value.len() >= SHORTEST && !PROTOCOL_WORDS.contains(&value)
}

#[derive(Clone, Default)]
pub(super) struct Known {
    labels: HashMap<String, (String, Source)>,
    /// Each name that a value has, with the last number that was added to it for another value.
    names: HashMap<String, usize>,
    /// What can fill a placeholder: each source's values, by name.
    pub offered: HashMap<(Source, String), String>,
    /// The values of `-e` and `-H`, by name.
    pub flagged: HashMap<String, String>,
    /// Secrets that the server gave out in this run, by the names that they have in the recording.
    pub reissued: HashMap<String, String>,
    pub searcher: Searcher,
    /// The secrets that were not spotted in traffic, in the order that they were added.
    pub given: Vec<String>,
    /// Secrets that are replaced only where they stand as a credential.
    pub words: HashSet<String>,
    /// The names in the recording that is being added to, whose values we cannot know.
    pub reserved: HashSet<String>,
    /// The fields of the server's questions that ask for a secret.
    pub asked: HashSet<String>,
    /// The last line of stderr was part of a private key.
    pub is_in_private_key: bool,
    /// Our own environment, until it is looked at. By then the server is starting up.
    pub inherited: Vec<(String, String)>,
}

impl Known {
    pub(super) fn count(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn placeholder_of(&self, value: &str, encoding: &str) -> Option<String> {
        self.labels
            .get(value)
            .map(|(name, source)| placeholder(name, *source, encoding))
    }

    /// The same, without what was spotted in traffic.
    pub(super) fn only_given(&self) -> Self {
        let mut only = Self::default();
        for value in &self.given {
            let (name, source) = &self.labels[value];
            only.add(name, value, *source);
        }
        only
    }

    pub(super) fn offer(&mut self, name: &str, value: &str, source: Source) {
        self.offered
            .entry((source, stem_of(name)))
            .or_insert_with(|| value.to_owned());
    }

    /// A value keeps its first name. A name that another value has gets a number.
    pub(super) fn add(&mut self, name: &str, value: &str, source: Source) {
        if value.is_empty() || value.contains(OPENING) {
            return;
        }
        self.offer(name, value, source);
        if self.labels.contains_key(value) {
            return;
        }
        let name = self.free_name(name, source);
        self.offered
            .insert((source, name.clone()), value.to_owned());
        self.labels.insert(value.to_owned(), (name.clone(), source));
        self.given
            .extend((source != Source::Traffic).then(|| value.to_owned()));
        // Whoever declares a word a secret wants it gone wherever it stands.
        if !is_searchable(value)
            || is_plain_word(value) && !matches!(source, Source::Flag | Source::Input)
        {
            self.words.insert(value.to_owned());
            return;
        }
        self.searcher.add(value, &placeholder(&name, source, ""));
        for encoding in ENCODINGS.into_iter().filter(|_| value.len() <= MAX_ENCODED) {
            let spelling = encode(value, encoding);
            if spelling.len() >= SHORTEST_ENCODED {
                self.searcher
                    .add(&spelling, &placeholder(&name, source, encoding));
            }
        }
        // A server may print a key line by line, or one key of a list.
        for part in value.split(['\n', '\r', ',', ';']).map(str::trim) {
            if part != value && (part == value.trim() || looks_random(part)) {
                self.add(&format!("{name}-part"), part, source);
            }
        }
    }

    fn free_name(&mut self, wanted: &str, source: Source) -> String {
        let stem = stem_of(wanted);
        // What a source gives under one name is the same secret in every run. What is typed or spotted may not be.
        let may_differ = matches!(source, Source::Traffic | Source::Answer);
        let is_reserved = |name: &str| may_differ && self.reserved.contains(name);
        let separator = if is_reserved(&stem) { '.' } else { '-' };
        let mut name = stem.clone();
        let mut number = self.names.get(&stem).copied().unwrap_or(1);
        while self.names.contains_key(&name) || is_reserved(&name) {
            number += 1;
            name = format!("{stem}{separator}{number}");
        }
        self.names.insert(name.clone(), 1);
        self.names.insert(stem, number);
        name
    }
}

pub(super) fn stem_of(name: &str) -> String {
    if name.is_empty() {
        return "value".to_owned();
    }
    name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter),
        "_",
    )
}
