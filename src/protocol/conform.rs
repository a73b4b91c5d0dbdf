//! Holds JSON to a [`Type`], and names each member that does not fit by its path.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::json::Members;
use super::text::{excerpt, pattern};
use super::types::{self, Type};
use super::{Era, Json};

/// More than this in one message says nothing new.
const MAX_MISMATCHES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Breach {
    /// The specification forbids it.
    Type,
    /// A content block of a type that the specification does not have.
    UnknownTag,
    /// The specification allows it, and an official client refuses it.
    Spelling,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Mismatch {
    /// Such as `content[].annotations.priority`. It has no indexes, so one mistake has one path.
    pub path: String,
    pub problem: String,
    pub breach: Breach,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} {}",
            if self.path.is_empty() {
                "it"
            } else {
                &self.path
            },
            self.problem
        )
    }
}

pub(crate) fn mismatches(json: &Json, kind: &Type, era: Era) -> Vec<Mismatch> {
    let mut walk = Walk {
        era,
        path: String::new(),
        found: Vec::new(),
    };
    walk.value(json, kind);
    walk.found
}

/// A result with each very long `text` left empty, which fits the same types. The check reads a value again for each
/// level that it is nested in, and this reads it once. None if the result is short anyway.
pub(crate) fn without_long_texts(result: &Json) -> Option<Json> {
    const LONG: usize = 1 << 20;
    if result.text().len() < LONG {
        return None;
    }
    let mut shortened = String::new();
    for token in super::json::tokens(result.text()) {
        let is_long_text =
            token.len() >= LONG && token.starts_with('"') && shortened.ends_with("\"text\":");
        let kept = if is_long_text { "\"\"" } else { token };
        // What is long for another reason would only be copied.
        if shortened.len() + kept.len() >= LONG {
            return None;
        }
        shortened += kept;
    }
    Json::parse(shortened).ok()
}

fn wanted(kind: &Type) -> String {
    match kind {
        Type::Any => "any value".into(),
        Type::Text | Type::Uri | Type::Timestamp => "a string".into(),
        Type::Flag => "true or false".into(),
        Type::Number => "a number".into(),
        Type::Integer => "a whole number".into(),
        Type::Count => "a whole number from 0 up".into(),
        Type::Fraction => "a number from 0 to 1".into(),
        Type::Base64 => "a string of plain base64".into(),
        Type::Id => "a string or a whole number".into(),
        Type::Word(words) => format!("one of {}", words.join(", ")),
        Type::OrNull(kind) => format!("{} or null", wanted(kind)),
        Type::List(_) => "an array".into(),
        Type::Map(_) | Type::Object(_) | Type::Tagged(_) | Type::Contents => "an object".into(),
    }
}

/// It reads the JSON text, since a blob may be too large to copy. White space is let through, as clients do.
fn is_base64(quoted: &str) -> bool {
    static BASE64: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^"(?:[A-Za-z0-9+/ ]|\\[/nr]|\\u002[bB])*(?:=|\\u003[dD]){0,2}(?:\\[nr])*"$"#)
    });
    BASE64.is_match(quoted)
}

fn fits(json: &Json, kind: &Type) -> bool {
    let text = json.text();
    let number = || text.parse::<f64>().ok();
    let whole = || number().filter(|number| number.fract() == 0.0);
    match kind {
        Type::Any => true,
        Type::Text | Type::Uri | Type::Timestamp => text.starts_with('"'),
        Type::Flag => matches!(text, "true" | "false"),
        Type::Number => number().is_some(),
        Type::Integer => whole().is_some(),
        Type::Count => whole().is_some_and(|number| number >= 0.0),
        Type::Fraction => number().is_some_and(|number| (0.0..=1.0).contains(&number)),
        Type::Base64 => is_base64(text),
        Type::Id => text.starts_with('"') || whole().is_some(),
        Type::Word(words) => json.string().is_some_and(|word| words.contains(&word)),
        Type::OrNull(kind) => json.is_null() || fits(json, kind),
        Type::List(_) => text.starts_with('['),
        Type::Map(_) | Type::Object(_) | Type::Tagged(_) | Type::Contents => json.is_object(),
    }
}

