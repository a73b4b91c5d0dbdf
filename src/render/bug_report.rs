//! Calls as Markdown for an issue tracker.

use serde_json::Value;

use super::{Doc, json_log, result, text};

use crate::secrets::Secrets;
use crate::session::{Call, Outcome, Session};

/// Trackers refuse a long text, and nobody reads one.
const QUOTED: usize = 6000;

/// The fence is longer than any run of backticks in the text, so the text cannot end it.
fn fenced(title: &str, language: &str, quoted: &str) -> String {
    let longest = quoted
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let (fence, (start, rest)) = (
        "`".repeat(longest.max(2) + 1),
        quoted.split_at(quoted.floor_char_boundary(QUOTED)),
    );
    let quoted = if rest.is_empty() {
        start.trim_end().into()
    } else {
        format!("{start}\n… and {} more", text::size(rest.len()))
    };
    if quoted.is_empty() {
        String::new()
    } else {
        format!(
            "\n{title}:\n\n{fence}{language}\n{}\n{fence}\n",
            text::safe(&quoted)
        )
    }
}

fn masked(outcome: &Outcome, secrets: &Secrets) -> String {
    let mask = |json: &crate::protocol::Json| secrets.masked_answer(json.value()).into();
    let outcome = match outcome {
        Outcome::Ok(json) | Outcome::ToolError(json) => Outcome::Ok(mask(json)),
        Outcome::ProtocolError(json) => Outcome::ProtocolError(mask(json)),
        Outcome::NoAnswer(_) => outcome.clone(),
    };
    let mut doc = Doc::default();
    result::body(&mut doc, &outcome, result::Style::AsSent);
    secrets.text(doc.text()).into_owned()
}

/// `command` is the command line that makes the call again.
pub(crate) fn of_call(call: &Call, command: &str, session: &Session, secrets: &Secrets) -> String {
    let server = &session.connections[call.connection];
    let (name, outcome) = (
        text::for_markdown(&secrets.text(call.request.subject())),
        call.outcome().map_or("no answer yet", Outcome::name),
    );
    let revision = server
        .revision
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let versions = format!(
        "{} {}, MCP {revision} over {}",
        server.name(),
        server.version(),
        server.peer.transport.name()
    );
    let arguments = Some(secrets.masked(call.request.arguments())).filter(Value::is_object);
    let stderr = secrets
        .lines(&call.stderr.lines())
        .into_iter()
        .flat_map(|line| json_log::lines(&line).unwrap_or(vec![line]));
    [
        format!(
            "### {name}: {outcome}\n\n{}; mcploupe {} on {}\n",
            text::for_markdown(&secrets.text(&versions)),
            env!("CARGO_PKG_VERSION"),
            std::env::consts::OS
        ),
        fenced("To reproduce", "sh", command),
        fenced(
            "Arguments",
            "json",
            &arguments.map(|it| format!("{it:#}")).unwrap_or_default(),
        ),
        fenced(
            &format!("Answer, after {}", text::duration(call.took(call.started))),
            "",
            &call
                .outcome()
                .map(|it| masked(it, secrets))
                .unwrap_or_default(),
        ),
        fenced("stderr", "", &stderr.collect::<Vec<_>>().join("\n")),
    ]
    .concat()
}
