//! Which values of a request are ids that an earlier answer gave out.
//!
//! Replays, pinned calls and kept tests all go by these links, so they agree on what is an id.

use std::collections::{HashMap, HashSet};

use heck::ToSnakeCase;
use serde_json::Value;

use super::ids::is_id_name;
use super::renames::text_of;
use super::words::is_in_word;
use crate::protocol::Request;
use crate::protocol::json::walk;
use crate::protocol::path::Path;
use crate::secrets::look::looks_random;
use crate::session::Outcome;
use crate::session::leads::continuation;

/// An id this long is no other thing's id by chance, so it links whatever the argument is called.
const DISTINCTIVE: usize = 8;
/// A longer text is content, and its words are not searched for ids.
const LONGEST_PROSE: usize = 64 << 10;

/// An id in an answer.
#[derive(Clone, Debug)]
pub(crate) struct GivenId {
    pub text: String,
    /// The member's name or, in prose, the word before it, in snake case.
    pub name: String,
    /// Its path in the answer's data. None if it is a word of a longer text.
    pub path: Option<String>,
}

/// An id that a request takes from an earlier answer.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// The number that the earlier call was added under.
    pub source: usize,
    pub id: GivenId,
    /// False for a short id whose name does not fit the argument's, so that the two may be equal by chance.
    pub is_certain: bool,
}

struct Source {
    number: usize,
    subject: String,
    id: GivenId,
}

/// The ids that a run's answers have given out so far, by their text.
#[derive(Default)]
pub(crate) struct Links(HashMap<String, Vec<Source>>);

fn is_handle_name(name: &str) -> bool {
    is_id_name(name)
        || ["token", "etag", "ref"]
            .iter()
            .any(|end| name.ends_with(end))
}

pub(crate) fn is_distinctive(text: &str) -> bool {
    text.len() >= DISTINCTIVE
        && !text.contains(' ')
        && (text.contains(|letter: char| letter.is_ascii_digit()) || looks_random(text))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let searched = if text.len() <= LONGEST_PROSE {
        text
    } else {
        ""
    };
    searched
        .split(|letter| !is_in_word(letter))
        .filter(|word| !word.is_empty())
}

fn ids_in_prose(text: &str, ids: &mut Vec<GivenId>) {
    let mut before = "";
    for word in words(text) {
        if word != text
            && (word.contains(|letter: char| letter.is_ascii_digit()) || is_distinctive(word))
        {
            ids.push(GivenId {
                text: word.to_owned(),
                name: before.to_snake_case(),
                path: None,
            });
        }
        before = word;
    }
}

/// Every value and word of an answer that a later request could take as an id.
pub(super) fn ids_in(outcome: &Outcome) -> Vec<GivenId> {
    let (mut ids, mut in_prose) = (Vec::new(), Vec::new());
    let Some(data) = outcome.data() else {
        ids_in_prose(&format!(" {}", outcome.text()), &mut ids);
        return ids;
    };
    Path::leaves(data.value(), &mut |at, value| {
        let key = at.last_name();
        let Some(text) = text_of(value) else { return };
        let name = key.to_snake_case();
        if is_handle_name(&name) || is_distinctive(text) {
            ids.push(GivenId {
                text: text.to_owned(),
                name,
                path: Some(at.to_string()),
            });
        }
        if value.is_string() {
            ids_in_prose(text, &mut in_prose);
        }
    });
    ids.extend(in_prose);
    ids
}

impl Source {
    /// Whether the id's name says that it is meant for this argument of this tool.
    fn fits(&self, argument: &str, tool: &str) -> bool {
        let name = self.id.name.as_str();
        let origin = format!(
            "{} {} {name}",
            self.subject,
            self.id.path.as_deref().unwrap_or_default()
        );
        let is_its_id = argument.strip_suffix("_id").is_some_and(|noun| {
            name == noun || name == "id" && origin.to_snake_case().contains(noun)
        });
        let noun = name.trim_end_matches("_id");
        let is_for_its_tool =
            argument == "id" && !noun.is_empty() && tool.to_snake_case().contains(noun);
        let is_its_position = continuation(name)
            .is_some_and(|stem| argument.contains(&stem) || stem.contains(argument));
        name == argument || is_its_id || is_for_its_tool || is_its_position
    }

    fn link(&self, is_certain: bool) -> Link {
        Link {
            source: self.number,
            id: self.id.clone(),
            is_certain,
        }
    }
}

impl Links {
    /// Notes the ids that a call gave out. What its request held already is only an echo.
    pub(crate) fn add(&mut self, number: usize, request: &Request, outcome: &Outcome) {
        let mut known = HashSet::new();
        walk("", &request.params, &mut |_, value| {
            let text = text_of(value).unwrap_or_default();
            known.extend(words(text).chain([text]));
        });
        for id in ids_in(outcome)
            .into_iter()
            .filter(|id| !known.contains(id.text.as_str()))
        {
            let sources = self.0.entry(id.text.clone()).or_default();
            let subject = request.subject();
            if is_distinctive(&id.text) && !sources.is_empty() {
                continue;
            }
            // Of a tool's answers that give a short id under one name, only the latest counts.
            let is_alike = |source: &Source| source.subject == subject && source.id.name == id.name;
            if sources
                .iter()
                .any(|source| is_alike(source) && source.number == number)
            {
                continue;
            }
            sources.retain(|source| !is_alike(source));
            sources.push(Source {
                number,
                subject: subject.to_owned(),
                id,
            });
        }
    }

    /// The links of one value that is sent to `tool` under the name `argument`: its own, or else those of its words.
    pub(crate) fn of_value(&self, tool: &str, argument: &str, value: &Value) -> Vec<Link> {
        let Some(text) = text_of(value).filter(|text| *text != tool || argument != "name") else {
            return Vec::new();
        };
        let distinctive =
            |text: &str| Some(self.0.get(text).filter(|_| is_distinctive(text))?[0].link(true));
        let short = || {
            let (sources, argument) = (self.0.get(text)?, argument.to_snake_case());
            let is_id = is_handle_name(&argument);
            let named = |source: &&Source| {
                (is_id || source.id.path.is_some()) && source.fits(&argument, tool)
            };
            let any = |source: &&Source| is_id && is_handle_name(&source.id.name);
            let certain = sources.iter().rfind(named).map(|source| source.link(true));
            certain.or_else(|| sources.iter().rfind(any).map(|source| source.link(false)))
        };
        match distinctive(text).or_else(short) {
            Some(link) => vec![link],
            None => words(text).filter_map(distinctive).collect(),
        }
    }

    pub(crate) fn of(&self, request: &Request) -> Vec<Link> {
        let mut links = Vec::new();
        walk("", &request.params, &mut |name, value| {
            links.extend(self.of_value(request.subject(), name, value));
        });
        links
    }
}
