//! JSON kept as the text that crossed the wire, and parsed only when something looks inside.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use bytestring::ByteString;
use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::text::pattern;

/// Leaves room for an envelope under serde_json's own limit of 128.
pub const MAX_DEPTH: usize = 100;

/// One valid JSON value. Cloning is cheap.
#[derive(Clone)]
pub struct Json(Arc<Inner>);

struct Inner {
    text: ByteString,
    value: OnceLock<Value>,
}

impl Json {
    pub fn parse(text: impl Into<ByteString>) -> Result<Self, serde_json::Error> {
        let text = text.into();
        let raw: &RawValue = serde_json::from_str(&text)?;
        Ok(Self::within(&text, raw))
    }

    /// Parses text that holds an object or an array, as the text block of many results does.
    pub fn embedded(text: &str) -> Option<Self> {
        text.trim_start()
            .starts_with(['{', '['])
            .then(|| Self::parse(text).ok())
            .flatten()
    }

    /// Whether [`Json::embedded`] would give something. This copies nothing.
    pub fn is_embedded(text: &str) -> bool {
        text.trim_start().starts_with(['{', '['])
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
    }

    pub(super) fn within(whole: &ByteString, part: &RawValue) -> Self {
        Self(Arc::new(Inner {
            text: whole.slice_ref(part.get()),
            value: OnceLock::new(),
        }))
    }

    /// The same text, whose parsed value goes when the copy does. A value that is parsed already is used.
    pub fn unshared(&self) -> Self {
        if self.0.value.get().is_some() {
            return self.clone();
        }
        Self(Arc::new(Inner {
            text: self.0.text.clone(),
            value: OnceLock::new(),
        }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The parsed value: lone surrogates become U+FFFD, and JSON that nests too deeply is null.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| {
            serde_json::from_str(self.text())
                .or_else(|_| serde_json::from_str(&without_lone_surrogates(self.text())))
                .unwrap_or(Value::Null)
        })
    }

    pub fn is_object(&self) -> bool {
        self.text().starts_with('{')
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    pub fn string(&self) -> Option<&str> {
        self.text()
            .starts_with('"')
            .then(|| self.value().as_str())
            .flatten()
    }

    /// Splits an object one level down. Anything else has no members.
    pub fn members(&self) -> Members {
        Members::of(&self.0.text).unwrap_or_default()
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.text()).ok()?;
        Some(
            items
                .into_iter()
                .map(|item| Self::within(&self.0.text, item))
                .collect(),
        )
    }

    pub fn is_too_deep(&self) -> bool {
        let bytes = self.text().as_bytes();
        if memchr::memchr2_iter(b'[', b'{', bytes)
            .nth(MAX_DEPTH)
            .is_none()
        {
            return false;
        }
        let mut depth = 0;
        tokens(self.text()).any(|token| {
            match token {
                "[" | "{" => depth += 1,
                "]" | "}" => depth -= 1,
                _ => {}
            }
            depth > MAX_DEPTH
        })
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(Arc::new(Inner {
            text: value.to_string().into(),
            value: value.into(),
        }))
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || self.value() == other.value()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.text())
    }
}

/// The members of an object, in the order sent, duplicates included.
#[derive(Default)]
pub struct Members(pub Vec<(String, Json)>);

impl Members {
    pub(super) fn of(text: &ByteString) -> Result<Self, serde_json::Error> {
        let RawMembers(raw) = serde_json::from_str(text)?;
        Ok(Self(
            raw.into_iter()
                .map(|(key, value)| (key, Json::within(text, value)))
                .collect(),
        ))
    }

    /// Of duplicates the last counts, as in the official SDKs.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0
            .iter()
            .rev()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    pub fn string(&self, key: &str) -> Option<&str> {
        self.get(key)?.string()
    }
}

struct RawMembers<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for RawMembers<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = RawMembers<'de>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(RawMembers)
            }
        }
        input.deserialize_map(Collect)
    }
}

/// serde_json keeps a number's digits, but writes `1E5` as `1e+5`. This remembers how the user spelled such numbers.
#[derive(Clone, Debug, Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    /// Takes note of the numbers in what was typed: JSON, or one bare number.
    pub fn learn(&mut self, typed: &str) {
        let scientific = tokens(typed)
            .filter(|token| token.starts_with(|first: char| first == '-' || first.is_ascii_digit()))
            .filter(|token| token.len() < 64 && token.contains(['e', 'E']));
        self.0.extend(scientific.filter_map(|token| {
            Some((
                token.parse::<serde_json::Number>().ok()?.to_string(),
                token.to_owned(),
            ))
        }));
    }

    pub fn write(&self, value: &Value) -> String {
        let text = value.to_string();
        if self.0.is_empty() {
            text
        } else {
            tokens(&text)
                .map(|token| self.0.get(token).map_or(token, String::as_str))
                .collect()
        }
    }
}

pub(super) fn has_lone_surrogate(text: &str) -> bool {
    static HALF: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\u[dD][89a-fA-F]"));
    memchr::memmem::find(text.as_bytes(), b"\\u").is_some()
        && HALF.is_match(text)
        && without_lone_surrogates(text) != text
}

/// JavaScript servers send these when they cut a string in the middle of an emoji.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.")
    });
    ESCAPE.replace_all(text, |found: &Captures<'_>| {
        found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned()
    })
}

