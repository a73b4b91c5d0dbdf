//! What was typed into each form and what was sent from it, kept for each server between runs, without secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{FileError, state};
use crate::event::placeholder::placeholder_in;
use crate::event::redact::{Redactor, Secrets};
use crate::protocol::Entry;
use crate::protocol::json::{pairs, walk_mut};

const KEPT_EARLIER: usize = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub current: Value,
    /// Newest first.
    pub earlier: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Drafts {
    /// None keeps them for this run only.
    path: Option<PathBuf>,
    forms: BTreeMap<String, Draft>,
    /// Rises with every change.
    pub edition: u64,
}

fn key_of(entry: &Entry) -> String {
    format!("{} {}", entry.kind.noun(), entry.key)
}

impl Drafts {
    pub fn load(server: &str, redactor: &Redactor) -> Result<Self, FileError> {
        let path = state::path("drafts", server);
        let mut forms: BTreeMap<String, Draft> = state::load(&path)?.unwrap_or_default();
        for value in forms.values_mut().flat_map(|draft| draft.earlier.iter_mut().chain([&mut draft.current])) {
            redactor.fill(value);
            forget_unfilled(value);
        }
        Ok(Self { path: Some(path), forms, edition: 0 })
    }

    pub fn get(&self, entry: &Entry) -> Option<&Draft> {
        self.forms.get(&key_of(entry))
    }

    pub fn set(&mut self, entry: &Entry, value: Value) {
        let draft = self.forms.entry(key_of(entry)).or_default();
        self.edition += u64::from(draft.current != value);
        draft.current = value;
    }

    /// Keeps what was typed among the earlier values, before others take its place.
    pub fn make_way(&mut self, entry: &Entry, others: &Value) {
        let typed = self.get(entry).map(|draft| draft.current.clone());
        if let Some(typed) = typed.filter(|typed| typed != others && pairs(typed).next().is_some()) {
            self.remember(entry, &typed);
        }
    }

    pub fn remember(&mut self, entry: &Entry, value: &Value) {
        let earlier = &mut self.forms.entry(key_of(entry)).or_default().earlier;
        earlier.retain(|known| known != value);
        earlier.insert(0, value.clone());
        earlier.truncate(KEPT_EARLIER);
        self.edition += 1;
    }

    pub fn save(&self, secrets: &Secrets) -> std::io::Result<()> {
        let clean = secrets.lock().value(&serde_json::to_value(&self.forms)?);
        match self.path.as_ref().filter(|_| self.edition > 0) {
            Some(path) => state::save(path, &clean),
            None => Ok(()),
        }
    }
}

/// A placeholder must never be sent in a secret's place, so its field comes back unset.
fn forget_unfilled(value: &mut Value) {
    let is_filled = |value: &Value| value.as_str().and_then(placeholder_in).is_none();
    walk_mut("", value, &mut |_, value| match value {
        Value::Object(members) => members.retain(|_, member| is_filled(member)),
        Value::Array(items) => items.retain(is_filled),
        _ => {}
    });
}
