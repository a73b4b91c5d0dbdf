//! `eval`: runs the `ask` tests against a model, and grades them.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::Args;
use futures::FutureExt;
use serde::Deserialize;

use super::ask::ModelCalls;
use super::ask::prepare;
use super::test::Selection;
use super::test::select;
use crate::app::locate::server::Server;

use crate::app::suite::files::TestRef;
use crate::app::work::chat::{CallState, Item};
use crate::app::work::eval::{Evaluation, Plan, Score, total_failure};
use crate::app::work::test as work;
use crate::app::work::test::scene::{Scene, Trouble};
use crate::app::work::test::services::Services;
use crate::cli::command::Run;
use crate::cli::output::{self, Format};
use crate::cli::shared::{Common, ServerArgs, Shared};
use crate::cli::{Context, Exit, report};

use crate::os::files;
use crate::protocol::ListKind;
use crate::render::eval::{self, Scored};
use crate::render::text::{count, plural};
use crate::render::{Doc, stderr};
use crate::secrets::Secrets;
use crate::session::Outcome;
use crate::suite::statistics::Tally;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Run the ask tests against a model, and grade its calls
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe eval --llm ollama:MODEL --baseline before.json")]
pub struct Eval {
    #[command(flatten)]
    pub selection: Selection,
    /// How often each test runs
    #[arg(long, value_name = "N", default_value_t = crate::app::work::eval::RUNS)]
    pub runs: std::num::NonZeroU16,
    /// Compare with the output of an earlier `eval --json`
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// How many runs go at once
    #[arg(long, value_name = "N", default_value_t = crate::app::work::eval::AT_ONCE)]
    pub jobs: NonZeroUsize,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    pub model: ModelCalls,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Eval {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host, Shared::Model];
    const IGNORES: &[Shared] = &[Shared::Yes];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    fn format(&self) -> Option<Format> {
        self.markdown.then_some(Format::Markdown)
    }

