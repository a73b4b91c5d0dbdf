//! One HTTP request to the MCP server, as both HTTP transports need it: headers, redirects, login, limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::Response;
use reqwest::cookie::{CookieStore, Jar};
use sse_stream::{Sse, SseByteStream};
use tokio::sync::{Mutex, broadcast};
use url::Url;

use super::body::read_body;
use super::oauth::{Authorizer, Renewal};
use super::web::{MAX_REDIRECTS, exchange, header, web_client};
use super::{Inbox, Incoming, Remote, explain, over_limit};
use crate::event::{Cause, Failure};

/// A server that keeps asking for more scope gets this many logins per request.
const MAX_LOGINS: usize = 3;
/// As much of an error page as is worth keeping.
const MAX_ERROR_BODY: usize = 64 << 10;

pub(super) struct Dialler {
    pub remote: Remote,
    pub inbox: Inbox,
    pub max_message: usize,
    client: reqwest::Client,
    authorizer: Mutex<Authorizer>,
    /// Load balancers pin a session by cookie. We dial only one origin, and store nothing.
    cookies: Jar,
}

/// A response with a status other than success.
pub(super) struct Refusal {
    pub status: StatusCode,
    pub body: Bytes,
    pub failure: Failure,
}

impl Dialler {
    pub(super) fn new(
        remote: Remote,
        inbox: Inbox,
        pasted: broadcast::Sender<String>,
        max_message: usize,
    ) -> Result<Self, Failure> {
        let client = web_client(&remote.url, &remote.authorities)
            .build()
            .map_err(|error| explain::unreachable(&remote.url, &error))?;
        let authorizer = Mutex::new(Authorizer::new(remote.clone(), inbox.clone(), pasted)?);
        Ok(Self {
            remote,
            inbox,
            max_message,
            client,
            authorizer,
            cookies: Jar::default(),
        })
    }

    pub(super) async fn tell(&self, incoming: Incoming) {
        let _ = self.inbox.send(incoming).await;
    }

    /// Sends a request, logging in if the server asks for that.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: &[(String, String)],
        body: Option<Bytes>,
    ) -> Result<Result<Response, Refusal>, Failure> {
        let mut sent = HeaderMap::new();
        for (name, value) in headers {
            if let (Ok(name), Ok(value)) = (http::HeaderName::try_from(name), value.try_into()) {
                sent.insert(name, value);
            }
        }
        sent.extend(self.remote.headers.clone());
        let has_own_token = sent.contains_key(AUTHORIZATION);
        let (mut url, mut redirects, mut logins) = (url.clone(), 0, 0);
        loop {
            let token = if has_own_token {
                None
            } else {
                let mut authorizer = self.authorizer.lock().await;
                authorizer.log_in_if_forced().await?;
                authorizer.token()
            };
            if let Some(jar) = self.cookies.cookies(&url) {
                let own = self
                    .remote
                    .headers
                    .get_all(COOKIE)
                    .iter()
                    .chain([&jar])
                    .map(HeaderValue::as_bytes);
                sent.insert(
                    COOKIE,
                    HeaderValue::from_bytes(&own.collect::<Vec<_>>().join(&b"; "[..]))
                        .unwrap_or(jar),
                );
            }
            if let Some(value) = token
                .as_ref()
                .and_then(|token| format!("Bearer {token}").try_into().ok())
            {
                sent.insert(AUTHORIZATION, value);
            }
            let mut request = self
                .client
                .request(method.clone(), url.clone())
                .headers(sent.clone());
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let mut response = request
                .send()
                .await
                .map_err(|error| explain::unreachable(&url, &error))?;
            let (status, mut seen) = (response.status(), exchange(&method, &sent, &response));
            self.cookies
                .set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), &url);
            if status.is_success() {
                self.tell(Incoming::Http(seen)).await;
                return Ok(Ok(response));
            }
            let may_be_frame =
                header(&response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("json"));
            let limit = if may_be_frame {
                self.max_message
            } else {
                MAX_ERROR_BODY
            };
            let (body, _) = read_body(&mut response, limit).await.unwrap_or_default();
            seen.response_body =
                String::from_utf8_lossy(&body[..body.len().min(MAX_ERROR_BODY)]).into_owned();
            self.tell(Incoming::Http(seen)).await;
            let target =
                header(&response, LOCATION.as_str()).and_then(|location| url.join(location).ok());
            // Behind a proxy that ends TLS, a server may redirect to its own address with http.
            let target = target.map(|mut target| {
                if url.scheme() == "https"
                    && target.host() == url.host()
                    && target.port() == url.port()
                {
                    let _ = target.set_scheme("https");
                }
                target
            });
            // AWS renames the header.
            let renamed = || header(&response, "x-amzn-remapped-www-authenticate");
            let challenge = header(&response, WWW_AUTHENTICATE.as_str())
                .or_else(renamed)
                .unwrap_or_default();
            let wants_login = status == StatusCode::UNAUTHORIZED
                || status == StatusCode::FORBIDDEN && challenge.contains("insufficient_scope");
            match target {
                Some(target)
                    if matches!(status.as_u16(), 307 | 308)
                        && target.origin() == url.origin()
                        && redirects < MAX_REDIRECTS =>
                {
                    (url, redirects) = (target, redirects + 1);
                }
                // Goodbyes are not worth a login.
                _ if wants_login
                    && !has_own_token
                    && logins < MAX_LOGINS
                    && method != Method::DELETE =>
                {
                    self.authorizer
                        .lock()
                        .await
                        .renew(
                            status,
                            challenge,
                            token.as_deref(),
                            if logins == 0 {
                                Renewal::RefreshFirst
                            } else {
                                Renewal::LogIn
                            },
                        )
                        .await?;
                    logins += 1;
                }
                _ => {
                    return Ok(Err(Refusal {
                        status,
                        failure: explain::refused(&response, target.as_ref(), &sent, &body),
                        body,
                    }));
                }
            }
        }
    }

    /// The events of a stream, with their data as the bytes that crossed.
    pub(super) fn events(
        &self,
        response: Response,
    ) -> impl Stream<Item = Result<(Sse, Bytes), Failure>> + use<> {
        let (limit, unparsed, mut position) = (self.max_message, Arc::new(AtomicUsize::new(0)), 0);
        let counted = unparsed.clone();
        // The decoder insists on UTF-8. Spelling each byte as one character gets any bytes through it intact.
        let spelled = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| explain::cut(&error))?;
            if counted.fetch_add(chunk.len(), Ordering::Relaxed) > limit {
                return Err(over_limit(limit));
            }
            let (mark, rest) = chunk.split_at(chunk.len().min(3_usize.saturating_sub(position)));
            position += chunk.len();
            Ok(if rest.is_ascii() {
                chunk
            } else {
                [
                    mark,
                    rest.iter()
                        .map(|byte| char::from(*byte))
                        .collect::<String>()
                        .as_bytes(),
                ]
                .concat()
                .into()
            })
        });
        SseByteStream::new(Box::pin(spelled)).map(move |event| {
            let mut event = event.map_err(|error| {
                let ours = std::error::Error::source(&error)
                    .and_then(|source| source.downcast_ref::<Failure>());
                ours.cloned().unwrap_or_else(|| {
                    Failure::new(
                        Cause::StreamClosed,
                        format!("the event stream is malformed: {error}"),
                    )
                })
            })?;
            unparsed.store(0, Ordering::Relaxed);
            let data = event.data.take().unwrap_or_default();
            Ok((
                event,
                if data.is_ascii() {
                    data.into()
                } else {
                    data.chars().map(|letter| letter as u8).collect()
                },
            ))
        })
    }
}
