//! Measures mcploupe beside the floor, a bare client that parses nothing, and prints the tables of `docs/speed.md`.
//!
//! `cargo bench` needs `python3`. The official Inspector is measured too if `mcp-inspector` is on PATH,
//! and so is `pytest`, if it has the official Python SDK. `BINARY=PATH` measures another build, such as a wheel's.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/product/screen.rs"]
mod screen;

#[path = "parts/files.rs"]
mod files;
#[path = "parts/growth.rs"]
mod growth;
#[path = "parts/results.rs"]
mod results;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use screen::Screen;
use serde_json::{Value, json};

/// Short work is repeated more often, since noise matters more to it.
const RUNS: (usize, usize) = (21, 5);

struct Bench {
    binary: String,
    home: tempfile::TempDir,
    python: String,
}

/// The floor: it sends requests, and reads lines until one is an answer.
struct Bare(Child, BufReader<ChildStdout>);

impl Bare {
    fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::with_capacity(64 << 10, child.stdout.take().unwrap());
        let mut bare = Self(child, output);
        let client = json!({ "name": "bare", "version": "1" });
        bare.ask(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        );
        bare.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        bare.ask("tools/list", json!({}));
        bare
    }

    fn send(&mut self, message: Value) {
        let input = self.0.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = Vec::new();
        while !line.starts_with(b"{\"jsonrpc\": \"2.0\", \"id\"")
            && !line.starts_with(b"{\"jsonrpc\":\"2.0\",\"id\"")
        {
            line.clear();
            assert!(self.1.read_until(b'\n', &mut line).unwrap() > 0);
        }
    }

    fn call(&mut self, tool: &str, count: usize) {
        self.ask(
            "tools/call",
            json!({ "name": tool, "arguments": { "count": count } }),
        );
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The most memory that a running process has held, in MiB. Only Linux tells.
fn peak(pid: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .split("VmHWM:")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse::<usize>()
            .ok()?
            >> 10,
    )
}

impl Bench {
    fn server(&self, tools: usize) -> Vec<String> {
        vec![
            self.python.clone(),
            concat!(env!("CARGO_MANIFEST_DIR"), "/benches/server.py").into(),
            tools.to_string(),
        ]
    }

    fn ours(&self, line: &str, tools: usize) -> Vec<String> {
        let server = if tools == 0 {
            Vec::new()
        } else {
            [vec!["--".into()], self.server(tools)].concat()
        };
        [self.binary.as_str()]
            .into_iter()
            .chain(line.split_whitespace())
            .map(String::from)
            .chain(server)
            .collect()
    }

    fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.home)
            .env("MCPLOUPE_HOME", self.home.path());
        command
    }

    fn quiet(&self, words: &[String]) -> Option<Child> {
        self.command(words)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
    }

    /// None if the program is missing or fails.
    fn time(&self, words: &[String]) -> Option<f64> {
        let began = Instant::now();
        self.quiet(words)?
            .wait()
            .unwrap()
            .success()
            .then(|| began.elapsed().as_secs_f64() * 1e3)
    }

    /// In a run of its own, since watching takes time.
    fn memory(&self, words: &[String]) -> String {
        let (mut child, mut most) = (self.quiet(words).unwrap(), None);
        while child.try_wait().unwrap().is_none() {
            most = most.max(peak(child.id()));
            std::thread::sleep(Duration::from_millis(1));
        }
        most.map_or("?".into(), |most| format!("{most} MiB"))
    }

    fn dashboard(&self, line: &str, tools: usize) -> Screen {
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("TERM", "xterm".into()),
            ("MCPLOUPE_HOME", self.home.path().display().to_string()),
        ];
        Screen::open(
            self.binary.as_ref(),
            &self.ours(line, tools)[1..],
            &env.map(|(name, value)| (name.into(), value)),
            self.home.path(),
            (120, 40),
        )
    }

    fn commands(&self) {
        println!(
            "| work, server start included | floor | mcploupe | its memory | Inspector |\n|---|--:|--:|--:|--:|"
        );
        for (name, tools, call, has_rival) in [
            ("call a tool, of 14", 14, Some(("small", 0)), true),
            ("list and price 14 tools", 14, None, true),
            ("list and price 5,000 tools", 5000, None, true),
            ("a 20 MB result", 14, Some(("large", 20_000_000)), true),
            (
                "100,000 notifications in one call",
                14,
                Some(("flood", 100_000)),
                true,
            ),
            ("list and price 50,000 tools", 50_000, None, false),
            ("a 200 MB result", 14, Some(("large", 200_000_000)), false),
            (
                "1,000,000 notifications in one call",
                14,
                Some(("flood", 1_000_000)),
                false,
            ),
        ] {
            let ours = self.ours(
                &call.map_or("tools".into(), |(tool, count)| {
                    format!("call {tool} count={count} --json --max-message 256")
                }),
                tools,
            );
            let method = call.map_or("tools/list".into(), |(tool, count)| {
                format!("tools/call --tool-name {tool} --tool-arg count={count}")
            });
            let rival = [
                vec!["mcp-inspector".into(), "--cli".into()],
                self.server(tools),
                format!("--method {method}")
                    .split(' ')
                    .map(String::from)
                    .collect(),
            ]
            .concat();
            let floor = || {
                let mut bare = Bare::start(self.command(&self.server(tools)));
                if let Some((tool, count)) = call {
                    bare.call(tool, count);
                }
            };
            let count = if tools == 14 && call.is_none_or(|(_, count)| count == 0) {
                RUNS.0
            } else {
                RUNS.1
            };
            let runs: Vec<_> = (0..count)
                .map(|_| {
                    [
                        Some(timed(floor)),
                        self.time(&ours),
                        has_rival.then(|| self.time(&rival)).flatten(),
                    ]
                })
                .collect();
            let [floor, time, rival] = [0, 1, 2].map(|column| {
                runs.iter()
                    .filter_map(|run| run[column])
                    .min_by(f64::total_cmp)
            });
            let ratio = |time: Option<f64>| {
                time.zip(floor)
                    .map(|(time, floor)| format!("{:.2}×", time / floor))
            };
            let rival = ratio(rival).unwrap_or_else(|| {
                if has_rival && which::which("mcp-inspector").is_ok() {
                    "fails"
                } else {
                    "–"
                }
                .into()
            });
            println!(
                "| {name} | {:.0} ms | {} | {} | {rival} |",
                floor.unwrap(),
                ratio(time).unwrap(),
                self.memory(&ours)
            );
        }
        let first_tool = || {
            let (began, screen) = (Instant::now(), self.dashboard("", 14));
            screen.shows("report_1");
            began.elapsed().as_secs_f64() * 1e3
        };
        let runs: Vec<_> = (0..RUNS.0)
            .map(|_| {
                [
                    timed(|| drop(Bare::start(self.command(&self.server(14))))),
                    first_tool(),
                ]
            })
            .collect();
        let [floor, ours] =
            [0, 1].map(|column| runs.iter().map(|run| run[column]).fold(f64::MAX, f64::min));
        println!(
            "| launch to first tool on screen | {floor:.0} ms | {:.2}× | | |",
            ours / floor
        );
    }

    fn keys(&self) {
        println!("\n| key to repaint | median | memory |\n|---|--:|--:|");
        for (name, tools, keys, ready, then) in [
            ("14 tools", 14, "", "tokens", ""),
            ("5,000 tools", 5000, "", "tokens", ""),
            ("50,000 tools", 50_000, "", "tokens", ""),
            (
                "a 20 MB result open",
                14,
                "/large\r20000000\r",
                "Forty bytes",
                "\t\t",
            ),
            (
                "a million events, in Wire",
                14,
                "/flood\r1000000\r",
                "finished",
                "<esc>5kk",
            ),
            (
                "ten million events, in Wire",
                14,
                "/flood\r10000000\r",
                "finished",
                "<esc>5kk",
            ),
        ] {
            let screen = self.dashboard("", tools);
            screen.shows("report_1").keys(keys);
            let began = Instant::now();
            while !screen
                .shown
                .0
                .lock()
                .unwrap()
                .parser
                .screen()
                .contents()
                .contains(ready)
            {
                assert!(began.elapsed().as_secs() < 600, "{name} never got ready");
                settle(&screen, 100);
            }
            settle(screen.keys(then), 2000);
            let time = median(
                ["j", "k"]
                    .repeat(15)
                    .into_iter()
                    .map(|key| press(&screen, key))
                    .collect(),
            );
            println!(
                "| {name} | {time:.1} ms | {} MiB |",
                screen.child.process_id().and_then(peak).unwrap_or(0)
            );
        }
    }

    fn long_field(&self) {
        let screen = self.dashboard("", 14);
        screen.shows("report_1").keys("/report_1\r\t");
        settle(&screen, 500);
        let pasted = format!(
            "\x1b[200~{}THE END\x1b[201~",
            "Forty bytes of text in a very long field. ".repeat(5000)
        );
        screen.keys(&pasted).shows("THE END");
        settle(&screen, 2000);
        let time = median((0..30).map(|_| press(&screen, "x")).collect());
        let memory = screen.child.process_id().and_then(peak).unwrap_or(0);
        println!("| typing in a field of 200 kB | {time:.1} ms | {memory} MiB |");
    }

    fn recordings(&self) {
        println!(
            "\n| recording | size | open | seek | step back | replay |\n|---|--:|--:|--:|--:|--:|"
        );
        for calls in [5000, 50_000] {
            let tape = format!("{calls}.jsonl");
            let mut host =
                Bare::start(self.command(&self.ours(&format!("proxy --record {tape}"), 14)));
            for count in 0..calls {
                host.call("small", count);
            }
            drop(host);
            let (began, screen) = (Instant::now(), self.dashboard(&format!("open {tape}"), 0));
            screen.shows("■ recorded");
            let open = began.elapsed().as_millis();
            settle(&screen, 1000);
            let [seek, step] =
                ["<", ","].map(|key| median((0..5).map(|_| press(&screen, key)).collect()));
            let replay = self
                .time(&self.ours(&format!("replay {tape}"), 14))
                .unwrap();
            let size = Path::new(self.home.path())
                .join(&tape)
                .metadata()
                .unwrap()
                .len()
                / 1_000_000;
            println!(
                "| {calls} calls | {size} MB | {open} ms | {seek:.0} ms | {step:.0} ms | {replay:.0} ms |"
            );
        }
    }

    fn write_tests(&self, count: usize) {
        self.write_cases("small.toml", count, |number| {
            format!("call = \"small\"\nargs = {{ count = {number} }}\ncontains = \"finished\"")
        });
    }

    fn pytest(cases: usize, server: &str) -> [String; 8] {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/rival.py");
        [
            "env",
            &format!("CASES={cases}"),
            &format!("SERVER={server}"),
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            file,
        ]
        .map(String::from)
    }

    fn tests(&self) {
        println!("\n| server | tests | floor | mcploupe | pytest |\n|---|--:|--:|--:|--:|");
        let on_sdk = vec![
            self.python.clone(),
            concat!(env!("CARGO_MANIFEST_DIR"), "/benches/sdk_server.py").into(),
        ];
        let servers = [
            ("official Python SDK", on_sdk, RUNS.1),
            ("plain Python", self.server(14), RUNS.0),
        ];
        let runnable = servers
            .iter()
            .filter(|(_, server, _)| self.time(server).is_some());
        for ((name, server, runs), count) in runnable.flat_map(|it| [(it, 1000), (it, 10_000)]) {
            self.write_tests(count);
            let bare = || {
                let mut bare = Bare::start(self.command(server));
                for number in 0..count {
                    bare.call("small", number);
                }
            };
            let pytest = Self::pytest(count, &server[1]);
            let line = [self.ours("test --protocol legacy --", 0), server.clone()].concat();
            // Medians, because a run is twice as fast when client and server happen to share a core.
            let (floor, ours): (Vec<f64>, Vec<f64>) = (0..*runs)
                .map(|_| (timed(bare), self.time(&line).unwrap()))
                .unzip();
            let (floor, ours) = (median(floor), median(ours));
            let rival = self
                .time(&pytest)
                .map_or("–".into(), |time| format!("{:.1}×", time / floor));
            println!(
                "| {name} | {count} | {floor:.0} ms | {:.2}× | {rival} |",
                ours / floor
            );
        }
        self.write_tests(1);
        let source = self.home.path().join("source.py");
        std::fs::write(&source, "").unwrap();
        let screen = self.dashboard("--watch source.py", 14);
        screen.shows("report_1");
        let from_save = |number: usize| {
            settle(&screen, 500);
            timed(|| {
                std::fs::write(&source, number.to_string()).unwrap();
                screen
                    .until("a run", |shown| {
                        !shown.parser.screen().contents().contains("tests ✓ 1")
                    })
                    .shows("tests ✓ 1");
            })
        };
        let saved = median((0..9).map(from_save).collect());
        let floor = median(
            (0..9)
                .map(|_| timed(|| drop(Bare::start(self.command(&self.server(14))))))
                .collect(),
        );
        println!(
            "\nFrom a save to the first test's verdict takes {saved:.0} ms, of which the server's start is {floor:.0} ms."
        );
    }

    fn proxy(&self) {
        let [direct, proxied] = [self.server(14), self.ours("proxy", 14)].map(|words| {
            let mut host = Bare::start(self.command(&words));
            median((0..2000).map(|_| timed(|| host.call("small", 0))).collect())
        });
        println!(
            "\nA round trip takes {direct:.2} ms directly and {proxied:.2} ms through the proxy."
        );
    }
}

