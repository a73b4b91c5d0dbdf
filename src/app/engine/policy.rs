//! What a call may do: whether it may write, and who answers the server's questions.

use std::sync::Arc;

use globset::{Glob, GlobSet};
use serde_json::Value;

use super::answers::{accepting, schema_of};
use crate::client::{Client, Refusal};
use crate::event::{Cause, Failure};
use crate::protocol::text::quotation;
use crate::protocol::{CALL_TOOL, ListKind, Request};
use crate::schema::{Checker, Field, suggestion};
use crate::session::safety::Safety;
use crate::session::{CallId, Question, Session};

/// Which calls are sent although the server does not mark them read-only.
#[derive(Clone)]
pub(crate) enum Writes {
    All,
    To(Arc<GlobSet>),
}

impl Writes {
    pub(crate) fn none() -> Self {
        Self::To(Arc::default())
    }

    /// `--allow`. A pattern that fits no tool is most likely a typing mistake.
    pub(crate) fn to(patterns: &[Glob], session: &Session) -> Result<Self, String> {
        let tools: Vec<&str> = session
            .listing(ListKind::Tools)
            .entries
            .iter()
            .map(|tool| tool.key.as_str())
            .collect();
        for pattern in patterns {
            let matcher = pattern.compile_matcher();
            if !tools.iter().any(|tool| matcher.is_match(tool)) {
                return Err(format!(
                    "--allow: no tool is named {pattern}; {}",
                    suggestion(pattern.glob(), &tools)
                ));
            }
        }
        Ok(Self::To(
            GlobSet::new(patterns)
                .map_err(|error| error.to_string())?
                .into(),
        ))
    }

    /// Whether a tool is called whatever its annotations say.
    pub(crate) fn name(&self, tool: &str) -> bool {
        match self {
            Self::All => true,
            Self::To(tools) => tools.is_match(tool),
        }
    }

    pub(crate) fn allow(&self, request: &Request, session: &Session) -> bool {
        matches!(self, Self::All)
            || request.method == CALL_TOOL && self.name(request.subject())
            || Safety::of(session).allows(request)
    }
}

#[derive(Clone)]
pub(crate) enum Answers {
    /// The front end asks the user.
    ByUser,
    /// A test's values. A question that they do not fit ends its call.
    Given(Option<Value>),
    /// Earlier questions with their answers, each used once. Any other question is cancelled.
    Recorded(Vec<(Question, Option<Value>)>),
}

impl Answers {
    /// Answers what is asked during a call. A legacy server's question may name no call.
    pub(super) fn answer_for(&mut self, call: CallId, client: &mut Client) {
        if matches!(self, Self::ByUser) {
            return;
        }
        let is_own = |question: &&Question| question.call.is_none_or(|asking| asking == call);
        for question in client
            .questions()
            .filter(is_own)
            .cloned()
            .collect::<Vec<_>>()
        {
            match self {
                Self::ByUser => {}
                Self::Given(given) => {
                    answer_with(given.as_ref().unwrap_or(&Value::Null), &question, client);
                }
                Self::Recorded(earlier) => match take_answer(earlier, &question) {
                    Some(answer) => client.answer(question.id, answer),
                    None => client.decline(question.id, Refusal::Cancel),
                },
            }
        }
    }
}

fn take_answer(earlier: &mut Vec<(Question, Option<Value>)>, asked: &Question) -> Option<Value> {
    let alike = (0..earlier.len()).filter(|at| earlier[*at].0.method == asked.method);
    let best = alike.min_by_key(|at| {
        earlier[*at].0.params.value()["message"] != asked.params.value()["message"]
    })?;
    earlier.remove(best).1
}

fn answer_with(given: &Value, question: &Question, client: &mut Client) {
    let schema = schema_of(question);
    let root = Field::root(schema.clone());
    let value_of = |name: &str| {
        given.get(name).cloned().or_else(|| {
            root.member(name)?
                .default()
                .filter(|it| !it.is_null())
                .cloned()
        })
    };
    let values = Value::Object(
        root.names()
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), value_of(name)?)))
            .collect(),
    );
    let problem = Checker::new(&schema)
        .problems(&values)
        .first()
        .map(|problem| format!("answer does not fit: {problem}"));
    match (
        given["action"].as_str().filter(|_| !root.lists("action")),
        problem.or(given.is_null().then(|| "the test has no answer".into())),
    ) {
        (Some("decline"), _) => client.decline(question.id, Refusal::Decline),
        (Some("cancel"), _) => client.decline(question.id, Refusal::Cancel),
        (_, None) => client.answer(question.id, accepting(question, values)),
        (_, Some(problem)) => {
            let asked = quotation(
                question.params.value()["message"]
                    .as_str()
                    .unwrap_or(&question.method),
                120,
            );
            if let Some(call) = question.call {
                client.abandon(
                    call,
                    Failure::new(
                        Cause::Cancelled,
                        format!("the server asks \"{asked}\", and {problem}"),
                    ),
                );
            }
            client.decline(question.id, Refusal::Cancel);
        }
    }
}
