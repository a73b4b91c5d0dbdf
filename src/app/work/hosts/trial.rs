//! Runs a real host once, with an empty home, against the stand-in model and an understudy of the server.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::extract::DefaultBodyLimit;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{StatusCode, Uri};

use super::script::Script;
use crate::app::serve::understudy::Part;
use crate::hosts::{Inherited, Launch, Stage};
use crate::llm::stand_in::Api;
use crate::transport::background::Background;
use crate::transport::{DEFAULT_MAX_MESSAGE, Program, serve};

/// A host that has asked the stand-in nothing by then may be talking to someone else.
const FIRST_REQUEST: Duration = Duration::from_secs(45);
const WHOLE_RUN: Duration = Duration::from_mins(3);

fn router(script: Arc<Mutex<Script>>) -> axum::Router {
    let answer = move |address: Uri, body: Bytes| async move {
        let (Some(api), Ok(request)) = (Api::at(address.path()), serde_json::from_slice(&body))
        else {
            return StatusCode::NOT_FOUND.into_response();
        };
        (
            [(CONTENT_TYPE, "text/event-stream")],
            script
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .answer(api, &request),
        )
            .into_response()
    };
    axum::Router::new()
        .fallback(answer)
        .layer(DefaultBodyLimit::max(DEFAULT_MAX_MESSAGE))
}

/// Hosts that are scripts need Node.js, and nothing else of the user's.
fn search_path() -> String {
    let node = which::which("node")
        .ok()
        .and_then(|node| Some(node.parent()?.to_owned()));
    let folders = node.into_iter().chain(["/usr/bin".into(), "/bin".into()]);
    std::env::join_paths(folders)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn program_in(home: &Path, program: &Path, launch: Launch) -> Result<Program> {
    for folder in ["work", "tmp"] {
        std::fs::create_dir(home.join(folder))?;
    }
    if let Some((name, text)) = launch.config {
        std::fs::create_dir_all(home.join(name).parent().unwrap_or(home))?;
        std::fs::write(home.join(name), text)?;
    }
    let places = [("HOME", ""), ("USERPROFILE", ""), ("TMPDIR", "tmp")]
        .map(|(name, folder)| (name, home.join(folder).display().to_string()));
    Ok(Program {
        command: std::iter::once(program.display().to_string())
            .chain(launch.arguments)
            .collect(),
        env: launch
            .env
            .into_iter()
            .chain(places)
            .chain([("PATH", search_path())])
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        inherited: Inherited::Nothing,
        cwd: Some(home.join("work")),
    })
}

/// Gives the script as the host has left it, and the host's last line of output.
pub(super) async fn run(
    program: &Path,
    launch: fn(&Stage<'_>) -> Launch,
    name: &str,
    part: &Part,
    script: Script,
) -> Result<(Script, String)> {
    let (home, listener) = (
        tempfile::Builder::new().prefix("mcploupe-").tempdir()?,
        serve::listen(0).await?,
    );
    let part_file = home.path().join("server.json");
    std::fs::write(&part_file, serde_json::to_vec(part)?)?;
    let command = [std::env::current_exe()?, "understudy".into(), part_file]
        .map(|word| word.display().to_string());
    let launch = launch(&Stage {
        url: &format!("http://{}", listener.local_addr()?),
        name,
        command: &command,
    });
    let (mut host, script) = (
        Background::start(&program_in(home.path(), program, launch)?)?,
        Arc::new(Mutex::new(script)),
    );
    let silence = async {
        tokio::time::sleep(FIRST_REQUEST).await;
        if script
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .was_asked()
        {
            tokio::time::sleep(WHOLE_RUN).await;
        }
    };
    let has_ended = tokio::select! {
        _ = host.wait() => true,
        () = silence => false,
        served = serve::http(listener, router(script.clone())) => return Err(anyhow!("the stand-in model stopped: {served:?}")),
    };
    let last_line = host
        .output()
        .into_iter()
        .rfind(|line| !line.trim().is_empty())
        .unwrap_or_default();
    host.stop().await;
    if !has_ended {
        bail!("it did not finish, and was ended");
    }
    let mut script = script.lock().ok().context("the stand-in model failed")?;
    Ok((
        std::mem::replace(&mut *script, Script::new("", Vec::new(), &[])),
        last_line,
    ))
}

pub(super) async fn version(program: &Path) -> Option<String> {
    let (home, launch) = (
        tempfile::tempdir().ok()?,
        Launch {
            arguments: vec!["--version".into()],
            env: Vec::new(),
            config: None,
        },
    );
    let mut asked = Background::start(&program_in(home.path(), program, launch).ok()?).ok()?;
    tokio::time::timeout(FIRST_REQUEST, asked.wait())
        .await
        .ok()?
        .ok()?;
    let said = asked.stdout(1 << 10)?;
    said.split_whitespace()
        .find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()))
        .map(str::to_owned)
}
