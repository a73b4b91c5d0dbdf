//! Measures the redactor: reads file names from standard input, and prints what it would change in each file.
//!
//! Each file is redacted on its own, as the text of a tool's result.

use mcploupe::secrets::Secrets;
use mcploupe::secrets::placeholder::{placeholders, values_in};
use serde_json::{Value, json};

fn main() -> std::io::Result<()> {
    let (mut files, mut bytes, mut changed_files, mut changed_bytes) = (0, 0, 0, 0);
    for path in std::io::stdin().lines() {
        let path = path?;
        let Ok(text) = std::fs::read_to_string(&path) else {
            continue;
        };
        let result = json!({ "content": [{ "type": "text", "text": text }] }).to_string();
        let clean: Value = serde_json::from_str(&Secrets::default().json(&result))?;
        let clean = clean["content"][0]["text"].as_str().unwrap_or_default();
        files += 1;
        bytes += text.len();
        if clean != text {
            changed_files += 1;
            for (placeholder, value) in placeholders(clean)
                .iter()
                .zip(values_in(clean, &text).unwrap_or_default())
            {
                changed_bytes += value.len();
                println!(
                    "{path}\t{}\t{:?}",
                    placeholder.name,
                    &value[..value.floor_char_boundary(80)]
                );
            }
        }
    }
    eprintln!("{changed_bytes} of {bytes} bytes changed, in {changed_files} of {files} files");
    Ok(())
}
