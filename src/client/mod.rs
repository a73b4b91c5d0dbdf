//! Our own MCP client, over raw frames.
//!
//! [`Client`] is a core without I/O or a clock. It is told what arrived ([`Client::handle`]) and what time it is
//! ([`Client::handle_timeout`]), and says what to send ([`Client::poll_transmit`]) and when to wake it
//! ([`Client::poll_timeout`]). [`Driver`] does that with a real link.
//!
//! The core holds no protocol state of its own beyond timers. Each frame is folded into the [`Session`], and the core
//! does whatever the session then calls for.

mod calls;
mod driver;
mod handshake;
mod journal;
mod lists;
mod options;
mod questions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use serde_json::{Map, Value, json};

pub use self::calls::NotSent;
pub use self::driver::{Driver, random_id};
pub use self::journal::Journal;
pub use self::options::{Capabilities, Options, timeout};
pub use self::questions::Refusal;
use crate::event::{Cause, Failure, Note, Origin, Time, What};
use crate::protocol::json::{Spellings, object};
use crate::protocol::{
    CALL_TOOL, DISCOVER, Era, Id, ListKind, Message, PerKind, Revision, frame, headers, meta,
};
use crate::session::{CallId, Connection, QuestionId, Seen, Session};
use crate::transport::{Endpoint, Incoming};

/// How long a server gets to leave by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(500);
/// Shorter on a restart, because someone is waiting for the new one.
const RESTART_GRACE: Duration = Duration::from_millis(30);

/// What the client wants done with its link.
#[derive(Debug)]
pub enum Transmit {
    Open(Endpoint),
    Frame {
        bytes: bytes::Bytes,
        headers: Vec<(String, String)>,
    },
    /// Send the frames that follow to the process with this index.
    Turn(usize),
    /// Close this request's own stream, if it has one.
    Abort(Id),
    /// Finish a login with the address that the browser was sent to.
    Redirect(String),
    /// A process gets this long to leave by itself.
    Close(Duration),
}

pub struct Client {
    endpoint: Endpoint,
    pub options: Options,
    pub journal: Journal,
    now: Time,
    transmits: VecDeque<Transmit>,
    phase: Phase,
    detection: handshake::Detection,
    last_id: u64,
    /// Requests that wait for an answer, and when we stop waiting.
    waits: HashMap<Id, Wait>,
    runs: HashMap<CallId, calls::Run>,
    lists: PerKind<lists::Work>,
    listening: lists::Listening,
    /// Answers that wait for the other questions of their round.
    held: HashMap<QuestionId, Value>,
    /// The address where the user must log in, while they must.
    pub login: Option<String>,
    subscriptions: BTreeSet<String>,
    pub spellings: Spellings,
    /// With replicas, each request of a call, with the index of the process that it went to.
    pub turns: Vec<(CallId, usize)>,
    /// The server's notifications with their calls, while someone wants them.
    pub overheard: Option<Vec<(Option<CallId>, Message)>>,
}

#[derive(Debug)]
enum Phase {
    Opening(handshake::Handshake),
    Ready,
    /// The link is closing, and another follows.
    Reopening,
    /// The link is closing, for this reason.
    Ending(Failure),
    Closed,
}

struct Wait {
    call: Option<CallId>,
    deadline: Option<Time>,
}

impl Client {
    /// Its first transmit opens the link.
    pub fn new(endpoint: Endpoint, options: Options, journal: Journal, now: Time) -> Self {
        let mut client = Self {
            endpoint,
            options,
            journal,
            now,
            transmits: VecDeque::new(),
            phase: Phase::Closed,
            detection: handshake::Detection::default(),
            last_id: 0,
            waits: HashMap::new(),
            runs: HashMap::new(),
            lists: PerKind::default(),
            listening: lists::Listening::default(),
            held: HashMap::new(),
            login: None,
            subscriptions: BTreeSet::new(),
            spellings: Spellings::default(),
            turns: Vec::new(),
            overheard: None,
        };
        client.connect();
        client
    }

