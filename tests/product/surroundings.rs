//! What surrounds a test's call: callers, services, commands, restarts, replicas, and the checks beside the answer.

use std::net::TcpListener;

use super::harness::{ERAS, Sandbox, made_up, until};

const LOCKS: &str = "[[test]]\nname = \"it unlocks\"\n[[test.step]]\ncall = \"lock\"\ncapture = { handle = \"handle\" }\n";
const UNLOCKS: &str = "[[test.step]]\ncall = \"unlock\"\nargs = { handle = \"{{handle}}\" }\n";

fn project(era: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mcploupe.toml",
        format!("[server]\ncommand = [\"fixture\", \"{era}\", \"journal=journal\"]\n{more}"),
    );
    sandbox
}

/// Runs one test with these keys.
fn one(sandbox: &Sandbox, keys: &str) -> super::harness::Ran {
    sandbox.write(
        "tests/mcp/a.toml",
        format!("[[test]]\nname = \"one\"\n{keys}\n"),
    );
    sandbox.run("test")
}

#[test]
fn each_case_is_a_test_and_a_failure_names_it() {
    let sandbox = project("modern", "");
    let cases = "cases = [{ a = 1, sum = 2 }, { a = 5, sum = 7 }]\ncall = \"sum\"\nargs = { a = \"{{a}}\", b = 1 }\nexpect = { sum = \"{{sum}}\" }";
    sandbox.write(
        "tests/mcp/a.toml",
        format!("[[test]]\nname = \"{{{{a}}}} and one\"\n{cases}"),
    );
    sandbox
        .run("test")
        .exits(1)
        .prints("✓ 1 and one")
        .prints("✗ 5 and one")
        .prints("1 passed, 1 failed");
}

#[test]
fn lacks_max_tokens_and_together_fail_their_near_misses() {
    let sandbox = project("modern", "");
    let sum = "call = \"sum\"\nargs = { a = 20, b = 22 }";
    one(
        &sandbox,
        &format!("{sum}\nlacks = \"43\"\nmax_tokens = 100\ntogether = 3"),
    )
    .exits(0);
    assert_eq!(sandbox.arguments().len(), 3);
    one(&sandbox, &format!("{sum}\nlacks = [\"43\", \"42\"]"))
        .exits(1)
        .prints("contains \"42\"");
    one(&sandbox, &format!("{sum}\nmax_tokens = 1"))
        .exits(1)
        .prints("over max_tokens");
    one(
        &sandbox,
        &format!("{sum}\ntogether = 2\nexpect = {{ sum = 0 }}"),
    )
    .exits(1);
    one(&sandbox, &format!("{sum}\nlack = \"43\""))
        .exits(2)
        .tells("lacks");
}

#[test]
fn a_notification_must_come_with_its_params() {
    for era in ERAS {
        let sandbox = project(era, "");
        let updated = |uri| {
            format!(
                "notifies = [{{ method = \"notifications/resources/updated\", params = {{ uri = \"fixture://{uri}\" }} }}]"
            )
        };
        one(
            &sandbox,
            &format!("call = \"scribble\"\n{}", updated("notes")),
        )
        .exits(0);
        one(
            &sandbox,
            &format!("call = \"scribble\"\n{}", updated("other")),
        )
        .exits(1)
        .prints("fixture://notes");
        one(&sandbox, &format!("call = \"lock\"\n{}", updated("notes")))
            .exits(1)
            .prints("the server sent nothing");
    }
}

#[test]
fn pages_are_joined() {
    let sandbox = Sandbox::new();
    let file = |least| {
        format!(
            "[[test]]\nname = \"all\"\ncall = \"find_tickets\"\nargs = {{ limit = 2 }}\npages = true\nmatch = {{ tickets = {{ minItems = {least} }} }}"
        )
    };
    sandbox.write("a.toml", file(5));
    sandbox.run("test a.toml -- mcploupe demo --serve").exits(0);
    sandbox.write("a.toml", file(5000));
    sandbox.run("test a.toml -- mcploupe demo --serve").exits(1);
}

#[test]
fn a_caller_has_her_own_variables_and_her_token_is_masked() {
    let token = made_up("caller", 32);
    let sandbox = project(
        "modern",
        "[callers.ines]\nenv = { SHOWN_USER = \"ines\", SHOWN_TOKEN = \"${INES}\" }",
    )
    .with("INES", &token);
    let call = "call = \"environment\"\nexpect = { SHOWN_USER = \"ines\" }";
    one(&sandbox, &format!("as = \"ines\"\n{call}")).exits(0);
    one(&sandbox, call).exits(1);
    sandbox.run("test --as ines").exits(0);
    one(
        &sandbox,
        "as = \"ines\"\ncall = \"environment\"\ncontains = \"omar\"",
    )
    .exits(1)
    .prints("as ines")
    .never_says(&token);
    one(&sandbox, &format!("as = \"inez\"\n{call}"))
        .exits(2)
        .tells("ines");
    sandbox
        .run("call environment --as ines")
        .exits(0)
        .prints("ines");
}

