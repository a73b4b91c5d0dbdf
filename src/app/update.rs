//! `replay --update`: puts a replay's events in place of those that it replayed, and keeps everything else.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use super::work::replay::Replay;
use crate::event::{Event, Note, What};
use crate::protocol::ListKind;
use crate::recording::log::Log;
use crate::recording::reader::{Line, Reader};
use crate::recording::{file, format};
use crate::secrets::Secrets;
use crate::session::{CallId, Session};

/// What stays of the old file.
#[derive(Default)]
struct Kept {
    /// By the index of the new event that they go before.
    comments: HashMap<usize, Vec<String>>,
    /// What a recorder has added since the replay read the file, and the calls that it was still waiting for.
    later: Vec<Line>,
}

/// Where a call, and the connection that it was made on, begin among the new events.
#[derive(Clone, Copy)]
struct Place {
    call: usize,
    connection: usize,
}

fn is_opening(event: &Event) -> bool {
    matches!(&event.what, What::Note(note) if matches!(**note, Note::Opened(_)))
}

/// Whether the server's instructions, or a listing that the recording has, are no longer as recorded.
pub(crate) fn has_surface_changed(recording: &Session, live: &Session, secrets: &Secrets) -> bool {
    let surface = |session: &Session| {
        let recorded = ListKind::ALL
            .into_iter()
            .filter(|kind| recording.listing(*kind).is_settled());
        let entries = recorded.flat_map(|kind| session.listing(kind).entries.iter());
        let mut surface: Vec<serde_json::Value> =
            entries.map(|entry| entry.value().clone()).collect();
        surface.push(session.instructions().into());
        secrets.as_stored_now(&serde_json::Value::from(surface).to_string())
    };
    surface(recording) != surface(live)
}

pub(crate) fn update(path: &Path, replay: &Replay, log: &Log, secrets: &Secrets) -> io::Result<()> {
    let locked = file::locked(path)?;
    let mut reader = Reader::of(path, locked.try_clone()?).map_err(io::Error::other)?;
    let kept = kept(&mut reader, replay, &places(replay, log)?)?;
    let heading = std::mem::take(&mut reader.heading);
    drop(reader);
    log.learn_secrets(secrets)?;
    file::rewrite(locked, path, |_, out| {
        write_comments(out, &heading)?;
        out.write_all(format::header().as_bytes())?;
        for (index, event) in log.redacted(secrets).enumerate() {
            write_comments(out, kept.comments.get(&index).map_or(&[], Vec::as_slice))?;
            format::write(out, &event?)?;
        }
        kept.later.iter().try_for_each(|line| match line {
            Line::Comment(comment) => writeln!(out, "{comment}"),
            Line::Event(event) => format::write(out, event),
        })
    })
}

fn write_comments(out: &mut dyn Write, comments: &[String]) -> io::Result<()> {
    comments
        .iter()
        .try_for_each(|comment| writeln!(out, "{comment}"))
}

/// By the id of the recorded call.
fn places(replay: &Replay, log: &Log) -> io::Result<HashMap<CallId, Place>> {
    let recorded: HashMap<CallId, CallId> = replay
        .results
        .iter()
        .filter_map(|it| Some((it.fresh.clone().ok()?, it.recorded.id)))
        .collect();
    let (mut places, mut connection) = (HashMap::new(), 0);
    for (index, event) in log.events().enumerate() {
        let event = event?;
        if is_opening(&event) {
            connection = index;
        }
        if let Some(call) = event
            .call
            .and_then(|fresh| recorded.get(&(fresh as CallId)))
        {
            places.entry(*call).or_insert(Place {
                call: index,
                connection,
            });
        }
    }
    Ok(places)
}

/// A comment goes with the next call, or before that call's connection if it stood before one.
fn kept(reader: &mut Reader, replay: &Replay, places: &HashMap<CallId, Place>) -> io::Result<Kept> {
    let (mut kept, mut session) = (Kept::default(), Session::default());
    let (mut before_connection, mut before_call) = (Vec::new(), Vec::new());
    let recording = &replay.recording;
    let mut is_later = false;
    while let Some(line) = reader.next_line().map_err(io::Error::other)? {
        let event = match line {
            line if is_later => {
                kept.later.push(line);
                continue;
            }
            Line::Comment(comment) => {
                before_call.push(comment);
                continue;
            }
            Line::Event(event) => event,
        };
        if is_opening(&event) {
            before_connection.append(&mut before_call);
        }
        let call = session.apply(&event).first().and_then(|seen| seen.call);
        if let Some(place) = call.and_then(|call| places.get(&call)) {
            kept.comments
                .entry(place.connection)
                .or_default()
                .append(&mut before_connection);
            kept.comments
                .entry(place.call)
                .or_default()
                .append(&mut before_call);
        }
        is_later = recording.last_event == Some((event.seq, event.at));
        if call
            .and_then(|call| recording.session.calls.get(call))
            .is_some_and(|call| call.outcome().is_none())
        {
            kept.later.push(Line::Event(event));
        }
    }
    if !is_later {
        return Err(io::Error::other(
            "it was rewritten during the replay; replay it again",
        ));
    }
    kept.later.splice(
        0..0,
        before_connection
            .into_iter()
            .chain(before_call)
            .map(Line::Comment),
    );
    Ok(kept)
}
