//! Rules for what a description says and the schema or the listing does not bear out.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::Found;
use super::words::{description_of, is_among, may_be, regex, schema_of, subject, words_of};
use crate::protocol::Entry;
use crate::protocol::json::walk;
use crate::protocol::text::{excerpt, pattern};
use crate::schema::reference;

/// Whether a schema, or a variant of it, has one of these keywords.
fn has_any(schema: &Value, keywords: &[&str]) -> bool {
    let mut has = false;
    reference::visit(schema, &mut |_, part| {
        has |= keywords.iter().any(|keyword| part.get(keyword).is_some());
    });
    has
}

/// The closed list of values in a description, if it has one. A list that the sentence goes on from is not closed.
fn choices_in<'a>(text: &'a str, name: &str, schema: &Value) -> Option<&'a str> {
    static LISTS: LazyLock<([Regex; 3], [Regex; 3])> = LazyLock::new(|| {
        let (quoted, note) = (
            // A value with a colon in it is a form, such as 'A:C', and no choice.
            r#"(?:'[^'\n\d][^'\n:]{0,29}'|"[^"\n:]{1,30}"|`[^`\n:]{1,30}`)"#,
            r"(?: \([^)]{1,30}\))?",
        );
        let (value, glue) = (
            format!(r"(?:{quoted}|[\w-]+){note}"),
            r"(?:,? or |,? and |, ?| ?\| ?|/)",
        );
        let opener = r"one of(?: the following)?|(?:valid|allowed|possible|supported|accepted|available)(?: \w+s(?: are| include)?|:)|options(?: are|:)|choices(?: are|:)|choose (?:from|between)|pick from";
        let end = r"\s*(?:[.)\];\n]|$)";
        let announced_or_quoted = [
            format!(r"(?i)\b(?:{opener})[:\s(\[]+({value}(?:{glue}{value})+){end}"),
            format!(
                r"({quoted}{note}(?:(?:, ?| ?\| ?){quoted}{note})*(?:,? or | ?\| ?){quoted}{note}){end}"
            ),
            format!(r"(?i)\b(?:{opener}):?((?:\s*\n\s*[-*•] [^\n]+){{2,}})"),
        ];
        let bare = [
            format!(
                r"(?i)(?::|\(|\b(?:accepts|either|must be|can be))\s*({value}(?:, ?{value})+,? or {value}|[\w-]+(?: ?\| ?[\w-]+)+){end}"
            ),
            r"\(([a-z]{2,}(?:/[a-z]{2,})+)\)".to_owned(),
            r"\(([\w-]+(?:, ?[\w-]+)+)\)".to_owned(),
        ];
        (announced_or_quoted.map(in_ascii), bare.map(in_ascii))
    });
    if !regex!(r"[,|/\n]| or | and ").is_match(text) {
        return None;
    }
    let first_of = |lists: &[Regex]| {
        lists
            .iter()
            .find_map(|list| Some(list.captures(text)?.get(1)?.as_str()))
    };
    first_of(&LISTS.0).or_else(|| first_of(&LISTS.1).filter(|list| are_values(list, name, schema)))
}

/// These patterns repeat `\w` many times, and each one in Unicode takes tens of kilobytes.
fn in_ascii(source: String) -> Regex {
    pattern(&source.replace(r"\w", "[[:word:]]"))
}

/// Bare words may name kinds of value, as in "a commit, branch or tag". They are the values themselves when the
/// argument picks a kind, or its default is among them.
fn are_values(list: &str, name: &str, schema: &Value) -> bool {
    const KINDS: &str =
        "kind type mode status state level format order direction sort priority method unit units";
    words_of(name).iter().any(|word| is_among(KINDS, word))
        || list.contains('|')
        || regex!(r"[\w-]+")
            .find_iter(list)
            .any(|choice| schema["default"] == choice.as_str())
}

pub(super) fn prose_choices(tool: &Entry, found: &mut Found<'_>) {
    let is_open_ended = regex!(
        r"(?i)\be\.g\b|such as|for example|\blike\b|\betc\b|\.\.\.|…|separated|\bif the\b|\bor any\b|\bin the form|\bexample"
    );
    let mut arguments = HashSet::new();
    reference::visit(schema_of(tool), &mut |path, _| {
        arguments.extend(path.last().copied());
    });
    reference::visit(schema_of(tool), &mut |path, schema| {
        let Some(name) = path
            .last()
            .filter(|_| may_be(schema, "string") || may_be(schema, "integer"))
        else {
            return;
        };
        // In the tool's own description, the list must follow the argument's name at once.
        let in_tool = || {
            let ties = regex!(
                r"^[`'\x22]?(?: parameter| argument)?((?::| \(| is one of| (?:must|can|may) be| accepts)[^.\n]*)"
            );
            let mentions = tool
                .description()
                .match_indices(*name)
                .filter(|(at, _)| {
                    !tool.description()[..*at]
                        .ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
                })
                .map(|(at, _)| &tool.description()[at + name.len()..]);
            // The next argument's entry may follow on the same line.
            let own_part = |clause: &'_ str| {
                regex!(r"\s(\w+)(?::\s| \()")
                    .captures_iter(clause)
                    .filter_map(|entry| entry.get(1))
                    .find(|next| arguments.contains(next.as_str()))
                    .map_or(clause.len(), |next| next.start())
            };
            let mut clauses = mentions
                .filter_map(|after| Some(ties.captures(after)?.get(1)?.as_str()))
                .map(|clause| &clause[..own_part(clause)]);
            // A later mention is most often a word in another argument's entry.
            clauses
                .next()
                .and_then(|clause| {
                    choices_in(clause, name, schema).filter(|_| !is_open_ended.is_match(clause))
                })
                .filter(|_| path.len() == 1 && name.len() > 2)
        };
        let own = || {
            choices_in(description_of(schema), name, schema)
                .filter(|_| !is_open_ended.is_match(description_of(schema)))
        };
        let names_arguments = |list: &str| {
            regex!(r"\w+")
                .find_iter(list)
                .filter(|word| word.as_str() != "or")
                .all(|word| arguments.contains(word.as_str()))
        };
        if let Some(choices) = own().or_else(in_tool)
            && !names_arguments(choices)
            && !has_any(schema, &["enum", "const", "pattern", "format", "$ref"])
        {
            found.say(
                subject(tool, path),
                format!(
                    "the description lists {}, and the schema has no enum",
                    excerpt(choices, 80)
                ),
            );
        }
    });
}

