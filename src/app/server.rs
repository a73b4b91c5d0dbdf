//! A server that is ready to be reached: its endpoint, where that came from, and the secrets in it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::config::server::{AskInput, Configured, Definition};
use crate::event::Peer;
use crate::event::redact::Secrets;
use crate::os::files;
use crate::transport::{Endpoint, Program, Remote, login};

/// What the command line adds to any server.
#[derive(Clone, Default)]
pub struct Overrides {
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub is_env_clean: bool,
    pub is_sse: Option<bool>,
    pub authorities: Vec<reqwest::Certificate>,
    pub login: login::Options,
}

#[derive(Clone)]
pub struct Server {
    pub endpoint: Endpoint,
    /// The config file and the name in it.
    pub source: Option<(PathBuf, String)>,
    /// What the user gave on the command line, which is enough to reach it again.
    pub given: Given,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Given {
    pub command: Vec<String>,
    pub url: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
}

fn learn(env: &[(String, String)], headers: &[(String, String)], secrets: &Secrets) {
    env.iter().for_each(|(name, value)| secrets.lock().learn_variable(name, value, true));
    headers.iter().for_each(|(name, value)| secrets.lock().learn_header(name, value));
}

impl Overrides {
    pub fn teach(&self, secrets: &Secrets) {
        learn(&self.env, &self.headers, secrets);
        self.login.client_secret.iter().for_each(|secret| _ = secrets.lock().add("client_secret", secret));
        secrets.inherit(
            std::env::vars_os()
                .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
                .collect(),
        );
    }
}

impl Server {
    /// A command or an address, as the user gave it now or earlier.
    pub fn given(given: Given, overrides: &Overrides, secrets: &Secrets) -> Result<Self> {
        let Given { command, url, cwd, env, headers } = given.clone();
        let endpoint =
            endpoint(Definition { command, env, cwd, url, is_sse: false, headers }, true, overrides, secrets)?;
        let (env, headers) =
            ([given.env, overrides.env.clone()].concat(), [given.headers, overrides.headers.clone()].concat());
        Ok(Self {
            endpoint,
            source: None,
            given: Given { env, headers, cwd: overrides.cwd.clone().or(given.cwd), ..given },
        })
    }

    pub fn configured(
        entry: &Configured,
        ask: &mut AskInput<'_>,
        overrides: &Overrides,
        secrets: &Secrets,
    ) -> Result<Self> {
        let definition = entry.definition(&mut |input| {
            let answer = ask(input)?;
            if input.is_secret {
                secrets.lock().add(input.id, &answer);
            }
            Ok(answer)
        })?;
        let endpoint = endpoint(definition, false, overrides, secrets)
            .with_context(|| format!("{}, line {}", files::short(&entry.file), entry.line))?;
        let given = Given {
            env: overrides.env.clone(),
            headers: overrides.headers.clone(),
            cwd: overrides.cwd.clone(),
            ..Given::default()
        };
        Ok(Self { endpoint, source: Some((entry.file.clone(), entry.name.clone())), given })
    }

    /// The command or address, with its secrets masked.
    pub fn shown(&self, secrets: &Secrets) -> String {
        secrets.lock().peer(&self.endpoint.peer()).to_string()
    }

    /// What tells this server from others across runs.
    pub fn identity(&self) -> String {
        match (&self.source, &self.endpoint) {
            (Some((file, name)), _) => format!("{}:{name}", file.display()),
            (None, endpoint) => endpoint.peer().to_string(),
        }
    }
}

/// What a configured server would start or dial, with its secrets masked. Nothing is started or asked.
pub fn preview(entry: &Configured, secrets: &Secrets) -> Result<String> {
    let Definition { command, env, url, headers, .. } = entry.preview()?;
    learn(&env, &headers, secrets);
    Ok(secrets.lock().peer(&Peer { transport: String::new(), command, url }).to_string())
}

fn endpoint(definition: Definition, may_inherit: bool, overrides: &Overrides, secrets: &Secrets) -> Result<Endpoint> {
    let Definition { command, env, cwd, url, is_sse, headers } = definition;
    learn(&env, &headers, secrets);
    let Some(url) = url else {
        let (env, inherits_env) = ([env, overrides.env.clone()].concat(), may_inherit && !overrides.is_env_clean);
        return Ok(Endpoint::Process(Program { command, env, inherits_env, cwd: overrides.cwd.clone().or(cwd) }));
    };
    secrets.lock().learn_url(&url);
    let url = url::Url::parse(&url).context("its url is not a URL")?;
    if !matches!(url.scheme(), "http" | "https") {
        bail!("its url is neither http nor https");
    }
    let mut remote = Remote::new(url);
    for given in [&headers, &overrides.headers] {
        // The command line's headers replace a config's of the same name.
        given.iter().for_each(|(name, _)| drop(remote.headers.remove(name)));
        for (name, value) in given {
            let (name, value) = header(name, value)?;
            remote.headers.append(name, value);
        }
    }
    remote.is_sse = overrides.is_sse.or(is_sse.then_some(true));
    (remote.authorities, remote.login) = (overrides.authorities.clone(), overrides.login.clone());
    Ok(Endpoint::Remote(Box::new(remote)))
}

/// The error never shows the value, which may be a credential.
fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = HeaderName::try_from(name).map_err(|_| anyhow!("{name:?} is not a header name"))?;
    Ok((
        parsed,
        HeaderValue::from_bytes(value.as_bytes())
            .map_err(|_| anyhow!("the header {name} has a line break or control character in its value"))?,
    ))
}
