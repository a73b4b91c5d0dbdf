//! What a TARGET names: an address, a configured server, a recording or a saved listing.

pub(crate) mod place;
pub(crate) mod recent;
pub(crate) mod server;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use url::Url;

use crate::client::Journal;
use crate::config::hosts;
use crate::config::project::{Project, ProjectServer};
use crate::config::server::Configured;
use crate::config::settings::Loaded;
use crate::event::{Origin, Peer, Time, Transport, What};
use crate::os::files;
use crate::protocol::{Id, Json, ListKind, frame};
use crate::recording::reader::{Reader, RecordingError};
use crate::schema::suggestion;
use crate::secrets::Secrets;
use crate::session::Session;

pub enum Target {
    Url(Url),
    Configured(Box<Configured>),
    Recording(PathBuf),
    /// A saved listing, or a recording that came through a pipe.
    Stored(PathBuf, Box<Session>),
}

impl Target {
    /// The server that the project file names, if it does.
    pub fn of_project(project: &Loaded<Project>) -> Result<Option<Configured>> {
        let mut entry = match project.server()? {
            Some(ProjectServer::Own(entry)) => *entry,
            Some(ProjectServer::Named(name)) => {
                match Self::resolve(&name).with_context(|| files::short(&project.path))? {
                    Self::Configured(entry) => *entry,
                    _ => bail!(
                        "{}: {name} is not a server in a host's config",
                        files::short(&project.path)
                    ),
                }
            }
            None => return Ok(None),
        };
        // The repository has chosen it, even if it stands in the user's own config.
        entry.repository = Some(project.folder().to_owned());
        Ok(Some(entry))
    }

    pub fn resolve(text: &str) -> Result<Self> {
        if text.to_lowercase().starts_with("http://") || text.to_lowercase().starts_with("https://")
        {
            return Ok(Self::Url(
                Url::parse(text).context("the address is not a URL")?,
            ));
        }
        if Path::new(text).is_file() {
            return Self::in_file(Path::new(text));
        }
        if Path::new(text)
            .metadata()
            .is_ok_and(|found| !found.is_dir())
        {
            return Self::in_pipe(Path::new(text));
        }
        let mut splits = text
            .rmatch_indices(':')
            .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
        if let Some((file, name)) = splits.find(|(file, _)| file.is_file()) {
            return named(hosts::read(file)?, name).with_context(|| files::short(file));
        }
        let found = hosts::discover();
        let is_known = found.servers.iter().any(|server| server.name == text);
        if !is_known
            && (text.contains(['/', '\\'])
                || [".json", ".toml"].iter().any(|end| text.contains(end)))
        {
            bail!("there is no file {text}; a command goes after --");
        }
        let unread = found
            .problems
            .iter()
            .filter(|_| !is_known)
            .map(|problem| format!("\ncould not read {problem}"));
        named(found.servers, text).map_err(|error| anyhow!("{error}{}", unread.collect::<String>()))
    }

