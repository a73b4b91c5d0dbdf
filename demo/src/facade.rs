//! The tools done well: each finishes a task, bounds its answer, and says how to recover from an error.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::tickets::{AGENTS, PRIORITIES, STATUSES, Store, TEAMS};

pub(super) const INSTRUCTIONS: &str =
    "A help desk. Start with find_tickets: the other tools take the ticket_id that it returns.";
pub(super) const EXPORT: &str = "export_tickets";

/// A tool's result, and whether it is an error.
pub(super) type Answer = Result<Value, Value>;

fn object(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn choice(values: &[&str], description: &str) -> Value {
    json!({ "type": "string", "enum": values, "description": description })
}

/// `page_on_call` is listed only during an incident.
pub(super) fn tools(has_incident: bool) -> Vec<Value> {
    let string = json!({ "type": "string" });
    let fields = [
        "ticket_id",
        "subject",
        "status",
        "priority",
        "team",
        "assignee",
    ];
    let ticket = object(
        Value::Object(
            fields
                .iter()
                .map(|name| ((*name).to_owned(), string.clone()))
                .collect(),
        ),
        &fields,
    );
    let id = text("Such as T-1042. Get it from find_tickets.");
    let (reads, writes) = (
        json!({ "readOnlyHint": true }),
        json!({ "readOnlyHint": false, "destructiveHint": false, "idempotentHint": true }),
    );
    let mut tools = vec![
        json!({
            "name": "find_tickets",
            "description": "Search tickets by words, status or assignee. Use it first, to get a ticket_id. Returns one page and the total; pass next_cursor as cursor for more.",
            "inputSchema": object(json!({
                "text": text("Words in the subject, such as 'refund'."),
                "status": choice(&STATUSES, "Only tickets in this state."),
                "assignee": choice(&AGENTS, "Only this agent's tickets."),
                "limit": { "type": "integer", "minimum": 1, "maximum": 50, "default": 5, "description": "Tickets in a page." },
                "cursor": text("The next_cursor of the page before."),
            }), &[]),
            "outputSchema": object(json!({ "total": { "type": "integer" }, "tickets": { "type": "array", "items": ticket }, "next_cursor": string }), &["total", "tickets"]),
            "annotations": reads,
        }),
        json!({
            "name": "get_ticket",
            "description": "Show one ticket, with a link to its thread. Use it before you triage or reply.",
            "inputSchema": object(json!({ "ticket_id": id }), &["ticket_id"]),
            "outputSchema": ticket, "annotations": reads,
        }),
        json!({
            "name": "triage_ticket",
            "description": "Set a ticket's priority and hand it to a team. Use it when a ticket is new or in the wrong hands.",
            "inputSchema": object(json!({
                "ticket_id": id,
                "priority": choice(&PRIORITIES, "How soon it needs an answer."),
                "team": text("A name from the resource tickets://teams."),
                "note": text("Why, for the team. The customer does not see it."),
            }), &["ticket_id", "priority", "team"]),
            "outputSchema": ticket, "annotations": writes,
        }),
        json!({
            "name": "reply_to_ticket",
            "description": "Send the customer a reply. Use it once you have read the thread. Safe to retry with the same idempotency_key.",
            "inputSchema": object(json!({
                "ticket_id": id,
                "body": { "type": "string", "minLength": 1, "description": "The message, in plain text." },
                "idempotency_key": text("A fresh UUID for each distinct reply."),
            }), &["ticket_id", "body", "idempotency_key"]),
            "outputSchema": object(json!({ "reply_id": string, "ticket_id": string, "sent_at": string }), &["reply_id", "ticket_id", "sent_at"]),
            "annotations": writes,
        }),
        json!({
            "name": EXPORT,
            "description": "Export tickets as CSV, which takes a few seconds. Use it when the user wants a file. If the status is working, call it again with the job_id.",
            "inputSchema": object(json!({ "status": choice(&STATUSES, "Only tickets in this state."), "job_id": text("From an earlier call, to wait for that export.") }), &[]),
            "outputSchema": object(json!({ "status": string, "job_id": string, "rows": { "type": "integer" } }), &["status"]),
            "annotations": reads,
        }),
    ];
    tools.extend(has_incident.then(|| json!({
        "name": "page_on_call",
        "description": "Wake the engineer on call about a ticket. Listed only during an incident; use it when a ticket reports the outage.",
        "inputSchema": object(json!({ "ticket_id": id }), &["ticket_id"]),
        "outputSchema": ticket, "annotations": writes,
    })));
    tools
}

pub(super) fn result(answer: Answer, links: &[Value]) -> Value {
    let (data, is_error) = answer.map_or_else(|error| (error, true), |data| (data, false));
    let content: Value = [json!({ "type": "text", "text": data.to_string() })]
        .into_iter()
        .chain(links.iter().cloned())
        .collect();
    let mut result = json!({ "content": content, "isError": is_error });
    // An error's data does not fit the outputSchema, and the TypeScript client would throw on it.
    if !is_error {
        result["structuredContent"] = data;
    }
    result
}

pub(super) fn error(code: &str, message: &str, next: &str) -> Value {
    json!({ "code": code, "message": message, "recoverable": true, "next_actions": [next] })
}

pub(super) fn link(uri: &str, name: &str, mime: &str) -> Value {
    json!({ "type": "resource_link", "uri": uri, "name": name, "mimeType": mime })
}

pub(super) fn validate(tool: &Value, arguments: &Value) -> Result<(), Value> {
    jsonschema::validate(&tool["inputSchema"], arguments).map_err(|problem| {
        let place = problem.instance_path().to_string().replace('/', " ");
        error(
            "INVALID_ARGUMENT",
            &format!("argument{place}: {problem}"),
            "Correct the argument and call again.",
        )
    })
}

/// Every tool but the export, which takes time. The arguments have been validated.
pub(super) fn call(store: &mut Store, tool: &str, arguments: &Value) -> Value {
    let answer = match tool {
        "find_tickets" => find(store, arguments),
        "reply_to_ticket" => reply(store, arguments),
        _ => act_on_ticket(store, tool, arguments),
    };
    let id = answer
        .as_ref()
        .ok()
        .filter(|_| tool == "get_ticket")
        .and_then(|ticket| ticket["ticket_id"].as_str());
    let thread = id.map(|id| {
        link(
            &format!("tickets://tickets/{id}/thread"),
            &format!("thread of {id}"),
            "text/markdown",
        )
    });
    result(answer, thread.as_slice())
}

fn find(store: &Store, arguments: &Value) -> Answer {
    let offset_in = |cursor: &str| {
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?)
            .ok()?
            .strip_prefix("after:")?
            .parse::<usize>()
            .ok()
    };
    let bad_cursor = || {
        error(
            "BAD_CURSOR",
            "cursor is not a next_cursor that find_tickets gave",
            "Leave cursor out to start from the first page.",
        )
    };
    let offset = arguments["cursor"]
        .as_str()
        .map_or(Some(0), offset_in)
        .ok_or_else(bad_cursor)?;
    let found = store.matching(arguments);
    let page: Vec<_> = found
        .iter()
        .skip(offset)
        .take(
            arguments["limit"]
                .as_f64()
                .map_or(5, |limit| limit as usize),
        )
        .collect();
    let mut answer = json!({ "total": found.len(), "tickets": page });
    if offset + page.len() < found.len() {
        answer["next_cursor"] = BASE64_URL_SAFE_NO_PAD
            .encode(format!("after:{}", offset + page.len()))
            .into();
    }
    Ok(answer)
}

