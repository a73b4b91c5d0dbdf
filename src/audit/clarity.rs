//! Rules for definitions that leave a model guessing.

use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

use super::Found;
use super::words::{
    Naming, Verb, arguments, description_of, is_among, is_id, may_be, opening_verb, regex,
    schema_of, some_of, subject, words_of,
};
use crate::protocol::Entry;
use crate::protocol::json::pairs;
use crate::protocol::text::excerpt;
use crate::schema::{self, Field, FieldKind, reference};

pub(super) fn no_description(tool: &Entry, found: &mut Found<'_>) {
    if tool.description().trim().is_empty() {
        found.say(&tool.key, "the tool has no description");
    } else if words_of(tool.description()) == words_of(&tool.key) {
        found.say(&tool.key, "the description only repeats the name");
    } else if regex!(
        r"(?i)^\W*((todo|tbd|fixme)\b.*|no description.*|description|n/?a|none|tool)?\W*$"
    )
    .is_match(tool.description())
    {
        found.say(
            &tool.key,
            format!(
                "the description is only the placeholder {:?}",
                excerpt(tool.description(), 40)
            ),
        );
    }
}

/// Whether a text speaks of an argument: by its name, as a docstring's entry, or by the words of its name.
fn is_mentioned(name: &str, text: &str) -> bool {
    let mut tokens = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let has_entry = || {
        let mut entries =
            regex!(r"(?m)^[\s*-]*(?::param (?:\w+ )?)?`?(\w+)`?(?: \([^)]*\))?\s*[:–-]|`(\w+)`")
                .captures_iter(text);
        entries.any(|entry| {
            entry
                .get(1)
                .or(entry.get(2))
                .is_some_and(|found| found.as_str() == name)
        })
    };
    let has_words = || {
        let lowered = text.to_lowercase();
        !is_cryptic(name)
            && words_of(name)
                .iter()
                .all(|word| lowered.contains(word.trim_end_matches('s')))
    };
    (name.len() > 1 && tokens.any(|word| word == name)) || has_entry() || has_words()
}

/// Whether the schema explains itself, also through a variant, its items or a reference.
fn is_explained(schema: &Value) -> bool {
    let mut is_explained = false;
    reference::visit(schema, &mut |_, part| {
        is_explained |= !description_of(part).is_empty()
            || ["enum", "const", "$ref", "properties", "examples"]
                .iter()
                .any(|key| part.get(key).is_some());
    });
    is_explained
}

/// The arguments that nothing explains: not their schema, nor the tool's description, nor the server's instructions.
fn undescribed<'a>(tool: &'a Entry, instructions: &str) -> Vec<(String, &'a str, &'a Value)> {
    let mut bare = Vec::new();
    for (name, schema) in arguments(tool) {
        if !is_explained(schema)
            && !is_mentioned(name, tool.description())
            && !is_mentioned(name, instructions)
        {
            bare.push((subject(tool, &[name]), name.as_str(), schema));
        }
        // One level down, only what its name does not explain either.
        for (inner, part) in pairs(&schema.get("items").unwrap_or(schema)["properties"]) {
            if is_cryptic(inner)
                && !is_explained(part)
                && ![description_of(schema), tool.description()]
                    .iter()
                    .any(|text| is_mentioned(inner, text))
            {
                bare.push((subject(tool, &[name, inner]), inner.as_str(), part));
            }
        }
    }
    bare
}

/// One or two letters, or no vowel. Longer short forms, such as `col` and `sha`, are words in their own field.
fn is_cryptic(name: &str) -> bool {
    const PLAIN: &str = "id to cc bcc sql ip x y html xml css cwd pdf csv by at on";
    let is_short = |word: &String| {
        !is_among(PLAIN, word)
            && (word.len() <= 2 || !word.contains(['a', 'e', 'i', 'o', 'u', 'y']))
    };
    words_of(name).iter().all(is_short)
}

pub(super) fn cryptic_argument(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    for (subject, name, _) in
        once_per_name(tools, found.instructions).filter(|(_, name, _)| is_cryptic(name))
    {
        found.say(
            subject,
            format!("{name} has no description, and its name does not say what it is"),
        );
    }
}

/// An argument that many tools share is most often written once.
fn once_per_name<'a>(
    tools: &'a [Arc<Entry>],
    instructions: &'a str,
) -> impl Iterator<Item = (String, &'a str, &'a Value)> {
    let mut seen = HashSet::new();
    tools
        .iter()
        .flat_map(|tool| undescribed(tool, instructions))
        .filter(move |(_, name, _)| seen.insert(*name))
}

pub(super) fn undescribed_argument(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    // A flag, a format and a default each show what to write.
    let shows_form = |schema: &Value| {
        may_be(schema, "boolean")
            || ["format", "pattern", "default"]
                .iter()
                .any(|key| !schema[key].is_null())
    };
    for (subject, name, _) in once_per_name(tools, found.instructions)
        .filter(|(_, name, schema)| !is_cryptic(name) && !shows_form(schema))
    {
        found.say(subject, format!("{name} has no description"));
    }
}

