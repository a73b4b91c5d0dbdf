//! Anthropic's messages.

use serde_json::{Value, json};

use super::{
    Conversation, MAX_TOKENS, Message, Shape, ToolCall, ToolResult, Turn, append, number, text,
};

pub(super) const SHAPE: Shape = Shape {
    path: "messages",
    body,
    take,
    finish,
};

fn result_block(result: &ToolResult) -> Value {
    let mut content = vec![json!({ "type": "text", "text": result.text })];
    for image in &result.images {
        content.push(json!({ "type": "image", "source": { "type": "base64", "media_type": image.mime, "data": image.base64 } }));
    }
    json!({ "type": "tool_result", "tool_use_id": result.id, "content": content, "is_error": result.is_error })
}

fn body(conversation: &Conversation) -> Value {
    let message = |message: &Message| match message {
        Message::User(words) => json!({ "role": "user", "content": words }),
        Message::Model(blocks) => json!({ "role": "assistant", "content": blocks }),
        Message::Results(results) => {
            json!({ "role": "user", "content": results.iter().map(result_block).collect::<Value>() })
        }
    };
    let messages: Value = conversation
        .messages
        .iter()
        .filter(|it| !matches!(it, Message::Model(blocks) if blocks.is_empty()))
        .map(message)
        .collect();
    let mut body = json!({ "messages": messages, "max_tokens": conversation.max_tokens.unwrap_or(MAX_TOKENS) });
    if !conversation.system.is_empty() {
        body["system"] = conversation.system.as_str().into();
    }
    if !conversation.tools.is_empty() {
        body["tools"] = conversation.tools.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema })).collect();
        // The mark on the last tool caches them all.
        body["tools"][conversation.tools.len() - 1]["cache_control"] =
            json!({ "type": "ephemeral" });
    }
    body
}

/// Each count is a total so far.
fn take_usage(turn: &mut Turn, counts: &Value) {
    if counts.is_object() {
        let usage = turn.usage.get_or_insert_default();
        let input = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ]
        .iter()
        .map(|key| number(&counts[key]))
        .sum();
        usage.input = usage.input.max(input);
        usage.output = usage.output.max(number(&counts["output_tokens"]));
    }
}

fn take(turn: &mut Turn, event: &Value) {
    match text(&event["type"]) {
        "message_start" => take_usage(turn, &event["message"]["usage"]),
        "content_block_start" if event["content_block"].is_object() => {
            turn.words += text(&event["content_block"]["text"]);
            turn.items.push(event["content_block"].clone());
        }
        "content_block_delta" => {
            let Some(block) = turn.items.get_mut(number(&event["index"])) else {
                return;
            };
            for key in ["text", "thinking", "signature", "partial_json"] {
                if let Some(piece) = event["delta"][key].as_str() {
                    append(&mut block[key], piece);
                }
            }
            turn.words += text(&event["delta"]["text"]);
        }
        "message_delta" => {
            take_usage(turn, &event["usage"]);
            turn.end_for(text(&event["delta"]["stop_reason"]));
        }
        "message_stop" => turn.is_complete = true,
        _ => {}
    }
}

fn finish(turn: &mut Turn) {
    // The API refuses a blank text, also one of its own.
    turn.items
        .retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
    for block in turn
        .items
        .iter_mut()
        .filter(|block| block["type"] == "tool_use")
    {
        let streamed = block
            .as_object_mut()
            .and_then(|members| members.shift_remove("partial_json"));
        let call = ToolCall::new(
            &block["id"],
            &block["name"],
            streamed.as_ref().unwrap_or(&block["input"]),
        );
        block["input"] = if call.arguments.is_object() {
            call.arguments.clone()
        } else {
            json!({})
        };
        turn.calls.push(call);
    }
}
