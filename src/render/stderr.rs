//! A server's stderr, folded so that each exception and its place in the author's code stay in view.

use std::sync::LazyLock;

use regex::Regex;

use super::text::plural;
use super::traceback::{self, Part};
use super::{Doc, Role, json_log};
use crate::protocol::text::pattern;

/// Loggers colour their lines. Wire still has the bytes.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern("\x1b\\[[0-9;]*m"));

/// Up to `unfolded` lines are all shown.
pub(crate) fn add(doc: &mut Doc, title: &str, lines: &[String], unfolded: usize) {
    let lines: Vec<_> = lines
        .iter()
        .map(|line| COLOUR.replace_all(line, ""))
        .flat_map(|line| json_log::lines(&line).unwrap_or_else(|| vec![line.into_owned()]))
        .filter(|line| !line.trim().is_empty())
        .collect();
    if lines.is_empty() {
        return;
    }
    doc.gap().line(Role::Dim, title);
    let parts = traceback::parts(&lines.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    let names: Vec<bool> = parts.iter().map(|part| *part == Part::Exception).collect();
    let last = if names.contains(&true) {
        unfolded / 6
    } else {
        unfolded
    };
    // Compilers and Rust's panics give the place or the message on the next line.
    let is_kept = |at: usize| {
        lines.len() <= unfolded
            || parts[at] != Part::Other
            || at + last >= lines.len()
            || at > 0 && names[at - 1] && !lines[at].starts_with("During")
    };
    let places: Vec<usize> = (0..lines.len()).collect();
    for run in places.chunk_by(|one, other| is_kept(*one) == is_kept(*other)) {
        let fold = (!is_kept(run[0]) && run.len() > 1).then(|| {
            doc.line(Role::Dim, format!("… {}", plural(run.len(), "line")))
                .len()
                - 1
        });
        for at in run {
            if parts[*at] == Part::OwnFrame && traceback::place(&lines[*at]).is_some() {
                doc.own_frame.get_or_insert(doc.len());
            }
            doc.line(
                if names[*at] { Role::Bad } else { Role::Plain },
                &lines[*at],
            );
        }
        if let Some(line) = fold {
            doc.foldable(line);
            doc.folded.insert(line);
        }
    }
}
