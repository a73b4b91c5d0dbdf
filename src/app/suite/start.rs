//! Gives a file of tests its fresh server.

use std::process::Stdio;

use crate::app::live::server::LiveServer;
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::app::suite::files::Suite;
use crate::client::Options;
use crate::event::{Cause, Failure};
use crate::protocol::ListKind;
use crate::schema::Checker;
use crate::suite::file::{Action, Step};
use crate::transport::how_it_ended;

/// Why a file's tests could not run, with what the setup or the server wrote.
#[derive(Clone, Debug)]
pub(crate) struct NotStarted {
    pub failure: Failure,
    pub output: Vec<String>,
    /// The line of the setup, if that is what failed.
    pub line: Option<usize>,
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

pub(crate) async fn start(
    suite: &Suite,
    server: &Server,
    setup: &Setup,
) -> Result<LiveServer, NotStarted> {
    run_setup(suite, setup).await?;
    let is_used = |kind: &ListKind| {
        let uses = |step: &Step| match step.action {
            Action::List(listed) => listed == *kind,
            Action::Prompt(_) => *kind == ListKind::Prompts,
            _ => false,
        };
        *kind == ListKind::Tools
            || suite
                .file
                .tests
                .iter()
                .flat_map(crate::suite::file::Test::steps)
                .any(uses)
    };
    let options = Options {
        lists: ListKind::ALL.into_iter().filter(is_used).collect(),
        listens: true,
        ..setup.options.clone()
    };
    let sink = setup.sink().map_err(|error| NotStarted {
        failure: Failure::new(Cause::Unusable, format!("{error:#}")),
        output: Vec::new(),
        line: None,
    })?;
    let mut server = server.clone();
    // Nobody is there to sign in, so a missing login fails with the command that gets one.
    if let Some(login) = server.endpoint.login() {
        login.is_interactive = false;
    }
    let live = LiveServer::start(server, options, sink, &setup.secrets);
    // The server is starting meanwhile.
    Checker::warm_up();
    Ok(live)
}

/// Waits until the server has listed. One that has died is started again.
pub(crate) async fn ready(live: &mut LiveServer) -> Result<(), NotStarted> {
    if live.client().end().is_some() {
        live.client_mut().restart();
    }
    live.until_listed().await.map_err(|failure| {
        let connection = live.client().session().connection();
        NotStarted {
            failure,
            output: connection.map(|it| it.stderr.lines()).unwrap_or_default(),
            line: None,
        }
    })
}
