//! Turns calls into the text of a test.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::{matchers, path, template};
use crate::compare::answer::snapshot::Marker;
use crate::compare::answer::{Rules, is_id_name};
use crate::event::secrets::placeholder::replace_each;
use crate::protocol::json::{pairs, plain, walk, walk_mut};
use crate::protocol::{ELICIT, ListKind};
use crate::schema::Field;
use crate::session::{Call, Outcome, Session};

/// A value this long, handed back unchanged, is a handle whatever it is called.
const DISTINCTIVE: usize = 8;

#[derive(Clone)]
pub(crate) enum Check {
    Snapshot,
    /// These fields of the last step's data.
    Fields(Vec<DataField>),
}

/// A value that a call takes from an earlier answer.
pub(crate) struct Link {
    /// The index of the earlier call.
    pub source: usize,
    path: String,
    key: String,
    value: Value,
}

/// Finds which answer each call's arguments came from, in one pass over the calls.
#[derive(Default)]
pub(crate) struct Links(std::collections::HashMap<String, (usize, String, String)>);

impl Links {
    /// Gives what this call takes from earlier ones, and notes what it gives.
    pub(crate) fn add(&mut self, index: usize, call: &Call) -> Vec<Link> {
        let (mut links, mut sent) = (Vec::new(), Vec::new());
        walk("", &call.request.params, &mut |name, value| {
            let Some(text) = (value.is_string() || value.is_number())
                .then(|| plain(value))
                .filter(|_| name != "name")
            else {
                return;
            };
            if let Some((source, path, key)) = self.0.get(&*text) {
                // A small number is many things' id, so it must go to an argument that takes one.
                if text.len() >= DISTINCTIVE || is_id_name(name) || name == key {
                    links.push(Link {
                        source: *source,
                        path: path.clone(),
                        key: key.clone(),
                        value: value.clone(),
                    });
                }
            }
            sent.push(text);
        });
        let data = call.outcome().and_then(matchers::data);
        path::leaves(
            "",
            "",
            data.as_ref().map_or(&Value::Null, |data| data.value()),
            &mut |at, key, value| {
                let text = plain(value);
                let is_handle = is_id_name(key)
                    || (text.len() >= DISTINCTIVE
                        && !text.contains(' ')
                        && text.contains(|letter: char| letter.is_ascii_digit()));
                if is_handle && !value.is_null() && !sent.contains(&text) {
                    self.0
                        .entry(text.into_owned())
                        .or_insert_with(|| (index, at.to_owned(), key.to_owned()));
                }
            },
        );
        links
    }
}

/// The id-named whole numbers in a call's data, in order, with their paths.
fn numbered_ids(call: &Call) -> Vec<(String, u64)> {
    let mut ids = Vec::new();
    if let Some(data) = call.outcome().and_then(matchers::data) {
        path::leaves("", "", data.value(), &mut |at, key, value| {
            let number = value.as_u64().filter(|_| is_id_name(key));
            ids.extend(number.map(|number| (at.to_owned(), number)));
        });
    }
    ids
}

/// The number that a database gave to what this call made, and its path. The next run will get another.
fn new_row(call: &Call) -> Option<(String, u64)> {
    if call.entry.as_ref()?.is_read_only() {
        return None;
    }
    let (at, number) = numbered_ids(call).into_iter().next()?;
    let mut was_sent = false;
    walk("", call.request.arguments(), &mut |name, value| {
        was_sent |= is_id_name(name) && plain(value) == number.to_string();
    });
    (!was_sent && !at.contains('[')).then_some((at, number))
}

/// A value in an answer's data that a test can check.
#[derive(Clone)]
pub(crate) struct DataField {
    pub path: String,
    pub value: Value,
    /// It is a generated id, a new row's number or the time of the call, so a test can check only its type.
    pub varies: bool,
}

