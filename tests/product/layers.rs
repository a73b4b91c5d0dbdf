//! Imports point one way, and the lower layers touch neither the machine nor a clock.

use std::collections::BTreeSet;
use std::path::Path;

use super::harness::repository;

/// From the top. Modules on one level may use each other.
const LEVELS: [&[&str]; 18] = [
    &["cli"],
    &["tui"],
    &["render"],
    &["app"],
    &["client", "llm"],
    &["transport"],
    &["recording", "config"],
    &["os"],
    &["suite"],
    &["audit"],
    &["compare"],
    &["session"],
    &["cost"],
    &["hosts"],
    &["secrets"],
    &["event"],
    &["schema"],
    &["protocol"],
];
const FIRST_PURE: usize = 8;

fn sources() -> Vec<(String, String, String)> {
    let root = repository().join("src");
    let files = ignore::Walk::new(&root)
        .flatten()
        .filter(|entry| entry.depth() > 1 && entry.path().is_file());
    let read = |entry: ignore::DirEntry| {
        let module = entry
            .path()
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .display()
            .to_string();
        (
            module,
            entry.path().display().to_string(),
            std::fs::read_to_string(entry.path()).unwrap(),
        )
    };
    files.map(read).collect()
}

fn level(module: &str) -> Option<usize> {
    LEVELS.iter().position(|modules| modules.contains(&module))
}

#[test]
fn imports_point_down() {
    let import = regex::Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for (module, file, text) in sources() {
        assert!(
            level(&module).is_some(),
            "{module} has no place in the layers"
        );
        for used in import.captures_iter(&text).map(|found| found[1].to_owned()) {
            let is_below = level(&module)
                .zip(level(&used))
                .is_some_and(|(own, other)| own <= other);
            assert!(is_below, "{file} uses {used}");
        }
    }
}

/// A folder's `mod.rs` holds what its files share, so only circles among the other files and subfolders count.
#[test]
fn no_folder_has_a_circle_of_imports() {
    let import = regex::Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let root = repository().join("src");
    let mut edges: BTreeSet<(Vec<String>, Vec<String>)> = BTreeSet::new();
    for (_, file, text) in sources() {
        let relative = Path::new(&file)
            .strip_prefix(&root)
            .unwrap()
            .with_extension("");
        let own: Vec<String> = relative
            .iter()
            .map(|part| part.display().to_string())
            .filter(|part| part != "mod")
            .collect();
        for found in import.captures_iter(text.split("#[cfg(test)]\nmod tests {").next().unwrap()) {
            let listed = found.get(3).map_or("", |names| names.as_str()).split(',');
            for name in listed.map(str::trim) {
                let mut used = if &found[1] == "crate" {
                    Vec::new()
                } else {
                    own.clone()
                };
                for step in [&found[1]]
                    .into_iter()
                    .chain(found[2].split("::"))
                    .chain(name.split("::"))
                {
                    match step {
                        "" | "crate" => {}
                        "super" => drop(used.pop()),
                        step => used.push(step.to_owned()),
                    }
                }
                if let Some(depth) = own.iter().zip(&used).position(|(own, used)| own != used) {
                    edges.insert((own[..=depth].to_vec(), used[..=depth].to_vec()));
                }
            }
        }
    }
    // Whatever imports nothing, or is imported by nothing, is in no circle.
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|(other, _)| other == to)
                && before.iter().any(|(_, other)| other == from)
        });
        if edges.len() == before.len() {
            break;
        }
    }
    let circles: Vec<String> = edges
        .iter()
        .map(|(from, to)| format!("{} -> {}", from.join("/"), to.join("/")))
        .collect();
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

#[test]
fn the_lower_layers_do_no_input_or_output_and_read_no_clock() {
    let impure = regex::Regex::new(
        r"std::(fs|io|net|env|process)\b|tokio|reqwest|Instant|SystemTime|::now\(|new_v4|println!|TimeZone::system",
    )
    .unwrap();
    let is_pure = |(module, file, _): &(String, String, String)| {
        level(module) >= Some(FIRST_PURE) || module == "client" && !file.ends_with("driver.rs")
    };
    for (_, file, text) in sources().into_iter().filter(is_pure) {
        assert_eq!(
            impure.find(&text).map(|found| found.as_str()),
            None,
            "{file}"
        );
    }
}
