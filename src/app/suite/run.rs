//! Runs tests, a file at a time, each file against a fresh server.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::files::{TestRef, write_snapshot};
use super::start::{NotStarted, ready, start};
use super::step::{Halt, Shared, Steps};
pub(crate) use super::step::{Mode, StepFailure};
use crate::app::live::server::LiveServer;
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::audit::{self, Finding};
use crate::compare::answer::snapshot::Marker;
use crate::event::{Failure, Time};
use crate::os::{clock, files};
use crate::protocol::{ListKind, Request};
use crate::session::safety::Safety;
use crate::session::{CallId, Session};
use crate::suite::file::{Action, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Passed,
    Failed,
    /// It may write, or follows a test that may, and the user has not agreed to that.
    HeldBack,
}

#[derive(Clone, Debug)]
pub(crate) struct TestResult {
    pub test: TestRef,
    pub state: State,
    pub took: Duration,
    pub failures: Vec<StepFailure>,
    /// What the server wrote during the last call, or what a failed setup wrote.
    pub stderr: Vec<String>,
    /// Of a test that was held back, the request that it stopped at, if it had begun.
    pub last_request: Option<Arc<Request>>,
    pub snapshots_written: usize,
}

#[derive(Default)]
pub(crate) struct Summary {
    pub tools: Vec<String>,
    /// Why a server could not be reached.
    pub unreachable: Option<Failure>,
    pub recording_trouble: Option<String>,
    /// What `check` would say of each file's traffic, before it is arranged.
    pub findings: Vec<Finding>,
}

pub(crate) struct Run<'a> {
    pub server: &'a Server,
    pub setup: &'a Setup,
    pub mode: Mode,
    /// It is told of each result at once, and of a failed one again when the last of its stderr is in.
    pub report: &'a mut (dyn FnMut(TestResult) + Send + Sync),
}

pub(crate) fn may_write(test: &TestRef, session: &Session) -> bool {
    let safety = Safety::of(session);
    // A tool that is gone fails its test without being called.
    let writes = |step: &Step| matches!(&step.action, Action::Call(tool) if !safety.allows_tool(tool) && (safety.lists(tool) || step.is_forced));
    test.test()
        .steps()
        .iter()
        .any(|step| writes(step) || !test.suite.file.setup.is_empty())
}

impl TestResult {
    fn of(test: &TestRef, state: State) -> Self {
        Self {
            test: test.clone(),
            state,
            took: Duration::ZERO,
            failures: Vec::new(),
            stderr: Vec::new(),
            last_request: None,
            snapshots_written: 0,
        }
    }

    fn not_started(test: &TestRef, why: &NotStarted) -> Self {
        let failure = StepFailure {
            line: why.line.unwrap_or(test.test().line),
            message: why.failure.message.clone(),
            ..StepFailure::default()
        };
        Self {
            failures: vec![failure],
            stderr: why.output.clone(),
            ..Self::of(test, State::Failed)
        }
    }

    /// The answers of a test that fails another check are wrong, and must not be kept as right.
    pub(crate) fn fails_only_snapshots(&self) -> bool {
        !self.failures.is_empty()
            && self
                .failures
                .iter()
                .all(|failure| failure.snapshot.is_some())
    }

    fn write_snapshots(&mut self) {
        self.failures.retain_mut(|failure| {
            let Some((path, snapshot)) = failure.snapshot.take() else {
                return true;
            };
            let written = write_snapshot(&path, &snapshot).inspect_err(|error| {
                failure.message = format!("cannot write {}: {error}", files::near(&path));
            });
            self.snapshots_written += usize::from(written.is_ok());
            written.is_err()
        });
    }
}

