//! `mock`, `proxy` and `demo --serve`: the commands that are themselves a server.

use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result};
use clap::Args;

use super::dashboard;
use crate::app::engine::sink::EventSink;
use crate::app::locate;
use crate::app::locate::server::Server;
use crate::app::serve::mock;
use crate::app::serve::mock_server;
use crate::app::serve::proxy;
use crate::app::serve::traffic::TrafficRecorder;
use crate::cli::command::Run;
use crate::cli::command::Watching;
use crate::cli::shared::{Common, Output, Shared, Subject};
use crate::cli::{Context, Exit};
use crate::event::{Cause, Peer, Transport};
use crate::os::files;
use crate::protocol::Era;
use crate::transport::serve;
use crate::tui::Start;
use anyhow::ensure;
use std::path::PathBuf;

/// The dashboard on a built-in ticket server
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mcploupe demo --without tasks\n  mcploupe check --probe -- mcploupe demo --serve --mirror"
)]
pub struct Demo {
    /// The same backend done badly, as 34 endpoint-shaped tools
    #[arg(long)]
    pub mirror: bool,
    /// Run the server alone, on stdio
    #[arg(long)]
    pub serve: bool,
    /// Serve on this loopback port instead; 0 picks one
    #[arg(long, value_name = "PORT", requires = "serve")]
    pub http: Option<u16>,
    #[command(flatten)]
    pub common: Common,
}

impl Demo {
    pub fn server(&self) -> mcploupe_demo::Demo {
        if self.mirror {
            mcploupe_demo::Demo::Mirror
        } else {
            mcploupe_demo::Demo::Tickets
        }
    }
}

impl Run for Demo {
    const ALSO_USES: &[Shared] = &[
        Shared::Tokens,
        Shared::Host,
        Shared::Model,
        Shared::NoRecord,
    ];
    const IGNORES: &[Shared] = &[Shared::Json, Shared::Answer];

    fn common(&self) -> Option<&Common> {
        Some(&self.common)
    }

    /// A bare server reads no settings, so that a mistake in them cannot stop it.
    fn output(&self) -> Option<&Output> {
        Some(&self.common.output).filter(|_| !self.serve || self.common.record.is_some())
    }

    const WATCHING: Watching = Watching::Own;

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        if self.serve {
            demo(cx, self).await
        } else {
            dashboard::show(cx, Start::Demo(self.server())).await
        }
    }
}

/// Answer as a recorded server did
#[derive(Args)]
#[command(after_help = "Example:\n  mcploupe mock sessions/smoke.jsonl --http 8000")]
pub struct Mock {
    /// The recording
    pub file: PathBuf,
    /// Serve on this loopback port instead of stdio; 0 picks one
    #[arg(long, value_name = "PORT")]
    pub http: Option<u16>,
    /// Speak only one era
    #[arg(long, value_name = "ERA", value_parser = ["auto", "legacy", "modern"], default_value = "auto")]
    pub protocol: String,
    /// Add what the client sends, and the answers, to a recording
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

impl Run for Mock {
    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        mock(cx, self).await
    }
}

/// Stand between a host and a server, passing bytes unchanged and recording
#[derive(Args)]
#[command(
    after_help = "Example, as the command in a host's config:\n  mcploupe proxy --record /tmp/host.jsonl -- node server.js"
)]
pub struct Proxy {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Proxy {
    const ALSO_USES: &[Shared] = &[Shared::NoRecord];
    // The host behind a proxy decides what is said.
    const IGNORES: &[Shared] = &[
        Shared::Json,
        Shared::Watch,
        Shared::Answer,
        Shared::Protocol,
    ];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    const WATCHING: Watching = Watching::Own;

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        ensure!(
            cx.setup.watched.is_empty(),
            "the proxy cannot restart a server under its host, so it takes no --watch"
        );
        proxy(cx, &self.subject).await
    }
}

