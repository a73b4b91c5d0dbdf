//! Styles Markdown in place. Lines, links and backticks stay as they were written, so they read without colour too.
//! Tables and fenced code are drawn.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::doc::Flow;
use super::{Doc, Role, text};

/// Longer text is shown plain.
const MAX_BYTES: usize = 1 << 20;
const WIDEST_COLUMN: usize = 40;

/// What becomes of the `#` and `*` that a style stands for.
#[derive(Clone, Copy, PartialEq)]
enum Markers {
    Hidden,
    Kept,
}

enum Block<'a> {
    /// Its rows of cells, the head first.
    Table(Vec<Vec<&'a str>>),
    Code(String),
}

impl<'a> Block<'a> {
    fn take(&mut self, event: Event<'a>, source: &'a str) {
        match (self, event) {
            (Self::Code(code), Event::Text(text)) => code.push_str(&text),
            (Self::Table(rows), Event::Start(Tag::TableHead | Tag::TableRow)) => {
                rows.push(Vec::new());
            }
            (Self::Table(rows), Event::Start(Tag::TableCell)) => rows
                .last_mut()
                .into_iter()
                .for_each(|row| row.push(source.trim())),
            _ => {}
        }
    }

    fn draw(&self, doc: &mut Doc) {
        let rows = match self {
            Self::Table(rows) => rows,
            Self::Code(code) => {
                return code
                    .lines()
                    .for_each(|line| _ = doc.put(Role::Dim, "│ ").hang().line(Role::Code, line));
            }
        };
        let width = |column: usize| {
            text::widest(
                rows.iter().filter_map(|row| row.get(column).copied()),
                WIDEST_COLUMN,
            )
        };
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        for (index, row) in rows.iter().enumerate() {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                // A wider cell pushes the others on, since cutting it would hide text.
                let gap = " ".repeat(if column + 1 < row.len() {
                    width - text::widest([*cell], *width)
                } else {
                    0
                });
                doc.put(Role::Dim, if column == 0 { "" } else { " │ " });
                doc.put(
                    if index == 0 {
                        Role::Strong
                    } else {
                        Role::Plain
                    },
                    cell,
                )
                .put(Role::Plain, gap);
            }
            doc.end();
            if index == 0 {
                doc.flow(Flow::Cut).line(
                    Role::Dim,
                    widths
                        .iter()
                        .map(|width| "─".repeat(*width))
                        .collect::<Vec<_>>()
                        .join("─┼─"),
                );
            }
        }
    }
}

impl Doc {
    pub fn markdown(&mut self, text: &str) -> &mut Self {
        self.styled(text, Markers::Hidden)
    }

    /// For text that only looks like Markdown: it may be code, so every character stays.
    pub fn like_markdown(&mut self, text: &str) -> &mut Self {
        self.styled(text, Markers::Kept)
    }

    fn styled(&mut self, text: &str, markers: Markers) -> &mut Self {
        if text.len() > MAX_BYTES {
            return self.line(Role::Plain, text);
        }
        // A byte without a role is a marker that its style stands for.
        let mut roles = vec![Some(Role::Plain); text.len()];
        let (mut blocks, mut block_end): (Vec<(Range<usize>, Block<'_>)>, _) = (Vec::new(), 0);
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            let source = &text[range.clone()];
            match (
                &event,
                blocks.last_mut().filter(|_| range.start < block_end),
            ) {
                (_, Some((_, block))) => block.take(event.clone(), source),
                (Event::Start(Tag::Table(_)), _) => {
                    blocks.push((range.clone(), Block::Table(Vec::new())));
                }
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                    blocks.push((range.clone(), Block::Code(String::new())));
                }
                _ => {}
            }
            block_end = blocks.last().map_or(0, |(range, _)| range.end);
            // The stars of `src/**/a.rs` and `2*3` are no markers.
            let begins_word = !text[..range.start]
                .ends_with(|letter: char| !letter.is_whitespace() && !"(|*".contains(letter))
                && !source.trim_start_matches('*').starts_with(['/', '.']);
            let (role, opening, closing) = match event {
                Event::Start(Tag::Heading { .. }) if source.starts_with('#') => (
                    Role::Accent,
                    source.len() - source.trim_start_matches(['#', ' ']).len(),
                    0,
                ),
                Event::Start(Tag::Strong) if source.starts_with("**") && begins_word => {
                    (Role::Strong, 2, 2)
                }
                Event::Start(Tag::Emphasis) if source.starts_with('*') && begins_word => {
                    (Role::Emphasis, 1, 1)
                }

                Event::Start(Tag::BlockQuote(_)) => (Role::Dim, 0, 0),
                Event::Start(Tag::Link { .. }) => (Role::Link, 0, 0),
                Event::Code(_) => (Role::Code, 0, 0),
                _ => continue,
            };
            roles[range.clone()].fill((markers == Markers::Kept).then_some(role));
            roles[range.start + opening..range.end - closing].fill(Some(role));
        }
        let mut at = 0;
        for (range, block) in blocks {
            self.put_with_roles(&text[at..range.start], &roles[at..range.start]);
            block.draw(self.end());
            at = range.end
                + usize::from(
                    !text[..range.end].ends_with('\n') && text[range.end..].starts_with('\n'),
                );
        }
        self.put_with_roles(&text[at..], &roles[at..]);
        self.end()
    }

    fn put_with_roles(&mut self, text: &str, roles: &[Option<Role>]) {
        let mut at = 0;
        for run in roles.chunk_by(PartialEq::eq) {
            run[0].map(|role| self.put(role, &text[at..at + run.len()]));
            at += run.len();
        }
    }
}
