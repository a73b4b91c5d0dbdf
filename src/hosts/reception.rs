//! Applies a host's model to a server: which tools get through, under what names, and in what words.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::model::Twins;
use super::{Host, ModelView, codex};
use crate::protocol::{Entry, Revision};

#[derive(Clone)]
pub struct Loss {
    pub tool: Arc<Entry>,
    pub why: String,
    /// The model gets the tool, and its calls fail.
    pub is_offered: bool,
}

/// A tool as a host's model gets it.
#[derive(Clone, Debug)]
pub struct Given {
    pub tool: Arc<Entry>,
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// How many more characters the host's own words have than their placeholders.
    pub unshown: usize,
}

#[derive(Clone)]
pub struct Reception {
    pub host: Host,
    /// Why the model gets no tool at all.
    pub failure: Option<String>,
    /// What must be known before the host can be judged.
    pub doubt: Option<String>,
    pub lost: Vec<Loss>,
    /// With the host's name for each, in the server's order. They are kept also after a failure, to show what mending it would give.
    pub kept: Vec<(Arc<Entry>, String)>,
}

impl Reception {
    fn lose(&mut self, tool: &Arc<Entry>, why: String, is_offered: bool) {
        self.lost.push(Loss {
            tool: tool.clone(),
            why,
            is_offered,
        });
    }

    /// Keeps one tool of each name.
    fn name(&mut self, tools: &[&Arc<Entry>], server: &str) {
        let model = self.host.model();
        let names: Vec<String> = tools
            .iter()
            .map(|tool| (model.tool_name)(server, &tool.key))
            .collect();
        let mut holders: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            holders.entry(name).or_default().push(index);
        }
        for (index, (tool, name)) in tools.iter().zip(&names).enumerate() {
            let twins = &holders[name.as_str()];
            let (holder, name) = match model.twins {
                Twins::Renamed(rename) if twins.iter().any(|twin| tools[*twin].key != tool.key) => {
                    (
                        twins
                            .iter()
                            .copied()
                            .find(|twin| tools[*twin].key == tool.key)
                            .unwrap_or(index),
                        rename(server, &tool.key),
                    )
                }
                Twins::Last => (twins[twins.len() - 1], name.clone()),
                _ => (twins[0], name.clone()),
            };
            if holder == index {
                self.kept.push(((*tool).clone(), name));
            } else if tools[holder].key != tool.key {
                self.lose(
                    tool,
                    format!("{} gets the same name, {name}", tools[holder].key),
                    false,
                );
            }
        }
    }

    pub fn given(&self) -> impl Iterator<Item = Given> {
        self.kept
            .iter()
            .map(|(tool, name)| self.host.give(tool, name))
    }
}

impl Host {
    pub fn receive(self, view: &ModelView) -> Reception {
        let (model, conduct) = (self.model(), &view.conduct);
        let (legacy, speaks_legacy) = (
            Revision::legacy(),
            conduct
                .speaks_legacy
                .or(model.speaks_modern.then_some(true)),
        );
        let wrong_era = (!model.speaks_modern && speaks_legacy == Some(false)).then(|| {
            format!(
                "it does not speak {}, and the server does not list its tools in {legacy}",
                Revision::MODERN
            )
        });
        let mut reception = Reception {
            host: self,
            failure: wrong_era.or_else(|| (model.refuses_server)(view)),
            doubt: speaks_legacy
                .is_none()
                .then(|| format!("it needs {legacy}, which has not been tried")),
            lost: Vec::new(),
            kept: Vec::new(),
        };
        let mut taken = Vec::new();
        for (index, tool) in view.listed.iter().enumerate().filter(|(_, tool)| {
            view.filter.allows(tool) && !(model.hides_app_tools && tool.is_for_app_only())
        }) {
            let is_unread = !model.reads_every_page && index >= conduct.first_page;
            // A copy is parsed, so that a large listing keeps no memory.
            let copy = tool.for_one_look();
            if is_unread {
                reception.lose(
                    tool,
                    "it is not on the first page of tools, and no other is read".into(),
                    false,
                );
            } else if let Some(why) = (model.refuses_tool)(&copy, view) {
                reception.lose(tool, why, false);
            } else if let Some(why) = (model.fails_calls)(&copy, view) {
                reception.lose(tool, format!("its calls fail, as {why}"), true);
            } else if tool.problem.is_none() {
                taken.push(tool);
            }
        }
        reception.name(&taken, &view.name);
        reception
    }

    pub fn give(self, tool: &Arc<Entry>, name: &str) -> Given {
        let (description, schema, unshown) = (self.model().definition)(&tool.for_one_look());
        Given {
            tool: tool.clone(),
            name: name.to_owned(),
            description,
            schema,
            unshown,
        }
    }

    /// Whether its default model is told of none of the tool's arguments.
    pub fn erases_arguments(self, tool: &Entry) -> bool {
        self == Self::Codex && codex::erases_arguments(tool)
    }
}
