//! What the MCP clients inside hosts refuse. Each host's file says which of these hold for it.

use std::time::Duration;

use serde_json::Value;

use super::ModelView;
use crate::protocol::conform::{Breach, mismatches};
use crate::protocol::json::pairs;
use crate::protocol::{Entry, Era, ListKind, types};
use crate::schema::reference;
use crate::schema::validate::schema_error;

/// Measured as more than 12 s and less than 35 s.
const LONGEST_START: Duration = Duration::from_secs(30);

pub(super) fn bad_greeting(view: &ModelView) -> Option<String> {
    view.conduct
        .missing_info
        .map(|member| format!("its serverInfo has no {member}"))
}

pub(super) fn slow_start(view: &ModelView) -> Option<String> {
    (view.conduct.start > LONGEST_START)
        .then(|| format!("it takes more than {} s to start", LONGEST_START.as_secs()))
}

/// The first member that is missing or has the wrong type, of those that a client `minds` by their path and by whether they are null.
pub(super) fn wrong_member(
    tool: &Entry,
    era: Era,
    minds: impl Fn(&str, bool) -> bool,
) -> Option<String> {
    let is_null = |path: &str| {
        path.split('.')
            .try_fold(tool.value(), |within, name| within.get(name))
            .is_some_and(Value::is_null)
    };
    let wrong = || {
        mismatches(&tool.json, types::entry(ListKind::Tools), era)
            .into_iter()
            .find(|it| it.breach == Breach::Type && minds(&it.path, is_null(&it.path)))
    };
    tool.problem
        .as_ref()
        .map(|problem| format!("it {problem}"))
        .or_else(|| Some(format!("its {}", wrong()?)))
}

/// The first tool that `fails`, which takes the whole server with it.
pub(super) fn any_tool<'a>(
    tools: impl IntoIterator<Item = &'a std::sync::Arc<Entry>>,
    fails: impl Fn(&Entry) -> Option<String>,
) -> Option<String> {
    tools
        .into_iter()
        .find_map(|tool| Some(format!("{}: {}", tool.key, fails(tool)?)))
}

pub(super) fn untyped_input(tool: &Entry) -> Option<String> {
    (tool.value()["inputSchema"]["type"] != "object")
        .then(|| "the type of its inputSchema is not \"object\"".into())
}

/// What version 1 of the TypeScript SDK wants of the top of a schema.
pub(super) fn odd_root(tool: &Entry, member: &str) -> Option<String> {
    let schema = &tool.value()[member];
    let has_odd_property = schema.get("properties").is_some_and(|all| {
        !all.is_object() || pairs(all).any(|(_, it)| !it.is_object() && !it.is_array())
    });
    let has_odd_required = schema.get("required").is_some_and(|names| {
        names
            .as_array()
            .is_none_or(|names| !names.iter().all(Value::is_string))
    });
    let what = if has_odd_property {
        "a property whose schema is no object"
    } else {
        "a required that is no list of names"
    };
    (has_odd_property || has_odd_required).then(|| format!("its {member} has {what}"))
}

/// Why Ajv does not compile a tool's `outputSchema`, apart from its references.
pub(super) fn uncompiled_output(tool: &Entry) -> Option<String> {
    let (schema, mut why) = (tool.output_schema()?, None);
    reference::visit(schema, &mut |_, part| {
        if part["enum"].as_array().is_some_and(Vec::is_empty) {
            why = Some("an empty enum");
        } else if part.get("nullable").is_some() && part.get("type").is_none() {
            why = Some("nullable without a type");
        } else if part["pattern"]
            .as_str()
            .is_some_and(|source| regress::Regex::with_flags(source, "u").is_err())
        {
            why = Some("a pattern that JavaScript cannot compile");
        }
    });
    why.map(|why| format!("its outputSchema has {why}"))
        .or_else(|| {
            Some(format!(
                "its outputSchema is invalid: {}",
                schema_error(schema)?
            ))
        })
}
