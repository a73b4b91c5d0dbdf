//! Answers a server's question from `--answer`, or else from the terminal.

use anyhow::Result;
use serde_json::{Map, Value};

use super::Context;
use super::operands;
use crate::app::engine::Engine;
use crate::app::engine::answers::{self, Asked};
use crate::client::Refusal;
use crate::event::{Cause, Failure};
use crate::os::desktop;
use crate::protocol::json::plain;
use crate::protocol::text::quotation;
use crate::render::{definition, result, text};
use crate::schema::arguments::{self, Assignment};
use crate::schema::{Checker, Field};
use crate::session::Question;

enum Reply {
    Accept(Value),
    Refuse(Refusal),
    /// There is nobody to ask.
    Nobody(Failure),
}

/// The connection runs on while the user thinks, and the server may withdraw its question.
pub(super) async fn answer(cx: &Context<'_>, live: &mut Engine, question: &Question) -> Result<()> {
    let withdrawn = async {
        while live.client().unanswered(question.id).is_some() {
            live.step().await;
        }
    };
    let reply = tokio::select! {
        biased;
        reply = reply_to(cx, question) => reply?,
        () = withdrawn => {
            cx.console.note("\nThe server no longer waits for the answer.");
            return Ok(());
        }
    };
    match reply {
        Reply::Accept(values) => live
            .client_mut()
            .answer(question.id, answers::accepting(question, values)),
        Reply::Refuse(refusal) => live.client_mut().decline(question.id, refusal),
        Reply::Nobody(why) => {
            match question.call {
                Some(call) => live.client_mut().abandon(call, why),
                None => cx.console.warn(why.message),
            }
            live.client_mut().decline(question.id, Refusal::Cancel);
        }
    }
    Ok(())
}

/// Hands a sampling request to the model, if the user agrees. False leaves the question to the user.
pub(super) async fn sample(
    cx: &Context<'_>,
    live: &mut Engine,
    question: &Question,
    provider: &crate::llm::provider::Provider,
) -> Result<bool, Failure> {
    if !matches!(answers::asked(question), Asked::Sample) || !desktop::can_ask() {
        return Ok(false);
    }
    cx.console.tell(&result::question(question));
    if !desktop::confirm(&format!("Hand it to {}?", provider.model)).await {
        return Ok(false);
    }
    let Ok(sampling) = crate::app::work::chat::sampling::Sampling::of(provider, question)
        .inspect_err(|why| cx.console.warn(why))
    else {
        return Ok(false);
    };
    let server = live.handle();
    live.drive(sampling.run(&server)).await?;
    live.serve();
    Ok(true)
}

async fn reply_to(cx: &Context<'_>, question: &Question) -> Result<Reply> {
    let schema = answers::schema_of(question);
    let (root, checker) = (Field::root(schema.clone()), Checker::new(&schema));
    let action = cx
        .flags
        .answer
        .iter()
        .rev()
        .find_map(|word| word.strip_prefix("action="))
        .filter(|_| !root.lists("action"));
    match action {
        Some("decline") => return Ok(Reply::Refuse(Refusal::Decline)),
        Some("cancel") => return Ok(Reply::Refuse(Refusal::Cancel)),
        _ => {}
    }
    // One list serves every round, so each question takes the answers that are its own.
    let own: Vec<Assignment> = operands::assignments(&cx.flags.answer)?
        .into_iter()
        .filter(|it| root.lists(&it.name))
        .collect();
    let defaults = root
        .names()
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), root.member(name)?.default()?.clone())));
    let mut values = arguments::build(
        &root,
        defaults.filter(|(_, value)| !value.is_null()).collect(),
        &own,
    )?;
    let problems = checker.problems(&values);
    let is_answered = problems.is_empty() && (!own.is_empty() || action == Some("accept"));
    if !is_answered || matches!(answers::asked(question), Asked::Visit(_)) {
        cx.console.tell(&result::question(question));
    }
    if !is_answered && !desktop::can_ask() {
        let what = problems
            .first()
            .map_or("pass --answer action=accept".into(), |it| {
                format!("{it}; pass --answer {}=VALUE", it.path.join("."))
            });
        let strays: Vec<&str> = cx
            .flags
            .answer
            .iter()
            .filter_map(|word| word.split([':', '=']).next())
            .filter(|name| !root.lists(name))
            .collect();
        let what = if strays.is_empty() {
            what
        } else {
            format!("{what} (it does not ask for {})", strays.join(" or "))
        };
        let message = quotation(
            question.params.value()["message"]
                .as_str()
                .unwrap_or(&question.method),
            120,
        );
        let why = Failure::new(
            Cause::Cancelled,
            format!("the server asks \"{message}\", and there is no terminal to ask on: {what}"),
        );
        return Ok(Reply::Nobody(why));
    }
    Ok(
        match if is_answered {
            Ok(true)
        } else {
            ask(cx, question, &root, &checker, &mut values).await
        } {
            Ok(true) => Reply::Accept(values),
            Ok(false) => Reply::Refuse(Refusal::Decline),
            Err(_) => Reply::Refuse(Refusal::Cancel),
        },
    )
}

/// True if the user accepts. The end of input cancels.
async fn ask(
    cx: &Context<'_>,
    question: &Question,
    root: &Field,
    checker: &Checker,
    values: &mut Value,
) -> Result<bool> {
    if let Asked::Visit(address) = answers::asked(question) {
        let agrees = desktop::confirm("Open it in your browser?").await;
        if agrees {
            desktop::browse(address).inspect_err(|error| cx.console.warn(error.to_string()))?;
        }
        return Ok(agrees);
    }
    for (name, field) in root
        .names()
        .into_iter()
        .filter_map(|name| Some((name, root.member(name)?)))
    {
        cx.console.note(
            format!(
                "{} {} {}",
                field.description(),
                field.label(),
                definition::constraints(&field)
            )
            .trim(),
        );
        loop {
            let known = values
                .get(name)
                .map(|value| format!(" [{}]", plain(value)))
                .unwrap_or_default();
            let line = desktop::ask(&text::inline(&format!("{name}{known}: "))).await?;
            if !line.is_empty() {
                let base: Map<String, Value> = values.as_object().cloned().unwrap_or_default();
                *values = arguments::build(root, base, &[Assignment::text(name, line)])?;
            }
            match checker
                .problems(values)
                .iter()
                .find(|problem| problem.path.first().is_some_and(|first| first == name))
            {
                Some(problem) => cx.console.error(problem.to_string()),
                None => break,
            }
        }
    }
    Ok(matches!(
        desktop::ask("Send this answer? [Y/n] ")
            .await?
            .trim()
            .to_lowercase()
            .as_str(),
        "" | "y" | "yes"
    ))
}
