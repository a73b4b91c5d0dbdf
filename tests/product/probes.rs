//! `check --probe` against a shop with one bug at a time. The rules' own cases are in `src/audit/tests.rs`.

use serde_json::Value;

use super::harness::{ERAS, Sandbox, made_up};

const TILL: &str = "[[test]]\nname = \"till\"\n[[test.step]]\ncall = \"open_till\"\nargs = { password_hint = \"the cat\" }\n[[test.step]]\ncall = \"count_till\"";

fn serious(report: &Value) -> Vec<String> {
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["severity"] != "hint");
    findings
        .map(|it| {
            format!(
                "{} {}",
                it["rule"].as_str().unwrap(),
                it["subject"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn a_sound_server_gets_no_warning_and_the_same_calls_each_time() {
    for era in ERAS {
        let (sandbox, line) = (
            Sandbox::new(),
            format!("check --probe --json -- fixture shop {era} journal=journal"),
        );
        let report = sandbox.run(&line).exits(0).tells("--allow").json();
        assert_eq!(serious(&report), [""; 0]);
        assert_eq!(
            report["reach"],
            serde_json::json!({ "tools": 5, "probed": 4, "worked": 3 })
        );
        let first = sandbox.arguments();
        sandbox.run(&line).exits(0);
        assert_eq!(sandbox.arguments()[first.len()..], first);
    }
}

#[test]
fn each_bug_is_one_finding_on_the_right_tool() {
    let token = made_up("shop", 32);
    for (bug, finding) in [
        ("crash", "unanswered-probe list_orders.sort"),
        ("late-crash", "unanswered-probe list_orders.sort"),
        ("one-order", "runtime-exception get_order.order_id"),
        ("wildcard", "runtime-exception get_order.order_id"),
        ("skips-rows", "broken-pages list_orders"),
        ("leak", "leaked-secret get_order"),
        ("blocks", "blocks-others weigh_stock"),
        ("no-ping", "ping-unanswered fixture"),
        ("startles", "dies-on-notification fixture"),
    ] {
        let ran = Sandbox::new().run(&format!(
            "check --probe --json -e SHOP_TOKEN={token} -- fixture shop bug={bug}"
        ));
        assert_eq!(serious(&ran.never_says(&token).json()), [finding], "{bug}");
    }
}

#[test]
fn plain_check_tries_the_other_era_and_the_end_of_input() {
    for (options, finding) in [
        ("bug=lingers", "outlives-input fixture"),
        ("modern bug=half-legacy", "other-era fixture"),
    ] {
        assert_eq!(
            serious(
                &Sandbox::new()
                    .run(&format!("check --json -- fixture shop {options}"))
                    .json()
            ),
            [finding]
        );
    }
}

#[test]
fn a_test_s_earlier_steps_are_sent_only_if_allowed_and_its_setup_only_after_a_yes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mcploupe.toml",
        "[server]\ncommand = [\"fixture\", \"shop\", \"bug=after-steps\"]",
    );
    sandbox.write("tests/mcp/a.toml", TILL);
    assert_eq!(
        serious(&sandbox.run("check --probe --json").json()),
        [""; 0]
    );
    let report = sandbox.run("check --probe --json --allow open_till").json();
    assert_eq!(serious(&report), ["runtime-exception count_till.unit"]);
    sandbox
        .shell(report["findings"][0]["repeat"].as_str().unwrap())
        .exits(1)
        .prints("division by zero");

    sandbox.write(
        "tests/mcp/a.toml",
        format!("setup = [\"touch\", \"seeded\"]\n{TILL}"),
    );
    sandbox
        .run("check --probe")
        .tells("touch seeded")
        .tells("--yes");
    assert!(!sandbox.path("seeded").exists());
    sandbox
        .run("check --probe --yes --allow open_till")
        .prints("division by zero");
    assert!(sandbox.path("seeded").exists());
}

#[test]
fn the_budget_is_kept_and_told() {
    let sandbox = Sandbox::new();
    sandbox
        .run("check --probe --max-calls 10 -- fixture shop journal=journal")
        .tells("--max-calls");
    assert!(sandbox.arguments().len() < 16);
}

#[test]
fn a_server_that_checks_no_origin_is_told_of() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture shop http modern");
    assert_eq!(
        serious(&sandbox.run(&format!("check --probe --json {url}")).json()),
        ["foreign-origin fixture"]
    );
    let report = sandbox
        .run(&format!(
            "check --probe --json -H 'Authorization: Bearer {}' {url}",
            made_up("guard", 32)
        ))
        .json();
    assert!(serious(&report).contains(&"token-mishandled fixture".into()));
}

#[test]
fn a_finding_is_kept_as_a_test_that_fails_until_it_is_mended() {
    let sandbox = Sandbox::new();
    sandbox.write("mcploupe.toml", "");
    let screen = sandbox.screen_of(120, 40, "-- fixture shop bug=one-order");
    screen
        .shows("list_orders")
        .keys("7P")
        .shows("Read-only tools")
        .keys("\r")
        .shows("3 of 5 tools worked")
        .shows("runtime-exception");
    screen
        .keys("g")
        .shows("keep as test")
        .keys("K")
        .shows("Name the test")
        .keys("\r")
        .shows("Kept in")
        .keys("e")
        .shows("sends")
        .shows("o7");
    sandbox.run("test -- fixture shop bug=one-order").exits(1);
    sandbox.run("test -- fixture shop").exits(0);
}
