//! The project's tests as the dashboard knows them: what they are, what runs, and how each fared.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, ensure};

use crate::app::live::server::LiveServer;
use crate::app::live::watch::Watcher;
use crate::app::setup::Setup;
use crate::app::suite::eval::{Evaluation, Plan};
use crate::app::suite::files::{self as suites, Suite, TestRef};
use crate::app::suite::run::{Mode, Run, State, TestResult};
use crate::app::task::Task;
use crate::event::Failure;
use crate::render::eval::Scored;
use crate::session::Session;

type TestId = (PathBuf, String);

/// Whether the user has agreed to tests that may write. One yes lasts as long as the server stays chosen.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Writes {
    #[default]
    NotAgreed,
    Agreed,
}

#[derive(Default)]
pub(super) struct Testing {
    pub folder: Option<PathBuf>,
    pub tests: Vec<TestRef>,
    /// The files that cannot be read.
    pub problems: Vec<String>,
    pub writes: Writes,
    pub watcher: Option<Watcher>,
    pub evaluation: Option<Evaluation>,
    /// A save asks for a run.
    pub is_due: bool,
    /// Rises with every change.
    pub changes: u64,
    results: HashMap<TestId, Arc<TestResult>>,
    scores: HashMap<TestId, Arc<Scored>>,
    /// Each file as it was last read.
    texts: HashMap<PathBuf, Arc<Suite>>,
    waiting: HashSet<TestId>,
    /// None is sent when the run is over.
    run: Option<(Task, mpsc::Receiver<Option<TestResult>>)>,
}

fn is_current(test: &TestRef, files: &HashMap<PathBuf, Arc<Suite>>) -> bool {
    files
        .get(&test.suite.path)
        .is_some_and(|now| Arc::ptr_eq(now, &test.suite) || now.text == test.suite.text)
}

impl Testing {
    pub(super) fn of(folder: Option<PathBuf>) -> Self {
        let mut testing = Self {
            folder,
            ..Self::default()
        };
        testing.reload();
        testing
    }

    pub(super) fn reload(&mut self) {
        let Some(folder) = self.folder.clone().filter(|folder| folder.is_dir()) else {
            return;
        };
        if self.watcher.is_none() {
            self.watcher =
                Watcher::new(std::slice::from_ref(&folder), &[folder.join("snapshots")]).ok();
        }
        let loaded = suites::load(&[folder]);
        self.tests = suites::tests_in(loaded.iter().flatten());
        self.problems = loaded
            .iter()
            .filter_map(|suite| suite.as_ref().err())
            .map(ToString::to_string)
            .collect();
        // The result of a test that has been edited since says nothing about it.
        self.texts = loaded
            .iter()
            .flatten()
            .map(|suite| (suite.path.clone(), suite.clone()))
            .collect();
        self.results
            .retain(|_, result| is_current(&result.test, &self.texts));
        self.changes += 1;
    }

    pub(super) fn result(&self, test: &TestRef) -> Option<&Arc<TestResult>> {
        self.results.get(&test.id())
    }

    pub(super) fn score(&self, test: &TestRef) -> Option<&Arc<Scored>> {
        self.scores.get(&test.id())
    }

    pub(super) fn is_waiting(&self, test: &TestRef) -> bool {
        self.waiting.contains(&test.id())
            || self
                .evaluation
                .iter()
                .flat_map(|it| &it.scores)
                .any(|score| score.test.id() == test.id())
    }

    pub(super) fn is_running(&self) -> bool {
        self.run.is_some() || self.evaluation.is_some()
    }

    pub(super) fn count(&self, state: State) -> usize {
        self.results
            .values()
            .filter(|result| result.state == state)
            .count()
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
        self.tests
            .iter()
            .filter(|test| {
                self.score(test)
                    .is_some_and(|scored| scored.score.is_outdated(session))
            })
            .cloned()
            .collect()
    }

