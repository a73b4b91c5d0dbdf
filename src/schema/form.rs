//! The state of a form: a tree of nodes, each unset, null or a value. It knows nothing of keys or screens.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{Field, FieldKind, Problem};
use crate::protocol::json::{each, pairs, plain};

/// Required objects are opened for the user this many levels down; a recursive schema would never end.
const OPENED_LEVELS: usize = 3;
/// And no further once a form has this many fields.
const OPENED_FIELDS: usize = 400;

#[derive(Clone, Debug)]
pub struct Form {
    root: Node,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Name,
    field: Field,
    pub required: bool,
    pub variant: usize,
    pub state: State,
    children: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    Listed(String),
    /// A map's key, which the user types.
    Key(String),
    Item,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Left out, unless a child has a value.
    Unset,
    /// Typed text, which the field's type turns into a value.
    Text(String),
    /// A choice, null, or a value that does not fit the field.
    Literal(Value),
    /// An object or array that is sent even when empty.
    Open,
}

/// One line of the form.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Child indexes from the root.
    pub place: Vec<usize>,
    pub part: Part,
    pub depth: usize,
    /// Where the node's value lands in the JSON.
    pub path: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Key,
    Variant,
    Value,
    /// The line after a container's children that adds another.
    Add,
}

impl Form {
    pub fn new(field: Field) -> Self {
        let mut root = Node::new(Name::Item, field, true);
        root.reset(OPENED_LEVELS + 1, &mut { OPENED_FIELDS });
        root.open_unions();
        root.state = State::Open;
        Self { root }
    }

    pub fn field(&self) -> &Field {
        &self.root.field
    }

    /// Exactly what would be sent.
    pub fn value(&self) -> Value {
        self.root
            .value()
            .unwrap_or_else(|| Value::Object(Map::new()))
    }

    pub fn load(&mut self, value: &Value) {
        self.root.load(value);
    }

    /// Sets every field that has a default, as an elicitation asks for.
    pub fn fill_defaults(&mut self) {
        for node in &mut self.root.children {
            if let Some(default) = node.field.default().cloned() {
                node.load(&default);
            }
        }
    }

    pub fn node(&self, place: &[usize]) -> &Node {
        place
            .iter()
            .fold(&self.root, |node, index| &node.children[*index])
    }

    pub fn node_mut(&mut self, place: &[usize]) -> &mut Node {
        place
            .iter()
            .fold(&mut self.root, |node, index| &mut node.children[*index])
    }

    /// Unsets a listed field, and removes an item or a map's entry.
    pub fn unset(&mut self, place: &[usize]) {
        let Some((index, parent)) = place.split_last() else {
            return;
        };
        match self.node(place).name {
            Name::Listed(_) => self.node_mut(place).clear(),
            Name::Key(_) | Name::Item => drop(self.node_mut(parent).children.remove(*index)),
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        self.root
            .list(&mut Vec::new(), &mut Vec::new(), 0, &mut rows);
        rows
    }

    /// The validator guesses which variant of a union was meant, and may miss a member of another than the chosen one.
    pub fn blame_chosen_variants(&self, rows: &[Row], problems: &mut Vec<Problem>) {
        for row in rows.iter().filter(|row| row.part == Part::Variant) {
            let node = self.node(&row.place);
            let is_stray = |problem: &Problem| match problem.path.strip_prefix(row.path.as_slice())
            {
                Some([name]) => problem.is_absence && !node.field().lists(name),
                _ => false,
            };
            let missing = node
                .children
                .iter()
                .filter(|child| child.required && !child.has_value())
                .filter_map(Node::key);
            let missing: Vec<_> = missing
                .map(|name| Problem::absence([&row.path[..], &[name.into()]].concat()))
                .collect();
            if !missing.is_empty() && problems.iter().any(is_stray) {
                problems.retain(|problem| !is_stray(problem) && !missing.contains(problem));
                problems.extend(missing);
            }
        }
    }

    /// The rows of keys that an object has twice, so that one of the two is not sent.
    pub fn repeated_keys<'a>(&self, rows: &'a [Row]) -> Vec<&'a Row> {
        let mut places: HashMap<&[String], HashSet<&[usize]>> = HashMap::new();
        let sent = || {
            rows.iter()
                .filter(|row| !row.place.is_empty() && self.node(&row.place).has_value())
        };
        for row in sent() {
            places.entry(&row.path).or_default().insert(&row.place);
        }
        sent()
            .filter(|row| row.part == Part::Key && places[row.path.as_slice()].len() > 1)
            .collect()
    }
}

impl Node {
    fn new(name: Name, field: Field, required: bool) -> Self {
        Self {
            name,
            field: field.concrete(),
            required,
            variant: 0,
            state: State::Unset,
            children: Vec::new(),
        }
    }

    /// The field as declared, which may be a union.
    pub fn declared(&self) -> &Field {
        &self.field
    }

