//! Sees a command's connection through: progress, warnings, logins, time limits and Ctrl-C.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::{Context, questions};
use crate::app::live::server::LiveServer;
use crate::app::live::sink::EventSink;
use crate::app::locate::server::Server;
use crate::client::{Client, Options};
use crate::event::{Cause, Failure, Time};
use crate::llm::provider::Provider;
use crate::os::{clock, desktop};
use crate::protocol::Request;
use crate::render::{Doc, result, stderr};
use crate::session::Session;

/// Anything quicker needs no progress line.
const PROGRESS_AFTER: Duration = Duration::from_millis(250);
const PROGRESS_EVERY: Duration = Duration::from_millis(80);
pub(super) const STDERR_LINES: usize = 40;

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Runner<'a> {
    cx: &'a Context<'a>,
    pub live: LiveServer,
    /// `check` reports faults as findings instead.
    pub warns_of_faults: bool,
    /// The user asked for a login, so its address is opened without asking again.
    pub opens_login: bool,
    pub has_logged_in: bool,
    /// The command shows its own.
    pub hides_progress: bool,
    /// The model that may answer a server's sampling request, after a yes.
    pub sampler: Option<Provider>,
    faults_told: usize,
    deadline: Option<Time>,
}

impl<'a> Runner<'a> {
    pub(super) fn start(
        cx: &'a Context<'a>,
        server: Server,
        options: Options,
        sink: EventSink,
    ) -> Self {
        let deadline = options.max_time.map(|limit| clock::now().after(limit));
        let options = Options {
            awaits_reload: cx.is_rerun.get(),
            ..options
        };
        cx.watch_restarts_of(&server);
        let live = LiveServer::start(server, options, sink, &cx.setup.secrets);
        Self {
            cx,
            live,
            warns_of_faults: true,
            opens_login: false,
            has_logged_in: false,
            hides_progress: false,
            sampler: None,
            faults_told: 0,
            deadline,
        }
    }

    pub(super) fn session(&self) -> &Session {
        self.live.client().session()
    }

