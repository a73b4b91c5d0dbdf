//! `diff`: compares what two servers list.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;

use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::report::Report;
use crate::cli::shared::{Common, Shared};
use crate::cli::{Context, Exit};
use crate::compare::catalog::{self, Change};
use crate::protocol::ListKind;
use crate::render::{Doc, diff};
use crate::session::ListingState;

/// Compare two servers, recordings or saved listings
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe diff tools.json -- node server.js\n  mcploupe diff tools.json http://localhost:8000/mcp"
)]
pub struct Diff {
    /// The TARGET that callers were written for
    pub old: String,
    /// The TARGET that replaces it
    #[arg(conflicts_with = "words")]
    pub new: Option<String>,
    /// The command that starts the server which replaces it
    #[arg(last = true, value_name = "COMMAND")]
    pub words: Vec<String>,
    /// Write Markdown fit for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    pub common: Common,
}

impl Run for Diff {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.common)
    }

    fn format(&self) -> Option<Format> {
        self.markdown.then_some(Format::Markdown)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        diff(cx, self).await
    }
}

async fn diff(cx: &Context<'_>, args: &Diff) -> Result<Exit> {
    let [old, new] = [
        cx.reach(Some(&args.old), &[])?,
        cx.reach(args.new.as_deref(), &args.words)?,
    ];
    let old = cx
        .with_listings(old, &ListKind::ALL, |session| Ok(session.clone()))
        .await?;
    let new = cx
        .with_listings(new, &ListKind::ALL, |session| Ok(session.clone()))
        .await?;
    // What one side never listed is unknown, which is not the same as removed.
    let is_known = |kind: &ListKind| {
        [&old, &new]
            .iter()
            .all(|session| session.listing(*kind).state != ListingState::Unasked)
    };
    let kinds: Vec<ListKind> = ListKind::ALL.into_iter().filter(is_known).collect();
    if kinds.is_empty() {
        bail!("the two have no listing in common to compare");
    }
    for kind in ListKind::ALL.into_iter().filter(|kind| {
        !is_known(kind)
            && [&old, &new]
                .iter()
                .any(|it| !it.listing(*kind).entries.is_empty())
    }) {
        cx.console.warn(format!(
            "{}s are not compared: only one side has listed them",
            kind.noun()
        ));
    }
    let (mut changes, mut is_complete) = (Vec::new(), true);
    for kind in kinds {
        is_complete &= cx.is_complete(&old, kind)? & cx.is_complete(&new, kind)?;
        changes.extend(catalog::changes(
            &old.listing(kind).entries,
            &new.listing(kind).entries,
            cx.setup.pricing.family,
        ));
    }
    cx.console.report(&Changes {
        changes,
        is_complete,
    })
}

struct Changes {
    changes: Vec<Change>,
    is_complete: bool,
}

impl Report for Changes {
    fn text(&self) -> Doc {
        diff::catalogs(&self.changes)
    }

    fn json(&self) -> Value {
        diff::catalogs_json(&self.changes)
    }

    fn markdown(&self) -> String {
        diff::catalogs_markdown(&self.changes)
    }

    fn exit(&self) -> Exit {
        Exit::good_if(self.is_complete && !self.changes.iter().any(Change::is_breaking))
    }
}
