//! Sends actions, keys and clicks to the pane that they are for, and moves the focus.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Position;

use super::{Browser, Items, Open, Pane, Style};
use crate::protocol::Request;
use crate::render::text::{safe, size};
use crate::render::{Doc, result as result_text, traceback};
use crate::session::leads::Lead;
use crate::tui::actions::Action;
use crate::tui::context::{Context, View};
use crate::tui::effect::{Effect, Effects, Input, Location, TerminalRequest};
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::confirm::Confirm;
use crate::tui::panes::form::FormPane;
use crate::tui::panes::{call_actions, list, text};
use crate::tui::tabs::tab::Tab;
use crate::tui::widgets::Direction;
use crate::tui::widgets::text_field::typed;

fn follow(lead: &Lead) -> Effects {
    match lead {
        Lead::Read(uri) => vec![
            Effect::Send(Request::read(uri)),
            Effect::Show(Location::LatestCall),
        ],
        Lead::Form { tool, arguments } => {
            Location::form_for(&Request::tool(tool, arguments.clone()))
                .map(Effect::Show)
                .into_iter()
                .collect()
        }
        Lead::Browse(address) => vec![Effect::open(Confirm::visit(address, Vec::new()))],
    }
}

/// The file of this machine that a line of a stack trace names, and its line.
fn frame_at(line: &str, cx: &Context) -> Option<TerminalRequest> {
    let (file, line) = traceback::place(line)?;
    let folder = cx
        .source
        .live()
        .and_then(|live| live.engine.server.spec.cwd.clone())
        .or(cx.setup.project_folder.clone());
    let found = folder
        .map(|folder| folder.join(&file))
        .into_iter()
        .chain([file])
        .find(|file| file.is_file())?;
    Some(TerminalRequest::EditFile(found, line))
}

impl<I: Items> Browser<I> {
    pub(super) fn offer_actions(&self, cx: &Context, offers: &mut Offers) {
        let (item, in_form) = (self.selected(), self.focused_editor().is_some());
        let call = self.call(cx);
        match (self.focus, &self.form, &self.question) {
            (Pane::Form, Some(form), _) => form.offer(cx, offers),
            (Pane::Question, _, Some(question)) => {
                question.offer(offers);
                if call.as_ref().is_some_and(|call| call.outcome().is_none()) {
                    offers.add_with(Action::Cancel, Hint::Hidden);
                }
            }
            (Pane::List, ..) => {
                self.items.offer_in_list(item.as_ref(), offers);
                if item.is_some() {
                    offers.add(&[Action::Open]);
                }
            }
            _ => {}
        }
        if let Some(focused) = self.focused_text() {
            if cx.source.is_live() && focused.lead().is_some() {
                offers.add(&[Action::Open]);
            }
            if frame_at(focused.current_line(), cx).is_some() {
                offers.add_with(Action::Open, Hint::Word("edit there"));
            }
            if self.focus == Pane::Result
                && call.as_ref().is_some_and(|call| call.answer().is_some())
            {
                self.result.offer(cx, offers);
            }
            text::offer(focused, offers);
        }
        if let Some(call) = &call {
            call_actions::offer(call, cx, offers);
        }
        self.items.offer(item.as_ref(), cx, offers);
        if in_form || self.focus == Pane::Result {
            offers.hide(Action::Raw);
        }
        if !in_form {
            offers.add(&[
                Action::Down,
                Action::Up,
                Action::Top,
                Action::Bottom,
                Action::PreviousPane,
            ]);
            offers.add_with(Action::Filter, Hint::shown_if(item.is_some()));
            offers.add_with(Action::NextPane, Hint::shown_if(item.is_some()));
        }
        offers.add(&[Action::PageDown, Action::PageUp]);
        if cx.session().connection().is_some() {
            offers.add_with(Action::Copy, Hint::shown_if(self.focus != Pane::List));
        }
        offers.add_with(Action::Zoom, Hint::shown_if(self.focused_text().is_some()));
        if self.focus != Pane::List || self.is_zoomed || !self.query().is_empty() {
            offers.add(&[Action::Back]);
        }
    }

