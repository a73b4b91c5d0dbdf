//! A server for real hosts to meet in place of the author's. It gives the same greetings, pages and answers, faults included.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::hosts::ModelView;
use crate::protocol::frame::{self, Frame};
use crate::protocol::{CALL_TOOL, DISCOVER, INITIALIZE, ListKind, Message, code, meta};
use crate::secrets::Secrets;
use crate::session::{Outcome, Session};
use crate::transport::{DEFAULT_MAX_MESSAGE, serve};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// The result of `initialize`, and that of `server/discover`. Null for an era that the server does not speak.
    legacy: Value,
    modern: Value,
    pages: Vec<Vec<Value>>,
    pub calls: Vec<RecordedCall>,
    is_noisy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    pub tool: String,
    pub arguments: Value,
    answer: Result<Value, Value>,
}

fn plain_greeting(name: &str, instructions: &str) -> Value {
    let mut greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": name, "version": "1" } });
    if !instructions.is_empty() {
        greeting["instructions"] = instructions.into();
    }
    greeting
}

impl Part {
    /// One plain tool, which every host must take.
    pub(crate) fn control(tool: &str) -> Self {
        let tool = json!({ "name": tool, "description": "Does nothing.", "inputSchema": { "type": "object", "properties": {} } });
        Self {
            legacy: plain_greeting("control", ""),
            pages: vec![vec![tool]],
            ..Self::default()
        }
    }

    /// The calls are those of `recording`.
    pub(crate) fn of(
        session: &Session,
        view: &ModelView,
        recording: Option<&Session>,
        secrets: &Secrets,
    ) -> Self {
        let greeting = |is_modern: bool| {
            let connection = session
                .connections
                .iter()
                .rfind(|it| it.revision.is_some() && it.is_modern() == is_modern);
            connection.map(|it| secrets.masked_answer(it.greeting.value()))
        };
        let legacy = greeting(false).or_else(|| {
            Some(plain_greeting(
                &view.name,
                &secrets.text(&view.instructions),
            ))
        });
        let mut tools = view.listed.iter().map(|tool| {
            view.filter
                .allows(tool)
                .then(|| secrets.masked_answer(tool.value()))
        });
        let sizes = session
            .listing(ListKind::Tools)
            .pages
            .iter()
            .map(|page| page.count);
        let recorded = |call: &std::sync::Arc<crate::session::Call>| {
            let answer = secrets.masked_answer(call.answer().filter(|_| call.is_tool())?.value());
            let answer = if matches!(call.outcome(), Some(Outcome::ProtocolError(_))) {
                Err(answer)
            } else {
                Ok(answer)
            };
            Some(RecordedCall {
                tool: call.request.subject().to_owned(),
                arguments: secrets.masked(call.request.arguments()),
                answer,
            })
        };
        Self {
            legacy: legacy
                .filter(|_| view.conduct.speaks_legacy != Some(false))
                .unwrap_or_default(),
            modern: greeting(true).unwrap_or_default(),
            pages: sizes
                .map(|size| tools.by_ref().take(size).flatten().collect())
                .collect(),
            calls: recording
                .into_iter()
                .flat_map(Session::history)
                .filter_map(recorded)
                .collect(),
            is_noisy: view.conduct.is_noisy,
        }
    }

    fn answer(&mut self, method: &str, params: &Value) -> Result<Value, Value> {
        let mut result = match method {
            INITIALIZE if self.legacy.is_null() => {
                return Err(frame::error(
                    code::UNSUPPORTED_VERSION,
                    "Unsupported protocol version",
                ));
            }
            INITIALIZE => {
                // A server agrees to an older revision than its newest.
                let (mut greeting, asked) = (self.legacy.clone(), &params["protocolVersion"]);
                if asked.as_str() < greeting["protocolVersion"].as_str() {
                    greeting["protocolVersion"] = asked.clone();
                }
                return Ok(greeting);
            }
            DISCOVER if !self.modern.is_null() => return Ok(self.modern.clone()),
            CALL_TOOL => {
                let is_same = |call: &&RecordedCall| params["name"] == call.tool;
                let at = self
                    .calls
                    .iter()
                    .position(|call| is_same(&call) && call.arguments == params["arguments"])
                    .or(self.calls.iter().position(|call| is_same(&call)));
                self.calls
                    .remove(at.ok_or_else(|| {
                        frame::error(code::INVALID_PARAMS, "That call was not recorded")
                    })?)
                    .answer?
            }
            "ping" => json!({}),
            _ if method == ListKind::Tools.method() => {
                let page = params["cursor"]
                    .as_str()
                    .and_then(|cursor| cursor.parse().ok())
                    .unwrap_or(0);
                let mut result =
                    json!({ "tools": self.pages.get(page).cloned().unwrap_or_default() });
                if page + 1 < self.pages.len() {
                    result["nextCursor"] = (page + 1).to_string().into();
                }
                result
            }
            _ => {
                json!({ ListKind::listed_by(method).ok_or_else(|| frame::error(code::METHOD_NOT_FOUND, "Method not found"))?.member(): [] })
            }
        };
        if params["_meta"].get(meta::VERSION).is_some() && result.is_object() {
            result["resultType"] = "complete".into();
            if method != CALL_TOOL {
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
        }
        Ok(result)
    }

    /// Serves on standard input and output until the host leaves.
    pub(crate) async fn play(mut self) -> anyhow::Result<()> {
        let mut frames = serve::stdin_frames(DEFAULT_MAX_MESSAGE);
        while let Some(bytes) = frames.recv().await.transpose()? {
            for message in Frame::parse(&bytes).messages {
                let Message::Request { id, method, .. } = &message else {
                    continue;
                };
                let noise = if self.is_noisy { "stray text\n" } else { "" };
                let answer = frame::response(Some(id), self.answer(method, message.params()));
                serve::write_line(
                    crate::os::output::stdout(),
                    format!("{noise}{answer}").as_bytes(),
                )?;
            }
        }
        Ok(())
    }
}
