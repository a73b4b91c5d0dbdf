//! `{{name}}` for what an earlier step captured, and `${VAR}` for a variable. A backslash before either keeps it as text.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::protocol::json::{plain, walk, walk_mut};
use crate::protocol::text::pattern;

static HOLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\\)?(\{\{(\w+)\}\}|\$\{(\w+)\})"));

/// Few texts have a brace, and the others need not wait for the pattern to be compiled.
fn may_have_hole(text: &str) -> bool {
    text.contains('{')
}

pub(crate) fn escape(text: &str) -> String {
    HOLE.replace_all(text, |hole: &Captures<'_>| format!("\\{}", &hole[0]))
        .into_owned()
}

/// The captures that a text uses.
pub(crate) fn captures_in_text(text: &str) -> Vec<&str> {
    if !may_have_hole(text) {
        return Vec::new();
    }
    HOLE.captures_iter(text)
        .filter(|hole| hole.get(1).is_none())
        .filter_map(|hole| Some(hole.get(3)?.as_str()))
        .collect()
}

/// The variables that a text uses.
pub(crate) fn variables_in_text(text: &str) -> BTreeSet<&str> {
    HOLE.captures_iter(text)
        .filter(|hole| hole.get(1).is_none())
        .filter_map(|hole| Some(hole.get(4)?.as_str()))
        .collect()
}

/// The captures that a value uses.
pub(crate) fn captures_in(value: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    walk("", value, &mut |_, value| {
        names.extend(captures_in_text(value.as_str().unwrap_or_default()));
    });
    names
}

/// What to say of a variable that [`fill`] has failed with.
pub(crate) fn unset(name: &str) -> String {
    format!("the variable {name} is not set; set it, or give it with -e")
}

/// Fails with the name of a variable that is not set.
pub(crate) fn fill(
    template: &Value,
    captured: &HashMap<String, Value>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Value, String> {
    let (mut filled, mut unset) = (template.clone(), None);
    // A captured object is put in after the walk has passed, so that a server's text is never taken for a template.
    fill_in(&mut filled, &mut |text| {
        let whole = HOLE
            .captures(text)
            .filter(|hole| hole[2].len() == text.len());
        if let Some(value) = whole.and_then(|hole| captured.get(hole.get(3)?.as_str())) {
            return value.clone();
        }
        let text = HOLE.replace_all(text, |hole: &Captures<'_>| {
            match (hole.get(1), hole.get(3), hole.get(4)) {
                (None, Some(name), _) => captured
                    .get(name.as_str())
                    .map(|value| plain(value).into_owned())
                    .unwrap_or_default(),
                (None, _, Some(name)) => variable(name.as_str())
                    .unwrap_or_else(|| unset.insert(name.as_str().to_owned()).clone()),
                _ => hole[2].to_owned(),
            }
        });
        text.into()
    });
    unset.map_or(Ok(filled), Err)
}

fn fill_in(value: &mut Value, replace: &mut impl FnMut(&str) -> Value) {
    match value {
        Value::String(text) if may_have_hole(text) => *value = replace(text),
        Value::Array(items) => {
            for item in items {
                fill_in(item, replace);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                fill_in(member, replace);
            }
        }
        _ => {}
    }
}

/// The value with its case's members, and a digit in each other hole, to see what else is wrong with it before the holes can be filled.
pub(crate) fn with_stand_ins(template: &Value, given: &serde_json::Map<String, Value>) -> Value {
    let captured = captures_in(template).into_iter().map(|name| {
        (
            name.to_owned(),
            given.get(name).cloned().unwrap_or("0".into()),
        )
    });
    fill(template, &captured.collect(), &|_| Some("0".into())).unwrap_or_default()
}

/// The same value, with nothing in it that would be filled.
pub(crate) fn escaped(value: &Value) -> Value {
    let mut value = value.clone();
    walk_mut("", &mut value, &mut |_, value| {
        if let Value::String(text) = value {
            *text = escape(text);
        }
    });
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled(template: &Value) -> Result<Value, String> {
        let captured = [
            ("n".to_owned(), json!(7)),
            ("text".to_owned(), json!("${HOME} {{n}}")),
        ];
        fill(template, &captured.into(), &|name| {
            (name == "HOME").then(|| "/h".into())
        })
    }

    #[test]
    fn a_hole_is_filled_once_and_what_only_looks_like_one_stays() {
        for (template, value) in [
            ("{{n}}", json!(7)),
            ("no. {{n}}", json!("no. 7")),
            ("${HOME}/{{n}}", json!("/h/7")),
            ("{{text}}", json!("${HOME} {{n}}")),
            ("<{{text}}>", json!("<${HOME} {{n}}>")),
            (r"\{{n}} \${HOME}", json!("{{n}} ${HOME}")),
            ("{n} $HOME {{ n }}", json!("{n} $HOME {{ n }}")),
        ] {
            assert_eq!(
                filled(&json!([{ "a": template }])),
                Ok(json!([{ "a": value }]))
            );
        }
        assert_eq!(filled(&json!("${HOME}${UNSET}")), Err("UNSET".into()));
    }

    #[test]
    fn an_escaped_text_fills_to_itself() {
        for text in ["{{n}}", r"\{{n}}", r"a\\${HOME}", "{{{n}}}"] {
            assert_eq!(filled(&escaped(&json!(text))), Ok(json!(text)));
        }
    }
}
