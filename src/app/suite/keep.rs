//! Adds tests to a file. The author's own text is never changed.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::files::{parse, snapshots_of, write_snapshot};
use crate::app::setup::Setup;
use crate::compare::answer::snapshot::{Marker, masked};
use crate::config::state;
use crate::os::files;
use crate::session::{Call, Session};
use crate::suite::file::{TakenNames, snapshot_name};
use crate::suite::template::variables_in_text;
use crate::suite::write::{self, Check, links_among};

pub(crate) struct Kept {
    pub name: String,
    pub calls: Vec<Arc<Call>>,
    pub check: Check,
}

/// A session's calls as tests. Calls that hand each other ids are the steps of one test, with those between them.
pub(crate) fn split(session: &Session) -> Vec<Kept> {
    let calls: Vec<Arc<Call>> = session
        .history()
        .filter(|call| write::can_be_a_step(call))
        .cloned()
        .collect();
    let mut starts: Vec<usize> = Vec::new();
    for (index, links) in links_among(&calls).iter().enumerate() {
        let revealer = calls[index]
            .revealed_by
            .and_then(|id| calls.binary_search_by_key(&id, |call| call.id).ok());
        match links.iter().map(|link| link.source).chain(revealer).min() {
            Some(source) => starts.truncate(starts.partition_point(|start| *start <= source)),
            None => starts.push(index),
        }
    }
    let ends = starts.iter().skip(1).copied().chain([calls.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(start, end)| Kept {
            name: name_for(&calls[*start..end]),
            calls: calls[*start..end].to_vec(),
            check: Check::Snapshot,
        })
        .collect()
}

pub(crate) fn name_for(calls: &[Arc<Call>]) -> String {
    let mut subjects: Vec<&str> = calls.iter().map(|call| call.request.subject()).collect();
    subjects.dedup();
    crate::protocol::text::excerpt(&subjects.join(" then "), 70)
}

/// These calls, and the earlier ones whose answers gave them their ids or that revealed their tools.
pub(crate) fn with_sources(
    session: &Session,
    chosen: &[usize],
    spans_connections: bool,
) -> Vec<Arc<Call>> {
    let last = chosen.iter().copied().max().unwrap_or(0);

    let connection = session.calls.get(last).map(|call| call.connection);
    let is_candidate = |call: &&Arc<Call>| {
        call.id <= last
            && write::can_be_a_step(call)
            && (spans_connections
                || Some(call.connection) == connection
                || chosen.contains(&call.id))
    };
    let calls: Vec<Arc<Call>> = session.history().filter(is_candidate).cloned().collect();
    let mut wanted = chosen.to_vec();
    for (call, links) in calls.iter().zip(links_among(&calls)).rev() {
        if wanted.contains(&call.id) {
            wanted.extend(
                links
                    .iter()
                    .map(|link| calls[link.source].id)
                    .chain(call.revealed_by),
            );
        }
    }
    calls
        .into_iter()
        .filter(|call| wanted.contains(&call.id))
        .collect()
}

/// What is added to a file of tests.
#[derive(Default)]
struct Addition {
    text: String,
    /// By the name of the file.
    snapshots: Vec<(String, Value)>,
}

/// Writes all of an addition or none of it. `make` is given the names that the file has.
fn append(path: &Path, make: impl FnOnce(&mut TakenNames) -> Addition) -> Result<()> {
    // Two processes that add at once must not choose the same names.
    let _lock = state::lock(&files::state_dir().join("tests"));
    let old = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| files::short(path))?,
    };
    let old = String::from_utf8(old).map_err(|_| {
        anyhow!(
            "{} is not UTF-8, so nothing is added to it",
            files::short(path)
        )
    })?;
    let parsed = |text: &str| parse(path, text.trim_start_matches('\u{feff}'));
    let Addition { text, snapshots } = make(&mut parsed(&old)?.file.taken_names());
    let text = match old.chars().last() {
        None => text.trim_start().to_owned(),
        Some('\n') => text,
        Some(_) => format!("\n{text}"),
    };
    let whole = if old.contains("\r\n") {
        old + &text.replace('\n', "\r\n")
    } else {
        old + &text
    };
    parsed(&whole).context("the test cannot be added")?;
    // The file comes last, so that it never has a test without its snapshot.
    let snapshots: Vec<_> = snapshots
        .iter()
        .map(|(name, it)| (snapshots_of(path).join(name), it))
        .collect();
    let written = snapshots
        .iter()
        .try_for_each(|(file, snapshot)| write_snapshot(file, snapshot))
        .and_then(|()| files::replace_shared(path, &whole));
    if written.is_err() {
        for (file, _) in &snapshots {
            let _ = std::fs::remove_file(file);
        }
    }
    written.with_context(|| format!("nothing was added to {}", files::short(path)))
}

