//! Wraps one line of a document into rows of a given width, and writes whole documents to a stream.

use std::io::{self, Write};

use ratatui::backend::IntoCrossterm;
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::doc::Flow;
use super::{Doc, Role, Theme, highlight};

/// Highlighting is the slow part of printing, and nobody reads further than this on a terminal.
const HIGHLIGHTED_LINES: usize = 5000;
const TAB: &str = "    ";

pub(crate) type Row = Vec<(Role, String)>;

/// A stretch of a line that shows as one row.
struct Stretch {
    range: std::ops::Range<usize>,
    indent: usize,
}

fn columns(letter: &str) -> usize {
    if letter == "\t" {
        TAB.len()
    } else {
        letter.width()
    }
}

/// Under the text of a list item, or else a little past the line's own indentation.
fn natural_hang(text: &str, flow: Flow) -> usize {
    let body = text.trim_start_matches(' ');
    let marker = body.split_once(' ').map(|(marker, _)| marker);
    let is_bullet = |marker: &&str| {
        ["-", "*", "•", "+", "→"].contains(marker)
            || marker
                .strip_suffix('.')
                .is_some_and(|it| it.parse::<u8>().is_ok())
    };
    text.len() - body.len()
        + marker
            .filter(is_bullet)
            .map_or(if flow == Flow::Json { 2 } else { 0 }, |marker| {
                marker.width() + 1
            })
}

/// Whether a line of JSON gets colours.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Highlighted,
    Plain,
}

impl Doc {
    fn stretches(&self, line: usize, width: usize) -> Vec<Stretch> {
        let (text, details) = (self.text_of(line), self.lines[line]);
        let hang = details
            .hang
            .map_or_else(|| natural_hang(text, details.flow), usize::from);
        let hang = if hang > width / 2 {
            2.min(width / 2)
        } else {
            hang
        };
        let (mut rows, mut start, mut used, mut after_space) = (Vec::new(), 0, 0, None);
        for (at, letter) in text.grapheme_indices(true) {
            if used + columns(letter) > width
                && at > start
                && (letter != " " || details.flow == Flow::Cut || used > width)
            {
                let indent = if rows.is_empty() { 0 } else { hang };
                // A word moves down whole, unless it is too long for any row.
                let fits_a_row = |end: &usize| {
                    text[*end..]
                        .split(' ')
                        .next()
                        .is_some_and(|word| hang + word.width() <= width)
                };
                let end = after_space
                    .take()
                    .filter(|end| details.flow != Flow::Cut && fits_a_row(end))
                    .unwrap_or(at);
                rows.push(Stretch {
                    range: start..end,
                    indent,
                });
                (start, used) = (
                    end,
                    hang + text[end..at].graphemes(true).map(columns).sum::<usize>(),
                );
            }
            used += columns(letter);
            if letter == " " {
                after_space = Some(at + 1);
            }
        }
        rows.push(Stretch {
            range: start..text.len(),
            indent: if rows.is_empty() { 0 } else { hang },
        });
        rows
    }

    pub fn height_of(&self, line: usize, width: usize) -> usize {
        if self.lines[line].flow == Flow::Cut {
            1
        } else {
            self.stretches(line, width).len()
        }
    }

    /// A line's rows, with what `search` finds marked.
    pub fn rows(&self, line: usize, width: usize, search: Option<&Regex>) -> Vec<Row> {
        self.styled_rows(line, width, search, Syntax::Highlighted)
    }

    fn styled_rows(
        &self,
        line: usize,
        width: usize,
        search: Option<&Regex>,
        syntax: Syntax,
    ) -> Vec<Row> {
        let (text, flow) = (self.text_of(line), self.lines[line].flow);
        let starts = if flow == Flow::Json && syntax == Syntax::Highlighted {
            highlight::json(text)
        } else {
            self.roles_of(line)
        };
        let mut roles = vec![Role::Plain; text.len()];
        for (index, (start, role)) in starts.iter().enumerate() {
            let end = starts
                .get(index + 1)
                .map_or(text.len(), |next| next.0.min(text.len()));
            roles[end.min(*start)..end].fill(*role);
        }
        for found in search.into_iter().flat_map(|search| search.find_iter(text)) {
            roles[found.range()].fill(Role::Match);
        }
        let row = |Stretch { range, indent }: &Stretch| {
            let (mut row, mut at) = (vec![(Role::Plain, " ".repeat(*indent))], range.start);
            for run in roles[range.clone()].chunk_by(PartialEq::eq) {
                row.push((run[0], text[at..at + run.len()].replace('\t', TAB)));
                at += run.len();
            }
            row
        };
        let stretches = self.stretches(line, width);
        if flow == Flow::Cut && stretches.len() > 1 {
            return vec![
                [
                    row(&self.stretches(line, width.saturating_sub(1))[0]),
                    vec![(Role::Dim, "…".into())],
                ]
                .concat(),
            ];
        }
        stretches.iter().map(row).collect()
    }

    /// Without a `look`, as for a pipe, lines are neither wrapped nor styled. Nothing is folded there, since a log
    /// cannot be unfolded.
    pub fn write(&self, out: &mut impl Write, look: Option<(&Theme, usize)>) -> io::Result<()> {
        let mut line = 0;
        while line < self.len() {
            match look {
                None if self.folded.contains(&line) => {}
                None => write!(
                    out,
                    "{}{}",
                    self.text_of(line),
                    if self.ends_line(line) { "\n" } else { "" }
                )?,
                Some((theme, width)) => {
                    let syntax = if theme.has_colour && line < HIGHLIGHTED_LINES {
                        Syntax::Highlighted
                    } else {
                        Syntax::Plain
                    };
                    for mut row in self.styled_rows(line, width, None, syntax) {
                        if let Some((_, text)) = row.last_mut() {
                            text.truncate(text.trim_end().len());
                        }
                        for (role, text) in row.into_iter().filter(|(_, text)| !text.is_empty()) {
                            write!(out, "{}", theme.style(role).into_crossterm().apply(text))?;
                        }
                        writeln!(out)?;
                    }
                }
            }
            line += 1 + if look.is_some() && self.folded.contains(&line) {
                self.fold_of(line)
            } else {
                0
            };
        }
        out.flush()
    }
}
