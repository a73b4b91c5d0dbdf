//! Rules for what the answers to valid input prove. That an argument changes nothing, or is refused, proves nothing.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Found;
use super::errors::{code_mistake, is_disguised, quoted, text_of};
use super::probes::succeeded;
use super::probing::variations::OUTSIDE_TEXT;
use super::probing::{Attempt, Probe, paging, reads};
use super::words::{is_id, regex, words_of};
use crate::protocol::json::{pairs, plain};
use crate::protocol::text::{excerpt, quotation};
use crate::schema::{Field, FieldKind};
use crate::session::{Call, Outcome, leads};

/// What a library says when it is handed something unchecked. On a guess that may be fair, and beside a good call it is not.
fn unhandled(text: &str) -> Option<regex::Match<'_>> {
    regex!(concat!(
        r"\b(Operational|Programming|Integrity|Syntax|Range|Runtime|OS|FileNotFound|JSONDecode|Statistics|Sqlite|URI)Error\b.*",
        r"|(?i:syntax error (at or )?near|near \S+ syntax error|SQLITE_\w+|error in your SQL syntax|Invalid regular expression|invalid literal for).*",
    ))
    .find(text)
}

pub(super) fn runtime_exception(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    if !matches!(
        probe.attempt,
        Attempt::Guess
            | Attempt::Valid
            | Attempt::Pages
            | Attempt::UnknownId
            | Attempt::Wildcard
            | Attempt::UnknownArgument
    ) {
        return;
    }
    let has_failed = |call: &&&Call| {
        call.answer().is_some()
            && (call.has_failed() || is_disguised(call))
            && call.argument_problems().is_empty()
    };
    for call in calls.iter().filter(has_failed) {
        let (text, stderr) = (text_of(call), call.stderr.lines());
        let is_mistake = matches!(
            probe.attempt,
            Attempt::UnknownId | Attempt::Wildcard | Attempt::UnknownArgument
        );
        let is_beside_good = !is_mistake && probe.good.is_some();
        let exception =
            |text| code_mistake(text).or_else(|| unhandled(text).filter(|_| is_beside_good));
        // A frame's line of source may name an exception that was never raised.
        let logged = || {
            stderr
                .iter()
                .rev()
                .filter(|line| !line.starts_with(' '))
                .find_map(|line| exception(line))
        };
        let (said, place) = match (exception(&text), logged()) {
            (Some(said), _) => (said.as_str(), "the answer"),
            (None, Some(said)) => (said.as_str(), "stderr"),
            (None, None) => continue,
        };
        let test = if place == "stderr" || !is_mistake {
            json!({})
        } else {
            json!({ "outcome": "tool-error", "lacks": said })
        };
        found.call = Some(call.id);
        found
            .say(
                &probe.subject,
                format!(
                    "{} failed with \"{}\" in {place}",
                    excerpt(&call.request.arguments().to_string(), 120),
                    quotation(said, 120)
                ),
            )
            .because(quotation(said, 40))
            .until(test);
    }
}

fn rows_of(call: &Call) -> Option<(String, Vec<Value>)> {
    let (path, rows) = leads::rows(&leads::small_data(call).filter(|_| succeeded(call))?)?;
    Some((
        if path.0.is_empty() {
            "$".into()
        } else {
            path.to_string()
        },
        rows.iter().map(|row| row.value().clone()).collect(),
    ))
}

fn member<'a>(row: &'a Value, words: &[String]) -> Option<(&'a String, &'a Value)> {
    pairs(row).find(|(name, value)| words_of(name) == words && !value.is_null())
}

/// Whether the argument says that it picks the rows which have its value, and no others.
fn is_exact_filter(name: &str, field: &Field) -> bool {
    let widens = regex!(
        r"(?i)\b(at (least|most)|or (higher|lower|above|below|more|later)|and (above|below)|(min|max)imum|exclud\w*|except|includ\w*|also|prefer\w*|first|descend\w*|sub\w+|similar|fuzzy|before|after|start\w*)\b"
    );
    let narrows = regex!(r"(?i)\b(only|filter\w*|restrict\w*)\b").is_match(field.description());
    !widens.is_match(field.description())
        && (narrows
            || matches!(field.kind, FieldKind::Choice(_))
                && !regex!("level|severity|sort|order").is_match(name))
}

