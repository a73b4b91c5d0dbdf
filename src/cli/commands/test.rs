//! `test`: runs the project's tests, or makes tests of a recording.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::app::locate::Recording;
use crate::app::review;
use crate::app::suite::files::{self as suites, Suite, TestRef};
use crate::app::suite::keep;
use crate::app::watch::Watcher;
use crate::app::work::test::{Mode, Run, State, TestResult};
use crate::audit::{Severity, groups};
use crate::cli::args::{self, Selection};
use crate::cli::output::{self, Format};
use crate::cli::{Context, Exit, reports};
use crate::config::project;
use crate::os::{clock, files};
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, findings, suite};
use crate::suite::file::Action;

const SHOWN_FINDINGS: usize = 10;

/// The files and folders that the command line names, or else the project's folder of tests.
fn places(selection: &Selection) -> Result<Vec<PathBuf>> {
    if !selection.paths.is_empty() {
        return Ok(selection.paths.clone());
    }
    let usual = project::find()?.tests_folder();
    ensure!(
        usual.is_dir(),
        "there are no tests in {}; `mcploupe init` writes a first one",
        files::short(&usual)
    );
    Ok(vec![usual])
}

/// None if there are no tests to watch, which the run itself reports.
pub(crate) fn watcher(selection: &Selection) -> Option<Watcher> {
    let places = places(selection).ok()?;
    let snapshots = places.iter().map(|place| place.join("snapshots"));
    let written: Vec<PathBuf> = snapshots.chain(selection.junit.clone()).collect();
    Watcher::new(&places, &written).ok()
}

/// The files that the command line names, and the tests in them that `-k` picks.
pub(crate) fn select(selection: &Selection) -> Result<(Vec<Arc<Suite>>, Vec<TestRef>)> {
    let suites: Vec<Arc<Suite>> = suites::load(&places(selection)?)
        .into_iter()
        .collect::<Result<_, _>>()?;
    let words = selection
        .keywords
        .clone()
        .unwrap_or_default()
        .to_lowercase();
    let mut tests = suites::tests_in(&suites);
    tests.retain(|test| {
        words
            .split_whitespace()
            .all(|word| test.test().name.to_lowercase().contains(word))
    });
    Ok((suites, tests))
}

fn keep_recording(cx: &Context<'_>, recording: &Path, paths: &[PathBuf]) -> Result<Exit> {
    let [file] = paths else {
        bail!("--from takes a recording, and then the one file to add its tests to")
    };
    let session = Recording::read(recording)?.session;
    let tests = keep::split(&session);
    ensure!(
        !tests.is_empty(),
        "{} has no answered call",
        files::short(recording)
    );
    let variables = keep::keep(file, &tests, &session, &cx.setup)?;
    cx.console.note(format!(
        "added {} to {}",
        plural(tests.len(), "test"),
        files::short(file)
    ));
    if !variables.is_empty() {
        let names = variables.join(", ");
        cx.console.note(format!(
            "secrets became variables, which a run needs: {names}"
        ));
    }
    Ok(Exit::Good)
}

/// Prints a result as it comes, under its file's name.
fn show(cx: &Context<'_>, result: &TestResult, earlier: &[TestResult], total: usize) {
    if cx.console.format != Format::Json {
        let mut doc = Doc::default();
        if earlier
            .last()
            .is_none_or(|last| !Arc::ptr_eq(&last.test.suite, &result.test.suite))
        {
            doc.line(Role::Strong, files::near(&result.test.suite.path));
        }
        // The summary fails the same way, and reports it.
        let _ = cx
            .console
            .print(doc.indented(2, |doc| suite::line(doc, result)));
    }
    if output::wants_progress() {
        cx.console
            .progress(&format!("{} of {total}", earlier.len() + 1));
    }
}

