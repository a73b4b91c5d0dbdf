//! The mistakes that a model makes, made on purpose from a tool's schema.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::words::{is_cursor, is_id, regex, words_of};
use crate::event::Origin;
use crate::protocol::json::plain;
use crate::protocol::listing::is_idempotency_key;
use crate::protocol::{Entry, Request};
use crate::schema::{Field, FieldKind};
use crate::secrets::placeholder::first_missing;
use crate::session::{Call, CallId, Outcome, Session, leads};

const UNKNOWN_ARGUMENT: &str = "no_such_argument";

const DATE: &str = "2024-03-03";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mistake {
    /// Plausible input, to compare the rest with.
    None,
    MissingArgument,
    WrongType,
    NearMissChoice,
    UnknownId,
    Placeholder,
    Wildcard,
    BadCursor,
    OtherDate,
    UnknownArgument,
    HugeLimit,
    NegativeLimit,
    UnknownTool,
    AllAtOnce,
    SameKeyTwice,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub mistake: Mistake,
    /// `TOOL` or `TOOL.ARG`.
    pub subject: String,
    /// The last one has the mistake.
    pub requests: Vec<Request>,
    pub calls: Vec<CallId>,
}

impl Mistake {
    pub fn words(self) -> &'static str {
        match self {
            Self::None => "plausible input",
            Self::MissingArgument => "a missing argument",
            Self::WrongType => "a wrong type",
            Self::NearMissChoice => "a near-miss enum value",
            Self::UnknownId => "an unknown id",
            Self::Placeholder => "a placeholder",
            Self::Wildcard => "a wildcard",
            Self::BadCursor => "a bad cursor",
            Self::OtherDate => "another spelling of a date",
            Self::UnknownArgument => "an unknown argument",
            Self::HugeLimit => "a huge limit",
            Self::NegativeLimit => "a negative limit",
            Self::UnknownTool => "an unknown tool",
            Self::AllAtOnce => "the same call several times at once",
            Self::SameKeyTwice => "one idempotency key sent twice",
        }
    }
}

pub(crate) fn unknown_tool() -> Probe {
    let name = "mcploupe_probe_no_such_tool";
    Probe {
        mistake: Mistake::UnknownTool,
        subject: name.into(),
        requests: vec![Request::tool(name, json!({}))],
        calls: Vec::new(),
    }
}

/// One probe for each mistake that the tool's arguments allow. `fresh_key` gives an idempotency key never used before.
pub(crate) fn probes_of(
    tool: &Entry,
    session: &Session,
    recorded: Option<&Session>,
    fresh_key: impl Fn() -> String,
) -> Vec<Probe> {
    let root = Field::root(tool.input_schema());
    let fields: Vec<(&str, Field)> = root
        .names()
        .into_iter()
        .filter_map(|name| Some((name, root.member(name)?)))
        .collect();
    let required = fields.iter().filter(|(name, _)| root.requires(name));
    let guessed = || {
        required
            .map(|(name, field)| ((*name).to_owned(), plausible(name, field, session, 0)))
            .collect()
    };
    let known = [Some(session), recorded]
        .into_iter()
        .flatten()
        .find_map(|session| accepted_arguments(tool, session));
    let valid: Map<String, Value> = known
        .or(root.schema["examples"][0].as_object())
        .cloned()
        .unwrap_or_else(guessed);
    let key = fields
        .iter()
        .map(|(name, _)| *name)
        .find(|name| is_idempotency_key(name));
    let probe = |mistake, change: Option<(&str, Option<Value>)>| {
        let mut arguments = valid.clone();
        arguments.extend(key.map(|name| (name.to_owned(), fresh_key().into())));
        match change.clone() {
            Some((name, Some(value))) => drop(arguments.insert(name.to_owned(), value)),
            Some((name, None)) => drop(arguments.shift_remove(name)),
            None => {}
        }
        let subject = change.as_ref().map_or_else(
            || tool.key.clone(),
            |(name, _)| format!("{}.{name}", tool.key),
        );
        let mut requests = vec![
            Request::tool(&tool.key, arguments.into());
            if mistake == Mistake::AllAtOnce {
                4
            } else if matches!(mistake, Mistake::SameKeyTwice | Mistake::OtherDate) {
                2
            } else {
                1
            }
        ];
        if let Some((name, _)) = change.filter(|_| mistake == Mistake::OtherDate) {
            requests[0].params["arguments"][name] = DATE.into();
        }
        Probe {
            mistake,
            subject,
            requests,
            calls: Vec::new(),
        }
    };
    let mut probes = vec![probe(Mistake::None, None)];
    probes.extend(
        valid
            .keys()
            .find(|name| root.requires(name))
            .map(|name| probe(Mistake::MissingArgument, Some((name, None)))),
    );
    for mistake in [
        Mistake::WrongType,
        Mistake::NearMissChoice,
        Mistake::UnknownId,
        Mistake::Placeholder,
        Mistake::Wildcard,
        Mistake::BadCursor,
        Mistake::OtherDate,
        Mistake::HugeLimit,
        Mistake::NegativeLimit,
    ] {
        let mut open = fields.iter().filter(|(name, _)| Some(*name) != key);
        // A wildcard or an endless limit could make a tool that writes act on everything.
        let wrong = open
            .find_map(|(name, field)| Some((*name, mistaken(mistake, name, field)?)))
            .filter(|_| {
                !matches!(
                    mistake,
                    Mistake::Wildcard | Mistake::HugeLimit | Mistake::NegativeLimit
                ) || tool.is_read_only()
            });
        probes.extend(wrong.map(|(name, value)| probe(mistake, Some((name, Some(value))))));
    }
    if root.member(UNKNOWN_ARGUMENT).is_none() {
        probes.push(probe(
            Mistake::UnknownArgument,
            Some((UNKNOWN_ARGUMENT, Some("test".into()))),
        ));
    }
    probes.extend(tool.is_read_only().then(|| probe(Mistake::AllAtOnce, None)));
    probes.extend(key.map(|_| probe(Mistake::SameKeyTwice, None)));
    probes
}

