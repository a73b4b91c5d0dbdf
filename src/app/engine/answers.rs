//! A server's question as a form, and the form's values as its answer.

use serde_json::{Value, json};

use crate::protocol::json::object;
use crate::protocol::{ELICIT, SAMPLE};
use crate::session::Question;

pub enum Asked<'a> {
    /// An elicitation with a form.
    Form,
    /// An elicitation that sends the user to an address.
    Visit(&'a str),
    /// Sampling: the user writes what a model would.
    Sample,
}

/// The client answers a ping or a request for roots by itself.
pub fn is_for_user(question: &Question) -> bool {
    matches!(question.method.as_str(), ELICIT | SAMPLE)
}

pub fn asked(question: &Question) -> Asked<'_> {
    let params = question.params.value();
    match params["url"].as_str().filter(|_| params["mode"] == "url") {
        _ if question.method == SAMPLE => Asked::Sample,
        Some(address) => Asked::Visit(address),
        None => Asked::Form,
    }
}

pub fn schema_of(question: &Question) -> Value {
    match asked(question) {
        Asked::Form => question.params.value()["requestedSchema"].clone(),
        Asked::Visit(_) => json!({ "type": "object", "properties": {} }),
        Asked::Sample => {
            let text = json!({ "type": "string", "description": "What the model would reply." });
            json!({ "type": "object", "properties": { "text": text }, "required": ["text"] })
        }
    }
}

pub fn accepting(question: &Question, values: Value) -> Value {
    match asked(question) {
        Asked::Form => object([("action", "accept".into()), ("content", values)]),
        Asked::Visit(_) => json!({ "action": "accept" }),
        Asked::Sample => {
            let content =
                json!({ "type": "text", "text": values["text"].as_str().unwrap_or_default() });
            json!({ "role": "assistant", "content": content, "model": "mcploupe-user", "stopReason": "endTurn" })
        }
    }
}
