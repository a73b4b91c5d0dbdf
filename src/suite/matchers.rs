//! Holds an answer to what a test expects of it.

use serde_json::Value;

use crate::compare::answer::{Difference, Remedy, Rules};
use crate::protocol::json::pairs;
use crate::protocol::path;
use crate::protocol::text::excerpt;
use crate::schema::{Checker, format, suggestion};

fn are_equal(wanted: &Value, found: &Value) -> bool {
    // 1 and 1.0 are one number, and two long integers that a float cannot tell apart are not.
    wanted == found
        || ((wanted.is_f64() || found.is_f64())
            && wanted.as_f64().is_some()
            && wanted.as_f64() == found.as_f64())
}

/// Where `found` lacks what `wanted` has. Members that `wanted` does not name may be anything.
pub(crate) fn lacking(wanted: &Value, found: Option<&Value>, rules: &Rules) -> Vec<Difference> {
    let mut differences = Vec::new();
    compare("", wanted, found, rules, &mut differences);
    differences
}

fn compare(
    at: &str,
    wanted: &Value,
    found: Option<&Value>,
    rules: &Rules,
    differences: &mut Vec<Difference>,
) {
    // The rules' paths are written against a whole answer.
    let in_answer = || {
        format!(
            "structuredContent{}{at}",
            if at.starts_with('[') || at.is_empty() {
                ""
            } else {
                "."
            }
        )
    };
    match (wanted, found) {
        _ if rules.ignored.covers(&in_answer()) => {}
        (Value::Object(members), Some(found @ Value::Object(_))) => {
            for (name, member) in members {
                compare(
                    &path::member(at, name),
                    member,
                    found.get(name),
                    rules,
                    differences,
                );
            }
        }
        (Value::Array(items), Some(Value::Array(found)))
            if !rules.unordered.names(&in_answer()) =>
        {
            for (index, item) in items.iter().enumerate() {
                compare(
                    &format!("{at}[{index}]"),
                    item,
                    found.get(index),
                    rules,
                    differences,
                );
            }
            for (index, extra) in found.iter().enumerate().skip(items.len()) {
                let path = format!("{at}[{index}]");
                differences.push(Difference {
                    remedy: Remedy::Ignore(path.clone()),
                    path,
                    old: None,
                    new: Some(extra.clone()),
                });
            }
        }
        (Value::Array(items), Some(Value::Array(found)))
            if items.len() == found.len() && pair_up(at, items, found, rules) => {}
        (_, Some(found)) if are_equal(wanted, found) => {}
        _ => {
            let path = if at.is_empty() {
                "$".to_owned()
            } else {
                at.to_owned()
            };
            differences.push(Difference {
                remedy: Remedy::Ignore(path.clone()),
                path,
                old: Some(wanted.clone()),
                new: found.cloned(),
            });
        }
    }
}

/// Whether each wanted item fits an item of its own. Those that say the most choose first.
fn pair_up(at: &str, wanted: &[Value], found: &[Value], rules: &Rules) -> bool {
    let (mut wanted, mut left): (Vec<&Value>, Vec<&Value>) =
        (wanted.iter().collect(), found.iter().collect());
    wanted.sort_by_cached_key(|item| std::cmp::Reverse(pairs(item).count()));
    wanted.into_iter().all(|item| {
        let fits = |found: &&Value| {
            let mut differences = Vec::new();
            compare(
                &format!("{at}[0]"),
                item,
                Some(found),
                rules,
                &mut differences,
            );
            differences.is_empty()
        };
        left.iter()
            .position(fits)
            .map(|index| left.swap_remove(index))
            .is_some()
    })
}

pub(crate) fn absent(data: &Value, wanted: &str) -> String {
    let names: Vec<&str> = pairs(data).map(|(name, _)| name.as_str()).collect();
    let hint = if names.is_empty() || wanted.contains(['.', '[']) {
        format!("it is {}", excerpt(&data.to_string(), 200))
    } else {
        suggestion(wanted, &names)
    };
    format!("the data has no {wanted}; {hint}")
}

/// Why what is at a path does not fit a schema.
pub(crate) fn mismatch(data: &Value, at: &str, schema: &Value) -> Option<String> {
    let Some(found) = path::find(data, at) else {
        return Some(absent(data, at));
    };
    // A keyword for numbers says nothing of a string, and yet whoever wrote it expects a number.
    let implied = [
        ("number", ["minimum", "maximum"]),
        ("string", ["pattern", "minLength"]),
        ("array", ["minItems", "maxItems"]),
    ];
    let mut schema = schema.clone();
    if let Some((kind, _)) = implied.iter().find(|(_, keywords)| {
        schema.get("type").is_none() && keywords.iter().any(|it| schema.get(it).is_some())
    }) {
        schema["type"] = (*kind).into();
    }
    let problem = Checker::new(&schema)
        .problems(found)
        .first()
        .map(ToString::to_string);
    let problem = problem.or_else(|| {
        format::first_breach(&schema, found)
            .map(|(_, format, text)| format!("{text} is no {format}"))
    });
    problem.map(|problem| format!("{at}: {problem}"))
}

/// What a pattern's first group takes of a text. A whole number becomes a number, as an id in data would be.
pub(crate) fn first_group(pattern: &regex::Regex, text: &str) -> Result<Value, String> {
    let found = pattern.captures(text).and_then(|found| found.get(1));
    let found = found
        .ok_or_else(|| {
            format!(
                "the text has nothing like {pattern}; it is: {}",
                excerpt(text, 600)
            )
        })?
        .as_str();
    let number = found
        .parse::<i64>()
        .ok()
        .filter(|number| number.to_string() == found);
    Ok(number.map_or_else(|| found.into(), Value::from))
}
