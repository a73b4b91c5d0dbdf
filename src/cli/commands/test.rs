//! `test`: runs the project's tests, or makes tests of a recording.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::app::locate::Recording;
use crate::app::review;
use crate::app::setup::Setup;
use crate::cli::operands;

use crate::app::suite::files::{self as suites, Suite, TestRef};
use crate::app::suite::keep;
use crate::app::watch::Watcher;
use crate::app::work::test::{self as work, Mode, TestResult};
use crate::audit::Severity;
use crate::cli::command::Run;
use crate::cli::output::{self, Format};
use crate::cli::report::Report;
use crate::cli::shared::{Common, ServerArgs, Shared};
use crate::cli::{Context, Exit, report};
use crate::config::project;
use crate::os::{clock, files};
use crate::render::test_run::RunReport;
use crate::render::text::plural;
use crate::render::{Doc, Role, suite};
use crate::suite::file::Action;
use serde_json::Value;
use std::collections::HashSet;

/// Which tests to run, and where to report them.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Test files, or folders of them; - reads standard input [default: tests/mcp]
    #[arg(value_name = "FILE|FOLDER")]
    pub paths: Vec<PathBuf>,
    /// Run only the tests whose name has all these words
    #[arg(short, value_name = "WORDS")]
    pub keywords: Option<String>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

impl Selection {
    pub(super) fn written(&self) -> Result<Vec<PathBuf>> {
        let snapshots = project::find()?.tests_folder().join("snapshots");
        Ok(self.junit.iter().cloned().chain([snapshots]).collect())
    }
}

/// Run the tests in tests/mcp
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe test -k refund --junit report.xml\n  mcploupe test --from session.jsonl tests/mcp/orders.toml"
)]
pub struct Test {
    #[command(flatten)]
    pub selection: Selection,
    /// Write each snapshot that is missing or differs
    #[arg(long)]
    pub update: bool,
    /// Exit 1 for a finding on the run's traffic of this severity or worse [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = Severity::ALL.map(Severity::name))]
    pub fail_on: Option<String>,
    /// How many files run at once [default: 1]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Start this many processes, and send each request to the next, as a balancer would
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=32))]
    pub replicas: u8,
    /// Add this recording's calls to FILE as tests, and run nothing
    #[arg(long, value_name = "RECORDING", conflicts_with_all = ["update", "keywords", "junit"])]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Test {
    const IGNORES: &[Shared] = &[Shared::Yes, Shared::Answer];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    const FILLS_IN_SECRETS: bool = true;
    const RUNS_IN_BOTH_ERAS: bool = true;

    fn reads_stdin(&self) -> bool {
        self.selection.paths.iter().any(|path| path == "-")
    }

    fn written(&self) -> Result<Vec<PathBuf>> {
        self.selection.written()
    }

    fn own_watcher(&self) -> Option<Watcher> {
        self.from.is_none().then(|| watcher(&self.selection))?
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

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

/// None if there are no tests to watch, which the run itself report.
fn watcher(selection: &Selection) -> Option<Watcher> {
    let places = places(selection).ok()?;
    let snapshots = places.iter().map(|place| place.join("snapshots"));
    let written: Vec<PathBuf> = snapshots.chain(selection.junit.clone()).collect();
    Watcher::new(&places, &written).ok()
}

/// The files that the command line names, and the tests in them that `-k` picks.
pub(crate) fn select(selection: &Selection) -> Result<(Vec<Arc<Suite>>, Vec<TestRef>)> {
    let (mut suites, mut setup): (Vec<Arc<Suite>>, _) = (Vec::new(), Setup::default());
    for place in places(selection)? {
        if place == *"-" {
            suites.push(suites::parse("standard input".as_ref(), &operands::stdin()?)?.into());
        } else {
            suites.extend(
                suites::load(&[place])
                    .into_iter()
                    .collect::<Result<Vec<_>, _>>()?,
            );
        }
    }
    setup.take_project(&project::find()?);
    suites
        .iter()
        .try_for_each(|suite| work::check_names(suite, &setup))?;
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
    let variables = keep::keep(
        file,
        &tests,
        &session,
        &[(0, cx.flags.caller.clone())].into(),
        &cx.setup,
    )?;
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
        // The summary fails the same way, and report it.
        let _ = cx
            .console
            .print(doc.indented(2, |doc| suite::line(doc, result)));
    }
    if output::wants_progress() {
        cx.console
            .progress(&format!("{} of {total}", earlier.len() + 1));
    }
}

