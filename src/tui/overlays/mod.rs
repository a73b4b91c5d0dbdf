//! What opens over a tab: menus, prompts and pages.

pub(crate) mod calls;
pub(crate) mod confirm;
pub(crate) mod dialogs;
pub(crate) mod find;
pub(crate) mod keep;
pub(crate) mod menu;
pub(crate) mod open_with;
pub(crate) mod page;
pub(crate) mod picker;
pub(crate) mod prompt;
pub(crate) mod save;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::{Clear, Widget};

use super::widgets::paint::{Border, Focus, put_row};
use super::widgets::text_field::TextField;
use crate::render::{Role, Theme};

const WIDEST: u16 = 100;
const PAGE_ROWS: isize = 10;

fn width_within(area: Rect) -> u16 {
    area.width.min(WIDEST)
}

/// Clears a box for this many lines and draws its border. Gives the box and what is inside it.
fn frame(
    buffer: &mut Buffer,
    within: Rect,
    title: &str,
    lines: u16,
    theme: &Theme,
) -> (Rect, Rect) {
    let area = within.centered(
        Constraint::Length(width_within(within)),
        Constraint::Length(lines + 2),
    );
    Clear.render(area, buffer);
    buffer.set_style(area, theme.background());
    let border = Border {
        title: vec![(Role::Accent, title.to_owned())],
        focus: Focus::Here,
        ..Border::default()
    };
    (area, border.draw(buffer, area, theme))
}

fn draw_line(buffer: &mut Buffer, area: Rect, line: &mut TextField, theme: &Theme) {
    put_row(
        buffer,
        area,
        area.y,
        theme,
        &vec![(Role::Accent, " › ".into())],
    );
    line.draw(
        buffer,
        Rect {
            x: area.x + 3,
            width: area.width.saturating_sub(4),
            ..area
        }
        .intersection(area),
        Focus::Here,
    );
}

/// How far a key that is not a letter scrolls.
fn scrolled_by(key: KeyEvent) -> Option<isize> {
    match key.code {
        KeyCode::Down | KeyCode::Tab => Some(1),
        KeyCode::Up | KeyCode::BackTab => Some(-1),
        KeyCode::PageDown => Some(PAGE_ROWS),
        KeyCode::PageUp => Some(-PAGE_ROWS),
        _ => None,
    }
}

fn letter_of(key: KeyEvent) -> Option<char> {
    key.code
        .as_char()
        .filter(|_| !key.modifiers.contains(KeyModifiers::CONTROL))
}
