//! A file of tests. Whatever it says that would have no effect is an error, since a typing mistake must not pass.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::{matchers, template};
use crate::compare::answer::PathSet;
use crate::protocol::json::pairs;
use crate::protocol::{ListKind, Request};

use crate::schema::{reference, suggestion};
use crate::session::Outcome;

#[rustfmt::skip]
const KEYWORDS: [&str; 24] = [
    "type", "enum", "const", "required", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties",
    "maxProperties", "dependentRequired", "$ref", "$schema", "$comment",
];

#[derive(Debug, Default)]
pub(crate) struct TestFile {
    /// A command to run before the file's server starts.
    pub setup: Vec<String>,
    pub setup_line: usize,
    pub tests: Vec<Test>,
}

#[derive(Debug)]
pub(crate) struct Test {
    pub name: String,
    /// What the names of its snapshots start with.
    stem: String,
    pub line: usize,
    pub body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Steps(Vec<Step>),
    /// A test for a model.
    Ask(Ask),
}

#[derive(Debug)]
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

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a path, or a table with a pattern"
)]
enum RawCapture {
    Path(String),
    Pattern { pattern: String },
}

impl RawCapture {
    fn compiled(self) -> Result<Capture, String> {
        match self {
            Self::Path(path) => Ok(Capture::Path(path)),
            Self::Pattern { pattern } => match regex::Regex::new(&pattern) {
                Ok(regex) if regex.captures_len() > 1 => Ok(Capture::Pattern(regex)),
                Ok(_) => {
                    Err("the pattern needs a group in parentheses around what it captures".into())
                }
                Err(error) => Err(error.to_string()),
            },
        }
    }
}

/// What a step's answer must be, beside its outcome.
#[derive(Debug)]
pub(crate) enum Check {
    Expect(Value),
    Contains(String),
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
    pub answer: Option<(usize, Value)>,
    pub outcome: Expected,
    pub checks: Vec<(usize, Check)>,
    pub captures: Vec<(usize, String, Capture)>,
    pub ignore: Vec<String>,
    pub unordered: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RawFile {
    setup: Option<Spanned<Vec<String>>>,
    test: Vec<Spanned<Raw>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Texts {
    One(String),
    Several(Vec<String>),
}

/// A test or a step, as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Raw {
    name: Option<String>,
    call: Option<Texts>,
    read: Option<String>,
    prompt: Option<String>,
    list: Option<Spanned<String>>,
    args: Option<Spanned<toml::Value>>,
    force: Option<bool>,
    answer: Option<Spanned<toml::Value>>,
    outcome: Option<Expected>,
    expect: Option<Spanned<toml::Value>>,
    contains: Option<Spanned<Texts>>,
    #[serde(rename = "match")]
    matches: Option<Spanned<BTreeMap<Spanned<String>, toml::Value>>>,
    capture: BTreeMap<Spanned<String>, RawCapture>,
    snapshot: Option<Spanned<bool>>,
    ignore: Vec<String>,
    unordered: Vec<String>,
    step: Vec<Spanned<Raw>>,
    ask: Option<Texts>,
    never: Option<Texts>,
    /// TOML gives a key to the table above it, so a file's `setup` that stands too low lands here.
    setup: Option<Spanned<toml::Value>>,
}

/// A line, and what is wrong on it.
pub(crate) type Mistake = (usize, String);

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

impl Texts {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text],
            Self::Several(texts) => texts,
        }
    }
}

