//! Changes to another server or recording, and leaves in good order.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{App, Ending, fresh_tabs};
use crate::app::drafts::Drafts;
use crate::app::engine::Engine;
use crate::app::locate::Target;
use crate::app::locate::server::Server;
use crate::app::review;
use crate::app::watch::Watcher;
use crate::client::Options;
use crate::config::project;
use crate::protocol::{ListKind, PerKind};
use crate::tui::analysis::Analysis;
use crate::tui::chrome::status::StatusLine;
use crate::tui::context::Typed;
use crate::tui::effect::{Effect, Recent};
use crate::tui::source::{Live, Playback, Source};

/// The project's paths to watch, if this is the project's server.
fn project_watch(server: &Server) -> Result<Vec<PathBuf>> {
    let project = project::find()?;
    let is_own = match Target::of_project(&project) {
        Ok(Some(entry)) => entry
            .preview()
            .is_ok_and(|own| own.url == server.spec.url && own.command == server.spec.command),
        _ => false,
    };
    Ok(if is_own {
        project.watched()
    } else {
        Vec::new()
    })
}

impl App {
    pub(crate) fn connect(&mut self, server: Server, recent: Recent) -> Result<()> {
        let setup = &self.cx.setup;
        let watched = if setup.watched.is_empty() {
            project_watch(&server)?
        } else {
            setup.watched.clone()
        };
        // A saved test file is read again, and is no reason to restart the server.
        let unwatched: Vec<PathBuf> = setup
            .own_files()
            .into_iter()
            .chain(setup.tests_folder.clone())
            .collect();
        let watcher = if watched.is_empty() {
            None
        } else {
            Some(Watcher::new(&watched, &unwatched)?)
        };
        let log_level = setup.options.log_level.clone().or(Some("debug".into()));
        let options = Options {
            lists: ListKind::ALL.into(),
            is_live: true,
            log_level,
            ..setup.options.clone()
        };
        let connection = Engine::start(
            server,
            options,
            setup.recording_sink()?.with_log(),
            &setup.secrets,
        );
        let server = &connection.server;
        if recent == Recent::Add && server.source.is_none() {
            self.storage
                .add_recent(server.spec.clone(), setup.secrets.clone());
        }
        let is_same = self
            .cx
            .source
            .live()
            .is_some_and(|live| live.engine.server.drafts_key() == server.drafts_key());
        let open_form = self.tab_state().open_form.filter(|_| is_same);
        self.leave_tab();
        // The file may not have the latest drafts yet, so the same server keeps those in memory.
        let typed = if is_same {
            Ok(Typed {
                drafts: self.cx.typed.drafts.clone(),
                unparsed: self.cx.typed.unparsed.clone(),
                ..Typed::default()
            })
        } else {
            Drafts::load(server, &self.cx.setup.secrets).map(|drafts| Typed {
                drafts,
                ..Typed::default()
            })
        };
        let mut live = Live::new(connection, watcher);
        live.rules = self.cx.setup.rules(&[], &[])?;
        live.watched = watched;
        self.replace_source(Source::Live(live.into()));
        match typed {
            Ok(typed) => self.cx.typed = typed,
            Err(error) => self.apply([Effect::complain(error)]),
        }
        (self.current, self.pending_location) = (0, open_form);
        Ok(())
    }

    pub(crate) fn open_recording(&mut self, path: &Path) -> Result<()> {
        let playback = Playback::open(path)?;
        self.replace_source(Source::Recording(Box::new(playback)));
        Ok(())
    }

    fn replace_source(&mut self, source: Source) {
        self.leave_tab();
        let (old, typed) = (
            std::mem::replace(&mut self.cx.source, source),
            std::mem::take(&mut self.cx.typed),
        );
        if let Source::Live(live) = old {
            self.storage
                .close(live.engine, typed.drafts, self.cx.setup.secrets.clone());
        }
        (self.tabs, self.status, self.cx.seen_versions) =
            (fresh_tabs(), StatusLine::default(), PerKind::default());
        (self.pending_location, self.login) = (None, None);
        (self.unsent, self.is_untouched) = (None, true);
        let reviewer =
            review::reviewer().inspect_err(|error| self.apply([Effect::complain(error)]));
        self.cx.analysis = Analysis::new(reviewer.unwrap_or_default());
    }

    /// Ends every server, and waits until all is stored.
    pub(crate) async fn leave(mut self) -> Ending {
        self.replace_source(Source::default());
        self.storage.finish().await
    }
}
