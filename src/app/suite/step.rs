//! Runs one step of a test, and holds its answer to each of its checks.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::files::{TestRef, read_snapshot};
use crate::app::live::answers;
use crate::app::live::server::LiveServer;
use crate::app::setup::Setup;
use crate::client::{Client, Refusal};
use crate::compare::answer::snapshot::{self, Marker};
use crate::compare::answer::{Difference, Rules};
use crate::event::{Cause, Failure};
use crate::os::{clock, files};
use crate::protocol::json::pairs;
use crate::protocol::text::{excerpt, quotation};
use crate::protocol::{Json, ListKind, Request};
use crate::schema::{Checker, Field, suggestion};
use crate::session::{CallId, Outcome, Question, Session};
use crate::suite::file::{Action, Expected, Step};
use crate::suite::{matchers, path, template};

#[derive(Clone, Debug, Default)]
pub(crate) struct StepFailure {
    pub line: usize,
    pub message: String,
    /// What the test expects is `old`.
    pub differences: Vec<Difference>,
    /// A snapshot that would let it pass, and its file.
    pub snapshot: Option<(PathBuf, Box<Value>)>,
}

fn failure(line: usize, message: impl Into<String>) -> StepFailure {
    StepFailure {
        line,
        message: message.into(),
        ..StepFailure::default()
    }
}

/// Compiling a schema takes longer than most calls, so each is compiled once for a connection.
#[derive(Default)]
pub(super) struct Checkers(HashMap<(usize, String), (Field, Checker, Option<Checker>)>);

/// What a test carries from one step to the next.
pub(super) struct Steps<'a> {
    pub test: &'a TestRef,
    pub setup: &'a Setup,
    pub checkers: &'a mut Checkers,
    pub captured: HashMap<String, Value>,
    pub marker: Marker,
    /// The latest request, and its call.
    pub sent: Option<(Request, Option<CallId>)>,
}

