//! `ask`: one conversation between a model and the server.

use anyhow::{Result, anyhow};
use clap::Args;
use serde_json::json;

use crate::app::engine::{Handle, Writes};
use crate::app::work::chat::{
    CallState, Chat, Decision, End, Item, Model, ModelCall, Overseer, spent, unanswered,
};
use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::runner::Runner;
use crate::cli::shared::{Common, ServerArgs, Shared};
use crate::cli::{Context, Exit, reach};
use crate::event::Failure;
use crate::os::desktop;
use crate::protocol::ListKind;
use crate::render::{Doc, Role, chat, text};
use std::num::NonZeroUsize;

/// Let a model use the server, and show what it does
#[derive(Args)]
#[command(
    after_help = "Example:\n  mcploupe ask 'Which tickets are urgent?' --llm ollama:MODEL -- node server.js"
)]
pub struct Ask {
    /// What a user would ask for
    #[arg(value_name = "WORDS")]
    pub request: String,
    #[command(flatten)]
    pub model: ModelCalls,
    #[command(flatten)]
    pub server: ServerArgs,
}

/// What a model may do.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ModelCalls {
    /// Send the model's calls of these tools, although they may write
    #[arg(long, value_name = "GLOB")]
    pub allow: Vec<globset::Glob>,
    /// Send none of the model's calls
    #[arg(long, conflicts_with = "allow")]
    pub dry: bool,
    /// The most turns that the model gets
    #[arg(long, value_name = "N", default_value_t = crate::app::work::chat::TURN_LIMIT)]
    pub turns: NonZeroUsize,
}

impl Run for Ask {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host, Shared::Model];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

/// Prints a conversation as it grows, and asks about the calls that may write.
struct Terminal<'a> {
    cx: &'a Context<'a>,
    is_dry: bool,
    item: usize,
    /// How much of that item is out: bytes of a turn's words, or 1 for a call's first line.
    part: usize,
    /// The tool that needed a yes, when there was nobody to give it.
    unasked: Option<String>,
    unwritten: Option<Failure>,
}

impl Terminal<'_> {
    /// Prints all that will not change any more. `end` is given once nothing will.
    fn print(&mut self, items: &[Item], end: Option<&End>) {
        let mut doc = Doc::default();
        while let Some(item) = items
            .get(self.item)
            .filter(|_| self.cx.console.format != Format::Json)
        {
            match item {
                Item::Request(_) => {}
                Item::Turn {
                    words,
                    usage,
                    estimate,
                } => {
                    let is_whole = end.is_some() || self.item + 1 < items.len();
                    let ready = if is_whole {
                        words.len()
                    } else {
                        words.rfind('\n').map_or(0, |end| end + 1)
                    };
                    for line in words[self.part..ready].lines() {
                        doc.line(Role::Plain, line);
                    }
                    self.part = ready;
                    if !is_whole {
                        break;
                    }
                    doc.line(Role::Dim, chat::tokens(*usage, *estimate));
                }
                Item::Call(call) => {
                    if std::mem::replace(&mut self.part, 1) == 0 {
                        chat::call(&mut doc, call);
                    }
                    if end.is_none()
                        && matches!(call.state, CallState::Undecided | CallState::Running)
                    {
                        break;
                    }
                    chat::answer(&mut doc, call);
                }
            }
            (self.item, self.part) = (self.item + 1, 0);
        }
        if !doc.is_empty() {
            self.unwritten = self.unwritten.take().or(self.cx.console.print(&doc).err());
        }
    }
}

impl Overseer for Terminal<'_> {
    fn see(&mut self, items: &[Item], _: usize) {
        self.print(items, None);
    }

    async fn decide(&mut self, _: &[Item], call: &ModelCall) -> Decision {
        let (tool, console) = (text::inline(&call.tool), &self.cx.console);
        if self.is_dry || self.unwritten.is_some() {
            return Decision::Stop;
        } else if !call.is_held_back {
            return Decision::Send;
        } else if !desktop::can_ask() {
            self.unasked = Some(tool.into_owned());
            return Decision::Stop;
        }
        console.clear_progress();
        console.is_asking.set(true);
        let agrees = desktop::confirm(&format!("{tool} may write. Send the call?")).await;
        console.is_asking.set(false);
        if agrees {
            Decision::Send
        } else {
            Decision::Decline
        }
    }
}

/// The model, and the server with the calls that the flags allow it.
pub(super) fn prepare(
    cx: &Context<'_>,
    flags: &ModelCalls,
    runner: &Runner<'_>,
) -> Result<(Model, Handle)> {
    reach::answered(runner.session(), ListKind::Tools)?;
    let writes = Writes::to(&flags.allow, runner.session()).map_err(|why| anyhow!(why))?;
    let model = Model {
        turn_limit: flags.turns.get(),
        ..Model::new(&cx.setup, &runner.model_view())?
    };
    if let Some(losses) = model.losses() {
        cx.console.warn(losses);
    }
    Ok((model, runner.engine.handle().allowing(writes)))
}

async fn run(cx: &Context<'_>, args: &Ask) -> Result<Exit> {
    let provider = cx.setup.provider()?;
    let mut runner = cx.runner(
        cx.live(args.server.server.as_deref(), &args.server.words)?,
        &[ListKind::Tools],
    )?;
    runner.sampler = Some(provider.clone());
    let mut terminal = Terminal {
        cx,
        is_dry: args.model.dry,
        item: 0,
        part: 0,
        unasked: None,
        unwritten: None,
    };
    let converse = async |runner: &mut Runner<'_>| {
        let (model, server) = prepare(cx, &args.model, runner)?;
        let mut conversation = Chat::new(model, 0);
        let end = runner
            .drive(async {
                anyhow::Ok(
                    conversation
                        .say(&args.request, &server, &mut terminal)
                        .await,
                )
            })
            .await?;
        terminal.print(&conversation.items, Some(&end));
        match (terminal.unwritten.take(), end) {
            (Some(failure), _) | (_, End::Failed(failure)) => Err(failure.into()),
            (None, end) => Ok((conversation.items, end)),
        }
    };
    let (items, end) = runner.run(converse).await?;
    if cx.console.format == Format::Json {
        let (turns, usage) = spent(&items);
        cx.console.print_json(&json!({ "model": provider.model, "finished": end == End::Finished, "turns": turns, "input_tokens": usage.input, "output_tokens": usage.output, "conversation": chat::json(&items) }))?;
    }
    if let Some(tool) = terminal.unasked {
        cx.console.error(format!(
            "{tool} may write, and there is no terminal to ask on; --allow {tool} sends it"
        ));
        return Ok(Exit::Refused);
    }
    if let Some(failure) = unanswered(&items) {
        return Err(failure.into());
    }
    if end == End::TurnLimit {
        let turns = text::plural(args.model.turns.get(), "turn");
        cx.console.error(format!(
            "the model has not finished after {turns}; --turns allows more"
        ));
    }
    Ok(Exit::good_if(end != End::TurnLimit))
}
