//! Cuts a text into the pieces that are compared one by one.

use std::sync::LazyLock;

use regex::Regex;

use super::times;
use crate::protocol::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum WordKind {
    Secret,
    /// A UUID or ULID.
    UniqueId,
    /// It is spelt like a time or a date.
    Time,
    /// A run of the characters that ids are made of.
    Word,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Word<'a> {
    pub kind: WordKind,
    pub text: &'a str,
}

static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
    let secret = r"\{\{secret:[\w.@|-]+\}\}";
    let unique = r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|0[0-9A-HJKMNP-TV-Z]{25}|01[0-9a-hjkmnp-tv-z]{24}";
    pattern(&format!(
        "(?-u)(?<secret>{secret})|(?<unique>{unique})|{}",
        times::spellings()
    ))
});

pub(super) fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

pub(super) fn split(text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let (mut done, mut from) = (0, 0);
    while let Some(found) = SPECIAL.find_at(text, from) {
        let (before, after) = (&text[..found.start()], &text[found.end()..]);
        let kind = kind_of(found.as_str());
        // A time may be part of a name, but not of a longer number. An id is not part of a longer word.
        let joins = |letter: char| {
            if kind == WordKind::Time {
                letter.is_ascii_digit()
            } else {
                letter.is_ascii_alphanumeric()
            }
        };
        if kind != WordKind::Secret && (before.ends_with(joins) || after.starts_with(joins)) {
            from = text.ceil_char_boundary(found.start() + 1);
            continue;
        }
        split_plain(&text[done..found.start()], &mut words);
        words.push(Word {
            kind,
            text: found.as_str(),
        });
        (done, from) = (found.end(), found.end());
    }
    split_plain(&text[done..], &mut words);
    words
}

fn kind_of(special: &str) -> WordKind {
    match SPECIAL.captures(special) {
        Some(found) if found.name("secret").is_some() => WordKind::Secret,
        Some(found) if found.name("unique").is_some() => WordKind::UniqueId,
        _ => WordKind::Time,
    }
}

fn split_plain<'a>(mut text: &'a str, words: &mut Vec<Word<'a>>) {
    while !text.is_empty() {
        let is_word = text.starts_with(is_in_word);
        let (run, rest) = text.split_at(
            text.find(|letter| is_in_word(letter) != is_word)
                .unwrap_or(text.len()),
        );
        words.push(Word {
            kind: if is_word {
                WordKind::Word
            } else {
                WordKind::Other
            },
            text: run,
        });
        text = rest;
    }
}
