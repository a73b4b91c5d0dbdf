//! The one JUnit writer, for replays, tests and evals.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Doc, text};

pub(crate) enum Verdict {
    Passed,
    Skipped,
    /// A short message, and the whole account.
    Failed(String, Doc),
    /// There was no answer to judge.
    Broken(String, Doc),
}

pub(crate) struct Case {
    pub suite: String,
    pub name: String,
    pub took: Duration,
    pub verdict: Verdict,
    pub stderr: Vec<String>,
}

fn status(verdict: &Verdict) -> TestCaseStatus {
    let (kind, message, doc) = match verdict {
        Verdict::Passed => return TestCaseStatus::success(),
        Verdict::Skipped => return TestCaseStatus::skipped(),
        Verdict::Failed(message, doc) => (NonSuccessKind::Failure, message, doc),
        Verdict::Broken(message, doc) => (NonSuccessKind::Error, message, doc),
    };
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_message(text::inline(message).into_owned())
        .set_description(doc.text());
    status
}

pub(crate) fn xml(title: &str, cases: &[Case]) -> Result<String, quick_junit::SerializeError> {
    let mut report = Report::new(title);
    for group in cases.chunk_by(|one, other| one.suite == other.suite) {
        let mut suite = TestSuite::new(&group[0].suite);
        for case in group {
            let mut written =
                TestCase::new(text::inline(&case.name).into_owned(), status(&case.verdict));
            written.set_classname(&case.suite).set_time(case.took);
            if !case.stderr.is_empty() {
                written.set_system_err(text::safe(&case.stderr.join("\n")).into_owned());
            }
            suite.add_test_case(written);
        }
        report.add_test_suite(suite);
    }
    // XML allows neither of these two characters, even as an escape.
    Ok(report
        .to_string()?
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}
