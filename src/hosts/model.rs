//! What there is to know of a host, and the helpers that the hosts' files share.

use serde_json::Value;

use super::ModelView;
use crate::protocol::Entry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// The model was tested against this version of the real host.
    Measured(&'static str),
    /// It is from a document, as that was on this day.
    Read {
        source: &'static str,
        date: &'static str,
    },
}

/// What a host puts before its model at the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loading {
    Definitions,
    /// The model fetches a definition when it wants one.
    Names,
    /// Only the server's name and the first line of its instructions.
    Nothing,
}

/// Which of the tools that get one name a host keeps.
#[derive(Clone, Copy)]
pub(super) enum Twins {
    First,
    Last,
    /// All that the server named differently, under the names that this gives for the server and the tool.
    Renamed(fn(&str, &str) -> String),
}

/// How much of its own environment a host passes on to a server.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Inherited {
    /// PATH, HOME and the like.
    #[default]
    Minimal,
    Nothing,
    AllButSecrets,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folder {
    Project,
    Home,
    /// `~/.config`, `~/Library/Application Support` or `%APPDATA%`.
    AppData,
}

/// What is left of a long result: this many bytes of each end, and this many characters of the host's own words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub head: usize,
    pub tail: usize,
    pub words: usize,
}

/// What a real host is run with.
pub struct Stage<'a> {
    /// The address of the stand-in model.
    pub url: &'a str,
    pub name: &'a str,
    pub command: &'a [String],
}

pub struct Launch {
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// A file for its empty home, and the file's text.
    pub config: Option<(&'static str, String)>,
}

type Launcher = fn(&Stage<'_>) -> Launch;

pub struct Model {
    pub name: &'static str,
    pub title: &'static str,
    pub basis: Basis,
    pub configs: &'static [(Folder, &'static str)],
    pub inherited: Inherited,
    /// Why its model gets no tool of the server at all.
    pub(super) refuses_server: fn(&ModelView) -> Option<String>,
    pub(super) refuses_tool: fn(&Entry, &ModelView) -> Option<String>,
    /// Why each call of a tool fails, though its model is offered the tool.
    pub(super) fails_calls: fn(&Entry, &ModelView) -> Option<String>,
    pub(super) speaks_modern: bool,
    pub(super) reads_every_page: bool,
    pub(super) hides_app_tools: bool,
    pub tool_limit: usize,
    /// Given the server's name and the tool's.
    pub tool_name: fn(&str, &str) -> String,
    pub(super) twins: Twins,
    /// A tool's description and schema, and how many characters of the host's own words are beyond their placeholders.
    pub(super) definition: fn(&Entry) -> (String, Value, usize),
    pub instructions: fn(&str) -> &str,
    pub loading: Loading,
    /// Whether `structuredContent` takes the place of this result's text.
    pub prefers_structured: fn(&Value) -> bool,
    /// Given a result's text, and how many blocks that is.
    pub cut: fn(&str, usize) -> Option<Cut>,
    /// Its program's name, and how to run that against a stand-in model.
    pub program: Option<(&'static str, Launcher)>,
}

/// A host that hands everything on as it is.
pub(super) const PLAIN: Model = Model {
    name: "",
    title: "",
    basis: Basis::Read {
        source: "",
        date: "",
    },
    configs: &[],
    inherited: Inherited::Minimal,
    refuses_server: |_| None,
    refuses_tool: |_, _| None,
    fails_calls: |_, _| None,
    speaks_modern: true,
    reads_every_page: true,
    hides_app_tools: true,
    tool_limit: usize::MAX,
    tool_name: |_, tool| tool.to_owned(),
    twins: Twins::First,
    definition: |tool| {
        (
            tool.description().to_owned(),
            tool.value()["inputSchema"].clone(),
            0,
        )
    },
    instructions: |text| text,
    loading: Loading::Definitions,
    prefers_structured: has_no_blocks,
    cut: |_, _| None,
    program: None,
};

pub(super) const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
pub(super) const KEY: &str = "made-up-key";
pub(super) const PROMPT: &str = "Go on.";

pub(super) fn has_no_blocks(result: &Value) -> bool {
    result["content"].as_array().is_none_or(Vec::is_empty)
}

/// A length as JavaScript counts it.
pub(super) fn units(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.encode_utf16().count()
    }
}

fn bytes_within(letters: impl Iterator<Item = char>, limit: usize) -> usize {
    let mut count = 0;
    letters
        .take_while(|letter| {
            count += letter.len_utf16();
            count <= limit
        })
        .map(char::len_utf8)
        .sum()
}

/// The first so many [`units`].
pub(super) fn start_of(text: &str, limit: usize) -> &str {
    &text[..bytes_within(text.chars(), limit)]
}

pub(super) fn end_of(text: &str, limit: usize) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), limit)..]
}

/// With `_` for each of the [`units`] that is no ASCII letter or digit, and not among `kept`.
pub(super) fn underscored(name: &str, kept: &str) -> String {
    let replaced = |letter: char| {
        if letter.is_ascii_alphanumeric() || kept.contains(letter) {
            letter.to_string()
        } else {
            "_".repeat(letter.len_utf16())
        }
    };
    name.chars().map(replaced).collect()
}

pub(super) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

impl Cut {
    /// The text as the model gets it, with a placeholder for the host's words.
    pub fn apply(self, text: &str, host: &str) -> String {
        format!(
            "{}\n[{host} cuts the result here, and adds {} characters of its own]\n{}",
            &text[..self.head],
            self.words,
            &text[text.len() - self.tail..]
        )
    }
}
