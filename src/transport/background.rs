//! A command that runs beside a server, such as a test's setup or a service. Dropping it ends it and all that it started.
//!
//! Its output goes to files, so that nothing waits for a pipe which a process in the background still holds.

use std::io::{self, Read, Seek, SeekFrom};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::task::JoinSet;

use super::Program;
use super::stdio::{self, Process};
use crate::event::{Cause, Failure};

/// Of a longer output, the end is shown.
const SHOWN_BYTES: u64 = 64 << 10;

pub(crate) struct Background {
    process: Process,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

fn last_bytes(file: &NamedTempFile, most: u64) -> String {
    let mut bytes = Vec::new();
    let _ = file.reopen().and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
        file.read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Background {
    pub(crate) fn start(program: &Program) -> Result<Self, Failure> {
        let open = || NamedTempFile::new().and_then(|file| Ok((Stdio::from(file.reopen()?), file)));
        let failure = |error: io::Error| {
            Failure::new(
                Cause::Unusable,
                format!("cannot make a file for a command's output: {error}"),
            )
        };
        let ((to_stdout, stdout), (to_stderr, stderr)) =
            (open().map_err(failure)?, open().map_err(failure)?);
        Ok(Self {
            process: stdio::spawn(program, [Stdio::null(), to_stdout, to_stderr])?,
            stdout,
            stderr,
        })
    }

    /// Waits for the command itself, and not for what it left running.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.0.inner_mut().wait().await
    }

    pub(crate) fn status(&mut self) -> Option<ExitStatus> {
        self.process.0.inner_mut().try_wait().ok()?
    }

    /// None if it is longer than `most`.
    pub(crate) fn stdout(&self, most: usize) -> Option<String> {
        Some(last_bytes(&self.stdout, most as u64 + 1)).filter(|text| text.len() <= most)
    }

    pub(crate) fn has_written(&self, text: &str) -> bool {
        [&self.stdout, &self.stderr]
            .into_iter()
            .any(|file| last_bytes(file, 16 * SHOWN_BYTES).contains(text))
    }

    pub(crate) fn output(&self) -> Vec<String> {
        [&self.stdout, &self.stderr]
            .into_iter()
            .flat_map(|file| {
                last_bytes(file, SHOWN_BYTES)
                    .lines()
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            })
            .collect()
    }

    /// Asks it to end before it is killed, so that it can clean up.
    pub(crate) async fn stop(self) {
        self.process.stop(Duration::ZERO, &mut JoinSet::new()).await;
    }
}
