//! Where a result leads: its next page, its links, the calls it suggests, and ids to use elsewhere.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use heck::ToSnakeCase;
use serde_json::Value;

use super::{Call, Outcome, Session};
use crate::protocol::json::{each, pairs, plain, scalars};
use crate::protocol::path::{Path, Step};
use crate::protocol::{Json, Request, code, content};

/// Larger results are not searched for leads while a key waits.
const SEARCHED_BYTES: usize = 1 << 20;
const SEARCHED_CALLS: usize = 1000;
const OFFERED: usize = 200_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Lead {
    Read(String),
    /// A call to open as a filled form; it is never sent unasked.
    Form {
        tool: String,
        arguments: Value,
    },
    Browse(String),
}

/// The parts of an error that a server gave as data.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct StructuredError {
    pub code: Option<String>,
    pub message: Option<String>,
    pub is_recoverable: Option<bool>,
    pub options: Vec<(String, Vec<String>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Advice {
    pub error: Option<StructuredError>,
    pub next_actions: Vec<String>,
    pub leads: Vec<Lead>,
}

pub(crate) fn data(call: &Call) -> Option<Json> {
    match call.outcome()? {
        Outcome::Ok(result) | Outcome::ToolError(result) => content::data(result),
        Outcome::ProtocolError(error) => error.members().get("data").cloned(),
        Outcome::NoAnswer(_) => None,
    }
}

/// The data, unless the answer is too large to search while a key waits.
pub(crate) fn small_data(call: &Call) -> Option<Json> {
    call.answer()
        .filter(|answer| answer.text().len() <= SEARCHED_BYTES)
        .and_then(|_| data(call))
}

pub(crate) fn advice(call: &Call) -> Advice {
    let mut advice = Advice::default();
    let Some(data) = small_data(call) else {
        return advice;
    };
    let mut error = StructuredError::default();
    let wants_browser = call
        .answer()
        .is_some_and(|it| it.value()["code"] == code::URL_ELICITATION_REQUIRED);
    let top = data.value();
    for (key, value) in [
        top,
        &top["error"],
        &top["error"]["details"],
        &top["details"],
    ]
    .into_iter()
    .flat_map(pairs)
    {
        let texts = || {
            each(value)
                .map(|item| plain(item.get("description").unwrap_or(item)).into_owned())
                .collect::<Vec<_>>()
        };
        match key.to_snake_case().as_str() {
            "code" | "error_code" => error.code = Some(plain(value).into_owned()),
            "message" | "error" if value.is_string() => {
                error.message = Some(plain(value).into_owned());
            }
            "recoverable" | "retryable" | "is_retryable" => error.is_recoverable = value.as_bool(),
            "next_actions" | "next_steps" => advice.next_actions.extend(texts()),
            "suggested_tool_calls" | "suggested_calls" => {
                advice.leads.extend(each(value).filter_map(suggested));
            }
            "elicitations" if wants_browser => advice.leads.extend(
                each(value).filter_map(|it| Some(Lead::Browse(it["url"].as_str()?.into()))),
            ),
            name if value.is_array()
                && ["valid", "allowed", "available", "options"]
                    .iter()
                    .any(|word| name.starts_with(word)) =>
            {
                error.options.push((name.replace('_', " "), texts()));
            }
            _ => {}
        }
    }
    advice.error = Some(error).filter(|error| {
        *error != StructuredError::default() && !matches!(call.outcome(), Some(Outcome::Ok(_)))
    });
    advice
}

fn suggested(call: &Value) -> Option<Lead> {
    let first = |keys: &[&str]| keys.iter().find_map(|key| call.get(key));
    let arguments = first(&["arguments", "args", "params", "parameters", "input"]).cloned();
    Some(Lead::Form {
        tool: first(&["tool", "name", "tool_name"])?.as_str()?.to_owned(),
        arguments: arguments.unwrap_or_else(|| serde_json::json!({})),
    })
}

/// For the name of a continuation handle, what it is a handle of: `next_page_token` gives `page_token`.
pub(crate) fn continuation(name: &str) -> Option<String> {
    let name = name.to_snake_case();
    let stem = name.strip_prefix("next_").or(name.strip_prefix("end_"));
    let is_position = |stem: &&str| {
        [
            "cursor", "token", "page", "offset", "marker", "start", "after",
        ]
        .iter()
        .any(|word| stem.contains(word))
    };
    let is_handle =
        ["cursor", "continuation", "continuation_token", "page_token"].contains(&name.as_str());
    stem.filter(is_position)
        .or(is_handle.then_some(name.as_str()))
        .map(str::to_owned)
}

/// The request for the page after this call's, if its result has a handle that fits one of the tool's arguments.
pub(crate) fn next_page(call: &Call) -> Option<Request> {
    let (Outcome::Ok(result), Some(tool)) = (
        call.outcome()?,
        call.entry.as_ref().filter(|_| call.is_tool()),
    ) else {
        return None;
    };
    let data = small_data(call)?;
    let holders = [data.value(), result.value()]
        .into_iter()
        .chain(pairs(data.value()).map(|(_, member)| member));
    let members: Vec<_> = holders.flat_map(pairs).collect();
    if members.iter().any(|(key, value)| {
        **value == false && matches!(key.to_snake_case().as_str(), "has_more" | "has_next_page")
    }) {
        return None;
    }
    let handles = members
        .into_iter()
        .filter(|(_, value)| value.is_number() || value.as_str().is_some_and(|it| !it.is_empty()));
    handles
        .filter_map(|(key, value)| Some((continuation(key)?, value)))
        .find_map(|(stem, value)| {
            let fits = |name: &&String| {
                let name = name.to_snake_case();
                name == stem
                    || name.ends_with(&format!("_{stem}"))
                    || stem.ends_with(&format!("_{name}"))
                    || stem == "cursor" && name == "after"
            };
            let name = pairs(&tool.value()["inputSchema"]["properties"])
                .map(|(name, _)| name)
                .find(fits)?;
            let mut arguments = call
                .request
                .arguments()
                .as_object()
                .cloned()
                .unwrap_or_default();
            let before = arguments.insert(name.clone(), value.clone());
            (before.as_ref() != Some(value))
                .then(|| Request::tool(&tool.key, Value::Object(arguments)))
        })
}

/// The run of calls, first page first, that ends with this one. `next_of` remembers [`next_page`].
pub(crate) fn pages<'a>(
    session: &'a Session,
    call: &'a Call,
    next_of: impl Fn(&Call) -> Option<&'a Request>,
) -> Vec<&'a Call> {
    let mut run = vec![call];
    let same_tool = session.calls[..call.id]
        .iter()
        .rev()
        .filter(|it| it.request.subject() == call.request.subject());
    for earlier in same_tool {
        if next_of(earlier) != Some(&run[run.len() - 1].request) {
            break;
        }
        run.push(earlier);
    }
    run.reverse();
    run
}

