//! Runs one step of a test, and holds its answer to each of its checks.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::definitions::Definitions;
use super::files::{TestRef, read_snapshot};
use crate::app::live::server::LiveServer;
use crate::app::setup::Setup;
use crate::client::PreparedCall;
use crate::compare::answer::snapshot::{self, Marker};
use crate::compare::answer::{Difference, PathSet, Rules};
use crate::os::{clock, files};
use crate::protocol::json::pairs;
use crate::protocol::{Json, Request, path};
use crate::schema::suggestion;
use crate::secrets::Secrets;
use crate::session::{CallId, Outcome};
use crate::suite::file::{Capture, Expected, Step};
use crate::suite::{matchers, template};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Check,
    /// A snapshot that differs or is missing is written, and passes.
    Update,
    /// A file's tests run only up to the first that may write.
    OnlyReading,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StepFailure {
    pub line: usize,
    pub message: String,
    /// What the test expects is `old`.
    pub differences: Vec<Difference>,
    /// A snapshot that would let it pass, and its file.
    pub snapshot: Option<(PathBuf, Box<Value>)>,
}

pub(super) fn failure(line: usize, message: impl Into<String>) -> StepFailure {
    StepFailure {
        line,
        message: message.into(),
        ..StepFailure::default()
    }
}

/// Why a test's later steps cannot go on.
pub(super) enum Halt {
    Failed(StepFailure),
    /// The step calls a tool that may write, and that the server has listed only since the test began.
    HeldBack,
}

impl From<StepFailure> for Halt {
    fn from(failure: StepFailure) -> Self {
        Self::Failed(failure)
    }
}

/// What the tests of one file share.
#[derive(Default)]
pub(super) struct Shared {
    pub definitions: Definitions,
    /// The first call of the next test, if the test before has sent it.
    pub sent_ahead: Option<PreparedCall>,
    /// By a step's `ignore` and `unordered`. Compiling the paths takes longer than most calls.
    rules: HashMap<(Vec<String>, Vec<String>), Arc<Rules>>,
}

/// What a test carries from one step to the next.
pub(super) struct Steps<'a> {
    pub test: &'a TestRef,
    /// The test that is certain to run after this one.
    pub following: Option<&'a TestRef>,
    pub setup: &'a Setup,
    pub mode: Mode,
    pub shared: &'a mut Shared,
    pub captured: HashMap<String, Value>,
    /// The captures that came from an answer which failed a check. They may name another record than the author meant.
    pub doubtful: HashSet<String>,
    pub marker: Marker,
    /// The fields of the questions that the server asked during the latest step. None if it asked nothing.
    pub asked: Option<HashSet<String>>,
    /// The latest request, and its call.
    pub sent: Option<(Arc<Request>, Option<CallId>)>,
}

fn wrong_outcome(expected: Expected, outcome: &Outcome, secrets: &Secrets) -> Option<String> {
    let wanted = match (expected, outcome) {
        (Expected::Ok, Outcome::Ok(_))
        | (Expected::ToolError, Outcome::ToolError(_))
        | (Expected::ProtocolError, Outcome::ProtocolError(_)) => return None,
        (_, Outcome::NoAnswer(failure)) => return Some(format!("there was no answer: {failure}")),
        (Expected::Ok, _) => "ok",
        (Expected::ToolError, _) => "a tool error",
        (Expected::ProtocolError, _) => "a protocol error",
    };
    Some(format!(
        "expected {wanted}, and got {}: {}",
        outcome.label().trim_start_matches(['✓', '✗', ' ']),
        matchers::quoted(&outcome.text(), secrets)
    ))
}

/// What of a test's answer went to no question.
fn unused(answer: &Value, asked: Option<&HashSet<String>>) -> Option<String> {
    let Some(asked) = asked else {
        return Some("the test has an answer, and the server asked nothing".into());
    };
    let is_action = |name: &str, value: &Value| {
        name == "action" && ["accept", "decline", "cancel"].iter().any(|it| value == it)
    };
    let (stray, _) =
        pairs(answer).find(|(name, value)| !asked.contains(*name) && !is_action(name, value))?;
    let mut names: Vec<&str> = asked.iter().map(String::as_str).collect();
    names.sort_unstable();
    Some(format!(
        "the server does not ask for {stray}; {}",
        suggestion(stray, &names)
    ))
}

