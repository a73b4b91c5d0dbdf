//! The rule for the Skills extension: a skill's entry, and each of its files that has been read.

use std::collections::HashSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::words::{regex, some_of};
use super::{Found, ReviewInput};
use crate::protocol::content::{self, Block};
use crate::protocol::frame::describe_error;
use crate::protocol::json::{each, is_same, pairs};
use crate::protocol::{Entry, ListKind};
use crate::session::{Outcome, Session};

const MAX_DESCRIPTION: usize = 1024;

fn entry_problems(skill: &Entry) -> Vec<String> {
    let (mut problems, value) = (Vec::new(), skill.value());
    let name = value["frontmatter"]["name"].as_str().unwrap_or_default();
    if name.len() > 64 || !regex!(r"^[a-z0-9]+(-[a-z0-9]+)*$").is_match(name) {
        problems.push(format!(
            "the name {name:?} must be 1 to 64 lower-case letters, digits and single hyphens"
        ));
    } else if !skill.key.ends_with(&format!("/{name}/SKILL.md")) {
        problems.push(format!("its address must end in /{name}/SKILL.md"));
    }
    if !(1..=MAX_DESCRIPTION).contains(&skill.description().chars().count()) {
        problems.push(format!(
            "its description must have 1 to {MAX_DESCRIPTION} characters"
        ));
    }
    if value["resources"] == "dynamic" {
        return problems;
    }
    let (root, mut seen) = (skill.key.trim_end_matches("SKILL.md"), HashSet::new());
    for file in each(&value["resources"]) {
        let uri = file["uri"].as_str().unwrap_or_default();
        if !uri.starts_with(root) || uri.contains("/../") {
            problems.push(format!("the file {uri} is outside the skill"));
        } else if !seen.insert(uri) {
            problems.push(format!("the file {uri} is listed twice"));
        } else if !file["size"].is_u64()
            || !file["digest"]
                .as_str()
                .is_some_and(|digest| regex!(r"^sha256:[0-9a-f]{64}$").is_match(digest))
        {
            problems.push(format!("the file {uri} must have a size, and a digest of sha256: and 64 lower-case hex digits"));
        }
    }
    if !seen.contains(skill.key.as_str()) {
        problems
            .push("resources must be \"dynamic\", or a list that has the SKILL.md itself".into());
    }
    problems
}

fn frontmatter_problem(text: &str, listed: &Value) -> Option<String> {
    let Some(found) =
        regex!(r"(?s)^\x{feff}?---\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|$)").captures(text)
    else {
        return Some("SKILL.md does not begin with frontmatter".into());
    };
    // In YAML 1.2, `no` and `on` are words.
    let written: Value = match serde_saphyr::from_str_with_options(
        &found[1],
        serde_saphyr::options! { strict_booleans: true },
    ) {
        Ok(written) => written,
        Err(error) => {
            return Some(format!(
                "the frontmatter is not YAML: {}",
                error.to_string().lines().next().unwrap_or_default()
            ));
        }
    };
    let names = pairs(&written).chain(pairs(listed)).map(|(name, _)| name);
    let differing: std::collections::BTreeSet<&String> = names
        .filter(|name| {
            !written
                .get(name)
                .zip(listed.get(name))
                .is_some_and(|(written, listed)| is_same(written, listed))
        })
        .collect();
    (!differing.is_empty()).then(|| {
        format!(
            "the listed frontmatter differs from that of SKILL.md in {}",
            some_of(&Vec::from_iter(differing))
        )
    })
}

fn file_problems(skill: &Entry, uri: &str, outcome: &Outcome) -> Vec<String> {
    let bytes = match outcome {
        Outcome::Ok(result) => match content::blocks(result.value()).first() {
            Some(Block::Text { text, .. }) => text.as_bytes().to_vec(),
            Some(Block::Blob(blob)) => blob.decode().unwrap_or_default(),
            _ => return vec![format!("{uri} has no contents")],
        },
        Outcome::ToolError(error) | Outcome::ProtocolError(error) => {
            return vec![format!(
                "{uri} cannot be read: {}",
                describe_error(error.value())
            )];
        }
        Outcome::NoAnswer(failure) => return vec![format!("{uri} cannot be read: {failure}")],
    };
    let mut problems = Vec::new();
    if let Some(listed) = each(&skill.value()["resources"]).find(|file| file["uri"] == uri) {
        let digest = format!("sha256:{:x}", Sha256::digest(&bytes));
        if listed["digest"] != digest.as_str() {
            problems.push(format!(
                "{uri} has the digest {digest}, which is not the listed one"
            ));
        } else if listed["size"] != bytes.len() {
            problems.push(format!(
                "{uri} has {} bytes, and is listed with {}",
                bytes.len(),
                listed["size"]
            ));
        }
    }
    if uri == skill.key {
        problems.extend(frontmatter_problem(
            &String::from_utf8_lossy(&bytes),
            &skill.value()["frontmatter"],
        ));
    }
    problems
}

pub(crate) fn problems(skill: &Entry, session: &Session, first_connection: usize) -> Vec<String> {
    let mut problems = entry_problems(skill);
    for uri in skill.skill_files() {
        let read = session
            .last_call(ListKind::Resources, uri)
            .filter(|call| call.connection >= first_connection);
        if let Some(outcome) = read.and_then(|call| call.outcome()) {
            problems.extend(file_problems(skill, uri, outcome));
        }
    }
    problems
}

pub(crate) fn broken_skill(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    for skill in input
        .session
        .listing(ListKind::Skills)
        .entries
        .iter()
        .filter(|skill| skill.problem.is_none())
    {
        for problem in problems(skill, input.session, input.first_connection) {
            found.say(&skill.key, problem);
        }
    }
}
