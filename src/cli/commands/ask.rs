//! `ask`: one conversation between a model and the server.

use anyhow::{Result, anyhow};
use serde_json::json;

use crate::app::chat::offer::Offer;
use crate::app::chat::{CallState, Chat, End, Item, spent};
use crate::app::live::allow;
use crate::cli::output::Format;
use crate::cli::runner::Runner;
use crate::cli::{Context, Exit, args, reach};
use crate::os::desktop;
use crate::protocol::ListKind;
use crate::render::{Doc, Role, chat, text};
use crate::session::Session;
use crate::session::safety::Safety;

/// Prints a conversation as it grows.
#[derive(Default)]
struct Printer {
    item: usize,
    /// How much of that item is out: bytes of a turn's words, or 1 for a call's first line.
    part: usize,
}

impl Printer {
    fn print(
        &mut self,
        cx: &Context<'_>,
        conversation: &Chat,
    ) -> Result<(), crate::event::Failure> {
        if cx.console.format == Format::Json {
            return Ok(());
        }
        let (mut doc, has_ended) = (Doc::default(), conversation.end().is_some());
        while let Some(item) = conversation.items.get(self.item) {
            match item {
                Item::Request(_) => {}
                Item::Turn {
                    words,
                    usage,
                    estimate,
                } => {
                    let is_whole = has_ended || self.item + 1 < conversation.items.len();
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
                    if !has_ended && matches!(call.state, CallState::Undecided | CallState::Running)
                    {
                        break;
                    }
                    chat::answer(&mut doc, call);
                }
            }
            (self.item, self.part) = (self.item + 1, 0);
        }
        if doc.is_empty() {
            Ok(())
        } else {
            cx.console.print(&doc)
        }
    }
}

pub(super) fn allowed(model: &args::ModelCalls, session: &Session) -> Result<globset::GlobSet> {
    reach::answered(session, ListKind::Tools)?;
    let names: Vec<&str> = session
        .listing(ListKind::Tools)
        .entries
        .iter()
        .map(|tool| tool.key.as_str())
        .collect();
    allow::matcher(&model.allow, &names).map_err(|why| anyhow!(why))
}

async fn converse(
    cx: &Context<'_>,
    args: &args::Ask,
    conversation: &mut Chat,
    runner: &mut Runner<'_>,
) -> Result<bool> {
    let (allowed, mut printer) = (allowed(&args.model, runner.session())?, Printer::default());
    conversation.turn_limit = args.model.turns.get();
    conversation.say(&args.request, &runner.live);
    loop {
        runner
            .until_live(|live| {
                conversation.advance(live);
                printer.print(cx, conversation)?;
                Ok(conversation.end().is_some() || conversation.undecided().is_some())
            })
            .await?;
        let Some(tool) = conversation.undecided().map(|call| call.tool.clone()) else {
            return Ok(true);
        };
        let shown = text::inline(&tool);
        if args.model.dry {
            conversation.stop(&mut runner.live);
        } else if allowed.is_match(&tool) || Safety::of(runner.session()).allows_tool(&tool) {
            conversation.send(&mut runner.live);
        } else if !desktop::can_ask() {
            conversation.stop(&mut runner.live);
            printer.print(cx, conversation)?;
            cx.console.error(format!(
                "{shown} may write, and there is no terminal to ask on; --allow {shown} sends it"
            ));
            return Ok(false);
        } else if cx
            .stoppable(async {
                Ok(desktop::confirm(&format!("{shown} may write. Send the call?")).await)
            })
            .await?
        {
            conversation.send(&mut runner.live);
        } else {
            conversation.refuse("The user declined this call.");
        }
    }
}

pub(crate) async fn run(cx: &Context<'_>, args: &args::Ask) -> Result<Exit> {
    let provider = cx.setup.provider()?;
    let mut runner = cx.runner(
        cx.live(args.server.server.as_deref(), &args.server.words)?,
        &[ListKind::Tools],
    )?;
    runner.sampler = Some(provider.clone());
    let (conversation, was_allowed) = runner
        .run(async |runner| {
            let offer = Offer::of(
                &crate::app::view::model_view(runner.session(), Some(&runner.live.server)),
                cx.setup.pricing,
            );
            let mut conversation = Chat::new(provider.clone(), cx.setup.pricing, offer.into(), 0);
            let was_allowed = converse(cx, args, &mut conversation, runner).await?;
            Ok((conversation, was_allowed))
        })
        .await?;
    let end = match conversation.end() {
        Some(End::Failed(failure)) => return Err(failure.clone().into()),
        end => end.unwrap_or(&End::Stopped),
    };
    if cx.console.format == Format::Json {
        let (turns, usage) = spent(&conversation.items);
        cx.console.print_json(&json!({ "model": provider.model, "finished": *end == End::Finished, "turns": turns, "input_tokens": usage.input, "output_tokens": usage.output, "conversation": chat::json(&conversation.items) }))?;
    }
    if *end == End::TurnLimit {
        cx.console.error(format!(
            "the model has not finished after {}; --turns allows more",
            text::plural(args.model.turns.get(), "turn")
        ));
    }
    Ok(if was_allowed {
        Exit::good_if(*end != End::TurnLimit)
    } else {
        Exit::Refused
    })
}
