//! Runs one step of a test, and holds its answer to each of its checks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::ahead::NextCall;
use super::definitions::Definitions;
use super::files::{TestRef, read_snapshot};
use super::question::answer;
use crate::app::live::server::LiveServer;
use crate::app::setup::Setup;
use crate::client::PreparedCall;
use crate::compare::answer::snapshot::{self, Marker};
use crate::compare::answer::{Difference, Rules};
use crate::event::{Cause, Failure};
use crate::os::{clock, files};

use crate::protocol::text::excerpt;
use crate::protocol::{CALL_TOOL, Json, ListKind, Request};
use crate::session::safety::Safety;
use crate::session::{CallId, Outcome, Session};
use crate::suite::file::{Action, Expected, Step};
use crate::suite::{matchers, path, template};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Check,
    /// A snapshot that differs or is missing is written, and passes.
    Update,
    /// A file's tests run only up to the first that may write.
    OnlyReading,
}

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

/// Why a test's later steps cannot go on.
pub(super) enum Halt {
    Failed(StepFailure),
    /// The step calls a tool that may write, and that the server has listed only since the test began.
    HeldBack,
}

impl From<StepFailure> for Halt {
    fn from(failure: StepFailure) -> Self {
        Self::Failed(failure)
    }
}

/// What the tests of one file share, since it takes longer to make than most calls take.
#[derive(Default)]
pub(super) struct Shared {
    definitions: Definitions,
    /// The first call of the next test, if the test before has sent it.
    sent_ahead: Option<PreparedCall>,
    /// By a step's `ignore` and `unordered`.
    rules: HashMap<(Vec<String>, Vec<String>), Arc<Rules>>,
}

