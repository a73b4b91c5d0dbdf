//! A tab that is a list, with the selected item's detail, form and result beside it.

mod input;
mod items;
mod layout;

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub(super) use self::items::{Detail, Items, Layout, Lower, Open, Style};
use super::tab::{Badge, Search, Tab, TabState};
use crate::client::Client;
use crate::event::Cause;
use crate::render::Role;
use crate::render::rows::Row;
use crate::render::text::count;
use crate::session::{Call, CallId, Question};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::Message;
use crate::tui::effect::{Effect, Effects, Input, Location};
use crate::tui::keymap::Letters;
use crate::tui::offers::Offers;
use crate::tui::overlays::page::Interruption;
use crate::tui::panes::editor::Editor;
use crate::tui::panes::form::FormPane;
use crate::tui::panes::question::QuestionPane;
use crate::tui::panes::result::{ResultPane, Shown};
use crate::tui::panes::text::TextPane;
use crate::tui::widgets::list::{Growth, Selection};
use crate::tui::widgets::pager::Pager;

#[derive(Clone, Copy, PartialEq)]
enum Pane {
    List,
    Form,
    Detail,
    Result,
    Question,
}

#[derive(Clone, PartialEq)]
enum DetailVersion<Version> {
    Item(Version),
    /// Why there is no item.
    Empty(String),
}

/// It has no subject while there is no item.
type DetailPane<Subject, Version> = TextPane<Option<(Subject, Style)>, DetailVersion<Version>>;

pub(crate) struct Browser<I: Items> {
    items: I,
    selection: Selection,
    focus: Pane,
    /// Keys go to the list's filter or the text's search.
    is_filtering: bool,
    /// The pane that has the focus has the whole tab.
    is_zoomed: bool,
    /// The form has been sent and not touched since, so the result may have its room.
    is_form_sent: bool,
    detail_style: Style,
    detail: DetailPane<I::Subject, I::Version>,
    form: Option<FormPane>,
    result: ResultPane,
    question: Option<QuestionPane>,
    /// Where the panes in view were last drawn, for the mouse.
    areas: Vec<(Pane, Rect)>,
}

pub(super) fn browse<I: Items + 'static>(items: I) -> Box<dyn Tab> {
    Box::new(Browser {
        items,
        selection: Selection::new(I::GROWTH),
        focus: Pane::List,
        is_filtering: false,
        is_zoomed: false,
        is_form_sent: false,
        detail_style: Style::Readable,
        detail: TextPane::default(),
        form: None,
        result: ResultPane::default(),
        question: None,
        areas: Vec::new(),
    })
}

impl<I: Items> Browser<I> {
    fn selected(&self) -> Option<I::Item> {
        self.items.get(self.selection.index()?)
    }

    fn call(&self, cx: &Context) -> Option<Arc<Call>> {
        self.items.call_of(&self.selected()?, cx)
    }

    /// Whether the state of the connection matters more than any result.
    fn shows_connection(&self, cx: &Context) -> bool {
        let session = cx.session();
        let is_concerned = match I::LOWER {
            Lower::Nothing => false,
            Lower::FailureUntilListed => !cx.has_listed_tools(),
            Lower::Results => true,
        };
        if !is_concerned || session.connection().is_none() {
            return false;
        }
        let is_starting = session.server().is_none() && session.history().next().is_none();
        let has_failed = cx
            .source
            .client()
            .and_then(Client::end)
            .is_some_and(|end| end.cause != Cause::Quit);
        let is_told_by_call = self.call(cx).is_some_and(|call| {
            call.ended.is_some()
                && call.connection + 1 == session.connections.len()
                && call.answer().is_none()
        });
        let is_looking_back = I::GROWTH == Growth::AtEnd && !self.selection.follows();
        is_starting || (has_failed && !is_told_by_call && !is_looking_back)
    }

    fn shown_result(&self, cx: &Context) -> Option<Shown> {
        if self.shows_connection(cx) {
            Some(Shown::Connection)
        } else {
            self.call(cx).map(Shown::Call)
        }
    }

