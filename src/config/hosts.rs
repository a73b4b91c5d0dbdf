//! Where each host keeps its servers, and finding the entries in those files.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value;
use toml::Spanned;

use super::dialect::Dialect;
use super::server::Configured;
use super::spellings;
use super::{FileError, line_at, parse_toml};
use crate::hosts::{Folder, Host};
use crate::os::files;

/// The files that hosts keep in one kind of folder.
fn files_in(folder: Folder) -> Vec<(&'static str, Dialect)> {
    let of_host = |host: Host| {
        host.model()
            .configs
            .iter()
            .filter(move |(own, _)| *own == folder)
            .map(move |(_, name)| (*name, Dialect::Of(host)))
    };
    Host::ALL.into_iter().flat_map(of_host).collect()
}

/// Every server that the user's hosts know, and the files that could not be read.
#[derive(Default)]
pub(crate) struct Found {
    pub servers: Vec<Configured>,
    pub problems: Vec<FileError>,
}

pub(crate) fn discover() -> Found {
    let here = std::env::current_dir().unwrap_or_default();
    // A project reaches up to its repository's root; outside a repository, to the home folder.
    let depth = here
        .ancestors()
        .position(|folder| folder.join(".git").exists())
        .map(|root| root + 1);
    let depth = depth
        .or_else(|| {
            here.ancestors()
                .position(|folder| Some(folder) == files::home().as_deref())
        })
        .unwrap_or(1)
        .max(1);
    let (in_project, in_app_data) = (files_in(Folder::Project), files_in(Folder::AppData));
    let project = here
        .ancestors()
        .take(depth)
        .map(|folder| (Some(folder.to_owned()), &in_project[..]));
    let app_data = directories::BaseDirs::new().map(|dirs| dirs.config_dir().to_owned());
    let codex_home = std::env::var_os("CODEX_HOME")
        .filter(|folder| !folder.is_empty())
        .map(std::path::PathBuf::from);
    let in_home: Vec<_> = files_in(Folder::Home)
        .into_iter()
        .filter(|(_, dialect)| *dialect != Dialect::Of(Host::Codex) || codex_home.is_none())
        .collect();
    let places = project.chain([
        (files::home(), &in_home[..]),
        (codex_home, &[("config.toml", Dialect::Of(Host::Codex))][..]),
        (app_data, &in_app_data[..]),
    ]);
    let (mut found, mut seen) = (Found::default(), Vec::new());
    for (base, names) in places {
        for path in names
            .iter()
            .filter_map(|(name, _)| Some(base.as_ref()?.join(name)))
        {
            let Some(real) = path.canonicalize().ok().filter(|real| !seen.contains(real)) else {
                continue;
            };
            if base.as_ref() != Some(&here) && files::is_another_users(&path) {
                continue;
            }
            seen.push(real);
            match read(&path) {
                Ok(servers) => found.servers.extend(servers),
                Err(problem) => found.problems.push(problem),
            }
        }
    }
    found
}

/// The servers in one file. A broken entry is listed with its problem.
pub(crate) fn read(path: &Path) -> Result<Vec<Configured>, FileError> {
    let text = files::read_text(path).map_err(|error| FileError::new(path, None, error))?;
    let path = &std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let here = std::env::current_dir().unwrap_or_default();
    let is_users = files::home().is_some_and(|home| {
        files_in(Folder::Home)
            .iter()
            .any(|(name, _)| home.join(name) == *path)
    });
    let project = files_in(Folder::Project)
        .into_iter()
        .find(|(name, _)| !is_users && path.ends_with(name))
        .and_then(|(name, _)| path.ancestors().nth(name.split('/').count()));
    let repository = project.filter(|folder| files::home().as_deref() != Some(folder));
    let workspace = repository.unwrap_or(&here);
    let placed = [Folder::Project, Folder::Home, Folder::AppData]
        .into_iter()
        .flat_map(files_in)
        .find(|(name, _)| path.ends_with(name))
        .map(|(_, dialect)| dialect);
    let configured = |dialect, name: &str, offset, entry, inputs: &Value| Configured {
        name: name.to_owned(),
        file: path.clone(),
        line: line_at(&text, offset),
        dialect: placed.unwrap_or(dialect),
        repository: repository.map(Path::to_owned),
        workspace: workspace.to_owned(),
        entry,
        inputs: inputs.clone(),
    };
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    {
        #[derive(serde::Deserialize)]
        struct Codex {
            #[serde(default)]
            mcp_servers: BTreeMap<Spanned<String>, toml::Value>,
        }
        let servers = parse_toml::<Codex>(path, &text)?.mcp_servers.into_iter();
        let entry = |entry| serde_json::to_value(entry).unwrap_or_default();
        return Ok(servers
            .map(|(name, it)| {
                configured(
                    Dialect::Of(Host::Codex),
                    name.get_ref(),
                    name.span().start,
                    entry(it),
                    &Value::Null,
                )
            })
            .collect());
    }
    let parsed = jsonc_parser::parse_to_ast(
        &text,
        &jsonc_parser::CollectOptions::default(),
        &jsonc_parser::ParseOptions::default(),
    );
    let parsed =
        parsed.map_err(|error| FileError::new(path, Some(error.line_display()), error.kind()))?;
    let Some(ast::Value::Object(top)) = &parsed.value else {
        return Ok(Vec::new());
    };
    let mut servers = in_json(top, path, &here, configured);
    let (whole, folder) = (
        Value::from(ast::Value::Object(top.clone())),
        path.parent().unwrap_or(path),
    );
    if let Some((name, entry, inputs)) = spellings::of_bundle(&whole, folder) {
        servers.push(Configured {
            workspace: folder.to_owned(),
            ..configured(Dialect::Bundle, name, 0, entry, &inputs)
        });
    }
    for listed in top
        .get_object("mcp")
        .into_iter()
        .flat_map(|servers| &servers.properties)
    {
        let entry = spellings::of_opencode(listed.value.clone().into());
        servers.extend(entry.map(|entry| {
            configured(
                Dialect::Of(Host::OpenCode),
                listed.name.as_str(),
                listed.start(),
                entry,
                &Value::Null,
            )
        }));
    }
    // A plugin's file has no wrapper.
    for listed in top
        .properties
        .iter()
        .filter(|_| path.ends_with(".mcp.json") && top.get("mcpServers").is_none())
    {
        let entry = Some(Value::from(listed.value.clone()))
            .filter(|entry| entry["command"].is_string() || entry["url"].is_string());
        servers.extend(entry.map(|entry| {
            configured(
                Dialect::Other,
                listed.name.as_str(),
                listed.start(),
                entry,
                &Value::Null,
            )
        }));
    }
    Ok(servers)
}

