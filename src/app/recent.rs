//! The servers that were last opened by command or address, kept without their secrets.

use anyhow::{Result, bail};

use super::server::Given;
use crate::config::state;
use crate::event::redact::{Redactor, Secrets};
use crate::os::files;

const KEPT: usize = 10;

fn path() -> std::path::PathBuf {
    files::state_dir().join("recent.json")
}

/// Newest first.
pub fn list() -> Result<Vec<Given>> {
    Ok(state::load(&path())?.unwrap_or_default())
}

pub fn add(given: &Given, secrets: &Secrets) -> Result<()> {
    let cwd =
        given.url.is_none().then(|| std::path::absolute(given.cwd.as_deref().unwrap_or(".".as_ref()))).transpose()?;
    let clean = secrets.lock().value(&serde_json::to_value(Given { cwd, ..given.clone() })?);
    let (newest, mut recent): (Given, _) = (serde_json::from_value(clean)?, list()?);
    recent.retain(|known| (&known.command, &known.url, &known.cwd) != (&newest.command, &newest.url, &newest.cwd));
    recent.insert(0, newest);
    recent.truncate(KEPT);
    Ok(state::save(&path(), &recent)?)
}

/// Puts the secrets back into a stored command or address, if this run knows them.
pub fn filled(given: &Given, redactor: &Redactor) -> Result<Given> {
    let mut value = serde_json::to_value(given)?;
    if let Some(name) = redactor.fill(&mut value).first() {
        bail!("it needs the secret {name}, which was not stored; pass --secret {name}=VALUE");
    }
    Ok(serde_json::from_value(value)?)
}
