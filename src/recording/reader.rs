//! Reads a recording event by event. It can be asked again after its end, to follow a file that still grows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::format;
use crate::event::{Event, Note, What};
use crate::os::files;

/// Room for the largest message, escaped.
const MAX_LINE: u64 = 1 << 30;
const MAX_HEADER: u64 = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("{}: {}", files::short(.0), .1)]
    Io(PathBuf, io::Error),
    #[error("{} is not a mcploupe recording", files::short(.0))]
    NotOne(PathBuf),
    #[error("{} has format version {}, and this mcploupe reads up to {}; upgrade mcploupe", files::short(.0), .1, format::VERSION)]
    TooNew(PathBuf, u64),
    #[error("{}, line {}: {}", files::short(.0), .1, .2)]
    Damaged(PathBuf, usize, String),
}

pub struct Reader {
    path: PathBuf,
    input: BufReader<Box<dyn Read + Send>>,
    /// The line being read, which the writer may not have finished.
    line: Vec<u8>,
    lines: usize,
    events: u64,
    /// A line that broke off, which is in order only if its writer was killed there.
    torn: Option<usize>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        Self::of(path, File::open(path).map_err(|error| RecordingError::Io(path.into(), error))?)
    }

    /// `path` is what errors call it.
    pub fn of(path: &Path, file: impl Read + Send + 'static) -> Result<Self, RecordingError> {
        let input = BufReader::with_capacity(256 << 10, Box::new(files::decoded(file)) as Box<dyn Read + Send>);
        let mut reader = Self { path: path.into(), input, line: Vec::new(), lines: 0, events: 0, torn: None };
        while reader.fill(MAX_HEADER)? && is_blank(&reader.line) {
            reader.line.clear();
        }
        match format::version_in(&std::mem::take(&mut reader.line)) {
            None => Err(RecordingError::NotOne(path.into())),
            Some(version) if version > format::VERSION => Err(RecordingError::TooNew(path.into(), version)),
            Some(_) => Ok(reader),
        }
    }

    /// Reads on; true if the line is now complete.
    fn fill(&mut self, limit: u64) -> Result<bool, RecordingError> {
        let read =
            (&mut self.input).take(limit.saturating_sub(self.line.len() as u64)).read_until(b'\n', &mut self.line);
        read.map_err(|error| RecordingError::Io(self.path.clone(), error))?;
        let is_complete = self.line.ends_with(b"\n");
        self.lines += usize::from(is_complete);
        Ok(is_complete)
    }

    /// The next event, numbered by its place in the file, or none for now.
    pub fn next_event(&mut self) -> Result<Option<Event>, RecordingError> {
        loop {
            let is_complete = self.fill(MAX_LINE)?;
            if self.line.len() as u64 >= MAX_LINE {
                return Err(self.damaged(self.lines + 1, "the line is over the limit of 1 GiB"));
            }
            // Recordings joined with `cat` have a header in the middle.
            let line = self.line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.line);
            let parsed = (!is_blank(line)).then(|| format::parse(line.trim_ascii()));
            match parsed {
                Some(Ok(event)) => {
                    self.line.clear();
                    let is_opening = matches!(&event.what, What::Note(note) if matches!(**note, Note::Opened(_)));
                    if let Some(line) = self.torn.take().filter(|_| !is_opening) {
                        return Err(self.damaged(line, "the line breaks off"));
                    }
                    self.events += 1;
                    return Ok(Some(Event { seq: self.events - 1, ..event }));
                }
                _ if !is_complete => return Ok(None),
                Some(Err(error)) if error.is_eof() && self.torn.is_none() => self.torn = Some(self.lines),
                Some(Err(error)) if format::version_in(line).is_none_or(|version| version > format::VERSION) => {
                    let reason = error.to_string().replace("at line 1 column", "at column");
                    return Err(self.damaged(self.lines, &format!("not an event on one line: {reason}")));
                }
                _ => {}
            }
            self.line.clear();
        }
    }

    fn damaged(&self, line: usize, reason: &str) -> RecordingError {
        RecordingError::Damaged(self.path.clone(), line, reason.to_owned())
    }
}

fn is_blank(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.is_empty() || line.starts_with(b"#") || line.starts_with(b"//")
}
