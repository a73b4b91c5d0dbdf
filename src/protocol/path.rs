//! A path into an answer's data, such as `tickets[0].ticket_id`, `rows[*].id` or `headers["content.type"]`.
//!
//! `$` is the whole of the data. Tests, the rules for comparing and the dashboard all use this syntax.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Member(String),
    Index(usize),
    /// Every item of a list.
    Every,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

/// A step in brackets, and the text after it.
fn bracketed(text: &str) -> Option<(Step, &str)> {
    let inside = text.strip_prefix('[')?;
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter::<String>();
        let name = strings.next()?.ok()?;
        return Some((
            Step::Member(name),
            inside[strings.byte_offset()..].strip_prefix(']')?,
        ));
    }
    let (index, rest) = inside.split_once(']')?;
    match index {
        "" | "*" => Some((Step::Every, rest)),
        _ => Some((Step::Index(index.parse().ok()?), rest)),
    }
}

fn find_all<'a>(
    value: &'a Value,
    steps: &[Step],
    at: &Path,
    found: &mut Vec<(Path, Option<&'a Value>)>,
) {
    let names: Vec<&str> = steps.iter().map_while(Step::name).collect();
    let next = match (steps.first(), value) {
        (None, _) => return found.push((at.clone(), Some(value))),
        (Some(Step::Every), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                find_all(item, &steps[1..], &at.with(Step::Index(index)), found);
            }
            return;
        }
        (Some(Step::Index(index)), _) => value.get(index).map(|item| (1, item)),
        // A name with a dot in it may be written without quotes, so the longest name that is there wins.
        _ => (1..=names.len())
            .rev()
            .find_map(|count| Some((count, value.get(names[..count].join("."))?))),
    };
    let below = |steps: &[Step]| Path([&at.0, steps].concat());
    match next {
        Some((count, inner)) => find_all(inner, &steps[count..], &below(&steps[..count]), found),
        None => found.push((below(steps), None)),
    }
}

impl Step {
    pub(crate) fn name(&self) -> Option<&str> {
        if let Self::Member(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

impl Path {
    /// Any text is a path: a bracket that opens no step belongs to a name.
    pub fn parse(text: &str) -> Self {
        let mut rest = text
            .strip_prefix('$')
            .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            .unwrap_or(text);
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step;
            (step, rest) = bracketed(rest).unwrap_or_else(|| {
                let name = rest.strip_prefix('.').unwrap_or(rest);
                let is_end = |(at, letter): &(usize, char)| {
                    *letter == '.' || bracketed(&name[*at..]).is_some()
                };
                let end = name
                    .char_indices()
                    .find(is_end)
                    .map_or(name.len(), |(at, _)| at);
                (Step::Member(name[..end].to_owned()), &name[end..])
            });
            steps.push(step);
        }
        Self(steps)
    }

    pub(crate) fn with(&self, step: Step) -> Self {
        Self([self.0.as_slice(), &[step]].concat())
    }

    /// Each place that the path names, with its value if it has one. `[*]` on an empty list names none.
    pub(crate) fn find_all<'a>(&self, data: &'a Value) -> Vec<(Self, Option<&'a Value>)> {
        let mut found = Vec::new();
        find_all(data, &self.0, &Self::default(), &mut found);
        found
    }

    /// None also if the path has a `[*]`.
    pub fn find<'a>(&self, data: &'a Value) -> Option<&'a Value> {
        self.find_all(data)
            .pop()?
            .1
            .filter(|_| !self.0.contains(&Step::Every))
    }

    /// The name that a value stands under, through any lists.
    pub(crate) fn last_name(&self) -> &str {
        self.0.iter().rev().find_map(Step::name).unwrap_or_default()
    }

    /// Calls `visit` with each string, number, boolean and null of some data, and its path.
    pub fn leaves<'a>(data: &'a Value, visit: &mut impl FnMut(&Self, &'a Value)) {
        Self::default().walk(data, visit);
    }

    fn walk<'a>(&mut self, value: &'a Value, visit: &mut impl FnMut(&Self, &'a Value)) {
        let mut enter = |step: Step, inner: &'a Value| {
            self.0.push(step);
            self.walk(inner, visit);
            self.0.pop();
        };
        match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| enter(Step::Index(index), item)),
            Value::Object(members) => members
                .iter()
                .for_each(|(name, inner)| enter(Step::Member(name.clone()), inner)),
            _ => visit(self, value),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str("$");
        }
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(at, step)| match step {
                Step::Member(name)
                    if name.is_empty() || name == "$" || name.contains(['.', '[']) =>
                {
                    write!(out, "[{}]", Value::from(name.as_str()))
                }
                Step::Member(name) => write!(out, "{}{name}", if at == 0 { "" } else { "." }),
                Step::Index(index) => write!(out, "[{index}]"),
                Step::Every => out.write_str("[*]"),
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_finds_its_value_and_a_near_miss_finds_none() {
        let data = json!({ "rows": [{ "id": 1 }, [2]], "a.b": 3, "a": { "c": null }, "$ref": 4 });
        for (path, value, miss) in [
            ("rows[0].id", json!(1), "rows[0].ID"),
            ("$.rows[1][0]", json!(2), "rows[1][1]"),
            ("a.b", json!(3), "a.b.c"),
            ("[\"a.b\"]", json!(3), "[\"a.c\"]"),
            ("a.c", json!(null), "a[0]"),
            ("$ref", json!(4), "ref"),
            ("$", data.clone(), "rows[-1]"),
            ("rows[1]", json!([2]), "rows[*]"),
        ] {
            assert_eq!(Path::parse(path).find(&data), Some(&value), "{path}");
            assert_eq!(Path::parse(miss).find(&data), None, "{miss}");
        }
    }

    #[test]
    fn a_written_path_reads_back_whatever_the_names() {
        let data = json!({ "": 1, "$": 2, "a.b": { "c[0]": [3, { "\"]": 4 }] }, "x y": { "*": 5, "[": 6 } });
        Path::leaves(&data, &mut |path, value| {
            assert_eq!(
                Path::parse(&path.to_string()).find(&data),
                Some(value),
                "{path}"
            );
        });
    }
}
