//! Turns calls into the text of a test.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use heck::ToShoutySnakeCase;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::template;
use crate::compare::answer::links::{Link, Links, is_distinctive};
use crate::compare::answer::snapshot::Marker;
use crate::compare::answer::{Rules, is_id_name};
use crate::protocol::json::{pairs, plain, walk, walk_mut};
use crate::protocol::path::Path;
use crate::protocol::{ELICIT, ListKind};

use crate::secrets::placeholder::replace_each;
use crate::session::{Call, Outcome, Session};

#[derive(Clone)]
pub(crate) enum Check {
    Snapshot,
    /// These fields of the last step's data.
    Fields(Vec<DataField>),
    /// These keys for the last step, in place of the outcome that it had.
    Keys(Value),
}

/// Who calls, from each of these connections on.
pub(crate) type Callers = BTreeMap<usize, Option<String>>;

/// For each call, the ids that it takes from the earlier ones, whose sources are places in `calls`.
pub(crate) fn links_among(calls: &[Arc<Call>]) -> Vec<Vec<Link>> {
    let mut given = Links::default();
    let mut links_of = |(index, call): (usize, &Arc<Call>)| {
        let links = given.of(&call.request);
        if let Some(outcome) = call.outcome() {
            given.add(index, &call.request, outcome);
        }
        links
    };
    calls.iter().enumerate().map(&mut links_of).collect()
}

/// A pattern whose group is this word of the text, told by the words around it that have no digit.
fn pattern_for(word: &str, text: &str) -> Option<String> {
    const CONTEXT: usize = 24;
    let (before, after) = text.split_once(word)?;
    let is_steady = |letter: &char| !letter.is_ascii_digit() && *letter != '\n';
    let mut before: Vec<char> = before
        .chars()
        .rev()
        .take_while(is_steady)
        .take(CONTEXT)
        .collect();
    before.reverse();
    let after = after.chars().take_while(is_steady).take(CONTEXT);
    let (before, after) = (
        regex::escape(&String::from_iter(before)),
        regex::escape(&after.collect::<String>()),
    );
    // The context may have been cut inside another id, so the shortest that tells the word apart is best.
    let last_word = before
        .trim_end()
        .rfind(' ')
        .map_or(before.as_str(), |at| &before[at + 1..]);
    [
        (last_word, ""),
        (&before, ""),
        (last_word, &after),
        (&before, &after),
    ]
    .into_iter()
    .map(|(before, after)| format!(r"{before}([\w-]+){after}"))
    .find(|pattern| {
        let found = regex::Regex::new(pattern)
            .ok()
            .and_then(|it| it.captures(text));
        found.is_some_and(|found| &found[1] == word)
    })
}

/// The name of each linked id, by its source and its text, and what `capture` must say to find it.
fn captures_of<'a>(
    links: &'a [Vec<Link>],
    calls: &[Arc<Call>],
) -> BTreeMap<(usize, &'a str), (String, Value)> {
    let (mut captures, mut taken) = (BTreeMap::new(), HashSet::new());
    for Link { source, id, .. } in links.iter().flatten() {
        if captures.contains_key(&(*source, id.text.as_str())) {
            continue;
        }
        let in_text = || {
            let pattern = pattern_for(&id.text, &calls[*source].outcome()?.text())?;
            Some(json!({ "pattern": pattern }))
        };
        let Some(place) = id.path.clone().map(Value::from).or_else(in_text) else {
            continue;
        };
        let wanted = if id.name.is_empty() {
            "value"
        } else {
            &id.name
        };
        let name = if taken.insert(wanted) {
            wanted.to_owned()
        } else {
            format!("{wanted}_{}", captures.len() + 1)
        };
        captures.insert((*source, id.text.as_str()), (name, place));
    }
    captures
}

