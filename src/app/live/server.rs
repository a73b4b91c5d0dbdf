//! A live connection, with the sink that keeps its events.

use std::sync::Arc;

use tokio::sync::Notify;

use super::sink::EventSink;
use crate::app::locate::server::Server;
use crate::client::{Client, Driver, Options};
use crate::event::Failure;
use crate::secrets::Secrets;

pub(crate) struct LiveServer {
    pub server: Server,
    pub driver: Driver,
    pub sink: EventSink,
    /// Work in the background, such as a model's turn, ends a `step` with this.
    pub wake: Arc<Notify>,
}

impl LiveServer {
    pub(crate) fn start(
        server: Server,
        options: Options,
        sink: EventSink,
        secrets: &Secrets,
    ) -> Self {
        Self {
            driver: Driver::start(server.endpoint.clone(), options, secrets.clone()),
            server,
            sink,
            wake: Arc::default(),
        }
    }

    pub(crate) fn client(&self) -> &Client {
        self.driver.client()
    }

    pub(crate) fn client_mut(&mut self) -> &mut Client {
        self.driver.client_mut()
    }

    /// Hands the sink the events since the last time.
    pub(crate) fn flush(&mut self) {
        self.sink.keep(&mut self.driver.client_mut().journal);
    }

    /// Waits until something happens. Cancelling it loses nothing.
    pub(crate) async fn step(&mut self) {
        self.flush();
        self.sink.room().await;
        tokio::select! {
            biased;
            () = self.driver.step() => {}
            () = self.wake.notified() => {}
        }
        self.flush();
    }

    /// Waits until every listing that was asked for has come. Fails if the connection ends first.
    pub(crate) async fn until_listed(&mut self) -> Result<(), Failure> {
        while !self.client().has_listed() {
            if let Some(end) = self.client().end() {
                return Err(end.clone());
            }
            self.step().await;
        }
        Ok(())
    }

    /// Ends the server, and waits until the recording is on disk.
    pub(crate) async fn close(&mut self) {
        self.client_mut().close();
        while self.client().end().is_none() {
            self.step().await;
        }
        self.flush();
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
}
