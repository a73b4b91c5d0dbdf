//! The one answer to "which tools does a model see?". Pricing, search, chat and eval all start from it.

use std::sync::Arc;

use crate::protocol::Entry;

/// The tools that a host's config tells it to show its model.
#[derive(Clone, Debug, Default)]
pub struct ToolFilter {
    pub only: Option<Vec<String>>,
    pub left_out: Vec<String>,
}

impl ToolFilter {
    pub fn shows(&self, tool: &Entry) -> bool {
        !tool.is_for_app_only() && self.allows(tool)
    }

    pub fn allows(&self, tool: &Entry) -> bool {
        !self.left_out.contains(&tool.key)
            && self
                .only
                .as_ref()
                .is_none_or(|only| only.contains(&tool.key))
    }
}

/// A server as a model meets it. It can be sent to another thread.
#[derive(Clone)]
pub struct ModelView {
    /// The server's name in the host's config, or else its own. A host makes its prefix from it.
    pub name: String,
    pub instructions: String,
    /// Without those that the config hides, or that only an app can see.
    pub tools: Vec<Arc<Entry>>,
    /// All that the server lists, since a host reads those too.
    pub listed: Vec<Arc<Entry>>,
    pub filter: ToolFilter,
    pub conduct: Conduct,
}

/// What matters to hosts of how a server talks.
#[derive(Clone, Debug)]
pub struct Conduct {
    pub is_modern: bool,
    /// None if that has not been tried.
    pub speaks_legacy: Option<bool>,
    /// How many tools are on the first page.
    pub first_page: usize,
    /// A member that its `serverInfo` must have, and lacks.
    pub missing_info: Option<&'static str>,
    /// It has written something other than a message to stdout, after the handshake.
    pub is_noisy: bool,
    pub start: std::time::Duration,
}

impl ModelView {
    /// The same server, as if it did not list these tools.
    pub fn omit(&mut self, is_omitted: impl Fn(&Entry) -> bool) {
        self.tools.retain(|tool| !is_omitted(tool));
        self.filter.left_out.extend(
            self.listed
                .iter()
                .filter(|tool| is_omitted(tool))
                .map(|tool| tool.key.clone()),
        );
    }
}
