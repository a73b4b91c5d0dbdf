//! Compares an answer with what a test expects of it. A message masks the answer's secrets before it cuts the answer.

use serde_json::Value;

use crate::compare::answer::{Difference, Remedy, Rules};
use crate::protocol::json::{each, is_same, pairs};
use crate::protocol::path::{Path, Step};
use crate::protocol::text::excerpt;
use crate::schema::{Checker, reference, suggestion};
use crate::secrets::Secrets;

/// The keywords that say nothing of a value of another type.
#[rustfmt::skip]
const KEYWORDS_BY_TYPE: [(&str, &[&str]); 4] = [
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("string", &["pattern", "format", "minLength", "maxLength"]),
    ("array", &["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "minItems", "maxItems", "uniqueItems"]),
    ("object", &[
        "required", "properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames",
        "minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies",
    ]),
];

/// The start of a server's text, for a failure's message.
pub(crate) fn quoted(text: &str, secrets: &Secrets) -> String {
    excerpt(&secrets.text(text), 600)
}

/// Where `found` lacks what `wanted` has. Members that `wanted` does not name may be anything.
pub(crate) fn lacking(wanted: &Value, found: Option<&Value>, rules: &Rules) -> Vec<Difference> {
    let mut differences = Vec::new();
    compare(&Path::default(), wanted, found, rules, &mut differences);
    differences
}

fn compare(
    at: &Path,
    wanted: &Value,
    found: Option<&Value>,
    rules: &Rules,
    differences: &mut Vec<Difference>,
) {
    // The rules' paths are written against a whole answer.
    let in_answer = || {
        Path([&[Step::Member("structuredContent".into())], at.0.as_slice()].concat()).to_string()
    };
    let difference = |path: &Path, old: Option<&Value>, new: Option<&Value>| Difference {
        remedy: Remedy::Ignore(path.to_string()),
        path: path.to_string(),
        old: old.cloned(),
        new: new.cloned(),
    };
    match (wanted, found) {
        _ if rules.ignored.covers(&in_answer()) => {}
        (Value::Object(members), Some(found @ Value::Object(_))) => {
            for (name, member) in members {
                compare(
                    &at.with(Step::Member(name.clone())),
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
                    &at.with(Step::Index(index)),
                    item,
                    found.get(index),
                    rules,
                    differences,
                );
            }
            for (index, extra) in found.iter().enumerate().skip(items.len()) {
                differences.push(difference(&at.with(Step::Index(index)), None, Some(extra)));
            }
        }
        (Value::Array(items), Some(Value::Array(found)))
            if items.len() == found.len() && pair_up(at, items, found, rules) => {}
        (_, Some(found)) if is_same(wanted, found) => {}
        _ => differences.push(difference(at, Some(wanted), found)),
    }
}

/// Whether each wanted item can have a found item of its own that fits it: a bipartite matching, by Kuhn's algorithm.
fn pair_up(at: &Path, wanted: &[Value], found: &[Value], rules: &Rules) -> bool {
    let item_path = at.with(Step::Index(0));
    let fits = |wanted_at: usize, found_at: usize| {
        let mut differences = Vec::new();
        compare(
            &item_path,
            &wanted[wanted_at],
            Some(&found[found_at]),
            rules,
            &mut differences,
        );
        differences.is_empty()
    };
    let mut owners = vec![None; found.len()];
    (0..wanted.len()).all(|item| place(item, &fits, &mut owners, &mut vec![false; found.len()]))
}

/// Gives an item a free partner, or else one whose owner can move to another.
fn place(
    item: usize,
    fits: &impl Fn(usize, usize) -> bool,
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let free = (0..owners.len()).find(|at| owners[*at].is_none() && fits(item, *at));
    let partner = free.or_else(|| {
        (0..owners.len()).find(|at| {
            let Some(owner) = owners[*at].filter(|_| !tried[*at] && fits(item, *at)) else {
                return false;
            };
            tried[*at] = true;
            place(owner, fits, owners, tried)
        })
    });
    partner.inspect(|at| owners[*at] = Some(item)).is_some()
}

pub(crate) fn absent(data: &Value, wanted: &str, secrets: &Secrets) -> String {
    let data = secrets.masked_answer(data);
    let names: Vec<&str> = pairs(&data).map(|(name, _)| name.as_str()).collect();
    let hint = if names.is_empty() || wanted.contains(['.', '[']) {
        format!("it is {}", excerpt(&data.to_string(), 200))
    } else {
        suggestion(wanted, &names)
    };
    format!("the data has no {wanted}; {hint}")
}

/// Adds the `type` that a schema's keywords speak of. Whoever writes `minimum` expects a number, and would not want
/// an error's text to pass. `is_typed` says that a schema for the same value names its type already.
fn require_types(schema: &mut Value, is_typed: bool) {
    let Some(members) = schema.as_object_mut() else {
        return;
    };
    let is_typed = is_typed || members.contains_key("type");
    let spoken_of = KEYWORDS_BY_TYPE
        .iter()
        .filter(|(_, keywords)| keywords.iter().any(|it| members.contains_key(*it)));
    let types: Value = spoken_of.map(|(name, _)| *name).collect();
    for (keyword, inner) in &mut *members {
        let is_typed =
            is_typed && ["allOf", "anyOf", "oneOf", "then", "else"].contains(&keyword.as_str());
        let parts: Vec<&mut Value> = match (keyword.as_str(), inner) {
            // A stricter schema there would make the whole pass more.
            ("not" | "if", _) => Vec::new(),
            (_, Value::Object(named)) if reference::NAMED_SCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().collect()
            }
            _ if !reference::SCHEMAS.contains(&keyword.as_str()) => Vec::new(),
            (_, Value::Array(parts)) => parts.iter_mut().collect(),
            (_, part) => vec![part],
        };
        for part in parts {
            require_types(part, is_typed);
        }
    }
    match each(&types).as_slice() {
        _ if is_typed => {}
        [] => {}
        [one] => drop(members.insert("type".into(), one.clone())),
        _ => drop(members.insert("type".into(), types)),
    }
}

/// Fails with what in the schema cannot be checked.
pub(crate) fn compile(schema: &Value) -> Result<Checker, String> {
    let mut typed = schema.clone();
    require_types(&mut typed, false);
    Checker::strict(&typed)
}

/// Why what is at a path does not fit a schema.
pub(crate) fn mismatch(
    data: &Value,
    at: &str,
    schema: &Value,
    secrets: &Secrets,
) -> Option<String> {
    let checker = match compile(schema) {
        Ok(checker) => checker,
        Err(why) => return Some(format!("{at}: {why}")),
    };
    let places = Path::parse(at).find_all(data);
    if places.is_empty() {
        return Some(format!(
            "{at}: the list is empty, so there is nothing to match"
        ));
    }
    places.into_iter().find_map(|(at, found)| {
        let Some(found) = found else {
            return Some(absent(data, &at.to_string(), secrets));
        };
        let problem = checker.problems(found).first()?.to_string();
        // The validator cuts the value that it quotes.
        Some(match at.find(&secrets.masked_answer(data)) {
            Some(masked) if masked != found => format!(
                "{at}: {} does not fit {schema}",
                excerpt(&masked.to_string(), 200)
            ),
            _ => format!("{at}: {problem}"),
        })
    })
}

/// What a pattern's first group takes of a text. A whole number becomes a number, as an id in data would be.
pub(crate) fn captured(
    place: &super::file::Capture,
    outcome: &crate::session::Outcome,
    secrets: &Secrets,
) -> Result<Value, String> {
    match place {
        super::file::Capture::Path(at) => {
            let data = outcome
                .data()
                .ok_or_else(|| without_data(&outcome.text(), secrets))?;
            Path::parse(at)
                .find(data.value())
                .cloned()
                .ok_or_else(|| absent(data.value(), at, secrets))
        }
        super::file::Capture::Pattern(pattern) => first_group(pattern, &outcome.text(), secrets),
    }
}

pub(crate) fn without_data(text: &str, secrets: &Secrets) -> String {
    format!(
        "the answer has neither structuredContent nor one text of JSON: {}",
        quoted(text, secrets)
    )
}

fn first_group(pattern: &regex::Regex, text: &str, secrets: &Secrets) -> Result<Value, String> {
    let found = pattern.captures(text).and_then(|found| found.get(1));
    let found = found
        .ok_or_else(|| {
            format!(
                "the text has nothing like {pattern}; it is: {}",
                quoted(text, secrets)
            )
        })?
        .as_str();
    let number = found
        .parse::<i64>()
        .ok()
        .filter(|number| number.to_string() == found);
    Ok(number.map_or_else(|| found.into(), Value::from))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::compare::answer::PathSet;

    #[test]
    fn each_match_passes_its_value_and_fails_the_near_miss() {
        for (schema, good, bad) in [
            (
                json!({ "required": ["id"] }),
                json!({ "id": 1 }),
                json!("Internal error"),
            ),
            (
                json!({ "items": { "maxLength": 1 } }),
                json!(["a"]),
                json!("a"),
            ),
            (
                json!({ "items": { "maxLength": 1 } }),
                json!(["a"]),
                json!([12]),
            ),
            (
                json!({ "properties": { "n": { "multipleOf": 2 } } }),
                json!({ "n": 2 }),
                json!({ "n": "2" }),
            ),
            (json!({ "exclusiveMinimum": 0 }), json!(0.5), json!(null)),
            (json!({ "uniqueItems": true }), json!([1, 2]), json!({})),
            (
                json!({ "format": "date" }),
                json!("2027-01-15"),
                json!(20_270_115),
            ),
            (
                json!({ "format": "date-time" }),
                json!("2027-01-15 09:30:00Z"),
                json!("2027-01-15T09:30:00"),
            ),
            (
                json!({ "anyOf": [{ "minimum": 1 }, { "type": "null" }] }),
                json!(null),
                json!("many"),
            ),
            (
                json!({ "type": ["string", "null"], "allOf": [{ "maxLength": 1 }] }),
                json!(null),
                json!("ab"),
            ),
            (
                json!({ "minimum": 1, "maxLength": 1 }),
                json!("a"),
                json!([]),
            ),
            (json!({ "not": { "pattern": "^x" } }), json!("y"), json!(5)),
            (
                json!({ "pattern": "^a[^]*b$" }),
                json!("a\nb"),
                json!("a\nc"),
            ),
            (json!({ "const": 1 }), json!(1.0), json!("1")),
        ] {
            let verdict =
                |value: &Value| mismatch(&json!({ "v": value }), "v", &schema, &Secrets::default());
            assert_eq!(verdict(&good), None, "{schema}");
            assert!(verdict(&bad).is_some(), "{schema} passes {bad}");
        }
    }

    #[test]
    fn a_schema_with_a_part_that_cannot_be_checked_does_not_compile() {
        for schema in [
            json!({ "pattern": "^T-[0-9+$" }),
            json!({ "format": "datetime" }),
            json!({ "$ref": "#/nowhere" }),
            json!({ "items": { "$ref": "https://example.com/a.json" } }),
            json!({ "minimum": "1" }),
            json!({ "patternProperties": { "(": { "type": "string" } } }),
        ] {
            assert!(compile(&schema).is_err(), "{schema}");
            assert!(mismatch(&json!("x"), "$", &schema, &Secrets::default()).is_some());
        }
    }

    #[test]
    fn each_expect_passes_its_value_and_fails_the_near_miss() {
        let paths = |path: &str| PathSet::new(&[path.to_owned()]).unwrap();
        let rules = Rules {
            ignored: paths("took"),
            unordered: paths("set"),
            ..Rules::default()
        };
        let row = |b: u8| json!({ "a": 1, "b": b });
        for (wanted, good, bad) in [
            (
                json!({ "a": 1 }),
                json!({ "a": 1.0, "b": 2 }),
                json!({ "a": "1" }),
            ),
            (json!({ "a": null }), json!({ "a": null }), json!({})),
            (
                json!({ "a": {} }),
                json!({ "a": { "b": 1 } }),
                json!({ "a": [] }),
            ),
            (json!([1, 2]), json!([1, 2]), json!([2, 1])),
            (json!([1]), json!([1]), json!([1, 1])),
            (
                json!(9_007_199_254_740_993_u64),
                json!(9_007_199_254_740_993_u64),
                json!(9_007_199_254_740_992_u64),
            ),
            (
                json!({ "took": 1, "a": 1 }),
                json!({ "took": 2, "a": 1 }),
                json!({ "took": 1, "a": 2 }),
            ),
            (
                json!({ "set": [1, 1, 2] }),
                json!({ "set": [2, 1, 1] }),
                json!({ "set": [2, 2, 1] }),
            ),
            (
                json!({ "set": [{ "a": 1 }, { "b": 2 }] }),
                json!({ "set": [row(2), row(3)] }),
                json!({ "set": [row(3), row(4)] }),
            ),
            (
                json!({ "set": [{ "a": 1 }, { "b": 2 }, { "b": 2 }] }),
                json!({ "set": [row(2), row(2), row(3)] }),
                json!({ "set": [row(2), row(3), row(3)] }),
            ),
        ] {
            assert_eq!(lacking(&wanted, Some(&good), &rules), [], "{wanted}");
            assert_ne!(
                lacking(&wanted, Some(&bad), &rules),
                [],
                "{wanted} passes {bad}"
            );
        }
    }
}
