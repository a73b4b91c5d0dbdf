//! What each action does.

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::json;

use super::actions::{Action, TOPICS, Tab, bindings};
use super::dashboard::{Dashboard, Errand, Focus, View};
use super::field::TextField;
use super::form::FormView;
use super::overlay::{Choice, Overlay};
use super::roster::Item;
use super::source::Source;
use crate::app::prober::Prober;
use crate::cost::{Host, Pricing, window_size};
use crate::protocol::{LOG_LEVELS, ListKind, Request};
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, Theme, definition, replay};

impl Dashboard {
    /// The action applies. Some tell an arrow from Tab by the `key`.
    pub fn perform(&mut self, action: Action, key: KeyEvent) {
        let call = self.shown_call();
        let mut with_form = |change: fn(&mut FormView)| self.focused_form().into_iter().for_each(change);
        match action {
            Action::SetNull => with_form(FormView::set_null),
            Action::Unset => with_form(FormView::unset),
            Action::EditJson => with_form(FormView::toggle_json),
            Action::BreakLine => with_form(FormView::break_line),
            Action::Editor => self.errand = self.form_in_focus().map(|form| Errand::Edit(form.json_text())),
            Action::Send | Action::ForceSend if self.desk.focus == Focus::Form => {
                self.send_form(action == Action::ForceSend)
            }
            Action::Answer | Action::Send | Action::ForceSend => self.accept_question(action == Action::ForceSend),
            Action::Decline => self.decline_question("decline"),
            Action::Dismiss => self.decline_question("cancel"),
            Action::NextField | Action::PreviousField => {
                let (is_down, is_arrow) =
                    (action == Action::NextField, matches!(key.code, KeyCode::Down | KeyCode::Up));
                if !self.focused_form().is_some_and(|form| form.step(is_down, is_arrow)) && !is_arrow {
                    self.change_pane(is_down);
                }
            }
            Action::Suggest => self.suggest(),
            Action::Earlier => self.offer_earlier(),
            Action::Open => self.open(),
            Action::ShowQuestion if self.desk.login_shown.is_some() => self.show_login(),
            Action::ShowQuestion => self.show_question(),
            Action::Cancel => {
                // With no running call in view, it is the one that the status line shows.
                let running = call.filter(|call| call.outcome().is_none()).or(self.session().running().last().cloned());
                if let Some((client, call)) = self.source.client_mut().zip(running) {
                    client.cancel(call.id);
                    self.tell(format!("Cancelled {}.", call.request.subject()));
                }
            }
            Action::NextPage => {
                _ = call
                    .and_then(|call| self.desk.analysis.facts.get(&call.id)?.next_page.clone())
                    .map(|request| self.send(request))
            }
            Action::Repeat => _ = call.map(|call| self.send((*call.request).clone())),
            Action::Edit if self.source.tape().is_some() => self.pick_server_for(call.map(|call| call.request.clone())),
            Action::Edit => call.into_iter().for_each(|call| self.take_into_form(&call.request)),
            Action::View => self.view = [View::Model, View::Raw, View::Result][self.view as usize],
            Action::Pin => self.pin(),
            Action::Subscribe => self.subscribe(),
            Action::Copy => self.copy(),
            Action::CopyCommand => self.copy_command(),
            Action::SaveResult => self.save_result(),
            Action::Save => self.save_recording(),
            Action::ListTasks => {
                self.send(Request::new("tasks/list", json!({}))).into_iter().for_each(|id| self.show_call(id))
            }
            Action::Play | Action::Step | Action::StepBack | Action::Seek | Action::SeekBack | Action::SeekHere => {
                self.travel(action)
            }
            Action::Tick => {
                let key =
                    self.selected_entry().map(|tool| tool.key.clone()).filter(|key| !self.desk.unticked.remove(key));
                self.desk.unticked.extend(key);
            }
            Action::Model => self.reprice(Pricing { family: self.setup.pricing.family.next(), ..self.setup.pricing }),
            Action::Host => self.reprice(Pricing { host: Host::after(self.setup.pricing.host), ..self.setup.pricing }),
            Action::Window => self.ask_window(),
            Action::Probe => self.confirm_probe(),
            Action::Down | Action::Up | Action::PageDown | Action::PageUp | Action::Top | Action::Bottom => {
                self.go(action)
            }
            Action::Filter => {
                self.set_query(String::new());
                self.is_filtering = true;
            }
            Action::NextMatch | Action::PreviousMatch => self.pager().next_match(action == Action::NextMatch),
            Action::Fold => self.pager().fold(),
            Action::FoldAll => self.pager().fold_all(),
            Action::Raw => self.is_raw = !self.is_raw,
            Action::Sort => self.roster().is_sorted ^= true,
            Action::NextPane | Action::PreviousPane => self.change_pane(action == Action::NextPane),
            Action::Back => self.back(),
            Action::Show(tab) => self.show_tab(tab),
            Action::Restart => {
                self.forget_changes();
                self.source.client_mut().into_iter().for_each(|client| client.restart());
            }
            Action::Refresh => self
                .source
                .client_mut()
                .into_iter()
                .for_each(|client| ListKind::ALL.into_iter().for_each(|kind| client.refresh(kind))),
            Action::Info => {
                self.desk.seen_faults = self.session().faults.len();
                self.overlay = self
                    .session()
                    .server()
                    .or(self.session().connection())
                    .map(|it| Overlay::page("Server", definition::server(self.session(), it)));
            }
            Action::LogLevel => self.choose_log_level(),
            Action::Connect => self.pick_server(),
            Action::Theme => self.choose_theme(),
            Action::Mouse => {
                (self.has_mouse, self.errand) = (!self.has_mouse, Some(Errand::Mouse));
                self.tell(if self.has_mouse {
                    "The mouse selects and scrolls."
                } else {
                    "The mouse is the terminal's."
                });
            }
            Action::Redraw => self.needs_wipe = true,
            Action::Palette => self.show_palette(),
            Action::Help => self.show_help(),
            Action::Quit | Action::ForceQuit => self.is_leaving = true,
        }
    }

