//! The arguments that walk a tool's list from its first page to its last.

use serde_json::Value;

use super::Arguments;
use super::mistakes::is_limit;
use crate::audit::words::{arguments, is_cursor, is_id, words_of};
use crate::protocol::Entry;
use crate::protocol::json::pairs;
use crate::session::{Call, leads};

pub(crate) const MOST_PAGES: usize = 60;

fn named(tool: &Entry, fits: impl Fn(&str) -> bool) -> Option<(&String, &Value)> {
    arguments(tool).find(|(name, _)| fits(name))
}

fn is_offset(name: &str) -> bool {
    ["offset", "skip", "start_index"].contains(&words_of(name).join("_").as_str())
}

fn is_page_number(name: &str) -> bool {
    ["page", "page_number"].contains(&words_of(name).join("_").as_str())
}

fn is_position(name: &str) -> bool {
    is_cursor(name) || is_offset(name) || is_page_number(name)
}

/// The first page of all that the tool lists, in pages so small that there are several. None if it does not page.
pub(crate) fn first(good: &Call) -> Option<Arguments> {
    let (tool, (rows, total)) = (good.entry.as_ref()?, leads::row_counts(good)?);
    if named(tool, is_position).is_none() && leads::next_page(good).is_none() {
        return None;
    }
    let required: Vec<&str> = crate::schema::required(&tool.value()["inputSchema"]).collect();
    let kept = pairs(good.request.arguments())
        .filter(|(name, _)| required.contains(&name.as_str()) || is_id(name));
    let mut first: Arguments = kept
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if let Some((name, schema)) = named(tool, is_limit) {
        let size = total.unwrap_or(rows as u64).div_ceil(4).clamp(2, 50);
        let size = size
            .min(schema["maximum"].as_u64().unwrap_or(u64::MAX))
            .max(schema["minimum"].as_u64().unwrap_or(0));
        first.insert(name.clone(), size.into());
    }
    Some(first)
}

/// The page after this one. None at the end.
pub(crate) fn next(page: &Call) -> Option<Arguments> {
    if let Some(request) = leads::next_page(page) {
        return request.arguments().as_object().cloned();
    }
    let (tool, (rows, _), mut next) = (
        page.entry.as_ref()?,
        leads::row_counts(page)?,
        page.request.arguments().as_object()?.clone(),
    );
    let is_short = named(tool, is_limit)
        .and_then(|(name, _)| next.get(name)?.as_u64())
        .is_some_and(|size| (rows as u64) < size);
    let (name, schema) = named(tool, |name| is_offset(name) || is_page_number(name))
        .filter(|_| !is_short && named(tool, is_cursor).is_none())?;
    let at = next
        .get(name)
        .or(schema.get("default"))
        .and_then(Value::as_u64);
    let following = if is_offset(name) {
        at.unwrap_or(0) + rows as u64
    } else {
        at.or(schema["minimum"].as_u64().filter(|least| *least == 1))? + 1
    };
    next.insert(name.clone(), following.into());
    Some(next)
}

/// Whether a call asks for all rows, so that its pages must add up to the total.
pub(in crate::audit) fn is_unfiltered(call: &Call) -> bool {
    pairs(call.request.arguments())
        .all(|(name, _)| is_limit(name) || is_position(name) || is_id(name))
}

/// Whether the server has said that this page is the last: by having no handle for another, or by being short.
pub(in crate::audit) fn is_last(page: &Call) -> bool {
    let cannot_tell = page
        .entry
        .as_ref()
        .and_then(|tool| named(tool, is_page_number))
        .is_some_and(|(name, _)| page.request.arguments().get(name).is_none());
    next(page).is_none() && !cannot_tell
}
