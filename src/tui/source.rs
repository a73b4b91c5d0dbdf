//! Where the dashboard's events come from: a live server or a recording. Every view reads either the same way.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::work::{Work, take_events};
use crate::app::engine::Engine;
use crate::app::locate::server::Server;
use crate::app::player::Player;
use crate::app::view::model_view;
use crate::app::watch::{Noticed, Watcher, saved_at};
use crate::app::work::probe;
use crate::app::work::rerun::{self, EditLoop, HeldBack, Pin, RerunEvent};
use crate::audit::probing::Evidence;
use crate::client::Client;
use crate::compare::answer::Rules;
use crate::event::{Origin, Time};
use crate::hosts::ModelView;
use crate::os::clock;
use crate::recording::log::Log;
use crate::recording::reader::RecordingError;
use crate::secrets::Secrets;
use crate::session::{Call, CallId, Session};
use crate::suite::write::Callers;
use crate::transport::restarts::Restarts;

/// A recording is read in slices this long, with keys served between them.
const SLICE: Duration = Duration::from_millis(8);
/// Playing shows each event for a moment, and skips the time in which nothing happened.
const PLAYED_GAP: (Duration, Duration) = (Duration::from_millis(30), Duration::from_secs(1));

pub(super) enum Source {
    Nothing(Box<Session>),
    Live(Box<Live>),
    Recording(Box<Playback>),
}

pub(super) struct Live {
    pub engine: Engine,
    pub watcher: Option<Watcher>,
    pub watched: Vec<std::path::PathBuf>,
    pub edit_loop: EditLoop,
    /// Who calls, from each of these connections on.
    pub callers: Callers,
    /// The project's rules for comparing answers.
    pub rules: Rules,
    /// While the calls of a save are being run again.
    rerunning: Option<Work<RerunEvent>>,
    replaying: Option<Work<RerunEvent>>,
    /// How far the probes have got, and with the last event what they have shown.
    probing: Option<Work<(probe::Reach, Option<Evidence>)>>,
    pub reach: Option<probe::Reach>,
    pub evidence: std::sync::Arc<Evidence>,
    /// How many times a save has restarted the server.
    pub saves: usize,
    /// The revision that the user asked for.
    protocol: Option<crate::protocol::Revision>,
    /// The first connection since the last save or restart. The earlier ones ran code that may be gone.
    first_connection: usize,
    /// Under `--watch`, for a server that something else restarts.
    restarts: Option<Restarts>,
    /// The time of a save that the server's process is still older than.
    pub awaited_save: Option<Time>,
}

pub(super) struct Playback {
    pub player: Player,
    watcher: Option<Watcher>,
    pub is_reading: bool,
    /// When the next event is due, while playing.
    pub playing: Option<Time>,
}

pub(super) enum News {
    Events,
    Watched(Noticed),
    Damaged(RecordingError),
}

async fn noticed(watcher: &mut Option<Watcher>) -> Noticed {
    match watcher {
        Some(watcher) => watcher.next().await,
        None => std::future::pending().await,
    }
}

impl Live {
    pub(super) fn new(engine: Engine, watcher: Option<Watcher>) -> Self {
        let restarts = engine
            .server
            .foreign_url()
            .filter(|_| watcher.is_some())
            .cloned()
            .map(Restarts::watch);
        Self {
            restarts,
            callers: [(0, engine.server.caller.clone())].into(),
            awaited_save: None,
            protocol: engine.client().options.protocol.clone(),
            engine,
            watcher,
            watched: Vec::new(),
            edit_loop: EditLoop::default(),
            rules: Rules::default(),
            rerunning: None,
            replaying: None,
            probing: None,
            reach: None,
            saves: 0,
            evidence: Arc::default(),
            first_connection: 0,
        }
    }

    pub(crate) fn restart(&mut self) {
        if self.awaited_save.is_some() {
            self.restart_after_save();
            return;
        }
        self.forget_findings();
        self.engine.client_mut().restart();
    }

    /// Reconnects as another caller. The calls so far stay.
    pub(super) fn switch_to(&mut self, server: Server) {
        self.forget_findings();
        self.callers.insert(
            self.engine.session().connections.len(),
            server.caller.clone(),
        );
        self.engine.client_mut().restart_at(server.endpoint.clone());
        self.engine.server = server;
    }

    pub(crate) fn saved(&mut self, path: &Path) {
        if self.restarts.is_some() {
            self.awaited_save = Some(saved_at(path));
        } else {
            self.restart_after_save();
        }
    }

