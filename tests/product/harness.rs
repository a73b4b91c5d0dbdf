//! A folder and a home of its own for each test, and commands written as they are typed.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::screen::Screen;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_mcploupe");
/// The fixture's options for each era.
pub(crate) const ERAS: [&str; 2] = ["legacy", "modern"];
/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) struct Sandbox {
    folder: tempfile::TempDir,
    pub env: Vec<(String, String)>,
}

pub(crate) struct Ran {
    code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A process that ends with the test.
pub(crate) struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A legacy client on a command's stdio.
pub(crate) struct Host {
    server: Running,
    output: BufReader<ChildStdout>,
    sent: usize,
    /// The answer to `initialize`, as it came.
    pub greeting: String,
}

impl Host {
    fn ask(&mut self, method: &str, params: &Value) -> String {
        let request =
            json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params });
        self.sent += 1;
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        (&mut self.output).lines().next().unwrap().unwrap()
    }

    /// Gives the answer as it came.
    pub(crate) fn call(&mut self, tool: &str, arguments: &Value) -> String {
        self.ask(
            "tools/call",
            &json!({ "name": tool, "arguments": arguments }),
        )
    }

    pub(crate) fn close(mut self) {
        assert!(self.server.0.wait().unwrap().success());
    }
}

/// Random-looking letters and digits that are the same for a seed, so that no file need hold what looks like a key.
pub(crate) fn made_up(seed: &str, length: usize) -> String {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let letter = |index: usize| {
        let hash = uuid::Uuid::new_v5(
            &uuid::Uuid::NAMESPACE_OID,
            format!("{seed} {index}").as_bytes(),
        );
        char::from(LETTERS[usize::from(hash.as_bytes()[0]) % LETTERS.len()])
    };
    (0..length).map(letter).collect()
}

impl Sandbox {
    /// `mcploupe` and `fixture` are on its PATH.
    pub(crate) fn new() -> Self {
        let (folder, built) = (
            tempfile::tempdir().unwrap(),
            Path::new(BINARY).parent().unwrap(),
        );
        assert!(
            built
                .join("examples/fixture")
                .with_extension(std::env::consts::EXE_EXTENSION)
                .exists(),
            "run `cargo build --examples` first"
        );
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [built.into(), built.join("examples")]
                .into_iter()
                .chain(std::env::split_paths(&inherited)),
        )
        .unwrap();
        let (home, own) = (folder.path().join("home"), folder.path().join("own"));
        let env = [
            ("PATH", Path::new(&path)),
            ("HOME", &home),
            ("MCPLOUPE_HOME", &own),
            ("TERM", Path::new("xterm-256color")),
            // Every folder is trusted there.
            ("CI", Path::new("true")),
        ];
        Self {
            env: env
                .map(|(name, value)| (name.into(), value.display().to_string()))
                .into(),
            folder,
        }
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn script(&self, name: &str, body: &str) -> String {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        self.shell(&format!("chmod +x {name}")).exits(0);
        self.path(name).display().to_string()
    }

    /// The files below a folder, with their text.
    pub(crate) fn files(&self, folder: &str) -> Vec<(PathBuf, String)> {
        let found = ignore::WalkBuilder::new(self.path(folder))
            .standard_filters(false)
            .build()
            .flatten();
        found
            .filter_map(|entry| {
                Some((
                    entry.path().to_owned(),
                    std::fs::read_to_string(entry.path()).ok()?,
                ))
            })
            .collect()
    }

    fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env_clear()
            .envs(self.env.clone())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
    }

    fn finish(&self, words: &[String]) -> Ran {
        let output = self.command(words).output().unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran {
            code: output.status.code(),
            out,
            err,
        }
    }

    /// Runs `mcploupe` with these words.
    pub(crate) fn run(&self, line: &str) -> Ran {
        self.finish(&[vec![BINARY.to_owned()], words(line)].concat())
    }

    pub(crate) fn shell(&self, script: &str) -> Ran {
        self.finish(&["sh", "-c", script].map(String::from))
    }

    /// Starts any command, with its input and output piped.
    pub(crate) fn start(&self, line: &str) -> Running {
        Running(
            self.command(&words(line))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Starts a server and greets it as a host would.
    pub(crate) fn host(&self, line: &str) -> Host {
        let mut server = self.start(line);
        let output = BufReader::new(server.0.stdout.take().unwrap());
        let mut host = Host {
            server,
            output,
            sent: 0,
            greeting: String::new(),
        };
        host.greeting = host.ask(
            "initialize",
            &json!({ "protocolVersion": "2025-11-25", "capabilities": {} }),
        );
        host
    }

    /// Starts a server that prints its URL.
    pub(crate) fn listen(&self, line: &str) -> (Running, String) {
        let mut server = self.start(line);
        let url = BufReader::new(server.0.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        (server, url)
    }

    /// `mcploupe` on a terminal of 80 by 24.
    pub(crate) fn screen(&self, line: &str) -> Screen {
        self.screen_of(80, 24, line)
    }

    pub(crate) fn screen_of(&self, columns: u16, rows: u16, line: &str) -> Screen {
        Screen::open(
            BINARY.as_ref(),
            &words(line),
            &self.env,
            &self.path(""),
            (columns, rows),
        )
    }

    pub(crate) fn screen_of_shell(&self, script: &str) -> Screen {
        Screen::open(
            "/bin/sh".as_ref(),
            &["-c".into(), script.into()],
            &self.env,
            &self.path(""),
            (80, 24),
        )
    }

    /// The messages of one method that a fixture with `journal=journal` has received.
    pub(crate) fn received(&self, method: &str) -> Vec<Value> {
        let journal = self.read("journal");
        journal
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|message| message["method"] == method)
            .collect()
    }

    /// The arguments of each tool call received.
    pub(crate) fn arguments(&self) -> Vec<Value> {
        self.received("tools/call")
            .iter()
            .map(|call| call["params"]["arguments"].clone())
            .collect()
    }

    #[track_caller]
    pub(crate) fn until_received(&self, method: &str, count: usize) {
        until(
            || self.received(method).len() >= count,
            &format!("{count} of {method}"),
        );
    }
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

/// Polls for what gives no signal of its own.
#[track_caller]
pub(crate) fn until(holds: impl Fn() -> bool, what: &str) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::park_timeout(Duration::from_millis(5));
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(
            self.out.contains(text),
            "no {text:?} in the output\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn tells(self, text: &str) -> Self {
        assert!(
            self.err.contains(text),
            "no {text:?} on standard error\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, text: &str) -> Self {
        assert!(
            !self.out.contains(text) && !self.err.contains(text),
            "{text:?} is in\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.out, self.err))
    }
}
