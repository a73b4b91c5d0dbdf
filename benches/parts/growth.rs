//! Work that must grow no faster than its job, and the CPU that a call takes over HTTP.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::{Bare, Bench, timed};

/// The CPU time of the child processes that have ended, in ms. Only Linux tells.
fn children_cpu() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let ticks = stat.split(' ').skip(15).take(2);
    10.0 * ticks
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .sum::<f64>()
}

fn cpu_of(work: impl FnOnce()) -> f64 {
    let before = children_cpu();
    work();
    children_cpu() - before
}

impl Bench {
    pub(crate) fn write_cases(&self, file: &str, count: usize, keys: impl Fn(usize) -> String) {
        let folder = self.home.path().join("tests/mcp");
        std::fs::create_dir_all(&folder).unwrap();
        let test = |number| format!("[[test]]\nname = \"case {number}\"\n{}\n", keys(number));
        std::fs::write(folder.join(file), (0..count).map(test).collect::<String>()).unwrap();
    }

    pub(crate) fn clear_tests(&self) {
        let _ = std::fs::remove_dir_all(self.home.path().join("tests"));
    }

    pub(crate) fn growth(&self) {
        println!("\n| work | 1,000 | 10,000 |\n|---|--:|--:|");
        let row = |name: &str, measure: &dyn Fn(usize) -> String| {
            let [few, many] = [1000, 10_000].map(|count| {
                self.clear_tests();
                measure(count)
            });
            println!("| {name} | {few} | {many} |");
        };
        let time =
            |line: &str, tools| format!("{:.0} ms", self.time(&self.ours(line, tools)).unwrap());
        row("tests that expect `ok`, 500 tools", &|count| {
            self.write_tests(count);
            time("test", 500)
        });
        row("tests that expect an error, 500 tools", &|count| {
            self.write_cases("a.toml", count, |_| {
                "call = \"small\"\nargs = { count = -1 }\noutcome = \"tool-error\"".into()
            });
            time("test", 500)
        });
        row("tests in the Tests tab", &|count| {
            self.write_tests(count);
            let screen = self.dashboard("", 14);
            screen.shows("report_1").keys("8").shows("case 0");
            let done = format!("tests ✓ {},000", count / 1000);
            format!("{:.0} ms", timed(|| _ = screen.keys("A").shows(&done)))
        });
        row("calls made into tests by `test --from`", &|count| {
            let mut host = Bare::start(
                self.command(&self.ours(&format!("proxy --record from{count}.jsonl"), 14)),
            );
            (0..count).for_each(|number| host.call("small", number));
            drop(host);
            time(
                &format!("test --from from{count}.jsonl tests/mcp/kept.toml"),
                0,
            )
        });
        row("memory of `find` for `ask` tests, 500 tools", &|count| {
            self.write_cases("a.toml", count, |_| {
                "ask = \"Run a report on the ledger\"\ncall = \"small\"".into()
            });
            self.memory(&self.ours("find", 500))
        });
        self.clear_tests();
    }

    pub(crate) fn http(&self) {
        const CALLS: usize = 20_000;
        let mut server = self
            .command(&self.server(14))
            .arg("http")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let (url, client) = (
            format!("http://127.0.0.1:{port}/mcp"),
            concat!(env!("CARGO_MANIFEST_DIR"), "/benches/http_client.py"),
        );
        self.write_tests(CALLS);
        let floor = cpu_of(|| {
            _ = self
                .time(&[
                    self.python.clone(),
                    client.into(),
                    port.clone(),
                    CALLS.to_string(),
                ])
                .unwrap();
        });
        let direct = cpu_of(|| _ = self.time(&self.ours(&format!("test -s {url}"), 0)).unwrap());
        let proxied = cpu_of(|| {
            let mut host = Bare::start(self.command(&self.ours(&format!("proxy {url}"), 0)));
            (0..CALLS).for_each(|number| host.call("small", number));
        });
        let _ = (server.kill(), server.wait());
        println!(
            "\nOver HTTP, a bare Python client takes {:.2} ms of CPU for a call. A test takes {:.2}× that, and the proxy {:.2}×.",
            floor / CALLS as f64,
            direct / floor,
            proxied / floor
        );
    }
}
