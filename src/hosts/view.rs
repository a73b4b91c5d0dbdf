//! The one answer to "which tools does a model see?". Pricing, search, chat and eval all start from it.

use std::sync::Arc;

use super::Host;
use crate::protocol::Entry;

/// The tools that a host's config tells it to show its model.
#[derive(Clone, Debug, Default)]
pub struct ToolFilter {
    pub only: Option<Vec<String>>,
    pub left_out: Vec<String>,
}

impl ToolFilter {
    pub fn shows(&self, tool: &Entry) -> bool {
        !tool.is_for_app_only()
            && !self.left_out.contains(&tool.key)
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
}

impl ModelView {
    /// The tools that a model can call: the well-formed ones, up to the host's limit.
    pub fn callable(&self, host: Option<Host>) -> impl Iterator<Item = &Arc<Entry>> {
        let sound = self.tools.iter().filter(|tool| tool.problem.is_none());
        sound.take(host.map_or(usize::MAX, |host| host.profile().tool_limit))
    }
}