fn is_rfc_3339(text: &str) -> bool {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$"));
    TIME.is_match(text)
}

struct Walk {
    era: Era,
    path: String,
    found: Vec<Mismatch>,
}

impl Walk {
    fn report(&mut self, breach: Breach, problem: String) {
        if self.found.len() < MAX_MISMATCHES
            && self.found.iter().all(|known| known.path != self.path)
        {
            self.found.push(Mismatch {
                path: self.path.clone(),
                problem,
                breach,
            });
        }
    }

    fn below(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        if length > 0 && name != "[]" {
            self.path.push('.');
        }
        self.path.push_str(name);
        visit(self);
        self.path.truncate(length);
    }

    fn value(&mut self, json: &Json, kind: &Type) {
        let shown = || super::text::quotation(json.text(), 30);
        if !fits(json, kind) {
            self.report(
                Breach::Type,
                format!("is {}, and must be {}", shown(), wanted(kind)),
            );
            return;
        }
        match kind {
            Type::Uri
                if json
                    .string()
                    .is_some_and(|text| url::Url::parse(text).is_err()) =>
            {
                self.report(
                    Breach::Spelling,
                    format!(
                        "is {}, which is no absolute URI; the Python SDK 1 refuses that",
                        shown()
                    ),
                );
            }
            Type::Timestamp if !json.string().is_some_and(is_rfc_3339) => {
                self.report(
                    Breach::Spelling,
                    format!(
                        "is {}; the TypeScript SDK takes only a time such as 2027-01-15T09:30:00Z",
                        shown()
                    ),
                );
            }
            Type::List(item) => self.below("[]", |walk| {
                for json in json.items().unwrap_or_default() {
                    walk.value(&json, item);
                }
            }),
            Type::Map(member) => {
                for (name, json) in &json.members().0 {
                    self.below(&excerpt(name, 60), |walk| walk.value(json, member));
                }
            }
            Type::Object([_, ..]) | Type::Tagged(_) | Type::Contents => {
                self.object(&json.members(), kind);
            }
            _ => {}
        }
    }

    fn member(&mut self, members: &Members, name: &str, kind: &Type) {
        self.below(name, |walk| match members.get(name) {
            Some(json) => walk.value(json, kind),
            None => walk.report(
                Breach::Type,
                format!("is missing, and must be {}", wanted(kind)),
            ),
        });
    }

    fn object(&mut self, members: &Members, kind: &Type) {
        match kind {
            Type::Object(groups) => {
                for member in groups.iter().copied().flatten() {
                    let is_defined = member.era.is_none_or(|era| era == self.era);
                    if is_defined && (member.is_required || members.get(member.name).is_some()) {
                        self.member(members, member.name, member.kind);
                    }
                }
            }
            Type::Tagged(variants) => {
                let known = variants
                    .iter()
                    .find(|(tag, _)| members.string("type") == Some(tag));
                if let Some((_, variant)) = known {
                    self.object(members, variant);
                } else {
                    let sent = members
                        .get("type")
                        .map_or("missing".into(), |tag| excerpt(tag.text(), 40));
                    self.below("type", |walk| {
                        walk.report(Breach::UnknownTag, format!("is {sent}"));
                    });
                }
            }
            _ => {
                self.object(members, &types::CONTENTS);
                // Either body will do, whatever the other member holds.
                let has_text = members
                    .get("text")
                    .is_some_and(|text| fits(text, &Type::Text));
                match (members.get("text"), members.get("blob")) {
                    _ if has_text => {}
                    (None, None) => self.report(Breach::Type, "has neither text nor blob".into()),
                    (Some(_), None) => self.member(members, "text", &Type::Text),
                    (_, Some(_)) => self.member(members, "blob", &Type::Base64),
                }
            }
        }
    }
}
