//! What was typed into each form and what was sent from it, kept for each server between runs, without secrets.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::locate::server::Server;
use crate::config::{FileError, state};
use crate::protocol::Entry;
use crate::protocol::json::{pairs, walk_mut};
use crate::secrets::Secrets;
use crate::secrets::placeholder::{first_missing, pieces};

const KEPT_EARLIER: usize = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Draft {
    pub current: Value,
    /// Newest first.
    pub earlier: Vec<Value>,
}

type Forms = BTreeMap<String, Draft>;

#[derive(Clone)]
struct Place {
    path: PathBuf,
    /// Where the first release kept them, for every project with this command. It is read until `path` exists.
    first_path: PathBuf,
}

#[derive(Clone, Default)]
pub(crate) struct Drafts {
    /// None keeps them for this run only.
    place: Option<Place>,
    forms: Forms,
    /// The version at which each form last changed. Only these are saved, since another dashboard may have others.
    changed: BTreeMap<String, u64>,
    /// The version at which each form was last saved, and its values as this dashboard read or wrote them.
    saved: Arc<Mutex<HashMap<String, (u64, Value)>>>,
    /// Rises with every change.
    pub version: u64,
}

fn key_of(entry: &Entry) -> String {
    format!("{} {}", entry.kind.noun(), entry.key)
}

impl Place {
    fn read(&self) -> Result<Forms, FileError> {
        match state::load(&self.path)? {
            Some(forms) => Ok(forms),
            None => Ok(state::load(&self.first_path)?.unwrap_or_default()),
        }
    }
}

impl Drafts {
    pub(crate) fn load(server: &Server, secrets: &Secrets) -> Result<Self, FileError> {
        let place = Place {
            path: state::path("drafts", &server.drafts_key()),
            first_path: state::path("drafts", &server.identity()),
        };
        let mut forms = place.read()?;
        let saved = forms
            .iter()
            .map(|(key, draft)| (key.clone(), (0, draft.current.clone())))
            .collect();
        for value in forms
            .values_mut()
            .flat_map(|draft| draft.earlier.iter_mut().chain([&mut draft.current]))
        {
            secrets.restore(value);
            unset_missing(value);
        }
        Ok(Self {
            place: Some(place),
            forms,
            saved: Arc::new(Mutex::new(saved)),
            ..Self::default()
        })
    }

    pub(crate) fn get(&self, entry: &Entry) -> Option<&Draft> {
        self.forms.get(&key_of(entry))
    }

    fn change(&mut self, entry: &Entry) -> &mut Draft {
        self.version += 1;
        self.changed.insert(key_of(entry), self.version);
        self.forms.entry(key_of(entry)).or_default()
    }

    pub(crate) fn set(&mut self, entry: &Entry, value: Value) {
        let is_unchanged = self
            .get(entry)
            .map_or(pairs(&value).next().is_none(), |draft| {
                draft.current == value
            });
        if !is_unchanged {
            self.change(entry).current = value;
        }
    }

    /// Keeps what was typed among the earlier values, before others take its place.
    pub(crate) fn make_way(&mut self, entry: &Entry, others: &Value) {
        let typed = self.get(entry).map(|draft| draft.current.clone());
        if let Some(typed) = typed.filter(|typed| typed != others && pairs(typed).next().is_some())
        {
            self.remember(entry, &typed);
        }
    }

    pub(crate) fn remember(&mut self, entry: &Entry, value: &Value) {
        let earlier = &mut self.change(entry).earlier;
        earlier.retain(|known| known != value);
        earlier.insert(0, value.clone());
        earlier.truncate(KEPT_EARLIER);
    }

    /// Merges the changes into the file as it is now.
    pub(crate) fn save(&self, secrets: &Secrets) -> io::Result<()> {
        let mut saved = self.saved.lock().unwrap_or_else(PoisonError::into_inner);
        let is_unsaved = |(key, version): &(&String, &u64)| {
            saved.get(*key).is_none_or(|(last, _)| last < *version)
        };
        let unsaved: Vec<(&String, &u64)> = self.changed.iter().filter(is_unsaved).collect();
        let Some(place) = self.place.as_ref().filter(|_| !unsaved.is_empty()) else {
            return Ok(());
        };
        let _lock = state::lock(&place.path)?;
        let mut forms = place.read().map_err(io::Error::other)?;
        for (key, _) in &unsaved {
            let mut ours: Draft = serde_json::from_value(
                secrets.for_storage(&serde_json::to_value(&self.forms[*key])?),
            )?;
            let theirs = forms.remove(*key).unwrap_or_default();
            // What another dashboard typed into the same form stays among the earlier values.
            let is_new = saved
                .get(*key)
                .is_none_or(|(_, known)| *known != theirs.current);
            let typed = Some(theirs.current)
                .filter(|typed| is_new && *typed != ours.current && pairs(typed).next().is_some());
            for value in typed.into_iter().chain(theirs.earlier) {
                if !ours.earlier.contains(&value) {
                    ours.earlier.push(value);
                }
            }
            ours.earlier.truncate(KEPT_EARLIER);
            forms.insert((*key).clone(), ours);
        }
        // A value may have turned out to be a secret since it was stored.
        state::save(&place.path, &secrets.masked(&serde_json::to_value(&forms)?))?;
        saved.extend(
            unsaved
                .into_iter()
                .map(|(key, version)| (key.clone(), (*version, forms[key].current.clone()))),
        );
        Ok(())
    }
}

/// A field that held nothing but a secret comes back unset. Other text stays, and the form asks for its secret.
fn unset_missing(value: &mut Value) {
    let is_missing = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| first_missing(text).is_some() && pieces(text) == ["", ""])
    };
    walk_mut("", value, &mut |_, value| match value {
        Value::Object(members) => members.retain(|_, member| !is_missing(member)),
        Value::Array(items) => items.retain(|item| !is_missing(item)),
        _ => {}
    });
}
