//! The project file and its tests, on the command line and in the dashboard.

use serde_json::json;

use super::harness::{ERAS, Sandbox, made_up, repository};

const SUM: &str =
    "[[test]]\nname = \"it adds\"\ncall = \"sum\"\nargs = { a = 1, b = 2 }\nsnapshot = true\n";
const WRITE: &str = "[[test]]\nname = \"it locks\"\ncall = \"lock\"\n";

fn project(era: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mcploupe.toml",
        format!(
            "[server]\ncommand = [\"fixture\", \"{era}\", \"journal=journal\"]\nwatch = [\"src\"]\n"
        ),
    );
    sandbox.write("src/server.py", "one");
    sandbox
}

#[test]
fn the_demo_passes_this_repository_s_own_tests() {
    let line = format!(
        "cd '{}' && mcploupe test && mcploupe check && mcploupe cost && mcploupe find",
        repository().display()
    );
    Sandbox::new()
        .shell(&line)
        .exits(0)
        .prints("4 passed, 0 failed");
}

#[test]
fn init_writes_a_test_that_passes_from_a_subfolder_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.write(".env", "REGION=north\n");
    sandbox.run("init --env-file .env -- fixture").exits(0);
    assert!(!sandbox.read("mcploupe.toml").contains("north"));
    sandbox
        .shell("cd tests && mcploupe test")
        .exits(0)
        .prints("1 passed");
    sandbox.write("src/server.py", "");
    let report = sandbox.shell("cd src && mcploupe test --json").json();
    assert_eq!(report["tests"][0]["file"], "../tests/mcp/listing.toml");
    let written = sandbox.read("mcploupe.toml");
    sandbox.run("init -- fixture legacy").exits(2);
    sandbox
        .shell("cd src && mcploupe init -- fixture")
        .exits(0)
        .tells("takes the place of ../mcploupe.toml");
    assert_eq!(sandbox.read("mcploupe.toml"), written);
}

#[test]
fn a_snapshot_is_written_only_on_request_and_a_change_points_at_its_line() {
    for era in ERAS {
        let sandbox = project(era);
        sandbox.write("tests/mcp/sum.toml", SUM);
        sandbox.run("test").exits(1).prints("no snapshot");
        sandbox.run("test --update").exits(0);
        sandbox.run("test").exits(0);
        sandbox.write("tests/mcp/sum.toml", SUM.replace("b = 2", "b = 3"));
        sandbox
            .run("test --junit report.xml")
            .exits(1)
            .prints("tests/mcp/sum.toml:5");
        assert!(sandbox.read("report.xml").contains("<failure"));
    }
}

