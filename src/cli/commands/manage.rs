//! `sessions`, `servers`, `login` and `logout`: what is kept on this machine.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};

use crate::app::locate::server::{self, Server};
use crate::cli::command::Run;
use crate::cli::output::Format;
use crate::cli::reach;
use crate::cli::runner::Runner;
use crate::cli::shared::{Common, Output, Shared, Subject};
use crate::cli::{Context, Exit};
use crate::config::hosts;
use crate::event::Cause;
use crate::os::{clock, files};
use crate::protocol::{ListKind, Request};
use crate::recording::store;
use crate::render::doc::Flow;
use crate::render::{Doc, Role, text};
use crate::session::Outcome;
use crate::transport::Endpoint;
use crate::transport::login::Login;

/// List recordings
#[derive(Args)]
pub struct Sessions {
    #[command(flatten)]
    pub output: Output,
}

impl Run for Sessions {
    fn output(&self) -> Option<&Output> {
        Some(&self.output)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        sessions(cx)
    }
}

/// List the servers in hosts' configs; none is started
#[derive(Args)]
pub struct Servers {
    #[command(flatten)]
    pub output: Output,
}

impl Run for Servers {
    fn output(&self) -> Option<&Output> {
        Some(&self.output)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        servers(cx)
    }
}

/// Log in to a server with OAuth, and keep the login
#[derive(Args)]
pub struct LogIn {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for LogIn {
    const IGNORES: &[Shared] = &[Shared::Process, Shared::Watch, Shared::Answer];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        login(cx, &self.subject).await
    }
}

/// Forget a server's login
#[derive(Args)]
pub struct LogOut {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for LogOut {
    const IGNORES: &[Shared] = &[
        Shared::Process,
        Shared::Watch,
        Shared::Answer,
        Shared::Http,
        Shared::Protocol,
        Shared::Limits,
        Shared::Recording,
        Shared::Yes,
    ];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        logout(cx, &self.subject)
    }
}

fn sessions(cx: &Context<'_>) -> Result<Exit> {
    let stored = store::list();
    if cx.console.format == Format::Json {
        let each = |it: &store::Stored| json!({ "path": it.path.display().to_string(), "modified": it.modified.timestamp(), "bytes": it.bytes, "saved": it.is_saved, "server": it.server });
        cx.console
            .print_json(&json!({ "sessions": stored.iter().map(each).collect::<Value>() }))?;
        return Ok(Exit::Good);
    }
    let mut doc = Doc::default();
    for it in &stored {
        doc.flow(Flow::Cut)
            .put(Role::Plain, clock::local(it.modified, "%Y-%m-%d %H:%M"))
            .put(
                Role::Dim,
                format!(" {:>9}  ", text::size(it.bytes as usize)),
            );
        doc.put(Role::Good, if it.is_saved { "saved  " } else { "" })
            .line(Role::Plain, text::inline(&it.server));
        doc.line(Role::Key, format!("  {}", files::short(&it.path)));
    }
    if stored.is_empty() {
        cx.console
            .note("There are no recordings yet. The dashboard makes one of every session.");
    }
    cx.console.print(&doc)?;
    Ok(Exit::Good)
}

fn servers(cx: &Context<'_>) -> Result<Exit> {
    let found = hosts::discover();
    for problem in &found.problems {
        cx.console.warn(problem.to_string());
    }
    let (mut doc, mut listed) = (Doc::default(), Vec::new());
    for entry in &found.servers {
        let preview = server::preview(entry, &cx.setup.secrets).map_err(|error| error.to_string());
        let (file, host) = (files::short(&entry.file), entry.dialect.title());
        doc.put(Role::Key, text::inline(&entry.name)).put(
            Role::Warn,
            if entry.is_disabled() {
                "  disabled"
            } else {
                ""
            },
        );
        doc.line(Role::Dim, format!("  {host}, {file}, line {}", entry.line))
            .put(Role::Plain, "  ");
        match &preview {
            Ok(shown) => doc.line(Role::Plain, text::inline(shown)),
            Err(error) => doc.line(Role::Bad, format!("✗ {error}")),
        };
        let (runs, error) = (preview.as_ref().ok(), preview.as_ref().err());
        listed.push(json!({ "name": entry.name, "host": host, "file": entry.file.display().to_string(), "line": entry.line, "disabled": entry.is_disabled(), "runs": runs, "error": error }));
    }
    if listed.is_empty() {
        cx.console
            .note("No host's config names a server, here or in your home folder.");
    }
    if cx.console.format == Format::Json {
        cx.console.print_json(&json!({ "servers": listed }))?;
    } else {
        cx.console.print(&doc)?;
    }
    Ok(Exit::Good)
}

fn address_of(server: &Server) -> Result<url::Url> {
    match &server.endpoint {
        Endpoint::Remote(remote) => Ok(remote.url.clone()),
        Endpoint::Process(_) => bail!("only a server with a URL has a login"),
    }
}

async fn login(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
    let mut server = cx.live(subject.named(), &subject.server.words)?;
    let address = address_of(&server)?;
    let token = || {
        Login::load(&address)
            .ok()
            .flatten()
            .map(|login| login.access_token)
    };
    let before = token();
    // Most servers guard everything, and some only their calls. The rest guard some tools, and only name their provider.
    for is_forced in [false, true] {
        if let Some(login) = server.endpoint.login() {
            (login.is_interactive, login.is_fresh, login.is_forced) = (true, true, is_forced);
        }
        let mut runner = cx.runner(server.clone(), &[ListKind::Tools])?;
        runner.opens_login = true;
        let has_logged_in = async |runner: &mut Runner<'_>| {
            reach::answered(runner.session(), ListKind::Tools)?;
            if !runner.has_logged_in && token() == before && !is_forced {
                let call = runner
                    .call(Request::tool("mcploupe_login_no_such_tool", json!({})))
                    .await?;
                if let Some(Outcome::NoAnswer(failure)) = call.outcome()
                    && failure.cause == Cause::Unauthorized
                {
                    return Err(failure.clone().into());
                }
            }
            Ok(runner.has_logged_in || token() != before)
        };
        if runner.run(has_logged_in).await?
            && let Some(Login { issuer, .. }) = Login::load(&address)?
        {
            return conclude(
                cx,
                &format!("Logged in to {address} through {issuer}."),
                &json!({ "logged_in": true, "issuer": issuer }),
            );
        }
    }
    conclude(
        cx,
        &format!("{address} asked for no login."),
        &json!({ "logged_in": false, "issuer": null }),
    )
}

fn logout(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
    let address = address_of(&cx.live(subject.named(), &subject.server.words)?)?;
    let was_stored = Login::forget(&address)?;
    let said = if was_stored {
        format!("Forgot the login for {address}.")
    } else {
        format!("No login for {address} was stored.")
    };
    conclude(cx, &said, &json!({ "forgotten": was_stored }))
}

fn conclude(cx: &Context<'_>, said: &str, document: &Value) -> Result<Exit> {
    if cx.console.format == Format::Json {
        cx.console.print_json(document)?;
    } else {
        cx.console.note(said);
    }
    Ok(Exit::Good)
}
