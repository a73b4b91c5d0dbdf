//! A replay's outcome: as lines, JSON and JUnit.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::junit::{Case, Verdict};
use super::text::{self, plural};
use super::{Doc, Role, diff, stderr};
use crate::app::work::replay::{Replay, Replayed};
use crate::compare::answer::Remedy;
use crate::protocol::Request;
use crate::protocol::text::excerpt;

/// A request in one line.
pub(crate) fn title(request: &Request) -> String {
    let detail = match request.list() {
        Some(_) => request.arguments(),
        None => &request.params,
    };
    let is_empty = detail.as_object().is_none_or(serde_json::Map::is_empty);
    if is_empty {
        request.subject().to_owned()
    } else {
        format!(
            "{} {}",
            request.subject(),
            excerpt(&detail.to_string(), 100)
        )
    }
}

pub(crate) fn call(doc: &mut Doc, replayed: &Replayed) {
    let (role, sign) = if replayed.is_same() {
        (Role::Good, "✓ ")
    } else {
        (Role::Bad, "✗ ")
    };
    doc.put(role, sign)
        .hang()
        .put(Role::Plain, text::inline(&title(&replayed.sent)));
    doc.line(Role::Dim, format!("  {}", text::duration(replayed.took)))
        .indented(4, |doc| failure(doc, replayed));
}

/// The differences, the flags that would let them pass, and what the server wrote meanwhile.
fn failure(doc: &mut Doc, replayed: &Replayed) {
    const SHOWN_REMEDIES: usize = 3;
    const STDERR_LINES: usize = 40;
    if let Err(stale) = &replayed.fresh {
        doc.line(Role::Plain, format!("not sent, as it may write: {stale}"));
        doc.line(
            Role::Dim,
            "if the server makes that id anew in each run, --ignore its path",
        );
    }
    diff::answers(doc, &replayed.differences);
    let remedies: BTreeSet<&Remedy> = replayed
        .differences
        .iter()
        .map(|difference| &difference.remedy)
        .collect();
    if may_be_tolerated(replayed) && !remedies.is_empty() {
        let hidden = remedies.len().saturating_sub(SHOWN_REMEDIES);
        let mut flags: Vec<String> = remedies
            .into_iter()
            .take(SHOWN_REMEDIES)
            .map(flag)
            .collect();
        if hidden > 0 {
            flags.push(format!("and {hidden} more, which --json lists"));
        }
        doc.line(Role::Dim, format!("to let this pass: {}", flags.join(" ")));
    }
    stderr::add(
        doc,
        "stderr during this call",
        &replayed.stderr,
        STDERR_LINES,
    );
}

/// No flag is offered for a call that ends another way than it did, since that is never noise.
fn may_be_tolerated(replayed: &Replayed) -> bool {
    let is_ending = |path: &str| matches!(path, "isError" | "error");
    replayed.is_answered && !replayed.differences.iter().any(|it| is_ending(&it.path))
}

fn flag(remedy: &Remedy) -> String {
    let (name, path) = match remedy {
        Remedy::Ignore(path) => ("--ignore", path),
        Remedy::Unordered(path) => ("--unordered", path),
    };
    format!(
        "{name} {}",
        shlex::try_quote(&text::inline(path)).unwrap_or_default()
    )
}

fn differing(replay: &Replay) -> usize {
    replay
        .results
        .iter()
        .filter(|result| !result.is_same())
        .count()
}

pub(crate) fn summary(doc: &mut Doc, replay: &Replay) {
    let (differing, tolerated) = (differing(replay), replay.comparer.tolerated);
    doc.gap().put(
        if differing == 0 {
            Role::Good
        } else {
            Role::Bad
        },
        format!(
            "{} same, {differing} different",
            replay.results.len() - differing
        ),
    );
    let notes = [
        (
            replay.calls.len() - replay.results.len(),
            "call",
            "not reached",
        ),
        (replay.left_out, "unanswered call", "left out"),
        (
            tolerated.timestamps,
            "timestamp",
            "passed as the time of the call",
        ),
        (tolerated.ids, "id", "passed as renamed"),
        (tolerated.ignored, "difference", "ignored"),
        (tolerated.secrets, "secret", "not compared"),
    ];
    for (count, noun, what) in notes.into_iter().filter(|(count, ..)| *count > 0) {
        doc.put(Role::Dim, format!("; {} {what}", plural(count, noun)));
    }
    doc.end();
}

pub(crate) fn json(replay: &Replay) -> Value {
    let call = |it: &Replayed| {
        let has_remedies = may_be_tolerated(it);
        let differences = it.differences.iter().map(|it| {
            let sides = [("old", &it.old), ("new", &it.new)]
                .into_iter()
                .filter_map(|(side, value)| Some((side.to_owned(), value.clone()?)));
            let remedy = match &it.remedy {
                Remedy::Ignore(path) => ("ignore".to_owned(), path.as_str().into()),
                Remedy::Unordered(path) => ("unordered".to_owned(), path.as_str().into()),
            };
            Value::Object(
                [("path".to_owned(), it.path.as_str().into())]
                    .into_iter()
                    .chain(sides)
                    .chain(has_remedies.then_some(remedy))
                    .collect(),
            )
        });
        json!({ "method": it.recorded.request.method, "params": it.recorded.request.params, "sent": it.sent.params, "same": it.is_same(), "not_sent": it.fresh.as_ref().err().map(ToString::to_string), "differences": differences.collect::<Value>(), "stderr": it.stderr })
    };
    let (differing, tolerated) = (differing(replay), replay.comparer.tolerated);
    json!({
        "same": replay.results.len() - differing, "different": differing,
        "not_reached": replay.calls.len() - replay.results.len(), "left_out": replay.left_out,
        "tolerated": { "timestamps": tolerated.timestamps, "ids": tolerated.ids, "ignored": tolerated.ignored, "secrets": tolerated.secrets },
                "unmatched": replay.comparer.unmatched(),
        "calls": replay.results.iter().map(call).collect::<Value>(),
    })
}

pub(crate) fn junit(name: &str, replay: &Replay) -> Vec<Case> {
    let case = |(index, call): (usize, &std::sync::Arc<crate::session::Call>)| {
        let result = replay.results.get(index);
        let verdict = match result {
            None => Verdict::Broken("the replay ended before this call".into(), Doc::default()),
            Some(result) if result.is_same() => Verdict::Passed,
            Some(result) => {
                let message = match &result.fresh {
                    Ok(_) => plural(result.differences.len(), "difference"),
                    Err(stale) => format!("not sent: {stale}"),
                };
                let mut doc = Doc::default();
                failure(&mut doc, result);
                if result.is_answered {
                    Verdict::Failed(message, doc)
                } else {
                    Verdict::Broken(message, doc)
                }
            }
        };
        let (took, stderr) = result
            .map(|result| (result.took, result.stderr.clone()))
            .unwrap_or_default();
        Case {
            suite: name.to_owned(),
            name: format!("{} {}", index + 1, title(&call.request)),
            took,
            verdict,
            stderr,
        }
    };
    replay.calls.iter().enumerate().map(case).collect()
}
