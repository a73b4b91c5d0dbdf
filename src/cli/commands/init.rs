//! `init`: writes a project file for a server, a first test of its listing, and the skill for coding agents.

use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::{Map, Value, json};

use crate::app::locate::server::Server;
use crate::app::suite::files::{self as suites, tests_in};
use crate::app::work::test::{self as work, Mode, TestResult};
use crate::cli::command::Run;
use crate::cli::command::Watching;
use crate::cli::output::Format;
use crate::cli::shared::{Common, Subject};
use crate::cli::{Context, Exit};
use crate::config::project::{self, FILE};
use crate::config::trust;
use crate::event::{Cause, Failure};
use crate::os::files;
use crate::protocol::ListKind;
use crate::render::{Doc, Role};
use crate::suite::template::variables_in_text;
use crate::suite::write::{toml, with_variables};

/// Write mcploupe.toml for a server, and a first test
#[derive(Args)]
#[command(after_help = "Examples:\n  mcploupe init -- uv run server.py\n  mcploupe init --skill")]
pub struct Init {
    /// Write a skill that teaches coding agents to use mcploupe. It needs no server
    #[arg(long)]
    pub skill: bool,
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Init {
    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    const WATCHING: Watching = Watching::Own;

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        let has_server = self.subject.named().is_some() || self.subject.server.is_given();
        let (mut written, mut next) = (Vec::new(), "Commit it, and a coding agent will find it.");
        if has_server || !self.skill {
            written = write_project(cx, &self.subject).await?;
            next = "`mcploupe` opens the dashboard on it, and `mcploupe test` runs the tests.";
        }
        if self.skill {
            written.extend(write_skill(cx)?);
        }
        if cx.console.format == Format::Json {
            cx.console.print_json(&json!({ "written": written }))?;
        } else if !written.is_empty() {
            let mut doc = Doc::of(Role::Good, format!("wrote {}", written.join(", ")));
            cx.console.print(doc.line(Role::Plain, next))?;
        }
        Ok(Exit::Good)
    }
}

const SKILL: &str = include_str!("../../../skills/mcploupe/SKILL.md");
/// Claude Code has a folder of its own, and the other agents share one.
const SKILL_FILES: [&str; 2] = [
    ".agents/skills/mcploupe/SKILL.md",
    ".claude/skills/mcploupe/SKILL.md",
];

const FIRST_TEST: &str =
    "[[test]]\nname = \"the tools are as they were\"\nlist = \"tools\"\nsnapshot = true\n";

const SETTINGS: &str = r#"
# [test]
# setup = ["python", "seed.py"]  # runs before each fresh server; MCPLOUPE_TMP names an empty folder for both
# fresh = "file"                 # a new server for each "test", "file" or "run"; "run" is the fastest
# jobs = 4                       # files at once

# [callers.maria]                # for `as = "maria"` in a test, and for --as
# env = { APP_USER = "maria" }   # or headers, for a server at a url
"#;

/// The flags that change how the server is reached, and that the project file has no key for.
fn unkept_flags(cx: &Context<'_>, server: &Server) -> Vec<String> {
    let flags = cx.flags;
    let is_named = server.source.is_some();
    let others = [
        ("--timeout", flags.timeout.is_some()),
        ("--connect-timeout", flags.connect_timeout.is_some()),
        ("--max-time", flags.max_time.is_some()),
        ("--max-message", flags.max_message.is_some()),
        ("--log-level", flags.log_level.is_some()),
        ("--secret", !flags.secret.is_empty()),
        ("--client-id", flags.client_id.is_some()),
        ("-e", is_named && !flags.env.is_empty()),
        ("--env-file", is_named && !flags.env_file.is_empty()),
        (
            "-H",
            server.url().is_none_or(|_| is_named) && !flags.header.is_empty(),
        ),
        ("--cwd", is_named && flags.cwd.is_some()),
    ];
    let shaping = cx
        .setup
        .shaping_flags
        .iter()
        .filter_map(|flag| flag.split('=').next());
    let others = others
        .into_iter()
        .filter(|(_, is_given)| *is_given)
        .map(|(flag, _)| flag);
    let mut unkept: Vec<String> = shaping.chain(others).map(str::to_owned).collect();
    unkept.dedup();
    unkept
}

