//! A project's `mcploupe.toml`. It comes from whoever wrote the repository, so it names no model and agrees to nothing.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use toml::Spanned;

use super::dialect::Dialect;
use super::server::Configured;
use super::settings::Loaded;
use super::variables::Variables;
use super::{FileError, line_at};
use crate::os::files;
use crate::schema::suggestion;
use crate::suite::file::Fresh;

pub(crate) const FILE: &str = "mcploupe.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub server: Option<Spanned<Server>>,
    pub test: Tests,
    pub callers: BTreeMap<String, Caller>,
    pub services: BTreeMap<String, Service>,
    pub cost: Cost,
    pub check: Check,
    pub compare: Compare,
    pub silence: Vec<Silence>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    command: Vec<String>,
    url: Option<String>,
    name: Option<String>,
    env: BTreeMap<String, String>,
    env_file: Option<String>,
    headers: BTreeMap<String, String>,
    cwd: Option<String>,
    watch: Vec<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tests {
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    pub services: Vec<Spanned<String>>,
    pub fresh: Fresh,
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Caller {
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Text on its output, or an address that answers.
    pub ready: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cost {
    pub budget: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    pub fail_on: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    pub ignore: Vec<String>,
    pub unordered: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Silence {
    pub rule: Spanned<String>,
    /// A glob; without one the rule is silent everywhere.
    pub subject: Option<Spanned<String>>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

pub enum ProjectServer {
    Own(Box<Configured>),
    /// A server in a host's config.
    Named(String),
}

/// The nearest one from the working directory up to the repository's root. Without one, the defaults.
pub(crate) fn find() -> Result<Loaded<Project>, FileError> {
    let here = std::env::current_dir().unwrap_or_default();
    let depth = here
        .ancestors()
        .position(|folder| folder.join(".git").exists())
        .map_or(usize::MAX, |root| root + 1);
    let found = here
        .ancestors()
        .take(depth)
        .filter(|folder| *folder == here || !files::is_another_users(&folder.join(FILE)))
        .map(|folder| folder.join(FILE))
        .find(|path| path.is_file());
    let project: Loaded<Project> = Loaded::read(&found.unwrap_or_else(|| here.join(FILE)))?;
    for name in &project.value.test.services {
        named("service", &project.value.services, name.get_ref())
            .map_err(|why| project.error_at(name, why))?;
    }
    Ok(project)
}

/// A caller or a service.
pub(crate) fn named<'a, T>(
    noun: &str,
    all: &'a BTreeMap<String, T>,
    name: &str,
) -> Result<&'a T, String> {
    all.get(name).ok_or_else(|| {
        let names: Vec<&str> = all.keys().map(String::as_str).collect();
        let hint = if names.is_empty() {
            format!("add [{noun}s.{name}] to it")
        } else {
            suggestion(name, &names)
        };
        format!("{FILE} has no {noun} named {name}; {hint}")
    })
}

/// Fills in `${NAME}` and `${NAME:-default}`. What differs for each server is left for the time when it starts.
pub(crate) fn expand(text: &str) -> Result<String, String> {
    let mut variables = Variables {
        dialect: Dialect::Project,
        workspace: Path::new(""),
        inputs: &serde_json::Value::Null,
        ask: &mut |input| Ok(input.id.to_owned()),
        answers: std::collections::HashMap::new(),
        dotenv: Vec::new(),
    };
    variables.expand(text)
}

impl Loaded<Project> {
    /// What the file's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn tests_folder(&self) -> PathBuf {
        self.folder().join("tests").join("mcp")
    }

    pub fn watched(&self) -> Vec<PathBuf> {
        self.value
            .server
            .iter()
            .flat_map(|server| &server.get_ref().watch)
            .map(|path| self.folder().join(path))
            .collect()
    }

    pub fn server(&self) -> Result<Option<ProjectServer>, FileError> {
        let Some(table) = &self.value.server else {
            return Ok(None);
        };
        let server = table.get_ref();
        let entry = match (server.command.split_first(), &server.url, &server.name) {
            (Some(_), None, None) if !server.headers.is_empty() => {
                return Err(
                    self.error_at(table, "headers go with url, and this server has a command")
                );
            }
            (None, Some(_), None) if server.cwd.is_some() => {
                return Err(
                    self.error_at(table, "cwd goes with command, and this server has a url")
                );
            }
            (Some((program, args)), None, None) => {
                json!({ "command": program, "args": args, "env": server.env, "envFile": server.env_file, "cwd": server.cwd })
            }
            (Some((program, args)), Some(url), None) => {
                json!({ "command": program, "args": args, "env": server.env, "envFile": server.env_file, "cwd": server.cwd, "url": url, "headers": server.headers })
            }
            (None, Some(url), None) => {
                json!({ "url": url, "headers": server.headers, "env": server.env, "envFile": server.env_file })
            }
            (None, None, Some(name))
                if server.env.is_empty()
                    && server.headers.is_empty()
                    && server.env_file.is_none()
                    && server.cwd.is_none() =>
            {
                let is_in_file = name
                    .rsplit_once(':')
                    .is_some_and(|(file, _)| self.folder().join(file).is_file());
                return Ok(Some(ProjectServer::Named(if is_in_file {
                    self.folder().join(name).display().to_string()
                } else {
                    name.clone()
                })));
            }
            (None, None, Some(_)) => {
                return Err(self.error_at(
                    table,
                    "a server given by name takes its env, headers and cwd from its own config",
                ));
            }
            _ => {
                return Err(self.error_at(
                    table,
                    "[server] takes a command, a url or both, or else a name",
                ));
            }
        };
        Ok(Some(ProjectServer::Own(Box::new(Configured {
            name: self
                .folder()
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string(),
            file: self.path.clone(),
            line: line_at(&self.text, table.span().start),
            dialect: Dialect::Project,
            repository: Some(self.folder().to_owned()),
            workspace: self.folder().to_owned(),
            entry,
            inputs: serde_json::Value::Null,
        }))))
    }
}
