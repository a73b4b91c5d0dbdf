//! What each host's model gets: as lines and JSON.

use serde_json::{Value, json};

use super::text::{self, plural};
use super::{Doc, Role, diff, findings};
use crate::app::work::hosts::Showing;
use crate::audit::hosts::Verdict;
use crate::hosts::{Basis, Given, Host, Reception};
use crate::protocol::Entry;
use crate::protocol::json::walk_mut;
use crate::protocol::text::excerpt;

const SHOWN_LOSSES: usize = 20;

pub(crate) fn basis(host: Host) -> String {
    match host.model().basis {
        Basis::Measured(version) => format!("measured on {version}"),
        Basis::Read { date, .. } => format!("read on {date}, never run"),
    }
}

/// With sorted keys, so that only what a host has changed differs.
fn written(description: &str, schema: &Value) -> String {
    let mut schema = schema.clone();
    walk_mut("", &mut schema, &mut |_, value| {
        if let Some(members) = value.as_object_mut() {
            members.sort_keys();
        }
    });
    // A comma would make the line before a removed one differ too.
    format!("{description}\n{schema:#}\n").replace(",\n", "\n")
}

fn is_changed(given: &Given) -> bool {
    given.description != given.tool.description()
        || given.schema != given.tool.value()["inputSchema"]
}

fn tool(doc: &mut Doc, given: &Given) {
    doc.put(Role::Key, text::inline(&given.tool.key))
        .put(Role::Dim, " as ")
        .put(Role::Plain, text::inline(&given.name));
    doc.line(
        Role::Dim,
        if is_changed(given) { "" } else { ", unchanged" },
    );
    if is_changed(given) {
        let sent = written(given.tool.description(), &given.tool.value()["inputSchema"]);
        doc.indented(2, |doc| {
            diff::lines(doc, &sent, &written(&given.description, &given.schema));
        });
    }
}

/// One tool as a host's model gets it, for the dashboard.
pub(crate) fn one_tool(doc: &mut Doc, reception: &Reception, entry: &Entry) {
    let host = reception.host;
    doc.gap()
        .put(Role::Strong, format!("In {}", host.title()))
        .line(Role::Dim, format!("  {}", basis(host)));
    let lost = reception
        .lost
        .iter()
        .find(|loss| loss.tool.key == entry.key);
    match (
        &reception.failure,
        lost,
        reception
            .kept
            .iter()
            .find(|(tool, _)| tool.key == entry.key),
    ) {
        (Some(why), ..) => {
            _ = doc.line(
                Role::Bad,
                format!("✗ the server fails: {}", text::inline(why)),
            );
        }
        (_, Some(loss), _) => {
            _ = doc.line(Role::Bad, format!("✗ lost: {}", text::inline(&loss.why)));
        }
        (.., Some((entry, name))) => tool(doc, &host.give(entry, name)),
        _ => _ = doc.line(Role::Dim, "hidden from the model"),
    }
}

/// Without `only`, the definitions are counted and not shown, unless there is just one host.
pub(crate) fn report(showings: &[Showing], only: Option<&str>) -> Doc {
    let mut doc = Doc::default();
    for showing in showings {
        let (host, is_chosen) = (showing.verdict.host, |name: &str| {
            only.is_none_or(|only| only == name)
        });
        findings::verdicts(doc.gap(), std::slice::from_ref(&showing.verdict));
        doc.indented(2, |doc| {
            let run = showing.run.as_ref();
            doc.line(
                Role::Dim,
                run.map_or(basis(host), |run| {
                    format!("ran {} just now", run.version.as_deref().unwrap_or("it"))
                }),
            );
            for (name, why) in showing
                .lost
                .iter()
                .filter(|(name, why)| {
                    is_chosen(name) && !why.is_empty() && showing.verdict.verdict != Verdict::Fails
                })
                .take(SHOWN_LOSSES)
            {
                doc.put(Role::Bad, "lost ")
                    .hang()
                    .put(Role::Key, text::inline(name))
                    .line(Role::Plain, format!(": {}", text::inline(why)));
            }
            if only.is_some() || showings.len() == 1 {
                showing
                    .given
                    .iter()
                    .filter(|given| is_chosen(&given.tool.key))
                    .for_each(|given| tool(doc, given));
            } else if let Some(first) = showing.given.first() {
                let changed = showing
                    .given
                    .iter()
                    .filter(|given| is_changed(given))
                    .count();
                doc.line(
                    Role::Plain,
                    format!(
                        "{}, such as {}; {changed} changed",
                        plural(showing.given.len(), "tool"),
                        text::inline(&first.name)
                    ),
                );
            }
            for (name, result) in run
                .iter()
                .flat_map(|run| &run.results)
                .filter(|(name, _)| is_chosen(name))
            {
                let (result, size) = (result.to_string(), text::size(result.to_string().len()));
                doc.put(Role::Key, text::inline(name))
                    .put(Role::Dim, format!(" gives {size}: "))
                    .line(Role::Plain, text::inline(&excerpt(&result, 300)));
            }
            for difference in run.iter().flat_map(|run| &run.differences) {
                doc.line(
                    Role::Warn,
                    format!("≠ {}", text::inline(&excerpt(difference, 300))),
                );
            }
        });
    }
    if only.is_none() && showings.len() > 1 {
        doc.gap()
            .line(Role::Dim, "Name a tool, or a --host, to see the changes.");
    }
    doc
}

pub(crate) fn json(showings: &[Showing], only: Option<&str>) -> Value {
    let one = |showing: &Showing| {
        let mut row = findings::verdicts_json(std::slice::from_ref(&showing.verdict))[0].take();
        (row["basis"], row["version"]) = match (&showing.run, showing.verdict.host.model().basis) {
            (Some(run), _) => ("ran".into(), json!(run.version)),
            (None, Basis::Measured(version)) => ("measured".into(), version.into()),
            (None, Basis::Read { .. }) => ("read".into(), Value::Null),
        };
        row["lost"] = showing.lost.iter().map(|(name, _)| name.as_str()).collect();
        let chosen = showing
            .given
            .iter()
            .filter(|given| only.is_none_or(|only| only == given.tool.key));
        row["tools"] = chosen.map(|it| json!({ "name": it.tool.key, "as": it.name, "description": it.description, "inputSchema": it.schema })).collect();
        if let Some(run) = &showing.run {
            row["differences"] = run.differences.clone().into();
            row["results"] = run
                .results
                .iter()
                .map(|(name, result)| json!({ "name": name, "result": result }))
                .collect();
        }
        row
    };
    json!({ "hosts": showings.iter().map(one).collect::<Value>() })
}
