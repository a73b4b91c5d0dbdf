//! Entries that are spelt in a way of their own, put into the spelling that the other hosts share.

use std::path::Path;

use serde_json::{Value, json};

use crate::protocol::json::{each, pairs, plain, walk_mut};
use crate::protocol::text::pattern;

fn rewrite(entry: &mut Value, source: &str, replacement: impl Fn(&regex::Captures<'_>) -> String) {
    let variable = pattern(source);
    walk_mut("", entry, &mut |_, value| {
        if let Value::String(text) = value {
            *text = variable.replace_all(text, &replacement).into_owned();
        }
    });
}

/// None for a member of `mcp` that is no server of `OpenCode`'s.
pub(super) fn of_opencode(mut entry: Value) -> Option<Value> {
    match entry["type"].as_str()? {
        "local" => {
            let words = entry["command"].take();
            (entry["command"], entry["args"], entry["env"]) = (
                words[0].clone(),
                each(&words).skip(1).cloned().collect(),
                entry["environment"].take(),
            );
        }
        "remote" => {}
        _ => return None,
    }
    rewrite(&mut entry, r"\{env:(\w+)\}", |found| {
        format!("${{env:{}}}", &found[1])
    });
    Some(entry)
}

/// The name, the entry and the inputs of an MCP bundle's manifest.
pub(super) fn of_bundle<'a>(manifest: &'a Value, folder: &Path) -> Option<(&'a str, Value, Value)> {
    manifest
        .get("manifest_version")
        .or(manifest.get("dxt_version"))?;
    let mut entry = manifest["server"]
        .get("mcp_config")
        .filter(|entry| entry.is_object())
        .cloned()
        .unwrap_or(json!({}));
    let platform = [("macos", "darwin"), ("windows", "win32")]
        .into_iter()
        .find(|(own, _)| *own == std::env::consts::OS)
        .map_or("linux", |(_, name)| name);
    for (key, value) in pairs(&entry["platform_overrides"][platform].clone()) {
        entry[key] = value.clone();
    }
    let settings = &manifest["user_config"];
    rewrite(
        &mut entry,
        r"\$\{(?:__dirname|user_config\.(\w+))\}",
        |found| match found
            .get(1)
            .map(|name| (name.as_str(), &settings[name.as_str()]))
        {
            None => folder.display().to_string(),
            Some((_, setting)) if let Some(default) = setting.get("default") => {
                plain(default.get(0).unwrap_or(default)).into_owned()
            }
            Some((name, setting)) if setting["required"] == true => format!("${{input:{name}}}"),
            Some(_) => String::new(),
        },
    );
    let input = |(name, setting): (&String, &Value)| json!({ "id": name, "description": setting["title"], "password": setting["sensitive"] });
    Some((
        manifest["name"].as_str().unwrap_or("bundle"),
        entry,
        pairs(settings).map(input).collect(),
    ))
}
