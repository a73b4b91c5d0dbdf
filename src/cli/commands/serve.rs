//! `mock`, `proxy` and `demo --serve`: the commands that are themselves a server.

use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result};

use crate::app::engine::sink::EventSink;
use crate::app::locate;
use crate::app::locate::server::Server;
use crate::app::serve::mock;
use crate::app::serve::mock_server;
use crate::app::serve::proxy;
use crate::app::serve::traffic::TrafficRecorder;
use crate::cli::args::{Demo, Mock, Subject};
use crate::cli::{Context, Exit};
use crate::event::{Cause, Peer, Transport};
use crate::os::files;
use crate::protocol::Era;
use crate::transport::serve;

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

pub(crate) async fn demo(cx: &Context<'_>, args: &Demo) -> Result<Exit> {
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

pub(crate) async fn mock(cx: &Context<'_>, args: &Mock) -> Result<Exit> {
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

pub(crate) async fn proxy(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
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
