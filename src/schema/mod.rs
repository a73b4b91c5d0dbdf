//! A JSON Schema as a tree of fields; typed text to values; validation. Shared by forms and `k=v`.

pub mod arguments;
pub(crate) mod field;
pub mod form;
pub(crate) mod format;
pub(crate) mod js_pattern;
pub mod reference;
mod signature;
pub(crate) mod validate;

use serde_json::Value;

use crate::protocol::json::each;

pub use field::{Field, FieldKind};
pub use signature::Signature;
pub use validate::{Checker, Problem};

/// The names that a schema itself lists as required.
pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    each(&schema["required"]).filter_map(Value::as_str)
}

/// The candidate that a mistyped word most likely meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = word.len() > 2
            && candidate.len() > 2
            && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate)
            + if contained { 0.5 } else { 0.0 }
    };
    let scored = candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate));
    scored
        .filter(|(score, _)| *score >= 0.5)
        .min_by(|one, other| other.0.total_cmp(&one.0))
        .map(|(_, name)| name)
}

/// Finishes a refusal of `word`: the nearest right answer, or else what there is to choose from.
pub fn suggestion(word: &str, candidates: &[&str]) -> String {
    const SHOWN: usize = 12;
    match nearest(word, candidates.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None if candidates.is_empty() => "there are none".to_owned(),
        None if candidates.len() <= SHOWN => format!("choose from {}", candidates.join(", ")),
        None => format!(
            "choose from {} and {} more",
            candidates[..SHOWN].join(", "),
            candidates.len() - SHOWN
        ),
    }
}
