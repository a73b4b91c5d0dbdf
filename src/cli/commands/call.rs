//! `call`, `prompt`, `read` and `send`: one request, followed to its end.

use anyhow::{Context as _, Result, bail};
use clap::Args;
use serde_json::{Map, Value, json};

use crate::app::engine::NotCalled;
use crate::cli::command::Run;
use crate::cli::operands;
use crate::cli::operands::{assignments, json_operand};
use crate::cli::output::{self, Format};
use crate::cli::runner::{Runner, STDERR_LINES};
use crate::cli::shared::{Common, ServerArgs, Shared};
use crate::cli::{Context, Exit, reach};
use crate::cost::result::price;
use crate::protocol::json::Spellings;
use crate::protocol::{CALL_TOOL, ListKind, Request};
use crate::render::result::Style;
use crate::render::{Doc, Role, result, text};
use crate::schema::arguments::{self};
use crate::schema::{Checker, Signature, suggestion};
use crate::session::{self, Outcome, Session};

const ARGUMENTS: &str = "Arguments:
  k=v          the schema decides the type        k:=JSON      a literal
  k=@FILE      the file's text (k=@@x is \"@x\")    a.b=v        nests
  k=1 k=2      a repeated name appends

Examples:
  mcploupe call find_tickets status=open limit=3 -- mcploupe demo --serve
  mcploupe call search --args @query.json --json -s http://localhost:8000/mcp";

/// A tool or a prompt, with its arguments.
#[derive(Args)]
pub struct Named {
    /// The tool's or prompt's name
    pub name: String,
    /// k=v, k:=JSON or k=@FILE
    #[arg(value_name = "ARG")]
    pub assignments: Vec<String>,
    /// All arguments at once; - reads standard input
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    /// Send what the schema rejects
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Named {
    fn reads_stdin(&self) -> bool {
        self.args.as_deref().is_some_and(operands::is_stdin)
            || operands::assigns_stdin(&self.assignments)
    }
}

/// Call a tool, following progress, tasks and requests for input to the end
#[derive(Args)]
#[command(after_help = ARGUMENTS)]
pub struct Call {
    #[command(flatten)]
    pub named: Named,
}

impl Run for Call {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.named.server.common)
    }

    fn reads_stdin(&self) -> bool {
        self.named.reads_stdin()
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        named(cx, &self.named, ListKind::Tools).await
    }
}

/// Get a prompt
#[derive(Args)]
#[command(
    after_help = "Example:\n  mcploupe prompt weekly_triage team=billing -- mcploupe demo --serve"
)]
pub struct Prompt {
    #[command(flatten)]
    pub named: Named,
}

impl Run for Prompt {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.named.server.common)
    }

    fn reads_stdin(&self) -> bool {
        self.named.reads_stdin()
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        named(cx, &self.named, ListKind::Prompts).await
    }
}

/// Read a resource
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe read tickets://teams -- mcploupe demo --serve")]
pub struct Read {
    /// The resource's address
    pub uri: String,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Read {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        read(cx, self).await
    }
}