/// Gives the variables that stand for secrets in the new tests.
pub(crate) fn keep(
    path: &Path,
    tests: &[Kept],
    session: &Session,
    callers: &write::Callers,
    setup: &Setup,
) -> Result<Vec<String>> {
    let (rules, mut variables) = (setup.rules(&[], &[])?, Vec::new());
    append(path, |names| {
        let Addition {
            mut text,
            mut snapshots,
        } = Addition::default();
        for test in tests {
            let steps = test.calls.len();
            let has_snapshot = |name: &str| {
                (0..steps).any(|step| {
                    snapshots_of(path)
                        .join(snapshot_name(name, step, steps))
                        .exists()
                })
            };
            let mut name = names.take(&test.name);
            while has_snapshot(&name) {
                name = names.take(&test.name);
            }
            text += &write::test(
                &name,
                &test.calls,
                session,
                callers,
                &test.check,
                &|value: &Value| setup.secrets.masked(value),
            );
            let mut marker = Marker::new(session.connections[test.calls[0].connection].opened);
            let links = links_among(&test.calls);
            for (index, call) in test
                .calls
                .iter()
                .enumerate()
                .filter(|_| matches!(test.check, Check::Snapshot))
            {
                // What the test spells out stays in the snapshot, and what it captures is marked.
                if links[index].is_empty() {
                    marker.keep_words_of(call.request.arguments());
                }
                let snapshot = call.outcome().map(|outcome| {
                    marker.snapshot(outcome, call.ended.unwrap_or(call.started), None, &rules)
                });
                snapshots.push((
                    snapshot_name(&name, index, test.calls.len()),
                    masked(&snapshot.unwrap_or_default(), &setup.secrets),
                ));
            }
        }
        variables.extend(variables_in_text(&text).into_iter().map(str::to_owned));
        Addition { text, snapshots }
    })?;
    Ok(variables)
}

pub(crate) const ASK_FILE: &str = "ask.toml";

/// `call` is the tool and the arguments that the request should lead to.
pub(crate) fn keep_ask(
    folder: &Path,
    name: &str,
    request: &str,
    call: Option<(String, Value)>,
    setup: &Setup,
) -> Result<()> {
    append(&folder.join(ASK_FILE), |names| {
        let secrets = &setup.secrets;
        let expected = match call {
            Some((tool, mut arguments)) => {
                // A test cannot expect a secret without holding it.
                if let Some(members) = arguments.as_object_mut() {
                    let masked = secrets.masked(&Value::Object(members.clone()));
                    members.retain(|key, value| masked[key] == *value);
                }
                format!(
                    "call = {}\nargs = {}",
                    write::string(&tool),
                    write::toml(&arguments)
                )
            }
            None => "call = []".into(),
        };
        let (name, request) = (
            write::string(&names.take(&secrets.text(name))),
            write::string(&secrets.text(request)),
        );
        Addition {
            text: format!("\n[[test]]\nname = {name}\nask = {request}\n{expected}\n"),
            snapshots: Vec::new(),
        }
    })
}