    fn written(&self) -> Result<Vec<PathBuf>> {
        self.selection.written()
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

#[derive(Default, Deserialize)]
struct Baseline {
    model: Option<String>,
    tests: Vec<BaselineTest>,
}

#[derive(Deserialize)]
struct BaselineTest {
    file: Option<String>,
    name: String,
    runs: u16,
    passed: u16,
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let named = || format!("{} is not the output of `eval --json`", files::short(path));
    let text = files::read_text(path).with_context(|| files::short(path))?;
    let baseline: Baseline = serde_json::from_str(&text).with_context(named)?;
    ensure!(
        baseline.tests.iter().all(|test| test.passed <= test.runs),
        "{}: a test has more passes than runs",
        named()
    );
    Ok(baseline)
}

fn compare(scores: Vec<Score>, baseline: &Baseline) -> Vec<Scored> {
    let paths: HashSet<String> = scores
        .iter()
        .map(|score| files::short(&score.test.suite.path))
        .collect();
    let before = |score: &Score| {
        // The baseline may have been made in another folder, so the file whose path has the longest end in common is the same.
        let path = files::short(&score.test.suite.path);
        let in_common = |old: &BaselineTest| {
            let Some(file) = &old.file else { return 1 };
            file.rsplit(['/', '\\'])
                .zip(path.rsplit(['/', '\\']))
                .take_while(|(old, new)| old == new)
                .count()
        };
        let is_other_s = |old: &BaselineTest| {
            old.file
                .as_ref()
                .is_some_and(|file| *file != path && paths.contains(file))
        };
        let named = baseline
            .tests
            .iter()
            .filter(|old| old.name == score.test.test().name);
        named
            .filter(|old| in_common(old) > 0 && !is_other_s(old))
            .max_by_key(|old| in_common(old))
            .map(|old| Tally {
                passed: old.passed.into(),
                runs: old.runs.into(),
            })
    };
    Scored::compared(scores, before)
}

/// A report cuts long values, so their secrets must be gone before that.
fn mask(score: &mut Score, secrets: &Secrets) {
    for failure in &mut score.unscored {
        failure.message = secrets.text(&failure.message).into_owned();
    }
    for run in &mut score.runs {
        run.why = secrets.text(&run.why).into_owned();
        for item in &mut run.items {
            match item {
                Item::Request(words) | Item::Turn { words, .. } => {
                    *words = secrets.text(words).into_owned();
                }
                Item::Call(call) => {
                    call.arguments = secrets.masked(&call.arguments);
                    if let CallState::Answered(
                        Outcome::Ok(answer)
                        | Outcome::ToolError(answer)
                        | Outcome::ProtocolError(answer),
                    ) = &mut call.state
                    {
                        *answer = secrets.masked_answer(answer.value()).into();
                    }
                }
            }
        }
    }
}

/// Shows what a command wrote, and gives why it failed.
fn told(cx: &Context<'_>, trouble: Trouble) -> anyhow::Error {
    let mut doc = Doc::default();
    stderr::add(
        &mut doc,
        "its output",
        &trouble.output,
        crate::cli::runner::STDERR_LINES,
    );
    cx.console.tell(&doc);
    trouble.failure.into()
}

/// Runs a file's tests within its services, its setup and its teardown.
async fn run_file(
    cx: &Context<'_>,
    args: &Eval,
    run: &work::Run,
    services: &Services<'_>,
    tests: &[TestRef],
    scores: &mut Vec<Score>,
) -> Result<()> {
    let file = &tests[0].suite.file.surroundings;
    let mut scene = Scene::of(file, run).map_err(|trouble| told(cx, trouble))?;
    let prepare = async {
        services.require(file).await?;
        scene.set_up(file).await?;
        scene.server(cx.flags.caller.as_deref(), None)
    };
    let evaluated = match cx
        .stoppable(async { prepare.await.map_err(|trouble| told(cx, trouble)) })
        .await
    {
        Ok(server) => {
            let variables = scene.variables();
            evaluate(
                cx,
                args,
                server,
                tests,
                &|name| run.setup.variable_in_test(&variables, name),
                scores,
            )
            .await
        }
        Err(error) => Err(error),
    };
    let closed = scene.close().await.map_err(|trouble| told(cx, trouble));
    services.release(file).await;
    evaluated.and(closed)
}

/// Adds to `scores`, also when it fails.
async fn evaluate(
    cx: &Context<'_>,
    args: &Eval,
    server: Server,
    tests: &[TestRef],
    variable: &dyn Fn(&str) -> Option<String>,
    scores: &mut Vec<Score>,
) -> Result<()> {
    let suite = &tests[0].suite;
    cx.runner(server, &[ListKind::Tools])?
        .run(async |runner| {
            let plan = Plan {
                runs: args.runs.get().into(),
                at_once: args.jobs.get(),

                is_dry: args.model.dry,
            };
            let (model, server) = prepare(cx, &args.model, runner)?;
            let name = model.provider.model.clone();
            let evaluation = Evaluation::new(tests, model, plan, runner.session(), variable)
                .map_err(|why| anyhow!(why))?;
            cx.console.note(format!(
                "{}: {} with {}, which read about {} tokens for each turn that they take",
                files::short(&suite.path),
                plural(evaluation.total(), "run"),
                name,
                count(evaluation.tokens())
            ));
            runner.hides_progress = true;
            let mut show = |done: usize| {
                if output::wants_progress() {
                    cx.console
                        .progress(&format!("{done} of {}", plural(evaluation.total(), "run")));
                }
            };
            show(0);
            let driven = runner
                .drive(evaluation.run(&server, &mut show).map(anyhow::Ok))
                .await;
            scores.extend(evaluation.scores());
            driven
        })
        .await
}

async fn run(cx: &Context<'_>, args: &Eval) -> Result<Exit> {
    let provider = cx.setup.provider()?;
    let (_, mut tests) = select(&args.selection)?;
    tests.retain(|test| test.test().ask().is_some());
    ensure!(!tests.is_empty(), "there is no test with ask to run");
    let baseline = args
        .baseline
        .as_deref()
        .map(read_baseline)
        .transpose()?
        .unwrap_or_default();
    if let Some(model) = baseline
        .model
        .as_ref()
        .filter(|model| **model != provider.model)
    {
        cx.console
            .warn(format!("the baseline was made with another model, {model}"));
    }
    report::check_junit_path(args.selection.junit.as_deref())?;
    let ((server, setup), mut scores) = (cx.for_tests(&args.server)?, Vec::new());
    let run = work::Run::new(server, setup, work::Mode::Check);
    let services = Services::new(
        work::by_file(&tests).map(|file| &file[0].suite.file.surroundings),
        &run.setup,
    );
    let mut ended = Ok(());
    for file in work::by_file(&tests) {
        ended = run_file(cx, args, &run, &services, file, &mut scores).await;
        if ended.is_err() {
            break;
        }
    }
    if scores.iter().all(|score| score.runs.is_empty()) {
        ended?;
        return Err(total_failure(&scores)
            .context("nothing was run")?
            .clone()
            .into());
    }
    for score in &mut scores {
        mask(score, &cx.setup.secrets);
    }
    let scores = compare(scores, &baseline);
    for scored in scores
        .iter()
        .filter(|scored| args.baseline.is_some() && scored.before.is_none())
    {
        cx.console.warn(format!(
            "the baseline has no test named {}",
            scored.score.test.test().name
        ));
    }
    report::write_junit(args.selection.junit.as_deref(), "mcploupe eval", || {
        eval::junit(&scores)
    })?;
    let exit = cx.console.report(&Scores {
        model: provider.model,
        scores,
    })?;
    ended.map(|()| exit)
}

struct Scores {
    model: String,
    scores: Vec<Scored>,
}

impl report::Report for Scores {
    fn text(&self) -> Doc {
        let mut doc = Doc::default();
        eval::report(&mut doc, &self.scores);
        doc
    }

    fn json(&self) -> serde_json::Value {
        eval::json(&self.model, &self.scores)
    }

    fn markdown(&self) -> String {
        eval::markdown(&self.model, &self.scores).text().to_owned()
    }

    fn exit(&self) -> Exit {
        let any = |verdict| self.scores.iter().any(|scored| scored.is_good() == verdict);
        if any(None) && !any(Some(false)) {
            Exit::NoAnswer
        } else {
            Exit::good_if(!any(Some(false)))
        }
    }
}
