//! The text in which Gemini 3 is told of a tool. Each of the three marks is one token.

use serde_json::Value;

pub(super) const OPENING: &str = "<|tool>";
pub(super) const CLOSING: &str = "<tool|>";
pub(super) const QUOTE: &str = "<|\"|>";

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

/// `key` is the keyword that holds the value. The members of `properties` are names, whatever they are called.
fn write(out: &mut String, key: &str, value: &Value) {
    match value {
        Value::String(text) if key == "type" => out.extend([QUOTE, &text.to_uppercase(), QUOTE]),
        Value::String(text) => out.extend([QUOTE, text, QUOTE]),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write(out, key, item);
            }
            out.push(']');
        }
        Value::Object(members) => {
            let are_names = key == "properties";
            let mut kept: Vec<_> = members
                .iter()
                .filter(|(key, member)| {
                    are_names || (*key != "additionalProperties" && !is_empty(member))
                })
                .collect();
            kept.sort_unstable_by_key(|(key, _)| *key);
            out.push('{');
            for (index, (key, member)) in kept.into_iter().enumerate() {
                out.extend([if index == 0 { "" } else { "," }, key, ":"]);
                write(out, if are_names { "" } else { key }, member);
            }
            out.push('}');
        }
        scalar => out.push_str(&scalar.to_string()),
    }
}

pub(super) fn declaration(name: &str, description: &str, schema: &Value) -> String {
    let mut out = format!("{OPENING}declaration:{name}");
    write(
        &mut out,
        "",
        &serde_json::json!({ "description": description, "parameters": schema }),
    );
    out + CLOSING
}

#[test]
fn keys_are_sorted_types_are_in_capitals_and_what_is_empty_is_left_out() {
    let schema = serde_json::json!({ "type": "object", "required": [], "additionalProperties": false, "properties": { "n": { "type": "integer" } } });
    assert_eq!(
        declaration("count", "", &schema).replace(QUOTE, "'"),
        "<|tool>declaration:count{parameters:{properties:{n:{type:'INTEGER'}},type:'OBJECT'}}<tool|>"
    );
}
