//! Appends events to a recording as they happen. Redacting and writing have a thread of their own.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use tokio::sync::watch;

use super::appender::Appender;
use super::format;
use super::log::Log;
use super::reader::{Reader, RecordingError};
use crate::event::Event;
use crate::os::files;
use crate::secrets::Secrets;

/// Events that are waiting are written together, up to about this much.
const BATCH_BYTES: usize = 1 << 20;

/// With more than this waiting to be written, the server is not read from.
const MAX_BACKLOG: usize = 16 << 20;

/// Events on their way to the disk. They count toward the backlog until they are dropped.
struct Load {
    events: Vec<Event>,
    bytes: usize,
    backlog: watch::Sender<usize>,
}

impl Drop for Load {
    fn drop(&mut self) {
        self.backlog.send_modify(|backlog| *backlog -= self.bytes);
    }
}

pub struct Recorder {
    pub path: PathBuf,
    events: Option<mpsc::Sender<Load>>,
    backlog: watch::Sender<usize>,
    thread: Option<JoinHandle<()>>,
    trouble: Arc<Mutex<Option<String>>>,
    /// Keeps an automatic recording from being pruned while it is written.
    pub(super) in_use: Option<super::file::InUse>,
}

impl Recorder {
    /// Creates the file, or adds to it if it is a recording. Any other file is left untouched.
    pub fn open(path: &Path, secrets: Secrets, limit: Option<u64>) -> Result<Self, RecordingError> {
        if path.metadata().is_ok_and(|existing| existing.len() > 0) {
            Reader::open(path)?;
        }
        let appender = Appender::open(path, secrets)
            .map_err(|error| RecordingError::Io(path.into(), error))?;
        let (events, queue) = mpsc::channel();
        let trouble = Arc::new(Mutex::new(None));
        let (report, name) = (trouble.clone(), files::short(path));
        let thread = std::thread::spawn(move || {
            if let (Err(error), Ok(mut report)) =
                (write_all(appender, &queue, limit), report.lock())
            {
                *report = Some(format!("recording to {name} stopped: {error}"));
            }
        });
        Ok(Self {
            path: path.into(),
            events: Some(events),
            backlog: watch::Sender::new(0),
            thread: Some(thread),
            in_use: None,
            trouble,
        })
    }

    pub fn record(&self, events: Vec<Event>) {
        let bytes = events
            .iter()
            .map(|event| size_of::<Event>() + event.what.bytes().map_or(0, bytes::Bytes::len))
            .sum();
        self.backlog.send_modify(|backlog| *backlog += bytes);
        let load = Load {
            events,
            bytes,
            backlog: self.backlog.clone(),
        };
        // The thread is gone only after trouble, which it has reported.
        let _ = self.events.as_ref().map(|sender| sender.send(load));
    }

    /// Waits while the disk is far behind.
    pub async fn room(&self) {
        let _ = self
            .backlog
            .subscribe()
            .wait_for(|backlog| *backlog <= MAX_BACKLOG)
            .await;
    }

    /// Why recording stopped, told once.
    pub fn take_trouble(&self) -> Option<String> {
        self.trouble.lock().ok()?.take()
    }

    /// Waits until everything is written.
    pub fn finish(&mut self) {
        self.events = None;
        self.thread.take().map(JoinHandle::join);
        self.in_use = None;
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.finish();
    }
}

fn write_all(
    mut appender: Appender,
    queue: &mpsc::Receiver<Load>,
    limit: Option<u64>,
) -> io::Result<()> {
    let appended = append_all(&mut appender, queue, limit);
    // What has been written must lose its secrets, however the recording ended.
    let finished = appender.finish();
    appended.and(finished)
}

fn append_all(
    appender: &mut Appender,
    queue: &mpsc::Receiver<Load>,
    limit: Option<u64>,
) -> io::Result<()> {
    while let Ok(first) = queue.recv() {
        let mut bytes = first.bytes;
        let mut loads = vec![first];
        while bytes < BATCH_BYTES
            && let Ok(load) = queue.try_recv()
        {
            bytes += load.bytes;
            loads.push(load);
        }
        if let Some(limit) = limit.filter(|limit| appender.written + bytes as u64 > *limit) {
            return Err(io::Error::other(format!(
                "it reached the limit of {} MiB; --record FILE has none",
                limit >> 20
            )));
        }
        appender.append(
            &loads
                .iter()
                .flat_map(|load| &load.events)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

/// Writes a whole recording in one atomic step.
pub(crate) fn save(path: &Path, log: &Log, secrets: &Secrets) -> io::Result<()> {
    log.learn_secrets(secrets)?;
    files::replace(path, |out| {
        out.write_all(format::header().as_bytes())?;
        log.redacted(secrets)
            .try_for_each(|event| format::write(out, &event?))
    })
}