    pub fn session(&self) -> &Session {
        &self.journal.session
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready)
    }

    /// Why the connection is over, once it is.
    pub fn end(&self) -> Option<&Failure> {
        self.session()
            .connection()?
            .closed
            .as_ref()
            .filter(|_| matches!(self.phase, Phase::Closed))
    }

    /// What the handshake is waiting for.
    pub fn awaited(&self) -> Option<&'static str> {
        match &self.phase {
            Phase::Opening(handshake) => Some(handshake.awaited()),
            Phase::Reopening => Some("the old server to end"),
            _ => None,
        }
    }

    /// Starts anew at another endpoint of the same server, and keeps the session's history.
    pub fn restart_at(&mut self, endpoint: Endpoint) {
        self.endpoint = endpoint;
        self.restart();
    }

    /// Whether a request that is no call still waits for its answer. A stream of notifications does not count.
    pub fn is_waiting(&self) -> bool {
        self.waits
            .values()
            .any(|wait| wait.call.is_none() && wait.deadline.is_some())
    }

    pub fn restart(&mut self) {
        self.detection.restart();
        self.reopen();
    }

    /// Offers these capabilities from now on; true if the server is ready for a call under them.
    pub fn declare(&mut self, capabilities: Capabilities) -> bool {
        // A legacy server hears them only in the handshake.
        let needs_handshake = !self.is_modern()
            && capabilities.declared(Era::Legacy)
                != self.options.capabilities.declared(Era::Legacy);
        self.options.capabilities = capabilities;
        if needs_handshake && self.end().is_none() {
            self.restart();
        }
        self.has_listed()
    }

    /// Begins to close; step until [`Client::end`] says that it is done.
    pub fn close(&mut self) {
        self.close_because(crate::transport::quit());
    }

    pub fn close_because(&mut self, why: Failure) {
        self.stop_listening();
        self.finish(why, GRACE);
    }

    /// Closes as [`Client::close`] does, and gives a process this long to leave by itself.
    pub fn close_within(&mut self, grace: Duration) {
        self.stop_listening();
        self.finish(crate::transport::quit(), grace);
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn notify(&mut self, method: &str) {
        self.transmit(None, &frame::notification(method, json!({})));
    }

    pub fn paste_redirect(&mut self, address: &str) {
        self.transmits
            .push_back(Transmit::Redirect(address.to_owned()));
    }

    /// A command happens at the time that was last set or handed in.
    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front()
    }

    fn has_link(&self) -> bool {
        !matches!(self.phase, Phase::Closed)
    }

    fn connect(&mut self) {
        self.transmits
            .push_back(Transmit::Open(self.endpoint.clone()));
        self.journal.open(self.now, self.endpoint.peer());
        self.want_lists();
        self.begin_handshake();
    }

    fn reopen(&mut self) {
        if self.has_link() {
            self.transmits.push_back(Transmit::Close(RESTART_GRACE));
            self.phase = Phase::Reopening;
        } else {
            self.connect();
        }
    }

    fn finish(&mut self, why: Failure, grace: Duration) {
        if !matches!(self.phase, Phase::Ending(_) | Phase::Closed) {
            self.transmits.push_back(Transmit::Close(grace));
            self.phase = Phase::Ending(why);
        }
    }

    fn connection(&self) -> Option<&Connection> {
        self.session().connection()
    }

    fn is_modern(&self) -> bool {
        self.connection().is_some_and(Connection::is_modern)
    }

    fn capabilities(&self) -> &Value {
        self.connection()
            .map_or(&Value::Null, Connection::capabilities)
    }

    fn emit(&mut self, call: Option<CallId>, what: What) -> Vec<Seen> {
        let origin = call
            .and_then(|call| self.runs.get(&call))
            .map_or(Origin::Own, |run| run.origin);
        self.journal
            .add(self.now, origin, call.map(|call| call as u32), what)
    }

    fn transmit(&mut self, call: Option<CallId>, message: &Value) {
        let bytes = bytes::Bytes::from(self.spellings.write(message));
        self.transmits.push_back(Transmit::Frame {
            bytes: bytes.clone(),
            headers: Vec::new(),
        });
        self.emit(call, What::Sent(bytes));
    }

    /// Sends a request in the era's envelope, and waits for it as long as the timeout allows.
    fn request(&mut self, call: Option<CallId>, method: &str, mut params: Value) -> Id {
        self.last_id += 1;
        let id = Id::of(&self.last_id.into());
        if let Some(call) = call.filter(|_| !self.options.replicas.is_empty()) {
            let replica = self.turns.len() % (1 + self.options.replicas.len());
            self.turns.push((call, replica));
            self.transmits.push_back(Transmit::Turn(replica));
        }
        let mut envelope = Map::new();
        if self.is_modern() && self.is_ready() || method == DISCOVER {
            envelope.insert(meta::VERSION.into(), Revision::MODERN.into());
            envelope.insert(meta::CLIENT_INFO.into(), options::identity());
            envelope.insert(
                meta::CLIENT_CAPABILITIES.into(),
                self.options.capabilities.declared(Era::Modern),
            );
            envelope.extend(
                self.options
                    .log_level
                    .clone()
                    .map(|level| (meta::LOG_LEVEL.into(), level.into())),
            );
        }
        if call.is_some() && !method.starts_with("tasks/") {
            envelope.insert("progressToken".into(), self.last_id.into());
        }
        envelope.extend(self.options.meta.clone());
        if let Some(members) = params.as_object_mut().filter(|_| !envelope.is_empty()) {
            envelope.extend(
                members
                    .get("_meta")
                    .and_then(Value::as_object)
                    .cloned()
                    .unwrap_or_default(),
            );
            members.insert("_meta".into(), envelope.into());
        }
        let tool = (method == CALL_TOOL)
            .then(|| {
                self.session()
                    .listing(ListKind::Tools)
                    .find(params["name"].as_str()?)
            })
            .flatten();
        let headers = if self.endpoint.is_streamable() {
            headers::for_request(method, &params, tool.map(AsRef::as_ref))
        } else {
            Vec::new()
        };
        let bytes = bytes::Bytes::from(self.spellings.write(&frame::request(&id, method, params)));
        self.transmits.push_back(Transmit::Frame {
            bytes: bytes.clone(),
            headers,
        });
        self.emit(call, What::Sent(bytes));
        self.waits.insert(
            id.clone(),
            Wait {
                call,
                deadline: Some(self.deadline(self.options.timeout)),
            },
        );
        id
    }

    /// Sends a request that may rightly stay unanswered for any time.
    fn request_patiently(&mut self, call: Option<CallId>, method: &str, params: Value) -> Id {
        let id = self.request(call, method, params);
        self.waits.insert(
            id.clone(),
            Wait {
                call,
                deadline: None,
            },
        );
        id
    }

    /// Stops waiting for a request, and tells the server as the era and transport require.
    fn withdraw(&mut self, id: &Id, reason: &str) {
        let Some(Wait { call, .. }) = self.waits.remove(id) else {
            return;
        };
        if !(self.is_modern() && self.endpoint.is_streamable()) {
            let params = object([("requestId", id.value()), ("reason", json!(reason))]);
            self.transmit(
                call,
                &frame::notification("notifications/cancelled", params),
            );
        }
        self.transmits.push_back(Transmit::Abort(id.clone()));
    }

    pub fn handle(&mut self, now: Time, incoming: Incoming) {
        self.now = now;
        match incoming {
            Incoming::Frame(bytes, stream) => {
                let call = stream.and_then(|id| self.waits.get(&id)?.call);
                if let Some(call) = call {
                    self.relist_if_mismatched(call, &bytes);
                }
                let messages = self.emit(call, What::Received(bytes.clone()));
                for seen in &messages {
                    self.handle_message(seen);
                }
                if messages.is_empty()
                    && let Some((id, why)) = frame::unreadable_answer(&bytes)
                {
                    self.handle_failure(
                        &id,
                        Failure::new(Cause::Unusable, format!("the answer is not JSON: {why}")),
                    );
                }
            }
            Incoming::Stderr { line, .. } => {
                let was_debugged = self.is_debugged();
                self.emit(None, What::Stderr(line));
                if self.is_debugged() != was_debugged {
                    self.extend_handshake();
                    self.reset_silence(None);
                }
            }
            Incoming::Http(exchange) => drop(self.emit(None, Note::Http(exchange).into())),
            Incoming::Fault(fault) => drop(self.emit(None, Note::Fault(fault).into())),
            Incoming::SessionEnded if self.is_ready() => {
                self.want_lists();
                self.open_new_session();
            }
            Incoming::SessionEnded => {}
            Incoming::Failed(id, failure) => self.handle_failure(&id, failure),
            Incoming::Login(address) => {
                self.login = address;
                self.extend_handshake();
                self.reset_silence(None);
            }
            Incoming::Closed(failure) => self.handle_closed(failure),
        }
    }

    fn handle_message(&mut self, seen: &Seen) {
        if let (Some(overheard), Message::Notification { .. }) =
            (&mut self.overheard, &seen.message)
        {
            overheard.push((seen.call, seen.message.clone()));
        }
        match (&seen.message, &seen.request) {
            (
                Message::Response {
                    id: Some(id),
                    answer,
                },
                Some(request),
            ) if self.waits.remove(id).is_some() => match seen.call {
                Some(call) => self.handle_call_response(call, &request.method),
                None if matches!(self.phase, Phase::Opening(_))
                    && self.handle_greeting(id, answer) => {}
                None => self.handle_list_response(id, answer),
            },
            (Message::Response { id: None, .. }, _) => {
                if let Some(call) = seen.call {
                    self.advance(call);
                }
            }
            (Message::Response { .. }, _) => {}
            (Message::Request { .. }, _) => self.handle_questions(),
            (Message::Notification { method, .. }, _) => match seen.call {
                Some(_) if method == "notifications/message" => {}
                Some(call)
                    if method == "notifications/progress"
                        || method == "notifications/cancelled" =>
                {
                    self.reset_silence(Some(call));
                }
                Some(call) => self.advance(call),
                None => self.handle_change(method, seen.message.params()),
            },
        }
    }

    fn handle_failure(&mut self, id: &Id, failure: Failure) {
        let Some(wait) = self.waits.remove(id) else {
            return;
        };
        if failure.cause == Cause::SessionExpired && self.may_repeat(id, wait.call) {
            return self.renew_session(id);
        }
        if let Some(call) = wait.call {
            self.handle_call_failure(call, id, failure);
        } else {
            self.lose(id, &failure);
            self.handle_handshake_failure(id, failure);
        }
    }

    /// A request that is no call will get no answer.
    fn lose(&mut self, id: &Id, failure: &Failure) {
        let note = Note::Lost {
            id: id.value(),
            failure: failure.clone(),
        };
        self.emit(None, note.into());
        self.handle_list_failure(id, failure);
    }

    fn handle_closed(&mut self, failure: Failure) {
        self.login = None;
        let (failure, reopens) = match std::mem::replace(&mut self.phase, Phase::Closed) {
            Phase::Reopening => (
                Failure::new(Cause::Quit, "the connection was restarted"),
                true,
            ),
            Phase::Ending(why) => (why, false),
            Phase::Opening(handshake) => self.after_failed_opening(&handshake, failure),
            Phase::Ready | Phase::Closed => (failure, false),
        };
        tracing::info!(cause = ?failure.cause, reopens, "the connection closed");
        self.emit(None, Note::Closed(failure).into());
        self.waits.clear();
        self.runs.clear();
        self.held.clear();
        (self.lists, self.listening) = Default::default();
        self.options.awaits_reload &= reopens;
        if reopens {
            self.connect();
        }
    }

    /// Time stands still while the user logs in, and for a call while the user answers its question.
    fn deadlines(&self) -> impl Iterator<Item = (&Id, Time)> {
        let runs = |wait: &Wait| wait.call.is_none_or(|call| !self.is_asking(call));
        self.waits
            .iter()
            .filter(move |(_, wait)| runs(wait))
            .filter_map(|(id, wait)| Some((id, wait.deadline?)))
    }

    /// When [`Client::handle_timeout`] is due.
    pub fn poll_timeout(&self) -> Option<Time> {
        match &self.phase {
            _ if self.login.is_some() => None,
            Phase::Opening(handshake) => Some(handshake.next_timer()),
            Phase::Ready => self
                .deadlines()
                .map(|(_, time)| time)
                .chain(self.call_timers())
                .chain(self.list_timers())
                .min(),
            _ => None,
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.now = now;
        if self.login.is_some() {
            return;
        }
        if !self.is_ready() {
            return self.handle_handshake_timer(now);
        }
        let silent: Vec<Id> = self
            .deadlines()
            .filter(|(_, time)| *time <= now)
            .map(|(id, _)| id.clone())
            .collect();
        for id in silent {
            let seconds = self.options.timeout.as_secs_f64();
            let method = self
                .connection()
                .and_then(|connection| connection.pending(&id))
                .map_or("", |it| &it.method);
            let failure = Failure::new(
                Cause::TimedOut,
                format!("{method} timed out after {seconds} s of silence; --timeout allows more"),
            );
            match self.waits.get(&id).map(|wait| wait.call) {
                Some(Some(call)) => self.abandon(call, failure),
                Some(None) => {
                    self.withdraw(&id, "timed out");
                    self.lose(&id, &failure);
                }
                None => {}
            }
        }
        self.handle_call_timers(now);
        self.send_due_lists(now);
    }

    pub fn is_debugged(&self) -> bool {
        self.connection()
            .is_some_and(|connection| connection.is_debugged)
    }

    /// When a wait that begins now ends. A server under a debugger may stand at a breakpoint for any time.
    fn deadline(&self, limit: Duration) -> Time {
        self.now.after(if self.is_debugged() {
            Duration::MAX
        } else {
            limit
        })
    }

    /// The running calls get the new timeout too, from now.
    pub fn set_timeout(&mut self, now: Time, timeout: Duration) {
        (self.now, self.options.timeout, self.options.connect_timeout) = (now, timeout, timeout);
        self.extend_handshake();
        self.reset_silence(None);
    }

    /// When a call times out if the server stays silent. None if it does not.
    pub fn deadline_of(&self, call: CallId) -> Option<Time> {
        let own = self
            .deadlines()
            .filter(|(id, _)| self.waits[*id].call == Some(call));
        own.map(|(_, time)| time)
            .min()
            .filter(|time| time.0 < i64::MAX)
    }

    /// Restarts the clock of silence for one call's requests, or for all.
    fn reset_silence(&mut self, call: Option<CallId>) {
        let deadline = self.deadline(self.options.timeout);
        for wait in self
            .waits
            .values_mut()
            .filter(|wait| call.is_none() || wait.call == call)
        {
            wait.deadline = wait.deadline.map(|_| deadline);
        }
    }
}
