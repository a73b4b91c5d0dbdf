//! `init`: writes a project file for a server, and a first test of its listing.

use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Map, Value, json};

use crate::app::suite::files::{self as suites, tests_in};
use crate::app::suite::run::{Mode, Run, TestResult};
use crate::app::target::server::Server;
use crate::cli::args::Subject;
use crate::cli::output::Format;
use crate::cli::{Context, Exit};
use crate::config::project::{self, FILE};
use crate::os::files;
use crate::protocol::ListKind;
use crate::render::{Doc, Role};
use crate::suite::write::{as_template, toml};

const FIRST_TEST: &str =
    "[[test]]\nname = \"the tools are as they were\"\nlist = \"tools\"\nsnapshot = true\n";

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
    let env_file = cx
        .flags
        .env_file
        .last()
        .filter(|_| !is_named && spec.url.is_none());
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
    let lines: String = keys
        .iter()
        .filter(|(_, value)| is_said(value))
        .map(|(key, value)| format!("{key} = {}\n", toml(&as_template(value))))
        .collect();
    Ok(format!("[server]\n{lines}"))
}

fn create(path: &Path, text: &str) -> Result<()> {
    let mut file = std::fs::File::create_new(path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(file.write_all(text.as_bytes())?)
}

pub(crate) async fn run(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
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
    create(FILE.as_ref(), &project_text(&server, subject, cx)?)?;
    let (test, mut written) = (Path::new("tests/mcp/listing.toml"), vec![FILE]);
    if !test.exists() {
        std::fs::create_dir_all("tests/mcp")?;
        create(test, FIRST_TEST)?;
        let tests = tests_in([&suites::parse(test, FIRST_TEST)?.into()]);
        Run {
            server: &server,
            setup: &cx.setup,
            mode: Mode::Update,
            report: &mut |_: TestResult| {},
        }
        .all(&tests)
        .await;
        written.extend(["tests/mcp/listing.toml", "tests/mcp/snapshots/listing/"]);
    }
    if cx.console.format == Format::Json {
        cx.console.print_json(&json!({ "written": written }))?;
    } else {
        let mut doc = Doc::of(Role::Good, format!("wrote {}", written.join(", ")));
        cx.console.print(doc.line(
            Role::Plain,
            "`mcploupe` opens the dashboard on it, and `mcploupe test` runs the tests.",
        ))?;
    }
    Ok(Exit::Good)
}
