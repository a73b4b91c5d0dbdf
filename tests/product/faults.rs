//! Servers that misbehave: the good data survives, and the fault is named once.

use serde_json::json;

use super::harness::{Sandbox, until};

#[test]
fn a_fault_that_can_be_worked_around_is_one_warning() {
    for (fault, named) in [
        ("noise", "logs belong on stderr"),
        ("bom", "byte order mark"),
        ("latin1", "not valid UTF-8"),
        ("twice", "more than once"),
        ("stray", "id 7777"),
        ("batch", "JSON-RPC batch"),
        ("deaf", "did not answer server/discover"),
        ("fragile", "exited on server/discover"),
        ("bad-entry", "schemaless has no inputSchema"),
    ] {
        let ran = Sandbox::new()
            .run(&format!("call sum a=2 b=3 -- fixture fault={fault}"))
            .exits(0)
            .prints("{\"sum\":5}");
        assert_eq!(ran.err.matches(named).count(), 1, "{fault}: {}", ran.err);
    }
}

#[test]
fn a_batch_is_no_fault_in_the_one_revision_that_allows_it() {
    Sandbox::new()
        .run("call sum a=2 b=3 -- fixture fault=batch revision=2025-03-26")
        .exits(0)
        .never_says("batch");
}

#[test]
fn malformed_entries_are_listed_as_sent() {
    let listed = Sandbox::new()
        .run("tools --json -- fixture fault=bad-entry")
        .exits(0)
        .json();
    assert_eq!(
        listed["tools"].as_array().unwrap()[18..],
        [json!({ "name": "schemaless" }), json!(42)]
    );
}

#[test]
fn a_cursor_that_repeats_ends_the_listing_with_each_tool_once() {
    let ran = Sandbox::new()
        .run("tools --json -- fixture fault=loop page=5")
        .exits(1)
        .tells("may be incomplete");
    assert_eq!(ran.json()["tools"].as_array().unwrap().len(), 18);
}

#[test]
fn a_bad_result_is_shown_and_explained() {
    Sandbox::new()
        .run("call sum a=1 b=1 -- fixture fault=off-schema")
        .exits(1)
        .prints("many")
        .tells("breaks the outputSchema: sum");
    Sandbox::new()
        .run("call sum a=1 b=1 -- fixture fault=odd-block")
        .exits(0)
        .prints("toast")
        .tells("smell");
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call mirror -- fixture fault=deep")
        .exits(3)
        .tells("limit of 100 levels");
    sandbox
        .run("call mirror --max-message 1 -- fixture fault=huge")
        .exits(3)
        .tells("limit of 1 MiB");
    sandbox
        .run("call nag -- fixture modern")
        .exits(3)
        .tells("limit of 10 rounds");
}

#[test]
fn a_server_that_cannot_start_is_explained() {
    Sandbox::new()
        .run("tools -- fixture fault=no-start")
        .exits(3)
        .tells("status 7")
        .tells("LEDGER_PATH")
        .never_says("discover");
    Sandbox::new()
        .run("tools -- no-such-program")
        .exits(3)
        .tells("no-such-program");
}

#[test]
fn references_that_loop_or_lead_outside_are_reported_and_not_followed() {
    let sandbox = Sandbox::new();
    let properties = json!({ "far": { "$ref": "http://127.0.0.1:9/schema" }, "knot": { "$ref": "#/properties/knot" } });
    sandbox.write(
        "catalog",
        json!([{ "name": "t", "inputSchema": { "type": "object", "properties": properties } }])
            .to_string(),
    );
    sandbox
        .run("call t far:=1 knot:=2 -- fixture catalog=catalog")
        .exits(0)
        .tells("is unresolved")
        .tells("loops");
}

#[test]
fn no_text_of_the_server_can_drive_the_terminal() {
    let sandbox = Sandbox::new();
    for command in [
        "tools",
        "tools --json",
        "call mirror",
        "call mirror --json",
        "check",
        "cost --markdown",
    ] {
        let ran = sandbox.run(&format!("{command} -- fixture fault=escapes"));
        assert!(
            !(ran.out + &ran.err).contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{command}"
        );
    }
    let text = &sandbox
        .run("call mirror --json -- fixture fault=escapes")
        .json()["content"][0]["text"];
    assert!(
        text.as_str().unwrap().ends_with("\u{9b}\u{202e}"),
        "--json must escape, not drop"
    );
}

#[test]
fn a_stubborn_server_and_its_children_end_with_us() {
    let sandbox = Sandbox::new();
    // The child holds the pipe open for as long as it lives.
    sandbox.shell("mkfifo alive").exits(0);
    let mut watcher = sandbox.start("cat alive");
    sandbox
        .run("call mirror -- sh -c 'trap \"\" TERM; sleep 600 > alive & fixture fault=stubborn'")
        .exits(0);
    let watcher = std::cell::RefCell::new(&mut watcher.0);
    until(
        || watcher.borrow_mut().try_wait().unwrap().is_some(),
        "the grandchild's end",
    );
}

#[test]
fn a_server_under_a_wrapper_gets_to_clean_up() {
    let sandbox = Sandbox::new();
    let server = sandbox.script(
        "server",
        "trap 'sleep 0.05; echo yes > cleaned; exit' TERM\nfixture fault=stubborn",
    );
    sandbox
        .run(&format!("tools -- sh -c '{server}; true'"))
        .exits(0);
    assert_eq!(sandbox.read("cleaned"), "yes\n");
}

#[test]
fn check_ends_although_every_listing_announces_a_change() {
    assert!(
        Sandbox::new()
            .run("check --json -- fixture fault=echo")
            .json()["findings"]
            .is_array()
    );
}

#[test]
fn a_deep_value_that_breaks_a_recursive_union_is_refused() {
    let sandbox = Sandbox::new();
    let node = json!({ "$ref": "#/$defs/Node" });
    let variants = ["a", "b", "c"].map(
        |op| json!({ "type": "object", "properties": { "inner": node, "op": { "const": op } } }),
    );
    let schema =
        json!({ "properties": { "tree": node }, "$defs": { "Node": { "anyOf": variants } } });
    sandbox.write(
        "catalog",
        json!([{ "name": "t", "inputSchema": schema }]).to_string(),
    );
    let tree = |leaf| (0..40).fold(leaf, |inner, _| json!({ "inner": inner, "op": "c" }));
    sandbox
        .run(&format!(
            "call t 'tree:={}' -- fixture catalog=catalog",
            tree(json!({}))
        ))
        .exits(0);
    sandbox
        .run(&format!(
            "call t 'tree:={}' -- fixture catalog=catalog",
            tree(json!(1))
        ))
        .exits(2)
        .tells("does not fit");
}