/// The calls whose results are searched for ids, newest first.
pub(crate) fn recent(session: &Session) -> Vec<Arc<Call>> {
    session
        .history()
        .rev()
        .take(SEARCHED_CALLS)
        .cloned()
        .collect()
}

/// Values that recent results held under an argument's name, newest first. `ticket_id` also finds a ticket's `id`.
pub(crate) fn offered_for(recent: &[Arc<Call>], argument: &str) -> Vec<String> {
    let wanted = argument.to_snake_case();
    let (mut found, mut known) = (Vec::new(), HashSet::new());
    for call in recent {
        let Some(data) = data(call) else { continue };
        let is_about = |noun: &str| call.request.subject().to_snake_case().contains(noun);
        let takes_id = wanted.strip_suffix("_id").is_some_and(is_about);
        let fits = |key: &str| {
            let key = key.to_snake_case();
            key == wanted
                || key.strip_suffix('s') == Some(&wanted)
                || takes_id && key == "id"
                || continuation(&key).as_ref() == Some(&wanted)
        };
        let mut verdicts = HashMap::new();
        for scalar in scalars(data.text()).filter(|it| !it.is_key && it.range.len() <= 512) {
            if *verdicts
                .entry(scalar.key)
                .or_insert_with(|| fits(scalar.key))
                && known.insert(scalar.text().into_owned())
            {
                found.push(scalar.text().into_owned());
            }
            if found.len() == OFFERED {
                return found;
            }
        }
    }
    found
}

/// The longest list of objects in some data, at its top or up to two levels down.
pub(crate) fn rows(data: &Json) -> Option<(Path, Vec<Json>)> {
    fn longest(data: &Json, at: Path) -> Option<(Path, Vec<Json>)> {
        if !data.is_object() {
            return data
                .items()
                .filter(|items| items.first().is_some_and(Json::is_object))
                .map(|items| (at, items));
        }
        let members = if at.0.len() < 2 {
            data.members().0
        } else {
            Vec::new()
        };
        let lists = members
            .into_iter()
            .rev()
            .filter_map(|(name, member)| longest(&member, at.with(Step::Member(name))));
        lists.max_by_key(|(_, items)| items.len())
    }
    longest(data, Path::default())
}

/// How many rows a page has, and how many the server says that there are in all.
pub(crate) fn row_counts(call: &Call) -> Option<(usize, Option<u64>)> {
    let data = small_data(call)?;
    let holders =
        std::iter::once(data.value()).chain(pairs(data.value()).map(|(_, member)| member));
    let is_total = |name: &str| {
        ["total", "total_count", "total_items", "total_results"]
            .contains(&name.to_snake_case().as_str())
    };
    let total = holders
        .flat_map(pairs)
        .filter(|(name, _)| is_total(name))
        .find_map(|(_, value)| value.as_u64());
    Some((rows(&data)?.1.len(), total))
}
