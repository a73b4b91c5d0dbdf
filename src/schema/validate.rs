//! Checks a value against a schema that may itself be broken, and words the problems for a person.

use std::collections::{HashMap, HashSet};
use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::field::MAX_EXPANSION;
use super::reference::Document;
use super::{Field, FieldKind, format, js_pattern, nearest, reference, suggestion};
use crate::protocol::json::{each, pairs, plain, walk};
use crate::protocol::text::{excerpt, quotation};

const MAX_PROBLEMS: usize = 50;
/// How much work finding the place of a problem may take.
const MAX_STEPS: usize = 20_000;
const STEPS_PER_VALUE: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// Member names and array indexes, from the root.
    pub path: Vec<String>,
    pub message: String,
    /// It is only that something required has not been given.
    pub is_absence: bool,
}

impl Problem {
    pub fn new(path: Vec<String>, message: String) -> Self {
        Self {
            path,
            message,
            is_absence: false,
        }
    }

    pub(super) fn absence(path: Vec<String>) -> Self {
        Self {
            is_absence: true,
            ..Self::new(path, "is required".into())
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            out.write_str(&self.message)
        } else {
            write!(out, "{}: {}", self.path.join("."), self.message)
        }
    }
}

pub struct Checker {
    validator: Option<Validator>,
    schema: Document<'static>,
    /// What could not be checked, and why.
    pub warnings: Vec<String>,
}

impl Checker {
    /// For a server's schema. `format` is only an annotation, whatever the dialect, as it is for the server's own validator.
    pub fn new(schema: &Value) -> Self {
        Self::with(schema, jsonschema::options().should_validate_formats(false))
    }

    /// For a schema that the user wrote as a check. `format` counts, and a part that cannot be checked is an error.
    pub fn strict(schema: &Value) -> Result<Self, String> {
        let options = jsonschema::options()
            .should_validate_formats(true)
            .should_ignore_unknown_formats(false)
            .with_format("date-time", format::is_date_time);
        let checker = Self::with(schema, options);
        checker.warnings.first().cloned().map_or(Ok(checker), Err)
    }

    fn with(schema: &Value, options: jsonschema::ValidationOptions<'_>) -> Self {
        let options = options
            .offline()
            .with_keyword(js_pattern::KEYWORD, js_pattern::keyword);
        let mut warnings = Vec::new();
        let mut usable = reference::pruned(schema);
        let (document, mut sizes, mut named) =
            (Document::of(schema), HashMap::new(), HashSet::new());
        reference::visit_mut(None, &mut usable, &mut |_, part| {
            let Some(name) = reference::of(part) else {
                return;
            };
            let why = match document
                .target(name)
                .map(|target| expansion(&document, target, &mut sizes, 0))
            {
                None => "is unresolved (references are never fetched)".to_owned(),
                Some(size) if size > MAX_EXPANSION => {
                    format!("loops, or expands past the limit of {MAX_EXPANSION} schemas")
                }
                Some(_) => return,
            };
            if named.insert(name.to_owned()) {
                warnings.push(format!(
                    "$ref {name} {why}, so what it describes is not checked"
                ));
            }
            if let Some(it) = part.as_object_mut() {
                it.retain(|key, _| key != "$ref" && key != "$dynamicRef");
            }
        });
        // An invalid keyword is left out, so that it does not switch off the checks of everything else.
        let validator = (0..MAX_PROBLEMS).find_map(|_| {
            let error = match options.build(&usable) {
                Ok(validator) => return Some(Some(validator)),
                Err(error) => error,
            };
            let pointer = error.instance_path().to_string();
            let holder = pointer
                .strip_suffix("/pattern")
                .and_then(|at| usable.pointer_mut(at)?.as_object_mut());
            if let Some(holder) = holder
                && holder
                    .get("pattern")
                    .and_then(Value::as_str)
                    .is_some_and(|it| js_pattern::compile(it).is_ok())
            {
                let source = holder.shift_remove("pattern")?;
                holder.insert(js_pattern::KEYWORD.into(), source);
                return None;
            }
            warnings.push(format!(
                "the schema is invalid, and this part is not checked: {}",
                word_schema_error(&error)
            ));
            let mut places = pointer.rmatch_indices('/').map(|(at, _)| {
                (
                    &pointer[..at],
                    pointer[at + 1..].split('/').next().unwrap_or_default(),
                )
            });
            let mut remove = |(parent, key): (&str, &str)| {
                usable
                    .pointer_mut(parent)?
                    .as_object_mut()?
                    .shift_remove(&key.replace("~1", "/").replace("~0", "~"))
            };
            places.find_map(&mut remove).is_none().then_some(None)
        });
        Self {
            validator: validator.flatten(),
            schema: Document::owning(usable),
            warnings,
        }
    }

