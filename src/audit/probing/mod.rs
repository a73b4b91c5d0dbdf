//! What probes send, worked out from schemas and answers alone, and the record of what they met.

pub(crate) mod guesses;
pub(crate) mod mistakes;
pub(crate) mod paging;
pub(crate) mod variations;

use serde_json::{Map, Value};

use super::words::{Naming, Verb};
use crate::protocol::listing::is_idempotency_key;
use crate::protocol::{Entry, Request};
use crate::schema::Field;
use crate::session::CallId;

pub(crate) type Arguments = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attempt {
    /// The call that the others start from.
    Guess,
    /// A good call with one argument changed to another valid value.
    Valid,
    /// The server's own cursor or offset, to the last page.
    Pages,
    /// A file of ours by its absolute path, and then through `..`.
    DotDot,
    NoArguments,
    MissingArgument,
    WrongType,
    NearMissChoice,
    UnknownId,
    Placeholder,
    Wildcard,
    BadCursor,
    OtherDate,
    UnknownArgument,
    HugeLimit,
    NegativeLimit,
    UnknownTool,
    AllAtOnce,
    SameKeyTwice,
}

impl Attempt {
    pub fn words(self) -> &'static str {
        match self {
            Self::Guess | Self::Valid => "valid input",
            Self::Pages => "a next page",
            Self::DotDot => "a path through ..",
            Self::NoArguments => "a call without arguments",
            Self::MissingArgument => "a missing argument",
            Self::WrongType => "a wrong type",
            Self::NearMissChoice => "a near-miss enum value",
            Self::UnknownId => "an unknown id",
            Self::Placeholder => "a placeholder",
            Self::Wildcard => "a wildcard",
            Self::BadCursor => "a bad cursor",
            Self::OtherDate => "another spelling of a date",
            Self::UnknownArgument => "an unknown argument",
            Self::HugeLimit => "a huge limit",
            Self::NegativeLimit => "a negative limit",
            Self::UnknownTool => "an unknown tool",
            Self::AllAtOnce => "the same call several times at once",
            Self::SameKeyTwice => "one idempotency key sent twice",
        }
    }

    /// Whether a sound server refuses it.
    pub(super) fn is_mistake(self) -> bool {
        matches!(
            self,
            Self::MissingArgument
                | Self::WrongType
                | Self::NearMissChoice
                | Self::UnknownId
                | Self::Placeholder
                | Self::BadCursor
        )
    }

    /// Whether a verdict on it rests on one call.
    pub(super) fn is_one_call(self) -> bool {
        !matches!(
            self,
            Self::Pages | Self::DotDot | Self::OtherDate | Self::AllAtOnce | Self::SameKeyTwice
        )
    }
}

/// One change to a good call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trial {
    pub attempt: Attempt,
    /// The names and indexes that lead to the value that changes. None stands for all the arguments.
    pub place: Vec<String>,
    /// One call is sent for each. None leaves the argument out.
    pub values: Vec<Option<Value>>,
}

/// The calls that a trial led to.
#[derive(Clone, Debug)]
pub struct Probe {
    pub attempt: Attempt,
    /// `TOOL` or `TOOL.ARG`.
    pub subject: String,
    pub calls: Vec<CallId>,
    /// The call that it was changed from, if that worked.
    pub good: Option<CallId>,
    /// The steps of a test that were sent to prepare it.
    pub before: Vec<CallId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LapseKind {
    NoAnswer,
    Secret,
    OtherEra,
    OutlivesInput,
    Ping,
    Cancellation,
    Blocking,
    Origin,
    Session,
    Token,
}

/// A fault that shows only in an experiment, and not in the messages alone.
#[derive(Clone, Debug)]
pub struct Lapse {
    pub kind: LapseKind,
    /// Empty for the server as a whole.
    pub subject: String,
    pub message: String,
    pub call: Option<CallId>,
    /// Sending that call is enough to see it.
    pub is_in_answer: bool,
    /// Lapses of one kind that have the same are shown as one.
    pub shared_cause: Option<String>,
}

impl Lapse {
    pub(crate) fn of_server(kind: LapseKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            subject: String::new(),
            message: message.into(),
            call: None,
            is_in_answer: false,
            shared_cause: None,
        }
    }
}

/// All that experiments have shown.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub probes: Vec<Probe>,
    pub lapses: Vec<Lapse>,
}

impl Trial {
    pub(crate) fn unchanged(attempt: Attempt, times: usize) -> Self {
        Self {
            attempt,
            place: Vec::new(),
            values: vec![None; times],
        }
    }

    pub(crate) fn of(attempt: Attempt, place: &[String], value: Option<Value>) -> Self {
        Self {
            attempt,
            place: place.to_vec(),
            values: vec![value],
        }
    }

    pub(crate) fn subject(&self, tool: &str) -> String {
        let names = self
            .place
            .iter()
            .map(String::as_str)
            .filter(|name| name.parse::<usize>().is_err());
        std::iter::once(tool)
            .chain(names)
            .collect::<Vec<_>>()
            .join(".")
    }

    fn changed(&self, good: &Arguments, value: Option<Value>) -> Value {
        let mut arguments = Value::Object(good.clone());
        let Some((last, parents)) = self.place.split_last() else {
            return value.unwrap_or(arguments);
        };
        let parent = parents
            .iter()
            .try_fold(&mut arguments, |within, name| match within {
                Value::Array(items) => items.first_mut(),
                other => other.get_mut(name),
            });
        match (parent.and_then(Value::as_object_mut), value) {
            (Some(members), Some(value)) => drop(members.insert(last.clone(), value)),
            (Some(members), None) => drop(members.shift_remove(last)),
            (None, _) => {}
        }
        arguments
    }

    /// `key` is an idempotency key that was never used before.
    pub(crate) fn requests(&self, tool: &Entry, good: &Arguments, key: &str) -> Vec<Request> {
        let mut good = good.clone();
        if let Some((name, _)) =
            super::words::arguments(tool).find(|(name, _)| is_idempotency_key(name))
        {
            good.insert(name.clone(), key.into());
        }
        let request = |value: &Option<Value>| match self.attempt {
            Attempt::NoArguments => Request::new(
                crate::protocol::CALL_TOOL,
                serde_json::json!({ "name": tool.key }),
            ),
            _ => Request::tool(&tool.key, self.changed(&good, value.clone())),
        };
        self.values.iter().map(request).collect()
    }
}

fn members(object: &Field) -> Vec<(&str, Field)> {
    object
        .names()
        .into_iter()
        .filter_map(|name| Some((name, object.member(name)?)))
        .collect()
}

/// The order in which tools are tried: what reads or makes things gives the others their ids, and what deletes takes them away.
pub(crate) fn turn_of(tool: &Entry) -> (u8, usize) {
    let kind = match Naming::of(tool).verb {
        _ if tool.is_read_only() => 0,
        Some(Verb::Get | Verb::List) => 0,
        Some(Verb::Create) => 1,
        Some(Verb::Delete) => DELETES,
        _ => 2,
    };
    (
        kind,
        crate::schema::required(&tool.value()["inputSchema"]).count(),
    )
}

/// The first part of [`turn_of`] for a tool that deletes.
pub(crate) const DELETES: u8 = 3;

/// Whether a tool that the user has allowed only reads, by its annotation or else by its name.
pub(crate) fn reads(tool: &Entry) -> bool {
    tool.hint("readOnlyHint").unwrap_or(turn_of(tool).0 == 0)
}
