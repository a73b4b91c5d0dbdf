//! The actions that belong to no tab.

use crossterm::event::KeyEvent;
use serde_json::json;

use super::App;
use crate::hosts::Host;
use crate::protocol::{ListKind, Request};
use crate::tui::actions::Action;
use crate::tui::context::{Context, View};
use crate::tui::effect::{Effect, Effects, Location, TerminalRequest};
use crate::tui::keymap::Letters;
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::picker::Picker;
use crate::tui::overlays::{dialogs, find, save};
use crate::tui::source::Playback;
use crate::tui::tabs::{self, TabState};

fn offer_for_source(tab: &TabState, cx: &Context, offers: &mut Offers) {
    if cx.session().connection().is_some() {
        offers.add(&[Action::Save, Action::Info]);
    }
    if cx.source.playback().is_some() {
        offers.add(&[
            Action::Play,
            Action::Step,
            Action::StepBack,
            Action::Seek,
            Action::SeekBack,
            Action::NextCall,
            Action::NextFailure,
        ]);
    }
    let Some(client) = cx.source.client() else {
        return;
    };
    offers.add(&[Action::Refresh, Action::LogLevel, Action::Timeout]);
    if !cx.setup.callers.is_empty() {
        offers.add(&[Action::Caller]);
    }
    offers.add_with(Action::Restart, Hint::shown_if(client.end().is_some()));
    if !tab.in_question && (client.login.is_some() || client.questions().next().is_some()) {
        offers.add(&[Action::ShowQuestion]);
    }
    if !tab.in_form && cx.session().running().next().is_some() {
        offers.add(&[Action::Cancel]);
    }
    if cx
        .session()
        .server()
        .is_some_and(|server| !server.capabilities()["tasks"]["list"].is_null())
    {
        offers.add(&[Action::ListTasks]);
    }
    if cx.can_probe() {
        offers.add_with(Action::Probe, Hint::Hidden);
    }
}

fn travel(playback: &mut Playback, action: Action) {
    let (at, length) = (playback.player.position(), playback.player.length());
    let was_playing = playback.playing.take().is_some();
    playback.player.seek(match action {
        Action::Step => at + 1,
        Action::StepBack => at.saturating_sub(1),
        Action::Seek => at + length.div_ceil(10),
        Action::SeekBack => at.saturating_sub(length.div_ceil(10)),
        _ if at == length => 0,
        _ => at,
    });
    if action == Action::Play && !was_playing {
        playback.play();
    }
}

impl App {
    /// Every action that applies where the user is.
    pub(super) fn offers(&self) -> Offers {
        let (mut offers, tab) = (Offers::default(), self.tab_state());
        self.tabs[self.current].offer(&self.cx, &mut offers);
        offer_for_source(&tab, &self.cx, &mut offers);
        offers.add(&[
            Action::ForceQuit,
            Action::Quit,
            Action::Help,
            Action::Connect,
            Action::Theme,
            Action::Mouse,
            Action::Redraw,
            Action::Window,
        ]);
        if self.cx.has_listed_tools() {
            offers.add_with(Action::Find, Hint::Hidden);
        }
        offers.add_with(Action::Model, Hint::Hidden);
        offers.add_with(Action::Host, Hint::Hidden);
        offers.add_with(
            Action::Palette,
            Hint::shown_if(tab.letters == Letters::Commands),
        );
        if cfg!(unix) && tab.letters != Letters::Text {
            offers.add(&[Action::Suspend]);
        }
        for index in 0..tabs::ALL.len() {
            offers.add(&[Action::ShowTab(index)]);
        }
        offers
    }

    /// The tab has the first say.
    pub(super) fn perform(&mut self, action: Action, key: KeyEvent) {
        let effects = self.tabs[self.current]
            .perform(action, key, &self.cx)
            .or_else(|| self.effects_of(action));
        match effects {
            Some(effects) => self.apply(effects),
            None => self.change_own_state(action),
        }
    }