    /// Connects, does the work, and ends the server whatever came of it.
    pub(super) async fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outcome = match self.until(|client| Ok(client.has_listed())).await {
            Ok(()) => work(self).await,
            Err(error) => Err(error),
        };
        self.live.close().await;
        self.report();
        if let Some(connection) = self
            .session()
            .connection()
            .filter(|_| outcome.as_ref().is_err_and(anyhow::Error::is::<Failure>))
        {
            let mut doc = Doc::default();
            stderr::add(
                &mut doc,
                "the server's stderr",
                &connection.stderr.lines(),
                STDERR_LINES,
            );
            self.cx.console.tell(&doc);
        }
        outcome
    }

    /// Reads each resource, one after another.
    pub(super) async fn read_all(&mut self, addresses: BTreeSet<String>) -> Result<()> {
        for uri in addresses {
            let Ok(call) = self.live.client_mut().call(Request::read(&uri)) else {
                break;
            };
            self.until(|client| Ok(client.session().calls[call].outcome().is_some()))
                .await?;
        }
        Ok(())
    }

    /// Lets the server begin to exit while we print.
    pub(super) async fn let_go(&mut self) {
        self.live.client_mut().close();
        self.live.driver.transmit();
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
    }

    /// Runs the connection until `is_done` says so. It may also drive the client, and answer its questions.
    pub(super) async fn until(
        &mut self,
        mut is_done: impl FnMut(&mut Client) -> Result<bool, Failure>,
    ) -> Result<()> {
        self.until_live(|live| is_done(live.client_mut())).await
    }

    pub(super) async fn until_live(
        &mut self,
        mut is_done: impl FnMut(&mut LiveServer) -> Result<bool, Failure>,
    ) -> Result<()> {
        let mut next_progress = (super::output::wants_progress() && !self.hides_progress)
            .then(|| clock::now().after(PROGRESS_AFTER));
        loop {
            self.report();
            if is_done(&mut self.live)? {
                self.cx.console.clear_progress();
                return Ok(());
            }
            if let Some(end) = self.live.client().end() {
                return Err(end.clone().into());
            }
            if next_progress.is_some_and(|time| time <= clock::now()) {
                self.show_progress();
                next_progress = Some(clock::now().after(PROGRESS_EVERY));
            }
            let (stop, deadline) = (self.cx.stop.clone(), self.deadline);
            let why = tokio::select! {
                biased;
                () = stop.wait() => Failure::by_user(),
                () = clock::until(deadline) => Failure::new(Cause::TimedOut, "the command took longer than --max-time"),
                turn = self.turn(next_progress) => { turn?; continue }
            };
            self.give_up(&why);
            return Err(why.into());
        }
    }

    async fn turn(&mut self, wake: Option<Time>) -> Result<(), Failure> {
        self.live.flush();
        let question = self.live.client().questions().next().cloned();
        if let Some(address) = self.live.client().login.clone() {
            self.has_logged_in = true;
            self.log_in(&address).await;
        } else if let Some(question) = question {
            if let Some(provider) = &self.sampler
                && questions::sample(self.cx, &mut self.live, &question, provider).await?
            {
                return Ok(());
            }
            // A call is under way, so an answer that cannot be made is no mere refusal.
            let answered = questions::answer(self.cx, &mut self.live, &question).await;
            answered.map_err(|error| Failure::new(Cause::Unusable, format!("{error:#}")))?;
        } else {
            tokio::select! {
                biased;
                () = self.live.step() => {}
                () = clock::until(wake) => {}
            }
        }
        Ok(())
    }

    fn give_up(&mut self, why: &Failure) {
        for call in self
            .session()
            .running()
            .map(|call| call.id)
            .collect::<Vec<_>>()
        {
            self.live.client_mut().abandon(call, why.clone());
        }
    }

    fn report(&mut self) {
        if let Some(trouble) = self.live.sink.take_trouble() {
            self.cx.console.warn(trouble);
            self.cx.is_recording_lost.set(self.live.sink.has_failed());
        }
        for sighting in self
            .session()
            .faults
            .iter()
            .skip(self.faults_told)
            .filter(|_| self.warns_of_faults)
        {
            self.cx.console.warn(format!(
                "{}\n  fix: {}",
                sighting.fault,
                sighting.fault.fix()
            ));
        }
        self.faults_told = self.session().faults.len();
    }

    fn show_progress(&self) {
        let running = self.session().running().next();
        let line = match (self.live.client().awaited(), running) {
            (Some(awaited), _) => format!("waiting for {awaited}"),
            (None, Some(call)) => format!(
                "{}  {}",
                call.request.subject(),
                result::activity(call, clock::now())
            ),
            (None, None) if self.sampler.is_some() && self.live.client().has_listed() => {
                "waiting for the model".into()
            }
            (None, None) => "listing".into(),
        };
        self.cx.console.progress(&line);
    }

    async fn log_in(&mut self, address: &str) {
        let console = &self.cx.console;
        let browse = || {
            desktop::browse(address)
                .unwrap_or_else(|error| console.warn(format!("cannot open a browser: {error}")));
        };
        console.note("The server needs a login. Visit:");
        console.tell_verbatim(address);
        if self.opens_login {
            browse();
        }
        let mut can_paste = true;
        while self.live.client().login.as_deref() == Some(address) {
            let login = async {
                while self.live.client().login.as_deref() == Some(address) {
                    self.live.step().await;
                }
            };
            let prompt = if self.opens_login {
                "If the browser is on another machine, paste the address that it ends on: "
            } else {
                "Press Enter to open it, or paste the address that it ends on: "
            };
            let line = tokio::select! {
                () = login => return console.tell_verbatim(""),
                line = desktop::ask(prompt), if can_paste => line,
            };
            match line.as_deref().map(str::trim) {
                Ok("") => browse(),
                Ok(pasted) if !pasted.contains("state=") => {
                    console.error("that address has no state in it; paste the whole of it");
                }
                Ok(pasted) => {
                    self.live.client_mut().paste_redirect(pasted);
                    can_paste = false;
                }
                Err(_) => can_paste = false,
            }
        }
    }
}
