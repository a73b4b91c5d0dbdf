//! The top line: the server, the state of its connection, and what it costs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::event::Cause;
use crate::os::{clock, files};
use crate::render::Role;
use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::tui::context::Context;
use crate::tui::source::Source;
use crate::tui::tabs::TabState;
use crate::tui::widgets::paint::{put_ends, spinner, width_of};

const WIDE: u16 = 110;

fn connection_state(source: &Source) -> (Role, String) {
    if let Some(playback) = source.playback() {
        let (at, length) = (playback.player.position(), playback.player.length());
        if let Some(host) = playback.live_host().filter(|_| at == length) {
            return (Role::Good, format!("● live, with {}", text::cut(host, 24)));
        }
        let sign = match playback.playing {
            _ if playback.is_reading => "… reading",
            Some(_) => "▶ playing",
            None => "■ recorded",
        };
        return (
            Role::Accent,
            if at == length {
                sign.into()
            } else {
                format!("{sign} {}/{}", count(at), count(length))
            },
        );
    }
    let Some(client) = source.client() else {
        return (Role::Dim, "no server".into());
    };
    match client.end() {
        _ if client.login.is_some() => (Role::Warn, "○ needs a login".into()),
        _ if source.is_unreachable() => (Role::Bad, "✗ unreachable".into()),
        _ if client.is_ready() => (Role::Good, "● connected".into()),
        Some(end) if end.cause == Cause::Exited => (Role::Bad, "✗ exited".into()),
        Some(_) => (Role::Bad, "✗ not connected".into()),
        None => (Role::Warn, format!("{} connecting", spinner(source.now()))),
    }
}

fn price(tab: &TabState, width: u16, cx: &Context) -> Row {
    let Some(prices) = cx
        .analysis
        .prices
        .as_ref()
        .filter(|prices| prices.totals.count > 0)
    else {
        return Row::new();
    };
    let total = tab.tokens.unwrap_or(prices.totals.total);
    let mut row = vec![
        (Role::Strong, text::tokens(total)),
        (
            Role::Dim,
            format!("  {}", text::share(total, cx.setup.pricing.window)),
        ),
    ];
    if width >= WIDE {
        row.push((Role::Dim, format!("  {}", cx.pricing_label())));
    }
    row
}

/// The files being watched, or the recording and the moment in it.
fn files_note(cx: &Context) -> Option<String> {
    if let Some(playback) = cx.source.playback() {
        return Some(format!(
            "  {}  {}",
            clock::local(cx.session().now, "%H:%M:%S"),
            files::short(&playback.player.path)
        ));
    }
    let watched = &cx.source.live()?.watched;
    Some(format!(
        "  watching {}",
        text::cut_middle(
            &files::short(watched.first()?),
            if watched.len() > 1 { 16 } else { 24 }
        )
    ))
}

pub(crate) fn draw(buffer: &mut Buffer, line: Rect, tab: &TabState, headlines: Row, cx: &Context) {
    let (server, note) = (cx.session().server(), files_note(cx));
    let transport = cx
        .session()
        .connection()
        .map(|connection| connection.peer.transport.name())
        .unwrap_or_default();
    let revision = server
        .and_then(|server| server.revision.as_ref())
        .map(|revision| format!("  {revision}"))
        .unwrap_or_default();
    // On a narrow terminal the files matter more, and `i` shows the rest.
    let way = if line.width >= WIDE || note.is_none() {
        format!("  {transport}{revision}  ")
    } else {
        "  ".into()
    };
    let (mut left, mut right) = (
        vec![(Role::Dim, way), connection_state(&cx.source)],
        price(tab, line.width, cx),
    );
    let caller = cx
        .source
        .live()
        .and_then(|live| live.engine.server.caller.as_ref());
    left.extend(caller.map(|name| (Role::Accent, format!(" as {}", text::cut(name, 16)))));
    left.extend(headlines);
    let title = server.map_or("mcploupe".into(), |server| {
        format!("{} {}", server.name(), server.version())
    });
    let room =
        |right: &Row| usize::from(line.width).saturating_sub(width_of(&left) + width_of(right) + 4);
    let wanted = title.len()
        + note
            .as_ref()
            .filter(|_| cx.source.is_live())
            .map_or(0, String::len);
    // The window's size gives way to the server's name and the watched path.
    if room(&right) < wanted
        && let Some((_, share)) = right.get_mut(1)
    {
        share.truncate(share.find(" of ").unwrap_or(share.len()));
    }
    let room = room(&right);
    left.insert(
        0,
        (
            Role::Strong,
            text::cut_middle(title.trim_end(), room.max(4)),
        ),
    );
    if let Some(note) = note.filter(|_| room > width_of(&left[..1]) + 8) {
        left.push((Role::Dim, note));
    }
    put_ends(buffer, line, &cx.theme, left, right);
}