    /// The question that takes the result's place: one of the call in view, or of no call at all.
    fn open_question<'a>(&self, cx: &'a Context) -> Option<&'a Question> {
        let call = self.call(cx).map(|call| call.id);
        let client = cx.source.client().filter(|_| I::LOWER == Lower::Results)?;
        client
            .questions()
            .find(|question| question.call.is_none() || question.call == call)
    }

    fn has_lower_pane(&self, cx: &Context) -> bool {
        self.shown_result(cx).is_some() || self.open_question(cx).is_some()
    }

    fn focused_editor(&self) -> Option<&Editor> {
        match self.focus {
            Pane::Form => self.form.as_ref().map(|form| &form.editor),
            Pane::Question => self.question.as_ref().map(|question| &question.editor),
            _ => None,
        }
    }

    fn focused_editor_mut(&mut self) -> Option<&mut Editor> {
        match self.focus {
            Pane::Form => self.form.as_mut().map(|form| &mut form.editor),
            Pane::Question => self.question.as_mut().map(|question| &mut question.editor),
            _ => None,
        }
    }

    fn focused_text(&self) -> Option<&Pager> {
        match self.focus {
            Pane::Detail => Some(&self.detail.pager),
            Pane::Result => Some(self.result.pager()),
            _ => None,
        }
    }

    /// The text that scrolling moves: the focused one, or the one under the form.
    fn scrolled_text(&mut self, cx: &Context) -> &mut Pager {
        if self.focus == Pane::Detail || !self.has_lower_pane(cx) {
            return &mut self.detail.pager;
        }
        match &mut self.question {
            Some(question) => &mut question.text,
            None => self.result.pager_mut(),
        }
    }

    fn letters(&self) -> Letters {
        if self.is_filtering || self.result.jq_note().is_some() {
            Letters::Text
        } else {
            self.focused_editor()
                .map_or(Letters::Commands, Editor::letters)
        }
    }

    fn query(&self) -> &str {
        self.focused_text()
            .map_or(&self.selection.filter, |text| &text.query)
    }

    fn open_form(&mut self, opened: (FormPane, Effects)) -> Effects {
        self.items.set_open_form(Some(&opened.0.entry));
        (self.form, self.focus) = (Some(opened.0), Pane::Form);
        (self.is_zoomed, self.is_form_sent) = (false, false);
        opened.1
    }

    fn close_form(&mut self) -> Effects {
        self.items.set_open_form(None);
        self.focus = Pane::List;
        self.form.take().map(FormPane::close).into_iter().collect()
    }

    fn focus_form_or_list(&mut self) {
        self.focus = if self.form.is_some() {
            Pane::Form
        } else {
            Pane::List
        };
    }

    /// Clears a filter that would hide the place.
    fn select(&mut self, location: &Location, cx: &Context) {
        self.selection.filter.clear();
        self.refresh(cx);
        if let Some(index) = self.items.position(location) {
            self.selection.select(index);
        }
    }

    fn follow_question(&mut self, cx: &Context) -> Effects {
        let open = self.open_question(cx);
        if open.map(|question| question.id) == self.question.as_ref().map(|pane| pane.question.id) {
            return Vec::new();
        }
        let before = std::mem::replace(
            &mut self.question,
            open.map(|question| QuestionPane::open(question, cx)),
        );
        let mut effects: Effects = before.map(QuestionPane::close).into_iter().collect();
        let is_waiting_for_result =
            !self.is_filtering && !cx.has_overlay && self.focus != Pane::List;
        match open {
            Some(question) if question.call.is_some() && is_waiting_for_result => {
                self.focus = Pane::Question;
            }
            None if self.focus == Pane::Question => {
                self.focus_form_or_list();
                // The rest of the answer must not land in the form, or be taken for commands.
                if !cx.has_overlay {
                    effects.push(Effect::open(Interruption::new(
                        "The server no longer waits for an answer",
                    )));
                }
            }
            _ => {}
        }
        effects
    }

    fn update_detail(&mut self, cx: &Context) {
        if let Some(item) = self.selected() {
            let (detail, style) = (self.items.detail(&item, cx), self.detail_style);
            let version = DetailVersion::Item(detail.version);
            self.detail
                .show(Some((detail.subject, style)), version, detail.bytes, || {
                    self.items.write(&item, style, cx)
                });
            return;
        }
        let why = if cx.session().connections.is_empty() && cx.source.playback().is_none() {
            format!(
                "Press {} to choose a server or a recording.",
                cx.keymap.key(Action::Connect)
            )
        } else if self.selection.filter.is_empty() {
            self.items.why_empty(cx)
        } else {
            format!(
                "Nothing fits the filter. {} clears it.",
                cx.keymap.key(Action::Back)
            )
        };
        self.detail
            .show(None, DetailVersion::Empty(why.clone()), 0, || {
                Box::new(move |doc| {
                    doc.line(Role::Dim, why);
                })
            });
    }

    fn search(&self) -> Option<Search> {
        if let Some(note) = self.result.jq_note() {
            return Some(Search {
                query: None,
                found: note.into(),
                typing: Some("keep"),
            });
        }
        let text = self.focused_text();
        if !self.is_filtering && text.is_none_or(|text| text.query.is_empty()) {
            return None;
        }
        Some(Search {
            query: Some(self.query().to_owned()),
            found: text.map_or_else(
                || format!("{} found", count(self.selection.len())),
                Pager::found,
            ),
            typing: self
                .is_filtering
                .then_some(if I::FILTER_OPENS && text.is_none() {
                    "open"
                } else {
                    "keep"
                }),
        })
    }
}