pub(crate) async fn run(cx: &Context<'_>, args: &args::Test) -> Result<Exit> {
    if let Some(recording) = &args.from {
        return keep_recording(cx, recording, &args.selection.paths);
    }
    let (suites, chosen) = select(&args.selection)?;
    let (skipped, tests): (Vec<TestRef>, Vec<TestRef>) = chosen
        .into_iter()
        .partition(|test| test.test().ask().is_some());
    ensure!(
        !tests.is_empty(),
        "there is no test to run{}",
        match (skipped.is_empty(), &args.selection.keywords) {
            (false, _) => "; those with ask are for `mcploupe eval`".to_owned(),
            (true, Some(words)) => format!("; none has {words:?} in its name"),
            (true, None) => String::new(),
        }
    );
    reports::check_junit_path(args.selection.junit.as_deref())?;
    let (reviewer, fails_on) = (
        review::reviewer()?,
        review::failing_severity(args.fail_on.as_deref())?,
    );
    let (server, setup) = cx.for_tests(&args.server)?;
    let mode = if args.update {
        Mode::Update
    } else {
        Mode::Check
    };
    let deadline = setup
        .options
        .max_time
        .map(|limit| clock::now().after(limit));
    let (run, mut results) = (
        Run {
            server,
            setup,
            mode,
            deadline,
        },
        Vec::new(),
    );
    let mut report = |result| {
        show(cx, &result, &results, tests.len());
        results.push(result);
    };
    let mut summary = cx
        .stoppable(async { Ok(run.all(&tests, &mut report).await) })
        .await?;
    let mut found = reviewer.arrange(std::mem::take(&mut summary.findings));
    for finding in &mut found {
        finding.mask(&cx.setup.secrets);
    }
    let failing = &found[..found.partition_point(|finding| finding.rule.severity <= fails_on)];
    reports::write_junit(args.selection.junit.as_deref(), "mcploupe test", || {
        let mut cases = suite::junit(&results, &skipped);
        cases.extend(findings::junit(failing));
        cases
    })?;
    let all = suites::tests_in(&suites);
    let called: std::collections::HashSet<&String> = all
        .iter()
        .flat_map(|test| test.test().steps())
        .filter_map(|step| {
            if let Action::Call(tool) = &step.action {
                Some(tool)
            } else {
                None
            }
        })
        .collect();
    let untested: Vec<&str> = summary
        .tools
        .iter()
        .filter(|tool| !called.contains(tool))
        .map(String::as_str)
        .collect();
    let unused: Vec<String> = if args.update {
        suites::unused_snapshots(&suites)
            .iter()
            .map(|path| files::near(path))
            .collect()
    } else {
        Vec::new()
    };
    if cx.console.format == Format::Json {
        let mut document = suite::json(&results, skipped.len());
        (document["untested"], document["unused_snapshots"]) = (untested.into(), unused.into());
        document["findings"] = findings::json(&found);
        cx.console.print_json(&document)?;
    } else {
        let mut doc = Doc::default();
        let failed: Vec<&TestResult> = results
            .iter()
            .filter(|result| result.state == State::Failed)
            .collect();
        // Hints are for a review, and would come with every run.
        let shown = &found[..found
            .partition_point(|finding| finding.rule.severity <= fails_on.max(Severity::Warning))];
        cx.console.write(|out| {
            if failed.is_empty() && shown.is_empty() {
                Ok(())
            } else {
                std::io::Write::write_all(out, b"\n")
            }
        })?;
        // A setup or a server that does not start fails a whole file, and is told once.
        for same in failed.chunk_by(|one, other| {
            !one.has_run && !other.has_run && one.failures[0].message == other.failures[0].message
        }) {
            let others = if same.len() > 1 {
                format!(", and {} more", same.len() - 1)
            } else {
                String::new()
            };
            doc.gap().line(
                Role::Bad,
                format!("✗ {}{others}", text::inline(&same[0].test.test().name)),
            );
            doc.indented(2, |doc| {
                suite::failures(doc, same[0], "--update", suite::STDERR_LINES);
            });
        }
        for group in groups(shown) {
            findings::group(&mut doc, group, SHOWN_FINDINGS);
        }
        doc.gap();
        let follows_left_out = |result: &&TestResult| {
            let in_file = tests
                .iter()
                .filter(|test| Arc::ptr_eq(&test.suite, &result.test.suite));
            in_file
                .take_while(|test| test.index < result.test.index)
                .count()
                < result.test.index
        };
        if args.selection.keywords.is_some() && failed.iter().take(20).any(follows_left_out) {
            doc.line(
                Role::Warn,
                "-k left out earlier tests of the same file, which a failed test may depend on",
            );
        }
        for path in unused {
            doc.line(Role::Warn, format!("no test uses {path}"));
        }
        if !untested.is_empty() {
            doc.line(
                Role::Dim,
                format!(
                    "no test calls {}",
                    crate::protocol::text::excerpt(&text::inline(&untested.join(", ")), 400)
                ),
            );
        }
        let (role, tally) = suite::tally(&results, skipped.len());
        if failing.is_empty() {
            doc.line(role, tally);
        } else {
            doc.line(
                Role::Bad,
                format!(
                    "{tally}; the run fails for {} on its traffic",
                    plural(failing.len(), "finding")
                ),
            );
        }
        cx.console.print(&doc)?;
    }
    if let Some(trouble) = summary.recording_trouble {
        cx.console.warn(trouble);
        cx.is_recording_lost.set(true);
    }
    Ok(if summary.unreachable.is_some() {
        Exit::NoAnswer
    } else {
        Exit::good_if(
            failing.is_empty() && results.iter().all(|result| result.state == State::Passed),
        )
    })
}