    pub(super) fn perform_action(
        &mut self,
        action: Action,
        key: KeyEvent,
        cx: &Context,
    ) -> Option<Effects> {
        self.is_form_sent &= matches!(
            action,
            Action::Send | Action::NextPage | Action::PageDown | Action::PageUp | Action::Cancel
        );
        let by_pane = match (self.focus, &mut self.form, &mut self.question) {
            (Pane::Form, Some(form), _) => form.perform(action, key, cx),
            (Pane::Question, _, Some(question)) => question.perform(action, key, cx),
            (Pane::Result, ..)
                if action != Action::Back || self.result.pager().query.is_empty() =>
            {
                self.result.perform(action, cx)
            }
            _ => None,
        };
        let (item, call) = (self.selected(), self.call(cx));
        let done = by_pane.or_else(|| self.items.perform(action, item.as_ref(), cx));
        if let Some(effects) = done.or_else(|| call_actions::perform(action, &call?, cx)) {
            return Some(effects);
        }
        match action {
            Action::Open => return Some(self.open(cx)),
            Action::Copy => return Some(self.copy(cx)),
            Action::Page => {
                let shown = self.scrolled_text(cx).doc.text().to_owned();
                return Some(vec![Effect::Terminal(TerminalRequest::Page(shown))]);
            }
            Action::Zoom => self.is_zoomed = !self.is_zoomed,
            Action::Back if self.is_zoomed && self.query().is_empty() => self.is_zoomed = false,
            Action::Back if self.focus == Pane::Form => return Some(self.close_form()),
            Action::Back if self.focus != Pane::Question && !self.query().is_empty() => {
                self.set_query(String::new(), cx);
            }
            Action::Back => self.focus_form_or_list(),
            Action::NextField | Action::NextPane => self.change_pane(Direction::Forward, cx),
            Action::PreviousField | Action::PreviousPane => {
                self.change_pane(Direction::Backward, cx);
            }
            Action::Raw => {
                self.detail_style = if self.detail_style == Style::Raw {
                    Style::Readable
                } else {
                    Style::Raw
                }
            }
            Action::Filter => {
                self.set_query(String::new(), cx);
                self.is_filtering = true;
            }
            _ if self.focus == Pane::List => {
                return list::perform(&mut self.selection, action).then(Vec::new);
            }
            _ => return text::perform(self.scrolled_text(cx), action).then(Vec::new),
        }
        Some(Vec::new())
    }

    fn open(&mut self, cx: &Context) -> Effects {
        if let Some(focused) = self.focused_text() {
            if let Some(lead) = focused.lead().filter(|_| cx.source.is_live()) {
                return follow(lead);
            }
            if let Some(request) = frame_at(focused.current_line(), cx) {
                return vec![Effect::Terminal(request)];
            }
            self.scrolled_text(cx).fold();
            return Vec::new();
        }
        match self
            .selected()
            .map_or(Open::Detail, |item| self.items.open(&item, cx))
        {
            Open::Form(entry) => return self.open_form(FormPane::open(entry, None, cx)),
            Open::Send(request) => {
                return vec![Effect::Send(request), Effect::Show(Location::Result)];
            }
            Open::Detail if self.call(cx).is_some() => self.focus_on(Pane::Result),
            Open::Detail => self.focus_on(Pane::Detail),
        }
        Vec::new()
    }

    fn copy(&mut self, cx: &Context) -> Effects {
        let is_connected = !self.shows_connection(cx);
        let call = self
            .call(cx)
            .filter(|_| is_connected && self.focus != Pane::Detail);
        let entry = self
            .selected()
            .and_then(|item| self.items.entry_of(&item).cloned());
        let (what, copied) = match (call.as_ref().and_then(|call| call.outcome()), entry) {
            (Some(outcome), _) if cx.view == View::Result => {
                let stderr = call
                    .iter()
                    .filter(|call| call.has_failed())
                    .flat_map(|call| call.stderr.lines());
                let lines = cx.setup.secrets.lines(&stderr.collect::<Vec<_>>());
                let what = if lines.is_empty() {
                    "the result"
                } else {
                    "the error and its stderr"
                };
                (
                    what,
                    lines
                        .iter()
                        .fold(result_text::for_clipboard(outcome), |copied, line| {
                            copied + "\n" + &safe(line)
                        }),
                )
            }
            (None, Some(entry)) if is_connected => (
                "the definition",
                Doc::default()
                    .json(entry.json.text())
                    .text()
                    .trim_end()
                    .to_owned(),
            ),
            _ => (
                "the text",
                self.scrolled_text(cx).doc.text().trim_end().to_owned(),
            ),
        };
        let done = Effect::tell(format!("Copied {what}, {}.", size(copied.len())));
        vec![Effect::Copy(copied), done]
    }

    fn focus_on(&mut self, pane: Pane) {
        self.focus = if pane == Pane::Result && self.question.is_some() {
            Pane::Question
        } else {
            pane
        };
        if self.focus == Pane::Result {
            self.result.pager_mut().find_lead();
        }
    }

