//! `k=v` words to a JSON object. The schema decides each type.

use serde_json::{Map, Value};

use super::{Field, FieldKind};
use crate::protocol::json::{Json, MAX_DEPTH};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ArgumentError {
    #[error("{0} is not an argument; write NAME=VALUE, NAME:=JSON or NAME=@FILE")]
    NoValue(String),
    #[error("{name}: the value after := is not JSON ({reason}); for text, use =")]
    NotJson { name: String, reason: String },
    #[error("{name}: cannot read {file}: {reason}; for text that starts with @, write @@")]
    Unreadable {
        name: String,
        file: String,
        reason: String,
    },
    #[error(
        "{0} cannot be set: a part of its path already has a plain value, or an index skips an item"
    )]
    Conflict(String),
    #[error("an argument nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub name: String,
    given: ServerSpec,
}

#[derive(Clone, Debug, PartialEq)]
enum ServerSpec {
    Text(String),
    Json(Value),
}

impl Assignment {
    /// Typed text in which `@` means nothing special.
    pub fn text(name: &str, text: String) -> Self {
        Self {
            name: name.into(),
            given: ServerSpec::Text(text),
        }
    }

    pub fn parse(
        word: &str,
        read_file: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Self, ArgumentError> {
        let (name, value) = word
            .split_once('=')
            .filter(|(name, _)| !matches!(*name, "" | ":"))
            .ok_or_else(|| ArgumentError::NoValue(word.into()))?;
        let (name, is_json) = name
            .strip_suffix(':')
            .map_or((name, false), |name| (name, true));
        let text = match value.strip_prefix('@') {
            Some(escaped) if escaped.starts_with('@') => escaped.to_owned(),
            Some(file) => read_file(file).map_err(|reason| ArgumentError::Unreadable {
                name: name.into(),
                file: file.into(),
                reason,
            })?,
            None => value.to_owned(),
        };
        let not_json = |error: serde_json::Error| ArgumentError::NotJson {
            name: name.into(),
            reason: error.to_string(),
        };
        let given = if is_json {
            let json =
                Some(Json::parse(text).map_err(not_json)?).filter(|json| !json.is_too_deep());
            ServerSpec::Json(json.ok_or(ArgumentError::TooDeep)?.value().clone())
        } else {
            ServerSpec::Text(text)
        };
        Ok(Self {
            name: name.into(),
            given,
        })
    }
}

/// Applies assignments on top of `base`, whose members they replace.
pub fn build(
    root: &Field,
    base: Map<String, Value>,
    assignments: &[Assignment],
) -> Result<Value, ArgumentError> {
    // A first reading shows which variant of each union is meant, and that decides the types in the second.
    let first = build_like(&Value::Null, root, base.clone(), assignments)?;
    build_like(&first, root, base, assignments)
}

fn build_like(
    like: &Value,
    root: &Field,
    mut base: Map<String, Value>,
    assignments: &[Assignment],
) -> Result<Value, ArgumentError> {
    let mut grouped: Vec<(&str, Vec<&ServerSpec>)> = Vec::new();
    for Assignment { name, given } in assignments {
        match grouped.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(given),
            None => grouped.push((name, vec![given])),
        }
    }
    // Shorter names first, so that `a={…}` does not wipe out `a.b=v`.
    grouped.sort_by_key(|(name, _)| name.contains('.'));
    for (name, values) in grouped {
        if name.matches('.').count() >= MAX_DEPTH {
            return Err(ArgumentError::TooDeep);
        }
        let mut whole = Value::Object(base);
        assign(Some(root), like, &mut whole, name, &values)
            .ok_or_else(|| ArgumentError::Conflict(name.into()))?;
        base = std::mem::take(whole.as_object_mut().ok_or(ArgumentError::TooDeep)?);
    }
    Ok(Value::Object(base))
}

fn assign(
    field: Option<&Field>,
    like: &Value,
    into: &mut Value,
    name: &str,
    values: &[&ServerSpec],
) -> Option<()> {
    let field = field.map(|field| field.variant_tagged(like));
    // A listed name with a dot in it wins over nesting, the longest first.
    let ends = std::iter::once(name.len()).chain(name.rmatch_indices('.').map(|(at, _)| at));
    let listed = ends
        .into_iter()
        .find(|end| field.is_some_and(|field| field.lists(&name[..*end])));
    let (head, rest) = name.split_at(listed.or(name.find('.')).unwrap_or(name.len()));
    let index = head.parse::<usize>().ok().zip(field.and_then(Field::array));
    let (slot, member) = if let Some((index, array)) = index {
        if into.is_null() {
            *into = Value::Array(Vec::new());
        }
        let items = into.as_array_mut()?;
        if index == items.len() {
            items.push(Value::Null);
        }
        (items.get_mut(index)?, Some(array.item(index)))
    } else {
        if into.is_null() {
            *into = Value::Object(Map::new());
        }
        (
            into.as_object_mut()?.entry(head).or_insert(Value::Null),
            field.and_then(|field| field.member(head)),
        )
    };
    if let Some(rest) = rest.strip_prefix('.') {
        assign(
            member.as_ref(),
            index.map_or(&like[head], |(index, _)| &like[index]),
            slot,
            rest,
            values,
        )
    } else {
        *slot = value_of(member.as_ref(), values);
        Some(())
    }
}

fn value_of(field: Option<&Field>, values: &[&ServerSpec]) -> Value {
    let read = |field: Option<&Field>, given: &ServerSpec| match given {
        ServerSpec::Json(value) => value.clone(),
        ServerSpec::Text(text) => {
            field.map_or_else(|| text.as_str().into(), |field| field.read(text))
        }
    };
    let array = field.and_then(Field::array);
    if let [only] = values {
        let value = read(field, only);
        let fits = field.is_none_or(|field| field.holds(&value) || value.is_null());
        if fits || array.is_none() || matches!(only, ServerSpec::Json(_)) {
            return value;
        }
    }
    let mut items = Vec::new();
    for given in values {
        match array.map(|array| read(Some(array), given)) {
            Some(Value::Array(one)) if array.is_some_and(|array| is_one_item(array, &one)) => {
                items.push(one.into());
            }
            Some(Value::Array(whole)) => items.extend(whole),
            Some(_) => items.push(read(
                array.map(|array| array.item(items.len())).as_ref(),
                given,
            )),
            None => items.push(read(
                field.filter(|field| !matches!(field.kind, FieldKind::Any)),
                given,
            )),
        }
    }
    Value::Array(items)
}

/// In a list of lists, `[1, 2]` can only be an item.
fn is_one_item(array: &Field, given: &[Value]) -> bool {
    matches!(array.item(0).kind, FieldKind::Array) && !given.iter().all(Value::is_array)
}