impl<I: Items> Tab for Browser<I> {
    fn badge(&self, cx: &Context) -> Option<Badge> {
        self.items.badge(cx)
    }

    fn headline(&self, cx: &Context) -> Row {
        self.items.headline(cx)
    }

    fn react(&mut self, cx: &Context) -> Effects {
        self.items.react(cx)
    }

    fn receive(&mut self, message: &Message, cx: &Context) -> Effects {
        self.items.receive(message, cx)
    }

    fn is_working(&self) -> bool {
        self.items.is_working()
    }

    fn state(&self, cx: &Context) -> TabState {
        let (editor, in_question) = (self.focused_editor(), self.focus == Pane::Question);
        let location = |form: &FormPane| Location::Form {
            kind: form.entry.kind,
            key: form.entry.key.clone(),
            values: None,
        };
        let mut state = TabState {
            letters: self.letters(),
            search: self.search(),
            in_form: editor.is_some(),
            in_json: editor.is_some_and(|editor| editor.form.is_json),
            in_question,
            has_unseen_question: in_question
                && self
                    .question
                    .as_ref()
                    .is_some_and(|question| !question.is_seen),
            shows_failure: self.shows_connection(cx),
            open_form: self.form.as_ref().map(location),
            ..TabState::default()
        };
        self.items.add_state(&mut state, cx);
        state
    }

    fn refresh(&mut self, cx: &Context) {
        self.selection.is_held = self.focus != Pane::List;
        self.items.refresh(&mut self.selection, cx);
        let selected = self.selected();
        if let Some(form) = &mut self.form {
            form.follow(selected.as_ref().and_then(|item| self.items.entry_of(item)));
        }
    }

    fn update(&mut self, cx: &Context) -> Effects {
        self.refresh(cx);
        let mut effects = self.follow_question(cx);
        if let Some(editor) = self.focused_editor_mut() {
            effects.extend(editor.update(cx));
        }
        self.update_detail(cx);
        let shown = self.shown_result(cx).filter(|_| self.question.is_none());
        effects.extend(self.result.update(shown.as_ref(), self.letters(), cx));
        effects
    }

    fn offer(&self, cx: &Context, offers: &mut Offers) {
        self.offer_actions(cx, offers);
    }

    fn perform(&mut self, action: Action, key: KeyEvent, cx: &Context) -> Option<Effects> {
        self.perform_action(action, key, cx)
    }

    fn handle(&mut self, input: Input, cx: &Context) -> Effects {
        self.handle_input(input, cx)
    }

    fn has(&self, location: &Location, cx: &Context) -> bool {
        match location {
            Location::Question => self.open_question(cx).is_some(),
            Location::Result => I::LOWER == Lower::Results,
            _ => self.items.has(location, cx),
        }
    }

    fn show(&mut self, location: &Location, cx: &Context) -> Effects {
        match location {
            Location::Question => {
                let effects = self.follow_question(cx);
                self.focus = Pane::Question;
                return effects;
            }
            Location::Result => self.focus = Pane::Result,
            Location::Form { .. } if self.form.is_some() => {
                let closed = self.close_form();
                return closed
                    .into_iter()
                    .chain([Effect::Show(location.clone())])
                    .collect();
            }
            _ => self.select(location, cx),
        }
        match (
            location,
            self.selected().map(|item| self.items.open(&item, cx)),
        ) {
            (Location::Form { values, .. }, Some(Open::Form(entry))) => {
                self.open_form(FormPane::open(entry, values.as_ref(), cx))
            }
            _ => Vec::new(),
        }
    }

    fn sent(&mut self, call: CallId, cx: &Context) {
        self.items.sent(&cx.session().calls[call]);
        self.is_form_sent = true;
        // A zoomed form would hide the result.
        self.is_zoomed &= self.focus != Pane::Form;
        if self.items.has(&Location::Call(call), cx) {
            self.select(&Location::Call(call), cx);
        }
    }

    fn leave(&mut self) -> Effects {
        (self.is_filtering, self.detail_style) = (false, Style::Readable);
        // A large answer's text would otherwise be held once for each tab that has shown it.
        self.result = ResultPane::default();
        let mut effects = self.close_form();
        effects.extend(self.question.take().map(QuestionPane::close));
        effects
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, cx: &Context) {
        self.draw_panes(buffer, area, cx);
    }

    fn draw_picture(&mut self, buffer: &mut Buffer, cx: &Context) {
        self.result.picture.draw(buffer, &cx.images);
    }
}
