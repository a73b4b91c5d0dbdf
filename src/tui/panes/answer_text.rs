//! The texts of the result pane: a call's answer, or why there is no connection.

use std::sync::Arc;

use super::text::Write;
use crate::app::work::rerun;
use crate::audit::Finding;
use crate::protocol::ListKind;
use crate::protocol::json::{pairs, plain};
use crate::protocol::text::excerpt;
use crate::render::result::{self, Style};
use crate::render::{Doc, Role, diff, findings, stderr, text};
use crate::session::{Call, Connection, Outcome, leads};
use crate::tui::actions::Action;
use crate::tui::context::{Context, View};
use crate::tui::keymap::Letters;

/// A longer stderr is folded.
pub(crate) const UNFOLDED_LINES: usize = 8;
/// A compiler's output is read whole.
const UNFOLDED_BUILD_LINES: usize = 60;

pub(super) fn of_connection(connection: &Connection, letters: Letters, cx: &Context) -> Write {
    let (peer, closed, lines) = (
        connection.peer.to_string(),
        connection.closed.clone(),
        connection.stderr.lines(),
    );
    let awaited = cx
        .source
        .client()
        .and_then(crate::client::Client::awaited)
        .unwrap_or("the handshake");
    let next = cx.source.live().map(|live| {
        let by_saving = if live.watcher.is_some() {
            ", as does the next save"
        } else {
            ""
        };
        format!(
            "{} tries again{by_saving}.",
            cx.keymap.way_to(Action::Restart, letters)
        )
    });
    Box::new(move |doc| {
        match &closed {
            Some(failure) => doc
                .line(Role::Bad, &failure.message)
                .line(Role::Dim, peer)
                .line(Role::Plain, next.unwrap_or_default()),
            None => doc
                .line(Role::Plain, format!("Waiting for {awaited}."))
                .line(Role::Dim, peer),
        };
        let is_traceback = lines.iter().any(|line| line.contains("Traceback"));
        stderr::add(
            doc,
            "stderr",
            &lines,
            if is_traceback || closed.is_none() {
                UNFOLDED_LINES
            } else {
                UNFOLDED_BUILD_LINES
            },
        );
    })
}

pub(super) fn findings_on<'a>(call: &Call, cx: &'a Context) -> impl Iterator<Item = &'a Finding> {
    let id = Some(call.id);
    cx.analysis
        .review
        .findings
        .iter()
        .filter(move |it| it.call == id && it.rule.name != "off-schema-result")
}

/// The earlier answer that a rerun or a subscription's update is shown against.
pub(super) fn compared_with<'a>(call: &Call, cx: &'a Context) -> Option<&'a Arc<Call>> {
    let live = cx.source.live().filter(|_| call.answer().is_some())?;
    let is_update = call.request.list() == Some(ListKind::Resources)
        && live.engine.client().is_subscribed(call.request.subject());
    (is_update || live.edit_loop.is_rerun(call))
        .then(|| live.edit_loop.previous(cx.session(), call))
        .flatten()
}

/// Which page this is, what all pages so far cost, and whether there are more.
fn paging_of(call: &Call, cx: &Context) -> Option<String> {
    let facts = &cx.analysis.facts;
    let has_next = facts.get(&call.id)?.next_page.is_some();
    let pages = leads::pages(cx.session(), call, |earlier| {
        facts.get(&earlier.id)?.next_page.as_ref()
    });
    let tokens = pages
        .iter()
        .filter_map(|page| facts.get(&page.id))
        .map(|facts| facts.cost.tokens)
        .sum();
    let next = match (has_next, cx.source.is_live()) {
        (false, _) => ", the last",
        (true, true) => ", more to fetch",
        (true, false) => "",
    };
    let counts = || pages.iter().filter_map(|page| facts.get(&page.id)?.rows);
    let rows = match (
        counts().map(|(rows, _)| rows).sum(),
        counts().filter_map(|(_, total)| total).next_back(),
    ) {
        (0, _) => String::new(),
        (rows, Some(total)) if total as usize >= rows => format!(
            "{} of {}, ",
            text::count(rows),
            text::plural(total as usize, "row")
        ),
        (rows, _) => format!("{}, ", text::plural(rows, "row")),
    };
    let first = pages.first()?.request.arguments();
    let handle = pairs(call.request.arguments()).find(|(name, value)| first[name] != **value);
    let handle = handle
        .map(|(name, value)| format!(" ({name} {})", excerpt(&plain(value), 16)))
        .unwrap_or_default();
    (has_next || pages.len() > 1).then(|| {
        format!(
            "page {}{handle}{next}; {rows}{} so far",
            pages.len(),
            text::tokens(tokens)
        )
    })
}

