//! Reading names and descriptions: a tool's verb and noun, its arguments, and how alike two texts are.

use std::hash::{DefaultHasher, Hash, Hasher};

use heck::ToSnakeCase;
use serde_json::Value;

use crate::protocol::Entry;
use crate::protocol::json::pairs;
use crate::session::leads::continuation;

/// A pattern that is compiled once.
macro_rules! regex {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::protocol::json::pattern($source));
        &*PATTERN
    }};
}
pub(super) use regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Get,
    List,
    Create,
    Update,
    Delete,
}

fn verb_named(word: &str) -> Option<Verb> {
    Some(match word {
        "get" | "read" | "fetch" | "retrieve" | "show" | "view" | "describe" | "lookup" => Verb::Get,
        "list" | "search" | "find" | "query" | "browse" => Verb::List,
        "create" | "add" | "post" | "send" | "insert" | "append" | "submit" | "publish" | "charge" | "pay"
        | "refund" | "transfer" | "place" | "book" | "reply" | "invite" | "upload" => Verb::Create,
        "update" | "set" | "edit" | "patch" | "put" | "write" | "modify" | "rename" | "move" | "assign" | "close"
        | "reopen" | "archive" | "cancel" | "overwrite" => Verb::Update,
        "delete" | "remove" | "drop" | "destroy" | "erase" | "purge" | "wipe" | "truncate" | "revoke" => Verb::Delete,
        _ => return None,
    })
}

pub fn words_of(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}

fn singular(word: &str) -> &str {
    if word.len() > 3 && !word.ends_with("ss") && !word.ends_with("us") { word.trim_end_matches('s') } else { word }
}

/// What a tool's name says it does, and to what.
pub struct Naming {
    pub verb: Option<Verb>,
    pub nouns: Vec<String>,
}

impl Naming {
    pub fn of(tool: &Entry) -> Self {
        let words = words_of(&tool.key);
        let at = words.iter().position(|word| verb_named(word).is_some());
        let is_noun = |(index, word): &(usize, &String)| {
            Some(*index) != at && !["a", "an", "the", "all", "by", "api", "of", "to", "for"].contains(&word.as_str())
        };
        let nouns = words.iter().enumerate().filter(is_noun).map(|(_, word)| singular(word).to_owned()).collect();
        Self { verb: at.and_then(|at| verb_named(&words[at])), nouns }
    }
}

pub fn schema_of(tool: &Entry) -> &Value {
    &tool.value()["inputSchema"]
}

pub fn arguments(tool: &Entry) -> impl Iterator<Item = (&String, &Value)> {
    pairs(&schema_of(tool)["properties"])
}

pub fn description_of(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default().trim()
}

/// `TOOL`, or `TOOL.ARG` for a path of property names.
pub fn subject(tool: &Entry, path: &[&str]) -> String {
    [&[tool.key.as_str()], path].concat().join(".")
}

pub fn is_id(name: &str) -> bool {
    words_of(name).last().is_some_and(|word| ["id", "ids", "uuid", "guid"].contains(&word.as_str()))
}

pub fn is_cursor(name: &str) -> bool {
    continuation(name).is_some() || words_of(name).iter().any(|word| word == "cursor")
}

/// Whether an argument of this name bounds or pages a listing.
pub fn bounds_a_list(name: &str) -> bool {
    let bounds = [
        "limit", "max", "page", "offset", "count", "top", "first", "last", "size", "take", "skip", "after", "num", "n",
        "k",
    ];
    is_cursor(name) || words_of(name).iter().any(|word| bounds.contains(&word.as_str()))
}

/// The meaningful words of a text, as sorted hashes.
pub struct Bag(Vec<u64>);

impl Bag {
    pub fn of(text: &str) -> Self {
        const FILLERS: [&str; 20] = [
            "a", "an", "the", "of", "to", "for", "and", "or", "in", "on", "it", "its", "is", "this", "that", "with",
            "by", "from", "use", "tool",
        ];
        let hash = |word: &str| {
            let mut hasher = DefaultHasher::new();
            // "Move" and "rename" are both updates, and yet no synonyms.
            verb_named(singular(word)).filter(|verb| *verb != Verb::Update).ok_or(singular(word)).hash(&mut hasher);
            hasher.finish()
        };
        let text = text.to_lowercase();
        let words = text
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty() && !FILLERS.contains(word));
        let mut hashes: Vec<u64> = words.map(hash).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    /// The share of all their words that both have.
    pub fn likeness(&self, other: &Self) -> f64 {
        let shared = self.0.iter().filter(|word| other.0.binary_search(word).is_ok()).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }
}

/// The first few of some names, for a message.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    shown.join(", ") + &if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() }
}
