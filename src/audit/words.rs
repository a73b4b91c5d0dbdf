//! Reading names and descriptions: a tool's verb and noun, its arguments, and how alike two texts are.

use std::hash::{DefaultHasher, Hash, Hasher};

use heck::ToSnakeCase;
use serde_json::Value;

use crate::protocol::Entry;
use crate::protocol::json::{each, pairs};
use crate::session::leads::continuation;

/// A pattern that is compiled once.
macro_rules! regex {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::protocol::text::pattern($source));
        &*PATTERN
    }};
}
pub(super) use regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verb {
    Get,
    List,
    Create,
    Update,
    Delete,
}

const VERBS: [(Verb, &str); 5] = [
    (
        Verb::Get,
        "get read fetch retrieve show view describe lookup inspect count",
    ),
    (
        Verb::List,
        "list search find query browse enumerate dump export",
    ),
    (
        Verb::Create,
        "create add post send insert append submit publish charge pay refund transfer place book reply invite upload make record open \
         schedule log email notify register comment file issue new",
    ),
    (
        Verb::Update,
        "update set edit patch put write modify rename move assign close reopen archive cancel overwrite save reset approve reject disable \
         enable merge change replace restart stop deploy apply commit push grant mark void ban block suspend restore terminate kill",
    ),
    (
        Verb::Delete,
        "delete remove drop destroy erase purge wipe truncate revoke clear uninstall",
    ),
];
/// Verbs that are nouns as often: `refund_status` refunds nothing.
const ALSO_NOUNS: &str = "post charge pay refund transfer place book reply invite upload record open schedule log email comment file issue new \
    patch archive merge change commit push grant mark block deploy set query view count export dump stop";

pub(super) fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn verb_named(word: &str) -> Option<Verb> {
    VERBS
        .iter()
        .find(|(_, words)| is_among(words, word))
        .map(|(verb, _)| *verb)
}

/// The verb that a description opens with, as in "Returns…" or "Delete…".
pub(super) fn opening_verb(description: &str) -> Option<Verb> {
    let first = regex!(r"(?i)^(?:[\w ]+\| )?\W*(?:permanently |irreversibly |this tool )?([a-z]+)")
        .captures(description)?[1]
        .to_lowercase();
    let stems = [
        first.as_str(),
        first.trim_end_matches('s'),
        first.trim_end_matches("es"),
    ];
    let reads = stems
        .iter()
        .any(|stem| is_among("return give report say tell look check display", stem));
    stems
        .into_iter()
        .find_map(verb_named)
        .or(reads.then_some(Verb::Get))
}

pub(super) fn words_of(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}

pub(super) fn singular(word: &str) -> &str {
    if (word.len() > 3 || word == "ids") && !word.ends_with("ss") && !word.ends_with("us") {
        word.trim_end_matches('s')
    } else {
        word
    }
}

/// What a tool's name says it does, and to what.
pub(super) struct Naming {
    pub verb: Option<Verb>,
    pub nouns: Vec<String>,
}

impl Naming {
    pub(super) fn of(tool: &Entry) -> Self {
        let words = words_of(&tool.key);
        let is_verb = |word: &String| verb_named(word).is_some();
        let sure = words
            .iter()
            .position(|word| is_verb(word) && !is_among(ALSO_NOUNS, word));
        // A word that may be a noun is the verb only if the description does not say otherwise.
        let says_reading = matches!(
            opening_verb(tool.description()),
            Some(Verb::Get | Verb::List)
        );
        let is_about = words.last().is_some_and(|last| {
            is_among(
                "status details history info notes summary stats report log logs",
                last,
            ) && tool.is_read_only()
        });
        let fits = |word: &String| {
            is_verb(word)
                && (matches!(verb_named(word), Some(Verb::Get | Verb::List))
                    || !says_reading && !is_about)
        };
        let at = sure.or_else(|| words.iter().take(words.len().max(2) - 1).position(fits));
        let is_noun = |(index, word): &(usize, &String)| {
            Some(*index) != at
                && !["a", "an", "the", "all", "by", "api", "of", "to", "for"]
                    .contains(&word.as_str())
        };
        let nouns = words
            .iter()
            .enumerate()
            .filter(is_noun)
            .map(|(_, word)| singular(word).to_owned())
            .collect();
        Self {
            verb: at.and_then(|at| verb_named(&words[at])),
            nouns,
        }
    }
}

