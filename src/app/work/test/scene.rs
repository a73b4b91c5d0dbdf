//! What surrounds one fresh server: its folder, its variables, and the commands before, during and after it.

use std::time::Duration;

use super::Run;
use crate::app::engine::out_of_time;
use crate::app::locate::place::{Overlay, Place};
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::event::{Cause, Failure, Time};
use crate::os::clock;
use crate::suite::file::{Command, Surroundings};
use crate::transport::background::Background;
use crate::transport::{Program, how_it_ended};

/// Why tests cannot run or a command failed, with what the command or the server wrote.
#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub failure: Failure,
    pub output: Vec<String>,
    /// The line in the file of tests that names the command.
    pub line: Option<usize>,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            output: Vec::new(),
            line: None,
        }
    }
}

impl From<String> for Trouble {
    fn from(why: String) -> Self {
        Failure::new(Cause::Unusable, why).into()
    }
}

pub(crate) struct Scene {
    /// Its template has the file's variables and headers.
    server: Server,
    pub(super) place: Place,
    /// The variables of commands, or why they cannot be told.
    env: Result<Vec<(String, String)>, String>,
    setup: Setup,
    deadline: Option<Time>,
    teardown: Option<Command>,
    /// Kept for what they left running, which ends with the scene.
    commands: Vec<Background>,
}

/// A file's setup and teardown, or else the project's.
pub(crate) fn commands(file: &Surroundings, setup: &Setup) -> [Option<Command>; 2] {
    [
        (&file.setup, &setup.tests.setup),
        (&file.teardown, &setup.tests.teardown),
    ]
    .map(|(own, words)| {
        own.clone()
            .or_else(|| {
                Some(Command {
                    line: None,
                    words: words.clone(),
                })
            })
            .filter(|command| !command.words.is_empty())
    })
}

impl Scene {
    /// Nothing is run yet.
    pub(crate) fn of(file: &Surroundings, run: &Run) -> Result<Self, Trouble> {
        let place = Place::new()
            .map_err(|error| format!("cannot make a folder for MCPLOUPE_TMP: {error}"))?;
        let overlay = Overlay::of(&file.env, &file.headers, &run.setup.secrets)?;
        let mut server = run.server.clone();
        match overlay.over(&server.template) {
            Ok(template) => server.template = template,
            // The file's commands may be what needs its variables.
            Err(_) if overlay.headers.is_empty() && commands(file, &run.setup)[0].is_some() => {}
            Err(why) => return Err(format!("the file {why}").into()),
        }
        // Nobody is there to sign in, so a missing login fails with the command that gets one.
        if let Some(login) = server.template.login() {
            login.is_interactive = false;
        }
        let [_, teardown] = commands(file, &run.setup);
        let env = run
            .setup
            .test_env
            .0
            .clone()
            .map(|env| place.variables(&[env, overlay.env].concat()));
        Ok(Self {
            server,
            place,
            env,
            setup: run.setup.clone(),
            deadline: run.deadline,
            teardown,
            commands: Vec::new(),
        })
    }

    /// Runs the setup. If that fails, the teardown is run at once.
    pub(crate) async fn start(file: &Surroundings, run: &Run) -> Result<Self, Trouble> {
        let mut scene = Self::of(file, run)?;
        if let Err(trouble) = scene.set_up(file).await {
            let _ = scene.close().await;
            return Err(trouble);
        }
        Ok(scene)
    }

    /// The server as a caller reaches it, with this port.
    pub(crate) fn server(
        &self,
        caller: Option<&str>,
        place: Option<Place>,
    ) -> Result<Server, Trouble> {
        let server = Server {
            place: place.or(Some(self.place.clone())),
            ..self.server.clone()
        };
        Ok(server
            .as_caller(caller, &self.setup.callers, &self.setup.secrets)
            .map_err(|error| format!("{error:#}"))?)
    }

    /// What `${NAME}` is in a test.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        self.env
            .clone()
            .unwrap_or_else(|_| self.place.variables(&[]))
    }

    pub(crate) async fn set_up(&mut self, file: &Surroundings) -> Result<(), Trouble> {
        match commands(file, &self.setup) {
            [Some(setup), _] => self.run("the setup", &setup).await.map(drop),
            _ => Ok(()),
        }
    }

    /// Runs a command in the project's folder, with the variables that the server gets. Any status but 0 fails.
    async fn run(&mut self, title: &str, command: &Command) -> Result<&Background, Trouble> {
        let failed = |why: String, output: Vec<String>| Trouble {
            failure: Failure::new(Cause::Exited, format!("{title} {} {why}", command.words[0])),
            output,
            line: command.line,
        };
        let program = Program {
            command: command
                .words
                .iter()
                .map(|word| self.place.fill(word))
                .collect(),
            env: self
                .env
                .clone()
                .map_err(|why| failed(format!("is not run: {why}"), Vec::new()))?,
            cwd: self.setup.project_folder.clone(),
            ..Program::default()
        };
        let mut running = Background::start(&program)
            .map_err(|why| failed(format!("cannot be run: {why}"), Vec::new()))?;
        let ended = tokio::select! {
            biased;
            () = clock::until(self.deadline) => return Err(out_of_time().into()),
            ended = tokio::time::timeout(self.setup.options.timeout, running.wait()) => ended,
        };
        let why = match ended {
            Ok(Ok(status)) if status.success() => return Ok(self.commands.push_mut(running)),
            Ok(Ok(status)) => how_it_ended(status),
            Ok(Err(error)) => format!("was lost: {error}"),
            Err(_) => "took longer than --timeout".into(),
        };
        Err(failed(why, running.output()))
    }

    /// Runs a step's command, and gives its output as an answer.
    pub(crate) async fn output_of(
        &mut self,
        command: &Command,
    ) -> Result<crate::session::Outcome, Trouble> {
        let most = self.setup.options.max_message;
        let text = self.run("the command", command).await?.stdout(most);
        let text = text
            .ok_or_else(|| "the command's output is over the limit of --max-message".to_owned())?;
        Ok(crate::session::Outcome::Ok(
            serde_json::json!({ "content": [{ "type": "text", "text": text }] }).into(),
        ))
    }

    /// Runs the teardown, also after `--max-time` has run out.
    pub(crate) async fn close(mut self) -> Result<(), Trouble> {
        const GRACE: Duration = Duration::from_secs(10);
        self.deadline = self.deadline.map(|deadline| deadline.after(GRACE));
        match self.teardown.take() {
            Some(teardown) => self.run("the teardown", &teardown).await.map(drop),
            None => Ok(()),
        }
    }
}
