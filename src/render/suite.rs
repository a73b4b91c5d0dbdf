//! The results of tests: as lines, JSON and JUnit.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::junit::{Case, Verdict};
use super::text::{self, plural};
use super::{Doc, Role, diff, stderr};
use crate::app::suite::files::TestRef;
use crate::app::work::test::{State, TestResult};
use crate::compare::answer::{Difference, Remedy};
use crate::os::files;
use crate::suite::write::toml;

/// How many lines of stderr a report shows without folding.
pub(crate) const STDERR_LINES: usize = 40;

pub(crate) fn mark(state: State) -> (Role, &'static str) {
    match state {
        State::Passed => (Role::Good, "✓"),
        State::Failed => (Role::Bad, "✗"),
        State::HeldBack => (Role::Warn, "‖"),
    }
}

pub(crate) fn line(doc: &mut Doc, result: &TestResult) {
    let (role, sign) = mark(result.state);
    let updated = if result.snapshots_written > 0 {
        "  snapshot written"
    } else {
        ""
    };
    doc.put(role, format!("{sign} "))
        .hang()
        .put(Role::Plain, text::inline(&result.name()));
    doc.put(Role::Dim, format!("  {}", text::duration(result.took)))
        .line(Role::Warn, updated);
}

/// The keys that would let a snapshot pass. None unless a few values have changed, and nothing has come or gone.
fn remedy(differences: &[Difference]) -> Option<String> {
    const MOST_PATHS: usize = 3;
    let (mut ignored, mut unordered) = (BTreeSet::new(), BTreeSet::new());
    for difference in differences {
        match &difference.remedy {
            Remedy::Unordered(path) => unordered.insert(path),
            Remedy::Ignore(_) if difference.old.is_none() || difference.new.is_none() => {
                return None;
            }
            Remedy::Ignore(path) => ignored.insert(path),
        };
    }
    if !(1..=MOST_PATHS).contains(&(ignored.len() + unordered.len())) {
        return None;
    }
    let keys: Vec<String> = [("ignore", ignored), ("unordered", unordered)]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(key, paths)| format!("{key} = {}", toml(&json!(paths))))
        .collect();
    Some(keys.join(" and "))
}

/// `accept` says how to take a new snapshot. Stderr of more than `unfolded` lines is folded around its exceptions.
pub(crate) fn failures(doc: &mut Doc, result: &TestResult, accept: &str, unfolded: usize) {
    for failure in &result.failures {
        doc.put(Role::Key, format!("{}: ", result.test.place(failure.line)))
            .line(Role::Plain, &failure.message);
        doc.indented(2, |doc| {
            diff::answers(doc, &failure.differences);
            if result.fails_only_snapshots() {
                doc.line(
                    Role::Dim,
                    format!("if the answer is right, {accept} keeps it"),
                );
                if let Some(keys) = remedy(&failure.differences) {
                    doc.line(Role::Dim, format!("if it differs in every run, add {keys}"));
                }
            }
        });
    }
    if !result.whereabouts.is_empty() {
        doc.line(Role::Dim, text::inline(&result.whereabouts));
    }
    match result.passes_alone {
        Some(true) => {
            _ = doc.line(
                Role::Warn,
                "it passes on one process, so the replicas do not share something that it needs",
            );
        }
        Some(false) => _ = doc.line(Role::Dim, "it fails without replicas too"),
        None => {}
    }
    stderr::add(doc, "stderr", &result.stderr, unfolded);
}

pub(crate) fn tally(results: &[TestResult], skipped: usize) -> (Role, String) {
    let count = |state: State| {
        results
            .iter()
            .filter(|result| result.state == state)
            .count()
    };
    let mut text = format!(
        "{} passed, {} failed",
        count(State::Passed),
        count(State::Failed)
    );
    let written = results.iter().map(|result| result.snapshots_written).sum();
    if skipped > 0 {
        text += &format!(", {skipped} skipped as they are for a model");
    }
    if written > 0 {
        text += &format!("; {} written", plural(written, "snapshot"));
    }
    (
        if count(State::Failed) == 0 {
            Role::Good
        } else {
            Role::Bad
        },
        text,
    )
}

pub(crate) fn json(results: &[TestResult], skipped: usize) -> Value {
    let test = |result: &TestResult| {
        let failures = result.failures.iter().map(|failure| {
            let differences: Value = failure
                .differences
                .iter()
                .map(|it| json!({ "path": it.path, "expected": it.old, "actual": it.new }))
                .collect();
            json!({ "line": failure.line, "message": failure.message, "differences": differences })
        });
        json!({
            "file": files::near(&result.test.suite.path), "name": result.name(), "passed": result.state == State::Passed,
            "failures": failures.collect::<Value>(), "stderr": result.stderr,
            "where": Some(&result.whereabouts).filter(|it| !it.is_empty()), "passes_alone": result.passes_alone,
        })
    };
    let passed = results
        .iter()
        .filter(|result| result.state == State::Passed)
        .count();
    json!({ "passed": passed, "failed": results.len() - passed, "skipped": skipped, "tests": results.iter().map(test).collect::<Value>() })
}

pub(crate) fn case(test: &TestRef, verdict: Verdict) -> Case {
    Case {
        suite: files::near(&test.suite.path),
        name: test.test().name.clone(),
        took: std::time::Duration::ZERO,
        verdict,
        stderr: Vec::new(),
    }
}

pub(crate) fn junit(results: &[TestResult], skipped: &[TestRef]) -> Vec<Case> {
    let ran = results.iter().map(|result| {
        let mut doc = Doc::default();
        failures(&mut doc, result, "--update", STDERR_LINES);
        let verdict = result.failures.first().map_or(Verdict::Passed, |first| {
            Verdict::Failed(first.message.clone(), doc)
        });
        Case {
            name: result.name(),
            took: result.took,
            stderr: result.stderr.clone(),
            ..case(&result.test, verdict)
        }
    });
    let mut cases: Vec<Case> = ran
        .chain(skipped.iter().map(|test| case(test, Verdict::Skipped)))
        .collect();
    cases.sort_by(|one, other| one.suite.cmp(&other.suite));
    cases
}