/// The members of the data come first, and then what is nested in them.
pub(crate) fn fields(call: &Call, local_zone: TimeZone) -> Vec<DataField> {
    const MOST: usize = 300;
    let Some(data) = call.outcome().and_then(matchers::data) else {
        return Vec::new();
    };
    let mut leaves = Vec::new();
    path::leaves("", "", data.value(), &mut |at, key, value| {
        leaves.push((at.to_owned(), key, value));
    });
    leaves.retain(|(at, ..)| !at.is_empty());
    leaves.sort_by_key(|(at, key, _)| at != key);
    let rules = Rules {
        local_zone: Some(local_zone),
        ..Rules::default()
    };
    let row = new_row(call).map(|(at, _)| at);
    let field = |(path, key, value): (String, &str, &Value)| {
        let alone = Outcome::Ok(json!({ "structuredContent": { key: value } }).into());
        let mut marker = Marker::new(call.started);
        marker.keep_words_of(call.request.arguments());
        let marked = marker.snapshot(&alone, call.ended.unwrap_or(call.started), None, &rules);
        DataField {
            varies: marked["structuredContent"][key] != *value || row.as_ref() == Some(&path),
            path,
            value: value.clone(),
        }
    };
    leaves.into_iter().take(MOST).map(field).collect()
}

/// The tables for `expect` and for `match` that check the picked fields.
fn checks_of(picked: &[DataField]) -> [Map<String, Value>; 2] {
    let (mut expected, mut matched) = (Map::new(), Map::new());
    for field in picked.iter().cloned() {
        if field.varies {
            let kind = if field.value.is_string() {
                "string"
            } else {
                "number"
            };
            matched.insert(field.path, json!({ "type": kind }));
        } else if !field.path.contains(['.', '[']) {
            expected.insert(field.path, field.value);
        } else if field.value.is_null() {
            matched.insert(field.path, json!({ "type": "null" }));
        } else if inline(&field.value).is_some() {
            matched.insert(field.path, json!({ "const": field.value }));
        } else {
            // TOML would round this number.
            matched.insert(field.path, json!({ "type": "number" }));
        }
    }
    [expected, matched]
}

pub(crate) fn can_be_a_step(call: &Call) -> bool {
    call.answer().is_some() && call.request.list().is_some()
}

pub(crate) fn string(text: &str) -> String {
    // A JSON string is a TOML string too, but for this one character.
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// None where TOML cannot say it: a null, or a number that it would round.
fn inline(value: &Value) -> Option<String> {
    let key = |name: &str| {
        if !name.is_empty()
            && name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
        {
            name.to_owned()
        } else {
            string(name)
        }
    };
    Some(match value {
        Value::Null => return None,
        Value::String(text) => string(text),
        Value::Number(number)
            if !number.is_i64()
                && number.as_f64().is_none_or(|float| {
                    serde_json::Number::from_f64(float).as_ref() != Some(number)
                }) =>
        {
            return None;
        }
        Value::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(inline)
                .collect::<Option<Vec<_>>>()?
                .join(", ")
        ),
        Value::Object(members) if !members.is_empty() => {
            let members = members
                .iter()
                .map(|(name, member)| Some(format!("{} = {}", key(name), inline(member)?)));
            format!("{{ {} }}", members.collect::<Option<Vec<_>>>()?.join(", "))
        }
        other => other.to_string(),
    })
}

pub(crate) fn toml(value: &Value) -> String {
    inline(value).unwrap_or_else(|| string(&value.to_string()))
}

/// A redacted value as a test says it: text stays text, and each secret is a variable.
pub(crate) fn as_template(redacted: &Value) -> Value {
    let mut value = template::escaped(redacted);
    walk_mut("", &mut value, &mut |_, value| {
        if let Value::String(text) = value {
            *text = replace_each(text, |secret| {
                format!("${{{}}}", secret.name.to_shouty_snake_case())
            });
        }
    });
    value
}

