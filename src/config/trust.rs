//! The folders whose `mcploupe.toml` and host configs the user lets start programs and send variables.

use std::io;
use std::path::{Path, PathBuf};

use super::state;

/// One file for each folder, so that two processes never undo each other's change.
fn record_of(folder: &Path) -> PathBuf {
    let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    state::path("trusted", &real.display().to_string())
}

/// A folder's trust does not reach its subfolders, where other repositories may be cloned.
pub(crate) fn has(folder: &Path) -> bool {
    record_of(folder).is_file()
}

pub(crate) fn add(folder: &Path) -> io::Result<()> {
    state::save(&record_of(folder), &folder.display().to_string())
}

pub(crate) fn revoke(folder: &Path) -> io::Result<()> {
    match std::fs::remove_file(record_of(folder)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// A CI job has checked out the repository in order to run it.
pub(crate) fn is_in_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}
