//! The resources and the prompt.

use serde_json::{Value, json};

use super::tickets::{STATUSES, Store, TEAMS};

const DIRECTORY: &str = "tickets://teams";

pub(super) fn resources() -> Value {
    json!([{ "uri": DIRECTORY, "name": "team directory", "description": "Which team takes which tickets.", "mimeType": "text/markdown" }])
}

pub(super) fn templates() -> Value {
    json!([{ "uriTemplate": "tickets://tickets/{ticket_id}/thread", "name": "ticket thread", "description": "Every message of one ticket, oldest first.", "mimeType": "text/markdown" }])
}

pub(super) fn prompts() -> Value {
    let team = json!({ "name": "team", "description": "The team whose queue to go through.", "required": true });
    json!([{ "name": "weekly_triage", "description": "Go through a team's open tickets and set their priorities.", "arguments": [team] }])
}

pub(super) fn export_uri(status: Option<&str>) -> String {
    format!("tickets://exports/{}.csv", status.unwrap_or("all"))
}

pub(super) fn read(store: &mut Store, uri: &str) -> Option<Value> {
    let exported = STATUSES
        .into_iter()
        .map(Some)
        .chain([None])
        .find(|status| export_uri(*status) == uri);
    let (mime, lines): (_, Vec<String>) = if uri == DIRECTORY {
        (
            "text/markdown",
            ["# Teams\n".into()]
                .into_iter()
                .chain(TEAMS.map(|(name, work)| format!("- **{name}**: {work}")))
                .collect(),
        )
    } else if let Some(status) = exported {
        let rows = store
            .matching(&json!({ "status": status }))
            .into_iter()
            .map(|it| format!("{},{},{},{}", it.ticket_id, it.subject, it.status, it.team));
        (
            "text/csv",
            ["ticket_id,subject,status,team".into()]
                .into_iter()
                .chain(rows)
                .collect(),
        )
    } else {
        let ticket = store.ticket(
            uri.strip_prefix("tickets://tickets/")?
                .strip_suffix("/thread")?,
        )?;
        let messages = ticket
            .thread
            .iter()
            .map(|(author, text)| format!("\n**{author}**: {text}"));
        (
            "text/markdown",
            [format!("# {}: {}", ticket.ticket_id, ticket.subject)]
                .into_iter()
                .chain(messages)
                .collect(),
        )
    };
    Some(json!([{ "uri": uri, "mimeType": mime, "text": lines.join("\n") }]))
}

pub(super) fn weekly_triage(store: &Store, team: &str) -> Option<Value> {
    TEAMS.iter().find(|(name, _)| *name == team)?;
    let open = store
        .matching(&json!({ "status": "open" }))
        .into_iter()
        .filter(|ticket| ticket.team == team)
        .take(10);
    let listed: Vec<String> = open
        .map(|ticket| {
            format!(
                "- {} ({}): {}",
                ticket.ticket_id, ticket.priority, ticket.subject
            )
        })
        .collect();
    let text = format!(
        "These are the oldest open tickets of {team}. Read each, and use triage_ticket where its priority or team is wrong.\n\n{}",
        listed.join("\n")
    );
    Some(json!([{ "role": "user", "content": { "type": "text", "text": text } }]))
}

pub(super) fn completions(store: &Store, argument: &str, start: &str) -> Vec<String> {
    let all: Vec<&str> = match argument {
        "team" => TEAMS.map(|(name, _)| name).into(),
        "ticket_id" => store
            .tickets
            .iter()
            .map(|ticket| ticket.ticket_id.as_str())
            .collect(),
        _ => Vec::new(),
    };
    all.into_iter()
        .filter(|value| value.starts_with(start))
        .take(20)
        .map(str::to_owned)
        .collect()
}
