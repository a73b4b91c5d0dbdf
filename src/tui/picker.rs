//! Choosing a server or a recording, connecting to it, and leaving it in good order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::actions::Tab;
use super::analysis::Analysis;
use super::dashboard::{Dashboard, Desk};
use super::field::TextField;
use super::overlay::{Choice, Overlay};
use super::source::{Live, Source, Tape};
use crate::app::drafts::Drafts;
use crate::app::player::Player;
use crate::app::server::{self, Given, Server};
use crate::app::watch::Watcher;
use crate::app::workbench::Workbench;
use crate::app::{recent, review};
use crate::client::Options;
use crate::config::hosts;
use crate::config::server::Configured;
use crate::event::Peer;
use crate::os::{clock, desktop, files};
use crate::protocol::{ListKind, Request};
use crate::recording::store;
use crate::render::{Doc, Role};

const OFFERED_RECORDINGS: usize = 20;

#[derive(Clone)]
enum Pick {
    Configured(Box<Configured>),
    Given(Given),
    /// The server that the open recording names.
    Recorded(Peer),
    Recording(PathBuf),
    Demo {
        is_mirror: bool,
    },
    Broken(String),
}

fn choice(name: impl Into<String>, tag: &str, detail: impl Into<String>) -> Choice {
    Choice { name: name.into(), tag: tag.into(), detail: detail.into() }
}

impl Dashboard {
    pub fn pick_server(&mut self) {
        self.pick_server_for(None);
    }

    /// With a request, that goes into its form once the chosen server is up.
    pub fn pick_server_for(&mut self, request: Option<Arc<Request>>) {
        let mut picks: Vec<(Choice, Pick)> = Vec::new();
        let recorded =
            self.source.tape().and(self.session().server()).map(|server| (server.name(), server.peer.clone()));
        picks
            .extend(recorded.map(|(name, peer)| (choice(name, "as recorded", peer.to_string()), Pick::Recorded(peer))));
        let found = hosts::discover();
        for entry in found.servers {
            let runs = server::preview(&entry, &self.setup.secrets).unwrap_or_else(|error| format!("✗ {error}"));
            let tag = if entry.is_disabled() { "disabled" } else { entry.dialect.title() };
            picks.push((
                choice(&entry.name, tag, format!("{runs}  ({})", files::short(&entry.file))),
                Pick::Configured(entry.into()),
            ));
        }
        for given in recent::list().inspect_err(|error| self.complain(error)).unwrap_or_default() {
            let runs =
                Peer { transport: String::new(), command: given.command.clone(), url: given.url.clone() }.to_string();
            let name = given
                .command
                .iter()
                .skip(1)
                .find(|word| word.contains(['.', '/', '\\']))
                .or(given.command.first())
                .and_then(|word| word.rsplit(['/', '\\']).next())
                .unwrap_or(&runs)
                .to_owned();
            let place = given.cwd.as_ref().map(|cwd| format!("  (in {})", files::short(cwd))).unwrap_or_default();
            picks.push((choice(name, "recent", format!("{runs}{place}")), Pick::Given(given)));
        }
        picks.push((
            choice("demo", "built in", "A ticket server that needs nothing else."),
            Pick::Demo { is_mirror: false },
        ));
        picks.push((
            choice("demo --mirror", "built in", "The same backend done badly."),
            Pick::Demo { is_mirror: true },
        ));
        for stored in store::list().into_iter().take(if request.is_some() { 0 } else { OFFERED_RECORDINGS }) {
            let name = if stored.is_saved {
                stored.path.file_stem().unwrap_or_default().display().to_string()
            } else {
                clock::local(stored.modified, "%Y-%m-%d %H:%M")
            };
            picks.push((choice(name, "recording", stored.server), Pick::Recording(stored.path)));
        }
        picks.extend(
            found.problems.iter().map(|problem| {
                (choice("✗ unreadable", "config", problem.to_string()), Pick::Broken(problem.to_string()))
            }),
        );
        let (choices, picks): (Vec<Choice>, Vec<Pick>) = picks.into_iter().unzip();
        let title = if request.is_some() { "Send it to which server?" } else { "Choose a server or a recording" };
        self.overlay = Some(Overlay::menu(title, choices, move |dashboard, index| {
            dashboard.take_pick(picks[index].clone(), HashMap::new(), request)
        }));
    }

