//! Rules for definitions that are wrong, or that a host rejects or cuts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Found;
use super::hosts::{INVALID_INPUT, ODD_NAME, SDK_FAILS, TOO_MANY_TOOLS};
use super::words::{regex, schema_of, some_of, subject, words_of};
use crate::cost::sdk::Task;
use crate::hosts::Host;
use crate::protocol::Entry;
use crate::protocol::json::{pairs, walk};
use crate::protocol::text::is_invisible;
use crate::schema::validate::schema_error;
use crate::schema::{self, Checker, Field, reference};

/// No host cuts a shorter definition.
const NEVER_CUT: usize = 4000;

pub(super) fn illegal_name(tool: &Entry, found: &mut Found<'_>) {
    if let Some(bad) = tool
        .key
        .chars()
        .find(|letter| !letter.is_ascii_alphanumeric() && !"_-.".contains(*letter))
    {
        found
            .say(
                &tool.key,
                format!("the name has the illegal character {bad:?}"),
            )
            .refused_by(&ODD_NAME);
    } else if !(1..=128).contains(&tool.key.len()) {
        found.say(
            &tool.key,
            format!(
                "a name of {} characters is invalid; 1 to 128 are allowed",
                tool.key.len()
            ),
        );
    }
}

pub(super) fn duplicate_name(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for tool in tools {
        *counts.entry(&tool.key).or_default() += 1;
    }
    for (name, count) in counts.into_iter().filter(|(_, count)| *count > 1) {
        found.say(name, format!("{count} tools have this same name"));
    }
}

/// Why no value can fit a schema that is well-formed.
fn impossibility(schema: &Value) -> Option<String> {
    let bounds = [
        ("minimum", "maximum"),
        ("minLength", "maxLength"),
        ("minItems", "maxItems"),
    ];
    let crossed = bounds.into_iter().find(|(low, high)| {
        schema[low]
            .as_f64()
            .zip(schema[high].as_f64())
            .is_some_and(|(low, high)| low > high)
    });
    let is_of_type = |value: &Value| {
        schema["type"].as_str().is_none_or(|kind| {
            Field::root(json!({ "properties": { "a": { "type": kind } } }))
                .member("a")
                .is_some_and(|it| it.holds(value))
        })
    };
    let has_no_choice = schema["enum"]
        .as_array()
        .is_some_and(|values| !values.is_empty() && !values.iter().any(is_of_type));
    crossed
        .map(|(low, high)| format!("{low} is above {high}"))
        .or_else(|| has_no_choice.then(|| "its enum has no value of its type".into()))
}

pub(super) fn invalid_schema(tool: &Entry, found: &mut Found<'_>) {
    let input = schema_of(tool);
    let error_in = |schema: &Value| {
        schema_error(schema).and_then(|_| schema_error(&reference::without_recommendations(schema)))
    };
    if let Some(error) = error_in(input) {
        found
            .say(&tool.key, format!("inputSchema is invalid: {error}"))
            .refused(&INVALID_INPUT);
    } else if input["type"] != "object" {
        found
            .say(
                &tool.key,
                format!(
                    "the type of inputSchema is {}, and it must be \"object\"",
                    input["type"]
                ),
            )
            .refused(&SDK_FAILS);
    }
    if let Some(error) = tool
        .output_schema()
        .filter(|schema| schema.is_object())
        .and_then(error_in)
    {
        found
            .say(&tool.key, format!("outputSchema is invalid: {error}"))
            .refused(&SDK_FAILS);
    }
}

pub(super) fn impossible_schema(tool: &Entry, found: &mut Found<'_>) {
    reference::visit(schema_of(tool), &mut |path, schema| {
        if let Some(why) = impossibility(schema) {
            found.say(
                subject(tool, path),
                format!("no value fits its schema: {why}"),
            );
        }
    });
}

