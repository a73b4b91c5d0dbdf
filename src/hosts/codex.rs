//! Codex. Its default model reads each tool as a TypeScript declaration, made from what is left of the schema here.

use serde_json::{Map, Value, json};

use super::model::{
    Basis, Cut, Folder, KEY, Launch, Loading, Model, PLAIN, PROMPT, Stage, Twins, UNIONS,
    underscored, words,
};
use super::strictness;
use crate::protocol::json::{each, pairs};
use crate::protocol::{Entry, Era};
use crate::schema::reference::{self, DEFINITIONS};

const LONGEST_NAME: usize = 128;
const LARGEST_SCHEMA: usize = 5000;
const LONGEST_RESULT: usize = 40_000;

const TYPES: [&str; 7] = [
    "string", "number", "boolean", "integer", "object", "array", "null",
];

pub(super) static MODEL: Model = Model {
    name: "codex",
    title: "Codex",
    basis: Basis::Measured("0.177.4"),
    configs: &[
        (Folder::Project, ".codex/config.toml"),
        (Folder::Home, ".codex/config.toml"),
    ],
    refuses_server: |view| {
        let minds = |_: &str, is_null: bool| !is_null;
        let wrong_tool = || {
            strictness::any_tool(&view.listed, |tool| {
                strictness::wrong_member(tool, Era::Modern, minds)
            })
        };
        strictness::bad_greeting(view)
            .or_else(|| strictness::slow_start(view))
            .or_else(wrong_tool)
    },
    refuses_tool: |tool, _| {
        stripped_root(tool).err().map(|keyword| {
            format!("its inputSchema has {keyword} in a shape that Codex cannot read")
        })
    },
    tool_name: |server, tool| {
        Some(full_name(server, tool))
            .filter(|name| name.len() <= LONGEST_NAME)
            .unwrap_or_else(|| hashed_name(server, tool))
    },
    twins: Twins::Renamed(hashed_name),
    definition,
    loading: Loading::Nothing,
    prefers_structured: |_| true,
    cut,
    program: Some(("codex", launch)),
    ..PLAIN
};

fn full_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

fn hashed_name(server: &str, tool: &str) -> String {
    let server = &underscored(server, "-");
    let (name, hash) = (
        full_name(server, tool),
        sha1_smol::Sha1::from([server, server, "", tool, tool].join("\0"))
            .digest()
            .to_string(),
    );
    format!(
        "{}_{}",
        &name[..name.len().min(LONGEST_NAME - 13)],
        &hash[..12]
    )
}

/// The types that a schema names, or else the one that its keywords suggest.
fn types_of(schema: &Value) -> Vec<&str> {
    let named: Vec<&str> = each(&schema["type"])
        .chain([&schema["type"]])
        .filter_map(Value::as_str)
        .filter(|name| TYPES.contains(name))
        .collect();
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    let suggested = [
        (
            "object",
            &["properties", "required", "additionalProperties"][..],
        ),
        ("array", &["items", "prefixItems"]),
        ("string", &["enum", "const", "format"]),
        (
            "number",
            &[
                "minimum",
                "maximum",
                "exclusiveMinimum",
                "exclusiveMaximum",
                "multipleOf",
            ],
        ),
    ];
    if !named.is_empty() || has(&UNIONS) || has(&["$ref"]) {
        return named;
    }
    suggested
        .into_iter()
        .find(|(_, keywords)| has(keywords))
        .map(|(name, _)| name)
        .into_iter()
        .collect()
}

