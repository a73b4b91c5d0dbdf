//! Other ways to look at a result's data: through a jq filter, as a table, or by the tokens of its fields.

use std::sync::{Arc, OnceLock};

use super::text::Write;
use crate::app::jq;
use crate::cost::{Family, fields};
use crate::protocol::Json;
use crate::protocol::path::{Path, Step};
use crate::render::{Doc, Role, cost};
use crate::session::{Call, leads};

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Shape {
    #[default]
    Tree,
    /// Of the list that this path lies in, or else of the longest.
    Table(Path),
    Fields,
}

#[derive(Clone, Default)]
pub(crate) struct Lens {
    pub shape: Shape,
    /// The latest filter that compiled.
    pub filter: Option<String>,
    /// The data of the call in view, for jq.
    input: Arc<OnceLock<jq::Input>>,
}

/// The innermost list of objects on the way to a value.
fn list_around(data: &Json, path: &Path) -> Option<(Path, Vec<Json>)> {
    let (mut value, mut list) = (Some(data.clone()), None);
    for depth in 0..=path.0.len() {
        let Some(here) = value else { break };
        let items = here.items().unwrap_or_default();
        value = match path.0.get(depth) {
            Some(Step::Member(name)) => here.members().get(name).cloned(),
            Some(Step::Index(index)) => items.get(*index).cloned(),
            _ => None,
        };
        if items.first().is_some_and(Json::is_object) {
            list = Some((Path(path.0[..depth].to_vec()), items));
        }
    }
    list
}

impl Lens {
    pub(crate) fn is_on(&self) -> bool {
        self.shape != Shape::Tree || self.filter.is_some()
    }

    /// The same lens, for another call.
    pub(super) fn forget_data(&mut self) {
        self.input = Arc::default();
    }

    fn data(&self, call: &Call) -> Result<Json, String> {
        let data = || {
            leads::data(call)
                .or(call.answer().cloned())
                .unwrap_or(serde_json::Value::Null.into())
        };
        match self
            .filter
            .as_deref()
            .filter(|filter| !filter.trim().is_empty())
        {
            Some(filter) => self.input.get_or_init(|| jq::Input::of(data())).run(filter),
            None => Ok(data()),
        }
    }

    /// `tokens` is what the whole result costs.
    pub(super) fn write(&self, call: Arc<Call>, tokens: usize, family: Family) -> Write {
        let lens = self.clone();
        Box::new(move |doc: &mut Doc| match (lens.data(&call), &lens.shape) {
            (Err(why), _) => _ = doc.line(Role::Bad, crate::protocol::text::excerpt(&why, 400)),
            (Ok(data), Shape::Tree) => doc.json(data.text()).fold_long_lists(),
            (Ok(data), Shape::Table(near)) => {
                match list_around(&data, near).or_else(|| leads::rows(&data)) {
                    Some((path, rows)) => doc.tabulate(path, rows),
                    None => _ = doc.line(Role::Dim, "The result has no list of objects."),
                }
            }
            (Ok(data), Shape::Fields) => {
                let total = if lens.filter.is_some() {
                    family.count(data.text())
                } else {
                    tokens
                };
                let parts = fields::split(&data, total, family);
                cost::ranking(
                    doc,
                    &parts
                        .iter()
                        .map(|(path, tokens)| (path.as_str(), *tokens))
                        .collect::<Vec<_>>(),
                );
            }
        })
    }
}
