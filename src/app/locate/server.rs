//! A server that is ready to be reached: its endpoint, where that came from, and the secrets in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};

use serde::{Deserialize, Serialize};

use super::place::{Overlay, PORT, Place, header};
use crate::config::dialect::{Dialect, Inherited};
use crate::config::project::{self, Caller};
use crate::config::server::{AskInput, Configured, Definition};
use crate::event::{Peer, Transport};
use crate::hosts::ToolFilter;
use crate::os::files;
use crate::secrets::{GivenBy, Secrets, Source};
use crate::transport::{Endpoint, HttpTransport, Program, Remote, login};

/// What the command line adds to any server.
#[derive(Clone, Default)]
pub struct Overrides {
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub is_env_clean: bool,
    pub transport: Option<HttpTransport>,
    pub authorities: Vec<reqwest::Certificate>,
    pub login: login::Options,
}

#[derive(Clone)]
pub struct Server {
    pub endpoint: Endpoint,
    /// The endpoint with no caller, and before its place is filled in.
    pub template: Endpoint,
    pub place: Option<Place>,
    pub caller: Option<String>,
    /// The config file and the name in it.
    pub source: Option<(PathBuf, String)>,
    /// What the user gave on the command line, which is enough to reach it again.
    pub spec: ServerSpec,
    pub tool_filter: ToolFilter,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSpec {
    pub command: Vec<String>,
    pub url: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
}

fn learn(env: &[(String, String)], headers: &[(String, String)], by: GivenBy, secrets: &Secrets) {
    for (name, value) in env {
        secrets.learn_variable(name, value, by);
    }
    for (name, value) in headers {
        secrets.learn_header(name, value, by);
    }
}

impl ServerSpec {
    /// The server that a recording names.
    pub fn of_peer(peer: &Peer) -> Self {
        Self {
            command: peer.command.clone(),
            url: peer.url.clone(),
            ..Self::default()
        }
    }

    pub fn peer(&self) -> Peer {
        Peer {
            transport: Transport::Unknown,
            command: self.command.clone(),
            url: self.url.clone(),
        }
    }
    /// The same, with placeholders for its secrets.
    pub fn redacted(&self, secrets: &Secrets) -> Self {
        let peer = secrets.peer(&self.peer());
        let redact = |pairs: &[(String, String)]| {
            pairs
                .iter()
                .map(|(name, it)| (name.clone(), secrets.pair(name, it)))
                .collect()
        };
        Self {
            command: peer.command,
            url: peer.url,
            cwd: self.cwd.clone(),
            env: redact(&self.env),
            headers: redact(&self.headers),
        }
    }

    /// Puts the secrets back into a stored command or address, if this run has them.
    pub fn restored(&self, secrets: &Secrets) -> Result<Self> {
        let mut value = serde_json::to_value(self)?;
        if let Some(name) = secrets.restore(&mut value).first() {
            bail!("it needs the secret {name}, which was not stored; pass --secret {name}=VALUE");
        }
        Ok(serde_json::from_value(value)?)
    }
}

impl Overrides {
    pub fn teach(&self, secrets: &Secrets) {
        learn(&self.env, &self.headers, GivenBy::Flag, secrets);
        if let Some(secret) = &self.login.client_secret {
            secrets.add("client_secret", secret, Source::Login);
        }
        secrets.inherit(
            std::env::vars_os()
                .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
                .collect(),
        );
    }
}

impl Server {
    /// A command or an address, as the user gave it now or earlier.
    pub fn of_spec(spec: ServerSpec, overrides: &Overrides, secrets: &Secrets) -> Result<Self> {
        let ServerSpec {
            command,
            url,
            cwd,
            env,
            headers,
        } = spec.clone();
        let endpoint = endpoint(
            Definition {
                command,
                env,
                cwd,
                url,
                headers,
                ..Definition::default()
            },
            Inherited::All,
            overrides,
            secrets,
        )?;
        let (env, headers) = (
            [spec.env, overrides.env.clone()].concat(),
            [spec.headers, overrides.headers.clone()].concat(),
        );
        Ok(Self {
            template: endpoint.clone(),
            endpoint,
            place: None,
            caller: None,
            source: None,
            tool_filter: ToolFilter::default(),
            spec: ServerSpec {
                env,
                headers,
                cwd: overrides.cwd.clone().or(spec.cwd),
                ..spec
            },
        })
    }

