//! The structure of the JSON in a document, read back from its lines and folds, so that it takes no memory of its own.

use super::Doc;
use super::text::plural;
use crate::protocol::json::tokens;
use crate::protocol::path::{Path, Step};

/// A list with more objects than this starts with each of them folded to a line.
const UNFOLDED_ITEMS: usize = 8;

/// The member's name that a line of JSON starts with, as JSON, and what follows it.
fn split_name(text: &str) -> (Option<&str>, &str) {
    let text = text.trim_start();
    let name = tokens(text).next().unwrap_or_default();
    text[name.len()..]
        .strip_prefix(": ")
        .map_or((None, text), |value| (Some(name), value))
}

impl Doc {
    /// The first line of the JSON value that a line is part of.
    pub fn json_start(&self, line: usize) -> Option<usize> {
        self.json_lines
            .iter()
            .find(|lines| lines.contains(&line))
            .map(|lines| lines.start)
    }

    /// A long line is kept in pieces, and the last of them has the fold.
    fn last_piece(&self, line: usize) -> usize {
        (line..self.len())
            .find(|line| self.ends_line(*line))
            .unwrap_or(line)
    }

    /// The line after the value that starts at this one.
    fn after_value(&self, line: usize) -> usize {
        let last = self.last_piece(line);
        last + self.fold_of(last) + 1
    }

    /// Where each member or item starts, of the JSON container that a line opens.
    pub fn children(&self, opening: usize) -> impl Iterator<Item = usize> {
        let closing = opening
            + self
                .json_start(opening)
                .map_or(0, |_| self.fold_of(opening));
        let before_closing = move |line: usize| Some(line).filter(|line| *line < closing);
        std::iter::successors(before_closing(opening + 1), move |line| {
            before_closing(self.after_value(*line))
        })
    }

    /// The path and the JSON text of the value at a line.
    pub(crate) fn value_at(&self, line: usize) -> Option<(Path, &str)> {
        let (mut start, mut path) = (self.json_start(line)?, Path::default());
        let rest = |start: usize| {
            &self.text()[self.offset_of(start)..self.offset_of(self.after_value(start))]
        };
        while let Some((index, child)) = self
            .children(self.last_piece(start))
            .enumerate()
            .take_while(|(_, child)| *child <= line)
            .last()
            .filter(|(_, child)| line < self.after_value(*child))
        {
            let name = split_name(rest(child))
                .0
                .and_then(|name| serde_json::from_str(name).ok());
            path.0.push(name.map_or(Step::Index(index), Step::Member));
            start = child;
        }
        Some((
            path,
            split_name(rest(start)).1.trim_end().trim_end_matches(','),
        ))
    }

    /// What stands after a folded container's bracket: a list's length, or the start of an object.
    pub fn folded_text(&self, opening: usize, columns: usize) -> Option<String> {
        self.json_start(opening)?;
        let closing = self.text_of(opening + self.fold_of(opening)).trim_start();
        if closing.starts_with(']') {
            return Some(format!(
                "{} {closing}",
                plural(self.children(opening).count(), "item")
            ));
        }
        let mut preview = String::new();
        for child in self.children(opening) {
            if preview.len() > 2 * columns {
                break;
            }
            let (name, value) = split_name(self.text_of(child));
            let value = match value.trim_end_matches(',') {
                "[" => "[…]",
                "{" => "{…}",
                value => value,
            };
            let comma = if preview.is_empty() { "" } else { ", " };
            preview.push_str(&format!(
                "{comma}{}: {value}",
                name.unwrap_or_default().trim_matches('"')
            ));
        }
        Some(format!("{preview} {closing}"))
    }

    /// Lets each long list of objects start out as one line for each object.
    pub fn fold_long_lists(&mut self) {
        let (mut folded, mut open): (_, Vec<usize>) = (
            Vec::new(),
            self.json_lines.iter().map(|lines| lines.start).collect(),
        );
        while let Some(opening) = open.pop() {
            let containers: Vec<usize> = self
                .children(opening)
                .filter(|line| self.fold_of(*line) > 0)
                .collect();
            let is_long_list =
                containers.len() > UNFOLDED_ITEMS && self.text_of(opening).ends_with('[');
            if is_long_list { &mut folded } else { &mut open }.extend(containers);
        }
        self.folded.append(&mut folded.into_iter().collect());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_line_has_a_path_that_finds_its_value() {
        let data = json!({ "rows": [{ "a.b": "x: y,", "long": "z".repeat(9000), "n": [1, 2] }, ["\u{85}\u{e0001}", {}]], "k".repeat(5000): { "": null } });
        let mut doc = Doc::of(super::super::Role::Plain, "above");
        doc.json(&data.to_string());
        assert_eq!(doc.value_at(0), None);
        for line in 1..doc.len() {
            let (path, text) = doc.value_at(line).unwrap();
            assert_eq!(
                path.find(&data),
                Some(&serde_json::from_str::<Value>(text).unwrap()),
                "line {line}"
            );
        }
        assert_eq!(doc.value_at(4).unwrap().0.to_string(), "rows[0][\"a.b\"]");
    }
}
