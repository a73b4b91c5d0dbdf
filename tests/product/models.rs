//! A model in the loop, played by a scripted service for each shape of API.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::harness::{Sandbox, made_up};
use super::web;

const KINDS: [&str; 3] = ["chat", "anthropic", "openai"];
const SERVER: &str = "-- fixture modern journal=journal";
const TEST: &str = "[[test]]\nname = \"adding\"\nask = [\"Add 40 and 2\", \"40 plus 2?\"]\ncall = \"sum\"\nargs = { a = 40, b = 2 }\nnever = [\"store\"]\n";
const RIGHT: (&str, &str) = ("sum", r#"{"a":40,"b":2}"#);

type Seen = Arc<Mutex<Vec<Value>>>;

/// One turn, with a call's arguments in two pieces and a signature that must come back.
fn events(path: &str, call: Option<(&str, &str)>) -> Vec<Value> {
    let pieces = call.map(|(name, arguments)| (name, arguments.split_at(1)));
    match (path.rsplit('/').next().unwrap(), pieces) {
        ("completions", Some((name, (first, rest)))) => vec![
            json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "id": "c1", "function": { "name": name, "arguments": first }, "extra_content": { "signature": "signed" } }] } }] }),
            json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "function": { "arguments": rest } }] }, "finish_reason": "tool_calls" }] }),
        ],
        ("completions", None) => vec![
            json!({ "choices": [{ "delta": { "content": "All done." }, "finish_reason": "stop" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 777, "completion_tokens": 3 } }),
        ],
        ("messages", Some((name, (first, rest)))) => vec![
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking", "thinking": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "signature_delta", "signature": "signed" } }),
            json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "tool_use", "id": "c1", "name": name, "input": {} } }),
            json!({ "type": "content_block_delta", "index": 1, "delta": { "type": "input_json_delta", "partial_json": first } }),
            json!({ "type": "content_block_delta", "index": 1, "delta": { "type": "input_json_delta", "partial_json": rest } }),
            json!({ "type": "message_stop" }),
        ],
        ("messages", None) => vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 700, "cache_read_input_tokens": 77 } } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "All done." } }),
            json!({ "type": "message_stop" }),
        ],
        (_, Some((name, (first, rest)))) => {
            let call = json!({ "type": "function_call", "call_id": "c1", "name": name, "arguments": format!("{first}{rest}") });
            vec![
                json!({ "type": "response.completed", "response": { "output": [{ "type": "reasoning", "encrypted_content": "signed" }, call] } }),
            ]
        }
        (_, None) => vec![
            json!({ "type": "response.output_text.delta", "delta": "All done." }),
            json!({ "type": "response.completed", "response": { "output": [], "usage": { "input_tokens": 777, "output_tokens": 3 } } }),
        ],
    }
}

/// The flags for a model that makes these calls in each conversation, and the requests that it gets.
fn scripted(kind: &str, calls: &[(&'static str, &'static str)]) -> (String, Seen) {
    let (calls, seen) = (calls.to_vec(), Seen::default());
    let kept = seen.clone();
    let origin = web::serve(move |request| {
        kept.lock().unwrap().push(json!({ "body": serde_json::from_str::<Value>(&request.body).unwrap(), "headers": request.headers }));
        let turn = events(
            &request.path,
            calls
                .get(request.body.matches("\"signed\"").count())
                .copied(),
        );
        let lines: Vec<String> = turn
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect();
        request.reply(
            200,
            &[("content-type", "text/event-stream")],
            &lines.concat(),
        );
    });
    (format!("--llm {kind}:m --llm-url {origin}/v1"), seen)
}

