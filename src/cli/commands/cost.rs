//! `cost`: one server's bill, or every configured server's side by side.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::app::view::model_view;
use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::reach::Reached;
use crate::cli::report;
use crate::cli::shared::{Common, Shared, Subject};
use crate::cli::{Context, Exit};
use crate::config::project;
use crate::cost::Pricing;
use crate::cost::report::{Report, Totals};
use crate::cost::savings::{Saving, savings};
use crate::llm::count::Counter;
use crate::protocol::Entry;
use crate::protocol::ListKind;
use crate::render::text::{self, count};
use crate::render::{Doc, Role, cost};

/// Show where the tokens go, and what can be saved
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe cost --budget 5000 --markdown -- node server.js\n  mcploupe cost --all --host claude-code"
)]
pub struct Cost {
    /// Exit 1 if the total is above this
    #[arg(long, value_name = "TOKENS", value_parser = crate::cost::token_count)]
    pub budget: Option<usize>,
    /// Price the server as if it did not list these tools
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub omit: Vec<globset::Glob>,
    /// Write Markdown fit for a pull request
    #[arg(long, conflicts_with_all = ["json", "all"])]
    pub markdown: bool,
    /// Price every configured server, after asking
    #[arg(long, conflicts_with_all = ["target", "server", "words", "exact"])]
    pub all: bool,
    /// Send the definitions to the provider's count-tokens API, with the key in the environment
    #[arg(long)]
    pub exact: bool,
    /// The provider's name for the model to count for
    #[arg(long, value_name = "ID", requires = "exact")]
    pub exact_model: Option<String>,
    /// Ask a gateway instead of the provider, with the key in MCPLOUPE_EXACT_KEY
    #[arg(long, value_name = "URL", requires = "exact")]
    pub exact_url: Option<url::Url>,
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Cost {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    fn format(&self) -> Option<Format> {
        self.markdown.then_some(Format::Markdown)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

struct Priced {
    name: String,
    report: Report,
    instructions: String,
    is_complete: bool,
}

impl Priced {
    fn tools(&self) -> Vec<Arc<Entry>> {
        self.report
            .tools
            .iter()
            .map(|cost| cost.tool.clone())
            .collect()
    }

    /// The preamble is paid once, however many servers there are.
    fn without_preamble(&self) -> usize {
        let totals = self.report.totals();
        totals.total - totals.preamble
    }
}

struct Bill {
    server: Priced,
    savings: Vec<Saving>,
    /// A provider's model, and its count.
    exact: Option<(String, usize)>,
    is_over_budget: bool,
}

impl Bill {
    fn exact_reading(&self) -> Option<String> {
        let ((model, tokens), totals) = (self.exact.as_ref()?, self.server.report.totals());
        Some(format!(
            "{model} counts {} tokens for the definitions and the preamble; the estimate was {}.",
            count(*tokens),
            count(totals.tools + totals.preamble)
        ))
    }
}

impl report::Report for Bill {
    fn text(&self) -> Doc {
        let mut doc = cost::report(&self.server.report, &self.savings);
        if let Some(line) = self.exact_reading() {
            doc.heading("Exact").line(Role::Plain, line);
        }
        doc
    }

    fn json(&self) -> Value {
        let mut document = cost::json(&self.server.report, &self.savings);
        document["exact"] = json!(
            self.exact
                .as_ref()
                .map(|(model, tokens)| json!({ "model": model, "tokens": tokens }))
        );
        document
    }

    fn markdown(&self) -> String {
        let reading = self
            .exact_reading()
            .map(|line| format!("\n{}\n", crate::render::text::for_markdown(&line)));
        cost::markdown(&self.server.name, &self.server.report, &self.savings)
            + &reading.unwrap_or_default()
    }

    fn exit(&self) -> Exit {
        Exit::good_if(self.server.is_complete && !self.is_over_budget)
    }
}

/// Every configured server's bill, the dearest first.
struct Bills {
    servers: Vec<Priced>,
    failed: Vec<Value>,
    totals: Totals,
    pricing: Pricing,
    is_over_budget: bool,
}

fn ranking(servers: &[Priced]) -> Vec<(&str, usize)> {
    servers
        .iter()
        .map(|server| (server.name.as_str(), server.without_preamble()))
        .collect()
}

impl report::Report for Bills {
    fn text(&self) -> Doc {
        let mut doc = Doc::default();
        cost::ranking(&mut doc, &ranking(&self.servers));
        cost::totals(doc.gap(), &self.totals, self.pricing);
        doc
    }

    fn json(&self) -> Value {
        let server = |it: &Priced| {
            let mut document = cost::json(
                &it.report,
                &savings(&it.tools(), &it.instructions, self.pricing.family),
            );
            document["name"] = it.name.as_str().into();
            document
        };
        json!({
            "model": self.pricing.family.name(),
            "total": self.totals.total,
            "tools_total": self.totals.tools,
            "servers": self.servers.iter().map(server).collect::<Value>(),
            "failed": self.failed,
        })
    }

    fn exit(&self) -> Exit {
        let is_good = !self.is_over_budget && self.servers.iter().all(|server| server.is_complete);
        if is_good && !self.failed.is_empty() {
            Exit::NoAnswer
        } else {
            Exit::good_if(is_good)
        }
    }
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
        view.omit(|tool| omitted.is_match(&tool.key));
        Ok(Priced {
            report: Report::new(&view, cx.setup.pricing),
            name: view.name,
            instructions: view.instructions,
            is_complete,
        })
    })
    .await
}

/// Says by how much a total is over the budget, if it is. `largest` is ranked.
fn tell_excess(cx: &Context<'_>, budget: Option<usize>, total: usize, largest: &[(&str, usize)]) {
    let Some(budget) = budget.filter(|budget| total > *budget) else {
        return;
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
}

async fn run(cx: &Context<'_>, args: &Cost) -> Result<Exit> {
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
    let server = price(
        cx,
        args,
        cx.reach(args.subject.named(), &args.subject.server.words)?,
    )
    .await?;
    let (tools, totals) = (server.tools(), server.report.totals());
    let exact = match &counter {
        Some(counter) => Some(
            cx.stoppable(async { Ok(counter.count(&tools).await?) })
                .await?,
        ),
        None => None,
    };
    let total = exact.as_ref().map_or(totals.total, |(_, tokens)| {
        (tokens + totals.instructions).saturating_add_signed(totals.host)
    });
    let savings = savings(&tools, &server.instructions, family);
    let bill = Bill {
        server,
        savings,
        exact,
        is_over_budget: budget.is_some_and(|budget| total > budget),
    };
    let exit = cx.console.report(&bill)?;
    let ranked = bill.server.report.ranked();
    let largest: Vec<(&str, usize)> = ranked
        .iter()
        .map(|cost| (cost.tool.key.as_str(), cost.tokens))
        .collect();
    tell_excess(cx, budget, total, &largest);
    Ok(exit)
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
    priced.sort_by_key(|server| std::cmp::Reverse(server.without_preamble()));
    let totals = priced
        .iter()
        .map(|server| server.report.totals())
        .reduce(Totals::joined)
        .unwrap_or_default();
    let is_over_budget = args.budget.is_some_and(|budget| totals.total > budget);
    let bills = Bills {
        servers: priced,
        failed,
        totals,
        pricing: cx.setup.pricing,
        is_over_budget,
    };
    let exit = cx.console.report(&bills)?;
    tell_excess(
        cx,
        args.budget,
        bills.totals.total,
        &ranking(&bills.servers),
    );
    Ok(exit)
}
