//! Lays the o200k vocabulary out as a hash table in the binary, so that counting needs no start-up time.

use std::path::PathBuf;

#[path = "src/cost/slots.rs"]
mod slots;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/cost/slots.rs");
    let vocabulary = tiktoken_rs::o200k_base()?;
    let (mut text, mut starts, mut table) = (Vec::new(), vec![0], vec![slots::EMPTY; slots::COUNT]);
    for id in 0..slots::TOKENS {
        let token = vocabulary.decode_bytes(&[id])?;
        let (tag, mut places) = slots::probe(&token);
        let slot = places
            .find(|slot| table[*slot] == slots::EMPTY)
            .ok_or("the table is full")?;
        table[slot] = tag | id;
        text.extend(token);
        starts.push(u32::try_from(text.len())?);
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let little_endian = |numbers: Vec<u32>| {
        numbers
            .into_iter()
            .flat_map(u32::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    std::fs::write(out.join("o200k.text"), text)?;
    std::fs::write(out.join("o200k.starts"), little_endian(starts))?;
    std::fs::write(out.join("o200k.slots"), little_endian(table))?;
    Ok(())
}
