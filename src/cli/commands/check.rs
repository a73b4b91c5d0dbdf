//! `check`: reviews a live server, a stored session, or every configured server.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::app::engine::Writes;
use crate::app::locate::Target;
use crate::app::locate::server::Server;
use crate::app::review;
use crate::app::work::probe::{self, Plan};
use crate::audit::hosts::HostVerdict;
use crate::audit::{Finding, ReviewInput};
use crate::cli::output::Format;
use crate::cli::reach::{self, Reached};
use crate::cli::runner::Runner;
use crate::cli::{Context, Exit};
use crate::client::Options;

use crate::app::command_line;
use crate::app::work::lifecycle;
use crate::audit::Severity;
use crate::audit::probing::Evidence;
use crate::cli::command::Run;
use crate::cli::report::Report;
use crate::cli::shared::{Common, Shared, Subject};
use crate::os::desktop;
use crate::protocol::{FaultKind, ListKind};
use crate::render::{Doc, Role, findings};
use crate::session::catalog::Entries;

/// Review a server's design and protocol as a model would meet it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe check --probe -- node server.js\n  mcploupe check --sarif sessions/smoke.jsonl > check.sarif"
)]
pub struct Check {
    /// Call the read-only tools with valid input and a model's mistakes, and try what hosts do
    #[arg(long)]
    pub probe: bool,
    /// Probe these tools too, although they may write
    #[arg(long, value_name = "GLOB", requires = "probe", conflicts_with = "all")]
    pub allow: Vec<globset::Glob>,
    /// Start the probes from the arguments of the good calls in this recording
    #[arg(
        long,
        value_name = "RECORDING",
        requires = "probe",
        conflicts_with = "all"
    )]
    pub from: Option<PathBuf>,
    /// How many calls the probes may send
    #[arg(long, value_name = "N", requires = "probe", default_value_t = probe::DEFAULT_CALLS)]
    pub max_calls: usize,
    /// Exit 1 for a finding of this severity or worse [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = Severity::ALL.map(Severity::name))]
    pub fail_on: Option<String>,
    /// Review every configured server, after asking, and how they go together
    #[arg(long, conflicts_with_all = ["target", "server", "words"])]
    pub all: bool,
    /// Write SARIF 2.1.0
    #[arg(long, conflicts_with = "json")]
    pub sarif: bool,
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Check {
    const ALSO_USES: &[Shared] = &[Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    fn format(&self) -> Option<Format> {
        self.sarif.then_some(Format::Sarif)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, self).await
    }
}

const URI_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Default)]
struct Reviewed {
    hosts: Vec<HostVerdict>,
    findings: Vec<Finding>,
    tools: Entries,
    skipped: Vec<String>,
    reach: Option<probe::Reach>,
}

struct Review<'a> {
    args: &'a Check,
    reviewed: Reviewed,
    fails_on: Severity,
    /// The servers that could not be reviewed.
    failed: Vec<Value>,
}

impl Report for Review<'_> {
    fn text(&self) -> Doc {
        let mut doc = findings::report(&self.reviewed.hosts, &self.reviewed.findings);
        if let Some(reach) = &self.reviewed.reach {
            doc.line(
                if reach.worked < reach.tools {
                    Role::Warn
                } else {
                    Role::Dim
                },
                findings::reach(reach),
            );
        }
        doc
    }

    fn json(&self) -> Value {
        json!({
            "hosts": findings::verdicts_json(&self.reviewed.hosts),
            "findings": findings::json(&self.reviewed.findings),
            "skipped": self.reviewed.skipped,
            "reach": self.reviewed.reach.as_ref().map(|it| json!({ "tools": it.tools, "probed": it.probed, "worked": it.worked })),
            "failed": self.failed,
        })
    }

    fn sarif(&self) -> Value {
        findings::sarif(&self.reviewed.findings, &file_for_sarif(self.args))
    }

    fn exit(&self) -> Exit {
        let is_good = self
            .reviewed
            .findings
            .iter()
            .all(|finding| finding.rule.severity > self.fails_on);
        if is_good && !self.failed.is_empty() {
            Exit::NoAnswer
        } else {
            Exit::good_if(is_good)
        }
    }
}

