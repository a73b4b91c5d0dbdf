//! Plain words for what goes wrong over HTTP.

use std::error::Error;
use std::io;
use std::sync::LazyLock;

use http::StatusCode;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::web::{header, is_loopback};
use crate::event::{Cause, Failure};
use crate::protocol::frame::describe_error;
use crate::protocol::text::{pattern, quotation};

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error)
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

pub fn unreachable(url: &Url, error: &reqwest::Error) -> Failure {
    let host = url.host_str().unwrap_or_default();
    let place = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let is_refused = causes(error).any(|cause| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
    });
    let mentions = |word: &str| {
        causes(error)
            .skip(1)
            .any(|cause| cause.to_string().to_lowercase().contains(word))
    };
    let cause = root_cause(error);
    let names = [format!("{}_proxy", url.scheme()), "all_proxy".into()]
        .into_iter()
        .flat_map(|name| [name.to_uppercase(), name]);
    let proxy = names
        .filter(|_| !is_loopback(url))
        .find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let message = if let Some(variable) =
        proxy.filter(|_| error.is_connect() && !mentions("certificate"))
    {
        format!(
            "cannot reach {place} ({cause}); {variable} is set, so it may be the proxy that failed, and NO_PROXY={host} goes round it"
        )
    } else if is_refused {
        format!("the connection to {place} was refused; is the server running, and on that port?")
    } else if mentions("dns error") {
        format!("the host {host} is unknown; check its spelling and your network")
    } else if mentions("causedasendentity") {
        format!(
            "the certificate of {place} is an authority's, which cannot stand for a server; make it with basicConstraints=CA:FALSE, or sign one with it"
        )
    } else if mentions("not valid for name") || mentions("expired") {
        format!("the certificate of {place} is not valid ({cause})")
    } else if mentions("certificate") {
        format!(
            "the certificate of {place} is not trusted ({cause}); for a private authority, pass --ca-cert FILE"
        )
    } else if mentions("corrupt message") {
        format!("{place} does not speak TLS; try http:// instead of https://")
    } else if error.is_connect() || error.is_builder() {
        format!("cannot connect to {place}: {cause}")
    } else if url.scheme() == "http" && mentions("invalid http version") {
        format!("{place} does not speak plain HTTP; try https:// instead of http://")
    } else {
        return cut(error);
    };
    Failure::new(Cause::Unreachable, message)
}

pub(super) fn cut(error: &reqwest::Error) -> Failure {
    Failure::new(
        Cause::StreamClosed,
        format!(
            "the connection's stream was cut before the answer was complete ({})",
            root_cause(error)
        ),
    )
}

pub(super) fn refused(
    response: &reqwest::Response,
    redirect: Option<&Url>,
    sent: &http::HeaderMap,
    body: &[u8],
) -> Failure {
    let (url, status) = (response.url(), response.status());
    let gist = Some(gist(body))
        .filter(|gist| !gist.is_empty())
        .map(|gist| format!(" ({gist})"))
        .unwrap_or_default();
    let told = |name: &str| {
        header(response, name)
            .map(|value| format!(" ({name}: {})", quotation(value, 200)))
            .unwrap_or_default()
    };
    let (cause, advice) = match (status.as_u16(), redirect) {
        (307 | 308, Some(target)) if target.origin() == url.origin() => (
            Cause::Unreachable,
            format!("the redirects go round in a loop at {target}"),
        ),
        (300..400, Some(target)) => (
            Cause::Unreachable,
            format!(
                "it redirects to {target}; only a 307 or 308 to the same origin is followed, so use that address if you trust it"
            ),
        ),
        (401 | 403, _) if sent.contains_key(http::header::AUTHORIZATION) => (
            Cause::Unauthorized,
            format!(
                "the server does not accept the credentials that were sent{}",
                told("www-authenticate")
            ),
        ),
        (401 | 403, _) => (
            Cause::Unauthorized,
            format!(
                "the server refuses us; it may want credentials in a header, which -H gives{}",
                told("www-authenticate")
            ),
        ),
        (404 | 405, _) => (
            Cause::Rejected,
            format!(
                "there is no MCP endpoint at {}; check the path, which is often /mcp or /sse",
                url.path()
            ),
        ),
        (400, _) => (Cause::Rejected, "the server rejected the request".into()),
        (429, _) => (
            Cause::Unreachable,
            format!(
                "the server limits the rate of requests; try again later{}",
                told("retry-after")
            ),
        ),
        (502..=504, _) => (
            Cause::Unreachable,
            "a gateway answered in the server's place; is the server behind it running?".into(),
        ),
        _ => (
            Cause::Unusable,
            "the server's own log should say why".into(),
        ),
    };
    Failure::new(cause, format!("HTTP {status}{gist}: {advice}"))
}

/// A success that holds no answer.
pub(super) fn not_an_answer(status: StatusCode, body: &[u8]) -> Failure {
    match gist(body) {
        gist if is_html(body) => Failure::new(
            Cause::Rejected,
            format!(
                "HTTP {status} with {gist}: this is a web page, not an MCP endpoint; check the path, which is often /mcp"
            ),
        ),
        gist if gist.is_empty() => Failure::new(
            Cause::Unusable,
            format!("HTTP {status} with no answer in it"),
        ),
        gist => Failure::new(
            Cause::Unusable,
            format!("HTTP {status} without an answer to the request: {gist}"),
        ),
    }
}

pub(super) fn is_html(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"<")
}

fn gist(body: &[u8]) -> String {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)<(?:title|h1|pre)[^>]*>([^<]+)"));
    let text = String::from_utf8_lossy(body);
    if is_html(body) {
        let heading = HEADING
            .captures(&text)
            .map(|found| format!(" titled \"{}\"", quotation(&found[1], 80)));
        return format!("an HTML page{}", heading.unwrap_or_default());
    }
    let error = serde_json::from_str::<Value>(&text).ok().and_then(|json| {
        json.get("error")
            .filter(|it| it.is_object())
            .map(describe_error)
    });
    quotation(error.as_deref().unwrap_or(&text), 200)
}

pub(super) fn shutting_down() -> Failure {
    Failure::new(
        Cause::StreamClosed,
        "the server is shutting down, so its stream was closed",
    )
}
