//! One level of a schema, with `$ref`, `allOf` and unions looked through. Deeper levels are resolved on request,
//! so a recursive schema costs nothing until someone goes down it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::reference::{self, Document};
use super::required;
use crate::protocol::json::{Json, each, object, pairs, plain};

/// How many schemas may be merged to resolve one field. Past it the field takes any value.
pub(crate) const MAX_EXPANSION: usize = 1000;
const MAX_NESTED_UNIONS: usize = 8;

#[derive(Clone, Debug)]
pub struct Field {
    root: Arc<Document<'static>>,
    /// The keywords that apply here, merged.
    pub schema: Arc<Value>,
    required: Arc<HashSet<String>>,
    pub kind: FieldKind,
    pub nullable: bool,
    /// The last part of the `$ref` that led here.
    pub definition: Option<String>,
}

#[derive(Clone, Debug)]
pub enum FieldKind {
    Any,
    Null,
    Text,
    Integer,
    Number,
    Boolean,
    Choice(Vec<Choice>),
    Object,
    Array,
    Union(Vec<Field>),
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub value: Value,
    pub title: Option<String>,
}

impl Field {
    pub fn root(schema: Value) -> Self {
        let root = Arc::new(Document::owning(schema));
        let mut field = Self::resolve(&root, &root.root, &mut { MAX_EXPANSION }, 0);
        if !matches!(field.kind, FieldKind::Union(_))
            || !field
                .alternatives()
                .iter()
                .all(|it| matches!(it.kind, FieldKind::Object))
        {
            field.kind = FieldKind::Object;
        }
        field
    }

    fn child(&self, schema: &Value) -> Self {
        Self::resolve(&self.root, schema, &mut { MAX_EXPANSION }, 0)
    }

    fn resolve(
        root: &Arc<Document<'static>>,
        schema: &Value,
        budget: &mut usize,
        depth: usize,
    ) -> Self {
        let mut merged = Map::new();
        merge(root, schema, &mut merged, budget, &mut Vec::new());
        // Branches that only constrain ("a or b is required") give nothing to choose between.
        let shapes = |branch: &Value| {
            [
                "type",
                "$ref",
                "properties",
                "items",
                "enum",
                "const",
                "allOf",
                "anyOf",
                "oneOf",
            ]
            .iter()
            .any(|key| branch.get(key).is_some())
        };
        let union = ["oneOf", "anyOf"]
            .into_iter()
            .find(|key| merged.get(*key).is_some_and(|it| each(it).any(shapes)));
        let branches = union.and_then(|key| merged.shift_remove(key));
        let named = reference::of(schema).or_else(|| reference::of(&schema["allOf"][0]));
        let definition = named
            .and_then(|it| it.rsplit('/').next())
            .map(str::to_owned);
        let merged = Value::Object(merged);
        let (kind, nullable) = (
            simple_kind(&merged),
            merged["nullable"] == true || each(&merged["enum"]).any(Value::is_null),
        );
        let required = Arc::new(required(&merged).map(str::to_owned).collect());
        let mut field = Self {
            root: root.clone(),
            schema: Arc::new(merged),
            required,
            kind,
            nullable,
            definition,
        };
        let branches: Vec<Value> = if let Some(Value::Array(branches)) = branches {
            branches
        } else if matches!(field.kind, FieldKind::Choice(_)) {
            Vec::new()
        } else {
            each(&field.schema["type"])
                .map(|name| object([("type", name.clone())]))
                .collect()
        };
        if !branches.is_empty() && depth < MAX_NESTED_UNIONS && *budget > 0 {
            let mut shared = (*field.schema).clone();
            if let Some(it) = shared.as_object_mut() {
                it.retain(|key, value| key != "title" && (key != "type" || !value.is_array()));
            }
            let variant = |mut branch: Value| {
                if let Some(members) = branch.as_object_mut() {
                    let parts = each(members.get("allOf").unwrap_or(&Value::Null))
                        .chain([&shared])
                        .cloned()
                        .collect();
                    members.insert("allOf".into(), Value::Array(parts));
                }
                Self::resolve(root, &branch, budget, depth + 1)
            };
            field = field.uniting(branches.into_iter().map(variant).collect());
        }
        field
    }

