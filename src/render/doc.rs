//! A styled document in one string. Whatever goes in is made safe; wrapping and highlighting wait until a line shows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Role, text};
use crate::protocol::Json;
use crate::protocol::path::Path;
use crate::session::leads::Lead;

/// A longer line is kept in pieces, so that showing a part of it never costs the whole.
const PIECE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Flow {
    #[default]
    Wrapped,
    /// Wrapped, and highlighted as JSON.
    Json,
    /// A table's row, which is cut at the edge.
    Cut,
}

#[derive(Clone, Copy)]
pub(super) struct Line {
    start: usize,
    /// How far its later rows are indented; none follows the line's own indentation.
    pub hang: Option<u8>,
    pub flow: Flow,
    /// How many of the following lines folding it hides.
    fold: u32,
}

#[derive(Clone)]
pub struct Table {
    /// Of the list.
    pub(crate) path: Path,
    /// Each member's name, and the width that it would like.
    pub columns: Vec<(String, usize)>,
    pub rows: Vec<Json>,
}

#[derive(Clone, Default)]
pub struct Doc {
    text: String,
    /// Where each role begins.
    roles: Vec<(usize, Role)>,
    pub(super) lines: Vec<Line>,
    is_open: bool,
    indent: usize,
    /// What Enter does on a line.
    pub leads: BTreeMap<usize, Lead>,
    /// The lines that start out folded.
    pub folded: BTreeSet<usize>,
    /// The line of the author's own code in a traceback, where the cursor starts.
    pub own_frame: Option<usize>,
    /// The lines of each JSON value.
    pub(super) json_lines: Vec<Range<usize>>,
    /// With this, each line is a row, with tabs between its cells.
    pub table: Option<Table>,
}

impl Doc {
    pub fn of(role: Role, text: impl AsRef<str>) -> Self {
        let mut doc = Self::default();
        doc.line(role, text);
        doc
    }

    /// Adds text to the current line. A line feed in it starts another.
    pub fn put(&mut self, role: Role, text: impl AsRef<str>) -> &mut Self {
        for part in text.as_ref().split_inclusive('\n') {
            let whole = part
                .strip_suffix('\n')
                .map(|line| line.strip_suffix('\r').unwrap_or(line));
            self.append(role, &text::safe(whole.unwrap_or(part)));
            if whole.is_some() {
                self.open();
                self.end();
            }
        }
        self
    }

    fn open(&mut self) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.lines.push(Line {
                start: self.text.len(),
                hang: None,
                flow: Flow::Wrapped,
                fold: 0,
            });
            self.append(Role::Plain, &" ".repeat(self.indent));
        }
    }

    fn append(&mut self, role: Role, mut text: &str) {
        while !text.is_empty() {
            self.open();
            if self.roles.last().is_none_or(|(_, last)| *last != role) {
                self.roles.push((self.text.len(), role));
            }
            let line = self.lines[self.lines.len() - 1];
            let room = PIECE_BYTES.saturating_sub(self.text.len() - line.start);
            let (now, later) = text.split_at(text.floor_char_boundary(room));
            self.text.push_str(now);
            if !later.is_empty() {
                self.lines.push(Line {
                    start: self.text.len(),
                    hang: Some(0),
                    flow: Flow::Wrapped,
                    fold: 0,
                });
            }
            text = later;
        }
    }

    /// Ends the current line, if one is begun.
    pub fn end(&mut self) -> &mut Self {
        if std::mem::take(&mut self.is_open) {
            self.text.push('\n');
        }
        self
    }

    pub fn line(&mut self, role: Role, text: impl AsRef<str>) -> &mut Self {
        self.put(role, text).end()
    }

    /// One blank line between two parts, and none at the top.
    pub fn gap(&mut self) -> &mut Self {
        self.end();
        if self.text.is_empty() || self.text.ends_with("\n\n") {
            return self;
        }
        self.lines.push(Line {
            start: self.text.len(),
            hang: None,
            flow: Flow::Wrapped,
            fold: 0,
        });
        self.text.push('\n');
        self
    }

    pub fn heading(&mut self, title: impl AsRef<str>) -> &mut Self {
        self.gap().line(Role::Accent, title)
    }

    pub fn indented(&mut self, by: usize, write: impl FnOnce(&mut Self)) -> &mut Self {
        self.end().indent += by;
        write(self);
        self.end().indent -= by;
        self
    }

    /// Sets how the current line flows.
    pub fn flow(&mut self, flow: Flow) -> &mut Self {
        self.open();
        if let Some(line) = self.lines.last_mut() {
            line.flow = flow;
        }
        self
    }

    /// Makes the current line's later rows start under what is put next.
    pub fn hang(&mut self) -> &mut Self {
        self.open();
        let width = unicode_width::UnicodeWidthStr::width(self.text_of(self.lines.len() - 1));
        if let Some(line) = self.lines.last_mut() {
            line.hang = u8::try_from(width).ok();
        }
        self
    }

    /// Gives the current line something to do on Enter.
    pub fn lead(&mut self, lead: Lead) -> &mut Self {
        self.open();
        self.leads.insert(self.lines.len() - 1, lead);
        self
    }

    /// Lets a line hide all that was written after it.
    pub fn foldable(&mut self, line: usize) {
        self.lines[line].fold = (self.lines.len() - 1 - line) as u32;
    }

    /// How many lines a line hides when it is folded.
    pub fn fold_of(&self, line: usize) -> usize {
        self.lines[line].fold as usize
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where a line starts in [`Doc::text`].
    pub fn offset_of(&self, line: usize) -> usize {
        self.lines
            .get(line)
            .map_or(self.text.len(), |line| line.start)
    }

    fn range(&self, line: usize) -> Range<usize> {
        self.offset_of(line)..self.offset_of(line + 1)
    }

    pub fn text_of(&self, line: usize) -> &str {
        self.text[self.range(line)].trim_end_matches('\n')
    }

    /// False for all but the last piece of a long line.
    pub fn ends_line(&self, line: usize) -> bool {
        line + 1 == self.lines.len() || self.text[self.range(line)].ends_with('\n')
    }

    /// The line that holds a byte of [`Doc::text`].
    pub fn line_at(&self, offset: usize) -> usize {
        self.lines
            .partition_point(|line| line.start <= offset)
            .saturating_sub(1)
    }

    /// Where each role begins within a line.
    pub(super) fn roles_of(&self, line: usize) -> Vec<(usize, Role)> {
        let range = self.range(line);
        let first = self
            .roles
            .partition_point(|(start, _)| *start <= range.start)
            .saturating_sub(1);
        let within = self
            .roles
            .iter()
            .skip(first)
            .take_while(|(start, _)| *start < range.end);
        within
            .map(|(start, role)| (start.saturating_sub(range.start), *role))
            .collect()
    }
}
