//! The end of a run of tests: its failures, the findings on its traffic, and the tally.

use std::sync::Arc;

use serde_json::Value;

use super::junit::Case;
use super::text::{self, plural};
use super::{Doc, Role, findings, suite};
use crate::app::suite::files::TestRef;
use crate::app::work::test::{State, TestResult};
use crate::audit::{Finding, Severity, groups};
use crate::protocol::text::excerpt;

const SHOWN_FINDINGS: usize = 10;

pub(crate) struct RunReport {
    pub results: Vec<TestResult>,
    /// The tests for a model.
    pub skipped: Vec<TestRef>,
    /// The worst come first.
    pub findings: Vec<Finding>,
    pub fails_on: Severity,
    pub untested: Vec<String>,
    pub unused_snapshots: Vec<String>,
    /// `-k` has picked the tests.
    pub is_filtered: bool,
    /// All of the project's tests have run, so a tool that none calls is worth naming.
    pub is_whole: bool,
    /// A server could not be reached, or the time ran out.
    pub is_cut_short: bool,
}

impl RunReport {
    fn findings_down_to(&self, severity: Severity) -> &[Finding] {
        &self.findings[..self
            .findings
            .partition_point(|finding| finding.rule.severity <= severity)]
    }

    pub(crate) fn is_good(&self) -> bool {
        self.findings_down_to(self.fails_on).is_empty()
            && self
                .results
                .iter()
                .all(|result| result.state == State::Passed)
    }

    fn follows_left_out(&self, failed: &TestResult) -> bool {
        let is_earlier = |result: &&TestResult| {
            Arc::ptr_eq(&result.test.suite, &failed.test.suite)
                && result.test.index < failed.test.index
        };
        self.results.iter().filter(is_earlier).count() < failed.test.index
    }

    pub(crate) fn summary(&self) -> Doc {
        let mut doc = Doc::default();
        let failed: Vec<&TestResult> = self
            .results
            .iter()
            .filter(|result| result.state == State::Failed)
            .collect();
        // Hints are for a review, and would come with every run.
        let shown = self.findings_down_to(self.fails_on.max(Severity::Warning));
        if !failed.is_empty() || !shown.is_empty() {
            doc.put(Role::Plain, "\n");
        }
        // A setup or a server that does not start fails a whole file, and is told once.
        let is_alike = |one: &&TestResult, other: &&TestResult| {
            !one.has_run && !other.has_run && one.failures[0].message == other.failures[0].message
        };
        for same in failed.chunk_by(is_alike) {
            let others = if same.len() > 1 {
                format!(", and {} more", same.len() - 1)
            } else {
                String::new()
            };
            doc.gap().line(
                Role::Bad,
                format!("✗ {}{others}", text::inline(&same[0].name())),
            );
            doc.indented(2, |doc| {
                suite::failures(doc, same[0], "--update", suite::STDERR_LINES);
            });
        }
        for group in groups(shown) {
            findings::group(&mut doc, group, SHOWN_FINDINGS);
        }
        doc.gap();
        if self.is_filtered
            && failed
                .iter()
                .take(20)
                .any(|result| self.follows_left_out(result))
        {
            doc.line(
                Role::Warn,
                "-k left out earlier tests of the same file, which a failed test may depend on",
            );
        }
        for path in &self.unused_snapshots {
            doc.line(Role::Warn, format!("no test uses {path}"));
        }
        if self.is_whole && !self.untested.is_empty() {
            doc.line(
                Role::Dim,
                format!(
                    "no test calls {}",
                    excerpt(&text::inline(&self.untested.join(", ")), 400)
                ),
            );
        }
        let (role, tally) = suite::tally(&self.results, self.skipped.len());
        match self.findings_down_to(self.fails_on).len() {
            0 => doc.line(role, tally),
            count => doc.line(
                Role::Bad,
                format!(
                    "{tally}; the run fails for {} on its traffic",
                    plural(count, "finding")
                ),
            ),
        };
        doc
    }

    pub(crate) fn document(&self) -> Value {
        let mut document = suite::json(&self.results, self.skipped.len());
        document["untested"] = self.untested.clone().into();
        document["unused_snapshots"] = self.unused_snapshots.clone().into();
        document["findings"] = findings::json(&self.findings);
        document
    }

    pub(crate) fn junit(&self) -> Vec<Case> {
        let mut cases = suite::junit(&self.results, &self.skipped);
        cases.extend(findings::junit(self.findings_down_to(self.fails_on)));
        cases
    }
}
