//! What a model sees of a session's server.

use super::locate::server::Server;
use crate::hosts::{ModelView, ToolFilter};
use crate::protocol::ListKind;
use crate::session::Session;

pub(crate) fn name_of<'a>(session: &'a Session, server: Option<&'a Server>) -> &'a str {
    let configured = server.and_then(|server| server.source.as_ref());
    configured.map_or(session.server_name(), |(_, name)| name)
}

/// `server` is none for a recording or a saved listing, which has no config.
pub(crate) fn model_view(session: &Session, server: Option<&Server>) -> ModelView {
    let unfiltered = ToolFilter::default();
    let filter = server.map_or(&unfiltered, |server| &server.tool_filter);
    let listed = session.listing(ListKind::Tools).entries.iter();
    ModelView {
        name: name_of(session, server).to_owned(),
        instructions: session.instructions().to_owned(),
        tools: listed.filter(|tool| filter.shows(tool)).cloned().collect(),
    }
}
