//! Streamable HTTP in both eras: a POST for each message, and for the legacy era a session and a standing GET.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::{Method, StatusCode};
use reqwest::Response;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::body::read_body;
use super::dial::{Dialler, Refusal};
use super::restarts::local_shutdown;
use super::web::{EVENT_STREAM, header, is_event_stream};
use super::{Incoming, Outbox, Outgoing, explain, over_limit, quit};
use crate::event::{Cause, Failure};
use crate::protocol::frame::Frame;
use crate::protocol::{DISCOVER, Fault, FaultKind, INITIALIZE, Id, LISTEN, Message, headers};

/// How long later messages wait behind a notification, so that the server gets them in order.
const IN_ORDER: Duration = Duration::from_secs(2);
const GOODBYE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

struct Streamable {
    dialler: Dialler,
    /// The headers of a legacy session: its id and its revision.
    session: Mutex<HashMap<&'static str, String>>,
}

/// How far an event stream has got.
#[derive(Default)]
struct Place {
    last_event: Option<String>,
    retry: Option<Duration>,
    is_answered: bool,
}

pub(super) async fn run(dialler: Dialler, mut outbox: Outbox) -> Failure {
    let http = Arc::new(Streamable {
        dialler,
        session: Mutex::default(),
    });
    let (mut tasks, mut streams) = (JoinSet::new(), HashMap::<Id, AbortHandle>::new());
    let (mut standing, mut cancellations) = (None::<AbortHandle>, JoinSet::new());
    while let Some(outgoing) = outbox.recv().await {
        while tasks
            .try_join_next()
            .or_else(|| cancellations.try_join_next())
            .is_some()
        {}
        streams.retain(|_, stream| !stream.is_finished());
        let (bytes, headers, http) = match outgoing {
            Outgoing::Frame { bytes, headers } => (bytes, headers, http.clone()),
            Outgoing::Abort(id) => {
                streams.remove(&id).inspect(tokio::task::AbortHandle::abort);
                continue;
            }
            Outgoing::Close(_) => break,
        };
        match Frame::parse(&bytes).messages.pop() {
            Some(Message::Request { id, method, .. }) => {
                if method == INITIALIZE {
                    http.edit_session(HashMap::clear);
                }
                let group = if method == "tasks/cancel" {
                    &mut cancellations
                } else {
                    &mut tasks
                };
                streams.insert(
                    id.clone(),
                    group.spawn(async move { http.request(&id, &method, bytes, headers).await }),
                );
            }
            message => {
                let sender = http.clone();
                let _ = timeout(
                    IN_ORDER,
                    tokio::spawn(async move { sender.notify(bytes, headers).await }),
                )
                .await;
                if message.as_ref().and_then(Message::method) == Some("notifications/initialized") {
                    standing
                        .replace(tasks.spawn(async move { http.listen().await }))
                        .inspect(AbortHandle::abort);
                }
            }
        }
    }
    tasks.shutdown().await;
    // A task would run on without us.
    let _ = timeout(GOODBYE, cancellations.join_all()).await;
    if http.has_session() {
        let _ = timeout(GOODBYE, http.send(Method::DELETE, Vec::new(), None)).await;
    }
    quit()
}

impl Streamable {
    fn edit_session<T>(&self, edit: impl FnOnce(&mut HashMap<&'static str, String>) -> T) -> T {
        edit(
            &mut self
                .session
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner),
        )
    }

    fn has_session(&self) -> bool {
        self.edit_session(|session| session.contains_key(headers::SESSION))
    }

    async fn send(
        &self,
        method: Method,
        mut headers: Vec<(String, String)>,
        body: Option<Bytes>,
    ) -> Result<Result<Response, Refusal>, Failure> {
        if !is_modern(&headers) {
            self.edit_session(|session| {
                headers.extend(
                    session
                        .iter()
                        .map(|(name, value)| ((*name).to_owned(), value.clone())),
                );
            });
        }
        self.dialler
            .send(method, &self.dialler.remote.url, &headers, body)
            .await
    }

