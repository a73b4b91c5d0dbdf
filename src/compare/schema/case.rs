//! A schema as a list of cases: one for each way through its unions, with `$ref` and `allOf` looked through.

use std::collections::HashSet;

use serde_json::Value;

use crate::protocol::json::{each, pairs, plain};
use crate::schema::reference::{self, Document};

const MAX_CASES: usize = 100_000;
/// More references than this in a row, with no property or item between them, are a loop.
const MAX_DEPTH: usize = 64;
const SHOWN_VALUES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum JsonType {
    String,
    Integer,
    /// A number that is not an integer.
    Fraction,
    Boolean,
    Object,
    Array,
    Null,
}

impl JsonType {
    const ALL: [Self; 7] = [
        Self::String,
        Self::Integer,
        Self::Fraction,
        Self::Boolean,
        Self::Object,
        Self::Array,
        Self::Null,
    ];

    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {
                Self::Integer
            }
            Value::Number(_) => Self::Fraction,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Fraction => "number",
            Self::Boolean => "boolean",
            Self::Object => "object",
            Self::Array => "array",
            Self::Null => "null",
        }
    }

    fn is_allowed_by(self, schema: &Value) -> bool {
        let Some(types) = schema.get("type") else {
            return true;
        };
        each(types)
            .chain([types])
            .any(|name| name == self.name() || self == Self::Integer && name == "number")
    }
}

/// A share of a case's values that is compared on its own.
#[derive(Clone, Copy)]
pub(super) enum Share<'a> {
    All(JsonType),
    Only(&'a Value),
}

impl Share<'_> {
    pub(super) fn kind(self) -> JsonType {
        match self {
            Self::All(kind) => kind,
            Self::Only(value) => JsonType::of(value),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Case<'a> {
    /// A value must fit all of these. Their unions, references and `allOf` are among them already.
    pub parts: Vec<&'a Value>,
    /// Each `oneOf` on the way, and the branch taken. A value must fit no other branch.
    pub choices: Vec<(&'a Value, usize)>,
    kinds: Vec<JsonType>,
    /// The only values that it allows, if it has an `enum` or a `const`.
    values: Option<Vec<&'a Value>>,
    spelt_values: HashSet<String>,
}

/// `1.0` and `1` are one value.
fn spelling(value: &Value) -> String {
    value
        .as_f64()
        .filter(|_| value.is_f64())
        .map_or_else(|| value.to_string(), |number| number.to_string())
}

/// Up to draft 7, the keywords beside a `$ref` do not count.
pub(super) fn is_early_draft(root: &Value) -> bool {
    root["$schema"]
        .as_str()
        .is_some_and(|dialect| dialect.contains("draft-0"))
}

/// The cases of the values that fit all the schemas. None if there are too many.
pub(super) fn cases<'a>(
    document: &'a Document<'a>,
    schemas: &[&'a Value],
) -> Option<Vec<Case<'a>>> {
    let mut cases = vec![Case::default()];
    for schema in schemas {
        cases = narrowed(document, cases, schema, 0)?;
    }
    Some(
        cases
            .into_iter()
            .map(Case::with_kinds)
            .filter(|case| !case.kinds.is_empty())
            .collect(),
    )
}

fn narrowed<'a>(
    document: &'a Document<'a>,
    mut cases: Vec<Case<'a>>,
    schema: &'a Value,
    depth: usize,
) -> Option<Vec<Case<'a>>> {
    if depth > MAX_DEPTH {
        return None;
    }
    if *schema == false {
        return Some(Vec::new());
    }
    if let Some(target) = document.follow(schema) {
        cases = narrowed(document, cases, target, depth + 1)?;
        if is_early_draft(&document.root) {
            return Some(cases);
        }
    }
    for case in &mut cases {
        case.parts.push(schema);
        if case.parts.len() > MAX_CASES {
            return None;
        }
    }
    for part in each(&schema["allOf"]) {
        cases = narrowed(document, cases, part, depth + 1)?;
    }
    for keyword in ["anyOf", "oneOf"]
        .into_iter()
        .filter(|keyword| schema[keyword].is_array())
    {
        let mut all = Vec::new();
        for (index, branch) in each(&schema[keyword]).enumerate() {
            let mut taken = cases.clone();
            for case in taken.iter_mut().filter(|_| keyword == "oneOf") {
                case.choices.push((&schema[keyword], index));
            }
            all.extend(narrowed(document, taken, branch, depth + 1)?);
            if all.len() > MAX_CASES {
                return None;
            }
        }
        cases = all;
    }
    Some(cases)
}

