//! What differs between two listings, and which of it breaks a caller written for the old one.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;
use std::sync::Arc;

use serde_json::Value;

use crate::cost::Family;
use crate::cost::definition::entry_tokens;
use crate::protocol::json::{each, pairs};
use crate::protocol::text::excerpt;
use crate::protocol::{Entry, ListKind};
use crate::schema::{Field, Kind};

const MAX_FIELDS: usize = 100_000;
const MAX_DEPTH: usize = 400;
/// A change to a shape without a name is told at this many of the places where it is used.
const PLACES: usize = 4;

#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<Arc<Entry>>,
    pub new: Option<Arc<Entry>>,
    pub kind: ListKind,
    pub key: String,
    pub tokens: isize,
    pub details: Vec<Detail>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Detail {
    pub text: String,
    pub is_breaking: bool,
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    pub fn is_breaking(&self) -> bool {
        self.new.is_none() || self.details.iter().any(|detail| detail.is_breaking)
    }
}

pub fn changes(old: &[Arc<Entry>], new: &[Arc<Entry>], family: Family) -> Vec<Change> {
    let index =
        |entries: &[Arc<Entry>]| entries.iter().rev().map(|it| (it.key.clone(), it.clone())).collect::<HashMap<_, _>>();
    let (before, after) = (index(old), index(new));
    let mut seen = HashSet::new();
    let change = |entry: &Arc<Entry>| {
        let (old, new) = (before.get(&entry.key).cloned(), after.get(&entry.key).cloned());
        let details = match (&old, &new) {
            (Some(old), Some(new)) if old.json == new.json => return None,
            (Some(old), Some(new)) => Some(details(old, new)).filter(|details| !details.is_empty())?,
            _ => Vec::new(),
        };
        let price =
            |entry: &Option<Arc<Entry>>| entry.as_ref().map_or(0, |entry| entry_tokens(entry, family).cast_signed());
        Some(Change { tokens: price(&new) - price(&old), old, new, kind: entry.kind, key: entry.key.clone(), details })
    };
    new.iter().chain(old).filter(|entry| seen.insert(&entry.key)).filter_map(change).collect()
}

fn details(old: &Entry, new: &Entry) -> Vec<Detail> {
    let mut walk = Walk::default();
    walk.schemas(old.input_schema(), new.input_schema(), true);
    match (old.output_schema(), new.output_schema()) {
        (Some(old), Some(new)) => walk.schemas(old.clone(), new.clone(), false),
        (Some(_), None) => walk.say(true, "the output schema is gone".into()),
        _ => {}
    }
    let mut keys: Vec<&String> = pairs(old.value()).chain(pairs(new.value())).map(|(key, _)| key).collect();
    keys.sort();
    keys.dedup();
    let explained = !walk.details.is_empty();
    // `execution` only reflects the era.
    for key in keys.into_iter().filter(|key| old.value()[key] != new.value()[key] && *key != "execution") {
        if !(explained && matches!(key.as_str(), "inputSchema" | "outputSchema" | "arguments")) {
            walk.say(false, format!("{key} changed"));
        }
    }
    walk.details
}

#[derive(Default)]
struct Walk {
    details: Vec<Detail>,
    said: HashSet<String>,
    budget: usize,
    /// How often each pair of shapes has been gone into. This is what ends a recursive schema.
    visits: HashMap<(Arc<Value>, Arc<Value>), usize>,
    /// Callers write inputs and read outputs, so narrowing breaks the one and widening the other.
    is_input: bool,
}

impl Walk {
    fn say(&mut self, is_breaking: bool, text: String) {
        if self.said.insert(text.clone()) {
            self.details.push(Detail { text, is_breaking });
        }
    }

    fn schemas(&mut self, old: Value, new: Value, is_input: bool) {
        (self.is_input, self.budget, self.visits) = (is_input, MAX_FIELDS, HashMap::new());
        if old != new {
            self.field(&Field::root(old), &Field::root(new), "");
        }
    }

    fn enters(&mut self, old: &Field, new: &Field) -> bool {
        let visits = self.visits.entry((old.schema.clone(), new.schema.clone())).or_default();
        *visits += 1;
        *visits <= if old.definition.is_some() { 1 } else { PLACES }
    }

    fn noun(&self, path: &str) -> String {
        format!("{} {path}", if self.is_input { "argument" } else { "output field" }).trim_end().to_owned()
    }

    fn field(&mut self, old: &Field, new: &Field, path: &str) {
        if self.budget == 0 || path.matches(['.', '[']).count() > MAX_DEPTH {
            return self.say(true, "the schema is too large to compare whole".into());
        }
        self.budget -= 1;
        let (narrowed, widened) = (!covers(new, old), !covers(old, new));
        if narrowed || widened {
            let text = format!("{} was {} and is {}", self.noun(path), old.label(), new.label());
            self.say(if self.is_input { narrowed } else { widened }, text);
        }
        let [had, has] = [old, new].map(|field| {
            let objects = field.alternatives().iter().filter(|it| matches!(it.kind, Kind::Object));
            objects.map(Field::variant_name).collect::<Vec<_>>()
        });
        let known: HashSet<&String> = had.iter().collect();
        for name in has.iter().filter(|name| (1..has.len()).contains(&had.len()) && !known.contains(name)) {
            self.say(!self.is_input, format!("{} has the new variant {name}", self.noun(path)));
        }
        let kind = |variant: &Field| discriminant(&variant.kind);
        let identity = |variant: &Field| (kind(variant), variant.variant_name());
        let by_name: HashMap<_, _> = new.alternatives().iter().rev().map(|it| (identity(it), it)).collect();
        let by_kind: HashMap<_, _> = new.alternatives().iter().rev().map(|it| (kind(it), it)).collect();
        for before in old.alternatives() {
            let Some(after) = by_name.get(&identity(before)).or(by_kind.get(&kind(before))) else { continue };
            self.bounds(&before.schema, &after.schema, path);
            match before.kind {
                Kind::Object | Kind::Array if !self.enters(before, after) => {}
                Kind::Object => self.members(before, after, path),
                Kind::Array => {
                    let fixed = each(&before.schema["prefixItems"]).len().max(each(&after.schema["prefixItems"]).len());
                    for index in 0..=fixed {
                        let place = if index < fixed { index.to_string() } else { String::new() };
                        self.field(&before.item(index), &after.item(index), &format!("{path}[{place}]"));
                    }
                }
                _ => {}
            }
        }
    }

