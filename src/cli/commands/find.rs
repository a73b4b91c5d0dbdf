//! `find`: ranks the tools as a host's tool search would.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::test::select;
use crate::app::search::{Index, SHOWN};
use crate::app::suite::files::TestRef;
use crate::app::view::model_view;
use crate::cli::args::{Find, Selection};
use crate::cli::output::Format;
use crate::cli::{Context, Exit};
use crate::protocol::ListKind;
use crate::render::{Doc, Role, search, text};

/// Searches with each phrasing of each `ask` test. False if one misses its tool.
fn for_tests(index: &Index, tests: &[TestRef], doc: &mut Doc) -> (Value, bool) {
    let (mut rows, mut finds_all) = (Vec::new(), true);
    for (name, ask) in tests
        .iter()
        .filter_map(|test| Some((&test.test().name, test.test().ask()?)))
        .filter(|(_, ask)| !ask.tools.is_empty())
    {
        doc.line(
            Role::Strong,
            text::inline(&format!("{name}: {}", ask.tools.join(" or "))),
        );
        for phrasing in &ask.phrasings {
            let ranking = index.search(phrasing);
            let (is_found, best) = (
                ranking.surely_shows(&ask.tools),
                ranking.best_of(&ask.tools),
            );
            let place = best.map_or("no match".into(), |hit| {
                format!("rank {}", search::place(hit))
            });
            let (role, sign) = if is_found {
                (Role::Good, "✓")
            } else {
                (Role::Bad, "✗")
            };
            doc.put(role, format!("  {sign} {place}  "))
                .line(Role::Plain, text::inline(phrasing));
            doc.indented(4, |doc| search::unmatched(doc, &ranking));
            let mut row = search::json(&ranking);
            (row["name"], row["found"], row["rank"]) = (
                json!(name),
                json!(is_found),
                json!(best.map(|hit| hit.rank)),
            );
            rows.push(row);
            finds_all &= is_found;
        }
    }
    (json!({ "tests": rows, "shown": SHOWN }), finds_all)
}

pub(crate) async fn run(cx: &Context<'_>, args: &Find) -> Result<Exit> {
    let mut tests = Vec::new();
    if args.query.is_empty() {
        tests = select(&Selection::default())?.1;
        ensure!(
            tests.iter().any(|test| test.test().ask().is_some()),
            "give the words to search for, or write a test with ask"
        );
    }
    let reached = cx.reach(args.server.server.as_deref(), &args.server.words)?;
    let server = reached.server().cloned();
    cx.with_listings(reached, &[ListKind::Tools], |session| {
        let is_complete = cx.is_complete(session, ListKind::Tools)?;
        let (index, mut doc) = (
            Index::of(&model_view(session, server.as_ref())),
            Doc::default(),
        );
        let (document, is_found) = if args.query.is_empty() {
            for_tests(&index, &tests, &mut doc)
        } else {
            let ranking = index.search(&args.query.join(" "));
            search::ranking(&mut doc, &ranking);
            (search::json(&ranking), true)
        };
        if cx.console.format == Format::Json {
            cx.console.print_json(&document)?;
        } else {
            cx.console
                .print(doc.gap().line(Role::Dim, search::CAVEAT))?;
        }
        Ok(Exit::good_if(is_complete && is_found))
    })
    .await
}