pub(super) fn required_unknown(tool: &Entry, found: &mut Found<'_>) {
    for root in [schema_of(tool)].into_iter().chain(tool.output_schema()) {
        required_unknown_in(tool, root, found);
    }
}

fn required_unknown_in(tool: &Entry, root: &Value, found: &mut Found<'_>) {
    let mut listed = BTreeSet::new();
    reference::visit(root, &mut |_, schema| {
        listed.extend(pairs(&schema["properties"]).map(|(name, _)| name.as_str()));
    });
    reference::visit(root, &mut |path, schema| {
        // A schema that is one part of several may require what another part lists.
        let stands_alone = schema["type"] == "object"
            && ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"]
                .iter()
                .all(|key| schema.get(key).is_none());
        let is_unknown = |name: &&str| {
            schema["properties"].get(name).is_none()
                && (stands_alone && schema["properties"].is_object() || !listed.contains(name))
        };
        for name in schema::required(schema).filter(is_unknown) {
            found.say(
                subject(tool, &[path, &[name]].concat()),
                format!("required names {name}, which is not among the properties"),
            );
        }
    });
}

pub(super) fn bad_default(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let mut nulls = Vec::new();
    for tool in tools
        .iter()
        .filter(|tool| tool.json.text().contains("\"default\""))
    {
        let root = schema_of(tool);
        reference::visit(root, &mut |path, schema| {
            let Some(default) = schema
                .get("default")
                .filter(|default| !default.is_null() || schema["nullable"] != true)
            else {
                return;
            };
            let mut alone = schema.clone();
            let needed = reference::DEFINITIONS
                .into_iter()
                .filter(|_| schema.to_string().contains("$ref"))
                .chain(["$schema"]);
            for (key, value) in needed.filter_map(|key| Some((key, root.get(key)?))) {
                alone[key] = value.clone();
            }
            match Checker::new(&alone).problems(default).first() {
                Some(_) if default.is_null() => nulls.push(subject(tool, path)),
                Some(problem) => {
                    found.say(
                        subject(tool, path),
                        format!("the default breaks its own schema: {problem}"),
                    );
                }
                None => {}
            }
        });
    }
    // It is one habit, such as `name: str = None`, however often it is written.
    if let Some((first, others)) = nulls.split_first() {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("; likewise {}", some_of(others))
        };
        let message = format!("the default is null, which its type forbids{others}");
        found
            .say_with_fix(first, message, "Leave the default out.")
            .with_recipe(Some(Task::Optional));
    }
}

pub(super) fn unused_defs(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let mut affected = tools
        .iter()
        .map(|tool| (tool, reference::unused_definitions(schema_of(tool))))
        .filter(|(_, unused)| !unused.is_empty());
    // A generator that does this does it to every tool, so it is told once.
    if let Some((tool, unused)) = affected.next() {
        let (unused, others): (Vec<&str>, Vec<&str>) = (
            unused.iter().map(|(_, name)| *name).collect(),
            affected.map(|(tool, _)| tool.key.as_str()).collect(),
        );
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("; there are unused definitions in {} too", some_of(&others))
        };
        found.say(
            &tool.key,
            format!("nothing refers to {}{others}", some_of(&unused)),
        );
    }
}

pub(super) fn unresolved_ref(tool: &Entry, found: &mut Found<'_>) {
    for name in [schema_of(tool)]
        .into_iter()
        .chain(tool.output_schema())
        .flat_map(reference::unresolved)
    {
        found.say(
            &tool.key,
            format!("$ref {name} is unresolved: it leads nowhere within the schema"),
        );
    }
}

pub(super) fn bad_pattern(tool: &Entry, found: &mut Found<'_>) {
    reference::visit(schema_of(tool), &mut |path, schema| {
        if let Some(source) = schema["pattern"].as_str()
            && let Err(error) = crate::schema::js_pattern::compile(source)
        {
            found.say(
                subject(tool, path),
                format!("the pattern {source:?} is invalid in JavaScript: {error}"),
            );
        }
    });
}