    fn open(&mut self) {
        match (self.pager_in_focus().map(|pager| pager.lead().cloned()), self.selected()) {
            (Some(Some(lead)), _) if self.source.live().is_some() => self.follow(lead),
            (Some(_), _) => self.pager().fold(),
            (None, Some(Item::Entry(entry))) if self.source.live().is_some() && !self.lists().is_empty() => {
                match entry.kind {
                    ListKind::Resources => {
                        self.send(Request::read(&entry.key));
                        self.desk.focus = Focus::Result;
                    }
                    _ => self.open_form(entry, None),
                }
            }
            _ => self.focus_on(if self.shown_call().is_some() { Focus::Result } else { Focus::About }),
        }
    }

    fn focus_on(&mut self, pane: Focus) {
        self.desk.focus = if pane == Focus::Result && self.shown_question().is_some() { Focus::Question } else { pane };
        if self.desk.focus == Focus::Result {
            self.desk.result.find_lead();
        }
    }

    /// Round the panes in view. An open form keeps the list out of the round.
    fn change_pane(&mut self, is_forward: bool) {
        let lower = if self.has_result() { Focus::Result } else { Focus::About };
        let mut panes =
            if self.desk.form.is_some() { vec![Focus::Form, lower] } else { vec![Focus::List, Focus::About, lower] };
        panes.dedup();
        let current = if self.desk.focus == Focus::Question { Focus::Result } else { self.desk.focus };
        let at = panes.iter().position(|pane| *pane == current).unwrap_or(0);
        self.focus_on(panes[(at + if is_forward { 1 } else { panes.len() - 1 }) % panes.len()]);
        self.focused_form().into_iter().for_each(|form| form.go(if is_forward { 0 } else { usize::MAX }));
    }

    fn back(&mut self) {
        match self.desk.focus {
            _ if self.form_in_focus().is_some_and(|form| form.is_json) => {
                self.focused_form().into_iter().for_each(FormView::toggle_json)
            }
            Focus::Form => self.close_form(),
            Focus::Question => self.leave_question(),
            _ if !self.query().is_empty() => self.set_query(String::new()),
            _ => self.leave_question(),
        }
    }

    fn go(&mut self, action: Action) {
        let in_list = self.desk.focus == Focus::List;
        let page = (if in_list { self.roster().area.height } else { self.pager().area.height } as isize - 1).max(1);
        let rows = match action {
            Action::Down => 1,
            Action::Up => -1,
            Action::PageDown => page,
            Action::PageUp => -page,
            Action::Bottom => isize::MAX,
            _ => isize::MIN,
        };
        match action {
            _ if in_list => self.move_selection(rows),
            Action::Down | Action::Up => self.pager().step(rows),
            Action::PageDown | Action::PageUp => self.pager().scroll(rows),
            _ => self.pager().jump(rows > 0),
        }
    }

    fn travel(&mut self, action: Action) {
        let moment = match self.selected() {
            Some(Item::Event(index)) => Some(index + 1),
            _ => self
                .shown_call()
                .zip(self.source.log())
                .map(|(call, log)| log.rows().partition_point(|row| row.at <= call.ended.unwrap_or(call.started))),
        };
        let Source::Tape(tape) = &mut self.source else { return };
        let (at, length, was_playing) = (tape.player.position(), tape.player.length(), tape.playing.take().is_some());
        tape.player.seek(match action {
            Action::Step => at + 1,
            Action::StepBack => at.saturating_sub(1),
            Action::Seek => at + length.div_ceil(10),
            Action::SeekBack => at.saturating_sub(length.div_ceil(10)),
            Action::SeekHere => moment.unwrap_or(at),
            _ if at == length => 0,
            _ => at,
        });
        if action == Action::Play && !was_playing {
            tape.schedule();
        }
    }

