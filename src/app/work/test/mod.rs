//! Runs tests: in each era that is asked for, and as many files at once as `jobs` says.

pub(crate) mod beside;
mod checks;
mod connection;
mod definitions;
mod notifications;
mod pages;
mod result;
pub(crate) mod scene;
pub(crate) mod services;
mod stage;
mod steps;
mod worker;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use self::result::{State, TestResult};
use self::services::Services;
use self::stage::Stage;
use self::worker::Worker;
use crate::app::engine::Engine;
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::app::suite::files::{Suite, TestRef};
use crate::audit::{self, Finding};
use crate::config::{FileError, project};
use crate::event::{Failure, Time};
use crate::hosts::ToolFilter;
use crate::protocol::{Era, ListKind, Revision};
use crate::session::safety::Safety;
use crate::suite::file::{Action, Step, Surroundings, Test};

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
    /// What `check` would say of each server's traffic, before it is arranged.
    pub findings: Vec<Finding>,
    /// Why the tests have run in only one era, although both were asked for.
    pub missing_era: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Run {
    pub server: Server,
    pub setup: Setup,
    pub mode: Mode,
    /// When `--max-time` ends the run.
    pub deadline: Option<Time>,
    /// For the steps that name none.
    pub caller: Option<String>,
    pub replicas: usize,
    pub is_in_both_eras: bool,
    /// A server has answered `server/discover` too late once, and the next will be as slow.
    is_slow_to_start: Arc<AtomicBool>,
}

/// Whether a file runs programs of the repository's choosing, or gives the server variables that could.
pub(crate) fn runs_commands(file: &Surroundings, setup: &Setup) -> bool {
    !file.env.is_empty()
        || !file.headers.is_empty()
        || scene::commands(file, setup).iter().any(Option::is_some)
        || !services::needed(file, setup).is_empty()
}

pub(crate) fn may_write(test: &Test, safety: &Safety<'_>) -> bool {
    let writes = |step: &Step| match &step.action {
        // A tool that is gone fails its test without being called.
        Action::Call(tool) => !safety.allows_tool(tool) && (safety.lists(tool) || step.is_forced),
        action => matches!(action, Action::Run(_)),
    };
    test.steps()
        .iter()
        .any(|step| writes(step) || step.caller.is_some())
}

/// Fails at the first caller or service that the project does not have.
pub(crate) fn check_names(suite: &Suite, setup: &Setup) -> Result<(), FileError> {
    let at = |line: usize| move |why: String| FileError::new(&suite.path, Some(line), why);
    for (line, name) in &suite.file.surroundings.services {
        project::named("service", &setup.services, name).map_err(at(*line))?;
    }
    for (line, name) in suite
        .file
        .tests
        .iter()
        .flat_map(Test::steps)
        .filter_map(|step| step.caller.as_ref())
    {
        project::named("caller", &setup.callers, name).map_err(at(*line))?;
    }
    Ok(())
}

pub(crate) fn by_file(tests: &[TestRef]) -> impl Iterator<Item = &[TestRef]> {
    tests.chunk_by(|one, other| Arc::ptr_eq(&one.suite, &other.suite))
}

impl Summary {
    fn add(&mut self, engine: &mut Engine) {
        self.recording_trouble = self.recording_trouble.take().or(engine.sink.take_trouble());
        self.findings.extend(audit::of_traffic(engine.session()));
        let listed = &engine.session().listing(ListKind::Tools).entries;
        if !listed.is_empty() {
            self.tools = listed
                .iter()
                .filter(|tool| ToolFilter::default().shows(tool))
                .map(|tool| tool.key.clone())
                .collect();
        }
    }
}

/// Holds a file's results back until those of all earlier files are out.
struct InOrder {
    /// For each file, its results that wait, and whether it has ended.
    files: VecDeque<(Vec<TestResult>, bool)>,
    first: usize,
}

impl InOrder {
    /// None says that the file has ended.
    fn add(
        &mut self,
        file: usize,
        result: Option<TestResult>,
        report: &mut impl FnMut(TestResult),
    ) {
        match (self.files.get_mut(file.wrapping_sub(self.first)), result) {
            (Some((waiting, _)), Some(result)) => waiting.push(result),
            (Some((_, has_ended)), None) => *has_ended = true,
            (None, result) => result.into_iter().for_each(&mut *report),
        }
        while let Some((waiting, has_ended)) = self.files.front_mut() {
            waiting.drain(..).for_each(&mut *report);
            if !*has_ended {
                break;
            }
            self.files.pop_front();
            self.first += 1;
        }
    }
}

