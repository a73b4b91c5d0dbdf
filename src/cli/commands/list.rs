//! `tools`, `resources`, `prompts` and `diff`: the commands that only read listings.

use anyhow::{Result, bail};
use serde_json::json;

use crate::cli::args::{Diff, Subject};
use crate::cli::output::Format;
use crate::cli::{Context, Exit};
use crate::compare::catalog;
use crate::cost::definition::entry_tokens;
use crate::cost::report::in_parallel;
use crate::event::Failure;
use crate::protocol::ListKind;
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, definition, diff};
use crate::session::{ListingState, Session};

pub(crate) async fn list(cx: &Context<'_>, subject: &Subject, kinds: &[ListKind]) -> Result<Exit> {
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
            family.label(),
            pages.unwrap_or_default()
        ),
    );
    cx.console.print(&doc)
}

pub(crate) async fn diff(cx: &Context<'_>, args: &Diff) -> Result<Exit> {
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
    if cx.console.format == Format::Json {
        cx.console.print_json(&diff::catalogs_json(&changes))?;
    } else {
        cx.console.print(&diff::catalogs(&changes))?;
    }
    Ok(Exit::good_if(
        is_complete && !changes.iter().any(catalog::Change::is_breaking),
    ))
}
