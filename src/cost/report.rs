//! What a whole server costs: each tool, the instructions and the provider's preamble.

use std::collections::HashMap;
use std::sync::Arc;

use super::Pricing;
use super::definition::{entry_tokens, given_tokens};
use crate::hosts::{Host, Loading, ModelView};
use crate::protocol::Entry;

#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub pricing: Pricing,
    /// In the server's order.
    pub tools: Vec<ToolCost>,
    pub instructions: usize,
    instructions_at_start: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolCost {
    pub tool: Arc<Entry>,
    /// Under its own name, uncut.
    pub tokens: usize,
    /// As the host names and cuts it.
    hosted: usize,
    /// What a host that defers definitions loads of it at first.
    at_start: usize,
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
        let (family, reception) = (pricing.family, pricing.host.map(|host| host.receive(view)));
        let names: HashMap<*const Entry, &str> = reception
            .iter()
            .flat_map(|it| &it.kept)
            .map(|(tool, name)| (Arc::as_ptr(tool), name.as_str()))
            .collect();
        // Some hosts give their model the tools that are meant for an app.
        let for_app = view
            .listed
            .iter()
            .filter(|tool| names.contains_key(&Arc::as_ptr(tool)) && tool.is_for_app_only());
        let tools: Vec<(&Arc<Entry>, Option<&str>)> = view
            .tools
            .iter()
            .chain(for_app)
            .map(|tool| (tool, names.get(&Arc::as_ptr(tool)).copied()))
            .collect();
        let price = |(tool, name): &(&Arc<Entry>, Option<&str>)| {
            let tokens = entry_tokens(&tool.for_one_look(), family);
            let (hosted, at_start) = match (pricing.host, name) {
                (None, _) => (tokens, 0),
                (Some(_), None) => (0, 0),
                (Some(host), Some(name)) => {
                    let hosted = given_tokens(&host.give(tool, name), family);
                    match host.model().loading {
                        Loading::Names if host == Host::ClaudeCode && tool.is_always_loaded() => {
                            (hosted, hosted)
                        }
                        Loading::Names => (hosted, family.count(&format!("{name}\n"))),
                        _ => (hosted, 0),
                    }
                }
            };
            ToolCost {
                tool: (*tool).clone(),
                tokens,
                hosted,
                at_start,
            }
        };
        let instructions = pricing.host.map_or(view.instructions.as_str(), |host| {
            (host.model().instructions)(&view.instructions)
        });
        let loads_nothing = pricing
            .host
            .is_some_and(|host| host.model().loading == Loading::Nothing);
        let at_start = if loads_nothing {
            &format!(
                "{} {}",
                view.name,
                instructions.lines().next().unwrap_or_default()
            )
        } else {
            instructions
        };
        Self {
            pricing,
            tools: in_parallel(&tools, price),
            instructions: family.count(instructions),
            instructions_at_start: family.count(at_start),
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
                .filter(|host| host.model().loading != Loading::Definitions)
                .map(|_| sum(|cost| cost.at_start) + self.instructions_at_start + preamble),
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