/// Waits until nothing has been drawn for this many milliseconds.
fn settle(screen: &Screen, quiet: u64) {
    while !screen
        .shown
        .1
        .wait_timeout(screen.shown.0.lock().unwrap(), Duration::from_millis(quiet))
        .unwrap()
        .1
        .timed_out()
    {}
}

/// From a key to the first bytes of its repaint.
fn press(screen: &Screen, key: &str) -> f64 {
    settle(screen, 50);
    let before = screen.shown.0.lock().unwrap().raw.len();
    timed(|| {
        _ = screen
            .keys(key)
            .until("a repaint", |shown| shown.raw.len() > before);
    })
}

fn main() {
    // The interpreter itself, since a version manager's shim would add its own start to every floor.
    let found = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable, end='')"])
        .output()
        .expect("python3 is needed");
    let bench = Bench {
        binary: std::env::var("BINARY").unwrap_or(env!("CARGO_BIN_EXE_mcploupe").into()),
        home: tempfile::tempdir().unwrap(),
        python: String::from_utf8(found.stdout).unwrap(),
    };
    let parts = [
        ("commands", Bench::commands as fn(&Bench)),
        ("keys", Bench::keys),
        ("field", Bench::long_field),
        ("results", Bench::results),
        ("recordings", Bench::recordings),
        ("proxy", Bench::proxy),
        ("tests", Bench::tests),
        ("files", Bench::files),
        ("growth", Bench::growth),
        ("http", Bench::http),
    ];
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (_, measure) in parts
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name))
    {
        measure(&bench);
    }
}
