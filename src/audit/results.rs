//! Rules for what a tool returns when it succeeds.

use std::time::Duration;

use std::cell::LazyCell;

use serde_json::Value;

use super::Found;
use super::errors::text_of;
use super::hosts::SDK_FAILS_CALL;
use super::words::{Naming, Verb, is_cursor, regex, words_of};
use crate::cost::sdk::Task;
use crate::cost::{Pricing, result};
use crate::protocol::content;
use crate::protocol::json::{pairs, plain, walk};
use crate::protocol::text::excerpt;
use crate::schema::format;
use crate::secrets::look::looks_random;
use crate::session::{Call, Outcome, leads};

/// Claude Code warns and Codex cuts at about this many tokens.
const LARGE_TOKENS: usize = 10_000;
const SLOW: Duration = Duration::from_secs(5);
const ROUND_PAGES: [usize; 8] = [20, 25, 50, 100, 200, 250, 500, 1000];

fn success(call: &Call) -> Option<&Value> {
    call.answer()
        .filter(|_| matches!(call.outcome(), Some(Outcome::Ok(_))))
        .map(crate::protocol::json::Json::value)
}

pub(super) fn off_schema_result(call: &Call, found: &mut Found<'_>) {
    if let Some(problem) = call.output_check().and_then(|check| check.problems.first()) {
        found.say(
            call.request.subject(),
            format!("a result breaks the outputSchema: {problem}"),
        );
    }
}

pub(super) fn no_text_twin(call: &Call, found: &mut Found<'_>) {
    let Some(data) = success(call).and_then(|result| result.get("structuredContent")) else {
        return;
    };
    let text: String = success(call).into_iter().flat_map(content::texts).collect();
    let mut leaves = Vec::new();
    walk("", data, &mut |_, value| {
        leaves.extend(
            (leaves.len() < 20 && (value.is_string() || value.is_number())).then(|| plain(value)),
        );
    });
    // An image or an embedded resource may carry the data instead.
    let blocks = LazyCell::new(|| {
        success(call)
            .map(|result| result["content"].to_string())
            .unwrap_or_default()
    });
    let is_in_text = |leaf: &str| {
        text.contains(leaf)
            || (leaf.len() > "resource".len() && blocks.contains(leaf))
            || text.contains(Value::from(leaf).to_string().trim_matches('"'))
    };
    if !leaves.is_empty()
        && !leaves.iter().any(|leaf| is_in_text(leaf))
        && crate::protocol::Json::embedded(&text).is_none()
    {
        found.say(
            call.request.subject(),
            "the data is in structuredContent alone, and in no text block",
        );
    }
}

pub(super) fn oversized_result(call: &Call, found: &mut Found<'_>) {
    let is_long = call
        .answer()
        .is_some_and(|answer| answer.text().len() > LARGE_TOKENS);
    let tokens = success(call)
        .filter(|_| is_long)
        .map_or(0, |result| result::price(result, Pricing::default()).tokens);
    if tokens > LARGE_TOKENS {
        found.say(
            call.request.subject(),
            format!("a result costs about {tokens} tokens"),
        );
    }
}

/// The length of a result's longest list, and whether anything says that there is more.
pub(super) fn listing_in(call: &Call) -> Option<(usize, bool)> {
    let (result, data) = (success(call)?, leads::small_data(call));
    let (mut longest, mut is_told) = (
        0,
        regex!(r"(?i)truncat|more results|showing \d").is_match(&text_of(call)),
    );
    let mut open: Vec<&Value> = data
        .iter()
        .map(crate::protocol::json::Json::value)
        .collect();
    // Rows are not looked into: a `total` there is the row's own.
    while let Some(value) = open.pop() {
        longest = longest.max(value.as_array().map_or(0, Vec::len));
        is_told |= pairs(value).any(|(key, _)| {
            is_cursor(key)
                || words_of(key)
                    .iter()
                    .any(|word| ["total", "more", "next"].contains(&word.as_str()))
        });
        open.extend(pairs(value).map(|(_, member)| member));
    }
    let lines = || {
        content::texts(result)
            .flat_map(str::lines)
            .filter(|line| !line.trim().is_empty())
            .count()
    };
    Some((if data.is_some() { longest } else { lines() }, is_told))
}

pub(super) fn silent_truncation(call: &Call, found: &mut Found<'_>) {
    let Some((count, false)) = listing_in(call).filter(|(count, _)| ROUND_PAGES.contains(count))
    else {
        return;
    };
    let is_a_list = leads::small_data(call).is_some()
        || count >= 50
            && call
                .entry
                .as_ref()
                .is_some_and(|tool| Naming::of(tool).verb == Some(Verb::List));
    if is_a_list && !pairs(call.request.arguments()).any(|(_, value)| *value == count) {
        found.say(
            call.request.subject(),
            format!(
                "a result has exactly {count} items, with no cursor, total or word of truncation"
            ),
        );
    }
}

