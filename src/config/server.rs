//! One entry of a host's config, read as that host would read it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::dialect::{Dialect, is_withheld_by_gemini};
pub(crate) use super::variables::{AskInput, Input};
use super::variables::{Variables, names_in};
use super::{FileError, read_env_file};
use crate::hosts::{Host, ToolFilter};
use crate::os::files;
use crate::protocol::json::{each, pairs, plain, walk};

#[derive(Clone, Debug)]
pub struct Configured {
    pub name: String,
    pub file: PathBuf,
    pub line: usize,
    pub dialect: Dialect,
    /// The folder that must be trusted before it is used. None for the user's own configs.
    pub repository: Option<PathBuf>,
    pub(super) workspace: PathBuf,
    pub(super) entry: Value,
    /// VS Code's descriptions of what `${input:…}` asks for.
    pub(super) inputs: Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub is_sse: bool,
    pub headers: Vec<(String, String)>,
    pub oauth: OAuth,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub redirect_uri: Option<String>,
    pub scopes: Vec<String>,
}

impl Configured {
    pub fn is_disabled(&self) -> bool {
        self.entry["disabled"] == true || self.entry["enabled"] == false
    }

    /// The same entry, once the user has agreed to it for this run.
    pub fn agreed_to(self) -> Self {
        Self {
            repository: None,
            ..self
        }
    }

    /// The names of the user's variables that it reads.
    pub fn variables_read(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        walk("", &self.entry, &mut |_, value| {
            names.extend(
                names_in(value.as_str().unwrap_or_default(), self.dialect).map(str::to_owned),
            );
        });
        let passed = each(&self.entry["env_vars"]).map(|it| it.get("name").unwrap_or(it));
        let in_headers = pairs(&self.entry["env_http_headers"]).map(|(_, name)| name);
        let named = passed
            .chain(in_headers)
            .chain([&self.entry["bearer_token_env_var"]]);
        names.extend(named.filter_map(Value::as_str).map(str::to_owned));
        names.retain(|name| name != "MCPLOUPE_TMP" && name != "MCPLOUPE_PORT");
        names
    }

    /// The variables that its text reads, and that have neither a value nor a default.
    pub fn unfilled(&self) -> BTreeSet<String> {
        let (text, dotenv) = (self.entry.to_string(), self.dotenv());
        let is_filled = |name: &str| {
            std::env::var_os(name).is_some()
                || super::variables::has_default(&text, name)
                || dotenv.iter().any(|(own, _)| own == name)
        };
        names_in(&text, self.dialect)
            .filter(|name| self.dialect != Dialect::Project && !is_filled(name))
            .map(str::to_owned)
            .collect()
    }

    /// The variables that it sets. Those that are `overridden` are left out, so that what they read need not be set.
    pub fn variables_set(
        &self,
        overridden: &[(String, String)],
    ) -> Result<Vec<(String, String)>, FileError> {
        let mut env = self.entry["env"].clone();
        if let Some(members) = env.as_object_mut() {
            members.retain(|name, _| overridden.iter().all(|(own, _)| own != name));
        }
        let entry = json!({ "command": "none", "env": env, "envFile": self.entry["envFile"] });
        Ok(Self {
            entry,
            ..self.clone()
        }
        .preview()?
        .env)
    }

    pub fn tool_filter(&self) -> ToolFilter {
        let names = |keys: [&str; 2]| {
            let list = keys
                .into_iter()
                .find_map(|key| self.entry[key].as_array())?;
            // Gemini CLI lets arguments follow a name in brackets.
            Some(
                list.iter()
                    .filter_map(|name| Some(name.as_str()?.split('(').next()?.to_owned()))
                    .collect(),
            )
        };
        let left_out = names(["disabled_tools", "excludeTools"])
            .or_else(|| names(["disabledTools", "disabledTools"]));
        ToolFilter {
            only: names(["enabled_tools", "includeTools"]),
            left_out: left_out.unwrap_or_default(),
        }
    }

    /// Hosts spell these in several ways.
    fn oauth(&self, variables: &mut Variables<'_, '_>) -> Result<OAuth, String> {
        let holders = [&self.entry["oauth"], &self.entry["auth"], &self.entry];
        let member = |name: &str| {
            holders
                .iter()
                .flat_map(|holder| pairs(holder))
                .find(|(key, _)| key.to_snake_case() == name)
                .map(|(_, value)| value)
        };
        let mut text = |name: &str| {
            member(name)
                .and_then(Value::as_str)
                .map(|text| variables.expand(text))
                .transpose()
        };
        let port = member("callback_port").and_then(Value::as_u64);
        let scopes = member("scopes").map(|scopes| {
            each(scopes)
                .chain([scopes])
                .filter_map(Value::as_str)
                .flat_map(str::split_whitespace)
        });
        Ok(OAuth {
            client_id: text("client_id")?,
            client_secret: text("client_secret")?,
            redirect_uri: text("redirect_uri")?
                .or(port.map(|port| format!("http://localhost:{port}/callback"))),
            scopes: scopes.into_iter().flatten().map(str::to_owned).collect(),
        })
    }