/// A counter's value, bare or after a prefix, such as `121` or `EXP-0121`.
fn is_numbered(id: &str) -> bool {
    let number = id
        .trim_start_matches(char::is_alphabetic)
        .trim_start_matches(['-', '_', '#']);
    !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// The numbered ids in a call's data, in order, with their paths.
fn numbered_ids(call: &Call) -> Vec<(String, String)> {
    let mut ids = Vec::new();
    if let Some(data) = call.outcome().and_then(Outcome::data) {
        Path::leaves(data.value(), &mut |at, value| {
            if is_id_name(at.last_name()) && is_numbered(&plain(value)) {
                ids.push((at.to_string(), plain(value).into_owned()));
            }
        });
    }
    ids
}

/// The number that a database gave to what this call made, and its path. The next run will get another.
fn new_row(call: &Call) -> Option<(String, String)> {
    if call.entry.as_ref()?.is_read_only() {
        return None;
    }
    let (at, number) = numbered_ids(call).into_iter().next()?;
    let mut was_sent = false;
    walk("", call.request.arguments(), &mut |name, value| {
        was_sent |= is_id_name(name) && plain(value) == number;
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
    let Some(data) = call.outcome().and_then(Outcome::data) else {
        return Vec::new();
    };
    let mut leaves = Vec::new();
    Path::leaves(data.value(), &mut |at, value| {
        if !at.0.is_empty() {
            leaves.push((at.to_string(), at.last_name().to_owned(), value));
        }
    });
    leaves.sort_by_key(|(at, key, _)| at != key);
    let rules = Rules {
        local_zone: Some(local_zone),
        ..Rules::default()
    };
    let row = new_row(call).map(|(at, _)| at);
    let field = |(path, key, value): (String, String, &Value)| {
        let alone = Outcome::Ok(json!({ "structuredContent": { &key: value } }).into());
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
        Value::Number(number) if !number.is_i64() => {
            // 80.10 is the same number as the 80.1 that TOML reads.
            let significant = |text: String| {
                if text.contains(['e', 'E']) || !text.contains('.') {
                    text
                } else {
                    text.trim_end_matches('0').to_owned()
                }
            };
            let read_back = serde_json::Number::from_f64(number.as_f64()?)?;
            (significant(read_back.to_string()) == significant(number.to_string()))
                .then(|| number.to_string())?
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
fn as_template(redacted: &Value) -> Value {
    with_variables(template::escaped(redacted))
}

/// A redacted value with a variable in place of each secret.
pub(crate) fn with_variables(mut value: Value) -> Value {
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
    callers: &Callers,
    check: &Check,
    redact: &dyn Fn(&Value) -> Value,
) -> String {
    let links = links_among(calls);
    let captures = captures_of(&links, calls);
    let mut text = format!("\n[[test]]\nname = {}\n", string(name));
    let mut new_rows = Vec::new();
    for (index, (call, links)) in calls.iter().zip(&links).enumerate() {
        let written = |value: &Value| {
            let mut value = value.clone();
            let mut linked = Vec::new();
            // Before redacting, since a handle may be taken for a secret.
            walk_mut("", &mut value, &mut |_, value| {
                for Link { source, id, .. } in links {
                    let Some((name, _)) = captures.get(&(*source, id.text.as_str())) else {
                        continue;
                    };
                    let (text, stand_in) = (plain(value), format!("\0{}\0", linked.len()));
                    let is_inside =
                        value.is_string() && is_distinctive(&id.text) && text.contains(&id.text);
                    if text == id.text || is_inside {
                        *value = text.replace(&id.text, &stand_in).into();
                        linked.push((stand_in, name));
                    }
                }
            });
            let mut value = as_template(&redact(&value));
            walk_mut("", &mut value, &mut |_, value| {
                if let Value::String(text) = value {
                    for (stand_in, name) in &linked {
                        *text = text.replace(stand_in, &format!("{{{{{name}}}}}"));
                    }
                }
            });
            toml(&value)
        };
        if calls.len() > 1 {
            text += "\n[[test.step]]\n";
        }
        if let Some((_, Some(caller))) = callers.range(..=call.connection).next_back() {
            let _ = writeln!(text, "as = {}", string(caller));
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
        let keys = match check {
            Check::Keys(keys) if index + 1 == calls.len() => Some(keys),
            _ => None,
        };
        for (key, value) in keys.into_iter().flat_map(pairs) {
            let _ = writeln!(text, "{key} = {}", written(value));
        }
        text += match call.outcome().filter(|_| keys.is_none()) {
            Some(Outcome::ToolError(_)) => "outcome = \"tool-error\"\n",
            Some(Outcome::ProtocolError(_)) => "outcome = \"protocol-error\"\n",
            _ => "",
        };
        let own: Map<String, Value> = captures
            .range((index, "")..(index + 1, ""))
            .map(|(_, it)| it.clone())
            .collect();
        if !own.is_empty() {
            let _ = writeln!(text, "capture = {}", toml(&own.into()));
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
            Check::Fields(_) | Check::Keys(_) => {}
        }
    }
    text
}

/// Whether a run would refuse to send this call.
fn needs_force(call: &Call) -> bool {
    call.schemas.as_ref().map_or(call.is_tool(), |it| {
        it.input()
            .problem_of_saved(call.request.arguments())
            .is_some()
    })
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
