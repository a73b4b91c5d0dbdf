//! `tools`, `resources` and `prompts`: the commands that print a listing.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::shared::{Common, Shared, Subject};
use crate::cli::{Context, Exit};
use crate::cost::definition::entry_tokens;
use crate::cost::report::in_parallel;
use crate::event::Failure;
use crate::protocol::ListKind;
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, definition};
use crate::session::{ListingState, Session};

/// List every tool, with its token cost
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe tools --json -- node server.js > tools.json")]
pub struct Tools {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Tools {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        list(cx, &self.subject, &[ListKind::Tools]).await
    }
}

/// List every resource and template, with the cost of listing it
#[derive(Args)]
pub struct Resources {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Resources {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        list(
            cx,
            &self.subject,
            &[ListKind::Resources, ListKind::Templates],
        )
        .await
    }
}

/// List every prompt, with the cost of listing it
#[derive(Args)]
pub struct Prompts {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Prompts {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        list(cx, &self.subject, &[ListKind::Prompts]).await
    }
}

async fn list(cx: &Context<'_>, subject: &Subject, kinds: &[ListKind]) -> Result<Exit> {
    let reached = cx.reach(subject.named(), &subject.server.words)?;
    cx.with_listings(reached, kinds, |session| {
        // A saved listing of resources need not hold templates.
        let held = kinds.iter().filter(|kind| {
            **kind == kinds[0] || session.listing(**kind).state != ListingState::Unasked
        });
        let complete = held
            .map(|kind| cx.is_complete(session, *kind))
            .collect::<Result<Vec<bool>>>()?;
        if cx.console.format == Format::Json {
            print_json(cx, session, kinds)?;
        } else {
            print_table(cx, session, kinds)?;
        }
        Ok(Exit::good_if(!complete.contains(&false)))
    })
    .await
}

fn print_json(cx: &Context<'_>, session: &Session, kinds: &[ListKind]) -> Result<(), Failure> {
    let member = |kind: &ListKind| {
        let entries: Vec<&str> = session
            .listing(*kind)
            .entries
            .iter()
            .map(|entry| entry.json.text())
            .collect();
        format!("\"{}\":[{}]", kind.member(), entries.join(","))
    };
    let mut members: Vec<String> = kinds.iter().map(member).collect();
    // The instructions cost tokens, and some hosts put the server's name before each tool's.
    if kinds.contains(&ListKind::Tools) {
        members.push(format!(
            "\"serverInfo\":{}",
            json!({ "name": session.server_name() })
        ));
        if !session.instructions().is_empty() {
            members.push(format!(
                "\"instructions\":{}",
                json!(session.instructions())
            ));
        }
    }
    cx.console
        .print_json_text(&format!("{{{}}}", members.join(",")))
}

fn print_table(cx: &Context<'_>, session: &Session, kinds: &[ListKind]) -> Result<(), Failure> {
    let family = cx.setup.pricing.family;
    let entries: Vec<_> = kinds
        .iter()
        .flat_map(|kind| session.listing(*kind).entries.iter().cloned())
        .collect();
    let summaries = in_parallel(&entries, |entry| {
        let entry = entry.for_one_look();
        definition::Summary::of(&entry, entry_tokens(&entry, family))
    });
    let mut doc = Doc::default();
    definition::table(&mut doc, &entries, &summaries);
    let counts: Vec<String> = kinds
        .iter()
        .map(|kind| plural(session.listing(*kind).entries.len(), kind.noun()))
        .collect();
    let pages = Some(session.listing(kinds[0]))
        .filter(|it| it.pages.len() > 1)
        .map(|it| format!(", {}", definition::paging(it)));
    let total = text::tokens(summaries.iter().map(|it| it.tokens).sum());
    doc.gap().line(
        Role::Dim,
        format!(
            "{}, {total} for {}{}",
            counts.join(" and "),
            family.name(),
            pages.unwrap_or_default()
        ),
    );
    cx.console.print(&doc)
}