/// What a test carries from one step to the next.
pub(super) struct Steps<'a> {
    pub test: &'a TestRef,
    /// The test that is certain to run after this one.
    pub following: Option<&'a TestRef>,
    pub setup: &'a Setup,
    pub mode: Mode,
    pub shared: &'a mut Shared,
    pub captured: HashMap<String, Value>,
    pub marker: Marker,
    /// Whether the server asked a question during the latest step.
    pub was_asked: bool,
    /// The latest request, and its call.
    pub sent: Option<(Arc<Request>, Option<CallId>)>,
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
                    format!("the variable {name} is not set; set it, or give it with -e"),
                )
            },
        )
    }

    fn fill_text(&self, line: usize, template: &str) -> Result<String, StepFailure> {
        Ok(match self.fill(line, &template.into())? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    fn rules(&mut self, step: &Step) -> Result<Arc<Rules>, StepFailure> {
        let paths = (step.ignore.clone(), step.unordered.clone());
        if let Some(rules) = self.shared.rules.get(&paths) {
            return Ok(rules.clone());
        }
        let rules = self
            .setup
            .rules(&step.ignore, &step.unordered)
            .map(Arc::new)
            .map_err(|error| failure(step.line, error.to_string()))?;
        self.shared.rules.insert(paths, rules.clone());
        Ok(rules)
    }

    fn request(&self, step: &Step) -> Result<Request, StepFailure> {
        let (line, args) = &step.args;
        let action = match &step.action {
            Action::Read(uri) => &Action::Read(self.fill_text(step.line, uri)?),
            other => other,
        };
        action
            .request(self.fill(*line, args)?)
            .ok_or_else(StepFailure::default)
    }

    async fn begin_call(&mut self, step: &Step, live: &mut LiveServer) -> Result<CallId, Halt> {
        if let Some(call) = self.shared.sent_ahead.take() {
            return Ok(live.client_mut().begin(call));
        }
        let request = self.request(step)?;
        if let Err(halt) = self.admit(step, &request, live).await {
            self.sent = Some((Arc::new(request), None));
            return Err(halt);
        }
        let called = live.client_mut().call(request);
        Ok(called.map_err(|why| failure(step.line, why.to_string()))?)
    }

    /// None unless the next test starts with a plain call that the listing takes as it is.
    fn prepare_following(&mut self, live: &mut LiveServer) -> Option<NextCall> {
        let step = self.following?.test().steps().first()?;
        if step.outcome != Expected::Ok || step.answer.is_some() {
            return None;
        }
        let request = self
            .request(step)
            .ok()
            .filter(|it| it.method == CALL_TOOL)?;
        let session = live.client().session();
        match self
            .shared
            .definitions
            .misfit(ListKind::Tools, &request, session)
        {
            Some(_) => None,
            None => NextCall::prepare(request, live),
        }
    }

    async fn send(&mut self, index: usize, live: &mut LiveServer) -> Result<Outcome, Halt> {
        let steps = self.test.test().steps();
        let step = &steps[index];
        if let Action::List(kind) = step.action {
            return Ok(match self.shared.definitions.refresh(kind, live).await {
                Ok(()) => listing(kind, live.client().session()),
                Err(end) => Outcome::NoAnswer(end),
            });
        }
        let given = step
            .answer
            .as_ref()
            .map(|(line, answer)| self.fill(*line, answer))
            .transpose()?;
        let id = self.begin_call(step, live).await?;
        self.sent = Some((live.client().session().calls[id].request.clone(), Some(id)));
        let is_last = index + 1 == steps.len();
        let next = is_last.then(|| self.prepare_following(live)).flatten();
        let outcome = loop {
            if let Some(outcome) = live.client().session().calls[id].outcome() {
                break outcome.clone();
            }
            let question = live.client().questions().next().cloned();
            match question {
                Some(question) => {
                    self.was_asked = true;
                    answer(&question, given.as_ref(), live.client_mut());
                }
                None => live.step().await,
            }
        };
        let call = &live.client().session().calls[id];
        let tool = call.entry.clone().filter(|_| call.is_tool());
        if let (Outcome::Ok(result), Some(tool)) = (&outcome, tool)
            && let Some(why) = self
                .shared
                .definitions
                .off_schema(&tool, result, live)
                .await
        {
            return Err(failure(step.line, why).into());
        }
        if let Some(next) = next {
            self.shared.sent_ahead = next.send(live).await;
        }
        Ok(outcome)
    }

    /// Fails if the request is not to be sent.
    async fn admit(
        &mut self,
        step: &Step,
        request: &Request,
        live: &mut LiveServer,
    ) -> Result<(), Halt> {
        let definitions = &mut self.shared.definitions;
        let unlisted = |end: Failure| failure(step.line, format!("there was no listing: {end}"));
        definitions
            .update_for(request, step.outcome, live)
            .await
            .map_err(unlisted)?;
        if !step.is_forced
            && let Some(why) = definitions.refusal(request, live).await.map_err(unlisted)?
        {
            return Err(failure(step.line, why).into());
        }
        if self.mode == Mode::OnlyReading && !Safety::of(live.client().session()).allows(request) {
            return Err(Halt::HeldBack);
        }
        Ok(())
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
        let marked = self.marker.snapshot(outcome, clock::now(), stored, rules);
        let fresh = snapshot::with_plain_placeholders(&self.setup.secrets.masked_answer(&marked));
        let differences = stored
            .map(|stored| snapshot::differences(stored, &fresh, rules))
            .unwrap_or_default();
        let message = match read {
            Ok(Some(_)) if differences.is_empty() => return None,
            Ok(Some(_)) => format!("the answer differs from {}", files::near(&path)),
            Ok(None) => format!("there is no snapshot {} yet", files::near(&path)),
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
    ) -> Result<(), Halt> {
        let step = &self.test.test().steps()[index];
        self.was_asked = false;
        let outcome = self.send(index, live).await?;
        if let Some(why) = wrong_outcome(step.outcome, &outcome) {
            return Err(failure(step.line, why).into());
        }
        if let (Some((line, _)), false) = (&step.answer, self.was_asked) {
            failures.push(failure(
                *line,
                "the test has an answer, and the server asked nothing",
            ));
        }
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
        let data = needs_data
            .then(|| matchers::data(&outcome).ok_or_else(no_data))
            .transpose()?;
        let data = data.as_ref().map_or(&Value::Null, Json::value);
        if let Some((line, wanted)) = &step.expect {
            let rules = self.rules(step)?;
            let differences = matchers::lacking(&self.fill(*line, wanted)?, Some(data), &rules);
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
                let wanted = self.fill_text(*line, wanted)?;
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
                matchers::mismatch(data, at, &self.fill(*line, schema)?)
                    .map(|why| failure(*line, why)),
            );
        }
        if let Some(line) = step.snapshot {
            let rules = self.rules(step)?;
            self.marker.keep_words_of(&step.args.1);
            failures.extend(self.check_snapshot(line, index, &outcome, &rules));
        }
        for (line, name, at) in &step.captures {
            let value =
                path::find(data, at).ok_or_else(|| failure(*line, matchers::absent(data, at)))?;
            self.captured.insert(name.clone(), value.clone());
        }
        Ok(())
    }
}
