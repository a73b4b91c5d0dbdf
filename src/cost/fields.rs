//! How the tokens of a result's data divide among its fields.

use std::collections::HashMap;

use super::Family;
use crate::protocol::Json;
use crate::protocol::path::{Path, Step};

/// Of a longer list, this many items are counted, at even steps.
const SAMPLED_ITEMS: usize = 400;
/// Of a longer value, this much is counted.
const SAMPLED_BYTES: usize = 16 << 10;

fn add(data: &Json, at: Path, weight: f64, family: Family, tokens: &mut HashMap<Path, f64>) {
    let members = data.members().0;
    let items = data
        .items()
        .filter(|items| items.first().is_some_and(Json::is_object))
        .unwrap_or_default();
    if members.is_empty() && items.is_empty() {
        let counted = &data.text()[..data.text().floor_char_boundary(SAMPLED_BYTES)];
        let name = family.count(&format!("\"{}\":", at.last_name()));
        let value = family.count(counted) as f64 * data.text().len() as f64 / counted.len() as f64;
        *tokens.entry(at).or_default() += weight * (name as f64 + value);
        return;
    }
    for (name, member) in members {
        add(&member, at.with(Step::Member(name)), weight, family, tokens);
    }
    let sample = items
        .iter()
        .step_by(items.len().div_ceil(SAMPLED_ITEMS).max(1));
    let weight = weight * items.len() as f64 / sample.len() as f64;
    for item in sample {
        add(item, at.with(Step::Every), weight, family, tokens);
    }
}

/// Each field with its part of `total`, the dearest first.
pub(crate) fn split(data: &Json, total: usize, family: Family) -> Vec<(String, usize)> {
    let mut tokens = HashMap::new();
    add(data, Path::default(), 1.0, family, &mut tokens);
    let whole: f64 = tokens.values().sum();
    let mut parts: Vec<_> = tokens
        .into_iter()
        .map(|(path, part)| {
            (
                path.to_string(),
                (total as f64 * part / whole).round() as usize,
            )
        })
        .collect();
    parts.sort_by(|one, other| other.1.cmp(&one.1).then(one.0.cmp(&other.0)));
    parts
}
