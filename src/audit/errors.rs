//! Rules for how a tool fails.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::Found;
use super::words::{arguments, is_id, regex};
use crate::event::Origin;
use crate::protocol::frame::describe_error;
use crate::protocol::json::pairs;
use crate::protocol::json::walk;
use crate::protocol::text::{pattern, quotation};
use crate::protocol::{Json, code, content};
use crate::secrets::placeholder::placeholders;
use crate::secrets::spotted_in;

use crate::session::{Call, Outcome, leads};

/// An error's first words are all that the rules need.
const READ_BYTES: usize = 16 << 10;

/// What a model would read of an answer.
pub(super) fn text_of(call: &Call) -> String {
    let Some(answer) = call.answer().map(crate::protocol::json::Json::value) else {
        return String::new();
    };
    let texts: Vec<&str> = content::texts(answer)
        .map(|text| &text[..text.floor_char_boundary(READ_BYTES)])
        .collect();
    if texts.is_empty() {
        quotation(&answer.to_string(), READ_BYTES)
    } else {
        texts.join("\n")
    }
}

pub(super) fn quoted(call: &Call) -> String {
    static SDK_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:MCP error -?\d+: |Error executing tool \S+: |Error calling tool '[^']+': )+")
    });
    format!(
        "\"{}\"",
        quotation(&SDK_PREFIX.replace(&text_of(call), ""), 80)
    )
}

/// An answer's first word. Failures that share it most often come from one handler.
pub(super) fn opening(call: &Call) -> String {
    regex!(r"\w+")
        .find(&quoted(call))
        .map(|word| word.as_str().to_owned())
        .unwrap_or_default()
}

/// The Python SDKs put whatever a function returns under `result`, JSON in a string included.
fn unwrapped(data: &Value) -> Value {
    match data.get("result").filter(|_| pairs(data).count() == 1) {
        Some(Value::String(text)) => Json::embedded(text)
            .map(|json| json.value().clone())
            .unwrap_or_default(),
        Some(inner) => inner.clone(),
        None => data.clone(),
    }
}

pub(super) fn unwrapped_or_same(data: &Value) -> Value {
    Some(unwrapped(data))
        .filter(|inner| !inner.is_null())
        .unwrap_or_else(|| data.clone())
}

fn says_failure(data: &Value) -> bool {
    let is_bad_status = |status: &Value| {
        status
            .as_u64()
            .is_some_and(|code| (400..600).contains(&code))
            || ["error", "failed", "failure"]
                .iter()
                .any(|word| status == word)
    };
    let has_error = data["error"].is_object()
        || data["error"] == true
        || data["error"]
            .as_str()
            .is_some_and(|error| !error.is_empty());
    let only_errors = data["errors"].get(0).is_some()
        && pairs(data).all(|(key, value)| key == "errors" || value.is_null());
    // The status of a job or a build is data, unless little else came with it.
    let has_bad_status = ["status", "statusCode", "status_code", "code"]
        .iter()
        .any(|key| is_bad_status(&data[key]))
        && !pairs(data).any(|(key, _)| is_id(key) && !key.starts_with("request"));
    has_error
        || only_errors
        || has_bad_status
        || data["object"] == "error"
        || data["success"] == false
        || data["ok"] == false
}

/// Whether a successful result says that it failed.
pub(super) fn is_disguised(call: &Call) -> bool {
    if !matches!(call.outcome(), Some(Outcome::Ok(_))) {
        return false;
    }
    let opens_badly = regex!(concat!(
        r"(?i)^\W*(\w*(error|exception)( \w+ing [^:\n]*| \d+)?\s*[:\n]|(an (\w+ )?)?error (has )?occurred|(\w+ )?failed( to | with |:|\.|$)|could not |couldn't |unable to |cannot |traceback \(",
        r"|(http )?[45]\d\d (not|bad|unauth|forbid|internal)|something went wrong|(permission|access) denied|unauthorized|forbidden|invalid \w+(:|\.|$)|([\w'\x22-]+ ){0,4}not found(:|\.|$))",
    ));
    let text = text_of(call);
    leads::small_data(call).is_some_and(|data| says_failure(&unwrapped(data.value())))
        || (text.len() < 2000 && opens_badly.is_match(text.trim()))
}