#[test]
fn a_restart_and_a_replica_each_lose_what_is_in_memory() {
    for era in ERAS {
        let sandbox = project(era, "");
        sandbox.write("tests/mcp/a.toml", format!("{LOCKS}{UNLOCKS}"));
        sandbox.run("test").exits(0);
        sandbox
            .run("test --replicas 2")
            .exits(1)
            .prints("on process 2 of 2")
            .prints("it passes on one process");
        sandbox.write(
            "tests/mcp/a.toml",
            format!("{LOCKS}[[test.step]]\nrestart = true\n{UNLOCKS}"),
        );
        sandbox.run("test").exits(1).prints("unknown handle");
    }
}

#[test]
fn a_command_shares_the_server_s_folder_and_fails_by_its_status_or_output() {
    let sandbox = project(
        "modern",
        "[test]\nsetup = [\"sh\", \"-c\", \"echo '{\\\"rows\\\": 1}' > $MCPLOUPE_TMP/rows; tail -f /dev/null &\"]",
    );
    let read = "run = [\"cat\", \"${MCPLOUPE_TMP}/rows\"]";
    one(&sandbox, &format!("{read}\nexpect = {{ rows = 1 }}")).exits(0);
    one(&sandbox, &format!("{read}\nexpect = {{ rows = 2 }}")).exits(1);
    one(
        &sandbox,
        "run = [\"sh\", \"-c\", \"echo locked >&2; exit 4\"]",
    )
    .exits(1)
    .prints("status 4")
    .prints("locked");
}

#[test]
fn a_teardown_runs_after_a_failure_and_fails_the_run_itself() {
    let sandbox = project("modern", "[test]\nteardown = [\"mkdir\", \"torn\"]");
    one(&sandbox, "call = \"refuse\"").exits(1);
    assert!(sandbox.path("torn").exists());
    one(&sandbox, "call = \"lock\"")
        .exits(1)
        .prints("the teardown");
}

#[test]
fn a_service_is_awaited_and_always_ended() {
    let service = "[test]\nservices = [\"rates\"]\n[services.rates]\ncommand = [\"./rates\"]\nready = \"listening\"";
    let sandbox = project("modern", service);
    let is_gone = || {
        sandbox
            .shell("kill -0 $(cat pid) && ! grep -q ') Z' /proc/$(cat pid)/stat; echo $?")
            .out
            .trim()
            != "0"
    };
    sandbox.script(
        "rates",
        "tail -f /dev/null & echo $! > pid; echo listening; wait",
    );
    one(&sandbox, "call = \"refuse\"")
        .exits(1)
        .prints("expected ok");
    until(is_gone, "the service's child to end");

    sandbox.write(
        "tests/mcp/a.toml",
        "[[test]]\nname = \"long\"\ncall = \"stall\"",
    );
    let mut running = sandbox.start("mcploupe test");
    sandbox.until_received("tools/call", 2);
    sandbox.shell(&format!("kill {}", running.0.id())).exits(0);
    running.0.wait().unwrap();
    until(is_gone, "the service's child to end after a signal");

    sandbox.script("rates", "echo no licence; exit 7");
    one(&sandbox, "call = \"lock\"")
        .exits(1)
        .prints("status 7")
        .prints("no licence");
}

#[test]
fn a_server_is_as_fresh_as_asked() {
    for (fresh, starts) in [("test", 4), ("file", 2), ("run", 1)] {
        let sandbox = project("legacy", &format!("[test]\nfresh = \"{fresh}\""));
        for file in ["a", "b"] {
            sandbox.write(&format!("tests/mcp/{file}.toml"), "[[test]]\nname = \"one\"\ncall = \"lock\"\n[[test]]\nname = \"two\"\ncall = \"lock\"");
        }
        sandbox.run("test").exits(0);
        assert_eq!(sandbox.received("initialize").len(), starts, "{fresh}");
    }
}

#[test]
fn another_process_on_the_port_never_answers_for_the_server() {
    let (sandbox, taken) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/mcp", taken.local_addr().unwrap());
    sandbox.write(
        "mcploupe.toml",
        format!("[server]\ncommand = [\"fixture\"]\nurl = \"{url}\""),
    );
    sandbox.run("tools").exits(3).tells("listens at");
}

#[test]
fn a_kept_call_brings_the_call_that_revealed_its_tool() {
    let sandbox = project("modern", "");
    let screen = sandbox.screen_of(120, 40, "-- fixture modern");
    screen
        .shows("sprout")
        .keys("/sprout\r")
        .shows("send")
        .keys("\r")
        .shows("planted")
        .shows("seedling");
    screen
        .keys("\x1b")
        .shows("enter open")
        .keys("/\x15seedling\r")
        .shows("send")
        .keys("\r")
        .shows("Calls 2")
        .shows("✓ ok");
    screen
        .shows("keep as test")
        .keys("K")
        .shows("sprout then seedling")
        .keys("\r")
        .shows("Name the test")
        .keys("\r")
        .shows("Kept in");
    sandbox.run("test").exits(0).prints("1 passed");
}

#[test]
fn the_tests_tab_shows_each_case_its_own_values() {
    let sandbox = Sandbox::new();
    sandbox.write("tests/mcp/a.toml", "[[test]]\nname = 'adds {{a}}'\ncases = [{a=41}, {a=57}]\ncall = 'sum'\nargs = { a = '{{a}}', b = 1 }");
    sandbox
        .screen("-- fixture")
        .shows("sum")
        .keys("8")
        .shows("adds 57")
        .keys("G")
        .shows("a = 57")
        .keys("k")
        .shows("a = 41");
}