impl Steps<'_> {
    pub(super) fn fill(&self, line: usize, template: &Value) -> Result<Value, StepFailure> {
        template::fill(template, &self.captured, &|name| self.setup.variable(name)).map_err(
            |name| {
                failure(
                    line,
                    format!("the variable {name} is not set; set it, or give it with -e"),
                )
            },
        )
    }

    pub(super) fn fill_text(&self, line: usize, template: &str) -> Result<String, StepFailure> {
        Ok(match self.fill(line, &template.into())? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    fn rules(&mut self, step: &Step) -> Result<Arc<Rules>, StepFailure> {
        let paths = (step.ignore.clone(), step.unordered.clone());
        if let Some(rules) = self.shared.rules.get(&paths) {
            return Ok(rules.clone());
        }
        let rules = self
            .setup
            .rules(&step.ignore, &step.unordered)
            .map(Arc::new)
            .map_err(|error| failure(step.line, error.to_string()))?;
        self.shared.rules.insert(paths, rules.clone());
        Ok(rules)
    }

    fn check_snapshot(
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
        let mut fresh = snapshot::masked(&marked, &self.setup.secrets);
        let differences = stored
            .map(|stored| snapshot::differences(stored, &fresh, rules))
            .unwrap_or_default();
        if let Some(stored) = stored {
            let is_outdated = self.mode == Mode::Update && snapshot::has_bare_marks(stored);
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

    /// Gives the checks that failed. It fails itself where the later steps cannot go on.
    pub(super) async fn run(
        &mut self,
        index: usize,
        live: &mut LiveServer,
        failures: &mut Vec<StepFailure>,
    ) -> Result<(), Halt> {
        let step = &self.test.test().steps()[index];
        let earlier_failures = failures.len();
        self.asked = None;
        let (outcome, secrets) = (self.send(index, live).await?, &self.setup.secrets);
        if let Some(why) = wrong_outcome(step.outcome, &outcome, secrets) {
            return Err(failure(step.line, why).into());
        }
        if let Some((line, answer)) = &step.answer {
            failures.extend(unused(answer, self.asked.as_ref()).map(|why| failure(*line, why)));
        }
        let captures_data = step
            .captures
            .iter()
            .any(|(.., place)| matches!(place, Capture::Path(_)));
        let needs_data = step.expect.is_some() || !step.matches.is_empty() || captures_data;
        let no_data = || {
            failure(
                step.line,
                format!(
                    "the answer has neither structuredContent nor one text of JSON: {}",
                    matchers::quoted(&outcome.text(), secrets)
                ),
            )
        };
        let data = needs_data
            .then(|| outcome.data().ok_or_else(no_data))
            .transpose()?;
        let data = data.as_ref().map_or(&Value::Null, Json::value);
        if let Some((line, wanted)) = &step.expect {
            // What a test expects in so many words, only the test itself can ignore.
            let ignored =
                PathSet::new(&step.ignore).map_err(|error| failure(*line, error.to_string()))?;
            let rules = Rules {
                ignored,
                ..Rules::clone(&*self.rules(step)?)
            };
            let differences = matchers::lacking(&self.fill(*line, wanted)?, Some(data), &rules);
            if !differences.is_empty() {
                failures.push(StepFailure {
                    differences,
                    ..failure(*line, "the data is not as expected")
                });
            }
        }
        if let Some((line, texts)) = &step.contains {
            let text = outcome.text();
            for wanted in texts {
                let wanted = self.fill_text(*line, wanted)?;
                if wanted.is_empty() {
                    failures.push(failure(
                        *line,
                        "contains is empty once it is filled in, so it checks nothing",
                    ));
                } else if !text.contains(&wanted) {
                    let (wanted, text) = (secrets.text(&wanted), matchers::quoted(&text, secrets));
                    failures.push(failure(
                        *line,
                        format!("the text does not contain {wanted:?}; it is: {text}"),
                    ));
                }
            }
        }
        for (line, at, schema) in &step.matches {
            failures.extend(
                matchers::mismatch(data, at, &self.fill(*line, schema)?, secrets)
                    .map(|why| failure(*line, why)),
            );
        }
        if let Some(line) = step.snapshot {
            let rules = self.rules(step)?;
            self.marker.keep_words_of(&step.args.1);
            failures.extend(self.check_snapshot(line, index, &outcome, &rules));
        }
        // A snapshot that is missing, or is being replaced, says nothing against the answer.
        let is_doubtful = failures[earlier_failures..].iter().any(|failure| {
            failure.snapshot.is_none()
                || self.mode != Mode::Update && !failure.differences.is_empty()
        });
        for (line, name, place) in &step.captures {
            let value = match place {
                Capture::Path(at) => path::find(data, at)
                    .cloned()
                    .ok_or_else(|| matchers::absent(data, at, secrets)),
                Capture::Pattern(pattern) => {
                    matchers::first_group(pattern, &outcome.text(), secrets)
                }
            };
            self.captured
                .insert(name.clone(), value.map_err(|why| failure(*line, why))?);
            self.doubtful.extend(is_doubtful.then(|| name.clone()));
        }
        Ok(())
    }
}
