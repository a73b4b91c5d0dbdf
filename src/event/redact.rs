//! Replaces secrets with named placeholders, and fills placeholders in again for a replay.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde_json::Value;

use super::learn::{SUSPECT, credential_of, decode, strings};
use super::placeholder::{ENCODINGS, NUMBER, OPENING, PLACEHOLDER, encode, placeholder};
use super::search::Searcher;
use super::secret::{is_plain, looks_random, sounds_secret};
use super::{Event, Exchange, Note, Peer, What};
use crate::protocol::json::walk_mut;

/// Anything shorter occurs by chance, so it is replaced only as a whole word.
pub(super) const DISTINCTIVE: usize = 8;
/// Past this many secrets, further ones are replaced where they are found and not searched for elsewhere.
const MAX_SEARCHED: usize = 512;
/// A longer secret is searched for only as it is.
const MAX_ENCODED: usize = 64 << 10;
/// Values that switch a feature or are the protocol's own words; replacing them would garble every message.
const COMMON: [&str; 20] = [
    "true", "false", "null", "none", "text", "string", "object", "array", "number", "integer", "boolean", "required",
    "optional", "enabled", "disabled", "password", "secret", "token", "bearer", "basic",
];

/// Whether a value can be told from other text.
pub fn is_searchable(value: &str) -> bool {
    value.len() >= 4 && !COMMON.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// The one redactor of a run, which every sink shares so that each knows what the others have seen.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Redactor>>);

impl Secrets {
    pub fn lock(&self) -> MutexGuard<'_, Redactor> {
        let mut redactor = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut redactor.inherited)
            .iter()
            .for_each(|(name, value)| redactor.learn_variable(name, value, false));
        redactor
    }

    /// The variables are looked at on first use, by when the server is starting up.
    pub fn inherit(&self, variables: Vec<(String, String)>) {
        self.lock().inherited = variables;
    }
}

#[derive(Clone, Default)]
pub struct Redactor {
    names: HashMap<String, String>,
    values: HashMap<String, String>,
    everywhere: Searcher,
    /// Secrets past [`MAX_SEARCHED`], and those of them that were found in the text at hand.
    surplus: HashSet<String>,
    at_hand: Searcher,
    /// The names in the recording that is being added to, whose values we cannot know.
    pub(super) reserved: BTreeSet<String>,
    inherited: Vec<(String, String)>,
}

