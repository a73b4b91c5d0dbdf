//! Reads a file of tests. Whatever it says that would have no effect is an error, since a typing mistake must not pass.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::file::{
    Action, Ask, Body, Check, Command, Notification, Step, Surroundings, Test, TestFile, slug,
};
use super::raw::{Raw, RawFile, RawNotification, Texts};
use super::{matchers, template};
use crate::compare::answer::PathSet;
use crate::protocol::ListKind;
use crate::protocol::json::{pairs, plain};
use crate::schema::{reference, suggestion};

#[rustfmt::skip]
const KEYWORDS: [&str; 24] = [
    "type", "enum", "const", "required", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties",
    "maxProperties", "dependentRequired", "$ref", "$schema", "$comment",
];

/// A line, and what is wrong on it.
pub(crate) type Mistake = (usize, String);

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
    /// The case of the test that is being read.
    given: Map<String, Value>,
}

/// More copies than this would test the machine rather than the server.
const MAX_TOGETHER: usize = 1000;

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
            match problem.or_else(|| {
                matchers::compile(&template::with_stand_ins(&schema, &self.given)).err()
            }) {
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
        let has_request =
            raw.call.is_some() || raw.read.is_some() || raw.prompt.is_some() || raw.list.is_some();
        let is_plain =
            !has_request && !raw.has_request_keys() && raw.args.is_none() && raw.outcome.is_none();
        let refuse = |why: &str| Err((line, why.to_owned()));
        match (raw.run.take(), raw.restart) {
            (None, None) => {}
            (Some(words), None) if is_plain && raw.caller.is_none() && !words.is_empty() => {
                return Ok(Action::Run(words));
            }
            (Some(_), _) => {
                return refuse("run takes a command, and beside it only checks and captures");
            }
            (None, Some(true))
                if is_plain
                    && raw.caller.is_none()
                    && !raw.has_checks()
                    && raw.matches.is_none() =>
            {
                return Ok(Action::Restart);
            }
            (None, Some(_)) => return refuse("restart = true is a step of its own"),
        }
        if raw.list.is_some() && (raw.notifies.is_some() || raw.together.is_some()) {
            return refuse("list takes neither notifies nor together");
        } else if raw.pages == Some(true)
            && (raw.call.is_none() || raw.together.is_some() || raw.outcome.is_some())
        {
            return refuse("pages goes with call, and with neither together nor outcome");
        } else if raw
            .together
            .is_some_and(|copies| copies.get() > MAX_TOGETHER)
        {
            return refuse(&format!("together is over the limit of {MAX_TOGETHER}"));
        }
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
            _ => Err((line, "it needs exactly one of call, read, prompt, list, run and restart, and only call and prompt take args".into())),
        }
    }

    fn refuse_file_keys(&self, raw: &Raw) -> Result<(), Mistake> {
        raw.stray_key().map_or(Ok(()), |(key, span)| {
            Err((
                self.line(span),
                format!("{key} goes at the top of the file, before the first [[test]]"),
            ))
        })
    }

    fn notifications(
        &self,
        raw: Option<Spanned<Vec<Spanned<RawNotification>>>>,
    ) -> Result<Vec<Notification>, Mistake> {
        let Some(raw) = raw else {
            return Ok(Vec::new());
        };
        if raw.get_ref().is_empty() {
            return Err((
                self.line(raw.span()),
                "notifies is empty, so it checks nothing".into(),
            ));
        }
        let notification = |one: Spanned<RawNotification>| {
            let line = self.line(one.span());
            match one.into_inner() {
                RawNotification::Method(method) => Notification {
                    line,
                    method,
                    params: None,
                },
                RawNotification::Table { method, params } => Notification {
                    line,
                    method,
                    params: params.map(|table| json_of(table.into())),
                },
            }
        };
        Ok(raw.into_inner().into_iter().map(notification).collect())
    }

    fn step(&self, mut raw: Raw, line: usize) -> Result<Step, Mistake> {
        self.refuse_file_keys(&raw)?;
        if raw.ask.is_some() || raw.cases.is_some() || raw.never.is_some() || !raw.step.is_empty() {
            return Err((
                line,
                "ask, cases and step belong to a test, and never to a test with ask".into(),
            ));
        }
        for path in raw.ignore.iter().chain(&raw.unordered) {
            PathSet::new(std::slice::from_ref(path)).map_err(|error| (line, error.to_string()))?;
        }
        let (action, mut checks) = (self.action(&mut raw, line)?, Vec::new());
        checks.extend(
            self.texts("lacks", raw.lacks.take())?
                .into_iter()
                .map(|(line, text)| (line, Check::Lacks(text))),
        );
        checks.extend(
            raw.max_tokens
                .take()
                .map(|most| (self.line(most.span()), Check::MaxTokens(most.into_inner()))),
        );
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
            action,
            caller: raw
                .caller
                .map(|name| (self.line(name.span()), name.into_inner())),
            notifies: self.notifications(raw.notifies)?,
            follows_pages: raw.pages == Some(true),
            copies: raw.together.map_or(1, usize::from),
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
        let mut listed = std::mem::take(&mut raw.step);
        for step in listed
            .iter_mut()
            .map(Spanned::get_mut)
            .filter(|step| step.run.is_none() && step.restart.is_none())
        {
            step.caller = step.caller.take().or(raw.caller.clone());
        }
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
                "a test with steps takes only name, as and cases; the other keys go in its steps"
                    .into(),
            ));
        } else {
            listed
                .into_iter()
                .map(|step| (self.line(step.span()), step))
                .map(|(line, step)| self.step(step.into_inner(), line))
                .collect::<Result<_, _>>()?
        };
        let mut captured: Vec<&str> = self.given.keys().map(String::as_str).collect();
        for step in &steps {
            if let Some((line, name)) = step
                .used_captures()
                .into_iter()
                .find(|(_, name)| !captured.contains(name))
            {
                return Err((
                    line,
                    format!(
                        "no earlier step captures {name}, and no case gives it; write \\{{{{{name}}}}} for the text itself"
                    ),
                ));
            }
            captured.extend(step.captures.iter().map(|(_, name, _)| name.as_str()));
        }
        Ok(steps)
    }

    fn ask(&self, raw: Raw, phrasings: Vec<String>, line: usize) -> Result<Ask, Mistake> {
        if raw.has_step_keys()
            || !raw.step.is_empty()
            || raw.caller.is_some()
            || !self.given.is_empty()
            || phrasings.is_empty()
        {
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

/// A test's name for one of its cases. One that uses none of the case's members gets them all after it.
fn name_of_case(name: &str, given: &Map<String, Value>, line: usize) -> Result<String, Mistake> {
    let used = template::captures_in_text(name);
    if given.is_empty() {
        Ok(name.to_owned())
    } else if used.is_empty() {
        let members: Vec<String> = given
            .iter()
            .map(|(name, value)| format!("{name} = {value}"))
            .collect();
        Ok(format!("{name} ({})", members.join(", ")))
    } else if let Some(missing) = used.iter().find(|name| !given.contains_key(**name)) {
        Err((
            line,
            format!(
                "a case has no {missing}; {}",
                suggestion(
                    missing,
                    &given.keys().map(String::as_str).collect::<Vec<_>>()
                )
            ),
        ))
    } else {
        let filled = template::fill(
            &name.into(),
            &given.clone().into_iter().collect(),
            &|name| Some(format!("${{{name}}}")),
        );
        Ok(plain(&filled.unwrap_or_default()).into_owned())
    }
}

impl Reader {
    /// A test without `cases` has one, with no members.
    fn cases(&self, raw: &mut Raw) -> Result<Vec<Map<String, Value>>, Mistake> {
        let Some(cases) = raw.cases.take() else {
            return Ok(vec![Map::new()]);
        };
        if cases.get_ref().is_empty() || cases.get_ref().iter().any(toml::Table::is_empty) {
            return Err((
                self.line(cases.span()),
                "cases takes a list of tables, none of them empty".into(),
            ));
        }
        Ok(cases
            .into_inner()
            .into_iter()
            .map(|case| {
                case.into_iter()
                    .map(|(name, value)| (name, json_of(value)))
                    .collect()
            })
            .collect())
    }

    fn test(&self, mut raw: Raw, line: usize) -> Result<Test, Mistake> {
        let written = raw.name.take().unwrap_or_default();
        if slug(&written).is_empty() {
            return Err((line, "the test needs a name".to_owned()));
        }
        let name = name_of_case(&written, &self.given, line)?;
        let body = match raw.ask.take() {
            Some(phrasings) => Body::Ask(self.ask(raw, phrasings.into_vec(), line)?),
            None => Body::Steps(self.steps(raw, line)?),
        };
        let test = Test {
            stem: slug(&name),
            name,
            line,
            given: self.given.clone(),
            body,
        };
        let is_used = |member: &str| {
            let in_steps = test
                .steps()
                .iter()
                .flat_map(Step::used_captures)
                .map(|(_, name)| name);
            in_steps
                .chain(template::captures_in_text(&written))
                .any(|name| name == member)
        };
        match self.given.keys().find(|member| !is_used(member)) {
            Some(member) => Err((
                line,
                format!("a case has {member}, and the test never uses {{{{{member}}}}}"),
            )),
            None => Ok(test),
        }
    }
}

impl TestFile {
    /// `raw` was parsed from `text`.
    pub(crate) fn of(raw: RawFile, text: &str) -> Result<Self, Mistake> {
        let mut reader = Reader {
            breaks: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
            given: Map::new(),
        };
        let (mut names, mut stems, mut tests) = (HashSet::new(), HashSet::new(), Vec::new());
        for written in raw.test {
            let (line, mut written) = (reader.line(written.span()), written.into_inner());
            reader.refuse_file_keys(&written)?;
            let cases = reader.cases(&mut written)?;
            for (written, case) in std::iter::repeat_n(written, cases.len()).zip(cases) {
                reader.given = case;
                let mut test = reader.test(written, line)?;
                if !names.insert(test.name.clone()) {
                    return Err((
                        line,
                        format!("an earlier test is also named {:?}", test.name),
                    ));
                }
                // Names such as "limit 1" and "limit -1" have one slug, and must not share a snapshot.
                if test.steps().iter().any(Step::has_snapshot) && !stems.insert(test.stem.clone()) {
                    test.stem = format!("{}--{:.8x}", test.stem, Sha256::digest(&test.name));
                }
                tests.push(test);
            }
        }
        let command = |words: Spanned<Vec<String>>| Command {
            line: Some(reader.line(words.span())),
            words: words.into_inner(),
        };
        let surroundings = Surroundings {
            env: raw.env,
            headers: raw.headers,
            setup: raw.setup.map(command),
            teardown: raw.teardown.map(command),
            services: raw
                .services
                .into_iter()
                .map(|name| (reader.line(name.span()), name.into_inner()))
                .collect(),
            fresh: raw.fresh,
        };
        Ok(Self {
            surroundings,
            tests,
        })
    }
}
