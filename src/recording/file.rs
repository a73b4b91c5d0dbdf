//! A recording that several processes may add to, or replace, at the same time.
//!
//! Whoever writes holds the file's lock meanwhile. A rewrite puts a new file in the old one's place, so whoever gets the
//! lock checks that the path still names the file that it has open.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::os::files;

pub(super) fn open(path: &Path) -> io::Result<File> {
    files::private()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
}

pub(super) fn is_at(file: &File, path: &Path) -> bool {
    let open = file.try_clone().and_then(Handle::from_file);
    open.is_ok_and(|open| Handle::from_path(path).is_ok_and(|named| named == open))
}

/// Waits for the lock. True if `file` had been replaced, and now is the one that took its place.
pub(super) fn lock(file: &mut File, path: &Path) -> io::Result<bool> {
    let mut was_replaced = false;
    loop {
        // Some network file systems have no locks, and there a recording is still better than none.
        if file.lock().is_err() || is_at(file, path) {
            return Ok(was_replaced);
        }
        *file = open(path)?;
        was_replaced = true;
    }
}

/// The recording, open at its start and locked until it is dropped.
pub(crate) fn locked(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    lock(&mut file, path)?;
    Ok(file)
}

/// Puts what `write` makes of a locked recording in its place, and keeps the lock until then.
///
/// Some file systems on Windows cannot replace an open file. There the lock is let go just before.
pub(crate) fn rewrite(
    locked: File,
    path: &Path,
    write: impl Fn(&File, &mut dyn io::Write) -> io::Result<()>,
) -> io::Result<()> {
    match files::replace(path, |out| write(&locked, out)) {
        Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => {
            files::replace(path, move |out| write(&locked, out))
        }
        outcome => outcome,
    }
}

/// A locked file beside a recording that is being written. The lock ends with the process, however that ends.
pub(super) struct InUse {
    path: PathBuf,
    _lock: File,
}

impl InUse {
    pub(super) fn mark(recording: &Path) -> io::Result<Self> {
        let path = recording.with_extension("lock");
        let lock = files::private()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?;
        match lock.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => Err(io::ErrorKind::WouldBlock.into()),
            // A file system without locks cannot tell, and must still be pruned.
            _ => Ok(Self { path, _lock: lock }),
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
