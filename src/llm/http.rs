//! Sends one request to a provider, and reads its complaints.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use url::Url;

use super::Tool;
use super::retry::{Setback, with_retries};
use crate::event::{Cause, Exchange, Failure};
use crate::protocol::text::quotation;
use crate::secrets::{Secrets, Source};
use crate::transport::{unreachable, web_client};

/// A local model may take minutes to read a large listing.
pub(super) const SILENCE: Duration = Duration::from_mins(15);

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
    pub silence: Duration,
}

pub(super) fn key_in(variable: &str, secrets: &Secrets) -> Option<String> {
    let key = std::env::var(variable)
        .ok()
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty())?;
    secrets.add(variable, &key, Source::Variable);
    Some(key)
}

/// The error in a body or an event.
pub(super) fn error_in(answer: &Value) -> Option<&Value> {
    // Gemini wraps its error in a list.
    let answer = answer.get(0).unwrap_or(answer);
    [&answer["error"], &answer["response"]["error"]]
        .into_iter()
        .find(|error| !error.is_null())
        .or((answer["type"] == "error").then_some(answer))
}

pub(super) fn complaint(error: &Value) -> String {
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| error.to_string(), str::to_owned);
    match error["param"]
        .as_str()
        .filter(|param| !message.contains(param))
    {
        Some(param) => format!("{message} ({param})"),
        None => message,
    }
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
            .build()
            .map_err(|error| unreachable(&base, &error))?;
        Ok(Self {
            base,
            header,
            key,
            client,
            secrets: secrets.clone(),
            silence: SILENCE,
        })
    }

    pub(super) fn failure(&self, cause: Cause, what: impl std::fmt::Display) -> Failure {
        Failure::new(
            cause,
            format!("{} {what}", self.base.host_str().unwrap_or_default()),
        )
    }

    /// Waits for the next thing that the service sends.
    pub(super) async fn unless_silent<T>(
        &self,
        next: impl Future<Output = T>,
    ) -> Result<T, Setback> {
        tokio::time::timeout(self.silence, next).await.map_err(|_| {
            let seconds = self.silence.as_secs_f64();
            Setback::lasting(self.failure(
                Cause::TimedOut,
                format!("was silent for {seconds} s; --timeout allows more"),
            ))
        })
    }

    pub(super) fn address(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/')
        ));
        url
    }

    /// Without a body it is a GET. `exchange` gets all that crossed but the key and a good answer's body.
    pub(super) async fn send(
        &self,
        url: &Url,
        body: Option<&Value>,
        exchange: &mut Exchange,
    ) -> Result<reqwest::Response, Setback> {
        exchange.url = url.to_string();
        exchange.method = if body.is_some() { "POST" } else { "GET" }.into();
        let text = body.map(Value::to_string).unwrap_or_default();
        exchange.request_body = self.secrets.given_in_json(&text).into_owned();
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
        let response = self
            .unless_silent(request.send())
            .await?
            .map_err(|error| Setback::passing(unreachable(url, &error)))?;
        let (status, headers) = (response.status(), response.headers().clone());
        exchange.status = status.as_u16();
        exchange.response_headers = headers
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
        exchange.response_body = self
            .unless_silent(response.text())
            .await?
            .unwrap_or_default();
        let answer = serde_json::from_str(&exchange.response_body).unwrap_or_default();
        let error = error_in(&answer);
        let why = error.map_or_else(|| exchange.response_body.clone(), complaint);
        let failure = self.failure(
            Cause::Rejected,
            format!("answered HTTP {status}: {}", quotation(&why, 600)),
        );
        Err(Setback::of_status(
            failure,
            status,
            &headers,
            error.unwrap_or_default(),
        ))
    }

    pub(super) async fn json(&self, url: &Url, body: Option<&Value>) -> Result<Value, Failure> {
        with_retries(async || {
            let response = self.send(url, body, &mut Exchange::default()).await?;
            let answer = self.unless_silent(response.json()).await?;
            answer.map_err(|error| {
                Setback::lasting(
                    self.failure(Cause::Unusable, format!("answered with no JSON: {error}")),
                )
            })
        })
        .await
    }
}
