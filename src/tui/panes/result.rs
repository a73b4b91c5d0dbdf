//! A call's answer, or the state of a connection that is not up.

use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::answer_text;
use super::lens::{Lens, Shape};
use super::text::TextPane;
use crate::app::jq;
use crate::cost::Pricing;
use crate::protocol::task::TaskStatus;
use crate::render::rows::Row;
use crate::render::{Role, result, text};
use crate::session::{Call, CallId};
use crate::tui::actions::Action;
use crate::tui::context::{Context, View};
use crate::tui::effect::{Effect, Effects, Input, TerminalRequest};
use crate::tui::keymap::Letters;
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::open_with;
use crate::tui::widgets::Direction;
use crate::tui::widgets::paint::{Border, Focus, put_row, spinner, width_of};
use crate::tui::widgets::picture::{Images, Picture};
use crate::tui::widgets::text_field::TextField;

pub(crate) enum Shown {
    Call(Arc<Call>),
    /// The latest connection, which has failed or is not up yet.
    Connection,
}

#[derive(PartialEq)]
enum Subject {
    Call(CallId, View),
    /// Whether it has a filter.
    Lens(CallId, Shape, bool),
    Connection(usize),
}

#[derive(Clone, PartialEq)]
enum Version {
    Call {
        changes: u64,
        tokens: Option<usize>,
        findings: usize,
        pricing: Pricing,
    },
    Lens(Option<String>, usize),
    Connection {
        stderr_lines: usize,
        is_closed: bool,
        letters: Letters,
        awaited: Option<&'static str>,
    },
}

#[derive(Default)]
pub(crate) struct ResultPane {
    text: TextPane<Subject, Version>,
    pub picture: Picture,
    lens: Lens,
    /// The call that the lens was last used on, and the tool that it is kept for.
    lensed: Option<(CallId, String)>,
    /// The jq filter while it is being typed, and what is wrong with it.
    typing: Option<(TextField, Option<String>)>,
}

impl ResultPane {
    /// The actions on an answer that has the focus.
    pub(crate) fn offer(&self, cx: &Context, offers: &mut Offers) {
        let pager = self.pager();
        if pager.is_on_value() && self.has_data_paths(cx) {
            offers.add(&[Action::CopyPath]);
        }
        if pager.is_on_value() && cx.source.is_live() {
            offers.add(&[Action::OpenWith]);
        }
        if pager.doc.table.is_some() {
            offers.add(&[Action::ColumnLeft, Action::ColumnRight]);
        }
        for action in [Action::Table, Action::Jq, Action::Fields] {
            offers.add_with(action, Hint::shown_if(pager.is_on_value()));
        }
    }

    /// Whether the lines' paths are those that a test would use.
    fn has_data_paths(&self, cx: &Context) -> bool {
        self.lens.filter.is_none() && (cx.view == View::Result || self.lens.is_on())
    }

    pub(crate) fn perform(&mut self, action: Action, cx: &Context) -> Option<Effects> {
        match action {
            Action::Table if !matches!(self.lens.shape, Shape::Table(_)) => {
                self.lens.shape = Shape::Table(
                    self.pager()
                        .current_value()
                        .map(|(path, _)| path)
                        .unwrap_or_default(),
                );
            }
            Action::Fields if self.lens.shape != Shape::Fields => self.lens.shape = Shape::Fields,
            Action::Back if self.lens.shape == Shape::Tree => _ = self.lens.filter.take()?,
            Action::Table | Action::Fields | Action::Back => self.lens.shape = Shape::Tree,
            Action::View => {
                self.lens = Lens::default();
                return None;
            }
            Action::Jq => {
                self.typing = Some((
                    TextField::new(self.lens.filter.get_or_insert_default()),
                    None,
                ));
            }
            Action::ColumnRight => self.pager_mut().columns.cursor += 1,
            Action::ColumnLeft => {
                self.pager_mut().columns.cursor = self.pager().columns.cursor.saturating_sub(1);
            }
            Action::OpenWith => {
                let (path, json) = self.pager().current_value()?;
                return Some(vec![open_with::menu(&path, &json, cx)]);
            }
            Action::CopyPath => {
                let path = text::safe(&self.pager().current_value()?.0.to_string()).into_owned();
                return Some(vec![
                    Effect::Copy(path.clone()),
                    Effect::tell(format!("Copied: {path}")),
                ]);
            }
            Action::Copy => {
                let (path, json) = self
                    .pager()
                    .current_value()
                    .filter(|(path, _)| !path.0.is_empty() || self.lens.is_on())?;
                let copied = serde_json::from_str::<String>(&json)
                    .map_or(json.into_owned(), |words| text::safe(&words).into_owned());
                let done = Effect::tell(format!("Copied {path}, {}.", text::size(copied.len())));
                return Some(vec![Effect::Copy(copied), done]);
            }
            _ => return None,
        }
        Some(Vec::new())
    }

