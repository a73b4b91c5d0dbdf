//! The keywords that limit a value of one type without holding a schema: bounds, lengths, formats and patterns.

use serde_json::Value;

use super::case::{Case, JsonType};
use super::gap::Reason;

/// Beyond this, two different integers can be one float.
const EXACT: f64 = 9_007_199_254_740_992.0;

/// A lower bound, or an upper one negated, so that a greater bound is always the tighter.
#[derive(Clone, Copy)]
struct Bound<'a> {
    number: f64,
    is_exclusive: bool,
    keyword: &'static str,
    written: &'a Value,
}

fn tightest<'a>(case: &Case<'a>, keywords: &[&'static str], kind: JsonType) -> Option<Bound<'a>> {
    let mut bounds = Vec::new();
    for (part, keyword) in case
        .parts
        .iter()
        .flat_map(|part| keywords.iter().map(move |keyword| (*part, *keyword)))
    {
        let Some(number) = part[keyword].as_f64() else {
            continue;
        };
        let number = if keyword.to_lowercase().contains("max") {
            -number
        } else {
            number
        };
        // Draft 4 says `"exclusiveMinimum": true` beside the minimum.
        let is_exclusive = keyword.starts_with("exclusive")
            || keywords.get(1).is_some_and(|flag| part[flag] == true);
        let (number, is_exclusive) = match kind {
            JsonType::Integer if is_exclusive && number.abs() < EXACT => {
                (number.floor() + 1.0, false)
            }
            JsonType::Integer => (number.ceil(), is_exclusive),
            _ => (number, is_exclusive),
        };
        bounds.push(Bound {
            number,
            is_exclusive,
            keyword,
            written: &part[keyword],
        });
    }
    bounds.into_iter().max_by(|one, other| {
        one.number
            .total_cmp(&other.number)
            .then(one.is_exclusive.cmp(&other.is_exclusive))
    })
}

fn changed(name: &str, part: &Case<'_>, whole: &Value) -> Reason {
    Reason::Keyword {
        name: name.into(),
        part: part.keyword(name).next().cloned().unwrap_or_default(),
        whole: whole.clone(),
    }
}

/// Why a value of this kind may fit `part` and not `whole`.
pub(super) fn gaps(part: &Case<'_>, whole: &Case<'_>, kind: JsonType) -> Vec<Reason> {
    let limits: [&[&'static str]; 2] = match kind {
        JsonType::Integer | JsonType::Fraction => [
            &["minimum", "exclusiveMinimum"],
            &["maximum", "exclusiveMaximum"],
        ],
        JsonType::String => [&["minLength"], &["maxLength"]],
        JsonType::Array => [&["minItems"], &["maxItems"]],
        JsonType::Object => [&["minProperties"], &["maxProperties"]],
        JsonType::Boolean | JsonType::Null => return Vec::new(),
    };
    let is_number = matches!(kind, JsonType::Integer | JsonType::Fraction);
    let mut reasons = Vec::new();
    for keywords in limits {
        let Some(limit) = tightest(whole, keywords, kind) else {
            continue;
        };
        let holds = match tightest(part, keywords, kind) {
            Some(own) if own.number.total_cmp(&limit.number).is_eq() => {
                (own.is_exclusive || !limit.is_exclusive)
                    && (own.number.abs() < EXACT || own.written == limit.written)
            }
            Some(own) => own.number > limit.number,
            None => !is_number && keywords[0].starts_with("min") && limit.number <= 0.0,
        };
        if !holds {
            reasons.push(changed(limit.keyword, part, limit.written));
        }
    }
    for step in whole.keyword("multipleOf").filter(|_| is_number) {
        let whole_number = |value: &Value| value.as_u64().filter(|number| *number > 0);
        let mut own_steps = part
            .keyword("multipleOf")
            .filter_map(whole_number)
            .chain((kind == JsonType::Integer).then_some(1));
        let divides =
            own_steps.any(|own| whole_number(step).is_some_and(|step| own.is_multiple_of(step)));
        if !divides && !part.keyword("multipleOf").any(|own| own == step) {
            reasons.push(changed("multipleOf", part, step));
        }
    }
    let must_be_equal: &[&str] = match kind {
        JsonType::String => &["pattern", "format", "contentEncoding", "contentMediaType"],
        JsonType::Array => &["uniqueItems"],
        _ if is_number => &["format"],
        _ => &[],
    };
    for name in must_be_equal {
        for value in whole
            .keyword(name)
            .filter(|value| **value != false && !part.keyword(name).any(|own| own == *value))
        {
            reasons.push(match changed(name, part, value) {
                // One pattern may well match all that another does.
                Reason::Keyword { name, part, whole } if name == "pattern" && !part.is_null() => {
                    Reason::Opaque { name, part, whole }
                }
                reason => reason,
            });
        }
    }
    reasons
}
