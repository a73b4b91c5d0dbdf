//! The end of a listed entry's line: its worst finding and its price.

use crate::protocol::{Entry, ListKind};
use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::render::{Role, findings};
use crate::tui::context::Context;
use crate::tui::panes::list::spread;
use crate::tui::widgets::paint::width_of;

/// Whether a tool reads, writes or destroys, as its annotations say.
pub(super) fn effect(tool: &Entry) -> (Role, String) {
    let (role, letter) = match (tool.hint("readOnlyHint"), tool.hint("destructiveHint")) {
        (Some(true), _) => (Role::Dim, "r"),
        (_, Some(true)) => (Role::Bad, "d"),
        (None, None) => (Role::Dim, "?"),
        _ => (Role::Warn, "w"),
    };
    (role, letter.into())
}

/// The bar takes only the room that the names leave. It is scaled to the largest entry of these `kinds`.
pub(super) fn price(entry: &Entry, kinds: &[ListKind], width: usize, cx: &Context) -> Row {
    let worst = cx
        .analysis
        .review
        .by_tool
        .get(&entry.key)
        .filter(|_| entry.kind == ListKind::Tools);
    let (role, flag) = match worst {
        _ if entry.problem.is_some() => (Role::Bad, "✗"),
        Some(severity) => findings::mark(*severity),
        None => (Role::Plain, " "),
    };
    let mut end = vec![(role, flag.to_owned())];
    if let Some((prices, tokens)) = cx.analysis.prices.as_ref().zip(cx.price_of(entry)) {
        let largest = kinds
            .iter()
            .map(|kind| prices.listings[*kind].largest)
            .max()
            .unwrap_or(0);
        let digits = count(largest).len() + 1;
        let longest_name = kinds
            .iter()
            .map(|kind| prices.listings[*kind].longest_name)
            .max()
            .unwrap_or(0);
        let room = width.saturating_sub(longest_name + digits + 6).min(10);
        end.extend((room >= 3).then(|| (Role::Bar, text::bar(tokens, largest, room))));
        end.push((Role::Plain, format!("{:>digits$}", count(tokens))));
    }
    end
}

/// Names and addresses differ at their ends, so the middle gives way.
pub(super) fn row(mark: (Role, &str), name: (Role, &str), end: Row, width: usize) -> Row {
    let cut = text::cut_middle(
        name.1,
        width.saturating_sub(width_of(&end) + mark.1.chars().count() + 1),
    );
    spread(vec![(mark.0, mark.1.into())], (name.0, &cut), end, width)
}
