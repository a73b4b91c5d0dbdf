//! Replaces secrets with placeholders. What holds no secret stays byte for byte, and so do placeholders.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use bytes::Bytes;
use serde_json::Value;

use super::Secrets;
use super::encoding::NUMBER;
use super::given::options;
use super::known::Known;
use super::look::is_plain_word;
use super::names::{is_credential, suggests_credential};
use super::placeholder::{Source, escape, placeholders};
use super::spot::{self, Author, Spotted, without_scheme};
use crate::event::{Event, Exchange, Note, Peer, What};
use crate::protocol::json::{Scalar, scalars};
use crate::protocol::{Json, headers};

/// A shorter secret occurs inside other words by chance, so it is replaced only where it stands alone.
const DISTINCTIVE: usize = 8;

impl Secrets {
    fn add_spotted(&self, spotted: Vec<Spotted>, source: Source) {
        if !spotted.is_empty() {
            self.change(|known| {
                for (name, value) in &spotted {
                    known.add(name, value, source);
                }
            });
        }
    }

    /// Redacts free text.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.add_spotted(spot::spotted_in(text), Source::Traffic);
        self.snapshot().in_text(text)
    }

    /// Redacts lines together, since a secret may span several.
    pub fn lines(&self, lines: &[String]) -> Vec<String> {
        self.text(&lines.join("\n"))
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Redacts what a server said in JSON. It stays JSON.
    pub fn json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.json_by(text, Author::Server)
    }

    /// Redacts only what the user gave, for a model's provider. The model needs the handles that a server gives out.
    pub fn given_in_json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.snapshot().only_given().in_json(text)
    }

    fn json_by<'a>(&self, text: &'a str, author: Author) -> Cow<'a, str> {
        let mut spotted = Vec::new();
        if author == Author::Server && text.contains("requestedSchema") {
            self.learn_questions(&serde_json::from_str(text).unwrap_or_default());
        } else if author == Author::Client && text.contains("\"action\"") {
            let known = self.snapshot();
            let answers = scalars(text).filter(|scalar| known.is_asked(scalar));
            let answers = answers
                .map(|scalar| (scalar.key.to_owned(), scalar.text().into_owned()))
                .collect();
            drop(known);
            self.add_spotted(answers, Source::Answer);
        }
        spot::in_json(text, author, &mut spotted);
        self.add_spotted(spotted, Source::Traffic);
        self.snapshot().in_json(text)
    }

    pub fn masked_answer(&self, value: &Value) -> Value {
        serde_json::from_str(&self.json(&value.to_string())).unwrap_or_default()
    }

    /// Redacts what the user sends or typed, for showing it.
    pub fn masked(&self, value: &Value) -> Value {
        serde_json::from_str(&self.json_by(&value.to_string(), Author::Client)).unwrap_or_default()
    }

    /// Redacts what the user sends or typed, in the form that [`Secrets::restore`] reads.
    pub fn for_storage(&self, value: &Value) -> Value {
        serde_json::from_str(&self.json_by(&escape(&value.to_string()), Author::Client))
            .unwrap_or_default()
    }

    /// Redacts the value of a variable or a header.
    pub fn pair(&self, name: &str, value: &str) -> String {
        self.snapshot().under_name(name, value)
    }

    pub fn command(&self, words: &[String]) -> Vec<String> {
        self.learn_command(words);
        let known = self.snapshot();
        let redact = |(word, (option, value)): (&String, (&str, &str))| {
            format!(
                "{}{}",
                &word[..word.len() - value.len()],
                known.under_name(option, value)
            )
        };
        words.iter().zip(options(words)).map(redact).collect()
    }

    pub fn peer(&self, peer: &Peer) -> Peer {
        let url = peer.url.as_ref().map(|url| {
            self.learn_url(url);
            self.text(url).into_owned()
        });
        Peer {
            transport: peer.transport,
            command: self.command(&peer.command),
            url,
        }
    }

    fn bytes(&self, bytes: &Bytes, author: Author) -> Bytes {
        let text = String::from_utf8_lossy(bytes);
        let is_json = Json::is_embedded(text.trim_start_matches('\u{feff}'));
        match if is_json {
            self.json_by(&text, author)
        } else {
            self.text(&text)
        } {
            Cow::Owned(clean) => clean.into(),
            Cow::Borrowed(_) => bytes.clone(),
        }
    }

    /// Each line of stderr is an event of its own, so a private key is followed from line to line.
    fn stderr(&self, bytes: &Bytes) -> Bytes {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_end();
        if line.ends_with("PRIVATE KEY-----") || line.ends_with("PRIVATE KEY BLOCK-----") {
            self.change(|known| known.is_in_private_key = line.contains("-----BEGIN"));
        } else if self.snapshot().is_in_private_key {
            let last_word = line.rsplit(' ').next().unwrap_or_default();
            let is_base64 = last_word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
            self.change(|known| {
                known.is_in_private_key = is_base64 || line.contains(": ");
                if is_base64 && !is_plain_word(last_word) {
                    known.add("private-key", last_word, Source::Traffic);
                }
            });
        }
        self.bytes(bytes, Author::Server)
    }

    /// A quick test of a recording's line, which only a line that holds no known secret fails.
    pub fn may_be_in(&self, line: &str) -> bool {
        line.contains('\\') || !self.snapshot().searcher.find(line).is_empty()
    }

    fn exchange(&self, exchange: &mut Exchange) {
        for (name, value) in exchange
            .request_headers
            .iter_mut()
            .chain(&mut exchange.response_headers)
        {
            let name = name.to_lowercase();
            if is_credential(&name)
                || name.ends_with("cookie")
                || name.eq_ignore_ascii_case(headers::SESSION)
            {
                self.add(&name, without_scheme(value), Source::Login);
                *value = self.snapshot().under_name("token", value);
            } else {
                *value = self.pair(&name, &self.text(value));
            }
        }
        // The bodies are the steps of a login, or error pages.
        for (name, value) in url::form_urlencoded::parse(exchange.request_body.as_bytes()) {
            if name == "code" || is_credential(&name) {
                self.add(&name, &value, Source::Login);
            }
        }
        for scalar in
            scalars(&exchange.response_body).filter(|it| it.is_string() && is_credential(it.key))
        {
            self.add(scalar.key, &scalar.text(), Source::Login);
        }
        exchange.url = self.text(&exchange.url).into_owned();
        for body in [&mut exchange.request_body, &mut exchange.response_body] {
            *body =
                String::from_utf8_lossy(&self.bytes(&std::mem::take(body).into(), Author::Server))
                    .into_owned();
        }
    }

    /// Redacts an event that is stored already, or is a note. Doing so twice changes nothing.
    pub fn event(&self, event: &Event) -> Event {
        let what = match &event.what {
            What::Sent(bytes) => What::Sent(self.bytes(bytes, Author::Client)),
            What::Received(bytes) => What::Received(self.bytes(bytes, Author::Server)),
            What::Stderr(bytes) => What::Stderr(self.stderr(bytes)),
            What::Note(note) => {
                let mut note = note.clone();
                match &mut *note {
                    Note::Opened(peer) => *peer = self.peer(peer),
                    Note::Http(exchange) => self.exchange(exchange),
                    Note::Fault(fault) => fault.detail = self.text(&fault.detail).into_owned(),
                    Note::Abandoned(failure)
                    | Note::Lost { failure, .. }
                    | Note::Closed(failure) => {
                        failure.message = self.text(&failure.message).into_owned();
                    }
                }
                What::Note(note)
            }
        };
        Event { what, ..*event }
    }

    /// Redacts an event as it happened. Whatever in a frame only looks like a placeholder is escaped.
    pub fn live_event(&self, event: &Event) -> Event {
        let escaped = |bytes: &Bytes| match escape(&String::from_utf8_lossy(bytes)) {
            Cow::Owned(escaped) => escaped.into(),
            Cow::Borrowed(_) => bytes.clone(),
        };
        let what = match &event.what {
            What::Sent(bytes) => What::Sent(escaped(bytes)),
            What::Received(bytes) => What::Received(escaped(bytes)),
            other => other.clone(),
        };
        self.event(&Event { what, ..*event })
    }
}