/// The text of one test, in which each call is a step. `redact` keeps secrets out of it.
pub(crate) fn test(
    name: &str,
    calls: &[Arc<Call>],
    session: &Session,
    check: &Check,
    redact: &dyn Fn(&Value) -> Value,
) -> String {
    let mut finder = Links::default();
    let links: Vec<Vec<Link>> = calls
        .iter()
        .enumerate()
        .map(|(index, call)| finder.add(index, call))
        .collect();
    let mut names: BTreeMap<(usize, &str), String> = BTreeMap::new();
    for link in links.iter().flatten() {
        let wanted = Some(link.key.to_snake_case())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "value".into());
        let name = if names.values().any(|taken| *taken == wanted) {
            format!("{wanted}_{}", names.len() + 1)
        } else {
            wanted
        };
        names.entry((link.source, &link.path)).or_insert(name);
    }
    let mut text = format!("\n[[test]]\nname = {}\n", string(name));
    let mut new_rows = Vec::new();
    for (index, (call, links)) in calls.iter().zip(&links).enumerate() {
        let written = |value: &Value| {
            let mut value = value.clone();
            let mut linked = Vec::new();
            // Before redacting, since a handle may be taken for a secret.
            walk_mut("", &mut value, &mut |_, value| {
                if let Some(link) = links.iter().find(|link| link.value == *value) {
                    linked.push(&names[&(link.source, link.path.as_str())]);
                    *value = format!("\0{}", linked.len() - 1).into();
                }
            });
            let mut value = as_template(&redact(&value));
            walk_mut("", &mut value, &mut |_, value| {
                if let Some(name) = value
                    .as_str()
                    .and_then(|text| linked.get(text.strip_prefix('\0')?.parse::<usize>().ok()?))
                {
                    *value = format!("{{{{{name}}}}}").into();
                }
            });
            toml(&value)
        };
        if calls.len() > 1 {
            text += "\n[[test.step]]\n";
        }
        let _ = match call.request.list() {
            Some(ListKind::Resources) => {
                writeln!(text, "read = {}", written(&call.request.subject().into()))
            }
            Some(ListKind::Prompts) => {
                writeln!(text, "prompt = {}", string(call.request.subject()))
            }
            _ => writeln!(text, "call = {}", string(call.request.subject())),
        };
        if pairs(call.request.arguments()).next().is_some() {
            let _ = writeln!(text, "args = {}", written(call.request.arguments()));
        }
        if needs_force(call) {
            text += "force = true\n";
        }
        if let Some(answer) = answers_given(call, session) {
            let _ = writeln!(text, "answer = {}", written(&answer));
        }
        text += match call.outcome() {
            Some(Outcome::ToolError(_)) => "outcome = \"tool-error\"\n",
            Some(Outcome::ProtocolError(_)) => "outcome = \"protocol-error\"\n",
            _ => "",
        };
        let captures: Map<String, Value> = names
            .iter()
            .filter(|((source, _), _)| *source == index)
            .map(|((_, path), name)| (name.clone(), (*path).into()))
            .collect();
        if !captures.is_empty() {
            let _ = writeln!(text, "capture = {}", toml(&captures.into()));
        }
        match check {
            Check::Snapshot => {
                text += "snapshot = true\n";
                new_rows.extend(new_row(call).map(|(_, number)| number));
                let varying: Vec<String> = numbered_ids(call)
                    .into_iter()
                    .filter(|(_, number)| new_rows.contains(number))
                    .map(|(at, _)| format!("$.{at}"))
                    .collect();
                if !varying.is_empty() {
                    let _ = writeln!(text, "ignore = {}", toml(&varying.into()));
                }
            }
            Check::Fields(picked) if index + 1 == calls.len() => {
                for (key, table) in ["expect", "match"].into_iter().zip(checks_of(picked)) {
                    if !table.is_empty() {
                        let _ = writeln!(text, "{key} = {}", written(&table.into()));
                    }
                }
            }
            Check::Fields(_) => {}
        }
    }
    text
}

/// Whether a run would refuse to send this call.
fn needs_force(call: &Call) -> bool {
    let Some(entry) = &call.entry else {
        return call.is_tool();
    };
    let has_arguments = pairs(call.request.arguments()).next().is_some();
    has_arguments && Field::root(entry.input_schema()).lists_none()
        || !call.argument_problems().is_empty()
}

/// All that the user answered during a call, as one table.
fn answers_given(call: &Call, session: &Session) -> Option<Value> {
    let mut all = None;
    for question in call
        .questions
        .iter()
        .map(|id| &session.questions[*id])
        .filter(|it| it.method != crate::protocol::LIST_ROOTS)
    {
        let (answer, all): (_, &mut Map<String, Value>) = (
            question.answer.as_ref()?.value(),
            all.get_or_insert_default(),
        );
        match answer["action"]
            .as_str()
            .filter(|_| question.method == ELICIT)
        {
            Some("accept") => all.extend(
                pairs(&answer["content"]).map(|(name, value)| (name.clone(), value.clone())),
            ),
            Some(refusal) => all.extend([("action".into(), refusal.into())]),
            None => all.extend([("text".into(), answer["content"]["text"].clone())]),
        }
    }
    all.map(Value::Object)
}
