//! Token prices, savings and the exact count.

use std::sync::{Arc, Mutex};

use mcploupe::cost::Family;
use mcploupe::cost::definition::Definition;
use serde_json::{Value, json};

use super::harness::Sandbox;
use super::web;

fn wasteful() -> Sandbox {
    let unused = json!({ "Leftover": { "type": "object", "title": "Leftover", "description": "A definition that nothing refers to." } });
    let tool = |name: &str| {
        let properties = json!({ "query": { "type": "string", "title": "Query" }, "country": { "enum": (0..60).map(|n| format!("country-{n}")).collect::<Vec<_>>() } });
        let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties, "$defs": unused });
        json!({ "name": name, "description": format!("Finds {name}. You must be signed in to the service before you call this."), "inputSchema": schema })
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "tools.json",
        json!({ "tools": [tool("ships"), tool("ports"), tool("crews|<b>")] }).to_string(),
    );
    sandbox
}

#[test]
fn each_family_reads_its_own_rendering() {
    let schema = json!({ "type": "object", "required": ["path"], "properties": { "path": { "type": "string", "description": "Where" }, "mode": { "enum": ["a", "b"], "default": "a" } } });
    let tool = Definition {
        name: "open",
        description: "Opens.",
        schema: &schema,
    };
    assert_eq!(
        tool.text(Family::Gpt),
        "// Opens.\ntype open = (_: {\n// Where\npath: string,\nmode?: \"a\" | \"b\", // default: \"a\"\n}) => any;\n\n"
    );
    assert!(tool.text(Family::Claude47).starts_with(
        r#"{"description": "Opens.", "name": "open", "parameters": {"properties": {"mode": {"default": "a", "#
    ));
    assert_eq!(
        tool.tokens(Family::Gpt),
        tiktoken_rs::o200k_base_singleton()
            .encode_ordinary(&tool.text(Family::Gpt))
            .len()
            - 1
    );
    for family in Family::ALL {
        assert_eq!(
            tool.parts(family)
                .iter()
                .map(|part| part.tokens)
                .sum::<usize>(),
            tool.tokens(family)
        );
    }
}

#[test]
fn savings_add_up_to_what_making_them_saves() {
    let sandbox = wasteful();
    let report = sandbox.run("cost --json tools.json").exits(0).json();
    let savings = report["savings"].as_array().unwrap();
    let kinds: Vec<(&str, bool)> = savings
        .iter()
        .map(|it| {
            (
                it["subject"]
                    .as_str()
                    .unwrap()
                    .split(" in ")
                    .next()
                    .unwrap(),
                it["safe"] == true,
            )
        })
        .collect();
    assert_eq!(
        kinds,
        [
            ("unused $defs", true),
            ("$schema", true),
            ("generated titles", true),
            ("repeated text", false)
        ]
    );
    let mut listing: Value = serde_json::from_str(&sandbox.read("tools.json")).unwrap();
    for tool in listing["tools"].as_array_mut().unwrap() {
        tool["inputSchema"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !key.starts_with('$'));
        tool["inputSchema"]["properties"]["query"] = json!({ "type": "string" });
    }
    sandbox.write("trimmed.json", listing.to_string());
    let saved = report["tools_total"].as_u64().unwrap()
        - sandbox.run("cost --json trimmed.json").json()["tools_total"]
            .as_u64()
            .unwrap();
    assert_eq!(
        savings
            .iter()
            .filter(|it| it["safe"] == true)
            .map(|it| it["tokens"].as_u64().unwrap())
            .sum::<u64>(),
        saved
    );
}

#[test]
fn a_budget_gates_and_names_the_largest() {
    let sandbox = wasteful();
    let total = sandbox.run("cost --json tools.json").json()["total"]
        .as_u64()
        .unwrap();
    sandbox
        .run(&format!("cost --budget {total} tools.json"))
        .exits(0);
    sandbox
        .run(&format!("cost --budget {} tools.json", total - 1))
        .exits(1)
        .tells("1 over the budget")
        .tells("crews");
    sandbox
        .run(&format!(
            "cost --budget {} --omit 'cr*' tools.json",
            total - 1
        ))
        .exits(0)
        .prints("2 tools");
}

