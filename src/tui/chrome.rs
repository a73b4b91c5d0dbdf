//! The four lines around the panes: header, tabs, status and footer.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::actions::{Action, Tab, bindings};
use super::dashboard::{Dashboard, Focus, TICK, lists_of};
use super::form_draw::{put_row, wrapped};
use super::layout::{cut_row, width_of};
use crate::event::Cause;
use crate::os::{clock, files};
use crate::protocol::{FaultKind, ListKind};
use crate::render::rows::Row;
use crate::render::text::{self, count, plural};
use crate::render::{Doc, Role, diff, result};
use crate::session::CallId;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

impl Dashboard {
    pub fn spinner(&self) -> &'static str {
        SPINNER[(self.source.now().0.unsigned_abs() / TICK.as_micros() as u64 % 10) as usize]
    }

    /// A row at each end of a line. The left one gives way.
    pub fn put_ends(&self, buffer: &mut Buffer, line: Rect, left: Row, right: Row) {
        let width = usize::from(line.width).saturating_sub(2);
        let right = cut_row(right, width);
        let room = width.saturating_sub(width_of(&right) + usize::from(!right.is_empty()) * 2);
        put_row(buffer, Rect { x: line.x + 1, ..line }.intersection(line), line.y, &self.theme, &cut_row(left, room));
        put_row(
            buffer,
            Rect { x: line.x + 1 + (width - width_of(&right)) as u16, ..line }.intersection(line),
            line.y,
            &self.theme,
            &right,
        );
    }

    /// HTTP has no connection to lose, so only the latest request tells.
    fn is_unreachable(&self) -> bool {
        self.source.client().is_some_and(|client| client.is_ready())
            && self.session().connection().is_some_and(|connection| connection.is_unreachable)
    }

    /// A key, with the step back that it needs while letters are text.
    fn way_to(&self, action: Action) -> String {
        self.keymap
            .key(action, self.is_typing())
            .unwrap_or_else(|| format!("{} then {}", self.key(Action::Back), self.key(action)))
    }

    fn state(&self) -> (Role, String) {
        if let Some(tape) = self.source.tape() {
            let (at, length) = (tape.player.position(), tape.player.length());
            let sign = if tape.is_reading {
                "… reading"
            } else if tape.playing.is_some() {
                "▶ playing"
            } else {
                "■ recording"
            };
            return (
                Role::Accent,
                if at == length { sign.into() } else { format!("{sign} {}/{}", count(at), count(length)) },
            );
        }
        match self.source.client() {
            None => (Role::Dim, "no server".into()),
            Some(client) if client.login.is_some() => (Role::Warn, "○ needs a login".into()),
            Some(_) if self.is_unreachable() => (Role::Bad, "✗ unreachable".into()),
            Some(client) if client.is_ready() => (Role::Good, "● connected".into()),
            Some(client) => match client.end() {
                Some(end) => {
                    (Role::Bad, if end.cause == Cause::Exited { "✗ exited" } else { "✗ not connected" }.into())
                }
                None => (Role::Warn, format!("{} connecting", self.spinner())),
            },
        }
    }

    pub fn draw_header(&self, buffer: &mut Buffer, line: Rect) {
        let (server, pricing, is_wide) = (self.session().server(), self.setup.pricing, line.width >= 110);
        let mut right = Row::new();
        if self.desk.analysis.prices.as_ref().is_some_and(|prices| prices.totals.count > 0) {
            let total = if self.tab == Tab::Cost {
                self.ticked_totals()
            } else {
                self.desk.analysis.prices.as_ref().map(|it| it.totals).unwrap_or_default()
            }
            .total;
            right.extend([
                (Role::Strong, text::tokens(total)),
                (Role::Dim, format!("  {}", text::share(total, pricing.window))),
            ]);
            right.extend(is_wide.then(|| (Role::Dim, format!("  {}", self.pricing_label()))));
        }
        let transport = self.session().connection().map_or("", |connection| &connection.peer.transport);
        let revision =
            server.and_then(|server| server.revision.as_ref()).map(|it| format!("  {it}")).unwrap_or_default();
        let mut left = vec![(Role::Dim, format!("  {transport}{revision}  ")), self.state()];
        let title = server.map_or("mcploupe".into(), |server| format!("{} {}", server.name(), server.version()));
        let room = |right: &Row| usize::from(line.width).saturating_sub(width_of(&left) + width_of(right) + 4);
        // The window's size gives way to the server's name.
        if let Some((_, share)) = right.get(1).filter(|_| room(&right) < title.len()) {
            right[1].1 = share.split(" of ").next().unwrap_or_default().to_owned();
        }
        let room = room(&right);
        let title = text::cut_middle(title.trim_end(), room.max(4));
        left.insert(0, (Role::Strong, title));
        let watched =
            self.source.live().and(self.setup.watched.first()).map(|path| format!("  watching {}", files::short(path)));
        let opened = self.source.tape().map(|tape| {
            format!("  {}  {}", clock::local(self.session().now, "%H:%M:%S"), files::short(&tape.player.path))
        });
        left.extend(watched.or(opened).filter(|_| room > width_of(&left[..1]) + 8).map(|note| (Role::Dim, note)));
        self.put_ends(buffer, line, left, right);
    }

    pub fn pricing_label(&self) -> String {
        let pricing = self.setup.pricing;
        pricing.family.label().to_owned() + &pricing.host.map(|host| format!(" in {}", host.title)).unwrap_or_default()
    }

    pub fn draw_tabs(&mut self, buffer: &mut Buffer, line: Rect) {
        let number = |tab: Tab| match tab {
            Tab::Calls => self.desk.analysis.call_count,
            Tab::Wire => self.source.event_count(),
            Tab::Check => self.desk.analysis.review.loud,
            _ => lists_of(tab).iter().map(|kind| self.session().listing(*kind).entries.len()).sum(),
        };
        let label = |tab: Tab, is_full: bool| {
            let counted = Some(number(tab))
                .filter(|number| *number > 0 && is_full)
                .map(|number| if number < 10_000 { format!(" {number}") } else { format!(" {}k", number / 1000) });
            let role = |usual| if tab == self.tab { Role::Selected } else { usual };
            let count_role = if tab == Tab::Check { Role::Warn } else { Role::Dim };
            vec![
                (role(Role::Dim), format!(" {} ", tab as usize + 1)),
                (role(Role::Plain), tab.title().to_owned()),
                (role(count_role), counted.unwrap_or_default() + " "),
            ]
        };
        let fits = |labels: &[Row]| labels.iter().map(|label| width_of(label)).sum::<usize>() <= line.width.into();
        // Where not all counts fit, the least telling go first.
        const DISPENSABLE: [Tab; 6] = [Tab::Wire, Tab::Prompts, Tab::Resources, Tab::Tools, Tab::Calls, Tab::Check];
        let without = |count: usize| Tab::ALL.map(|tab| label(tab, !DISPENSABLE[..count].contains(&tab)));
        let labels = (0..DISPENSABLE.len())
            .map(without)
            .find(|labels| fits(labels))
            .unwrap_or_else(|| without(DISPENSABLE.len()));
        let gap = u16::from(line.width >= 100);
        let mut x = line.x;
        self.areas.tabs.clear();
        for (tab, label) in Tab::ALL.into_iter().zip(labels) {
            let area = Rect { x, width: width_of(&label) as u16, ..line }.intersection(line);
            put_row(buffer, area, line.y, &self.theme, &label);
            self.areas.tabs.push((area, tab));
            x = x.saturating_add(area.width + gap);
        }
    }

    /// The one thing that most needs saying.
    fn status(&self) -> Row {
        let session = self.session();
        if self.is_filtering || self.pager_in_focus().is_some_and(|pager| !pager.query.is_empty()) {
            let found = self.pager_in_focus().map_or_else(
                || format!("{} found", count(self.desk.rosters.get(&self.tab).map_or(0, |it| it.len()))),
                |pager| pager.found(),
            );
            let cursor = if self.is_filtering { "▏" } else { "" };
            return vec![
                (Role::Accent, "/".into()),
                (Role::Plain, format!("{}{cursor}", self.query())),
                (Role::Dim, format!("  {found}")),
            ];
        }
        if let Some(notice) = &self.notice {
            return vec![notice.clone()];
        }
        let client = self.source.client();
        if client.is_some_and(|client| client.questions().next().is_some()) && self.desk.focus != Focus::Question {
            return vec![(
                Role::Warn,
                format!("? The server is asking something; {} goes there", self.way_to(Action::ShowQuestion)),
            )];
        }
        if let Some(end) = client.and_then(|client| client.end()).filter(|_| self.trouble().is_none()) {
            let restart = self.way_to(Action::Restart);
            return vec![(Role::Bad, format!("✗ {}", end.message)), (Role::Plain, format!("; {restart} restarts it"))];
        }
        if let Some((awaited, connection)) = client.and_then(|client| client.awaited()).zip(session.connection()) {
            let (waited, last) =
                (self.source.now().since(connection.opened).as_secs(), connection.stderr.last().unwrap_or_default());
            return vec![
                (Role::Accent, format!("{} ", self.spinner())),
                (Role::Plain, format!("waiting {waited} s for {awaited}  ")),
                (Role::Dim, last),
            ];
        }
        if let Some(call) = session.running().last().filter(|_| self.desk.focus != Focus::Question) {
            let more = Some(session.running().count() - 1)
                .filter(|more| *more > 0)
                .map(|more| format!(" +{more}"))
                .unwrap_or_default();
            return vec![
                (Role::Accent, format!("{} {}{more}  ", self.spinner(), text::cut(call.request.subject(), 30))),
                (Role::Plain, result::activity(call, self.source.now())),
            ];
        }
        let mut listings = self.lists().iter().map(|kind| session.listing(*kind));
        if let Some(listing) = listings.find(|it| it.state.trouble().is_some() && !it.entries.is_empty()) {
            let hint = if self.is_unreachable() {
                format!("{} reconnects", self.way_to(Action::Restart))
            } else {
                format!("{} shows more", self.way_to(Action::Info))
            };
            return vec![
                (Role::Bad, format!("✗ {}", listing.state.trouble().unwrap_or_default())),
                (Role::Plain, format!(" ({hint})")),
            ];
        }
        if let Some((saved, live)) = self.desk.saved.as_ref().zip(self.source.live()) {
            let held = live
                .edit_loop
                .held_back
                .first()
                .map(|name| format!("; {name} may write, so it was not run again"))
                .unwrap_or_default();
            let is_changed = |call: &&CallId| {
                self.desk.analysis.facts.get(call).is_some_and(|facts| facts.is_changed)
                    || session.calls[**call].answer().is_none()
            };
            let changed: Vec<&str> = live
                .edit_loop
                .reruns
                .iter()
                .filter(is_changed)
                .map(|call| session.calls[*call].request.subject())
                .collect();
            let changed = if changed.is_empty() { String::new() } else { format!(", changed: {}", changed.join(", ")) };
            return vec![
                (Role::Plain, format!("{saved} saved; {} run again", plural(live.edit_loop.reruns.len(), "call"))),
                (Role::Warn, changed),
                (Role::Plain, held),
            ];
        }
        match session.faults.get(self.desk.seen_faults..).unwrap_or_default() {
            [] => Row::new(),
            [first, rest @ ..] => {
                let more = if rest.is_empty() { "details".to_owned() } else { format!("{} more", rest.len()) };
                let (what, fix) = first.fault.kind.explanation();
                let what = if first.fault.kind == FaultKind::BadEntry { &first.fault.detail } else { what };
                vec![
                    (Role::Warn, format!("! {what}")),
                    (Role::Plain, format!("; {fix}")),
                    (Role::Dim, format!(" ({} shows {more})", self.way_to(Action::Info))),
                ]
            }
        }
    }

    /// One line, or two where that is what it takes: each with its left and right end.
    pub fn status_lines(&self, width: u16) -> Vec<(Row, Row)> {
        let changed = ListKind::ALL.into_iter().find(|kind| !self.changes(*kind).is_empty()).map(|kind| {
            let is_breaking = self.changes(kind).iter().any(|change| change.is_breaking());
            (
                Role::Warn,
                format!(
                    "{}s changed: {}{}",
                    kind.noun(),
                    diff::tally(self.changes(kind)),
                    if is_breaking { ", breaking" } else { "" }
                ),
            )
        });
        let (mut doc, right): (Doc, Row) = (Doc::default(), changed.into_iter().collect());
        self.status().into_iter().for_each(|(role, text)| _ = doc.put(role, text::cut(&text, 400)));
        // What changes with every tick keeps to one line, or the panes would jump.
        let is_ticking = self.notice.is_none() && self.next_tick().is_some();
        let mut lines: Vec<(Row, Row)> = if is_ticking { vec![self.status()] } else { wrapped(&doc, width - 1, 2) }
            .into_iter()
            .map(|left| (left, Row::new()))
            .collect();
        let has_room = lines.len() == 2
            || !is_ticking
                && lines.last().is_some_and(|(left, _)| width_of(left) + width_of(&right) + 4 <= width.into());
        match lines.last_mut() {
            Some((_, end)) if has_room || right.is_empty() || width >= 140 => *end = right,
            _ => lines.push((Row::new(), right)),
        }
        lines
    }

    pub fn draw_footer(&self, buffer: &mut Buffer, line: Rect) {
        let is_typing = self.is_typing();
        let hint =
            |binding: &super::actions::Binding| Some((self.keymap.key(binding.action, is_typing)?, binding.hint));
        let fixed = |hints: &[(&str, &'static str)]| {
            hints.iter().map(|(key, word)| ((*key).to_owned(), *word)).collect::<Vec<_>>()
        };
        let (mut hints, kept) = match &self.overlay {
            Some(overlay) => (fixed(overlay.hints()), Vec::new()),
            None if self.is_filtering => (
                fixed(&[
                    ("enter", if self.lists().is_empty() || self.pager_in_focus().is_some() { "keep" } else { "open" }),
                    ("↑↓", "move"),
                    ("esc", "clear"),
                ]),
                Vec::new(),
            ),
            None => {
                let shown =
                    bindings().filter(|it| !it.hint.is_empty() && self.applies(it.action) && self.is_hinted(it.action));
                let (kept, mut hints): (Vec<_>, Vec<_>) =
                    shown.partition(|it| matches!(it.action, Action::Back | Action::Help));
                // What the moment calls for comes before what is always there.
                hints.sort_by_key(|it| {
                    !matches!(
                        it.action,
                        Action::Answer
                            | Action::Send
                            | Action::Open
                            | Action::Cancel
                            | Action::NextPage
                            | Action::ShowQuestion
                            | Action::Restart
                    )
                });
                (hints.into_iter().filter_map(hint).collect(), kept.into_iter().filter_map(hint).collect())
            }
        };
        if self.overlay.is_none() && self.form_in_focus().is_some_and(|form| form.is_json) {
            hints = [
                (Action::EditJson, "form, to send"),
                (Action::ForceSend, "send unchecked"),
                (Action::Editor, "$EDITOR"),
            ]
            .into_iter()
            .map(|(action, word)| (self.key(action), word))
            .collect();
        }
        let row = |hints: &[(String, &str)]| {
            hints
                .iter()
                .chain(&kept)
                .flat_map(|(key, word)| [(Role::Accent, key.clone()), (Role::Dim, format!(" {word}  "))])
                .collect::<Row>()
        };
        while width_of(&row(&hints)) > usize::from(line.width) + 1 && hints.pop().is_some() {}
        put_row(buffer, Rect { x: line.x + 1, ..line }.intersection(line), line.y, &self.theme, &row(&hints));
    }
}
