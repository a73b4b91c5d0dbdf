//! What can be done with several calls: compare them, replay them, and hand them over.

use std::sync::Arc;

use super::confirm::Confirm;
use super::page::Page;
use crate::app::command_line::command_line;
use crate::app::locate::server::{Server, ServerSpec};
use crate::app::work::rerun;
use crate::os::clock;
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, bug_report, diff, replay};
use crate::secrets::placeholder::first_missing;
use crate::session::Call;
use crate::session::safety::Safety;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects};

pub(crate) fn compare(old: Arc<Call>, new: Arc<Call>) -> Page {
    Page::later("Two calls", move |doc| {
        for (role, sign, call) in [(Role::Removed, "-", &old), (Role::Added, "+", &new)] {
            let (time, outcome) = (
                clock::local(call.started, "%H:%M:%S"),
                call.outcome().map(crate::session::Outcome::label),
            );
            doc.put(role, format!("{sign} "))
                .hang()
                .put(Role::Plain, text::inline(&replay::title(&call.request)));
            doc.line(
                Role::Dim,
                format!("  {time}  {}", outcome.unwrap_or_default()),
            );
        }
        match rerun::differences(&old, &new).as_slice() {
            [] => {
                _ = doc.gap().line(
                    Role::Good,
                    "= the answers are the same, but for times and generated ids",
                );
            }
            differences => diff::answers(doc.gap(), differences),
        }
    })
}

/// Asks first if any of the calls may write.
pub(crate) fn replay(calls: Vec<Arc<Call>>, cx: &Context) -> Effect {
    for call in &calls {
        let mut params = call.request.params.clone();
        cx.setup.secrets.restore(&mut params);
        if let Some(name) = first_missing(&params.to_string()) {
            return Effect::complain(format!(
                "a call needs the secret {name}; pass it with --secret"
            ));
        }
    }
    let (safety, mut writers) = (Safety::of(cx.session()), Doc::default());
    for call in calls.iter().filter(|call| !safety.allows(&call.request)) {
        writers.line(Role::Plain, text::inline(&replay::title(&call.request)));
    }
    if writers.is_empty() {
        Effect::Replay(calls)
    } else {
        Effect::open(Confirm::new(
            "These calls may write. Send them again?",
            writers,
            vec![Effect::Replay(calls)],
        ))
    }
}

/// The command line that makes a call again.
pub(crate) fn command(call: &Call, cx: &Context) -> String {
    let server = cx.source.live().map(|live| &live.engine.server);
    let spec = server.map_or_else(
        || ServerSpec::of_peer(&cx.session().connections[call.connection].peer),
        |server| server.spec.clone(),
    );
    let target = server
        .filter(|server| server.source.is_some())
        .map(Server::identity);
    let words = crate::app::command_line::server_words(
        &spec,
        target,
        &cx.setup.shaping_flags,
        &cx.setup.secrets,
    );
    command_line(call, &words, &cx.setup.secrets)
}

pub(crate) fn report(calls: &[Arc<Call>], cx: &Context) -> Effects {
    let each = calls
        .iter()
        .map(|call| bug_report::of_call(call, &command(call, cx), cx.session(), &cx.setup.secrets));
    let report = each.collect::<Vec<_>>().join("\n");
    let done = format!(
        "Copied a bug report of {}, {}, with secrets masked.",
        plural(calls.len(), "call"),
        text::size(report.len())
    );
    vec![Effect::Copy(report), Effect::tell(done)]
}
