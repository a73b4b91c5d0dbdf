//! The user's browser, clipboard and editor, and questions on the terminal.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{KeyCode, KeyModifiers};

use super::files;

/// Opens a web address, and nothing else: a server must not be able to launch other programs through us.
pub(crate) fn browse(address: &str) -> io::Result<()> {
    let url = url::Url::parse(address)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| io::Error::other("only http and https addresses are opened"))?;
    match std::env::var("BROWSER")
        .ok()
        .filter(|browser| !browser.is_empty())
    {
        Some(browser) => open::with_detached(url.as_str(), browser),
        None => open::that_detached(url.as_str()),
    }
}

/// Copies by OSC 52, which works over SSH.
pub(crate) fn copy(text: &str) -> io::Result<()> {
    crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
}

/// Lets the user edit JSON in `$VISUAL` or `$EDITOR`. The caller hands over the terminal first.
pub(crate) async fn edit(text: &str) -> io::Result<String> {
    let path = temporary(text, ".json")?;
    edit_file(&path, None).await?;
    files::read_text(&path)
}

fn temporary(text: &str, suffix: &str) -> io::Result<tempfile::TempPath> {
    let mut file = tempfile::Builder::new()
        .prefix("mcploupe-")
        .suffix(suffix)
        .tempfile()?;
    file.write_all(text.as_bytes())?;
    Ok(file.into_temp_path())
}

/// Shows text in `$PAGER`. The caller hands over the terminal first.
pub(crate) async fn page(text: &str) -> io::Result<()> {
    let path = temporary(text, ".txt")?;
    run_chosen(
        &["PAGER"],
        if cfg!(windows) { "more" } else { "less" },
        |_| vec![path.as_os_str().into()],
    )
    .await
}

pub(crate) async fn edit_file(path: &Path, line: Option<usize>) -> io::Result<()> {
    // An absolute path cannot be taken for a flag.
    let file = std::path::absolute(path)?.into_os_string();
    let at = |line: usize| {
        [file.as_os_str(), format!(":{line}").as_ref()]
            .into_iter()
            .collect()
    };
    let arguments = |editor: &str| match (editor, line) {
        (_, None) | ("notepad", _) => vec![file.clone()],
        ("code" | "code-insiders" | "codium" | "cursor" | "windsurf", Some(line)) => {
            vec!["--goto".into(), at(line)]
        }
        ("subl" | "zed" | "hx" | "helix", Some(line)) => vec![at(line)],
        ("idea" | "pycharm" | "webstorm" | "kate" | "mate", Some(line)) => {
            vec!["--line".into(), line.to_string().into(), file.clone()]
        }
        (_, Some(line)) => vec![format!("+{line}").into(), file.clone()],
    };
    run_chosen(
        &["VISUAL", "EDITOR"],
        if cfg!(windows) { "notepad" } else { "vi" },
        arguments,
    )
    .await
}

/// Runs the program that the first of these variables names. `arguments` is given the program's bare name.
async fn run_chosen(
    variables: &[&str],
    usual: &str,
    arguments: impl FnOnce(&str) -> Vec<OsString>,
) -> io::Result<()> {
    let named = variables
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|it| !it.trim().is_empty());
    let named = named.unwrap_or_else(|| usual.to_owned());
    // A path with spaces or backslashes is one word.
    let words = if Path::new(&named).is_file() {
        None
    } else {
        shlex::split(&named)
    };
    let words = words
        .filter(|words| !words.is_empty())
        .unwrap_or_else(|| vec![named.clone()]);
    let status = tokio::process::Command::new(program(&words[0]))
        .args(&words[1..])
        .args(arguments(
            &Path::new(&words[0])
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy(),
        ))
        .status()
        .await;
    match status.map_err(|error| io::Error::other(format!("cannot run {named}: {error}")))? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("{named} ended with {status}"))),
    }
}

/// Windows does not find `code.cmd` for `code` by itself.
fn program(name: &str) -> std::path::PathBuf {
    which::which(name).unwrap_or_else(|_| name.into())
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a line on a thread of its own, so that the connection and Ctrl-C stay alive meanwhile.
pub(crate) async fn ask(prompt: &str) -> io::Result<String> {
    // A read cannot be cancelled, so one that was given up on serves the next question.
    static READING: tokio::sync::Mutex<Option<tokio::task::JoinHandle<io::Result<String>>>> =
        tokio::sync::Mutex::const_new(None);
    write!(io::stderr(), "{prompt}")?;
    let read = || {
        io::stdin()
            .lines()
            .next()
            .unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    };
    let mut reading = READING.lock().await;
    reading.take_if(|earlier| earlier.is_finished());
    let line = reading
        .get_or_insert_with(|| tokio::task::spawn_blocking(read))
        .await;
    *reading = None;
    line?
}

pub(crate) async fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N] "))
        .await
        .is_ok_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Echo {
    Shown,
    /// For a secret.
    Hidden,
}

/// Reads a line at once.
pub(crate) fn ask_keys(prompt: &str, echo: Echo) -> io::Result<String> {
    crossterm::terminal::enable_raw_mode()?;
    let answer = write!(io::stderr(), "{prompt}").and_then(|()| read_keys(echo));
    crossterm::terminal::disable_raw_mode()?;
    writeln!(io::stderr())?;
    answer
}

fn read_keys(echo: Echo) -> io::Result<String> {
    let mut answer = String::new();
    loop {
        let Some(key) = crossterm::event::read()?.as_key_press_event() else {
            continue;
        };
        let shown = match key.code {
            KeyCode::Enter => return Ok(answer),
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => {
                return Err(io::ErrorKind::Interrupted.into());
            }
            KeyCode::Char(letter) => {
                answer.push(letter);
                letter.to_string()
            }
            KeyCode::Backspace if answer.pop().is_some() => "\x08 \x08".to_owned(),
            _ => continue,
        };
        if echo == Echo::Shown {
            write!(io::stderr(), "{shown}")?;
        }
    }
}