    /// It counts as typed on the command line, so that hosts name it as it names itself.
    fn of_project(entry: &Configured, overrides: &Overrides, secrets: &Secrets) -> Result<Self> {
        let Definition {
            command,
            url,
            cwd,
            env,
            headers,
            ..
        } = entry.preview()?;
        let server = Self::of_spec(
            ServerSpec {
                command,
                url,
                cwd,
                env,
                headers,
            },
            overrides,
            secrets,
        );
        let mut server = server
            .with_context(|| format!("{}, line {}", files::short(&entry.file), entry.line))?;
        if server.template.program().is_some() {
            let place = Place::new().context("cannot make a folder for MCPLOUPE_TMP")?;
            (server.endpoint, server.place) = (place.endpoint(&server.template), Some(place));
        }
        Ok(server)
    }

    /// The same server as one of the project's callers reaches it, or as nobody in particular does.
    pub fn as_caller(
        &self,
        name: Option<&str>,
        callers: &BTreeMap<String, Caller>,
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut endpoint = self.template.clone();
        if let Some(name) = name {
            let caller = project::named("caller", callers, name).map_err(anyhow::Error::msg)?;
            let overlay = Overlay::of(&caller.env, &caller.headers, secrets)
                .map_err(|why| anyhow!("the caller {name}: {why}"))?;
            endpoint = overlay
                .over(&endpoint)
                .map_err(|why| anyhow!("the caller {name} {why}"))?;
        }
        let endpoint = self
            .place
            .as_ref()
            .map(|place| place.endpoint(&endpoint))
            .unwrap_or(endpoint);
        Ok(Self {
            endpoint,
            caller: name.map(str::to_owned),
            ..self.clone()
        })
    }

    /// Whether we start it on a port that is the same each time, so that only one copy can run.
    pub fn has_fixed_port(&self) -> bool {
        matches!(&self.template, Endpoint::Remote(remote) if remote.program.is_some() && remote.url.port() != Some(0))
    }

    /// The address of a server that something else starts.
    pub fn foreign_url(&self) -> Option<&url::Url> {
        self.url().filter(|_| self.endpoint.program().is_none())
    }

    pub fn configured(
        entry: &Configured,
        ask: &mut AskInput<'_>,
        overrides: &Overrides,
        secrets: &Secrets,
    ) -> Result<Self> {
        if entry.dialect == Dialect::Project {
            return Self::of_project(entry, overrides, secrets);
        }
        let definition = entry.definition(&mut |input| {
            let answer = ask(input)?;
            if input.is_secret {
                secrets.add(input.id, &answer, Source::Input);
            }
            Ok(answer)
        })?;
        let endpoint = endpoint(definition, entry.dialect.inherited(), overrides, secrets)
            .with_context(|| format!("{}, line {}", files::short(&entry.file), entry.line))?;
        let spec = ServerSpec {
            env: overrides.env.clone(),
            headers: overrides.headers.clone(),
            cwd: overrides.cwd.clone(),
            ..ServerSpec::default()
        };
        Ok(Self {
            template: endpoint.clone(),
            endpoint,
            place: None,
            caller: None,
            source: Some((entry.file.clone(), entry.name.clone())),
            spec,
            tool_filter: entry.tool_filter(),
        })
    }

    pub fn url(&self) -> Option<&url::Url> {
        match &self.endpoint {
            Endpoint::Remote(remote) => Some(&remote.url),
            Endpoint::Process(_) => None,
        }
    }

