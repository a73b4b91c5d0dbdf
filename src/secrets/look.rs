//! What a value is made of: words, source code, sample text, or random letters.

use std::sync::LazyLock;

use regex::Regex;

use crate::protocol::text::pattern;

/// `word`, `WORD` or `camelCase`, perhaps with a number after it, or a short number alone.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)^(?:[a-z]{1,15}|[A-Z]{1,15}",
        r"|(?:[a-z]{2,15}|[A-Z]{1,5})?",
        // `Uint8Array` and `decodeURIComponent` have a number or an acronym in the middle.
        r"(?:[A-Z][a-z]{2,15}|[A-Z][a-z]{3,15}\d\d?|[A-Z]{3,5}[a-z]{4,15}|Id|To|Of|In|Is|By|Or|On)+(?:[A-Z]{2,4})?)?\d{0,8}$"
    ))
});
/// What people write in a secret's place in documentation and tests.
const SAMPLE_WORDS: [&str; 16] = [
    "your",
    "example",
    "sample",
    "dummy",
    "fake",
    "mock",
    "test",
    "change",
    "placeholder",
    "redacted",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "foo",
];
/// What a schema or a validation error says about a password field.
const FIELD_STATES: [&str; 10] = [
    "required",
    "optional",
    "missing",
    "invalid",
    "incorrect",
    "string",
    "text",
    "hidden",
    "none",
    "null",
];
/// Nobody's key has these in it by chance.
const SAMPLE_RUNS: [&str; 8] = [
    "example", "xxxxx", "123456", "abcdef", "abc123", "***", "...", "…",
];

fn pieces(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|piece| !piece.is_empty())
}

/// Whether a value is only words and short numbers, whatever stands between them.
pub(crate) fn is_words(value: &str) -> bool {
    pieces(value).all(|piece| WORD.is_match(piece))
}

/// One word or a short number, which other text holds by chance.
pub(super) fn is_plain_word(value: &str) -> bool {
    let mut letters = value.chars();
    let is_word = letters.next().is_some_and(char::is_alphabetic)
        && (letters.clone().all(char::is_lowercase) || letters.all(char::is_uppercase));
    is_word && value.len() <= 13
        || value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a value looks generated: a UUID, a hash, a key or an opaque handle. A path, an address or a sentence does not.
pub(crate) fn looks_random(value: &str) -> bool {
    let is_other = value.starts_with(['/', '.', '~', '{', '[']) || value.contains("://");
    if is_other || value.contains(char::is_whitespace) {
        return false;
    }
    let odd: Vec<usize> = pieces(value)
        .filter(|piece| !WORD.is_match(piece))
        .map(str::len)
        .collect();
    odd.iter().any(|length| *length >= 8) || odd.iter().sum::<usize>() >= 9
}

/// `<password>`, `${TOKEN}`, `%s`, `****`, `/auth/reset` or `^1.2.0`: a place for a value, a mask, a path or a version.
pub(super) fn is_stand_in(value: &str) -> bool {
    let is_marked = value.starts_with(['<', '$', '{', '%', '[', '^', '~', '>']) && is_words(value);
    let is_route = value.starts_with('/')
        && value
            .chars()
            .all(|letter| letter.is_ascii_lowercase() || "/_-".contains(letter));
    let is_version =
        value.matches('.').count() == 2 && value.split('.').all(|part| part.parse::<u16>().is_ok());
    is_marked
        || is_route
        || is_version
        || FIELD_STATES.contains(&value)
        || !value.contains(char::is_alphanumeric)
}

/// `your-token-here`, `test-secret` and the like.
pub(super) fn is_sample(value: &str) -> bool {
    let lower = value.to_lowercase();
    // A class such as `Ed25519PrivateKey` is no word, but it is named with some.
    let is_type = ["Private", "Secret", "Password", "Token", "APIKey"]
        .iter()
        .any(|word| value.contains(word));
    is_stand_in(value)
        || is_type
            && !value.contains(|letter: char| {
                letter.is_ascii_punctuation() && !"_.:<>'()".contains(letter)
            })
        || value.chars().all(|letter| value.starts_with(letter))
        || SAMPLE_RUNS.iter().any(|run| lower.contains(run))
        || is_words(value) && SAMPLE_WORDS.iter().any(|word| lower.contains(word))
}

/// Whether an unquoted value is an expression of some programming language: a call, an index, a path or a reference.
pub(super) fn is_expression(value: &str) -> bool {
    if let Some((callee, _)) = value.split_once(['(', '[', '<', '{']) {
        let is_path = callee
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.:!&*$@?->".contains(letter));
        // `b64decode(` is a name too, and `Xy7(` the start of a password.
        let is_name = is_words(callee) && !callee.ends_with(char::is_numeric)
            || !callee.contains(char::is_uppercase);
        return is_path && (is_name || value.ends_with("()"));
    }
    let has_operator =
        value.starts_with(['&', '*', '@', ':', '!', '=']) || value.contains(['.', '_', ':', '|']);
    has_operator && is_words(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_values_look_random_and_words_dates_and_paths_do_not() {
        for word in [
            "x8Rk2mQ7vLp4",
            "job-9f3ac01b",
            "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d",
            "x8Rk2!mQ7v#Lp4",
        ] {
            assert!(looks_random(word), "{word}");
        }
        for word in [
            "production",
            "T-1042",
            "2020-01-01T00:00:00Z",
            "/tmp/x8Rk2mQ7vLp4",
            "getUserById",
            "gpt-4o-mini",
        ] {
            assert!(!looks_random(word), "{word}");
        }
    }
}
