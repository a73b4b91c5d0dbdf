//! A step's `pages`: the answers of all pages as one.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::protocol::json::pairs;
use crate::session::{Call, Outcome, leads};

pub(super) const MAX_PAGES: usize = 10_000;

/// Adds the items of each list in `page`, at its top or one object down, to the same list of `all`.
fn append(all: &mut Value, page: &Value, depth: usize) {
    match (all, page) {
        (Value::Array(all), Value::Array(items)) => all.extend(items.iter().cloned()),
        (Value::Object(all), Value::Object(members)) if depth < 2 => {
            // A cursor that the last page leaves out must not stay.
            all.retain(|name, value| members.contains_key(name) || value.is_array());
            for (name, member) in members {
                append(all.entry(name).or_insert(Value::Null), member, depth + 1);
            }
        }
        (Value::Array(_), Value::Null) => {}
        (all, page) => *all = page.clone(),
    }
}

/// The data has every page's items and the last page's other members. The text is that of all pages.
pub(super) fn joined(pages: &[Arc<Call>]) -> Result<Outcome, String> {
    let (mut all, mut texts, mut last) = (Value::Null, Vec::new(), Value::Null);
    for outcome in pages.iter().filter_map(|page| page.outcome()) {
        last = outcome
            .data()
            .ok_or("pages needs answers with data, in structuredContent or one text of JSON")?
            .value()
            .clone();
        append(&mut all, &last, 0);
        texts.push(json!({ "type": "text", "text": outcome.text() }));
    }
    let members = || {
        std::iter::once(&last)
            .chain(pairs(&last).map(|(_, member)| member))
            .flat_map(pairs)
    };
    let says_more = |name: &str| {
        ["has_more", "has_next_page"].contains(&heck::ToSnakeCase::to_snake_case(name).as_str())
    };
    let goes_on = |(name, value): &(&String, &Value)| {
        let is_handle = name.starts_with("next")
            && leads::continuation(name).is_some()
            && (value.is_number() || value.as_str().is_some_and(|it| !it.is_empty()));
        is_handle || says_more(name) && **value == true
    };
    match members()
        .find(goes_on)
        .filter(|_| !members().any(|(name, value)| says_more(name) && *value == false))
    {
        Some((name, value)) => Err(format!(
            "page {} has {name} = {value}, which leads to no other page: it repeats, or fits no argument",
            pages.len()
        )),
        None => Ok(Outcome::Ok(
            json!({ "content": texts, "structuredContent": all }).into(),
        )),
    }
}
