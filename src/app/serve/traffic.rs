//! Records what clients and a server of our own, the mock or the demo, say to each other.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::app::engine::sink::EventSink;
use crate::client::Journal;
use crate::event::{Origin, Peer, What};
use crate::os::clock;
use crate::protocol::frame::Frame;
use crate::protocol::{DISCOVER, INITIALIZE, Message};
use crate::secrets::Secrets;
use crate::session::Session;
use crate::transport::serve;

#[derive(Clone)]
pub(crate) struct TrafficRecorder(Arc<Mutex<Records>>);

struct Records {
    peer: Peer,
    sink: EventSink,
    /// The newest client's. An earlier one lives on while replies to it are under way.
    journal: Arc<Mutex<Journal>>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(peer: Peer, secrets: Secrets) -> Arc<Mutex<Journal>> {
    let mut journal = Journal::new(secrets, crate::client::random_id());
    journal.session = Session::without_calls();
    journal.open(clock::now(), peer);
    Arc::new(Mutex::new(journal))
}

/// Requests of 2026-07-28 name no session, so another client shows only by a second handshake or an id that is in use.
fn is_from_another_client(session: &Session, frame: &Bytes) -> bool {
    let Some(connection) = session.connection() else {
        return false;
    };
    Frame::parse(frame)
        .messages
        .iter()
        .any(|message| match message {
            Message::Request { id, method, .. } => {
                let is_handshake = [DISCOVER, INITIALIZE].contains(&method.as_str());
                is_handshake && connection.revision.is_some() || connection.pending(id).is_some()
            }
            _ => false,
        })
}

impl TrafficRecorder {
    /// `peer` is what the recording names as its server.
    pub(crate) fn new(peer: Peer, sink: EventSink, secrets: Secrets) -> Self {
        Self(Arc::new(Mutex::new(Records {
            journal: open(peer.clone(), secrets),
            peer,
            sink,
        })))
    }

    /// Records a client's frame, and gives what records the replies to it. Opening a stream takes no frame.
    pub(crate) fn hear(&self, frame: &Bytes) -> impl Fn(Bytes) + Send + Sync + use<> {
        let journal = self.journal_for(frame);
        if !frame.is_empty() {
            self.add(&journal, What::Sent(frame.clone()));
        }
        let traffic = self.clone();
        move |reply| traffic.add(&journal, What::Received(reply))
    }

    fn journal_for(&self, frame: &Bytes) -> Arc<Mutex<Journal>> {
        let records = &mut *lock(&self.0);
        if is_from_another_client(&lock(&records.journal).session, frame) {
            let secrets = lock(&records.journal).secrets.clone();
            records.journal = open(records.peer.clone(), secrets);
        }
        records.journal.clone()
    }

    fn add(&self, journal: &Mutex<Journal>, what: What) {
        let (mut records, mut journal) = (lock(&self.0), lock(journal));
        journal.add(clock::now(), Origin::Host, None, what);
        records.sink.keep(&mut journal);
    }

    pub(crate) fn watching(&self, router: axum::Router) -> axum::Router {
        let traffic = self.clone();
        serve::tapped(router, move |frame| traffic.hear(frame))
    }

    /// Waits until the recording is on disk; gives what went wrong with it.
    pub(crate) fn finish(&self) -> Option<String> {
        let sink = &mut lock(&self.0).sink;
        sink.finish();
        sink.take_trouble()
    }
}
