//! Our settings and saved state, and the servers in hosts' config files, which are only ever read.

pub(crate) mod dialect;
mod env_file;
pub(crate) mod hosts;
pub mod project;
pub(crate) mod server;
pub mod settings;
mod spellings;
pub(crate) mod state;
pub(crate) mod trust;
mod variables;

use std::path::Path;

use serde::de::DeserializeOwned;

pub use self::env_file::read_env_file;
use crate::os::files;
use crate::schema::nearest;

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}{}: {reason}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct FileError {
    file: String,
    line: Option<usize>,
    reason: String,
}

impl FileError {
    pub fn new(path: &Path, line: Option<usize>, reason: impl ToString) -> Self {
        Self {
            file: files::short(path),
            line,
            reason: reason.to_string(),
        }
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

/// The error leaves out toml's quotation of the line, which may hold a secret.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, FileError> {
    toml::from_str(text).map_err(|error| {
        // serde lists every key that it knows, each in backticks, after the one that it does not.
        let names: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
        let nearest = names
            .split_first()
            .and_then(|(unknown, known)| Some((unknown, nearest(unknown, known.iter().copied())?)));
        let reason = match nearest.filter(|_| error.message().starts_with("unknown ")) {
            Some((unknown, meant)) => format!("`{unknown}` is unknown; did you mean `{meant}`?"),
            None => error.message().to_owned(),
        };
        FileError::new(
            path,
            error.span().map(|span| line_at(text, span.start)),
            reason,
        )
    })
}

/// TOML keeps a CR inside a string of several lines, so a checkout on Windows would change its value.
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// JSON as people save it: with comments and trailing commas.
pub fn without_comments(text: &str) -> Result<serde_json::Value, jsonc_parser::errors::ParseError> {
    let options = jsonc_parser::ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..Default::default()
    };
    Ok(
        jsonc_parser::parse_to_ast(text, &jsonc_parser::CollectOptions::default(), &options)?
            .value
            .map(Into::into)
            .unwrap_or_default(),
    )
}
