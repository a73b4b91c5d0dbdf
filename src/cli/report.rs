//! The JUnit file that `--junit` names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail};

use super::output::unwritten;
use crate::event::Failure;
use crate::os::files;
use crate::render::junit::{self, Case};

/// A report replaces an earlier report, and no other file.
pub(super) fn check_junit_path(path: Option<&Path>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    if !path
        .metadata()
        .is_ok_and(|existing| existing.is_file() && existing.len() > 0)
    {
        return Ok(());
    }
    let mut start = Vec::new();
    files::decoded(File::open(path)?)
        .take(1024)
        .read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    if !start.trim_start().starts_with('<') || !start.contains("<testsuite") {
        bail!(
            "--junit: {} is not a JUnit report, so it is left as it is; name another file",
            files::short(path)
        );
    }
    Ok(())
}

pub(super) fn write_junit(
    path: Option<&Path>,
    title: &str,
    cases: impl FnOnce() -> Vec<Case>,
) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    let write = || {
        let xml = junit::xml(title, &cases()).map_err(io::Error::other)?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, xml)
    };
    write().map_err(|error| unwritten(path.display(), &error))
}
