//! The model that the user has named, and one streamed turn of it.

use std::time::Duration;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use url::Url;

use super::http::{KeyHeader, SILENCE, Service, complaint, error_in, key_in, naming_the_tool};
use super::retry::{Setback, with_retries};
use super::{Conversation, Message, Shape, Tool, Turn, chat, messages, ollama, responses};
use crate::event::{Cause, Exchange, Failure};
use crate::protocol::text::quotation;
use crate::secrets::Secrets;

/// The key for `--llm-url`. A provider's own variable never goes to another address.
const OWN_KEY: &str = "MCPLOUPE_LLM_KEY";
const MAX_STREAM_BYTES: usize = 64 << 20;

struct Vendor {
    name: &'static str,
    shape: &'static Shape,
    header: KeyHeader,
    base: Option<&'static str>,
    variable: Option<&'static str>,
}

#[rustfmt::skip]
static KINDS: [Vendor; 5] = [
    Vendor { name: "anthropic", shape: &messages::SHAPE, header: KeyHeader::Anthropic, base: Some("https://api.anthropic.com/v1"), variable: Some("ANTHROPIC_API_KEY") },
    Vendor { name: "openai", shape: &responses::SHAPE, header: KeyHeader::Bearer, base: Some("https://api.openai.com/v1"), variable: Some("OPENAI_API_KEY") },
    Vendor { name: "gemini", shape: &chat::SHAPE, header: KeyHeader::Bearer, base: Some("https://generativelanguage.googleapis.com/v1beta/openai"), variable: Some("GEMINI_API_KEY") },
    Vendor { name: "ollama", shape: &chat::SHAPE, header: KeyHeader::Bearer, base: Some("http://127.0.0.1:11434/v1"), variable: None },
    Vendor { name: "chat", shape: &chat::SHAPE, header: KeyHeader::Bearer, base: None, variable: None },
];

