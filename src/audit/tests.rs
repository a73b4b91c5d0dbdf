//! For every rule, a case that fires and a near miss that does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::probing::variations::OUTSIDE_TEXT;
use super::probing::{Attempt, Evidence, Lapse, LapseKind, Probe};
use super::rules::RULES;
use super::{ReviewInput, Reviewer};
use crate::event::{Event, Note, Origin, Time, What};
use crate::protocol::{Fault, FaultKind, ListKind};
use crate::session::Session;

/// A conversation, as the events that a host's would yield.
#[derive(Clone, Default)]
struct Talk {
    session: Session,
    evidence: Evidence,
    connection: u32,
    count: u64,
    seconds: i64,
    /// The tools of a second server.
    neighbour: Option<Box<Talk>>,
}

impl Talk {
    fn event(mut self, what: impl Into<What>) -> Self {
        self.count += 1;
        let at = Time(self.seconds * 1_000_000);
        self.session.apply(&Event {
            seq: self.count,
            at,
            connection: self.connection,
            origin: Origin::Host,
            call: None,
            what: what.into(),
        });
        self
    }

    fn raw(self, text: &str) -> Self {
        self.event(What::Received(text.to_owned().into()))
    }

    fn ask(self, method: &str, params: Value) -> Self {
        self.event(What::Sent(
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
                .to_string()
                .into(),
        ))
    }

    fn reply(self, member: &str, value: Value) -> Self {
        self.raw(&json!({ "jsonrpc": "2.0", "id": 1, member: value }).to_string())
    }

    fn notify(self, method: &str) -> Self {
        self.raw(
            &json!({ "jsonrpc": "2.0", "method": format!("notifications/{method}") }).to_string(),
        )
    }

    fn legacy(self, capabilities: Value) -> Self {
        self.ask("initialize", json!({})).reply(
            "result",
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }),
        )
    }

    fn modern(mut self) -> Self {
        self.connection += 1;
        let greeting = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "resultType": "complete", "ttlMs": 0, "cacheScope": "public" });
        self.ask("server/discover", json!({}))
            .reply("result", greeting)
    }

    fn list(self, tools: &[Value]) -> Self {
        self.ask("tools/list", json!({}))
            .reply("result", json!({ "tools": tools }))
    }

    fn calling(self, arguments: Value) -> Self {
        self.ask(
            "tools/call",
            json!({ "name": "list_orders", "arguments": arguments }),
        )
    }

    fn wait(mut self, seconds: i64) -> Self {
        self.seconds += seconds;
        self
    }

    fn rules(&self) -> BTreeSet<&'static str> {
        let mut reviewer = Reviewer::default();
        let findings = reviewer.review(&ReviewInput {
            session: &self.session,
            evidence: &self.evidence,
            is_one_build: true,
            first_connection: 0,
        });
        let tools = |talk: &Self| {
            (
                "server".to_owned(),
                talk.session.listing(ListKind::Tools).entries.clone(),
            )
        };
        let servers: Vec<_> = [self]
            .into_iter()
            .chain(self.neighbour.as_deref())
            .map(tools)
            .collect();
        reviewer
            .review_together(&servers, findings)
            .iter()
            .map(|finding| finding.rule.name)
            .collect()
    }
}

fn tool(name: &str, description: &str, properties: Value) -> Value {
    json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties } })
}

fn with(mut tool: Value, pointer: &str, value: Value) -> Value {
    *pointer
        .split('/')
        .fold(&mut tool, |value, key| &mut value[key]) = value;
    tool
}

fn listed(tools: &[Value]) -> Talk {
    Talk::default().list(tools)
}

fn named(name: &str, description: &str) -> Talk {
    listed(&[tool(name, description, json!({}))])
}

fn taking(name: &str, schema: Value) -> Talk {
    listed(&[tool("act", "Acts on things.", json!({ name: schema }))])
}

fn having(pointer: &str, value: Value) -> Talk {
    listed(&[with(
        tool(
            "act",
            "Acts on things.",
            json!({ "a": { "$ref": "#/$defs/A" } }),
        ),
        pointer,
        value,
    )])
}

fn annotated(name: &str, description: &str, annotations: Value) -> Talk {
    listed(&[with(
        tool(name, description, json!({})),
        "annotations",
        annotations,
    )])
}

fn pair(one: (&str, &str), other: (&str, &str)) -> Talk {
    listed(&[
        tool(one.0, one.1, json!({})),
        tool(other.0, other.1, json!({})),
    ])
}