fn stripped_members(members: &Value, keyword: &'static str) -> Result<Value, &'static str> {
    let mut sorted: Vec<_> = members.as_object().ok_or(keyword)?.iter().collect();
    sorted.sort_by_key(|(name, _)| *name);
    sorted
        .into_iter()
        .map(|(name, schema)| Ok((name.clone(), stripped(schema, keyword)?)))
        .collect()
}

/// Fails with a keyword that it keeps and cannot read. `within` is the keyword that holds this schema.
fn stripped(schema: &Value, within: &'static str) -> Result<Value, &'static str> {
    if schema.is_boolean() {
        return Ok(json!({ "type": "string" }));
    }
    let (members, types, mut kept) = (
        schema.as_object().ok_or(within)?,
        types_of(schema),
        Map::new(),
    );
    match types.as_slice() {
        [] if !UNIONS
            .iter()
            .chain(&["$ref"])
            .any(|keyword| members.contains_key(*keyword)) =>
        {
            return Ok(json!({}));
        }
        [] => {}
        [only] => drop(kept.insert("type".into(), (*only).into())),
        several => drop(kept.insert("type".into(), several.into())),
    }
    for keyword in [
        "$ref",
        "description",
        "enum",
        "items",
        "minItems",
        "properties",
        "required",
        "additionalProperties",
    ]
    .into_iter()
    .chain(UNIONS)
    .chain(DEFINITIONS)
    {
        let value = match (keyword, members.get(keyword)) {
            ("enum", _) if let Some(constant) = members.get("const") => json!([constant]),
            ("items", None) if types.contains(&"array") => json!({ "type": "string" }),
            ("properties", None) if types.contains(&"object") => json!({}),
            (_, None | Some(Value::Null)) => continue,
            ("$ref" | "description", Some(text @ Value::String(_))) => text.clone(),
            ("enum", Some(choices @ Value::Array(_))) => choices.clone(),
            ("minItems", Some(count)) if count.is_u64() => count.clone(),
            ("required", Some(Value::Array(names))) if names.iter().all(Value::is_string) => {
                names.clone().into()
            }
            ("additionalProperties", Some(flag @ Value::Bool(_))) => flag.clone(),
            ("items" | "additionalProperties", Some(inner)) => stripped(inner, keyword)?,
            ("properties" | "$defs" | "definitions", Some(inner)) => {
                stripped_members(inner, keyword)?
            }
            ("anyOf" | "oneOf" | "allOf", Some(Value::Array(variants))) => variants
                .iter()
                .map(|it| stripped(it, keyword))
                .collect::<Result<_, _>>()?,
            _ => return Err(keyword),
        };
        kept.insert(keyword.into(), value);
    }
    Ok(kept.into())
}

fn stripped_root(tool: &Entry) -> Result<Value, &'static str> {
    let mut root = reference::pruned(&tool.value()["inputSchema"]);
    if root.is_object() && root["properties"].is_null() {
        root["properties"] = json!({});
    }
    stripped(&root, "inputSchema")
}

/// Empties each schema that `is_dropped`, given how deep it lies.
fn drop_parts(schema: &mut Value, depth: usize, is_dropped: fn(&Value, usize) -> bool) {
    if is_dropped(schema, depth) {
        *schema = json!({});
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        let parts: Vec<&mut Value> = match (keyword.as_str(), inner) {
            ("properties", Value::Object(members)) => members.values_mut().collect(),
            ("anyOf" | "oneOf" | "allOf", Value::Array(variants)) => variants.iter_mut().collect(),
            ("items" | "additionalProperties", inner) => vec![inner],
            _ => Vec::new(),
        };
        for part in parts {
            drop_parts(part, depth + 1, is_dropped);
        }
    }
}

fn has_union(schema: &Value) -> bool {
    UNIONS.iter().any(|key| schema.get(key).is_some())
}

/// What it does to a large schema, one after another until that is small enough.
const SHRINKINGS: [fn(&mut Value); 4] = [
    |schema| {
        reference::visit_mut(None, schema, &mut |_, part| {
            drop(
                part.as_object_mut()
                    .map(|members| members.shift_remove("description")),
            );
        });
    },
    |schema| {
        drop_parts(schema, 0, |part, _| {
            part["$ref"].as_str().is_some_and(|address| {
                DEFINITIONS
                    .iter()
                    .any(|key| address.starts_with(&format!("#/{key}/")))
            })
        });
        *schema = reference::pruned(schema);
    },
    |schema| {
        drop_parts(schema, 0, |part, depth| {
            depth >= 3
                && (has_union(part)
                    || ["properties", "items", "$ref"]
                        .iter()
                        .any(|key| part.get(key).is_some()))
        });
    },
    |schema| drop_parts(schema, 0, |part, _| has_union(part)),
];

fn definition(tool: &Entry) -> (String, Value, usize) {
    let mut schema = stripped_root(tool).unwrap_or_default();
    for shrink in SHRINKINGS {
        if schema.to_string().len() > LARGEST_SCHEMA {
            shrink(&mut schema);
        }
    }
    (tool.description().to_owned(), schema, 0)
}

/// In code mode, a union at the root is all that is declared, and its variants may list no argument.
pub(super) fn erases_arguments(tool: &Entry) -> bool {
    let schema = &tool.value()["inputSchema"];
    pairs(&schema["properties"]).next().is_some()
        && ["anyOf", "oneOf"]
            .iter()
            .any(|key| each(&schema[key]).any(|variant| variant.get("properties").is_none()))
}

fn cut(text: &str, _: usize) -> Option<Cut> {
    let half = LONGEST_RESULT / 2;
    (text.len() > LONGEST_RESULT).then(|| Cut {
        head: text.floor_char_boundary(half),
        tail: text.len() - text.ceil_char_boundary(text.len() - half),
        words: 100,
    })
}

/// With this model, it hands over each schema as JSON, which can be compared. It loses the same tools with its default one.
fn launch(stage: &Stage<'_>) -> Launch {
    let config = [
        "model_provider = 'stand-in'\ncheck_for_update_on_startup = false\nweb_search = 'disabled'".to_owned(),
        "analytics = { enabled = false }\nfeedback = { enabled = false }\nfeatures = { shell_tool = false, plugins = false, apps = false }".into(),
        format!("[model_providers.stand-in]\nname = 'stand-in'\nbase_url = '{}/v1'\nenv_key = 'STAND_IN_KEY'\nwire_api = 'responses'", stage.url),
        // Without `required`, it does not wait for the server before the first turn.
        format!("[mcp_servers.{}]\ncommand = {}\nargs = {}\nrequired = true\ndefault_tools_approval_mode = 'approve'", underscored(stage.name, "-"), json!(stage.command[0]), json!(stage.command[1..])),
    ];
    Launch {
        arguments: words(&[
            "exec",
            "--skip-git-repo-check",
            "--ephemeral",
            "--sandbox",
            "read-only",
            "--model",
            "gpt-5.5",
            PROMPT,
        ]),
        env: vec![("STAND_IN_KEY", KEY.into())],
        config: Some((".codex/config.toml", config.join("\n"))),
    }
}
