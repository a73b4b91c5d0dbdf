//! Adds tests to a file. The author's own text is never changed.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::files::{parse, snapshots_of, write_snapshot};
use crate::app::setup::Setup;
use crate::compare::answer::snapshot::{Marker, masked};
use crate::os::files;
use crate::session::{Call, Session};
use crate::suite::file::snapshot_name;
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
        match links.iter().map(|link| link.source).min() {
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

/// These calls, and the earlier ones whose answers gave them their ids.
pub(crate) fn with_sources(session: &Session, chosen: &[usize]) -> Vec<Arc<Call>> {
    let last = chosen.iter().copied().max().unwrap_or(0);

    let connection = session.calls.get(last).map(|call| call.connection);
    let is_candidate = |call: &&Arc<Call>| {
        call.id <= last
            && write::can_be_a_step(call)
            && (Some(call.connection) == connection || chosen.contains(&call.id))
    };
    let calls: Vec<Arc<Call>> = session.history().filter(is_candidate).cloned().collect();
    let mut wanted = chosen.to_vec();
    for (call, links) in calls.iter().zip(links_among(&calls)).rev() {
        if wanted.contains(&call.id) {
            wanted.extend(links.iter().map(|link| calls[link.source].id));
        }
    }
    calls
        .into_iter()
        .filter(|call| wanted.contains(&call.id))
        .collect()
}

/// `text_of` is given a way to get names that the file does not have yet. Nothing is written unless the result parses.
pub(crate) fn append(
    path: &Path,
    text_of: impl FnOnce(&mut dyn FnMut(&str) -> String) -> Result<String>,
) -> Result<()> {
    let old = files::read_optional(path)
        .with_context(|| files::short(path))?
        .unwrap_or_default();
    anyhow::ensure!(
        std::fs::read(path).map_or(true, |bytes| std::str::from_utf8(&bytes).is_ok()),
        "{} is not UTF-8, so nothing is added to it",
        files::short(path)
    );
    let mut taken = parse(path, &old)?.file.taken_names();
    let new = text_of(&mut |wanted| taken.take(wanted))?;
    let new = match old.chars().last() {
        None => new.trim_start().to_owned(),
        Some('\n') => new,
        Some(_) => format!("\n{new}"),
    };
    let new = if old.contains("\r\n") {
        new.replace('\n', "\r\n")
    } else {
        new
    };
    parse(path, &format!("{old}{new}")).context("the test cannot be added")?;
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(new.as_bytes())?)
}

/// Gives the variables that stand for secrets in the new tests.
pub(crate) fn keep(
    path: &Path,
    tests: &[Kept],
    session: &Session,
    setup: &Setup,
) -> Result<Vec<String>> {
    let (rules, mut snapshots, mut variables) = (setup.rules(&[], &[])?, Vec::new(), Vec::new());
    append(path, |free_name| {
        let mut text = String::new();
        for test in tests {
            let name = free_name(&test.name);
            text += &write::test(
                &name,
                &test.calls,
                session,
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
        Ok(text)
    })?;
    for (name, snapshot) in snapshots {
        write_snapshot(&snapshots_of(path).join(name), &snapshot)?;
    }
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
    append(&folder.join(ASK_FILE), |free_name| {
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
        Ok(format!(
            "\n[[test]]\nname = {}\nask = {}\n{expected}\n",
            write::string(&free_name(&secrets.text(name))),
            write::string(&secrets.text(request))
        ))
    })
}