    fn uniting(mut self, variants: Vec<Self>) -> Self {
        self.nullable |= variants
            .iter()
            .any(|variant| variant.nullable || matches!(variant.kind, FieldKind::Null));
        let flat = variants.iter().flat_map(Self::alternatives);
        let mut variants: Vec<Self> = flat
            .filter(|variant| !matches!(variant.kind, FieldKind::Null))
            .cloned()
            .collect();
        // The members of a recursive union would otherwise multiply with every level.
        let mut seen = HashSet::new();
        variants.retain(|it| {
            !matches!(it.kind, FieldKind::Object | FieldKind::Array)
                || seen.insert(it.schema.clone())
        });
        if variants.len() > 1
            && variants
                .iter()
                .all(|variant| matches!(variant.kind, FieldKind::Choice(_)))
        {
            self.kind = FieldKind::Choice(variants.iter().flat_map(Self::choices).collect());
        } else if variants.len() > 1 {
            self.kind = FieldKind::Union(variants);
        } else if let Some(only) = variants.pop() {
            return Self {
                nullable: self.nullable,
                definition: only.definition.clone().or(self.definition),
                ..only
            };
        } else {
            self.kind = FieldKind::Null;
        }
        self
    }

    /// A union's variants, or else the field itself.
    pub fn alternatives(&self) -> &[Self] {
        match &self.kind {
            FieldKind::Union(variants) => variants,
            _ => std::slice::from_ref(self),
        }
    }

    /// The one variant whose constants an object carries, or else the whole field.
    pub fn variant_tagged(&self, object: &Value) -> &Self {
        let is_tagged = |variant: &&Self| {
            let tags = pairs(object).filter_map(|(name, value)| {
                Some((
                    variant
                        .member(name)
                        .filter(|it| matches!(it.kind, FieldKind::Choice(_)))?,
                    value,
                ))
            });
            tags.map(|(tag, value)| tag.holds(value))
                .reduce(|one, other| one && other)
                == Some(true)
        };
        let mut tagged = self
            .alternatives()
            .iter()
            .filter(|_| matches!(self.kind, FieldKind::Union(_)))
            .filter(is_tagged);
        tagged
            .next()
            .filter(|_| tagged.next().is_none())
            .unwrap_or(self)
    }

    /// The field as a form offers it: "anything" becomes a choice of JSON's types.
    pub fn concrete(self) -> Self {
        match self.kind {
            FieldKind::Any => {
                let types = self
                    .child(&json!({ "type": ["string", "number", "boolean", "object", "array"] }));
                Self {
                    kind: types.kind,
                    nullable: true,
                    ..self
                }
            }
            FieldKind::Union(ref variants) => {
                let variants = variants
                    .iter()
                    .map(|variant| variant.clone().concrete())
                    .collect();
                self.uniting(variants)
            }
            _ => self,
        }
    }

    pub fn choices(&self) -> Vec<Choice> {
        match &self.kind {
            FieldKind::Choice(choices) => choices.clone(),
            FieldKind::Boolean => [true, false]
                .map(|value| Choice {
                    value: value.into(),
                    title: None,
                })
                .into(),
            FieldKind::Null => vec![Choice {
                value: Value::Null,
                title: None,
            }],
            _ => Vec::new(),
        }
    }

    pub fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    pub fn default(&self) -> Option<&Value> {
        self.schema.get("default")
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.contains(name)
    }

