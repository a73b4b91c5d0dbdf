//! The compiled schemas of listed entries. Compiling takes longer than most calls, so it is done once for each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::Value;

use crate::protocol::{Entry, ListKind};
use crate::schema::{Checker, Signature};

pub struct Schemas {
    entry: Arc<Entry>,
    input: OnceLock<Signature>,
    output: OnceLock<Option<Checker>>,
}

impl std::fmt::Debug for Schemas {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the schemas of {}", self.entry.key)
    }
}

impl Schemas {
    pub fn input(&self) -> &Signature {
        self.input
            .get_or_init(|| Signature::of(self.entry.input_schema()))
    }

    pub fn output(&self) -> Option<&Checker> {
        self.output
            .get_or_init(|| self.entry.output_schema().map(Checker::new))
            .as_ref()
    }

    /// How a result's `structuredContent` breaks the `outputSchema`, if there is one.
    pub fn output_problems(&self, data: Option<&Value>) -> Vec<String> {
        match (self.output(), data) {
            (None, _) => Vec::new(),
            (Some(_), None) => vec!["structuredContent is missing".into()],
            (Some(checker), Some(data)) => checker
                .problems(data)
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    }
}

type ByEntry = HashMap<(ListKind, String), Arc<Schemas>>;

/// Copies of a session share it.
#[derive(Clone, Default)]
pub(super) struct Cache(Arc<Mutex<ByEntry>>);

impl Cache {
    pub(super) fn of(&self, entry: &Arc<Entry>) -> Arc<Schemas> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = || {
            Arc::new(Schemas {
                entry: entry.clone(),
                input: OnceLock::new(),
                output: OnceLock::new(),
            })
        };
        let schemas = known
            .entry((entry.kind, entry.key.clone()))
            .or_insert_with(fresh);
        if !Arc::ptr_eq(&schemas.entry, entry) && schemas.entry.json != entry.json {
            *schemas = fresh();
        }
        schemas.clone()
    }
}
