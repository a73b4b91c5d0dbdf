//! Whether values can be ids that a server generates afresh in each run.

use heck::ToSnakeCase;

use crate::cost::tokenizer;
use crate::secrets::look::is_words;
use crate::session::leads::continuation;

const SHORTEST: usize = 6;
/// Two generated ids differ in at least this many characters. Two numbers of a counter do not.
const FEWEST_DIFFERING: usize = 4;
/// No counter gets this far, so a longer number is generated.
pub(super) const SHORTEST_NUMBER: usize = 15;
/// A longer value that is sent back is content.
pub(super) const LONGEST_SENT_BACK: usize = 128;

fn words_of(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}

/// Whether a name means an id, a handle or a cursor.
pub(crate) fn is_id_name(name: &str) -> bool {
    let endings = [
        "id",
        "ids",
        "uid",
        "uuid",
        "guid",
        "ulid",
        "sid",
        "identifier",
        "handle",
        "handles",
        "cursor",
    ];
    words_of(name)
        .last()
        .is_some_and(|last| endings.contains(&last.as_str()))
        || continuation(name).is_some()
}

/// Whether a name means a digest or content, which change for a reason.
pub(super) fn is_content_name(name: &str) -> bool {
    let digests = [
        "sha",
        "md",
        "hash",
        "checksum",
        "digest",
        "commit",
        "fingerprint",
        "etag",
    ];
    let words = words_of(name);
    words.iter().any(|word| {
        digests.contains(&word.trim_end_matches(|letter: char| letter.is_ascii_digit()))
    }) || words
        .last()
        .is_some_and(|last| ["content", "data", "blob", "base64", "body"].contains(&last.as_str()))
}

/// The lengths of SHA-1 and SHA-2. An MD5 cannot be told from a UUID without its hyphens.
fn is_digest(value: &str) -> bool {
    [40, 56, 64, 96, 128].contains(&value.len())
        && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What is left of two values without the start and the end that they share.
fn differing_parts<'a>(old: &'a str, new: &'a str) -> [&'a str; 2] {
    let start = old
        .bytes()
        .zip(new.bytes())
        .take_while(|(one, other)| one == other)
        .count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old
        .bytes()
        .rev()
        .zip(new.bytes().rev())
        .take_while(|(one, other)| one == other)
        .count();
    [&old[..old.len() - end], &new[..new.len() - end]]
}

/// Whether a value is words of a language, such as `undefined` or `not-found`.
///
/// The tokenizer's vocabulary serves as the dictionary: a word is one token or a few long ones, and random letters are
/// many short ones.
pub(super) fn is_made_of_words(value: &str) -> bool {
    const LETTERS_PER_TOKEN: usize = 5;
    let is_word = |piece: &str| {
        let mut tokens = 0;
        tokenizer::encode(&format!(" {piece}"), |_, _| tokens += 1);
        tokens <= (piece.len() / LETTERS_PER_TOKEN).max(1)
    };
    !value.contains(|letter: char| letter.is_ascii_digit())
        && is_words(value)
        && value.to_snake_case().split('_').all(is_word)
}

pub(super) fn have_like_lengths(old: usize, new: usize) -> bool {
    old.abs_diff(new) <= (old.min(new) / 4).max(1)
}

/// Whether two values could have come from one generator, whatever their letters.
pub(super) fn have_one_shape(old: &str, new: &str) -> bool {
    is_token(old)
        && is_token(new)
        && have_like_lengths(old.len(), new.len())
        && differing_parts(old, new)
            .iter()
            .any(|part| part.len() >= FEWEST_DIFFERING)
        && !is_made_of_words(old)
        && !is_made_of_words(new)
}

/// The word that an id starts with, as in `job-9f3ac01b`.
pub(super) fn label_of(value: &str) -> Option<&str> {
    let (label, _) = value.split_once(['-', '_'])?;
    (label.len() >= 3 && label.bytes().all(|byte| byte.is_ascii_lowercase())).then_some(label)
}

fn shared_label<'a>(mut values: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let label = label_of(values.next()?)?;
    values
        .all(|value| label_of(value) == Some(label))
        .then_some(label)
}

pub(super) fn are_relabelled(pairs: &[[&str; 2]]) -> bool {
    let [old, new] = [0, 1].map(|side| shared_label(pairs.iter().map(|pair| pair[side])));
    old.zip(new).is_some_and(|(old, new)| old != new)
}

/// Two numbers in one frame, such as `2401.12345v1` and `2312.54321v2`. Random letters would not stay in their places.
fn differ_only_in_digits(old: &str, new: &str) -> bool {
    let is_alike =
        |(one, other): (u8, u8)| one == other || one.is_ascii_digit() && other.is_ascii_digit();
    old.len() == new.len() && old.bytes().zip(new.bytes()).all(is_alike)
}

/// Judges all the changed values at one path together, since any one id may look like a word or a number by chance.
pub(super) fn are_generated(pairs: &[[&str; 2]]) -> bool {
    let parts: Vec<&str> = pairs
        .iter()
        .flat_map(|[old, new]| differing_parts(old, new))
        .collect();
    let is_jumbled = |run: &str| {
        // A word with a number after it, such as ubuntu2204 or PLR0913, was chosen by someone.
        let word = run.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_numbered_word = word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && word.contains(|letter: char| !('a'..='f').contains(&letter))
            && is_words(word);
        if is_numbered_word {
            return false;
        }
        let is_mixed = run.contains(|letter: char| letter.is_ascii_digit())
            && run.contains(char::is_alphabetic);
        run.len() >= FEWEST_DIFFERING
            && (is_mixed || run.contains(char::is_alphabetic) && !is_words(run))
    };
    let jumbled = pairs
        .iter()
        .filter(|[old, new]| !differ_only_in_digits(old, new))
        .flat_map(|[old, new]| differing_parts(old, new))
        .filter(|part| {
            part.split(|letter: char| !letter.is_alphanumeric())
                .any(is_jumbled)
        });
    // Two letters in five are vowels in words, and one in five at random.
    let letters = || {
        parts
            .iter()
            .flat_map(|part| part.bytes())
            .filter(u8::is_ascii_alphabetic)
    };
    let vowels = letters()
        .filter(|letter| b"aeiou".contains(&letter.to_ascii_lowercase()))
        .count();
    let is_long_number = |value: &&str| {
        value.len() >= SHORTEST_NUMBER && value.bytes().all(|it| it.is_ascii_digit())
    };
    jumbled.count() * 4 >= parts.len()
        || letters().count() >= 40 && vowels * 100 < letters().count() * 27
        || pairs.iter().flatten().all(is_long_number)
}

/// Whether a value has the form of an id at all.
pub(super) fn is_token(value: &str) -> bool {
    let is_opaque = value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=.~".contains(&byte));
    is_opaque && value.len() >= SHORTEST && !is_digest(value)
}

/// A UUID of nearly all zeros, or all ones, was written by a person and means something.
pub(super) fn is_generated_unique_id(value: &str) -> bool {
    value
        .bytes()
        .collect::<std::collections::HashSet<u8>>()
        .len()
        > 5
}
