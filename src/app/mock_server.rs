//! Serves a mock on stdio or HTTP, and records what its client sends.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::keeper::Keeper;
use super::mock::Mock;
use crate::client::journal::Journal;
use crate::event::redact::Secrets;
use crate::event::{Origin, Peer, What};
use crate::session::Session;
use crate::transport::{DEFAULT_MAX_MESSAGE, serve};

#[derive(Clone)]
pub struct MockServer(Arc<Mutex<(Mock, Journal, Keeper)>>);

impl MockServer {
    /// `peer` is what a recording of it names as its server.
    pub fn new(mock: Mock, peer: Peer, keeper: Keeper, secrets: Secrets) -> Self {
        let mut journal = Journal::new(secrets);
        journal.session = Session::without_calls();
        journal.open(peer);
        Self(Arc::new(Mutex::new((mock, journal, keeper))))
    }

    fn answer(&self, frame: &Bytes) -> Option<Bytes> {
        let (mock, journal, keeper) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        journal.add(Origin::Host, None, What::Sent(frame.clone()));
        let answer = mock.answer(frame).map(Bytes::from);
        answer.clone().map(|answer| journal.add(Origin::Host, None, What::Received(answer)));
        keeper.keep(journal);
        answer
    }

    /// Serves on standard input and output until the client leaves.
    pub async fn serve_stdio(&self) -> anyhow::Result<()> {
        let mut frames = serve::stdin_frames(DEFAULT_MAX_MESSAGE);
        while let Some(frame) = frames.recv().await {
            if let Some(answer) = self.answer(&frame?) {
                serve::write_line(std::io::stdout(), &answer)?;
            }
        }
        Ok(())
    }

    pub fn router(&self) -> axum::Router {
        let server = self.clone();
        serve::answering(move |frame| server.answer(frame))
    }

    /// Waits until the recording is on disk; gives what went wrong with it.
    pub fn finish(&self) -> Option<String> {
        let (.., keeper) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        keeper.finish();
        keeper.take_trouble()
    }
}
