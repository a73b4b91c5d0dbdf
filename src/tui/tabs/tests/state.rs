//! The project's tests as the Tests tab knows them: what they are, what runs, and how each fared.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};

use crate::app::review;
use crate::app::suite::files::{self as suites, Suite, TestRef};
use crate::app::watch::Watcher;
use crate::app::work::chat::Model;
use crate::app::work::eval::{Evaluation, Plan, Score, total_failure};
use crate::app::work::test::beside::Experience;
use crate::app::work::test::{Mode, Run, State, TestResult, check_names};
use crate::audit::Finding;
use crate::event::Failure;
use crate::render::eval::Scored;
use crate::session::Session;
use crate::tui::context::Context;
use crate::tui::work::{Work, take_events};

type TestId = (PathBuf, String);

enum RunEvent {
    Tested(TestResult),
    /// The findings on the traffic that would fail the command.
    Reviewed(Vec<Finding>),
}

enum EvalEvent {
    Graded(usize),
    Ended(Vec<Score>),
}

/// How far an evaluation has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub done: usize,
    pub total: usize,
    pub tokens: usize,
}

#[derive(Default)]
pub(super) struct Testing {
    pub tests: Vec<TestRef>,
    /// The files that cannot be read.
    pub problems: Vec<String>,
    pub findings: Arc<Vec<Finding>>,
    /// The user has agreed to tests that may write. One yes lasts as long as the server stays chosen.
    pub may_write: bool,
    /// Rises with every change.
    pub changes: u64,
    /// How often the files have been read.
    pub readings: u64,
    /// Each file as it was last read.
    files: HashMap<PathBuf, Arc<Suite>>,
    results: HashMap<TestId, Arc<TestResult>>,
    /// How many results are in each state, kept so that no frame counts them.
    counts: HashMap<State, usize>,
    scores: HashMap<TestId, Arc<Scored>>,
    waiting: HashSet<TestId>,
    being_graded: HashSet<TestId>,
    experience: Experience,
    saves: Option<Work<()>>,
    run: Option<Work<RunEvent>>,
    evaluation: Option<Work<EvalEvent>>,
    progress: Progress,
}

impl Testing {
    pub(super) fn reload(&mut self, cx: &Context) {
        let Some(folder) = cx
            .setup
            .tests_folder
            .clone()
            .filter(|folder| folder.is_dir())
        else {
            return;
        };
        if self.saves.is_none()
            && let Ok(mut watcher) =
                Watcher::new(std::slice::from_ref(&folder), &[folder.join("snapshots")])
        {
            self.saves = Some(Work::spawn(async move |events| {
                loop {
                    watcher.next().await;
                    events.send(());
                }
            }));
        }
        let mut loaded = suites::load(&[folder]);
        self.readings += 1;
        let mut setup = crate::app::setup::Setup::default();
        if let Ok(project) = crate::config::project::find() {
            setup.take_project(&project);
            loaded = loaded
                .into_iter()
                .map(|suite| suite.and_then(|suite| check_names(&suite, &setup).map(|()| suite)))
                .collect();
        }
        // The result of a test whose file has been edited since says nothing about it.
        for suite in loaded.iter_mut().flatten() {
            if let Some(known) = self
                .files
                .get(&suite.path)
                .filter(|known| known.text == suite.text)
            {
                *suite = known.clone();
            }
        }
        self.tests = suites::tests_in(loaded.iter().flatten());
        self.problems = loaded
            .iter()
            .filter_map(|suite| suite.as_ref().err())
            .map(ToString::to_string)
            .collect();
        self.files = loaded
            .into_iter()
            .flatten()
            .map(|suite| (suite.path.clone(), suite))
            .collect();
        self.keep_results(|testing, result| testing.is_current(&result.test));
    }

    fn is_current(&self, test: &TestRef) -> bool {
        self.files
            .get(&test.suite.path)
            .is_some_and(|now| Arc::ptr_eq(now, &test.suite))
    }

    fn keep_results(&mut self, keep: impl Fn(&Self, &TestResult) -> bool) {
        self.counts.clear();
        for result in std::mem::take(&mut self.results).into_values() {
            if keep(self, &result) {
                self.insert(result);
            }
        }
        self.changes += 1;
    }

    fn insert(&mut self, result: Arc<TestResult>) {
        *self.counts.entry(result.state).or_default() += 1;
        if let Some(old) = self.results.insert(result.test.id(), result) {
            *self.counts.entry(old.state).or_default() -= 1;
        }
        self.changes += 1;
    }

    pub(super) fn result(&self, test: &TestRef) -> Option<&Arc<TestResult>> {
        self.results.get(&test.id())
    }

    pub(super) fn score(&self, test: &TestRef) -> Option<&Arc<Scored>> {
        self.scores.get(&test.id())
    }

    pub(super) fn is_waiting(&self, test: &TestRef) -> bool {
        self.waiting.contains(&test.id()) || self.being_graded.contains(&test.id())
    }

    pub(super) fn is_running(&self) -> bool {
        self.run.is_some() || self.evaluation.is_some()
    }

    pub(super) fn progress(&self) -> Option<Progress> {
        self.evaluation.as_ref().map(|_| self.progress)
    }

    pub(super) fn count(&self, state: State) -> usize {
        self.counts.get(&state).copied().unwrap_or(0)
    }

