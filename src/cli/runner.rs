//! Sees a command's connection through: progress, warnings, logins, time limits and Ctrl-C.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Context, questions};
use crate::app::engine::sink::EventSink;
use crate::app::engine::{Engine, Writes, out_of_time};
use crate::app::locate::server::Server;
use crate::app::view::model_view;
use crate::client::Options;
use crate::event::{Cause, Failure, Time};
use crate::hosts::ModelView;
use crate::llm::provider::Provider;
use crate::os::{clock, desktop};
use crate::protocol::Request;
use crate::render::{Doc, result, stderr};
use crate::session::{Call, Session};

/// Anything quicker needs no progress line.
const PROGRESS_AFTER: Duration = Duration::from_millis(250);
const PROGRESS_EVERY: Duration = Duration::from_millis(80);
pub(super) const STDERR_LINES: usize = 40;

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Runner<'a> {
    cx: &'a Context<'a>,
    pub engine: Engine,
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
        let mut engine = Engine::start(server, options, sink, &cx.setup.secrets);
        engine.deadline = deadline;
        Self {
            cx,
            engine,
            warns_of_faults: true,
            opens_login: false,
            has_logged_in: false,
            hides_progress: false,
            sampler: None,
            faults_told: 0,
        }
    }

    pub(super) fn session(&self) -> &Session {
        self.engine.session()
    }

    /// What a model sees of the server.
    pub(super) fn model_view(&self) -> ModelView {
        model_view(self.session(), Some(&self.engine.server))
    }

    /// Connects, does the work, and ends the server whatever came of it.
    pub(super) async fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let server = self.engine.handle();
        let outcome = match self.drive(server.listed()).await {
            Ok(()) => work(self).await,
            Err(error) => Err(error),
        };
        self.engine.close().await;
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
        let server = self.engine.handle();
        self.drive(async {
            for uri in addresses {
                if server.call(Request::read(&uri)).await.is_err() {
                    break;
                }
            }
            Ok::<_, Failure>(())
        })
        .await
    }

    /// Sends one request that the user has asked for, and follows it to its outcome.
    pub(super) async fn call(&mut self, request: Request) -> Result<Arc<Call>> {
        let (server, id) = (
            self.engine.handle().allowing(Writes::All),
            self.session().calls.len(),
        );
        let called = self.drive(server.call(request)).await;
        // A call that Ctrl-C or the deadline has ended has an outcome too.
        self.session()
            .calls
            .get(id)
            .filter(|call| call.outcome().is_some())
            .cloned()
            .map_or(called, Ok)
    }

    /// Does some work on the engine, and meanwhile all that the connection needs of the user.
    pub(super) async fn drive<T, E: Into<anyhow::Error>>(
        &mut self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let mut next_progress = (super::output::wants_progress() && !self.hides_progress)
            .then(|| clock::now().after(PROGRESS_AFTER));
        loop {
            self.report();
            if let Some(why) = self.engine.stopped() {
                return Err(why.clone().into());
            }
            if next_progress.is_some_and(|time| time <= clock::now()) {
                self.show_progress();
                next_progress = Some(clock::now().after(PROGRESS_EVERY));
            }
            let (stop, deadline) = (self.cx.stop.clone(), self.engine.deadline);
            tokio::select! {
                biased;
                () = stop.wait() => self.engine.stop(Failure::by_user()),
                // The engine cannot see to that while the user is being asked something.
                () = clock::until(deadline) => self.engine.stop(out_of_time()),
                done = &mut work => {
                    self.report();
                    self.cx.console.clear_progress();
                    return done.map_err(Into::into);
                }
                turn = self.turn(next_progress) => turn?,
            }
        }
    }

    async fn turn(&mut self, wake: Option<Time>) -> Result<(), Failure> {
        self.engine.serve();
        let question = self.engine.client().questions().next().cloned();
        if let Some(address) = self.engine.client().login.clone() {
            self.has_logged_in = true;
            self.log_in(&address).await;
        } else if let Some(question) = question {
            if let Some(provider) = &self.sampler
                && questions::sample(self.cx, &mut self.engine, &question, provider).await?
            {
                return Ok(());
            }
            // A call is under way, so an answer that cannot be made is no mere refusal.
            let answered = questions::answer(self.cx, &mut self.engine, &question).await;
            answered.map_err(|error| Failure::new(Cause::Unusable, format!("{error:#}")))?;
        } else {
            tokio::select! {
                biased;
                () = self.engine.step() => {}
                () = clock::until(wake) => {}
            }
        }
        Ok(())
    }

    fn report(&mut self) {
        if let Some(trouble) = self.engine.sink.take_trouble() {
            self.cx.console.warn(trouble);
            self.cx.is_recording_lost.set(self.engine.sink.has_failed());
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
        let line = match (self.engine.client().awaited(), running) {
            (Some(awaited), _) => format!("waiting for {awaited}"),
            (None, Some(call)) => format!(
                "{}  {}",
                call.request.subject(),
                result::activity(call, clock::now())
            ),
            (None, None) if self.sampler.is_some() && self.engine.client().has_listed() => {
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
        while self.engine.client().login.as_deref() == Some(address) {
            let login = async {
                while self.engine.client().login.as_deref() == Some(address) {
                    self.engine.step().await;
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
                    self.engine.client_mut().paste_redirect(pasted);
                    can_paste = false;
                }
                Err(_) => can_paste = false,
            }
        }
    }
}
