//! The responses API of `OpenAI`.

use serde_json::{Value, json};

use super::{
    Conversation, MAX_TOKENS, Message, Shape, ToolCall, ToolResult, Turn, Usage, number, text,
};

use crate::protocol::json::each;

pub(super) const SHAPE: Shape = Shape {
    path: "responses",
    body,
    take,
    finish,
};

/// The API refuses a lower limit.
const FEWEST_TOKENS: u64 = 16;

fn output(result: &ToolResult) -> Value {
    let output = if result.images.is_empty() {
        json!(result.text)
    } else {
        let images = result
            .images
            .iter()
            .map(|image| json!({ "type": "input_image", "image_url": image.data_url() }));
        [json!({ "type": "input_text", "text": result.text })]
            .into_iter()
            .chain(images)
            .collect()
    };
    json!({ "type": "function_call_output", "call_id": result.id, "output": output })
}

fn body(conversation: &Conversation) -> Value {
    let mut input = Vec::new();
    for message in &conversation.messages {
        match message {
            Message::User(words) => input.push(json!({ "role": "user", "content": words })),
            Message::Model(items) => input.extend(items.iter().cloned()),
            Message::Results(results) => input.extend(results.iter().map(output)),
        }
    }
    let limit = conversation
        .max_tokens
        .unwrap_or(MAX_TOKENS)
        .max(FEWEST_TOKENS);
    let mut body = json!({ "input": input, "store": false, "max_output_tokens": limit });
    if !conversation.system.is_empty() {
        body["instructions"] = conversation.system.as_str().into();
    }
    if !conversation.tools.is_empty() {
        body["tools"] = conversation.tools.iter().map(|tool| json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false })).collect();
    }

    body
}

fn take(turn: &mut Turn, event: &Value) {
    match text(&event["type"]) {
        "response.output_text.delta" => turn.words += text(&event["delta"]),
        "response.refusal.delta" => {
            turn.words += text(&event["delta"]);
            turn.end_for("refusal");
        }
        "response.output_item.done" => turn.items.push(event["item"].clone()),
        kind @ ("response.completed" | "response.incomplete") => {
            let response = &event["response"];
            turn.is_complete = true;
            if kind == "response.incomplete" {
                turn.end_for(
                    response["incomplete_details"]["reason"]
                        .as_str()
                        .unwrap_or("incomplete"),
                );
            }
            if let Some(items) = response["output"]
                .as_array()
                .filter(|items| !items.is_empty())
            {
                turn.items.clone_from(items);
            }
            let usage = &response["usage"];
            turn.usage = usage.is_object().then(|| Usage {
                input: number(&usage["input_tokens"]),
                output: number(&usage["output_tokens"]),
            });
        }
        _ => {}
    }
}

fn finish(turn: &mut Turn) {
    if turn
        .items
        .iter()
        .flat_map(|item| each(&item["content"]))
        .any(|part| part["type"] == "refusal")
    {
        turn.end_for("refusal");
    }
    for item in turn
        .items
        .iter()
        .filter(|item| item["type"] == "function_call")
    {
        turn.calls.push(ToolCall::new(
            &item["call_id"],
            &item["name"],
            &item["arguments"],
        ));
    }
}