async fn run(cx: &Context<'_>, args: &Test) -> Result<Exit> {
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
    report::check_junit_path(args.selection.junit.as_deref())?;
    let (reviewer, fails_on) = (
        review::reviewer()?,
        review::failing_severity(args.fail_on.as_deref())?,
    );
    let (server, mut setup) = cx.for_tests(&args.server)?;
    setup.tests.jobs = args.jobs.or(setup.tests.jobs);
    ensure!(
        args.replicas == 1 || server.template.program().is_some(),
        "--replicas needs a server that mcploupe starts; give [server] a command beside its url"
    );
    let has_fixed_port = server.has_fixed_port();
    ensure!(
        !has_fixed_port
            || args.replicas == 1 && setup.tests.jobs.is_none_or(|jobs| jobs.get() == 1),
        "several servers at once need a port each; use ${{MCPLOUPE_PORT}} in the command and the url"
    );
    let mode = if args.update {
        Mode::Update
    } else {
        Mode::Check
    };
    let deadline = setup
        .options
        .max_time
        .map(|limit| clock::now().after(limit));
    let (mut run, mut results) = (work::Run::new(server, setup, mode), Vec::new());
    (run.deadline, run.replicas, run.caller) =
        (deadline, args.replicas.into(), cx.flags.caller.clone());
    run.is_in_both_eras = cx.flags.protocol.as_deref() == Some("both");
    let mut report = |result| {
        show(cx, &result, &results, tests.len());
        results.push(result);
    };
    let mut summary = cx
        .stoppable(async { Ok(run.all(&tests, &mut report).await) })
        .await?;
    if let Some(why) = &summary.missing_era {
        cx.console.warn(why);
    }
    let mut findings = reviewer.arrange(std::mem::take(&mut summary.findings));
    for finding in &mut findings {
        finding.mask(&cx.setup.secrets);
    }
    let unused = if args.update {
        suites::unused_snapshots(&suites)
    } else {
        Vec::new()
    };
    let outcome = RunReport {
        untested: untested(&summary.tools, &suites),
        unused_snapshots: unused.iter().map(|path| files::near(path)).collect(),
        is_filtered: args.selection.keywords.is_some(),
        is_whole: args.selection.paths.is_empty() && args.selection.keywords.is_none(),
        is_cut_short: summary.unreachable.is_some(),
        results,
        skipped,
        findings,
        fails_on,
    };
    report::write_junit(args.selection.junit.as_deref(), "mcploupe test", || {
        outcome.junit()
    })?;
    let exit = cx.console.report(&outcome)?;
    if let Some(trouble) = summary.recording_trouble {
        cx.console.warn(trouble);
        cx.is_recording_lost.set(true);
    }
    Ok(exit)
}

/// The listed tools that no test of these files calls.
fn untested(tools: &[String], suites: &[Arc<Suite>]) -> Vec<String> {
    let steps = suites
        .iter()
        .flat_map(|suite| &suite.file.tests)
        .flat_map(crate::suite::file::Test::steps);
    let called: HashSet<&String> = steps
        .filter_map(|step| match &step.action {
            Action::Call(tool) => Some(tool),
            _ => None,
        })
        .collect();
    tools
        .iter()
        .filter(|tool| !called.contains(tool))
        .cloned()
        .collect()
}

impl Report for RunReport {
    fn text(&self) -> Doc {
        self.summary()
    }

    fn json(&self) -> Value {
        self.document()
    }

    fn exit(&self) -> Exit {
        if self.is_cut_short {
            Exit::NoAnswer
        } else {
            Exit::good_if(self.is_good())
        }
    }
}
