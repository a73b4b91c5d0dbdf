//! Every event of a session, in a few dozen bytes each, with the bodies behind handles.

use std::collections::HashMap;
use std::io;

use super::format::LineKind;
use super::spool::{Handle, Spool};
use crate::event::{ConnectionId, Event, Origin, Time, What};
use crate::protocol::frame::Frame;
use crate::protocol::json::pairs;
use crate::protocol::text::excerpt;
use crate::protocol::{Id, Message};
use crate::secrets::Secrets;
use crate::session::Seen;

/// A larger frame is summarised when it comes, so that a list of frames never has to read it.
const READ_FOR_SUMMARY: u32 = 8 << 10;
const PREVIEW: usize = 240;

#[derive(Clone, Copy)]
pub struct Row {
    pub at: Time,
    pub kind: LineKind,
    /// The reply to this request, or the request of this reply.
    pub pair: Option<u32>,
    connection: ConnectionId,
    origin: Origin,
    call: Option<u32>,
    body: Handle,
}

/// A frame in one line.
#[derive(Clone, Default)]
pub struct Summary {
    pub method: Option<String>,
    /// The tool, prompt or resource that a request is for.
    pub subject: Option<String>,
    pub id: Option<Id>,
    pub is_error: bool,
    pub preview: String,
    /// The frame holds no message at all.
    pub is_noise: bool,
}

#[derive(Clone, Default)]
pub struct Log {
    rows: Vec<Row>,
    spool: Spool,
    large: HashMap<usize, Summary>,
    /// Its events were read from a recording, so what looks like a placeholder in them is one.
    is_stored: bool,
}

impl Row {
    pub fn size(&self) -> usize {
        self.body.length as usize
    }
}

impl Log {
    pub fn of_recording() -> Self {
        Self {
            is_stored: true,
            ..Self::default()
        }
    }
    /// An event's `seq` must be its index here.
    pub fn push(&mut self, event: &Event, seen: &[Seen]) {
        let index = self.rows.len();
        let body = match &event.what {
            What::Sent(bytes) | What::Received(bytes) | What::Stderr(bytes) => bytes.clone(),
            What::Note(note) => serde_json::to_vec(note).unwrap_or_default().into(),
        };
        let handle = self.spool.push(&body);
        if handle.length > READ_FOR_SUMMARY {
            self.large.insert(
                index,
                summarise(seen.first().map(|seen| &seen.message), &body),
            );
        }
        let mut pair = None;
        for request in seen.iter().filter_map(|seen| seen.request.as_ref()) {
            pair = Some(request.seq as u32);
            if let Some(row) = self.rows.get_mut(request.seq as usize) {
                row.pair = Some(index as u32);
            }
        }
        let Event {
            at,
            connection,
            origin,
            call,
            ..
        } = *event;
        self.rows.push(Row {
            at,
            kind: LineKind::of(&event.what),
            pair,
            connection,
            origin,
            call,
            body: handle,
        });
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn body(&self, index: usize) -> io::Result<bytes::Bytes> {
        self.spool.get(self.rows[index].body)
    }

    pub fn event(&self, index: usize) -> io::Result<Event> {
        let (
            Row {
                at,
                kind,
                connection,
                origin,
                call,
                ..
            },
            body,
        ) = (self.rows[index], self.body(index)?);
        let what = match kind.holding(body.clone()) {
            Some(what) => what,
            None => What::Note(serde_json::from_slice(&body)?),
        };
        Ok(Event {
            seq: index as u64,
            at,
            connection,
            origin,
            call,
            what,
        })
    }

    pub fn events(&self) -> impl Iterator<Item = io::Result<Event>> {
        (0..self.rows.len()).map(|index| self.event(index))
    }

    pub fn redacted(&self, secrets: &Secrets) -> impl Iterator<Item = io::Result<Event>> {
        self.events().map(|event| {
            Ok(if self.is_stored {
                secrets.event(&event?)
            } else {
                secrets.live_event(&event?)
            })
        })
    }

    /// A value may show itself to be a secret only after it has first appeared, so all are looked for before any is written.
    pub fn learn_secrets(&self, secrets: &Secrets) -> io::Result<()> {
        self.redacted(secrets).try_for_each(|event| event.map(drop))
    }

    pub fn summary(&self, index: usize) -> Summary {
        self.large.get(&index).cloned().unwrap_or_else(|| {
            let body = self.body(index).unwrap_or_default();
            let frame = if self.rows[index].kind == LineKind::Stderr {
                Frame::default()
            } else {
                Frame::parse(&body)
            };
            summarise(frame.messages.first(), &body)
        })
    }
}

fn summarise(message: Option<&Message>, body: &[u8]) -> Summary {
    let Some(message) = message else {
        let preview = excerpt(
            &String::from_utf8_lossy(&body[..body.len().min(4 * PREVIEW)]),
            PREVIEW,
        );
        return Summary {
            preview,
            is_noise: true,
            ..Summary::default()
        };
    };
    let preview = match message.payload() {
        // Every modern request starts with the same `_meta`, which would fill the line.
        Some(json)
            if json.text().len() < READ_FOR_SUMMARY as usize
                && json.value().get("_meta").is_some() =>
        {
            let rest = pairs(json.value())
                .filter(|(key, _)| *key != "_meta")
                .map(|(key, value)| (key.clone(), value.clone()));
            excerpt(
                &serde_json::Value::Object(rest.collect()).to_string(),
                PREVIEW,
            )
        }
        payload => excerpt(payload.map_or("", |json| json.text()), PREVIEW),
    };
    let is_error = match message {
        Message::Response {
            answer: Ok(result), ..
        } => {
            result.text().len() < 1 << 20
                && result
                    .members()
                    .get("isError")
                    .is_some_and(|flag| flag.text() == "true")
        }
        other => other.method().is_none(),
    };
    Summary {
        method: message.method().map(str::to_owned),
        subject: message.method().and(message.payload()).and_then(|params| {
            let members = params.members();
            members
                .string("name")
                .or(members.string("uri"))
                .map(|name| excerpt(name, 60))
        }),
        id: message.id().cloned(),
        is_error,
        preview,
        is_noise: false,
    }
}
