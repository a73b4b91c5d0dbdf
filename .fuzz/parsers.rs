//! Feeds any bytes to the parsers' invariants. The first byte picks the parser; a schema takes the first line.

#![no_main]

#[path = "../tests/product/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else {
        return;
    };
    let (first, rest) = bytes.split_at(
        bytes
            .iter()
            .position(|byte| *byte == b'\n')
            .unwrap_or(bytes.len()),
    );
    match (parser % 7, serde_json::from_slice(first)) {
        (0, _) => invariants::frame(bytes),
        (1, _) => invariants::recording(bytes),
        (4, _) => invariants::test_file(&String::from_utf8_lossy(bytes)),
        (5, Ok(data)) => invariants::path(&data, &String::from_utf8_lossy(rest)),
        (6, Ok(schema)) => invariants::hosts(&schema),
        (2, Ok(schema)) => invariants::arguments(
            &schema,
            &String::from_utf8_lossy(rest)
                .split_whitespace()
                .collect::<Vec<_>>(),
        ),
        (_, Ok(schema)) => invariants::form(&schema, rest),
        _ => {}
    }
});
