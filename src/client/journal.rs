//! Stamps what happens as events, folds them into the session, and holds them for whoever keeps them.

use crate::event::{ConnectionId, Event, Note, Origin, Peer, Time, What};
use crate::secrets::Secrets;

use crate::session::{Seen, Session};

pub struct Journal {
    pub session: Session,
    pub secrets: Secrets,
    connection: ConnectionId,
    count: u64,
    fresh: Vec<(Event, Vec<Seen>)>,
}

impl Journal {
    /// Its connections are numbered on from `first_id`.
    pub fn new(secrets: Secrets, first_id: ConnectionId) -> Self {
        Self {
            session: Session::default(),
            secrets,
            connection: first_id.wrapping_sub(1),
            count: 0,
            fresh: Vec::new(),
        }
    }

    /// Begins a new connection, which the following events belong to.
    pub fn open(&mut self, at: Time, peer: Peer) {
        self.connection = self.connection.wrapping_add(1);
        self.add(at, Origin::Own, None, Note::Opened(peer).into());
    }

    pub fn add(&mut self, at: Time, origin: Origin, call: Option<u32>, what: What) -> Vec<Seen> {
        let mut event = Event {
            seq: self.count,
            at,
            connection: self.connection,
            origin,
            call,
            what,
        };
        // Frames stay as they crossed until they reach a disk. Our own notes never hold a credential at all.
        if matches!(event.what, What::Note(_)) {
            event = self.secrets.event(&event);
            tracing::debug!(note = ?event.what);
        }
        self.count += 1;
        let seen = self.session.apply(&event);
        self.fresh.push((event, seen.clone()));
        seen
    }

    /// The events since the last time.
    pub fn take(&mut self) -> Vec<(Event, Vec<Seen>)> {
        std::mem::take(&mut self.fresh)
    }
}
