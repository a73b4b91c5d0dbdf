//! `check` as a command. Each rule has its own cases in `src/audit/tests.rs`.

use std::collections::BTreeSet;

use super::harness::Sandbox;

#[test]
fn the_facade_is_clean_and_its_mirror_is_not() {
    let sandbox = Sandbox::new();
    sandbox
        .run("check --probe --allow reply_to_ticket --allow triage_ticket -- mcploupe demo --serve")
        .exits(0)
        .prints("nothing found");
    let found = sandbox
        .run("check --probe --json -- mcploupe demo --serve --mirror")
        .exits(0)
        .json();
    let rules: BTreeSet<&str> = found["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["rule"].as_str().unwrap())
        .collect();
    assert!(
        rules.is_superset(
            &[
                "endpoint-mirror",
                "failure-as-success",
                "leaky-error",
                "oversized-result",
                "accepts-bad-input"
            ]
            .into()
        ),
        "{rules:?}"
    );
}

#[test]
fn only_a_probe_calls_and_only_what_it_may() {
    let sandbox = Sandbox::new();
    sandbox.run("check -- fixture journal=journal").exits(0);
    assert!(sandbox.arguments().is_empty());
    sandbox
        .run("check --probe --allow die -- fixture journal=journal")
        .tells("skipped")
        .tells("refuse")
        .prints("unanswered-probe");
    let called: BTreeSet<String> = sandbox
        .received("tools/call")
        .iter()
        .map(|call| call["params"]["name"].as_str().unwrap().to_owned())
        .collect();
    let wanted = [
        "die",
        "environment",
        "mcploupe_probe_no_such_tool",
        "mirror",
        "picture",
        "region",
        "stamp",
        "sum",
    ];
    assert_eq!(called, wanted.map(String::from).into());
}

#[test]
fn an_error_fails_the_command_live_or_recorded() {
    let sandbox = Sandbox::new();
    sandbox
        .run("check -- fixture fault=noise")
        .exits(1)
        .prints("stdout-noise");
    sandbox
        .run("call sum a=1 b=1 --record tape.jsonl -- fixture fault=off-schema")
        .exits(1);
    let sarif = sandbox.run("check --sarif tape.jsonl").exits(1).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        [
            &result["ruleId"],
            &result["level"],
            &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        ],
        ["off-schema-result", "error", "tape.jsonl"]
    );
}

#[test]
fn a_project_silences_rules_by_name_and_subject() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mcploupe.toml",
        "[[silence]]\nrule = \"stdout-noise\"\n\n[[silence]]\nrule = \"cryptic-argument\"\nsubject = \"sum.a\"\n",
    );
    sandbox
        .run("check -- fixture fault=noise")
        .exits(0)
        .prints("sum.b")
        .never_says("sum.a");
    sandbox.write("mcploupe.toml", "[[silence]]\nrule = \"stdout-nose\"\n");
    sandbox
        .run("check -- fixture")
        .exits(2)
        .tells("line 2")
        .tells("did you mean stdout-noise?");
}

#[test]
fn an_argument_that_tools_share_gets_one_finding() {
    let sandbox = Sandbox::new();
    let tool = |name: &str, limit: &str| {
        let size = serde_json::json!({ "type": "integer", "description": format!("Rows on a page ({limit}).") });
        serde_json::json!({ "name": name, "inputSchema": { "type": "object", "properties": { "per_page": size } } })
    };
    let tools = [
        tool("list_carts", "max 50"),
        tool("list_orders", "at most 50"),
        tool("list_users", "max 9"),
    ];
    sandbox.write(
        "tools.json",
        serde_json::json!({ "tools": tools }).to_string(),
    );
    sandbox
        .run("check tools.json")
        .prints("list_carts.per_page: the description allows up to 50, and the schema has no maximum; likewise list_orders.per_page")
        .prints("list_users.per_page: the description allows up to 9");
}

#[test]
fn a_host_s_refusal_is_told_with_its_source_and_fail_on_gates_it() {
    let sandbox = Sandbox::new();
    let schema = serde_json::json!({ "type": "object", "properties": { "tags": { "type": "array", "description": "Such as red." } } });
    let tool = serde_json::json!({ "name": "pick", "description": "Pick one. Use it first.", "annotations": { "readOnlyHint": true }, "inputSchema": schema });
    sandbox.write(
        "tools.json",
        serde_json::json!({ "tools": [tool] }).to_string(),
    );
    let report = sandbox.run("check tools.json --json").exits(0).json();
    let failing: Vec<_> = report["hosts"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|host| host["verdict"] == "fails")
        .map(|host| &host["host"])
        .collect();
    assert_eq!(failing, ["vscode"]);
    assert!(report["findings"][0]["refused_by"][0]["source"].is_string());
    sandbox
        .run("check tools.json --fail-on warning --sarif")
        .exits(1)
        .prints("host-rejects");
}