/// `configured` makes an entry from its dialect, name, offset, value and inputs.
fn in_json(
    top: &ast::Object<'_>,
    path: &Path,
    here: &Path,
    configured: impl Fn(Dialect, &str, usize, Value, &Value) -> Configured,
) -> Vec<Configured> {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let by_name = [
        ("gemini", Dialect::Of(Host::GeminiCli)),
        ("settings", Dialect::Of(Host::GeminiCli)),
        ("desktop", Dialect::Of(Host::ClaudeDesktop)),
    ];
    let shared = by_name
        .into_iter()
        .find(|(word, _)| name.contains(word))
        .map_or(Dialect::Other, |(_, dialect)| dialect);
    let of_project = top.get_object("projects").and_then(|projects| {
        let mut known = here
            .ancestors()
            .filter_map(|it| projects.get_object(&it.to_string_lossy()));
        known.find(|project| {
            project
                .get_object("mcpServers")
                .is_some_and(|servers| !servers.properties.is_empty())
        })
    });
    let holders = [
        (of_project, "mcpServers", shared),
        (Some(top), "mcpServers", shared),
        (Some(top), "servers", Dialect::Of(Host::VsCode)),
        (top.get_object("mcp"), "servers", Dialect::Of(Host::VsCode)),
        (Some(top), "context_servers", Dialect::Of(Host::Zed)),
    ];
    let (gemini, projects) = (top.get_object("mcp"), top.get_object("projects"));
    let project = projects.and_then(|projects| {
        here.ancestors()
            .find_map(|folder| projects.get_object(&folder.to_string_lossy()))
    });
    let is_switched_off = |name: &str| {
        let list = |holder: Option<&ast::Object<'_>>, key: &str| -> Vec<String> {
            let names = holder
                .and_then(|holder| holder.get_array(key))
                .into_iter()
                .flat_map(|names| &names.elements);
            names
                .filter_map(|name| Some(name.as_string_lit()?.value.to_string()))
                .collect()
        };
        let (allowed, name) = (list(gemini, "allowed"), name.to_owned());
        (!allowed.is_empty() && !allowed.contains(&name))
            || [
                list(gemini, "excluded"),
                list(project, "disabledMcpServers"),
            ]
            .concat()
            .contains(&name)
    };
    let mut servers: Vec<Configured> = Vec::new();
    for (holder, key, dialect) in holders {
        let Some((holder, entries)) =
            holder.and_then(|holder| Some((holder, holder.get_object(key)?)))
        else {
            continue;
        };
        let inputs = holder
            .get("inputs")
            .map(|inputs| Value::from(inputs.value.clone()))
            .unwrap_or_default();
        let earlier = servers.len();
        for entry in &entries.properties {
            let mut server = configured(
                dialect,
                entry.name.as_str(),
                entry.start(),
                entry.value.clone().into(),
                &inputs,
            );
            if server.entry.is_object() && is_switched_off(&server.name) {
                server.entry["disabled"] = true.into();
            }
            // As in the hosts: a project's entry hides the user's, and of two equal keys the last counts.
            match servers.iter().position(|known| known.name == server.name) {
                Some(known) if known >= earlier => servers[known] = server,
                Some(_) => {}
                None => servers.push(server),
            }
        }
    }
    servers
}
