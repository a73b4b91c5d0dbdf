//! The command line: reads the arguments, runs one command, and turns its outcome into an exit code.

pub mod args;
mod commands;
mod habits;
mod operands;
mod output;
mod reports;
mod runner;

mod flags;
pub mod grammar;

mod questions;
mod reach;

use std::cell::{Cell, RefCell};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use futures::future::OptionFuture;
use serde_json::{Value, json};

use self::args::{Cli, Command, Common, Subject};
use self::commands::{
    ask, call, check, cost, eval, find, init, list, manage, replay, serve, skills, test, trust,
};
use self::output::{Console, Format};
use crate::app::locate::Target;
use crate::app::setup::Setup;
use crate::app::watch::{Noticed, Watcher, saved_at};
use crate::config::project;
use crate::config::settings::{self, Loaded, Settings};
use crate::event::{Cause, Failure};
use crate::os::signals::Stop;
use crate::os::{clock, files};
use crate::protocol::ListKind;
use crate::render::Theme;
use crate::schema::nearest;
use crate::transport::restarts::Restarts;
use crate::tui::{self, Start};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Good,
    /// The server answered, and the answer is bad.
    Bad,
    /// Wrong usage; no call was sent.
    Refused,
    NoAnswer,
}

impl Exit {
    fn code(self) -> u8 {
        match self {
            Self::Good => 0,
            Self::Bad => 1,
            Self::Refused => 2,
            Self::NoAnswer => 3,
        }
    }
    fn good_if(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

struct Context<'a> {
    flags: &'a Common,
    setup: Setup,
    settings: Loaded<Settings>,
    console: Console,
    stop: Stop,
    /// The command runs again because a file was saved.
    is_rerun: Cell<bool>,
    /// Under `--watch`, for a server that something else restarts.
    restarts: RefCell<Option<Restarts>>,
    /// `--record` could not be written.
    is_recording_lost: Cell<bool>,
}

/// Gives the exit code.
pub fn main() -> u8 {
    let ((cli, idle_flags), no_flags) = (grammar::parse(), Common::default());
    start_tracing();
    operands::read_ahead(&cli);
    let run = async {
        let flags = cli.common().unwrap_or(&no_flags);
        let mut cx = Context {
            flags,
            setup: Setup::default(),
            settings: Loaded::default(),
            console: Console::default(),
            stop: Stop::listen(),
            is_rerun: Cell::default(),
            restarts: RefCell::default(),
            is_recording_lost: Cell::default(),
        };
        for flag in &idle_flags {
            cx.console
                .warn(format!("--{flag} has no effect on this command"));
        }
        let outcome = match cx.configure(&cli) {
            Ok(()) => cx.run_watched(&cli).await,
            Err(error) => Err(error),
        };
        let exit = cx.exit_of(outcome);
        cx.stop.code().unwrap_or(exit.code())
    };
    match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let code = tokio::task::LocalSet::new().block_on(&runtime, run);
            runtime.shutdown_background();
            code
        }
        Err(error) => {
            Console::default().error(format!("cannot start: {error}"));
            Exit::NoAnswer.code()
        }
    }
}

/// Our own diagnostics go to a file, and only when `MCPLOUPE_LOG` names one. Those of libraries could hold tokens.
fn start_tracing() {
    use tracing_subscriber::prelude::*;
    let Some(file) = std::env::var_os("MCPLOUPE_LOG")
        .and_then(|path| files::private().create(true).append(true).open(path).ok())
    else {
        return;
    };
    let ours =
        tracing_subscriber::filter::Targets::new().with_target("mcploupe", tracing::Level::DEBUG);
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(std::sync::Mutex::new(file))
        .finish()
        .with(ours)
        .init();
}