    fn pin(&mut self) {
        let (Some(call), Some(live)) = (self.shown_call(), self.source.live_mut()) else { return };
        if live.edit_loop.is_pinned(&call.request) {
            live.edit_loop.unpin(&call.request);
            return self.tell("Unpinned.");
        }
        let (may_write, shown) = (!call.is_read_only(), Doc::of(Role::Plain, replay::title(&call.request)));
        let pin = move |dashboard: &mut Self| {
            dashboard
                .source
                .live_mut()
                .into_iter()
                .for_each(|live| live.edit_loop.pin(call.request.clone(), may_write));
            dashboard.tell("Pinned: each save runs it again.");
        };
        if may_write {
            self.overlay = Some(Overlay::confirm("This call may write. Run it on every save?", shown, pin))
        } else {
            pin(self)
        }
    }

    fn subscribe(&mut self) {
        let Some((uri, client)) = self.subscribable().zip(self.source.client_mut()) else { return };
        match client.toggle_subscription(&uri) {
            Ok(true) => {
                self.send(Request::read(&uri));
                self.tell("Subscribed: each update is read, and shown as a diff.");
            }
            Ok(false) => self.tell("Unsubscribed."),
            Err(why) => self.complain(why),
        }
    }

    fn reprice(&mut self, pricing: Pricing) {
        self.setup.pricing = pricing;
        self.tell(format!("Counting for {}.", self.pricing_label()));
    }

    fn ask_window(&mut self) {
        let hint = Doc::of(Role::Dim, "In tokens, such as 200k or 1m.");
        self.overlay =
            Some(Overlay::ask("Context window", hint, TextField::new(""), |dashboard, text| {
                match window_size(&text) {
                    Ok(size) => dashboard.setup.pricing.window = size.into(),
                    Err(why) => dashboard.complain(why),
                }
            }));
    }

    fn confirm_probe(&mut self) {
        let Some(Ok(prober)) = self.source.client().map(|client| Prober::new(client, &[])) else { return };
        let mut doc = Doc::of(
            Role::Plain,
            "Each tool marked read-only is called several times, with the mistakes that a model makes.",
        );
        if !prober.skipped.is_empty() {
            doc.line(Role::Dim, format!("Skipped, as they may write: {}", prober.skipped.join(", ")));
        }
        self.overlay = Some(Overlay::confirm("Probe the server?", doc, |dashboard| {
            dashboard.show_tab(Tab::Check);
            if let Some(live) = dashboard.source.live_mut() {
                (live.prober, live.is_probing) = (Some(prober), true);
            }
        }));
    }

    pub fn report_probes(&mut self) {
        if let Some(prober) = self.source.live().and_then(|live| live.prober.as_ref()) {
            self.tell(format!(
                "Sent {}; skipped {} that may write.",
                plural(prober.done.len(), "probe"),
                plural(prober.skipped.len(), "tool")
            ));
        }
    }

    fn choose_log_level(&mut self) {
        self.overlay = Some(Overlay::menu(
            "Log messages from this level up",
            LOG_LEVELS.map(Choice::plain).into(),
            |dashboard, index| {
                dashboard
                    .source
                    .client_mut()
                    .into_iter()
                    .for_each(|client| client.set_log_level(Some(LOG_LEVELS[index].into())));
            },
        ));
    }

    fn choose_theme(&mut self) {
        let names = Theme::names();
        self.overlay =
            Some(Overlay::menu("Theme", names.iter().map(Choice::plain).collect(), move |dashboard, index| {
                match Theme::named(&names[index]) {
                    Ok(theme) => dashboard.theme = theme,
                    Err(error) => dashboard.complain(error),
                }
            }));
    }

    fn show_palette(&mut self) {
        let usable: Vec<_> = bindings()
            .filter(|it| self.applies(it.action) && !matches!(it.action, Action::Palette | Action::ForceQuit))
            .collect();
        let choices = usable
            .iter()
            .map(|it| Choice {
                name: it.name.replace('-', " "),
                tag: self.keymap.keys(it.action).join(" "),
                detail: it.help.into(),
            })
            .collect();
        self.overlay = Some(Overlay::menu("Commands", choices, move |dashboard, index| {
            if dashboard.applies(usable[index].action) {
                dashboard.perform(usable[index].action, KeyCode::Null.into());
            }
        }));
    }

    fn show_help(&mut self) {
        let mut doc = Doc::default();
        let mut topics: Vec<_> = TOPICS.iter().collect();
        topics.sort_by_key(|(title, _)| *title != if self.form_in_focus().is_some() { "Forms" } else { "Moving" });
        for (title, bindings) in topics {
            doc.heading(title);
            for binding in *bindings {
                let keys = Some(self.keymap.keys(binding.action).join(" "))
                    .filter(|keys| !keys.is_empty())
                    .unwrap_or_else(|| format!(": {}", binding.name));
                doc.put(Role::Key, text::fit(&keys, 18))
                    .hang()
                    .line(if self.applies(binding.action) { Role::Plain } else { Role::Dim }, binding.help);
            }
        }
        self.overlay = Some(Overlay::page("Keys", doc));
    }
}
