//! A command's report: a type that is written in the chosen format, masked here, and that gives the exit status.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail};

use serde_json::Value;

use super::Exit;
use super::output::{Console, Format, unwritten};
use crate::event::Failure;
use crate::os::files;
use crate::render::Doc;
use crate::render::junit::{self, Case};

pub(super) trait Report {
    fn text(&self) -> Doc;
    fn json(&self) -> Value;
    fn exit(&self) -> Exit;

    /// Only a command with `--markdown` is asked for it.
    fn markdown(&self) -> String {
        self.text().text().to_owned()
    }

    /// Only a command with `--sarif` is asked for it.
    fn sarif(&self) -> Value {
        self.json()
    }
}

impl Console {
    /// Reports end up in CI logs, so secrets are masked. A value that a report cuts must be masked before it is cut.
    pub(super) fn report(&self, report: &impl Report) -> Result<Exit> {
        let print_json =
            |json: Value| self.print_json_lines(&self.secrets.json(&format!("{json:#}")));
        match self.format {
            Format::Text => self.print(&self.masked(&report.text())),
            Format::Json => print_json(report.json()),
            Format::Sarif => print_json(report.sarif()),
            Format::Markdown => self.write(|out| {
                io::Write::write_all(out, self.secrets.text(&report.markdown()).as_bytes())
            }),
        }?;
        Ok(report.exit())
    }
}

/// A JUnit report replaces an earlier report, and no other file.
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
