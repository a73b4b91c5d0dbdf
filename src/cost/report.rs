//! What a whole server costs: each tool, the instructions and the provider's preamble.

use std::sync::Arc;

use super::Pricing;
use super::definition::{Definition, entry_tokens};
use crate::hosts::ModelView;
use crate::protocol::Entry;

#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub pricing: Pricing,
    /// In the server's order.
    pub tools: Vec<ToolCost>,
    pub instructions: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolCost {
    pub tool: Arc<Entry>,
    /// Under its own name, uncut.
    pub tokens: usize,
    /// As the host names and cuts it.
    hosted: usize,
    /// The name alone, which is all that a deferring host loads at first.
    name: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals {
    pub count: usize,
    pub tools: usize,
    /// What the host's prefixes add, less what its cuts remove.
    pub host: isize,
    pub instructions: usize,
    pub preamble: usize,
    pub total: usize,
    /// Where the host defers definitions.
    pub at_start: Option<usize>,
}

impl Totals {
    /// Two servers in one host, which pays the preamble once.
    pub(crate) fn joined(self, other: Self) -> Self {
        let repeated = self.preamble.min(other.preamble);
        Self {
            count: self.count + other.count,
            tools: self.tools + other.tools,
            host: self.host + other.host,
            instructions: self.instructions + other.instructions,
            preamble: self.preamble.max(other.preamble),
            total: self.total + other.total - repeated,
            at_start: self
                .at_start
                .zip(other.at_start)
                .map(|(one, other)| one + other - repeated),
        }
    }
}

impl Report {
    pub(crate) fn new(view: &ModelView, pricing: Pricing) -> Self {
        let ModelView {
            name: server,
            instructions,
            tools,
        } = view;
        let family = pricing.family;
        let price = |tool: &Arc<Entry>| {
            let parsed = tool.for_one_look();
            let tokens = entry_tokens(&parsed, family);
            let Some(host) = pricing.host else {
                return ToolCost {
                    tool: tool.clone(),
                    tokens,
                    hosted: tokens,
                    name: 0,
                };
            };
            let name = host.tool_name(server, &tool.key);
            let hosted = Definition {
                name: &name,
                description: host.text(parsed.description()),
                ..Definition::of(&parsed)
            };
            ToolCost {
                tool: tool.clone(),
                tokens,
                hosted: hosted.tokens(family),
                name: family.count(&format!("{name}\n")),
            }
        };
        let instructions = family.count(
            pricing
                .host
                .map_or(instructions.as_str(), |host| host.text(instructions)),
        );
        Self {
            pricing,
            tools: in_parallel(tools, price),
            instructions,
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        self.totals_of(|_| true)
    }

    /// The totals if only the tools that `keep` accepts were listed.
    pub(crate) fn totals_of(&self, keep: impl Fn(&Entry) -> bool) -> Totals {
        let kept: Vec<&ToolCost> = self.tools.iter().filter(|cost| keep(&cost.tool)).collect();
        let sum = |part: fn(&ToolCost) -> usize| kept.iter().map(|cost| part(cost)).sum::<usize>();
        let (tools, hosted) = (sum(|cost| cost.tokens), sum(|cost| cost.hosted));
        let preamble = if kept.is_empty() {
            0
        } else {
            self.pricing.family.preamble()
        };
        let fixed = self.instructions + preamble;
        Totals {
            count: kept.len(),
            tools,
            host: hosted.cast_signed() - tools.cast_signed(),
            instructions: self.instructions,
            preamble,
            total: hosted + fixed,
            at_start: self
                .pricing
                .host
                .filter(|host| host.profile().defers)
                .map(|_| sum(|cost| cost.name) + fixed),
        }
    }

    pub(crate) fn ranked(&self) -> Vec<&ToolCost> {
        let mut ranked: Vec<&ToolCost> = self.tools.iter().collect();
        ranked.sort_by_key(|cost| std::cmp::Reverse(cost.tokens));
        ranked
    }
}

/// Maps a long listing on two threads; a short one is done before a thread would have started.
pub(crate) fn in_parallel<T: Sync, U: Send>(items: &[T], price: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < 200 {
        return items.iter().map(price).collect();
    }
    let (first, second) = items.split_at(items.len() / 2);
    std::thread::scope(|scope| {
        let later = scope.spawn(|| second.iter().map(&price).collect::<Vec<U>>());
        let mut all: Vec<U> = first.iter().map(&price).collect();
        all.extend(
            later
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        );
        all
    })
}
