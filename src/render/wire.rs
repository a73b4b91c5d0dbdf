//! Events as they crossed: one line each, and each in full.

use super::rows::Row;
use super::text;
use super::{Doc, Role};
use crate::event::{Cause, Event, Exchange, Note, What};
use crate::os::clock;
use crate::protocol::Json;
use crate::recording::format::LineKind;
use crate::recording::log::Log;

fn note_line(note: &Note) -> (Role, &'static str, String) {
    match note {
        Note::Opened(peer) => (Role::Accent, "open", peer.to_string()),
        Note::Http(it) => (
            if it.status < 400 {
                Role::Dim
            } else {
                Role::Warn
            },
            "http",
            format!("{} {} {}", it.status, it.method, it.url),
        ),
        Note::Fault(fault) => (Role::Warn, "fault", fault.to_string()),
        Note::Abandoned(failure) | Note::Lost { failure, .. } => {
            (Role::Bad, "no answer", failure.message.clone())
        }
        Note::Closed(failure) => (
            if failure.cause == Cause::Quit {
                Role::Dim
            } else {
                Role::Bad
            },
            "closed",
            failure.message.clone(),
        ),
    }
}

pub fn row(log: &Log, index: usize) -> Row {
    let row = log.rows()[index];
    let mut parts = vec![(Role::Dim, clock::local(row.at, "%H:%M:%S%.3f "))];
    let summary = log.summary(index);
    match (
        row.kind,
        log.event(index)
            .ok()
            .filter(|_| row.kind == LineKind::Note)
            .map(|event| event.what),
    ) {
        (_, Some(What::Note(note))) => {
            let (role, label, text) = note_line(&note);
            parts.extend([(role, format!("• {label} ")), (Role::Plain, text)]);
        }
        (LineKind::Stderr, _) => parts.extend([
            (Role::Warn, "┆ stderr ".into()),
            (Role::Plain, summary.preview),
        ]),
        (kind, _) => {
            let pair = row
                .pair
                .map(|pair| (log.summary(pair as usize), log.rows()[pair as usize].at));
            let (role, name) = match (
                &summary.method,
                pair.as_ref()
                    .and_then(|(request, _)| request.method.as_ref()),
            ) {
                _ if summary.is_noise => (Role::Warn, "not a message".into()),
                (Some(method), _) => (Role::Key, method.clone()),
                (None, method) if summary.is_error => (
                    Role::Bad,
                    format!("✗ {}", method.map_or("error", String::as_str)),
                ),
                (None, method) => (
                    Role::Added,
                    format!("✓ {}", method.map_or("result", String::as_str)),
                ),
            };
            let id = summary
                .id
                .as_ref()
                .map(|id| format!(" #{id}"))
                .unwrap_or_default();
            let subject = pair
                .as_ref()
                .filter(|_| summary.method.is_none())
                .and_then(|(request, _)| request.subject.as_ref());
            let id = id
                + &subject
                    .map(|subject| format!(" {subject}"))
                    .unwrap_or_default();
            let took = pair
                .filter(|_| summary.method.is_none())
                .map(|(_, asked)| format!(" {}", text::duration(row.at.since(asked))));
            parts.extend([
                (
                    Role::Strong,
                    if kind == LineKind::Sent {
                        "→ "
                    } else {
                        "← "
                    }
                    .into(),
                ),
                (role, name),
            ]);
            parts.extend([
                (Role::Plain, format!("{id}{}  ", took.unwrap_or_default())),
                (Role::Dim, summary.preview),
            ]);
        }
    }
    parts
}

fn exchange(doc: &mut Doc, exchange: &Exchange) {
    let request = (
        format!("{} {}", exchange.method, exchange.url),
        &exchange.request_headers,
        &exchange.request_body,
    );
    for (title, headers, body) in [
        request,
        (
            format!("HTTP {}", exchange.status),
            &exchange.response_headers,
            &exchange.response_body,
        ),
    ] {
        doc.heading(title);
        for (name, value) in headers {
            _ = doc
                .put(Role::Key, name)
                .line(Role::Plain, format!(": {value}"));
        }
        match Json::embedded(body) {
            Some(json) => doc.json(json.text()),
            None => doc.line(Role::Plain, body),
        };
    }
}

/// The very bytes, with all but printable ASCII as `\xNN`. A note has none, and shows as usual.
pub fn raw_event(doc: &mut Doc, shown: &Event) {
    let (What::Sent(bytes) | What::Received(bytes) | What::Stderr(bytes)) = &shown.what else {
        return event(doc, shown);
    };
    let is_printable = |byte: &u8| (0x20..0x7f).contains(byte);
    for run in bytes.chunk_by(|one, other| is_printable(one) == is_printable(other)) {
        if is_printable(&run[0]) {
            doc.put(Role::Plain, String::from_utf8_lossy(run));
        } else {
            let escaped: String = run.iter().map(|byte| format!("\\x{byte:02x}")).collect();
            doc.put(Role::Number, escaped);
        }
    }
    doc.end();
}

pub fn event(doc: &mut Doc, event: &Event) {
    match &event.what {
        What::Note(note) => match &**note {
            Note::Http(it) => exchange(doc, it),
            Note::Fault(fault) => {
                _ = doc
                    .line(Role::Plain, fault.to_string())
                    .line(Role::Dim, format!("fix: {}", fault.fix()));
            }
            other => _ = doc.line(Role::Plain, note_line(other).2),
        },
        What::Sent(bytes) | What::Received(bytes) | What::Stderr(bytes) => {
            let text = String::from_utf8_lossy(bytes);
            match Json::embedded(&text) {
                Some(json) => doc.json(json.text()),
                None => doc.line(Role::Plain, text),
            };
        }
    }
}
