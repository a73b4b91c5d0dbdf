//! The directories that review a server before they list it. Only what a listing shows is judged here.

use super::model::{Basis, Model, PLAIN};
use super::strictness::any_tool;
use crate::protocol::Entry;

pub(super) static CLAUDE: Model = Model {
    name: "claude-directory",
    title: "Claude's directory",
    basis: Basis::Read {
        source: "https://claude.com/docs/connectors/building/review-criteria",
        date: "2027-01-02",
    },
    refuses_server: |view| {
        any_tool(&view.listed, |tool| {
            untitled(tool).or_else(|| unmarked(tool)).or_else(|| {
                (tool.key.len() > 64).then(|| "its name is longer than 64 characters".into())
            })
        })
    },
    ..PLAIN
};

pub(super) static CHATGPT: Model = Model {
    name: "chatgpt-directory",
    title: "ChatGPT's directory",
    basis: Basis::Read {
        source: "https://developers.openai.com/apps-sdk/app-submission-guidelines",
        date: "2027-01-02",
    },
    refuses_server: |view| {
        let unset = |tool: &Entry| {
            ["readOnlyHint", "destructiveHint", "openWorldHint"]
                .into_iter()
                .find(|hint| tool.hint(hint).is_none())
        };
        any_tool(&view.listed, |tool| {
            Some(format!("it has no {}", unset(tool)?))
        })
    },
    ..PLAIN
};

fn untitled(tool: &Entry) -> Option<String> {
    let titles = [
        &tool.value()["title"],
        &tool.value()["annotations"]["title"],
    ];
    titles
        .iter()
        .all(|title| title.as_str().is_none_or(|title| title.trim().is_empty()))
        .then(|| "it has no title".into())
}

fn unmarked(tool: &Entry) -> Option<String> {
    (!tool.is_read_only() && tool.hint("destructiveHint").is_none())
        .then(|| "it has neither readOnlyHint: true nor a destructiveHint".into())
}