#[test]
fn a_server_that_dies_is_started_again_for_the_next_test() {
    let sandbox = project("modern");
    sandbox.write(
        "tests/mcp/deeper/a.toml",
        format!("[[test]]\nname = \"it dies\"\ncall = \"die\"\n{WRITE}"),
    );
    sandbox.run("test").exits(1).prints("1 passed, 1 failed");
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_key_and_nothing_is_sent() {
    let sandbox = project("modern");
    sandbox.write(
        "tests/mcp/a.toml",
        format!("\u{feff}{WRITE}expct = {{}}\n").replace('\n', "\r\n"),
    );
    sandbox.run("test").exits(2).tells("line 4").tells("expect");
    assert!(!sandbox.path("journal").exists());
}

#[test]
fn a_recorded_secret_enters_a_test_as_a_variable() {
    let (sandbox, secret) = (project("modern"), made_up("suite", 24));
    sandbox
        .run(&format!(
            "call mirror --force password={secret} --record a.jsonl"
        ))
        .exits(0);
    sandbox
        .run("test --from a.jsonl tests/mcp/a.toml")
        .exits(0)
        .tells("a run needs: PASSWORD");
    sandbox
        .run("test")
        .exits(1)
        .prints("PASSWORD is not set")
        .never_says("{{secret");
    assert!(sandbox.read("tests/mcp/a.toml").contains("${"));
    assert!(
        sandbox
            .files("tests")
            .iter()
            .all(|(_, text)| !text.contains(&secret))
    );
    for given in ["-e", "--secret"] {
        sandbox
            .run(&format!("test {given} PASSWORD={secret}"))
            .exits(0);
    }
}

#[test]
fn one_key_keeps_a_call_and_the_tab_runs_it() {
    let sandbox = project("modern");
    let screen = sandbox.screen("");
    screen
        .shows("mcploupe.toml")
        .keys("\r")
        .shows("watching src")
        .shows("sum");
    screen
        .keys("\r1\t2\r")
        .shows("✓ ok")
        .keys("<esc>K")
        .shows("With a snapshot")
        .keys("\r")
        .shows("Name the test");
    screen
        .keys("it adds\r")
        .shows("Kept in tests/mcp/sum.toml")
        .keys("8")
        .shows("it adds")
        .keys("r")
        .shows("tests ✓ 1");
    sandbox.run("test").exits(0).prints("it adds");
}

#[test]
fn a_save_runs_the_tests_and_those_that_write_wait_for_a_yes() {
    let sandbox = project("modern");
    sandbox.write("tests/mcp/a.toml", format!("{SUM}{WRITE}"));
    let screen = sandbox.screen_of(120, 30, "");
    screen
        .shows("mcploupe.toml")
        .keys("\r")
        .shows("● connected")
        .keys("8")
        .shows("it locks");
    sandbox.write("src/server.py", "two");
    screen
        .shows("tests ✗ 1 ‖ 1")
        .shows("no snapshot")
        .keys("u")
        .shows("tests ✓ 1 ‖ 1");
    let calls = sandbox.received("tools/call");
    assert!(calls.iter().all(|call| call["params"]["name"] == "sum"));
    screen
        .keys("A")
        .shows("Run tests that may write?")
        .keys("y")
        .shows("tests ✓ 2");
    sandbox.write(
        "tests/mcp/b.toml",
        WRITE.replace("it locks", "it locks again"),
    );
    screen.shows("it locks again").shows("tests ✓ 3");
    sandbox.write("tests/mcp/b.toml", "expct = 1\n");
    screen.shows("tests ✓ 2 ✗ 1 file");
}

#[test]
fn a_match_that_would_check_nothing_is_refused() {
    let sandbox = project("modern");
    sandbox.write(
        "tests/mcp/a.toml",
        format!("{WRITE}match = {{ \"$\" = {{ title = \"nope\" }} }}\n"),
    );
    sandbox.run("test").exits(2).tells("title checks nothing");
}

#[test]
fn of_a_picked_id_or_time_only_the_type_is_kept() {
    let sandbox = project("modern");
    let screen = sandbox.screen("");
    screen.shows("mcploupe.toml").keys("\r").shows("sum");
    screen.keys("/stamp\r\r").shows("✓ ok").keys("<esc>K");
    screen.shows("With some fields").keys("<down>\r");
    screen.shows("only its type is checked").keys("trace\r");
    screen.shows("1 field").keys("due\r");
    screen.shows("2 fields").keys("\r");
    screen.shows("Name the test").keys("\r").shows("Kept in");
    let kept = sandbox.read("tests/mcp/stamp.toml");
    assert!(
        kept.contains("expect = { due = ")
            && kept.contains("match = { trace = { type = \"string\" } }"),
        "{kept}"
    );
    sandbox.run("test").exits(0);
}

#[test]
fn a_step_goes_by_the_listing_as_earlier_calls_have_left_it() {
    let sprout = "[[test]]\nname = \"it sprouts\"\ncall = \"sprout\"\n";
    let seedling = "[[test]]\nname = \"it has grown\"\ncall = \"seedling\"\n";
    let listing = "[[test]]\nname = \"it is listed\"\nlist = \"tools\"\ncontains = \"seedling\"\n";
    for era in ERAS {
        let sandbox = project(era);
        sandbox.write("tests/mcp/a.toml", format!("{sprout}{seedling}"));
        sandbox.write("tests/mcp/b.toml", format!("{sprout}{listing}"));
        sandbox.write("tests/mcp/c.toml", seedling);
        sandbox
            .run("test")
            .exits(1)
            .prints("tests/mcp/c.toml:1: no tool is named seedling")
            .prints("4 passed, 1 failed");
    }
}

#[test]
fn a_writing_tool_that_a_reading_call_reveals_waits_for_a_yes_too() {
    let sandbox = Sandbox::new();
    let tool = |name: &str, is_read_only: bool| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": is_read_only } });
    sandbox.write("before.json", json!([tool("sprout", true)]).to_string());
    sandbox.write(
        "after.json",
        json!([tool("sprout", true), tool("lock", false)]).to_string(),
    );
    sandbox.write(
        "tests/mcp/a.toml",
        "[[test]]\nname = \"it reveals\"\nstep = [{ call = \"sprout\" }, { call = \"lock\" }]\n",
    );
    let screen = sandbox.screen_of(
        120,
        30,
        "-- fixture modern journal=journal catalog=before.json sprouted=after.json",
    );
    screen
        .shows("● connected")
        .keys("8")
        .shows("it reveals")
        .keys("A")
        .shows("‖ 1");
    assert_eq!(sandbox.received("tools/call").len(), 1);
    screen
        .keys("A")
        .shows("Run tests that may write?")
        .keys("y")
        .shows("tests ✓ 1");
}

#[test]
fn the_request_for_announcements_is_withdrawn_so_that_the_server_can_exit() {
    let sandbox = project("modern");
    sandbox.write("tests/mcp/a.toml", WRITE);
    sandbox.run("test").exits(0);
    let listened = sandbox.received("subscriptions/listen");
    let cancelled = sandbox.received("notifications/cancelled");
    assert_eq!(cancelled[0]["params"]["requestId"], listened[0]["id"]);
}

#[test]
fn a_forced_call_is_still_held_to_the_output_schema() {
    let sandbox = Sandbox::new();
    let schema = json!({ "type": "object", "required": ["weight"] });
    let tool =
        json!({ "name": "mirror", "inputSchema": { "type": "object" }, "outputSchema": schema });
    sandbox.write("tools.json", json!([tool]).to_string());
    sandbox.write(
        "tests/mcp/a.toml",
        "[[test]]\nname = \"forced\"\ncall = \"mirror\"\nforce = true\n",
    );
    sandbox
        .run("test -- fixture catalog=tools.json")
        .exits(1)
        .prints("breaks the tool's outputSchema");
}

#[test]
fn a_tool_that_an_earlier_call_changed_is_held_to_its_new_definition_in_both_eras() {
    let tool = |name: &str, argument: &str, member: &str| {
        let input = json!({ "type": "object", "properties": { argument: {} } });
        let output = json!({ "type": "object", "required": [member] });
        json!({ "name": name, "inputSchema": input, "outputSchema": output })
    };
    let bare = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
    let before = [bare("sprout"), bare("refuse"), tool("lock", "old", "gone")];
    let after = [bare("sprout"), tool("lock", "new", "handle")];
    for era in ERAS {
        let sandbox = Sandbox::new();
        sandbox.write("before.json", json!(before).to_string());
        sandbox.write("after.json", json!(after).to_string());
        let run = |step: &str| {
            let test =
                format!("[[test]]\nname = \"a\"\nstep = [{{ call = \"sprout\" }}, {{ {step} }}]\n");
            sandbox.write("tests/mcp/a.toml", test);
            sandbox.run(&format!(
                "test -- fixture {era} catalog=before.json sprouted=after.json"
            ))
        };
        let two_tests =
            "test = [{ name = 'a', call = 'sprout' }, { name = 'b', call = 'lock', args.old = 1 }]";
        sandbox.write("tests/mcp/a.toml", two_tests);
        sandbox
            .run(&format!(
                "test -- fixture {era} catalog=before.json sprouted=after.json"
            ))
            .exits(1)
            .prints("old: unknown argument");
        run("call = 'lock', args = { old = 1 }")
            .exits(1)
            .prints("old: unknown argument");
        run("call = 'lock', args = { new = 1 }, force = true").exits(0);
        run("call = 'refuse', outcome = 'tool-error'")
            .exits(1)
            .prints("no tool is named refuse");
    }
}

#[test]
fn a_string_of_several_lines_is_the_same_in_a_file_with_crlf() {
    let sandbox = project("modern");
    let test = "[[test]]\nname = \"a\"\ncall = \"mirror\"\nforce = true\nargs.text = \"\"\"\none\ntwo\"\"\"\n";
    let crlf =
        |expected: &str| format!("{test}expect.text = \"{expected}\"\n").replace('\n', "\r\n");
    sandbox.write("tests/mcp/a.toml", crlf(r"one\ntwo"));
    sandbox.run("test").exits(0);
    sandbox.write("tests/mcp/a.toml", crlf(r"one\r\ntwo"));
    sandbox
        .run("test")
        .exits(1)
        .prints(r#"- text: "one\r\ntwo""#);
}

#[test]
fn a_new_row_s_number_may_differ_in_a_kept_test() {
    let sandbox = Sandbox::new();
    let tool = json!({ "name": "canned", "inputSchema": { "type": "object" } });
    sandbox.write("tools.json", json!([tool]).to_string());
    let server = "-- fixture catalog=tools.json edition=row.json";
    sandbox.write("row.json", r#"{"id": 3, "owner_id": 7}"#);
    sandbox
        .run(&format!("call canned --record a.jsonl {server}"))
        .exits(0);
    sandbox.run("test --from a.jsonl tests/mcp/a.toml").exits(0);
    sandbox.write("row.json", r#"{"id": 4, "owner_id": 7}"#);
    sandbox.run(&format!("test {server}")).exits(0);
    sandbox.write("row.json", r#"{"id": 5, "owner_id": 8}"#);
    sandbox
        .run(&format!("test {server}"))
        .exits(1)
        .prints("owner_id: 8");
    sandbox.run(&format!("test --update {server}")).exits(0);
    let updated = sandbox.read("tests/mcp/snapshots/a/canned.json");
    assert!(
        updated.contains(r#""id": 3"#) && updated.contains(r#""owner_id": 8"#),
        "{updated}"
    );
}

#[test]
fn a_tool_added_in_the_middle_shows_as_one_difference() {
    let sandbox = Sandbox::new();
    let list = |names: &[&str]| {
        let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
        sandbox.write(
            "tools.json",
            json!(names.iter().map(tool).collect::<Vec<_>>()).to_string(),
        );
    };
    list(&["add", "drop", "find", "get"]);
    sandbox.run("init -- fixture catalog=tools.json").exits(0);
    for (names, path) in [
        (&["add", "count", "drop", "find", "get"][..], "tools[count]"),
        (&["add", "drop", "get"], "tools[find]"),
    ] {
        list(names);
        let report = sandbox.run("test --json").exits(1).json();
        let differences = report["tests"][0]["failures"][0]["differences"]
            .as_array()
            .unwrap();
        assert_eq!(differences.len(), 1, "{report}");
        assert_eq!(differences[0]["path"], path);
    }
}

#[test]
fn a_failed_snapshot_names_the_keys_that_would_pass_it() {
    let sandbox = Sandbox::new();
    let test = "[[test]]\nname = \"a\"\ncall = \"canned\"\nforce = true\nsnapshot = true\n";
    let server = "-- fixture edition=answer.json";
    sandbox.write("tests/mcp/a.toml", test);
    sandbox.write("answer.json", r#"{"took": 3, "tags": ["a", "b"]}"#);
    sandbox.run(&format!("test --update {server}")).exits(0);
    sandbox.write("answer.json", r#"{"took": 4, "tags": ["b", "a"]}"#);
    let keys = [r#"ignore = ["$.took"]"#, r#"unordered = ["$.tags"]"#];
    sandbox
        .run(&format!("test {server}"))
        .exits(1)
        .prints(&keys.join(" and "));
    sandbox.write("tests/mcp/a.toml", format!("{test}{}", keys.join("\n")));
    sandbox.run(&format!("test {server}")).exits(0);
}

#[test]
fn a_mistake_in_a_setup_a_capture_or_a_variable_names_its_own_line() {
    let sandbox = project("modern");
    let run = |text: String| {
        sandbox.write("tests/mcp/a.toml", text);
        sandbox.run("test")
    };
    let setup = "setup = [\"sh\", \"-c\", \"echo no table; exit 4\"]\n";
    run(format!("{WRITE}{setup}"))
        .exits(2)
        .tells("line 4")
        .tells("top of the file");
    run(format!("# seeds\n{setup}{WRITE}"))
        .exits(1)
        .prints("a.toml:2: the setup sh exited with status 4")
        .prints("no table");
    run(format!("{WRITE}contains = \"{{{{nope}}}}\"\n"))
        .exits(2)
        .tells("line 4");
    run(format!("{WRITE}args.a = \"${{NOPE}}\"\n"))
        .exits(1)
        .prints("a.toml:4: the variable NOPE");
}

#[test]
fn an_answer_fails_its_test_unless_the_server_asks() {
    for era in ERAS {
        let sandbox = project(era);
        let declining = |tool: &str| {
            format!("[[test]]\nname = \"{tool}\"\ncall = \"{tool}\"\nanswer.action = \"decline\"\n")
        };
        sandbox.write(
            "tests/mcp/a.toml",
            declining("interview") + &declining("lock"),
        );
        sandbox
            .run("test")
            .exits(1)
            .prints("a.toml:8: the test has an answer")
            .prints("1 passed, 1 failed");
    }
}

#[test]
fn under_watch_the_command_runs_again_when_a_test_is_saved() {
    let sandbox = project("modern");
    sandbox.write("tests/mcp/a.toml", WRITE);
    let screen = sandbox.screen("test --watch src");
    screen.shows("1 passed, 0 failed");
    sandbox.write(
        "tests/mcp/a.toml",
        format!("{WRITE}contains = \"no such words\"\n"),
    );
    screen.shows("a.toml was saved").shows("0 passed, 1 failed");
}

#[test]
fn each_test_s_call_is_sent_once_and_in_order_whatever_came_of_the_test_before() {
    let sum = |number: usize, more: &str| {
        format!(
            "[[test]]\nname = \"{number}\"\ncall = \"sum\"\nargs = {{ a = {number}, b = 0 }}\n{more}\n"
        )
    };
    let tests = [
        sum(1, "expect.sum = 1"),
        sum(2, "expect.sum = 0"),
        sum(3, "expect.sum = 3"),
        sum(4, "outcome = 'tool-error'"),
        sum(5, "contains = '${UNSET}'"),
        sum(6, "").replace("b = 0", "c = 0"),
        sum(7, "expect.sum = 7"),
    ];
    for era in ERAS {
        let sandbox = project(era);
        sandbox.write("tests/mcp/a.toml", tests.concat());
        let report = sandbox.run("test --record a.jsonl --json").exits(1).json();
        let passed: Vec<bool> = report["tests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|test| test["passed"] == true)
            .collect();
        assert_eq!(passed, [true, false, true, false, false, false, true]);
        let sent: Vec<_> = sandbox
            .arguments()
            .iter()
            .map(|it| it["a"].clone())
            .collect();
        assert_eq!(sent, [1, 2, 3, 4, 5, 7]);
        sandbox.run("replay a.jsonl").exits(0).prints("6 same");
    }
}