impl Run<'_> {
    /// Reports end up in CI logs.
    fn tell(&mut self, mut result: TestResult) {
        let secrets = &self.setup.secrets;
        for failure in &mut result.failures {
            failure.message = secrets.text(&failure.message).into_owned();
            for value in failure
                .differences
                .iter_mut()
                .flat_map(|it| [&mut it.old, &mut it.new])
                .flatten()
            {
                *value = secrets.masked_answer(value);
            }
        }
        if !result.stderr.is_empty() {
            result.stderr = secrets
                .text(&result.stderr.join("\n"))
                .lines()
                .map(str::to_owned)
                .collect();
        }
        (self.report)(result);
    }

    async fn test(
        &self,
        test: &TestRef,
        following: Option<&TestRef>,
        live: &mut LiveServer,
        shared: &mut Shared,
        since: Time,
    ) -> (TestResult, Option<CallId>) {
        let (began, mut result) = (clock::now(), TestResult::of(test, State::Passed));
        let mut steps = Steps {
            test,
            // Without the user's yes, the next test may be held back.
            following: following.filter(|_| self.mode != Mode::OnlyReading),
            setup: self.setup,
            mode: self.mode,
            shared,
            captured: HashMap::new(),
            doubtful: HashSet::new(),
            marker: Marker::new(since),
            asked: None,
            sent: None,
        };
        let mut blamed = None;
        for index in 0..test.test().steps().len() {
            let halt = steps.run(index, live, &mut result.failures).await.err();
            let is_over = halt.is_some();
            match halt {
                Some(Halt::Failed(failure)) => result.failures.push(failure),
                Some(Halt::HeldBack) => result.state = State::HeldBack,
                None => {}
            }
            if blamed.is_none() && !result.failures.is_empty() {
                blamed.clone_from(&steps.sent);
            }
            if is_over {
                break;
            }
        }
        if self.mode == Mode::Update && result.fails_only_snapshots() {
            result.write_snapshots();
        }
        let (request, call) = blamed.or(steps.sent).unzip();
        if !result.failures.is_empty() {
            result.state = State::Failed;
        }
        (
            TestResult {
                took: clock::now().since(began),
                last_request: request,
                ..result
            },
            call.flatten(),
        )
    }

    async fn file(&mut self, tests: &[TestRef], summary: &mut Summary) {
        let (suite, since) = (&tests[0].suite, clock::now());
        let mut is_held = self.mode == Mode::OnlyReading && !suite.file.setup.is_empty();
        let started = if is_held {
            Err(None)
        } else {
            start(suite, self.server, self.setup).await.map_err(Some)
        };
        let mut live = match started {
            Ok(live) => live,
            Err(why) => {
                for test in tests {
                    self.tell(why.as_ref().map_or_else(
                        || TestResult::of(test, State::HeldBack),
                        |why| TestResult::not_started(test, why),
                    ));
                }
                return;
            }
        };
        let (mut shared, mut failed, mut not_started) = (Shared::default(), Vec::new(), None);
        for (index, test) in tests.iter().enumerate() {
            if not_started.is_none() {
                not_started = ready(&mut live).await.err();
            }
            if let Some(why) = &not_started {
                summary.unreachable = Some(why.failure.clone());
                self.tell(TestResult::not_started(test, why));
                continue;
            }
            is_held |= self.mode == Mode::OnlyReading && may_write(test, live.client().session());
            if is_held {
                self.tell(TestResult::of(test, State::HeldBack));
                continue;
            }

            let (result, call) = self
                .test(test, tests.get(index + 1), &mut live, &mut shared, since)
                .await;

            is_held |= result.state == State::HeldBack;
            failed.extend(
                call.filter(|_| result.state == State::Failed)
                    .map(|call| (result.clone(), call)),
            );
            self.tell(result);
        }
        live.close().await;
        let session = live.client().session();
        for (result, call) in failed {
            self.tell(TestResult {
                stderr: session.calls[call].stderr.lines(),
                ..result
            });
        }
        summary.findings.extend(audit::of_traffic(session));
        let tools = session
            .listing(ListKind::Tools)
            .entries
            .iter()
            .filter(|tool| !tool.is_for_app_only());
        summary.tools = tools.map(|tool| tool.key.clone()).collect();
        summary.recording_trouble = summary
            .recording_trouble
            .take()
            .or(live.sink.take_trouble());
    }

    pub(crate) async fn all(mut self, tests: &[TestRef]) -> Summary {
        let mut summary = Summary::default();
        for file in tests.chunk_by(|one, other| Arc::ptr_eq(&one.suite, &other.suite)) {
            self.file(file, &mut summary).await;
        }
        summary
    }
}
