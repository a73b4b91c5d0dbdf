//! The command line: reads the arguments, runs one command, and turns its outcome into an exit code.

pub mod args;
mod command;
mod commands;
mod flags;
pub mod grammar;
mod habits;
mod operands;
mod output;
mod questions;
mod reach;
mod report;
mod runner;
mod shared;
mod watch;

use std::cell::{Cell, RefCell};

use anyhow::Result;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use self::command::{Run, Watching};
use self::output::{Console, Format};
use self::shared::{Common, Shared};
use crate::app::setup::Setup;
use crate::config::settings::{self, Loaded, Settings};
use crate::event::{Cause, Failure};
use crate::os::files;
use crate::os::signals::Stop;
use crate::render::Theme;
use crate::transport::restarts::Restarts;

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
    /// Builds the grammar of all commands, for those that describe or suggest others.
    grammar: fn() -> clap::Command,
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
    let (cli, idle_flags) = grammar::parse();
    start_tracing();
    match &cli.command {
        Some(command) => command.execute(&idle_flags),
        None => execute(&cli.dashboard, &idle_flags),
    }
}

fn execute<C: Run>(command: &C, idle_flags: &[String]) -> u8 {
    let no_flags = Common::default();
    let flags = command.common().unwrap_or(&no_flags);
    if command.reads_stdin() || operands::assigns_stdin(&flags.answer) {
        operands::read_ahead();
    }
    let run = async {
        let mut cx = Context {
            flags,
            grammar: grammar::grammar,
            setup: Setup::default(),
            settings: Loaded::default(),
            console: Console::default(),
            stop: Stop::listen(),
            is_rerun: Cell::default(),
            restarts: RefCell::default(),
            is_recording_lost: Cell::default(),
        };
        for flag in idle_flags {
            cx.console
                .warn(format!("--{flag} has no effect on this command"));
        }
        let outcome = match cx.configure(command) {
            Ok(()) if C::WATCHING == Watching::Own || cx.setup.watched.is_empty() => {
                command.run(&cx).await
            }
            Ok(()) => watch::run(&cx, command).await,
            Err(error) => Err(error),
        };
        let exit = cx.exit_of(outcome);
        cx.stop.code().unwrap_or(exit.code())
    };
    block_on(Box::pin(run))
}

fn block_on(run: LocalBoxFuture<'_, u8>) -> u8 {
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
    fn configure<C: Run>(&mut self, command: &C) -> Result<()> {
        let Some(output) = command.output() else {
            return Ok(());
        };
        self.console.format = if output.json {
            Format::Json
        } else {
            command.format().unwrap_or_default()
        };
        self.settings = settings::user()?;
        self.console.theme = match (&output.theme, &self.settings.value.theme) {
            (None, Some(name)) => {
                Theme::named(name.get_ref()).map_err(|error| self.settings.error_at(name, error))?
            }
            (name, _) => Theme::named(name.as_deref().unwrap_or("default"))?,
        };
        if !C::FILLS_IN_SECRETS {
            flags::require_searchable_secrets(self.flags)?;
        }
        anyhow::ensure!(
            C::RUNS_IN_BOTH_ERAS || self.flags.protocol.as_deref() != Some("both"),
            "only `test` takes --protocol both"
        );
        self.setup = flags::setup(self.flags, &self.settings, &self.console.secrets)?;
        // A command with no use for a yes asks for none: a test runner runs the repository's code by its nature.
        self.setup.trusts_all |= !C::uses(Shared::Yes);
        Ok(())
    }

    async fn stoppable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.stop.wait() => Err(Failure::by_user().into()),
        }
    }

    /// The host in the settings is for pricing; only the flag narrows a review.
    fn named_host(&self) -> Option<crate::hosts::Host> {
        self.setup
            .pricing
            .host
            .filter(|_| self.flags.host.is_some())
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