    pub(super) fn in_state(&self, state: State) -> Vec<TestRef> {
        self.tests
            .iter()
            .filter(|test| {
                self.result(test)
                    .is_some_and(|result| result.state == state)
            })
            .cloned()
            .collect()
    }

    /// The `ask` tests whose tools have changed since they last ran.
    pub(super) fn touched(&self, session: &Session) -> Vec<TestRef> {
        let is_touched = |test: &&TestRef| {
            test.test().ask().is_some()
                && self
                    .score(test)
                    .is_some_and(|scored| scored.score.is_outdated(session))
        };
        self.tests.iter().filter(is_touched).cloned().collect()
    }

    /// Writes a test's snapshots. It is not run again, since it may need the tests before it.
    pub(super) fn accept(&mut self, test: &TestRef) {
        if let Some(mut result) = self.result(test).map(|result| TestResult::clone(result)) {
            result.accept_snapshots();
            self.insert(result.into());
        }
    }

    pub(super) fn stop(&mut self) {
        (self.run, self.evaluation) = (None, None);
        self.waiting.clear();
        self.being_graded.clear();
        self.changes += 1;
    }

    /// It takes the place of a run that is under way. Files with a failed test go first.
    pub(super) fn run(&mut self, mut tests: Vec<TestRef>, cx: &Context) -> Result<()> {
        let engine = &cx
            .source
            .live()
            .context("there is no running server")?
            .engine;
        let (server, mut setup) = cx.setup.for_tests_of(engine.server.clone())?;
        // The dashboard's own connection has the recording open.
        setup.record = None;
        setup.options.awaits_discover = engine.client().options.awaits_discover;
        let (reviewer, fails_on) = (review::reviewer()?, review::failing_severity(None)?);
        tests.retain(|test| test.test().ask().is_none());
        let failed: HashSet<PathBuf> = self
            .in_state(State::Failed)
            .iter()
            .map(|test| test.suite.path.clone())
            .collect();
        tests.sort_by_key(|test| !failed.contains(&test.suite.path));
        self.waiting = tests.iter().map(TestRef::id).collect();
        self.keep_results(|testing, result| {
            result.state == State::Failed || !testing.waiting.contains(&result.test.id())
        });
        let mode = if self.may_write {
            Mode::Check
        } else {
            Mode::OnlyReading
        };
        let (run, own, experience) = (
            Run::new(server, setup, mode),
            engine.handle(),
            self.experience.clone(),
        );
        self.run = Some(Work::on_thread(async move |events| {
            let summary = experience
                .run(&run, &tests, &own, &mut |result| {
                    events.send(RunEvent::Tested(result));
                })
                .await;
            let mut findings = reviewer.arrange(summary.findings);
            findings.retain(|finding| finding.rule.severity <= fails_on);
            for finding in &mut findings {
                finding.mask(&run.setup.secrets);
            }
            events.send(RunEvent::Reviewed(findings));
        })?);
        Ok(())
    }

    pub(super) fn evaluate(&mut self, tests: &[TestRef], cx: &Context) -> Result<()> {
        let server = cx.server_for_model()?;
        let model = Model::new(&cx.setup, &cx.source.model_view())?;
        let evaluation = Evaluation::new(tests, model, Plan::default(), cx.session(), &|name| {
            cx.setup.variable(name)
        })
        .map_err(|why| anyhow!(why))?;
        self.progress = Progress {
            done: 0,
            total: evaluation.total(),
            tokens: evaluation.tokens(),
        };
        self.being_graded = tests
            .iter()
            .filter(|test| test.test().ask().is_some())
            .map(TestRef::id)
            .collect();
        self.evaluation = Some(Work::spawn(async move |events| {
            evaluation
                .run(&server, &mut |done| events.send(EvalEvent::Graded(done)))
                .await;
            events.send(EvalEvent::Ended(evaluation.scores()));
        }));
        self.changes += 1;
        Ok(())
    }

    /// Whether a file of tests has been saved since the last time. It is read again.
    pub(super) fn take_saves(&mut self, cx: &Context) -> bool {
        let was_saved = !take_events(&mut self.saves).is_empty();
        if was_saved {
            self.reload(cx);
        }
        was_saved
    }

    /// Takes in the results and scores that have come.
    pub(super) fn take_results(&mut self) -> Result<(), Failure> {
        for event in take_events(&mut self.run) {
            self.changes += 1;
            match event {
                RunEvent::Tested(result) => {
                    self.waiting.remove(&result.test.id());
                    if self.is_current(&result.test) {
                        self.insert(result.into());
                    }
                }
                RunEvent::Reviewed(findings) => self.findings = findings.into(),
            }
        }
        for event in take_events(&mut self.evaluation) {
            self.changes += 1;
            match event {
                EvalEvent::Graded(done) => self.progress.done = done,
                EvalEvent::Ended(scores) => {
                    self.being_graded.clear();
                    if let Some(failure) = total_failure(&scores) {
                        return Err(failure.clone());
                    }
                    for scored in Scored::compared(scores, |score| {
                        self.score(&score.test).map(|old| old.score.tally())
                    }) {
                        self.scores.insert(scored.score.test.id(), scored.into());
                    }
                }
            }
        }
        Ok(())
    }
}