pub(super) fn of_call(call: Arc<Call>, cx: &Context) -> Write {
    let (view, pricing) = (cx.view, cx.setup.pricing);
    let found: Vec<Finding> = findings_on(&call, cx).cloned().collect();
    let cost = cx
        .analysis
        .facts
        .get(&call.id)
        .map(|facts| facts.cost.clone())
        .unwrap_or_default();
    let (earlier, paging) = (compared_with(&call, cx).cloned(), paging_of(&call, cx));
    let asked: Vec<_> = call
        .questions
        .iter()
        .map(|id| cx.session().questions[*id].clone())
        .collect();
    Box::new(move |doc| match (view, call.answer()) {
        (View::Raw, Some(answer)) => {
            doc.json(answer.text()).fold_long_lists();
        }
        (View::Model, Some(answer)) => result::for_model(doc, answer.value(), &cost, pricing),
        _ => {
            if let Some(earlier) = earlier {
                changes_since(doc, &earlier, &call);
            }
            if let Some(paging) = paging {
                doc.line(Role::Accent, paging);
            }
            result::output_problems(doc, &call);
            result::cuts(doc, &cost);
            answer_and_stderr(doc, &call);
            result::exchanges(doc, &asked);
            if call
                .output_check()
                .is_some_and(|check| check.problems.is_empty() && check.warnings.is_empty())
            {
                doc.gap()
                    .line(Role::Dim, "structuredContent fits the outputSchema");
            }
            if call.has_failed() && !found.is_empty() {
                // The error is what the user came for, and the advice would quote it again.
                let rules: Vec<&str> = found.iter().map(|finding| finding.rule.name).collect();
                doc.gap()
                    .line(Role::Dim, format!("Check has advice: {}", rules.join(", ")));
            } else {
                findings::brief(doc, &found);
            }
            doc.fold_long_lists();
        }
    })
}

/// Where an error has been put into words, the server's stderr is of more use than the error's JSON, and comes first.
fn answer_and_stderr(doc: &mut Doc, call: &Call) {
    let before = doc.len();
    result::advice(doc, call);
    let is_explained = doc.len() > before && matches!(call.outcome(), Some(Outcome::ToolError(_)));
    if is_explained {
        result::output(doc, call, UNFOLDED_LINES);
        doc.gap();
    }
    match (call.outcome(), &call.progress) {
        (Some(outcome), _) => result::body(doc, outcome, Style::Formatted),
        (None, Some(progress)) => {
            doc.line(Role::Accent, result::progress(progress));
        }
        (None, None) => {}
    }
    if let Some((at, late)) = &call.late {
        let after = text::duration(at.since(call.started));
        doc.gap().line(
            Role::Warn,
            format!("A late answer came after {after}: {}", late.label()),
        );
        result::body(doc, late, Style::Formatted);
    }
    if let Some(task) = &call.task {
        result::timeline(doc, task);
    }
    if !is_explained {
        result::output(doc, call, UNFOLDED_LINES);
    }
}

fn changes_since(doc: &mut Doc, earlier: &Call, call: &Call) {
    // An error has nothing in common with a result, and a list of all that would hide it.
    if let (
        Some(before @ Outcome::Ok(_)),
        Some(Outcome::ToolError(_) | Outcome::ProtocolError(_)),
    ) = (earlier.outcome(), call.outcome())
    {
        doc.line(
            Role::Warn,
            format!(
                "~ changed since the previous answer, which was {}",
                before.label()
            ),
        )
        .gap();
        return;
    }
    let differences = rerun::differences(earlier, call);
    if differences.is_empty() {
        doc.line(Role::Good, "= the same as the previous answer");
    } else {
        diff::answers(
            doc.line(Role::Warn, "~ changed since the previous answer"),
            &differences,
        );
    }
    doc.gap();
}
