//! `OpenCode`.

use serde_json::{Value, json};

use super::model::{
    Basis, Cut, Folder, Inherited, KEY, Launch, Model, PLAIN, PROMPT, Stage, Twins, underscored,
    words,
};
use super::{ModelView, strictness};
use crate::protocol::{Entry, Era};

const LONGEST_RESULT: usize = 51_200;

pub(super) static MODEL: Model = Model {
    name: "opencode",
    title: "OpenCode",
    basis: Basis::Measured("1.19.5"),
    configs: &[
        (Folder::Project, "opencode.json"),
        (Folder::Project, "opencode.jsonc"),
        (Folder::Home, ".config/opencode/opencode.json"),
        (Folder::Home, ".config/opencode/opencode.jsonc"),
    ],
    inherited: Inherited::All,
    refuses_server,
    speaks_modern: false,
    hides_app_tools: false,
    tool_name: |server, tool| underscored(&format!("{server}_{tool}"), "-"),
    twins: Twins::Last,
    definition,
    cut: |text, _| {
        (text.len() > LONGEST_RESULT).then(|| Cut {
            head: text.floor_char_boundary(LONGEST_RESULT),
            tail: 0,
            words: 260,
        })
    },
    program: Some(("opencode", launch)),
    ..PLAIN
};

fn refuses_server(view: &ModelView) -> Option<String> {
    let is_refused = |tool: &Entry| {
        strictness::wrong_member(tool, Era::Legacy, |path, _| {
            !path.starts_with("outputSchema")
        })
        .or_else(|| strictness::untyped_input(tool))
        .or_else(|| strictness::odd_root(tool, "inputSchema"))
        .or_else(|| strictness::uncompiled_output(tool))
    };
    strictness::bad_greeting(view)
        .or_else(|| strictness::slow_start(view))
        .or_else(|| strictness::any_tool(&view.listed, is_refused))
}

fn definition(tool: &Entry) -> (String, Value, usize) {
    let mut schema = tool.value()["inputSchema"].clone();
    if let Some(members) = schema.as_object_mut() {
        members.entry("properties").or_insert(json!({}));
        members.insert("additionalProperties".into(), false.into());
    }
    (tool.description().to_owned(), schema, 0)
}

fn launch(stage: &Stage<'_>) -> Launch {
    let config = json!({
        "provider": { "anthropic": { "options": { "baseURL": format!("{}/v1", stage.url), "apiKey": KEY } } },
        "mcp": { stage.name: { "type": "local", "command": stage.command } },
        "permission": { "*": "deny", format!("{}_*", underscored(stage.name, "-")): "allow" },
        "autoupdate": false, "share": "disabled", "snapshot": false,
    });
    let switches = [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_CLAUDE_CODE",
    ];
    Launch {
        arguments: words(&[
            "run",
            "--pure",
            "--title",
            "trial",
            "--model",
            "anthropic/claude-sonnet-4-5",
            PROMPT,
        ]),
        env: switches
            .into_iter()
            .map(|name| (name, "true".into()))
            .chain([("OPENCODE_CONFIG_CONTENT", config.to_string())])
            .collect(),
        config: None,
    }
}
