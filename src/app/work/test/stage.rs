//! A file's server, from its setup to its end.

use std::process::Stdio;
use std::time::Duration;

use super::Run;
use super::definitions::Definitions;
use crate::app::engine::{Engine, Handle, Spawned, out_of_time};
use crate::app::setup::Setup;
use crate::app::suite::files::Suite;
use crate::client::Options;
use crate::event::{Cause, Failure, Time};
use crate::os::clock;
use crate::protocol::ListKind;
use crate::schema::Checker;
use crate::session::CallId;
use crate::suite::file::{Action, Step, Test};
use crate::transport::how_it_ended;

/// A server may log a call's failure just after its answer. It is given this long for each further line.
const STDERR_WAIT: Duration = Duration::from_millis(15);
const LONGEST_STDERR_WAIT: Duration = Duration::from_millis(100);
/// After this many failures with no such line, the server is taken not to log that way.
const FRUITLESS_WAITS: usize = 20;

/// Why a file's tests could not run, with what the setup or the server wrote.
#[derive(Clone, Debug)]
pub(crate) struct NotStarted {
    pub failure: Failure,
    pub output: Vec<String>,
    /// The line of the setup, if that is what failed.
    pub line: Option<usize>,
}

impl From<Failure> for NotStarted {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            output: Vec::new(),
            line: None,
        }
    }
}

pub(super) struct Stage {
    engine: Spawned,
    pub definitions: Definitions,
    /// When the setup began. A time since then is a time of this run.
    pub since: Time,
    /// A call has timed out, and the server may still be stuck in it.
    pub is_stuck: bool,
    fruitless_waits: usize,
}

/// It runs in the project's folder, with the variables that the server gets.
pub(crate) async fn run_setup(suite: &Suite, setup: &Setup) -> Result<(), NotStarted> {
    let Some((program, arguments)) = suite.file.setup.split_first() else {
        return Ok(());
    };
    let failed = |why: String, output: Vec<String>| NotStarted {
        failure: Failure::new(Cause::Exited, format!("the setup {program} {why}")),
        output,
        line: Some(suite.file.setup_line),
    };
    let folder = setup.project_folder.clone().unwrap_or_else(|| ".".into());
    let found = which::which_in(program, std::env::var_os("PATH"), &folder)
        .unwrap_or_else(|_| program.into());
    let mut command = tokio::process::Command::new(found);
    command
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command.envs(
        setup
            .test_env
            .0
            .clone()
            .map_err(|why| failed(format!("is not run: {why}"), Vec::new()))?,
    );
    let output = match tokio::time::timeout(setup.options.timeout, command.output()).await {
        Ok(output) => {
            output.map_err(|error| failed(format!("cannot be run: {error}"), Vec::new()))?
        }
        Err(_) => return Err(failed("took longer than --timeout".into(), Vec::new())),
    };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        Ok(())
    } else {
        Err(failed(
            how_it_ended(output.status),
            text.lines().map(str::to_owned).collect(),
        ))
    }
}

fn lists_used(suite: &Suite) -> Vec<ListKind> {
    let is_used = |kind: &ListKind| {
        let uses = |step: &Step| match step.action {
            Action::List(listed) => listed == *kind,
            Action::Prompt(_) => *kind == ListKind::Prompts,
            _ => false,
        };
        *kind == ListKind::Tools || suite.file.tests.iter().flat_map(Test::steps).any(uses)
    };
    ListKind::ALL.into_iter().filter(is_used).collect()
}

impl Stage {
    pub(super) async fn start(suite: &Suite, run: &Run) -> Result<Self, NotStarted> {
        let since = clock::now();
        tokio::select! {
            biased;
            () = clock::until(run.deadline) => return Err(out_of_time().into()),
            done = run_setup(suite, &run.setup) => done?,
        }
        let options = Options {
            lists: lists_used(suite),
            listens: true,
            ..run.setup.options.clone()
        };
        let sink = run
            .setup
            .sink()
            .map_err(|error| Failure::new(Cause::Unusable, format!("{error:#}")))?;
        let mut server = run.server.clone();
        // Nobody is there to sign in, so a missing login fails with the command that gets one.
        if let Some(login) = server.endpoint.login() {
            login.is_interactive = false;
        }
        let mut engine = Engine::start(server, options, sink, &run.setup.secrets);
        engine.deadline = run.deadline;
        // The server is starting meanwhile.
        Checker::warm_up();
        Ok(Self {
            engine: engine.spawn(),
            definitions: Definitions::default(),
            since,
            is_stuck: false,
            fruitless_waits: 0,
        })
    }

    pub(super) fn server(&self) -> &Handle {
        &self.engine.handle
    }

    /// Waits until the server has listed. One that has died or is stuck is started again.
    pub(super) async fn ready(&mut self) -> Result<(), NotStarted> {
        let mut is_stuck = std::mem::take(&mut self.is_stuck);
        let mut may_restart = true;
        let listed = self.server().until(move |client| {
            let has_died = client.end().is_some() && client.session().server().is_some();
            if std::mem::take(&mut may_restart) && (std::mem::take(&mut is_stuck) || has_died) {
                client.restart();
            }
            client.has_listed().then_some(())
        });
        let Err(failure) = listed.await else {
            return Ok(());
        };
        let output = self
            .server()
            .look(|session| session.connection().map(|it| it.stderr.lines()))
            .await;
        Err(NotStarted {
            failure,
            output: output.ok().flatten().unwrap_or_default(),
            line: None,
        })
    }

    /// What the server wrote during a call that failed, and just after it. The next call would be blamed for that.
    pub(super) async fn stderr_of(&mut self, call: CallId) -> Vec<String> {
        let (server, began) = (self.server().clone(), clock::now());
        let mut count = server
            .look(move |session| session.calls[call].stderr.count)
            .await
            .unwrap_or(0);
        self.fruitless_waits += 1;
        while self.fruitless_waits <= FRUITLESS_WAITS
            && clock::now().since(began) < LONGEST_STDERR_WAIT
        {
            let more = server.until(move |client| {
                Some(client.session().calls[call].stderr.count).filter(|now| *now > count)
            });
            let Ok(Ok(more)) = tokio::time::timeout(STDERR_WAIT, more).await else {
                break;
            };
            (count, self.fruitless_waits) = (more, 0);
        }
        server
            .look(move |session| session.calls[call].stderr.lines())
            .await
            .unwrap_or_default()
    }

    pub(super) async fn close(self) -> Engine {
        self.engine.close().await
    }
}
