//! Replaces secrets with named placeholders, and fills placeholders in again for a replay.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

use super::secret::{is_plain, is_secret, looks_random, sounds_secret};
use super::{Event, Exchange, Note, Peer, What};
use crate::protocol::json::{pattern, tokens, walk_mut};

const OPENING: &str = "{{secret:";
/// Anything shorter occurs by chance, so it is replaced only as a whole word.
const DISTINCTIVE: usize = 8;
/// Past this many secrets, further ones are replaced where they are found and not searched for elsewhere.
const MAX_SEARCHED: usize = 512;
/// Values that switch a feature or are the protocol's own words; replacing them would garble every message.
const COMMON: [&str; 20] = [
    "true", "false", "null", "none", "text", "string", "object", "array", "number", "integer", "boolean", "required",
    "optional", "enabled", "disabled", "password", "secret", "token", "bearer", "basic",
];
/// The encoding of a secret that was a JSON number.
const NUMBER: &str = "number";
const URL_SAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ENCODINGS: [&str; 12] = [
    "",
    "json",
    "json-2",
    "ascii",
    "url",
    "form",
    "base64",
    "base64-1",
    "base64-2",
    "base64url",
    "base64url-1",
    "base64url-2",
];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{secret:([\w.-]+)(?:\|([\w-]+))?\}\}"));
/// `name=value`, `name: value` and `"name": "value"` at any depth of escaping, a bearer token, or a password in a URL.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:(?<name>[\w-]*(?i:token|key|secret|pass|pwd|auth|credential|cookie|jwt|verifier|assertion|_pat|dsn)[\w-]*))",
        r#"(?:\\*["'] ?: ?\\*["'](?<quoted>[^"'\\]+)|(?<glue>=|: | = )\\*["']?(?:(?i-u:basic|bearer|token) )?(?<bare>[^\s&"'\\,;)]+))"#,
        r"|(?-u:(?i:bearer) (?<bearer>[\w.~+/=-]{12,}))",
        r#"|://(?<login>[^\s/:@"\\]*:(?<password>[^\s"\\]+))@"#,
    ))
});
/// A cheap test that spares most messages the pattern above. It passes over `progressToken`.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:^|(?u:[^s]|[^s]s|[^e]ss|[^r]ess))token|key|secret|pass|pwd|auth|credential|cookie|bearer|jwt|verifier|_pat|dsn|@",
    )
});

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
    /// Every spelling that is searched for, and its placeholder.
    spellings: Vec<(String, String)>,
    searcher: Option<AhoCorasick>,
    /// The names in the recording that is being added to, whose values we cannot know.
    reserved: BTreeSet<String>,
    inherited: Vec<(String, String)>,
}

