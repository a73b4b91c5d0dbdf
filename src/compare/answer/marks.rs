//! The marks that a snapshot has in place of generated ids and times, and which of them stand for the same thing.
//!
//! A mark says what its value looked like: `{{id:1 uuid}}`, `{{id:2 ord_*, 12 characters}}`, `{{now+3600s YYYY-MM-DD}}`.
//! Snapshots of format 1 have bare marks, `{{id:1}}` and `{{now}}`, which say nothing of that.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::ids;
use super::words::{WordKind, split};
use crate::protocol::text::pattern;

static MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\{\{(?<what>id:\d+|now(?:[+-]\d+s)?)(?: (?<look>[^{}]+))?\}\}"));
static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(?<label>[a-z]+)[-_]\*, )?(?<length>\d+) (?<made_of>characters|digits)$")
});

/// A mark within a text.
pub(super) struct Mark<'a> {
    /// The text before it.
    pub before: &'a str,
    pub is_id: bool,
    pub is_bare: bool,
}

/// Whether the ids of two marks must also have the same number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbers {
    Count,
    /// Numbers go by first appearance, so they mean nothing in a list whose order does not count.
    Ignore,
}

pub(super) fn of_id(number: usize, id: &str) -> String {
    let shape = match (split(id).as_slice(), ids::label_of(id)) {
        ([word], _) if word.kind == WordKind::UniqueId && id.contains('-') => "uuid".into(),
        ([word], _) if word.kind == WordKind::UniqueId => "ulid".into(),
        (_, Some(label)) => format!("{}*, {} characters", &id[..=label.len()], id.len()),
        _ if id.bytes().all(|byte| byte.is_ascii_digit()) && id.len() >= ids::SHORTEST_NUMBER => {
            format!("{} digits", id.len())
        }
        _ => format!("{} characters", id.len()),
    };
    format!("{{{{id:{number} {shape}}}}}")
}

/// `seconds` is how far the time is from its call.
pub(super) fn of_time(seconds: i64, spelling: &str) -> String {
    match seconds {
        0 => format!("{{{{now {spelling}}}}}"),
        _ => format!("{{{{now{seconds:+}s {spelling}}}}}"),
    }
}

pub(super) fn within(text: &str) -> impl Iterator<Item = Mark<'_>> {
    MARK.captures_iter(text).map(|found| Mark {
        before: &text[..found.get_match().start()],
        is_id: found["what"].starts_with("id"),
        is_bare: found.name("look").is_none(),
    })
}

pub(super) fn bare(text: &str) -> Cow<'_, str> {
    MARK.replace_all(text, "{{$what}}")
}

/// The text with one plain word in place of each mark.
pub(super) fn as_words(text: &str) -> Cow<'_, str> {
    MARK.replace_all(text, "mark")
}

/// The rules of [`ids::have_one_shape`] and [`ids::are_relabelled`], for ids of which only the shapes are known.
fn shapes_agree(old: &str, new: &str) -> bool {
    let (Some(old), Some(new)) = (SHAPE.captures(old), SHAPE.captures(new)) else {
        return false;
    };
    let length = |shape: &Captures<'_>| shape["length"].parse().unwrap_or(0);
    let labels = old.name("label").zip(new.name("label"));
    ids::have_like_lengths(length(&old), length(&new))
        && old["made_of"] == new["made_of"]
        && labels.is_none_or(|(old, new)| old.as_str() == new.as_str())
}

/// Whether a stored text and a fresh one differ only in marks that stand for the same thing.
pub(super) fn agree(stored: &str, fresh: &str, numbers: Numbers) -> bool {
    let marks_agree = |(old, new): (Captures<'_>, Captures<'_>)| {
        let are_ids = old["what"].starts_with("id") && new["what"].starts_with("id");
        let looks = old.name("look").zip(new.name("look"));
        (old["what"] == new["what"] || are_ids && numbers == Numbers::Ignore)
            && looks.is_none_or(|(old, new)| {
                old.as_str() == new.as_str() || shapes_agree(old.as_str(), new.as_str())
            })
    };
    MARK.split(stored).eq(MARK.split(fresh))
        && MARK
            .captures_iter(stored)
            .zip(MARK.captures_iter(fresh))
            .all(marks_agree)
}
