//! Draws a whole frame.

use ratatui::Frame;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Constraint, Layout, Size};

use super::App;
use crate::protocol::text::is_invisible;
use crate::render::Role;
use crate::tui::chrome::footer::Footer;
use crate::tui::chrome::header;
use crate::tui::widgets::paint::{put_ends, put_row};

const SMALLEST: Size = Size::new(40, 12);
/// A cell with more bytes than this holds several emoji joined into one.
const PLAIN_CELL_BYTES: usize = 7;

/// Terminals disagree on the width of joined emoji, and leave parts of them behind when a line changes.
#[derive(Default)]
pub(super) struct EmojiLines {
    lines: Vec<(usize, Vec<Cell>)>,
    have_changed: bool,
}

impl EmojiLines {
    fn update(&mut self, buffer: &Buffer) {
        let all = buffer.content.chunks(buffer.area.width.into()).enumerate();
        let with_emoji = all.filter(|(_, line)| {
            line.iter()
                .any(|cell| cell.symbol().len() > PLAIN_CELL_BYTES)
        });
        let lines: Vec<_> = with_emoji.map(|(y, line)| (y, line.to_vec())).collect();
        self.have_changed |= !self.lines.is_empty() && self.lines != lines;
        self.lines = lines;
    }
}

/// Text fields draw their text as it is, and that text may have come from a server.
fn replace_invisible(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell
            .symbol()
            .contains(|letter: char| is_invisible(letter) || letter.is_control())
        {
            cell.set_symbol("\u{fffd}");
        }
    }
}

impl App {
    /// Whether the last frame may have left bits behind, so that the screen must be wiped and drawn again.
    pub(crate) fn take_wipe(&mut self) -> bool {
        std::mem::take(&mut self.emoji_lines.have_changed)
    }

    pub(crate) fn draw(&mut self, frame: &mut Frame<'_>) {
        let (whole, buffer, cx) = (frame.area(), frame.buffer_mut(), &self.cx);
        buffer.set_style(whole, cx.theme.background());
        if whole.width < SMALLEST.width || whole.height < SMALLEST.height {
            put_row(
                buffer,
                whole,
                whole.y,
                &cx.theme,
                &vec![(Role::Warn, "Window too small".into())],
            );
            return;
        }
        let state = self.tab_state();
        let (status_lines, line) = (
            self.status.lines(whole.width, &state, cx),
            Constraint::Length(1),
        );
        let [top, tab_bar, body, status, bottom] = whole.layout(&Layout::vertical([
            line,
            line,
            Constraint::Fill(1),
            Constraint::Length(status_lines.len() as u16),
            line,
        ]));
        let tallies = self.tabs.iter().flat_map(|tab| tab.headline(cx)).collect();
        header::draw(buffer, top, &state, tallies, cx);
        self.tab_bar.draw(
            buffer,
            tab_bar,
            self.tabs.iter().map(|tab| tab.badge(cx)).collect(),
            self.current,
            &cx.theme,
        );
        self.tabs[self.current].draw(buffer, body, cx);
        for (line, (left, right)) in status.rows().zip(status_lines) {
            put_ends(buffer, line, &cx.theme, left, right);
        }
        let footer = match &mut self.overlay {
            Some(overlay) => {
                overlay.draw(buffer, body, &cx.theme);
                Footer::fixed(overlay.hints())
            }
            None => Footer::of_tab(&state, &self.offers(), &cx.keymap),
        };
        footer.draw(buffer, bottom, &cx.theme);
        replace_invisible(buffer);
        self.emoji_lines.update(buffer);
        if self.overlay.is_none() {
            self.tabs[self.current].draw_picture(buffer, cx);
        }
    }
}
