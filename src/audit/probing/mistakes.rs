//! The mistakes that a model makes, made on purpose from a tool's schema.

use serde_json::{Value, json};

use super::guesses::{DATE, is_date};
use super::{Arguments, Attempt, Trial, members};
use crate::audit::words::{is_cursor, is_id, regex, words_of};
use crate::protocol::Entry;
use crate::protocol::listing::is_idempotency_key;
use crate::schema::{Field, FieldKind};

pub(crate) const UNKNOWN_TOOL: &str = "mcploupe_probe_no_such_tool";
const UNKNOWN_ARGUMENT: &str = "no_such_argument";
pub(crate) const AT_ONCE: usize = 4;

pub(super) fn is_limit(name: &str) -> bool {
    regex!(r"^(limit|page_size|per_page|top_k|max_(results|items|count))$")
        .is_match(&words_of(name).join("_"))
}

/// It differs from tool to tool, so that no probe of a tool that writes makes the id that another takes for unknown.
fn unknown_number(tool: &Entry) -> u32 {
    let hash = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, tool.key.as_bytes());
    900_000_000 + hash.as_fields().0 % 100_000_000
}

fn mistaken(attempt: Attempt, tool: &Entry, name: &str, field: &Field) -> Option<Value> {
    let is_text = matches!(field.kind, FieldKind::Text);
    let names_a_thing = is_id(name)
        || words_of(name).last().is_some_and(|word| {
            ["project", "repo", "account", "workspace"].contains(&word.as_str())
        });
    Some(match (attempt, &field.kind) {
        (Attempt::WrongType, FieldKind::Integer | FieldKind::Number | FieldKind::Boolean) => {
            "several".into()
        }
        (Attempt::WrongType, FieldKind::Text) => json!({ "value": 1 }),
        (Attempt::NearMissChoice, FieldKind::Choice(choices)) => {
            format!("{}ish", choices.first()?.value.as_str()?).into()
        }
        (Attempt::UnknownId, FieldKind::Integer) if is_id(name) => unknown_number(tool).into(),
        (Attempt::UnknownId, FieldKind::Text) if is_id(name) => {
            format!("no-such-id-{}", unknown_number(tool)).into()
        }
        (Attempt::BadCursor, _) if is_text && is_cursor(name) => "not-a-cursor".into(),
        (Attempt::OtherDate, _) if is_text && is_date(name, field) => "March 3rd, 2024".into(),
        // A tool that writes could act on everything for these, or make a thing of that name.
        _ if !tool.is_read_only() => return None,
        (Attempt::HugeLimit, FieldKind::Integer | FieldKind::Number) if is_limit(name) => {
            1_000_000.into()
        }
        (Attempt::NegativeLimit, FieldKind::Integer | FieldKind::Number) if is_limit(name) => {
            (-1).into()
        }
        (Attempt::Placeholder, _) if is_text && names_a_thing => {
            format!("YOUR_{}", words_of(name).join("_").to_uppercase()).into()
        }
        (Attempt::Wildcard, _) if is_text && !is_cursor(name) => "*".into(),
        _ => return None,
    })
}

/// One trial for each mistake that the tool's arguments allow.
pub(crate) fn trials(tool: &Entry, good: &Arguments) -> Vec<Trial> {
    let root = Field::root(tool.input_schema());
    let (keys, fields): (Vec<_>, Vec<_>) = members(&root)
        .into_iter()
        .partition(|(name, _)| is_idempotency_key(name));
    let missing = good.keys().find(|name| root.requires(name));
    let mut trials: Vec<Trial> = missing
        .map(|name| Trial::of(Attempt::MissingArgument, std::slice::from_ref(name), None))
        .into_iter()
        .collect();
    for attempt in [
        Attempt::WrongType,
        Attempt::NearMissChoice,
        Attempt::UnknownId,
        Attempt::Placeholder,
        Attempt::Wildcard,
        Attempt::BadCursor,
        Attempt::OtherDate,
        Attempt::HugeLimit,
        Attempt::NegativeLimit,
    ] {
        if let Some((name, value)) = fields
            .iter()
            .find_map(|(name, field)| Some((*name, mistaken(attempt, tool, name, field)?)))
        {
            let usual = (attempt == Attempt::OtherDate).then(|| DATE.into());
            trials.push(Trial {
                attempt,
                place: vec![name.into()],
                values: usual.into_iter().chain([value]).map(Some).collect(),
            });
        }
    }
    if root.member(UNKNOWN_ARGUMENT).is_none() {
        trials.push(Trial::of(
            Attempt::UnknownArgument,
            &[UNKNOWN_ARGUMENT.into()],
            Some("test".into()),
        ));
    }
    trials.extend(
        tool.is_read_only()
            .then(|| Trial::unchanged(Attempt::AllAtOnce, AT_ONCE)),
    );
    trials.extend((!keys.is_empty()).then(|| Trial::unchanged(Attempt::SameKeyTwice, 2)));
    trials
}
