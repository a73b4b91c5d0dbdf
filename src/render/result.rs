//! A call for its two readers: the result as a person reads it, and as the model receives it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::text::{self, plural};
use super::{Doc, Role, stderr};
use crate::cost::Pricing;
use crate::cost::result::{ResultCost, Seen, as_seen};
use crate::event::Time;
use crate::protocol::Json;
use crate::protocol::content::{self, Blob, Block};
use crate::protocol::frame::describe_error;
use crate::protocol::task::TaskStatus;
use crate::protocol::text::{excerpt, pattern, quotation};
use crate::session::call::{Progress, Task};
use crate::session::leads::{self, Lead};
use crate::session::{Call, Outcome, Question, Stage};

static IS_MARKDOWN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(```|\|[-: ]+\|)|(^|\s)\*\*\w[^*\n]*\*\*"));
/// A heading alone may be a comment in code.
static HAS_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^#{1,4} \w"));

pub fn role_of(outcome: &Outcome) -> Role {
    match outcome {
        Outcome::Ok(_) => Role::Good,
        Outcome::ToolError(_) => Role::Warn,
        Outcome::ProtocolError(_) | Outcome::NoAnswer(_) => Role::Bad,
    }
}

pub fn price(cost: &ResultCost) -> String {
    text::tokens(cost.tokens) + if cost.is_sampled { " (sampled)" } else { "" }
}

pub fn progress(progress: &Progress) -> String {
    const WIDTH: usize = 10;
    let amount = match progress.fraction() {
        Some(fraction) => {
            let filled = (fraction * WIDTH as f64).round() as usize;
            format!(
                "{}{} {:.0}%",
                "█".repeat(filled),
                "░".repeat(WIDTH - filled),
                100.0 * fraction
            )
        }
        None => format!("{} done", progress.done),
    };
    format!(
        "{amount} {}",
        progress.message.as_deref().unwrap_or_default()
    )
    .trim_end()
    .to_owned()
}

/// What a call that has not ended is doing.
pub fn activity(call: &Call, now: Time) -> String {
    let task = call.task.as_ref().map(|task| {
        let message = task
            .state
            .message
            .as_ref()
            .map(|message| format!(": {message}"))
            .unwrap_or_default();
        format!(
            "task {}{message}  next poll {:.1} s",
            task.state.status,
            task.next_poll().since(now).as_secs_f64()
        )
    });
    let parts: Vec<String> = task
        .into_iter()
        .chain(call.progress.as_ref().map(progress))
        .collect();
    match &call.stage {
        Stage::Input(_) => "waiting for input".into(),
        _ if parts.is_empty() => format!("waiting {:.1} s", call.took(now).as_secs_f64()),
        _ => parts.join("  "),
    }
}

pub fn timeline(doc: &mut Doc, task: &Task) {
    const SHOWN: usize = 6;
    let lifetime = task
        .state
        .time_to_live
        .map_or("no time to live".into(), |span| {
            format!("lives {}", text::duration(span))
        });
    doc.gap().line(
        Role::Dim,
        format!(
            "task {}, {}, {lifetime}",
            excerpt(&task.state.id, 40),
            plural(task.polls, "poll")
        ),
    );
    let status_of = |index: usize| task.timeline.get(index).map(|(_, state)| &state.status);
    for (index, (at, state)) in task.timeline.iter().enumerate() {
        // Of a long run of messages under one status, the first and the latest tell the story.
        if index > 0
            && index + SHOWN < task.timeline.len()
            && status_of(index) == status_of(index - 1)
        {
            continue;
        }
        let role = match state.status {
            TaskStatus::Completed => Role::Good,
            TaskStatus::Working => Role::Plain,
            TaskStatus::InputRequired => Role::Warn,
            _ => Role::Bad,
        };
        doc.put(
            Role::Dim,
            format!("{:>7.1} s  ", at.since(task.created).as_secs_f64()),
        )
        .put(role, state.status.name())
        .put(Role::Plain, "  ")
        .hang();
        doc.line(Role::Plain, state.message.as_deref().unwrap_or_default());
    }
}

fn blob_line(blob: &Blob<'_>) -> String {
    let pixels = blob
        .is_image()
        .then(|| blob.dimensions())
        .flatten()
        .map(|(width, height)| format!(", {width}×{height}"));
    let uri = blob.uri.map(|uri| format!("{uri}: ")).unwrap_or_default();
    format!(
        "[{uri}{}, {}{}]",
        blob.mime,
        text::size(blob.size()),
        pixels.unwrap_or_default()
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// For a person: JSON is indented, and Markdown is styled.
    Formatted,
    /// For a pipe or the clipboard.
    AsSent,
}

/// The answer alone.
pub fn body(doc: &mut Doc, outcome: &Outcome, style: Style) {
    let is_formatted = style == Style::Formatted;
    let result = match outcome {
        Outcome::Ok(result) | Outcome::ToolError(result) => result,
        Outcome::NoAnswer(failure) => {
            doc.line(Role::Plain, &failure.message);
            return;
        }
        Outcome::ProtocolError(error) => {
            doc.line(Role::Plain, describe_error(error.value()));
            error
                .members()
                .get("data")
                .map(|data| doc.json(data.text()));
            return;
        }
    };
    let (blocks, members) = (content::blocks(result.value()), result.members());
    let structured = members
        .get("structuredContent")
        .filter(|data| !data.is_null());
    let mut is_twinned = false;
    for (index, block) in blocks.iter().enumerate() {
        if index > 0 && is_formatted && !matches!(blocks[index - 1], Block::Speaker(_)) {
            doc.gap();
        }
        match block {
            Block::Text { text, uri, mime } => {
                if let Some(uri) =
                    uri.filter(|_| blocks.len() > 1 || members.get("content").is_some())
                {
                    doc.line(Role::Dim, format!("[{uri}]"));
                }
                let json = Json::embedded(text);
                is_twinned |= structured.is_some_and(|data| is_twin(data, text, json.as_ref()));
                let has = |sign: &Regex| {
                    mime.is_none() && sign.is_match(&text[..text.floor_char_boundary(64 << 10)])
                };
                match json {
                    Some(json) if is_formatted => doc.json(json.text()),
                    _ if is_formatted
                        && (mime.is_some_and(|mime| mime.contains("markdown"))
                            || has(&IS_MARKDOWN)) =>
                    {
                        doc.markdown(text)
                    }
                    _ if is_formatted && has(&HAS_HEADING) => doc.like_markdown(text),
                    _ if is_formatted && text.is_empty() => doc.line(Role::Dim, "(empty text)"),
                    _ => doc.line(Role::Plain, text),
                };
            }
            Block::Blob(blob) => _ = doc.line(Role::Number, blob_line(blob)),
            Block::Speaker(role) => _ = doc.line(Role::Accent, format!("{role}:")),
            Block::Link(link) => {
                let [uri, name] = ["uri", "name"].map(|key| link[key].as_str().unwrap_or_default());
                doc.lead(Lead::Read(uri.into()))
                    .put(Role::Plain, "→ ")
                    .put(Role::Link, uri)
                    .line(Role::Dim, format!("  {name}"));
            }
            Block::Unknown(value) => {
                _ = doc
                    .line(Role::Warn, "[a block of unknown type]")
                    .json(&value.to_string());
            }
        }
    }
    match structured {
        Some(data) if blocks.is_empty() => _ = doc.json(data.text()),
        Some(data) if !is_twinned && is_formatted => {
            _ = doc
                .gap()
                .line(Role::Dim, "structuredContent")
                .json(data.text());
        }
        None if blocks.is_empty() => _ = doc.json(result.text()),
        _ => {}
    }
}

/// Text as it was sent, but for what would drive a terminal that it is pasted into.
pub fn for_clipboard(outcome: &Outcome) -> String {
    let blocks = outcome
        .json()
        .map(|json| content::blocks(json.value()))
        .unwrap_or_default();
    let texts: Option<Vec<&str>> = blocks
        .iter()
        .map(|block| {
            if let Block::Text { text, .. } = block {
                Some(*text)
            } else {
                None
            }
        })
        .collect();
    let drives = |letter: char| letter.is_control() && !matches!(letter, '\r' | '\n' | '\t');
    texts
        .map(|texts| texts.join("\n"))
        .filter(|text| !text.is_empty() && !text.contains(drives))
        .unwrap_or_else(|| {
            let mut doc = Doc::default();
            body(&mut doc, outcome, Style::AsSent);
            doc.text().trim_end().to_owned()
        })
}

/// SDKs wrap a lone value as `{"result": …}` or the like.
fn is_twin(data: &Json, text: &str, json: Option<&Json>) -> bool {
    let is_it =
        |data: &Json| json == Some(data) || data.string() == Some(text) || data.text() == text;
    is_it(data) || matches!(data.members().0.as_slice(), [(_, only)] if is_it(only))
}

/// How `structuredContent` breaks the tool's schema, and what could not be checked.
pub fn output_problems(doc: &mut Doc, call: &Call) {
    let Some(check) = call.output_check() else {
        return;
    };
    for problem in &check.problems {
        doc.put(Role::Bad, "✗ breaks the outputSchema: ")
            .line(Role::Plain, problem);
    }
    for warning in &check.warnings {
        doc.put(Role::Warn, "! outputSchema: ")
            .line(Role::Plain, warning);
    }
}

/// An error's code and options, and where the result leads.
pub fn advice(doc: &mut Doc, call: &Call) {
    let advice = leads::advice(call);
    if let Some(error) = advice.error {
        let recovery = error.is_recoverable.map(|is| {
            if is {
                "  recoverable"
            } else {
                "  not recoverable"
            }
        });
        doc.put(
            Role::Warn,
            error
                .code
                .map(|code| format!("{code}  "))
                .unwrap_or_default(),
        );
        doc.put(Role::Plain, error.message.unwrap_or_default())
            .line(Role::Dim, recovery.unwrap_or_default());
        for (name, options) in error.options {
            doc.put(Role::Dim, format!("{name}: "))
                .line(Role::Plain, options.join(", "));
        }
    }
    for action in advice.next_actions {
        doc.put(Role::Dim, "next: ")
            .hang()
            .line(Role::Plain, action);
    }
    for lead in advice.leads {
        let (target, rest) = match &lead {
            Lead::Form { tool, arguments } => (tool.clone(), format!(" {arguments}")),
            Lead::Read(address) | Lead::Browse(address) => (address.clone(), String::new()),
        };
        doc.lead(lead)
            .put(Role::Plain, "→ ")
            .put(Role::Link, target)
            .line(Role::Dim, rest);
    }
}

/// What the server wrote while the call ran.
pub fn output(doc: &mut Doc, call: &Call, unfolded: usize) {
    stderr::add(
        doc,
        "stderr during this call",
        &call.stderr.lines(),
        unfolded,
    );
    stderr::add(
        doc,
        "log messages during this call",
        &call.logs.lines(),
        unfolded,
    );
}

pub fn cuts(doc: &mut Doc, cost: &ResultCost) {
    if !cost.cuts.is_empty() {
        let hosts: Vec<&str> = cost.cuts.iter().map(|(host, _)| host.title()).collect();
        doc.line(Role::Warn, format!("✂ too large for {}", hosts.join(", ")));
    }
}

/// The text that the model gets, with a mark where each host would cut it.
pub fn for_model(doc: &mut Doc, result: &Value, cost: &ResultCost, pricing: Pricing) {
    let (mut shown, mut cuts, parts) = (
        0,
        cost.cuts.iter().peekable(),
        as_seen(result, pricing.host),
    );
    if let Some((host, cut)) = cost.cuts.first().filter(|_| pricing.host.is_some()) {
        let (text, _) = crate::cost::result::text_in(&parts);
        // The price may be of the host that was chosen before.
        if let Some((head, tail)) = text.get(..cut.head).zip(
            text.len()
                .checked_sub(cut.tail)
                .and_then(|start| text.get(start..)),
        ) {
            doc.line(Role::Plain, head)
                .line(
                    Role::Warn,
                    format!("✂ {} cuts the result here", host.title()),
                )
                .line(Role::Plain, tail);
            return;
        }
    }
    for part in parts {
        match part {
            Seen::Text(text) => {
                let mut rest = text.as_ref();
                while let Some((host, cut)) = cuts.next_if(|(_, cut)| cut.head < shown + rest.len())
                {
                    let (before, after) =
                        rest.split_at(rest.floor_char_boundary(cut.head.saturating_sub(shown)));
                    doc.line(Role::Plain, before).line(
                        Role::Warn,
                        format!("✂ {} cuts the result here", host.title()),
                    );
                    (shown, rest) = (shown + before.len(), after);
                }
                shown += rest.len();
                doc.line(Role::Plain, rest);
            }
            Seen::Image(blob) => {
                let tokens = blob
                    .dimensions()
                    .map(|(width, height)| text::tokens(pricing.family.image(width, height)));
                doc.line(
                    Role::Number,
                    format!(
                        "{} {}",
                        blob_line(&blob),
                        tokens.unwrap_or_else(|| "not priced: its size cannot be read".into())
                    ),
                );
            }
            Seen::Unpriced(blob) => {
                _ = doc.line(Role::Number, format!("{} not priced", blob_line(&blob)));
            }
        }
    }
}

/// What a server is asking.
pub fn question(question: &Question) -> Doc {
    let (mut doc, params) = (Doc::default(), question.params.value());
    doc.line(Role::Strong, params["message"].as_str().unwrap_or_default());
    if let Some(system) = params["systemPrompt"].as_str() {
        doc.put(Role::Accent, "system: ").line(Role::Plain, system);
    }
    if params["messages"].is_array() {
        body(
            &mut doc,
            &Outcome::Ok(question.params.clone()),
            Style::Formatted,
        );
    }
    if let Some(address) = params["url"].as_str() {
        let host = url::Url::parse(address)
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned));
        doc.put(Role::Plain, "It wants you to visit a page on ")
            .put(Role::Warn, host.unwrap_or_else(|| "no host".into()));
        doc.line(
            Role::Plain,
            ". Accepting asks once more, then opens your browser.",
        )
        .line(Role::Link, address);
    }
    doc
}

/// What the server asked during a call, and what it was told.
pub fn exchanges(doc: &mut Doc, questions: &[Question]) {
    for question in questions {
        let asked = question.params.value()["message"]
            .as_str()
            .unwrap_or(&question.method);
        let answer = question.answer.as_ref().map_or(
            if question.is_open {
                "no answer yet"
            } else {
                "no answer"
            },
            Json::text,
        );
        doc.gap()
            .line(Role::Dim, format!("asked: {}", quotation(asked, 200)))
            .line(Role::Dim, format!("told: {}", quotation(answer, 200)));
    }
}
