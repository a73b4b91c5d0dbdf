//! Answers as a recorded server did, in either era.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::mock_index::{Index, canonical, text_of};
use crate::compare::answer::essence;
use crate::protocol::frame::{self, Frame};
use crate::protocol::json::{object, pairs};
use crate::protocol::text::excerpt;
use crate::protocol::{
    DISCOVER, Era, INITIALIZE, ListKind, Message, READ_RESOURCE, Request, Revision, code, meta,
};
use crate::secrets::placeholder::unescape;
use crate::session::{Call, Outcome, Session};

/// The recorded calls of one request, and how many have been given out.
struct Repeats {
    request: Request,
    calls: Vec<Arc<Call>>,
    given: usize,
}

pub(crate) struct Mock {
    session: Session,
    /// None speaks both.
    era: Option<Era>,
    repeats: Vec<Repeats>,
    index: Index,
}

/// An answer without what only reflects the era, but with what the server itself put into `_meta`.
fn with_own_meta(outcome: &Outcome) -> Value {
    let mut result = essence(outcome);
    let members = outcome
        .json()
        .into_iter()
        .flat_map(|json| pairs(&json.value()["_meta"]));
    for (key, value) in members.filter(|(key, _)| !key.starts_with("io.modelcontextprotocol/")) {
        result["_meta"][key] = value.clone();
    }
    result
}

fn is_modern(params: &Value) -> bool {
    params["_meta"].get(meta::VERSION).is_some()
}

impl Mock {
    pub(crate) fn new(session: Session, era: Option<Era>) -> Self {
        let (mut repeats, mut requests) = (Vec::<Repeats>::new(), Index::default());
        for call in session.calls.iter().filter(|call| call.answer().is_some()) {
            let request = canonical((*call.request).clone());
            let index = requests.add(&request);
            if index == repeats.len() {
                repeats.push(Repeats {
                    request,
                    calls: Vec::new(),
                    given: 0,
                });
            }
            repeats[index].calls.push(call.clone());
        }
        requests.finish();
        Self {
            session,
            era,
            repeats,
            index: requests,
        }
    }

    /// The frame that answers a frame, if it needs one.
    pub(crate) fn answer(&mut self, bytes: &Bytes) -> Option<String> {
        let frame = Frame::parse(bytes);
        if frame.messages.is_empty() && !frame.faults.is_empty() {
            return Some(
                frame::response(
                    None,
                    Err(frame::error(
                        code::PARSE_ERROR,
                        "the frame is not a JSON-RPC message",
                    )),
                )
                .to_string(),
            );
        }
        let mut responses = Vec::new();
        for message in &frame.messages {
            let Message::Request { id, method, .. } = message else {
                continue;
            };
            let is_modern = is_modern(message.params());
            let answer = self.result(method, message.params()).map(|result| {
                if is_modern {
                    self.in_modern_form(method, result)
                } else {
                    result
                }
            });
            responses.push(frame::response(Some(id), answer));
        }
        let is_batch = bytes.trim_ascii_start().starts_with(b"[") && !responses.is_empty();
        let answer = if is_batch {
            Value::Array(responses)
        } else {
            responses.pop()?
        };
        Some(unescape(&answer.to_string()).into_owned())
    }