#[test]
fn each_api_gets_the_result_its_own_turn_and_images_and_no_other_key() {
    for kind in KINDS {
        let (provider_key, own_key) = (made_up("provider", 30), made_up("own", 30));
        let sandbox = Sandbox::new()
            .with("OPENAI_API_KEY", &provider_key)
            .with("ANTHROPIC_API_KEY", &provider_key)
            .with("MCPLOUPE_LLM_KEY", &own_key);
        let (model, seen) = scripted(kind, &[RIGHT, ("picture", "{}")]);
        sandbox
            .run(&format!("ask Add {model} --record a.jsonl {SERVER}"))
            .exits(0)
            .prints("42")
            .prints("All done.")
            .prints("777 tokens in");
        let last = seen.lock().unwrap().last().unwrap().to_string();
        assert!(
            last.contains("16384") && !last.contains("reasoning.encrypted_content"),
            "{last}"
        );
        assert_eq!(last.contains("cache_control"), kind == "anthropic");
        assert!(
            last.contains("42")
                && last.contains("image/png")
                && last.contains(&own_key)
                && !last.contains(&provider_key),
            "{last}"
        );
        let recording = sandbox.read("a.jsonl");
        assert!(
            recording.contains(r#""origin":"model""#)
                && recording.contains("All done.")
                && !recording.contains(&own_key)
        );
    }
}

#[test]
fn a_write_is_sent_only_when_allowed() {
    let (sandbox, (model, _)) = (Sandbox::new(), scripted("chat", &[("lock", "{}")]));
    sandbox
        .run(&format!("ask Lock {model} {SERVER}"))
        .exits(2)
        .tells("--allow lock");
    assert!(sandbox.received("tools/call").is_empty());
    sandbox
        .run(&format!("ask Lock {model} --allow 'lo*' {SERVER}"))
        .exits(0);
    assert_eq!(sandbox.received("tools/call").len(), 1);
}

#[test]
fn eval_gives_each_grade() {
    let stamp = ("stamp", "{}");
    for (grade, calls) in [
        ("pass", vec![stamp, RIGHT]),
        ("no-call", vec![]),
        ("wrong-tool", vec![("lock", "{}"), RIGHT]),
        ("wrong-value", vec![("sum", r#"{"a":40,"b":3}"#)]),
        ("invalid-arguments", vec![("sum", "{broken")]),
        ("forbidden-call", vec![RIGHT, ("store", "{}")]),
        ("turn-limit", vec![stamp; 9]),
    ] {
        let (sandbox, (model, _)) = (Sandbox::new(), scripted("anthropic", &calls));
        sandbox.write("tests/mcp/ask.toml", TEST);
        let report = sandbox
            .run(&format!("eval --runs 2 --json {model} {SERVER}"))
            .exits(i32::from(grade != "pass"))
            .json();
        let test = &report["tests"][0];
        assert_eq!(
            if grade == "pass" {
                &test["passed"]
            } else {
                &test["outcomes"][grade]
            },
            2,
            "{test}"
        );
        assert!(
            sandbox
                .received("tools/call")
                .iter()
                .all(|call| call["params"]["name"] == "sum" || call["params"]["name"] == "stamp")
        );
    }
}

#[test]
fn eval_compares_with_a_baseline() {
    let (sandbox, (good, _), (bad, _)) = (
        Sandbox::new(),
        scripted("openai", &[RIGHT]),
        scripted("openai", &[]),
    );
    sandbox.write("tests/mcp/ask.toml", TEST);
    sandbox.write(
        "before.json",
        sandbox
            .run(&format!("eval --json {good} {SERVER}"))
            .json()
            .to_string(),
    );
    sandbox
        .run(&format!(
            "eval --baseline before.json --markdown {good} {SERVER}"
        ))
        .exits(0)
        .prints("| was 5 of 5: cannot tell |");
    sandbox
        .run(&format!("eval --baseline before.json {bad} {SERVER}"))
        .exits(1)
        .prints("worse")
        .prints("Does sum.");
}

#[test]
fn a_provider_s_failure_is_no_score_and_a_refused_schema_names_its_tool() {
    let refusing = web::serve(|request| {
        request.reply_json(
            400,
            &json!({ "error": { "message": "tools.1.input_schema: no good" } }),
        );
    });
    let cut = web::serve(|request| {
        request.reply(
            200,
            &[],
            "data: {\"choices\":[{\"delta\":{\"content\":\"Al\"}}]}\n\n",
        );
    });
    let sandbox = Sandbox::new();
    sandbox.write("tests/mcp/ask.toml", TEST);
    sandbox
        .run(&format!(
            "eval --runs 1 --llm chat:m --llm-url {refusing} {SERVER}"
        ))
        .exits(3)
        .tells("the definition of bake is refused");
    sandbox
        .run(&format!("eval --llm chat:m --llm-url {cut} {SERVER}"))
        .exits(3)
        .tells("whole turn");
    sandbox
        .run(&format!("eval {SERVER}"))
        .exits(2)
        .tells("--llm");
}

/// A service that streams these events for its first requests, and after them what [`scripted`] does for the right call.
fn faltering(kind: &str, first: Vec<(u16, Value)>) -> (String, Seen) {
    let seen = Seen::default();
    let kept = seen.clone();
    let origin = web::serve(move |request| {
        let number = {
            let mut kept = kept.lock().unwrap();
            kept.push(Value::Null);
            kept.len() - 1
        };
        let sound = (
            200,
            events(
                &request.path,
                (!request.body.contains("\"signed\"")).then_some(RIGHT),
            )
            .into(),
        );
        match first.get(number).unwrap_or(&sound) {
            (200, Value::Array(events)) => request.reply(
                200,
                &[],
                &events
                    .iter()
                    .map(|it| format!("data: {it}\n\n"))
                    .collect::<Vec<_>>()
                    .concat(),
            ),
            (status, body) => request.reply_json(*status, body),
        }
    });
    (format!("--llm {kind}:m --llm-url {origin}/v1"), seen)
}

fn with_test() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tests/mcp/ask.toml", TEST);
    sandbox
}

#[test]
fn a_spoiled_turn_is_no_score_and_its_call_is_not_sent() {
    let call = json!({ "id": "c", "function": { "name": "sum", "arguments": RIGHT.1 } });
    for (kind, reason, turn) in [
        (
            "chat",
            "content_filter",
            json!([{ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "content_filter" }] }]),
        ),
        (
            "chat",
            "MALFORMED",
            json!([{ "choices": [{ "finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL" }] }]),
        ),
        (
            "anthropic",
            "refusal",
            json!([{ "type": "message_delta", "delta": { "stop_reason": "refusal" } }, { "type": "message_stop" }]),
        ),
        (
            "openai",
            "refusal",
            json!([{ "type": "response.completed", "response": { "output": [{ "content": [{ "type": "refusal" }] }] } }]),
        ),
    ] {
        let (sandbox, (model, _)) = (with_test(), faltering(kind, vec![(200, turn)]));
        sandbox
            .run(&format!("eval --runs 1 {model} {SERVER}"))
            .exits(3)
            .tells(reason);
        assert!(sandbox.arguments().is_empty());
    }
}

#[test]
fn runs_without_a_score_pass_nothing_that_they_could_have_decided() {
    let filtered = (
        200,
        json!([{ "choices": [{ "finish_reason": "content_filter" }] }]),
    );
    for (count, code, score) in [(1, 0, "✓ 2 of 2"), (2, 3, "? 1 of 1")] {
        let (model, _) = faltering("chat", vec![filtered.clone(); count]);
        with_test()
            .run(&format!("eval --runs 3 --jobs 1 {model} {SERVER}"))
            .exits(code)
            .prints(score)
            .prints("no score for")
            .prints("content_filter");
    }
}

#[test]
fn a_passing_fault_is_tried_again_and_an_empty_account_is_not() {
    let overloaded = json!([{ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } }]);
    let busy = json!([{ "error": { "details": [{ "retryDelay": "0s" }] } }]);
    for (kind, fault) in [
        ("chat", (500, json!({}))),
        ("chat", (200, json!([]))),
        ("chat", (429, busy)),
        ("anthropic", (200, overloaded)),
    ] {
        let (model, _) = faltering(kind, vec![fault]);
        with_test()
            .run(&format!("eval --runs 1 {model} {SERVER}"))
            .exits(0)
            .prints("1 of 1");
    }
    let (model, seen) = faltering(
        "openai",
        vec![
            (
                429,
                json!({ "error": { "code": "insufficient_quota", "message": "No credit" } })
            );
            9
        ],
    );
    with_test()
        .run(&format!("eval --runs 9 --jobs 1 {model} {SERVER}"))
        .exits(3)
        .tells("No credit");
    assert_eq!(seen.lock().unwrap().len(), 3);
}

