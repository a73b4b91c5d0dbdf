//! A text to read, and a notice that stops the user's typing.

use crate::tui::job::Job;
use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{PAGE_ROWS, frame, letter_of, scrolled_by, width_within};
use crate::render::{Doc, Role, Theme};
use crate::tui::context::Context;
use crate::tui::effect::{Input, Outcome, Overlay};
use crate::tui::widgets::Direction;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::paint::{Border, Focus};

pub(crate) struct Page {
    title: String,
    pager: Pager,
    /// Keys go to the search.
    is_searching: bool,
    writing: Job<(), Doc>,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, doc: Doc) -> Self {
        Self {
            title: title.into(),
            pager: Pager::of(doc),
            is_searching: false,
            writing: Job::default(),
        }
    }

    /// Its text is written on another thread.
    pub(crate) fn later(title: &str, write: impl FnOnce(&mut Doc) + Send + 'static) -> Self {
        let mut page = Self::new(title, Doc::of(Role::Dim, "…"));
        page.writing.want((), || {
            move || {
                let mut doc = Doc::default();
                write(&mut doc);
                doc
            }
        });
        page
    }

    fn search(&mut self, key: KeyEvent) {
        let mut query = self.pager.query.clone();
        match (key.code, letter_of(key)) {
            (_, Some(letter)) => query.push(letter),
            (KeyCode::Backspace, _) => self.is_searching = query.pop().is_some(),
            (KeyCode::Esc, _) => (self.is_searching, query) = (false, String::new()),
            _ => self.is_searching = false,
        }
        self.pager.search(query);
    }
}

impl Overlay for Page {
    fn hints(&self) -> &'static [(&'static str, &'static str)] {
        match (self.is_searching, self.pager.matches) {
            (true, _) => &[("enter", "keep"), ("esc", "clear")],
            (false, 0) => &[("↑↓", "scroll"), ("/", "find"), ("esc", "close")],
            (false, _) => &[("↑↓", "scroll"), ("n", "next match"), ("esc", "close")],
        }
    }

    fn update(&mut self, _: &Context) -> Outcome {
        if let Some(((), doc)) = self.writing.take() {
            self.pager = Pager::of(doc);
        }
        Outcome::StillOpen
    }

    fn handle(&mut self, input: Input, _: &Context) -> Outcome {
        match input {
            Input::Scroll(_, rows) => self.pager.scroll(rows),
            Input::Key(key) if self.is_searching => self.search(key),
            Input::Key(key) => match (key.code, letter_of(key)) {
                (_, Some('/')) => {
                    self.is_searching = true;
                    self.pager.search(String::new());
                }
                (_, Some('n')) if self.pager.matches > 0 => {
                    self.pager.next_match(Direction::Forward);
                }
                (_, Some('N')) => self.pager.next_match(Direction::Backward),
                (KeyCode::Esc | KeyCode::Enter, _) | (_, Some('q' | 'n' | 'y' | '?' | 'i')) => {
                    return Outcome::Closed(Vec::new());
                }
                (_, Some('j')) => self.pager.scroll(1),
                (_, Some('k')) => self.pager.scroll(-1),
                (_, Some(' ')) => self.pager.scroll(PAGE_ROWS),
                (_, Some('g')) => self.pager.jump(Direction::Backward),
                (_, Some('G')) => self.pager.jump(Direction::Forward),
                _ => self.pager.scroll(scrolled_by(key).unwrap_or(0)),
            },
            _ => {}
        }
        Outcome::StillOpen
    }

    fn draw(&mut self, buffer: &mut Buffer, within: Rect, theme: &Theme) {
        let lines = self
            .pager
            .rows_up_to(width_within(within).saturating_sub(2), within.height);
        let title = if self.is_searching || !self.pager.query.is_empty() {
            &format!(
                "{}  /{}  {}",
                self.title,
                self.pager.query,
                self.pager.found()
            )
        } else {
            &self.title
        };
        let (area, inner) = frame(buffer, within, title, lines, theme);
        self.pager.draw(buffer, inner, theme, Focus::Elsewhere);
        Border::corner(buffer, area, theme, self.pager.position());
    }
}

/// Swallows every key but Esc, so that what the user was typing goes nowhere.
pub(crate) struct Interruption(Page);

impl Interruption {
    pub(crate) fn new(title: &str) -> Self {
        Self(Page::new(title, Doc::of(Role::Plain, "Esc goes on.")))
    }
}

impl Overlay for Interruption {
    fn hints(&self) -> &'static [(&'static str, &'static str)] {
        &[("esc", "close")]
    }

    fn handle(&mut self, input: Input, _: &Context) -> Outcome {
        match input {
            Input::Key(key) if key.code == KeyCode::Esc => Outcome::Closed(Vec::new()),
            _ => Outcome::StillOpen,
        }
    }

    fn draw(&mut self, buffer: &mut Buffer, within: Rect, theme: &Theme) {
        self.0.draw(buffer, within, theme);
    }
}