/// Each secret becomes a variable.
fn project_text(server: &Server, subject: &Subject, cx: &Context<'_>) -> Result<String> {
    let spec = server.spec.redacted(&cx.setup.secrets);
    let table = |pairs: &[(String, String)]| {
        Value::Object(
            pairs
                .iter()
                .map(|(name, value)| (name.clone(), value.as_str().into()))
                .collect::<Map<_, _>>(),
        )
    };
    let usual = ["src"]
        .into_iter()
        .filter(|folder| Path::new(folder).is_dir())
        .map(str::to_owned);
    let scripts = spec
        .command
        .iter()
        .skip(1)
        .filter(|word| Path::new(word).is_relative() && Path::new(word).is_file())
        .cloned();
    let given = cx.flags.watch.iter().map(|path| path.display().to_string());
    let watched: Vec<String> = if cx.flags.watch.is_empty() {
        usual.chain(scripts).take(1).collect()
    } else {
        given.collect()
    };
    let is_named = server.source.is_some();
    let name = server.source.as_ref().map(|(_, name)| {
        subject
            .named()
            .filter(|text| text.ends_with(name))
            .unwrap_or(name)
    });
    // The values of an env file stay in it, since it is usually kept out of the repository.
    let env_file = cx.flags.env_file.last().filter(|_| !is_named);
    let is_typed = |(name, _): &&(String, String)| {
        cx.flags
            .env
            .iter()
            .any(|word| word.split('=').next() == Some(name))
    };
    let typed: Vec<(String, String)> = spec.env.iter().filter(is_typed).cloned().collect();
    ensure!(cx.flags.env_file.len() < 2, "{FILE} takes one env file");
    let keys = [
        ("name", json!(name)),
        ("command", json!(spec.command)),
        ("url", json!(spec.url)),
        ("cwd", json!(spec.cwd.filter(|_| !is_named))),
        ("env", table(if is_named { &[] } else { &typed })),
        ("env_file", json!(env_file)),
        ("headers", table(if is_named { &[] } else { &spec.headers })),
        ("watch", json!(watched)),
    ];
    let is_said = |value: &Value| ![json!(null), json!([]), json!({})].contains(value);
    for (key, value) in &keys {
        ensure!(
            !value.to_string().contains("${"),
            "the server's {key} has ${{ in it, which {FILE} would read as a variable"
        );
    }
    let lines: String = keys
        .iter()
        .filter(|(_, value)| is_said(value))
        .map(|(key, value)| format!("{key} = {}\n", toml(&with_variables(value.clone()))))
        .collect();
    Ok(format!("[server]\n{lines}{SETTINGS}"))
}

fn create(path: &Path, text: &str) -> Result<()> {
    let mut file = std::fs::File::create_new(path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(file.write_all(text.as_bytes())?)
}

/// Writes the first test and its snapshot, unless either is there. Gives what it wrote.
async fn write_first_test(cx: &Context<'_>, server: &Server) -> Result<Vec<&'static str>> {
    const TEST: &str = "tests/mcp/listing.toml";
    let tests = tests_in([&suites::parse(TEST.as_ref(), FIRST_TEST)?.into()]);
    let snapshot = tests[0].snapshot_path(0);
    if Path::new(TEST).exists() {
        return Ok(Vec::new());
    }
    std::fs::create_dir_all("tests/mcp")?;
    create(TEST.as_ref(), FIRST_TEST)?;
    if snapshot.exists() {
        cx.console.note(format!(
            "{} is there already, and is left as it is",
            snapshot.display()
        ));
        return Ok(vec![TEST]);
    }
    let mut failure = None;
    let report = &mut |result: TestResult| failure = result.failures.into_iter().next();
    let run = work::Run::new(server.clone(), cx.setup.clone(), Mode::Update);
    run.all(&tests, report).await;
    match failure {
        Some(failure) => Err(Failure::new(
            Cause::Unusable,
            format!(
                "wrote {FILE} and {TEST}, but no snapshot: {}",
                failure.message
            ),
        )
        .into()),
        None => Ok(vec![TEST, "tests/mcp/snapshots/listing/"]),
    }
}

fn write_skill(cx: &Context<'_>) -> Result<Vec<&'static str>> {
    let mut written = Vec::new();
    for name in SKILL_FILES {
        let path = Path::new(name);
        if path.exists() {
            cx.console
                .note(format!("{name} is there already, and is left as it is"));
        } else {
            std::fs::create_dir_all(path.parent().unwrap_or(path))
                .with_context(|| format!("cannot write {name}"))?;
            create(path, SKILL)?;
            written.push(name);
        }
    }
    Ok(written)
}

async fn write_project(cx: &Context<'_>, subject: &Subject) -> Result<Vec<&'static str>> {
    ensure!(
        !Path::new(FILE).exists(),
        "{FILE} is there already, and is left as it is"
    );
    ensure!(
        subject.named().is_some() || subject.server.is_given(),
        "name the server, as in `mcploupe init -- uv run server.py`"
    );
    if let Some(above) = project::find().ok().filter(|found| found.path.is_file()) {
        cx.console.warn(format!(
            "in this folder, the new {FILE} takes the place of {}",
            files::near(&above.path)
        ));
    }
    let server = cx.live(subject.named(), &subject.server.words)?;
    cx.runner(server.clone(), &[ListKind::Tools])?
        .run(async |runner| crate::cli::reach::answered(runner.session(), ListKind::Tools))
        .await?;
    let text = project_text(&server, subject, cx)?;
    create(FILE.as_ref(), &text)?;
    if let Err(error) = trust::add(&std::env::current_dir()?) {
        cx.console
            .warn(format!("cannot keep this folder as trusted: {error}"));
    }
    for name in variables_in_text(&text) {
        cx.console.warn(format!("a secret is not written down, so {FILE} reads it from the variable {name}, which you must set"));
    }
    for flag in unkept_flags(cx, &server) {
        cx.console.warn(format!(
            "{FILE} does not keep {flag}, so pass it to each command"
        ));
    }
    Ok([vec![FILE], write_first_test(cx, &server).await?].concat())
}