    /// While a jq filter is being typed: what is wrong with it, or else an example.
    pub(crate) fn jq_note(&self) -> Option<&str> {
        Some(
            self.typing
                .as_ref()?
                .1
                .as_deref()
                .unwrap_or("such as .orders[] | select(.total > 100) | {id, total}"),
        )
    }

    pub(crate) fn type_jq(&mut self, input: Input) {
        let Some((field, problem)) = &mut self.typing else {
            return;
        };
        match input {
            Input::Key(key) => match key.code {
                KeyCode::Esc => return (self.typing, self.lens.filter) = (None, None),
                KeyCode::Enter | KeyCode::Tab => {
                    self.lens.filter.take_if(|filter| filter.trim().is_empty());
                    return self.typing = None;
                }
                KeyCode::Down => return self.text.pager.scroll(1),
                KeyCode::Up => return self.text.pager.scroll(-1),
                _ => _ = field.input(key),
            },
            Input::Paste(pasted) => field.insert(&pasted.replace(['\r', '\n'], " ")),
            _ => return,
        }
        let filter = field.text();
        *problem = if filter.trim().is_empty() {
            None
        } else {
            jq::problem(&filter)
        };
        if problem.is_none() {
            self.lens.filter = Some(filter);
            self.text.pager.jump(Direction::Backward);
        }
    }

    /// Gives the area that is left.
    fn draw_filter(&mut self, buffer: &mut Buffer, area: Rect, cx: &Context) -> Rect {
        let Some(filter) = &self.lens.filter else {
            return area;
        };
        let typed = if self.typing.is_some() {
            String::new()
        } else {
            filter.clone()
        };
        put_row(
            buffer,
            area,
            area.y,
            &cx.theme,
            &vec![(Role::Accent, " jq › ".into()), (Role::Plain, typed)],
        );
        if let Some((field, _)) = &mut self.typing {
            field.draw(
                buffer,
                Rect {
                    x: area.x + 6,
                    height: 1,
                    ..area
                }
                .intersection(area),
                Focus::Here,
            );
        }
        Rect {
            y: area.y + 1,
            ..area
        }
        .intersection(area)
    }

    pub(crate) fn pager(&self) -> &crate::tui::widgets::pager::Pager {
        &self.text.pager
    }

    pub(crate) fn pager_mut(&mut self) -> &mut crate::tui::widgets::pager::Pager {
        &mut self.text.pager
    }

    pub(crate) fn update(
        &mut self,
        shown: Option<&Shown>,
        letters: Letters,
        cx: &Context,
    ) -> Effects {
        self.picture.wanted = None;
        match (shown, cx.session().connection()) {
            (Some(Shown::Call(call)), _) => self.show_call(call, cx),
            (Some(Shown::Connection), Some(connection)) => {
                let version = Version::Connection {
                    stderr_lines: connection.stderr.count,
                    is_closed: connection.closed.is_some(),
                    letters,
                    awaited: cx.source.client().and_then(crate::client::Client::awaited),
                };
                let subject = Subject::Connection(cx.session().connections.len());
                self.text.show(subject, version, 0, || {
                    answer_text::of_connection(connection, letters, cx)
                });
            }
            _ => {}
        }
        let must_ask = self.picture.wanted.is_some() && matches!(cx.images, Images::NotAsked);
        must_ask
            .then_some(Effect::Terminal(TerminalRequest::AskAboutImages))
            .into_iter()
            .collect()
    }

    fn show_call(&mut self, call: &Arc<Call>, cx: &Context) {
        let facts = cx.analysis.facts.get(&call.id);
        match self
            .lensed
            .replace((call.id, call.request.subject().to_owned()))
        {
            Some((_, subject)) if subject != call.request.subject() => {
                (self.lens, self.typing) = (Lens::default(), None);
            }
            Some((id, _)) if id != call.id => self.lens.forget_data(),
            _ => {}
        }
        if let Some(answer) = call.answer().filter(|_| self.lens.is_on()) {
            let (lens, tokens) = (&self.lens, facts.map_or(0, |facts| facts.cost.tokens));
            // A filter may take any time, so it never runs while a key waits.
            let bytes = if lens.filter.is_some() {
                usize::MAX
            } else {
                answer.text().len()
            };
            let subject = Subject::Lens(call.id, lens.shape.clone(), lens.filter.is_some());
            return self.text.show(
                subject,
                Version::Lens(lens.filter.clone(), tokens),
                bytes,
                || lens.write(call.clone(), tokens, cx.setup.pricing.family),
            );
        }
        let version = Version::Call {
            changes: call.changes,
            tokens: facts.map(|facts| facts.cost.tokens),
            findings: answer_text::findings_on(call, cx).count(),
            pricing: cx.setup.pricing,
        };
        let calls = [Some(call), answer_text::compared_with(call, cx)];
        let bytes = calls
            .into_iter()
            .filter_map(|call| call?.answer())
            .map(|answer| answer.text().len())
            .sum();
        self.text
            .show(Subject::Call(call.id, cx.view), version, bytes, || {
                answer_text::of_call(call.clone(), cx)
            });
        if cx.view == View::Result
            && call.answer().is_some()
            && facts.is_some_and(|facts| facts.has_image)
        {
            self.picture.wanted = Some(call.clone());
        }
    }