    /// Loads the meta-schemas, which the first check would otherwise wait for.
    pub fn warm_up() {
        for dialect in [
            "https://json-schema.org/draft/2020-12/schema",
            "http://json-schema.org/draft-07/schema#",
        ] {
            Self::new(
                &serde_json::json!({ "$schema": dialect, "properties": { "a": { "type": "integer" } } }),
            );
        }
    }

    pub fn problems(&self, value: &Value) -> Vec<Problem> {
        let Some(validator) = self.validator.as_ref().filter(|it| !it.is_valid(value)) else {
            return Vec::new();
        };
        let mut budget = MAX_STEPS;
        walk("", value, &mut |_, _| budget += STEPS_PER_VALUE);
        if !is_affordable(&self.schema, &self.schema.root, value, &mut budget) {
            let message =
                "it does not fit the schema, whose unions nest too deeply to say where".into();
            return vec![Problem::new(Vec::new(), message)];
        }
        let mut problems = Vec::new();
        for error in validator.iter_errors(value).take(MAX_PROBLEMS) {
            word(&error, &self.schema.root, &mut problems);
        }
        problems
    }

    pub(super) fn argument_problems(&self, root: &Field, value: &Value) -> Vec<Problem> {
        let mut problems = Vec::new();
        unknown_names(root, value, &mut Vec::new(), &mut problems);
        let rest: Vec<Problem> = self
            .problems(value)
            .into_iter()
            .filter(|it| problems.iter().all(|known| known.path != it.path))
            .collect();
        problems.extend(rest);
        problems
    }
}

/// What is wrong with a schema by the rules of its dialect.
pub(crate) fn schema_error(schema: &Value) -> Option<String> {
    let known_dialect = schema["$schema"]
        .as_str()
        .is_none_or(|dialect| dialect.contains("json-schema.org/draft"));
    known_dialect
        .then(|| jsonschema::meta::options().validate(schema).err())
        .flatten()
        .map(|error| word_schema_error(&error))
}

fn word_schema_error(error: &ValidationError<'_>) -> String {
    let place = error.instance_path().to_string();
    match error.kind() {
        ValidationErrorKind::AnyOf { .. } => {
            format!(
                "{} is not allowed at {place}",
                excerpt(&error.instance().to_string(), 60)
            )
        }
        _ => format!("{} at {place}", excerpt(&error.to_string(), 160)),
    }
}

/// How many schemas apply to one value once references are followed; a loop counts as over the limit.
fn expansion(
    root: &Document<'_>,
    schema: &Value,
    sizes: &mut HashMap<*const Value, usize>,
    depth: usize,
) -> usize {
    const ENDLESS: usize = MAX_EXPANSION + 1;
    if let Some(size) = sizes
        .get(&std::ptr::from_ref(schema))
        .copied()
        .or((depth > 200).then_some(ENDLESS))
    {
        return size;
    }
    sizes.insert(schema, ENDLESS);
    let in_place = |keyword: &str| {
        matches!(
            keyword,
            "allOf"
                | "anyOf"
                | "oneOf"
                | "not"
                | "if"
                | "then"
                | "else"
                | "dependentSchemas"
                | "dependencies"
        )
    };
    let parts = reference::children(schema)
        .into_iter()
        .filter(|(keyword, ..)| in_place(keyword))
        .map(|(.., part)| part);
    let parts = parts.chain(root.follow(schema));
    let size = parts.fold(1, |size, part| {
        ENDLESS.min(size + expansion(root, part, sizes, depth + 1))
    });
    sizes.insert(schema, size);
    size
}

/// Explaining a failure tries every variant at every level, which is exponential in a recursive union.
fn is_affordable(root: &Document<'_>, schema: &Value, value: &Value, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    let in_place = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .flat_map(|keyword| each(&schema[keyword]));
    let referred = root.follow(schema);
    let member = |name: &String| {
        schema["properties"]
            .get(name)
            .unwrap_or(&schema["additionalProperties"])
    };
    let item = |index: usize| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
    let parts = in_place.chain(referred).map(|part| (part, value));
    let parts = parts.chain(pairs(value).map(|(name, inner)| (member(name), inner)));
    let parts = parts.chain(
        each(value)
            .enumerate()
            .map(|(index, inner)| (item(index), inner)),
    );
    let leads_on =
        |part: &Value| reference::of(part).is_some() || !reference::children(part).is_empty();
    *budget > 0
        && parts
            .filter(|(part, _)| leads_on(part))
            .all(|(part, inner)| is_affordable(root, part, inner, budget))
}