impl Run {
    pub(crate) fn new(server: Server, setup: Setup, mode: Mode) -> Self {
        let is_slow_to_start = Arc::new(setup.options.awaits_discover.into());
        Self {
            server,
            setup,
            mode,
            deadline: None,
            caller: None,
            replicas: 1,
            is_in_both_eras: false,
            is_slow_to_start,
        }
    }

    fn speaking(&self, revision: Option<Revision>) -> Self {
        let mut run = self.clone();
        run.setup.options.protocol = revision;
        run
    }

    /// Starts a server as this test would, only to learn the revision that it settles on.
    async fn revision(&self, test: &TestRef, services: &Services<'_>) -> Result<Revision, Failure> {
        let (alone, summary, file) = (
            Self {
                replicas: 1,
                ..self.clone()
            },
            RefCell::default(),
            &test.suite.file.surroundings,
        );
        services
            .require(file)
            .await
            .map_err(|trouble| trouble.failure)?;
        let mut stage = Stage::start(file, Vec::new(), &alone, &summary)
            .await
            .map_err(|trouble| trouble.failure)?;
        let revision = match stage.ready(steps::first_caller(test.test())).await {
            Ok(index) => {
                stage
                    .connection(index)
                    .server()
                    .look(|session| session.server()?.revision.clone())
                    .await
            }
            Err(trouble) => Err(trouble.failure),
        };
        let _ = stage.close().await;
        revision?.ok_or_else(crate::transport::quit)
    }

    /// One run for each era that the tests run in.
    async fn passes(
        &self,
        first: &TestRef,
        services: &Services<'_>,
        summary: &RefCell<Summary>,
    ) -> Vec<Self> {
        let must_know =
            self.setup.options.protocol.is_none() && (self.is_in_both_eras || self.replicas > 1);
        // The run itself tells of a server that does not start.
        let Some(Ok(newest)) =
            futures::future::OptionFuture::from(must_know.then(|| self.revision(first, services)))
                .await
        else {
            return vec![self.clone()];
        };
        let (mut passes, legacy) = (
            vec![self.speaking(Some(newest.clone()))],
            self.speaking(Some(Revision::legacy())),
        );
        match newest.era() {
            _ if !self.is_in_both_eras => {}
            Era::Legacy => {
                summary.borrow_mut().missing_era = Some(format!(
                    "the server does not speak {}, so the tests ran in {newest} alone",
                    Revision::MODERN
                ));
            }
            Era::Modern => match legacy.revision(first, services).await {
                Ok(revision) => passes.push(self.speaking(Some(revision))),
                Err(why) => {
                    summary.borrow_mut().missing_era = Some(format!(
                        "the tests ran in {newest} alone, since the legacy handshake failed: {why}"
                    ));
                }
            },
        }
        passes
    }

    /// Reports each result as soon as it and all before it are known.
    pub(crate) async fn all(
        &self,
        tests: &[TestRef],
        report: &mut impl FnMut(TestResult),
    ) -> Summary {
        let (files, summary): (Vec<&[TestRef]>, _) = (by_file(tests).collect(), RefCell::default());
        let services = Services::new(
            files.iter().map(|file| &file[0].suite.file.surroundings),
            &self.setup,
        );
        let Some(first) = tests.first() else {
            return Summary::default();
        };
        let passes = self.passes(first, &services, &summary).await;
        for (pass, run) in passes.iter().enumerate() {
            let era = run
                .setup
                .options
                .protocol
                .clone()
                .filter(|_| passes.len() > 1);
            let order = InOrder {
                files: vec![(Vec::new(), false); files.len()].into(),
                first: 0,
            };
            let (output, next) = (RefCell::new((order, &mut *report)), Cell::new(0));
            let add = |file: usize, result: Option<TestResult>| {
                let (order, report) = &mut *output.borrow_mut();
                order.add(
                    file,
                    result.map(|result| {
                        TestResult {
                            era: era.clone(),
                            ..result
                        }
                        .masked(&self.setup.secrets)
                    }),
                    report,
                );
            };
            let work = async || {
                let (mut worker, mut last) = (Worker::new(run, tests, &services, &summary), 0);
                while let Some(file) = files.get(next.get()) {
                    last = next.replace(next.get() + 1);
                    worker
                        .file(file, &mut |result| add(last, Some(result)))
                        .await;
                    add(last, None);
                    if pass + 1 == passes.len() && !worker.has_server() {
                        services.release(&file[0].suite.file.surroundings).await;
                    }
                }
                worker.finish(&mut |result| add(last, Some(result))).await;
            };
            let jobs = self
                .setup
                .tests
                .jobs
                .map_or(1, usize::from)
                .min(files.len());
            futures::future::join_all((0..jobs).map(|_| work())).await;
        }
        services.stop().await;
        summary.into_inner()
    }
}