    /// The variables of the first `.env` at or above the project, or in the home folder. The environment wins over them.
    fn dotenv(&self) -> Vec<(String, String)> {
        let home = files::home();
        let mut places = self
            .workspace
            .ancestors()
            .chain(home.as_deref())
            .flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
        let file =
            places.find(|file| self.dialect == Dialect::Of(Host::GeminiCli) && file.is_file());
        let mut variables = file
            .and_then(|file| read_env_file(&file).ok())
            .unwrap_or_default();
        variables.retain(|(name, _)| std::env::var_os(name).is_none());
        variables
    }

    /// Whether two entries start the same thing. The order of variables and the files' places make no difference.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let essence = |server: &Self| {
            let mut definition = server.preview().ok()?;
            definition.env.sort();
            definition.headers.sort();
            definition.cwd.take_if(|_| server.entry["cwd"].is_null());
            Some(definition)
        };
        essence(self) == essence(other)
    }

    /// The definition with inputs left as they are written, for showing and comparing.
    pub fn preview(&self) -> Result<Definition, FileError> {
        self.definition(&mut |input| Ok(format!("${{input:{}}}", input.id)))
    }

    pub fn definition(&self, ask: &mut AskInput<'_>) -> Result<Definition, FileError> {
        self.read(&mut Variables {
            dialect: self.dialect,
            workspace: &self.workspace,
            inputs: &self.inputs,
            ask,
            answers: std::collections::HashMap::new(),
            dotenv: self.dotenv(),
        })
        .map_err(|reason| {
            FileError::new(
                &self.file,
                Some(self.line),
                format!("server {}: {reason}", self.name),
            )
        })
    }

    fn read(&self, variables: &mut Variables<'_, '_>) -> Result<Definition, String> {
        let entry = &self.entry;
        let address = ["httpUrl", "serverUrl", "url"]
            .into_iter()
            .find_map(|key| Some((key, entry[key].as_str()?)));
        if let Some((key, url)) = address.filter(|_| entry["type"] != "stdio") {
            let mut headers = variables.pairs(entry, "headers")?;
            headers.extend(variables.pairs(entry, "http_headers")?);
            let named = pairs(&entry["env_http_headers"]).filter_map(|(name, variable)| {
                Some((name.clone(), std::env::var(variable.as_str()?).ok()?))
            });
            headers.extend(named);
            if let Some(variable) = entry["bearer_token_env_var"].as_str() {
                let token = std::env::var(variable)
                    .map_err(|_| format!("{variable}, which holds its token, is not set"))?;
                headers.push(("Authorization".into(), format!("Bearer {token}")));
            }
            // Gemini's `url` once meant SSE and now may be either, so only an explicit type settles it.
            let is_sse = entry["type"] == "sse" && key == "url";
            // A project's server may have a command too, which mcploupe starts before it dials.
            let started = if self.dialect == Dialect::Project && entry["command"].is_string() {
                let mut launch = self.clone();
                launch.entry["url"].take();
                launch.read(variables)?
            } else {
                Definition::default()
            };
            return Ok(Definition {
                url: Some(variables.expand(url)?),
                is_sse,
                headers,
                oauth: self.oauth(variables)?,
                ..started
            });
        }
        // Zed's earlier form nests everything under `command`.
        let (launch, key) = if entry["command"].is_object() {
            (&entry["command"], "path")
        } else {
            (entry, "command")
        };
        let program = launch[key]
            .as_str()
            .filter(|program| !program.trim().is_empty())
            .ok_or("it has neither a command nor a url")?;
        if !launch["args"].is_null() && !launch["args"].is_array() {
            return Err("args is not a list".into());
        }
        let words = std::iter::once(program.into()).chain(each(&launch["args"]).map(plain));
        let mut command: Vec<String> = words
            .map(|word| variables.expand(&word))
            .collect::<Result<_, _>>()?;
        for word in command.iter_mut().filter(|word| {
            self.dialect == Dialect::Of(Host::VsCode) && (*word == "~" || word.starts_with("~/"))
        }) {
            *word = files::typed_path(word).display().to_string();
        }
        let mut path = |key: &str| {
            entry[key]
                .as_str()
                .map(|path| {
                    variables
                        .expand(path)
                        .map(|it| self.workspace.join(files::typed_path(&it)))
                })
                .transpose()
        };
        let (cwd, env_file) = (path("cwd")?, path("envFile")?);
        let mut env = env_file
            .map(|file| read_env_file(&file))
            .transpose()
            .map_err(|error| error.to_string())?
            .unwrap_or_default();
        env.extend(
            variables
                .dotenv
                .iter()
                .filter(|(name, value)| !is_withheld_by_gemini(name, value))
                .cloned(),
        );
        // One whose source is `remote` is read on the machine of a remote executor.
        let passed = each(&entry["env_vars"])
            .filter(|it| it["source"] != "remote")
            .filter_map(|it| it.as_str().or(it["name"].as_str()));
        env.extend(passed.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))));
        for (name, value) in variables.pairs(launch, "env")? {
            let appended_to = std::env::var("PATH").ok().filter(|_| {
                self.dialect == Dialect::Of(Host::VsCode) && name.eq_ignore_ascii_case("PATH")
            });
            let separator = if cfg!(windows) { ';' } else { ':' };
            env.push((
                name,
                appended_to
                    .map_or_else(|| value.clone(), |path| format!("{path}{separator}{value}")),
            ));
        }
        Ok(Definition {
            command,
            env,
            cwd: cwd.or_else(|| Some(self.workspace.clone())),
            ..Definition::default()
        })
    }
}
