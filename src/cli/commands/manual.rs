//! `completions` and `man`: the grammar, written for other programs.

use std::io::Write;

use anyhow::Result;
use clap::Args;

use crate::cli::command::Run;
use crate::cli::{Context, Exit};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe completions zsh > ~/.zfunc/_mcploupe")]
pub struct Completions {
    pub shell: clap_complete::Shell,
}

impl Run for Completions {
    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut (cx.grammar)(), "mcploupe", &mut script);
        cx.console.write(|out| out.write_all(&script))?;
        Ok(Exit::Good)
    }
}

/// Print the man page
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe man > ~/.local/share/man/man1/mcploupe.1")]
pub struct Man;

impl Run for Man {
    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        cx.console
            .write(|out| clap_mangen::Man::new((cx.grammar)()).render(out))?;
        Ok(Exit::Good)
    }
}
