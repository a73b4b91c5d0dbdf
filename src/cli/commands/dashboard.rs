//! The dashboard on a server, and `open`: the dashboard on a recording.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::Args;

use crate::app::locate::Target;
use crate::cli::command::{Run, Watching};
use crate::cli::shared::{Common, Shared, Subject};
use crate::cli::{Context, Exit, habits, reach};
use crate::config::project;
use crate::os::files;
use crate::schema::nearest;
use crate::tui::{self, Start};

/// What runs when no command is named.
#[derive(Args)]
pub struct Dashboard {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Dashboard {
    const ALSO_USES: &[Shared] = &[
        Shared::Tokens,
        Shared::Host,
        Shared::Model,
        Shared::NoRecord,
    ];
    const IGNORES: &[Shared] = &[Shared::Json, Shared::Answer];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    const WATCHING: Watching = Watching::Own;

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        show(cx, start_of(cx, &self.subject)?).await
    }
}

/// Open a recording in the dashboard, and follow it while it grows
#[derive(Args)]
pub struct Open {
    /// The recording
    pub file: PathBuf,
    #[command(flatten)]
    pub common: Common,
}

impl Run for Open {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host, Shared::NoRecord];
    const IGNORES: &[Shared] = &[Shared::Json, Shared::Answer];

    fn common(&self) -> Option<&Common> {
        Some(&self.common)
    }

    const WATCHING: Watching = Watching::Own;

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        open(cx, &self.file).await
    }
}

/// A proxy makes its recording only when the host starts it.
async fn open(cx: &Context<'_>, file: &Path) -> Result<Exit> {
    let is_there = || {
        file.metadata()
            .is_ok_and(|found| found.len() > 0 || !found.is_file())
    };
    let has_folder = std::path::absolute(file)?
        .parent()
        .is_some_and(Path::is_dir);
    if !is_there() && has_folder && std::io::stdout().is_terminal() {
        cx.console.note(format!(
            "waiting for {} to be recorded; Ctrl-C gives up",
            files::short(file)
        ));
        let appeared = async {
            while !is_there() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        cx.stoppable(appeared).await?;
    }
    show(cx, Start::Recording(file.to_owned())).await
}

fn start_of(cx: &Context<'_>, subject: &Subject) -> Result<Start> {
    let Some(text) = subject.named() else {
        return Ok(if subject.server.is_given() {
            Start::Server(cx.live(None, &subject.server.words)?.into())
        } else {
            Start::Picker
        });
    };
    let target = reach::resolve(text).map_err(|error| {
        let grammar = (cx.grammar)();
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
        other => Ok(Start::Server(cx.server_at(other)?.into())),
    }
}

pub(super) async fn show(cx: &Context<'_>, start: Start) -> Result<Exit> {
    if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        bail!("the dashboard needs a terminal; `mcploupe --help` lists the commands for scripts");
    }
    let mut setup = cx.setup.clone();
    setup.take_project(&project::find()?);
    if cx.flags.llm.is_some() {
        setup.provider()?;
    }
    let ending = tui::run(
        start,
        setup,
        cx.console.theme.clone(),
        &cx.settings,
        &cx.stop,
    )
    .await?;
    for note in &ending.notes {
        cx.console.warn(note);
    }
    cx.is_recording_lost.set(ending.is_recording_lost);
    Ok(Exit::Good)
}
