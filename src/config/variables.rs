//! Each host's own syntax for variables in its config.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::dialect::Dialect;
use crate::hosts::Host;
use crate::os::files;
use crate::protocol::json::{each, pairs, plain};
use crate::protocol::text::pattern;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{([^}]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)"));

/// The variables of the environment that a text of a config reads.
pub(super) fn names_in(text: &str, dialect: Dialect) -> impl Iterator<Item = &str> {
    VARIABLE.captures_iter(text).filter_map(move |found| {
        let written = found
            .get(1)
            .or(found
                .get(2)
                .filter(|_| dialect == Dialect::Of(Host::GeminiCli)))?
            .as_str();
        match written.split_once(':').unwrap_or((written, "")) {
            (
                "input"
                | "workspaceFolder"
                | "workspaceFolderBasename"
                | "userHome"
                | "pathSeparator"
                | "/"
                | "CLAUDE_PLUGIN_ROOT",
                _,
            ) => None,
            ("env", name) | (name, _) => Some(name),
        }
    })
}

/// Whether a text gives this variable a value for when it is not set.
pub(super) fn has_default(text: &str, name: &str) -> bool {
    text.contains(&format!("${{{name}:-"))
}

/// A value that the config wants from the user.
pub struct Input<'a> {
    pub id: &'a str,
    pub description: &'a str,
    pub is_secret: bool,
    pub default: Option<&'a str>,
}

pub(crate) type AskInput<'a> = dyn FnMut(&Input<'_>) -> Result<String, String> + 'a;

pub(super) struct Variables<'a, 'ask> {
    pub dialect: Dialect,
    pub workspace: &'a std::path::Path,
    /// VS Code's descriptions of what `${input:…}` asks for.
    pub inputs: &'a Value,
    pub ask: &'a mut AskInput<'ask>,
    /// An input is asked for once, however often it is used.
    pub answers: HashMap<String, String>,
    /// What the host reads from a `.env` file into its own environment.
    pub dotenv: Vec<(String, String)>,
}

impl Variables<'_, '_> {
    pub(super) fn pairs(
        &mut self,
        holder: &Value,
        key: &str,
    ) -> Result<Vec<(String, String)>, String> {
        if !holder[key].is_null() && !holder[key].is_object() {
            return Err(format!("{key} is not an object"));
        }
        let given = pairs(&holder[key]).filter(|(_, value)| !value.is_null());
        given
            .map(|(name, value)| Ok((name.clone(), self.expand(&plain(value))?)))
            .collect()
    }

    pub(super) fn expand(&mut self, text: &str) -> Result<String, String> {
        let (mut expanded, mut copied) = (String::new(), 0);
        for found in VARIABLE.captures_iter(text) {
            let value = match found.get(1) {
                Some(braced) => self.value(braced.as_str())?,
                None => (self.dialect == Dialect::Of(Host::GeminiCli))
                    .then(|| self.variable(&found[2]).unwrap_or_default()),
            };
            let whole = found.get_match();
            expanded.extend([
                &text[copied..whole.start()],
                value.as_deref().unwrap_or(whole.as_str()),
            ]);
            copied = whole.end();
        }
        Ok(expanded + &text[copied..])
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| {
            self.dotenv
                .iter()
                .rfind(|(own, _)| own == name)
                .map(|(_, value)| value.clone())
        })
    }

    /// None leaves the text as written.
    fn value(&mut self, name: &str) -> Result<Option<String>, String> {
        use Dialect::{Bundle, Of, Other, Project};
        use Host::{ClaudeCode, Cursor, GeminiCli, OpenCode, VsCode, Windsurf};
        let (dialect, workspace, inputs) = (self.dialect, self.workspace, self.inputs);
        let variable = |name: &str| self.variable(name);
        Ok(
            match (dialect, name.split_once(':').unwrap_or((name, ""))) {
                (Of(VsCode) | Bundle | Other, ("input", id)) if self.answers.contains_key(id) => {
                    self.answers.get(id).cloned()
                }
                (Of(VsCode) | Bundle | Other, ("input", id)) => {
                    let input = each(inputs)
                        .find(|input| input["id"] == id)
                        .unwrap_or(&Value::Null);
                    let options: Vec<_> = each(&input["options"])
                        .map(|option| plain(option.get("value").unwrap_or(option)))
                        .collect();
                    let options = if options.is_empty() {
                        String::new()
                    } else {
                        format!(" ({})", options.join(", "))
                    };
                    let description =
                        &format!("{}{options}", input["description"].as_str().unwrap_or(id));
                    let answer = (self.ask)(&Input {
                        id,
                        description,
                        is_secret: input["password"] == true,
                        default: input["default"].as_str(),
                    })?;
                    self.answers.insert(id.to_owned(), answer.clone());
                    Some(answer)
                }
                (Of(ClaudeCode) | Other, ("CLAUDE_PLUGIN_ROOT", _)) if variable(name).is_none() => {
                    Some(workspace.display().to_string())
                }
                (Of(VsCode | Cursor | Windsurf | OpenCode) | Other, ("env", name)) => {
                    Some(variable(name).unwrap_or_default())
                }
                (Of(VsCode | Cursor) | Other, ("workspaceFolder", _)) => {
                    Some(workspace.display().to_string())
                }
                (Of(VsCode | Cursor) | Other, ("workspaceFolderBasename", _)) => {
                    workspace.file_name().map(|it| it.display().to_string())
                }
                (Of(VsCode | Cursor) | Other, ("userHome", _)) => {
                    files::home().map(|home| home.display().to_string())
                }
                (Of(VsCode | Cursor) | Bundle | Other, ("/" | "pathSeparator", _)) => {
                    Some(std::path::MAIN_SEPARATOR.into())
                }
                (Project, ("MCPLOUPE_TMP" | "MCPLOUPE_PORT", _)) => None,
                (Project, (name, "")) => {
                    Some(variable(name).ok_or_else(|| format!("the variable {name} is not set"))?)
                }
                (Of(ClaudeCode | GeminiCli) | Project | Bundle | Other, (name, rest)) => {
                    match rest.strip_prefix('-') {
                        Some(default) => variable(name)
                            .filter(|value| !value.is_empty())
                            .or(Some(default.to_owned())),
                        None => variable(name).or((dialect == Of(GeminiCli)).then(String::new)),
                    }
                }
                _ => None,
            },
        )
    }
}