pub(super) fn silent_slow_call(call: &Call, found: &mut Found<'_>) {
    let took = call.took(call.started);
    if took > SLOW
        && call.progress.is_none()
        && call.task.is_none()
        && call.questions.is_empty()
        && call.answer().is_some()
    {
        found.say(
            call.request.subject(),
            format!(
                "a call took {:.1} s with no progress and no task",
                took.as_secs_f64()
            ),
        );
    }
}

pub(super) fn guessable_handle(call: &Call, found: &mut Found<'_>) {
    let data = success(call).and_then(|_| leads::small_data(call));
    let is_handle = |key: &str| {
        regex!(r"^(\w+_)?(handle|(job|session|export|upload|operation|run)_id)$").is_match(&words_of(key).join("_"))
// A to-do list has tasks too.
|| words_of(key) == ["task", "id"] && regex!(r"(?i)start|queue|running|working|pending|background").is_match(&(text_of(call) + call.request.subject()))
    };
    let issued = data
        .iter()
        .flat_map(|data| pairs(data.value()))
        .filter(|(key, value)| is_handle(key) && !value.is_null());
    let issued = issued.map(|(key, value)| (key.as_str(), plain(value).into_owned()));
    let is_counter =
        |handle: &str| !looks_random(handle) && regex!(r"^\D*\d{1,7}$").is_match(handle);
    let task = call
        .task
        .as_ref()
        .map(|task| ("task id", task.state.id.clone()));
    if let Some((name, handle)) = task
        .into_iter()
        .chain(issued)
        .find(|(_, handle)| is_counter(handle))
    {
        found.say(
            call.request.subject(),
            format!("the {name} {} is easy to guess", excerpt(&handle, 40)),
        );
    }
}

pub(super) fn task_without_ttl(call: &Call, found: &mut Found<'_>) {
    if call.task.as_ref().is_some_and(|task| {
        task.timeline
            .iter()
            .all(|(_, state)| state.time_to_live.is_none())
    }) {
        found.say(call.request.subject(), "its task has no time to live");
    }
}

/// JSON Schema takes `format` as a note, and the TypeScript SDK's client enforces it.
pub(super) fn off_format_result(call: &Call, found: &mut Found<'_>) {
    let Some((result, schema)) =
        success(call).zip(call.entry.as_ref().and_then(|tool| tool.output_schema()))
    else {
        return;
    };
    if let Some((path, format, text)) = format::first_breach(schema, &result["structuredContent"]) {
        let message = format!("{path} in a result is {text}, which breaks the format {format}");
        found
            .say(call.request.subject(), message)
            .with_recipe(format.contains("time").then_some(Task::ZonedTime))
            .refused_by(&SDK_FAILS_CALL);
    }
}

pub(super) fn bad_image(call: &Call, found: &mut Found<'_>) {
    let blocks = success(call)
        .map(|result| crate::protocol::json::each(&result["content"]))
        .into_iter()
        .flatten();
    for image in blocks.filter(|block| block["type"] == "image") {
        let blob = content::Blob {
            base64: image["data"].as_str().unwrap_or_default(),
            mime: image["mimeType"].as_str().unwrap_or_default(),
            uri: None,
        };
        let real = match blob
            .decode()
            .ok()
            .and_then(|bytes| imagesize::image_type(&bytes).ok())
        {
            Some(imagesize::ImageType::Png) => "image/png",
            Some(imagesize::ImageType::Jpeg) => "image/jpeg",
            Some(imagesize::ImageType::Gif) => "image/gif",
            Some(imagesize::ImageType::Webp) => "image/webp",
            _ => "neither PNG, JPEG, GIF nor WebP",
        };
        if real != blob.mime {
            found
                .say(
                    call.request.subject(),
                    format!(
                        "an image has the type {}, and its bytes are {real}",
                        excerpt(blob.mime, 40)
                    ),
                )
                .because(blob.mime);
        }
    }
}

pub(super) fn lost_task(call: &Call, found: &mut Found<'_>) {
    if let (Some(task), Some(Outcome::ProtocolError(error))) = (&call.task, call.outcome())
        && task.state.status != crate::protocol::task::TaskStatus::Expired
        && regex!(r"(?i)(unknown|no such|invalid) task|task.*(not found|unknown|does not exist)")
            .is_match(error.value()["message"].as_str().unwrap_or_default())
    {
        found.say(
            call.request.subject(),
            format!(
                "the server issued a task, and within its time to live answered {}",
                super::errors::quoted(call)
            ),
        );
    }
}
