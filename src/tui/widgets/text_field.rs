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
pub(crate) struct TextField {
    area: TextArea<'static>,
    held: HeldKeys,
}

/// The text area measures all of its text after every edit, so in a long text a run of keys reaches it as one edit.
#[derive(Default)]
struct HeldKeys {
    /// How many characters before the cursor were erased.
    erased: usize,
    typed: String,
}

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
        Self {
            area,
            held: HeldKeys::default(),
        }
    }

    /// What is typed next replaces the text, unless a key has moved the cursor first.
    pub(crate) fn selected(mut self) -> Self {
        if !self.area.is_empty() {
            self.area.set_selection_style(SELECTED);
            self.area.select_all();
        }
        self
    }

    pub(crate) fn deselect(&mut self) {
        self.area.cancel_selection();
    }

    pub(crate) fn masked(mut self) -> Self {
        self.area.set_mask_char('•');
        self
    }

    pub(crate) fn at_start(mut self) -> Self {
        self.area.move_cursor(CursorMove::Jump(0, 0));
        self
    }

    pub(crate) fn text(&self) -> String {
        let line = self.cursor_line();
        let mut lines: Vec<&str> = self.area.lines().iter().map(String::as_str).collect();
        lines[self.area.cursor().0] = &line;
        lines.join("\n")
    }

    fn is_long(&self) -> bool {
        self.area.lines().iter().map(String::len).sum::<usize>() > LONG
    }

    /// The cursor's line, with the held keys applied.
    fn cursor_line(&self) -> String {
        let cursor = self.area.cursor();
        let line = &self.area.lines()[cursor.0];
        let is_ascii = line.is_ascii();
        let offset = |column: usize| {
            if is_ascii {
                return column;
            }
            let mut letters = line.chars();
            if column > 0 {
                letters.nth(column - 1);
            }
            line.len() - letters.as_str().len()
        };
        let (before, after) = (
            &line[..offset(cursor.1 - self.held.erased)],
            &line[offset(cursor.1)..],
        );
        [before, &self.held.typed, after].concat()
    }

    /// False if the key is for the text area itself.
    fn hold(&mut self, key: KeyEvent) -> bool {
        const MOST_ERASED: usize = 64;
        if !self.is_long() || self.area.is_selecting() {
            return false;
        }
        if let Some(letter) = typed(key) {
            self.held.typed.push(letter);
            return true;
        }
        if key.code != KeyCode::Backspace || !key.modifiers.is_empty() {
            return false;
        }
        if self.held.typed.pop().is_some() {
            return true;
        }
        let can_erase = self.held.erased < self.area.cursor().1.min(MOST_ERASED);
        self.held.erased += usize::from(can_erase);
        can_erase
    }

    fn apply_held(&mut self) {
        let HeldKeys { erased, typed } = std::mem::take(&mut self.held);
        if erased > 0 {
            for _ in 0..erased {
                self.area.move_cursor(CursorMove::Back);
            }
            self.area.delete_str(erased);
        }
        if !typed.is_empty() {
            self.area.insert_str(typed);
        }
    }

    /// True if the text changed.
    pub(crate) fn input(&mut self, key: KeyEvent) -> bool {
        if self.hold(key) {
            return true;
        }
        self.apply_held();
        if matches!(key.code, KeyCode::Right | KeyCode::End) {
            self.deselect();
        }
        match (typed(key), key.code) {
            (Some(letter), _) => self.area.insert_str(letter.to_string()),
            // As in a shell.
            (_, KeyCode::Char('u')) if key.modifiers == KeyModifiers::CONTROL => {
                self.area.delete_line_by_head()
            }
            (_, KeyCode::Char('z')) if key.modifiers == KeyModifiers::CONTROL => self.area.undo(),
            (_, KeyCode::Left | KeyCode::Right) if key.modifiers == KeyModifiers::ALT => self
                .area
                .input(KeyEvent::new(key.code, KeyModifiers::CONTROL)),
            _ => self.area.input(key),
        }
    }

    /// Terminals paste a line break as a carriage return.
    pub(crate) fn insert(&mut self, text: &str) {
        self.apply_held();
        self.area
            .insert_str(text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Moves a line up or down; false at the text's edge.
    pub(crate) fn change_line(&mut self, direction: Direction) -> bool {
        self.apply_held();
        let is_down = direction == Direction::Forward;
        let line = self.area.cursor().0;
        let has_room = if is_down {
            line + 1 < self.area.lines().len()
        } else {
            line > 0
        };
        if has_room {
            self.deselect();
            self.area.move_cursor(if is_down {
                CursorMove::Down
            } else {
                CursorMove::Up
            });
        }
        has_room
    }

    pub(crate) fn height(&self, width: u16) -> usize {
        self.area
            .lines()
            .iter()
            .take(MAX_ROWS)
            .map(|line| {
                line[..line.floor_char_boundary(LONG)].width() / usize::from(width.max(1)) + 1
            })
            .sum()
    }

    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus) {
        self.area.set_cursor_style(if focus == Focus::Here {
            Style::new().add_modifier(Modifier::REVERSED)
        } else {
            Style::new()
        });
        let is_long = self.is_long();
        let wrap = if is_long {
            WrapMode::None
        } else {
            WrapMode::Glyph
        };
        if self.area.wrap_mode() != wrap {
            self.area.set_wrap_mode(wrap);
        }
        if is_long {
            self.draw_near_cursor(buffer, area);
        } else {
            self.area.render(area, buffer);
        }
    }

    /// Draws a copy of the rows around the cursor, with the cursor in the middle unless the text ends there.
    fn draw_near_cursor(&self, buffer: &mut Buffer, area: Rect) {
        let (width, height) = (usize::from(area.width.max(1)), usize::from(area.height));
        let (lines, cursor) = (self.area.lines(), self.area.cursor());
        let part = |line: &str, skipped: usize, rows: usize| -> String {
            // Counting bytes is much quicker than counting characters, where the two are the same.
            match line.get(skipped..).filter(|_| line.is_ascii()) {
                Some(rest) => rest.chars().take(rows * width).collect(),
                None => line.chars().skip(skipped).take(rows * width).collect(),
            }
        };
        let column = cursor.1 - self.held.erased + self.held.typed.chars().count();
        let rows_above = (column / width).min(height);
        let skipped = (column / width - rows_above) * width;
        let above = &lines[cursor.0.saturating_sub(height - rows_above)..cursor.0];
        let mut shown: Vec<String> = above.iter().map(|line| part(line, 0, height)).collect();
        shown.push(part(
            &self.cursor_line(),
            skipped,
            rows_above + 1 + height / 2,
        ));
        let below = lines[cursor.0 + 1..].iter().take(height / 2);
        shown.extend(below.map(|line| part(line, 0, height)));

        let mut copy = Self::new(&shown.join("\n")).area;
        copy.set_cursor_style(self.area.cursor_style());
        if let Some(mask) = self.area.mask_char() {
            copy.set_mask_char(mask);
        }
        // A text area scrolls as little as it can, so showing the end first leaves room under the cursor.
        copy.render(area, &mut Buffer::empty(area));
        if self.area.is_selecting() {
            copy.set_style(SELECTED);
        }
        copy.move_cursor(CursorMove::Jump(
            above.len() as u16,
            (column - skipped) as u16,
        ));
        copy.render(area, buffer);
    }
}
