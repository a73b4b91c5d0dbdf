//! Runs one test: sends each step's request, if its definition takes it, and has the answer checked.

use std::sync::Arc;

use serde_json::{Value, json};

use super::checks::Checks;
use super::result::{State, StepFailure, TestResult, failure};
use super::stage::Stage;
use super::{Mode, Run, may_write};
use crate::app::engine::{Answers, NotCalled, Writes, answers};
use crate::app::suite::files::TestRef;
use crate::event::{Cause, Failure};
use crate::os::clock;
use crate::protocol::json::pairs;
use crate::protocol::{ListKind, Request};
use crate::schema::{Field, suggestion};
use crate::session::safety::Safety;
use crate::session::{Call, CallId, Outcome, Session};
use crate::suite::file::{Action, Step};

/// Why a test's later steps cannot go on.
enum Halt {
    Failed(StepFailure),
    /// The step calls a tool that may write, and that the server has listed only since the test began.
    HeldBack,
}

impl From<StepFailure> for Halt {
    fn from(failure: StepFailure) -> Self {
        Self::Failed(failure)
    }
}

struct Steps<'a> {
    mode: Mode,
    stage: &'a mut Stage,
    checks: Checks<'a>,
    /// The latest step's request, and its call if it was sent.
    sent: Option<(Arc<Request>, Option<CallId>)>,
}

fn listing(kind: ListKind, session: &Session) -> Outcome {
    let listing = session.listing(kind);
    let is_declared = session
        .server()
        .is_some_and(|server| server.declares(kind.capability()));
    let undeclared = (!is_declared && listing.entries.is_empty())
        .then(|| format!("the server does not declare {}", kind.capability()));
    let malformed = listing.entries.iter().find_map(|entry| {
        Some(format!(
            "{} {} {}",
            kind.noun(),
            entry.key,
            entry.problem.as_ref()?
        ))
    });
    match undeclared.as_deref().or(listing.state.trouble()).or(malformed.as_deref()) {
        Some(why) => Outcome::NoAnswer(Failure::new(Cause::Unusable, why)),
        None => Outcome::Ok(json!({ kind.member(): listing.entries.iter().map(|entry| entry.value()).collect::<Vec<_>>() }).into()),
    }
}

/// What of a test's answer went to none of a call's questions.
fn unused(answer: &Value, call: &Call, session: &Session) -> Option<String> {
    let mut questions = call
        .questions
        .iter()
        .map(|id| &session.questions[*id])
        .filter(|it| answers::is_for_user(it))
        .peekable();
    if questions.peek().is_none() {
        return Some("the test has an answer, and the server asked nothing".into());
    }
    let forms: Vec<Field> = questions
        .map(|question| Field::root(answers::schema_of(question)))
        .collect();
    let names: Vec<&str> = forms.iter().flat_map(Field::names).collect();
    let is_action = |name: &str, value: &Value| {
        name == "action" && ["accept", "decline", "cancel"].iter().any(|it| value == it)
    };
    let (stray, _) = pairs(answer)
        .find(|(name, value)| !names.contains(&name.as_str()) && !is_action(name, value))?;
    Some(format!(
        "the server does not ask for {stray}; {}",
        suggestion(stray, &names)
    ))
}

