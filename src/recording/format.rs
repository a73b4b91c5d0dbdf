//! Events to JSON Lines and back. `docs/recording-format.md` is the specification.

use std::borrow::Cow;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::event::{ConnectionId, Event, Note, Origin, Time, What};

/// Version 2 added sources to placeholders, and probes. A line says which it uses, so both can share a file.
pub const VERSION: u64 = 2;
const NAME: &str = "mcploupe-recording";

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    seq: u64,
    at: jiff::Timestamp,
    connection: ConnectionId,
    origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<u32>,
    event: LineKind,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    message: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<Cow<'a, Note>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LineKind {
    Sent,
    Received,
    Stderr,
    Note,
}

impl LineKind {
    pub fn of(what: &What) -> Self {
        match what {
            What::Sent(_) => Self::Sent,
            What::Received(_) => Self::Received,
            What::Stderr(_) => Self::Stderr,
            What::Note(_) => Self::Note,
        }
    }

    /// None for a note, which has no bytes of its own.
    pub fn holding(self, bytes: Bytes) -> Option<What> {
        match self {
            Self::Sent => Some(What::Sent(bytes)),
            Self::Received => Some(What::Received(bytes)),
            Self::Stderr => Some(What::Stderr(bytes)),
            Self::Note => None,
        }
    }
}

pub fn header() -> String {
    format!(
        "{}\n",
        serde_json::json!({ "format": NAME, "version": VERSION, "by": concat!("mcploupe ", env!("CARGO_PKG_VERSION")) })
    )
}

/// The format version, if the line is a recording's header.
pub fn version_in(line: &[u8]) -> Option<u64> {
    serde_json::from_slice::<Value>(line)
        .ok()
        .filter(|header| header["format"] == NAME)?["version"]
        .as_u64()
}

pub fn write(out: &mut dyn Write, event: &Event) -> io::Result<()> {
    let Event {
        seq,
        connection,
        origin,
        call,
        ..
    } = *event;
    let (at, kind) = (event.at.timestamp(), LineKind::of(&event.what));
    let mut line = Line {
        seq,
        at,
        connection,
        origin,
        call,
        event: kind,
        message: None,
        text: None,
        base64: None,
        note: None,
    };
    match &event.what {
        What::Note(note) => line.note = Some(Cow::Borrowed(note)),
        What::Sent(bytes) | What::Received(bytes) | What::Stderr(bytes) => {
            match std::str::from_utf8(bytes) {
                Err(_) => line.base64 = Some(BASE64_STANDARD.encode(bytes)),
                Ok(text) => {
                    // JSON goes in as it is only where that keeps every byte and the one line.
                    let fits = kind != LineKind::Stderr
                        && text.starts_with('{')
                        && text.ends_with('}')
                        && memchr::memchr2(b'\n', b'\r', bytes).is_none();
                    line.message = fits.then(|| serde_json::from_str(text).ok()).flatten();
                    line.text = line.message.is_none().then_some(text.into());
                }
            }
        }
    }
    serde_json::to_writer(&mut *out, &line)?;
    out.write_all(b"\n")
}

pub fn parse(line: &[u8]) -> Result<Event, serde_json::Error> {
    let Line {
        seq,
        at,
        connection,
        origin,
        call,
        event,
        message,
        text,
        base64,
        note,
    } = serde_json::from_slice(line)?;
    let bytes = match (message, text, base64) {
        (Some(message), ..) => Some(Bytes::copy_from_slice(message.get().as_bytes())),
        (_, Some(text), _) => Some(text.into_owned().into()),
        (.., Some(base64)) => Some(
            BASE64_STANDARD
                .decode(base64)
                .map_err(serde_json::Error::custom)?
                .into(),
        ),
        _ => None,
    };
    let what = bytes
        .and_then(|bytes| event.holding(bytes))
        .or(note.map(|note| note.into_owned().into()));
    let what = what.ok_or_else(|| {
        serde_json::Error::custom("the event has no message, text, base64 or note")
    })?;
    Ok(Event {
        seq,
        at: Time(at.as_microsecond()),
        connection,
        origin,
        call,
        what,
    })
}
