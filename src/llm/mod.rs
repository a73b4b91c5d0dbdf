//! Talks to a model: one conversation type, and a file for each shape of API.

mod chat;
pub(crate) mod count;
mod http;
mod messages;
mod ollama;
pub(crate) mod provider;
mod responses;
mod retry;
pub(crate) mod stand_in;

use serde_json::Value;

/// Room for a model that thinks before it answers, and an end to one that never stops.
const MAX_TOKENS: u64 = 16_384;

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
    /// The most that one turn may write.
    pub max_tokens: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    /// A turn of the model's, in its API's own shape, since signatures and reasoning must go back as they came.
    Model(Vec<Value>),
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub mime: String,
    pub base64: String,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// A string, if the model's text is not JSON.
    pub arguments: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: usize,
    pub output: usize,
}

/// One turn of the model's, as far as it has come.
#[derive(Debug, Default)]
pub struct Turn {
    pub words: String,
    pub calls: Vec<ToolCall>,
    pub usage: Option<Usage>,
    /// It ran into a limit on tokens.
    pub is_cut: bool,
    /// The provider's word for why it refused, filtered or could not form the turn.
    pub spoiled: Option<String>,
    pub items: Vec<Value>,
    is_complete: bool,
}

/// What differs between the APIs.
struct Shape {
    path: &'static str,
    body: fn(&Conversation) -> Value,
    /// Takes in one event of the stream.
    take: fn(&mut Turn, &Value),
    /// Reads the calls from a complete turn.
    finish: fn(&mut Turn),
}

impl Image {
    /// The APIs refuse a request that has any other kind.
    pub const KINDS: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
    fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.base64)
    }
}

impl Turn {
    /// Takes in why the provider ended the turn. What is neither an ordinary end nor a limit spoils it.
    fn end_for(&mut self, reason: &str) {
        match reason.to_lowercase().as_str() {
            "" | "stop" | "eos" | "eos_token" | "tool_calls" | "function_call" | "end_turn"
            | "tool_use" | "stop_sequence" => {}
            "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded" => {
                self.is_cut = true;
            }
            _ => self.spoiled = Some(reason.to_owned()),
        }
    }
}

impl ToolCall {
    fn new(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = match arguments {
            Value::Null => serde_json::json!({}),
            Value::String(text) if text.trim().is_empty() => serde_json::json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| arguments.clone()),
            parsed => parsed.clone(),
        };
        Self {
            id: text(id).to_owned(),
            name: text(name).to_owned(),
            arguments,
        }
    }
}

/// The APIs take only letters, digits, `_` and `-` in a tool's name, so every host replaces the rest.
pub(crate) fn callable_name(name: &str) -> String {
    name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && letter != '-',
        "_",
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

fn append(whole: &mut Value, piece: &str) {
    match whole {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}
