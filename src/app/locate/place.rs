//! What is new for each fresh server, and what a caller or a file of tests lays over the server's definition.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use http::{HeaderMap, HeaderName, HeaderValue};
use tempfile::TempDir;

use crate::config::project;
use crate::secrets::{GivenBy, Secrets};
use crate::transport::Endpoint;

pub(super) const PORT: &str = "${MCPLOUPE_PORT}";
const TMP: &str = "${MCPLOUPE_TMP}";

/// An empty folder and a free port. The folder is removed with the last copy of this.
#[derive(Clone)]
pub struct Place {
    folder: Arc<TempDir>,
    port: u16,
}

/// Variables and headers that take the place of the server's own.
#[derive(Clone, Default)]
pub(crate) struct Overlay {
    pub env: Vec<(String, String)>,
    pub headers: HeaderMap,
}

/// The system may offer a port again while the server that got it is still starting.
fn free_port() -> io::Result<u16> {
    const REMEMBERED: usize = 256;
    static GIVEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        if !given.contains(&port) {
            given.insert(0, port);
            given.truncate(REMEMBERED);
            return Ok(port);
        }
    }
}

impl Place {
    pub(crate) fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("mcploupe-").tempdir()?;
        // A sandbox may have no network, and a server on stdio needs none.
        Ok(Self {
            folder: folder.into(),
            port: free_port().unwrap_or(0),
        })
    }

    /// The same folder, for another process.
    pub(crate) fn with_new_port(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            port: free_port().unwrap_or(0),
        }
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        text.replace(PORT, &self.port.to_string())
            .replace(TMP, &self.folder.path().to_string_lossy())
    }

    /// These variables filled in, and the two that name this place.
    pub(crate) fn variables(&self, env: &[(String, String)]) -> Vec<(String, String)> {
        let own = [("MCPLOUPE_TMP", TMP), ("MCPLOUPE_PORT", PORT)];
        let given = env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        given
            .chain(own)
            .map(|(name, value)| (name.to_owned(), self.fill(value)))
            .collect()
    }

    /// In a template's address, port 0 stands for this place's port.
    pub(crate) fn endpoint(&self, template: &Endpoint) -> Endpoint {
        let mut endpoint = template.clone();
        if let Some(program) = endpoint.program_mut() {
            program.command = program.command.iter().map(|word| self.fill(word)).collect();
            program.env = self.variables(&program.env);
            program.cwd = program.cwd.take().map(|cwd| {
                match cwd
                    .to_str()
                    .and_then(|cwd| cwd.find(TMP).map(|at| &cwd[at..]))
                {
                    Some(within) => self.fill(within).into(),
                    None => cwd,
                }
            });
        }
        if let Endpoint::Remote(remote) = &mut endpoint
            && remote.url.port() == Some(0)
        {
            let _ = remote.url.set_port(Some(self.port));
        }
        endpoint
    }
}

impl Overlay {
    /// Its values count as given secrets where their names say so.
    pub(crate) fn of(
        env: &BTreeMap<String, String>,
        headers: &BTreeMap<String, String>,
        secrets: &Secrets,
    ) -> Result<Self, String> {
        let mut overlay = Self::default();
        for (name, value) in env {
            let value = project::expand(value)?;
            secrets.learn_variable(name, &value, GivenBy::Config);
            overlay.env.push((name.clone(), value));
        }
        for (name, value) in headers {
            let value = project::expand(value)?;
            secrets.learn_header(name, &value, GivenBy::Config);
            let (name, value) = header(name, &value)?;
            overlay.headers.insert(name, value);
        }
        Ok(overlay)
    }

    /// Fails if nothing of it can reach this server, since calls would then go out as someone else.
    pub(crate) fn over(&self, template: &Endpoint) -> Result<Endpoint, &'static str> {
        let mut endpoint = template.clone();
        match (&endpoint, self.env.is_empty(), self.headers.is_empty()) {
            (Endpoint::Process(_), true, false) => {
                return Err("has only headers, and a server on stdio gets none");
            }
            (Endpoint::Remote(remote), false, true) if remote.program.is_none() => {
                return Err("has only env, and mcploupe does not start this server");
            }
            _ => {}
        }
        if let Some(program) = endpoint.program_mut() {
            program.env.extend(self.env.clone());
        }
        if let Endpoint::Remote(remote) = &mut endpoint {
            remote.headers.extend(self.headers.clone());
        }
        Ok(endpoint)
    }
}

/// The error never shows the value, which may be a credential.
pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parsed =
        HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header name"))?;
    let value = HeaderValue::from_bytes(value.as_bytes());
    Ok((
        parsed,
        value.map_err(|_| {
            format!("the header {name} has a line break or control character in its value")
        })?,
    ))
}
