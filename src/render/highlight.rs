//! Colours one line of indented JSON, so that only the lines in view cost anything.

use super::Role;
use crate::protocol::json::tokens;

/// Where each role begins.
pub(super) fn json(line: &str) -> Vec<(usize, Role)> {
    let mut roles = Vec::new();
    let mut tokens = tokens(line).peekable();
    while let Some(token) = tokens.next() {
        let role = match token.as_bytes()[0] {
            b'"' if tokens.peek() == Some(&":") => Role::Key,
            b'"' => Role::String,
            b'{' | b'}' | b'[' | b']' | b',' | b':' => Role::Plain,
            _ => Role::Number,
        };
        roles.push((token.as_ptr().addr() - line.as_ptr().addr(), role));
    }
    roles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_a_string_and_a_number_each_have_their_role() {
        assert_eq!(
            json(r#"  "a:": ["b\"", 1.5]"#),
            [
                (2, Role::Key),
                (6, Role::Plain),
                (8, Role::Plain),
                (9, Role::String),
                (14, Role::Plain),
                (16, Role::Number),
                (19, Role::Plain),
            ]
        );
    }
}
