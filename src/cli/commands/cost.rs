//! `cost`: one server's bill, or every configured server's side by side.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use crate::app::view::model_view;
use crate::cli::args::Cost;
use crate::cli::output::Format;
use crate::cli::reach::Reached;
use crate::cli::{Context, Exit};
use crate::config::project;
use crate::cost::report::Report;
use crate::cost::savings::savings;
use crate::llm::count::Counter;
use crate::protocol::ListKind;
use crate::render::text::{self, count};
use crate::render::{Doc, Role, cost};

struct Priced {
    name: String,
    report: Report,
    instructions: String,
    is_complete: bool,
}

async fn price(cx: &Context<'_>, args: &Cost, reached: Reached) -> Result<Priced> {
    let omitted = globset::GlobSet::new(&args.omit)?;
    let server = reached.server().cloned();
    cx.with_listings(reached, &[ListKind::Tools], |session| {
        let is_complete = cx.is_complete(session, ListKind::Tools)?;
        let mut view = model_view(session, server.as_ref());
        for glob in args.omit.iter().filter(|_| !args.all) {
            let matcher = glob.compile_matcher();
            if !view.tools.iter().any(|tool| matcher.is_match(&tool.key)) {
                cx.console.warn(format!("--omit {glob} matches no tool"));
            }
        }
        view.tools.retain(|tool| !omitted.is_match(&tool.key));
        Ok(Priced {
            report: Report::new(&view, cx.setup.pricing),
            name: view.name,
            instructions: view.instructions,
            is_complete,
        })
    })
    .await
}

/// `largest` is ranked.
fn is_within_budget(
    cx: &Context<'_>,
    budget: Option<usize>,
    total: usize,
    largest: &[(&str, usize)],
) -> bool {
    let Some(budget) = budget.filter(|budget| total > *budget) else {
        return true;
    };
    let named: Vec<String> = largest
        .iter()
        .take(3)
        .map(|(name, tokens)| format!("{name} ({})", count(*tokens)))
        .collect();
    cx.console.error(format!(
        "{} is {} over the budget of {}; the largest are {}",
        text::tokens(total),
        count(total - budget),
        count(budget),
        named.join(", ")
    ));
    false
}

pub(crate) async fn run(cx: &Context<'_>, args: &Cost) -> Result<Exit> {
    if args.all {
        return all(cx, args).await;
    }
    let (family, budget) = (
        cx.setup.pricing.family,
        args.budget.or(project::find()?.value.cost.budget),
    );
    let counter = args
        .exact
        .then(|| {
            Counter::new(
                family,
                args.exact_model.clone(),
                args.exact_url.as_ref(),
                &cx.setup.secrets,
            )
        })
        .transpose()?;
    let Priced {
        name,
        report,
        instructions,
        is_complete,
    } = price(
        cx,
        args,
        cx.reach(args.subject.named(), &args.subject.server.words)?,
    )
    .await?;
    let tools: Vec<_> = report.tools.iter().map(|cost| cost.tool.clone()).collect();
    let (totals, savings) = (report.totals(), savings(&tools, &instructions, family));
    let exact = match &counter {
        Some(counter) => Some(
            cx.stoppable(async { Ok(counter.count(&tools).await?) })
                .await?,
        ),
        None => None,
    };
    let exact = exact.as_ref().map(|(model, tokens)| (model, *tokens));
    let reading = exact.map(|(model, tokens)| {
        format!(
            "{model} counts {} tokens for the definitions and the preamble; the estimate was {}.",
            count(tokens),
            count(totals.tools + totals.preamble)
        )
    });
    if cx.console.format == Format::Json {
        let mut document = cost::json(&report, &savings);
        document["exact"] =
            json!(exact.map(|(model, tokens)| json!({ "model": model, "tokens": tokens })));
        cx.console.print_json(&document)?;
    } else if cx.console.format == Format::Markdown {
        let reading = reading
            .map(|line| format!("\n{}\n", cost::escaped(&line)))
            .unwrap_or_default();
        cx.console
            .write(|out| write!(out, "{}{reading}", cost::markdown(&name, &report, &savings)))?;
    } else {
        let mut doc = cost::report(&report, &savings);
        reading.map(|line| doc.heading("Exact").line(Role::Plain, line));
        cx.console.print(&doc)?;
    }
    let total = exact.map_or(totals.total, |(_, tokens)| {
        (tokens + totals.instructions).saturating_add_signed(totals.host)
    });
    let largest: Vec<(&str, usize)> = report
        .ranked()
        .iter()
        .map(|cost| (cost.tool.key.as_str(), cost.tokens))
        .collect();
    Ok(Exit::good_if(
        is_within_budget(cx, budget, total, &largest) && is_complete,
    ))
}

async fn all(cx: &Context<'_>, args: &Cost) -> Result<Exit> {
    let (mut priced, mut failed) = (Vec::new(), Vec::new());
    for entry in cx
        .all_servers()
        .await?
        .into_iter()
        .take_while(|_| cx.stop.code().is_none())
    {
        match async { price(cx, args, Reached::Live(cx.configured(&entry)?.into())).await }.await {
            Ok(server) => priced.push(server),
            Err(error) => failed.push(cx.skip(&entry.name, &error)),
        }
    }
    // The preamble is paid once, however many servers there are.
    let own = |server: &Priced| server.report.totals().total - server.report.totals().preamble;
    priced.sort_by_key(|server| std::cmp::Reverse(own(server)));
    let (pricing, rows): (_, Vec<(&str, usize)>) = (
        cx.setup.pricing,
        priced
            .iter()
            .map(|server| (server.name.as_str(), own(server)))
            .collect(),
    );
    let totals = priced
        .iter()
        .map(|server| server.report.totals())
        .reduce(crate::cost::report::Totals::joined)
        .unwrap_or_default();
    if cx.console.format == Format::Json {
        let server = |it: &Priced| {
            let tools: Vec<_> = it
                .report
                .tools
                .iter()
                .map(|cost| cost.tool.clone())
                .collect();
            let mut document = cost::json(
                &it.report,
                &savings(&tools, &it.instructions, pricing.family),
            );
            document["name"] = it.name.as_str().into();
            document
        };
        let servers: Value = priced.iter().map(server).collect();
        cx.console.print_json(&json!({ "model": pricing.family.name(), "total": totals.total, "tools_total": totals.tools, "servers": servers, "failed": failed }))?;
    } else {
        let mut doc = Doc::default();
        cost::ranking(&mut doc, &rows);
        cost::totals(doc.gap(), &totals, pricing);
        cx.console.print(&doc)?;
    }
    let is_good = is_within_budget(cx, args.budget, totals.total, &rows)
        && priced.iter().all(|server| server.is_complete);
    Ok(if is_good && !failed.is_empty() {
        Exit::NoAnswer
    } else {
        Exit::good_if(is_good)
    })
}
