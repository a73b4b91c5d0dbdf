//! Adds redacted events to the end of a recording, which others may be adding to as well.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{file, format};
use crate::event::{Event, Note, What};
use crate::secrets::Secrets;

/// An `opened` note, `initialize` and its answer.
const HANDSHAKE_EVENTS: usize = 3;

pub(super) struct Appender {
    path: PathBuf,
    file: File,
    /// False for a pipe or a device, which can only be written.
    is_regular: bool,
    secrets: Secrets,
    /// How much of the file we wrote or have read.
    seen: u64,
    /// How many secrets were known when that part was redacted.
    secrets_known: usize,
    /// How much of the file was written before the latest secret was learnt.
    unchecked: u64,
    /// The start of the current connection. `replay --update` drops it, and the later calls still need it.
    handshake: Vec<Event>,
    pub written: u64,
}

/// Counts what is written, since a pipe has no position to ask for.
struct Counted {
    out: BufWriter<File>,
    bytes: u64,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Appender {
    pub(super) fn open(path: &Path, secrets: Secrets) -> io::Result<Self> {
        let file = file::open(path)?;
        let is_regular = file.metadata()?.is_file();
        let mut appender = Self {
            path: path.into(),
            file,
            is_regular,
            secrets,
            seen: 0,
            secrets_known: 0,
            unchecked: 0,
            handshake: Vec::new(),
            written: 0,
        };
        if is_regular {
            let mut first = [0];
            if appender.file.read(&mut first)? > 0 && first[0] >= 0xfe {
                return Err(io::Error::other(
                    "it was saved as UTF-16; save it as UTF-8 to add to it",
                ));
            }
            appender.append(&[])?;
        }
        Ok(appender)
    }

    /// Whole lines are written together and under the lock, so that two recorders never interleave within one.
    pub(super) fn append(&mut self, events: &[&Event]) -> io::Result<()> {
        let was_replaced = self.is_regular && file::lock(&mut self.file, &self.path)?;
        // A file that was replaced has lost this connection's handshake.
        let repeated = if was_replaced {
            (self.seen, self.secrets_known) = (0, 0);
            self.handshake.clone()
        } else {
            Vec::new()
        };
        let appended = self.append_locked(&repeated, events);
        let _ = self.file.unlock();
        appended
    }

    fn append_locked(&mut self, repeated: &[Event], events: &[&Event]) -> io::Result<()> {
        let is_torn = self.is_regular && self.catch_up()?;
        // A large message goes straight through the buffer, and is not copied.
        let mut lines = Counted {
            out: BufWriter::with_capacity(64 << 10, self.file.try_clone()?),
            bytes: 0,
        };
        match self.seen {
            0 => lines.write_all(format::header().as_bytes())?,
            _ if is_torn => lines.write_all(b"\n")?,
            _ => {}
        }
        for event in repeated {
            format::write(&mut lines, event)?;
        }
        for event in events {
            let clean = self.secrets.live_event(event);
            self.note_secrets(lines.bytes);
            format::write(&mut lines, &clean)?;
            self.keep_if_handshake(clean);
        }
        lines.flush()?;
        self.seen += lines.bytes;
        self.written += lines.bytes;
        Ok(())
    }

    /// Reads what others have added, for the names of their secrets. True if its last line breaks off.
    fn catch_up(&mut self) -> io::Result<bool> {
        let length = self.file.metadata()?.len();
        if length < self.seen {
            self.seen = 0;
        }
        let mut line = Vec::new();
        let mut is_torn = false;
        if length > self.seen {
            self.file.seek(SeekFrom::Start(self.seen))?;
            let mut added = BufReader::new(&self.file);
            while added.read_until(b'\n', &mut line)? > 0 {
                self.secrets
                    .reserve_names_in(&String::from_utf8_lossy(&line));
                is_torn = !line.ends_with(b"\n");
                line.clear();
            }
            self.seen = length;
        }
        Ok(is_torn)
    }

    fn note_secrets(&mut self, unwritten: u64) {
        let count = self.secrets.count();
        if count > self.secrets_known {
            self.secrets_known = count;
            self.unchecked = self.seen + unwritten;
        }
    }

    fn keep_if_handshake(&mut self, event: Event) {
        let belongs = match (&event.what, self.handshake.len()) {
            (What::Note(note), _) if matches!(**note, Note::Opened(_)) => {
                self.handshake.clear();
                true
            }
            (What::Sent(frame), 1) => memchr::memmem::find(frame, b"\"initialize\"").is_some(),
            (What::Received(_), length) => length + 1 == HANDSHAKE_EVENTS,
            _ => false,
        };
        if belongs {
            self.handshake.push(event);
        }
    }

    /// Removes the secrets that were learnt late from the lines that were written before.
    pub(super) fn finish(mut self) -> io::Result<()> {
        self.note_secrets(0);
        if !self.is_regular || self.unchecked == 0 {
            return Ok(());
        }
        if file::lock(&mut self.file, &self.path)? {
            self.unchecked = u64::MAX;
        }
        let mut has_secret = false;
        each_line(&self.file, self.unchecked, &mut |line| {
            has_secret = has_secret || cleaned(line, &self.secrets)?.is_some();
            Ok(())
        })?;
        if !has_secret {
            return Ok(());
        }
        file::rewrite(self.file, &self.path, |old, out| {
            each_line(old, u64::MAX, &mut |line| {
                out.write_all(cleaned(line, &self.secrets)?.as_deref().unwrap_or(line))
            })
        })
    }
}

fn each_line(
    mut file: &File,
    until: u64,
    visit: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    file.rewind()?;
    let (mut lines, mut line) = (BufReader::new(file.take(until)), Vec::new());
    while lines.read_until(b'\n', &mut line)? > 0 {
        visit(&line)?;
        line.clear();
    }
    Ok(())
}

/// None if the line holds no secret.
fn cleaned(line: &[u8], secrets: &Secrets) -> io::Result<Option<Vec<u8>>> {
    let text = String::from_utf8_lossy(line);
    if !secrets.may_be_in(&text) {
        return Ok(None);
    }
    let Ok(event) = format::parse(line.trim_ascii()) else {
        let clean = secrets.text(&text);
        return Ok((clean != text).then(|| clean.into_owned().into_bytes()));
    };
    let (clean, mut cleaned) = (secrets.event(&event), Vec::new());
    format::write(&mut cleaned, &clean)?;
    Ok((clean != event).then_some(cleaned))
}
