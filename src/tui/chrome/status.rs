//! The status line: the one thing that most needs saying, and what has changed.

use crate::app::work::rerun::HeldBack;
use crate::compare::catalog::Change;
use crate::protocol::{FaultKind, ListKind, PerKind};
use crate::render::rows::Row;
use crate::render::text::{self, count, plural};
use crate::render::{Doc, Role, diff, result};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::tabs::TabState;
use crate::tui::widgets::paint::{spinner, width_of, wrapped};

const MAX_TEXT: usize = 400;
/// From this width on, a change always shares its line.
const ROOMY: u16 = 140;

#[derive(Default)]
pub(crate) struct StatusLine {
    /// Shown until the next key.
    pub notice: Option<(Role, String)>,
    /// The file whose save restarted the server, until the next key.
    pub saved: Option<String>,
    pub seen_faults: usize,
    /// The listings as they were at the last key. A change from before it no longer gets a line of its own.
    versions_at_key: PerKind<u64>,
}

fn search(tab: &TabState) -> Option<Row> {
    let search = tab.search.as_ref()?;
    let Some(query) = &search.query else {
        return Some(vec![(Role::Dim, search.found.clone())]);
    };
    let cursor = if search.typing.is_some() { "▏" } else { "" };
    Some(vec![
        (Role::Accent, "/".into()),
        (Role::Plain, format!("{query}{cursor}")),
        (Role::Dim, format!("  {}", search.found)),
    ])
}

fn connection(tab: &TabState, cx: &Context) -> Option<Row> {
    let (client, now) = (cx.source.client()?, cx.source.now());
    let way_to = |action| cx.keymap.way_to(action, tab.letters);
    if client.questions().next().is_some() && !tab.in_question {
        return Some(vec![(
            Role::Warn,
            format!(
                "? The server is asking something; {} goes there",
                way_to(Action::ShowQuestion)
            ),
        )]);
    }
    if cx
        .source
        .live()
        .is_some_and(|live| live.awaited_save.is_some())
    {
        let anyway = format!(
            "; nothing is run until it has ({} runs now)",
            way_to(Action::Restart)
        );
        return Some(vec![
            (
                Role::Warn,
                "! The server has not restarted since the save".into(),
            ),
            (Role::Plain, anyway),
        ]);
    }
    if let Some(end) = client.end().filter(|_| !tab.shows_failure) {
        return Some(vec![
            (Role::Bad, format!("✗ {}", end.message)),
            (
                Role::Plain,
                format!("; {} restarts it", way_to(Action::Restart)),
            ),
        ]);
    }
    let (awaited, connection) = client.awaited().zip(cx.session().connection())?;
    Some(vec![
        (Role::Accent, format!("{} ", spinner(now))),
        (
            Role::Plain,
            format!(
                "waiting {} s for {awaited}  ",
                now.since(connection.opened).as_secs()
            ),
        ),
        (Role::Dim, connection.stderr.last().unwrap_or_default()),
    ])
}

fn running_call(tab: &TabState, cx: &Context) -> Option<Row> {
    let (call, now) = (
        cx.session().running().last().filter(|_| !tab.in_question)?,
        cx.source.now(),
    );
    let time_left = |client: &crate::client::Client| match client.deadline_of(call.id) {
        _ if client.is_debugged() => "  no timeout under the debugger".into(),
        Some(deadline) if call.task.is_none() => format!(
            "  times out in {:.0} s",
            deadline.since(now).as_secs_f64().ceil()
        ),
        _ => String::new(),
    };
    let more = match cx.session().running().count() - 1 {
        0 => String::new(),
        more => format!(" +{}", count(more)),
    };
    Some(vec![
        (
            Role::Accent,
            format!(
                "{} {}{more}  ",
                spinner(now),
                text::cut(call.request.subject(), 30)
            ),
        ),
        (Role::Plain, result::activity(call, now)),
        (
            Role::Dim,
            cx.source.client().map(time_left).unwrap_or_default(),
        ),
    ])
}

fn failed_listing(tab: &TabState, cx: &Context) -> Option<Row> {
    let listings = tab.lists.iter().map(|kind| cx.session().listing(*kind));
    let why = listings
        .filter(|listing| !listing.entries.is_empty())
        .find_map(|listing| listing.state.trouble())?;
    let (action, does) = if cx.source.is_unreachable() {
        (Action::Restart, "reconnects")
    } else {
        (Action::Info, "shows more")
    };
    Some(vec![
        (Role::Bad, format!("✗ {why}")),
        (
            Role::Plain,
            format!(" ({} {does})", cx.keymap.way_to(action, tab.letters)),
        ),
    ])
}

