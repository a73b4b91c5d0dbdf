//! Rules for how a tool fails.

use super::Found;
use super::words::{arguments, regex};
use crate::event::redact::{Redactor, placeholder_in};
use crate::protocol::frame::describe_error;
use crate::protocol::json::{excerpt, pairs};
use crate::protocol::{code, content};
use crate::session::{Call, Outcome, leads};

/// An error's first words are all that the rules need.
const READ_BYTES: usize = 16 << 10;

/// What a model would read of an answer.
pub fn text_of(call: &Call) -> String {
    let Some(answer) = call.answer().map(|answer| answer.value()) else { return String::new() };
    let texts: Vec<&str> = content::texts(answer).map(|text| &text[..text.floor_char_boundary(READ_BYTES)]).collect();
    if texts.is_empty() { excerpt(&answer.to_string(), READ_BYTES) } else { texts.join("\n") }
}

pub fn quoted(call: &Call) -> String {
    format!("\"{}\"", excerpt(&text_of(call), 80))
}

/// Whether a successful result says that it failed.
pub fn is_disguised(call: &Call) -> bool {
    if !matches!(call.outcome(), Some(Outcome::Ok(_))) {
        return false;
    }
    let in_data = leads::small_data(call).is_some_and(|data| {
        let data = data.value();
        let has_error = data["error"].is_object() || data["error"].as_str().is_some_and(|error| !error.is_empty());
        has_error || data["success"] == false || data["ok"] == false || data["status"] == "error"
    });
    let text = text_of(call);
    let opens_badly = regex!(
        r"(?i)^\s*(error\b[:\s]|failed to |exception:|could not |unable to |not found\b|invalid \w+|traceback \(|(http )?[45]\d\d (not|bad|unauth|forbid|internal))"
    );
    in_data || text.len() < 2000 && opens_badly.is_match(&text)
}

pub fn failure_as_success(call: &Call, found: &mut Found<'_>) {
    if is_disguised(call) {
        found.say(call.request.subject(), format!("the result is {}, and isError is not set", quoted(call)));
    }
}

pub fn fixable_protocol_error(call: &Call, found: &mut Found<'_>) {
    let Some(Outcome::ProtocolError(error)) = call.outcome().filter(|_| call.entry.is_some()) else { return };
    let blames_input = regex!(r"(?i)invalid|required|missing|not found|unknown|must be|expected")
        .is_match(error.value()["message"].as_str().unwrap_or_default());
    let code = error.value()["code"].as_i64().unwrap_or_default();
    let is_about_protocol = code::is_modern(code)
        || code == code::URL_ELICITATION_REQUIRED
        || code == code::METHOD_NOT_FOUND
        || call.task.is_some();
    if !is_about_protocol && (code == code::INVALID_PARAMS || blames_input) {
        found.say(
            call.request.subject(),
            format!("bad input was answered with protocol error {}", excerpt(&describe_error(error.value()), 100)),
        );
    }
}

fn is_tool_error(call: &Call) -> bool {
    matches!(call.outcome(), Some(Outcome::ToolError(_))) && call.entry.is_some()
}

pub fn unhelpful_error(call: &Call, found: &mut Found<'_>) {
    if !is_tool_error(call) {
        return;
    }
    let text = text_of(call);
    let has_word =
        |name: &String| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name);
    let names_argument = call
        .entry
        .iter()
        .flat_map(|tool| arguments(tool))
        .chain(pairs(call.request.arguments()))
        .any(|(name, _)| has_word(name));
    let advises = regex!(
        r"(?i)\b(valid|allowed|available|one of|must|expected|try|use|call|retry|instead|did you mean|check|next_\w+|suggested\w*)\b"
    );
    if !names_argument && !advises.is_match(&text) {
        found.say(
            call.request.subject(),
            format!("the error {} names no argument, valid values or next step", quoted(call)),
        );
    }
}

pub fn no_error_code(call: &Call, found: &mut Found<'_>) {
    let has_code = || {
        leads::advice(call).error.is_some_and(|error| error.code.is_some())
            || regex!(r"\b[A-Z]{2,}(_[A-Z0-9]+)+\b|\bE[A-Z]{4,}\b").is_match(&text_of(call))
    };
    if is_tool_error(call) && !has_code() {
        found.say(call.request.subject(), format!("the error {} has no stable code", quoted(call)));
    }
}

pub fn leaky_error(call: &Call, found: &mut Found<'_>) {
    if matches!(call.outcome(), Some(Outcome::Ok(_))) && !is_disguised(call) {
        return;
    }
    let (text, given) = (text_of(call), call.request.params.to_string());
    let trace = regex!(
        r#"Traceback \(most recent|(\n|\\n)\s+at \S.*:\d+|panicked at|goroutine \d+ \[|File \\?"[^"]+", line \d+"#
    );
    let source = regex!(
        r"(/(home|Users|usr|var|opt|srv|app|root)/|[A-Z]:\\)[\w./\\-]+\.(py|js|mjs|ts|rs|go|rb|java|cs|php|db|sqlite|env|conf)\b"
    );
    let mut redactor = Redactor::default();
    redactor.text(&given);
    let own_secret = placeholder_in(&redactor.text(&text))
        .filter(|_| placeholder_in(&redactor.text(&given)).is_none())
        .map(|name| format!("the secret {name}"));
    let path = || {
        source
            .find(&text)
            .filter(|path| !given.contains(path.as_str()))
            .map(|path| format!("the path {}", path.as_str()))
    };
    if let Some(leak) = own_secret.or_else(|| trace.is_match(&text).then(|| "a stack trace".into())).or_else(path) {
        found.say(call.request.subject(), format!("an error leaks {leak}"));
    }
}
