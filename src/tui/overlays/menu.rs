//! A list of choices that narrows as the user types.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{draw_line, frame, scrolled_by};
use crate::render::{Doc, Role, Theme, text};
use crate::tui::context::Context;
use crate::tui::effect::{Effects, Input, Outcome, Overlay};
use crate::tui::widgets::list::{Selection, ranked};
use crate::tui::widgets::paint::{put_row, wrapped};
use crate::tui::widgets::text_field::TextField;

const DETAIL_LINES: u16 = 3;
const MAX_ROWS: usize = 100;

#[derive(Clone)]
pub(crate) struct Choice {
    pub name: String,
    pub tag: String,
    pub detail: String,
}

impl Choice {
    pub(crate) fn new(
        name: impl Into<String>,
        tag: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            tag: tag.into(),
            detail: detail.into(),
        }
    }

    pub(crate) fn plain(name: impl Into<String>) -> Self {
        Self::new(name, "", "")
    }
}

type Choose = Box<dyn Fn(usize, &Context) -> Effects>;

pub(crate) struct Menu {
    title: String,
    filter: TextField,
    choices: Vec<Choice>,
    /// The indexes of the choices that fit the filter.
    shown: Vec<usize>,
    selection: Selection,
    choose: Choose,
    name_width: usize,
    tag_width: usize,
}

impl Menu {
    /// `choose` is given the index of the choice.
    pub(crate) fn new(
        title: impl Into<String>,
        choices: Vec<Choice>,
        choose: impl Fn(usize, &Context) -> Effects + 'static,
    ) -> Self {
        let mut menu = Self {
            title: title.into(),
            filter: TextField::new(""),
            name_width: text::widest(
                choices.iter().map(|choice| choice.name.as_str()),
                usize::MAX,
            ),
            tag_width: text::widest(choices.iter().map(|choice| choice.tag.as_str()), 16),
            choices,
            shown: Vec::new(),
            selection: Selection::default(),
            choose: Box::new(choose),
        };
        menu.narrow();
        menu
    }

    fn narrow(&mut self) {
        let query = self.filter.text();
        self.shown = ranked(
            &query,
            self.choices.iter().map(|choice| choice.name.as_str()),
        );
        for (index, choice) in self
            .choices
            .iter()
            .enumerate()
            .filter(|(_, choice)| !query.is_empty() && !choice.detail.is_empty())
        {
            if choice.detail.to_lowercase().contains(&query.to_lowercase())
                && !self.shown.contains(&index)
            {
                self.shown.push(index);
            }
        }
        self.selection.resize(self.shown.len(), Some(0));
    }

    fn chosen(&self, cx: &Context) -> Outcome {
        match self.selection.index() {
            Some(index) => Outcome::Closed((self.choose)(self.shown[index], cx)),
            None => Outcome::StillOpen,
        }
    }

    fn detail_lines(&self) -> u16 {
        if self.choices.iter().any(|choice| !choice.detail.is_empty()) {
            DETAIL_LINES
        } else {
            0
        }
    }

    fn draw_choices(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme) {
        let list = Rect {
            height: area.height.saturating_sub(self.detail_lines()).max(1),
            ..area
        }
        .intersection(area);
        let width = usize::from(area.width).saturating_sub(3);
        let widest_name = if self.detail_lines() > 0 {
            width * 2 / 5
        } else {
            width
        };
        let (names, tags) = (self.name_width.min(widest_name), self.tag_width);
        let room = width.saturating_sub(names + tags + 2);
        for (y, index) in (list.top()..list.bottom()).zip(self.selection.window(list)) {
            let (choice, is_selected) = (
                &self.choices[self.shown[index]],
                self.selection.index() == Some(index),
            );
            let role = |usual| if is_selected { Role::Selected } else { usual };
            // Commands and paths differ at their ends.
            let detail = if choice.detail.contains(['/', '\\']) {
                text::cut_middle(&choice.detail, room)
            } else {
                choice.detail.clone()
            };
            let row = vec![
                (
                    role(Role::Plain),
                    format!(
                        "{}{}  ",
                        if is_selected { "▸" } else { " " },
                        text::fit(&choice.name, names)
                    ),
                ),
                (role(Role::Key), text::fit(&choice.tag, tags)),
                (role(Role::Dim), format!("  {}", text::fit(&detail, room))),
            ];
            put_row(buffer, list, y, theme, &row);
        }
        let (detail, start) = match self.selection.index() {
            Some(index) => (
                self.choices[self.shown[index]].detail.as_str(),
                list.bottom() + 1,
            ),
            None => ("Nothing fits.", list.y),
        };
        let below = Rect {
            x: area.x + 1,
            width: area.width.saturating_sub(1),
            ..area
        };
        for (y, row) in (start..).zip(wrapped(&Doc::of(Role::Plain, detail), below.width, 2)) {
            put_row(buffer, below, y, theme, &row);
        }
    }
}

impl Overlay for Menu {
    fn hints(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("enter", "choose"),
            ("↑↓", "move"),
            ("type", "to filter"),
            ("esc", "close"),
        ]
    }

    fn handle(&mut self, input: Input, cx: &Context) -> Outcome {
        match input {
            Input::Key(key) => match (key.code, scrolled_by(key)) {
                (KeyCode::Esc, _) => return Outcome::Closed(Vec::new()),
                (KeyCode::Enter, _) => return self.chosen(cx),
                (_, Some(rows)) => self.selection.move_by(rows),
                _ if self.filter.input(key) => self.narrow(),
                _ => {}
            },
            Input::Paste(text) => {
                self.filter.insert(text.trim_end_matches(['\r', '\n']));
                self.narrow();
            }
            Input::Scroll(_, rows) => self.selection.move_by(rows),
            // A second click on a row chooses it.
            Input::Click(point) => match self.selection.index_at(point.y) {
                Some(index) if self.selection.index() == Some(index) => return self.chosen(cx),
                Some(index) => self.selection.select(index),
                None => {}
            },
            Input::Fill(_) => {}
        }
        Outcome::StillOpen
    }

    fn draw(&mut self, buffer: &mut Buffer, within: Rect, theme: &Theme) {
        let lines = 1 + self.choices.len().min(MAX_ROWS) as u16 + self.detail_lines();
        let (_, inner) = frame(buffer, within, &self.title, lines, theme);
        draw_line(
            buffer,
            Rect { height: 1, ..inner }.intersection(inner),
            &mut self.filter,
            theme,
        );
        self.draw_choices(
            buffer,
            Rect {
                y: inner.y + 1,
                ..inner
            }
            .intersection(inner),
            theme,
        );
    }
}
