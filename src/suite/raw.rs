//! A file of tests, as it is written.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;
use toml::Spanned;

use super::file::{Capture, Expected, Fresh};

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a path, or a table with a pattern"
)]
pub(super) enum RawCapture {
    Path(String),
    Pattern { pattern: String },
}

impl RawCapture {
    pub(super) fn compiled(self) -> Result<Capture, String> {
        match self {
            Self::Path(path) => Ok(Capture::Path(path)),
            Self::Pattern { pattern } => match regex::Regex::new(&pattern) {
                Ok(regex) if regex.captures_len() > 1 => Ok(Capture::Pattern(regex)),
                Ok(_) => {
                    Err("the pattern needs a group in parentheses around what it captures".into())
                }
                Err(error) => Err(error.to_string()),
            },
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RawFile {
    pub(super) setup: Option<Spanned<Vec<String>>>,
    pub(super) teardown: Option<Spanned<Vec<String>>>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) services: Vec<Spanned<String>>,
    pub(super) fresh: Option<Fresh>,
    pub(super) test: Vec<Spanned<Raw>>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
pub(super) enum Texts {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a method, or a table with method and params"
)]
pub(super) enum RawNotification {
    Method(String),
    Table {
        method: String,
        params: Option<toml::Table>,
    },
}

/// A test or a step, as it is written.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Raw {
    pub(super) name: Option<String>,
    pub(super) call: Option<Texts>,
    pub(super) read: Option<String>,
    pub(super) prompt: Option<String>,
    pub(super) list: Option<Spanned<String>>,
    pub(super) args: Option<Spanned<toml::Value>>,
    pub(super) force: Option<bool>,
    pub(super) answer: Option<Spanned<toml::Value>>,
    pub(super) outcome: Option<Expected>,
    pub(super) expect: Option<Spanned<toml::Value>>,
    pub(super) contains: Option<Spanned<Texts>>,
    #[serde(rename = "match")]
    pub(super) matches: Option<Spanned<BTreeMap<Spanned<String>, toml::Value>>>,
    pub(super) capture: BTreeMap<Spanned<String>, RawCapture>,
    pub(super) snapshot: Option<Spanned<bool>>,
    pub(super) ignore: Vec<String>,
    pub(super) unordered: Vec<String>,
    pub(super) step: Vec<Spanned<Raw>>,
    pub(super) ask: Option<Texts>,
    pub(super) never: Option<Texts>,
    pub(super) run: Option<Vec<String>>,
    pub(super) restart: Option<bool>,
    #[serde(rename = "as")]
    pub(super) caller: Option<Spanned<String>>,
    pub(super) lacks: Option<Spanned<Texts>>,
    pub(super) notifies: Option<Spanned<Vec<Spanned<RawNotification>>>>,
    pub(super) pages: Option<bool>,
    pub(super) together: Option<NonZeroUsize>,
    pub(super) max_tokens: Option<Spanned<usize>>,
    pub(super) cases: Option<Spanned<Vec<toml::Table>>>,
    // TOML gives a key to the table above it, so a file's key that stands too low lands here.
    setup: Option<Spanned<toml::Value>>,
    teardown: Option<Spanned<toml::Value>>,
    env: Option<Spanned<toml::Value>>,
    headers: Option<Spanned<toml::Value>>,
    services: Option<Spanned<toml::Value>>,
    fresh: Option<Spanned<toml::Value>>,
}

impl Texts {
    pub(super) fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text],
            Self::Several(texts) => texts,
        }
    }
}

impl Raw {
    /// A key of the whole file that it has, and where.
    pub(super) fn stray_key(&self) -> Option<(&'static str, std::ops::Range<usize>)> {
        let keys = [
            ("setup", &self.setup),
            ("teardown", &self.teardown),
            ("env", &self.env),
            ("headers", &self.headers),
            ("services", &self.services),
            ("fresh", &self.fresh),
        ];
        keys.into_iter()
            .find_map(|(key, value)| Some((key, value.as_ref()?.span())))
    }

    /// Whether it says how a request is sent or answered.
    pub(super) fn has_request_keys(&self) -> bool {
        self.force.is_some()
            || self.answer.is_some()
            || self.notifies.is_some()
            || self.together.is_some()
            || self.pages.is_some()
    }

    /// `match` is left out, since a test with `ask` has it too.
    pub(super) fn has_checks(&self) -> bool {
        let checks = [
            self.outcome.is_some(),
            self.expect.is_some(),
            self.contains.is_some(),
            self.lacks.is_some(),
            self.max_tokens.is_some(),
            self.snapshot.is_some(),
        ];
        checks.contains(&true) || self.capture.len() + self.ignore.len() + self.unordered.len() > 0
    }

    /// Whether it has a key that only a step can use.
    pub(super) fn has_step_keys(&self) -> bool {
        let actions = [
            self.read.is_some(),
            self.prompt.is_some(),
            self.list.is_some(),
            self.run.is_some(),
            self.restart.is_some(),
        ];
        actions.contains(&true) || self.has_request_keys() || self.has_checks()
    }
}