impl Context<'_> {
    fn configure(&mut self, cli: &Cli) -> Result<()> {
        let is_served = matches!(&cli.command, Some(Command::Demo(demo)) if demo.serve && demo.common.record.is_none());
        let Some(output) = cli.output().filter(|_| !is_served) else {
            return Ok(());
        };
        self.console.format = cli.format();
        self.settings = settings::user()?;
        self.console.theme = match (&output.theme, &self.settings.value.theme) {
            (None, Some(name)) => {
                Theme::named(name.get_ref()).map_err(|error| self.settings.error_at(name, error))?
            }
            (name, _) => Theme::named(name.as_deref().unwrap_or("default"))?,
        };
        // These two take any `--secret`, since they need its value to fill a placeholder in.
        if !matches!(cli.command, Some(Command::Replay(_) | Command::Test(_))) {
            flags::require_searchable_secrets(self.flags)?;
        }
        self.setup = flags::setup(self.flags, &self.settings, &self.console.secrets)?;
        // A test runner runs the repository's code by its nature, and logging out runs none.
        self.setup.trusts_all |= matches!(
            cli.command,
            Some(Command::Test(_) | Command::Eval(_) | Command::Logout(_))
        );
        Ok(())
    }

    /// With `--watch`, a command runs again on every save. The dashboard does its own watching.
    async fn run_watched(&self, cli: &Cli) -> Result<Exit> {
        let Some(command) = &cli.command else {
            return self.dashboard(self.start_of(&cli.dashboard)?).await;
        };
        if self.setup.watched.is_empty()
            || matches!(
                command,
                Command::Demo(_) | Command::Open(_) | Command::Init(_)
            )
        {
            return self.run(command).await;
        }
        if matches!(command, Command::Proxy(_)) {
            bail!("the proxy cannot restart a server under its host, so it takes no --watch");
        }
        let mut watcher = Watcher::new(&self.setup.watched, &self.setup.own_files())?;
        if let Command::Test(args::Test { selection, .. })
        | Command::Eval(args::Eval { selection, .. }) = command
        {
            for path in selection
                .junit
                .iter()
                .cloned()
                .chain([project::find()?.tests_folder().join("snapshots")])
            {
                watcher.exclude(&path);
            }
        }
        if let Command::Replay(replay) = command {
            for path in replay
                .junit
                .iter()
                .chain(replay.update.then_some(&replay.file))
            {
                watcher.exclude(path);
            }
        }
        // Apart from the code, since no server restarts for a file of tests.
        let mut of_tests = match command {
            Command::Test(args) if args.from.is_none() => test::watcher(&args.selection),
            _ => None,
        };
        loop {
            for watcher in std::iter::once(&mut watcher).chain(&mut of_tests) {
                watcher.begin_work();
            }
            self.console.begin_document();
            let exit = self.exit_of(self.run(command).await);
            for watcher in std::iter::once(&mut watcher).chain(&mut of_tests) {
                watcher.end_work();
            }
            self.is_rerun.set(true);
            tokio::select! {
                () = self.next_build(&mut watcher, of_tests.as_mut()) => {}
                () = self.stop.wait() => return Ok(exit),
            }
        }
    }

    /// Waits for a save. For a server at an address, it then waits until the process from before the save has ended.
    async fn next_build(&self, watcher: &mut Watcher, mut of_tests: Option<&mut Watcher>) {
        const PATIENCE: Duration = Duration::from_secs(3);
        let (mut restarts, mut save, mut reminder) = (self.restarts.take(), None, None);
        loop {
            let restarted = async {
                match (&mut restarts, save) {
                    (Some(restarts), Some(save)) => restarts.ended_since(save).await,
                    (None, Some(_)) => {}
                    (_, None) => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = restarted => break,
                noticed = watcher.next() => match noticed {
                    Noticed::Saved(path) => {
                        self.console.note(format!("\n{} was saved", files::short(&path)));
                        (save, reminder) = (Some(saved_at(&path)), Some(clock::now().after(PATIENCE)));
                    }
                    Noticed::Written(path) => self.console.note(format!("the server writes {}, so that is not taken for a save", files::short(&path))),
                },
                Some(noticed) = OptionFuture::from(of_tests.as_mut().map(|it| it.next())), if save.is_none() => {
                    if let Noticed::Saved(path) = noticed {
                        self.console.note(format!("\n{} was saved", files::near(&path)));
                        break;
                    }
                }
                () = clock::until(reminder) => {
                    reminder = None;
                    self.console.note("the server has not restarted since, so nothing is run until it does");
                }
            }
        }
        self.restarts.replace(restarts);
    }

    /// A proxy makes its recording only when the host starts it.
    async fn open(&self, file: &Path) -> Result<Exit> {
        let is_there = || {
            file.metadata()
                .is_ok_and(|found| found.len() > 0 || !found.is_file())
        };
        let has_folder = std::path::absolute(file)?
            .parent()
            .is_some_and(Path::is_dir);
        if !is_there() && has_folder && std::io::stdout().is_terminal() {
            self.console.note(format!(
                "waiting for {} to be recorded; Ctrl-C gives up",
                files::short(file)
            ));
            let appeared = async {
                while !is_there() {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Ok(())
            };
            self.stoppable(appeared).await?;
        }
        self.dashboard(Start::Recording(file.to_owned())).await
    }

    async fn run(&self, command: &Command) -> Result<Exit> {
        match command {
            Command::Demo(args) if args.serve => serve::demo(self, args).await,
            Command::Demo(args) => self.dashboard(Start::Demo(args.server())).await,
            Command::Tools(subject) => list::list(self, subject, &[ListKind::Tools]).await,
            Command::Resources(subject) => {
                list::list(self, subject, &[ListKind::Resources, ListKind::Templates]).await
            }
            Command::Prompts(subject) => list::list(self, subject, &[ListKind::Prompts]).await,
            Command::Init(subject) => init::run(self, subject).await,
            Command::Trust(args) => trust::run(self, args),
            Command::Test(args) => test::run(self, args).await,
            Command::Ask(args) => ask::run(self, args).await,
            Command::Eval(args) => eval::run(self, args).await,
            Command::Find(args) => find::run(self, args).await,
            Command::Skills(subject) => skills::run(self, subject).await,
            Command::Call(args) => call::named(self, args, ListKind::Tools).await,
            Command::Prompt(args) => call::named(self, args, ListKind::Prompts).await,
            Command::Read(args) => call::read(self, args).await,
            Command::Send(args) => call::send(self, args).await,
            Command::Cost(args) => cost::run(self, args).await,
            Command::Check(args) => check::run(self, args).await,
            Command::Diff(args) => list::diff(self, args).await,
            Command::Open(args) => self.open(&args.file).await,
            Command::Replay(args) => replay::run(self, args).await,
            Command::Mock(args) => serve::mock(self, args).await,
            Command::Proxy(subject) => serve::proxy(self, subject).await,
            Command::Sessions(_) => manage::sessions(self),
            Command::Servers(_) => manage::servers(self),
            Command::Login(subject) => manage::login(self, subject).await,
            Command::Logout(subject) => manage::logout(self, subject),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut grammar::grammar(), "mcploupe", &mut script);
                self.console.write(|out| out.write_all(&script))?;
                Ok(Exit::Good)
            }
            Command::Man => {
                self.console
                    .write(|out| clap_mangen::Man::new(grammar::grammar()).render(out))?;
                Ok(Exit::Good)
            }
        }
    }

    fn start_of(&self, subject: &Subject) -> Result<Start> {
        let Some(text) = subject.named() else {
            return Ok(if subject.server.is_given() {
                Start::Server(self.live(None, &subject.server.words)?.into())
            } else {
                Start::Picker
            });
        };
        let target = reach::resolve(text).map_err(|error| {
            let grammar = grammar::grammar();
            match habits::command_meant_by(text)
                .or_else(|| nearest(text, grammar.get_subcommands().map(clap::Command::get_name)))
                .filter(|_| !text.contains(['.', '/', ':']))
            {
                Some(command) if command == text => {
                    anyhow!("flags go after the command: mcploupe {command} FLAGS")
                }
                Some(command) => anyhow!("{error}\nfor the command, write `mcploupe {command}`"),
                None => error,
            }
        })?;
        match target {
            Target::Recording(path) => Ok(Start::Recording(path)),
            other => Ok(Start::Server(self.server_at(other)?.into())),
        }
    }

    async fn dashboard(&self, start: Start) -> Result<Exit> {
        if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
            bail!(
                "the dashboard needs a terminal; `mcploupe --help` lists the commands for scripts"
            );
        }
        let mut setup = self.setup.clone();
        setup.take_project(&project::find()?);
        if self.flags.llm.is_some() {
            setup.provider()?;
        }
        let ending = tui::run(
            start,
            setup,
            self.console.theme.clone(),
            &self.settings,
            &self.stop,
        )
        .await?;
        for note in &ending.notes {
            self.console.warn(note);
        }
        self.is_recording_lost.set(ending.is_recording_lost);
        Ok(Exit::Good)
    }

    async fn stoppable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.stop.wait() => Err(Failure::by_user().into()),
        }
    }

    /// Tells why one of several servers is left out, and gives that for a JSON document.
    fn skip(&self, name: &str, error: &anyhow::Error) -> Value {
        self.console.error(format!("{name}: {error:#}"));
        json!({ "name": name, "error": self.console.secrets.text(&format!("{error:#}")) })
    }

    fn print_error(&self, message: &str, cause: Option<Cause>) -> Result<(), Failure> {
        let message = self.console.secrets.text(message).into_owned();
        self.console
            .print_json(&json!({ "error": { "message": message, "cause": cause } }))
    }

    fn exit_of(&self, outcome: Result<Exit>) -> Exit {
        let is_recording_lost = self.is_recording_lost.take();
        outcome.map_or_else(
            |error| {
                let (message, cause) = (
                    format!("{error:#}"),
                    error.downcast_ref::<Failure>().map(|failure| failure.cause),
                );
                self.console.error(&message);
                if self.console.format == Format::Json && !self.console.has_printed() {
                    let _ = self.print_error(&message, cause);
                }
                if cause.is_some() {
                    Exit::NoAnswer
                } else {
                    Exit::Refused
                }
            },
            |exit| {
                if is_recording_lost {
                    Exit::NoAnswer
                } else {
                    exit
                }
            },
        )
    }
}