    async fn step(&mut self) -> News {
        let restarted = async {
            match self.restarts.as_mut().zip(self.awaited_save) {
                Some((restarts, save)) => restarts.ended_since(save).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            noticed = noticed(&mut self.watcher) => return News::Watched(noticed),

            () = restarted => self.restart_after_save(),
            () = self.engine.step() => {}
        }
        News::Events
    }

    fn restart_after_save(&mut self) {
        self.awaited_save = None;
        self.forget_findings();
        self.saves += 1;
        self.take_reruns();
        let (pins, rules, server) = (
            self.edit_loop.saved(self.engine.session()),
            self.rules.clone(),
            self.engine.handle(),
        );
        let client = self.engine.client_mut();
        client.options.awaits_reload = true;
        client.restart();
        self.rerunning = Some(Work::spawn(async move |events| {
            // The status line tells of a server that does not start.
            let _ = rerun::run(pins, rules, |_| {}, &server, &mut |event| {
                events.send(event);
            })
            .await;
        }));
    }

    pub(super) fn replay(&mut self, calls: Vec<Arc<Call>>, secrets: Secrets) {
        let (pins, rules, server) = (
            calls.into_iter().map(Pin::agreed).collect(),
            self.rules.clone(),
            self.engine.handle(),
        );
        self.replaying = Some(Work::spawn(async move |events| {
            let _ = rerun::run(
                pins,
                rules,
                |params| _ = secrets.restore(params),
                &server,
                &mut |event| events.send(event),
            )
            .await;
        }));
    }

    /// Gives why calls of the user's replay were not sent.
    pub(super) fn take_replayed(&mut self) -> Vec<String> {
        let mut unsent = Vec::new();
        for event in take_events(&mut self.replaying) {
            match event {
                RerunEvent::Sent { call, original } => self.edit_loop.note_replayed(call, original),
                RerunEvent::HeldBack(HeldBack::MayWrite { tool }) => {
                    unsent.push(format!("{tool} was not sent, as it may write"));
                }
                RerunEvent::HeldBack(HeldBack::Outdated { tool, problem }) => {
                    unsent.push(format!("{tool} was not sent: {problem}"));
                }
            }
        }
        unsent
    }

    fn take_reruns(&mut self) {
        for event in take_events(&mut self.rerunning) {
            self.edit_loop.fold(event);
        }
    }

    pub(super) fn probe(&mut self, plan: probe::Plan) {
        let server = self.engine.handle();
        self.reach = Some(probe::Reach::default());
        self.probing = Some(Work::spawn(async move |events| {
            let (evidence, reach) = probe::run(&plan, &server, &mut |reach| {
                events.send((reach.clone(), None));
            })
            .await;
            events.send((reach, Some(evidence)));
        }));
    }

    pub(super) fn is_probing(&self) -> bool {
        self.probing.is_some()
    }

    /// Whether the server has come up or failed to, and a save's calls have been run again.
    pub(super) fn is_settled(&self) -> bool {
        let client = self.engine.client();
        self.rerunning.is_none()
            && self.awaited_save.is_none()
            && (client.has_listed() || client.end().is_some())
    }

    fn forget_findings(&mut self) {
        self.first_connection = self.engine.client().session().connections.len();
        (self.evidence, self.reach) = Default::default();
        if self.probing.take().is_some() {
            // The probes may have left it in another era or at another place.
            let (endpoint, client) = (
                self.engine.server.endpoint.clone(),
                self.engine.client_mut(),
            );
            client.options.protocol.clone_from(&self.protocol);
            client.restart_at(endpoint);
        }
    }

    /// Takes in the events of reruns and probes. When probing ends, gives how far it got.
    pub(super) fn react(&mut self, are_tabs_working: bool) -> Option<probe::Reach> {
        self.engine.serve();
        self.take_reruns();
        let mut finished = None;
        for (reach, evidence) in take_events(&mut self.probing) {
            if let Some(evidence) = evidence {
                (self.evidence, finished) = (evidence.into(), Some(reach.clone()));
            }
            self.reach = Some(reach);
        }
        let client = self.engine.client();
        if let Some(watcher) = &mut self.watcher {
            let is_busy = self.probing.is_some()
                || !client.has_listed()
                || client.session().running().next().is_some();
            if (is_busy && client.end().is_none()) || are_tabs_working {
                watcher.begin_work();
            } else {
                watcher.end_work();
            }
        }

        finished
    }
}

impl Playback {
    /// The host of a proxy that is still running. One that was killed records no end, so a long silence counts as one.
    pub(super) fn live_host(&self) -> Option<&str> {
        let session = self.player.session();
        let is_recent =
            !self.is_reading && clock::now().since(session.now) < Duration::from_mins(10);
        session
            .connection()
            .filter(|it| it.closed.is_none() && is_recent)?
            .host
            .as_deref()
    }

    /// Goes forward until a call ends that fits. Stays where it is if there is none.
    pub(super) fn seek_call(&mut self, fits: impl Fn(&Call) -> bool) -> Option<CallId> {
        let (player, at_end) = (&mut self.player, |player: &Player| {
            player.position() == player.length()
        });
        let start = player.position();
        self.playing = None;
        if at_end(player) {
            player.seek(0);
        }
        while !at_end(player) {
            let running: Vec<CallId> = player.session().running().map(|call| call.id).collect();
            player.seek(player.position() + 1);
            let mut calls = running.into_iter().map(|id| &player.session().calls[id]);
            if let Some(call) = calls
                .find(|call| call.outcome().is_some() && call.origin != Origin::Own && fits(call))
            {
                return Some(call.id);
            }
        }
        player.seek(start);
        None
    }

