//! Tests that must not pass, and tests that must not fail.

use serde_json::json;

use super::harness::{Sandbox, made_up};

/// A project with one test, which has these keys beside its name.
fn with_test(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tests/mcp/a.toml",
        format!("[[test]]\nname = \"it\"\n{keys}\n"),
    );
    sandbox
}

#[test]
fn a_check_that_checks_nothing_is_a_mistake_in_the_file() {
    for check in [
        "match = { sum = { pattern = '[0-9' } }",
        "match = { sum = { format = 'datetime' } }",
        "match = { sum = { '$ref' = '#/nowhere' } }",
        "match = { sum = {} }",
        "match = {}",
        "expect = {}",
        "contains = ''",
        "contains = []",
        "capture = { n = { pattern = 'no group' } }",
    ] {
        with_test(&format!("call = 'sum'\nargs = {{ a = 1, b = 2 }}\n{check}"))
            .run("test -- fixture")
            .exits(2)
            .tells("a.toml, line 5");
    }
}

#[test]
fn only_a_test_s_own_ignore_lifts_its_expect() {
    for (own, code) in [("", 1), ("ignore = ['sum']", 0)] {
        let sandbox = with_test(&format!(
            "call = 'sum'\nargs = {{ a = 1, b = 2 }}\nexpect = {{ sum = 4 }}\n{own}"
        ));
        sandbox.write("mcploupe.toml", "[compare]\nignore = ['sum']\n");
        sandbox.run("test -- fixture").exits(code);
    }
}

#[test]
fn an_answer_with_a_field_that_no_question_has_fails() {
    with_test("call = 'interview'\nanswer = { city = 'Oslo', nights = 3 }")
        .run("test -- fixture")
        .exits(0);
    with_test("call = 'interview'\nanswer = { city = 'Oslo', nigths = 3 }")
        .run("test -- fixture")
        .exits(1)
        .prints("did you mean nights");
}

#[test]
fn names_that_differ_in_a_sign_are_two_tests_with_a_snapshot_each() {
    let sandbox = Sandbox::new();
    let test = |a: i32| {
        format!(
            "[[test]]\nname = 'limit {a}'\ncall = 'sum'\nargs = {{ a = {a}, b = 0 }}\nsnapshot = true\n"
        )
    };
    sandbox.write("tests/mcp/a.toml", test(-1) + &test(1));
    sandbox
        .run("test --update -- fixture")
        .exits(0)
        .prints("2 snapshots written");
    sandbox.run("test -- fixture").exits(0).prints("2 passed");
    sandbox.write("tests/mcp/a.toml", test(1) + &test(1));
    sandbox.run("test -- fixture").exits(2).tells("also named");
}

#[test]
fn a_linked_folder_is_searched_once() {
    let sandbox = with_test("call = 'mirror'");
    sandbox.write(
        "common/b.toml",
        "[[test]]\nname = 'linked'\ncall = 'refuse'\n",
    );
    sandbox
        .shell("ln -s ../../common tests/mcp/common && ln -s ../tests/mcp common/back")
        .exits(0);
    sandbox
        .run("test -- fixture")
        .exits(1)
        .prints("1 passed, 1 failed");
}

#[test]
fn no_failure_shows_part_of_a_secret_wherever_it_is_cut() {
    let passphrase = ["a", "b", "c", "d"].map(|seed| made_up(seed, 9)).join(" ");
    let spotted = format!("ghp_{}", made_up("token", 36));
    for (secret, flags) in [
        (&passphrase, format!("--secret 'WORDS={passphrase}'")),
        (&spotted, String::new()),
    ] {
        let (sandbox, mut tests) = (Sandbox::new(), String::new());
        for pad in (0..620).step_by(13) {
            let args = format!(
                "force = true\nargs = {{ v = '{} {secret} end' }}",
                "x".repeat(pad)
            );
            for (index, check) in [
                "outcome = 'tool-error'",
                "contains = 'zz'",
                "match = { v = { const = 1 } }",
                "match = { 'a.b' = { const = 1 } }",
            ]
            .iter()
            .enumerate()
            {
                tests += &format!(
                    "[[test]]\nname = '{pad} {index}'\ncall = 'mirror'\n{args}\n{check}\n"
                );
            }
        }
        sandbox.write("tests/mcp/a.toml", tests);
        let printed = sandbox
            .run(&format!("test --junit report.xml {flags} -- fixture"))
            .exits(1)
            .prints("{{secret:")
            .out;
        let all = printed
            + &sandbox.run(&format!("test --json {flags} -- fixture")).out
            + &sandbox.read("report.xml");
        assert!(!all.contains(&secret[..9]));
    }
}

#[test]
fn a_report_holds_no_character_that_xml_forbids() {
    let sandbox =
        with_test("call = 'mirror'\nforce = true\nargs = { v = \"\\uffff\" }\ncontains = 'zz'");
    sandbox
        .run("test --junit report.xml -- fixture")
        .exits(1)
        .prints("\u{ffff}");
    assert!(!sandbox.read("report.xml").contains('\u{ffff}'));
}

#[test]
fn arguments_are_validated_as_the_server_s_own_validator_would() {
    let sandbox = Sandbox::new();
    let properties = json!({ "url": { "type": "string", "format": "uri" }, "text": { "type": "string", "pattern": "^a[^]*$" } });
    let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties });
    sandbox.write(
        "catalog",
        json!([{ "name": "look", "inputSchema": schema }]).to_string(),
    );
    let call =
        |arguments: &str| sandbox.run(&format!("call look {arguments} -- fixture catalog=catalog"));
    call("url=https://wiki.example/Köln text=ab")
        .exits(0)
        .never_says("warning");
    call("url:=7").exits(2);
    call("text=ba").exits(2).tells("does not match");
}
