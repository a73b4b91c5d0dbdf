//! The form of a tool, a prompt or a resource template.

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::Value;

use super::editor::Editor;
use crate::protocol::{Entry, ListKind};
use crate::render::rows::Row;
use crate::render::{Doc, Role, definition, text};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Fill};
use crate::tui::offers::Offers;
use crate::tui::overlays::menu::{Choice, Menu};
use crate::tui::widgets::form::FormView;
use crate::tui::widgets::paint::{Border, Focus, put_row, wrapped};

const MAX_SENT_ROWS: usize = 6;

pub(crate) struct FormPane {
    pub entry: Arc<Entry>,
    pub editor: Editor,
    /// The server no longer lists the entry. The form stays, since the user may be typing.
    is_gone: bool,
}

impl FormPane {
    /// With these values, or else with the entry's draft.
    pub(crate) fn open(entry: Arc<Entry>, values: Option<&Value>, cx: &Context) -> (Self, Effects) {
        let mut form = FormView::new(entry.input_schema());
        let mut effects: Effects = values
            .map(|values| Effect::ReplaceDraft(entry.clone(), values.clone()))
            .into_iter()
            .collect();
        let draft = cx.typed.drafts.get(&entry).map(|draft| &draft.current);
        if let Some(values) = values.or(draft).filter(|values| values.is_object()) {
            form.load(values);
        }
        if let Some(text) = cx
            .typed
            .unparsed
            .get(&(entry.kind, entry.key.clone()))
            .filter(|_| values.is_none())
        {
            form.set_json(text);
        }
        effects.extend(
            form.warnings()
                .first()
                .map(|warning| Effect::Notify(Role::Warn, format!("! {warning}"))),
        );
        (
            Self {
                entry,
                editor: Editor::new(form),
                is_gone: false,
            },
            effects,
        )
    }

    pub(crate) fn close(self) -> Effect {
        Effect::KeepDraft(self.entry, self.editor.form.state())
    }

    /// A changed definition gives a new form with the old values.
    pub(crate) fn follow(&mut self, listed: Option<&Arc<Entry>>) {
        self.is_gone = listed.is_none();
        let Some(now) =
            listed.filter(|now| now.key == self.entry.key && !Arc::ptr_eq(now, &self.entry))
        else {
            return;
        };
        if now.input_schema() != self.entry.input_schema() {
            let old = std::mem::replace(&mut self.editor.form, FormView::new(now.input_schema()));
            self.editor.form.continue_from(old);
        }
        self.entry = now.clone();
    }

    fn is_completable(&self, cx: &Context) -> bool {
        self.entry.kind != ListKind::Tools
            && cx
                .session()
                .server()
                .is_some_and(|server| server.declares("completions"))
    }

    fn earlier_values<'a>(&self, cx: &'a Context) -> &'a [Value] {
        cx.typed
            .drafts
            .get(&self.entry)
            .map_or(&[], |draft| &draft.earlier)
    }

    pub(crate) fn offer(&self, cx: &Context, offers: &mut Offers) {
        self.editor
            .offer(self.is_completable(cx).then_some(&self.entry), offers);
        if !self.editor.form.is_json {
            offers.add(&[Action::Send]);
        }
        if !self.earlier_values(cx).is_empty() {
            offers.add(&[Action::Earlier]);
        }
    }

    pub(crate) fn perform(
        &mut self,
        action: Action,
        key: KeyEvent,
        cx: &Context,
    ) -> Option<Effects> {
        let (entry, is_completable) = (&self.entry, self.is_completable(cx));
        match action {
            Action::Send | Action::ForceSend => Some(self.editor.submit(action, cx, |values| {
                vec![
                    Effect::RememberSent(entry.clone(), values.clone()),
                    Effect::Send(entry.request(values)),
                ]
            })),
            Action::Earlier => {
                let values = self.earlier_values(cx).to_vec();
                let choices = values
                    .iter()
                    .map(|values| Choice::plain(values.to_string()))
                    .collect();
                let fill = move |index: usize, _: &Context| {
                    vec![Effect::Fill(Fill::Values(values[index].clone()))]
                };
                Some(vec![Effect::open(Menu::new(
                    "Earlier arguments",
                    choices,
                    fill,
                ))])
            }
            _ => self
                .editor
                .perform(action, key, is_completable.then_some(entry), cx),
        }
    }

    fn sent_text(&self) -> String {
        match self.entry.kind {
            ListKind::Templates => self
                .entry
                .request(self.editor.form.value())
                .subject()
                .to_owned(),
            _ => self.editor.form.text(),
        }
    }

    /// What will be sent, where that is too long for the border and there is room inside.
    fn sent_rows(&self, width: u16, room: u16) -> Vec<Row> {
        let form = &self.editor.form;
        let spare = usize::from(room / 2)
            .saturating_sub(form.height(width).into())
            .min(MAX_SENT_ROWS);
        if form.is_json || spare < 2 {
            return Vec::new();
        }
        let sent = self.sent_text();
        if sent.len() + 10 <= width.into() {
            return Vec::new();
        }
        wrapped(
            &Doc::of(
                Role::Dim,
                format!(
                    "sends\u{a0}{}",
                    text::cut(&sent, (spare + 1) * usize::from(width))
                ),
            ),
            width.saturating_sub(1),
            spare,
        )
    }

    /// The height that it would like, of the `room` that there is.
    pub(crate) fn height(&self, width: u16, room: u16) -> u16 {
        self.editor.form.height(width) + self.sent_rows(width, room).len() as u16 + 2
    }

    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus, cx: &Context) {
        let sent = match focus {
            Focus::Here => self.sent_rows(
                area.width.saturating_sub(2),
                buffer.area.height.saturating_sub(4),
            ),
            Focus::Elsewhere => Vec::new(),
        };
        let foot = if sent.is_empty() {
            vec![
                (Role::Dim, "sends ".into()),
                (Role::Plain, self.sent_text()),
            ]
        } else {
            Vec::new()
        };
        let aside = if self.is_gone {
            (Role::Removed, "no longer listed".into())
        } else {
            (Role::Dim, definition::traits(&self.entry))
        };
        let border = Border {
            title: vec![(Role::Strong, self.entry.key.clone())],
            aside: vec![aside],
            foot,
            focus,
        };
        let mut inner = border.draw(buffer, area, &cx.theme);
        let whole = Rect {
            x: inner.x + 1,
            ..inner
        }
        .intersection(inner);
        inner.height = inner.height.saturating_sub(sent.len() as u16);
        for (y, row) in (inner.bottom()..).zip(&sent) {
            put_row(buffer, whole, y, &cx.theme, row);
        }
        self.editor.draw(buffer, inner, &cx.theme, focus);
    }
}
