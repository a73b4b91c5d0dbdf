//! Rules for how a server's work is divided into tools.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::Found;
use super::clarity::TOO_ALIKE;
use super::words::{Bag, Naming, Verb, arguments, bounds_a_list, regex, some_of};
use crate::protocol::Entry;
use crate::protocol::listing::is_idempotency_key;
use crate::session::catalog::Entries;

const CLUSTER: usize = 7;

pub fn endpoint_mirror(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    let mut verbs: BTreeMap<String, HashSet<Verb>> = BTreeMap::new();
    for Naming { verb, nouns } in tools.iter().map(|tool| Naming::of(tool)) {
        verbs.entry(nouns.join(" ")).or_default().extend(verb);
    }
    let mirrored: Vec<&String> = verbs.iter().filter(|(_, verbs)| verbs.len() >= 3).map(|(noun, _)| noun).collect();
    if mirrored.len() >= 3 && tools.len() > 2 * CLUSTER {
        found.say(
            server,
            format!(
                "{} tools follow an API endpoint by endpoint: get, list, create, update or delete for {}",
                tools.len(),
                some_of(&mirrored)
            ),
        );
    }
}

pub fn crowded_cluster(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    let mut clusters: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for tool in tools {
        Naming::of(tool).nouns.into_iter().take(1).for_each(|noun| clusters.entry(noun).or_default().push(&tool.key));
    }
    for (noun, names) in clusters.iter().filter(|(_, names)| names.len() > CLUSTER) {
        found.say(server, format!("{} tools cluster around \"{noun}\": {}", names.len(), some_of(names)));
    }
}

pub fn static_tool(tool: &Entry, found: &mut Found<'_>) {
    const READING: [&str; 13] = [
        "doc",
        "documentation",
        "guide",
        "guideline",
        "readme",
        "manual",
        "reference",
        "faq",
        "policy",
        "glossary",
        "changelog",
        "instruction",
        "handbook",
    ];
    let Naming { verb, nouns } = Naming::of(tool);
    let is_reading = nouns.iter().any(|noun| READING.contains(&noun.as_str()))
        || regex!(r"(?i)\b(static|never changes)\b").is_match(tool.description());
    if is_reading && matches!(verb, None | Some(Verb::Get)) && arguments(tool).next().is_none() {
        found.say(&tool.key, "it takes no arguments and returns static reading material");
    }
}

pub fn unbounded_list(tool: &Entry, found: &mut Found<'_>) {
    let lists = Naming::of(tool).verb == Some(Verb::List)
        || regex!(r"(?i)^(get|fetch|return|list|retrieve)s? (all|every)\b").is_match(tool.description());
    let says_bound = regex!(r"(?i)\b(at most|up to|top|first|latest) \d+").is_match(tool.description());
    if lists && !says_bound && !arguments(tool).any(|(name, _)| bounds_a_list(name)) {
        found.say(&tool.key, "it lists things, and takes neither a limit nor a cursor");
    }
}

pub fn no_idempotency_key(tool: &Entry, found: &mut Found<'_>) {
    let may_duplicate = Naming::of(tool).verb == Some(Verb::Create)
        && !tool.is_read_only()
        && tool.hint("idempotentHint") != Some(true);
    if may_duplicate && !arguments(tool).any(|(name, _)| is_idempotency_key(name)) {
        found.say(&tool.key, "a retry would do it twice, and it takes no idempotency key");
    }
}

pub fn ids_without_schema(tool: &Entry, found: &mut Found<'_>) {
    let returns_ids = regex!(r"(?i)\breturn(s|ing)?\b[^.]{0,60}\b(\w+_)?ids?\b").is_match(tool.description());
    if returns_ids && tool.output_schema().is_none() {
        found.say(&tool.key, "it returns an id, and has no output schema");
    }
}

pub fn task_only(tool: &Entry, found: &mut Found<'_>) {
    if tool.task_support() == "required" {
        found.say(&tool.key, "it runs only as a task, with no fallback");
    }
}

/// Calls `visit` with each pair of tools from two different servers.
fn across<'a>(
    servers: &'a [(String, Entries)],
    mut visit: impl FnMut((&'a str, &'a Entry, &Bag), (&'a str, &'a Entry, &Bag)),
) {
    let read = |(server, tools): &'a (String, Entries)| {
        tools.iter().map(|tool| (server.as_str(), &**tool, Bag::of(tool.description()))).collect()
    };
    let all: Vec<Vec<(&str, &Entry, Bag)>> = servers.iter().map(read).collect();
    for (index, tools) in all.iter().enumerate() {
        for one in tools {
            all[..index].iter().flatten().for_each(|other| visit((one.0, one.1, &one.2), (other.0, other.1, &other.2)));
        }
    }
}

pub fn name_collision(servers: &[(String, Entries)], found: &mut Found<'_>) {
    across(servers, |(server, tool, _), (other_server, other, _)| {
        if tool.key == other.key {
            found.say(&tool.key, format!("{other_server} and {server} both have a tool of this name"));
        }
    });
}

pub fn servers_overlap(servers: &[(String, Entries)], found: &mut Found<'_>) {
    across(servers, |(server, tool, bag), (other_server, other, other_bag)| {
        if tool.key != other.key && bag.likeness(other_bag) >= TOO_ALIKE {
            found.say(&tool.key, format!("this tool of {server} overlaps with {} of {other_server}", other.key));
        }
    });
}
