//! The Apps and Skills extensions, on the command line and in the dashboard.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::harness::Sandbox;

const SKILL: &str = "skill://shop/refunds/SKILL.md";
const SKILL_TEXT: &str =
    "---\nname: refunds\ndescription: How to refund an order.\n---\nAsk first.\n";
const PAGE: &str = "ui://shop/chart";

/// A server whose skill is listed with the digest of [`SKILL_TEXT`], and holds `served`.
fn with_skill(served: &str) -> Sandbox {
    let digest = format!("sha256:{:x}", Sha256::digest(SKILL_TEXT));
    let skill = json!({
        "uri": SKILL,
        "frontmatter": { "name": "refunds", "description": "How to refund an order." },
        "resources": [{ "uri": SKILL, "digest": digest, "size": SKILL_TEXT.len() }],
    });
    serving(json!({
        "extensions": { "io.modelcontextprotocol/skills": {} },
        "skills/list": { "skills": [skill] },
        "resources/read": { "contents": [{ "uri": SKILL, "text": served }] },
    }))
}

fn with_app(html: &str) -> Sandbox {
    let tool = |name: &str, visibility: &str| {
        json!({
            "name": name, "description": "", "inputSchema": { "type": "object" },
            "_meta": { "ui": { "resourceUri": PAGE, "visibility": [visibility] } },
        })
    };
    serving(json!({
        "tools/list": { "tools": [tool("show_chart", "model"), tool("redraw", "app")] },
        "resources/read": { "contents": [{ "uri": PAGE, "mimeType": "text/html;profile=mcp-app", "text": html }] },
    }))
}

fn serving(answers: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("answers.json", answers.to_string());
    sandbox
}

const SERVER: &str = "-- fixture modern answers=answers.json";

#[test]
fn skills_are_listed_with_their_cost_at_start_and_when_loaded() {
    let report = with_skill(SKILL_TEXT)
        .run(&format!("skills --json {SERVER}"))
        .exits(0)
        .json();
    let skill = &report["skills"][0];
    assert_eq!(skill["problems"], json!([]));
    assert!(skill["at_start"].as_u64() > Some(0) && skill["loaded"].as_u64() > Some(0));
}

#[test]
fn a_skill_whose_file_differs_from_its_listing_fails() {
    with_skill(&SKILL_TEXT.replace("an order", "a sale"))
        .run(&format!("skills {SERVER}"))
        .exits(1)
        .prints("which is not the listed one")
        .prints("differs from that of SKILL.md in description");
}

#[test]
fn a_server_without_skills_passes_neither_the_command_nor_a_test_of_them() {
    let sandbox = Sandbox::new();
    sandbox
        .run("skills -- fixture modern")
        .exits(2)
        .tells("has no skills");
    sandbox.write("t.toml", "[[test]]\nname = \"listed\"\nlist = \"skills\"\n");
    sandbox
        .run("test t.toml -- fixture modern")
        .exits(1)
        .prints("does not declare");
}

#[test]
fn the_dashboard_reads_a_skill_and_checks_its_digest() {
    let sandbox = with_skill("edited");
    let screen = sandbox.screen(SERVER);
    screen
        .shows("sum")
        .keys("2")
        .shows("refunds")
        .keys("/refunds")
        .shows("≈ to list");
    screen
        .keys("\r")
        .shows("edited")
        .shows("≈3 tokens")
        .keys("7")
        .shows("broken-skill");
}

#[test]
fn a_tool_for_the_app_alone_is_not_reviewed_as_the_model_s() {
    let report = with_app("<p>")
        .run(&format!("check --json {SERVER}"))
        .json();
    let findings = report["findings"].as_array().unwrap().iter();
    let undescribed: Vec<&Value> = findings
        .filter(|finding| finding["rule"] == "no-description")
        .map(|finding| &finding["subject"])
        .collect();
    assert_eq!(undescribed, ["show_chart"]);
}

#[test]
fn an_app_s_page_is_a_key_away_and_is_held_to_its_policy() {
    let sandbox = with_app(r#"<script src="https://cdn.example.test/a.js"></script>"#);
    let screen = sandbox.screen(SERVER);
    screen
        .shows("show_chart")
        .keys("U")
        .shows("cdn.example.test");
    screen.keys("7").shows("app-blocked");
}

#[test]
fn frontmatter_is_read_as_yaml_1_2() {
    let text = "---\nname: refunds\ndescription: Refunds.\nuser-invocable: no\nversion: 1.0\n---\n";
    for (listed, code) in [(json!("no"), 0), (json!(false), 1)] {
        let frontmatter = json!({ "name": "refunds", "description": "Refunds.", "user-invocable": listed, "version": 1 });
        serving(json!({
            "extensions": { "io.modelcontextprotocol/skills": {} },
            "skills/list": { "skills": [{ "uri": SKILL, "frontmatter": frontmatter, "resources": "dynamic" }] },
            "resources/read": { "contents": [{ "uri": SKILL, "text": text }] },
        }))
        .run(&format!("skills {SERVER}"))
        .exits(code);
    }
}
