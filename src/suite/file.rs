//! A file of tests, once it has been read.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::template;
use crate::protocol::{ListKind, Request};
use crate::session::Outcome;

#[derive(Debug, Default)]
pub(crate) struct TestFile {
    pub surroundings: Surroundings,
    pub tests: Vec<Test>,
}

/// How long one server is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fresh {
    Test,
    #[default]
    File,
    Run,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Command {
    /// None for one of the project's.
    pub line: Option<usize>,
    /// With none, a file opts out of the project's command.
    pub words: Vec<String>,
}

/// What a file says of its server and what runs around it. What it leaves out, the project decides.
#[derive(Clone, Debug, Default)]
pub(crate) struct Surroundings {
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub setup: Option<Command>,
    pub teardown: Option<Command>,
    /// Each with its line.
    pub services: Vec<(usize, String)>,
    pub fresh: Option<Fresh>,
}

impl Surroundings {
    /// Whether its server may be one that other files use too.
    pub(crate) fn can_share(&self) -> bool {
        self.env.is_empty()
            && self.headers.is_empty()
            && self.setup.is_none()
            && self.teardown.is_none()
    }
}

#[derive(Debug)]
pub(crate) struct Test {
    pub name: String,
    /// What the names of its snapshots start with.
    pub(super) stem: String,
    pub line: usize,
    /// The members of its case, which its steps use as they do captures.
    pub given: Map<String, Value>,
    pub body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Steps(Vec<Step>),
    /// A test for a model.
    Ask(Ask),
}

#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub phrasings: Vec<String>,
    /// Any of them passes. None means that no tool should be called.
    pub tools: Vec<String>,
    pub args: Option<Value>,
    pub matches: Vec<(String, Value)>,
    pub never: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Call(String),
    Read(String),
    Prompt(String),
    List(ListKind),
    /// A command, whose output is the answer.
    Run(Vec<String>),
    Restart,
}

/// One that must arrive during a call.
#[derive(Clone, Debug)]
pub(crate) struct Notification {
    pub line: usize,
    pub method: String,
    /// Members that its `params` must have.
    pub params: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Expected {
    #[default]
    Ok,
    ToolError,
    ProtocolError,
}

/// Where a step finds a value for later steps.
#[derive(Debug)]
pub(crate) enum Capture {
    Path(String),
    /// The pattern's first group in the answer's text.
    Pattern(regex::Regex),
}

/// What a step's answer must be, beside its outcome.
#[derive(Debug)]
pub(crate) enum Check {
    Expect(Value),
    Contains(String),
    Lacks(String),
    MaxTokens(usize),
    Match { path: String, schema: Value },
    Snapshot,
}

/// Each value that a failure can be about comes with its line.
#[derive(Debug)]
pub(crate) struct Step {
    pub line: usize,
    pub action: Action,
    pub args: (usize, Value),
    pub is_forced: bool,
    pub caller: Option<(usize, String)>,
    pub notifies: Vec<Notification>,
    pub follows_pages: bool,
    /// How many copies are sent at once.
    pub copies: usize,
    pub answer: Option<(usize, Value)>,
    pub outcome: Expected,
    pub checks: Vec<(usize, Check)>,
    pub captures: Vec<(usize, String, Capture)>,
    pub ignore: Vec<String>,
    pub unordered: Vec<String>,
}

impl Expected {
    pub(crate) fn is(self, outcome: &Outcome) -> bool {
        matches!(
            (self, outcome),
            (Self::Ok, Outcome::Ok(_))
                | (Self::ToolError, Outcome::ToolError(_))
                | (Self::ProtocolError, Outcome::ProtocolError(_))
        )
    }
}

impl Action {
    /// A listing has no request of its own: it is fetched to its last page when the server starts.
    pub(crate) fn request(&self, arguments: Value) -> Option<Request> {
        match self {
            Self::Call(tool) => Some(Request::tool(tool, arguments)),
            Self::Read(uri) => Some(Request::read(uri)),
            Self::Prompt(name) => Some(Request::prompt(name, arguments)),
            Self::List(_) | Self::Run(_) | Self::Restart => None,
        }
    }
}

impl Test {
    pub(crate) fn steps(&self) -> &[Step] {
        if let Body::Steps(steps) = &self.body {
            steps
        } else {
            &[]
        }
    }

