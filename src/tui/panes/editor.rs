//! What a tool's form and a question's form share: moving between fields, suggestions, and checking before sending.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::Value;

use crate::protocol::json::{each, plain};
use crate::protocol::{Entry, Request};
use crate::render::{Role, Theme};
use crate::schema::form::{Node, Part};
use crate::secrets::placeholder::first_missing;
use crate::session::{CallId, leads};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Fill, Input, TerminalRequest};
use crate::tui::job::Job;
use crate::tui::keymap::Letters;
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::menu::{Choice, Menu};
use crate::tui::widgets::Direction;
use crate::tui::widgets::form::FormView;
use crate::tui::widgets::paint::Focus;

#[derive(Clone, PartialEq)]
struct SeenKey {
    field: String,
    version: u64,
}

/// A request for completions that has not been answered yet.
struct Completion {
    request: Request,
    /// Its call has at least this id.
    first_call: CallId,
    path: Vec<String>,
}

pub(crate) struct Editor {
    pub form: FormView,
    /// A field's name, and the values that earlier results held under it.
    seen: (String, Vec<String>),
    seen_job: Job<SeenKey, Vec<String>>,
    completion: Option<Completion>,
}

impl Editor {
    pub(crate) fn new(form: FormView) -> Self {
        Self {
            form,
            seen: Default::default(),
            seen_job: Job::default(),
            completion: None,
        }
    }

    pub(crate) fn letters(&self) -> Letters {
        match (self.form.is_on_text(), self.form.takes_letters()) {
            (true, _) => Letters::Text,
            (false, true) => Letters::Choice,
            (false, false) => Letters::Commands,
        }
    }

    /// The name of the field that has the cursor; an item goes by its list's.
    fn field_name(&self) -> Option<&String> {
        self.form
            .row()?
            .path
            .iter()
            .rfind(|part| *part != "-" && part.parse::<usize>().is_err())
    }

    fn seen_values(&self) -> &[String] {
        let takes_text = self.form.node().is_some_and(Node::is_typed);
        if takes_text && self.field_name() == Some(&self.seen.0) {
            &self.seen.1
        } else {
            &[]
        }
    }

    fn schema_values(&self) -> Vec<String> {
        let Some(node) = self.form.node().filter(|node| !node.is_container()) else {
            return Vec::new();
        };
        let (field, choices) = (node.field(), node.field().choices());
        let examples = each(&field.schema["examples"]).chain(
            field
                .default()
                .filter(|it| choices.is_empty() && !it.is_null()),
        );
        choices
            .iter()
            .map(|choice| &choice.value)
            .chain(examples)
            .map(|value| plain(value).into_owned())
            .collect()
    }

    /// For the editor that has the focus.
    pub(crate) fn update(&mut self, cx: &Context) -> Effects {
        let session = cx.session();
        if let Some((key, values)) = self.seen_job.take() {
            self.seen = (key.field, values);
        }
        if let Some(field) = self.field_name().cloned() {
            self.seen_job.want(
                SeenKey {
                    field: field.clone(),
                    version: session.version,
                },
                || {
                    let recent = leads::recent(session);
                    move || leads::offered_for(&recent, &field)
                },
            );
        }
        let Some(waiting) = &self.completion else {
            return Vec::new();
        };
        let call = session
            .calls
            .iter()
            .skip(waiting.first_call)
            .find(|call| *call.request == waiting.request);
        let Some(call) = call.filter(|call| call.outcome().is_some()) else {
            return Vec::new();
        };
        let is_wanted =
            !cx.has_overlay && self.form.row().is_some_and(|row| row.path == waiting.path);
        self.completion = None;
        let values = call
            .answer()
            .into_iter()
            .flat_map(|answer| each(&answer.value()["completion"]["values"]));
        if is_wanted {
            vec![self.suggestions(values.map(|value| plain(value).into_owned()).collect())]
        } else {
            Vec::new()
        }
    }

    /// `completable` is the entry whose arguments the server can complete.
    pub(crate) fn offer(&self, completable: Option<&Entry>, offers: &mut Offers) {
        let form = &self.form;
        offers.add(&[Action::EditJson, Action::Editor]);
        if !form.is_json {
            offers.add(&[Action::NextField, Action::PreviousField]);
        }
        // Until then, its key moves the cursor as in a shell.
        if form.is_json || form.was_refused {
            offers.add(&[Action::ForceSend]);
        }
        if form.is_on_text() {
            offers.add(&[Action::BreakLine]);
        }
        if form.row().is_some_and(|row| row.part != Part::Add) {
            offers.add(&[Action::SetNull]);
            offers.add_with(
                Action::Unset,
                Hint::shown_if(form.node().is_some_and(Node::has_value)),
            );
            if self.field_name().is_some()
                && (completable.is_some()
                    || !self.seen_values().is_empty()
                    || !self.schema_values().is_empty())
            {
                offers.add_with(Action::Suggest, Hint::shown_if(form.is_on_text()));
            }
        }
    }