    fn effects_of(&self, action: Action) -> Option<Effects> {
        let cx = &self.cx;
        let effect = match action {
            Action::ShowQuestion => match &self.login {
                Some(address) => Effect::open(dialogs::login(address)),
                None if self.tabs[self.current].has(&Location::Question, cx) => {
                    Effect::Show(Location::Question)
                }
                None => {
                    let call = cx
                        .source
                        .client()?
                        .questions()
                        .next()?
                        .call
                        .map_or(Location::LatestCall, Location::Call);
                    return Some(vec![Effect::Show(call), Effect::Show(Location::Question)]);
                }
            },
            // With no running call in view, it is the one that the status line shows.
            Action::Cancel => Effect::Cancel(cx.session().running().last()?.id),
            Action::ListTasks => {
                return Some(vec![
                    Effect::Send(Request::new("tasks/list", json!({}))),
                    Effect::Show(Location::LatestCall),
                ]);
            }
            Action::Save => Effect::open(save::recording(None, cx)),
            Action::Caller => Effect::open(dialogs::caller(cx)),
            Action::Timeout => Effect::open(dialogs::timeout()),
            Action::Find => Effect::open(find::prompt()),
            Action::Window => Effect::open(dialogs::window()),
            Action::Probe => dialogs::probe(cx).map_or_else(Effect::complain, Effect::open),
            Action::LogLevel => Effect::open(dialogs::log_level()),
            Action::Connect => Effect::open(Picker::open(None, cx)),
            Action::Theme => Effect::open(dialogs::theme()),
            Action::Palette => Effect::open(dialogs::palette(&cx.keymap, &self.offers())),
            Action::Help => {
                let mut own = Offers::default();
                self.tabs[self.current].offer(cx, &mut own);
                Effect::open(dialogs::help(&cx.keymap, &own, &self.offers()))
            }
            Action::Mouse => Effect::Terminal(TerminalRequest::ToggleMouse),
            Action::Redraw => Effect::Terminal(TerminalRequest::Redraw),
            Action::Suspend => Effect::Terminal(TerminalRequest::Suspend),
            _ => return None,
        };
        Some(vec![effect])
    }

    fn change_own_state(&mut self, action: Action) {
        let cx = &mut self.cx;
        match action {
            Action::Quit | Action::ForceQuit => self.is_leaving = true,
            Action::ShowTab(index) => self.show_tab(index),
            Action::View => {
                cx.view = match cx.view {
                    View::Result => View::Model,
                    View::Model => View::Raw,
                    View::Raw => View::Result,
                };
            }
            Action::Model | Action::Host => {
                let pricing = &mut cx.setup.pricing;
                if action == Action::Model {
                    pricing.family = pricing.family.next();
                } else {
                    pricing.host = Host::after(pricing.host);
                }
                self.apply([Effect::tell(format!(
                    "Counting for {}.",
                    self.cx.pricing_label()
                ))]);
            }
            Action::Info => {
                self.status.seen_faults = cx.session().faults.len();
                self.apply(dialogs::server(&self.cx).map(Effect::open));
            }
            Action::Restart => {
                cx.seen_versions = cx.session().versions();
                if let Some(live) = cx.source.live_mut() {
                    live.restart();
                }
            }
            Action::Refresh => {
                if let Some(client) = cx.source.client_mut() {
                    for kind in ListKind::ALL {
                        client.refresh(kind);
                    }
                }
            }
            Action::NextCall | Action::NextFailure => {
                let found = cx.source.playback_mut().and_then(|it| {
                    it.seek_call(|call| action == Action::NextCall || call.has_failed())
                });
                self.apply([found
                    .map_or(Effect::tell("There is no further such call."), |call| {
                        Effect::Show(Location::Call(call))
                    })]);
            }
            Action::Play | Action::Step | Action::StepBack | Action::Seek | Action::SeekBack => {
                if let Some(playback) = cx.source.playback_mut() {
                    travel(playback, action);
                }
            }
            _ => {}
        }
    }
}