impl<'a> Case<'a> {
    fn with_kinds(mut self) -> Self {
        self.kinds = JsonType::ALL
            .into_iter()
            .filter(|kind| self.parts.iter().all(|part| kind.is_allowed_by(part)))
            .collect();
        let constants = self.keyword("const").map(|value| vec![value]);
        let lists: Vec<Vec<&Value>> = constants
            .chain(self.keyword("enum").map(|values| each(values).collect()))
            .collect();
        for mut list in lists {
            let is_first = self.values.is_none();
            list.retain(|value| {
                self.kinds.contains(&JsonType::of(value))
                    && (is_first || self.spelt_values.contains(&spelling(value)))
            });
            self.kinds
                .retain(|kind| list.iter().any(|value| JsonType::of(value) == *kind));
            self.spelt_values = list.iter().map(|value| spelling(value)).collect();
            self.values = Some(list);
        }
        self
    }

    /// The value of a keyword in each part that has it.
    pub(super) fn keyword(&self, name: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(name))
    }

    pub(super) fn shares(&self) -> Vec<Share<'a>> {
        if let Some(values) = &self.values {
            return values.iter().map(|value| Share::Only(value)).collect();
        }
        let of_kind = |kind: &JsonType| match kind {
            JsonType::Null => vec![Share::Only(&Value::Null)],
            JsonType::Boolean => vec![
                Share::Only(&Value::Bool(true)),
                Share::Only(&Value::Bool(false)),
            ],
            kind => vec![Share::All(*kind)],
        };
        self.kinds.iter().flat_map(of_kind).collect()
    }

    /// Whether its types and listed values let all of the share through.
    pub(super) fn admits(&self, share: Share<'_>) -> bool {
        let is_listed =
            matches!(share, Share::Only(value) if self.spelt_values.contains(&spelling(value)));
        self.kinds.contains(&share.kind()) && (self.values.is_none() || is_listed)
    }

    /// Whether they let any of it through.
    pub(super) fn overlaps(&self, share: Share<'_>) -> bool {
        match share {
            Share::Only(value) if !value.is_object() && !value.is_array() => self.admits(share),
            _ => self.kinds.contains(&share.kind()),
        }
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = &'a str> {
        self.keyword("properties")
            .flat_map(pairs)
            .map(|(name, _)| name.as_str())
    }

    pub(super) fn lists(&self, name: &str) -> bool {
        self.keyword("properties")
            .any(|properties| properties.get(name).is_some())
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &'a str> {
        self.keyword("required")
            .flat_map(each)
            .filter_map(Value::as_str)
    }

    /// The constant that tells an object from the other variants of its union.
    pub(super) fn tag(&self) -> Option<String> {
        let constant = |schema: &'a Value| {
            schema.get("const").or_else(|| {
                schema["enum"]
                    .as_array()
                    .filter(|it| it.len() == 1)?
                    .first()
            })
        };
        self.keyword("properties")
            .flat_map(pairs)
            .find_map(|(_, schema)| constant(schema))
            .map(|it| plain(it).into_owned())
    }

    /// The references that lead nowhere, and so say something that we cannot know.
    pub(super) fn unresolved(&self, document: &Document<'_>) -> Vec<&'a str> {
        self.parts
            .iter()
            .filter_map(|part| reference::of(part))
            .filter(|name| document.target(name).is_none())
            .collect()
    }
}

/// Their types in a few words: `string | null`, `"a" | "b"`.
pub(super) fn label(cases: &[Case<'_>]) -> String {
    if cases
        .iter()
        .any(|case| case.values.is_none() && case.kinds.len() == JsonType::ALL.len())
    {
        return "any".into();
    }
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for case in cases {
        let is_told = |kind: &&JsonType| {
            **kind != JsonType::Integer || !case.kinds.contains(&JsonType::Fraction)
        };
        match &case.values {
            Some(values) => names.extend(values.iter().map(ToString::to_string)),
            None => names.extend(
                case.kinds
                    .iter()
                    .filter(is_told)
                    .map(|kind| kind.name().to_owned()),
            ),
        }
    }
    names.retain(|name| seen.insert(name.clone()));
    match names.len() {
        0 => "nothing".into(),
        count if count <= SHOWN_VALUES => names.join(" | "),
        count => format!(
            "{} | {} more",
            names[..SHOWN_VALUES].join(" | "),
            count - SHOWN_VALUES
        ),
    }
}
