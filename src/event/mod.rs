//! The one stream of events that a live connection, a proxied one and a recording all yield.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::Fault;

/// Microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn after(self, wait: Duration) -> Self {
        Self(
            self.0
                .saturating_add(i64::try_from(wait.as_micros()).unwrap_or(i64::MAX)),
        )
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_microsecond(self.0).unwrap_or_default()
    }
}

/// Random, so that processes appending to one recording do not collide.
pub type ConnectionId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    User,
    /// Our own housekeeping: the handshake, listings, completions.
    Own,
    /// A mistake that `check --probe` made on purpose.
    Probe,
    /// A host on the other side of the proxy.
    Host,
    /// A model's call, or an exchange with its provider.
    Model,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub seq: u64,
    pub at: Time,
    pub connection: ConnectionId,
    pub origin: Origin,
    /// The call's number, where the sender knew it. It is unique within the connection.
    pub call: Option<u32>,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    /// A frame to the server, as the bytes that crossed.
    Sent(Bytes),
    /// A frame from the server; it may not even be UTF-8.
    Received(Bytes),
    Stderr(Bytes),
    Note(Box<Note>),
}

impl What {
    /// None for a note.
    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Sent(bytes) | Self::Received(bytes) | Self::Stderr(bytes) => Some(bytes),
            Self::Note(_) => None,
        }
    }
}

/// What happened beside the frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    /// A process is being started, or an address dialled.
    Opened(Peer),
    Http(Exchange),
    Fault(Fault),
    /// A call ended without an answer: cancelled, timed out, or its stream closed.
    Abandoned(Failure),
    /// The request with this id got no answer.
    Lost {
        id: serde_json::Value,
        failure: Failure,
    },
    /// The process exited or the connection ended.
    Closed(Failure),
}

impl From<Note> for What {
    fn from(note: Note) -> Self {
        Self::Note(Box::new(note))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    Http,
    Sse,
    #[serde(other)]
    Unknown,
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
            Self::Unknown => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub transport: Transport,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(url) = &self.url {
            out.write_str(url)
        } else {
            let words = self
                .command
                .iter()
                .map(|word| shlex::try_quote(word).unwrap_or(word.into()));
            out.write_str(&words.collect::<Vec<_>>().join(" "))
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub method: String,
    pub url: String,
    pub request_headers: Vec<(String, String)>,
    pub status: u16,
    pub response_headers: Vec<(String, String)>,
    /// Bodies that are not frames: the steps of a login, and error pages.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub request_body: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub response_body: String,
}

/// Why there is no usable answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// We ended the connection ourselves.
    Quit,
    Exited,
    Unreachable,
    Unauthorized,
    /// HTTP 400, 404 or 405: perhaps another era or transport would be understood.
    Rejected,
    SessionExpired,
    Cancelled,
    TimedOut,
    StreamClosed,
    Limit,
    Unusable,
}

impl Failure {
    pub fn by_user() -> Self {
        Self::new(Cause::Cancelled, "cancelled by the user")
    }

    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
        }
    }
}
