//! Appends events to a recording as they happen. Redacting and writing have a thread of their own.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use tokio::sync::watch;

use super::format;
use super::log::Log;
use super::reader::{Reader, RecordingError};
use crate::event::Event;
use crate::event::redact::Secrets;
use crate::os::files;

/// Whole lines are written together, so that two recorders never interleave within one.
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
}

impl Recorder {
    /// Creates the file, or adds to it if it is a recording. Any other file is left untouched.
    pub fn open(path: &Path, secrets: Secrets, limit: Option<u64>) -> Result<Self, RecordingError> {
        let failed = |error| RecordingError::Io(path.into(), error);
        let is_new = !path.metadata().is_ok_and(|existing| existing.len() > 0);
        if !is_new {
            Reader::open(path)?;
            let lines = io::BufReader::new(File::open(path).map_err(failed)?).split(b'\n').map_while(Result::ok);
            lines.for_each(|line| secrets.lock().reserve(&String::from_utf8_lossy(&line)));
        }
        let mut file = files::private().read(true).append(true).create(true).open(path).map_err(failed)?;
        let opening = if is_new { format::header() } else { line_break_for(&mut file).map_err(failed)?.to_owned() };
        let (events, queue) = mpsc::channel();
        let trouble = Arc::new(Mutex::new(None));
        let (report, name) = (trouble.clone(), files::short(path));
        let thread = std::thread::spawn(move || {
            if let (Err(error), Ok(mut report)) =
                (write_all(file, opening.into_bytes(), &queue, &secrets, limit), report.lock())
            {
                *report = Some(format!("recording to {name} stopped: {error}"));
            }
        });
        Ok(Self {
            path: path.into(),
            events: Some(events),
            backlog: watch::Sender::new(0),
            thread: Some(thread),
            trouble,
        })
    }

    pub fn record(&self, events: Vec<Event>) {
        let bytes = events.iter().map(|event| size_of::<Event>() + event.what.bytes().map_or(0, |it| it.len())).sum();
        self.backlog.send_modify(|backlog| *backlog += bytes);
        let load = Load { events, bytes, backlog: self.backlog.clone() };
        // The thread is gone only after trouble, which it has reported.
        let _ = self.events.as_ref().map(|sender| sender.send(load));
    }

    /// Waits while the disk is far behind.
    pub async fn room(&self) {
        let _ = self.backlog.subscribe().wait_for(|backlog| *backlog <= MAX_BACKLOG).await;
    }

    /// Why recording stopped, told once.
    pub fn take_trouble(&self) -> Option<String> {
        self.trouble.lock().ok()?.take()
    }

    /// Waits until everything is written.
    pub fn finish(&mut self) {
        self.events = None;
        self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.finish();
    }
}

/// A recorder that was killed may have left half a line.
fn line_break_for(file: &mut File) -> io::Result<&'static str> {
    let (mut first, mut last) = ([0], [0]);
    file.read_exact(&mut first)?;
    if first[0] >= 0xfe {
        return Err(io::Error::other("it was saved as UTF-16; save it as UTF-8 to add to it"));
    }
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(if last == *b"\n" { "" } else { "\n" })
}

fn write_all(
    mut file: File,
    mut batch: Vec<u8>,
    queue: &mpsc::Receiver<Load>,
    secrets: &Secrets,
    limit: Option<u64>,
) -> io::Result<()> {
    let mut written = 0;
    loop {
        written += batch.len() as u64;
        if let Some(limit) = limit.filter(|limit| written > *limit) {
            return Err(io::Error::other(format!(
                "it reached the limit of {} MiB; --record FILE has none",
                limit >> 20
            )));
        }
        file.write_all(&std::mem::take(&mut batch))?;
        let Ok(first) = queue.recv() else { return Ok(()) };
        for load in std::iter::once(first).chain(queue.try_iter()) {
            for event in &load.events {
                let clean = secrets.lock().event(event);
                format::write(&mut batch, &clean)?;
            }
            if batch.len() > BATCH_BYTES {
                break;
            }
        }
    }
}

/// Writes a whole recording in one atomic step.
pub fn save(path: &Path, log: &Log, secrets: &Secrets) -> io::Result<()> {
    // A value may show itself to be a secret only after it has first appeared.
    log.events().try_for_each(|event| event.map(|event| drop(secrets.lock().event(&event))))?;
    files::replace(path, |out| {
        out.write_all(format::header().as_bytes())?;
        log.events().try_for_each(|event| {
            let clean = secrets.lock().event(&event?);
            format::write(out, &clean)
        })
    })
}