    /// The field of the chosen variant.
    pub fn field(&self) -> &Field {
        &self.field.alternatives()[self.variant]
    }

    pub fn key(&self) -> Option<&str> {
        match &self.name {
            Name::Listed(name) | Name::Key(name) => Some(name),
            Name::Item => None,
        }
    }

    pub fn is_typed(&self) -> bool {
        matches!(
            self.field().kind,
            FieldKind::Text | FieldKind::Integer | FieldKind::Number
        )
    }

    pub fn is_container(&self) -> bool {
        matches!(self.field().kind, FieldKind::Object | FieldKind::Array)
    }

    pub fn child_count(&self) -> usize {
        self.children.len()
    }

    pub fn has_value(&self) -> bool {
        self.state != State::Unset || self.children.iter().any(Self::has_value)
    }

    pub fn value(&self) -> Option<Value> {
        match &self.state {
            State::Text(text) if matches!(self.field().kind, FieldKind::Text) => {
                Some(text.as_str().into())
            }
            State::Text(text) => Some(self.field().read(text)),
            State::Literal(value) => Some(value.clone()),
            _ if !self.has_value() => None,
            _ if matches!(self.field().kind, FieldKind::Array) => {
                Some(self.children.iter().filter_map(Self::value).collect())
            }
            _ => Some(Value::Object(
                self.children
                    .iter()
                    .filter_map(|it| Some((it.key()?.to_owned(), it.value()?)))
                    .collect(),
            )),
        }
    }

    /// The text that editing starts from.
    pub fn text(&self) -> String {
        match &self.state {
            State::Text(text) => text.clone(),
            State::Literal(value) if !value.is_null() => plain(value).into_owned(),
            _ => String::new(),
        }
    }

    /// An empty string is a value; an empty number is none.
    pub fn set_text(&mut self, text: String) {
        let is_nothing = text.is_empty() && !matches!(self.field().kind, FieldKind::Text);
        self.state = if is_nothing {
            State::Unset
        } else {
            State::Text(text)
        };
    }

    pub fn set_null(&mut self) {
        self.children.clear();
        self.state = State::Literal(Value::Null);
    }

    pub fn clear(&mut self) {
        self.reset(if self.required { OPENED_LEVELS } else { 0 }, &mut {
            OPENED_FIELDS
        });
        self.open_unions();
    }

    /// A union that shows its first variant must send that variant's constant, as it does once a variant is chosen.
    fn open_unions(&mut self) {
        let has_constant = self
            .children
            .iter()
            .any(|child| child.required && child.field.choices().len() == 1);
        if has_constant && self.field.alternatives().len() > 1 {
            self.open();
        }
        self.children.iter_mut().for_each(Self::open_unions);
    }

    /// Moves to the next or previous choice, passing through unset.
    pub fn step_choice(&mut self, direction: Direction) {
        let forward = direction == Direction::Forward;
        let choices = self.field().choices();
        let count = choices.len() + 1;
        let current = choices
            .iter()
            .position(|choice| matches!(&self.state, State::Literal(it) if *it == choice.value));
        let next = (current.unwrap_or(choices.len()) + if forward { 1 } else { count - 1 }) % count;
        self.state = choices
            .get(next)
            .map_or(State::Unset, |choice| State::Literal(choice.value.clone()));
    }

    /// Picks the shortest choice that starts with what was typed; false if there is none.
    pub fn choose(&mut self, typed: &str) -> bool {
        let starts = |text: &str| text.to_lowercase().starts_with(&typed.to_lowercase());
        let fitting = self
            .field()
            .choices()
            .into_iter()
            .filter(|it| starts(&plain(&it.value)) || it.title.as_deref().is_some_and(starts));
        let best = fitting.min_by_key(|choice| plain(&choice.value).len());
        best.map(|choice| self.state = State::Literal(choice.value))
            .is_some()
    }

    pub fn step_variant(&mut self, direction: Direction) {
        let forward = direction == Direction::Forward;
        let count = self.field.alternatives().len();
        self.variant = (self.variant + if forward { 1 } else { count - 1 }) % count;
        self.reset(OPENED_LEVELS, &mut { OPENED_FIELDS });
        if matches!(self.field().kind, FieldKind::Object) {
            self.open();
        }
    }

    /// Makes a container part of the value. A required member that can have only one value gets it.
    fn open(&mut self) {
        if self.children.is_empty() {
            self.reset(OPENED_LEVELS, &mut { OPENED_FIELDS });
        }
        self.state = State::Open;
        for child in self
            .children
            .iter_mut()
            .filter(|child| child.required && !child.has_value())
        {
            if let [only] = child.field.choices().as_slice() {
                child.state = State::Literal(only.value.clone());
            }
        }
    }

    fn can_grow(&self) -> bool {
        matches!(self.field().kind, FieldKind::Array)
            || matches!(self.field().kind, FieldKind::Object) && self.field().is_open()
    }

