//! Which tools could take a value from a result as an argument.

use std::sync::Arc;

use heck::ToSnakeCase;
use serde_json::Value;

use crate::protocol::Entry;
use crate::protocol::json::{each, pairs};
use crate::protocol::path::{Path, Step};

pub(crate) struct Taker {
    pub tool: Arc<Entry>,
    pub argument: String,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    ByName,
    BothAreIds,
    ByType,
}

/// `orders[3].id` goes by `id` and by `order_id`.
fn names_of(path: &Path) -> [String; 2] {
    let mut names = path
        .0
        .iter()
        .rev()
        .filter_map(Step::name)
        .map(ToSnakeCase::to_snake_case);
    let (own, holder) = (
        names.next().unwrap_or_default(),
        names.next().unwrap_or_default(),
    );
    [format!("{}_{own}", holder.trim_end_matches('s')), own]
}

fn fit(argument: &str, schema: &Value, names: &[String; 2], value: &Value) -> Option<Fit> {
    let argument = argument.to_snake_case();
    let is_id = |name: &str| name == "id" || name.ends_with("_id");
    let has_type = match schema["type"].as_str() {
        Some("string") => value.is_string(),
        Some("integer" | "number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some(_) => return None,
        None => true,
    };
    if names.contains(&argument) {
        Some(Fit::ByName)
    } else if !has_type || schema.get("enum").is_some() {
        None
    } else if is_id(&argument) && is_id(&names[1]) {
        Some(Fit::BothAreIds)
    } else {
        Some(Fit::ByType)
    }
}

/// The likeliest come first. Of an object, each member is offered to the arguments that have its name.
pub(crate) fn takers(tools: &[Arc<Entry>], path: &Path, value: &Value) -> Vec<Taker> {
    let (offered, loosest): (Vec<_>, _) = if value.is_object() {
        (
            pairs(value)
                .map(|(name, member)| (names_of(&path.with(Step::Member(name.clone()))), member))
                .collect(),
            Fit::ByName,
        )
    } else {
        (vec![(names_of(path), value)], Fit::ByType)
    };
    let mut found = Vec::new();
    for tool in tools {
        let schema = &tool.value()["inputSchema"];
        for (argument, property) in pairs(&schema["properties"]) {
            let fits = offered.iter().filter_map(|(names, value)| {
                Some((fit(argument, property, names, value)?, *value))
            });
            let Some((fit, value)) = fits
                .min_by_key(|(fit, _)| *fit)
                .filter(|(fit, _)| *fit <= loosest)
            else {
                continue;
            };
            let is_optional = !each(&schema["required"]).any(|name| name == argument);
            let taker = Taker {
                tool: tool.clone(),
                argument: argument.clone(),
                value: value.clone(),
            };
            found.push(((fit, is_optional, !tool.is_read_only()), taker));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, taker)| taker).collect()
}
