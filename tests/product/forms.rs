//! Forms: what is shown is what is sent.

use serde_json::{Value, json};

use super::harness::Sandbox;
use super::screen::Screen;

fn form(sandbox: &Sandbox, schema: Value) -> Screen {
    sandbox.write(
        "catalog",
        json!([{ "name": "only", "inputSchema": schema }]).to_string(),
    );
    let screen = sandbox.screen("-- fixture catalog=catalog journal=journal");
    screen.shows("only").keys("\r").shows("sends {}");
    screen
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

#[test]
fn a_field_is_unset_null_or_a_value_and_defaults_are_not_sent() {
    let (sandbox, text) = (
        Sandbox::new(),
        json!({ "type": ["string", "null"], "default": "usual" }),
    );
    let screen = form(
        &sandbox,
        object(
            json!({ "left": text, "empty": text, "nothing": text, "undone": text, "price": { "type": "number" } }),
        ),
    );
    screen
        .shows("unset, default \"usual\"")
        .keys("\tx<bs>\t<c-n>\tgone<c-x>\t1.50\r")
        .shows("✓ ok");
    assert_eq!(
        sandbox.arguments()[0].to_string(),
        r#"{"empty":"","nothing":null,"price":1.50}"#
    );
}

#[test]
fn lists_maps_unions_and_recursion_can_be_filled() {
    let sandbox = Sandbox::new();
    let shape = |kind: &str, size: &str| json!({ "type": "object", "properties": { "kind": { "const": kind }, size: { "type": "integer" } }, "required": ["kind"] });
    let mut schema = object(json!({
        "tags": { "type": "array", "items": { "type": "string" } },
        "stock": { "type": "object", "additionalProperties": { "type": "boolean" } },
        "shape": { "oneOf": [shape("circle", "radius"), shape("square", "side")] },
        "tree": { "$ref": "#/$defs/Tree" },
    }));
    schema["$defs"] = json!({ "Tree": object(json!({ "next": { "$ref": "#/$defs/Tree" }, "leaf": { "type": "integer" } })) });
    let screen = form(&sandbox, schema);
    screen
        .keys("red\t green\t blue<c-x>\t nuts\tt\t\t<right>\t\t4\t  \t7\r")
        .shows("✓ ok");
    assert_eq!(
        sandbox.arguments(),
        [
            json!({ "tags": ["red", "green"], "stock": { "nuts": true }, "shape": { "kind": "square", "side": 4 }, "tree": { "next": { "leaf": 7 } } })
        ]
    );
}

#[test]
fn invalid_input_is_pointed_out_and_sent_only_on_purpose() {
    let sandbox = Sandbox::new();
    let screen = form(
        &sandbox,
        json!({ "type": "object", "properties": { "count": { "type": "integer", "maximum": 5 }, "name": {} }, "required": ["name"] }),
    );
    screen
        .keys("\t\t9")
        .shows("✗ 9 is greater than the maximum of 5")
        .lacks("is required")
        .keys("\r")
        .shows("not sent")
        .shows("is required");
    screen.keys("<c-f>").shows("✓ ok");
    assert_eq!(sandbox.arguments(), [json!({ "count": 9 })]);
}

#[test]
fn a_paste_never_sends() {
    let sandbox = Sandbox::new();
    let screen = form(&sandbox, object(json!({ "body": { "type": "string" } })));
    screen
        .keys("\x1b[200~one\rtwo\r\x1b[201~three<c-j>four")
        .shows(r#"{"body":"one\ntwo\nthree\nfour"}"#)
        .keys("\r")
        .shows("✓ ok");
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn the_arguments_can_be_edited_as_json_here_or_in_the_editor() {
    let sandbox = Sandbox::new();
    let editor = sandbox.script("editor", "sed s/1/2/ \"$2\" > edited && cp edited \"$2\"");
    let sandbox = sandbox.with("EDITOR", &format!("{editor} --wait"));
    let screen = form(&sandbox, object(json!({ "n": { "type": "integer" } })));
    screen
        .keys("<c-e><right>\"n\":")
        .shows("not JSON")
        .keys("1<c-e>")
        .shows("sends {\"n\":1}")
        .keys("<c-o>")
        .shows("sends {\"n\":2}")
        .keys("\r")
        .shows("✓ ok");
    assert_eq!(sandbox.arguments(), [json!({ "n": 2 })]);
}

#[test]
fn the_connection_goes_on_while_the_editor_is_open() {
    let sandbox = Sandbox::new();
    // The editor ends only once the task has been polled again.
    let editor = sandbox.script("editor", "polls() { grep -c tasks/get journal; }; before=$(polls); until [ $(polls) -gt $((before + 1)) ]; do :; done; echo '{\"a\":5}' > \"$1\"");
    let sandbox = sandbox.with("EDITOR", &editor);
    let screen = sandbox.screen("-- fixture journal=journal");
    screen
        .shows("sum")
        .keys("/bake\rendless\r")
        .shows("task working");
    screen.keys("<esc>/sum\r<c-o>").shows("sends {\"a\":5}");
}

#[test]
fn templates_and_prompts_use_the_same_form_with_completion() {
    let sandbox = Sandbox::new();
    sandbox
        .screen("-- fixture")
        .shows("Res. 2")
        .keys("2/shelf\ra b\tx&y\r")
        .shows("at fixture://shelf/a%20b?title=x%26y");
    sandbox
        .screen("demo")
        .shows("Pro. 1")
        .keys("3\rp<c-t>")
        .shows("platform")
        .keys("\r\r")
        .shows("oldest open tickets of platform");
}

#[test]
fn keys_that_move_the_cursor_in_a_shell_never_send() {
    let sandbox = Sandbox::new();
    let screen = form(&sandbox, object(json!({ "body": { "type": "string" } })));
    screen
        .keys("one two\x1b[1;3Dr<c-a><c-f>-")
        .shows(r#"{"body":"o-ne rtwo"}"#)
        .keys("\r")
        .shows("✓ ok");
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn typing_goes_on_through_a_change_of_the_definition() {
    let sandbox = Sandbox::new();
    let text = json!({ "type": "string" });
    let screen = form(&sandbox, object(json!({ "body": text })));
    let change = |properties: Value, shown: &str| {
        sandbox.write(
            "catalog",
            json!([{ "name": "only", "inputSchema": object(properties) }]).to_string(),
        );
        screen.keys("<c-r>").shows(shown);
    };
    screen.keys("hello wor");
    change(json!({ "body": text, "second": text }), "second");
    screen
        .keys("ld")
        .shows(r#"{"body":"hello world"}"#)
        .keys("<c-e>unparsed")
        .shows("not JSON");
    change(json!({ "body": text }), "−");
    screen.keys("<esc><esc>\r").shows("unparsed{");
}

#[test]
fn the_row_that_adds_an_item_leaves_the_list_alone() {
    let sandbox = Sandbox::new();
    let screen = form(
        &sandbox,
        object(json!({ "tags": { "type": "array", "items": { "type": "string" } } })),
    );
    screen
        .keys("red\t<c-x>\x1b[200~[1]\x1b[201~\r")
        .shows("✓ ok");
    assert_eq!(sandbox.arguments(), [json!({ "tags": ["red", "[1]"] })]);
}

#[test]
fn a_missing_member_is_one_of_the_chosen_variant() {
    let by = |name: &str| json!({ "type": "object", "properties": { name: { "type": "string" } }, "required": [name] });
    let sandbox = Sandbox::new();
    let screen = form(
        &sandbox,
        object(json!({ "parent": { "oneOf": [by("page"), by("table")] } })),
    );
    screen.keys("<right>\r").shows("parent.table: is required");
}

#[test]
fn a_very_long_text_is_edited_at_both_ends_and_sent_whole() {
    let sandbox = Sandbox::new();
    let screen = form(&sandbox, object(json!({ "body": { "type": "string" } })));
    let long = "Sixteen bytes é ".repeat(1500);
    screen
        .keys(&format!("\x1b[200~{long}\x1b[201~\x7f\x7fx\x7fEND"))
        .shows("END");
    screen.keys("\x1b[HSTART").shows("STARTSixteen");
    screen.keys("\r").shows("✓ ok");
    assert_eq!(
        sandbox.arguments(),
        [json!({ "body": format!("START{}END", long.trim_end_matches("é ")) })]
    );
}

#[test]
fn backspace_after_a_refusal_erases_one_letter() {
    let sandbox = Sandbox::new();
    let screen = form(&sandbox, object(json!({ "limit": { "type": "integer" } })));
    screen.keys("2x\r").shows("not sent");
    screen.keys("\x7f\r").shows("✓ ok");
    assert_eq!(sandbox.arguments(), [json!({ "limit": 2 })]);
}

#[test]
fn a_wrong_date_is_told_by_its_format_and_not_by_its_pattern() {
    let sandbox = Sandbox::new();
    let date = json!({ "type": "string", "format": "date", "pattern": "^\\d{4}-\\d\\d-\\d\\d$" });
    let screen = form(&sandbox, object(json!({ "due": date })));
    screen
        .keys("2025-1-5\r")
        .shows("due: \"2025-1-5\" is not a date");
}
