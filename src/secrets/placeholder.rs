//! What stands in a secret's place: `{{secret:NAME@SOURCE|ENCODING}}`.
//!
//! Text that had `{{secret:` in it already is stored with a second colon, so that it is never taken for a placeholder.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::protocol::text::pattern;

pub const OPENING: &str = "{{secret:";
const ESCAPED_OPENING: &str = "{{secret::";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\{\{secret:([\w.-]+)(?:@([a-z]+))?(?:\|([\w-]+))?\}\}"));

/// Where a secret came from, which is the only place besides `--secret` that may fill its placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// `--secret`. Format version 1 named no sources, so `-e` and `-H` fill these too.
    Flag,
    Variable,
    Header,
    Url,
    /// An option in the server's command line.
    Option,
    /// What a host's config asks for as a password.
    Input,
    Login,
    /// An answer to a server's question.
    Answer,
    /// Spotted in a message or on stderr.
    Traffic,
    /// A stored secret whose value this run does not have.
    Missing,
}

impl Source {
    const ALL: [Self; 10] = [
        Self::Input,
        Self::Flag,
        Self::Variable,
        Self::Header,
        Self::Url,
        Self::Option,
        Self::Login,
        Self::Answer,
        Self::Traffic,
        Self::Missing,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Flag => "",
            Self::Variable => "env",
            Self::Header => "header",
            Self::Url => "url",
            Self::Option => "option",
            Self::Input => "input",
            Self::Login => "login",
            Self::Answer => "answer",
            Self::Traffic => "traffic",
            Self::Missing => "missing",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Placeholder<'a> {
    pub name: &'a str,
    pub source: Source,
    pub encoding: &'a str,
    pub range: Range<usize>,
}

pub fn placeholder(name: &str, source: Source, encoding: &str) -> String {
    let at = if source == Source::Flag { "" } else { "@" };
    let bar = if encoding.is_empty() { "" } else { "|" };
    format!("{OPENING}{name}{at}{}{bar}{encoding}}}}}", source.name())
}

pub fn placeholders(text: &str) -> Vec<Placeholder<'_>> {
    if !text.contains(OPENING) {
        return Vec::new();
    }
    let mut all = Vec::new();
    for found in PLACEHOLDER.captures_iter(text) {
        let group = |index| found.get(index).map_or("", |group| group.as_str());
        let source = Source::ALL
            .into_iter()
            .find(|source| source.name() == group(2))
            .unwrap_or(Source::Missing);
        all.push(Placeholder {
            name: group(1),
            source,
            encoding: group(3),
            range: found.get_match().range(),
        });
    }
    all
}

/// The name of the first secret that a restored text still lacks.
pub fn first_missing(text: &str) -> Option<&str> {
    placeholders(text)
        .into_iter()
        .find(|found| found.source == Source::Missing)
        .map(|found| found.name)
}

pub fn replace_each(text: &str, mut replacement: impl FnMut(&Placeholder<'_>) -> String) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for found in placeholders(text) {
        replaced.push_str(&text[copied..found.range.start]);
        replaced.push_str(&replacement(&found));
        copied = found.range.end;
    }
    replaced + &text[copied..]
}

/// The text before, between and after the placeholders.
pub fn pieces(text: &str) -> Vec<&str> {
    if text.contains(OPENING) {
        PLACEHOLDER.split(text).collect()
    } else {
        vec![text]
    }
}

/// What would stand in each placeholder's place, if `text` is `redacted` as it was before redaction.
pub fn values_in<'a>(redacted: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let pieces = pieces(redacted);
    let (first, others) = pieces.split_first()?;
    let mut rest = text.strip_prefix(first)?;
    let Some((last, between)) = others.split_last() else {
        return rest.is_empty().then(Vec::new);
    };
    rest = rest.strip_suffix(last)?;
    let mut values = Vec::new();
    for piece in between {
        let shortest = rest.chars().next()?.len_utf8();
        let length = shortest + rest[shortest..].find(piece)?;
        values.push(&rest[..length]);
        rest = &rest[length + piece.len()..];
    }
    values.push(rest);
    (!rest.is_empty()).then_some(values)
}

pub fn escape(text: &str) -> Cow<'_, str> {
    if text.contains(OPENING) {
        text.replace(OPENING, ESCAPED_OPENING).into()
    } else {
        text.into()
    }
}

pub fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains(ESCAPED_OPENING) {
        text.replace(ESCAPED_OPENING, OPENING).into()
    } else {
        text.into()
    }
}
