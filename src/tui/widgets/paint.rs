//! Putting rows of styled text and titled borders into the buffer.

use crate::render::rows::Row;
use crate::render::text::{self};
use crate::render::{Doc, Role, Theme};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Scrollbar, ScrollbarState, Widget};

pub(crate) fn width_of(row: &[(Role, String)]) -> usize {
    row.iter()
        .map(|(_, text)| text::widest([text.as_str()], usize::MAX))
        .sum()
}

pub(crate) fn cut_row(row: Row, mut room: usize) -> Row {
    let cut = |(role, text): (Role, String)| {
        let text = text::cut(&text, room);
        room = if text.ends_with('…') && text::widest([text.as_str()], usize::MAX) + 1 >= room {
            0
        } else {
            room - text::widest([text.as_str()], room)
        };
        (role, text)
    };
    row.into_iter().map(cut).collect()
}

/// How often a spinner turns and a countdown counts.
pub(crate) const TICK: std::time::Duration = std::time::Duration::from_millis(100);

pub(crate) fn spinner(now: crate::event::Time) -> &'static str {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    FRAMES[(now.0.unsigned_abs() / TICK.as_micros() as u64) as usize % FRAMES.len()]
}

/// Whether what is being drawn has the keys.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Focus {
    Here,
    #[default]
    Elsewhere,
}

/// A border with texts set into it.
#[derive(Default)]
pub(crate) struct Border {
    pub title: Row,
    pub aside: Row,
    pub foot: Row,
    pub focus: Focus,
}

impl Border {
    /// Gives the area inside.
    pub(crate) fn draw(self, buffer: &mut Buffer, area: Rect, theme: &Theme) -> Rect {
        // The weight shows the focus where there is no colour.
        let (kind, role) = if self.focus == Focus::Here {
            (BorderType::Thick, Role::Bar)
        } else {
            (BorderType::Rounded, Role::Border)
        };
        let block = Block::bordered()
            .border_type(kind)
            .border_style(theme.style(role));
        let (inner, room) = (block.inner(area), usize::from(area.width).saturating_sub(4));
        block.render(area, buffer);
        let title = cut_row(self.title, room);
        let aside = Some(self.aside)
            .filter(|aside| width_of(aside) + width_of(&title) + 3 <= room)
            .unwrap_or_default();
        let right = area.right().saturating_sub(width_of(&aside) as u16 + 3);
        for (row, x, y) in [
            (title, area.x + 1, area.y),
            (aside, right, area.y),
            (
                cut_row(self.foot, room),
                area.x + 1,
                area.bottom().saturating_sub(1),
            ),
        ] {
            Self::set_in(buffer, Rect { x, y, ..area }.intersection(area), theme, row);
        }
        inner
    }

    fn set_in(buffer: &mut Buffer, area: Rect, theme: &Theme, row: Row) {
        if width_of(&row) > 0 {
            let row = [
                vec![(Role::Plain, " ".into())],
                row,
                vec![(Role::Plain, " ".into())],
            ]
            .concat();
            let cells = Rect {
                width: width_of(&row) as u16,
                height: 1,
                ..area
            }
            .intersection(area);
            ratatui::widgets::Clear.render(cells, buffer);
            buffer.set_style(cells, theme.background());
            put_row(buffer, area, area.y, theme, &row);
        }
    }

    /// A few words at the bottom right.
    pub(crate) fn corner(buffer: &mut Buffer, area: Rect, theme: &Theme, text: Option<String>) {
        let row: Row = text.into_iter().map(|text| (Role::Dim, text)).collect();
        let x = area.right().saturating_sub(width_of(&row) as u16 + 3);
        Self::set_in(
            buffer,
            Rect {
                x,
                y: area.bottom().saturating_sub(1),
                ..area
            }
            .intersection(area),
            theme,
            row,
        );
    }
}

/// On the border to the right of `inner`, where not all of `total` lines are in view.
pub(crate) fn scrollbar(
    buffer: &mut Buffer,
    inner: Rect,
    theme: &Theme,
    shown: std::ops::Range<usize>,
    total: usize,
) {
    let track = Rect {
        x: inner.right(),
        width: 1,
        ..inner
    }
    .intersection(buffer.area);
    if shown.len() < total && !track.is_empty() {
        let mut state = ScrollbarState::new(total - shown.len() + 1)
            .position(shown.start)
            .viewport_content_length(shown.len());
        let bar = Scrollbar::default()
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_style(theme.style(Role::Bar));
        ratatui::widgets::StatefulWidget::render(bar, track, buffer, &mut state);
    }
}

/// Wrapped to a width, and no longer than a limit.
pub(crate) fn wrapped(doc: &Doc, width: u16, limit: usize) -> Vec<Row> {
    let mut rows: Vec<Row> = (0..doc.len())
        .flat_map(|line| doc.rows(line, usize::from(width).saturating_sub(1).max(1), None))
        .take(limit + 1)
        .collect();
    for (_, end) in rows.iter_mut().filter_map(|row| row.last_mut()) {
        end.truncate(end.trim_end().len());
    }
    if rows.len() > limit {
        rows.truncate(limit);
        if let Some(last) = rows.last_mut() {
            last.push((Role::Dim, "…".into()));
        }
    }
    rows
}

pub(crate) fn put_row(buffer: &mut Buffer, area: Rect, y: u16, theme: &Theme, row: &Row) {
    if (area.top()..area.bottom()).contains(&y) {
        buffer.set_line(
            area.x,
            y,
            &row.iter()
                .map(|(role, text)| theme.span(*role, text))
                .collect::<Line<'_>>(),
            area.width,
        );
    }
}

/// A row at each end of a line. The left one gives way.
pub(crate) fn put_ends(buffer: &mut Buffer, line: Rect, theme: &Theme, left: Row, right: Row) {
    let width = usize::from(line.width).saturating_sub(2);
    let right = cut_row(right, width);
    let gap = if right.is_empty() { 0 } else { 2 };
    let from = |offset: usize| {
        Rect {
            x: line.x + 1 + offset as u16,
            ..line
        }
        .intersection(line)
    };
    put_row(
        buffer,
        from(0),
        line.y,
        theme,
        &cut_row(left, width.saturating_sub(width_of(&right) + gap)),
    );
    put_row(
        buffer,
        from(width - width_of(&right)),
        line.y,
        theme,
        &right,
    );
}