    /// The listed properties, then any that are required without being listed.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        for variant in self.alternatives() {
            let listed = pairs(&variant.schema["properties"]).map(|(name, _)| name.as_str());
            names.extend(listed.chain(required(&variant.schema)));
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        names
    }

    /// Whether it has an empty list of properties, and says nothing of others.
    pub fn lists_none(&self) -> bool {
        self.schema.get("properties").is_some()
            && self.names().is_empty()
            && self.schema.get("additionalProperties").is_none()
    }

    pub fn lists(&self, name: &str) -> bool {
        self.alternatives()
            .iter()
            .any(|it| it.schema["properties"].get(name).is_some() || it.requires(name))
    }

    /// Whether names beyond the listed ones are welcome: by an explicit word, or because none is listed.
    pub fn is_open(&self) -> bool {
        let extra = self
            .schema
            .get("additionalProperties")
            .or(self.schema.get("unevaluatedProperties"));
        let unlisted = || pairs(&self.schema["properties"]).next().is_none();
        self.schema.get("patternProperties").is_some()
            || extra.map_or_else(unlisted, |extra| extra != false)
    }

    /// The field for a member, across every variant that is an object. None if the name is not known.
    pub fn member(&self, name: &str) -> Option<Self> {
        let objects = || {
            self.alternatives()
                .iter()
                .filter(|it| matches!(it.kind, FieldKind::Object | FieldKind::Any))
        };
        let is_listed = self.lists(name);
        let mut found: Vec<Self> = objects()
            .filter(|it| !is_listed || it.lists(name))
            .filter_map(|it| it.own_member(name))
            .collect();
        if found.len() > 1 {
            Some(self.child(&Value::Null).uniting(found))
        } else {
            found.pop()
        }
    }

    fn own_member(&self, name: &str) -> Option<Self> {
        let matches = |(pattern, _): &(&String, &Value)| {
            regex::Regex::new(pattern).is_ok_and(|it| it.is_match(name))
        };
        let patterned = || {
            pairs(&self.schema["patternProperties"])
                .find(matches)
                .map(|(_, schema)| schema)
        };
        let extra = || {
            (self.is_open() || self.requires(name)).then(|| &self.schema["additionalProperties"])
        };
        self.schema["properties"]
            .get(name)
            .or_else(patterned)
            .or_else(extra)
            .map(|schema| self.child(schema))
    }

    /// The field for the values of a map.
    pub fn entry(&self) -> Self {
        let patterned = pairs(&self.schema["patternProperties"])
            .next()
            .map(|(_, schema)| schema);
        self.child(patterned.unwrap_or(&self.schema["additionalProperties"]))
    }

    pub fn item(&self, index: usize) -> Self {
        let items = &self.schema["items"];
        let rest = if items.is_array() {
            &self.schema["additionalItems"]
        } else {
            items
        };
        self.child(
            self.schema["prefixItems"]
                .get(index)
                .or(items.get(index))
                .unwrap_or(rest),
        )
    }

    /// The variant that is an array.
    pub fn array(&self) -> Option<&Self> {
        self.alternatives()
            .iter()
            .find(|variant| matches!(variant.kind, FieldKind::Array))
    }

    /// Whether a value is of this field's type; constraints are the validator's matter.
    pub fn holds(&self, value: &Value) -> bool {
        match &self.kind {
            FieldKind::Any => true,
            FieldKind::Text => value.is_string(),
            FieldKind::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            FieldKind::Number => value.is_number(),
            FieldKind::Object => value.is_object(),
            FieldKind::Array => value.is_array(),
            FieldKind::Union(variants) => variants.iter().any(|variant| variant.holds(value)),
            FieldKind::Null => value.is_null(),
            FieldKind::Boolean => value.is_boolean(),
            FieldKind::Choice(choices) => choices.iter().any(|choice| choice.value == *value),
        }
    }

    /// What typed text means here. Text that fits no type stays a string, for validation to refuse.
    pub fn read(&self, text: &str) -> Value {
        let as_text = Value::from(text);
        if self.holds(&as_text) {
            return as_text;
        }
        let lowered = text.trim().to_lowercase();
        let literal = if matches!(lowered.as_str(), "true" | "false" | "null") {
            &lowered
        } else {
            text
        };
        let is_numeric = self.alternatives().iter().any(|it| {
            matches!(it.kind, FieldKind::Integer)
                || it.choices().iter().any(|it| it.value.is_number())
        });
        let fits = |value: &Value| {
            self.holds(value) || self.nullable && value.is_null() || is_numeric && value.is_number()
        };
        Json::parse(literal)
            .ok()
            .filter(|json| !json.is_too_deep())
            .map(|json| json.value().clone())
            .filter(fits)
            .unwrap_or(as_text)
    }

    /// The type in a few words: `string`, `"a" | "b"`, `integer[]`.
    pub fn label(&self) -> String {
        self.label_within(2)
            + if self.nullable && !matches!(self.kind, FieldKind::Null) {
                " | null"
            } else {
                ""
            }
    }

    fn label_within(&self, depth: usize) -> String {
        match &self.kind {
            FieldKind::Any => "any".into(),
            FieldKind::Null => "null".into(),
            FieldKind::Text => "string".into(),
            FieldKind::Integer => "integer".into(),
            FieldKind::Number => "number".into(),
            FieldKind::Boolean => "boolean".into(),
            FieldKind::Choice(choices) => {
                let shown = choices
                    .iter()
                    .take(8)
                    .map(|choice| choice.value.to_string());
                let more = (choices.len() > 8).then(|| format!("{} more", choices.len() - 8));
                shown.chain(more).collect::<Vec<_>>().join(" | ")
            }
            FieldKind::Object => self.definition.clone().unwrap_or_else(|| "object".into()),
            FieldKind::Array | FieldKind::Union(_) if depth == 0 => "…".into(),
            FieldKind::Array => match self.item(0).label_within(depth - 1) {
                item if item.contains(" | ") => format!("({item})[]"),
                item => format!("{item}[]"),
            },
            FieldKind::Union(variants) => variants
                .iter()
                .map(|it| it.label_within(depth - 1))
                .collect::<Vec<_>>()
                .join(" | "),
        }
    }

    /// A name that tells this variant from its siblings.
    pub fn variant_name(&self) -> String {
        if !matches!(self.kind, FieldKind::Object) {
            return self.label_within(1);
        }
        let constant = |(_, schema): (&String, &Value)| {
            schema
                .get("const")
                .or(schema["enum"]
                    .as_array()
                    .filter(|it| it.len() == 1)
                    .and_then(|it| it.first()))
                .map(|it| plain(it).into_owned())
        };
        let title = self.schema["title"].as_str().map(str::to_owned);
        let first_member = || self.names().first().map(|name| format!("{{{name}}}"));
        let name = pairs(&self.schema["properties"])
            .find_map(constant)
            .or(title)
            .or(self.definition.clone());
        name.or_else(first_member)
            .unwrap_or_else(|| "object".into())
    }
}

