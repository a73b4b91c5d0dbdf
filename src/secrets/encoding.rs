//! The spellings that a secret can have inside other text.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// The encoding of a secret that was a JSON number.
pub(super) const NUMBER: &str = "number";
const URL_SAFE: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
pub(super) const ENCODINGS: [&str; 11] = [
    "json",
    "json-2",
    "ascii",
    "url",
    "form",
    "base64",
    "base64-1",
    "base64-2",
    "base64url",
    "base64url-1",
    "base64url-2",
];

pub(super) fn encode(value: &str, encoding: &str) -> String {
    let escaped = || {
        let quoted = Value::from(value).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    match encoding.split_once('-').unwrap_or((encoding, "0")) {
        ("json", "0") => escaped(),
        ("json", _) => encode(&escaped(), "json"),
        ("ascii", _) => {
            let unit = |unit: u16| {
                char::from_u32(unit.into())
                    .filter(char::is_ascii)
                    .map_or(format!("\\u{unit:04x}"), String::from)
            };
            escaped().encode_utf16().map(unit).collect()
        }
        ("url", _) => utf8_percent_encode(value, URL_SAFE).to_string(),
        ("form", _) => url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        // Inside longer data a secret starts at one of three offsets; the letters at its edges depend on its neighbours.
        (alphabet @ ("base64" | "base64url"), offset) => {
            let offset = offset.parse::<usize>().unwrap_or(0).min(2);
            let engine = if alphabet == "base64" {
                BASE64_STANDARD_NO_PAD
            } else {
                BASE64_URL_SAFE_NO_PAD
            };
            let whole = engine.encode([&[0, 0][..offset], value.as_bytes()].concat());
            whole
                .get((offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6)
                .unwrap_or_default()
                .to_owned()
        }
        _ => value.to_owned(),
    }
}