    fn result(&mut self, method: &str, params: &Value) -> Result<Value, Value> {
        let is_modern = is_modern(params);
        let unsupported = |asked: &Value| json!({ "code": code::UNSUPPORTED_VERSION, "message": "unsupported protocol version", "data": { "supported": [Revision::MODERN], "requested": asked } });
        match method {
            _ if is_modern && self.era == Some(Era::Legacy) => Err(frame::error(
                code::METHOD_NOT_FOUND,
                "this mock speaks only the legacy era",
            )),
            _ if is_modern && params["_meta"][meta::VERSION] != Revision::MODERN => {
                Err(unsupported(&params["_meta"][meta::VERSION]))
            }
            INITIALIZE if self.era == Some(Era::Modern) => {
                Err(unsupported(&params["protocolVersion"]))
            }
            INITIALIZE => {
                let asked = params["protocolVersion"]
                    .as_str()
                    .and_then(Revision::known)
                    .filter(|it| it.era() == Era::Legacy);
                Ok(self.greeting([
                    (
                        "protocolVersion",
                        asked.unwrap_or_else(Revision::legacy).0.into(),
                    ),
                    ("serverInfo", self.identity()),
                ]))
            }
            DISCOVER => Ok(self.greeting([("supportedVersions", json!([Revision::MODERN]))])),
            "ping" => Ok(json!({})),
            _ => match ListKind::listed_by(method) {
                Some(kind) => {
                    let entries = self
                        .session
                        .listing(kind)
                        .entries
                        .iter()
                        .map(|entry| entry.value().clone());
                    Ok(essence(&Outcome::Ok(
                        object([(kind.member(), entries.collect())]).into(),
                    )))
                }
                None => self.recorded(&canonical(Request::from_wire(method, params))),
            },
        }
    }

    fn identity(&self) -> Value {
        let server = self.session.server();
        json!({ "name": server.map_or("mock", |it| it.name()), "version": server.map_or("", |it| it.version()) })
    }

    /// Only the three lists are declared: a mock has no tasks, subscriptions or logs to give.
    fn greeting<const N: usize>(&self, members: [(&str, Value); N]) -> Value {
        let mut greeting = object(members);
        let server = self.session.server();
        let is_served = |kind: &ListKind| {
            server.is_some_and(|it| it.declares(kind.capability()))
                || !self.session.listing(*kind).entries.is_empty()
        };
        greeting["capabilities"] = Value::Object(
            ListKind::ALL
                .into_iter()
                .filter(is_served)
                .map(|kind| (kind.capability().to_owned(), json!({})))
                .collect(),
        );
        if !self.session.instructions().is_empty() {
            greeting["instructions"] = self.session.instructions().into();
        }
        greeting
    }

    fn in_modern_form(&self, method: &str, mut result: Value) -> Value {
        result["resultType"] = "complete".into();
        result["_meta"][meta::SERVER_INFO] = self.identity();
        if ListKind::listed_by(method).is_some() || matches!(method, DISCOVER | READ_RESOURCE) {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
        result
    }

    /// Repeats come in recorded order, and the last one stands from then on.
    fn recorded(&mut self, asked: &Request) -> Result<Value, Value> {
        let Some(index) = self.index.find(asked) else {
            return Err(self.miss(asked));
        };
        let repeats = &mut self.repeats[index];
        repeats.given = repeats.calls.len().min(repeats.given + 1);
        match repeats.calls[repeats.given - 1].outcome() {
            Some(Outcome::ProtocolError(error)) => Err(error.value().clone()),
            outcome => Ok(outcome.map(with_own_meta).unwrap_or_default()),
        }
    }

    fn miss(&self, asked: &Request) -> Value {
        let start = |request: &Request| excerpt(&text_of(request), 400);
        let likeness = |request: &Request| {
            f64::from(u8::from(request.subject() == asked.subject()))
                + strsim::sorensen_dice(&start(request), &start(asked))
        };
        let nearest = self
            .repeats
            .iter()
            .map(|it| (likeness(&it.request), &it.request))
            .max_by(|one, other| one.0.total_cmp(&other.0));
        let code = if asked.list().is_some() {
            code::INVALID_PARAMS
        } else {
            code::METHOD_NOT_FOUND
        };
        let Some((_, nearest)) = nearest else {
            return frame::error(code, "the recording has no answered call");
        };
        let mut error = frame::error(
            code,
            &format!(
                "this request is not in the recording; the nearest is {}",
                start(nearest)
            ),
        );
        error["data"] =
            json!({ "nearest": { "method": nearest.method, "params": nearest.params } });
        error
    }
}
