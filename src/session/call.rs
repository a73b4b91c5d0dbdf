//! A call from its first request to its outcome, through any rounds of input and any task.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use super::schemas::Schemas;
use super::tail::Tail;
use crate::event::{Failure, Origin, Time};
use crate::protocol::task::TaskState;
use crate::protocol::{CALL_TOOL, Entry, Id, Json, Request, content};
use crate::schema::Problem;

pub type CallId = usize;
pub type QuestionId = usize;

/// A task that rewrites its status message on every poll keeps this many of them.
const MAX_TIMELINE: usize = 200;

#[derive(Clone, Debug)]
pub struct Call {
    pub id: CallId,
    pub connection: usize,
    pub origin: Origin,
    pub request: Arc<Request>,
    /// The definition as it was when the call was sent.
    pub entry: Option<Arc<Entry>>,
    pub schemas: Option<Arc<Schemas>>,
    /// The call after which the server began to list this one's tool.
    pub revealed_by: Option<CallId>,
    pub started: Time,
    pub ended: Option<Time>,
    pub stage: Stage,
    pub progress: Option<Progress>,
    pub task: Option<Task>,
    pub questions: Vec<QuestionId>,
    /// How many times the server has asked for input and a retry.
    pub rounds: usize,
    /// The first place where the result does not fit the protocol's types.
    pub malformation: Option<String>,
    /// An answer that came after the call had timed out, and when.
    pub late: Option<(Time, Outcome)>,
    pub stderr: Tail,
    pub logs: Tail,
    /// Rises with every change, so that a view knows when to draw again.
    pub changes: u64,
    pub(super) output_check: Arc<OnceLock<OutputCheck>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Waiting,
    /// The server wants the request again, with answers and this `requestState`.
    Input(Option<Value>),
    Task,
    Done(Outcome),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Ok(Json),
    ToolError(Json),
    ProtocolError(Json),
    NoAnswer(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub state: TaskState,
    pub created: Time,
    /// When the server last told its state.
    pub heard: Time,
    pub polls: usize,
    pub timeline: Vec<(Time, TaskState)>,
}

/// Something that the server asked of the client.
#[derive(Clone, Debug)]
pub struct Question {
    pub id: QuestionId,
    pub call: Option<CallId>,
    pub via: Via,
    pub method: String,
    pub params: Json,
    pub answer: Option<Json>,
    /// False once it is answered, withdrawn, or its call has ended.
    pub is_open: bool,
}

/// How an answer gets back to the server.
#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    Response(Id),
    Retry(String),
    TaskUpdate(String),
}

/// How `structuredContent` compares with the tool's `outputSchema`.
#[derive(Clone, Debug, Default)]
pub struct OutputCheck {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ok(_) => "ok",
            Self::ToolError(_) => "tool error",
            Self::ProtocolError(_) => "protocol error",
            Self::NoAnswer(_) => "no answer",
        }
    }

    pub fn label(&self) -> String {
        format!(
            "{} {}",
            if matches!(self, Self::Ok(_)) {
                '✓'
            } else {
                '✗'
            },
            self.name()
        )
    }

    /// The result or the error, as sent.
    pub fn json(&self) -> Option<&Json> {
        match self {
            Self::Ok(json) | Self::ToolError(json) | Self::ProtocolError(json) => Some(json),
            Self::NoAnswer(_) => None,
        }
    }

    /// `structuredContent`, else the JSON of a lone text block. For an error or a listing, the whole answer.
    pub fn data(&self) -> Option<Json> {
        let answer = self.json()?;
        let members = answer.members();
        if let Some(structured) = members
            .get("structuredContent")
            .filter(|data| !data.is_null())
        {
            return Some(structured.clone());
        }
        if members.get("content").or(members.get("contents")).is_none() {
            return Some(answer.clone());
        }
        match content::texts(answer.value())
            .collect::<Vec<_>>()
            .as_slice()
        {
            [lone] => Json::parse(*lone).ok(),
            _ => None,
        }
    }

    /// The text blocks or the error's message. An answer without either gives its JSON.
    pub fn text(&self) -> String {
        let Some(answer) = self.json() else {
            return String::new();
        };
        let texts: Vec<&str> = content::texts(answer.value())
            .chain(answer.value()["message"].as_str())
            .collect();
        if texts.is_empty() {
            answer.value().to_string()
        } else {
            texts.join("\n")
        }
    }
}

impl Progress {
    pub fn fraction(&self) -> Option<f64> {
        self.total
            .filter(|total| *total > 0.0)
            .map(|total| (self.done / total).clamp(0.0, 1.0))
    }
}

impl Task {
    /// The server's wish, within bounds that keep us from hammering it or seeming dead.
    pub fn next_poll(&self) -> Time {
        let wanted = self.state.poll_interval.unwrap_or(Duration::from_secs(1));
        self.heard
            .after(wanted.clamp(Duration::from_millis(10), Duration::from_hours(1)))
    }

    pub fn expires(&self) -> Option<Time> {
        self.state.time_to_live.map(|span| self.created.after(span))
    }

    pub(super) fn hear(&mut self, state: TaskState, at: Time) {
        let is_news = self.timeline.last().is_none_or(|(_, last)| {
            (&last.status, &last.message) != (&state.status, &state.message)
        });
        if is_news {
            if self.timeline.len() == MAX_TIMELINE {
                self.timeline.remove(1);
            }
            self.timeline.push((at, state.clone()));
        }
        (self.state, self.heard) = (state, at);
    }
}

impl Call {
    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.stage {
            Stage::Done(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// The result or the error, once there is one.
    pub fn answer(&self) -> Option<&Json> {
        self.outcome()?.json()
    }

    pub fn has_failed(&self) -> bool {
        self.outcome()
            .is_some_and(|outcome| !matches!(outcome, Outcome::Ok(_)))
    }

    pub fn is_tool(&self) -> bool {
        self.request.method == CALL_TOOL
    }

    /// What the tool's schema, as it was listed then, has against the arguments.
    pub fn argument_problems(&self) -> Vec<Problem> {
        self.schemas
            .as_ref()
            .map(|it| it.input().problems(self.request.arguments()))
            .unwrap_or_default()
    }

    pub fn took(&self, now: Time) -> Duration {
        self.ended.unwrap_or(now).since(self.started)
    }

    /// Only a successful result is checked: an `isError` result need not fit the schema.
    pub fn output_check(&self) -> Option<&OutputCheck> {
        let (Outcome::Ok(result), schemas) = (self.outcome()?, self.schemas.as_ref()?) else {
            return None;
        };
        let checker = schemas.output()?;
        Some(self.output_check.get_or_init(|| OutputCheck {
            problems:
                schemas.output_problems(result.members().get("structuredContent").map(Json::value)),
            warnings: checker.warnings.clone(),
        }))
    }
}
