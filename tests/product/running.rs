//! How a run of tests treats its server, from the command and from the dashboard.

use super::harness::Sandbox;

const SUM: &str =
    "[[test]]\nname = \"it adds\"\ncall = \"sum\"\nargs = { a = 1, b = 2 }\nexpect = { sum = 3 }\n";
const WRONG: &str = "[[test]]\nname = \"it is wrong\"\ncall = \"sum\"\nargs = { a = 1, b = 2 }\nexpect = { sum = 4 }\n";
const STALL: &str = "[[test]]\nname = \"it stalls\"\ncall = \"stall\"\n";

fn with_tests(tests: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tests/mcp/a.toml", tests.concat());
    sandbox
}

#[test]
fn a_server_that_holds_a_lock_gets_one_verdict_from_both_front_ends() {
    let sandbox = with_tests(&[SUM, WRONG]);
    sandbox.write(
        "mcploupe.toml",
        "[server]\ncommand = [\"fixture\", \"exclusive=db\"]\n",
    );
    sandbox.run("test").exits(1).prints("1 passed, 1 failed");
    let screen = sandbox.screen_of(120, 30, "");
    screen
        .shows("mcploupe.toml")
        .keys("\r")
        .shows("● connected")
        .keys("8")
        .shows("it adds");
    screen
        .keys("A")
        .shows("tests ✓ 1 ✗ 1")
        .keys("j")
        .shows("- sum: 4")
        .shows("● connected");
}

#[test]
fn a_server_that_hangs_is_started_again_for_the_next_test() {
    with_tests(&[STALL, SUM])
        .run("test --timeout 1 -- fixture fault=hang")
        .exits(1)
        .prints("✓ it adds")
        .prints("1 passed, 1 failed");
}

#[test]
fn max_time_ends_the_whole_run_and_no_later_test_passes() {
    with_tests(&[STALL, SUM])
        .run("test --max-time 1 -- fixture")
        .exits(3)
        .prints("--max-time")
        .prints("0 passed, 2 failed");
}

#[test]
fn what_is_logged_just_after_a_failure_belongs_to_it() {
    let refuse = "[[test]]\nname = \"it is refused\"\ncall = \"refuse\"\n";
    let report = with_tests(&[refuse, WRONG])
        .run("test --json -- fixture fault=late-log")
        .exits(1)
        .json();
    assert!(
        report["tests"][0].to_string().contains("logged late"),
        "{report}"
    );
    assert!(!report["tests"][1].to_string().contains("logged late"));
}

#[test]
fn tests_that_expect_an_error_share_one_listing() {
    let refused = |number: usize| {
        format!("[[test]]\nname = \"no {number}\"\ncall = \"refuse\"\noutcome = \"tool-error\"\n")
    };
    let sandbox = with_tests(&[&(0..20).map(refused).collect::<String>()]);
    sandbox.run("test -- fixture journal=journal").exits(0);
    assert_eq!(sandbox.received("tools/list").len(), 1);
}
