//! The servers that were last opened by command or address, kept without their secrets.

use anyhow::Result;

use super::server::ServerSpec;
use crate::config::state;
use crate::os::files;
use crate::secrets::placeholder::{placeholder, replace_each};
use crate::secrets::{Secrets, Source};

const KEPT: usize = 10;

fn path() -> std::path::PathBuf {
    files::state_dir().join("recent.json")
}

/// Newest first.
pub(crate) fn list() -> Result<Vec<ServerSpec>> {
    let stored: Vec<ServerSpec> = state::load(&path())?.unwrap_or_default();
    // The first release named no sources. These are the user's own command lines, so their variables fill them.
    let with_sources = replace_each(&serde_json::to_string(&stored)?, |found| {
        let source = if found.source == Source::Flag {
            Source::Variable
        } else {
            found.source
        };
        placeholder(found.name, source, found.encoding)
    });
    Ok(serde_json::from_str(&with_sources)?)
}

pub(crate) fn add(spec: &ServerSpec, secrets: &Secrets) -> Result<()> {
    let cwd = spec
        .url
        .is_none()
        .then(|| std::path::absolute(spec.cwd.as_deref().unwrap_or(".".as_ref())))
        .transpose()?;
    let newest = ServerSpec {
        cwd,
        ..spec.redacted(secrets)
    };
    let _lock = state::lock(&path())?;
    let mut recent = list()?;
    recent.retain(|known| {
        (&known.command, &known.url, &known.cwd) != (&newest.command, &newest.url, &newest.cwd)
    });
    recent.insert(0, newest);
    recent.truncate(KEPT);
    Ok(state::save(&path(), &recent)?)
}
