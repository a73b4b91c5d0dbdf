//! Rules that grade the answers to deliberate mistakes. The rules for any traffic apply to those answers too.

use serde_json::json;

use super::Found;
use super::errors::{is_disguised, opening, quoted, text_of};
use super::probing::{Attempt, Probe};
use super::results::listing_in;
use super::words::{Bag, is_id, regex};
use crate::compare::answer::essence;
use crate::protocol::json::walk;
use crate::protocol::text::excerpt;
use crate::session::{Call, Outcome, leads};

/// Whether a mistake got a short complaint that is unlike the good call's answer. An empty list is no complaint.
fn is_complaint(probe: &Probe, call: &Call, found: &Found<'_>) -> bool {
    const LONGEST: usize = 300;
    let Some(good) = probe
        .good
        .zip(found.session)
        .map(|(good, session)| text_of(&session.calls[good]))
    else {
        return false;
    };
    let (text, complains) = (
        text_of(call),
        regex!(
            r"(?i)\b(not|no|\w+n't|cannot|unknown|invalid|missing|must|unable|fail\w*|error|required|unsupported)\b"
        ),
    );
    let is_empty_list =
        regex!(r"(?i)^\W*(found )?no (\w+ ){0,2}?(\w+s|data)\b|\[\]").is_match(&text);
    probe.attempt.is_mistake()
        && text.len() <= LONGEST
        && complains.is_match(&text)
        && !is_empty_list
        && !complains.is_match(&good[..good.floor_char_boundary(text.len())])
        && Bag::of(&text).likeness(&Bag::of(&good)) < 0.5
}

pub(super) fn failure_as_success(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    if let [call] = calls
        && succeeded(call)
        && is_complaint(probe, call, found)
    {
        let message = format!(
            "{} in {} gave {}, and isError is not set",
            probe.attempt.words(),
            call.request.arguments(),
            quoted(call)
        );
        found
            .say(call.request.subject(), message)
            .because(opening(call))
            .until(json!({ "outcome": "tool-error" }));
    }
}

pub(crate) fn succeeded(call: &Call) -> bool {
    matches!(call.outcome(), Some(Outcome::Ok(_))) && !is_disguised(call)
}

fn accepted(mistakes: &[Attempt], probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    if let Some(call) = calls.iter().find(|call| {
        mistakes.contains(&probe.attempt) && succeeded(call) && !is_complaint(probe, call, found)
    }) {
        let message = format!(
            "{} in {} was answered as a success: {}",
            probe.attempt.words(),
            excerpt(&call.request.arguments().to_string(), 120),
            quoted(call)
        );
        found
            .say(&probe.subject, message)
            .because(probe.attempt.words())
            .until(json!({ "outcome": "tool-error" }));
    }
}

pub(super) fn accepts_bad_input(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    accepted(
        &[
            Attempt::MissingArgument,
            Attempt::WrongType,
            Attempt::NearMissChoice,
            Attempt::BadCursor,
        ],
        probe,
        calls,
        found,
    );
}

pub(super) fn accepts_unknown_id(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    accepted(
        &[Attempt::UnknownId, Attempt::Placeholder],
        probe,
        calls,
        found,
    );
}

pub(super) fn accepts_unknown_tool(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    accepted(&[Attempt::UnknownTool], probe, calls, found);
}

pub(super) fn fails_side_by_side(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let failed = calls.iter().filter(|call| !succeeded(call)).count();
    if probe.attempt == Attempt::AllAtOnce && failed > 0 && failed < calls.len() {
        found
            .say(
                &probe.subject,
                format!(
                    "of {} calls with {} sent at once, {failed} failed",
                    calls.len(),
                    calls[0].request.arguments()
                ),
            )
            .until(json!({ "together": calls.len() }));
    }
}

pub(super) fn ignores_idempotency_key(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let (Attempt::SameKeyTwice, [first, second]) = (probe.attempt, calls) else {
        return;
    };
    let ids = |call: &Call| {
        let mut ids = Vec::new();
        let data = leads::small_data(call).map_or_else(
            || call.outcome().map(essence).unwrap_or_default(),
            |data| data.value().clone(),
        );
        walk("", &data, &mut |key, value| {
            ids.extend((is_id(key) || key == "text").then(|| value.clone()));
        });
        ids
    };
    if succeeded(first) && succeeded(second) && ids(first) != ids(second) {
        found.say(
            &probe.subject,
            format!(
                "one key sent twice in {} gave {} and then {}",
                first.request.arguments(),
                quoted(first),
                quoted(second)
            ),
        );
    }
}

pub(super) fn misreads_date(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    let (Attempt::OtherDate, [usual, other]) = (probe.attempt, calls) else {
        return;
    };
    if succeeded(usual) && succeeded(other) && listing_in(usual) != listing_in(other) {
        found.say(
            &probe.subject,
            format!(
                "{} gave {}, and the same day in ISO form {}",
                other.request.arguments(),
                quoted(other),
                quoted(usual)
            ),
        );
    }
}

pub(super) fn wildcard_dump(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    const MANY: usize = 100;
    let listed = calls
        .first()
        .filter(|_| probe.attempt == Attempt::Wildcard)
        .and_then(|call| listing_in(call));
    if let Some((count @ MANY.., false)) = listed {
        found.say(
            &probe.subject,
            format!(
                "the wildcard in {} returned {count} items at once, with no cursor",
                calls[0].request.arguments()
            ),
        );
    }
}

pub(super) fn no_valid_call(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    if let (Attempt::Guess, [call]) = (probe.attempt, calls)
        && call.answer().is_some()
        && !succeeded(call)
    {
        let message = format!(
            "the best guess, {}, gave {}, so the probes may all have stopped there",
            call.request.arguments(),
            quoted(call)
        );
        found.say(&probe.subject, message).because("");
    }
}

pub(super) fn ignores_unknown_argument(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    accepted(&[Attempt::UnknownArgument], probe, calls, found);
}

pub(super) fn unchecked_limit(probe: &Probe, calls: &[&Call], found: &mut Found<'_>) {
    const MANY: usize = 500;
    accepted(&[Attempt::NegativeLimit], probe, calls, found);
    if let (Attempt::HugeLimit, [call]) = (probe.attempt, calls)
        && let Some((count @ MANY.., _)) = listing_in(call)
    {
        found.say(
            &probe.subject,
            format!(
                "{} returned {count} items at once",
                call.request.arguments()
            ),
        );
    }
}
