//! Claude Code.

use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;

use super::model::{
    Basis, Cut, Folder, Inherited, KEY, Launch, Loading, Model, PLAIN, PROMPT, Stage, UNIONS,
    start_of, underscored, units, words,
};
use super::{ModelView, strictness};
use crate::protocol::json::{each, pairs};
use crate::protocol::{Entry, Era};
use crate::schema::reference;
use crate::schema::validate::schema_error;

const LONGEST_NAME: usize = 128;

/// The sentence that it writes for a union at the root is about this long.
const CONSTRAINT_WORDS: usize = 80;

pub(super) static MODEL: Model = Model {
    name: "claude-code",
    title: "Claude Code",
    basis: Basis::Measured("2.1.358"),
    configs: &[
        (Folder::Project, ".mcp.json"),
        (Folder::Home, ".claude.json"),
    ],
    inherited: Inherited::All,
    refuses_server: |view| strictness::bad_greeting(view).or_else(|| strictness::slow_start(view)),
    refuses_tool,
    fails_calls,
    tool_name,
    definition,
    instructions: |text| start_of(text, 4096),
    loading: Loading::Names,
    prefers_structured: |result| result["isError"] != true,
    cut,
    program: Some(("claude", launch)),
    ..PLAIN
};

fn tool_name(server: &str, tool: &str) -> String {
    format!(
        "mcp__{}__{}",
        underscored(server, "-"),
        underscored(tool, "-")
    )
}

/// It checks only the default dialect, and takes a pattern that does not compile and an enum that is empty or repeats a value.
fn invalid_input(schema: &Value) -> Option<String> {
    schema_error(schema).filter(|_| {
        schema["$schema"]
            .as_str()
            .is_none_or(|dialect| dialect.contains("2020-12"))
    })?;
    Some(format!(
        "its inputSchema is invalid: {}",
        schema_error(&reference::without_recommendations(schema))?
    ))
}

fn is_legal(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The schema that it hands on, and whether that had a union at its root.
fn schema_of(tool: &Entry) -> (Value, bool) {
    let mut schema = tool.value()["inputSchema"].clone();
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, value| {
            !value.is_null() || !["properties", "required"].contains(&key.as_str())
        });
    }
    flattened(&schema).map_or((schema, false), |flat| (flat, true))
}

fn refuses_tool(tool: &Entry, view: &ModelView) -> Option<String> {
    let schema = &schema_of(tool).0;
    let odd_argument = || {
        pairs(&schema["properties"])
            .find(|(name, _)| !is_legal(name))
            .map(|(name, _)| {
                format!("the argument {name} is not named by 1 to 64 letters, digits, _, . or -")
            })
    };
    let long_name = || {
        (tool_name(&view.name, &tool.key).len() > LONGEST_NAME)
            .then(|| format!("its full name is longer than {LONGEST_NAME} characters"))
    };
    strictness::wrong_member(
        tool,
        if view.conduct.is_modern {
            Era::Modern
        } else {
            Era::Legacy
        },
        |path, is_null| !is_null && !path.starts_with("outputSchema."),
    )
    .or_else(|| strictness::untyped_input(tool))
    .or_else(|| invalid_input(schema))
    .or_else(odd_argument)
    .or_else(long_name)
}

fn fails_calls(tool: &Entry, view: &ModelView) -> Option<String> {
    let dangling = || {
        let address = reference::unresolved(tool.output_schema()?)
            .into_iter()
            .next()?;
        Some(format!(
            "its outputSchema refers to {address}, which is not there"
        ))
    };
    view.conduct
        .is_modern
        .then(|| strictness::uncompiled_output(tool).or_else(dangling))?
}

/// A union at the root, as one object that has the arguments of all its variants.
fn flattened(root: &Value) -> Option<Value> {
    UNIONS.iter().find(|key| root.get(key).is_some())?;
    let resolved = |variant| {
        reference::of(variant)
            .and_then(|address| root.pointer(address.strip_prefix('#')?))
            .unwrap_or(variant)
    };
    let (mut properties, mut required) = (Map::new(), Vec::new());
    let mut shapes: std::collections::BTreeMap<&String, Vec<&Value>> =
        std::collections::BTreeMap::new();
    let variants = UNIONS.iter().flat_map(|key| each(&root[key]).map(resolved));
    for (name, schema) in variants
        .flat_map(|variant| pairs(&variant["properties"]))
        .filter(|(name, _)| is_legal(name))
    {
        let known = shapes.entry(name).or_default();
        known.extend((!known.contains(&schema)).then_some(schema));
    }
    properties
        .extend(pairs(&root["properties"]).map(|(name, schema)| (name.clone(), schema.clone())));
    for (name, shapes) in shapes {
        properties
            .entry(name)
            .or_insert(if let [only] = shapes[..] {
                only.clone()
            } else {
                json!({ "anyOf": shapes })
            });
    }
    for name in std::iter::once(root)
        .chain(each(&root["allOf"]).map(resolved))
        .flat_map(|part| each(&part["required"]))
    {
        if !required.contains(name) {
            required.push(name.clone());
        }
    }
    let mut flat = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": true });
    for (key, value) in pairs(root).filter(|(key, _)| {
        [
            "$defs",
            "definitions",
            "$schema",
            "additionalProperties",
            "description",
            "title",
        ]
        .contains(&key.as_str())
    }) {
        flat[key] = value.clone();
    }
    Some(flat)
}

fn definition(tool: &Entry) -> (String, Value, usize) {
    const PLACEHOLDER: &str = "[Claude Code's words for the schema's union]\n\n";
    let limit = if tool.is_always_loaded() {
        4096
    } else {
        16_384
    };
    let mut description: String = tool.description().nfkc().collect();
    if units(&description) > limit {
        description = format!("{}… [truncated]", start_of(&description, limit));
    }
    match schema_of(tool) {
        (schema, true) => (
            format!("{PLACEHOLDER}{description}"),
            schema,
            CONSTRAINT_WORDS - PLACEHOLDER.len(),
        ),
        (schema, false) => (description, schema, 0),
    }
}

/// A long result goes to a file. The preview stops somewhere between 60,000 and 150,000 characters.
fn cut(text: &str, _: usize) -> Option<Cut> {
    match units(text) {
        ..=50_000 => None,
        50_001..=100_000 => Some(Cut {
            head: start_of(text, 2000).len(),
            tail: 0,
            words: 230,
        }),
        _ => Some(Cut {
            head: 0,
            tail: 0,
            words: 1300,
        }),
    }
}

fn launch(stage: &Stage<'_>) -> Launch {
    let config = json!({ "mcpServers": { stage.name: { "command": stage.command[0], "args": stage.command[1..] } } }).to_string();
    let allowed = format!("mcp__{}", underscored(stage.name, "-"));
    let switched_on = [
        "ENABLE_TOOL_SEARCH",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
    ]
    .map(|name| (name, "true".into()));
    Launch {
        arguments: words(&[
            "-p",
            PROMPT,
            "--strict-mcp-config",
            "--mcp-config",
            &config,
            "--tools",
            "ToolSearch",
            "--allowedTools",
            &allowed,
            "--permission-mode",
            "dontAsk",
            "--no-session-persistence",
        ]),
        env: [
            ("ANTHROPIC_BASE_URL", stage.url.into()),
            ("ANTHROPIC_API_KEY", KEY.into()),
        ]
        .into_iter()
        .chain(switched_on)
        .collect(),
        config: None,
    }
}