async fn run(cx: &Context<'_>, args: &Check) -> Result<Exit> {
    let mut reviewer = review::reviewer()?;
    reviewer.host = cx.named_host();
    let fails_on = review::failing_severity(args.fail_on.as_deref())?;
    let (mut reviewed, mut failed) = (Reviewed::default(), Vec::new());
    if args.all {
        let mut servers = Vec::new();
        for entry in cx
            .all_servers()
            .await?
            .into_iter()
            .take_while(|_| cx.stop.code().is_none())
        {
            match async { live(cx, args, cx.configured(&entry)?).await }.await {
                Ok(Reviewed {
                    findings,
                    tools,
                    skipped,
                    ..
                }) => {
                    reviewed
                        .findings
                        .extend(findings.into_iter().map(|it| Finding {
                            subject: format!("{}/{}", entry.name, it.subject),
                            ..it
                        }));
                    reviewed.skipped.extend(skipped);
                    servers.push((entry.name, tools));
                }
                Err(error) => failed.push(cx.skip(&entry.name, &error)),
            }
        }
        reviewed.findings = reviewer.review_together(&servers, reviewed.findings);
    } else {
        match cx.reach(args.subject.named(), &args.subject.server.words)? {
            Reached::Live(server) => reviewed = live(cx, args, *server).await?,
            Reached::Stored(_) if args.probe => {
                bail!("--probe calls tools, so it needs a live server")
            }
            Reached::Stored(session) => {
                reviewed.findings = reviewer.review(&ReviewInput {
                    session: &session,
                    evidence: &Evidence::default(),
                    is_one_build: false,
                    first_connection: 0,
                });
                reviewed.hosts = std::mem::take(&mut reviewer.verdicts);
            }
        }
    }
    if let Some(host) = cx.named_host() {
        reviewed.findings.retain(|finding| finding.concerns(host));
    }
    for finding in &mut reviewed.findings {
        finding.mask(&cx.setup.secrets);
    }
    cx.console.report(&Review {
        args,
        reviewed,
        fails_on,
        failed,
    })
}

/// Asks before the commands of the project's tests are run. Without a yes, those tests only lend their values.
async fn plan(cx: &Context<'_>, args: &Check, server: Server) -> Result<Plan> {
    let recording = args
        .from
        .as_ref()
        .map(|file| Target::Recording(file.clone()).stored_session())
        .transpose()?
        .flatten();
    let mut plan = Plan::new(server, &cx.setup, recording.as_ref())?;
    plan.budget = args.max_calls;
    let commands = plan.commands();
    if !commands.is_empty() {
        let mut doc = Doc::of(Role::Plain, "The project's tests run:");
        for command in &commands {
            doc.line(Role::Key, format!("  {command}"));
        }
        plan.runs_commands = cx
            .confirm_unless_yes(&doc, "Run them for the probes?", "")
            .await
            .is_ok();
        if !plan.runs_commands {
            let how = if desktop::can_ask() {
                ""
            } else {
                "; --yes runs them"
            };
            cx.console
                .note(format!("those tests only lend their values{how}"));
        }
    }
    Ok(plan)
}

fn tell_limits(cx: &Context<'_>, reach: &probe::Reach) {
    reach.notes.iter().for_each(|note| cx.console.warn(note));
    if !reach.skipped.is_empty() {
        let names = crate::protocol::text::excerpt(&reach.skipped.join(", "), 300);
        cx.console.note(format!(
            "skipped, as they may write: {names}\nwith test data, add --allow '*' to probe them too"
        ));
    }
}

/// The words of this command, and those that name its server.
fn words(cx: &Context<'_>, args: &Check, server: &Server) -> [Vec<String>; 2] {
    let mut check = vec!["check".to_owned()];
    check.extend(args.probe.then(|| "--probe".into()));
    check.extend(args.allow.iter().map(|glob| format!("--allow={glob}")));
    check.extend(
        args.from
            .iter()
            .map(|file| format!("--from={}", file.display())),
    );
    let is_project =
        args.subject.named().is_none() && args.subject.server.words.is_empty() && !args.all;
    let given = || crate::app::locate::server::ServerSpec {
        env: cx.setup.overrides.env.clone(),
        headers: cx.setup.overrides.headers.clone(),
        ..Default::default()
    };
    let target = server.source.as_ref().map(|_| server.identity());
    let spec = if is_project {
        given()
    } else {
        server.spec.clone()
    };
    [
        check,
        command_line::server_words(&spec, target, &cx.setup.shaping_flags, &cx.setup.secrets),
    ]
}

fn start<'a>(cx: &'a Context<'_>, server: Server) -> Result<Runner<'a>> {
    let options = Options {
        lists: ListKind::ALL.into(),
        is_live: true,
        ..cx.setup.options.clone()
    };
    let mut runner = Runner::start(cx, server, options, cx.setup.sink()?);
    runner.warns_of_faults = false;
    Ok(runner)
}

/// A session with the server's listings in each era that it speaks, for hosts to be judged on.
pub(super) async fn survey(cx: &Context<'_>, server: Server) -> Result<crate::session::Session> {
    let mut runner = start(cx, server)?;
    let list = async |runner: &mut Runner<'_>| {
        reach::answered(runner.session(), ListKind::Tools)?;
        let server = runner.engine.handle();
        let in_both_eras = async {
            if lifecycle::has_other_era(&server).await {
                let _ = lifecycle::speak_legacy(&server).await;
                lifecycle::speak_newest(&server).await?;
            }
            anyhow::Ok(())
        };
        runner.drive(in_both_eras).await?;
        read_extensions(runner).await?;
        relist(runner).await
    };
    runner.run(list).await?;
    Ok(runner.session().clone())
}

