//! One process or HTTP connection: who the server is, and which requests are still out.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::tail::Tail;
use super::{CallId, QuestionId};
use crate::event::{Failure, Peer, Time};
use crate::protocol::{Era, Id, Json, Revision, meta};

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Connection {
    pub peer: Peer,
    pub opened: Time,
    /// When the handshake succeeded.
    pub greeted: Option<Time>,
    /// Known once the handshake has succeeded.
    pub revision: Option<Revision>,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Json,
    pub client_capabilities: Value,
    /// The name that the first request gave for the host on the other side of a proxy.
    pub host: Option<String>,
    /// Node.js has said that a debugger is attached.
    pub is_debugged: bool,
    pub closed: Option<Failure>,
    /// The latest request did not get through, although nothing has closed.
    pub is_unreachable: bool,
    pub stderr: Tail,
    pub running: BTreeSet<CallId>,
    /// Notifications and requests that the server sent, by method.
    pub used: BTreeSet<String>,
    /// Methods whose results lacked a member that 2026-07-28 requires, with that member.
    pub omissions: BTreeSet<(String, &'static str)>,
    pub(super) pending: HashMap<Id, Pending>,
    pub(super) answered: HashSet<Id>,
    pub(super) asked: HashMap<Id, (QuestionId, Pending)>,
    pub(super) numbered: HashMap<u32, CallId>,
    pub(super) by_progress_token: HashMap<Id, CallId>,
    pub(super) by_task: HashMap<String, CallId>,
    pub(super) last_ended: Option<CallId>,
    /// Each tool that was listed only after a call, with that call.
    pub(super) revealed: HashMap<String, CallId>,
    /// The calls whose next error does not end them, since the client will send them again.
    pub(super) retried: HashSet<CallId>,
    /// The client has settled on the legacy era, whatever a late answer to its probe says.
    pub(super) is_initialized: bool,
    pub(super) was_offered_legacy: bool,
    /// A request for tools was answered with an error.
    pub(super) has_failed_listing: bool,
    /// Something other than a message came after the handshake.
    pub(super) is_noisy: bool,
}

/// A request that has been sent.
#[derive(Clone, Debug)]
pub struct Pending {
    pub method: String,
    pub call: Option<CallId>,
    pub seq: u64,
    pub at: Time,
    pub(super) cursor: Option<Value>,
    /// It was cancelled or lost, so an answer may never come.
    pub(super) is_given_up: bool,
}

impl Connection {
    pub(super) fn new(peer: Peer, opened: Time) -> Self {
        Self {
            peer,
            opened,
            greeted: None,
            revision: None,
            greeting: Value::Null.into(),
            client_capabilities: Value::Null,
            host: None,
            is_debugged: false,
            closed: None,
            is_unreachable: false,
            stderr: Tail::default(),
            running: BTreeSet::new(),
            used: BTreeSet::new(),
            omissions: BTreeSet::new(),
            pending: HashMap::new(),
            answered: HashSet::new(),
            asked: HashMap::new(),
            numbered: HashMap::new(),
            by_progress_token: HashMap::new(),
            by_task: HashMap::new(),
            last_ended: None,
            revealed: HashMap::new(),
            retried: HashSet::new(),
            is_initialized: false,
            was_offered_legacy: false,
            has_failed_listing: false,
            is_noisy: false,
        }
    }

    /// From its opening to the end of its handshake. Zero until then.
    pub fn start_took(&self) -> std::time::Duration {
        self.greeted
            .map(|time| time.since(self.opened))
            .unwrap_or_default()
    }

    pub fn is_modern(&self) -> bool {
        self.revision
            .as_ref()
            .is_some_and(|revision| revision.era() == Era::Modern)
    }

    pub fn info(&self) -> &Value {
        let greeting = self.greeting.value();
        greeting["_meta"]
            .get(meta::SERVER_INFO)
            .unwrap_or(&greeting["serverInfo"])
    }

    pub fn name(&self) -> &str {
        self.info()["name"].as_str().unwrap_or("server")
    }

    pub fn version(&self) -> &str {
        self.info()["version"].as_str().unwrap_or_default()
    }

    pub fn capabilities(&self) -> &Value {
        &self.greeting.value()["capabilities"]
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.capabilities()[capability].is_null()
            || !self.capabilities()["extensions"][capability].is_null()
    }

    pub fn instructions(&self) -> &str {
        self.greeting.value()["instructions"]
            .as_str()
            .unwrap_or_default()
    }

    /// Whether a request that will have an answer has none yet.
    pub fn is_waiting(&self) -> bool {
        self.pending
            .values()
            .any(|request| !request.is_given_up && request.method != crate::protocol::LISTEN)
    }

    pub(super) fn give_up(&mut self, id: &Value) -> Option<&Pending> {
        let request = self.pending.get_mut(&Id::of(id))?;
        request.is_given_up = true;
        Some(request)
    }

    pub fn pending(&self, id: &Id) -> Option<&Pending> {
        self.pending.get(id)
    }
}