fn answer(question: &Question, given: Option<&Value>, client: &mut Client) {
    let (schema, given) = (
        answers::schema_of(question),
        given.cloned().unwrap_or_default(),
    );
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
        (_, None) => client.answer(question.id, answers::accepting(question, values)),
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

fn listing(kind: ListKind, session: &Session) -> Outcome {
    let listing = session.listing(kind);
    let is_declared = session
        .server()
        .is_some_and(|server| server.declares(kind.capability()));
    if !is_declared && listing.entries.is_empty() {
        let why = format!("the server does not declare {}", kind.capability());
        return Outcome::NoAnswer(Failure::new(Cause::Unusable, why));
    }
    match listing.state.trouble() {
        Some(why) => Outcome::NoAnswer(Failure::new(Cause::Unusable, why)),
        None => Outcome::Ok(json!({ kind.member(): listing.entries.iter().map(|entry| entry.value()).collect::<Vec<_>>() }).into()),
    }
}

fn wrong_outcome(expected: Expected, outcome: &Outcome) -> Option<String> {
    let wanted = match (expected, outcome) {
        (Expected::Ok, Outcome::Ok(_))
        | (Expected::ToolError, Outcome::ToolError(_))
        | (Expected::ProtocolError, Outcome::ProtocolError(_)) => return None,
        (_, Outcome::NoAnswer(failure)) => return Some(format!("there was no answer: {failure}")),
        (Expected::Ok, _) => "ok",
        (Expected::ToolError, _) => "a tool error",
        (Expected::ProtocolError, _) => "a protocol error",
    };
    Some(format!(
        "expected {wanted}, and got {}: {}",
        outcome.label().trim_start_matches(['✓', '✗', ' ']),
        excerpt(&matchers::text(outcome), 600)
    ))
}

impl Steps<'_> {
    fn fill(&self, line: usize, template: &Value) -> Result<Value, StepFailure> {
        template::fill(template, &self.captured, &|name| self.setup.variable(name)).map_err(
            |name| {
                failure(
                    line,
                    format!("the variable {name} is not set; set it, or pass -e {name}=VALUE"),
                )
            },
        )
    }

    /// Why today's definition refuses a request.
    fn refusal(&mut self, request: &Request, session: &Session) -> Option<String> {
        let kind = request.list().filter(|kind| *kind != ListKind::Resources)?;
        let key = (
            session.connections.len(),
            format!("{} {}", request.method, request.subject()),
        );
        if !self.checkers.0.contains_key(&key) {
            let listing = session.listing(kind);
            let Some(entry) = listing.find(request.subject()) else {
                let names: Vec<&str> = listing
                    .entries
                    .iter()
                    .map(|entry| entry.key.as_str())
                    .collect();
                return Some(format!(
                    "no {} is named {}; {}",
                    kind.noun(),
                    request.subject(),
                    suggestion(request.subject(), &names)
                ));
            };
            let schema = entry.input_schema();
            self.checkers.0.insert(
                key.clone(),
                (
                    Field::root(schema.clone()),
                    Checker::new(&schema),
                    entry.output_schema().map(Checker::new),
                ),
            );
        }
        let (root, checker, _) = &self.checkers.0[&key];
        // A schema that lists no arguments takes any, and yet a test that sends one has most likely outlived it.
        let has_none = root.schema.get("properties").is_some()
            && root.names().is_empty()
            && root.schema.get("additionalProperties").is_none();
        let stray = pairs(request.arguments())
            .next()
            .filter(|_| has_none)
            .map(|(name, _)| format!("{name}: unknown argument"));
        let problem = stray.or_else(|| {
            checker
                .argument_problems(root, request.arguments())
                .first()
                .map(ToString::to_string)
        })?;
        Some(format!(
            "{} does not take these arguments: {problem} (force = true sends them anyway)",
            request.subject()
        ))
    }

    fn off_schema(&self, request: &Request, result: &Json, session: &Session) -> Option<String> {
        let checker = self
            .checkers
            .0
            .get(&(
                session.connections.len(),
                format!("{} {}", request.method, request.subject()),
            ))?
            .2
            .as_ref()?;
        let problem = match result.value().get("structuredContent") {
            Some(data) => checker.problems(data).first()?.to_string(),
            None => "structuredContent is missing".into(),
        };
        Some(format!(
            "the result breaks the tool's outputSchema: {problem}"
        ))
    }

    async fn send(&mut self, step: &Step, live: &mut LiveServer) -> Result<Outcome, StepFailure> {
        let action = match &step.action {
            Action::List(kind) => return Ok(listing(*kind, live.client().session())),
            Action::Read(uri) => Action::Read(
                crate::protocol::json::plain(&self.fill(step.line, &uri.as_str().into())?)
                    .into_owned(),
            ),
            other => other.clone(),
        };
        let request = action
            .request(self.fill(step.line, &step.args)?)
            .ok_or_else(StepFailure::default)?;
        let given = step
            .answer
            .as_ref()
            .map(|answer| self.fill(step.line, answer))
            .transpose()?;
        self.sent = Some((request.clone(), None));
        if !step.is_forced
            && let Some(why) = self.refusal(&request, live.client().session())
        {
            return Err(failure(step.line, why));
        }
        let call = live
            .client_mut()
            .call(request.clone())
            .map_err(|why| failure(step.line, why.to_string()))?;
        self.sent = Some((request.clone(), Some(call)));
        loop {
            if let Some(outcome) = live.client().session().calls[call].outcome() {
                let off_schema = if let Outcome::Ok(result) = outcome {
                    self.off_schema(&request, result, live.client().session())
                } else {
                    None
                };
                return off_schema
                    .map_or_else(|| Ok(outcome.clone()), |why| Err(failure(step.line, why)));
            }
            let question = live.client().questions().next().cloned();
            match question {
                Some(question) => answer(&question, given.as_ref(), live.client_mut()),
                None => live.step().await,
            }
        }
    }

    fn check_snapshot(
        &mut self,
        line: usize,
        index: usize,
        outcome: &Outcome,
        rules: &Rules,
    ) -> Option<StepFailure> {
        let path = self.test.snapshot_path(index);
        let read = read_snapshot(&path);
        let stored = read.as_ref().ok().and_then(Option::as_ref);
        let fresh = self.setup.secrets.masked_answer(&self.marker.snapshot(
            outcome,
            clock::now(),
            stored,
            rules,
        ));
        let differences = stored
            .map(|stored| snapshot::differences(stored, &fresh, rules))
            .unwrap_or_default();
        let message = match read {
            Ok(Some(_)) if differences.is_empty() => return None,
            Ok(Some(_)) => format!("the answer differs from {}", files::short(&path)),
            Ok(None) => format!("there is no snapshot {} yet", files::short(&path)),
            Err(error) => error.to_string(),
        };
        Some(StepFailure {
            line,
            message,
            differences,
            snapshot: Some((path, fresh.into())),
        })
    }

    /// Gives the checks that failed. It fails itself where the later steps cannot go on.
    pub(super) async fn run(
        &mut self,
        index: usize,
        live: &mut LiveServer,
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), StepFailure> {
        let step = &self.test.test().steps()[index];
        let outcome = self.send(step, live).await?;
        if let Some(why) = wrong_outcome(step.outcome, &outcome) {
            return Err(failure(step.line, why));
        }
        let rules = self
            .setup
            .rules(&step.ignore, &step.unordered)
            .map_err(|error| failure(step.line, error.to_string()))?;
        let needs_data =
            step.expect.is_some() || !step.matches.is_empty() || !step.captures.is_empty();
        let no_data = || {
            failure(
                step.line,
                format!(
                    "the answer has neither structuredContent nor one text of JSON: {}",
                    excerpt(&matchers::text(&outcome), 300)
                ),
            )
        };
        let data = if needs_data {
            matchers::data(&outcome).ok_or_else(no_data)?
        } else {
            Value::Null.into()
        };
        if let Some((line, wanted)) = &step.expect {
            let differences =
                matchers::lacking(&self.fill(*line, wanted)?, Some(data.value()), &rules);
            if !differences.is_empty() {
                failures.push(StepFailure {
                    differences,
                    ..failure(*line, "the data is not as expected")
                });
            }
        }
        if let Some((line, texts)) = &step.contains {
            let text = matchers::text(&outcome);
            for wanted in texts {
                let wanted =
                    crate::protocol::json::plain(&self.fill(*line, &wanted.as_str().into())?)
                        .into_owned();
                failures.extend((!text.contains(&wanted)).then(|| {
                    failure(
                        *line,
                        format!(
                            "the text does not contain {wanted:?}; it is: {}",
                            excerpt(&text, 600)
                        ),
                    )
                }));
            }
        }
        for (line, at, schema) in &step.matches {
            failures.extend(
                matchers::mismatch(data.value(), at, &self.fill(*line, schema)?)
                    .map(|why| failure(*line, why)),
            );
        }
        if let Some(line) = step.snapshot {
            self.marker.keep_words_of(&step.args);
            failures.extend(self.check_snapshot(line, index, &outcome, &rules));
        }
        for (line, name, at) in &step.captures {
            let value = path::find(data.value(), at)
                .ok_or_else(|| failure(*line, matchers::absent(data.value(), at)))?;
            self.captured.insert(name.clone(), value.clone());
        }
        Ok(())
    }
}