pub(super) fn bad_arguments(call: &Call, found: &mut Found<'_>) {
    // A probe's arguments are wrong on purpose.
    let Some(tool) = call.entry.as_ref().filter(|_| call.origin != Origin::Probe) else {
        return;
    };
    if let Some(problem) = call.argument_problems().first() {
        let taken = if matches!(call.outcome(), Some(Outcome::Ok(_))) {
            ", and the server answered as if they did"
        } else {
            ""
        };
        found.say(
            &tool.key,
            format!("a call's arguments do not fit the schema{taken}: {problem}"),
        );
    }
}

pub(super) fn failure_as_success(call: &Call, found: &mut Found<'_>) {
    if is_disguised(call) {
        found
            .say(
                call.request.subject(),
                format!("the result is {}, and isError is not set", quoted(call)),
            )
            .because(opening(call))
            .until(json!({ "outcome": "tool-error" }));
    }
}

/// What a runtime says of a mistake in the code, whatever the input was.
pub(super) fn code_mistake(text: &str) -> Option<regex::Match<'_>> {
    regex!(concat!(
        r"\b(Type|Key|Attribute|Index|ZeroDivision|UnboundLocal|Name|Reference|Recursion|Assertion|Overflow|Unicode\w+)Error\b.*|\bStopIteration\b",
        r"|\b(NullPointer|NullReference|\w*IndexOutOf\w+|ClassCast|Arithmetic|DivideByZero|KeyNotFound)Exception\b.*",
        r"|Cannot (read|set|destructure|convert) (propert|undefined).*|\S+ is not (a function|iterable|defined|JSON serializable)|Invalid (time value|array length)|Maximum call stack.*",
        r"|'\w+' object (has no attribute|is not \w+).*|(list|string|tuple) index out of range|index out of (range \[|bounds)|(division|modulo) by zero|unsupported operand type.*|not supported between instances.*",
        r"|(got an unexpected keyword|missing \d+ required \w+) argument.*|cannot access local variable.*|codec can't (en|de)code.*|(arg|argument) is (an )?empty.*|No module named.*",
        r"|Invalid tools/call result|panicked at.*|nil pointer dereference|undefined method.*",
    ))
    .find(text)
}

pub(super) fn fixable_protocol_error(call: &Call, found: &mut Found<'_>) {
    let Some(Outcome::ProtocolError(error)) = call.outcome().filter(|_| call.entry.is_some())
    else {
        return;
    };
    let message = error.value()["message"].as_str().unwrap_or_default();
    // An exception on valid arguments is no verdict on the input, whatever its code.
    if call.argument_problems().is_empty() && code_mistake(message).is_some() {
        return;
    }
    let blames_input = regex!(r"(?i)invalid|required|missing|not found|unknown|must be|expected")
        .is_match(message);
    let code = error.value()["code"].as_i64().unwrap_or_default();
    let is_about_protocol = code::is_modern(code)
        || code == code::URL_ELICITATION_REQUIRED
        || code == code::METHOD_NOT_FOUND
        || call.task.is_some();
    if !is_about_protocol
        && (code == code::INVALID_PARAMS || blames_input || !call.argument_problems().is_empty())
    {
        found
            .say(
                call.request.subject(),
                format!(
                    "bad input was answered with protocol error {}",
                    quotation(&describe_error(error.value()), 100)
                ),
            )
            .because(code.to_string())
            .until(json!({ "outcome": "tool-error" }));
    }
}

fn is_tool_error(call: &Call) -> bool {
    matches!(call.outcome(), Some(Outcome::ToolError(_))) && call.entry.is_some()
}

