//! A text editor for one value, on ratatui-textarea.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::Direction;
use super::paint::Focus;

/// The text area wraps all of its text after every key. Past this many bytes, only the part near the cursor is wrapped.
const LONG: usize = 16 << 10;
const SELECTED: Style = Style::new().add_modifier(Modifier::UNDERLINED.union(Modifier::BOLD));
/// No screen has more.
const MAX_ROWS: usize = 500;

#[derive(Default)]
pub(crate) struct TextField(TextArea<'static>);

/// The letter that a key types, if it types one. AltGr comes as Ctrl with Alt.
pub(crate) fn typed(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| {
        key.modifiers.contains(KeyModifiers::CONTROL) == key.modifiers.contains(KeyModifiers::ALT)
    })
}

impl TextField {
    /// With the cursor at the end.
    pub(crate) fn new(text: &str) -> Self {
        let mut area = TextArea::new(text.split('\n').map(str::to_owned).collect());
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::Glyph);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self(area)
    }

    /// What is typed next replaces the text, unless a key has moved the cursor first.
    pub(crate) fn selected(mut self) -> Self {
        if !self.0.is_empty() {
            self.0.set_selection_style(SELECTED);
            self.0.select_all();
        }
        self
    }

    pub(crate) fn deselect(&mut self) {
        self.0.cancel_selection();
    }

    pub(crate) fn masked(mut self) -> Self {
        self.0.set_mask_char('•');
        self
    }

    pub(crate) fn at_start(mut self) -> Self {
        self.0.move_cursor(CursorMove::Jump(0, 0));
        self
    }

    pub(crate) fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    /// True if the text changed.
    pub(crate) fn input(&mut self, key: KeyEvent) -> bool {
        if matches!(key.code, KeyCode::Right | KeyCode::End) {
            self.deselect();
        }
        match (typed(key), key.code) {
            (Some(letter), _) => self.0.insert_str(letter.to_string()),
            // As in a shell.
            (_, KeyCode::Char('u')) if key.modifiers == KeyModifiers::CONTROL => {
                self.0.delete_line_by_head()
            }
            (_, KeyCode::Char('z')) if key.modifiers == KeyModifiers::CONTROL => self.0.undo(),
            (_, KeyCode::Left | KeyCode::Right) if key.modifiers == KeyModifiers::ALT => {
                self.0.input(KeyEvent::new(key.code, KeyModifiers::CONTROL))
            }
            _ => self.0.input(key),
        }
    }

    /// Terminals paste a line break as a carriage return.
    pub(crate) fn insert(&mut self, text: &str) {
        self.0
            .insert_str(text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Moves a line up or down; false at the text's edge.
    pub(crate) fn change_line(&mut self, direction: Direction) -> bool {
        let is_down = direction == Direction::Forward;
        let line = self.0.cursor().0;
        let has_room = if is_down {
            line + 1 < self.0.lines().len()
        } else {
            line > 0
        };
        if has_room {
            self.deselect();
            self.0.move_cursor(if is_down {
                CursorMove::Down
            } else {
                CursorMove::Up
            });
        }
        has_room
    }

    pub(crate) fn height(&self, width: u16) -> usize {
        self.0
            .lines()
            .iter()
            .take(MAX_ROWS)
            .map(|line| {
                line[..line.floor_char_boundary(LONG)].width() / usize::from(width.max(1)) + 1
            })
            .sum()
    }

    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus) {
        self.0.set_cursor_style(if focus == Focus::Here {
            Style::new().add_modifier(Modifier::REVERSED)
        } else {
            Style::new()
        });
        let is_long = self.0.lines().iter().map(String::len).sum::<usize>() > LONG;
        let wrap = if is_long {
            WrapMode::None
        } else {
            WrapMode::Glyph
        };
        if self.0.wrap_mode() != wrap {
            self.0.set_wrap_mode(wrap);
        }
        if is_long {
            self.draw_near_cursor(buffer, area);
        } else {
            self.0.render(area, buffer);
        }
    }

    /// Draws a copy of the rows around the cursor, with the cursor in the middle unless the text ends there.
    fn draw_near_cursor(&self, buffer: &mut Buffer, area: Rect) {
        let (width, height) = (usize::from(area.width.max(1)), usize::from(area.height));
        let (lines, cursor) = (self.0.lines(), self.0.cursor());
        let part = |line: &str, skipped: usize, rows: usize| -> String {
            line.chars().skip(skipped).take(rows * width).collect()
        };
        let rows_above = (cursor.1 / width).min(height);
        let skipped = (cursor.1 / width - rows_above) * width;
        let above = &lines[cursor.0.saturating_sub(height - rows_above)..cursor.0];
        let mut shown: Vec<String> = above.iter().map(|line| part(line, 0, height)).collect();
        shown.push(part(&lines[cursor.0], skipped, rows_above + 1 + height / 2));
        let below = lines[cursor.0 + 1..].iter().take(height / 2);
        shown.extend(below.map(|line| part(line, 0, height)));

        let mut copy = Self::new(&shown.join("\n")).0;
        copy.set_cursor_style(self.0.cursor_style());
        if let Some(mask) = self.0.mask_char() {
            copy.set_mask_char(mask);
        }
        // A text area scrolls as little as it can, so showing the end first leaves room under the cursor.
        copy.render(area, &mut Buffer::empty(area));
        if self.0.is_selecting() {
            copy.set_style(SELECTED);
        }
        copy.move_cursor(CursorMove::Jump(
            above.len() as u16,
            (cursor.1 - skipped) as u16,
        ));
        copy.render(area, buffer);
    }
}