/// Send any request, unchecked
#[derive(Args)]
#[command(
    after_help = "Example:\n  mcploupe send tools/list '{\"cursor\": \"nonsense\"}' -- node server.js"
)]
pub struct Send {
    /// Such as tools/list
    pub method: String,
    /// The parameters; - reads standard input
    #[arg(value_name = "JSON|@FILE|-")]
    pub params: Option<String>,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Send {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    fn reads_stdin(&self) -> bool {
        self.params.as_deref().is_some_and(operands::is_stdin)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        send(cx, self).await
    }
}

async fn named(cx: &Context<'_>, args: &Named, kind: ListKind) -> Result<Exit> {
    let mut spellings = Spellings::default();
    for (_, value) in args
        .assignments
        .iter()
        .filter_map(|word| word.split_once('='))
    {
        spellings.learn(value);
    }
    let base = match args
        .args
        .as_deref()
        .map(|word| json_operand(word, &mut spellings))
        .transpose()
        .context("--args")?
    {
        None => Map::new(),
        Some(Value::Object(members)) => members,
        Some(_) => bail!("--args takes a JSON object"),
    };
    let given = assignments(&args.assignments)?;
    run(cx, &args.server, &[kind], spellings, |session| {
        reach::answered(session, kind)?;
        let entries = &session.listing(kind).entries;
        let entry = session.listing(kind).find(&args.name);
        if entry.is_none() && !args.force {
            cx.is_complete(session, kind)?;
            let names: Vec<&str> = entries.iter().map(|entry| entry.key.as_str()).collect();
            bail!(
                "no {} is named {}; {}",
                kind.noun(),
                args.name,
                suggestion(&args.name, &names)
            );
        }
        let signature =
            Signature::of(entry.map_or_else(|| json!({}), |entry| entry.input_schema()));
        let arguments = arguments::build(&signature.root, base, &given)?;
        if !args.force {
            for warning in signature.warnings() {
                cx.console.warn(warning);
            }
            let problems: String = signature
                .problems(&arguments)
                .iter()
                .map(|problem| format!("\n  {problem}"))
                .collect();
            if !problems.is_empty() {
                bail!(
                    "{} does not take these arguments; --force sends them anyway{problems}",
                    args.name
                );
            }
        }
        Ok(if kind == ListKind::Tools {
            Request::tool(&args.name, arguments)
        } else {
            Request::prompt(&args.name, arguments)
        })
    })
    .await
}

async fn read(cx: &Context<'_>, args: &Read) -> Result<Exit> {
    run(cx, &args.server, &[], Spellings::default(), |_| {
        Ok(Request::read(&args.uri))
    })
    .await
}

async fn send(cx: &Context<'_>, args: &Send) -> Result<Exit> {
    let mut spellings = Spellings::default();
    let params = args
        .params
        .as_deref()
        .map_or_else(|| Ok(json!({})), |word| json_operand(word, &mut spellings))?;
    // A tool's definition says which of its arguments travel as headers too.
    let lists: &[ListKind] = if args.method == CALL_TOOL {
        &[ListKind::Tools]
    } else {
        &[]
    };
    run(cx, &args.server, lists, spellings, |_| {
        Ok(Request::new(&args.method, params))
    })
    .await
}

async fn run(
    cx: &Context<'_>,
    server: &ServerArgs,
    lists: &[ListKind],
    spellings: Spellings,
    request: impl FnOnce(&Session) -> Result<Request>,
) -> Result<Exit> {
    assignments(&cx.flags.answer).context("--answer")?;
    let mut runner = cx.runner(cx.live(server.server.as_deref(), &server.words)?, lists)?;
    runner.engine.client_mut().spellings = spellings;
    if !lists.is_empty() {
        std::thread::spawn(Checker::warm_up);
    }
    let follow = async |runner: &mut Runner<'_>| {
        let request = request(runner.session())?;
        let call = runner.call(request).await.map_err(refusal_or_failure)?;
        runner.engine.let_go().await;
        call.outcome()
            .map(|outcome| print(cx, outcome))
            .transpose()?;
        Ok(call.id)
    };
    let id = runner.run(follow).await?;
    // Only now is the last of the server's stderr in.
    Ok(conclude(cx, &runner.session().calls[id]))
}

/// A call that could not be sent is a refusal, unless the connection was gone.
fn refusal_or_failure(error: anyhow::Error) -> anyhow::Error {
    match error.downcast() {
        Ok(NotCalled::Ended(failure)) => failure.into(),
        Ok(other) => other.into(),
        Err(error) => error,
    }
}

fn print(cx: &Context<'_>, outcome: &Outcome) -> Result<(), crate::event::Failure> {
    match outcome {
        Outcome::Ok(result) | Outcome::ToolError(result) if cx.console.format == Format::Json => {
            cx.console.print_json_text(result.text())
        }
        Outcome::ProtocolError(error) if cx.console.format == Format::Json => cx
            .console
            .print_json_text(&format!("{{\"error\":{}}}", error.text())),
        Outcome::NoAnswer(failure) if cx.console.format == Format::Json => {
            cx.print_error(&failure.message, Some(failure.cause))
        }
        Outcome::Ok(_) | Outcome::ToolError(_) => {
            let mut doc = Doc::default();
            result::body(
                &mut doc,
                outcome,
                if output::is_read() {
                    Style::Formatted
                } else {
                    Style::AsSent
                },
            );
            cx.console.print(&doc)
        }
        _ => Ok(()),
    }
}

fn conclude(cx: &Context<'_>, call: &session::Call) -> Exit {
    let Some(outcome) = call.outcome() else {
        return Exit::NoAnswer;
    };
    let breaks_schema = call
        .output_check()
        .is_some_and(|check| !check.problems.is_empty());
    let exit = match outcome {
        Outcome::NoAnswer(_) => Exit::NoAnswer,
        outcome => Exit::good_if(matches!(outcome, Outcome::Ok(_)) && !breaks_schema),
    };
    let mut doc = Doc::default();
    // A script that got a good answer is told nothing more.
    if exit != Exit::Good || output::is_read() {
        let cost = call
            .answer()
            .map(|answer| price(answer.value(), cx.setup.pricing));
        let tokens = cost
            .as_ref()
            .map(|cost| format!("  {}", result::price(cost)))
            .unwrap_or_default();
        doc.put(result::role_of(outcome), outcome.label()).line(
            Role::Dim,
            format!("  {}{tokens}", text::duration(call.took(call.started))),
        );
        if matches!(outcome, Outcome::ProtocolError(_) | Outcome::NoAnswer(_)) {
            result::body(&mut doc, outcome, Style::Formatted);
        }
        if let Some(cost) = &cost {
            result::cuts(&mut doc, cost);
        }
        result::advice(&mut doc, call);
    }
    result::output_problems(&mut doc, call);
    if exit != Exit::Good || output::is_read() || cx.flags.log_level.is_some() {
        result::output(&mut doc, call, STDERR_LINES);
    }
    if !doc.is_empty() {
        cx.console.tell(&doc);
    }
    exit
}
