//! Tries what an HTTP server must refuse, and its sessions.

use http::StatusCode;
use serde_json::{Value, json};

use crate::audit::probing::{Lapse, LapseKind};
use crate::protocol::{
    DISCOVER, INITIALIZE, Id, ListKind, Request, Revision, frame, headers, meta,
};
use crate::transport::Endpoint;
use crate::transport::bare::{Bare, Reply};

/// The top-level domain is reserved, so no server means to allow it.
const FOREIGN_ORIGIN: &str = "https://probe.invalid";

struct Visitor {
    is_modern: bool,
    /// A request that reads, and shows that the caller is served.
    request: Request,
}

fn in_session(bare: &Bare, greeting: &Reply) -> Bare {
    bare.with(headers::SESSION, greeting.session.as_deref())
        .with(headers::VERSION, Some(&Revision::legacy().0))
}

impl Visitor {
    fn message(&self, method: &str, mut params: Value) -> Value {
        let client = json!({ "name": "mcploupe", "version": env!("CARGO_PKG_VERSION") });
        if self.is_modern {
            params["_meta"] = json!({ meta::VERSION: Revision::MODERN, meta::CLIENT_INFO: client, meta::CLIENT_CAPABILITIES: {} });
        } else if method == INITIALIZE {
            params = json!({ "protocolVersion": Revision::legacy().0, "capabilities": {}, "clientInfo": client });
        }
        frame::request(&Id::of(&1.into()), method, params)
    }

    async fn greet(&self, bare: &Bare) -> Option<Reply> {
        bare.post(&self.message(
            if self.is_modern { DISCOVER } else { INITIALIZE },
            json!({}),
        ))
        .await
    }

    /// The first refusal of a greeting and a request, or else the reply to the request. The greeting may be public.
    async fn visit(&self, bare: &Bare) -> Option<Reply> {
        let greeting = self.greet(bare).await?;
        if !greeting.status.is_success() {
            return Some(greeting);
        }
        let bare = if self.is_modern {
            bare.clone()
        } else {
            in_session(bare, &greeting)
        };
        if !self.is_modern {
            bare.post(&frame::notification("notifications/initialized", json!({})))
                .await;
        }
        let reply = bare
            .post(&self.message(&self.request.method, self.request.params.clone()))
            .await;
        if greeting.session.is_some() {
            bare.delete().await;
        }
        reply
    }

    /// The connection that the probes use is the first session.
    async fn sessions(&self, bare: &Bare) -> Option<String> {
        let greeting = self.greet(bare).await?;
        if greeting.status.is_server_error()
            || [StatusCode::BAD_REQUEST, StatusCode::CONFLICT].contains(&greeting.status)
        {
            return Some(format!(
                "a second session, while the first is open, is answered with {}",
                greeting.status
            ));
        }
        let ended = in_session(bare, &greeting);
        if greeting.session.is_none() || !ended.delete().await?.status.is_success() {
            return None;
        }
        let status = ended
            .post(&self.message(ListKind::Tools.method(), json!({})))
            .await?
            .status;
        (status != StatusCode::NOT_FOUND).then(|| {
            format!("a request in an ended session is answered with {status}, and must get 404")
        })
    }

    async fn tokens(&self, bare: &Bare) -> Option<String> {
        for (what, token) in [
            ("no token", None),
            ("a wrong token", Some("Bearer mcploupe-wrong-token")),
        ] {
            let reply = self.visit(&bare.with("Authorization", token)).await?;
            if reply.status != StatusCode::UNAUTHORIZED {
                return Some(format!(
                    "a request with {what} is answered with {}, and must get 401",
                    reply.status
                ));
            }
            if !bare.leads_to_metadata(reply.challenge.as_deref()).await {
                return Some("its 401 has no WWW-Authenticate challenge that leads to the resource's metadata".into());
            }
        }
        None
    }
}

/// `harmless` is a call of a read-only tool that has worked.
pub(super) async fn try_all(
    endpoint: &Endpoint,
    is_modern: bool,
    harmless: Option<Request>,
) -> Vec<Lapse> {
    let Endpoint::Remote(remote) = endpoint else {
        return Vec::new();
    };
    let Some(bare) = Bare::new(remote).filter(|_| endpoint.is_streamable()) else {
        return Vec::new();
    };
    let visitor = Visitor {
        is_modern,
        request: harmless.unwrap_or_else(|| Request::new(ListKind::Tools.method(), json!({}))),
    };
    let foreign = visitor
        .visit(&bare.with("Origin", Some(FOREIGN_ORIGIN)))
        .await
        .filter(|reply| reply.status.is_success());
    let found = [
        (
            LapseKind::Origin,
            foreign.map(|_| format!("a request with Origin: {FOREIGN_ORIGIN} is served")),
        ),
        (
            LapseKind::Session,
            if is_modern {
                None
            } else {
                visitor.sessions(&bare).await
            },
        ),
        (
            LapseKind::Token,
            if bare.has_token() {
                visitor.tokens(&bare).await
            } else {
                None
            },
        ),
    ];
    found
        .into_iter()
        .filter_map(|(kind, message)| Some(Lapse::of_server(kind, message?)))
        .collect()
}