fn many(names: impl Iterator<Item = String>) -> Talk {
    listed(
        &names
            .map(|name| tool(&name, &name, json!({})))
            .collect::<Vec<_>>(),
    )
}

fn text(text: impl ToString) -> Value {
    json!({ "content": [{ "type": "text", "text": text.to_string() }] })
}

fn failure(message: &str) -> Value {
    with(text(message), "isError", true.into())
}

fn orders() -> Talk {
    listed(&[tool(
        "list_orders",
        "Lists orders.",
        json!({ "region": {} }),
    )])
}

fn answered(result: Value) -> Talk {
    orders().calling(json!({})).reply("result", result)
}

fn probed(mistake: Attempt, results: &[Value]) -> Talk {
    let mut talk = results.iter().fold(orders(), |talk, result| {
        talk.calling(json!({})).reply("result", result.clone())
    });
    talk.evidence.probes.push(Probe {
        attempt: mistake,
        subject: "list_orders".into(),
        calls: (0..results.len()).collect(),
        good: None,
        before: Vec::new(),
    });
    talk
}

/// A good call, and a probe whose calls have these arguments and results.
fn varied(attempt: Attempt, good: Value, calls: &[(Value, Value)]) -> Talk {
    let arguments = json!({ "state": { "enum": ["open", "shut", "all"] }, "min_size": { "type": "integer" }, "cursor": { "type": "string" } });
    let first = listed(&[tool("list_orders", "", arguments)])
        .calling(json!({}))
        .reply("result", good);
    let mut talk = calls.iter().fold(first, |talk, (arguments, result)| {
        talk.calling(arguments.clone())
            .reply("result", result.clone())
    });
    let subject = calls[0]
        .0
        .as_object()
        .unwrap()
        .keys()
        .fold("list_orders".to_owned(), |tool, name| {
            format!("{tool}.{name}")
        });
    talk.evidence.probes.push(Probe {
        attempt,
        subject,
        calls: (1..=calls.len()).collect(),
        good: Some(0),
        before: Vec::new(),
    });
    talk
}

/// The product's tests make the experiments.
fn lapsed(rule: &'static str, kind: LapseKind) -> Case {
    let mut talk = orders();
    talk.evidence.lapses.push(Lapse::of_server(kind, ""));
    (rule, vec![talk], vec![orders()])
}

fn task(id: &str, lifetime: Value) -> Talk {
    answered(json!({ "task": { "taskId": id, "status": "working", "ttl": lifetime } }))
        .ask("tasks/result", json!({ "taskId": id }))
        .reply("result", text("done"))
}

