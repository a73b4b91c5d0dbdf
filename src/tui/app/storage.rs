//! What the dashboard writes to disk. All of it happens on other threads.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::app::drafts::Drafts;
use crate::app::engine::Engine;
use crate::app::locate::recent;
use crate::app::locate::server::ServerSpec;
use crate::os::files;
use crate::secrets::Secrets;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, WriteFile};
use crate::tui::job::Job;

#[derive(Default)]
pub struct Ending {
    /// What the user should still be told.
    pub notes: Vec<String>,
    /// `--record` could not be written.
    pub is_recording_lost: bool,
}

#[derive(Default)]
pub(super) struct Storage {
    /// By the version of the drafts. It gives why they could not be written.
    drafts: Job<u64, Option<String>>,
    /// It gives what to tell the user.
    file: Job<(), Result<String, String>>,
    /// Work that must end before the program does.
    unfinished: Vec<JoinHandle<Ending>>,
}

fn save_drafts(drafts: &Drafts, secrets: &Secrets) -> Option<String> {
    drafts
        .save(secrets)
        .err()
        .map(|error| format!("the drafts were not kept: {error}"))
}

impl Storage {
    /// Starts writing drafts that have changed, and tells of work that has ended.
    pub(super) fn update(&mut self, cx: &Context) -> Effects {
        let mut effects = Effects::new();
        effects.extend(
            self.file
                .take()
                .map(|((), outcome)| outcome.map_or_else(Effect::complain, Effect::tell)),
        );
        effects.extend(
            self.drafts
                .take()
                .and_then(|(_, failure)| failure)
                .map(Effect::complain),
        );
        if cx.typed.drafts.version > 0 {
            self.drafts.want(cx.typed.drafts.version, || {
                let (drafts, secrets) = (cx.typed.drafts.clone(), cx.setup.secrets.clone());
                move || save_drafts(&drafts, &secrets)
            });
        }
        effects
    }

    pub(super) fn save_file(&mut self, path: PathBuf, write: WriteFile) -> Result<()> {
        ensure!(!self.file.is_running(), "another file is still being saved");
        let name = files::short(&path);
        self.file = Job::default();
        self.file.want((), || {
            move || match write(&path) {
                Ok(()) => Ok(format!("Saved {name}")),
                Err(error) => Err(format!("cannot save {name}: {error}")),
            }
        });
        Ok(())
    }

    pub(super) fn add_recent(&mut self, spec: ServerSpec, secrets: Secrets) {
        self.unfinished.push(spawn_blocking(move || {
            let failure = recent::add(&spec, &secrets)
                .err()
                .map(|error| format!("{error:#}"));
            Ending {
                notes: failure.into_iter().collect(),
                is_recording_lost: false,
            }
        }));
    }

    /// Ends a server, and stores the last of its drafts and its recording.
    pub(super) fn close(&mut self, mut connection: Engine, drafts: Drafts, secrets: Secrets) {
        let mut earlier = std::mem::take(&mut self.drafts);
        let saving = spawn_blocking(move || {
            earlier.wait();
            save_drafts(&drafts, &secrets)
        });
        self.unfinished.push(tokio::spawn(async move {
            connection.close().await;
            let notes = saving
                .await
                .ok()
                .flatten()
                .into_iter()
                .chain(connection.sink.take_trouble())
                .collect();
            let is_recording_lost = connection.sink.has_failed();
            // Freeing a long session takes a while.
            let _ = spawn_blocking(move || drop(connection)).await;
            Ending {
                notes,
                is_recording_lost,
            }
        }));
    }

    pub(super) async fn finish(mut self) -> Ending {
        let mut all = Ending {
            notes: self.file.wait().and_then(Result::err).into_iter().collect(),
            is_recording_lost: false,
        };
        for work in self.unfinished {
            let ending = work.await.unwrap_or_default();
            all.notes.extend(ending.notes);
            all.is_recording_lost |= ending.is_recording_lost;
        }
        all
    }
}
