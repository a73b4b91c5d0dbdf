//! How a test fared.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::app::suite::files::{TestRef, write_snapshot};
use crate::compare::answer::Difference;
use crate::os::files;
use crate::protocol::{Request, Revision};
use crate::secrets::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum State {
    Passed,
    Failed,
    /// It may write, or follows a test that may, and the user has not agreed to that.
    HeldBack,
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

#[derive(Clone, Debug)]
pub(crate) struct TestResult {
    pub test: TestRef,
    pub state: State,
    /// False if the setup failed or the server did not start.
    pub has_run: bool,
    pub took: Duration,
    pub failures: Vec<StepFailure>,
    /// What the server wrote during the call that failed, or what a failed setup wrote.
    pub stderr: Vec<String>,
    /// The request that failed or was held back, or else the last one.
    pub last_request: Option<Arc<Request>>,
    pub snapshots_written: usize,
    /// Who made the call that failed, and which process answered it, where there is a choice.
    pub whereabouts: String,
    /// In a run in both eras.
    pub era: Option<Revision>,
    /// It tells of the teardown after the test.
    pub is_teardown: bool,
    /// For a failure with replicas.
    pub passes_alone: Option<bool>,
}

impl TestResult {
    pub(super) fn of(test: &TestRef, state: State) -> Self {
        Self {
            test: test.clone(),
            state,
            has_run: false,
            took: Duration::ZERO,
            failures: Vec::new(),
            stderr: Vec::new(),
            last_request: None,
            snapshots_written: 0,
            whereabouts: String::new(),
            era: None,
            is_teardown: false,
            passes_alone: None,
        }
    }

    pub(crate) fn name(&self) -> String {
        let era = self
            .era
            .as_ref()
            .map(|era| format!(" [{era}]"))
            .unwrap_or_default();
        format!(
            "{}{}{era}",
            if self.is_teardown {
                "the teardown after "
            } else {
                ""
            },
            self.test.test().name
        )
    }

    /// The answers of a test that fails another check are wrong, and must not be kept as right.
    pub(crate) fn fails_only_snapshots(&self) -> bool {
        !self.failures.is_empty()
            && self
                .failures
                .iter()
                .all(|failure| failure.snapshot.is_some())
    }

    /// Keeps the answers as right, if nothing else is wrong with them.
    pub(crate) fn accept_snapshots(&mut self) {
        if !self.fails_only_snapshots() {
            return;
        }
        self.failures.retain_mut(|failure| {
            let Some((path, snapshot)) = failure.snapshot.take() else {
                return true;
            };
            let written = write_snapshot(&path, &snapshot).inspect_err(|error| {
                failure.message = format!("cannot write {}: {error}", files::near(&path));
            });
            self.snapshots_written += usize::from(written.is_ok());
            written.is_err()
        });
        if self.failures.is_empty() {
            (self.state, self.stderr) = (State::Passed, Vec::new());
        }
    }

    /// Reports cut long values and fold stderr, so secrets must be gone before that.
    pub(super) fn masked(mut self, secrets: &Secrets) -> Self {
        for failure in &mut self.failures {
            failure.message = secrets.text(&failure.message).into_owned();
            for value in failure
                .differences
                .iter_mut()
                .flat_map(|it| [&mut it.old, &mut it.new])
                .flatten()
            {
                *value = secrets.masked_answer(value);
            }
        }
        self.stderr = secrets.lines(&self.stderr);
        self
    }
}