/// What the flags or the settings say.
#[derive(Clone, Debug)]
pub struct Choice {
    /// `KIND:MODEL`.
    pub name: String,
    pub url: Option<String>,
    /// How long the model may be silent.
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub struct Provider {
    pub model: String,
    kind: &'static Vendor,
    service: Service,
}

impl Provider {
    /// It sends nothing yet.
    pub fn new(choice: &Choice, secrets: &Secrets) -> Result<Self, String> {
        let named = choice
            .name
            .split_once(':')
            .filter(|(_, model)| !model.is_empty());
        let Some((kind, model)) = named
            .and_then(|(name, model)| Some((KINDS.iter().find(|kind| kind.name == name)?, model)))
        else {
            return Err(format!(
                "--llm takes KIND:MODEL, where KIND is anthropic, openai, gemini, ollama or chat; got {}",
                choice.name
            ));
        };
        let base = choice
            .url
            .as_deref()
            .or(kind.base)
            .ok_or("--llm chat:MODEL needs --llm-url, such as http://127.0.0.1:8080/v1")?;
        let base = Url::parse(base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("--llm-url takes an address such as http://127.0.0.1:8080/v1")?;
        let key = match (&choice.url, kind.variable) {
            (Some(_), _) => key_in(OWN_KEY, secrets),
            (None, Some(variable)) => Some(
                key_in(variable, secrets)
                    .ok_or_else(|| format!("--llm {} needs a key in {variable}", choice.name))?,
            ),
            (None, None) => None,
        };
        let mut service =
            Service::new(base, kind.header, key, secrets).map_err(|failure| failure.message)?;
        service.silence = choice.timeout.unwrap_or(SILENCE);
        Ok(Self {
            model: model.to_owned(),
            kind,
            service,
        })
    }

    /// What the provider drops from these tools before the model reads them.
    pub fn losses(&self, tools: &[Tool]) -> Option<String> {
        const NAMED: usize = 10;
        let loss = |tool: &Tool| {
            let keywords = Vec::from_iter(ollama::lost_keywords(&tool.schema));
            (!keywords.is_empty()).then(|| format!("{} ({})", tool.name, keywords.join(", ")))
        };
        let mut losses: Vec<String> = tools
            .iter()
            .filter(|_| self.kind.name == "ollama")
            .filter_map(loss)
            .collect();
        if losses.len() > NAMED {
            let rest = losses.split_off(NAMED).len();
            losses.push(format!("and {rest} more"));
        }
        (!losses.is_empty()).then(|| {
            format!(
                "Ollama drops these keywords, so its model does not see them: {}",
                losses.join(", ")
            )
        })
    }

    /// A turn of the model's that did not come from this provider.
    pub fn said(&self, words: &str) -> Message {
        Message::Model(vec![if self.kind.header == KeyHeader::Anthropic {
            json!({ "type": "text", "text": words })
        } else {
            json!({ "role": "assistant", "content": words })
        }])
    }

    /// `exchange` gets the last attempt.
    pub async fn turn(
        &self,
        conversation: &Conversation,
        exchange: &mut Exchange,
        mut hear: impl FnMut(&str),
    ) -> Result<Turn, Failure> {
        let mut body = (self.kind.shape.body)(conversation);
        (body["model"], body["stream"]) = (self.model.as_str().into(), true.into());
        let mut has_spoken = false;
        let attempt = async || {
            if std::mem::take(&mut has_spoken) {
                hear("\n[The turn broke off, and begins again.]\n");
            }
            let hear = |words: &str| {
                has_spoken |= !words.is_empty();
                hear(words);
            };
            self.attempt(&body, exchange, hear).await
        };
        with_retries(attempt)
            .await
            .map_err(|failure| naming_the_tool(failure, &conversation.tools))
    }

    async fn attempt(
        &self,
        body: &Value,
        exchange: &mut Exchange,
        hear: impl FnMut(&str),
    ) -> Result<Turn, Setback> {
        let shape = self.kind.shape;
        let response = self
            .service
            .send(&self.service.address(shape.path), Some(body), exchange)
            .await?;
        let (mut turn, mut received) = (Turn::default(), Vec::new());
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            received.extend_from_slice(&chunk);
            if received.len() > MAX_STREAM_BYTES {
                Err(std::io::Error::other("the turn is larger than 64 MiB"))
            } else {
                Ok(chunk)
            }
        });
        let read = self
            .read(SseByteStream::new(Box::pin(chunks)), &mut turn, hear)
            .await;
        exchange.response_body = String::from_utf8_lossy(&received).into_owned();
        read?;
        if !turn.is_complete {
            let what = format!(
                "did not stream a whole turn; it sent: {}",
                quotation(&exchange.response_body, 300)
            );
            return Err(Setback::passing(
                self.service.failure(Cause::StreamClosed, what),
            ));
        }
        (shape.finish)(&mut turn);
        Ok(turn)
    }

    async fn read(
        &self,
        mut events: impl Stream<Item = Result<sse_stream::Sse, sse_stream::Error>> + Unpin,
        turn: &mut Turn,
        mut hear: impl FnMut(&str),
    ) -> Result<(), Setback> {
        let broke_off = |why: &str| {
            self.service.failure(
                Cause::StreamClosed,
                format!("broke off its turn: {}", quotation(why, 600)),
            )
        };
        while let Some(event) = self.service.unless_silent(events.next()).await? {
            let data = event
                .map_err(|error| Setback::passing(broke_off(&error.to_string())))?
                .data
                .unwrap_or_default();
            match data.as_str() {
                "[DONE]" => break,
                "" => continue,
                _ => {}
            }
            let event: Value = serde_json::from_str(&data).map_err(|_| {
                Setback::passing(broke_off(&format!("an event is not JSON: {data}")))
            })?;
            let heard = turn.words.len();
            (self.kind.shape.take)(turn, &event);
            hear(&turn.words[heard..]);
            if let Some(error) = error_in(&event) {
                return Err(Setback::of_event(broke_off(&complaint(error)), error));
            }
        }
        Ok(())
    }
}