pub(super) fn host_cuts(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    if let Some(host) = Host::usual().find(|host| tools.len() > host.model().tool_limit) {
        let message = format!(
            "there are {} tools, and {} takes {} from all servers together",
            tools.len(),
            host.title(),
            host.model().tool_limit
        );
        found
            .say_with_fix(
                server,
                message,
                "Merge tools, or list only those that the user has switched on.",
            )
            .refused(&TOO_MANY_TOOLS);
    }
    let descriptions = |schema: &Value| schema.to_string().matches("\"description\":\"").count();
    for tool in tools {
        let mut names =
            Host::usual().map(|host| (host, (host.model().tool_name)(server, &tool.key)));
        if let Some((host, name)) = names.find(|(_, name)| {
            tool.key.len() > 30
                && !words_of(name)
                    .concat()
                    .contains(&words_of(&tool.key).concat())
                && tool.key.is_ascii()
        }) {
            found.say_with_fix(
                &tool.key,
                format!("{} cuts the long name to {name}", host.title()),
                "Shorten the tool's or the server's name.",
            );
        }
        if let Some(host) = Host::usual().find(|host| host.erases_arguments(tool)) {
            let message = format!(
                "it has anyOf or oneOf at the root, for which {} shows its default model no arguments",
                host.title()
            );
            found.say_with_fix(
                &tool.key,
                message,
                "Say in the description which arguments go together.",
            );
        }
        for host in Host::usual().filter(|_| tool.json.text().len() > NEVER_CUT) {
            let given = host.give(tool, "");
            if given.description.len() < tool.description().len()
                && given.description.len() > NEVER_CUT
            {
                let (length, kept) = (
                    tool.description().chars().count(),
                    given.description.chars().count(),
                );
                found.say(
                    &tool.key,
                    format!(
                        "the description is {length} characters long, and {} cuts it to {kept}",
                        host.title()
                    ),
                );
            }
            if descriptions(&given.schema) == 0
                && descriptions(&reference::pruned(schema_of(tool))) > 0
                && given.schema.is_object()
            {
                let message = format!(
                    "the schema is so large that {} drops its descriptions",
                    host.title()
                );
                found.say_with_fix(
                    &tool.key,
                    message,
                    "Leave out rarely used arguments, or split the tool.",
                );
            }
        }
    }
}

pub(super) fn invisible_text(tool: &Entry, found: &mut Found<'_>) {
    let mut hidden = BTreeSet::new();
    walk("", tool.value(), &mut |key, value| {
        let text = value
            .as_str()
            .filter(|_| matches!(key, "name" | "title" | "description"))
            .unwrap_or_default();
        // Joiners belong between the letters of some scripts and emoji, and never beside ASCII.
        let disguised = regex!(
            r"[\x{115f}\x{1160}\x{3164}\x{ffa0}\x{2800}\x{34f}\x{e0100}-\x{e01ef}]|(?:^|[ -~])[\x{200c}\x{200d}]"
        );
        hidden.extend(
            text.chars()
                .filter(|letter| *letter != '\r' && is_invisible(*letter)),
        );
        hidden.extend(
            disguised
                .find_iter(text)
                .filter_map(|found| found.as_str().chars().last()),
        );
    });
    if !hidden.is_empty() {
        let codes: Vec<String> = hidden
            .into_iter()
            .map(|letter| format!("U+{:04X}", u32::from(letter)))
            .collect();
        found.say(
            &tool.key,
            format!("its text holds invisible characters: {}", some_of(&codes)),
        );
    }
}

pub(super) fn openapi_nullable(tool: &Entry, found: &mut Found<'_>) {
    reference::visit(schema_of(tool), &mut |path, schema| {
        if schema["nullable"] == true && !super::words::may_be(schema, "null") {
            found
                .say(
                    subject(tool, path),
                    "it has OpenAPI's nullable, which JSON Schema ignores",
                )
                .because("");
        }
    });
}
