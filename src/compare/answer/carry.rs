//! What a later request sends in place of an id that an earlier answer gave.
//!
//! An id is replaced only if the comparer accepted it as renamed and the rest of its record is the same. Otherwise it is
//! sent as recorded, since that is the call that the user agreed to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::align::Pair;
use super::links::{Link, Links, ids_in};
use super::paths::PathSet;
use super::renames::{Renames, text_of};
use super::words::is_in_word;
use crate::protocol::Request;
use crate::protocol::json::walk_mut;
use crate::session::leads::continuation;
use crate::session::{Call, Outcome};

/// A request holds an id that the server no longer gives, and nothing is known to have taken its place.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the id {0} came from an earlier answer, which no longer has it or its record")]
pub(crate) struct StaleId(pub String);

/// What became of the ids of one answer that differs.
#[derive(Default)]
struct Fates {
    gone: HashSet<String>,
    /// The new values of those that stand at an ignored path.
    replaced: HashMap<String, String>,
}

#[derive(Default)]
pub(super) struct Carrier {
    /// The renames that may be put into requests.
    accepted: Renames,
    links: Links,
    /// Recorded calls wait here until an answer differs, which in most runs none does.
    unindexed: Vec<(usize, Arc<Request>, Outcome)>,
    count: usize,
    /// By the number of the call.
    fates: HashMap<usize, Fates>,
}

/// The object that an id identifies. An item of a list of ids, a map's key and a cursor stand for themselves.
fn record_of(pair: &Pair) -> &str {
    let stands_alone = pair.key.is_empty() || continuation(&pair.key).is_some();
    let parent = pair.path.strip_suffix(&pair.key).filter(|_| !stands_alone);
    parent.map_or(&pair.path, |parent| parent.trim_end_matches('.'))
}

/// The paths of the values that were changed or lost, and of all that hold them. A new member changes no record.
fn changed_records<'a>(changed: &[&'a Pair], ignored: &PathSet) -> HashSet<&'a str> {
    let mut records = HashSet::new();
    for pair in changed
        .iter()
        .filter(|pair| pair.old.is_some() && !ignored.covers(&pair.path))
    {
        let holders = pair
            .path
            .match_indices(['.', '['])
            .map(|(at, _)| &pair.path[..at]);
        records.extend(holders.chain(["", pair.path.as_str()]));
    }
    records
}

fn named_ids(outcome: Option<&Outcome>) -> HashSet<(String, String)> {
    outcome
        .into_iter()
        .flat_map(ids_in)
        .map(|id| (id.text, id.name))
        .collect()
}

impl Carrier {
    /// Takes in the next recorded call, before [`Carrier::learn`] is told how it went this time.
    pub(super) fn add(&mut self, old: &Call) {
        self.count += 1;
        self.unindexed.extend(
            old.outcome()
                .map(|outcome| (self.count, old.request.clone(), outcome.clone())),
        );
    }

    /// `renames` are those that the comparer accepted among `pairs`, and `changed` the pairs that really differ.
    pub(super) fn learn(
        &mut self,
        outcomes: [Option<&Outcome>; 2],
        pairs: &[Pair],
        changed: &[&Pair],
        renames: &Renames,
        ignored: &PathSet,
    ) {
        let (records, mut accepted) = (changed_records(changed, ignored), renames.clone());
        for pair in pairs
            .iter()
            .filter(|pair| records.contains(record_of(pair)))
        {
            let text = pair.old.as_ref().and_then(text_of).unwrap_or_default();
            for word in text.split(|letter| !is_in_word(letter)).chain([text]) {
                accepted.ids.remove(word);
            }
        }
        self.accepted.extend(accepted);
        if changed.is_empty() && outcomes[1].is_some() {
            return;
        }
        let [old, new] = outcomes.map(named_ids);
        let gone = old.difference(&new).map(|(text, _)| text.clone());
        let mut fates = Fates {
            gone: gone.collect(),
            ..Fates::default()
        };
        let added: HashSet<&str> = new
            .difference(&old)
            .map(|(text, _)| text.as_str())
            .collect();
        // By ignoring its path, the user has said that the id is made anew in each run.
        for pair in changed
            .iter()
            .filter(|pair| ignored.covers(&pair.path) && !records.contains(record_of(pair)))
        {
            if let [Some(old), Some(new)] =
                [&pair.old, &pair.new].map(|value| value.as_ref().and_then(text_of))
                && added.contains(new)
            {
                fates.replaced.insert(old.to_owned(), new.to_owned());
            }
        }
        self.fates.insert(self.count, fates);
    }

    /// The new text of a linked id that its answer no longer has. None if it is still there.
    fn successor(&self, link: &Link) -> Option<Result<&String, StaleId>> {
        let id = &link.id.text;
        let fates = self
            .fates
            .get(&link.source)
            .filter(|fates| fates.gone.contains(id))?;
        let replaced = fates.replaced.get(id).filter(|_| link.is_certain);
        Some(replaced.ok_or_else(|| StaleId(id.clone())))
    }

    /// Replaces what may be replaced. `renames` are all that the comparer has accepted.
    pub(super) fn carry(
        &mut self,
        tool: &str,
        params: &mut Value,
        renames: &Renames,
    ) -> Result<(), StaleId> {
        if !self.fates.is_empty() {
            for (number, request, outcome) in self.unindexed.drain(..) {
                self.links.add(number, &request, &outcome);
            }
        }
        let mut verdict = Ok(());
        walk_mut("", params, &mut |name, value| {
            let Some(text) = text_of(value) else { return };
            let mut fresh = self.accepted.apply(value);
            if fresh != renames.apply(value) {
                verdict = Err(StaleId(text.to_owned()));
            }
            for link in self.links.of_value(tool, name, value) {
                let id = link.id.text.as_str();
                match self.successor(&link) {
                    Some(_) if self.accepted.apply(&id.into()).is_some() => {}
                    Some(Ok(new)) => {
                        let so_far = fresh
                            .as_ref()
                            .and_then(text_of)
                            .unwrap_or(text)
                            .replace(id, new);
                        let number = so_far.parse().ok().filter(|_| value.is_number());
                        fresh = Some(number.map_or(so_far.into(), Value::Number));
                    }
                    Some(Err(stale)) => verdict = Err(stale),
                    None => {}
                }
            }
            if let Some(fresh) = fresh {
                *value = fresh;
            }
        });
        verdict
    }
}
