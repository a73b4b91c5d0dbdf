//! Many files of tests against a server that is slow to start.

use crate::Bench;

const FILES: usize = 20;

impl Bench {
    pub(crate) fn files(&self) {
        self.clear_tests();
        for file in 0..FILES {
            self.write_cases(&format!("{file}.toml"), 1, |_| {
                "call = \"small\"\nargs = { count = 1 }".into()
            });
        }
        let (slow, project) = (
            self.home.path().join("slow.py"),
            self.home.path().join("mcploupe.toml"),
        );
        let source = format!(
            "import runpy, time\ntime.sleep(1.5)\nrunpy.run_path({:?}, run_name='__main__')",
            self.server(14)[1]
        );
        std::fs::write(&slow, source).unwrap();
        let seconds = |words: &[String]| {
            self.time(words)
                .map_or("–".into(), |time| format!("{:.1} s", time / 1e3))
        };
        println!("\n| {FILES} files, a server that starts in 1.5 s | time |\n|---|--:|");
        for settings in ["fresh = \"file\"", "jobs = 4", "fresh = \"run\""] {
            std::fs::write(
                &project,
                format!(
                    "[server]\ncommand = [{:?}, \"slow.py\", \"14\"]\n[test]\n{settings}",
                    self.python
                ),
            )
            .unwrap();
            println!("| `{settings}` | {} |", seconds(&self.ours("test", 0)));
        }
        println!(
            "| pytest, with one server | {} |",
            seconds(&Self::pytest(FILES, &slow.display().to_string()))
        );
        std::fs::remove_file(project).unwrap();
        self.clear_tests();
    }
}
