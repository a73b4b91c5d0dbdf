//! What differs between two listings, and which of it breaks a caller written for the old one.

use std::collections::HashMap;
use std::sync::Arc;

use super::answer::{Difference, all_differences};
use super::schema::{self, Detail, Impact, Role};
use crate::cost::Family;
use crate::cost::definition::entry_tokens;
use crate::protocol::task::TaskSupport;
use crate::protocol::text::from_parting;
use crate::protocol::{Entry, ListKind};

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub old: Option<Arc<Entry>>,
    pub new: Option<Arc<Entry>>,
    pub kind: ListKind,
    pub key: String,
    pub tokens: isize,
    pub details: Vec<Detail>,
}

impl Change {
    pub(crate) fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    pub(crate) fn impact(&self) -> Impact {
        let worst = self.details.iter().map(|detail| detail.impact).max();
        if self.new.is_none() {
            Impact::Breaking
        } else {
            worst.unwrap_or(Impact::Harmless)
        }
    }

    /// Whether it breaks a caller, or may.
    pub(crate) fn is_breaking(&self) -> bool {
        self.impact() != Impact::Harmless
    }
}

/// Each entry with its name, and with how many before it have that name.
fn numbered(entries: &[Arc<Entry>]) -> Vec<((&str, usize), &Arc<Entry>)> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut numbered = Vec::new();
    for entry in entries {
        let count = counts.entry(&entry.key).or_default();
        numbered.push(((entry.key.as_str(), *count), entry));
        *count += 1;
    }
    numbered
}

pub(crate) fn changes(old: &[Arc<Entry>], new: &[Arc<Entry>], family: Family) -> Vec<Change> {
    let old = numbered(old);
    let mut unpaired: HashMap<_, _> = old.iter().copied().collect();
    let mut both: Vec<_> = numbered(new)
        .into_iter()
        .map(|(key, entry)| (unpaired.remove(&key), Some(entry)))
        .collect();
    both.extend(
        old.iter()
            .filter(|(key, _)| unpaired.contains_key(key))
            .map(|(_, entry)| (Some(*entry), None)),
    );
    let change = |(old, new): (Option<&Arc<Entry>>, Option<&Arc<Entry>>)| {
        let details = match (old, new) {
            (Some(old), Some(new)) if old.json == new.json => return None,
            (Some(old), Some(new)) => {
                Some(details(old, new)).filter(|details| !details.is_empty())?
            }
            _ => Vec::new(),
        };
        let price = |entry: Option<&Arc<Entry>>| {
            entry.map_or(0, |entry| entry_tokens(entry, family).cast_signed())
        };
        let (entry, tokens) = (new.or(old)?, price(new) - price(old));
        Some(Change {
            old: old.cloned(),
            new: new.cloned(),
            kind: entry.kind,
            key: entry.key.clone(),
            tokens,
            details,
        })
    };
    both.into_iter().filter_map(change).collect()
}

fn details(old: &Entry, new: &Entry) -> Vec<Detail> {
    let breaking = |text: &str| Detail {
        text: text.to_owned(),
        impact: Impact::Breaking,
    };
    let mut details = schema::details(&old.input_schema(), &new.input_schema(), Role::Input);
    match (old.output_schema(), new.output_schema()) {
        (Some(old), Some(new)) => details.extend(schema::details(old, new, Role::Output)),
        (Some(_), None) => details.push(breaking("the output schema is gone")),
        _ => {}
    }
    let is_explained = !details.is_empty();
    // 2026-07-28 has no `execution`, so only what the new entry says in so many words counts.
    match (
        old.task_support(),
        new.value()["execution"]["taskSupport"].as_str(),
    ) {
        (TaskSupport::Optional | TaskSupport::Forbidden, Some("required")) => {
            details.push(breaking("it must now be called as a task"));
        }
        (TaskSupport::Optional | TaskSupport::Required, Some("forbidden")) => {
            details.push(breaking("it can no longer be called as a task"));
        }
        _ => {}
    }
    if let Some(problem) = new.problem.as_ref().filter(|_| old.problem.is_none()) {
        details.push(breaking(&format!("it {problem}")));
    }
    for difference in all_differences(old.value(), new.value()) {
        let (holder, keyword) = difference
            .path
            .rsplit_once('.')
            .unwrap_or(("", &difference.path));
        let top = difference.path.split(['.', '[']).next().unwrap_or_default();
        let is_annotation = ANNOTATIONS.contains(&keyword.split('[').next().unwrap_or_default())
            && !holder.ends_with("properties");
        let is_told = is_explained
            && matches!(top, "inputSchema" | "outputSchema" | "arguments")
            && !is_annotation;
        if !is_told && top != "execution" {
            details.push(Detail {
                text: describe(&difference),
                impact: Impact::Harmless,
            });
        }
    }
    details
}

/// The keywords that change what a model does, and not which values are valid.
const ANNOTATIONS: [&str; 6] = [
    "default",
    "description",
    "title",
    "examples",
    "format",
    "deprecated",
];

fn describe(Difference { path, old, new, .. }: &Difference) -> String {
    let in_schema = [
        ("inputSchema.properties.", "argument"),
        ("outputSchema.properties.", "output field"),
    ]
    .into_iter()
    .find_map(|(start, noun)| Some((noun, path.strip_prefix(start)?.rsplit_once('.')?)));
    let place = match in_schema {
        Some((noun, (name, keyword))) => {
            format!("{noun} {}: {keyword}", name.replace(".properties.", "."))
        }
        None => path.clone(),
    };
    let [old, new] =
        [old, new].map(|value| value.as_ref().map_or("none".into(), ToString::to_string));
    let [old, new] = from_parting([&old, &new], 80);
    format!("{place} was {old} and is {new}")
}