impl Redactor {
    /// Registers a secret and gives its placeholder. A name that is taken gets a number.
    pub fn add(&mut self, name: &str, value: &str) -> String {
        if value.contains(OPENING) {
            return value.to_owned();
        }
        if let Some(name) = self.names.get(value) {
            return placeholder(name, "");
        }
        let stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter), "_");
        let stem = if stem.is_empty() { "value".to_owned() } else { stem };
        let numbered = (2..MAX_SEARCHED).chain(self.values.len()..).map(|number| format!("{stem}-{number}"));
        let name =
            std::iter::once(stem.clone()).chain(numbered).find(|it| !self.values.contains_key(it)).unwrap_or_default();
        if value.len() >= 4 && self.values.len() < MAX_SEARCHED && !COMMON.contains(&value.to_lowercase().as_str()) {
            let mut seen = BTreeSet::new();
            for encoding in ENCODINGS {
                let spelling = encode(value, encoding);
                if (encoding.is_empty() || spelling.len() >= DISTINCTIVE - 2) && seen.insert(spelling.clone()) {
                    self.spellings.push((spelling, placeholder(&name, encoding)));
                }
            }
            self.searcher = None;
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

    /// Takes note of an environment variable. One that the user `gave` is a secret also if it looks random.
    pub fn learn_variable(&mut self, name: &str, value: &str, gave: bool) {
        let is_path = value.starts_with(['/', '~']) && !looks_random(value.trim_start_matches('/'))
            || value.starts_with("/home/");
        let is_generated = || {
            !value.contains([' ', '/', '{'])
                && looks_random(&value.replace(|letter: char| "!#$%&*,;?@^".contains(letter), ""))
        };
        if is_secret(name, value) && !is_path || gave && (looks_random(value) || is_generated()) {
            self.add(name, value);
        } else if gave {
            self.learn_url(value);
        } else if value.contains('@') {
            self.learn_from(value);
        }
    }

    pub fn reserve(&mut self, text: &str) {
        self.reserved.extend(placeholders(text).map(str::to_owned));
    }

    /// A secret that was found in a message. Under a reserved name it may be another one, so it gets `NAME.2`.
    fn add_found(&mut self, name: &str, value: &str) {
        let numbered = (2..).map(|number| format!("{name}.{number}"));
        let free = std::iter::once(name.to_owned()).chain(numbered).find(|name| !self.reserved.contains(name));
        self.add(&free.unwrap_or_default(), value);
    }

    pub fn learn_header(&mut self, name: &str, value: &str) {
        let credential = credential_of(value);
        let is_privileged = ["admin", "auth", "key", "token", "secret", "session", "sign"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        if !credential.is_empty()
            && (sounds_secret(name) || looks_random(credential) || is_privileged && !is_plain(credential))
        {
            self.add(&name.to_lowercase(), credential);
        }
    }

    /// Takes note of `--token VALUE`, `--token=VALUE` and the like in a command line.
    pub fn learn_command(&mut self, words: &[String]) {
        for (index, word) in words.iter().enumerate() {
            let option = index.checked_sub(1).map(|before| &words[before]).filter(|it| it.starts_with('-'));
            let option = option.map(|option| option.trim_start_matches('-')).filter(|name| !name.contains('='));
            match (option, word.split_once(": ")) {
                (Some(name), _)
                    if !word.starts_with('-') && (sounds_secret(name) || name == "key" && looks_random(word)) =>
                {
                    self.add(name, word);
                }
                (_, Some((name, value))) if sounds_secret(name) => self.learn_header(name, value),
                _ => self.learn_url(word),
            }
        }
    }

    pub fn learn_url(&mut self, text: &str) {
        self.learn_from(text);
        let Some(url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return };
        if looks_random(url.username()) {
            self.add("url-user", url.username());
        }
        for (name, value) in url.query_pairs().filter(|(name, value)| sounds_secret(name) || looks_random(value)) {
            self.add(&name, &value);
        }
        // Hosted servers often put the key in the path.
        for part in url.path().split('/').filter(|part| part.len() >= 20 && looks_random(part)) {
            self.add("url-path", part);
        }
    }

    fn learn_from(&mut self, text: &str) {
        if !SUSPECT.is_match(text) {
            return;
        }
        for found in CREDENTIAL.captures_iter(text) {
            let group = |name| found.name(name).map(|group| group.as_str());
            let (name, value) = match (group("name"), group("bearer"), group("login").zip(group("password"))) {
                (Some(name), ..) => {
                    let value = credential_of(group("quoted").or(group("bare")).unwrap_or_default());
                    // Prose and source code name secrets all the time, without holding one.
                    let may_be_a_word = group("quoted").is_some()
                        || group("glue") == Some("=")
                            && name.to_lowercase().ends_with("password")
                            && !value.contains(['.', '_']);
                    if !is_secret(name, value) || is_plain(value) && !may_be_a_word {
                        continue;
                    }
                    (name.trim_start_matches('-'), value)
                }
                (_, Some(token), _) if looks_random(token) => ("bearer", token),
                // Digits and a slash are a port and a path.
                (.., Some((_, password)))
                    if password.trim_start_matches(|it: char| it.is_ascii_digit()).starts_with('/') =>
                {
                    continue;
                }
                (.., Some((login, password))) => {
                    ("url-password", if password.len() < DISTINCTIVE { login } else { password })
                }
                _ => continue,
            };
            if value.len() >= 4 && !value.contains(OPENING) && !value.starts_with(['<', '$', '{']) {
                self.add_found(name, &percent_decode_str(value).decode_utf8_lossy());
                self.add_found(name, value);
            }
        }
    }

    /// Redacts free text.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.learn_from(text);
        self.replace(text)
    }

    fn replace<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if self.searcher.is_none() && !self.spellings.is_empty() {
            let spellings = self.spellings.iter().map(|(spelling, _)| spelling);
            self.searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings).ok();
        }
        let (mut clean, mut copied) = (String::new(), 0);
        for found in self.searcher.iter().flat_map(|searcher| searcher.find_iter(text)) {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let in_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
            let placeholder = &self.spellings[found.pattern()].1;
            let is_distinctive = found.len() >= DISTINCTIVE && !is_plain(&text[found.range()]);
            if (is_distinctive || !in_word || placeholder.contains('|')) && !before.ends_with(OPENING) {
                clean.extend([&text[copied..found.start()], placeholder]);
                copied = found.end();
            }
        }
        if copied == 0 { text.into() } else { (clean + &text[copied..]).into() }
    }

    /// Redacts JSON text. It stays JSON, and what holds no secret stays byte for byte.
    pub fn json<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let is_suspect = SUSPECT.is_match(text);
        if is_suspect {
            self.learn_members(text, 0);
        } else if !text.contains('\\') && matches!(self.replace(text), Cow::Borrowed(_)) {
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
                _ => self.replace(&value),
            };
            if let Cow::Owned(replaced) = replaced {
                let start = token.as_ptr().addr() - text.as_ptr().addr();
                clean.extend([&text[copied..start], &Value::from(replaced).to_string()]);
                copied = start + token.len();
            }
        }
        if copied == 0 { text.into() } else { (clean + &text[copied..]).into() }
    }

    fn learn_members(&mut self, text: &str, depth: usize) {
        // Lists of headers and variables put the name in one member and the value in the next.
        let mut label = Cow::Borrowed("");
        for (key, token) in strings(text) {
            let value = decode(token);
            let name = if key == "value" { label.as_ref() } else { key };
            let is_candidate = token.starts_with('"') || name.to_lowercase().ends_with("password");
            if is_candidate
                && !value.contains(OPENING)
                && SUSPECT.is_match(name)
                && is_secret(name, credential_of(&value))
            {
                self.add_found(name, credential_of(&value));
            } else if depth < 3 && SUSPECT.is_match(&value) && crate::protocol::Json::embedded(&value).is_some() {
                self.learn_members(&value, depth + 1);
            } else {
                self.learn_from(&value);
            }
            label = if matches!(key, "name" | "key") { value } else { "".into() };
        }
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

/// The names in a text's placeholders.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.contains(OPENING)
        .then(|| PLACEHOLDER.captures_iter(text))
        .into_iter()
        .flatten()
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

pub fn placeholder_in(text: &str) -> Option<&str> {
    placeholders(text).next()
}

/// Whether a text could be this one before its secrets were replaced.
pub fn could_be(redacted: &str, text: &str) -> bool {
    let around: Vec<String> = PLACEHOLDER.split(redacted).map(regex::escape).collect();
    Regex::new(&format!("^{}$", around.join("(?s:.+)"))).is_ok_and(|pattern| pattern.is_match(text))
}

/// A text with every placeholder made alike, for comparing texts whose secrets got different names.
pub fn without_names(text: &str) -> Cow<'_, str> {
    if text.contains(OPENING) { PLACEHOLDER.replace_all(text, "{{secret}}") } else { text.into() }
}

