//! What probes may do, and the good calls that they start from.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;

use crate::app::engine::Writes;
use crate::app::locate::place::Place;
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::app::suite::files::{self as suites, TestRef};
use crate::app::suite::keep;
use crate::app::work::test::{self, Mode, Run, scene, services};
use crate::config::{project, trust};
use crate::session::Session;
use crate::suite::file::{Action, Expected, Step, Surroundings};
use crate::suite::write;

pub(crate) const DEFAULT_CALLS: usize = 2000;
/// More tests that call the same tools show nothing new.
const ALIKE_TESTS: usize = 3;

#[derive(Clone)]
pub(crate) struct Plan {
    /// The server and the setup, as the project's tests get them.
    pub run: Run,
    pub writes: Writes,
    pub budget: usize,
    /// The user has agreed to [`Plan::commands`].
    pub runs_commands: bool,
    /// The project's variables and callers may be used.
    pub(super) is_trusted: bool,
    pub(super) tests: Vec<TestRef>,
    pub(super) notes: Vec<String>,
}

/// The tool that a step expects to work.
pub(super) fn good_tool(step: &Step) -> Option<&str> {
    match &step.action {
        Action::Call(tool) if step.outcome == Expected::Ok && !step.is_forced => Some(tool),
        _ => None,
    }
}

fn tools_of(test: &TestRef) -> Vec<&str> {
    test.test().steps().iter().filter_map(good_tool).collect()
}

/// A recording's calls, as the tests that `test --from` would make of them.
fn tests_of(recording: &Session) -> Result<Vec<TestRef>> {
    let text = |(number, kept): (usize, &keep::Kept)| {
        write::test(
            &number.to_string(),
            &kept.calls,
            recording,
            &write::Callers::new(),
            &write::Check::Fields(Vec::new()),
            &Clone::clone,
        )
    };
    let text: String = keep::split(recording)
        .iter()
        .enumerate()
        .map(text)
        .collect();
    Ok(suites::tests_in([&Arc::new(suites::parse(
        "the recording".as_ref(),
        &text,
    )?)]))
}

impl Plan {
    /// It calls only the tools that are marked read-only, and runs no command.
    pub(crate) fn new(server: Server, setup: &Setup, recording: Option<&Session>) -> Result<Self> {
        let (project, mut notes) = (project::find()?, Vec::new());
        let folder = Some(project.tests_folder()).filter(|folder| folder.is_dir());
        let loaded = suites::load(folder.as_slice())
            .into_iter()
            .filter_map(|file| {
                file.map_err(|error| notes.push(format!("not used: {error}")))
                    .ok()
            });
        let mut tests = suites::tests_in(&loaded.collect::<Vec<_>>());
        let is_trusted = setup.trusts_all || trust::has(project.folder());
        let (mut server, mut setup) = if is_trusted && folder.is_some() {
            setup.for_tests_of(server)?
        } else {
            (server, setup.clone())
        };
        if is_trusted && folder.is_some() && server.template.program().is_some() {
            server.place = Some(server.place.map_or_else(Place::new, Ok)?);
            server = server.as_caller(server.caller.as_deref(), &setup.callers, &setup.secrets)?;
        } else if !is_trusted {
            setup.tests = project::Tests::default();
        }
        tests.extend(recording.map(tests_of).transpose()?.into_iter().flatten());
        let mut alike: HashMap<String, usize> = HashMap::new();
        tests.retain(|test| {
            let count = alike
                .entry(format!(
                    "{} {:?}",
                    test.suite.path.display(),
                    tools_of(test)
                ))
                .or_default();
            *count += 1;
            *count <= ALIKE_TESTS && !tools_of(test).is_empty()
        });
        let run = Run::new(server, setup, Mode::Check);
        Ok(Self {
            run,
            writes: Writes::none(),
            budget: DEFAULT_CALLS,
            runs_commands: false,
            is_trusted,
            tests,
            notes,
        })
    }

    pub(super) fn needs_scene(&self, file: &Surroundings) -> bool {
        let has_step = || {
            self.tests
                .iter()
                .flat_map(|test| test.test().steps())
                .any(|step| matches!(step.action, Action::Run(_)))
        };
        self.runs_commands && (test::runs_commands(file, &self.run.setup) || has_step())
    }

    /// Whether a test is run, rather than only lending its values.
    pub(super) fn runs(&self, test: &TestRef) -> bool {
        let has_own = test
            .test()
            .steps()
            .iter()
            .any(|step| matches!(step.action, Action::Run(_)));
        self.runs_commands
            || !has_own && !test::runs_commands(&test.suite.file.surroundings, &self.run.setup)
    }

    /// What would be run or set beside the server, for the user to agree to.
    pub(crate) fn commands(&self) -> BTreeSet<String> {
        let (setup, mut all) = (&self.run.setup, BTreeSet::new());
        let line = |words: &[String]| setup.secrets.command(words).join(" ");
        for file in self
            .tests
            .iter()
            .map(|test| &test.suite.file.surroundings)
            .chain([&Surroundings::default()])
        {
            all.extend(
                scene::commands(file, setup)
                    .iter()
                    .flatten()
                    .map(|command| line(&command.words)),
            );
            all.extend(
                services::needed(file, setup)
                    .into_iter()
                    .filter_map(|name| Some(line(&setup.services.get(name)?.command))),
            );
            all.extend(
                file.env
                    .keys()
                    .chain(file.headers.keys())
                    .map(|name| format!("the server with {name} set")),
            );
        }
        for step in self.tests.iter().flat_map(|test| test.test().steps()) {
            if let Action::Run(words) = &step.action {
                all.insert(line(words));
            }
        }
        all
    }

    /// The tests by what surrounds them. The usual surroundings come last, and the others only if they call a tool of their own.
    pub(super) fn scenes(&self) -> Vec<(Surroundings, Vec<TestRef>)> {
        let (mut usual, mut scenes) = ((Surroundings::default(), Vec::new()), Vec::new());
        for file in test::by_file(&self.tests) {
            let surroundings = &file[0].suite.file.surroundings;
            if surroundings.can_share() || !self.runs_commands {
                usual.0.services.extend(
                    surroundings
                        .services
                        .iter()
                        .filter(|_| self.runs_commands)
                        .cloned(),
                );
                usual.1.extend_from_slice(file);
            } else {
                scenes.push((surroundings.clone(), file.to_vec()));
            }
        }
        let mut called: BTreeSet<String> = usual
            .1
            .iter()
            .flat_map(tools_of)
            .map(str::to_owned)
            .collect();
        scenes.retain(|(_, tests): &(_, Vec<TestRef>)| {
            tests
                .iter()
                .flat_map(tools_of)
                .filter(|tool| called.insert((*tool).to_owned()))
                .count()
                > 0
        });
        // With no usual tests, the data of a file's setup serves the other tools better than none.
        if !usual.1.is_empty() || scenes.is_empty() {
            scenes.push(usual);
        }
        scenes
    }
}
