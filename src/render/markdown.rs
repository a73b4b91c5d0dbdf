//! Styles Markdown in place. Lines, links and backticks stay as they were written, so they read without colour too.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::{Doc, Role};

/// Longer text is shown plain.
const MAX_BYTES: usize = 1 << 20;

/// What becomes of the `#` and `*` that a style stands for.
#[derive(Clone, Copy, PartialEq)]
enum Markers {
    Hidden,
    Kept,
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
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            let source = &text[range.clone()];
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
                Event::Start(Tag::TableHead) => (Role::Strong, 0, 0),
                Event::Start(Tag::BlockQuote(_)) => (Role::Dim, 0, 0),
                Event::Start(Tag::Link { .. }) => (Role::Link, 0, 0),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) | Event::Code(_) => {
                    (Role::Code, 0, 0)
                }
                _ => continue,
            };
            roles[range.clone()].fill((markers == Markers::Kept).then_some(role));
            roles[range.start + opening..range.end - closing].fill(Some(role));
        }
        let mut at = 0;
        for run in roles.chunk_by(PartialEq::eq) {
            run[0].map(|role| self.put(role, &text[at..at + run.len()]));
            at += run.len();
        }
        self.end()
    }
}
