//! What a command tells the front end about itself. Its flags and this trait's implementation stand in its file.

use std::path::PathBuf;

use anyhow::Result;

use super::output::Format;
use super::shared::{Common, Output, Shared};
use super::{Context, Exit};
use crate::app::watch::Watcher;

#[derive(PartialEq)]
pub(super) enum Watching {
    /// Every save runs the command again.
    Rerun,
    /// The command deals with `--watch` itself.
    Own,
}

pub(super) trait Run {
    /// Shared flags that few commands use, and this one does.
    const ALSO_USES: &[Shared] = &[];
    /// Shared flags that most commands use, and this one does not.
    const IGNORES: &[Shared] = &[];
    const WATCHING: Watching = Watching::Rerun;
    /// It takes any `--secret`, however short, since it needs the value to fill a placeholder in.
    const FILLS_IN_SECRETS: bool = false;

    const RUNS_IN_BOTH_ERAS: bool = false;

    fn uses(flags: Shared) -> bool {
        Self::ALSO_USES.contains(&flags) || flags.is_usual() && !Self::IGNORES.contains(&flags)
    }

    fn common(&self) -> Option<&Common> {
        None
    }

    /// With none, the settings are not read either.
    fn output(&self) -> Option<&Output> {
        self.common().map(|common| &common.output)
    }

    /// The format that one of its own flags asks for.
    fn format(&self) -> Option<Format> {
        None
    }

    fn reads_stdin(&self) -> bool {
        false
    }

    /// The files that it writes, which `--watch` must not take for saves.
    fn written(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Watches files whose saving runs the command again with no wait for the server to restart.
    fn own_watcher(&self) -> Option<Watcher> {
        None
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit>;
}
