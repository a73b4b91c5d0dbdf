//! Applies the effects that tabs, panes and overlays return.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use crossterm::event::KeyCode;

use super::App;
use crate::client::Client;
use crate::os::desktop;
use crate::protocol::Request;
use crate::render::{Role, text};
use crate::tui::actions::Action;
use crate::tui::effect::{Effect, Input, Location};
use crate::tui::overlays::picker::cannot_open;
use crate::tui::source::Live;

/// Terminals drop a longer OSC 52 sequence, most of them far sooner.
const MAX_COPY: usize = 1 << 20;

impl App {
    pub(crate) fn apply(&mut self, effects: impl IntoIterator<Item = Effect>) {
        for effect in effects {
            if let Err(error) = self.apply_one(effect) {
                self.notify(Role::Bad, &format!("✗ {error:#}"));
                return;
            }
        }
    }

    fn notify(&mut self, role: Role, text: &str) {
        let text = if role == Role::Plain {
            text.to_owned()
        } else {
            self.cx.setup.secrets.text(text).to_string()
        };
        self.status.notice = Some((role, text));
    }

    fn live(&mut self) -> Result<&mut Live> {
        self.cx
            .source
            .live_mut()
            .context("there is no running server")
    }

    fn client(&mut self) -> Result<&mut Client> {
        Ok(self.live()?.engine.client_mut())
    }

