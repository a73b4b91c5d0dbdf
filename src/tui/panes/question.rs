//! A server's question, and the form that answers it.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::editor::Editor;
use crate::app::engine::answers::{self, Asked};
use crate::client::Refusal;
use crate::render::{Role, result};
use crate::session::Question;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Input, Location};
use crate::tui::keymap::Letters;
use crate::tui::offers::Offers;
use crate::tui::overlays::confirm::Confirm;
use crate::tui::widgets::form::FormView;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::paint::{Border, Focus};

pub(crate) struct QuestionPane {
    pub question: Question,
    pub editor: Editor,
    pub text: Pager,
    /// It has been drawn with the focus, so the user has seen what Enter would answer.
    pub is_seen: bool,
    can_go_to_model: bool,
}

impl QuestionPane {
    pub(crate) fn open(question: &Question, cx: &Context) -> Self {
        let mut form = FormView::new(answers::schema_of(question));
        match cx.typed.answers.get(&question.id) {
            Some(begun) => form.restore(begun),
            None => form.fill_defaults(),
        }
        Self {
            question: question.clone(),
            editor: Editor::new(form),
            text: Pager::of(result::question(question)),
            is_seen: false,
            can_go_to_model: cx.setup.llm.is_some()
                && matches!(answers::asked(question), Asked::Sample),
        }
    }

    pub(crate) fn close(self) -> Effect {
        Effect::KeepAnswer(self.question.id, self.editor.form.state())
    }

    pub(crate) fn offer(&self, offers: &mut Offers) {
        self.editor.offer(None, offers);
        offers.add(&[Action::Decline, Action::Dismiss]);
        if self.can_go_to_model {
            offers.add(&[Action::Sample]);
        }
        if !self.editor.form.is_json {
            offers.add(&[Action::Answer]);
        }
    }

    pub(crate) fn perform(
        &mut self,
        action: Action,
        key: KeyEvent,
        cx: &Context,
    ) -> Option<Effects> {
        let question = &self.question;
        // Not back to the form, where one Enter too many would send the call again.
        let then_show_result = |effect: Effect| vec![effect, Effect::Show(Location::Result)];
        match action {
            Action::Answer | Action::ForceSend if !self.is_seen => Some(Vec::new()),
            Action::Answer | Action::ForceSend => Some(self.editor.submit(action, cx, |values| {
                let accept = then_show_result(Effect::Answer(
                    question.id,
                    answers::accepting(question, values),
                ));
                match answers::asked(question) {
                    Asked::Visit(address) => vec![Effect::open(Confirm::visit(address, accept))],
                    Asked::Form | Asked::Sample => accept,
                }
            })),
            Action::Sample => {
                let handed = then_show_result(Effect::Post(crate::tui::effect::Message::Sample(
                    question.clone().into(),
                )));
                Some(vec![Effect::open(Confirm::new(
                    "Hand this to the model?",
                    result::question(question),
                    handed,
                ))])
            }
            Action::Decline => Some(then_show_result(Effect::Refuse(
                question.id,
                Refusal::Decline,
            ))),
            Action::Dismiss => Some(then_show_result(Effect::Refuse(
                question.id,
                Refusal::Cancel,
            ))),
            _ => self.editor.perform(action, key, None, cx),
        }
    }

    /// A key that was typed before the question showed was meant for something else.
    pub(crate) fn handle(&mut self, input: Input) {
        if self.is_seen || !matches!(input, Input::Key(_)) {
            self.editor.handle(input);
        }
    }

    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus, cx: &Context) {
        self.is_seen = focus == Focus::Here;
        let border = Border {
            title: vec![(
                Role::Warn,
                format!(
                    "? {} asks",
                    cx.session()
                        .server()
                        .map_or("the server", |server| server.name())
                ),
            )],
            aside: vec![(Role::Dim, self.question.method.clone())],
            foot: vec![
                (Role::Dim, "answers ".into()),
                (Role::Plain, self.editor.form.text()),
            ],
            focus,
        };
        let inner = border.draw(buffer, area, &cx.theme);
        let form_height = self
            .editor
            .form
            .height(inner.width)
            .min(inner.height * 2 / 3);
        let text = Rect {
            height: self
                .text
                .rows_up_to(inner.width, inner.height - form_height),
            ..inner
        };
        self.text.draw(buffer, text, &cx.theme, Focus::Elsewhere);
        let scrolls = cx
            .keymap
            .usable_key(Action::PageDown, Letters::Text)
            .unwrap_or_default();
        Border::corner(
            buffer,
            area,
            &cx.theme,
            self.text
                .position()
                .map(|place| format!("{scrolls} {place}")),
        );
        self.editor.draw(
            buffer,
            Rect {
                y: text.bottom(),
                ..inner
            }
            .intersection(inner),
            &cx.theme,
            focus,
        );
    }
}
