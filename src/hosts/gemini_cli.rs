//! Gemini CLI.

use serde_json::{Value, json};

use super::model::{
    Basis, Cut, Folder, Inherited, KEY, Launch, Model, PLAIN, PROMPT, Stage, Twins, end_of,
    start_of, underscored, units, words,
};
use super::{ModelView, strictness};
use crate::protocol::json::walk_mut;
use crate::protocol::task::TaskSupport;
use crate::protocol::{Entry, Era};

const LONGEST_NAME: usize = 63;
/// The length of its description of the argument that it adds.
const ADDED_WORDS: usize = 204;

pub(super) static MODEL: Model = Model {
    name: "gemini-cli",
    title: "Gemini CLI",
    basis: Basis::Measured("0.72.0"),
    configs: &[
        (Folder::Project, ".gemini/settings.json"),
        (Folder::Home, ".gemini/settings.json"),
    ],
    inherited: Inherited::AllButSecrets,
    refuses_server,
    fails_calls: |tool, _| {
        (tool.task_support() == TaskSupport::Required).then(|| "it must be called as a task".into())
    },
    speaks_modern: false,
    reads_every_page: false,
    hides_app_tools: false,
    tool_name,
    twins: Twins::Last,
    definition,
    prefers_structured: |_| false,
    cut: |text, blocks| {
        (blocks == 1 && units(text) > 40_000).then(|| Cut {
            head: start_of(text, 8000).len(),
            tail: end_of(text, 32_000).len(),
            words: 235,
        })
    },
    program: Some(("gemini", launch)),
    ..PLAIN
};

fn refuses_server(view: &ModelView) -> Option<String> {
    let is_refused = |tool: &Entry| {
        strictness::wrong_member(tool, Era::Legacy, |_, _| true)
            .or_else(|| strictness::untyped_input(tool))
            .or_else(|| strictness::odd_root(tool, "inputSchema"))
            .or_else(|| strictness::odd_root(tool, "outputSchema"))
    };
    let noise = || {
        view.conduct
            .is_noisy
            .then(|| "it writes stray text to stdout after the handshake".into())
    };
    strictness::bad_greeting(view).or_else(noise).or_else(|| {
        strictness::any_tool(view.listed.iter().take(view.conduct.first_page), is_refused)
    })
}

fn tool_name(server: &str, tool: &str) -> String {
    let name = underscored(
        &format!(
            "{}{server}_{tool}",
            if format!("{server}_").starts_with("mcp_") {
                ""
            } else {
                "mcp_"
            }
        ),
        "-.:",
    );
    if name.len() > LONGEST_NAME {
        format!("{}...{}", start_of(&name, 30), end_of(&name, 30))
    } else {
        name
    }
}

fn definition(tool: &Entry) -> (String, Value, usize) {
    const PLACEHOLDER: &str = "[Gemini CLI's own words]";
    let mut schema = tool.value()["inputSchema"].clone();
    walk_mut("", &mut schema, &mut |_, part| {
        if let Some([null, other @ Value::String(_)] | [other @ Value::String(_), null]) =
            part["type"]
                .as_array()
                .map(Vec::as_slice)
                .filter(|types| types.len() == 2)
            && (null == "null" || other == "null")
        {
            let other = if null == "null" {
                other.clone()
            } else {
                null.clone()
            };
            (part["type"], part["nullable"]) = (other, true.into());
        }
    });
    if schema.is_object() && (schema["properties"].is_object() || schema["properties"].is_null()) {
        schema["properties"]["wait_for_previous"] =
            json!({ "type": "boolean", "description": PLACEHOLDER });
    }
    (
        tool.description().to_owned(),
        schema,
        ADDED_WORDS - PLACEHOLDER.len(),
    )
}

fn launch(stage: &Stage<'_>) -> Launch {
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "telemetry": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        // A run with no terminal is offered only the tools that need no question.
        "tools": { "allowed": ["mcp_*"] },
        "mcpServers": { stage.name: { "command": stage.command[0], "args": stage.command[1..]} },
    });
    Launch {
        // With no model named, it first asks another one which to take.
        arguments: words(&["--skip-trust", "--model", "flash", "-p", PROMPT]),
        env: vec![
            ("GOOGLE_GEMINI_BASE_URL", stage.url.into()),
            ("GEMINI_API_KEY", KEY.into()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        ],
        config: Some((".gemini/settings.json", settings.to_string())),
    }
}
