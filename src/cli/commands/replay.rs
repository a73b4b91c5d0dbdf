//! `replay`: asks what must be asked, runs the replay, and report it.

use std::collections::BTreeMap;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use clap::Args;

use crate::app::locate::Recording;
use crate::app::locate::server::{Server, ServerSpec};
use crate::app::update;
use crate::app::work::replay::{self as work, Replayed};
use crate::cli::output::Format;
use crate::cli::output::unwritten;
use crate::cli::runner::Runner;
use crate::cli::{Context, Exit, report};
use crate::client::Options;
use crate::compare::answer::{PathSet, Rules};
use crate::config::project;
use crate::event::{Failure, Peer};
use crate::os::files;
use crate::protocol::ListKind;

use crate::cli::command::Run;
use crate::cli::shared::{Common, ServerArgs};
use crate::recording::log::Log;
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, replay};
use crate::session::{Call, Outcome, Session};
use std::path::PathBuf;

/// Send a recording's requests again, and compare the answers
#[derive(Args)]
#[command(
    after_help = "Example:\n  mcploupe replay sessions/smoke.jsonl --yes --junit replay.xml -- node server.js"
)]
pub struct Replay {
    /// The recording
    pub file: PathBuf,
    /// Let differences at this path pass, such as items[*].updated_at
    #[arg(long, value_name = "PATH")]
    pub ignore: Vec<String>,
    /// Let the items of the list at this path come in any order
    #[arg(long, value_name = "PATH")]
    pub unordered: Vec<String>,
    /// Report timestamps and renamed ids too
    #[arg(long)]
    pub strict: bool,
    /// Replace the recording with this run
    #[arg(long)]
    pub update: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl Run for Replay {
    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    const FILLS_IN_SECRETS: bool = true;

    fn written(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .junit
            .iter()
            .chain(self.update.then_some(&self.file))
            .cloned()
            .collect())
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

async fn run(cx: &Context<'_>, args: &Replay) -> Result<Exit> {
    let recording = Recording::read(&args.file)?;
    for line in &recording.torn {
        cx.console.warn(format!(
            "{}, line {line}: the line breaks off, and is left out",
            files::short(&args.file)
        ));
    }
    report::check_junit_path(args.junit.as_deref())?;
    let project = project::find()?;
    let peer = recording.session.server().map(|server| server.peer.clone());
    let lists = ListKind::ALL
        .into_iter()
        .filter(|kind| {
            *kind == ListKind::Tools || args.update && recording.session.listing(*kind).is_settled()
        })
        .collect();
    // Before the recording is searched for missing secrets, since a config may hold them.
    let server = if args.server.is_given() || project.value.server.is_some() {
        cx.live(args.server.server.as_deref(), &args.server.words)?
    } else {
        recorded_server(cx, peer).await?
    };
    let rules = Rules {
        is_strict: args.strict,
        ignored: PathSet::new(&[&args.ignore[..], &project.value.compare.ignore].concat())
            .context("--ignore")?,
        unordered: PathSet::new(&[&args.unordered[..], &project.value.compare.unordered].concat())
            .context("--unordered")?,
        local_zone: Some(jiff::tz::TimeZone::system()),
    };
    let mut replay = work::Replay::new(
        recording,
        rules,
        cx.flags.without.clone(),
        cx.setup.secrets.clone(),
    )?;
    let roots = Some(cx.setup.options.roots.clone())
        .filter(|roots| !roots.is_empty())
        .unwrap_or_else(|| replay.roots());
    let options = Options {
        lists,
        roots,
        capabilities: replay.capabilities(),
        ..cx.setup.options.clone()
    };
    let sink = cx.setup.sink()?;
    let mut runner = Runner::start(
        cx,
        server,
        options,
        if args.update { sink.with_log() } else { sink },
    );
    let mut has_begun = false;
    let send = async |runner: &mut Runner<'_>| {
        note_other_revision(cx, &replay.recording.session, runner.session());
        confirm_writes(cx, &replay, runner.session()).await?;
        has_begun = true;
        let server = runner.engine.handle();
        let mut show = |result: &Replayed| {
            if cx.console.format != Format::Json {
                let mut doc = Doc::default();
                replay::call(&mut doc, result);
                // The summary fails the same way, and report it.
                let _ = cx.console.print(&doc);
            }
        };
        runner.drive(replay.run(&server, &mut show)).await
    };
    let outcome = runner.run(send).await;
    let exit = (has_begun || outcome.as_ref().is_err_and(anyhow::Error::is::<Failure>))
        .then(|| conclude(cx, args, &replay))
        .transpose()?;
    outcome?;
    if exit == Some(Exit::NoAnswer) {
        return Ok(Exit::NoAnswer);
    }
    let is_same = exit == Some(Exit::Good);
    if args.update && replay.results.iter().any(|result| result.fresh.is_err()) {
        cx.console.error(
            "the recording is left as it is, since it would lose the calls that were not sent",
        );
        return Ok(Exit::Bad);
    }
    if let Some(log) = &runner.engine.sink.log
        && (!is_same
            || update::has_surface_changed(
                &replay.recording.session,
                runner.session(),
                &cx.setup.secrets,
            ))
    {
        update_recording(cx, &args.file, &replay, log)?;
    }
    Ok(Exit::good_if(is_same || args.update))
}

/// A server may rightly answer otherwise in another revision, so the user must know before reading the differences.
fn note_other_revision(cx: &Context<'_>, recording: &Session, live: &Session) {
    let [then, now] =
        [recording, live].map(|session| session.server().and_then(|it| it.revision.clone()));
    if let Some((then, now)) = then.zip(now).filter(|(then, now)| then != now) {
        let (then, now) = (then.0, now.0);
        cx.console.note(format!("the recording used {then} and this replay uses {now}; --protocol {then} replays it as recorded"));
    }
}

fn update_recording(
    cx: &Context<'_>,
    path: &Path,
    replay: &work::Replay,
    log: &Log,
) -> Result<(), Failure> {
    update::update(path, replay, log, &cx.setup.secrets)
        .map_err(|error| unwritten(files::short(path), &error))?;
    let is_abandoned = |call: &&Arc<Call>| matches!(call.outcome(), Some(Outcome::NoAnswer(_)));
    let dropped = match replay
        .recording
        .session
        .history()
        .filter(is_abandoned)
        .count()
    {
        0 => String::new(),
        count => format!(", without its {}", plural(count, "unanswered call")),
    };
    cx.console
        .note(format!("updated {}{dropped}", files::short(path)));
    Ok(())
}

/// A recording may come from anyone, so its command needs a yes that no flag can give.
async fn recorded_server(cx: &Context<'_>, peer: Option<Peer>) -> Result<Server> {
    let Some(peer) = peer else {
        bail!("the recording names no server; give one with -s or after --")
    };
    let shown = Doc::of(
        Role::Plain,
        format!(
            "The recording's server is: {}",
            text::inline(&peer.to_string())
        ),
    );
    cx.confirm(&shown, "Use it?", "give the server with -s or after --")
        .await?;
    cx.setup
        .server(ServerSpec::of_peer(&peer).restored(&cx.setup.secrets)?)
}

async fn confirm_writes(cx: &Context<'_>, replay: &work::Replay, live: &Session) -> Result<()> {
    const SHOWN: usize = 20;
    let writers = replay.writers(live);
    if writers.is_empty() {
        return Ok(());
    }
    let mut doc = Doc::of(
        Role::Warn,
        format!("{} may write:", plural(writers.len(), "call")),
    );
    let mut rest: BTreeMap<&str, usize> = BTreeMap::new();
    for call in writers.iter().take(SHOWN) {
        _ = doc.line(
            Role::Plain,
            format!("  {}", text::inline(&replay::title(&call.request))),
        );
    }
    for call in writers.iter().skip(SHOWN) {
        *rest.entry(call.request.subject()).or_default() += 1;
    }
    for (name, count) in rest {
        _ = doc.line(
            Role::Plain,
            format!("  {}, {count} more", text::inline(name)),
        );
    }
    cx.confirm_unless_yes(&doc, "Send them?", "pass --yes to send them")
        .await
}

fn conclude(cx: &Context<'_>, args: &Replay, replay: &work::Replay) -> Result<Exit> {
    // The project's paths serve many recordings, so only those of the command line must match here.
    for path in replay.comparer.unmatched().into_iter().filter(|path| {
        args.ignore
            .iter()
            .chain(&args.unordered)
            .any(|given| given == path)
    }) {
        cx.console
            .warn(format!("the path {path} matches nothing in any answer"));
    }
    let name = args.file.file_stem().unwrap_or_default().to_string_lossy();
    report::write_junit(args.junit.as_deref(), "mcploupe replay", || {
        replay::junit(&name, replay)
    })?;
    cx.console.report(replay)
}

impl report::Report for work::Replay {
    fn text(&self) -> Doc {
        let mut doc = Doc::default();
        replay::summary(&mut doc, self);
        doc
    }

    fn json(&self) -> serde_json::Value {
        replay::json(self)
    }

    fn exit(&self) -> Exit {
        if self.results.iter().all(|result| result.is_answered) {
            Exit::good_if(self.results.iter().all(Replayed::is_same))
        } else {
            Exit::NoAnswer
        }
    }
}
