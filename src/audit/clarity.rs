//! Rules for definitions that leave a model guessing.

use std::sync::Arc;

use serde_json::Value;

use super::Found;
use super::words::{Bag, Naming, Verb, arguments, description_of, is_id, regex, schema_of, some_of, subject, words_of};
use crate::protocol::Entry;
use crate::protocol::json::excerpt;
use crate::schema::{Field, Kind, reference};

/// Each tool is compared with this many before it, which keeps a huge listing linear.
const COMPARED: usize = 200;
pub const TOO_ALIKE: f64 = 0.75;

pub fn no_description(tool: &Entry, found: &mut Found<'_>) {
    if tool.description().trim().is_empty() {
        found.say(&tool.key, "the tool has no description");
    } else if words_of(tool.description()) == words_of(&tool.key) {
        found.say(&tool.key, "the description only repeats the name");
    }
}

/// The arguments that nothing explains: no description, no choices, no word in the tool's own description.
fn undescribed(tool: &Entry) -> Vec<&String> {
    let is_bare = |schema: &Value| {
        description_of(schema).is_empty()
            && ["enum", "const", "$ref", "properties"].iter().all(|key| schema.get(key).is_none())
    };
    let is_mentioned = |name: &str| {
        tool.description()
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == name && name.len() > 1)
    };
    arguments(tool).filter(|(name, schema)| is_bare(schema) && !is_mentioned(name)).map(|(name, _)| name).collect()
}

fn is_cryptic(name: &str) -> bool {
    const PLAIN: [&str; 24] = [
        "id", "ids", "url", "uri", "key", "tag", "to", "cc", "bcc", "end", "max", "min", "sql", "day", "row", "lat",
        "lon", "ip", "x", "y", "html", "xml", "css", "age",
    ];
    let is_short = |word: &String| {
        !PLAIN.contains(&word.as_str()) && (word.len() <= 3 || !word.contains(['a', 'e', 'i', 'o', 'u', 'y']))
    };
    words_of(name).iter().all(is_short)
}

pub fn cryptic_argument(tool: &Entry, found: &mut Found<'_>) {
    for name in undescribed(tool).into_iter().filter(|name| is_cryptic(name)) {
        found.say(subject(tool, &[name]), format!("{name} has no description, and its name does not say what it is"));
    }
}

pub fn undescribed_argument(tool: &Entry, found: &mut Found<'_>) {
    for name in undescribed(tool).into_iter().filter(|name| !is_cryptic(name)) {
        found.say(subject(tool, &[name]), format!("{name} has no description"));
    }
}

pub fn prose_choices(tool: &Entry, found: &mut Found<'_>) {
    let introduced = regex!(
        r#"(?i)(?:one of|either|(?:valid|allowed|possible|supported|accepted) (?:values|options)(?: are)?|options:|choices:|must be|can be)[:\s(\[]+(['"`]?[\w-]+['"`]?(?:\s*(?:,? or |,|\|)\s*['"`]?[\w-]+['"`]?)+)\s*(?:[.)\];]|$)"#
    );
    let quoted = regex!(
        r#"(['"`][\w-]+['"`](?:\s*(?:,|\|)\s*['"`][\w-]+['"`])*,? or ['"`][\w-]+['"`]|(?:^|[ (])[\w-]+(?: ?\| ?[\w-]+){2,})"#
    );
    let is_open_ended =
        regex!(r"(?i)\be\.g\b|such as|for example|\blike\b|\betc\b|\.\.\.|…|comma.separated|\bif the\b");
    reference::visit(schema_of(tool), &mut |path, schema| {
        let text = description_of(schema);
        let is_free_text = schema["type"] == "string"
            && ["enum", "const", "pattern", "format", "oneOf", "anyOf"].iter().all(|key| schema.get(key).is_none());
        if is_free_text
            && !is_open_ended.is_match(text)
            && let Some(choices) = introduced.captures(text).or_else(|| quoted.captures(text))
        {
            found.say(
                subject(tool, path),
                format!("the description lists {}, and the schema has no enum", excerpt(&choices[1], 80)),
            );
        }
    });
}