    pub(super) fn open(path: &Path) -> Result<Self, RecordingError> {
        let (player, watcher) = (
            Player::open(path)?,
            Watcher::new(&[path.to_owned()], &[]).ok(),
        );
        Ok(Self {
            player,
            watcher,
            is_reading: true,
            playing: None,
        })
    }

    /// Plays on from where the view is; at the end, it stops.
    pub(super) fn play(&mut self) {
        self.playing = self
            .player
            .gap()
            .map(|gap| clock::now().after(gap.clamp(PLAYED_GAP.0, PLAYED_GAP.1)));
    }

    pub(super) fn read(&mut self, budget: Duration) -> Result<(), RecordingError> {
        let read = self.player.read_for(budget);
        self.is_reading = matches!(read, Ok(true));
        if read.is_err() {
            self.watcher = None;
        }
        read.map(drop)
    }

    async fn step(&mut self) -> News {
        tokio::select! {
            () = tokio::task::yield_now(), if self.is_reading => {
                if let Err(error) = self.read(SLICE) {
                    return News::Damaged(error);
                }
            }
            _ = noticed(&mut self.watcher) => self.is_reading = true,
            () = clock::until(self.playing) => {
                self.player.seek(self.player.position() + 1);
                self.play();
            }
        }
        News::Events
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Nothing(Box::default())
    }
}

impl Source {
    /// Waits until something happens. Cancelling it loses nothing.
    pub(super) async fn step(&mut self) -> News {
        match self {
            Self::Nothing(_) => std::future::pending().await,
            Self::Recording(playback) => playback.step().await,
            Self::Live(live) => live.step().await,
        }
    }

    pub(super) fn session(&self) -> &Session {
        match self {
            Self::Nothing(session) => session,
            Self::Live(live) => live.engine.client().session(),
            Self::Recording(playback) => playback.player.session(),
        }
    }

    pub(super) fn model_view(&self) -> ModelView {
        model_view(self.session(), self.live().map(|live| &live.engine.server))
    }

    pub(super) fn log(&self) -> Option<&Log> {
        match self {
            Self::Nothing(_) => None,
            Self::Live(live) => live.engine.sink.log.as_ref(),
            Self::Recording(playback) => Some(&playback.player.log),
        }
    }

    /// How many of the log's events have happened at the moment in view.
    pub(super) fn event_count(&self) -> usize {
        match self.playback() {
            Some(playback) => playback.player.position(),
            None => self.log().map_or(0, |log| log.rows().len()),
        }
    }

    /// The first connection whose faults and findings still count.
    pub(super) fn first_connection(&self) -> usize {
        self.live().map_or(0, |live| live.first_connection)
    }

    pub(super) fn now(&self) -> Time {
        if self.is_live() {
            clock::now()
        } else {
            self.session().now
        }
    }

    pub(super) fn is_live(&self) -> bool {
        self.live().is_some()
    }

    pub(super) fn live(&self) -> Option<&Live> {
        if let Self::Live(live) = self {
            Some(live)
        } else {
            None
        }
    }

    pub(super) fn live_mut(&mut self) -> Option<&mut Live> {
        if let Self::Live(live) = self {
            Some(live)
        } else {
            None
        }
    }

    pub(super) fn playback(&self) -> Option<&Playback> {
        if let Self::Recording(playback) = self {
            Some(playback)
        } else {
            None
        }
    }

    pub(super) fn playback_mut(&mut self) -> Option<&mut Playback> {
        if let Self::Recording(playback) = self {
            Some(playback)
        } else {
            None
        }
    }

    pub(super) fn client(&self) -> Option<&Client> {
        self.live().map(|live| live.engine.client())
    }

    pub(super) fn client_mut(&mut self) -> Option<&mut Client> {
        self.live_mut().map(|live| live.engine.client_mut())
    }

    /// HTTP has no connection to lose, so only the latest request tells.
    pub(super) fn is_unreachable(&self) -> bool {
        self.client().is_some_and(Client::is_ready)
            && self
                .session()
                .connection()
                .is_some_and(|it| it.is_unreachable)
    }

    /// Whether the server is starting or working on a call, so that a spinner turns.
    pub(super) fn is_busy(&self) -> bool {
        let Some(client) = self.client().filter(|client| client.login.is_none()) else {
            return false;
        };
        let is_asking = |call| {
            client
                .questions()
                .any(|question| question.call == Some(call))
        };
        client.awaited().is_some() || self.session().running().any(|call| !is_asking(call.id))
    }
}
