//! Chooses the tool whose form gets a value from a result.

use serde_json::{Value, json};

use super::menu::{Choice, Menu};
use crate::protocol::ListKind;
use crate::protocol::json::plain;
use crate::protocol::path::Path;
use crate::protocol::text::excerpt;
use crate::session::takers::{Taker, takers};
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Location};

/// A larger value is a whole list or document, and no argument.
const MAX_BYTES: usize = 256 << 10;

pub(crate) fn menu(path: &Path, json: &str, cx: &Context) -> Effect {
    let value: Option<Value> = serde_json::from_str(json)
        .ok()
        .filter(|_| json.len() <= MAX_BYTES);
    let found = value
        .map(|value| takers(&cx.session().listing(ListKind::Tools).entries, path, &value))
        .unwrap_or_default();
    if found.is_empty() {
        return Effect::tell("No tool has an argument for this value; try one of its members.");
    }
    let choice = |it: &Taker| {
        Choice::new(
            &it.tool.key,
            &it.argument,
            format!(
                "{}  {}",
                excerpt(&plain(&it.value), 40),
                excerpt(it.tool.description(), 200)
            ),
        )
    };
    Effect::open(Menu::new(
        format!("Open {path} with"),
        found.iter().map(choice).collect(),
        move |index, _| {
            let Taker {
                tool,
                argument,
                value,
            } = &found[index];
            let takes_text =
                tool.value()["inputSchema"]["properties"][argument]["type"] == "string";
            let value = if takes_text {
                plain(value).into()
            } else {
                value.clone()
            };
            vec![Effect::Show(Location::Form {
                kind: ListKind::Tools,
                key: tool.key.clone(),
                values: Some(json!({ argument: value })),
            })]
        },
    ))
}