impl Known {
    fn is_asked(&self, scalar: &Scalar<'_>) -> bool {
        scalar.parent == "content" && self.asked.contains(scalar.key)
    }

    fn under_name(&self, name: &str, value: &str) -> String {
        let credential = without_scheme(value);
        match self
            .placeholder_of(credential, "")
            .filter(|_| suggests_credential(name))
        {
            Some(placeholder) => {
                format!("{}{placeholder}", &value[..value.len() - credential.len()])
            }
            None => self.in_text(value).into_owned(),
        }
    }

    /// Where a message ends a quotation inside a given secret. The protocol core quotes without knowing any secret.
    fn cut_off<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, Cow<'a, str>)> {
        let cuts = text.match_indices('…').map(|(cut, _)| cut);
        cuts.flat_map(move |cut| {
            self.given.iter().filter_map(move |secret| {
                let (before, secret_bytes) = (&text.as_bytes()[..cut], secret.as_bytes());
                let length = (DISTINCTIVE..secret.len().min(cut + 1))
                    .rfind(|length| before.ends_with(&secret_bytes[..*length]))?;
                Some((cut - length..cut, self.placeholder_of(secret, "")?.into()))
            })
        })
    }

    fn in_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found: Vec<(Range<usize>, Cow<'_, str>)> = Vec::new();
        for (range, placeholder) in self.searcher.find(text) {
            let is_distinctive = range.len() >= DISTINCTIVE && !is_plain_word(&text[range.clone()]);
            let stands_alone = !text[..range.start].ends_with(char::is_alphanumeric)
                && !text[range.end..].starts_with(char::is_alphanumeric);
            if is_distinctive || stands_alone || placeholder.contains('|') {
                found.push((range, placeholder.into()));
            }
        }
        if !self.words.is_empty() {
            for slot in spot::slots(text) {
                let value = &text[slot.range.clone()];
                if self.words.contains(value) && is_credential(slot.name) {
                    found.extend(
                        self.placeholder_of(value, "")
                            .map(|placeholder| (slot.range, placeholder.into())),
                    );
                }
            }
        }
        found.extend(self.cut_off(text));
        if found.is_empty() {
            return text.into();
        }
        // A placeholder's name may be a secret word too, so placeholders take part and replace themselves.
        found.extend(
            placeholders(text)
                .into_iter()
                .map(|it| (it.range.clone(), text[it.range].into())),
        );
        found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let (mut clean, mut copied) = (String::new(), 0);
        for (range, placeholder) in found {
            // Of two secrets that overlap, the second still covers what the first left.
            if range.end > copied {
                clean.push_str(&text[copied..range.start.max(copied)]);
                clean.push_str(&placeholder);
                copied = range.end;
            }
        }
        clean.push_str(&text[copied..]);
        if clean == text {
            text.into()
        } else {
            clean.into()
        }
    }

    fn in_json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.count() == 0 {
            return text.into();
        }
        let (mut clean, mut copied) = (String::new(), 0);
        for scalar in scalars(text) {
            if let Some(replaced) = self.in_scalar(&scalar) {
                clean.push_str(&text[copied..scalar.range.start]);
                clean.push_str(&Value::from(replaced).to_string());
                copied = scalar.range.end;
            }
        }
        if copied == 0 {
            text.into()
        } else {
            (clean + &text[copied..]).into()
        }
    }

    /// None if it holds no secret.
    fn in_scalar(&self, scalar: &Scalar<'_>) -> Option<String> {
        if let Some(mut parts) = scalar.long_text()
            && !suggests_credential(scalar.name())
            && parts.all(|part| self.in_text(&part) == part)
        {
            return None;
        }
        let value = scalar.text();
        let whole = self.placeholder_of(&value, if scalar.is_string() { "" } else { NUMBER });
        if whole.is_some() && (is_credential(scalar.name()) || self.is_asked(scalar)) {
            return whole;
        }
        if !scalar.is_string() {
            let is_envelope = scalar.key == "id" && scalar.parent.is_empty();
            return whole.filter(|_| value.len() >= DISTINCTIVE && !is_envelope);
        }
        // A short name of a member that matches a secret is a coincidence.
        let is_short_name = scalar.is_key && value.len() < 2 * DISTINCTIVE;
        if is_short_name || scalar.parent.is_empty() && matches!(scalar.key, "jsonrpc" | "method") {
            return None;
        }
        let is_word_after_scheme =
            self.words.contains(without_scheme(&value)) && is_credential(scalar.name());
        let replaced = if is_word_after_scheme {
            self.under_name(scalar.name(), &value).into()
        } else {
            self.in_text(&value)
        };
        (replaced != value).then(|| replaced.into_owned())
    }
}
