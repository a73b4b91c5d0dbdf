//! What each host's model gets, by our models and by running fake hosts.

use serde_json::{Value, json};

use super::harness::{BINARY, Sandbox, made_up};

const SERVER: &str = "-- fixture catalog=tools.json";

fn listing(arguments: &[(&str, Value)]) -> Sandbox {
    let tool = |(name, properties): &(&str, Value)| json!({ "name": name, "description": format!("The tool {name}."), "inputSchema": { "type": "object", "properties": properties } });
    let sandbox = Sandbox::new();
    sandbox.write(
        "tools.json",
        arguments.iter().map(tool).collect::<Value>().to_string(),
    );
    sandbox
}

fn paging() -> Sandbox {
    listing(&[
        (
            "page",
            json!({ "rows": { "type": "integer", "maximum": 50 } }),
        ),
        ("count", json!({})),
    ])
}

/// Makes `script` the only host on `PATH`, under Claude Code's name.
fn with_host(mut sandbox: Sandbox, script: &str) -> Sandbox {
    sandbox.script(
        "bin/claude",
        &format!("[ \"$1\" != --version ] || exec echo 9.9.9\n{script}"),
    );
    let built = std::path::Path::new(BINARY).with_file_name("examples");
    sandbox.env.push((
        "PATH".into(),
        format!("{}:{}", sandbox.path("bin").display(), built.display()),
    ));
    sandbox
}

/// A host that treats the server as our model of `host` does.
fn behaving_like(host: &str) -> String {
    format!(
        "printf %s \"$5\" > c.json\nexec {BINARY} ask 'A private prompt' -s c.json --yes --host {host} --allow '*' --llm anthropic:any --llm-url \"$ANTHROPIC_BASE_URL/v1\""
    )
}

fn trial(sandbox: &Sandbox, flags: &str) -> super::harness::Ran {
    sandbox.run(&format!("hosts --run --host claude-code {flags}"))
}

#[test]
fn a_tool_is_shown_as_a_diff_against_what_was_sent() {
    let sandbox = paging();
    sandbox
        .run(&format!("hosts page --host codex {SERVER}"))
        .exits(0)
        .prints("measured on")
        .prints("page as mcp__fixture__page")
        .prints("-       \"maximum\": 50");
    sandbox
        .run(&format!("hosts page --host claude-code {SERVER}"))
        .exits(0)
        .prints("unchanged");
    sandbox
        .run(&format!("hosts --host cursor {SERVER}"))
        .prints("never run");
    sandbox
        .run(&format!("hosts pgae {SERVER}"))
        .exits(2)
        .tells("did you mean page");
}

#[test]
fn the_dashboard_shows_the_same_diff() {
    paging()
        .screen_of(120, 45, &format!("--host codex {SERVER}"))
        .shows("In Codex")
        .shows("page as mcp__fixture__page")
        .shows("\"maximum\": 50");
}

#[test]
fn a_host_loses_what_it_does_not_read_or_cannot_speak() {
    let lost = |flags: &str, code| {
        paging()
            .run(&format!("hosts --json --host gemini-cli {SERVER} {flags}"))
            .exits(code)
            .json()["hosts"][0]["lost"]
            .take()
    };
    assert_eq!(lost("page=2", 0), json!([]));
    assert_eq!(lost("page=1", 1), json!(["count"]));
    assert_eq!(lost("modern", 1), json!(["page", "count"]));
}

#[test]
fn a_full_name_is_lost_one_character_past_the_limit() {
    for (length, code) in [(128, 0), (129, 1)] {
        let name = "n".repeat(length - "mcp__fixture__".len());
        listing(&[(&name, json!({}))])
            .run(&format!("hosts --host claude-code {SERVER}"))
            .exits(code);
    }
}

#[test]
fn a_directory_is_judged_only_when_it_is_named() {
    let sandbox = paging();
    sandbox
        .run(&format!("hosts {SERVER}"))
        .exits(0)
        .never_says("directory");
    sandbox
        .run(&format!("hosts --host claude-directory {SERVER}"))
        .exits(1)
        .prints("no title");
    sandbox.write("tools.json", json!([{ "name": "look", "title": "Look", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } }]).to_string());
    sandbox
        .run(&format!("hosts --host claude-directory {SERVER}"))
        .exits(0);
    sandbox
        .run(&format!("hosts --host chatgpt-directory {SERVER}"))
        .exits(1)
        .prints("no destructiveHint");
}

#[test]
fn a_run_wins_over_the_model_and_shows_the_difference() {
    let same = trial(
        &with_host(paging(), &behaving_like("claude-code")),
        &format!("--json {SERVER}"),
    );
    let row = same
        .exits(0)
        .tells("bin/claude")
        .never_says("private prompt")
        .json()["hosts"][0]
        .take();
    assert_eq!(
        (&row["basis"], &row["version"], &row["differences"]),
        (&json!("ran"), &json!("9.9.9"), &json!([]))
    );
    trial(&with_host(paging(), &behaving_like("codex")), SERVER)
        .exits(0)
        .prints("-       \"maximum\": 50")
        .prints("≠ page has the schema");
}

#[test]
fn a_host_gets_neither_the_server_nor_the_user_s_home_and_keys() {
    let (sandbox, key) = (Sandbox::new(), made_up("key", 40));
    sandbox
        .run("call sum a=40 b=2 --record calls.jsonl -- fixture")
        .exits(0);
    let script = format!(
        "{{ env; echo \"$@\"; }} > {}\n{}",
        sandbox.path("seen").display(),
        behaving_like("claude-code")
    );
    let sandbox = with_host(sandbox.with("ANTHROPIC_API_KEY", &key), &script);
    trial(&sandbox, "--from calls.jsonl -- fixture journal=journal")
        .exits(0)
        .prints("sum gives")
        .prints("42");
    let seen = sandbox.read("seen");
    assert!(
        seen.contains("understudy")
            && !seen.contains(&key)
            && !seen.contains(&sandbox.path("home").display().to_string()),
        "{seen}"
    );
    assert_eq!(sandbox.arguments(), Vec::<Value>::new());
}

#[test]
fn a_host_that_asks_the_stand_in_nothing_passes_nothing() {
    trial(&with_host(paging(), "echo Please log in"), SERVER)
        .exits(3)
        .prints("cannot tell")
        .prints("Please log in");
}
