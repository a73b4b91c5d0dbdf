//! A legacy server as a function from a request to what it sends back.

use serde_json::{Value, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Build {
    #[default]
    First,
    /// `add` has lost its argument `b`, and `weather` is new.
    Second,
    /// It prints to standard output, and lists a tool with no schema.
    Faulty,
    /// It also has `stays`, with a page of 40 rows, and `stay`, which takes one's id and answers in Markdown.
    WithRows,
    /// It lists nothing.
    Empty,
    /// It never answers.
    Silent,
}

fn tools(build: Build) -> Value {
    let tool = |name: &str, description: &str, is_read_only: bool, properties: Value| json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties }, "annotations": { "readOnlyHint": is_read_only } });
    let number = |description: &str| json!({ "type": "integer", "description": description });
    let mut add = tool(
        "add",
        "Add two whole numbers. Use it for sums.",
        true,
        json!({ "a": number("The first."), "b": number("The second.") }),
    );
    add["inputSchema"]["required"] = json!(["a"]);
    let booking = json!({
        "city": { "type": "string", "description": "Where to stay.", "examples": ["Oslo", "Rome"] },
        "room": { "enum": ["single", "double"], "default": "single" },
        "from": { "anyOf": [{ "type": "string", "format": "date" }, { "type": "null" }] },
        "guests": { "type": "array", "items": { "type": "object", "properties": { "name": { "type": "string" } } } },
    });
    let mut tools = vec![
        add,
        tool("book", "Book a room.", false, booking),
        tool("fail", "", true, json!({})),
        tool("slow", "Take a long time.", true, json!({})),
    ];
    match build {
        Build::Second => {
            tools[0]["inputSchema"]["properties"] = json!({ "a": number("The first.") });
            tools.push(tool("weather", "Tell the weather.", true, json!({})));
        }
        Build::Faulty => tools.push(json!({ "name": "schemaless" })),
        Build::WithRows => tools.extend([
            tool(
                "stays",
                "List the bookings.",
                true,
                json!({ "cursor": { "type": "string" } }),
            ),
            tool(
                "stay",
                "Show one booking.",
                true,
                json!({ "stay_id": { "type": "string" } }),
            ),
        ]),
        Build::Empty => tools.clear(),
        Build::First | Build::Silent => {}
    }
    tools.into()
}

fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

/// The lines of its standard output.
pub(super) fn respond(build: Build, message: &Value) -> Vec<String> {
    let params = &message["params"];
    let line = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        message.to_string()
    };
    let result = match (
        message["method"].as_str().unwrap_or_default(),
        params["name"].as_str(),
    ) {
        _ if build == Build::Silent || message["id"].is_null() => return Vec::new(),
        ("", _) => {
            return vec![line(
                json!({ "id": message["id"].as_str().and_then(|id| id.parse::<u64>().ok()), "result": text("Booked.") }),
            )];
        }
        ("initialize", _) => {
            let capabilities = if build == Build::Empty {
                json!({ "tools": {} })
            } else {
                json!({ "tools": {}, "resources": {}, "prompts": {} })
            };
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": { "name": "hotel", "version": "1.2.0" }, "instructions": "Book rooms." })
        }
        ("tools/list", _) => json!({ "tools": tools(build) }),
        ("resources/list", _) => {
            json!({ "resources": [{ "uri": "hotel://rules", "name": "rules" }] })
        }
        ("resources/templates/list", _) => {
            json!({ "resourceTemplates": [{ "uriTemplate": "hotel://rooms/{number}", "name": "room" }] })
        }
        ("prompts/list", _) => {
            json!({ "prompts": [{ "name": "welcome", "arguments": [{ "name": "guest", "required": true }] }] })
        }
        ("resources/read", _) => {
            json!({ "contents": [{ "uri": params["uri"], "text": "No pets." }] })
        }
        ("prompts/get", _) => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "Welcome!" } }] })
        }
        ("tools/call", Some("add")) => {
            let sum: i64 = ["a", "b"]
                .iter()
                .filter_map(|name| params["arguments"][name].as_i64())
                .sum();
            let sum = json!({ "sum": sum });
            json!({ "content": [{ "type": "text", "text": sum.to_string() }], "structuredContent": sum })
        }
        ("tools/call", Some("stays")) => {
            let notes = "A quiet room, far from the lift, with a cot and a late breakfast.";
            let stay = |row: usize| json!({ "id": format!("S-{row}"), "nights": row % 7, "notes": notes, "guest": { "name": format!("Guest {row}") } });
            text(&json!({ "stays": (0..40).map(stay).collect::<Value>(), "total": 95, "next_cursor": "40" }).to_string())
        }
        ("tools/call", Some("stay")) => text(
            "# Stay\n\nIt is **paid**.\n\n| night | price |\n|---|---|\n| Friday | 80 |\n\n```\nhotel show\n```\n",
        ),
        ("tools/call", Some("fail")) => {
            json!({ "content": [{ "type": "text", "text": "error" }], "isError": true })
        }
        ("tools/call", Some("slow")) => {
            let progress = json!({ "progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 4, "message": "warming up" });
            return vec![line(
                json!({ "method": "notifications/progress", "params": progress }),
            )];
        }
        ("tools/call", Some("book")) => {
            let schema = json!({ "type": "object", "properties": { "nights": { "type": "integer", "default": 2 } } });
            // The question's id tells which call its answer finishes.
            let id = message["id"].to_string();
            return vec![line(
                json!({ "id": id, "method": "elicitation/create", "params": { "message": "How long?", "requestedSchema": schema } }),
            )];
        }
        _ => {
            return vec![line(
                json!({ "id": message["id"], "error": { "code": -32601, "message": "no such method" } }),
            )];
        }
    };
    let noise = (build == Build::Faulty && message["method"] == "initialize")
        .then(|| "starting up".to_owned());
    noise
        .into_iter()
        .chain([line(json!({ "id": message["id"], "result": result }))])
        .collect()
}