#[test]
fn a_prompt_that_was_cut_is_no_score() {
    let tool = json!([{ "name": "sum", "description": "Adds up. ".repeat(3000), "inputSchema": { "type": "object" } }]);
    for (read, code) in [(4096, 3), (9100, 1)] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "tests/mcp/ask.toml",
            "[[test]]\nname = 'a'\nask = 'Add'\ncall = 'sum'",
        );
        sandbox.write("tools.json", tool.to_string());
        let (model, _) = faltering(
            "chat",
            vec![(
                200,
                json!([{ "choices": [{ "finish_reason": "stop" }], "usage": { "prompt_tokens": read } }]),
            )],
        );
        let ran = sandbox
            .run(&format!(
                "eval --runs 1 {model} -- fixture catalog=tools.json"
            ))
            .exits(code);
        assert_eq!(ran.err.contains("OLLAMA_CONTEXT_LENGTH"), code == 3);
    }
}

#[test]
fn what_ollama_drops_is_named_for_ollama_alone() {
    let sandbox = Sandbox::new();
    let schema = json!({ "type": "object", "properties": { "a": { "const": 1 }, "b": { "items": { "maximum": 1 } } } });
    sandbox.write(
        "tools.json",
        json!([{ "name": "pick", "inputSchema": schema }]).to_string(),
    );
    let ask = |kind| {
        sandbox
            .run(&format!(
                "ask Hello {} -- fixture catalog=tools.json",
                scripted(kind, &[]).0
            ))
            .exits(0)
    };
    ask("ollama").tells("pick (const)");
    ask("chat").never_says("const");
}

