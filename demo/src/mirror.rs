//! The same backend done badly, on purpose: one tool for each REST endpoint, with the usual faults.

use serde_json::{Value, json};

use super::tickets::{AGENTS, Store, TEAMS};

const RESOURCES: [&str; 6] = ["ticket", "comment", "team", "agent", "tag", "macro"];
const VERBS: [(&str, &str); 5] = [
    ("list", "GET"),
    ("get", "GET"),
    ("create", "POST"),
    ("update", "PUT"),
    ("delete", "DELETE"),
];
const BOILERPLATE: &str =
    "Requires an authenticated session. See the REST API reference for details.";

fn tool(
    name: &str,
    description: &str,
    is_read_only: bool,
    properties: Value,
    required: &[&str],
) -> Value {
    let links = json!({ "type": "object", "properties": { "self": { "type": "string" }, "next": { "type": "string" }, "prev": { "type": "string" } } });
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "title": format!("{name}Arguments"),
        "type": "object", "properties": properties, "required": required, "$defs": { "Links": links },
    });
    json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": is_read_only } })
}

pub(super) fn tools() -> Vec<Value> {
    let (id, data) = (
        json!({ "type": "string", "title": "Id" }),
        json!({ "type": "object", "title": "Data" }),
    );
    let endpoint = |resource: &str, (verb, method): (&str, &str)| {
        let (name, path, properties, required): (_, _, _, &[&str]) = match verb {
            "list" => (format!("list_{resource}s"), "", json!({}), &[]),
            "create" => (
                format!("create_{resource}"),
                "",
                json!({ "data": data }),
                &["data"],
            ),
            "update" => (
                format!("update_{resource}"),
                "/{id}",
                json!({ "id": id, "data": data }),
                &["id", "data"],
            ),
            _ => (
                format!("{verb}_{resource}"),
                "/{id}",
                json!({ "id": id }),
                &["id"],
            ),
        };
        tool(
            &name,
            &format!("{method} /api/v2/{resource}s{path}. {BOILERPLATE}"),
            method == "GET" || name == "delete_tag",
            properties,
            required,
        )
    };
    let mut tools: Vec<Value> = RESOURCES
        .iter()
        .flat_map(|resource| VERBS.map(|verb| endpoint(resource, verb)))
        .collect();
    let query = json!({ "q": { "type": "string" }, "status": { "type": "string", "description": "One of: open, pending, closed." } });
    tools.extend([
        tool(
            "search_tickets",
            "Search tickets by a query and return the matches.",
            true,
            query.clone(),
            &["q"],
        ),
        tool(
            "find_tickets",
            "Find tickets by query and return matches.",
            true,
            query,
            &["q"],
        ),
        tool("get_ticket_count", "", true, json!({}), &[]),
        tool(
            "get_api_docs",
            "Returns the API documentation.",
            true,
            json!({}),
            &[],
        ),
    ]);
    tools
}

fn text(text: impl ToString, is_error: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text.to_string() }], "isError": is_error })
}

fn rows(store: &Store, resource: &str) -> Vec<Value> {
    let named = |names: &[&str]| names.iter().map(|name| json!({ "id": name })).collect();
    match resource {
        "ticket" => store.tickets.iter().map(|ticket| json!(ticket)).collect(),
        "comment" => store
            .tickets
            .iter()
            .take(100)
            .map(|it| json!({ "id": it.ticket_id, "body": it.thread[0].1 }))
            .collect(),
        "team" => named(&TEAMS.map(|(name, _)| name)),
        "agent" => named(&AGENTS),
        _ => named(&["1", "2"]),
    }
}

/// The error is a protocol error's message.
pub(super) fn call(store: &mut Store, tool: &str, arguments: &Value) -> Result<Value, String> {
    let (verb, resource) = tool.split_once('_').unwrap_or_default();
    Ok(match (verb, arguments["id"].as_str()) {
        _ if tool == "get_ticket_count" => text(store.tickets.len(), false),
        _ if tool == "get_api_docs" => text(
            format!(
                "Each of {} has five endpoints under /api/v2.",
                RESOURCES.join(", ")
            ),
            false,
        ),
        ("search", _)
            if arguments["q"]
                .as_str()
                .is_some_and(|words| words.contains('\'')) =>
        {
            text("OperationalError: near \"s\": syntax error", true)
        }
        ("search" | "find", _) => text(
            json!(
                store.matching(&json!({ "text": arguments["q"], "status": arguments["status"] }))
            ),
            false,
        ),
        ("list", _) => text(json!(rows(store, resource.trim_end_matches('s'))), false),
        ("get", None) => return Err("invalid params".into()),
        ("get", Some(id)) => {
            match rows(store, resource)
                .into_iter()
                .find(|row| row["id"] == id || row["ticket_id"] == id)
            {
                Some(row) => text(row, false),
                None if resource == "ticket" => text("Error: 404 Not Found", false),
                None if resource == "comment" => text(
                    "Traceback (most recent call last):\n  File \"/srv/desk/api.py\", line 88, in get\nKeyError",
                    true,
                ),
                None => text("Request failed.", true),
            }
        }
        _ => text("403 Forbidden", true),
    })
}
