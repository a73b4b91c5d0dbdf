//! Chat completions: Ollama, llama.cpp, gateways, and Gemini's compatible endpoint.

use serde_json::{Value, json};

use super::{
    Conversation, MAX_TOKENS, Message, Shape, ToolCall, Turn, Usage, append, number, text,
};
use crate::protocol::json::pairs;

pub(super) const SHAPE: Shape = Shape {
    path: "chat/completions",
    body,
    take,
    finish,
};

/// What may go back of a streamed message: the API's own members, and those in which services keep their reasoning.
const MESSAGE_MEMBERS: [&str; 6] = [
    "role",
    "content",
    "extra_content",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
];
const CALL_MEMBERS: [&str; 4] = ["id", "type", "function", "extra_content"];

fn body(conversation: &Conversation) -> Value {
    let mut messages = Vec::new();
    if !conversation.system.is_empty() {
        messages.push(json!({ "role": "system", "content": conversation.system }));
    }
    for message in &conversation.messages {
        match message {
            Message::User(words) => messages.push(json!({ "role": "user", "content": words })),
            Message::Model(items) => messages.extend(items.iter().cloned()),
            Message::Results(results) => {
                for result in results {
                    messages.push(json!({ "role": "tool", "tool_call_id": result.id, "content": result.text }));
                }
                // A tool's message holds only text, so its images follow as the user's.
                let images: Vec<Value> = results.iter().flat_map(|result| &result.images).map(|image| json!({ "type": "image_url", "image_url": { "url": image.data_url() } })).collect();
                if !images.is_empty() {
                    messages.push(json!({ "role": "user", "content": images }));
                }
            }
        }
    }
    let mut body = json!({ "messages": messages, "stream_options": { "include_usage": true } });
    if !conversation.tools.is_empty() {
        body["tools"] = conversation.tools.iter().map(|tool| {
            let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema });
            json!({ "type": "function", "function": function })
        }).collect();
    }
    body["max_tokens"] = conversation.max_tokens.unwrap_or(MAX_TOKENS).into();
    body
}

/// Text comes in pieces. What names a thing comes whole, and some services repeat it in every piece.
fn merge(whole: &mut Value, piece: &Value) {
    if !whole.is_object() {
        *whole = json!({});
    }
    for (key, value) in pairs(piece) {
        match (key.as_str(), value) {
            ("index" | "tool_calls", _) | (_, Value::Null) => {}
            ("role" | "id" | "type" | "name", _) if !text(&whole[key]).is_empty() => {}
            (_, Value::String(piece)) => append(&mut whole[key], piece),
            (_, Value::Object(_)) => merge(&mut whole[key], value),
            (_, Value::Array(more)) => match &mut whole[key] {
                Value::Array(items) => items.extend(more.iter().cloned()),
                other => *other = value.clone(),
            },
            _ => whole[key] = value.clone(),
        }
    }
}

/// Until the turn is complete, its items are the message and then each call.
fn take(turn: &mut Turn, event: &Value) {
    if turn.items.is_empty() {
        turn.items
            .push(json!({ "role": "assistant", "content": null }));
    }
    let choice = &event["choices"][0];
    merge(&mut turn.items[0], &choice["delta"]);
    turn.words += text(&choice["delta"]["content"]);
    let refusal = text(&choice["delta"]["refusal"]);
    if !refusal.is_empty() {
        turn.words += refusal;
        turn.end_for("refusal");
    }
    for piece in choice["delta"]["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
    {
        // Some services give every call the same index, so a new id also starts a new call.
        let is_same = |call: &Value| {
            call["index"] == piece["index"]
                && (text(&piece["id"]).is_empty() || call["id"] == piece["id"])
        };
        let place = turn.items[1..]
            .iter()
            .rposition(is_same)
            .unwrap_or_else(|| {
                turn.items
                    .push(json!({ "index": piece["index"], "type": "function" }));
                turn.items.len() - 2
            });
        merge(&mut turn.items[place + 1], piece);
    }
    turn.is_complete |= choice["finish_reason"].is_string();
    turn.end_for(text(&choice["finish_reason"]));
    if event["usage"].is_object() {
        turn.usage = Some(Usage {
            input: number(&event["usage"]["prompt_tokens"]),
            output: number(&event["usage"]["completion_tokens"]),
        });
    }
}

fn keep_only(value: &mut Value, kept: &[&str]) {
    if let Some(members) = value.as_object_mut() {
        members.retain(|key, _| kept.contains(&key.as_str()));
    }
}

fn finish(turn: &mut Turn) {
    let mut calls = turn.items.split_off(1);
    for call in &mut calls {
        turn.calls.push(ToolCall::new(
            &call["id"],
            &call["function"]["name"],
            &call["function"]["arguments"],
        ));
        keep_only(call, &CALL_MEMBERS);
    }
    keep_only(&mut turn.items[0], &MESSAGE_MEMBERS);
    if calls.is_empty() {
        turn.items[0]["content"] = turn.words.as_str().into();
    } else {
        turn.items[0]["tool_calls"] = calls.into();
    }
}