    /// `inputs` are the answers so far to what a config asks for.
    fn take_pick(&mut self, pick: Pick, mut inputs: HashMap<String, String>, request: Option<Arc<Request>>) {
        let mut wanted = None;
        let outcome = match &pick {
            Pick::Broken(why) => Err(anyhow::anyhow!("{why}")),
            Pick::Recording(path) => self.open_recording(path),
            Pick::Demo { is_mirror } => self.setup.demo(*is_mirror).and_then(|server| self.connect(server, false)),
            Pick::Given(given) => {
                let filled = recent::filled(given, &self.setup.secrets.lock());
                filled.and_then(|given| self.setup.server(given)).and_then(|server| self.connect(server, true))
            }
            Pick::Recorded(peer) => {
                let given = Given { command: peer.command.clone(), url: peer.url.clone(), ..Given::default() };
                let start = move |dashboard: &mut Self| dashboard.take_pick(Pick::Given(given), inputs, request);
                self.overlay = Some(Overlay::confirm(
                    "Start what the recording names?",
                    Doc::of(Role::Plain, peer.to_string()),
                    start,
                ));
                return;
            }
            Pick::Configured(entry) => {
                let mut ask = |input: &crate::config::server::Input<'_>| {
                    let line = TextField::new(input.default.unwrap_or_default());
                    let missing = (
                        input.id.to_owned(),
                        input.description.to_owned(),
                        if input.is_secret { line.masked() } else { line },
                    );
                    inputs.get(input.id).cloned().ok_or_else(|| wanted.insert(missing).0.clone())
                };
                Server::configured(entry, &mut ask, &self.setup.overrides, &self.setup.secrets)
                    .and_then(|server| self.connect(server, false))
            }
        };
        match (outcome, wanted) {
            (Ok(()), _) => self.desk.taken = request,
            (Err(_), Some((id, description, line))) => {
                self.overlay = Some(Overlay::ask(
                    id.clone(),
                    Doc::of(Role::Plain, description),
                    line,
                    move |dashboard, answer| {
                        inputs.insert(id, answer);
                        dashboard.take_pick(pick, inputs, request);
                    },
                ));
            }
            (Err(error), None) => {
                self.overlay = Some(Overlay::page(
                    "It cannot be opened",
                    Doc::of(Role::Bad, self.setup.secrets.lock().text(&format!("{error:#}"))),
                ))
            }
        }
    }

    pub fn connect(&mut self, server: Server, is_remembered: bool) -> Result<()> {
        let setup = &self.setup;
        let watcher =
            (!setup.watched.is_empty()).then(|| Watcher::new(&setup.watched, &setup.own_files())).transpose()?;
        let log_level = setup.options.log_level.clone().or(Some("debug".into()));
        let options = Options { lists: ListKind::ALL.into(), is_live: true, log_level, ..setup.options.clone() };
        let bench = Workbench::start(server, options, setup.keeper(true)?.with_log(), &setup.secrets);
        if is_remembered && bench.server.source.is_none() {
            let (given, secrets) = (bench.server.given.clone(), setup.secrets.clone());
            self.closing.push(tokio::task::spawn_blocking(move || {
                recent::add(&given, &secrets).err().map(|it| format!("{it:#}")).into_iter().collect()
            }));
        }
        let drafts = Drafts::load(&bench.server.identity(), &self.setup.secrets.lock());
        self.replace_source(Source::Live(Box::new(Live {
            bench,
            watcher,
            edit_loop: Default::default(),
            prober: None,
            is_probing: false,
        })));
        self.desk.drafts = drafts.inspect_err(|error| self.complain(error)).unwrap_or_default();
        self.tab = Tab::Tools;
        Ok(())
    }

    pub fn open_recording(&mut self, path: &Path) -> Result<()> {
        let (player, watcher) = (Player::open(path)?, Watcher::new(&[path.to_owned()], &[]).ok());
        self.replace_source(Source::Tape(Box::new(Tape { player, watcher, is_reading: true, playing: None })));
        Ok(())
    }

    fn replace_source(&mut self, source: Source) {
        self.close_form();
        let reviewer = review::reviewer().inspect_err(|error| self.complain(error)).unwrap_or_default();
        let desk = std::mem::replace(&mut self.desk, Desk { analysis: Analysis::new(reviewer), ..Desk::default() });
        let Source::Live(live) = std::mem::replace(&mut self.source, source) else { return };
        let (mut bench, drafts, secrets) = (live.bench, desk.drafts, self.setup.secrets.clone());
        self.closing.push(tokio::spawn(async move {
            let unsaved =
                drafts.save(&mut secrets.lock()).err().map(|error| format!("the drafts were not kept: {error}"));
            bench.close().await;
            unsaved.into_iter().chain(bench.keeper.take_trouble()).collect()
        }));
    }

    /// Ends every server; gives what went wrong in keeping the sessions.
    pub async fn leave(mut self) -> Vec<String> {
        self.replace_source(Source::Nothing(Box::default()));
        let mut notes: Vec<String> = self.saving.wait().and_then(Result::err).into_iter().collect();
        for closing in self.closing {
            notes.extend(closing.await.unwrap_or_default());
        }
        notes
    }

    pub fn follow_login(&mut self) {
        let address = self.source.client().and_then(|client| client.login.clone());
        if std::mem::replace(&mut self.desk.login_shown, address.clone()) != address {
            self.overlay = None;
            self.show_login();
        }
    }

    pub fn show_login(&mut self) {
        let Some(address) = self.desk.login_shown.clone() else { return };
        let mut doc = Doc::of(Role::Plain, "Enter opens this address in your browser, and copies it:");
        doc.line(Role::Link, &address)
            .gap()
            .line(Role::Plain, "On another machine, paste here the address that the login ends on.");
        self.overlay =
            Some(Overlay::ask("The server needs a login", doc, TextField::new(""), move |dashboard, pasted| {
                if !pasted.trim().is_empty() {
                    return dashboard.source.client().into_iter().for_each(|client| client.paste_redirect(&pasted));
                }
                if let Err(error) = desktop::copy(&address).and_then(|()| desktop::browse(&address)) {
                    dashboard.complain(format!("cannot open a browser: {error}"));
                }
                dashboard.show_login();
            }));
    }
}