#[test]
fn a_host_adds_its_prefix_and_may_defer() {
    let sandbox = wasteful();
    let [bare, hosted] = ["", "--host claude-code"].map(|host| {
        sandbox
            .run(&format!("cost --json {host} tools.json"))
            .json()
    });
    assert_eq!(bare["tools_total"], hosted["tools_total"]);
    assert!(
        hosted["total"].as_u64() > bare["total"].as_u64()
            && hosted["at_start"].as_u64() < bare["total"].as_u64()
            && bare["at_start"].is_null()
    );
    sandbox
        .run("cost --markdown --window 1m tools.json")
        .prints("of 1M")
        .prints(r"crews\|\<b\>");
}

#[test]
fn an_image_costs_by_its_size_and_a_huge_text_is_sampled() {
    Sandbox::new()
        .screen("call picture -- fixture")
        .shows("image/png")
        .shows("2×2")
        .shows("≈1 token");
    let text = "Seven ships sailed in 1492, {\"deep\": true}.\n".repeat(40_000);
    let cost = mcploupe::cost::result::price(
        &json!({ "content": [{ "type": "text", "text": text }] }),
        mcploupe::cost::Pricing::default(),
    );
    assert!(
        cost.is_sampled
            && cost.tokens.abs_diff(Family::Claude47.count(&text)) < cost.tokens / 50
            && cost.cuts.len() == 6
    );
}

#[test]
fn the_exact_count_is_the_difference_and_survives_a_rate_limit() {
    for (model, path, key_header, key, tools, member) in [
        (
            "claude-4.7",
            "/v1/messages/count_tokens",
            "x-api-key",
            "gateway-key",
            "/tools/0/input_schema",
            "input_tokens",
        ),
        (
            "gpt",
            "/v1/responses/input_tokens",
            "authorization",
            "Bearer gateway-key",
            "/tools/0/parameters",
            "input_tokens",
        ),
        (
            "gemini",
            "/v1beta/models/m:countTokens",
            "x-goog-api-key",
            "gateway-key",
            "/generateContentRequest/tools/0/functionDeclarations",
            "totalTokens",
        ),
    ] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let origin = web::serve(move |request| {
            let mut log = log.lock().unwrap();
            log.push((request.path.clone(), request.header(key_header).to_owned()));
            let has_tools = serde_json::from_str::<Value>(&request.body)
                .unwrap()
                .pointer(tools)
                .is_some();
            if log.len() == 1 {
                request.reply(429, &[("Retry-After", "0")], "");
            } else {
                request.reply_json(200, &json!({ member: if has_tools { 910 } else { 10 } }));
            }
        });
        let sandbox = wasteful()
            .with("MCPLOUPE_EXACT_KEY", "gateway-key")
            .with("ANTHROPIC_API_KEY", "the-provider-s-own");
        let ran = sandbox
            .run(&format!("cost tools.json --json --model {model} --exact --exact-model m --exact-url {origin}"))
            .exits(0);
        assert_eq!(ran.json()["exact"]["tokens"], 900);
        assert_eq!(
            *seen.lock().unwrap(),
            vec![(path.to_owned(), key.to_owned()); 3]
        );
    }
}

#[test]
fn the_provider_s_key_goes_nowhere_else_and_errors_do_not_show_a_key() {
    let origin = web::serve(|request| {
        request
            .reply_json(401, &json!({ "error": { "message": format!("invalid key {}", request.header("x-api-key")) } }));
    });
    let line = format!("cost tools.json --exact --exact-url {origin}");
    wasteful()
        .with("ANTHROPIC_API_KEY", "the-provider-s-own")
        .run(&line)
        .exits(2)
        .tells("MCPLOUPE_EXACT_KEY");
    wasteful()
        .with("MCPLOUPE_EXACT_KEY", "gateway-key")
        .run(&line)
        .exits(3)
        .tells("401")
        .tells("invalid key")
        .never_says("gateway-key");
}
