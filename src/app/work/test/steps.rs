//! Runs one test: sends each step's request, if its definition takes it, and has the answer checked.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::checks::Checks;
use super::result::{State, StepFailure, TestResult, failure};
use super::scene::Trouble;
use super::stage::Stage;
use super::{Mode, may_write, notifications, pages};
use crate::app::engine::{self, Answers, NotCalled, Writes, answers};
use crate::app::suite::files::TestRef;
use crate::event::{Cause, Failure};
use crate::os::clock;
use crate::protocol::json::pairs;
use crate::protocol::{ListKind, Request};
use crate::schema::{Field, suggestion};
use crate::session::safety::Safety;
use crate::session::{Call, CallId, Outcome, Session, leads};
use crate::suite::file::{Action, Command, Step, Test};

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

/// The latest request of a test.
struct Sent {
    request: Arc<Request>,
    connection: usize,
    call: Option<CallId>,
    /// For a connection to another's process: that one, and how many lines of stderr it had before.
    host: Option<(usize, usize)>,
}

struct Steps<'a, 'b> {
    stage: &'a mut Stage<'b>,
    checks: Checks<'a>,
    sent: Option<Sent>,
    /// What a command or a server that did not start has written.
    output: Vec<String>,
}

pub(super) fn first_caller(test: &Test) -> Option<&str> {
    let first = test
        .steps()
        .iter()
        .find(|step| !matches!(step.action, Action::Run(_) | Action::Restart));
    first?.caller_name()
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

impl Steps<'_, '_> {
    fn troubled(&mut self, step: &Step, trouble: Trouble) -> Halt {
        self.output = trouble.output;
        failure(step.line, trouble.failure.message).into()
    }

    /// The first capture that a step uses which came from an answer that failed a check, as a refusal to send it.
    fn doubt(&self, step: &Step) -> Option<StepFailure> {
        let (line, name) = step
            .used_captures()
            .into_iter()
            .find(|(_, name)| self.checks.doubtful.contains(*name))?;
        Some(failure(
            line,
            format!("not sent, as it may write: {name} came from an answer that failed a check"),
        ))
    }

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

    async fn connect(&mut self, step: &Step) -> Result<usize, Halt> {
        let index = self.stage.next(step.caller_name()).await;
        index.map_err(|trouble| self.troubled(step, trouble))
    }

    /// Sends a request if its definition takes it, and does not wait for the answer.
    async fn send(
        &mut self,
        step: &Step,
        request: Request,
        index: usize,
    ) -> Result<engine::Sent, Halt> {
        let given = step
            .answer
            .as_ref()
            .map(|(line, answer)| self.checks.fill(*line, answer))
            .transpose()?;
        let host = match self.stage.connection(index).host {
            Some(host) => Some((host, self.stage.connection(host).stderr_count().await)),
            None => None,
        };
        self.sent = Some(Sent {
            request: Arc::new(request.clone()),
            connection: index,
            call: None,
            host,
        });
        let (doubt, is_reading) = (self.doubt(step), self.stage.run.mode == Mode::OnlyReading);
        let connection = self.stage.connection(index);
        let server = connection.server().answering(Answers::Given(given));
        let refusal = connection
            .definitions
            .refusal(step, &request, &server)
            .await;
        if let Some(why) =
            refusal.unwrap_or_else(|end| Some(format!("there was no listing: {end}")))
        {
            return Err(failure(step.line, why).into());
        }
        let writes = if is_reading || doubt.is_some() {
            Writes::none()
        } else {
            Writes::All
        };
        server
            .allowing(writes)
            .send(request)
            .await
            .map_err(|why| match why {
                NotCalled::MayWrite => doubt.map_or(Halt::HeldBack, Halt::Failed),
                why => failure(step.line, why.to_string()).into(),
            })
    }

    /// Makes a call the one that a failure is told of.
    fn blame(&mut self, index: usize, call: &Call) {
        let host = self.sent.take().and_then(|sent| sent.host);
        self.sent = Some(Sent {
            request: call.request.clone(),
            connection: index,
            call: Some(call.id),
            host,
        });
    }

    /// Gives a call's outcome, once that is well-formed and fits its schema.
    async fn validate(
        &mut self,
        step: &Step,
        index: usize,
        call: &Arc<Call>,
        failures: &mut Vec<StepFailure>,
    ) -> Result<Outcome, Halt> {
        self.blame(index, call);
        self.stage.note(call);
        let (outcome, connection) = (
            call.outcome().cloned().ok_or_else(StepFailure::default)?,
            self.stage.connection(index),
        );
        connection.is_stuck |=
            matches!(&outcome, Outcome::NoAnswer(why) if why.cause == Cause::TimedOut);
        if let Some(why) = &call.malformation {
            return Err(failure(step.line, format!("the answer is malformed: {why}")).into());
        }
        let server = connection.server().clone();
        if let Some(why) = connection.definitions.off_schema(call, &server).await {
            return Err(failure(step.line, why).into());
        }
        if let Some((line, answer)) = step.answer.clone().filter(|_| step.outcome.is(&outcome)) {
            let call = call.clone();
            let why = server
                .look(move |session| unused(&answer, &call, session))
                .await;
            failures.extend(why.ok().flatten().map(|why| failure(line, why)));
        }
        Ok(outcome)
    }

    /// Sends a step's copies at once, and gives their calls with their connections. Missing notifications are failures.
    async fn exchange(
        &mut self,
        step: &Step,
        request: &Request,
        wants_notifications: bool,
        failures: &mut Vec<StepFailure>,
    ) -> Result<Vec<(usize, Arc<Call>)>, Halt> {
        let (mut indexes, mut sent, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..step.copies {
            indexes.push(self.connect(step).await?);
        }
        let mut wanted = if wants_notifications {
            step.notifies.clone()
        } else {
            Vec::new()
        };
        for notification in &mut wanted {
            notification.params = notification
                .params
                .as_ref()
                .map(|params| self.checks.fill(notification.line, params))
                .transpose()?;
        }
        let (first, lost) = (
            self.stage.connection(indexes[0]).server().clone(),
            |why: Failure| failure(step.line, why.message),
        );
        if !wanted.is_empty() {
            notifications::prepare(&wanted, &first)
                .await
                .map_err(lost)?;
        }
        for index in indexes {
            sent.push((index, self.send(step, request.clone(), index).await?));
        }
        for (index, sent) in sent {
            calls.push((index, sent.ended().await.map_err(lost)?));
        }
        if !wanted.is_empty()
            && calls[0]
                .1
                .outcome()
                .is_some_and(|outcome| step.outcome.is(outcome))
        {
            let missing = notifications::missing(wanted, calls[0].1.id, &first).await;
            failures.extend(missing.into_iter().map(|(line, why)| failure(line, why)));
        }
        Ok(calls)
    }

    async fn call(
        &mut self,
        at: usize,
        step: &Step,
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), Halt> {
        let calls = self
            .exchange(step, &self.request(step)?, true, failures)
            .await?;
        let before = failures.len();
        // The first copy comes last, so that its captures are the ones that stay.
        for (copy, (index, call)) in calls.iter().enumerate().rev() {
            if copy > 0 && failures.len() > before {
                continue;
            }
            let (outcome, mut own) = (
                self.validate(step, *index, call, failures).await?,
                Vec::new(),
            );
            let applied = self
                .checks
                .apply(at, &outcome, std::slice::from_ref(&outcome), &mut own);
            if failures.len() == before {
                failures.extend(own);
            }
            applied?;
        }
        Ok(())
    }

    async fn call_each_page(
        &mut self,
        at: usize,
        step: &Step,
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), Halt> {
        let (mut next, mut pages, mut answers, mut asked) = (
            Some(self.request(step)?),
            Vec::new(),
            Vec::new(),
            HashSet::new(),
        );
        while let Some(request) = next {
            if !asked.insert(request.arguments().to_string()) || pages.len() == pages::MAX_PAGES {
                return Err(failure(
                    step.line,
                    format!(
                        "the pages do not end: page {} leads to {}",
                        pages.len(),
                        request.arguments()
                    ),
                )
                .into());
            }
            let (index, call) = self
                .exchange(step, &request, pages.is_empty(), failures)
                .await?
                .remove(0);
            let outcome = self.validate(step, index, &call, failures).await?;
            if !step.outcome.is(&outcome) {
                return Ok(self.checks.apply(at, &outcome, &[], failures)?);
            }
            next = leads::next_page(&call);
            pages.push(call);
            answers.push(outcome);
        }
        let all = pages::joined(&pages).map_err(|why| failure(step.line, why))?;
        Ok(self.checks.apply(at, &all, &answers, failures)?)
    }

    async fn list(&mut self, step: &Step, kind: ListKind) -> Result<Outcome, Halt> {
        let index = self
            .stage
            .ready(step.caller_name())
            .await
            .map_err(|trouble| self.troubled(step, trouble))?;
        let connection = self.stage.connection(index);
        let server = connection.server().clone();
        let listed = async {
            connection.definitions.refresh(kind, &server).await?;
            server.look(move |session| listing(kind, session)).await
        };
        Ok(listed.await.unwrap_or_else(Outcome::NoAnswer))
    }

    async fn run_command(&mut self, step: &Step, words: &[String]) -> Result<Outcome, Halt> {
        if let Some(doubt) = self.doubt(step) {
            return Err(doubt.into());
        }
        let words = words
            .iter()
            .map(|word| self.checks.fill_text(step.line, word))
            .collect::<Result<_, _>>()?;
        let outcome = self
            .stage
            .scene
            .output_of(&Command {
                line: Some(step.line),
                words,
            })
            .await;
        outcome.map_err(|trouble| self.troubled(step, trouble))
    }

    async fn restart(&mut self, step: &Step, test: &Test) -> Result<(), Halt> {
        if self.stage.run.server.template.program().is_none() {
            return Err(failure(step.line, "mcploupe does not start this server, so it cannot restart it; give [server] a command beside its url").into());
        }
        self.stage.stop_processes().await;
        self.stage
            .ready(first_caller(test))
            .await
            .map(drop)
            .map_err(|trouble| self.troubled(step, trouble))
    }

    async fn take(
        &mut self,
        at: usize,
        test: &Test,
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), Halt> {
        let step = &test.steps()[at];
        let outcome = match &step.action {
            Action::List(kind) => self.list(step, *kind).await?,
            Action::Run(words) => self.run_command(step, words).await?,
            Action::Restart => return self.restart(step, test).await,
            _ if step.follows_pages => return self.call_each_page(at, step, failures).await,
            _ => return self.call(at, step, failures).await,
        };
        Ok(self
            .checks
            .apply(at, &outcome, std::slice::from_ref(&outcome), failures)?)
    }

    /// Adds who made the call that failed, which process answered, and what that wrote.
    async fn explain(&mut self, step: &Step, sent: Option<Sent>, result: &mut TestResult) {
        let run = self.stage.run;
        let mut parts: Vec<String> = step
            .caller_name()
            .or(run.caller.as_deref())
            .map(|name| format!("as {name}"))
            .into_iter()
            .collect();
        result.stderr = std::mem::take(&mut self.output);
        if let Some(Sent {
            connection,
            call: Some(call),
            host,
            ..
        }) = sent
        {
            result.stderr = match host {
                Some((host, count)) => self.stage.connection(host).stderr_since(count).await,
                None => self.stage.connection(connection).stderr_of(call).await,
            };
            if run.replicas > 1 {
                let processes = self.stage.connection(connection).processes_of(call).await;
                let numbers: Vec<String> = processes.iter().take(8).map(usize::to_string).collect();
                parts.push(format!(
                    "on process {} of {}",
                    numbers.join(", then "),
                    run.replicas
                ));
            }
        }
        result.whereabouts = parts.join(", ");
    }
}

/// Fails if the server for its first step does not start.
pub(super) async fn run(test: &TestRef, stage: &mut Stage<'_>) -> Result<TestResult, Trouble> {
    let (run, own) = (stage.run, test.clone());
    let is_reading = run.mode == Mode::OnlyReading;
    if is_reading && test.test().steps().iter().any(|step| step.caller.is_some()) {
        return Ok(TestResult::of(test, State::HeldBack));
    }
    let first = stage.ready(first_caller(test.test())).await?;
    if is_reading
        && stage
            .connection(first)
            .server()
            .look(move |session| may_write(own.test(), &Safety::of(session)))
            .await
            != Ok(false)
    {
        return Ok(TestResult::of(test, State::HeldBack));
    }
    let (began, mut result) = (
        clock::now(),
        TestResult {
            has_run: true,
            ..TestResult::of(test, State::Passed)
        },
    );
    let mut steps = Steps {
        checks: Checks::new(test, run, stage.since, stage.scene.variables()),
        stage,
        sent: None,
        output: Vec::new(),
    };
    for (at, step) in test.test().steps().iter().enumerate() {
        let halt = steps
            .take(at, test.test(), &mut result.failures)
            .await
            .err();
        result.took = clock::now().since(began);
        let (is_over, was_passing, sent) = (
            halt.is_some(),
            result.state == State::Passed,
            steps.sent.take(),
        );
        match halt {
            Some(Halt::Failed(failure)) => result.failures.push(failure),
            Some(Halt::HeldBack) if result.failures.is_empty() => result.state = State::HeldBack,
            _ => {}
        }
        if was_passing {
            result.last_request = sent
                .as_ref()
                .map(|sent| sent.request.clone())
                .or(result.last_request);
            let is_accepted = run.mode == Mode::Update && result.fails_only_snapshots();
            if !result.failures.is_empty() && !is_accepted {
                result.state = State::Failed;
                steps.explain(step, sent, &mut result).await;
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
    Ok(result)
}