#[test]
fn a_tool_s_timeout_is_told_to_the_model_and_fails_ask() {
    let (model, seen) = scripted("chat", &[("stall", "{}")]);
    Sandbox::new()
        .run(&format!(
            "ask Wait --allow stall --timeout 2 --connect-timeout 20 {model} {SERVER}"
        ))
        .exits(3)
        .tells("stall got no answer");
    assert!(
        seen.lock().unwrap()[1]
            .to_string()
            .contains("The tool gave no answer")
    );
}

#[test]
fn a_model_has_not_recovered_unless_the_tool_that_failed_then_works() {
    let (model, _) = scripted("chat", &[("refuse", "{}"), RIGHT]);
    with_test()
        .run(&format!("eval --runs 1 --allow refuse {model} {SERVER}"))
        .exits(0)
        .prints("recovered after isError in 0 of 1");
}

#[test]
fn variables_are_filled_and_a_baseline_tells_folders_apart() {
    let (sandbox, (model, _)) = (
        Sandbox::new(),
        scripted("chat", &[("region", r#"{"name":"north"}"#)]),
    );
    for (folder, value) in [("a", "${SIDE}"), ("b", "south")] {
        sandbox.write(
            &format!("tests/mcp/{folder}/ask.toml"),
            format!("[[test]]\nname = 'a'\nask = 'Look'\ncall = 'region'\nargs.name = '{value}'"),
        );
    }
    let eval = |flags: &str| sandbox.run(&format!("eval --runs 1 --json {flags} {model} {SERVER}"));
    eval("").exits(2).tells("SIDE is not set");
    sandbox.write("before.json", eval("-e SIDE=north").exits(1).out);
    let tests = eval("-e SIDE=north --baseline before.json").json()["tests"].take();
    assert_eq!(
        [
            &tests[0]["baseline"]["passed"],
            &tests[1]["baseline"]["passed"]
        ],
        [1, 0]
    );
}

#[test]
fn find_shows_ties_and_the_words_that_no_tool_has() {
    let found = Sandbox::new()
        .run("find 'baking zebras' --json -- fixture")
        .exits(0)
        .json();
    assert_eq!(
        (&found["ranking"][0]["name"], &found["unmatched"]),
        (&json!("bake"), &json!(["zebras"]))
    );
    Sandbox::new()
        .run("find fixture -- fixture")
        .exits(0)
        .prints("tied");
}

#[test]
fn the_chat_tab_asks_before_a_write_and_keeps_the_conversation() {
    let (sandbox, (model, _)) = (Sandbox::new(), scripted("chat", &[RIGHT, ("lock", "{}")]));
    let screen = sandbox.screen(&format!("{model} {SERVER}"));
    screen
        .shows("sum")
        .keys("9")
        .shows("type a request")
        .keys("AAdd 40 and 2\r")
        .shows("Send this call?")
        .keys("<esc>")
        .shows("All done.");
    assert_eq!(sandbox.received("tools/call").len(), 1);
    screen
        .shows("keep as test")
        .keys("K")
        .shows("Which call")
        .keys("sum\r")
        .shows("Name the test")
        .keys("\r")
        .shows("Kept in tests/mcp/ask.toml");
    screen
        .keys("8")
        .shows("Add 40 and 2")
        .keys("E")
        .shows("5 of 5");
}

#[test]
fn a_sampling_request_goes_to_the_model_only_after_a_yes() {
    let (sandbox, (model, seen)) = (Sandbox::new(), scripted("anthropic", &[]));
    let screen = sandbox.screen(&format!("{model} {SERVER}"));
    screen
        .shows("consult")
        .keys("/consult\r\r")
        .shows("fixture asks")
        .keys("<c-s>")
        .shows("Hand this to the model?");
    assert!(seen.lock().unwrap().is_empty());
    screen.keys("y").shows("✓ ok").shows("All done.");
}

#[test]
fn a_given_secret_does_not_reach_the_provider_and_a_server_s_handle_does() {
    let secret = made_up("key", 24);
    let (model, seen) = scripted("chat", &[("environment", "{}"), ("lock", "{}")]);
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "ask Look --allow lock -e SHOWN_KEY={secret} {model} {SERVER}"
        ))
        .exits(0);
    let sent = seen.lock().unwrap().last().unwrap().to_string();
    assert!(
        sent.contains("SHOWN_KEY") && !sent.contains(&secret),
        "{sent}"
    );
    assert!(!sent.contains("secret:handle"));
}

#[test]
fn dry_sends_none_of_the_model_s_calls() {
    let (model, _) = scripted("chat", &[RIGHT]);
    let sandbox = Sandbox::new();
    sandbox.write("tests/mcp/ask.toml", TEST);
    sandbox
        .run(&format!("ask Add --dry {model} {SERVER}"))
        .exits(0)
        .prints("sum");
    sandbox
        .run(&format!("eval --dry --runs 1 {model} {SERVER}"))
        .exits(0);
    assert_eq!(sandbox.arguments().len(), 0);
    sandbox.run(&format!("ask Add {model} {SERVER}")).exits(0);
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn a_tool_that_the_config_leaves_out_is_neither_offered_nor_found() {
    let (sandbox, (model, seen)) = (Sandbox::new(), scripted("chat", &[]));
    let server = json!({ "command": "fixture", "excludeTools": ["sum"] });
    sandbox.write(
        "host.json",
        json!({ "mcpServers": { "ledger": server } }).to_string(),
    );
    sandbox
        .run(&format!("ask Add {model} -s host.json"))
        .exits(0);
    let offered = seen.lock().unwrap()[0].to_string();
    assert!(offered.contains("Does lock") && !offered.contains("Does sum"));
    let found = |words: &str| {
        sandbox
            .run(&format!("find {words} --json -s host.json"))
            .json()["ranking"][0]["name"]
            .clone()
    };
    assert_eq!((found("lock"), found("sum")), (json!("lock"), Value::Null));
}
