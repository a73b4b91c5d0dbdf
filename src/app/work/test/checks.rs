//! Applies a step's checks to its answer, and keeps what the step captures for the later ones.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::result::{StepFailure, failure};
use super::{Mode, Run};
use crate::app::suite::files::{TestRef, read_snapshot};
use crate::compare::answer::snapshot::{self, Marker};
use crate::compare::answer::{Difference, PathSet, Rules};
use crate::cost::result::price;
use crate::event::Time;
use crate::os::{clock, files};
use crate::protocol::Json;
use crate::protocol::ListKind;
use crate::protocol::json::plain;

use crate::session::Outcome;
use crate::suite::file::{Action, Check, Expected, Step};
use crate::suite::{matchers, template};

/// What a test carries from one step to the next.
pub(super) struct Checks<'a> {
    test: &'a TestRef,
    run: &'a Run,
    captured: HashMap<String, Value>,
    /// The captures that came from an answer which failed a check. They may name another record than the author meant.
    pub doubtful: HashSet<String>,
    marker: Marker,
    /// Those of this server, which take the place of the run's.
    variables: Vec<(String, String)>,
}

/// A listing's difference says `tools[search]`, since nobody knows their tools by number.
fn name_entries(differences: &mut [Difference], kind: ListKind, stored: &Value, fresh: &Value) {
    let start = format!("{}[", kind.member());
    for difference in differences {
        let Some((index, rest)) = difference
            .path
            .strip_prefix(&start)
            .and_then(|rest| rest.split_once(']'))
        else {
            continue;
        };
        let listing = if rest.is_empty() && difference.new.is_none() {
            stored
        } else {
            fresh
        };
        let entry = index
            .parse()
            .map_or(&Value::Null, |index: usize| &listing[kind.member()][index]);
        if let Some(name) = entry["name"].as_str().or(entry["uri"].as_str()) {
            difference.path = format!("{start}{name}]{rest}");
        }
    }
}

impl<'a> Checks<'a> {
    pub(super) fn new(
        test: &'a TestRef,
        run: &'a Run,
        since: Time,
        variables: Vec<(String, String)>,
    ) -> Self {
        Self {
            test,
            run,
            variables,
            captured: test.test().given.clone().into_iter().collect(),
            doubtful: HashSet::new(),
            marker: Marker::new(since),
        }
    }

    pub(super) fn fill(&self, line: usize, template: &Value) -> Result<Value, StepFailure> {
        template::fill(template, &self.captured, &|name| {
            self.run.setup.variable_in_test(&self.variables, name)
        })
        .map_err(|name| failure(line, template::unset(&name)))
    }

    pub(super) fn fill_text(&self, line: usize, template: &str) -> Result<String, StepFailure> {
        Ok(plain(&self.fill(line, &template.into())?).into_owned())
    }

    fn quoted(&self, outcome: &Outcome) -> String {
        matchers::quoted(&outcome.text(), &self.run.setup.secrets)
    }

    fn rules(&self, step: &Step) -> Result<Rules, StepFailure> {
        self.run
            .setup
            .rules(&step.ignore, &step.unordered)
            .map_err(|error| failure(step.line, error.to_string()))
    }

    fn require_outcome(&self, step: &Step, outcome: &Outcome) -> Result<(), StepFailure> {
        let wanted = match (step.outcome, outcome) {
            _ if step.outcome.is(outcome) => return Ok(()),
            (_, Outcome::NoAnswer(why)) => {
                return Err(failure(step.line, format!("there was no answer: {why}")));
            }
            (Expected::Ok, _) => "ok",
            (Expected::ToolError, _) => "a tool error",
            (Expected::ProtocolError, _) => "a protocol error",
        };
        Err(failure(
            step.line,
            format!(
                "expected {wanted}, and got {}: {}",
                outcome.name(),
                self.quoted(outcome)
            ),
        ))
    }

    fn snapshot(
        &mut self,
        line: usize,
        index: usize,
        outcome: &Outcome,
        rules: &Rules,
    ) -> Option<StepFailure> {
        let path = self.test.snapshot_path(index);
        let read = read_snapshot(&path);
        let stored = read.as_ref().ok().and_then(Option::as_ref);
        let marked = self.marker.snapshot(outcome, clock::now(), stored, rules);
        let mut fresh = snapshot::masked(&marked, &self.run.setup.secrets);
        let mut differences = stored
            .map(|stored| snapshot::differences(stored, &fresh, rules))
            .unwrap_or_default();
        if let Some(stored) = stored {
            if let Action::List(kind) = self.test.test().steps()[index].action {
                name_entries(&mut differences, kind, stored, &fresh);
            }
            let is_outdated = self.run.mode == Mode::Update && snapshot::has_bare_marks(stored);
            if differences.is_empty() && !is_outdated {
                return None;
            }
            snapshot::keep_passing(&mut fresh, stored, rules);
            if differences.is_empty() && fresh == *stored {
                return None;
            }
        }
        let message = match read {
            Ok(Some(_)) => format!("the answer differs from {}", files::near(&path)),
            Ok(None) => format!("there is no snapshot {} yet", files::near(&path)),
            Err(error) => error.to_string(),
        };
        Some(StepFailure {
            line,
            message,
            differences,
            snapshot: Some((path, fresh.into())),
        })
    }