impl Steps<'_> {
    fn request(&self, step: &Step) -> Result<Request, StepFailure> {
        let (line, args) = &step.args;
        let action = match &step.action {
            Action::Read(uri) => &Action::Read(self.checks.fill_text(step.line, uri)?),
            other => other,
        };
        action
            .request(self.checks.fill(*line, args)?)
            .ok_or_else(StepFailure::default)
    }

    async fn call(&mut self, step: &Step) -> Result<Arc<Call>, Halt> {
        let given = step
            .answer
            .as_ref()
            .map(|(line, answer)| self.checks.fill(*line, answer))
            .transpose()?;
        let (request, server) = (
            self.request(step)?,
            self.stage.server().answering(Answers::Given(given)),
        );
        self.sent = Some((Arc::new(request.clone()), None));
        let refusal = self
            .stage
            .definitions
            .refusal(step, &request, &server)
            .await;
        if let Some(why) =
            refusal.unwrap_or_else(|end| Some(format!("there was no listing: {end}")))
        {
            return Err(failure(step.line, why).into());
        }
        let doubtful = step
            .used_captures()
            .into_iter()
            .find(|(_, name)| self.checks.doubtful.contains(*name));
        let writes = if self.mode == Mode::OnlyReading || doubtful.is_some() {
            Writes::none()
        } else {
            Writes::All
        };
        match (server.allowing(writes).call(request).await, doubtful) {
            (Ok(call), _) => Ok(call),
            (Err(NotCalled::MayWrite), None) => Err(Halt::HeldBack),
            (Err(NotCalled::MayWrite), Some((line, name))) => Err(failure(
                line,
                format!(
                    "not sent, as it may write: {name} came from an answer that failed a check"
                ),
            )
            .into()),
            (Err(why), _) => Err(failure(step.line, why.to_string()).into()),
        }
    }

    /// Gives the step's outcome, once that is well-formed and fits its schema.
    async fn send(
        &mut self,
        step: &Step,
        failures: &mut Vec<StepFailure>,
    ) -> Result<Outcome, Halt> {
        let server = self.stage.server().clone();
        if let Action::List(kind) = step.action {
            let listed = async {
                self.stage.definitions.refresh(kind, &server).await?;
                server.look(move |session| listing(kind, session)).await
            };
            return Ok(listed.await.unwrap_or_else(Outcome::NoAnswer));
        }
        let call = self.call(step).await?;
        self.sent = Some((call.request.clone(), Some(call.id)));
        self.stage.definitions.note(&call);
        let outcome = call.outcome().cloned().ok_or_else(StepFailure::default)?;
        self.stage.is_stuck |=
            matches!(&outcome, Outcome::NoAnswer(why) if why.cause == Cause::TimedOut);
        if let Some(why) = &call.malformation {
            return Err(failure(step.line, format!("the answer is malformed: {why}")).into());
        }
        if let Some(why) = self.stage.definitions.off_schema(&call, &server).await {
            return Err(failure(step.line, why).into());
        }
        if let Some((line, answer)) = step.answer.clone().filter(|_| step.outcome.is(&outcome)) {
            let why = server
                .look(move |session| unused(&answer, &call, session))
                .await;
            failures.extend(why.ok().flatten().map(|why| failure(line, why)));
        }
        Ok(outcome)
    }
}

pub(super) async fn run(test: &TestRef, run: &Run, stage: &mut Stage) -> TestResult {
    let (began, own) = (clock::now(), test.clone());
    if run.mode == Mode::OnlyReading
        && stage
            .server()
            .look(move |session| may_write(&own, &Safety::of(session)))
            .await
            == Ok(true)
    {
        return TestResult::of(test, State::HeldBack);
    }
    let mut result = TestResult {
        has_run: true,
        ..TestResult::of(test, State::Passed)
    };
    let mut steps = Steps {
        mode: run.mode,
        checks: Checks::new(test, run, stage.since),
        stage,
        sent: None,
    };
    for (index, step) in test.test().steps().iter().enumerate() {
        let halt = match steps.send(step, &mut result.failures).await {
            Ok(outcome) => steps
                .checks
                .apply(index, &outcome, &mut result.failures)
                .err()
                .map(Halt::Failed),
            Err(halt) => Some(halt),
        };
        result.took = clock::now().since(began);
        let (is_over, was_passing) = (halt.is_some(), result.state == State::Passed);
        match halt {
            Some(Halt::Failed(failure)) => result.failures.push(failure),
            Some(Halt::HeldBack) if result.failures.is_empty() => result.state = State::HeldBack,
            _ => {}
        }
        if was_passing {
            let (request, call) = steps.sent.take().unzip();
            result.last_request = request.or(result.last_request);
            let is_accepted = run.mode == Mode::Update && result.fails_only_snapshots();
            if !result.failures.is_empty() && !is_accepted {
                result.state = State::Failed;
                if let Some(call) = call.flatten() {
                    result.stderr = steps.stage.stderr_of(call).await;
                }
            }
        }
        if is_over {
            break;
        }
    }
    if run.mode == Mode::Update && result.fails_only_snapshots() {
        result.state = State::Failed;
        result.accept_snapshots();
    }
    result
}
