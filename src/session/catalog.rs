//! A listing, built page by page, with the versions of it that came before.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::protocol::frame::describe_error;
use crate::protocol::{Entry, Era, Fault, FaultKind, Json, ListKind};

pub(crate) const MAX_PAGES: usize = 10_000;
const KEPT_FETCHES: usize = 8;

pub(crate) type Entries = Arc<Vec<Arc<Entry>>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ListingState {
    #[default]
    Unasked,
    Loading,
    Complete,
    /// The server answered, but the listing could not be completed.
    Broken(String),
    Unanswered(String),
}

impl ListingState {
    /// Why the listing is not complete, once that is final.
    pub fn trouble(&self) -> Option<&str> {
        if let Self::Broken(why) | Self::Unanswered(why) = self {
            Some(why)
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub struct Page {
    pub cursor: Option<Value>,
    pub count: usize,
    pub took: Duration,
}

#[derive(Clone, Debug)]
pub struct Fetch {
    pub entries: Entries,
    pub connection: usize,
    /// Whether `list_changed` came since the version before.
    pub was_announced: bool,
}

#[derive(Clone, Default)]
pub struct Listing {
    /// What to show: the first listing fills as pages arrive, and later ones replace it when done.
    pub entries: Entries,
    /// What `entries` was before it last changed.
    pub previous: Option<Entries>,
    pub state: ListingState,
    pub pages: Vec<Page>,
    pub next_cursor: Option<Value>,
    /// The last few complete listings, oldest first.
    pub fetches: Vec<Fetch>,
    /// Rises whenever `entries` changes.
    pub version: u64,
    incoming: Vec<Arc<Entry>>,
    first_by_key: HashMap<String, usize>,
    cursors: HashSet<String>,
    /// The server has announced a change since the listing was fetched.
    pub is_announced: bool,
}

impl Listing {
    pub fn find(&self, key: &str) -> Option<&Arc<Entry>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn is_settled(&self) -> bool {
        !matches!(self.state, ListingState::Unasked | ListingState::Loading)
    }

    pub(super) fn begin_page(&mut self, cursor: Option<&Value>) {
        if cursor.is_none() {
            self.pages.clear();
            self.incoming.clear();
            self.first_by_key.clear();
            self.cursors.clear();
        }
        self.cursors.extend(cursor.map(Value::to_string));
        self.state = ListingState::Loading;
        self.next_cursor = None;
    }

    /// Takes the answer to a request for a page; gives the faults in it.
    pub(super) fn take_page(
        &mut self,
        kind: ListKind,
        mut page: Page,
        answer: &Result<Json, Json>,
        (connection, era): (usize, Era),
    ) -> Vec<Fault> {
        // A host may have asked twice before the first answer came.
        if page.cursor.is_none() {
            self.begin_page(None);
        }
        let mut faults = Vec::new();
        let members = answer.as_ref().map(Json::members).unwrap_or_default();
        let items = members.get(kind.member()).and_then(Json::items);
        let before = self.incoming.len();
        if self.fetches.is_empty() && self.pages.is_empty() {
            self.entries = Entries::default();
        }
        for entry in items
            .iter()
            .flatten()
            .map(|item| Entry::new(kind, item.clone()))
        {
            let entry = if era == Era::Modern {
                entry.in_modern_era()
            } else {
                entry
            };
            let first = *self
                .first_by_key
                .entry(entry.key.clone())
                .or_insert(self.incoming.len());
            if first < before && self.incoming[first].json == entry.json {
                faults.push(Fault::new(
                    FaultKind::RepeatedEntry,
                    format!("{} {}", kind.noun(), entry.key),
                ));
                continue;
            }
            let problem = entry
                .problem
                .as_ref()
                .map(|problem| format!("{} {} {problem}", kind.noun(), entry.key));
            faults.extend(problem.map(|problem| Fault::new(FaultKind::BadEntry, problem)));
            self.incoming.push(Arc::new(entry));
        }
        page.count = self.incoming.len() - before;
        // Some servers mean "the end" by an empty cursor, and answer it with an error or with page one.
        let meant_the_end =
            page.count == 0 && page.cursor.as_ref().is_some_and(|cursor| cursor == "");
        self.pages.push(page);
        if self.fetches.is_empty() {
            Arc::make_mut(&mut self.entries).extend_from_slice(&self.incoming[before..]);
            self.version += 1;
        }
        let next = members
            .get("nextCursor")
            .filter(|cursor| !cursor.is_null())
            .map(|cursor| cursor.value().clone());
        let repeats = next
            .as_ref()
            .filter(|cursor| self.cursors.contains(&cursor.to_string()));
        let state = match (answer, repeats) {
            _ if meant_the_end
                && (answer.is_err()
                    || repeats.is_some()
                    || (next.is_some() && !faults.is_empty())) =>
            {
                faults = vec![Fault::new(
                    FaultKind::CursorLoop,
                    "the last page has an empty nextCursor",
                )];
                ListingState::Complete
            }
            (Err(error), _) => ListingState::Broken(format!(
                "{} failed with {}",
                kind.method(),
                describe_error(error.value())
            )),
            _ if items.is_none() => ListingState::Broken(format!(
                "the result of {} has no {} array",
                kind.method(),
                kind.member()
            )),
            (_, Some(cursor)) => {
                faults.push(Fault::new(
                    FaultKind::CursorLoop,
                    format!("{} gave {cursor} again", kind.method()),
                ));
                ListingState::Broken(format!(
                    "{} may be incomplete: a cursor repeats; leave nextCursor out of the last page",
                    kind.method()
                ))
            }
            _ if next.is_none() => ListingState::Complete,
            _ if self.pages.len() >= MAX_PAGES => ListingState::Broken(format!(
                "{} goes past the limit of {MAX_PAGES} pages",
                kind.method()
            )),
            _ => {
                self.next_cursor = next;
                return faults;
            }
        };
        self.finish(state, connection);
        faults
    }

    fn finish(&mut self, state: ListingState, connection: usize) {
        // A refresh that failed outright says nothing about what the server has.
        if state == ListingState::Complete || !self.incoming.is_empty() {
            let entries = Arc::new(self.incoming.clone());
            if !self.fetches.is_empty() && !is_same(&entries, &self.entries) {
                self.previous = Some(std::mem::replace(&mut self.entries, entries));
                self.version += 1;
            }
            if self.fetches.len() == KEPT_FETCHES {
                self.fetches.remove(0);
            }
            let was_announced = std::mem::take(&mut self.is_announced);
            self.fetches.push(Fetch {
                entries: self.entries.clone(),
                connection,
                was_announced,
            });
        }
        self.state = state;
    }

    pub(super) fn give_up(&mut self, why: &str) {
        if self.state == ListingState::Loading {
            self.state = ListingState::Unanswered(why.to_owned());
            self.next_cursor = None;
        }
    }
}

pub(crate) fn is_same(one: &[Arc<Entry>], other: &[Arc<Entry>]) -> bool {
    one.len() == other.len()
        && one
            .iter()
            .zip(other)
            .all(|(one, other)| one.json == other.json)
}