pub(super) fn opaque_id(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let names: HashSet<&str> = tools.iter().map(|tool| tool.key.as_str()).collect();
    let tells_source = |text: &str| {
        let says_how = regex!(
            r"(?i)\b(returned (by|from)|obtain\w*|get it|given by|fresh|generate\w*|ask the user|e\.g|such as|example|from (an? |the )?(earlier|previous|url|results?|response|list)|from \w+_\w+)\b"
        );
        let mut words =
            text.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter));
        says_how.is_match(text)
            || words.any(|word| word.contains(['_', '-']) && names.contains(word))
    };
    // A tool that lists or makes such things is where a model looks by itself.
    let sources = tools
        .iter()
        .map(|tool| Naming::of(tool))
        .filter(|naming| matches!(naming.verb, Some(Verb::List | Verb::Create)));
    let sources: HashSet<String> = sources.flat_map(|naming| naming.nouns).collect();
    let mut told = HashSet::new();
    for tool in tools {
        let required: HashSet<&str> = schema::required(schema_of(tool)).collect();
        for (name, schema) in
            arguments(tool).filter(|(name, _)| is_id(name) && required.contains(name.as_str()))
        {
            let has_source = words_of(name)
                .iter()
                .chain(&Naming::of(tool).nouns)
                .any(|word| sources.contains(word));
            let is_told = [description_of(schema), tool.description()]
                .iter()
                .any(|text| tells_source(text))
                || found.instructions.contains(name.as_str());
            if !has_source && !is_told && schema.get("enum").is_none() && told.insert(name) {
                found.say(
                    subject(tool, &[name]),
                    format!("nothing says where to get the {name}"),
                );
            }
        }
    }
}

pub(super) fn no_example(tool: &Entry, found: &mut Found<'_>) {
    if regex!(r"(?i)example|\be\.g\b|such as").is_match(tool.json.text()) {
        return;
    }
    // An object whose members the schema lists needs no example.
    let root = Field::root(reference::pruned(schema_of(tool)));
    let is_shapeless = |name: &&str| {
        let field = root
            .member(name)
            .map(|field| field.array().map_or(field.clone(), |array| array.item(0)));
        root.requires(name)
            && field.is_some_and(|field| {
                matches!(field.kind, FieldKind::Object) && field.names().is_empty()
            })
    };
    let shapeless: Vec<&str> = root.names().into_iter().filter(is_shapeless).collect();
    if !shapeless.is_empty() {
        found.say(
            &tool.key,
            format!(
                "there is no example, and the schema does not say what goes in {}",
                some_of(&shapeless)
            ),
        );
    }
}

pub(super) fn contradictory_annotation(tool: &Entry, found: &mut Found<'_>) {
    let (verb, described) = (Naming::of(tool).verb, opening_verb(tool.description()));
    let is_write = |verb| matches!(verb, Some(Verb::Create | Verb::Update | Verb::Delete));
    // `add` may well be arithmetic, and `open` reading.
    let is_harmless = || {
        regex!(r"(?i)\b(sum|numbers|integers)\b").is_match(tool.description())
            || regex!(r"^(open|make|new)").is_match(&tool.key)
                && !tool.description().contains("reate")
    };
    let message = match (
        verb,
        tool.hint("readOnlyHint"),
        tool.hint("destructiveHint"),
    ) {
        (_, Some(true), _) if is_write(verb) && !is_harmless() => {
            "the name says that it writes, and readOnlyHint says that it is read-only"
        }
        (None, Some(true), _) if described == Some(Verb::Delete) => {
            "the description says that it deletes, and readOnlyHint says that it is read-only"
        }
        (_, Some(true), Some(true)) => {
            "readOnlyHint says that it is read-only, and destructiveHint that it destroys"
        }
        (Some(Verb::Delete), _, Some(false)) => {
            "the name says that it deletes, and destructiveHint is false"
        }
        (_, _, Some(false))
            if regex!(r"(?i)^\W*(permanently )?(overwrite|delete|erase)s?\b")
                .is_match(tool.description()) =>
        {
            "the description says that it overwrites or deletes, and destructiveHint is false"
        }
        // An export or a query may well write, and so may a tool that does two things.
        (Some(Verb::Get | Verb::List), _, Some(true))
            if !is_write(described)
                && regex!(r"(?i)(^|[_-])(get|list|read|search|find)").is_match(&tool.key)
                && !words_of(&tool.key)
                    .iter()
                    .any(|word| word == "and" || word == "or") =>
        {
            "the name says that it only reads, and destructiveHint is true"
        }
        _ => return,
    };
    found.say(&tool.key, message);
}

pub(super) fn no_annotations(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    let (annotated, bare): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| {
        tool.hint("readOnlyHint")
            .or(tool.hint("destructiveHint"))
            .is_some()
    });
    if !annotated.is_empty() {
        // Where many have none, the author marks only one kind of tool on purpose.
        let marks_writers = annotated.iter().any(|tool| !tool.is_read_only());
        let is_forgotten = |tool: &&&Arc<Entry>| {
            marks_writers || matches!(Naming::of(tool).verb, Some(Verb::Get | Verb::List))
        };
        for tool in bare
            .iter()
            .filter(|tool| 3 * bare.len() <= annotated.len() && is_forgotten(tool))
        {
            found
                .say(
                    &tool.key,
                    "it has no annotations, although most other tools do",
                )
                .because("");
        }
        return;
    }
    let first_that = |verbs: &[Verb]| {
        tools.iter().find(|tool| {
            Naming::of(tool)
                .verb
                .is_some_and(|verb| verbs.contains(&verb))
        })
    };
    if let Some((reader, writer)) = first_that(&[Verb::Get, Verb::List])
        .zip(first_that(&[Verb::Delete]).or_else(|| first_that(&[Verb::Update])))
    {
        found.say(
            server,
            format!(
                "no tool has annotations, so a host cannot tell {} from {}",
                reader.key, writer.key
            ),
        );
    }
}