    /// None if the action is not the editor's, as when Tab leaves the last field.
    pub(crate) fn perform(
        &mut self,
        action: Action,
        key: KeyEvent,
        completable: Option<&Entry>,
        cx: &Context,
    ) -> Option<Effects> {
        match action {
            Action::SetNull => self.form.set_null(),
            Action::Unset => self.form.unset(),
            Action::EditJson => self.form.toggle_json(),
            Action::Back if self.form.is_json => self.form.toggle_json(),
            Action::BreakLine => self.form.break_line(),
            Action::Editor => {
                return Some(vec![Effect::Terminal(TerminalRequest::Edit(
                    self.form.json_text(),
                ))]);
            }
            Action::Suggest => return Some(vec![self.suggest(completable, cx)]),
            Action::NextField | Action::PreviousField => {
                let direction = if action == Action::NextField {
                    Direction::Forward
                } else {
                    Direction::Backward
                };
                if matches!(key.code, KeyCode::Down | KeyCode::Up) {
                    self.form.step_line(direction);
                } else if !self.form.step(direction) {
                    return None;
                }
            }
            _ => return None,
        }
        Some(Vec::new())
    }

    fn suggest(&mut self, completable: Option<&Entry>, cx: &Context) -> Effect {
        let (Some(entry), Some(name), Some(row)) =
            (completable, self.field_name(), self.form.row())
        else {
            return self.suggestions(Vec::new());
        };
        let request = entry.completion(
            name,
            &self.form.node().map(Node::text).unwrap_or_default(),
            self.form.value(),
        );
        self.completion = Some(Completion {
            request: request.clone(),
            first_call: cx.session().calls.len(),
            path: row.path.clone(),
        });
        Effect::Complete(request)
    }

    fn suggestions(&self, mut values: Vec<String>) -> Effect {
        values.extend(
            self.seen_values()
                .iter()
                .cloned()
                .chain(self.schema_values()),
        );
        let mut known = std::collections::HashSet::new();
        values.retain(|value| known.insert(value.clone()));
        if values.is_empty() {
            return Effect::tell("The server has nothing to suggest.");
        }
        let (title, choices) = (
            self.field_name().cloned().unwrap_or_default(),
            values.iter().map(Choice::plain).collect(),
        );
        Effect::open(Menu::new(title, choices, move |index, _| {
            vec![Effect::Fill(Fill::Field(values[index].clone()))]
        }))
    }

    pub(crate) fn handle(&mut self, input: Input) {
        match input {
            Input::Key(key) => self.form.input(key),
            Input::Paste(text) => self.form.insert(&text),
            Input::Click(point) => self.form.click(point.y),
            Input::Scroll(_, rows) => {
                self.form.step(if rows > 0 {
                    Direction::Forward
                } else {
                    Direction::Backward
                });
            }
            Input::Fill(Fill::Field(text)) => self.form.fill(&text),
            Input::Fill(Fill::Values(values)) => self.form.load(&values),
            Input::Fill(Fill::Json(text)) => self.form.set_json(&text),
        }
    }

    /// Gives the values to `send`, unless the user must mend something first. `action` may be the one that forces it.
    pub(crate) fn submit(
        &mut self,
        action: Action,
        cx: &Context,
        send: impl FnOnce(Value) -> Effects,
    ) -> Effects {
        let (values, is_forced) = (self.form.value(), action == Action::ForceSend);
        // What does not parse cannot be sent even on purpose.
        let is_parsed = self.form.is_parsed();
        let text = values.to_string();
        let missing = || {
            first_missing(&text)
                .map(|name| format!("a value is only the placeholder for the secret {name}"))
        };
        let Some(why) = (!is_forced || !is_parsed)
            .then(|| self.form.refusal().or_else(missing))
            .flatten()
        else {
            self.form.was_refused &= is_forced;
            return [Effect::Spell(self.form.spellings())]
                .into_iter()
                .chain(send(values))
                .collect();
        };
        self.form.was_refused = true;
        let anyway = if is_parsed {
            format!("{} sends it anyway: ", cx.keymap.key(Action::ForceSend))
        } else {
            String::new()
        };
        vec![Effect::Notify(
            Role::Bad,
            format!("✗ not sent; {anyway}{why}"),
        )]
    }

    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme, focus: Focus) {
        let seen = if focus == Focus::Here {
            self.seen_values().iter().take(20).cloned().collect()
        } else {
            Vec::new()
        };
        self.form.draw(buffer, area, theme, focus, &seen);
    }
}