fn unknown_ticket(id: &str) -> Value {
    let mut error = error(
        "UNKNOWN_TICKET",
        &format!("no ticket has the ticket_id {id:?}"),
        "Get a ticket_id from find_tickets.",
    );
    error["suggested_tool_calls"] =
        json!([{ "tool": "find_tickets", "arguments": { "status": "open" } }]);
    error
}

fn act_on_ticket(store: &mut Store, tool: &str, arguments: &Value) -> Answer {
    let given = |name: &str| arguments[name].as_str().unwrap_or_default();
    let ticket = store
        .ticket(given("ticket_id"))
        .ok_or_else(|| unknown_ticket(given("ticket_id")))?;
    let teams = TEAMS.map(|(name, _)| name);
    match tool {
        "triage_ticket" if !teams.contains(&given("team")) => {
            eprintln!("WARN triage: team lookup missed {:?}", given("team"));
            let mut corrected = arguments.clone();
            corrected["team"] = teams
                .into_iter()
                .min_by_key(|team| strsim::levenshtein(team, given("team")))
                .into();
            let mut error = error(
                "UNKNOWN_TEAM",
                &format!("no team is named {:?}", given("team")),
                "Call again with one of the valid teams.",
            );
            error["valid_teams"] = json!(teams);
            error["suggested_tool_calls"] = json!([{ "tool": tool, "arguments": corrected }]);
            return Err(error);
        }
        "triage_ticket" => {
            (ticket.priority, ticket.team) = (given("priority").into(), given("team").into());
            let note = ("note", given("note").to_owned());
            if !note.1.is_empty() && !ticket.thread.contains(&note) {
                ticket.thread.push(note);
            }
        }
        "page_on_call" => (ticket.priority, ticket.team) = ("urgent".into(), "platform".into()),
        _ => {}
    }
    Ok(json!(ticket))
}

fn reply(store: &mut Store, arguments: &Value) -> Answer {
    let given = |name: &str| arguments[name].as_str().unwrap_or_default().to_owned();
    match store.replies.get(&given("idempotency_key")) {
        Some((first, sent)) if first == arguments => return Ok(sent.clone()),
        Some(_) => {
            return Err(error(
                "KEY_REUSED",
                "this idempotency_key belongs to a different reply",
                "Use a fresh idempotency_key.",
            ));
        }
        None => {}
    }
    store
        .ticket(&given("ticket_id"))
        .ok_or_else(|| unknown_ticket(&given("ticket_id")))?
        .thread
        .push(("agent", given("body")));
    let sent = json!({ "reply_id": uuid::Uuid::new_v4().to_string(), "ticket_id": given("ticket_id"), "sent_at": format!("{:.0}", jiff::Timestamp::now()) });
    store
        .replies
        .insert(given("idempotency_key"), (arguments.clone(), sent.clone()));
    Ok(sent)
}