/// Cuts JSON text into strings, scalars and punctuation, dropping the space between them.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'"' => string_length(bytes),
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            _ => bytes
                .iter()
                .position(|byte| b"{}[],:\" \t\r\n".contains(byte))
                .unwrap_or(bytes.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(step) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += step + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

/// A string or a number in JSON text, with where it stands.
pub struct Scalar<'a> {
    /// The name of the member that it is, or is an item of. A name itself has none.
    pub key: &'a str,
    /// The name of the member that holds that one.
    pub parent: &'a str,
    pub is_key: bool,
    pub range: std::ops::Range<usize>,
    token: &'a str,
    /// What the member before it says, if that is called `name` or `key`.
    label: &'a str,
}

impl<'a> Scalar<'a> {
    pub fn is_string(&self) -> bool {
        self.token.starts_with('"')
    }

    /// Its key. Lists of headers and variables put the name in one member and the value in the next.
    pub fn name(&self) -> &'a str {
        if self.key.eq_ignore_ascii_case("value") && !self.label.is_empty() {
            self.label
        } else {
            self.key
        }
    }

    pub fn text(&self) -> Cow<'a, str> {
        match self
            .token
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            Some(inner) if inner.contains('\\') => {
                unescaped(self.token).map_or(inner.into(), Cow::Owned)
            }
            inner => inner.unwrap_or(self.token).into(),
        }
    }

    /// A long text in parts that overlap, so that it can be searched without a copy of the whole.
    ///
    /// None if it is short, or may be JSON, which must be read whole.
    pub fn long_text(&self) -> Option<impl Iterator<Item = String> + use<'a>> {
        const PART: usize = 1 << 20;
        const OVERLAP: usize = 64 << 10;
        let mut rest = self.token.strip_prefix('"')?.strip_suffix('"')?;
        let may_be_json = || rest[..rest.floor_char_boundary(64)].contains(['{', '[']);
        if rest.len() < 2 * PART || may_be_json() {
            return None;
        }
        // No escape has a space in it, so a space is a safe place to cut.
        let space_from = |text: &str, start: usize| {
            let after = text.as_bytes().get(start..).unwrap_or_default();
            memchr::memchr(b' ', after).map_or(text.len(), |at| start + at)
        };
        Some(std::iter::from_fn(move || {
            let next = space_from(rest, PART);
            let part = &rest[..space_from(rest, next + OVERLAP)];
            rest = &rest[next..];
            (!part.is_empty())
                .then(|| unescaped(&format!("\"{part}\"")).unwrap_or_else(|| part.to_owned()))
        }))
    }
}

fn unescaped(string: &str) -> Option<String> {
    serde_json::from_str(string)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(string)))
        .ok()
}

/// The names, strings and numbers in JSON text, in order. Nothing is parsed or copied until it is asked for.
pub fn scalars(text: &str) -> impl Iterator<Item = Scalar<'_>> {
    let mut tokens = tokens(text).peekable();
    // The current member's name in each object that is open.
    let mut keys: Vec<&str> = Vec::new();
    let mut last_label = "";
    std::iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            match token {
                "{" => keys.push(""),
                "}" => {
                    keys.pop();
                    last_label = "";
                }
                _ if token.starts_with(|first: char| first == '"' || first.is_ascii_digit()) => {
                    let start = token.as_ptr().addr() - text.as_ptr().addr();
                    let is_key = tokens.peek() == Some(&":");
                    let (key, parent) = match keys.as_mut_slice() {
                        [.., current] if is_key => {
                            *current = token.trim_matches('"');
                            ("", "")
                        }
                        [.., parent, key] => (*key, *parent),
                        [key] => (*key, ""),
                        [] => ("", ""),
                    };
                    let label = last_label;
                    if key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key") {
                        last_label = token.trim_matches('"');
                    }
                    return Some(Scalar {
                        key,
                        parent,
                        is_key,
                        range: start..start + token.len(),
                        token,
                        label,
                    });
                }
                _ => {}
            }
        }
    })
}

/// Gives new names to those members of an object that `rename` has one for. Their order stays.
pub fn rename_keys(value: &mut Value, mut rename: impl FnMut(&str) -> Option<String>) {
    let Value::Object(members) = value else {
        return;
    };
    let names: Vec<Option<String>> = members.keys().map(|key| rename(key)).collect();
    if names.iter().any(Option::is_some) {
        let renamed = std::mem::take(members).into_iter().zip(names);
        *members = renamed
            .map(|((old, member), new)| (new.unwrap_or(old), member))
            .collect();
    }
}

/// Builds an object by moving its values in; `json!` would serialise and reparse them.
pub fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(
        members
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    )
}

/// The items of an array; anything else has none.
pub fn each(value: &Value) -> std::slice::Iter<'_, Value> {
    value
        .as_array()
        .map(|items| items.iter())
        .unwrap_or_default()
}

/// The members of an object; anything else has none.
pub fn pairs(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string as its text, anything else as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from)
}

/// Calls `visit` with every member at any depth; an array's items come under the array's key.
pub fn walk<'a>(key: &'a str, value: &'a Value, visit: &mut impl FnMut(&'a str, &'a Value)) {
    visit(key, value);
    for item in each(value) {
        walk(key, item, visit);
    }
    for (key, member) in pairs(value) {
        walk(key, member, visit);
    }
}

/// Like [`walk`], for changing values in place.
pub fn walk_mut(key: &str, value: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    visit(key, value);
    match value {
        Value::Array(items) => {
            for item in items {
                walk_mut(key, item, visit);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                walk_mut(key, member, visit);
            }
        }
        _ => {}
    }
}

/// Equality in which `1` and `1.0` are one number, and two long integers that a float cannot tell apart are not.
pub fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .zip(other)
                    .all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .all(|(name, one)| other.get(name).is_some_and(|other| is_same(one, other)))
        }
        _ => {
            one == other
                || (one.is_f64() || other.is_f64())
                    && one.as_f64().is_some()
                    && one.as_f64() == other.as_f64()
        }
    }
}
