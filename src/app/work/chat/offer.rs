//! What a host would give a model: the tools, the instructions, and each result.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cost::Pricing;
use crate::cost::definition::Definition;
use crate::cost::result::{Seen, as_seen, price};
use crate::hosts::ModelView;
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
}

impl Offer {
    pub(crate) fn count(&self) -> usize {
        self.tools.len()
    }

    pub(crate) fn of(view: &ModelView, pricing: Pricing) -> Self {
        let cut = |text: &str| pricing.host.map_or(text, |host| host.text(text)).to_owned();
        let instructions = cut(&view.instructions);
        let tokens = pricing.family.preamble() + pricing.family.count(&instructions);
        let mut offer = Self {
            instructions,
            tools: Vec::new(),
            entries: HashMap::new(),
            tokens,
        };
        for entry in view.callable(pricing.host) {
            let mut name = callable_name(&pricing.host.map_or_else(
                || entry.key.clone(),
                |host| host.tool_name(&view.name, &entry.key),
            ));
            if offer.entries.contains_key(&name) {
                name = format!("{name}_{}", offer.tools.len());
            }
            let tool = Tool {
                name,
                description: cut(entry.description()),
                schema: entry.value()["inputSchema"].clone(),
            };
            offer.tokens += Definition {
                name: &tool.name,
                description: &tool.description,
                schema: &tool.schema,
            }
            .tokens(pricing.family);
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
        return (error(id, &outcome.text()), 0);
    };
    // Before a host's cut, which could leave half of a secret.
    let answer = &Json::parse(secrets.given_in_json(answer.text()).into_owned())
        .unwrap_or_else(|_| answer.clone());
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in as_seen(answer.value(), pricing.host) {
        match part {
            Seen::Text(text) => texts.push(text),
            Seen::Image(blob) => images.push(Image {
                mime: blob.mime.to_owned(),
                base64: blob.base64.to_owned(),
            }),
            Seen::Unpriced(blob) => {
                texts.push(format!("[{}, {} bytes]", blob.mime, blob.size()).into());
            }
        }
    }
    let (mut text, cost) = (texts.join("\n"), price(answer.value(), pricing));
    let mut tokens = cost.tokens;
    if let Some((_, kept)) = cost.cuts.first().filter(|_| pricing.host.is_some()) {
        text.truncate(text.floor_char_boundary(*kept));
        text += "\n[truncated]";
        tokens = pricing.family.count(&text);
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
