//! Servers named in hosts' configs.

use serde_json::json;

use super::harness::Sandbox;

#[test]
fn each_host_s_file_is_read_with_its_own_variables() {
    for (file, text) in [
        (
            ".mcp.json",
            r#"{"mcpServers": {"mine": {"command": "fixture", "env": {"SHOWN_X": "${WHO:-nobody}"}}}}"#,
        ),
        (
            ".vscode/mcp.json",
            "\u{feff}{\r\n// mine\r\n\"servers\": {\"mine\": {\"command\": \"fixture\", \"env\": {\"SHOWN_X\": \"${env:WHO}\"},},},\r\n}",
        ),
        (
            "home/.cursor/mcp.json",
            r#"{"mcpServers": {"mine": {"command": "fixture", "env": {"SHOWN_X": "${env:WHO}"}}}}"#,
        ),
        (
            ".gemini/settings.json",
            r#"{"mcpServers": {"mine": {"command": "fixture", "env": {"SHOWN_X": "$WHO"}}}}"#,
        ),
        (
            "home/.codex/config.toml",
            "[mcp_servers.mine]\ncommand = \"fixture\"\nenv = { SHOWN_X = \"someone\" }\n",
        ),
        (
            ".zed/settings.json",
            r#"{"context_servers": {"mine": {"command": {"path": "fixture", "env": {"SHOWN_X": "someone"}}}}}"#,
        ),
        (
            "home/.codeium/windsurf/mcp_config.json",
            r#"{"mcpServers": {"mine": {"command": "fixture", "env": {"SHOWN_X": "${env:WHO}"}}}}"#,
        ),
    ] {
        let sandbox = Sandbox::new()
            .with("WHO", "someone")
            .with("SHOWN_OUTER", "leaked");
        sandbox.write(file, text);
        let ran = sandbox
            .run("call environment -s mine")
            .exits(0)
            .prints("someone")
            .tells(": fixture");
        // The other hosts start a server with a few variables only.
        let inherits = [".mcp.json", ".vscode", ".gemini", ".zed"]
            .iter()
            .any(|host| file.starts_with(host));
        assert_eq!(ran.json().get("SHOWN_OUTER").is_some(), inherits, "{file}");
        sandbox.run(&format!("tools {file}:mine")).exits(0);
        sandbox
            .run("tools mien")
            .exits(2)
            .tells("did you mean mine?");
    }
}

#[test]
fn one_broken_entry_or_file_hides_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".mcp.json",
        "{\"mcpServers\": {\n\"bad\": {},\n\"good\": {\"command\": \"fixture\"}}}",
    );
    sandbox.write(".cursor/mcp.json", "{\n\n\"mcpServers\": ]");
    sandbox
        .run("servers")
        .exits(0)
        .prints("good")
        .prints("neither a command nor a url")
        .tells("mcp.json, line 3");
    sandbox.run("tools good").exits(0);
    sandbox.run("tools bad").exits(2).tells(".mcp.json, line 2");
}

#[test]
fn a_name_defined_differently_twice_lists_both() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".mcp.json",
        json!({ "mcpServers": { "a": { "command": "fixture" } } }).to_string(),
    );
    sandbox.write(
        ".cursor/mcp.json",
        json!({ "mcpServers": { "a": { "command": "fixture", "args": ["modern"] } } }).to_string(),
    );
    sandbox
        .run("tools a")
        .exits(2)
        .tells(".mcp.json:a")
        .tells(".cursor/mcp.json:a");
}

fn two_servers() -> Sandbox {
    let sandbox = Sandbox::new();
    let entry = |era| json!({ "command": "fixture", "args": [era, "journal=journal", "--api-key", "k7Qw2xV9mLr4"] });
    sandbox.write(
        ".mcp.json",
        json!({ "mcpServers": { "first": entry("legacy"), "second": entry("modern") } })
            .to_string(),
    );
    sandbox
}

#[test]
fn all_servers_start_only_after_a_yes() {
    let sandbox = two_servers();
    sandbox.run("servers").exits(0).never_says("k7Qw2xV9mLr4");
    sandbox
        .run("cost --all")
        .exits(2)
        .tells("--yes")
        .never_says("k7Qw2xV9mLr4");
    assert_eq!(sandbox.read("journal"), "");
    let bill = sandbox.run("cost --all --yes --json").exits(0).json();
    let totals = [0, 1].map(|index| bill["servers"][index]["total"].as_u64().unwrap());
    assert_eq!(
        bill["total"],
        totals[0] + totals[1] - bill["servers"][0]["preamble"].as_u64().unwrap()
    );
    sandbox
        .run("check --all --yes")
        .prints("name-collision")
        .prints("first and second");
}

#[test]
fn the_picker_starts_nothing_until_chosen_and_can_switch() {
    let sandbox = two_servers();
    let screen = sandbox.screen("");
    screen
        .shows("second")
        .shows("{{secret:api-key@option}}")
        .shows("demo");
    assert_eq!(sandbox.read("journal"), "");
    screen
        .keys("second\r")
        .shows("2026-07-28")
        .keys("cfirst\r")
        .shows("2025-11-25");
}

#[test]
fn an_input_is_asked_for_and_kept_secret() {
    let sandbox = Sandbox::new();
    let input =
        json!({ "id": "pin", "type": "promptString", "description": "Your PIN", "password": true });
    sandbox.write(".vscode/mcp.json", json!({ "inputs": [input], "servers": { "vault": { "command": "fixture", "env": { "SHOWN_X": "${input:pin}" } } } }).to_string());
    sandbox
        .run("tools vault")
        .exits(2)
        .tells("MCPLOUPE_INPUT_PIN");
    let mut screen = sandbox.screen("");
    screen
        .shows("vault")
        .keys("\r")
        .shows("Your PIN")
        .keys("opensesame")
        .shows("••••")
        .keys("\r")
        .shows("environment");
    screen
        .keys("/environment\r\r")
        .shows("opensesame")
        .keys("<c-c>");
    screen.child.wait().unwrap();
    assert!(
        sandbox
            .files("own")
            .iter()
            .all(|(_, text)| !text.contains("opensesame"))
    );
}

#[test]
fn opencode_s_config_a_plugin_and_a_bundle_start_their_servers() {
    let sandbox = Sandbox::new().with("WHO", "someone");
    sandbox.write("opencode.json", r#"{"mcp": {"mine": {"type": "local", "command": ["fixture"], "environment": {"SHOWN_X": "{env:WHO}"}}}}"#);
    sandbox
        .run("call environment -s mine")
        .exits(0)
        .prints("someone");
    sandbox.write("plugin/.mcp.json", r#"{"mine": {"command": "fixture", "env": {"SHOWN_X": "${CLAUDE_PLUGIN_ROOT}/data", "SHOWN_Y": "${UNSET}"}}}"#);
    sandbox
        .run("call environment -s plugin/.mcp.json")
        .exits(0)
        .prints("plugin/data")
        .tells("UNSET");
    let manifest = json!({
        "manifest_version": "0.3", "name": "bundle", "user_config": { "size": { "default": 7 } },
        "server": { "mcp_config": { "command": "fixture", "env": { "SHOWN_X": "${__dirname}/${user_config.size}" } } },
    });
    sandbox.write("bundle/manifest.json", manifest.to_string());
    sandbox
        .run("call environment -s bundle/manifest.json")
        .exits(0)
        .prints("bundle/7");
}