fn changes(cx: &Context) -> Option<(ListKind, Row)> {
    let kind = ListKind::ALL
        .into_iter()
        .find(|kind| !cx.changes(*kind).is_empty())?;
    let breaking = if cx.changes(kind).iter().any(Change::is_breaking) {
        ", breaking"
    } else {
        ""
    };
    Some((
        kind,
        vec![(
            Role::Warn,
            format!(
                "{}s changed: {}{breaking}",
                kind.noun(),
                diff::tally(cx.changes(kind))
            ),
        )],
    ))
}

impl StatusLine {
    pub(crate) fn key_pressed(&mut self, cx: &Context) {
        (self.notice, self.saved, self.versions_at_key) = (None, None, cx.session().versions());
    }

    fn reruns(&self, cx: &Context) -> Option<Row> {
        let (saved, edit_loop) = (self.saved.as_ref()?, &cx.source.live()?.edit_loop);
        let mut row = vec![(
            Role::Plain,
            format!(
                "{saved} saved; {} run again",
                plural(edit_loop.reruns.len(), "call")
            ),
        )];
        let changed: Vec<&str> = edit_loop
            .reruns
            .iter()
            .map(|id| &cx.session().calls[*id])
            .filter(|call| {
                call.answer().is_none()
                    || cx
                        .analysis
                        .facts
                        .get(&call.id)
                        .is_some_and(|facts| facts.is_changed)
            })
            .map(|call| call.request.subject())
            .collect();
        if !changed.is_empty() {
            row.push((Role::Warn, format!(", changed: {}", changed.join(", "))));
        }
        row.extend(edit_loop.held_back.iter().map(|held| match held {
            HeldBack::MayWrite { tool } => (
                Role::Plain,
                format!("; {tool} may write, so it was not run again"),
            ),
            HeldBack::Outdated { tool, problem } => (
                Role::Bad,
                format!("; ✗ {tool} was not run again: {problem}"),
            ),
        }));
        Some(row)
    }

    fn faults(&self, tab: &TabState, cx: &Context) -> Option<Row> {
        let unseen = cx.session().faults.get(self.seen_faults..)?;
        let current = &unseen
            [unseen.partition_point(|fault| fault.connection < cx.source.first_connection())..];
        let (first, rest) = current.split_first()?;
        let more = if rest.is_empty() {
            "details".to_owned()
        } else {
            format!("{} more", rest.len())
        };
        let (what, fix) = first.fault.kind.explanation();
        let what = if first.fault.kind == FaultKind::BadEntry {
            &first.fault.detail
        } else {
            what
        };
        Some(vec![
            (Role::Warn, format!("! {what}")),
            (Role::Plain, format!("; {fix}")),
            (
                Role::Dim,
                format!(
                    " ({} shows {more})",
                    cx.keymap.way_to(Action::Info, tab.letters)
                ),
            ),
        ])
    }

    fn message(&self, tab: &TabState, cx: &Context) -> Row {
        search(tab)
            .or_else(|| self.notice.clone().map(|notice| vec![notice]))
            .or_else(|| connection(tab, cx))
            .or_else(|| running_call(tab, cx))
            .or_else(|| failed_listing(tab, cx))
            .or_else(|| self.reruns(cx))
            .or_else(|| self.faults(tab, cx))
            .unwrap_or_default()
    }

    /// One line, or two where that is what it takes: each with its left and right end.
    pub(crate) fn lines(&self, width: u16, tab: &TabState, cx: &Context) -> Vec<(Row, Row)> {
        // What changes with every tick keeps to one line, or the panes would jump.
        let is_ticking = self.notice.is_none() && (tab.is_busy || cx.is_busy());
        let message = self.message(tab, cx);
        let rows = if is_ticking {
            vec![message]
        } else {
            let mut doc = Doc::default();
            for (role, text) in message {
                doc.put(role, text::cut(&text, MAX_TEXT));
            }
            wrapped(&doc, width - 1, 2)
        };
        let mut lines: Vec<(Row, Row)> = rows.into_iter().map(|left| (left, Row::new())).collect();
        if lines.is_empty() {
            lines.push(Default::default());
        }
        if let Some((kind, change)) = changes(cx) {
            let last = lines.len() - 1;
            let fits = width_of(&lines[last].0) + width_of(&change) + 4 <= width.into();
            let is_news = cx.session().versions()[kind] != self.versions_at_key[kind];
            if (fits && !is_ticking) || (is_news && (last > 0 || width >= ROOMY)) {
                lines[last].1 = change;
            } else if is_news {
                lines.push((Row::new(), change));
            }
        }
        lines
    }
}
