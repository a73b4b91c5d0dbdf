//! Sends a request to a provider, and waits out its rate limits.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use url::Url;

use super::Tool;
use crate::event::{Cause, Exchange, Failure};
use crate::protocol::text::quotation;
use crate::secrets::{Secrets, Source};
use crate::transport::{unreachable, web_client};

const RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// A local model may take minutes to read a large listing.
const SILENCE: Duration = Duration::from_mins(15);

/// How a service wants its key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyHeader {
    Bearer,
    Anthropic,
    Google,
}

#[derive(Clone)]
pub(super) struct Service {
    base: Url,
    header: KeyHeader,
    key: Option<String>,
    client: reqwest::Client,
    secrets: Secrets,
}

pub(super) fn key_in(variable: &str, secrets: &Secrets) -> Option<String> {
    let key = std::env::var(variable)
        .ok()
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty())?;
    secrets.add(variable, &key, Source::Variable);
    Some(key)
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    Duration::try_from_secs_f64(
        seconds("retry-after-ms")
            .map(|ms| ms / 1000.0)
            .or_else(|| seconds("retry-after"))?,
    )
    .ok()
}

/// The message in an error's body or event.
pub(super) fn complaint(answer: &Value) -> Option<String> {
    // Gemini wraps its error in a list.
    let answer = answer.get(0).unwrap_or(answer);
    let error = [&answer["error"], &answer["response"]["error"]]
        .into_iter()
        .find(|error| !error.is_null())
        .or((answer["type"] == "error").then_some(answer))?;
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| error.to_string(), str::to_owned);
    Some(
        match error["param"]
            .as_str()
            .filter(|param| !message.contains(param))
        {
            Some(param) => format!("{message} ({param})"),
            None => message,
        },
    )
}

/// Providers point at a tool by its place in the request, which the user cannot see.
pub(super) fn naming_the_tool(mut failure: Failure, tools: &[Tool]) -> Failure {
    let place = regex::Regex::new(r"(?:function_declarations|tools)[.\[](\d+)")
        .ok()
        .and_then(|pattern| {
            pattern.captures_iter(&failure.message).last()?[1]
                .parse::<usize>()
                .ok()
        });
    if let Some(tool) = place.and_then(|place| tools.get(place)) {
        failure.message = format!(
            "the definition of {} is refused: {}",
            tool.name, failure.message
        );
    }
    failure
}

impl Service {
    pub(super) fn new(
        base: Url,
        header: KeyHeader,
        key: Option<String>,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let client = web_client(&base, &[])
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(SILENCE)
            .build()
            .map_err(|error| unreachable(&base, &error))?;
        Ok(Self {
            base,
            header,
            key,
            client,
            secrets: secrets.clone(),
        })
    }

    pub(super) fn failure(&self, what: impl std::fmt::Display) -> Failure {
        Failure::new(
            Cause::Unusable,
            format!("{} {what}", self.base.host_str().unwrap_or_default()),
        )
    }

    /// Without a body it is a GET. `exchange` gets all that crossed but the key and a good answer's body.
    pub(super) async fn send(
        &self,
        path: &str,
        body: Option<&Value>,
        exchange: &mut Exchange,
    ) -> Result<reqwest::Response, Failure> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/')
        ));
        exchange.url = url.to_string();
        exchange.method = if body.is_some() { "POST" } else { "GET" }.into();
        let text = body.map(Value::to_string).unwrap_or_default();
        exchange.request_body = self.secrets.given_in_json(&text).into_owned();
        let mut retries = 0;
        loop {
            let mut request = match body {
                Some(_) => self
                    .client
                    .post(url.clone())
                    .header(CONTENT_TYPE, "application/json")
                    .body(exchange.request_body.clone()),
                None => self.client.get(url.clone()),
            };
            if self.header == KeyHeader::Anthropic {
                request = request.header("anthropic-version", "2023-06-01");
            }
            request = match (&self.key, self.header) {
                (None, _) => request,
                (Some(key), KeyHeader::Bearer) => request.bearer_auth(key),
                (Some(key), KeyHeader::Anthropic) => request.header("x-api-key", key),
                (Some(key), KeyHeader::Google) => request.header("x-goog-api-key", key),
            };
            let response = request
                .send()
                .await
                .map_err(|error| unreachable(&url, &error))?;
            let status = response.status();
            exchange.status = status.as_u16();
            exchange.response_headers = response
                .headers()
                .iter()
                .map(|(name, value)| {
                    (
                        name.to_string(),
                        String::from_utf8_lossy(value.as_bytes()).into_owned(),
                    )
                })
                .collect();
            if status.is_success() {
                return Ok(response);
            }
            let wait = asked_wait(response.headers()).unwrap_or(Duration::from_secs(1 << retries));
            if matches!(status.as_u16(), 429 | 503 | 529)
                && retries < RETRIES
                && wait <= LONGEST_WAIT
            {
                retries += 1;
                tokio::time::sleep(wait).await;
                continue;
            }
            exchange.response_body = response.text().await.unwrap_or_default();
            let why = complaint(&serde_json::from_str(&exchange.response_body).unwrap_or_default());
            return Err(self.failure(format!(
                "answered HTTP {status}: {}",
                quotation(why.as_ref().unwrap_or(&exchange.response_body), 600)
            )));
        }
    }

    pub(super) async fn json(&self, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let response = self.send(path, body, &mut Exchange::default()).await?;
        response
            .json()
            .await
            .map_err(|error| self.failure(format!("answered with no JSON: {error}")))
    }
}
