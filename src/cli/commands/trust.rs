//! `trust`: says yes beforehand to the files of the repository that the working directory is in, or takes that back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::app::locate::Target;
use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::shared::Output;
use crate::cli::{Context, Exit};
use crate::config::{hosts, project, trust};
use crate::render::{self, Doc, Role};

/// Let this repository's mcploupe.toml and host configs start programs and send variables
#[derive(Args)]
pub struct Trust {
    /// Ask again from now on
    #[arg(long)]
    pub revoke: bool,
    #[command(flatten)]
    pub output: Output,
}

impl Run for Trust {
    fn output(&self) -> Option<&Output> {
        Some(&self.output)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self)
    }
}

fn run(cx: &Context<'_>, args: &Trust) -> Result<Exit> {
    let mut entries = hosts::discover().servers;
    entries.retain(|entry| entry.repository.is_some());
    entries.extend(Target::of_project(&project::find()?)?);
    let mut folders: BTreeSet<PathBuf> = entries
        .iter()
        .filter_map(|entry| entry.repository.clone())
        .collect();
    if folders.is_empty() || args.revoke {
        folders.insert(std::env::current_dir()?);
    }
    let mut doc = Doc::default();
    for entry in entries.iter().filter(|_| !args.revoke) {
        match render::trust::request(entry, &cx.setup.secrets) {
            Ok(request) => cx.console.tell(&request),
            Err(error) => cx.console.warn(error.to_string()),
        }
    }
    for folder in &folders {
        if args.revoke {
            trust::revoke(folder)?;
            doc.line(Role::Plain, format!("{} is not trusted", folder.display()));
        } else {
            trust::add(folder)?;
            doc.line(Role::Good, format!("{} is trusted", folder.display()));
        }
    }
    if cx.console.format == Format::Json {
        cx.console
            .print_json(&json!({ "trusted": !args.revoke, "folders": folders }))?;
    } else {
        cx.console.print(&doc)?;
    }
    Ok(Exit::Good)
}
