//! What a host would give a model: the tools, the instructions, and each result.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cost::definition::Definition;
use crate::cost::result::{Seen, as_seen, price};
use crate::cost::{Family, Pricing};
use crate::hosts::{Given, ModelView};
use crate::llm::{Image, Tool, ToolResult, callable_name};
use crate::protocol::{Entry, Json};
use crate::secrets::Secrets;
use crate::session::Outcome;

pub(crate) struct Offer {
    pub(super) instructions: String,
    pub(super) tools: Vec<Tool>,
    /// By the name that the model knows.
    pub(super) entries: HashMap<String, Arc<Entry>>,
    /// Our estimate for the tools and the instructions.
    pub tokens: usize,
    /// The same, in the shortest form that any provider gives its model.
    pub(super) fewest_tokens: usize,
}

impl Offer {
    pub(crate) fn count(&self) -> usize {
        self.tools.len()
    }

    pub(crate) fn of(view: &ModelView, pricing: Pricing) -> Self {
        let instructions = pricing
            .host
            .map_or(view.instructions.as_str(), |host| {
                (host.model().instructions)(&view.instructions)
            })
            .to_owned();
        let as_listed = |tool: &Arc<Entry>| Given {
            tool: tool.clone(),
            name: tool.key.clone(),
            description: tool.description().to_owned(),
            schema: tool.value()["inputSchema"].clone(),
            unshown: 0,
        };
        let given: Vec<Given> = match pricing.host {
            Some(host) => host
                .receive(view)
                .given()
                .take(host.model().tool_limit)
                .collect(),
            None => view
                .tools
                .iter()
                .filter(|tool| tool.problem.is_none())
                .map(as_listed)
                .collect(),
        };
        let tokens = pricing.family.preamble() + pricing.family.count(&instructions);
        let mut offer = Self {
            fewest_tokens: Family::Gpt.count(&instructions),
            instructions,
            tools: Vec::new(),
            entries: HashMap::new(),
            tokens,
        };
        for Given {
            tool: entry,
            name,
            description,
            schema,
            ..
        } in given
        {
            let mut name = callable_name(&name);
            if offer.entries.contains_key(&name) {
                name = format!("{name}_{}", offer.tools.len());
            }
            let tool = Tool {
                name,
                description,
                schema,
            };
            let definition = Definition {
                name: &tool.name,
                description: &tool.description,
                schema: &tool.schema,
            };
            offer.tokens += definition.tokens(pricing.family);
            offer.fewest_tokens += definition
                .tokens(Family::Gpt)
                .min(definition.tokens(Family::Gemini));
            offer.entries.insert(tool.name.clone(), entry.clone());
            offer.tools.push(tool);
        }
        offer
    }
}

pub(super) fn error(id: &str, text: &str) -> ToolResult {
    ToolResult {
        id: id.to_owned(),
        text: text.to_owned(),
        images: Vec::new(),
        is_error: true,
    }
}

/// The result, and our estimate of its tokens.
pub(super) fn result(
    id: &str,
    outcome: &Outcome,
    pricing: Pricing,
    secrets: &Secrets,
) -> (ToolResult, usize) {
    let Some(answer) = outcome.json() else {
        let why = if let Outcome::NoAnswer(failure) = outcome {
            failure.message.clone()
        } else {
            outcome.label()
        };
        return (error(id, &format!("The tool gave no answer: {why}")), 0);
    };
    // Before a host's cut, which could leave half of a secret.
    let answer = &Json::parse(secrets.given_in_json(answer.text()).into_owned())
        .unwrap_or_else(|_| answer.clone());
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in as_seen(answer.value(), pricing.host) {
        match part {
            Seen::Text(text) => texts.push(text),
            Seen::Image(blob) if Image::KINDS.contains(&blob.mime) && !blob.base64.is_empty() => {
                images.push(Image {
                    mime: blob.mime.to_owned(),
                    base64: blob.base64.to_owned(),
                });
            }
            Seen::Image(blob) | Seen::Unpriced(blob) => {
                texts.push(format!("[{}, {} bytes]", blob.mime, blob.size()).into());
            }
        }
    }
    let (mut text, mut tokens) = (texts.join("\n"), price(answer.value(), pricing).tokens);
    if let Some((host, cut)) = pricing
        .host
        .and_then(|host| Some((host, (host.model().cut)(&text, texts.len())?)))
    {
        text = cut.apply(&text, host.title());
        tokens = pricing.family.count(&text);
    }
    // The APIs refuse a blank result.
    if text.trim().is_empty() {
        text = "(no text)".into();
    }
    (
        ToolResult {
            id: id.to_owned(),
            text,
            images,
            is_error: !matches!(outcome, Outcome::Ok(_)),
        },
        tokens,
    )
}
