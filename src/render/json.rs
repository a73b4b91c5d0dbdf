//! Indents JSON from its text, so that digits, escapes and duplicate keys show as they were sent.

use super::doc::Flow;
use super::{Doc, Role};
use crate::protocol::json::tokens;
use crate::protocol::text::visible;

/// What comes after this many lines is shown as it was sent.
const MAX_LINES: usize = 2_000_000;
const MAX_INDENT: usize = 64;
/// An array of scalars stays on one line up to this many bytes.
const INLINE_BYTES: usize = 48;
/// A longer string is coloured here rather than by the highlighter.
const HIGHLIGHTED_BYTES: usize = 1000;

/// An empty container, or a short array of scalars, at the start of some JSON: its text, and its count of tokens.
fn short_container(text: &str) -> Option<(String, usize)> {
    let (mut line, mut count) = (String::new(), 0);
    for token in tokens(&text[..text.floor_char_boundary(8 * INLINE_BYTES)]) {
        count += 1;
        line.push_str(if token == "," { ", " } else { token });
        match token {
            "]" | "}" => return Some((line, count)),
            _ if line.len() > INLINE_BYTES
                || count > 1 && (matches!(token, "[" | "{") || line.starts_with('{')) =>
            {
                return None;
            }
            _ => {}
        }
    }
    None
}

impl Doc {
    /// Adds valid JSON text, with each container foldable.
    pub fn json(&mut self, text: &str) -> &mut Self {
        let text = &*visible(text);
        let mut open: Vec<usize> = Vec::new();
        let mut parts = tokens(text);
        let mut is_fresh = true;
        let first = self.end().len();
        while let Some(token) = parts.next() {
            let rest = &text[token.as_ptr().addr() - text.as_ptr().addr()..];
            if self.len() > MAX_LINES {
                return self.end().line(Role::Plain, rest);
            }
            let closed = if matches!(token, "]" | "}") {
                open.pop()
            } else {
                None
            };
            if std::mem::take(&mut is_fresh) || closed.is_some() {
                self.end()
                    .flow(Flow::Json)
                    .put(Role::Plain, " ".repeat((2 * open.len()).min(MAX_INDENT)));
            }
            match token {
                "[" | "{" => {
                    if let Some((line, count)) = short_container(rest) {
                        parts.nth(count - 2);
                        self.put(Role::Plain, line);
                    } else {
                        self.put(Role::Plain, token);
                        open.push(self.len() - 1);
                        is_fresh = true;
                    }
                }
                ":" => _ = self.put(Role::Plain, ": "),
                _ if token.len() > HIGHLIGHTED_BYTES => {
                    _ = self.flow(Flow::Wrapped).put(Role::String, token);
                }
                _ => {
                    self.put(Role::Plain, token);
                    is_fresh = token == ",";
                }
            }
            if let Some(line) = closed {
                self.foldable(line);
            }
        }
        self.json_lines.push(first..self.lines.len());
        self.end()
    }
}
