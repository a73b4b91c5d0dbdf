//! The serving end of the three model APIs that hosts speak: where a request has its tools and results, and how to answer it.

use serde_json::{Value, json};

use super::{Tool, text};
use crate::protocol::json::each;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Messages,
    Responses,
    Gemini,
}

/// Codex's tool for finding other tools, which has a kind of call of its own.
pub(crate) const TOOL_SEARCH: &str = "tool_search";
const NAMESPACE_END: &str = "__";

pub(crate) struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// The start of `name`, where the API has that apart.
    pub namespace: Option<String>,
}

/// A tool of a request, and its namespace.
pub(crate) type Offered = (Tool, Option<String>);

fn offered(definition: &Value, schema: &str, namespace: Option<&str>) -> Offered {
    let own = text(definition.get("name").unwrap_or(&definition["type"]));
    let name = namespace.map_or(own.to_owned(), |namespace| {
        format!("{namespace}{NAMESPACE_END}{own}")
    });
    (
        Tool {
            name,
            description: text(&definition["description"]).to_owned(),
            schema: definition[schema].clone(),
        },
        namespace.map(str::to_owned),
    )
}

impl Api {
    pub(crate) fn at(path: &str) -> Option<Self> {
        let ends = [
            ("/messages", Self::Messages),
            ("/responses", Self::Responses),
            (":streamGenerateContent", Self::Gemini),
        ];
        ends.into_iter()
            .find(|(end, _)| path.ends_with(end))
            .map(|(_, api)| api)
    }

    pub(crate) fn tools(self, request: &Value) -> Vec<Offered> {
        let listed = each(&request["tools"]);
        match self {
            Self::Messages => listed
                .map(|tool| offered(tool, "input_schema", None))
                .collect(),
            Self::Gemini => listed
                .flat_map(|group| each(&group["functionDeclarations"]))
                .map(|tool| offered(tool, "parametersJsonSchema", None))
                .collect(),
            // What a search has found stands in the input.
            Self::Responses => {
                let within = |tool: &Value| match tool["tools"].as_array() {
                    Some(members) => members
                        .iter()
                        .map(|member| offered(member, "parameters", tool["name"].as_str()))
                        .collect(),
                    None => vec![offered(tool, "parameters", None)],
                };
                listed
                    .chain(each(&request["input"]).flat_map(|item| each(&item["tools"])))
                    .flat_map(within)
                    .collect()
            }
        }
    }

    /// What the host hands back for a call, and nothing else of the request.
    pub(crate) fn result(self, request: &Value, id: &str) -> Value {
        let found = match self {
            Self::Messages => each(&request["messages"])
                .flat_map(|message| each(&message["content"]))
                .find(|block| block["tool_use_id"] == id)
                .map(|block| &block["content"]),
            Self::Responses => each(&request["input"])
                .find(|item| item["call_id"] == id && item.get("output").is_some())
                .map(|item| &item["output"]),
            Self::Gemini => each(&request["contents"])
                .flat_map(|turn| each(&turn["parts"]))
                .rfind(|part| part.get("functionResponse").is_some())
                .map(|part| &part["functionResponse"]["response"]),
        };
        found.cloned().unwrap_or_default()
    }

    fn message_events(call: Option<&Call>, model: &Value) -> Vec<Value> {
        let (block, delta, stop) = match call {
            Some(call) => (
                json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": call.arguments.to_string() }),
                "tool_use",
            ),
            None => (
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": "That is all." }),
                "end_turn",
            ),
        };
        let (id, usage) = (
            format!("msg_{}", call.map_or("last", |call| &call.id)),
            json!({ "input_tokens": 0, "output_tokens": 1 }),
        );
        vec![
            json!({ "type": "message_start", "message": { "id": id, "type": "message", "role": "assistant", "content": [], "model": model, "usage": usage } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop, "stop_sequence": null }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ]
    }

    fn response_events(call: Option<&Call>) -> Vec<Value> {
        let item = match call {
            None => {
                json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "That is all." }] })
            }
            Some(call) if call.name == TOOL_SEARCH => {
                json!({ "type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": call.arguments })
            }
            Some(call) => {
                let own = call
                    .namespace
                    .as_ref()
                    .map_or(call.name.as_str(), |namespace| {
                        &call.name[namespace.len() + NAMESPACE_END.len()..]
                    });
                json!({ "type": "function_call", "call_id": call.id, "name": own, "namespace": call.namespace, "arguments": call.arguments.to_string() })
            }
        };
        let response = json!({ "id": "response", "usage": { "input_tokens": 0, "output_tokens": 1, "total_tokens": 1 } });
        vec![
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": response }),
        ]
    }

    /// A stream of events that makes the call, or else ends the turn.
    pub(crate) fn answer(self, request: &Value, call: Option<&Call>) -> String {
        let events = match self {
            Self::Messages => Self::message_events(call, &request["model"]),
            Self::Responses => Self::response_events(call),
            Self::Gemini => {
                let part = call.map_or(json!({ "text": "That is all." }), |call| json!({ "functionCall": { "id": call.id, "name": call.name, "args": call.arguments } }));
                vec![
                    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] }),
                ]
            }
        };
        let written = |event: Value| {
            format!(
                "{}data: {event}\n\n",
                event["type"]
                    .as_str()
                    .map(|kind| format!("event: {kind}\n"))
                    .unwrap_or_default()
            )
        };
        events.into_iter().map(written).collect()
    }
}
