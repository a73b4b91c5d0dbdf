//! Draws a list, and moves its selection.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::render::{Role, Theme};
use crate::tui::actions::Action;
use crate::tui::widgets::list::Selection;
use crate::tui::widgets::paint::{Border, Focus, cut_row, put_row, scrollbar, width_of};

/// The two ends of a line, with the name cut to make room for the second.
pub(crate) fn spread(start: Row, (role, name): (Role, &str), end: Row, width: usize) -> Row {
    let used = width_of(&start) + width_of(&end);
    [
        start,
        vec![(role, text::fit(name, width.saturating_sub(used)))],
        end,
    ]
    .concat()
}

/// False if it is not a list's action.
pub(crate) fn perform(selection: &mut Selection, action: Action) -> bool {
    selection.move_by(match action {
        Action::Down => 1,
        Action::Up => -1,
        Action::PageDown => selection.page(),
        Action::PageUp => -selection.page(),
        Action::Bottom => isize::MAX,
        Action::Top => isize::MIN,
        _ => return false,
    });
    true
}

/// `row_of` gives the line of the item at an index, for a width.
pub(crate) fn draw(
    buffer: &mut Buffer,
    area: Rect,
    theme: &Theme,
    mut border: Border,
    selection: &mut Selection,
    row_of: impl Fn(usize, usize) -> Row,
) {
    let focus = border.focus;
    if !selection.filter.is_empty() {
        border
            .title
            .push((Role::Accent, format!(" /{}", selection.filter)));
    }
    let inner = border.draw(buffer, area, theme);
    let (window, cursor) = (selection.window(inner), selection.index().unwrap_or(0));
    let place = (selection.len() > window.len())
        .then(|| format!("{}/{}", count(cursor + 1), count(selection.len())));
    Border::corner(buffer, area, theme, place);
    scrollbar(buffer, inner, theme, window.clone(), selection.len());
    let width = usize::from(inner.width).saturating_sub(2);
    for (y, index) in (inner.y..).zip(window) {
        let mut row = cut_row(row_of(index, width), width);
        row.insert(
            0,
            (Role::Accent, if index == cursor { "▸" } else { " " }.into()),
        );
        if index == cursor && focus == Focus::Here {
            row.push((Role::Plain, " ".repeat(width + 2 - width_of(&row))));
            for (role, _) in &mut row {
                *role = Role::Selected;
            }
        }
        put_row(buffer, inner, y, theme, &row);
    }
}