    /// Goes round the panes in view. An open form keeps the list out of the round.
    fn change_pane(&mut self, direction: Direction, cx: &Context) {
        let lower = if self.has_lower_pane(cx) {
            Pane::Result
        } else {
            Pane::Detail
        };
        let mut panes = if self.form.is_some() {
            vec![Pane::Form, lower]
        } else {
            vec![Pane::List, Pane::Detail, lower]
        };
        panes.dedup();
        let current = if self.focus == Pane::Question {
            Pane::Result
        } else {
            self.focus
        };
        let at = panes.iter().position(|pane| *pane == current).unwrap_or(0);
        let (step, row) = match direction {
            Direction::Forward => (1, 0),
            Direction::Backward => (panes.len() - 1, usize::MAX),
        };
        self.focus_on(panes[(at + step) % panes.len()]);
        if let Some(editor) = self.focused_editor_mut() {
            editor.form.go(row);
        }
    }

    fn set_query(&mut self, query: String, cx: &Context) {
        if self.focused_text().is_some() {
            self.scrolled_text(cx).search(query);
        } else {
            self.selection.filter = query;
        }
    }

    pub(super) fn handle_input(&mut self, input: Input, cx: &Context) -> Effects {
        match input {
            _ if self.result.jq_note().is_some() => self.result.type_jq(input),
            Input::Key(key) if self.is_filtering => return self.filter_key(key, cx),
            Input::Paste(text) if self.is_filtering => self.set_query(
                format!(
                    "{}{}",
                    self.query(),
                    text.lines().next().unwrap_or_default()
                ),
                cx,
            ),
            Input::Click(point) => return self.click(point, cx),
            Input::Scroll(point, rows) => return self.scroll(point, rows),
            other => self.give_to_form(other),
        }
        Vec::new()
    }

    fn give_to_form(&mut self, input: Input) {
        self.is_form_sent = false;
        match (self.focus, &mut self.form, &mut self.question) {
            (Pane::Form, Some(form), _) => form.editor.handle(input),
            (Pane::Question, _, Some(question)) => question.handle(input),
            _ => {}
        }
    }

    fn filter_key(&mut self, key: KeyEvent, cx: &Context) -> Effects {
        let mut query = self.query().to_owned();
        match (key.code, typed(key)) {
            (_, Some(letter)) => query.push(letter),
            (KeyCode::Backspace, _) => self.is_filtering = query.pop().is_some(),
            (KeyCode::Char('u' | 'w'), _) => query.clear(),
            (KeyCode::Esc, _) => (self.is_filtering, query) = (false, String::new()),
            (KeyCode::Down, _) => {
                return self
                    .perform_action(Action::Down, key, cx)
                    .unwrap_or_default();
            }
            (KeyCode::Up, _) => {
                return self.perform_action(Action::Up, key, cx).unwrap_or_default();
            }
            (KeyCode::Enter, _) if I::FILTER_OPENS && self.focus == Pane::List => {
                return self.open_best_match(cx);
            }
            (KeyCode::Enter | KeyCode::Tab, _) => self.is_filtering = false,
            _ => {}
        }
        if query != self.query() {
            self.set_query(query, cx);
        }
        Vec::new()
    }

    fn open_best_match(&mut self, cx: &Context) -> Effects {
        if self.selected().is_none() {
            return Vec::new();
        }
        self.is_filtering = false;
        self.selection.filter.clear();
        self.refresh(cx);
        self.open(cx)
    }

    fn pane_at(&self, point: Position) -> Option<Pane> {
        self.areas
            .iter()
            .find(|(_, area)| area.contains(point))
            .map(|(pane, _)| *pane)
    }

    fn scroll(&mut self, point: Position, rows: isize) -> Effects {
        match (self.pane_at(point), &mut self.form, &mut self.question) {
            (Some(Pane::List), ..) => {
                self.selection.move_by(rows);
                return self.close_form();
            }
            (Some(Pane::Detail), ..) => self.detail.pager.scroll(rows),
            (Some(Pane::Result), ..) => self.result.pager_mut().scroll(rows),
            (Some(Pane::Form), Some(form), _) => form.editor.handle(Input::Scroll(point, rows)),
            (Some(Pane::Question), _, Some(question)) => question.text.scroll(rows),
            _ => {}
        }
        Vec::new()
    }

    fn click(&mut self, point: Position, cx: &Context) -> Effects {
        let Some(pane) = self.pane_at(point) else {
            return Vec::new();
        };
        if pane == Pane::List {
            let clicked = self.selection.index_at(point.y);
            // A second click on a row opens it.
            if self.focus == Pane::List && clicked.is_some() && clicked == self.selection.index() {
                self.is_filtering = false;
                return self.open(cx);
            }
            if let Some(index) = clicked {
                self.selection.select(index);
            }
            return self.close_form();
        }
        (self.focus, self.is_filtering) = (pane, false);
        if self.focused_text().is_some() {
            self.scrolled_text(cx).click(point.y);
        } else {
            self.give_to_form(Input::Click(point));
        }
        Vec::new()
    }
}
