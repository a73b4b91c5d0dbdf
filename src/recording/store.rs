//! The recordings that we keep unasked, in the user's state directory, within bounds.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::file::InUse;
use super::reader::{Reader, RecordingError};
use super::writer::Recorder;
use crate::event::{Note, Time, What};
use crate::os::{clock, files};
use crate::secrets::Secrets;

const KEPT_FILES: usize = 50;
const KEPT_BYTES: u64 = 512 << 20;
const ONE_FILE_BYTES: u64 = 256 << 20;

pub(crate) struct Stored {
    pub path: PathBuf,
    pub modified: Time,
    pub bytes: u64,
    /// Saved by name, and so never pruned.
    pub is_saved: bool,
    /// The command or address of its first connection.
    pub server: String,
}

fn automatic_dir() -> PathBuf {
    files::state_dir().join("recordings")
}

pub(crate) fn saved_dir() -> PathBuf {
    files::state_dir().join("saved")
}

pub(crate) fn start(secrets: Secrets) -> Result<Recorder, RecordingError> {
    let folder = automatic_dir();
    files::create_private_dir(&folder)
        .map_err(|error| RecordingError::Io(folder.clone(), error))?;
    let name = format!(
        "{}-{}.jsonl",
        clock::now().timestamp().strftime("%Y%m%dT%H%M%S%.3fZ"),
        std::process::id()
    );
    let path = folder.join(name);
    let in_use = InUse::mark(&path).map_err(|error| RecordingError::Io(path.clone(), error))?;
    let mut recorder = Recorder::open(&path, secrets, Some(ONE_FILE_BYTES))?;
    recorder.in_use = Some(in_use);
    std::thread::spawn(move || prune(&folder));
    Ok(recorder)
}

fn prune(folder: &Path) {
    let mut bytes = 0;
    for (index, file) in files_in(folder).into_iter().enumerate() {
        bytes += file.bytes;
        if index > 0
            && (index >= KEPT_FILES || bytes > KEPT_BYTES)
            && let Ok(_unused) = InUse::mark(&file.path)
        {
            let _ = std::fs::remove_file(&file.path)
                .inspect_err(|error| tracing::warn!("cannot prune a recording: {error}"));
        }
    }
}

/// Newest first.
fn files_in(folder: &Path) -> Vec<Stored> {
    let automatic = automatic_dir();
    let stored = |entry: std::fs::DirEntry| {
        let details = entry
            .metadata()
            .ok()
            .filter(|_| entry.path().extension().is_some_and(|it| it == "jsonl"))?;
        let modified = Time(0).after(
            details
                .modified()
                .ok()?
                .duration_since(SystemTime::UNIX_EPOCH)
                .ok()?,
        );
        Some(Stored {
            path: entry.path(),
            modified,
            bytes: details.len(),
            is_saved: folder != automatic,
            server: String::new(),
        })
    };
    let mut found: Vec<Stored> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(stored)
        .collect();
    found.sort_by_key(|file| std::cmp::Reverse(file.modified));
    found
}

/// Saved recordings, those in the project's `sessions/`, then automatic ones.
pub(crate) fn list() -> Vec<Stored> {
    let describe = |file: Stored| {
        let server = match Reader::open(&file.path)
            .ok()?
            .next_event()
            .ok()?
            .map(|event| event.what)
        {
            Some(What::Note(note)) => match *note {
                Note::Opened(peer) => peer.to_string(),
                _ => String::new(),
            },
            _ => String::new(),
        };
        Some(Stored { server, ..file })
    };
    let folders = [saved_dir(), "sessions".into(), automatic_dir()];
    folders
        .iter()
        .flat_map(|folder| files_in(folder))
        .filter_map(describe)
        .collect()
}
