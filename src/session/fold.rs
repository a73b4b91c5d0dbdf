//! Applies one event to the session. Calls are recognised from the frames alone, so proxied ones are too.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use super::call::Progress;
use super::catalog::Page;
use super::{Call, CallId, Connection, Outcome, Pending, Seen, Session, Stage, Via};
use crate::event::{Cause, Event, Failure, Note, Peer, Transport, What};
use crate::protocol::frame::{Frame, describe_error};
use crate::protocol::json::plain;
use crate::protocol::text::quotation;
use crate::protocol::{
    CALL_TOOL, DISCOVER, Fault, FaultKind, GET_PROMPT, INITIALIZE, Id, Json, LISTEN, ListKind,
    Message, READ_RESOURCE, Revision, code, meta,
};

/// Stderr is another pipe, so a line written just before an answer may be read just after it.
const STDERR_GRACE: Duration = Duration::from_millis(100);

pub(super) struct Fold<'a> {
    pub session: &'a mut Session,
    pub event: &'a Event,
    /// The event's connection.
    pub at: usize,
}

pub(super) fn is_call(method: &str) -> bool {
    matches!(method, CALL_TOOL | READ_RESOURCE | GET_PROMPT)
}

impl Session {
    /// Folds an event in; gives the messages that it held.
    pub fn apply(&mut self, event: &Event) -> Vec<Seen> {
        self.now = self.now.max(event.at);
        self.first_open += self.questions[self.first_open..]
            .iter()
            .take_while(|question| !question.is_open)
            .count();
        let at = *self
            .by_id
            .entry(event.connection)
            .or_insert(self.connections.len());
        if at == self.connections.len() {
            let unknown = Peer {
                transport: Transport::Unknown,
                command: Vec::new(),
                url: None,
            };
            self.connections.push(Connection::new(unknown, event.at));
        }
        let mut fold = Fold {
            session: self,
            event,
            at,
        };
        match &event.what {
            What::Sent(bytes) => {
                return Frame::parse(bytes)
                    .messages
                    .into_iter()
                    .map(|it| fold.sent(it))
                    .collect();
            }
            What::Received(bytes) => return fold.frame(bytes),
            What::Stderr(line) => fold.stderr(line),
            What::Note(note) => fold.note(note),
        }
        Vec::new()
    }
}

