//! The dashboard as a whole: it holds the tabs and what they read, routes input to them, and applies their effects.

mod actions;
mod connect;
mod draw;
mod effects;
mod input;
mod keep;
mod storage;

use anyhow::Result;

use self::draw::EmojiLines;
pub use self::storage::Ending;
use self::storage::Storage;
use super::chrome::status::StatusLine;
use super::chrome::tab_bar::TabBar;
use super::context::Context;
use super::effect::{Effect, Location, Outcome, Overlay, TerminalRequest};
use super::keymap::Keymap;
use super::overlays::dialogs;
use super::source::{Live, News};
use super::tabs::{self, Tab, TabState};
use super::widgets::paint::TICK;
use super::widgets::picture::Images;
use crate::app::review;
use crate::app::setup::Setup;
use crate::app::watch::Noticed;
use crate::client::Client;
use crate::event::Time;
use crate::os::{clock, files};
use crate::protocol::Request;
use crate::render::Theme;

pub(super) struct App {
    cx: Context,
    tabs: Vec<Box<dyn Tab>>,
    current: usize,
    overlay: Option<Box<dyn Overlay>>,
    status: StatusLine,
    tab_bar: TabBar,
    storage: Storage,
    emoji_lines: EmojiLines,
    terminal_request: Option<TerminalRequest>,
    /// To be shown once the server has listed.
    pending_location: Option<Location>,
    /// Sent while the server was starting. It goes out once the server is ready.
    unsent: Option<Request>,
    /// The address of the login that the user has been told of.
    login: Option<String>,
    /// No key has been pressed since the source was opened, so the dashboard may still choose the tab.
    is_untouched: bool,
    is_leaving: bool,
}

fn fresh_tabs() -> Vec<Box<dyn Tab>> {
    tabs::ALL.iter().map(|tab| (tab.open)()).collect()
}

impl App {
    pub(super) fn new(setup: Setup, theme: Theme, keymap: Keymap) -> Result<Self> {
        // A mistake in mcploupe.toml is better told before the screen is taken.
        review::reviewer()?;
        Ok(Self {
            cx: Context::new(setup, theme, keymap),
            tabs: fresh_tabs(),
            current: 0,
            overlay: None,
            status: StatusLine::default(),
            tab_bar: TabBar::default(),
            storage: Storage::default(),
            emoji_lines: EmojiLines::default(),
            terminal_request: None,
            pending_location: None,
            unsent: None,
            login: None,
            is_untouched: true,
            is_leaving: false,
        })
    }

    pub(super) fn context(&self) -> &Context {
        &self.cx
    }

    #[cfg(test)]
    pub(super) fn context_mut(&mut self) -> &mut Context {
        &mut self.cx
    }

    pub(super) fn has_listed(&self) -> bool {
        self.cx
            .source
            .live()
            .is_some_and(|live| live.engine.client().has_listed())
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    /// Whether the main loop must act before any further input is handled.
    pub(super) fn needs_main_loop(&self) -> bool {
        self.is_leaving || self.terminal_request.is_some()
    }

    pub(super) fn take_terminal_request(&mut self) -> Option<TerminalRequest> {
        self.terminal_request.take()
    }

    pub(super) fn set_images(&mut self, images: Images) {
        self.cx.images = images;
    }

    pub(super) fn has_unseen_question(&self) -> bool {
        self.tab_state().has_unseen_question
    }

    fn tab_state(&self) -> TabState {
        self.tabs[self.current].state(&self.cx)
    }

    fn set_overlay(&mut self, overlay: Option<Box<dyn Overlay>>) {
        self.cx.has_overlay = overlay.is_some();
        self.overlay = overlay;
    }

    /// Waits until the source has something new. Cancelling it loses nothing.
    pub(super) async fn step(&mut self) {
        let news = self.cx.source.step().await;
        self.take_news(news);
    }

    pub(super) fn take_news(&mut self, news: News) {
        match news {
            News::Events => {}
            News::Damaged(why) => self.apply([Effect::complain(why)]),
            News::Watched(Noticed::Written(path)) => {
                self.apply([Effect::tell(format!(
                    "The server writes {}, so that is not taken for a save.",
                    files::short(&path)
                ))]);
            }
            News::Watched(Noticed::Saved(path)) => {
                self.cx.seen_versions = self.cx.session().versions();
                (self.status.notice, self.status.saved) = (None, Some(files::short(&path)));
                if let Some(live) = self.cx.source.live_mut() {
                    live.saved(&path);
                }
            }
        }
    }

    fn is_starting(&self) -> bool {
        let client = self.cx.source.client();
        client.is_some_and(|client| !client.is_ready() && client.end().is_none())
    }

    /// Does what the latest events call for. It runs for every batch of them, so it must be cheap.
    pub(super) fn react(&mut self) {
        let mut effects = self.storage.update(&self.cx);
        let probed = self
            .cx
            .source
            .live_mut()
            .and_then(|live| live.react(self.cx.are_tabs_working));
        for tab in &mut self.tabs {
            effects.extend(tab.react(&self.cx));
        }
        if let Some(playback) = self
            .cx
            .source
            .playback()
            .filter(|playback| playback.player.is_replaced)
        {
            effects.push(Effect::OpenRecording(playback.player.path.clone()));
        }
        effects.extend(
            self.cx
                .source
                .live_mut()
                .map(Live::take_replayed)
                .into_iter()
                .flatten()
                .map(Effect::complain),
        );
        if self.is_untouched
            && self
                .cx
                .source
                .playback()
                .is_some_and(|it| it.live_host().is_some())
        {
            self.is_untouched = false;
            effects.push(Effect::Show(Location::LatestCall));
        }
        if let Some(reach) = probed {
            let notes: String = reach.notes.iter().flat_map(|note| ["; ", note]).collect();
            effects.push(Effect::tell(format!(
                "{}{notes}.",
                crate::render::findings::reach(&reach)
            )));
        }
        effects.extend(
            self.cx
                .source
                .live_mut()
                .and_then(|live| live.engine.sink.take_trouble())
                .map(Effect::complain),
        );
        if self.cx.source.client().is_some_and(Client::has_listed) {
            effects.extend(self.pending_location.take().map(Effect::Show));
        }
        if !self.is_starting() && self.unsent.is_some() {
            self.status.notice = None;
            effects.extend(self.unsent.take().map(Effect::Send));
        }
        let login = self
            .cx
            .source
            .client()
            .and_then(|client| client.login.clone());
        if login != self.login {
            self.set_overlay(None);
            effects.extend(login.as_deref().map(dialogs::login).map(Effect::open));
            self.login = login;
        }
        self.apply(effects);
        self.cx.are_tabs_working = self.tabs.iter().any(|tab| tab.is_working());
    }

    /// Brings everything that is drawn up to date.
    pub(super) fn update(&mut self) {
        if let Some(Outcome::Closed(effects)) = self
            .overlay
            .as_mut()
            .map(|overlay| overlay.update(&self.cx))
        {
            self.set_overlay(None);
            self.apply(effects);
        }
        self.cx
            .analysis
            .update(&self.cx.source, self.cx.setup.pricing);
        let effects = self.tabs[self.current].update(&self.cx);
        self.apply(effects);
    }

    /// When the screen changes by itself: only while something is under way.
    pub(super) fn next_tick(&self) -> Option<Time> {
        if self.tab_state().is_busy {
            return Some(clock::now());
        }
        self.cx.is_busy().then(|| clock::now().after(TICK))
    }
}