    pub(crate) fn ask(&self) -> Option<&Ask> {
        if let Body::Ask(ask) = &self.body {
            Some(ask)
        } else {
            None
        }
    }

    /// The name of the file that holds a step's snapshot.
    pub(crate) fn snapshot_name(&self, step: usize) -> String {
        numbered(&self.stem, step, self.steps().len())
    }
}

pub(super) fn slug(name: &str) -> String {
    const LONGEST: usize = 100;
    let mut slug = String::with_capacity(name.len());
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    for word in words.filter(|word| !word.is_empty()) {
        if !slug.is_empty() {
            slug.push('-');
        }
        slug += &word.to_lowercase();
    }
    slug.truncate(slug.floor_char_boundary(LONGEST));
    slug
}

pub(crate) fn snapshot_name(test: &str, step: usize, steps: usize) -> String {
    numbered(&slug(test), step, steps)
}

fn numbered(stem: &str, step: usize, steps: usize) -> String {
    if steps > 1 {
        format!("{stem}.{}.json", step + 1)
    } else {
        format!("{stem}.json")
    }
}

impl Step {
    pub(crate) fn caller_name(&self) -> Option<&str> {
        self.caller.as_ref().map(|(_, name)| name.as_str())
    }
    pub(crate) fn has_snapshot(&self) -> bool {
        self.checks
            .iter()
            .any(|(_, check)| matches!(check, Check::Snapshot))
    }

    /// Each with the line that uses it.
    pub(crate) fn used_captures(&self) -> Vec<(usize, &str)> {
        let mut used = Vec::new();
        let mut add = |line: usize, names: Vec<_>| {
            used.extend(names.into_iter().map(|name| (line, name)));
        };
        match &self.action {
            Action::Read(uri) => add(self.line, template::captures_in_text(uri)),
            Action::Run(words) => add(
                self.line,
                words
                    .iter()
                    .flat_map(|word| template::captures_in_text(word))
                    .collect(),
            ),
            _ => {}
        }
        for notification in &self.notifies {
            add(
                notification.line,
                notification
                    .params
                    .iter()
                    .flat_map(template::captures_in)
                    .collect(),
            );
        }
        for (line, value) in [&self.args].into_iter().chain(&self.answer) {
            add(*line, template::captures_in(value));
        }
        for (line, check) in &self.checks {
            match check {
                Check::Expect(value) | Check::Match { schema: value, .. } => {
                    add(*line, template::captures_in(value));
                }
                Check::Contains(text) | Check::Lacks(text) => {
                    add(*line, template::captures_in_text(text));
                }
                Check::Snapshot | Check::MaxTokens(_) => {}
            }
        }
        used
    }
}

impl TestFile {
    pub(crate) fn taken_names(&self) -> TakenNames {
        TakenNames(
            self.tests
                .iter()
                .map(|test| (slug(&test.name), 1))
                .collect(),
        )
    }
}

/// The slugs of a file's tests, each with the last number that was put after it.
pub(crate) struct TakenNames(HashMap<String, usize>);

impl TakenNames {
    /// Takes this name, or this name with a number if a test has it already.
    pub(crate) fn take(&mut self, wanted: &str) -> String {
        let (mut name, mut number) = (
            wanted.to_owned(),
            self.0.get(&slug(wanted)).copied().unwrap_or(1),
        );
        while self.0.contains_key(&slug(&name)) {
            number += 1;
            name = format!("{wanted} {number}");
        }
        self.0.extend([(slug(&name), 1), (slug(wanted), number)]);
        name
    }
}