fn placeholder(name: &str, encoding: &str) -> String {
    if encoding.is_empty() { format!("{OPENING}{name}}}}}") } else { format!("{OPENING}{name}|{encoding}}}}}") }
}

/// A header's value without its scheme.
fn credential_of(value: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token", "apikey"].contains(&word.to_lowercase().as_str());
    value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map_or(value, |(_, rest)| rest.trim())
}

/// The strings and numbers in JSON text, each with the key that it comes under; a key comes under none.
fn strings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let (mut tokens, mut key) = (tokens(text).peekable(), "");
    std::iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            if tokens.peek() == Some(&":") {
                key = token.trim_matches('"');
                // Only a long key can be a secret; a short one that matches is a coincidence.
                if key.len() >= 2 * DISTINCTIVE {
                    return Some(("", token));
                }
            } else if token.starts_with(|first: char| first == '"' || first.is_ascii_digit()) {
                return Some((key, token));
            } else if matches!(token, "]" | "}") {
                key = "";
            }
        }
    })
}

fn decode(token: &str) -> Cow<'_, str> {
    match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => {
            let json = crate::protocol::Json::parse(token).ok();
            json.as_ref().and_then(|json| json.string()).map_or(inner.into(), |text| text.to_owned().into())
        }
        inner => inner.unwrap_or(token).into(),
    }
}

fn encode(value: &str, encoding: &str) -> String {
    let escaped = || {
        let quoted = Value::from(value).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    match encoding.split_once('-').unwrap_or((encoding, "0")) {
        ("json", "0") => escaped(),
        ("json", _) => encode(&escaped(), "json"),
        ("ascii", _) => {
            let unit = |unit: u16| {
                char::from_u32(unit.into()).filter(char::is_ascii).map_or(format!("\\u{unit:04x}"), String::from)
            };
            escaped().encode_utf16().map(unit).collect()
        }
        ("url", _) => utf8_percent_encode(value, URL_SAFE).to_string(),
        ("form", _) => url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        // Inside longer data a secret starts at one of three offsets; the letters at its edges depend on its neighbours.
        (alphabet @ ("base64" | "base64url"), offset) => {
            let offset = offset.parse::<usize>().unwrap_or(0).min(2);
            let engine = if alphabet == "base64" { BASE64_STANDARD_NO_PAD } else { BASE64_URL_SAFE_NO_PAD };
            let whole = engine.encode([&[0, 0][..offset], value.as_bytes()].concat());
            whole.get((offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6).unwrap_or_default().to_owned()
        }
        _ => value.to_owned(),
    }
}
