//! Any text of a server: what in it cannot be seen, and the start of it for a message.

use std::borrow::Cow;

use regex::Regex;

/// Compiles a pattern that is written in this program.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a literal that the tests compile")
}

/// Whether a character drives a terminal, reorders text or hides. The two joiners that emoji and scripts need do not.
pub fn is_invisible(letter: char) -> bool {
    use unicode_general_category::{
        GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator},
        get_general_category,
    };
    !matches!(letter, ' '..='~' | '\n' | '\t' | '\u{200c}' | '\u{200d}')
        && matches!(
            get_general_category(letter),
            Control | Format | LineSeparator | ParagraphSeparator
        )
}

/// JSON text on one line, with invisible characters as escapes. Its value stays the same.
pub fn visible(json: &str) -> Cow<'_, str> {
    // No early exit, so that the test runs on many bytes at once.
    if json.as_bytes().chunks(4096).all(|chunk| {
        chunk
            .iter()
            .fold(true, |all, byte| all & (0x20..0x7f).contains(byte))
    }) {
        return json.into();
    }
    let mut safe = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\n' | '\r' | '\t' => safe.push(' '),
            _ if is_invisible(letter) => safe.extend(
                letter
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            ),
            _ => safe.push(letter),
        }
    }
    safe.into()
}

/// The start of a text, on one line, for a message.
pub fn excerpt(text: &str, limit: usize) -> String {
    let mut characters = text
        .trim()
        .chars()
        .map(|letter| if letter == '\n' { ' ' } else { letter });
    let mut start: String = characters.by_ref().take(limit).collect();
    start.extend(characters.next().map(|_| '…'));
    start
}

/// An excerpt of a server's words for a diagnostic. It keeps little of a word that it cuts, since part of a secret
/// would get past the redactor.
pub fn quotation(text: &str, limit: usize) -> String {
    const KEPT_OF_WORD: usize = 4;
    let whole = excerpt(text, limit);
    let Some(start) = whole
        .strip_suffix('…')
        .filter(|_| text.trim().chars().nth(limit).is_some())
    else {
        return whole;
    };
    let before = start
        .trim_end_matches(|letter: char| letter.is_ascii_graphic() && !"\"',:".contains(letter));
    format!(
        "{}…",
        &start[..start.len().min(before.len() + KEPT_OF_WORD)]
    )
}

/// Excerpts of two texts. Long ones are shown from just before where they part.
pub fn from_parting(texts: [&str; 2], limit: usize) -> [String; 2] {
    let shared = texts[0]
        .bytes()
        .zip(texts[1].bytes())
        .take_while(|(one, other)| one == other)
        .count();
    texts.map(
        |text| match text.floor_char_boundary(shared.saturating_sub(limit.min(80) / 2)) {
            start if shared > limit / 2 => format!("…{}", excerpt(&text[start..], limit)),
            _ => excerpt(text, limit),
        },
    )
}

/// A docstring without the indentation of its source.
pub fn dedented(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let common = text
        .lines()
        .skip(1)
        .filter(|line| !line.trim().is_empty())
        .map(indent)
        .min()
        .unwrap_or(0);
    text.trim()
        .lines()
        .map(|line| &line[common.min(indent(line))..])
        .collect::<Vec<_>>()
        .join("\n")
}