    async fn post(
        &self,
        bytes: Bytes,
        mut headers: Vec<(String, String)>,
    ) -> Result<Result<Response, Refusal>, Failure> {
        headers.push(("Content-Type".into(), "application/json".into()));
        headers.push(("Accept".into(), format!("application/json, {EVENT_STREAM}")));
        self.send(Method::POST, headers, Some(bytes)).await
    }

    async fn get(&self, place: &Place) -> Result<Result<Response, Refusal>, Failure> {
        let resumed = place
            .last_event
            .clone()
            .map(|id| ("Last-Event-ID".to_owned(), id));
        self.send(
            Method::GET,
            resumed
                .into_iter()
                .chain([("Accept".into(), EVENT_STREAM.into())])
                .collect(),
            None,
        )
        .await
    }

    async fn broke_rule(&self, rule: String) {
        self.dialler
            .tell(Incoming::Fault(Fault::new(FaultKind::HttpRule, rule)))
            .await;
    }

    /// Sends a notification, or an answer to the server's request.
    async fn notify(&self, bytes: Bytes, headers: Vec<(String, String)>) {
        let status = match self.post(bytes, headers).await {
            Ok(Ok(response)) if response.status() != StatusCode::ACCEPTED => response.status(),
            // A server may turn a notification away, and a gateway's errors are not the server's.
            Ok(Err(refusal)) if refusal.status == StatusCode::INTERNAL_SERVER_ERROR => {
                refusal.status
            }
            _ => return,
        };
        self.broke_rule(format!(
            "a notification was answered with {status}, and must get 202 with no body"
        ))
        .await;
    }

    async fn request(&self, id: &Id, method: &str, bytes: Bytes, headers: Vec<(String, String)>) {
        if let Err(failure) = self.converse(id, method, bytes, headers).await {
            self.dialler
                .tell(Incoming::Failed(id.clone(), failure))
                .await;
        }
    }

    async fn converse(
        &self,
        id: &Id,
        method: &str,
        bytes: Bytes,
        headers: Vec<(String, String)>,
    ) -> Result<(), Failure> {
        let is_legacy = !is_modern(&headers);
        let had_session = is_legacy && self.has_session();
        let mut response = match self.post(bytes, headers).await? {
            Ok(response) => response,
            Err(Refusal {
                status: StatusCode::NOT_FOUND,
                ..
            }) if had_session => {
                return Err(Failure::new(
                    Cause::SessionExpired,
                    "HTTP 404: the server no longer knows the session",
                ));
            }
            Err(refusal)
                if refusal.failure.cause != Cause::Unauthorized
                    && Frame::parse(&refusal.body)
                        .messages
                        .iter()
                        .any(|it| it.answers(id)) =>
            {
                self.deliver(refusal.body, Some(id)).await;
                // The request has its answer; the handshake still wants to know the status.
                return Err(refusal.failure);
            }
            // A gateway may turn away this one method, in any way. Only `initialize` tells whether that is so.
            Err(refusal) if method == DISCOVER && refusal.status != StatusCode::UNAUTHORIZED => {
                return Err(Failure {
                    cause: Cause::Rejected,
                    ..refusal.failure
                });
            }
            Err(refusal) => return Err(refusal.failure),
        };
        if let Some(session) =
            header(&response, headers::SESSION).filter(|_| is_legacy && !had_session)
        {
            self.edit_session(|known| known.insert(headers::SESSION, session.to_owned()));
            if !session.bytes().all(|byte| byte.is_ascii_graphic()) {
                self.broke_rule("the session id must have only visible ASCII characters".into())
                    .await;
            }
        }
        if !is_event_stream(&response) {
            let (body, fits) = read_body(&mut response, self.dialler.max_message).await?;
            if !fits {
                return Err(over_limit(self.dialler.max_message));
            }
            let is_answered = !body.is_empty()
                && !explain::is_html(&body)
                && self.deliver(body.clone(), Some(id)).await;
            let kind = header(&response, "content-type").unwrap_or("missing");
            if is_answered && !kind.to_lowercase().starts_with("application/json") {
                self.broke_rule(format!("an answer's Content-Type is {kind}, and must be application/json or {EVENT_STREAM}")).await;
            }
            return if is_answered {
                Ok(())
            } else {
                Err(explain::not_an_answer(response.status(), &body))
            };
        }
        let mut place = Place::default();
        // The client gives up when its timeout runs out.
        loop {
            let end = if method == LISTEN {
                self.follow_until_shutdown(response, Some(id), &mut place)
                    .await
            } else {
                self.follow(response, Some(id), &mut place).await
            };
            if place.is_answered {
                return Ok(());
            }
            if !is_legacy || place.last_event.is_none() || end.cause == Cause::Limit {
                return Err(end);
            }
            sleep(place.retry.unwrap_or(RETRY).max(SHORTEST_RETRY)).await;
            response = self.get(&place).await?.map_err(|_| end)?;
        }
    }