pub(super) fn prose_bounds(tool: &Entry, found: &mut Found<'_>) {
    let range = regex!(
        r"(?i)(?:\(|\b(?:between|range|from):? )-?[\d.]+ ?(?:-|–|to|and) ?([\d.]*\d)|\b(?:max(?:imum)?|at most|up to)(?: is| of|:)? (\d+(?:,\d{3})*)"
    );
    reference::visit(schema_of(tool), &mut |path, schema| {
        let is_unbounded = || {
            let mut is_bounded = false;
            reference::visit(schema, &mut |_, part| {
                is_bounded |= part["maximum"].as_f64().is_some_and(|high| high < 9e15);
            });
            !is_bounded
                && !has_any(
                    schema,
                    &["exclusiveMaximum", "enum", "const", "$ref", "items"],
                )
        };
        if (may_be(schema, "integer") || may_be(schema, "number"))
            && let Some(stated) = range.captures(description_of(schema))
            && let Some(highest) = stated.get(1).or(stated.get(2))
            && is_unbounded()
        {
            found.say(
                subject(tool, path),
                format!(
                    "the description allows up to {}, and the schema has no maximum",
                    highest.as_str()
                ),
            );
        }
    });
}

pub(super) fn json_in_string(tool: &Entry, found: &mut Found<'_>) {
    let says_json = regex!(
        r"(?i)\bJSON[ -](?:string|encoded|serialized|formatted string)|\bstringified\b|\b(?:as|is) a JSON (?:array|object) string|^\W*(?:a )?JSON (?:array|object)\b"
    );
    reference::visit(schema_of(tool), &mut |path, schema| {
        let is_only_text =
            may_be(schema, "string") && !may_be(schema, "object") && !may_be(schema, "array");
        if is_only_text
            && !has_any(schema, &["enum", "const"])
            && says_json.is_match(description_of(schema))
        {
            found.say(subject(tool, path), "it takes JSON inside a string");
        }
    });
}

pub(super) fn unknown_tool_mentioned(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let mention = regex!(
        r"\b(?:[Cc]all(?:ing)?|[Uu]s(?:e|ing)|[Rr]un|[Ss]ee) (?:the )?[`'\x22]?([a-z][a-z0-9]*(?:_[a-z0-9]+)+)\b([`'\x22]? tool)?"
    );
    let texts = |tool: &Arc<Entry>| {
        let mut texts = Vec::new();
        walk("", tool.value(), &mut |key, value| {
            texts.extend(
                value
                    .as_str()
                    .filter(|_| key == "description")
                    .map(str::to_owned),
            );
        });
        texts
    };
    let listed: HashSet<&str> = tools.iter().map(|tool| tool.key.as_str()).collect();
    let ends: HashSet<&str> = listed
        .iter()
        .flat_map(|name| {
            name.match_indices(['_', '-', '.'])
                .map(|(at, _)| &name[at + 1..])
        })
        .collect();
    let starts: HashSet<&str> = listed
        .iter()
        .filter_map(|name| Some(name.split_once('_')?.0))
        .collect();
    let mut told = HashSet::new();
    for tool in tools
        .iter()
        .filter(|tool| mention.is_match(tool.json.text()))
    {
        for text in texts(tool) {
            for captures in mention.captures_iter(&text) {
                let name = &captures[1];
                // It is a tool's name if it is called one, or is built like the listed ones. An argument or a value is not.
                let looks_like_one = captures.get(2).is_some()
                    || ends.contains(name)
                    || name
                        .split_once('_')
                        .is_some_and(|(start, _)| starts.contains(start));
                let is_in_a_schema = || {
                    tools
                        .iter()
                        .take(200)
                        .any(|tool| tool.json.text().contains(&format!("\"{name}\"")))
                };
                if looks_like_one
                    && !listed.contains(name)
                    && told.insert(name.to_owned())
                    && !is_in_a_schema()
                {
                    found.say(
                        &tool.key,
                        format!("it sends the model to {name}, which the server does not list"),
                    );
                }
            }
        }
    }
}