pub(super) fn unhelpful_error(call: &Call, found: &mut Found<'_>) {
    if !is_tool_error(call) {
        return;
    }
    let text = text_of(call);
    let has_word = |name: &String| {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == name)
    };
    let names_argument = call
        .entry
        .iter()
        .flat_map(|tool| arguments(tool))
        .chain(pairs(call.request.arguments()))
        .any(|(name, _)| has_word(name));
    let advises = regex!(concat!(
        r"(?i)\b((valid|allowed|available|supported)([ _]\w+)?( are|\x22?:)|one of|must (be|have|not)|expected|instead|did you mean|next_\w+|suggested\w*",
        r"|(use|call|try|run|see) \W?\w+[_-]\w+|(retry|again) (in|after|with)|(provide|pass|specify|set|remove|check|choose) (an?|the|your|that) )",
    ));
    let names_tool = found.tools.iter().any(|tool| {
        tool.key != call.request.subject()
            && tool.key.contains(['_', '-'])
            && text.contains(&tool.key)
    });
    let mut names_value = false;
    walk("", call.request.arguments(), &mut |_, value| {
        let sent = Some(value)
            .filter(|value| value.is_string() || value.is_number())
            .map(crate::protocol::json::plain);
        names_value |= sent.is_some_and(|sent| sent.len() > 2 && text.contains(&*sent));
    });
    if !names_argument && !names_tool && !names_value && !advises.is_match(&text) {
        found
            .say(
                call.request.subject(),
                format!(
                    "the error {} names no argument, valid values or next step",
                    quoted(call)
                ),
            )
            .because(quoted(call));
    }
}

pub(super) fn no_error_code(call: &Call, found: &mut Found<'_>) {
    let has_code = || {
        leads::advice(call)
            .error
            .is_some_and(|error| error.code.is_some())
            || regex!(r"\b[A-Z]{2,}(_[A-Z0-9]+)+\b|\bE[A-Z]{4,}\b").is_match(&text_of(call))
    };
    if is_tool_error(call) && !has_code() {
        found
            .say(
                call.request.subject(),
                format!("the error {} has no stable code", quoted(call)),
            )
            .because("");
    }
}

pub(super) fn leaky_error(call: &Call, found: &mut Found<'_>) {
    if matches!(call.outcome(), Some(Outcome::Ok(_))) && !is_disguised(call) {
        return;
    }
    let (text, given) = (text_of(call), call.request.params.to_string());
    let trace = regex!(
        r#"Traceback \(most recent|(\n|\\n)\s+at \S.*:\d+|panicked at|goroutine \d+ \[|File \\?"[^"]+", line \d+|\.rb:\d+:in |#\d+ \S+\.php\(\d+\)"#
    );
    let source =
        regex!(r"(\B/(home|Users|usr|var|opt|srv|app|root|etc)/|\b[A-Z]:\\)[\w./\\-]+\.\w+\b");
    let own_secret = spotted_in(&text)
        .into_iter()
        .find(|(_, secret)| !given.contains(secret))
        .map(|(name, _)| name);
    // In a recording the secret is a placeholder already.
    let recorded = || {
        placeholders(&text)
            .into_iter()
            .map(|it| it.name)
            .find(|name| !given.contains(&format!(":{name}")))
    };
    let own_secret = own_secret
        .as_deref()
        .or_else(recorded)
        .map(|name| format!("the secret {name}"));
    // A path that ends in what the caller asked for is the subject of the error.
    let is_given = |path: &str| given.contains(path.rsplit(['/', '\\']).next().unwrap_or(path));
    let path = || {
        source
            .find(&text)
            .filter(|path| {
                !is_given(path.as_str())
                    && !regex!(r"(?i)(e\.g\.|such as|example|like)\W*$")
                        .is_match(&text[..path.start()])
            })
            .map(|path| format!("the path {}", path.as_str()))
    };
    if let Some(leak) = own_secret
        .or_else(|| trace.is_match(&text).then(|| "a stack trace".into()))
        .or_else(path)
    {
        let evidence = trace.find(&text).or_else(|| source.find(&text));
        found
            .say(call.request.subject(), format!("an error leaks {leak}"))
            .because(leak);
        if let Some(evidence) = evidence.filter(|_| is_tool_error(call)) {
            found.until(json!({ "outcome": "tool-error", "lacks": evidence.as_str() }));
        }
    }
}

pub(super) fn off_schema_error(call: &Call, found: &mut Found<'_>) {
    let (Some(Outcome::ToolError(result)), Some(schemas)) = (call.outcome(), &call.schemas) else {
        return;
    };
    let Some(data) = result
        .value()
        .get("structuredContent")
        .filter(|data| !data.is_null())
    else {
        return;
    };
    if let Some(problem) = schemas.output_problems(Some(data)).first() {
        found.say(call.request.subject(), format!("an isError result has structuredContent that breaks the outputSchema: {problem}")).because("");
    }
}
