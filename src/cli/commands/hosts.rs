//! `hosts`: what each host's model gets of the server.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::Value;

use super::check;
use crate::app::locate::Target;
use crate::app::review;
use crate::app::serve::understudy::Part;
use crate::app::view::model_view;
use crate::app::work::hosts::{self as work, Showing};
use crate::audit::ReviewInput;
use crate::audit::hosts::Verdict;
use crate::audit::probing::Evidence;
use crate::cli::command::Run;
use crate::cli::reach::Reached;
use crate::cli::report::Report;
use crate::cli::shared::{Common, ServerArgs, Shared};
use crate::cli::{Context, Exit};
use crate::hosts::Host;
use crate::os::files;
use crate::render::{self, Doc};
use crate::schema::suggestion;

/// Show what each host's model gets of the tools
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe hosts find_tickets --host codex -- node server.js\n  mcploupe hosts --run --from session.jsonl -- node server.js"
)]
pub struct Hosts {
    /// Show only this tool. A URL or a file here names the server
    #[arg(value_name = "TOOL", num_args = 0..=2)]
    pub operands: Vec<String>,
    /// Run the copies of Claude Code, Codex and Gemini CLI on PATH, against a stand-in model and a mock of the server
    #[arg(long)]
    pub run: bool,
    /// Have the stand-in make this recording's calls, to show what comes back
    #[arg(long, value_name = "RECORDING", requires = "run")]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerArgs,
}

/// Serve what `hosts --run` has written for a host to meet
#[derive(Args)]
#[command(hide = true)]
pub struct Understudy {
    file: PathBuf,
}

impl Run for Understudy {
    async fn run(&self, _: &Context<'_>) -> Result<Exit> {
        serde_json::from_str::<Part>(&files::read_text(&self.file)?)?
            .play()
            .await?;
        Ok(Exit::Good)
    }
}

struct Shown<'a> {
    showings: Vec<Showing>,
    tool: Option<&'a str>,
}

impl Report for Shown<'_> {
    fn text(&self) -> Doc {
        render::hosts::report(&self.showings, self.tool)
    }

    fn json(&self) -> Value {
        render::hosts::json(&self.showings, self.tool)
    }

    fn exit(&self) -> Exit {
        let any = |holds: fn(&Showing) -> bool| self.showings.iter().any(holds);
        if any(|it| matches!(it.verdict.verdict, Verdict::Fails | Verdict::Loses(_))) {
            Exit::good_if(false)
        } else if any(|it| it.run.is_some() && it.verdict.verdict == Verdict::CannotTell) {
            Exit::NoAnswer
        } else {
            Exit::Good
        }
    }
}

impl Hosts {
    /// The tool and the target.
    fn operands(&self) -> (Option<&str>, Option<&str>) {
        match self.operands.as_slice() {
            [tool, target] => (Some(tool), Some(target)),
            [only] if !self.server.is_given() && Target::resolve(only).is_ok() => {
                (None, Some(only))
            }
            operands => (
                operands.first().map(String::as_str),
                self.server.server.as_deref(),
            ),
        }
    }
}

impl Run for Hosts {
    const ALSO_USES: &[Shared] = &[Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        let ((tool, target), mut reviewer) = (self.operands(), review::reviewer()?);
        let recording = self
            .from
            .as_ref()
            .map(|file| Target::Recording(file.clone()).stored_session())
            .transpose()?
            .flatten();
        let reached = cx.reach(target, &self.server.words)?;
        let server = reached.server().cloned();
        let session = match reached {
            Reached::Stored(session) => *session,
            Reached::Live(server) => check::survey(cx, *server).await?,
        };
        let view = model_view(&session, server.as_ref());
        if let Some(tool) = tool.filter(|tool| view.listed.iter().all(|entry| entry.key != *tool)) {
            bail!(
                "no tool is named {tool}; {}",
                suggestion(
                    tool,
                    &view
                        .listed
                        .iter()
                        .map(|entry| entry.key.as_str())
                        .collect::<Vec<_>>()
                )
            );
        }
        (reviewer.config, reviewer.host) = (
            (Some(view.name.clone()), view.filter.clone()),
            cx.named_host(),
        );
        reviewer.review(&ReviewInput {
            session: &session,
            evidence: &Evidence::default(),
            is_one_build: true,
            first_connection: 0,
        });
        let verdicts = std::mem::take(&mut reviewer.verdicts);
        let mut showings: Vec<Showing> = reviewer
            .receive(&session)
            .iter()
            .zip(verdicts)
            .map(|(reception, verdict)| Showing::modelled(reception, verdict))
            .collect();
        if self.run {
            let program = |showing: &Showing| {
                work::program(showing.verdict.host)
                    .filter(|_| showing.verdict.host != Host::OpenCode || cx.named_host().is_some())
            };
            let programs: Vec<String> = showings
                .iter()
                .filter_map(program)
                .map(|path| path.display().to_string())
                .collect();
            ensure!(
                !programs.is_empty(),
                "--run needs claude, codex or gemini on PATH, or opencode with --host"
            );
            cx.console.note(format!(
                "starting {}, each with an empty home, a stand-in model and a mock of the server",
                programs.join(", ")
            ));
            let part = Part::of(&session, &view, recording.as_ref(), &cx.setup.secrets);
            let each = showings
                .into_iter()
                .map(async |showing| match program(&showing) {
                    Some(program) => work::run(&program, &view, &part, showing).await,
                    None => showing,
                });
            showings = cx
                .stoppable(async { Ok(futures::future::join_all(each).await) })
                .await?;
        }
        cx.console.report(&Shown { showings, tool })
    }
}
