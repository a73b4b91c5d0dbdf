//! What the stand-in model does: it loads the server's tools in the host's way, and then makes the recorded calls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::app::serve::understudy::RecordedCall;
use crate::hosts::Given;
use crate::llm::stand_in::{Api, Call, Offered, TOOL_SEARCH};
use crate::protocol::Entry;
use crate::protocol::json::walk;

/// Claude Code loads at most 64 tools in one search.
const BATCH: usize = 48;

pub(super) struct Script {
    server: String,
    /// Each listed tool, and the name that our model of the host gives it.
    listed: Vec<(Arc<Entry>, String)>,
    wanted: VecDeque<RecordedCall>,
    /// None until the first request.
    searches: Option<VecDeque<(&'static str, Value)>>,
    offered: BTreeMap<String, Offered>,
    turns: usize,
    /// The id and the tool of the call whose result comes next.
    awaited: Option<(String, String)>,
    /// Each recorded call's tool, and what the host handed back. Null if it was not offered.
    pub results: Vec<(String, Value)>,
    /// The script has come to its end.
    pub is_done: bool,
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

impl Script {
    pub(super) fn new(
        server: &str,
        listed: Vec<(Arc<Entry>, String)>,
        calls: &[RecordedCall],
    ) -> Self {
        Self {
            server: server.into(),
            listed,
            wanted: calls.iter().cloned().collect(),
            searches: None,
            offered: BTreeMap::new(),
            turns: 0,
            awaited: None,
            results: Vec::new(),
            is_done: false,
        }
    }

    pub(super) fn was_asked(&self) -> bool {
        self.turns > 0
    }

    fn plan_searches(&self, request: &Value) -> VecDeque<(&'static str, Value)> {
        if self.offered.contains_key(TOOL_SEARCH) {
            // The search splits names in its own way, so the query has both of each tool's.
            let names = self
                .listed
                .iter()
                .flat_map(|(tool, expected)| [tool.key.as_str(), expected]);
            let query: Vec<&str> = names.chain([self.server.as_str()]).collect();
            return [(
                TOOL_SEARCH,
                json!({ "query": query.join(" "), "limit": 1000 }),
            )]
            .into();
        }
        let mut names = Vec::new();
        walk("", &request["messages"], &mut |_, value| {
            names.extend(
                value
                    .as_str()
                    .unwrap_or_default()
                    .lines()
                    .filter(|line| line.starts_with("mcp__") && !line.contains(' ')),
            );
        });
        let batches = names
            .chunks(BATCH)
            .filter(|_| self.offered.contains_key("ToolSearch"));
        batches
            .map(|names| {
                (
                    "ToolSearch",
                    json!({ "query": format!("select:{}", names.join(",")), "max_results": BATCH }),
                )
            })
            .collect()
    }

    /// The listed tool that a host has offered under this name. Hosts rewrite names, and two may come out the same.
    fn origin(&self, (tool, _): &Offered) -> Option<&Arc<Entry>> {
        let name = letters(&tool.name);
        let own = name
            .strip_prefix("mcp")
            .unwrap_or(&name)
            .strip_prefix(&letters(&self.server))
            .or(name.strip_prefix(&letters(&self.server)));
        let fit = |(entry, expected): &(Arc<Entry>, String)| {
            let opening: String = entry.description().chars().take(200).collect();
            let is_described = !opening.is_empty() && tool.description.contains(&opening);
            let is_named = *expected == tool.name || own == Some(&letters(&entry.key));
            (
                u8::from(is_described) + u8::from(is_named),
                *expected == tool.name,
                tool.description == entry.description(),
            )
        };
        let is_ours = own.is_some()
            || self
                .listed
                .iter()
                .any(|(_, expected)| *expected == tool.name);
        self.listed
            .iter()
            .rev()
            .filter(|it| is_ours && fit(it).0 > 0)
            .max_by_key(|it| fit(it))
            .map(|(entry, _)| entry)
    }

    /// The server's tools among those that the host has offered, in the server's order.
    pub(super) fn given(&self) -> Vec<Given> {
        let given = |offered: &Offered| {
            let tool = offered.0.clone();
            Some(Given {
                tool: self.origin(offered)?.clone(),
                name: tool.name,
                description: tool.description,
                schema: tool.schema,
                unshown: 0,
            })
        };
        let mut all: Vec<Given> = self.offered.values().filter_map(given).collect();
        all.sort_by_cached_key(|given| {
            self.listed
                .iter()
                .position(|(entry, _)| Arc::ptr_eq(entry, &given.tool))
        });
        all
    }

    fn next_call(&mut self, id: String) -> Option<Call> {
        if let Some((name, arguments)) = self.searches.as_mut()?.pop_front() {
            return Some(Call {
                id,
                name: name.into(),
                arguments,
                namespace: None,
            });
        }
        while let Some(wanted) = self.wanted.pop_front() {
            if let Some((tool, namespace)) = self.offered.values().find(|offered| {
                self.origin(offered)
                    .is_some_and(|entry| entry.key == wanted.tool)
            }) {
                self.awaited = Some((id.clone(), wanted.tool));
                return Some(Call {
                    id,
                    name: tool.name.clone(),
                    arguments: wanted.arguments,
                    namespace: namespace.clone(),
                });
            }
            self.results.push((wanted.tool, Value::Null));
        }
        self.is_done = true;
        None
    }

    pub(super) fn answer(&mut self, api: Api, request: &Value) -> String {
        self.turns += 1;
        let tools = api.tools(request);
        // A request without tools is an errand of the host's own, such as a title.
        if tools.is_empty() {
            return api.answer(request, None);
        }
        self.offered.extend(
            tools
                .into_iter()
                .map(|offered| (offered.0.name.clone(), offered)),
        );
        self.results.extend(
            self.awaited
                .take()
                .map(|(id, tool)| (tool, api.result(request, &id))),
        );
        if self.searches.is_none() {
            self.searches = Some(self.plan_searches(request));
        }
        let call = self.next_call(format!("call_{}", self.turns));
        api.answer(request, call.as_ref())
    }
}