impl Fold<'_> {
    pub(super) fn connection(&mut self) -> &mut Connection {
        &mut self.session.connections[self.at]
    }

    pub(super) fn call(&mut self, id: CallId) -> &mut Call {
        let call = Arc::make_mut(&mut self.session.calls[id]);
        call.changes += 1;
        call
    }

    pub(super) fn fault(&mut self, kind: FaultKind, detail: impl Into<String>) {
        self.session.report(self.at, Fault::new(kind, detail), None);
    }

    fn pending(&self, method: &str, call: Option<CallId>, cursor: Option<Value>) -> Pending {
        Pending {
            method: method.to_owned(),
            call,
            seq: self.event.seq,
            at: self.event.at,
            cursor,
            is_given_up: false,
        }
    }

    /// The call that the event names, if it is known already.
    fn named_call(&mut self) -> Option<CallId> {
        let number = self.event.call?;
        self.connection().numbered.get(&number).copied()
    }

    /// The call that something untagged most likely belongs to.
    fn likely_call(&mut self, params: &Value) -> Option<CallId> {
        let task = params["_meta"][meta::RELATED_TASK]["taskId"].as_str();
        let by_task = task.and_then(|task| self.connection().by_task.get(task).copied());
        let running = &self.session.connections[self.at].running;
        let waiting = running
            .iter()
            .rfind(|id| self.session.calls[**id].stage == Stage::Waiting)
            .or(running.last())
            .copied();
        by_task.or(self.named_call()).or(waiting)
    }

    fn note(&mut self, note: &Note) {
        self.connection().is_unreachable = matches!(note, Note::Abandoned(failure) | Note::Lost { failure, .. } if failure.cause == Cause::Unreachable);
        match note {
            Note::Opened(peer) => self.connection().peer = peer.clone(),
            Note::Http(_) => {}
            Note::Fault(fault) => {
                let retried = self
                    .named_call()
                    .filter(|_| fault.kind == FaultKind::HeaderMismatch);
                self.connection().retried.extend(retried);
                self.session.report(self.at, fault.clone(), None);
            }
            Note::Abandoned(failure) => {
                if let Some(call) = self.named_call() {
                    self.end(call, Outcome::NoAnswer(failure.clone()));
                }
            }
            Note::Lost { id, failure } => {
                let pending = self.connection().give_up(id);
                match pending.map(|pending| (pending.call, ListKind::listed_by(&pending.method))) {
                    Some((Some(call), _)) => self.end(call, Outcome::NoAnswer(failure.clone())),
                    Some((None, Some(kind))) => {
                        self.session.listings[kind].give_up(&failure.message);
                    }
                    _ => {}
                }
            }
            Note::Closed(failure) => {
                self.connection().closed = Some(failure.clone());
                for call in self.connection().running.clone() {
                    self.end(call, Outcome::NoAnswer(failure.clone()));
                }
                for (question, _) in std::mem::take(&mut self.connection().asked).into_values() {
                    self.session.questions[question].is_open = false;
                }
                for kind in ListKind::ALL {
                    self.session.listings[kind].give_up(&failure.message);
                }
                self.session.version += 1;
            }
        }
    }

    fn stderr(&mut self, line: &Bytes) {
        self.connection().stderr.push(line.clone());
        if line.trim_ascii() == b"Debugger attached." {
            self.connection().is_debugged = true;
        } else if line.starts_with(b"Debugger ending on ") {
            self.connection().is_debugged = false;
        }
        let connection = &self.session.connections[self.at];
        let just_ended = |id: &CallId| {
            self.session.calls[*id]
                .ended
                .is_some_and(|ended| self.event.at.since(ended) < STDERR_GRACE)
        };
        let late = connection
            .last_ended
            .filter(|id| connection.running.is_empty() && just_ended(id));
        for call in connection
            .running
            .iter()
            .copied()
            .chain(late)
            .collect::<Vec<_>>()
        {
            self.call(call).stderr.push(line.clone());
        }
    }

    fn sent(&mut self, message: Message) -> Seen {
        let (mut call, mut request) = (None, None);
        match &message {
            Message::Request { id, method, .. } => {
                call = self.sent_request(id, method, message.params());
            }
            Message::Notification { method, .. } if method == "notifications/cancelled" => {
                call = self
                    .connection()
                    .give_up(&message.params()["requestId"])
                    .and_then(|it| it.call);
                if let Some(call) =
                    call.filter(|call| self.session.calls[*call].stage == Stage::Waiting)
                {
                    self.end(
                        call,
                        Outcome::NoAnswer(Failure::new(
                            Cause::Cancelled,
                            "the client cancelled the call",
                        )),
                    );
                }
            }
            Message::Notification { method, .. } => {
                self.connection().is_initialized |= method == "notifications/initialized";
            }
            Message::Response {
                id: Some(id),
                answer,
            } => {
                if let Some((question, pending)) = self.connection().asked.remove(id) {
                    let question = &mut self.session.questions[question];
                    (question.answer, question.is_open) = (answer.clone().ok(), false);
                    (call, request) = (question.call, Some(pending));
                    call.map(|call| self.call(call));
                }
            }
            Message::Response { .. } => {}
        }
        Seen {
            message,
            call,
            request,
        }
    }

    fn sent_request(&mut self, id: &Id, method: &str, params: &Value) -> Option<CallId> {
        self.connection().was_offered_legacy |= method == INITIALIZE;
        let capabilities = if method == INITIALIZE {
            params.get("capabilities")
        } else {
            params["_meta"].get(meta::CLIENT_CAPABILITIES)
        };
        if let Some(capabilities) =
            capabilities.filter(|it| **it != self.session.connections[self.at].client_capabilities)
        {
            self.connection().client_capabilities = capabilities.clone();
        }
        if self.event.origin == crate::event::Origin::Host && self.connection().host.is_none() {
            let info = params
                .get("clientInfo")
                .unwrap_or(&params["_meta"][meta::CLIENT_INFO]);
            self.connection().host = Some(info["name"].as_str().unwrap_or("a host").to_owned());
        }
        let is_call = self.event.call.is_some() || is_call(method);
        let known = if self.event.call.is_some() {
            self.named_call()
        } else {
            self.continued_call(method, params)
        };
        let call = known.or_else(|| {
            (is_call && !self.session.skips_calls).then(|| self.begin_call(method, params))
        });
        let cursor = params
            .get("cursor")
            .filter(|cursor| !cursor.is_null())
            .cloned();
        if let Some(call) = call {
            self.take_answers(call, method, params);
            if let Some(token) = params["_meta"].get("progressToken") {
                self.connection()
                    .by_progress_token
                    .insert(Id::of(token), call);
            }
        } else if let Some(kind) = ListKind::listed_by(method) {
            self.session.listings[kind].begin_page(cursor.as_ref());
        }
        let pending = self.pending(method, call, cursor);
        self.connection().pending.insert(id.clone(), pending);
        call
    }

    fn frame(&mut self, bytes: &Bytes) -> Vec<Seen> {
        let frame = Frame::parse(bytes);
        for Fault { kind, detail } in frame.faults {
            let connection = self.connection();
            connection.is_noisy |= kind == FaultKind::Noise
                && connection.greeted.is_some()
                && connection.peer.url.is_none();
            match kind {
                FaultKind::Batch
                    if self
                        .connection()
                        .revision
                        .as_ref()
                        .is_some_and(Revision::allows_batches) => {}
                FaultKind::Noise if self.connection().peer.url.is_some() => {
                    self.fault(FaultKind::Malformed, detail);
                }
                _ => self.fault(kind, detail),
            }
        }
        frame
            .messages
            .into_iter()
            .map(|message| self.received(message))
            .collect()
    }

    fn received(&mut self, message: Message) -> Seen {
        if let Some(method) = message
            .method()
            .filter(|method| !self.session.connections[self.at].used.contains(*method))
            && self.connection().used.len() < 100
        {
            self.connection().used.insert(method.to_owned());
        }
        if let Some(method) = message.method() {
            self.check_params(method, message.payload());
        }
        let (call, request) = match &message {
            Message::Response { id, answer } => {
                let request = self.response(id.as_ref(), answer);
                (request.as_ref().and_then(|request| request.call), request)
            }
            Message::Notification { method, .. } => {
                (self.notification(method, message.params()), None)
            }
            Message::Request { id, method, params } => {
                if self.connection().is_modern() {
                    self.fault(FaultKind::WrongEra, method);
                }
                let call = if method == "ping" {
                    None
                } else {
                    self.likely_call(message.params())
                };
                let params = params.clone().unwrap_or_else(|| Value::Null.into());
                let question = self.ask(call, Via::Response(id.clone()), method, params);
                let pending = self.pending(method, call, None);
                self.connection()
                    .asked
                    .insert(id.clone(), (question, pending));
                (call, None)
            }
        };
        Seen {
            message,
            call,
            request,
        }
    }

    fn notification(&mut self, method: &str, params: &Value) -> Option<CallId> {
        match method {
            "notifications/progress" => {
                let call = *self
                    .connection()
                    .by_progress_token
                    .get(&Id::of(&params["progressToken"]))?;
                let message = params["message"].as_str().map(str::to_owned);
                let progress = Progress {
                    done: params["progress"].as_f64()?,
                    total: params["total"].as_f64(),
                    message,
                };
                self.call(call).progress = Some(progress);
                Some(call)
            }
            "notifications/message" => {
                let call = self.likely_call(params)?;
                self.call(call).logs.push(log_line(params).into());
                Some(call)
            }
            "notifications/tasks" | "notifications/tasks/status" => {
                let call = *self.connection().by_task.get(params["taskId"].as_str()?)?;
                self.task_news(call, &params.clone().into());
                Some(call)
            }
            "notifications/cancelled" => {
                let (question, pending) = self
                    .connection()
                    .asked
                    .remove(&Id::of(&params["requestId"]))?;
                self.session.questions[question].is_open = false;
                pending.call
            }
            _ => {
                for kind in ListKind::changed_by(method) {
                    self.session.listings[kind].is_announced = true;
                }
                None
            }
        }
    }

    fn response(&mut self, id: Option<&Id>, answer: &Result<Json, Json>) -> Option<Pending> {
        // A server that could not read a request answers without an id. With one call waiting, it is that one.
        let is_unread = answer.as_ref().is_err_and(|error| {
            [code::PARSE_ERROR, code::INVALID_REQUEST]
                .iter()
                .any(|code| error.value()["code"] == *code)
        });
        let waiting: Vec<Id> = self
            .connection()
            .pending
            .iter()
            .filter(|(_, it)| id.is_none() && is_unread && it.call.is_some())
            .map(|(id, _)| id.clone())
            .collect();
        let id = id.or(waiting.first().filter(|_| waiting.len() == 1));
        let Some((id, request)) = id.and_then(|id| self.connection().pending.remove_entry(id))
        else {
            match (id, answer) {
                (Some(id), _) if self.connection().answered.contains(id) => {
                    self.fault(FaultKind::DuplicateResponse, format!("id {id}"));
                }
                (Some(id), _) => self.fault(FaultKind::StrayResponse, format!("id {id}")),
                (None, Ok(json) | Err(json)) => self.fault(
                    FaultKind::StrayResponse,
                    format!(
                        "no id, as in an answer to a notification, with {}",
                        quotation(json.text(), 120)
                    ),
                ),
            }
            return None;
        };
        self.connection().answered.insert(id);
        self.connection().has_failed_listing |=
            answer.is_err() && request.method == ListKind::Tools.method();
        let members = answer.as_ref().map(Json::members).unwrap_or_default();
        match (request.call, ListKind::listed_by(&request.method), answer) {
            (Some(call), ..) if self.session.calls[call].outcome().is_some() => {
                self.answered_late(call, &request.method, answer);
            }
            (Some(call), _, Err(_)) if self.session.connections[self.at].retried.remove(&call) => {}
            (Some(call), ..) => self.call_response(call, &request.method, answer, &members),
            (None, Some(kind), _) => self.page(kind, &request, answer),
            (None, None, Ok(result))
                if matches!(request.method.as_str(), INITIALIZE | DISCOVER) =>
            {
                self.greeted(&request.method, result);
            }
            (None, None, Err(error)) if !is_usual_refusal(&request.method, error) => {
                self.fault(
                    FaultKind::Refused,
                    format!(
                        "{} failed with {}",
                        request.method,
                        describe_error(error.value())
                    ),
                );
            }
            _ => {}
        }
        self.check_answer(&request.method, answer, &members);
        if answer.is_ok() && self.connection().is_modern() && request.method != INITIALIZE {
            let is_cacheable = ListKind::listed_by(&request.method).is_some()
                || matches!(request.method.as_str(), DISCOVER | READ_RESOURCE);
            let is_final = members
                .string("resultType")
                .is_none_or(|kind| kind == "complete");
            let required = ["resultType", "ttlMs", "cacheScope"]
                .into_iter()
                .take(if is_cacheable && is_final { 3 } else { 1 });
            let missing = required.filter(|member| members.get(member).is_none());
            self.connection()
                .omissions
                .extend(missing.map(|member| (request.method.clone(), member)));
        }
        Some(request)
    }

    fn greeted(&mut self, method: &str, result: &Json) {
        let revision = match (method, result.value()["protocolVersion"].as_str()) {
            (DISCOVER, _) if self.connection().is_initialized => None,
            (DISCOVER, _) => Revision::best_of(&result.value()["supportedVersions"])
                .filter(|best| *best == Revision::modern()),
            (_, Some(name)) if name != Revision::MODERN && Revision::known(name).is_some() => {
                Revision::known(name)
            }
            (_, name) => {
                self.fault(
                    FaultKind::UnknownRevision,
                    format!("initialize answered {}", name.unwrap_or("with none")),
                );
                Some(Revision::legacy())
            }
        };
        if revision.is_some() {
            self.connection().greeted = Some(self.event.at);
            (self.connection().revision, self.connection().greeting) = (revision, result.clone());
            self.session.version += 1;
        }
    }

    fn page(&mut self, kind: ListKind, request: &Pending, answer: &Result<Json, Json>) {
        let page = Page {
            cursor: request.cursor.clone(),
            count: 0,
            took: self.event.at.since(request.at),
        };
        // Not having the method at all is an empty list, unless the server declared that it has it.
        let is_absent = answer
            .as_ref()
            .is_err_and(|error| error.value()["code"] == code::METHOD_NOT_FOUND)
            && (kind == ListKind::Templates || !self.connection().declares(kind.capability()));
        let empty = Ok(serde_json::json!({ kind.member(): [] }).into());
        let source = (self.at, self.era());
        let listing = &mut self.session.listings[kind];
        let before = (listing.version, listing.entries.clone());
        for fault in listing.take_page(kind, page, if is_absent { &empty } else { answer }, source)
        {
            self.session.report(self.at, fault, Some(kind.method()));
        }
        if kind == ListKind::Tools
            && self.session.listing(kind).version != before.0
            && !before.1.is_empty()
        {
            self.note_revealed(&before.1);
        }
        self.session.version += 1;
    }

    fn note_revealed(&mut self, before: &[std::sync::Arc<crate::protocol::Entry>]) {
        let mut own = self
            .session
            .calls
            .iter()
            .rev()
            .take_while(|call| call.connection == self.at);
        let Some(call) = own.find(|call| call.is_tool()).map(|call| call.id) else {
            return;
        };
        let known: std::collections::HashSet<&str> =
            before.iter().map(|tool| tool.key.as_str()).collect();
        let new = self.session.listings[ListKind::Tools]
            .entries
            .iter()
            .filter(|tool| !known.contains(tool.key.as_str()));
        self.session.connections[self.at]
            .revealed
            .extend(new.map(|tool| (tool.key.clone(), call)));
    }
}

/// A server's log message as `level logger: data`.
pub fn log_line(params: &Value) -> String {
    let logger = params["logger"]
        .as_str()
        .map(|name| format!(" {name}"))
        .unwrap_or_default();
    format!(
        "{}{logger}: {}",
        params["level"].as_str().unwrap_or("log"),
        quotation(&plain(&params["data"]), 2000)
    )
}

/// The handshake tells of its own errors, a task may be over already, and a server that shuts down ends its
/// subscriptions with an error.
fn is_usual_refusal(method: &str, error: &Json) -> bool {
    matches!(method, INITIALIZE | DISCOVER)
        || method.starts_with("tasks/")
        || method == LISTEN && error.value()["code"] != code::METHOD_NOT_FOUND
}