    /// Adds the checks that fail. It fails itself where the later steps cannot go on. `answers` are the pages that `outcome` is made of.
    pub(super) fn apply(
        &mut self,
        index: usize,
        outcome: &Outcome,
        answers: &[Outcome],
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), StepFailure> {
        let (step, secrets, earlier_failures) = (
            &self.test.test().steps()[index],
            &self.run.setup.secrets,
            failures.len(),
        );
        self.require_outcome(step, outcome)?;
        let (data, text) = (
            LazyCell::new(|| outcome.data()),
            LazyCell::new(|| outcome.text()),
        );
        let data = || {
            data.as_ref()
                .map(Json::value)
                .ok_or_else(|| failure(step.line, matchers::without_data(&text, secrets)))
        };
        for (line, check) in &step.checks {
            let line = *line;
            failures.extend(match check {
                Check::Expect(wanted) => {
                    // What a test expects in so many words, only the test itself can ignore.
                    let ignored = PathSet::new(&step.ignore)
                        .map_err(|error| failure(line, error.to_string()))?;
                    let rules = Rules {
                        ignored,
                        ..self.rules(step)?
                    };
                    let differences =
                        matchers::lacking(&self.fill(line, wanted)?, Some(data()?), &rules);
                    (!differences.is_empty()).then(|| StepFailure {
                        differences,
                        ..failure(line, "the data is not as expected")
                    })
                }
                Check::Contains(wanted) => match self.fill_text(line, wanted)? {
                    wanted if wanted.is_empty() => Some(failure(
                        line,
                        "contains is empty once it is filled in, so it checks nothing",
                    )),
                    wanted if text.contains(&wanted) => None,
                    wanted => Some(failure(
                        line,
                        format!(
                            "the text does not contain {:?}; it is: {}",
                            secrets.text(&wanted),
                            self.quoted(outcome)
                        ),
                    )),
                },
                Check::Lacks(unwanted) => {
                    // The text leaves out structuredContent beside it and an error's data, and a model may see those too.
                    let (unwanted, whole) = (
                        self.fill_text(line, unwanted)?,
                        data().map(Value::to_string).unwrap_or_default(),
                    );
                    let found = [text.as_str(), &whole]
                        .into_iter()
                        .find(|it| it.contains(&unwanted));
                    found.map(|it| {
                        failure(
                            line,
                            format!(
                                "the answer contains {:?}; it is: {}",
                                secrets.text(&unwanted),
                                matchers::quoted(it, secrets)
                            ),
                        )
                    })
                }
                Check::MaxTokens(most) => {
                    let tokens = answers
                        .iter()
                        .filter_map(Outcome::json)
                        .map(|it| price(it.value(), self.run.setup.pricing).tokens)
                        .max();
                    tokens.filter(|tokens| tokens > most).map(|tokens| {
                        failure(
                            line,
                            format!(
                                "the result costs about {tokens} tokens, over max_tokens = {most}"
                            ),
                        )
                    })
                }
                Check::Match { path, schema } => {
                    matchers::mismatch(data()?, path, &self.fill(line, schema)?, secrets)
                        .map(|why| failure(line, why))
                }
                Check::Snapshot => {
                    self.marker.keep_words_of(&step.args.1);
                    self.snapshot(line, index, outcome, &self.rules(step)?)
                }
            });
        }
        // A snapshot that is missing, or is being replaced, says nothing against the answer.
        let is_doubtful = failures[earlier_failures..].iter().any(|failure| {
            failure.snapshot.is_none()
                || self.run.mode != Mode::Update && !failure.differences.is_empty()
        });
        for (line, name, place) in &step.captures {
            let value = matchers::captured(place, outcome, secrets);
            self.captured
                .insert(name.clone(), value.map_err(|why| failure(*line, why))?);
            self.doubtful.extend(is_doubtful.then(|| name.clone()));
        }
        Ok(())
    }
}
