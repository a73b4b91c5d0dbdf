//! Where the events of a connection are kept: a recording on disk, and the log in memory.

use crate::client::Journal;
use crate::recording::log::Log;
use crate::recording::reader::RecordingError;
use crate::recording::store;
use crate::recording::writer::Recorder;
use crate::secrets::Secrets;
use std::path::Path;

#[derive(Default)]
pub struct EventSink {
    pub log: Option<Log>,
    pub recorder: Option<Recorder>,
    trouble: Option<String>,
    /// The user named the file, so the run fails if it cannot be written.
    is_requested: bool,
    has_failed: bool,
}

impl EventSink {
    /// Records into the file, if the user named one.
    pub fn requested(file: Option<&Path>, secrets: &Secrets) -> Result<Self, RecordingError> {
        let recorder = file
            .map(|file| Recorder::open(file, secrets.clone(), None))
            .transpose()?;
        Ok(Self {
            is_requested: recorder.is_some(),
            recorder,
            ..Self::default()
        })
    }

    /// Records into the state directory. Nobody asked for that, so failing to does not stop the session.
    pub fn automatic(secrets: &Secrets) -> Self {
        match store::start(secrets.clone()) {
            Ok(recorder) => Self {
                recorder: Some(recorder),
                ..Self::default()
            },
            Err(error) => Self {
                trouble: Some(format!("not recording: {error}")),
                ..Self::default()
            },
        }
    }

    pub fn with_log(self) -> Self {
        Self {
            log: Some(Log::default()),
            ..self
        }
    }

    pub fn keep(&mut self, journal: &mut Journal) {
        let fresh = journal.take();
        if let Some(log) = &mut self.log {
            for (event, seen) in &fresh {
                log.push(event, seen);
            }
        }
        if let Some(recorder) = self.recorder.as_ref().filter(|_| !fresh.is_empty()) {
            recorder.record(fresh.into_iter().map(|(event, _)| event).collect());
        }
    }

    /// Waits while the disk is far behind, so that a flooding server is slowed instead of filling the memory.
    pub async fn room(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.room().await;
        }
    }

    /// Why recording stopped, told once.
    pub fn take_trouble(&mut self) -> Option<String> {
        let trouble = self
            .trouble
            .take()
            .or_else(|| self.recorder.as_ref()?.take_trouble())?;
        self.has_failed = self.is_requested;
        Some(trouble)
    }

    /// Whether the recording that the user asked for is incomplete.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn finish(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.finish();
        }
    }
}