pub(super) fn schema_of(tool: &Entry) -> &Value {
    &tool.value()["inputSchema"]
}

pub(super) fn arguments(tool: &Entry) -> impl Iterator<Item = (&String, &Value)> {
    pairs(&schema_of(tool)["properties"])
}

pub(super) fn description_of(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default().trim()
}

/// `TOOL`, or `TOOL.ARG` for a path of property names.
pub(super) fn subject(tool: &Entry, path: &[&str]) -> String {
    [&[tool.key.as_str()], path].concat().join(".")
}

pub(super) fn is_id(name: &str) -> bool {
    words_of(name)
        .last()
        .is_some_and(|word| ["id", "ids", "uuid", "guid"].contains(&word.as_str()))
}

pub(super) fn is_cursor(name: &str) -> bool {
    continuation(name).is_some() || words_of(name).iter().any(|word| word == "cursor")
}

/// Whether an argument of this name bounds or pages a listing.
pub(super) fn bounds_a_list(name: &str) -> bool {
    let bound = regex!(
        r"(^|_)(limit|page|pages|offset|skip|take|top)(_|$)|^(max|count|first|last|size|after|n|k|head|tail)$|^(max|num|n|last|number_of)_(\w+s|count|n|size)$|_count$"
    );
    is_cursor(name) || bound.is_match(&words_of(name).join("_"))
}

/// Whether a schema is of a type, also as one of several or as the items of a list.
pub(super) fn may_be(schema: &Value, kind: &str) -> bool {
    let parts = ["anyOf", "oneOf"]
        .iter()
        .flat_map(|key| each(&schema[key]))
        .chain(schema.get("items"));
    schema["type"] == kind
        || each(&schema["type"]).any(|it| it == kind)
        || parts.into_iter().any(|part| may_be(part, kind))
}

/// The meaningful words of a text, as sorted hashes.
pub(super) struct Bag(Vec<u64>);

impl Bag {
    pub(super) fn of(text: &str) -> Self {
        const FILLERS: &str = "a an the of to for and or in on it its is this that with by from use tool about given specified specific its any";
        const ALIKE: [&str; 5] = [
            "information info detail data",
            "doc document documentation manual",
            "matching matche match relevant",
            "keyword phrase text term",
            "user customer",
        ];
        let hash = |word: &str| {
            let mut hasher = DefaultHasher::new();
            let word = singular(word);
            // "Move" and "rename" are both updates, and yet no synonyms.
            let verb = verb_named(word)
                .filter(|verb| matches!(verb, Verb::Get | Verb::List))
                .map(|_| "read");
            let alike = ALIKE.into_iter().find(|words| is_among(words, word));
            verb.or(alike)
                .unwrap_or(if is_among("return look", word) {
                    "read"
                } else {
                    word
                })
                .hash(&mut hasher);
            hasher.finish()
        };
        let text = text.to_lowercase();
        let words = text
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty() && !is_among(FILLERS, word));
        let mut hashes: Vec<u64> = words.map(hash).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    /// The share of all their words that both have.
    pub(super) fn likeness(&self, other: &Self) -> f64 {
        let shared = self
            .0
            .iter()
            .filter(|word| other.0.binary_search(word).is_ok())
            .count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }
}

/// The first few of some names, for a message.
pub(super) fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    shown.join(", ")
        + &if names.len() > SHOWN {
            format!(" and {} more", names.len() - SHOWN)
        } else {
            String::new()
        }
}