async fn live(cx: &Context<'_>, args: &Check, server: Server) -> Result<Reviewed> {
    let [check, server_words] = words(cx, args, &server);
    let plan = if args.probe {
        Some(plan(cx, args, server.clone()).await?)
    } else {
        None
    };
    let server = plan.as_ref().map_or(server, |plan| plan.run.server.clone());
    let mut runner = start(cx, server)?;
    let examine = async |runner: &mut Runner<'_>| {
        reach::answered(runner.session(), ListKind::Tools)?;
        let (server, mut evidence, mut reached) =
            (runner.engine.handle(), Evidence::default(), None);
        let writes = Writes::to(&args.allow, runner.session()).map_err(|why| anyhow!(why))?;
        let has_other_era = runner
            .drive(async { anyhow::Ok(lifecycle::has_other_era(&server).await) })
            .await?;
        if has_other_era && plan.is_none() {
            evidence.lapses = runner.drive(lifecycle::try_both_eras(&server)).await?;
        } else if runner
            .session()
            .connection()
            .is_some_and(crate::session::Connection::is_modern)
        {
            // A second connection shows a list that varies.
            runner.drive(server.restart()).await?;
        }
        read_extensions(runner).await?;
        relist(runner).await?;
        if let Some(mut plan) = plan {
            (plan.writes, runner.hides_progress) = (writes, true);
            let mut progress = |reach: &probe::Reach| {
                if crate::cli::output::wants_progress() {
                    cx.console.progress(&findings::reach(reach));
                }
            };
            let probed = runner
                .drive(async { anyhow::Ok(probe::run(&plan, &server, &mut progress).await) })
                .await?;
            tell_limits(cx, &probed.1);
            (evidence, reached) = (probed.0, Some(probed.1));
        } else if !has_other_era {
            evidence.lapses.extend(
                runner
                    .drive(async { anyhow::Ok(lifecycle::outlives_input(&server).await) })
                    .await?,
            );
        }
        Ok((evidence, reached))
    };
    let (evidence, reach) = runner.run(examine).await?;
    let (session, mut reviewer) = (runner.session(), review::reviewer()?);
    let view = runner.model_view();
    (reviewer.config, reviewer.host) = ((Some(view.name), view.filter), cx.named_host());
    let mut findings = reviewer.review(&ReviewInput {
        session,
        evidence: &evidence,
        is_one_build: true,
        first_connection: 0,
    });
    for finding in &mut findings {
        finding.repeat = Some(command_line::repeat(
            finding,
            session,
            &check,
            &server_words,
            &cx.setup.secrets,
        ));
    }
    let (tools, skipped) = (
        session.listing(ListKind::Tools).entries.clone(),
        reach
            .iter()
            .flat_map(|reach| reach.skipped.clone())
            .collect(),
    );
    Ok(Reviewed {
        hosts: reviewer.verdicts,
        findings,
        tools,
        skipped,
        reach,
    })
}

/// A second listing shows an unstable order, a silent change, and lists that are served but not declared.
async fn relist(runner: &mut Runner<'_>) -> Result<()> {
    let ignores_unknown = runner.session().faults.iter().any(|it| {
        matches!(
            it.fault.kind,
            FaultKind::IgnoredDiscover | FaultKind::ExitedOnDiscover
        )
    });
    let mut kinds = ListKind::ALL.to_vec();
    kinds.retain(|kind| !ignores_unknown || runner.session().listing(*kind).is_settled());
    let server = runner.engine.handle();
    // The review tells of a server that is gone.
    runner
        .drive(async {
            let _ = server.refresh(&kinds).await;
            anyhow::Ok(())
        })
        .await
}

/// Reads what the listings only point to: the pages of apps, and the files of skills.
async fn read_extensions(runner: &mut Runner<'_>) -> Result<()> {
    let session = runner.session();
    let pages = session
        .listing(ListKind::Tools)
        .entries
        .iter()
        .filter_map(|tool| tool.app_page());
    let files = session
        .listing(ListKind::Skills)
        .entries
        .iter()
        .flat_map(|skill| skill.skill_files());
    let addresses = pages
        .filter(|uri| uri.starts_with("ui://"))
        .chain(files)
        .map(str::to_owned)
        .collect();
    runner.read_all(addresses).await
}

/// Code scanning shows a result only on a file of the repository. This is the one that best stands for the server.
fn file_for_sarif(args: &Check) -> String {
    const USUAL: [&str; 7] = [
        "mcploupe.toml",
        "package.json",
        "pyproject.toml",
        "Cargo.toml",
        "go.mod",
        ".mcp.json",
        "README.md",
    ];
    let here = std::env::current_dir()
        .and_then(std::fs::canonicalize)
        .unwrap_or_default();
    let root = here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here);
    let named = args
        .subject
        .named()
        .into_iter()
        .chain(args.subject.server.words.iter().rev().map(String::as_str))
        .map(PathBuf::from);
    let usual = USUAL
        .iter()
        .flat_map(|name| [here.join(name), root.join(name)]);
    let any = std::fs::read_dir(root)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files = named
        .chain(usual)
        .chain(any)
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.is_file());
    let file = files
        .find_map(|path| Some(path.strip_prefix(root).ok()?.to_owned()))
        .unwrap_or_else(|| USUAL[0].into());
    let parts = file
        .iter()
        .map(|part| utf8_percent_encode(&part.to_string_lossy(), URI_SEGMENT).to_string());
    parts.collect::<Vec<_>>().join("/")
}
