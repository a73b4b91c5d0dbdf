//! Single requests to an MCP endpoint, with no login, session or retry, to see how it treats them.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde_json::Value;
use url::Url;

use super::Remote;
use super::body::read_body;
use super::login::Login;
use super::web::{EVENT_STREAM, header, web_client};
use crate::protocol::headers::SESSION;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_METADATA: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Bare {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub session: Option<String>,
    pub challenge: Option<String>,
}

impl Bare {
    /// It has the user's headers and stored login.
    pub(crate) fn new(remote: &Remote) -> Option<Self> {
        let client = web_client(&remote.url, &remote.authorities)
            .timeout(PATIENCE)
            .build()
            .ok()?;
        let bare = Self {
            client,
            url: remote.url.clone(),
            headers: remote.headers.clone(),
        };
        Some(
            match Login::load(&remote.url)
                .ok()
                .flatten()
                .filter(|_| !bare.has_token())
            {
                Some(login) => bare.with(
                    AUTHORIZATION.as_str(),
                    Some(&format!("Bearer {}", login.access_token)),
                ),
                None => bare,
            },
        )
    }

    pub(crate) fn has_token(&self) -> bool {
        self.headers.get(AUTHORIZATION).is_some_and(|value| {
            value
                .as_bytes()
                .to_ascii_lowercase()
                .starts_with(b"bearer ")
        })
    }

    /// The same with a header set, or left out.
    pub(crate) fn with(&self, name: &str, value: Option<&str>) -> Self {
        let mut bare = self.clone();
        bare.headers.remove(name);
        if let (Ok(name), Some(Ok(value))) =
            (HeaderName::try_from(name), value.map(TryInto::try_into))
        {
            bare.headers.insert(name, value);
        }
        bare
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Option<Reply> {
        let response = request.headers(self.headers.clone()).send().await.ok()?;
        let text = |name: &str| header(&response, name).map(str::to_owned);
        Some(Reply {
            status: response.status(),
            session: text(SESSION),
            challenge: text(WWW_AUTHENTICATE.as_str()),
        })
    }

    pub(crate) async fn post(&self, message: &Value) -> Option<Reply> {
        let mut request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, format!("application/json, {EVENT_STREAM}"));
        for (name, value) in crate::protocol::headers::for_request(
            message["method"].as_str()?,
            &message["params"],
            None,
        ) {
            request = request.header(name, value);
        }
        self.send(request.body(message.to_string())).await
    }

    pub(crate) async fn delete(&self) -> Option<Reply> {
        self.send(self.client.request(Method::DELETE, self.url.clone()))
            .await
    }

    /// Whether a host finds the resource's metadata from this challenge. Metadata on another origin is taken on trust.
    pub(crate) async fn leads_to_metadata(&self, challenge: Option<&str>) -> bool {
        let named = challenge.and_then(|challenge| {
            WWWAuthenticateParams::parse(challenge, &self.url).resource_metadata_url
        });
        if named.is_none()
            && challenge.is_some_and(|challenge| challenge.contains("resource_metadata"))
        {
            return true;
        }
        let usual = [self.url.path(), ""].map(|path| {
            self.url
                .join(&format!("/.well-known/oauth-protected-resource{path}"))
                .ok()
        });
        for address in named.map_or(usual.into_iter().flatten().collect(), |named| vec![named]) {
            if address.origin() != self.url.origin() {
                return true;
            }
            if let Ok(mut response) = self.client.get(address).send().await
                && let Ok((body, _)) = read_body(&mut response, MAX_METADATA).await
                && serde_json::from_slice::<Value>(&body)
                    .is_ok_and(|metadata| metadata["authorization_servers"][0].is_string())
            {
                return true;
            }
        }
        false
    }
}
