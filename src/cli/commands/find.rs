//! `find`: ranks the tools as a host's tool search would.

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::test::Selection;
use super::test::select;
use crate::app::search::{Hit, Index, Ranking, SHOWN};
use crate::app::suite::files::TestRef;
use crate::app::view::model_view;
use crate::cli::command::Run;
use crate::cli::report::Report;
use crate::cli::shared::{Common, ServerArgs};
use crate::cli::{Context, Exit};
use crate::protocol::ListKind;
use crate::render::{Doc, Role, search, text};

/// Rank the tools as a host's tool search would
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe find 'refund an order' -- node server.js")]
pub struct Find {
    /// What to search for [default: each phrasing of each ask test]
    #[arg(value_name = "WORDS")]
    pub query: Vec<String>,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Find {
    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

/// One search, for the words on the command line.
struct Search {
    ranking: Ranking,
    is_complete: bool,
}

impl Report for Search {
    fn text(&self) -> Doc {
        let mut doc = Doc::default();
        search::ranking(&mut doc, &self.ranking);
        doc.gap().line(Role::Dim, search::CAVEAT);
        doc
    }

    fn json(&self) -> Value {
        search::json(&self.ranking)
    }

    fn exit(&self) -> Exit {
        Exit::good_if(self.is_complete)
    }
}

/// A search with one phrasing of an `ask` test.
struct Phrasing<'a> {
    test: &'a str,
    tools: &'a [String],
    is_found: bool,
    best: Option<Hit>,
    ranking: Ranking,
}

struct Phrasings<'a> {
    rows: Vec<Phrasing<'a>>,
    is_complete: bool,
}

fn phrasings<'a>(index: &Index, tests: &'a [TestRef]) -> Vec<Phrasing<'a>> {
    let mut rows = Vec::new();
    for test in tests.iter().map(TestRef::test) {
        let Some(ask) = test.ask().filter(|ask| !ask.tools.is_empty()) else {
            continue;
        };
        for phrasing in &ask.phrasings {
            let mut ranking = index.search(phrasing);
            let (is_found, best) = (
                ranking.surely_shows(&ask.tools),
                ranking.best_of(&ask.tools).cloned(),
            );
            // Every tool for every phrasing would be gigabytes.
            ranking.hits.truncate(search::LISTED);
            ranking.hits.shrink_to_fit();
            rows.push(Phrasing {
                test: &test.name,
                tools: &ask.tools,
                is_found,
                best,
                ranking,
            });
        }
    }
    rows
}

impl Report for Phrasings<'_> {
    fn text(&self) -> Doc {
        let mut doc = Doc::default();
        for rows in self
            .rows
            .chunk_by(|one, other| std::ptr::eq(one.test, other.test))
        {
            doc.line(
                Role::Strong,
                text::inline(&format!("{}: {}", rows[0].test, rows[0].tools.join(" or "))),
            );
            for row in rows {
                let place = row.best.as_ref().map_or("no match".into(), |hit| {
                    format!("rank {}", search::place(hit))
                });
                let (role, sign) = if row.is_found {
                    (Role::Good, "✓")
                } else {
                    (Role::Bad, "✗")
                };
                doc.put(role, format!("  {sign} {place}  "))
                    .line(Role::Plain, text::inline(&row.ranking.query));
                doc.indented(4, |doc| search::unmatched(doc, &row.ranking));
            }
        }
        doc.gap().line(Role::Dim, search::CAVEAT);
        doc
    }

    fn json(&self) -> Value {
        let row = |it: &Phrasing<'_>| {
            let mut row = search::json(&it.ranking);
            row["name"] = it.test.into();
            row["found"] = it.is_found.into();
            row["rank"] = it.best.as_ref().map(|hit| hit.rank).into();
            row
        };
        json!({ "tests": self.rows.iter().map(row).collect::<Value>(), "shown": SHOWN })
    }

    fn exit(&self) -> Exit {
        Exit::good_if(self.is_complete && self.rows.iter().all(|row| row.is_found))
    }
}

async fn run(cx: &Context<'_>, args: &Find) -> Result<Exit> {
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
        let index = Index::of(&model_view(session, server.as_ref()));
        if args.query.is_empty() {
            cx.console.report(&Phrasings {
                rows: phrasings(&index, &tests),
                is_complete,
            })
        } else {
            cx.console.report(&Search {
                ranking: index.search(&args.query.join(" ")),
                is_complete,
            })
        }
    })
    .await
}