    fn apply_one(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Notify(role, text) => self.notify(role, &text),
            Effect::Open(overlay) => self.set_overlay(Some(overlay)),
            Effect::Show(Location::Replay(calls)) => {
                self.apply([crate::tui::overlays::calls::replay(calls, &self.cx)]);
            }
            Effect::Show(location) => self.show(&location)?,
            Effect::Fill(fill) => {
                let effects = self.tabs[self.current].handle(Input::Fill(fill), &self.cx);
                self.apply(effects);
            }
            Effect::Perform(action) if self.offers().has(action) => {
                self.perform(action, KeyCode::Null.into());
            }
            Effect::Perform(_) => {}

            Effect::Spell(spellings) => self.client()?.spellings = spellings,
            Effect::Send(request) => self.send(request)?,
            Effect::Complete(request) => {
                self.client()?
                    .call(request)
                    .map_err(|why| anyhow!("{why}"))?;
            }
            Effect::Cancel(call) => {
                self.client()?.cancel(call);
                self.notify(
                    Role::Plain,
                    &format!(
                        "Cancelled {}.",
                        self.cx.session().calls[call].request.subject()
                    ),
                );
            }
            Effect::Answer(question, answer) => self.client()?.answer(question, answer),
            Effect::Refuse(question, refusal) => self.client()?.decline(question, refusal),
            Effect::Pin(call) => {
                let live = self.live()?;
                live.edit_loop.pin(&call, live.engine.client().session());
            }
            Effect::Unpin(call) => self.live()?.edit_loop.unpin(&call),
            Effect::ToggleSubscription(uri) => self.toggle_subscription(&uri)?,
            Effect::SetLogLevel(level) => self.client()?.set_log_level(Some(level.into())),
            Effect::FinishLogin(address) => self.client()?.paste_redirect(&address),
            Effect::Probe(plan) => self.live()?.probe(*plan),
            Effect::Replay(calls) => {
                let secrets = self.cx.setup.secrets.clone();
                self.live()?.replay(calls, secrets);
                self.show(&Location::LatestCall)?;
            }
            Effect::SetCaller(name) => {
                let current = self.live()?.engine.server.clone();
                let server = self.cx.setup.server_as(&current, name.as_deref())?;
                let flags = &mut self.cx.setup.shaping_flags;
                flags.retain(|flag| !flag.starts_with("--as="));
                flags.extend(name.map(|name| format!("--as={name}")));
                self.live()?.switch_to(server);
            }
            Effect::SetTimeout(timeout) => {
                (
                    self.cx.setup.options.timeout,
                    self.cx.setup.options.connect_timeout,
                ) = (timeout, timeout);
                self.client()?.set_timeout(crate::os::clock::now(), timeout);
            }
            Effect::Seek(position) => {
                let playback = self
                    .cx
                    .source
                    .playback_mut()
                    .context("no recording is open")?;
                playback.playing = None;
                playback.player.seek(position);
            }

            Effect::Post(message) => {
                let effects: Vec<Effect> = self
                    .tabs
                    .iter_mut()
                    .flat_map(|tab| tab.receive(&message, &self.cx))
                    .collect();
                self.apply(effects);
            }
            Effect::Keep(what) => self.keep(what)?,

            Effect::KeepDraft(entry, state) => self.cx.typed.keep_draft(&entry, state),
            Effect::ReplaceDraft(entry, values) => self.cx.typed.drafts.make_way(&entry, &values),
            Effect::RememberSent(entry, values) => {
                self.cx.typed.drafts.set(&entry, values.clone());
                self.cx.typed.drafts.remember(&entry, &values);
            }
            Effect::KeepAnswer(question, state) => {
                let client = self.cx.source.client();
                self.cx.typed.answers.insert(question, state);
                self.cx
                    .typed
                    .answers
                    .retain(|id, _| client.is_some_and(|client| client.unanswered(*id).is_some()));
            }

            Effect::Connect { server, recent } => {
                if let Err(error) = self.connect(*server, recent) {
                    self.apply([cannot_open(&error, &self.cx)]);
                }
            }
            Effect::Trust(folder) => crate::config::trust::add(&folder)?,
            Effect::Then(next) => self.apply(next(&self.cx)),
            Effect::ShowWhenListed(location) => self.pending_location = Some(location),
            Effect::OpenRecording(path) => {
                if let Err(error) = self.open_recording(&path) {
                    self.apply([cannot_open(&error, &self.cx)]);
                }
            }
            Effect::SetTheme(theme) => self.cx.theme = *theme,
            Effect::SetWindow(size) => self.cx.setup.pricing.window = size,

            Effect::Copy(copied) => {
                let (size, saves) = (
                    text::size(copied.len()),
                    self.cx.keymap.key(Action::SaveResult),
                );
                ensure!(
                    copied.len() <= MAX_COPY,
                    "{size} is too much to copy; {saves} saves it to a file"
                );
                desktop::copy(&copied)?;
            }
            Effect::Browse(address) => {
                desktop::browse(&address).context("cannot open a browser")?;
            }
            Effect::SaveFile(path, write) => {
                if let Some(watcher) = self
                    .cx
                    .source
                    .live_mut()
                    .and_then(|live| live.watcher.as_mut())
                {
                    watcher.exclude(&path);
                }
                self.storage.save_file(path, write)?;
            }
            Effect::Terminal(request) => self.terminal_request = Some(request),
        }
        Ok(())
    }

    pub(super) fn leave_tab(&mut self) {
        let effects = self.tabs[self.current].leave();
        self.apply(effects);
    }

    pub(super) fn show_tab(&mut self, index: usize) {
        self.leave_tab();
        self.current = index;
        self.tabs[index].refresh(&self.cx);
    }

    fn show(&mut self, location: &Location) -> Result<()> {
        let index = match location {
            Location::Question | Location::Result => {
                Some(self.current).filter(|index| self.tabs[*index].has(location, &self.cx))
            }
            _ => self.tabs.iter().position(|tab| tab.has(location, &self.cx)),
        };
        match (index, location) {
            (None, Location::Form { key, .. }) => {
                bail!("the server does not list {key}, so it has no form")
            }
            (None, _) => return Ok(()),
            (Some(_), Location::Question | Location::Result) => {}
            (Some(index), _) => self.show_tab(index),
        }
        let effects = self.tabs[self.current].show(location, &self.cx);
        self.apply(effects);
        Ok(())
    }

    fn send(&mut self, request: Request) -> Result<()> {
        if self.is_starting() {
            self.unsent = Some(request);
            self.notify(Role::Plain, "It is sent as soon as the server is ready.");
            return Ok(());
        }
        let restart = self
            .cx
            .keymap
            .way_to(Action::Restart, self.tab_state().letters);
        let client = self.client()?;
        match client.call(request) {
            Ok(call) => self.tabs[self.current].sent(call, &self.cx),
            Err(why) if client.end().is_some() => bail!("{why}; {restart} restarts it"),
            Err(why) => bail!("{why}"),
        }
        Ok(())
    }

    fn toggle_subscription(&mut self, uri: &str) -> Result<()> {
        if self
            .client()?
            .toggle_subscription(uri)
            .map_err(|why| anyhow!("{why}"))?
        {
            self.send(Request::read(uri))?;
            self.notify(
                Role::Plain,
                "Subscribed: each update is read, and shown as a diff.",
            );
        } else {
            self.notify(Role::Plain, "Unsubscribed.");
        }
        Ok(())
    }
}