fn simple_kind(schema: &Value) -> FieldKind {
    let title = |index: usize| schema["enumNames"][index].as_str().map(str::to_owned);
    if let Some(value) = schema.get("const") {
        let choice = Choice {
            value: value.clone(),
            title: schema["title"].as_str().map(str::to_owned),
        };
        return if value.is_null() {
            FieldKind::Null
        } else {
            FieldKind::Choice(vec![choice])
        };
    }
    let listed = each(&schema["enum"])
        .enumerate()
        .filter(|(_, value)| !value.is_null());
    let choices: Vec<Choice> = listed
        .map(|(index, value)| Choice {
            value: value.clone(),
            title: title(index),
        })
        .collect();
    let has = |keywords: [&str; 3]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    match schema["type"].as_str() {
        _ if !choices.is_empty() => FieldKind::Choice(choices),
        Some("string") => FieldKind::Text,
        Some("integer") => FieldKind::Integer,
        Some("number") => FieldKind::Number,
        Some("boolean") => FieldKind::Boolean,
        Some("null") => FieldKind::Null,
        Some("object") => FieldKind::Object,
        Some("array") => FieldKind::Array,
        _ if has(["properties", "additionalProperties", "patternProperties"]) => FieldKind::Object,
        _ if has(["items", "prefixItems", "contains"]) => FieldKind::Array,
        _ => FieldKind::Any,
    }
}

/// Gathers the keywords of a schema and of all that it refers to. The nearest mention of a keyword wins.
fn merge<'a>(
    root: &'a Document<'_>,
    schema: &'a Value,
    into: &mut Map<String, Value>,
    budget: &mut usize,
    trail: &mut Vec<&'a str>,
) {
    *budget = budget.saturating_sub(1);
    for (keyword, value) in pairs(schema) {
        match (keyword.as_str(), into.get_mut(keyword)) {
            ("properties", Some(Value::Object(known))) => {
                for (name, property) in pairs(value) {
                    let both = known.get(name).map(|first| {
                        object([("allOf", vec![first.clone(), property.clone()].into())])
                    });
                    known.insert(name.clone(), both.unwrap_or_else(|| property.clone()));
                }
            }
            ("required", Some(Value::Array(known))) => known.extend(each(value).cloned()),
            ("$ref" | "$dynamicRef" | "allOf" | "$defs" | "definitions", _) | (_, Some(_)) => {}
            (_, None) => drop(into.insert(keyword.clone(), value.clone())),
        }
    }
    // Properties that apply only under a condition are offered too; the validator knows when they count.
    let conditional = [&schema["then"], &schema["else"]]
        .into_iter()
        .chain(pairs(&schema["dependentSchemas"]).map(|it| it.1));
    for (name, property) in conditional.flat_map(|branch| pairs(&branch["properties"])) {
        if let Value::Object(known) = into.entry("properties").or_insert_with(|| json!({})) {
            known.entry(name).or_insert_with(|| property.clone());
        }
    }
    if let Some(name) = reference::of(schema)
        .filter(|name| *budget > 0 && trail.len() < 64 && !trail.contains(name))
        && let Some(target) = root.target(name)
    {
        trail.push(name);
        merge(root, target, into, budget, trail);
        trail.pop();
    }
    for part in each(&schema["allOf"]) {
        merge(root, part, into, budget, trail);
    }
}