pub fn opaque_id(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let tells_source = regex!(
        r"(?i)\b(from|returned|obtain|get it|given by|see|use|fresh|generate|choose)\b|\b[a-z]+_[a-z_]+\(?\)? (gives|returns|lists)"
    );
    for tool in tools {
        let required = |name: &str| crate::protocol::json::each(&schema_of(tool)["required"]).any(|it| it == name);
        for (name, schema) in arguments(tool).filter(|(name, _)| is_id(name) && required(name)) {
            let is_told_above = tool.description().contains(name.as_str()) && tells_source.is_match(tool.description());
            if !tells_source.is_match(description_of(schema)) && !is_told_above && schema.get("enum").is_none() {
                found.say(subject(tool, &[name]), format!("nothing says where to get the {name}"));
            }
        }
    }
}

pub fn no_guidance(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let guides = regex!(
        r"(?i)\b(use|useful|when|if you|instead|before|after|first|prefer|call|ideal|best for|perfect for|not for)\b"
    );
    // With one tool there is nothing to choose between.
    for tool in tools
        .iter()
        .filter(|tool| tools.len() > 1 && !tool.description().is_empty() && !guides.is_match(tool.description()))
    {
        found.say(&tool.key, "the description does not say when to use the tool");
    }
}

pub fn no_example(tool: &Entry, found: &mut Found<'_>) {
    const MANY: usize = 8;
    if regex!(r"(?i)example|\be\.g\b|such as").is_match(tool.json.text()) {
        return;
    }
    let root = Field::root(reference::pruned(schema_of(tool)));
    let is_nested = |name: &&str| {
        root.member(name).is_some_and(|field| {
            matches!(field.array().map_or(field.clone(), |array| array.item(0)).kind, Kind::Object)
        })
    };
    let nested: Vec<&str> = root.names().into_iter().filter(is_nested).collect();
    if !nested.is_empty() {
        found.say(
            &tool.key,
            format!("there is no example, although {} must be built as nested objects", some_of(&nested)),
        );
    } else if root.names().len() > MANY {
        found.say(&tool.key, format!("there is no example, although it takes {} arguments", root.names().len()));
    }
}

pub fn contradictory_annotation(tool: &Entry, found: &mut Found<'_>) {
    let verb = Naming::of(tool).verb;
    // `add` may well be arithmetic.
    let writes = matches!(verb, Some(Verb::Create | Verb::Update | Verb::Delete))
        && !regex!(r"(?i)\b(sum|numbers|integers)\b").is_match(tool.description());
    let (is_read_only, is_destructive) = (tool.hint("readOnlyHint"), tool.hint("destructiveHint"));
    let message = match (verb, is_read_only, is_destructive) {
        (_, Some(true), _) if writes => "the name says that it writes, and readOnlyHint says that it is read-only",
        (Some(Verb::Delete), _, Some(false)) => "the name says that it deletes, and destructiveHint is false",
        (Some(Verb::Get | Verb::List), _, Some(true)) => {
            "the name says that it only reads, and destructiveHint is true"
        }
        _ => return,
    };
    found.say(&tool.key, message);
}

pub fn similar_tools(tools: &[Arc<Entry>], _: &str, found: &mut Found<'_>) {
    let read: Vec<(Naming, Bag)> = tools.iter().map(|tool| (Naming::of(tool), Bag::of(tool.description()))).collect();
    let reads = |naming: &Naming| matches!(naming.verb, Some(Verb::Get | Verb::List));
    for (index, (naming, bag)) in read.iter().enumerate() {
        let is_alike = |earlier: &usize| {
            let (other, other_bag) = &read[*earlier];
            let takes_the_same =
                || arguments(&tools[*earlier]).map(|it| it.0).eq(arguments(&tools[index]).map(|it| it.0));
            let same_action = other.verb == naming.verb || reads(other) && reads(naming) && takes_the_same();
            // Different nouns tell two tools apart, unless the descriptions have not one word to add.
            let needed = if other.nouns == naming.nouns { TOO_ALIKE } else { 0.95 };
            same_action && tools[*earlier].key != tools[index].key && other_bag.likeness(bag) >= needed
        };
        if let Some(earlier) = (index.saturating_sub(COMPARED)..index).find(is_alike) {
            found.say(
                &tools[index].key,
                format!("its description is too similar to that of {} to choose between them", tools[earlier].key),
            );
        }
    }
}