/// Prints the address, and serves until stopped.
async fn over_http(cx: &Context<'_>, port: u16, router: axum::Router) -> Result<()> {
    let listener = serve::listen(port)
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let address = listener.local_addr()?;
    cx.console
        .write(|out| writeln!(out, "http://{address}/mcp"))?;
    Ok(serve::http(listener, router).await?)
}

async fn until_stopped(
    cx: &Context<'_>,
    serving: impl Future<Output = Result<()>>,
) -> Result<Exit> {
    tokio::select! {
        served = serving => served.map(|()| Exit::Good),
        () = cx.stop.wait() => Ok(Exit::Good),
    }
}

/// Serves until stopped, recording into `file` if there is one.
async fn recorded(
    cx: &Context<'_>,
    peer: Peer,
    file: Option<&Path>,
    serving: impl AsyncFnOnce(&TrafficRecorder) -> Result<()>,
) -> Result<Exit> {
    let secrets = &cx.setup.secrets;
    cx.setup.overrides.teach(secrets);
    let traffic = TrafficRecorder::new(peer, EventSink::requested(file, secrets)?, secrets.clone());
    let served = until_stopped(cx, serving(&traffic)).await;
    if let Some(trouble) = traffic.finish() {
        cx.console.warn(trouble);
        cx.is_recording_lost.set(true);
    }
    served
}

async fn demo(cx: &Context<'_>, args: &Demo) -> Result<Exit> {
    match args.http {
        Some(port) => {
            let peer = Peer {
                transport: Transport::Http,
                ..cx.setup.demo(args.server())?.endpoint.peer()
            };
            let serving = async |traffic: &TrafficRecorder| {
                over_http(
                    cx,
                    port,
                    traffic.watching(mcploupe_demo::router(args.server())),
                )
                .await
            };
            recorded(cx, peer, cx.setup.record.as_deref(), serving).await
        }
        None if cx.setup.record.is_some() => stand_before(cx, cx.setup.demo(args.server())?).await,
        None => until_stopped(cx, mcploupe_demo::serve_stdio(args.server())).await,
    }
}

async fn mock(cx: &Context<'_>, args: &Mock) -> Result<Exit> {
    let era = [("legacy", Era::Legacy), ("modern", Era::Modern)]
        .into_iter()
        .find(|(name, _)| *name == args.protocol);
    let mock = mock::Mock::new(
        locate::Recording::read(&args.file)?.session,
        era.map(|(_, era)| era),
    );
    let peer = Peer {
        transport: if args.http.is_some() {
            Transport::Http
        } else {
            Transport::Stdio
        },
        command: vec![
            "mcploupe".into(),
            "mock".into(),
            args.file.display().to_string(),
        ],
        url: None,
    };
    let serving = async |traffic: &TrafficRecorder| match args.http {
        Some(port) => over_http(cx, port, traffic.watching(mock_server::router(mock))).await,
        None => mock_server::serve_stdio(mock, traffic).await,
    };
    recorded(cx, peer, args.record.as_deref(), serving).await
}

async fn proxy(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
    stand_before(cx, cx.live(subject.named(), &subject.server.words)?).await
}

async fn stand_before(cx: &Context<'_>, mut server: Server) -> Result<Exit> {
    if let Some(login) = server.endpoint.login() {
        login.is_interactive = false;
    }
    let mut sink = cx.setup.recording_sink()?;
    if let Some(recorder) = sink.recorder.as_ref().filter(|_| cx.setup.record.is_none()) {
        cx.console.note(format!(
            "mcploupe: recording to {}",
            files::short(&recorder.path)
        ));
    }
    let end = proxy::run(
        &server.endpoint,
        &cx.setup.options,
        &mut sink,
        cx.setup.secrets.clone(),
        &cx.stop,
    )
    .await;
    sink.finish();
    if let Some(trouble) = sink.take_trouble() {
        cx.console.warn(trouble);
    }
    cx.is_recording_lost.set(sink.has_failed());
    if end.cause == Cause::Quit {
        Ok(Exit::Good)
    } else {
        Err(end.into())
    }
}
