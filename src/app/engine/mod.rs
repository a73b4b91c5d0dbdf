//! The only code that drives a connection. Work reaches it through a [`Handle`], and waits there for what it needs.

pub mod answers;
mod handle;
mod policy;
pub(crate) mod sink;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use self::handle::Waiter;
pub(crate) use self::handle::{Handle, NotCalled, Sent};
pub(crate) use self::policy::{Answers, Writes};
use self::sink::EventSink;
use super::locate::server::Server;
use crate::client::{Client, Driver, Options};
use crate::event::{Cause, Failure, Time};
use crate::os::clock;
use crate::secrets::Secrets;
use crate::session::Session;

pub(crate) struct Engine {
    pub server: Server,
    pub sink: EventSink,
    /// When `--max-time` ends all work.
    pub deadline: Option<Time>,
    driver: Driver,
    handle: Handle,
    arriving: mpsc::UnboundedReceiver<Waiter>,
    waiting: Vec<Waiter>,
    stopped: Option<Failure>,
}

/// An engine that drives itself, for work that has no front end to do that. Dropping it ends the server.
pub(crate) struct Spawned {
    pub handle: Handle,
    close: oneshot::Sender<()>,
    task: JoinHandle<Engine>,
}

pub(crate) fn out_of_time() -> Failure {
    Failure::new(Cause::TimedOut, "the command took longer than --max-time")
}

impl Engine {
    pub(crate) fn start(
        server: Server,
        options: Options,
        sink: EventSink,
        secrets: &Secrets,
    ) -> Self {
        let driver = Driver::start(server.endpoint.clone(), options, secrets.clone());
        Self::of(server, driver, sink)
    }

    pub(crate) fn of(server: Server, driver: Driver, sink: EventSink) -> Self {
        let (sender, arriving) = mpsc::unbounded_channel();
        Self {
            server,
            sink,
            deadline: None,
            driver,
            handle: Handle::new(sender),
            arriving,
            waiting: Vec::new(),
            stopped: None,
        }
    }

    pub(crate) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub(crate) fn client(&self) -> &Client {
        self.driver.client()
    }

    pub(crate) fn client_mut(&mut self) -> &mut Client {
        self.driver.client_mut()
    }

    pub(crate) fn session(&self) -> &Session {
        self.client().session()
    }

    /// Why no more work is done, once that is so.
    pub(crate) fn stopped(&self) -> Option<&Failure> {
        self.stopped.as_ref()
    }

    /// Gives up the running calls, and fails all work from now on.
    pub(crate) fn stop(&mut self, why: Failure) {
        for call in self
            .session()
            .running()
            .map(|call| call.id)
            .collect::<Vec<_>>()
        {
            self.client_mut().abandon(call, why.clone());
        }
        self.stopped = Some(why);
        self.serve();
    }

    /// Lets each waiter see the connection as it is now, and hands the sink the new events.
    pub(crate) fn serve(&mut self) {
        while let Ok(waiter) = self.arriving.try_recv() {
            self.waiting.push(waiter);
        }
        // One that is done may have done what another waits for.
        let mut before = usize::MAX;
        while (1..before).contains(&self.waiting.len()) {
            before = self.waiting.len();
            let (client, stopped) = (self.driver.client_mut(), self.stopped.as_ref());
            self.waiting
                .retain_mut(|waiter| waiter(client, stopped).is_pending());
        }
        self.sink.keep(&mut self.driver.client_mut().journal);
    }

    /// Waits until something happens. Cancelling it loses nothing.
    pub(crate) async fn step(&mut self) {
        // A timer for a time that has passed still takes a tick, in which a quick server could answer.
        if self.stopped.is_none() && self.deadline.is_some_and(|time| time <= clock::now()) {
            self.stop(out_of_time());
            return self.serve();
        }
        self.serve();
        self.sink.room().await;
        tokio::select! {
            biased;
            () = clock::until(self.deadline), if self.stopped.is_none() => self.stop(out_of_time()),
            Some(waiter) = self.arriving.recv() => self.waiting.push(waiter),
            () = self.driver.step() => {}
        }
        self.serve();
    }

    /// Keeps the connection going until some work is done.
    pub(crate) async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = self.step() => {}
            }
        }
    }

    /// Lets the server begin to exit, so that it does so while the caller goes on.
    pub(crate) async fn let_go(&mut self) {
        self.client_mut().close();
        self.driver.transmit();
        // Other tasks carry the word to the process.
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
    }

    /// Ends the server, and waits until the recording is on disk.
    pub(crate) async fn close(&mut self) {
        self.serve();
        self.client_mut().close();
        self.stopped.get_or_insert_with(crate::transport::quit);
        while self.client().end().is_none() {
            self.step().await;
        }
        self.serve();
        if self.sink.recorder.is_none() {
            return;
        }
        // Redacting and writing may take a while, and other work on this thread must go on meanwhile.
        let mut sink = std::mem::take(&mut self.sink);
        let finishing = tokio::task::spawn_blocking(|| {
            sink.finish();
            sink
        });
        self.sink = finishing.await.unwrap_or_default();
    }

    pub(crate) fn spawn(mut self) -> Spawned {
        let (handle, (close, closing)) = (self.handle(), oneshot::channel());
        let task = tokio::spawn(async move {
            if self.drive(closing).await.is_ok() {
                self.close().await;
            }
            self
        });
        Spawned {
            handle,
            close,
            task,
        }
    }
}

impl Spawned {
    /// Ends the server in good order, and gives the engine back with its session.
    pub(crate) async fn close(self) -> Engine {
        let _ = self.close.send(());
        self.task
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}
