//! The state folded from events. Every view, live or recorded, is computed from a [`Session`].

pub(crate) mod call;
pub(crate) mod catalog;
pub(crate) mod connection;
mod fold;
mod fold_call;
mod fold_types;
pub(crate) mod leads;
pub(crate) mod safety;
mod schemas;
pub(crate) mod tail;
pub(crate) mod takers;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

pub use call::{Call, CallId, Outcome, Question, QuestionId, Stage, Via};
pub use catalog::{Listing, ListingState};
pub use connection::{Connection, Pending};
pub use fold::log_line;
pub use schemas::Schemas;

use crate::event::{ConnectionId, Origin, Time};
use crate::protocol::{Entry, Fault, ListKind, Message, PerKind};

/// A server that invents a new fault in every message must not fill the memory.
const MAX_FAULTS: usize = 200;

#[derive(Clone, Default)]
pub struct Session {
    pub connections: Vec<Connection>,
    by_id: HashMap<ConnectionId, usize>,
    pub calls: Vec<Arc<Call>>,
    skips_calls: bool,
    schemas: schemas::Cache,

    /// By kind, then by name or address.
    last_calls: PerKind<HashMap<String, CallId>>,
    pub questions: Vec<Question>,
    /// Every question before this one is closed.
    first_open: usize,
    listings: PerKind<Listing>,
    /// Each fault once, in the order first seen.
    pub faults: Vec<Sighting>,
    /// The time of the last event.
    pub now: Time,
    /// Rises when a call ends, a listing changes or a fault is new: whenever a review could change.
    pub version: u64,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub fault: Fault,
    /// The method of the message that it was first seen in, where that is known.
    pub method: Option<String>,
    pub count: usize,
    pub connection: usize,
}

/// A message, with what the session knows about it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub message: Message,
    pub call: Option<CallId>,
    /// For a response, the request that it answers.
    pub request: Option<Pending>,
}

impl Session {
    /// One that pairs messages and keeps listings, but holds on to no call or answer.
    pub fn without_calls() -> Self {
        Self {
            skips_calls: true,
            ..Self::default()
        }
    }

    pub fn versions(&self) -> PerKind<u64> {
        PerKind::from_fn(|kind| self.listings[kind].version)
    }

    /// The newest connection.
    pub fn connection(&self) -> Option<&Connection> {
        self.connections.last()
    }

    /// The newest connection whose handshake succeeded.
    pub fn server(&self) -> Option<&Connection> {
        self.connections
            .iter()
            .rfind(|connection| connection.revision.is_some())
    }

    /// The newest connection that knows who the server is. That of a saved listing had no handshake.
    fn introduced(&self) -> Option<&Connection> {
        self.connections
            .iter()
            .rfind(|connection| !connection.greeting.is_null())
    }

    pub fn server_name(&self) -> &str {
        self.introduced().map_or("server", Connection::name)
    }

    pub fn instructions(&self) -> &str {
        self.introduced().map_or("", Connection::instructions)
    }

    pub fn listing(&self, kind: ListKind) -> &Listing {
        &self.listings[kind]
    }

    pub fn schemas(&self, entry: &Arc<Entry>) -> Arc<Schemas> {
        self.schemas.of(entry)
    }

    /// The calls that a person or a host made, without our housekeeping.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Arc<Call>> {
        self.calls.iter().filter(|call| call.origin != Origin::Own)
    }

    pub fn last_call(&self, kind: ListKind, subject: &str) -> Option<&Arc<Call>> {
        self.calls.get(*self.last_calls[kind].get(subject)?)
    }

    pub fn running(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.connection()
            .into_iter()
            .flat_map(|connection| &connection.running)
            .map(|id| &self.calls[*id])
    }

    /// The faults of this connection and the later ones.
    pub fn faults_since(&self, connection: usize) -> impl Iterator<Item = &Sighting> {
        self.faults
            .iter()
            .filter(move |sighting| sighting.connection >= connection)
    }

    /// What the server has asked and nobody has answered, oldest first.
    pub fn open_questions(&self) -> impl Iterator<Item = &Question> {
        self.questions[self.first_open..]
            .iter()
            .filter(|question| question.is_open)
    }

    fn report(&mut self, connection: usize, fault: Fault, method: Option<&str>) {
        let room = self.faults.len() < MAX_FAULTS;
        match self
            .faults
            .iter_mut()
            .find(|known| known.fault.is_same_as(&fault))
        {
            Some(known) => (known.count, known.connection) = (known.count + 1, connection),
            None if room => {
                self.faults.push(Sighting {
                    fault,
                    method: method.map(str::to_owned),
                    count: 1,
                    connection,
                });
                self.version += 1;
            }
            None => {}
        }
    }
}