    /// Its snapshots have been written. It is not run again, since it may need the tests before it.
    pub(super) fn accepted(&mut self, result: &TestResult) {
        let mut result = result.clone();
        result.failures.retain(|failure| failure.snapshot.is_none());
        if result.failures.is_empty() {
            (result.state, result.stderr) = (State::Passed, Vec::new());
        }
        self.results.insert(result.test.id(), result.into());
        self.changes += 1;
    }

    pub(super) fn stop(&mut self) {
        (self.run, self.evaluation) = (None, None);
        self.waiting.clear();
        self.changes += 1;
    }

    /// It takes the place of a run that is under way. Files with a failed test go first.
    pub(super) fn run(
        &mut self,
        mut tests: Vec<TestRef>,
        live: &LiveServer,
        setup: &Setup,
    ) -> Result<()> {
        let (server, mut setup) = setup.for_tests_of(live.server.clone())?;
        // The dashboard's own connection has the recording open.
        setup.record = None;
        tests.retain(|test| test.test().ask().is_none());
        let failed: HashSet<PathBuf> = self
            .in_state(State::Failed)
            .iter()
            .map(|test| test.suite.path.clone())
            .collect();
        tests.sort_by_key(|test| !failed.contains(&test.suite.path));
        self.waiting = tests.iter().map(TestRef::id).collect();
        self.results
            .retain(|id, result| result.state == State::Failed || !self.waiting.contains(id));
        self.changes += 1;
        let mode = if self.writes == Writes::Agreed {
            Mode::Check
        } else {
            Mode::OnlyReading
        };
        let (wake, (sender, results)) = (live.wake.clone(), mpsc::channel());
        let task = Task::on_thread(async move || {
            let tell = |news| {
                let _ = sender.send(news);
                wake.notify_one();
            };
            Run {
                server: &server,
                setup: &setup,
                mode,
                report: &mut |result| tell(Some(result)),
            }
            .all(&tests)
            .await;
            tell(None);
        });
        self.run = Some((task, results));
        Ok(())
    }

    pub(super) fn evaluate(
        &mut self,
        tests: &[TestRef],
        live: &LiveServer,
        setup: &Setup,
    ) -> Result<()> {
        ensure!(
            live.client().has_listed(),
            "the server has not listed its tools yet"
        );
        let evaluation = Evaluation::new(
            tests,
            setup.provider()?,
            setup.pricing,
            Plan::default(),
            live.client().session(),
        );
        self.evaluation = Some(evaluation.map_err(|why| anyhow!(why))?);
        self.changes += 1;
        Ok(())
    }

    fn take_scores(&mut self, evaluation: Evaluation) {
        let scores = Scored::compared(evaluation.scores, |score| {
            self.score(&score.test).map(|old| old.score.tally())
        });
        for scored in scores {
            self.scores.insert(scored.score.test.id(), scored.into());
        }
    }

    /// Takes in the results that have come.
    pub(super) fn advance(&mut self, live: &mut LiveServer) -> Result<(), Failure> {
        while let Some(news) = self
            .run
            .as_ref()
            .and_then(|(_, results)| results.try_recv().ok())
        {
            self.changes += 1;
            match news {
                Some(result) => {
                    let id = result.test.id();
                    if !is_current(&result.test, &self.texts) {
                        self.waiting.remove(&id);
                    } else if self.waiting.remove(&id) {
                        self.results.insert(id, result.into());
                    } else if let Some(known) = self.results.get_mut(&id)
                        && known.state == State::Failed
                    {
                        // A failure is told again with the last of its stderr, and may have been accepted since.
                        Arc::make_mut(known).stderr = result.stderr;
                    }
                }
                None => self.run = None,
            }
        }
        if let Some(mut evaluation) = self.evaluation.take() {
            let progress = evaluation.advance(live);
            self.changes += u64::from(progress != Ok(false));
            if progress? {
                self.take_scores(evaluation);
            } else {
                self.evaluation = Some(evaluation);
            }
        }
        Ok(())
    }
}