    fn bounds(&mut self, old: &Value, new: &Value, path: &str) {
        const LOWER: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
        const UPPER: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
        const OTHERS: [&str; 8] =
            ["pattern", "multipleOf", "format", "uniqueItems", "anyOf", "oneOf", "not", "dependentRequired"];
        for keyword in LOWER.into_iter().chain(UPPER).chain(OTHERS).filter(|it| old[it] != new[it]) {
            let is_tighter = match (old[keyword].as_f64(), new[keyword].as_f64()) {
                (Some(old), Some(new)) if LOWER.contains(&keyword) => new > old,
                (Some(old), Some(new)) if UPPER.contains(&keyword) => new < old,
                (None, Some(least)) if keyword.starts_with("min") && keyword != "minimum" => least > 0.0,
                (None, Some(_)) if keyword == "minimum" && old["exclusiveMinimum"] == new[keyword] => false,
                (None, Some(_)) if keyword == "maximum" && old["exclusiveMaximum"] == new[keyword] => false,
                _ if keyword == "anyOf" || keyword == "oneOf" => !satisfies_a_branch(old, &new[keyword]),
                _ if keyword == "dependentRequired" => {
                    pairs(&new[keyword]).any(|(name, needs)| !is_among(needs, &[&old[keyword][name]]))
                }
                _ => !new[keyword].is_null() && new[keyword] != false,
            };
            let show =
                |value: &Value| if value.is_null() { "none".to_owned() } else { excerpt(&value.to_string(), 80) };
            let text =
                format!("{}: {keyword} was {} and is {}", self.noun(path), show(&old[keyword]), show(&new[keyword]));
            self.say(self.is_input && is_tighter, text);
        }
    }

    fn members(&mut self, old: &Field, new: &Field, path: &str) {
        let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        for name in old.names() {
            let noun = self.noun(&below(name));
            let Some((before, after)) = old.member(name).zip(new.member(name)).filter(|_| new.lists(name)) else {
                self.say(true, format!("{noun} is gone"));
                continue;
            };
            match (old.requires(name), new.requires(name)) {
                (false, true) => self.say(self.is_input, format!("{noun} is now required")),
                (true, false) => self.say(!self.is_input, format!("{noun} is now optional")),
                _ => {}
            }
            self.field(&before, &after, &below(name));
        }
        for name in new.names().into_iter().filter(|name| !old.lists(name)) {
            let is_demanded = self.is_input && new.requires(name);
            self.say(
                is_demanded,
                format!("{} is new{}", self.noun(&below(name)), if is_demanded { " and required" } else { "" }),
            );
        }
        if [old, new].iter().all(|field| field.schema["additionalProperties"].is_object()) {
            self.field(&old.entry(), &new.entry(), &below("*"));
        }
        if self.is_input
            && old.is_open()
            && !new.is_open()
            && (old.schema.get("additionalProperties").is_some() || old.schema.get("properties").is_none())
        {
            self.say(true, format!("{} no longer takes unlisted names", self.noun(path)));
        }
    }
}

/// Whether every type and choice of `part` is one of `whole`.
fn covers(whole: &Field, part: &Field) -> bool {
    let is_any = |field: &Field| field.alternatives().iter().any(|it| matches!(it.kind, Kind::Any));
    let listed: HashSet<Value> = whole.alternatives().iter().flat_map(Field::choices).map(|it| it.value).collect();
    let covered = |variant: &Field| match &variant.kind {
        Kind::Choice(_) | Kind::Boolean => {
            variant.choices().iter().all(|choice| listed.contains(&choice.value) || whole.holds(&choice.value))
        }
        kind => whole.alternatives().iter().any(|it| {
            discriminant(&it.kind) == discriminant(kind) || matches!((&it.kind, kind), (Kind::Number, Kind::Integer))
        }),
    };
    is_any(whole) || (whole.nullable || !part.nullable) && part.alternatives().iter().all(covered)
}

fn is_among(names: &Value, lists: &[&Value]) -> bool {
    each(names).all(|name| lists.iter().any(|list| each(list).any(|listed| listed == name)))
}

/// Whether whatever passed `old` passes one of these branches, which only constrain, as in "a or b is required".
fn satisfies_a_branch(old: &Value, branches: &Value) -> bool {
    let implies = |way: &Value, branch: &Value| {
        pairs(branch).all(|(keyword, value)| match keyword.as_str() {
            "required" => is_among(value, &[&old["required"], &way["required"]]),
            "title" | "description" => true,
            _ => way[keyword] == *value,
        })
    };
    let ways: Vec<&Value> = each(&old["anyOf"]).chain(each(&old["oneOf"])).collect();
    let passes = |way: &Value| each(branches).any(|branch| implies(way, branch));
    branches.is_null() || passes(&Value::Null) || !ways.is_empty() && ways.into_iter().all(passes)
}