    /// The legacy stream for what the server says unasked. A server need not offer one.
    async fn listen(&self) {
        let (mut place, mut was_offered, mut wait) = (Place::default(), false, RETRY);
        loop {
            let began = tokio::time::Instant::now();
            match self.get(&place).await {
                Ok(Ok(response)) if is_event_stream(&response) => {
                    was_offered = true;
                    self.follow_until_shutdown(response, None, &mut place).await;
                }
                Ok(Err(refusal))
                    if was_offered
                        && self.has_session()
                        && matches!(refusal.status.as_u16(), 400 | 404) =>
                {
                    self.dialler.tell(Incoming::SessionEnded).await;
                    return;
                }
                // The server may be restarting.
                Err(failure) | Ok(Err(Refusal { failure, .. }))
                    if was_offered && failure.cause != Cause::Unauthorized => {}
                _ => return,
            }
            // A stream that ends at once, time after time, is asked for less and less often.
            wait = if began.elapsed() < RETRY {
                LONGEST_RETRY.min(2 * wait)
            } else {
                RETRY
            };
            sleep(place.retry.unwrap_or(wait / 2).max(SHORTEST_RETRY)).await;
        }
    }

    /// For a stream that has no end of its own.
    async fn follow_until_shutdown(
        &self,
        response: Response,
        request: Option<&Id>,
        place: &mut Place,
    ) -> Failure {
        tokio::select! {
            end = self.follow(response, request, place) => end,
            () = local_shutdown(&self.dialler.remote.url) => explain::shutting_down(),
        }
    }

    /// Delivers a stream's messages until it ends, and says how it ended.
    async fn follow(&self, response: Response, request: Option<&Id>, place: &mut Place) -> Failure {
        let mut events = self.dialler.events(response);
        while let Some(event) = events.next().await {
            let (event, data) = match event {
                Ok(event) => event,
                Err(failure) => return failure,
            };
            place.last_event = event
                .id
                .filter(|id| !id.is_empty())
                .or(place.last_event.take());
            place.retry = event.retry.map(Duration::from_millis).or(place.retry);
            if !data.is_empty()
                && event
                    .event
                    .is_none_or(|name| name == "message" || name.is_empty())
            {
                place.is_answered |= self.deliver(data, request).await;
            }
        }
        Failure::new(
            Cause::StreamClosed,
            "the server ended the response stream without an answer",
        )
    }

    /// True if the frame answers the request.
    async fn deliver(&self, bytes: Bytes, request: Option<&Id>) -> bool {
        let answer = request.and_then(|id| {
            Frame::parse(&bytes)
                .messages
                .into_iter()
                .find(|message| message.answers(id))
        });
        // The first answer that names a revision is the one to `initialize`.
        if let Some(result) = answer
            .as_ref()
            .and_then(Message::payload)
            .filter(|_| self.edit_session(|it| !it.contains_key(headers::VERSION)))
            && let Some(revision) = result.members().string("protocolVersion")
        {
            self.edit_session(|session| session.insert(headers::VERSION, revision.to_owned()));
        }
        self.dialler
            .tell(Incoming::Frame(bytes, request.cloned()))
            .await;
        answer.is_some()
    }
}

fn is_modern(sent: &[(String, String)]) -> bool {
    sent.iter().any(|(name, _)| name == headers::VERSION)
}