fn unknown_names(
    field: &Field,
    value: &Value,
    path: &mut Vec<String>,
    problems: &mut Vec<Problem>,
) {
    let takes_names = field
        .alternatives()
        .iter()
        .any(|it| matches!(it.kind, FieldKind::Object));
    for (name, member) in pairs(value).filter(|_| takes_names) {
        // Resolving a member's schema takes time, and only an object or an array can have names inside.
        if !member.is_object() && !member.is_array() && field.lists(name) {
            continue;
        }
        path.push(name.clone());
        match field.member(name) {
            Some(known) => unknown_names(&known, member, path, problems),
            None => problems.push(Problem::new(
                path.clone(),
                format!("unknown argument; {}", suggestion(name, &field.names())),
            )),
        }
        path.pop();
    }
    let Some(array) = field.array() else { return };
    for (index, item) in each(value)
        .enumerate()
        .filter(|(_, item)| item.is_object() || item.is_array())
    {
        path.push(index.to_string());
        unknown_names(&array.item(index), item, path, problems);
        path.pop();
    }
}

fn word(error: &ValidationError<'_>, root: &Value, problems: &mut Vec<Problem>) {
    let path = parts_of(&error.instance_path().to_string());
    let below = |name: &str| [path.as_slice(), &[name.to_owned()]].concat();
    let shown = || quotation(&error.instance().to_string(), 40);
    let message = match error.kind() {
        ValidationErrorKind::Required { property } => {
            return problems.push(Problem::absence(below(&plain(property))));
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            let refuse = |name: &String| Problem::new(below(name), "is not a known name".into());
            return problems.extend(unexpected.iter().map(refuse));
        }
        ValidationErrorKind::Enum { options } => {
            let options: Vec<_> = each(options).map(plain).collect();
            let near = nearest(&plain(error.instance()), options.iter().map(AsRef::as_ref));
            let hint = near
                .map(|near| format!("; did you mean {near}?"))
                .unwrap_or_default();
            format!(
                "{} is not one of {}{hint}",
                shown(),
                excerpt(&options.join(", "), 400)
            )
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let here = |inner: &ValidationError<'_>| inner.instance_path() == error.instance_path();
            let is_constant = |inner: &ValidationError<'_>| {
                matches!(inner.kind(), ValidationErrorKind::Constant { .. })
            };
            let wrong_shape = |inner: &ValidationError<'_>| {
                here(inner)
                    && (is_constant(inner)
                        || matches!(inner.kind(), ValidationErrorKind::Type { .. }))
            };
            let meant = context
                .iter()
                .filter(|branch| !branch.iter().any(wrong_shape));
            let tags = |branch: &[ValidationError<'_>]| {
                branch.iter().find_map(|inner| match inner.kind() {
                    ValidationErrorKind::Constant { expected_value } => Some((
                        inner.instance_path().to_string(),
                        plain(expected_value).into_owned(),
                    )),
                    _ => None,
                })
            };
            // Every variant rejects the same tag.
            if let Some(tags) = context
                .iter()
                .map(|branch| tags(branch))
                .collect::<Option<Vec<_>>>()
                .filter(|tags| tags.len() > 1 && tags.iter().all(|tag| tag.0 == tags[0].0))
            {
                let values: Vec<&str> = tags.iter().map(|(_, value)| value.as_str()).collect();
                return problems.push(Problem::new(
                    parts_of(&tags[0].0),
                    format!("must be one of {}", excerpt(&values.join(", "), 400)),
                ));
            }
            if let Some(branch) =
                meant.min_by_key(|branch| (branch.iter().any(is_constant), branch.len()))
            {
                for inner in branch {
                    word(inner, root, problems);
                }
                return;
            }
            let mut reasons: Vec<String> = context
                .iter()
                .flatten()
                .filter(|it| wrong_shape(it))
                .map(|it| it.masked_with("it").to_string())
                .collect();
            reasons.dedup();
            format!(
                "{} fits no variant: {}",
                shown(),
                excerpt(&reasons.join("; "), 400)
            )
        }
        // zod writes a long pattern beside each format, and the format is the one that a person can read.
        ValidationErrorKind::Pattern { pattern } => {
            let keyword = error.schema_path().to_string();
            let format = keyword
                .strip_suffix("pattern")
                .and_then(|schema| root.pointer(&format!("{schema}format"))?.as_str());
            let text = error.instance().as_str().unwrap_or_default();
            let why = format.and_then(|format| format::mismatch(format, text));
            let why = why.unwrap_or_else(|| format!("does not match \"{}\"", excerpt(pattern, 80)));
            format!("{} {why}", shown())
        }
        _ => error.masked_with(shown()).to_string(),
    };
    problems.push(Problem::new(path, message));
}

fn parts_of(pointer: &str) -> Vec<String> {
    pointer
        .split('/')
        .skip(1)
        .map(|part| part.replace("~1", "/").replace("~0", "~"))
        .collect()
}