    fn in_file(path: &Path) -> Result<Self> {
        match Reader::open(path) {
            Err(RecordingError::NotOne(_)) if path.extension().is_none_or(|it| it != "jsonl") => {}
            opened => return Ok(opened.map(|_| Self::Recording(path.into()))?),
        }
        let text = files::read_text(path).with_context(|| files::short(path))?;
        // The tools of a bundle's manifest have no schemas, so it stands for its server.
        if let Some(session) = Some(text)
            .filter(|text| !is_bundle_manifest(text))
            .and_then(listed)
        {
            return Ok(Self::Stored(path.into(), session.into()));
        }
        let mut servers = hosts::read(path)?;
        let (file, names) = (
            files::short(path),
            servers
                .iter()
                .map(|it| it.name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
        );
        match (servers.pop(), servers.is_empty()) {
            (Some(only), true) => Ok(Self::Configured(Box::new(only))),
            (Some(_), false) => {
                bail!("{file} holds several servers; choose one of {names} with {file}:NAME")
            }
            (None, _) => bail!(
                "{file} is neither a config with servers, a recording nor a saved listing; a command goes after --"
            ),
        }
    }

    /// Such as `<(git show main:tools.json)`, which can be read only once.
    fn in_pipe(path: &Path) -> Result<Self> {
        let text = files::read_text(path).with_context(|| files::short(path))?;
        let session = match listed(text.clone()) {
            Some(session) => session,
            None => Recording::fold(Reader::of(path, std::io::Cursor::new(text))?)?.session,
        };
        Ok(Self::Stored(path.into(), session.into()))
    }

    /// The session in a recording or a saved listing; none for a server that must be reached first.
    pub fn stored_session(&self) -> Result<Option<Session>> {
        Ok(match self {
            Self::Url(_) | Self::Configured(_) => None,
            Self::Recording(path) => Some(Recording::read(path)?.session),
            Self::Stored(_, session) => Some((**session).clone()),
        })
    }
}

fn named(servers: Vec<Configured>, name: &str) -> Result<Target> {
    let mut same: Vec<&Configured> = servers
        .iter()
        .filter(|server| server.name == name)
        .collect();
    if same.iter().any(|server| !server.is_disabled()) {
        same.retain(|server| !server.is_disabled());
    }
    let Some(first) = same.first() else {
        let mut names: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
        names.dedup();
        bail!(
            "no configured server is named {name}; {}",
            suggestion(name, &names)
        );
    };
    if same.iter().any(|other| !other.is_same_as(first)) {
        let places: Vec<String> = same
            .iter()
            .map(|it| format!("\n  {}:{name} (line {})", files::short(&it.file), it.line))
            .collect();
        bail!(
            "{name} is defined differently in several files; choose one:{}",
            places.concat()
        );
    }
    Ok(Target::Configured(Box::new((*first).clone())))
}

/// A recording as it was when it was read.
pub struct Recording {
    pub session: Session,
    /// The number and the time of its last event.
    pub last_event: Option<(u64, Time)>,
    /// The numbers of the lines that break off.
    pub torn: Vec<usize>,
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        Self::fold(Reader::open(path)?)
    }

    fn fold(mut reader: Reader) -> Result<Self, RecordingError> {
        let (mut session, mut last_event) = (Session::default(), None);
        while let Some(event) = reader.next_event()? {
            session.apply(&event);
            last_event = Some((event.seq, event.at));
        }
        Ok(Self {
            session,
            last_event,
            torn: reader.torn,
        })
    }
}

fn is_bundle_manifest(text: &str) -> bool {
    let has_version = |json: Json| {
        ["manifest_version", "dxt_version"]
            .iter()
            .any(|key| json.members().get(key).is_some())
    };
    text.contains("_version\"") && Json::parse(text).is_ok_and(has_version)
}

/// A session in which a server gave this listing, so that every view and rule reads it the usual way.
fn listed(text: String) -> Option<Session> {
    let members = Json::parse(text).ok()?.members();
    ListKind::ALL
        .iter()
        .filter_map(|kind| members.get(kind.member()))
        .find(|it| it.text().starts_with('['))?;
    let mut journal = Journal::new(Secrets::default(), 0);
    journal.open(
        Time::default(),
        Peer {
            transport: Transport::Unknown,
            command: Vec::new(),
            url: None,
        },
    );
    for (id, kind) in ListKind::ALL.into_iter().enumerate() {
        let Some(entries) = members.get(kind.member()) else {
            continue;
        };
        let request = frame::request(&Id::of(&id.into()), kind.method(), json!({}));
        let response = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{{"{}":{}}}}}"#,
            kind.member(),
            entries.text()
        );
        journal.add(
            Time::default(),
            Origin::Own,
            None,
            What::Sent(request.to_string().into()),
        );
        journal.add(
            Time::default(),
            Origin::Own,
            None,
            What::Received(response.into()),
        );
    }
    let introduction = ["serverInfo", "instructions"]
        .map(|key| (key, members.get(key).map(Json::value).cloned().into()));
    journal.session.connections[0].greeting = crate::protocol::json::object(introduction).into();
    Some(journal.session)
}
