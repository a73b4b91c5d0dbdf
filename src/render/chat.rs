//! A conversation with a model.

use serde_json::{Value, json};

use super::text::{self, count};
use super::{Doc, Role, result};
use crate::app::work::chat::{CallState, End, Item, ModelCall};
use crate::llm::Usage;
use crate::protocol::text::quotation;
use crate::session::Outcome;

pub(crate) const NO_MODEL: &str = "No model is set. Pass --llm, or set llm in your settings.\nFree and local: install Ollama, pull a model, and pass --llm ollama:MODEL.\nWith your key: --llm anthropic:MODEL, openai:MODEL or gemini:MODEL.";
const RESULT_LETTERS: usize = 300;

pub(crate) fn tokens(usage: Option<Usage>, estimate: usize) -> String {
    match usage {
        Some(usage) => format!(
            "{} tokens in (our estimate ~{}), {} out",
            count(usage.input),
            count(estimate),
            count(usage.output)
        ),
        None => format!("~{} tokens in, by our estimate", count(estimate)),
    }
}

pub(crate) fn call(doc: &mut Doc, call: &ModelCall) {
    doc.put(Role::Accent, "→ ")
        .hang()
        .put(Role::Key, text::inline(&call.tool))
        .line(Role::Plain, format!(" {}", call.arguments));
}

pub(crate) fn answer(doc: &mut Doc, call: &ModelCall) {
    doc.put(Role::Plain, "  ").hang();
    match &call.state {
        CallState::Undecided => doc.line(Role::Dim, "not sent"),
        CallState::Running => doc.line(Role::Dim, "sent"),
        CallState::Refused(why) => doc.line(Role::Warn, text::inline(&format!("not sent: {why}"))),
        CallState::Answered(outcome) => {
            let said = if let Outcome::NoAnswer(failure) = outcome {
                failure.message.clone()
            } else {
                outcome.text()
            };
            let shown = quotation(&said, RESULT_LETTERS);
            doc.put(result::role_of(outcome), outcome.label()).line(
                Role::Dim,
                format!(
                    "  {}",
                    shown.split_whitespace().collect::<Vec<_>>().join(" ")
                ),
            )
        }
    };
}

pub(crate) fn items(doc: &mut Doc, items: &[Item]) {
    for item in items {
        match item {
            Item::Request(words) => {
                _ = doc
                    .gap()
                    .put(Role::Accent, "› ")
                    .hang()
                    .line(Role::Strong, words);
            }
            Item::Turn {
                words,
                usage,
                estimate,
            } => {
                if !words.trim().is_empty() {
                    doc.line(Role::Plain, words.trim());
                }
                doc.line(Role::Dim, tokens(*usage, *estimate));
            }
            Item::Call(made) => {
                call(doc, made);
                answer(doc, made);
            }
        }
    }
}

pub(crate) fn ending(end: &End) -> (Role, String) {
    match end {
        End::Finished => (Role::Good, "finished".into()),
        End::TurnLimit => (Role::Warn, "stopped at the limit on turns".into()),
        End::Stopped => (Role::Warn, "stopped".into()),
        End::Failed(failure) => (Role::Bad, failure.message.clone()),
    }
}

pub(crate) fn json(items: &[Item]) -> Value {
    let item = |item: &Item| match item {
        Item::Request(words) => json!({ "type": "request", "text": words }),
        Item::Turn {
            words,
            usage,
            estimate,
        } => {
            json!({ "type": "turn", "text": words, "input_tokens": usage.map(|it| it.input), "output_tokens": usage.map(|it| it.output), "estimated_input_tokens": estimate })
        }
        Item::Call(call) => {
            let result = if let CallState::Answered(outcome) = &call.state {
                outcome.json().map(crate::protocol::Json::value)
            } else {
                None
            };
            json!({ "type": "call", "tool": call.tool, "arguments": call.arguments, "sent": call.sent.is_some(), "result": result })
        }
    };
    items.iter().map(item).collect()
}