    pub(crate) fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        shown: &Shown,
        focus: Focus,
        cx: &Context,
    ) {
        let (title, mut aside) = match shown {
            Shown::Call(call) => (call_title(call, cx), views(call, cx)),
            Shown::Connection
                if cx
                    .session()
                    .connection()
                    .is_some_and(|connection| connection.closed.is_some()) =>
            {
                (vec![(Role::Bad, "✗ not connected".into())], Row::new())
            }
            Shown::Connection => (
                vec![(
                    Role::Warn,
                    format!("{} connecting", spinner(cx.source.now())),
                )],
                Row::new(),
            ),
        };
        if width_of(&title) + width_of(&aside) + 7 > area.width.into() {
            aside.retain(|(role, _)| *role == Role::Accent);
        }
        match self.lens.shape {
            Shape::Tree => {}
            Shape::Table(_) => aside = vec![(Role::Accent, "[table]".into())],
            Shape::Fields => aside = vec![(Role::Accent, "[tokens by field]".into())],
        }
        let has_path = focus == Focus::Here && self.has_data_paths(cx);
        let path = has_path.then(|| self.pager().current_value()).flatten();
        let foot = path
            .map(|(path, _)| {
                (
                    Role::Key,
                    text::cut_middle(&path.to_string(), usize::from(area.width) / 2),
                )
            })
            .into_iter()
            .collect();
        let inner = Border {
            title,
            aside,
            foot,
            focus,
        }
        .draw(buffer, area, &cx.theme);
        let inner = self.draw_filter(buffer, inner, cx);
        let pager = &mut self.text.pager;
        let can_show_images = cx.theme.has_colour || matches!(cx.images, Images::Protocol(_));
        let text = if can_show_images {
            self.picture
                .make_room(inner, pager.rows_up_to(inner.width, inner.height))
        } else {
            inner
        };
        pager.draw(buffer, text, &cx.theme, focus);
        Border::corner(buffer, area, &cx.theme, pager.position());
    }
}

fn call_title(call: &Call, cx: &Context) -> Row {
    let took = (
        Role::Dim,
        format!("  {}", text::duration(call.took(cx.source.now()))),
    );
    let Some(outcome) = call.outcome() else {
        let state = call.task.as_ref().map_or("running".into(), |task| {
            format!("task {}", task.state.status)
        });
        return vec![
            (
                Role::Accent,
                format!("{} {state}", spinner(cx.source.now())),
            ),
            took,
        ];
    };
    let facts = cx
        .analysis
        .facts
        .get(&call.id)
        .filter(|_| call.answer().is_some());
    let mut title = vec![(result::role_of(outcome), outcome.label().clone())];
    if call.late.is_some() {
        title.push((Role::Warn, " in time".into()));
    } else if call
        .task
        .as_ref()
        .is_some_and(|task| task.state.status == TaskStatus::Expired)
    {
        title.push((Role::Bad, ", the task expired".into()));
    } else if facts.is_some_and(|facts| facts.is_off_schema) {
        title.push((Role::Bad, ", ✗ off its schema".into()));
    }
    if cx
        .source
        .live()
        .is_some_and(|live| live.awaited_save.is_some())
    {
        title.push((Role::Warn, ", before the save".into()));
    } else if cx.source.is_live() && call.connection + 1 < cx.session().connections.len() {
        title.push((Role::Warn, ", before the restart".into()));
    }
    title.push(took);
    title.extend(facts.map(|facts| (Role::Plain, format!("  {}", result::price(&facts.cost)))));
    title
}

fn views(call: &Call, cx: &Context) -> Row {
    let label = |(view, name): (View, &str)| {
        if view == cx.view {
            (Role::Accent, format!("[{name}]"))
        } else {
            (Role::Dim, format!(" {name} "))
        }
    };
    let views = [
        (View::Result, "result"),
        (View::Model, "model"),
        (View::Raw, "raw"),
    ];
    if call.answer().is_some() {
        views.map(label).into()
    } else {
        Row::new()
    }
}