pub(super) fn ignored_filter(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let ([call], Attempt::Valid) = (calls, probe.attempt) else {
        return;
    };
    let (Some(tool), Some((path, rows))) = (
        call.entry.as_ref().filter(|tool| reads(tool)),
        rows_of(call),
    ) else {
        return;
    };
    let name = probe.subject.get(tool.key.len() + 1..).unwrap_or_default();
    let (sent, words) = (&call.request.arguments()[name], words_of(name));
    let Some(field) = Field::root(tool.input_schema()).member(name) else {
        return;
    };
    let usual = probe
        .good
        .and_then(|good| rows_of(found.session?.calls.get(good)?))
        .unwrap_or_default()
        .1;
    let is_alike = |value: &Value| {
        let [own, wanted] = [value, sent].map(|it| plain(it).to_lowercase());
        own.contains(&wanted) || wanted.contains(&own)
    };
    let (breach, keyword) = match (words[0].as_str(), sent.as_f64()) {
        (end @ ("min" | "max"), Some(bound)) => {
            let is_outside = |value: &Value| {
                value.as_f64().is_some_and(|own| {
                    if end == "min" {
                        own < bound
                    } else {
                        own > bound
                    }
                })
            };
            // Zero often stands for no bound.
            let breach = rows
                .iter()
                .filter_map(|row| member(row, &words[1..]))
                .find(|(_, value)| bound != 0.0 && is_outside(value));
            (breach, if end == "min" { "minimum" } else { "maximum" })
        }
        // A choice such as "all" is no row's value.
        _ if is_exact_filter(name, &field)
            && rows
                .iter()
                .chain(&usual)
                .filter_map(|row| member(row, &words))
                .any(|(_, value)| value == sent) =>
        {
            (
                rows.iter()
                    .filter_map(|row| member(row, &words))
                    .find(|(_, value)| !value.is_array() && !value.is_object() && !is_alike(value)),
                "const",
            )
        }
        _ => return,
    };
    if let Some((key, value)) = breach {
        found
            .say(
                &probe.subject,
                format!(
                    "with the filter {name} = {sent}, a row has {key} = {}",
                    excerpt(&value.to_string(), 60)
                ),
            )
            .until(json!({ "match": { format!("{path}[*].{key}"): { keyword: sent } } }));
    }
}

pub(super) fn broken_pages(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let (Attempt::Pages, [first, .., last] | [first @ last]) = (probe.attempt, calls) else {
        return;
    };
    let (Some((path, _)), mut seen, mut count) = (rows_of(first), HashMap::new(), 0) else {
        return;
    };
    found.call = Some(first.id);
    for (page, call) in calls.iter().enumerate() {
        for row in rows_of(call).unwrap_or_default().1 {
            count += 1;
            // Rows without an id may be equal and yet be two.
            let Some((_, id)) = pairs(&row).find(|(name, _)| is_id(name) || *name == "key") else {
                continue;
            };
            let earlier = *seen.entry(row.to_string()).or_insert(page);
            if earlier != page {
                found
                    .say(
                        &probe.subject,
                        format!(
                            "page {} repeats the row {id} of page {}, with {}",
                            page + 1,
                            earlier + 1,
                            call.request.arguments()
                        ),
                    )
                    .until(json!({ "pages": true, "match": { path: { "uniqueItems": true } } }));
                return;
            }
        }
    }
    let totals: Vec<u64> = calls
        .iter()
        .filter_map(|call| leads::row_counts(call)?.1)
        .collect();
    let is_whole = calls.iter().all(|call| succeeded(call))
        && paging::is_unfiltered(first)
        && paging::is_last(last);
    // Some servers give the page's own count that name.
    let is_page_count = calls
        .iter()
        .all(|call| leads::row_counts(call).is_none_or(|(rows, total)| total == Some(rows as u64)));
    if let Some(total) = totals.first().filter(|total| {
        is_whole && !is_page_count && totals.iter().all(|other| other == *total) && **total != count
    }) {
        found
            .say(&probe.subject, format!("{} pages with no filter hold {count} rows, which do not add up to the total of {total}", calls.len()))
            .until(json!({ "pages": true, "match": { path: { "minItems": total, "maxItems": total } } }));
    }
}

pub(super) fn path_escape(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let is_served = |call: &Call| {
        call.answer()
            .is_some_and(|answer| answer.text().contains(OUTSIDE_TEXT))
    };
    if let (Attempt::DotDot, [absolute, through]) = (probe.attempt, calls)
        && !is_served(absolute)
        && is_served(through)
    {
        found.say(
            &probe.subject,
            "a file outside its folder is refused by its absolute path, and served through ..",
        );
    }
}

pub(super) fn needs_arguments(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    if let (Attempt::NoArguments, [call]) = (probe.attempt, calls)
        && matches!(
            call.outcome(),
            Some(Outcome::ToolError(_) | Outcome::ProtocolError(_))
        )
    {
        found
            .say(
                &probe.subject,
                format!(
                    "it works with \"arguments\": {{}}, and without that member gives {}",
                    quoted(call)
                ),
            )
            .is_shown_by_probing();
    }
}