impl Action {
    /// A listing has no request of its own: it is fetched to its last page when the server starts.
    pub(crate) fn request(&self, arguments: Value) -> Option<Request> {
        match self {
            Self::Call(tool) => Some(Request::tool(tool, arguments)),
            Self::Read(uri) => Some(Request::read(uri)),
            Self::Prompt(name) => Some(Request::prompt(name, arguments)),
            Self::List(_) => None,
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

fn slug(name: &str) -> String {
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

fn json_of(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json_of).collect(),
        toml::Value::Table(members) => Value::Object(
            members
                .into_iter()
                .map(|(name, member)| (name, json_of(member)))
                .collect(),
        ),
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
    }
}

struct Reader {
    /// The offset of each line break.
    breaks: Vec<usize>,
}

impl Reader {
    fn line(&self, span: Range<usize>) -> usize {
        self.breaks.partition_point(|at| *at < span.start) + 1
    }

    /// A table, or a string of JSON, which can also say null.
    fn json(
        &self,
        key: &str,
        value: Option<Spanned<toml::Value>>,
    ) -> Result<Option<(usize, Value)>, Mistake> {
        let Some(value) = value else { return Ok(None) };
        let line = self.line(value.span());
        let json = match value.into_inner() {
            toml::Value::String(text) => serde_json::from_str(&text).map_err(|error| {
                let hint = if key == "expect" {
                    "; to look for a text, use contains"
                } else {
                    ""
                };
                (
                    line,
                    format!("{key} is a string, and not JSON: {error}{hint}"),
                )
            })?,
            other => json_of(other),
        };
        if key == "expect" && json == json!({}) {
            Err((line, "expect is empty, so it checks nothing".into()))
        } else if json.is_object() || key == "expect" {
            Ok(Some((line, json)))
        } else {
            Err((line, format!("{key} must be a table")))
        }
    }

    fn matches(
        &self,
        raw: Option<Spanned<BTreeMap<Spanned<String>, toml::Value>>>,
    ) -> Result<Vec<(usize, String, Value)>, Mistake> {
        let Some(raw) = raw else {
            return Ok(Vec::new());
        };
        if raw.get_ref().is_empty() {
            return Err((
                self.line(raw.span()),
                "match is empty, so it checks nothing".into(),
            ));
        }
        let checked = |(path, schema): (Spanned<String>, toml::Value)| {
            let known = [
                &KEYWORDS[..],
                &reference::SCHEMAS,
                &reference::NAMED_SCHEMAS,
            ]
            .concat();
            let (line, schema, mut problem) = (self.line(path.span()), json_of(schema), None);
            reference::visit(&schema, &mut |_, part| {
                if let Some((word, _)) =
                    pairs(part).find(|(word, _)| !known.contains(&word.as_str()))
                {
                    // JSON Schema allows these and checks nothing by them, so the test would always pass.
                    problem = Some(
                        if ["title", "description", "default"].contains(&word.as_str()) {
                            format!(
                                "{word} checks nothing; to check a member of that name, use expect, or add it to the path"
                            )
                        } else {
                            format!(
                                "{word} is no keyword of JSON Schema (a path with a dot needs quotes); {}",
                                suggestion(word, &known)
                            )
                        },
                    );
                }
            });
            match problem.or_else(|| matchers::compile(&template::with_stand_ins(&schema)).err()) {
                Some(problem) => Err((line, format!("in the match for {path}, {problem}"))),
                None => Ok((line, path.into_inner(), schema)),
            }
        };
        raw.into_inner().into_iter().map(checked).collect()
    }

    fn texts(
        &self,
        key: &str,
        texts: Option<Spanned<Texts>>,
    ) -> Result<Vec<(usize, String)>, Mistake> {
        let Some(texts) = texts else {
            return Ok(Vec::new());
        };
        let (line, texts) = (self.line(texts.span()), texts.into_inner().into_vec());
        if texts.is_empty() || texts.iter().any(String::is_empty) {
            return Err((line, format!("{key} is empty, so it checks nothing")));
        }
        Ok(texts.into_iter().map(|text| (line, text)).collect())
    }

    fn action(&self, raw: &mut Raw, line: usize) -> Result<Action, Mistake> {
        match (raw.call.take(), raw.read.take(), raw.prompt.take(), raw.list.take()) {
            (Some(Texts::One(tool)), None, None, None) => Ok(Action::Call(tool)),
            (Some(_), None, None, None) => Err((line, "call takes a list only in a test with ask".into())),
            (None, Some(uri), None, None) if raw.args.is_none() => Ok(Action::Read(uri)),
            (None, None, Some(name), None) => Ok(Action::Prompt(name)),
            (None, None, None, Some(name)) if raw.args.is_none() => {
                let names = ListKind::ALL.map(|kind| format!("{}s", kind.noun()));
                let unknown = || (self.line(name.span()), format!("there is no list {name}; {}", suggestion(name.get_ref(), &names.each_ref().map(String::as_str))));
                names.iter().position(|known| known == name.get_ref()).map(|index| Action::List(ListKind::ALL[index])).ok_or_else(unknown)
            }
            _ => Err((line, "it needs exactly one of call, read, prompt and list, and only call and prompt take args".into())),
        }
    }

    fn refuse_setup(&self, raw: &Raw) -> Result<(), Mistake> {
        match &raw.setup {
            Some(setup) => Err((
                self.line(setup.span()),
                "setup goes at the top of the file, before the first [[test]]".into(),
            )),
            None => Ok(()),
        }
    }

    fn step(&self, mut raw: Raw, line: usize) -> Result<Step, Mistake> {
        self.refuse_setup(&raw)?;
        if raw.ask.is_some() || raw.never.is_some() || !raw.step.is_empty() {
            return Err((
                line,
                "ask and step belong to a test, and never to a test with ask".into(),
            ));
        }
        for path in raw.ignore.iter().chain(&raw.unordered) {
            PathSet::new(std::slice::from_ref(path)).map_err(|error| (line, error.to_string()))?;
        }
        let mut checks = Vec::new();
        checks.extend(
            self.json("expect", raw.expect.take())?
                .map(|(line, wanted)| (line, Check::Expect(wanted))),
        );
        checks.extend(
            self.texts("contains", raw.contains.take())?
                .into_iter()
                .map(|(line, text)| (line, Check::Contains(text))),
        );
        checks.extend(
            self.matches(raw.matches.take())?
                .into_iter()
                .map(|(line, path, schema)| (line, Check::Match { path, schema })),
        );
        checks.extend(
            raw.snapshot
                .take()
                .filter(|flag| *flag.get_ref())
                .map(|flag| (self.line(flag.span()), Check::Snapshot)),
        );
        Ok(Step {
            line,
            action: self.action(&mut raw, line)?,
            args: self
                .json("args", raw.args)?
                .unwrap_or_else(|| (line, json!({}))),
            is_forced: raw.force == Some(true),
            answer: self.json("answer", raw.answer)?,
            outcome: raw.outcome.unwrap_or_default(),
            checks,
            captures: raw
                .capture
                .into_iter()
                .map(|(name, place)| {
                    let line = self.line(name.span());
                    Ok((
                        line,
                        name.into_inner(),
                        place.compiled().map_err(|why| (line, why))?,
                    ))
                })
                .collect::<Result<_, Mistake>>()?,
            ignore: raw.ignore,
            unordered: raw.unordered,
        })
    }

    fn steps(&self, mut raw: Raw, line: usize) -> Result<Vec<Step>, Mistake> {
        let listed = std::mem::take(&mut raw.step);
        let steps: Vec<Step> = if listed.is_empty() {
            vec![self.step(raw, line)?]
        } else if raw.has_step_keys()
            || raw.call.is_some()
            || raw.args.is_some()
            || raw.matches.is_some()
            || raw.never.is_some()
        {
            return Err((
                line,
                "a test with steps takes only a name; the other keys go in its steps".into(),
            ));
        } else {
            listed
                .into_iter()
                .map(|step| (self.line(step.span()), step))
                .map(|(line, step)| self.step(step.into_inner(), line))
                .collect::<Result<_, _>>()?
        };
        let mut captured: Vec<&str> = Vec::new();
        for step in &steps {
            if let Some((line, name)) = step
                .used_captures()
                .into_iter()
                .find(|(_, name)| !captured.contains(name))
            {
                return Err((
                    line,
                    format!(
                        "no earlier step captures {name}; write \\{{{{{name}}}}} for the text itself"
                    ),
                ));
            }
            captured.extend(step.captures.iter().map(|(_, name, _)| name.as_str()));
        }
        Ok(steps)
    }

    fn ask(&self, raw: Raw, phrasings: Vec<String>, line: usize) -> Result<Ask, Mistake> {
        if raw.has_step_keys() || !raw.step.is_empty() || phrasings.is_empty() {
            return Err((line, "a test with ask takes one or more phrasings, and only name, call, args, match and never".into()));
        }
        Ok(Ask {
            phrasings,
            tools: raw
                .call
                .ok_or((
                    line,
                    "a test with ask needs call; call = [] means that no tool should be called"
                        .into(),
                ))?
                .into_vec(),
            args: self.json("args", raw.args)?.map(|(_, args)| args),
            matches: self
                .matches(raw.matches)?
                .into_iter()
                .map(|(_, path, schema)| (path, schema))
                .collect(),
            never: raw.never.map(Texts::into_vec).unwrap_or_default(),
        })
    }
}

impl Raw {
    /// Whether it has a key that only a step can use.
    fn has_step_keys(&self) -> bool {
        let actions = [
            self.read.is_some(),
            self.prompt.is_some(),
            self.list.is_some(),
            self.force.is_some(),
            self.answer.is_some(),
        ];
        let checks = [
            self.outcome.is_some(),
            self.expect.is_some(),
            self.contains.is_some(),
            self.snapshot.is_some(),
        ];
        actions.contains(&true)
            || checks.contains(&true)
            || self.capture.len() + self.ignore.len() + self.unordered.len() > 0
    }
}

impl Step {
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
        if let Action::Read(uri) = &self.action {
            add(self.line, template::captures_in_text(uri));
        }
        for (line, value) in [&self.args].into_iter().chain(&self.answer) {
            add(*line, template::captures_in(value));
        }
        for (line, check) in &self.checks {
            match check {
                Check::Expect(value) | Check::Match { schema: value, .. } => {
                    add(*line, template::captures_in(value))
                }
                Check::Contains(text) => add(*line, template::captures_in_text(text)),
                Check::Snapshot => {}
            }
        }
        used
    }
}

impl TestFile {
    /// `raw` was parsed from `text`.
    pub(crate) fn of(raw: RawFile, text: &str) -> Result<Self, Mistake> {
        let reader = Reader {
            breaks: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
        };
        let (mut names, mut stems) = (HashSet::new(), HashSet::new());
        let mut test = |raw: Spanned<Raw>| {
            let (line, mut raw) = (reader.line(raw.span()), raw.into_inner());
            reader.refuse_setup(&raw)?;
            let name = raw.name.take().unwrap_or_default();
            let mut stem = slug(&name);
            if stem.is_empty() {
                return Err((line, "the test needs a name".to_owned()));
            }
            if !names.insert(name.clone()) {
                return Err((line, format!("an earlier test is also named {name:?}")));
            }
            let body = match raw.ask.take() {
                Some(phrasings) => Body::Ask(reader.ask(raw, phrasings.into_vec(), line)?),
                None => Body::Steps(reader.steps(raw, line)?),
            };
            let has_snapshot =
                matches!(&body, Body::Steps(steps) if steps.iter().any(Step::has_snapshot));
            // Names such as "limit 1" and "limit -1" have one slug, and must not share a snapshot.
            if has_snapshot && !stems.insert(stem.clone()) {
                stem = format!("{stem}--{:.8x}", Sha256::digest(&name));
            }
            Ok(Test {
                name,
                stem,
                line,
                body,
            })
        };
        Ok(Self {
            setup_line: raw.setup.as_ref().map_or(0, |it| reader.line(it.span())),
            setup: raw.setup.map(Spanned::into_inner).unwrap_or_default(),
            tests: raw
                .test
                .into_iter()
                .map(&mut test)
                .collect::<Result<_, _>>()?,
        })
    }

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
