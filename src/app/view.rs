//! What a model sees of a session's server.

use super::locate::server::Server;
use crate::hosts::ModelView;
use crate::session::Session;

pub(crate) fn name_of<'a>(session: &'a Session, server: Option<&'a Server>) -> &'a str {
    let configured = server.and_then(|server| server.source.as_ref());
    configured.map_or(session.server_name(), |(_, name)| name)
}

/// `server` is none for a recording or a saved listing, which has no config.
pub(crate) fn model_view(session: &Session, server: Option<&Server>) -> ModelView {
    session.view(
        Some(name_of(session, server)),
        server
            .map(|server| server.tool_filter.clone())
            .unwrap_or_default(),
    )
}