    /// Opens an object, or adds an item or entry; gives the new child's index.
    pub fn grow(&mut self) -> Option<usize> {
        let was_open = self.state == State::Open;
        self.open();
        if !was_open {
            self.children
                .iter_mut()
                .filter(|child| !child.has_value())
                .for_each(Self::open_unions);
        }
        let child = match self.field().kind {
            FieldKind::Array => Self::new(Name::Item, self.field().item(self.children.len()), true),
            _ if self.can_grow() && (was_open || self.children.is_empty()) => {
                Self::new(Name::Key(String::new()), self.field().entry(), true)
            }
            _ => return (!self.children.is_empty()).then_some(0),
        };
        self.children.push(child);
        let added = self.children.last_mut()?;
        if matches!(added.field().kind, FieldKind::Object) {
            added.open();
            added.open_unions();
        }
        Some(self.children.len() - 1)
    }

    fn reset(&mut self, levels: usize, budget: &mut usize) {
        self.state = State::Unset;
        self.children.clear();
        let field = self.field().clone();
        if levels == 0 || *budget == 0 || !matches!(field.kind, FieldKind::Object) {
            return;
        }
        let member = |name: &str| {
            Some(Self::new(
                Name::Listed(name.to_owned()),
                field.member(name)?,
                field.requires(name),
            ))
        };
        self.children = field.names().into_iter().filter_map(member).collect();
        self.children.sort_by_key(|child| !child.required);
        *budget = budget.saturating_sub(self.children.len());
        for child in self.children.iter_mut().filter(|child| child.required) {
            child.reset(levels - 1, budget);
        }
    }

    pub fn load(&mut self, value: &Value) {
        let fit = |variant: &Field| {
            let agrees = |(name, member): &(&String, &Value)| {
                variant.lists(name) && variant.member(name).is_some_and(|it| it.holds(member))
            };
            (variant.holds(value), pairs(value).filter(agrees).count())
        };
        let variants = self.field.alternatives().iter().enumerate().rev();
        self.variant = variants
            .max_by_key(|(_, variant)| fit(variant))
            .map_or(0, |(index, _)| index);
        let field = self.field().clone();
        self.reset(if field.holds(value) { OPENED_LEVELS } else { 0 }, &mut {
            OPENED_FIELDS
        });
        self.state = match field.kind {
            _ if !field.holds(value) => State::Literal(value.clone()),
            FieldKind::Text | FieldKind::Integer | FieldKind::Number => {
                State::Text(plain(value).into_owned())
            }
            FieldKind::Object | FieldKind::Array => State::Open,
            _ => State::Literal(value.clone()),
        };
        if self.state != State::Open {
            return;
        }
        for (index, item) in each(value).enumerate() {
            self.adopt(Self::new(Name::Item, field.item(index), true), item);
        }
        let keys = self
            .children
            .iter()
            .enumerate()
            .filter_map(|(index, child)| Some((child.key()?.to_owned(), index)));
        let listed: HashMap<String, usize> = keys.collect();
        for (name, member) in pairs(value) {
            match listed.get(name) {
                Some(index) => self.children[*index].load(member),
                None => self.adopt(
                    Self::new(
                        Name::Key(name.clone()),
                        field.member(name).unwrap_or_else(|| field.entry()),
                        true,
                    ),
                    member,
                ),
            }
        }
    }

    fn adopt(&mut self, mut child: Self, value: &Value) {
        child.load(value);
        self.children.push(child);
    }

    fn list(
        &self,
        place: &mut Vec<usize>,
        path: &mut Vec<String>,
        mut depth: usize,
        rows: &mut Vec<Row>,
    ) {
        let is_union = self.field.alternatives().len() > 1;
        let is_root = place.is_empty();
        let parts = [
            (Part::Key, matches!(self.name, Name::Key(_))),
            (Part::Variant, is_union),
            // An object's variant line already stands for the object.
            (
                Part::Value,
                !(is_root
                    || is_union
                        && matches!(self.field().kind, FieldKind::Object)
                        && !self.children.is_empty()),
            ),
        ];
        for (part, _) in parts.into_iter().filter(|(_, is_shown)| *is_shown) {
            rows.push(Row {
                place: place.clone(),
                part,
                depth,
                path: path.clone(),
            });
            depth += usize::from(!is_root);
        }
        let mut sent = 0;
        for (index, child) in self.children.iter().enumerate() {
            let has_value = child.has_value();
            place.push(index);
            path.push(child.key().map_or_else(
                || {
                    if has_value {
                        sent.to_string()
                    } else {
                        "-".into()
                    }
                },
                str::to_owned,
            ));
            child.list(place, path, depth, rows);
            sent += usize::from(has_value);
            place.pop();
            path.pop();
        }
        if self.can_grow()
            && (!self.children.is_empty()
                || is_root && self.field().schema.get("additionalProperties").is_some()
                || is_root && self.field().schema.get("properties").is_none())
        {
            rows.push(Row {
                place: place.clone(),
                part: Part::Add,
                depth,
                path: path.clone(),
            });
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}
