//! The serving end, for the mock, the proxy and the login's callback. It listens on loopback only.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use tokio::io::BufReader;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::dial::is_loopback;
use super::{DEFAULT_MAX_MESSAGE, over_limit, pipe};
use crate::event::Failure;

pub async fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
}

/// Serves until dropped, and only to callers that name a loopback host, so that a web page cannot reach us.
pub async fn http(listener: TcpListener, router: Router) -> io::Result<()> {
    axum::serve(listener, router.layer(axum::middleware::from_fn(local_only))).await
}

async fn local_only(request: Request, next: Next) -> Response {
    if names_loopback(request.headers()) { next.run(request).await } else { StatusCode::FORBIDDEN.into_response() }
}

fn names_loopback(headers: &http::HeaderMap) -> bool {
    [(HOST, "http://"), (ORIGIN, "")].into_iter().all(|(name, scheme)| {
        let value = headers.get(name).map(|value| format!("{scheme}{}", value.to_str().unwrap_or_default()));
        value.is_none_or(|value| url::Url::parse(&value).is_ok_and(|url| is_loopback(&url)))
    })
}

/// Streamable HTTP at `/mcp` for a server that answers each frame at once, or not at all.
pub fn answering(answer: impl Fn(&Bytes) -> Option<Bytes> + Send + Sync + 'static) -> Router {
    let answer = Arc::new(answer);
    let post = move |body: Bytes| async move {
        match answer(&body) {
            Some(frame) => ([(CONTENT_TYPE, "application/json")], frame).into_response(),
            None => StatusCode::ACCEPTED.into_response(),
        }
    };
    Router::new().route("/mcp", axum::routing::post(post)).layer(DefaultBodyLimit::max(DEFAULT_MAX_MESSAGE))
}

/// The frames that a client writes to our standard input.
pub fn stdin_frames(max_message: usize) -> mpsc::Receiver<Result<Bytes, Failure>> {
    let (sender, frames) = mpsc::channel(64);
    tokio::spawn(async move {
        let mut stdin = BufReader::with_capacity(64 << 10, tokio::io::stdin());
        while let Some((line, fits)) = pipe::read_line(&mut stdin, max_message).await {
            if sender.send(if fits { Ok(line) } else { Err(over_limit(max_message)) }).await.is_err() || !fits {
                return;
            }
        }
    });
    frames
}

pub fn write_line(mut out: impl io::Write, line: &[u8]) -> io::Result<()> {
    out.write_all(&[line, b"\n"].concat())?;
    out.flush()
}
