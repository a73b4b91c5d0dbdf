//! Runs tests, a file at a time, each file against a fresh server.

pub(crate) mod beside;
mod checks;
mod definitions;
mod result;
pub(crate) mod stage;
mod steps;

use std::sync::Arc;

pub(crate) use self::result::{State, TestResult};
use self::stage::{NotStarted, Stage};
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::app::suite::files::TestRef;
use crate::audit::{self, Finding};
use crate::event::{Failure, Time};
use crate::hosts::ToolFilter;
use crate::protocol::ListKind;
use crate::session::Session;
use crate::session::safety::Safety;
use crate::suite::file::{Action, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Check,
    /// A snapshot that differs or is missing is written, and passes.
    Update,
    /// A file's tests run only up to the first that may write.
    OnlyReading,
}

/// What a run has to say beside its results.
#[derive(Default)]
pub(crate) struct Summary {
    pub tools: Vec<String>,
    /// Why a server could not be reached, or the run was cut short.
    pub unreachable: Option<Failure>,
    pub recording_trouble: Option<String>,
    /// What `check` would say of each file's traffic, before it is arranged.
    pub findings: Vec<Finding>,
}

#[derive(Clone)]
pub(crate) struct Run {
    pub server: Server,
    pub setup: Setup,
    pub mode: Mode,
    /// When `--max-time` ends the run.
    pub deadline: Option<Time>,
}

pub(crate) fn may_write(test: &TestRef, safety: &Safety<'_>) -> bool {
    // A tool that is gone fails its test without being called.
    let writes = |step: &Step| matches!(&step.action, Action::Call(tool) if !safety.allows_tool(tool) && (safety.lists(tool) || step.is_forced));
    test.test()
        .steps()
        .iter()
        .any(|step| writes(step) || !test.suite.file.setup.is_empty())
}

pub(crate) fn by_file(tests: &[TestRef]) -> impl Iterator<Item = &[TestRef]> {
    tests.chunk_by(|one, other| Arc::ptr_eq(&one.suite, &other.suite))
}

fn not_started(test: &TestRef, why: &NotStarted) -> TestResult {
    TestResult {
        failures: vec![result::failure(
            why.line.unwrap_or(test.test().line),
            &why.failure.message,
        )],
        stderr: why.output.clone(),
        ..TestResult::of(test, State::Failed)
    }
}

impl Summary {
    fn add(&mut self, session: &Session) {
        self.findings.extend(audit::of_traffic(session));
        let listed = session.listing(ListKind::Tools).entries.iter();
        self.tools = listed
            .filter(|tool| ToolFilter::default().shows(tool))
            .map(|tool| tool.key.clone())
            .collect();
    }
}

impl Run {
    /// Reports each result as soon as it is known.
    pub(crate) async fn all(
        &self,
        tests: &[TestRef],
        report: &mut impl FnMut(TestResult),
    ) -> Summary {
        let (mut summary, mut run) = (Summary::default(), self.clone());
        let mut report = |result: TestResult| report(result.masked(&self.setup.secrets));
        for file in by_file(tests) {
            run.file(file, &mut summary, &mut report).await;
        }
        summary
    }

    async fn file(
        &mut self,
        tests: &[TestRef],
        summary: &mut Summary,
        report: &mut impl FnMut(TestResult),
    ) {
        let suite = &tests[0].suite;
        let mut untested = tests.iter();
        if self.mode == Mode::OnlyReading && !suite.file.setup.is_empty() {
            return untested.for_each(|test| report(TestResult::of(test, State::HeldBack)));
        }
        let mut stage = match Stage::start(suite, self).await {
            Ok(stage) => stage,
            Err(why) => return untested.for_each(|test| report(not_started(test, &why))),
        };
        while let Some(test) = untested.next() {
            if let Err(why) = stage.ready().await {
                std::iter::once(test)
                    .chain(&mut untested)
                    .for_each(|test| report(not_started(test, &why)));
                summary.unreachable = Some(why.failure);
                break;
            }
            let result = steps::run(test, self, &mut stage).await;
            let is_held = result.state == State::HeldBack;
            report(result);
            if is_held {
                // The later tests may need what this one would have written.
                untested
                    .by_ref()
                    .for_each(|test| report(TestResult::of(test, State::HeldBack)));
            }
        }
        let mut engine = stage.close().await;
        summary.add(engine.session());
        summary.recording_trouble = summary
            .recording_trouble
            .take()
            .or(engine.sink.take_trouble());
        // The next file's server is as slow to start.
        self.setup.options.awaits_discover = engine.client().options.awaits_discover;
    }
}