/// A rule, the conversations on which it fires, and those on which it does not.
type Case = (&'static str, Vec<Talk>, Vec<Talk>);

#[rustfmt::skip]
fn definitions() -> Vec<Case> {
    let described = |text: &str| taking("mode", json!({ "anyOf": [{ "type": "string" }, { "type": "null" }], "description": text }));
    let read_only = |name: &str, description: &str| annotated(name, description, json!({ "readOnlyHint": true }));
    let id = |text: &str| listed(&[with(tool("act", "Acts.", json!({ "order_id": { "description": text } })), "inputSchema/required", json!(["order_id"])), tool("find_orders", "Finds.", json!({}))]);
    let nested = json!({ "type": "object", "properties": { "b": {} } });
    let crud = |nouns: &[&str]| many(nouns.iter().flat_map(|noun| ["get", "list", "create", "delete"].map(|verb| format!("{verb}_{noun}"))));
    let beside = |name: &str, description: &str| Talk { neighbour: Some(named("search_docs", "Search the manuals for a phrase.").into()), ..named(name, description) };
    vec![
        ("invalid-schema", vec![taking("a", json!({ "type": "int" })), having("inputSchema/type", json!("array"))], vec![taking("a", json!(true)), taking("a", json!({ "pattern": "^[^]*$" })), taking("a", json!({ "enum": [] }))]),
        ("impossible-schema", vec![taking("a", json!({ "type": "integer", "enum": ["1"] })), taking("a", json!({ "minimum": 2, "maximum": 1 }))], vec![taking("a", json!({ "minimum": 1, "maximum": 1 }))]),
        ("bad-pattern", vec![taking("a", json!({ "pattern": "([" }))], vec![taking("a", json!({ "pattern": "^(?!x)[^]+$" }))]),
        ("illegal-name", vec![named("a b", ""), named(&"a".repeat(129), "")], vec![named("a.b-C_1", "")]),
        ("duplicate-name", vec![pair(("a", "One."), ("a", "Two."))], vec![pair(("a", "One."), ("A", "Two."))]),
        ("required-unknown", vec![having("inputSchema/required", json!(["b"]))], vec![having("inputSchema/required", json!(["a"])), having("inputSchema/anyOf", json!([{ "required": ["a"] }]))]),
        ("bad-default", vec![taking("a", json!({ "enum": ["x"], "default": "y" })), taking("a", json!({ "type": "string", "default": null }))], vec![taking("a", json!({ "type": ["string", "null"], "default": null }))]),
        ("unused-defs", vec![having("inputSchema/$defs", json!({ "A": {}, "B": {} }))], vec![having("inputSchema/$defs", json!({ "A": { "items": { "$ref": "#/$defs/B" } }, "B": {} }))]),
        ("unresolved-ref", vec![having("title", json!("x"))], vec![having("inputSchema/$defs/A", json!({}))]),
        ("openapi-nullable", vec![taking("a", json!({ "type": "string", "nullable": true }))], vec![taking("a", json!({ "type": ["string", "null"], "nullable": true }))]),
        ("host-rejects", vec![taking("a[]", json!({})), taking("a", json!({ "type": "array" })), named("a.b", ""), taking("a", json!({ "enum": [] }))], vec![taking("a", json!({ "oneOf": [{}] })), taking("a", json!({ "enum": [1] }))]),
        ("api-rejects", vec![taking("a", json!({ "enum": ["", "x"] }))], vec![taking("a", json!({ "enum": ["x"] }))]),
        ("host-cuts", vec![named("a", &"x".repeat(16_400)), named(&"a".repeat(60), "")], vec![named("a", &"x".repeat(16_384))]),
        ("invisible-text", ["a\u{200b}", "a\u{e0041}", "a\u{200d}b", "a\u{3164}"].map(described).into(), ["👩\u{200d}🚀\r\n\ttab"].map(described).into()),
        ("no-description", vec![named("a", " "), named("get_order", "Get order"), named("a", "TODO")], vec![named("get_order", "Get an order by its number.")]),
        ("cryptic-argument", vec![taking("grp", json!({})), taking("rows", json!({ "description": "Rows.", "items": { "properties": { "cnt": {} } } }))], vec![taking("url", json!({})), taking("grp", json!({ "description": "The group." }))]),
        (
            "prose-choices",
            ["One of: air, sea.", "Shipping speed: standard, express or overnight.", "Valid values are draft, sent and paid.", "Allowed: red, green, blue", "Accepts low, medium or high", "Order (asc/desc)", "Possible values: A, B, C (default A)", "'in stock' or 'sold out'", "One of:\n- air\n- sea"].map(described).into(),
            ["The path; can be absolute or relative.", "Either name or email.", "Must be 10 or more.", "A colour, such as 'red' or 'blue'.", "Saved as page.{png|jpeg}", "In the format '/a' or '/a/b'.", "A column span: 'B' or 'B:D'."].map(described).into(),
        ),
        ("prose-bounds", vec![taking("n", json!({ "type": "integer", "description": "Rows, at most 50." }))], vec![taking("n", json!({ "type": "integer", "description": "Rows (1-50).", "maximum": 50 }))]),
        ("json-in-string", vec![described("A JSON-encoded list of rows.")], vec![described("The path of a JSON file.")]),
        ("unknown-tool-mentioned", vec![pair(("shop_pay", "Call list_carts first."), ("shop_list_carts", "Lists."))], vec![pair(("shop_pay", "Call shop_list first, and use snake_case."), ("shop_list", "Lists."))]),
        (
            "contradictory-annotation",
            vec![read_only("delete_order", "Erases."), read_only("clear_cart", "Empties it."), read_only("refund_order", "Pays it back."), annotated("drop_table", "", json!({ "destructiveHint": false }))],
            vec![read_only("refund_status", "How far it is."), read_only("post_search", ""), read_only("book_finder", "Returns books."), read_only("book_age", "Say how old it is."), read_only("add", "Add two numbers.")],
        ),
        ("no-annotations", vec![pair(("get_row", ""), ("delete_row", ""))], vec![pair(("get_row", ""), ("list_rows", ""))]),
        (
            "similar-tools",
            vec![pair(("get_order_info", "Get information about an order."), ("get_order_details", "Get the details of an order.")), pair(("find_articles", "Find articles by keyword."), ("search_articles", "Search articles matching a query.")), pair(("notify", "Sends a note."), ("send_message", "Sends a note."))],
            vec![pair(("close_order", "Close it. Use it when the user asks about one order."), ("reopen_order", "Reopen it. Use it when the user asks about one order.")), pair(("get_order", "Get an order."), ("get_invoice", "Get an invoice."))],
        ),
        ("undescribed-argument", vec![taking("colour", json!({}))], vec![taking("things", json!({})), taking("colour", json!({ "enum": ["red"] }))]),
        ("opaque-id", vec![listed(&[with(tool("act", "Acts.", json!({ "order_id": {} })), "inputSchema/required", json!(["order_id"]))])], vec![id("The order to use.")]),
        ("no-guidance", vec![pair(("get_order", "Get an order."), ("get_order_summary", "Get a summary of an order."))], vec![pair(("a", "Does this."), ("b", "Does that.")), pair(("get_order", "Get an order. Use it first."), ("get_order_summary", "Get a summary of an order."))]),
        ("no-example", vec![listed(&[with(tool("act", "", json!({ "a": { "type": "object" } })), "inputSchema/required", json!(["a"]))])], vec![taking("a", nested)]),
        ("task-only", vec![having("execution/taskSupport", json!("required"))], vec![having("execution/taskSupport", json!("optional"))]),
        ("name-collision", vec![beside("search_docs", "Other.")], vec![beside("search_wiki", "Other.")]),
        ("servers-overlap", vec![beside("lookup", "Search manuals for a phrase.")], vec![beside("lookup", "Search the web.")]),
        ("endpoint-mirror", vec![crud(&["order", "user", "team"])], vec![crud(&["order", "user"])]),
        ("crowded-cluster", vec![many((0..14).map(|n| format!("step{n}_{}", if n < 8 { "invoice" } else { "order" })))], vec![many((0..8).map(|n| format!("step{n}_tool"))), many((0..7).map(|n| format!("step{n}_invoice")))]),
        ("static-tool", vec![named("get_terms_of_service", ""), named("help", "")], vec![listed(&[tool("get_docs", "", json!({ "topic": {} }))])]),
        ("unbounded-list", vec![named("get_all_users", ""), listed(&[tool("search_users", "", json!({ "last_name": {}, "max_price": {} }))])], vec![listed(&[tool("search_users", "", json!({ "maxResults": {} }))]), named("get_user", "")]),
        ("no-idempotency-key", vec![named("post_comment", ""), named("make_payment", "")], vec![listed(&[tool("post_comment", "", json!({ "idempotencyKey": {} }))]), named("create_folder", "")]),
        ("ids-without-schema", vec![named("a", "Returns the new id."), named("a", "The slot ID is returned.")], vec![listed(&[with(tool("a", "Returns the new id.", json!({})), "outputSchema", json!({}))])]),
    ]
}

#[rustfmt::skip]
fn traffic() -> Vec<Case> {
    let refused = |code: i64, message: &str| orders().calling(json!({})).reply("error", json!({ "code": code, "message": message }));
    let (said, failed) = (|message: &str| answered(text(message)), |message: &str| answered(failure(message)));
    let typed = |data: Value| listed(&[with(tool("list_orders", "", json!({})), "outputSchema/properties/n/type", json!("integer"))]).calling(json!({})).reply("result", with(text(""), "structuredContent", data));
    let typed_error = |data: Value| listed(&[with(tool("list_orders", "", json!({})), "outputSchema/properties/n/type", json!("integer"))]).calling(json!({})).reply("result", with(failure("no"), "structuredContent", data));
    let polled = |message: &str| answered(json!({ "task": { "taskId": "t", "status": "working" } })).ask("tasks/get", json!({ "taskId": "t" })).reply("error", json!({ "code": -32602, "message": message }));
    let gif = |mime: &str| answered(json!({ "content": [{ "type": "image", "mimeType": mime, "data": "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=" }] }));
    let dated = |at: &str| listed(&[with(tool("list_orders", "", json!({})), "outputSchema/properties/at/format", json!("date-time"))]).calling(json!({})).reply("result", with(text(""), "structuredContent/at", json!(at)));
    let slow = |seconds| orders().calling(json!({})).wait(seconds).reply("result", text(""));
    vec![
        (
            "failure-as-success",
            ["❌ Error: no", "An error occurred: x", "Error occurred: x",  "TypeError: Cannot read", "Request failed with status code 500", "Order not found", "Permission denied", r#"{"status":"failed"}"#, r#"{"errors":["x"]}"#, r#"{"statusCode":404}"#, r#"{"result":"{\"ok\":false}"}"#].map(said).into(),
            ["Error rate over the last hour: 0.2%", "Invalid addresses found: 0", r#"{"job_id":"j","status":"failed"}"#, r#"{"error":null}"#].map(said).into(),
        ),
        ("bad-arguments", vec![orders().calling(json!({ "area": 1 })).reply("result", text(""))], vec![orders().calling(json!({ "region": 1 })).reply("result", text(""))]),
        ("fixable-protocol-error", vec![refused(-32602, "no")], vec![refused(-32603, "the database is down")]),
        ("unhelpful-error", ["API call failed", "Service not available", "Something went wrong. Try again."].map(failed).into(), ["No such region.", "Valid values: a, b", "Call find_orders first."].map(failed).into()),
        ("leaky-error", ["Traceback (most recent call last):", "cannot open /etc/app/keys.yaml", &format!("bad key sk-{}", "4eC39HqL".repeat(3)), "password=hunter2hunter2"].map(failed).into(), vec![failed("see https://example.test/app/help.html"), said("/etc/app/keys.yaml")]),
        ("no-error-code", vec![failed("no such team")], vec![failed("UNKNOWN_TEAM: no such team"), failed(r#"{"code":"unknown"}"#)]),
        ("off-schema-error", vec![typed_error(json!({ "n": "1" }))], vec![typed_error(json!({ "n": 1 })), failed("no")]),
        ("off-schema-result", vec![typed(json!({ "n": "1" }))], vec![typed(json!({ "n": 1 }))]),
        ("off-format-result", vec![dated("2027-01-15T09:30:00")], vec![dated("2027-01-15T09:30:00Z")]),
        ("no-text-twin", vec![answered(with(text("done"), "structuredContent/n", json!(17)))], vec![answered(with(text("it is 17"), "structuredContent/n", json!(17)))]),
        ("oversized-result", vec![said(&"one two ".repeat(6000))], vec![said(&"one two ".repeat(3000))]),
        ("silent-truncation", vec![answered(text(json!({ "data": { "items": vec![json!({ "total": 1 }); 100] } }))), said(&"row\n".repeat(100))], vec![answered(text(json!({ "items": vec![1; 100], "next_cursor": "c" }))), answered(text(json!(vec![1; 99])))]),
        ("guessable-handle", vec![task("task-4", json!(1)), said(r#"{"job_id":"17"}"#)], vec![task("9f3ac01b77d2", json!(1)), said(r#"{"order_id":"17"}"#)]),
        ("silent-slow-call", vec![slow(6)], vec![slow(4)]),
        ("task-without-ttl", vec![task("t", Value::Null)], vec![task("t", json!(1000))]),
        ("lost-task", vec![polled("Task not found")], vec![polled("The oven broke")]),
        ("bad-image", vec![gif("image/png"), gif("image/svg+xml")], vec![gif("image/gif")]),
    ]
}

#[rustfmt::skip]
fn protocol() -> Vec<Case> {
    let (new, ping) = (Talk::default, r#"{"jsonrpc":"2.0","method":"notifications/x"}"#);
    let [a, b] = ["a", "b"].map(|name| tool(name, "", json!({})));
    let (both, swapped, one) = ([a.clone(), b.clone()], [b, a.clone()], [a]);
    let noted = |kind| new().event(Note::Fault(Fault::new(kind, "")));
    let paged = |next: Value| new().ask("tools/list", json!({})).reply("result", json!({ "tools": [], "nextCursor": "c" })).ask("tools/list", json!({ "cursor": "c" })).reply("result", json!({ "tools": [], "nextCursor": next }));
    let error = json!({ "code": -32601, "message": "no" });
    let unlisted = |capabilities| new().legacy(capabilities).ask("prompts/list", json!({})).reply("error", error.clone());
    vec![
        ("stdout-noise", vec![new().raw("hello")], vec![new().raw(" ")]),
        ("bad-encoding", vec![new().raw(&format!("\u{feff}{ping}"))], vec![new().raw(&format!("{ping}\r"))]),
        ("malformed-message", vec![new().raw(&format!("[{ping}]"))], vec![new().raw(ping)]),
        ("stray-response", vec![new().reply("result", json!({}))], vec![new().ask("ping", json!({})).reply("result", json!({}))]),
        ("malformed-entry", vec![listed(&[json!({ "name": "a" })])], vec![listed(&one)]),
        ("malformed-result", vec![answered(json!({ "content": [{ "type": "smell" }] }))], vec![answered(json!({ "content": [] }))]),
        ("wrong-type", vec![having("title", Value::Null), new().legacy(json!({ "tools": [] })), new().modern().ask("tools/list", json!({})).reply("result", json!({ "tools": [], "ttlMs": -1 }))], vec![having("title", json!("Act")), new().modern()]),
        ("client-refuses", vec![new().raw(r#"{"jsonrpc":"2.0","method":"notifications/x","params":{"a":"\ud83d"}}"#)], vec![new().raw(r#"{"jsonrpc":"2.0","method":"notifications/x","params":{"a":"\ud83d\ude00"}}"#)]),
        ("http-violation", vec![noted(FaultKind::HttpRule)], vec![noted(FaultKind::SessionExpired)]),
        ("wrong-revision", vec![new().ask("initialize", json!({})).reply("result", json!({ "protocolVersion": "1" }))], vec![new().legacy(json!({}))]),
        ("missing-field", vec![new().modern().list(&[])], vec![new().modern(), new().legacy(json!({})).list(&[])]),
        ("undeclared-capability", vec![new().legacy(json!({})).list(&one), new().legacy(json!({})).notify("message")], vec![new().legacy(json!({ "tools": {}, "logging": {} })).list(&one).notify("message")]),
        ("declared-not-served", vec![new().ask("logging/setLevel", json!({})).reply("error", error.clone())], vec![new().ask("server/discover", json!({})).reply("error", error.clone())]),
        ("broken-listing", vec![unlisted(json!({ "prompts": {} }))], vec![unlisted(json!({}))]),
        ("broken-paging", vec![paged(json!("c"))], vec![paged(Value::Null)]),
        ("unknown-method-mishandled", vec![noted(FaultKind::IgnoredDiscover)], vec![noted(FaultKind::SessionExpired)]),
        ("silent-list-change", vec![listed(&one).list(&both)], vec![listed(&one).notify("tools/list_changed").list(&both)]),
        ("list-varies", vec![new().modern().list(&one).modern().list(&both)], vec![new().modern().list(&one).modern().list(&one)]),
        ("unstable-order", vec![listed(&both).list(&swapped)], vec![listed(&both).list(&both)]),
                ("session-expired", vec![noted(FaultKind::SessionExpired)], vec![noted(FaultKind::IgnoredDiscover)]),
        ("header-mismatch", vec![noted(FaultKind::HeaderMismatch)], vec![noted(FaultKind::SessionExpired)]),
        lapsed("other-era", LapseKind::OtherEra),
        lapsed("outlives-input", LapseKind::OutlivesInput),
    ]
}

#[rustfmt::skip]
fn extensions() -> Vec<Case> {
    let read = |talk: Talk, uri: &str, contents: Value| talk.ask("resources/read", json!({ "uri": uri })).reply("result", json!({ "contents": [with(contents, "uri", json!(uri))] }));
    let page = |contents: Value| read(having("_meta/ui/resourceUri", json!("ui://page")), "ui://page", contents);
    let html = json!({ "mimeType": "text/html;profile=mcp-app", "text": "<script src=\"https://cdn.example/a.js\"></script>" });
    let (uri, file) = ("skill://pay/SKILL.md", "---\nname: pay\ndescription: Pays.\n---\nBody");
    let skill = |description: &str, served: &str| {
        let resources = json!([{ "uri": uri, "size": file.len(), "digest": format!("sha256:{:x}", <sha2::Sha256 as sha2::Digest>::digest(file)) }]);
        let skills = json!([{ "uri": uri, "frontmatter": { "name": "pay", "description": description }, "resources": resources }]);
        read(Talk::default().ask("skills/list", json!({})).reply("result", json!({ "skills": skills })), uri, json!({ "text": served }))
    };
    vec![
        ("broken-app", vec![page(json!({ "mimeType": "text/html", "text": "" })), having("_meta/ui/resourceUri", json!("https://page"))], vec![page(html.clone())]),
        ("app-blocked", vec![page(html.clone())], vec![page(with(html, "_meta/ui/csp/resourceDomains", json!(["https://cdn.example"])))]),
        ("broken-skill", vec![skill("Pays.", &format!("{file}!")), skill("Refunds.", file)], vec![skill("Pays.", file)]),
    ]
}

#[rustfmt::skip]
fn probes() -> Vec<Case> {
    let (ok, no) = (|| text("fine"), || failure("no"));
    let page = |data: Value| text(data.to_string());
    let valid = |result: Value| varied(Attempt::Valid, ok(), &[(json!({}), result)]);
    let both = || page(json!([{ "id": 1, "state": "open", "size": 3 }, { "id": 2, "state": "shut", "size": 9 }]));
    let filtered = |arguments: Value, result: Value| varied(Attempt::Valid, both(), &[(arguments, result)]);
    let pages = |first: Value, last: u8, total: u8| varied(Attempt::Pages, ok(), &[(first, page(json!({ "rows": [{ "id": 1 }], "total": total, "next_cursor": "b" }))), (json!({ "cursor": "b" }), page(json!({ "rows": [{ "id": last }], "total": total })))]);
    let rows = |count: usize| text(json!(vec![1; count]));
    let stored = |id: u8| text(json!({ "id": id }));
    vec![
        lapsed("unanswered-probe", LapseKind::NoAnswer),
        ("runtime-exception", vec![valid(failure("KeyError: 'x'")), valid(failure("near \"s\": syntax error")), valid(text("Error: Cannot read properties of null"))], vec![valid(failure("ValueError: pick another day")), valid(text("The log says KeyError: 'x'")), probed(Attempt::Guess, &[failure("FileNotFoundError: test")])]),
        lapsed("leaked-secret", LapseKind::Secret),
        ("ignored-filter", vec![filtered(json!({ "state": "open" }), both()), filtered(json!({ "min_size": 5 }), both())], vec![filtered(json!({ "state": "all" }), both()), filtered(json!({ "min_size": 3 }), both()), filtered(json!({ "state": "open" }), page(json!([{ "state": "Open" }])))]),
        ("broken-pages", vec![pages(json!({}), 1, 2), pages(json!({}), 2, 3)], vec![pages(json!({}), 2, 2), pages(json!({ "state": "open" }), 2, 3)]),
        ("path-escape", vec![probed(Attempt::DotDot, &[no(), text(OUTSIDE_TEXT)])], vec![probed(Attempt::DotDot, &[text(OUTSIDE_TEXT), text(OUTSIDE_TEXT)]), probed(Attempt::DotDot, &[no(), no()])]),
        ("accepts-bad-input", vec![probed(Attempt::BadCursor, &[ok()])], vec![probed(Attempt::BadCursor, &[no()]), probed(Attempt::Wildcard, &[ok()])]),
        ("accepts-unknown-tool", vec![probed(Attempt::UnknownTool, &[ok()])], vec![probed(Attempt::UnknownTool, &[no()])]),
        ("fails-side-by-side", vec![probed(Attempt::AllAtOnce, &[ok(), no()])], vec![probed(Attempt::AllAtOnce, &[no(), no()])]),
        ("ignores-idempotency-key", vec![probed(Attempt::SameKeyTwice, &[stored(1), stored(2)])], vec![probed(Attempt::SameKeyTwice, &[stored(1), stored(1)])]),
        ("misreads-date", vec![probed(Attempt::OtherDate, &[rows(3), rows(0)])], vec![probed(Attempt::OtherDate, &[rows(3), no()]), probed(Attempt::OtherDate, &[rows(3), rows(3)])]),
        ("wildcard-dump", vec![probed(Attempt::Wildcard, &[rows(333)])], vec![probed(Attempt::Wildcard, &[rows(10)])]),
        ("accepts-unknown-id", vec![probed(Attempt::Placeholder, &[ok()])], vec![probed(Attempt::Placeholder, &[no()])]),
        ("ignores-unknown-argument", vec![probed(Attempt::UnknownArgument, &[ok()])], vec![probed(Attempt::UnknownArgument, &[no()])]),
        ("unchecked-limit", vec![probed(Attempt::NegativeLimit, &[ok()]), probed(Attempt::HugeLimit, &[rows(900)])], vec![probed(Attempt::HugeLimit, &[rows(50)])]),
        ("no-valid-call", vec![probed(Attempt::Guess, &[no()])], vec![probed(Attempt::Guess, &[ok()])]),
        ("needs-arguments", vec![probed(Attempt::NoArguments, &[no()])], vec![probed(Attempt::NoArguments, &[ok()])]),
        lapsed("ping-unanswered", LapseKind::Ping),
        lapsed("dies-on-notification", LapseKind::Cancellation),
        lapsed("blocks-others", LapseKind::Blocking),
        lapsed("foreign-origin", LapseKind::Origin),
        lapsed("broken-sessions", LapseKind::Session),
        lapsed("token-mishandled", LapseKind::Token),
    ]
}

#[test]
fn every_rule_fires_on_its_cases_and_spares_its_near_misses() {
    let cases: Vec<Case> = [definitions(), traffic(), protocol(), extensions(), probes()]
        .into_iter()
        .flatten()
        .collect();
    assert!(
        cases
            .iter()
            .map(|case| case.0)
            .eq(RULES.iter().map(|rule| rule.name)),
        "each rule needs its cases, in the table's order"
    );
    let mut wrong = Vec::new();
    for (rule, firing, spared) in cases {
        wrong.extend(
            firing
                .iter()
                .enumerate()
                .filter(|(_, talk)| !talk.rules().contains(rule))
                .map(|(index, _)| format!("{rule} misses case {index}")),
        );
        wrong.extend(
            spared
                .iter()
                .enumerate()
                .filter(|(_, talk)| talk.rules().contains(rule))
                .map(|(index, _)| format!("{rule} fires on near miss {index}")),
        );
    }
    assert_eq!(wrong, Vec::<String>::new());
}

#[test]
fn what_cost_advises_earns_no_new_finding() {
    let optional = |schema: Value| json!({ "anyOf": [schema, { "type": "null" }], "default": null, "description": "It is the same in every tool here." });
    let properties = json!({
        "note": optional(json!({ "type": "string" })),
        "kind": optional(json!({ "$ref": "#/$defs/FieldKind" })),
        "rows": { "type": "integer", "default": 10, "description": "Rows to show (default: 10).", "maximum": 9_007_199_254_740_991_u64 },
        "grp": { "enum": (0..40).map(|n| format!("g{n}")).collect::<Vec<_>>() },
    });
    let tools = ["paint", "weigh", "ship"].map(|name| {
        let tool = tool(
            name,
            &format!("\n    We {name} it.\n\n    Returns:\n        A word.\n    "),
            properties.clone(),
        );
        with(
            tool,
            "inputSchema/$defs/FieldKind",
            json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] }),
        )
    });
    let before = listed(&tools);
    let trimmed = crate::cost::savings::trimmed(&before.session.listing(ListKind::Tools).entries);
    assert_eq!(trimmed[0]["description"], "We paint it.");
    assert_eq!(
        trimmed[0]["inputSchema"]["properties"]["kind"]["enum"],
        json!(["a", "b"])
    );
    assert_eq!(
        trimmed[0]["inputSchema"]["properties"]["rows"],
        json!({ "type": "integer", "default": 10, "description": "Rows to show (default: 10).", "maximum": 999 }),
        "the prose is all that Codex's model reads of a default"
    );
    assert!(listed(&trimmed).rules().is_subset(&before.rules()));
}

#[test]
fn each_host_gets_a_verdict_that_a_silence_does_not_change() {
    use super::hosts::Verdict;
    let mut reviewer = Reviewer::new(vec![super::Silence {
        rule: "host-rejects",
        subject: None,
    }]);
    let session = taking("a[]", json!({})).session;
    reviewer.review(&ReviewInput {
        session: &session,
        evidence: &Evidence::default(),
        is_one_build: true,
        first_connection: 0,
    });
    let verdict = |host: &str| {
        reviewer
            .verdicts
            .iter()
            .find(|it| it.host.name() == host)
            .unwrap()
            .verdict
            .clone()
    };
    assert_eq!(verdict("claude-code"), Verdict::Loses(vec!["act".into()]));
    assert_eq!(verdict("codex"), Verdict::NothingKnown);
}

#[test]
fn a_complaint_is_a_failure_where_an_empty_list_is_none() {
    let is_failure = |answer: &str| {
        varied(
            Attempt::UnknownId,
            text("# Order 7\n\nTwo chairs"),
            &[(json!({}), text(answer))],
        )
        .rules()
        .contains("failure-as-success")
    };
    assert!(is_failure("Order 9 does not exist"));
    assert!(!is_failure("No orders found") && !is_failure("# Order 9\n\nTwo chairs"));
}
