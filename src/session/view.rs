//! A session's server as a host meets it.

use super::{Connection, Session};
use crate::hosts::{Conduct, ModelView, ToolFilter};
use crate::protocol::ListKind;

impl Session {
    fn speaks_legacy(&self) -> Option<bool> {
        if !self.server().is_some_and(Connection::is_modern) {
            return Some(true);
        }
        let fetches = &self.listing(ListKind::Tools).fetches;
        let has_listed = fetches
            .iter()
            .any(|fetch| !self.connections[fetch.connection].is_modern());
        let tried = self
            .connections
            .iter()
            .rfind(|connection| connection.was_offered_legacy && !connection.is_modern());
        tried.map(|connection| {
            has_listed || connection.revision.is_some() && !connection.has_failed_listing
        })
    }

    /// `name` and `filter` are those of a host's config.
    pub(crate) fn view(&self, name: Option<&str>, filter: ToolFilter) -> ModelView {
        let (listing, server) = (self.listing(ListKind::Tools), self.server());
        let lacks = |member: &&str| {
            server.is_some_and(|it| !it.is_modern() && !it.info()[member].is_string())
        };
        let conduct = Conduct {
            is_modern: server.is_some_and(Connection::is_modern),
            speaks_legacy: self.speaks_legacy(),
            first_page: listing.pages.first().map_or(usize::MAX, |page| page.count),
            missing_info: ["name", "version"].into_iter().find(lacks),
            is_noisy: server.is_some_and(|it| it.is_noisy),
            start: server.map(Connection::start_took).unwrap_or_default(),
        };
        ModelView {
            name: name.unwrap_or(self.server_name()).to_owned(),
            instructions: self.instructions().to_owned(),
            tools: listing
                .entries
                .iter()
                .filter(|tool| filter.shows(tool))
                .cloned()
                .collect(),
            listed: listing.entries.to_vec(),
            filter,
            conduct,
        }
    }
}