/// The arguments of the latest call that a user or a host made, and that the tool took.
fn accepted_arguments<'a>(tool: &Entry, session: &'a Session) -> Option<&'a Map<String, Value>> {
    let is_good = |call: &&Arc<Call>| {
        let is_own =
            call.origin != Origin::Probe && call.is_tool() && call.request.subject() == tool.key;
        is_own
            && matches!(call.outcome(), Some(Outcome::Ok(_)))
            && first_missing(&call.request.params.to_string()).is_none()
    };
    session
        .history()
        .rfind(is_good)?
        .request
        .arguments()
        .as_object()
}

fn is_limit(name: &str) -> bool {
    regex!(r"^(limit|page_size|per_page|top_k|max_(results|items|count))$")
        .is_match(&words_of(name).join("_"))
}

fn is_date(name: &str, field: &Field) -> bool {
    let by_format = field.schema["format"]
        .as_str()
        .is_some_and(|format| format.starts_with("date"));
    by_format
        || words_of(name)
            .iter()
            .any(|word| ["date", "since", "until"].contains(&word.as_str()))
}

fn mistaken(mistake: Mistake, name: &str, field: &Field) -> Option<Value> {
    let is_text = matches!(field.kind, FieldKind::Text);
    let names_a_thing = is_id(name)
        || words_of(name).last().is_some_and(|word| {
            ["project", "repo", "account", "workspace"].contains(&word.as_str())
        });
    Some(match (mistake, &field.kind) {
        (Mistake::WrongType, FieldKind::Integer | FieldKind::Number | FieldKind::Boolean) => {
            "several".into()
        }
        (Mistake::WrongType, FieldKind::Text) => json!({ "value": 1 }),
        (Mistake::NearMissChoice, FieldKind::Choice(choices)) => {
            format!("{}ish", choices.first()?.value.as_str()?).into()
        }
        (Mistake::HugeLimit, FieldKind::Integer | FieldKind::Number) if is_limit(name) => {
            1_000_000.into()
        }
        (Mistake::NegativeLimit, FieldKind::Integer | FieldKind::Number) if is_limit(name) => {
            (-1).into()
        }
        (Mistake::UnknownId, FieldKind::Integer) if is_id(name) => 987_654_321.into(),
        (Mistake::UnknownId, FieldKind::Text) if is_id(name) => "no-such-id-987654321".into(),
        (Mistake::Placeholder, _) if is_text && names_a_thing => {
            format!("YOUR_{}", words_of(name).join("_").to_uppercase()).into()
        }
        (Mistake::Wildcard, _) if is_text && !is_cursor(name) => "*".into(),
        (Mistake::BadCursor, _) if is_text && is_cursor(name) => "not-a-cursor".into(),
        (Mistake::OtherDate, _) if is_text && is_date(name, field) => "March 3rd, 2024".into(),
        _ => return None,
    })
}

/// A value that the server will most likely take: one that it gave earlier, else one that its schema shows.
fn plausible(name: &str, field: &Field, session: &Session, depth: usize) -> Value {
    let (field, schema) = (&field.alternatives()[0], &field.schema);
    let offered = is_id(name)
        .then(|| {
            leads::offered_for(&leads::recent(session), name)
                .into_iter()
                .next()
        })
        .flatten();
    let in_prose = || {
        regex!(r#"(?i)(?:such as|e\.g\.,?|for example,?) ['"`]?([\w/:@-]+(?:\.[\w/-]+)*)"#)
            .captures(field.description())
            .map(|found| found[1].to_owned())
    };
    let shown = || {
        schema["examples"]
            .get(0)
            .or(field.default())
            .filter(|value| !value.is_null())
            .map(|value| plain(value).into_owned())
    };
    if let Some(value) = offered
        .or_else(shown)
        .or_else(in_prose)
        .map(|text| field.read(&text))
        .filter(|value| field.holds(value))
    {
        return value;
    }
    match &field.kind {
        FieldKind::Integer | FieldKind::Number => {
            schema.get("minimum").cloned().unwrap_or(1.into())
        }
        FieldKind::Boolean => false.into(),
        FieldKind::Choice(_) | FieldKind::Null => field
            .choices()
            .into_iter()
            .next()
            .map(|choice| choice.value)
            .unwrap_or_default(),
        FieldKind::Array if depth < 3 => {
            json!([plausible(name, &field.item(0), session, depth + 1)])
        }
        FieldKind::Array => json!([]),
        FieldKind::Object => {
            let required = field
                .names()
                .into_iter()
                .filter(|name| depth < 3 && field.requires(name));
            Value::Object(
                required
                    .filter_map(|name| {
                        Some((
                            name.to_owned(),
                            plausible(name, &field.member(name)?, session, depth + 1),
                        ))
                    })
                    .collect(),
            )
        }
        _ if schema["format"] == "date-time" => "2024-03-03T12:00:00Z".into(),
        _ if is_date(name, field) => DATE.into(),
        // The top-level domain is reserved, so a tool that fetches it reaches nobody.
        _ if schema["format"] == "uri" || words_of(name).contains(&"url".to_owned()) => {
            "https://probe.invalid/".into()
        }
        _ => "test".into(),
    }
}