    /// The command or address, with its secrets masked.
    pub fn shown(&self, secrets: &Secrets) -> String {
        let started = self.template.program().filter(|_| self.url().is_some());
        let peer = started.map_or_else(
            || self.template.peer(),
            |program| Endpoint::Process(program.clone()).peer(),
        );
        secrets.peer(&peer).to_string()
    }

    /// What tells this server's drafts from others'. Two projects may start theirs with the same command.
    pub fn drafts_key(&self) -> String {
        match (&self.source, self.template.program()) {
            (None, Some(program)) => {
                let folder = std::path::absolute(program.cwd.as_deref().unwrap_or(".".as_ref()))
                    .unwrap_or_default();
                format!(
                    "{} in {}",
                    self.identity(),
                    folder.canonicalize().unwrap_or(folder).display()
                )
            }
            _ => self.identity(),
        }
    }

    /// Its `FILE:NAME`, command or address.
    pub fn identity(&self) -> String {
        match (&self.source, &self.template) {
            (Some((file, name)), _) => format!("{}:{name}", file.display()),
            (None, endpoint) => endpoint.peer().to_string(),
        }
    }
}

/// What a configured server would start or dial, with its secrets masked. Nothing is started or asked.
pub(crate) fn preview(entry: &Configured, secrets: &Secrets) -> Result<String> {
    let Definition {
        command,
        env,
        url,
        headers,
        ..
    } = entry.preview()?;
    learn(&env, &headers, GivenBy::Config, secrets);
    Ok(secrets
        .peer(&Peer {
            transport: Transport::Unknown,
            // What is started matters more than where it is then dialled.
            url: url.filter(|_| command.is_empty()),
            command,
        })
        .to_string())
}

fn endpoint(
    definition: Definition,
    inherited: Inherited,
    overrides: &Overrides,
    secrets: &Secrets,
) -> Result<Endpoint> {
    let Definition {
        command,
        env,
        cwd,
        url,
        is_sse,
        headers,
        oauth,
    } = definition;
    learn(&env, &headers, GivenBy::Config, secrets);
    secrets.learn_command(&command);
    let program = Program {
        command,
        env: [env, overrides.env.clone()].concat(),
        inherited: if overrides.is_env_clean {
            Inherited::Minimal
        } else {
            inherited
        },
        cwd: overrides.cwd.clone().or(cwd),
    };
    let Some(url) = url else {
        return Ok(Endpoint::Process(program));
    };
    if url.contains(PORT) && program.command.is_empty() {
        bail!("its url has {PORT}, so it needs a command that listens there");
    }
    secrets.learn_url(&url);
    let url = url::Url::parse(&url.replace(PORT, "0")).context("its url is not a URL")?;
    if !matches!(url.scheme(), "http" | "https") {
        bail!("its url is neither http nor https");
    }
    let mut remote = Remote::new(url);
    remote.program = Some(program).filter(|program| !program.command.is_empty());
    for spec in [&headers, &overrides.headers] {
        // The command line's headers replace a config's of the same name.
        for (name, _) in spec {
            drop(remote.headers.remove(name));
        }
        for (name, value) in spec {
            let (name, value) = header(name, value).map_err(anyhow::Error::msg)?;
            remote.headers.append(name, value);
        }
    }
    let configured = if is_sse {
        HttpTransport::Sse
    } else {
        HttpTransport::Detect
    };
    remote.transport = overrides.transport.unwrap_or(configured);
    (remote.authorities, remote.login) = (overrides.authorities.clone(), overrides.login.clone());
    let login = &mut remote.login;
    if let Some(secret) = &oauth.client_secret {
        secrets.add("client_secret", secret, Source::Login);
    }
    // A config's secret and address belong to its own client.
    if login.client_id.is_none() {
        (login.client_id, login.client_secret) = (
            oauth.client_id,
            oauth.client_secret.or(login.client_secret.take()),
        );
        if login.redirect_uri.is_none() && login.callback_port.is_none() {
            login.redirect_uri = oauth.redirect_uri;
        }
    }
    if login.scopes.is_empty() {
        login.scopes = oauth.scopes;
    }
    Ok(Endpoint::Remote(Box::new(remote)))
}
