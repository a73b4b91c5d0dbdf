//! The model that the user has named, and one streamed turn of it.

use futures::StreamExt;
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use url::Url;

use super::http::{KeyHeader, Service, complaint, key_in, naming_the_tool};
use super::{Conversation, Message, Shape, Turn, chat, messages, responses};
use crate::event::{Exchange, Failure};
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
        Ok(Self {
            model: model.to_owned(),
            kind,
            service: Service::new(base, kind.header, key, secrets)
                .map_err(|failure| failure.message)?,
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

    pub async fn turn(
        &self,
        conversation: &Conversation,
        exchange: &mut Exchange,
        mut hear: impl FnMut(&str),
    ) -> Result<Turn, Failure> {
        let shape = self.kind.shape;
        let mut body = (shape.body)(conversation);
        (body["model"], body["stream"]) = (self.model.as_str().into(), true.into());
        let response = self
            .service
            .send(shape.path, Some(&body), exchange)
            .await
            .map_err(|failure| naming_the_tool(failure, &conversation.tools))?;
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
        let (mut events, mut trouble) = (SseByteStream::new(Box::pin(chunks)), None);
        while trouble.is_none()
            && let Some(event) = events.next().await
        {
            match event.map(|event| event.data.unwrap_or_default()) {
                Ok(data) if data == "[DONE]" => break,
                Ok(data) if data.is_empty() => {}
                Ok(data) => match serde_json::from_str::<Value>(&data) {
                    Ok(event) => {
                        let heard = turn.words.len();
                        (shape.take)(&mut turn, &event);
                        hear(&turn.words[heard..]);
                        trouble = complaint(&event);
                    }
                    Err(_) => trouble = Some(format!("an event is not JSON: {data}")),
                },
                Err(error) => trouble = Some(error.to_string()),
            }
        }
        drop(events);
        exchange.response_body = String::from_utf8_lossy(&received).into_owned();
        if let Some(why) = trouble {
            return Err(self
                .service
                .failure(format!("broke off its turn: {}", quotation(&why, 600))));
        }
        if !turn.is_complete {
            return Err(self.service.failure(format!(
                "did not stream a whole turn; it sent: {}",
                quotation(&exchange.response_body, 300)
            )));
        }
        (shape.finish)(&mut turn);
        Ok(turn)
    }
}
