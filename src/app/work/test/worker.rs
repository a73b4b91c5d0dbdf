//! Runs one file of tests after another, with a server that is as fresh as each asks for.

use std::cell::RefCell;
use std::collections::HashMap;

use super::result::{State, TestResult, failure};
use super::scene::Trouble;
use super::services::Services;
use super::stage::Stage;
use super::{Mode, Run, Summary, runs_commands, steps};
use crate::app::suite::files::TestRef;
use crate::protocol::ListKind;
use crate::suite::file::{Action, Fresh, Step};

pub(super) struct Worker<'a> {
    run: &'a Run,
    /// All that the run has.
    tests: &'a [TestRef],
    services: &'a Services<'a>,
    summary: &'a RefCell<Summary>,
    /// The server of the files with `fresh = "run"`, and the last test that used it.
    shared: Option<(Stage<'a>, TestRef)>,
}

fn lists_used(tests: &[TestRef]) -> Vec<ListKind> {
    let uses = |step: &Step, kind: ListKind| match step.action {
        Action::List(listed) => listed == kind,
        Action::Prompt(_) => kind == ListKind::Prompts,
        _ => kind == ListKind::Resources && !step.notifies.is_empty(),
    };
    let is_used = |kind: &ListKind| {
        *kind == ListKind::Tools
            || tests
                .iter()
                .flat_map(|test| test.test().steps())
                .any(|step| uses(step, *kind))
    };
    ListKind::ALL.into_iter().filter(is_used).collect()
}

fn troubled(test: &TestRef, trouble: &Trouble) -> TestResult {
    TestResult {
        failures: vec![failure(
            trouble.line.unwrap_or(test.test().line),
            &trouble.failure.message,
        )],
        stderr: trouble.output.clone(),
        ..TestResult::of(test, State::Failed)
    }
}

async fn close(stage: Stage<'_>, last: &TestRef, report: &mut dyn FnMut(TestResult)) {
    if let Err(trouble) = stage.close().await {
        report(TestResult {
            is_teardown: true,
            ..troubled(last, &trouble)
        });
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        run: &'a Run,
        tests: &'a [TestRef],
        services: &'a Services<'a>,
        summary: &'a RefCell<Summary>,
    ) -> Self {
        Self {
            run,
            tests,
            services,
            summary,
            shared: None,
        }
    }

    /// Whether it keeps a server for its next file.
    pub(super) fn has_server(&self) -> bool {
        self.shared.is_some()
    }

    pub(super) async fn finish(&mut self, report: &mut dyn FnMut(TestResult)) {
        if let Some((stage, last)) = self.shared.take() {
            close(stage, &last, report).await;
        }
    }

    /// With replicas, a file that has a failure runs on one process too, to tell whether they are its cause.
    pub(super) async fn file(&mut self, tests: &[TestRef], report: &mut dyn FnMut(TestResult)) {
        if self.run.replicas == 1 {
            return self.tests_of(tests, report).await;
        }
        let (mut results, mut alone) = (Vec::new(), HashMap::new());
        self.tests_of(tests, &mut |result| results.push(result))
            .await;
        let is_doubted = |result: &TestResult| result.state == State::Failed && !result.is_teardown;
        if results.iter().any(is_doubted) {
            let (run, summary) = (
                Run {
                    replicas: 1,
                    mode: Mode::Check,
                    ..self.run.clone()
                },
                RefCell::default(),
            );
            let mut worker = Worker::new(&run, tests, self.services, &summary);
            worker
                .tests_of(tests, &mut |result| {
                    _ = alone.entry(result.test.index).or_insert(result.state);
                })
                .await;
            worker.finish(&mut drop).await;
        }
        for mut result in results {
            result.passes_alone =
                is_doubted(&result).then(|| alone.get(&result.test.index) == Some(&State::Passed));
            report(result);
        }
    }

    async fn tests_of(&mut self, tests: &[TestRef], report: &mut dyn FnMut(TestResult)) {
        let (run, file) = (self.run, &tests[0].suite.file.surroundings);
        if run.mode == Mode::OnlyReading && runs_commands(file, &run.setup) {
            return tests
                .iter()
                .for_each(|test| report(TestResult::of(test, State::HeldBack)));
        }
        let fresh = file.fresh.unwrap_or(run.setup.tests.fresh);
        let is_shared = fresh == Fresh::Run && file.can_share();
        if run.server.has_fixed_port() && !is_shared {
            self.finish(report).await;
        }
        let mut stage = self.shared.take_if(|_| is_shared).map(|(stage, _)| stage);
        let lists = if stage.is_some() {
            Vec::new()
        } else {
            lists_used(if is_shared { self.tests } else { tests })
        };
        for (at, test) in tests.iter().enumerate() {
            let result = match self.prepare(&mut stage, test, &lists).await {
                Ok(stage) => steps::run(test, stage).await,
                Err(trouble) => Err(trouble),
            };
            let is_held = result
                .as_ref()
                .is_ok_and(|result| result.state == State::HeldBack);
            match result {
                Ok(result) => report(result),
                // The other callers may yet get through.
                Err(trouble) if stage.is_some() && steps::first_caller(test.test()).is_some() => {
                    report(troubled(test, &trouble));
                }
                Err(trouble) => {
                    tests[at..]
                        .iter()
                        .for_each(|test| report(troubled(test, &trouble)));
                    if stage.is_some() || trouble.failure == crate::app::engine::out_of_time() {
                        self.summary.borrow_mut().unreachable = Some(trouble.failure);
                    }
                    break;
                }
            }
            if is_held {
                // The later tests may need what this one would have written.
                tests[at + 1..]
                    .iter()
                    .for_each(|test| report(TestResult::of(test, State::HeldBack)));
                break;
            }
            if let Some(stage) = stage.take_if(|_| fresh == Fresh::Test) {
                close(stage, test, report).await;
            }
        }
        match (stage, &tests[tests.len() - 1]) {
            (Some(stage), last) if is_shared => self.shared = Some((stage, last.clone())),
            (Some(stage), last) => close(stage, last, report).await,
            (None, _) => {}
        }
    }

    async fn prepare<'s>(
        &self,
        stage: &'s mut Option<Stage<'a>>,
        test: &TestRef,
        lists: &[ListKind],
    ) -> Result<&'s mut Stage<'a>, Trouble> {
        let file = &test.suite.file.surroundings;
        self.services.require(file).await?;
        let stage = match stage {
            Some(stage) => stage,
            None => stage.insert(Stage::start(file, lists.to_vec(), self.run, self.summary).await?),
        };
        stage.recover().await;
        Ok(stage)
    }
}