impl Redactor {
    /// Registers a secret and gives its placeholder. A name that is taken gets a number.
    pub fn add(&mut self, name: &str, value: &str) -> String {
        if value.contains(OPENING) {
            return value.to_owned();
        }
        if let Some(name) = self.names.get(value) {
            if self.surplus.contains(value) {
                self.at_hand.add(value.to_owned(), placeholder(name, ""));
            }
            return placeholder(name, "");
        }
        let stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter), "_");
        let stem = if stem.is_empty() { "value".to_owned() } else { stem };
        let first = if self.values.len() < MAX_SEARCHED { 2 } else { self.values.len() };
        let numbered = (first..).map(|number| format!("{stem}-{number}"));
        let name =
            std::iter::once(stem.clone()).chain(numbered).find(|it| !self.values.contains_key(it)).unwrap_or_default();
        if is_searchable(value) && self.values.len() >= MAX_SEARCHED {
            self.surplus.insert(value.to_owned());
            self.at_hand.add(value.to_owned(), placeholder(&name, ""));
        } else if is_searchable(value) {
            for encoding in ENCODINGS.into_iter().filter(|it| it.is_empty() || value.len() <= MAX_ENCODED) {
                let spelling = encode(value, encoding);
                if encoding.is_empty() || spelling.len() >= DISTINCTIVE - 2 {
                    self.everywhere.add(spelling, placeholder(&name, encoding));
                }
            }
        }
        self.names.insert(value.to_owned(), name.clone());
        self.values.insert(name.clone(), value.to_owned());
        // A server may print a key line by line, or one key of a list.
        let parts = value
            .split(['\n', '\r', ',', ';'])
            .map(str::trim)
            .filter(|part| part.len() < value.len() && !part.starts_with("-----"));
        for part in parts.filter(|part| *part == value.trim() || looks_random(part)).take(MAX_SEARCHED) {
            self.add(&format!("{name}-part"), part);
        }
        placeholder(&name, "")
    }

    /// Redacts free text.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.learn_from(text);
        let clean = self.replace(text, false);
        self.at_hand = Searcher::default();
        clean
    }

    fn replace<'a>(&mut self, text: &'a str, is_name: bool) -> Cow<'a, str> {
        let (mut clean, mut copied) = (String::new(), 0);
        let mut occurrences = self.everywhere.find(text);
        occurrences.extend(self.at_hand.find(text));
        occurrences.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        for (found, placeholder) in occurrences {
            let (before, after) = (&text[..found.start], &text[found.end..]);
            // The password `postgres` is not what names the tool `postgres_query`.
            let is_word = is_plain(&text[found.clone()]);
            let joins = |letter: char| letter.is_alphanumeric() || is_word && is_name && matches!(letter, '_' | '-');
            let is_distinctive = found.len() >= DISTINCTIVE && !is_word || placeholder.contains('|');
            let stands_out = is_distinctive || !before.ends_with(joins) && !after.starts_with(joins);
            if found.start >= copied && stands_out && !before.ends_with(OPENING) {
                clean.extend([&text[copied..found.start], placeholder]);
                copied = found.end;
            }
        }
        if copied == 0 { text.into() } else { (clean + &text[copied..]).into() }
    }

    /// Redacts JSON text. It stays JSON, and what holds no secret stays byte for byte.
    pub fn json<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let is_suspect = SUSPECT.is_match(text);
        if is_suspect {
            self.learn_members(text, 0);
        } else if self.values.is_empty()
            || !text.contains('\\') && matches!(self.replace(text, false), Cow::Borrowed(_))
        {
            return text.into();
        }
        let (mut clean, mut copied) = (String::new(), 0);
        for (key, token) in strings(text) {
            let value = decode(token);
            let replaced = match self.names.get(value.as_ref()) {
                Some(name) if is_suspect && sounds_secret(key) => {
                    placeholder(name, if token.starts_with('"') { "" } else { NUMBER }).into()
                }
                _ if !token.starts_with('"') && token.len() < DISTINCTIVE => continue,
                _ if matches!(key, "jsonrpc" | "method") || key == "id" && !token.starts_with('"') => continue,
                _ => self.replace(&value, key == "name"),
            };
            if let Cow::Owned(replaced) = replaced {
                let start = token.as_ptr().addr() - text.as_ptr().addr();
                clean.extend([&text[copied..start], &Value::from(replaced).to_string()]);
                copied = start + token.len();
            }
        }
        self.at_hand = Searcher::default();
        if copied == 0 { text.into() } else { (clean + &text[copied..]).into() }
    }

    pub fn value(&mut self, value: &Value) -> Value {
        serde_json::from_str(&self.json(&value.to_string())).unwrap_or_default()
    }

    fn bytes(&mut self, bytes: &Bytes) -> Bytes {
        let text = String::from_utf8_lossy(bytes);
        let is_json = text.trim_start_matches(['\u{feff}', ' ']).starts_with(['{', '['])
            && serde_json::from_str::<serde::de::IgnoredAny>(text.trim_start_matches('\u{feff}')).is_ok();
        match if is_json { self.json(&text) } else { self.text(&text) } {
            Cow::Owned(clean) => clean.into(),
            Cow::Borrowed(_) => bytes.clone(),
        }
    }

    pub fn peer(&mut self, peer: &Peer) -> Peer {
        self.learn_command(&peer.command);
        peer.url.iter().for_each(|url| self.learn_url(url));
        let command = peer.command.iter().map(|word| self.text(word).into_owned()).collect();
        Peer { transport: peer.transport.clone(), command, url: peer.url.as_ref().map(|url| self.text(url).into()) }
    }

    pub fn exchange(&mut self, exchange: &Exchange) -> Exchange {
        let mut clean = exchange.clone();
        for (name, value) in clean.request_headers.iter_mut().chain(&mut clean.response_headers) {
            if sounds_secret(name) || name.eq_ignore_ascii_case(crate::protocol::headers::SESSION) {
                let credential = credential_of(value);
                *value = value.replace(credential, &self.add(&name.to_lowercase(), credential));
            } else {
                *value = self.text(value).into_owned();
            }
        }
        for (_, code) in
            url::form_urlencoded::parse(exchange.request_body.as_bytes()).filter(|(name, _)| name == "code")
        {
            self.add("code", &code);
        }
        clean.url = self.text(&exchange.url).into_owned();
        for body in [&mut clean.request_body, &mut clean.response_body] {
            *body = String::from_utf8_lossy(&self.bytes(&std::mem::take(body).into())).into_owned();
        }
        clean
    }

    pub fn event(&mut self, event: &Event) -> Event {
        let what = match &event.what {
            What::Sent(bytes) => What::Sent(self.bytes(bytes)),
            What::Received(bytes) => What::Received(self.bytes(bytes)),
            What::Stderr(bytes) => What::Stderr(self.bytes(bytes)),
            What::Note(note) => {
                let mut note = note.clone();
                match &mut *note {
                    Note::Opened(peer) => *peer = self.peer(peer),
                    Note::Http(exchange) => *exchange = self.exchange(exchange),
                    Note::Fault(fault) => fault.detail = self.text(&fault.detail).into_owned(),
                    Note::Abandoned(failure) | Note::Lost { failure, .. } | Note::Closed(failure) => {
                        failure.message = self.text(&failure.message).into_owned();
                    }
                }
                What::Note(note)
            }
        };
        Event { what, ..*event }
    }

    /// `NAME.2` is `NAME` unless it is given a value of its own.
    fn value_named(&self, name: &str) -> Option<&String> {
        self.values
            .get(name)
            .or_else(|| self.values.get(name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok())?.0))
    }

    /// Declares that the secret which a recording calls `recorded` is this run's `fresh`.
    pub fn equate(&mut self, recorded: &str, fresh: &str, from: &Self) {
        self.values.extend(from.values.get(fresh).map(|value| (recorded.to_owned(), value.clone())));
    }

    /// Puts known secrets back into a value; gives the names of those that are not known.
    pub fn fill(&self, value: &mut Value) -> BTreeSet<String> {
        let mut missing = BTreeSet::new();
        walk_mut("", value, &mut |_, value| {
            let Some(text) = value.as_str().filter(|text| text.contains(OPENING)) else { return };
            let filled =
                PLACEHOLDER.replace_all(text, |found: &regex::Captures<'_>| match self.value_named(&found[1]) {
                    Some(secret) => encode(secret, found.get(2).map_or("", |encoding| encoding.as_str())),
                    None => {
                        missing.insert(found[1].to_owned());
                        found[0].to_owned()
                    }
                });
            let number = text.ends_with("|number}}").then(|| filled.parse().ok()).flatten();
            *value = number.map_or_else(|| filled.into_owned().into(), Value::Number);
        });
        missing
    }
}
