//! The values on a command line that may come from a file or from standard input.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::os::files;
use crate::protocol::Json;
use crate::protocol::json::{MAX_DEPTH, Spellings};
use crate::schema::arguments::Assignment;

/// Read once, since `--watch` and every round of input need it again.
static STDIN: LazyLock<Result<String, String>> = LazyLock::new(|| {
    files::read_all(std::io::stdin()).map_err(|error| format!("standard input: {error}"))
});

pub(super) fn stdin() -> Result<String> {
    STDIN.clone().map_err(anyhow::Error::msg)
}

pub(super) fn is_stdin(operand: &str) -> bool {
    matches!(operand, "-" | "@-")
}

pub(super) fn assigns_stdin(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| word.split_once('=').is_some_and(|(_, value)| value == "@-"))
}

/// Reads standard input before signals are caught, so that Ctrl-C ends the wait.
pub(super) fn read_ahead() {
    LazyLock::force(&STDIN);
}

pub(super) fn assignments(words: &[String]) -> Result<Vec<Assignment>> {
    let read = |file: &str| {
        if file == "-" {
            STDIN.clone()
        } else {
            files::read_text(file).map_err(|it| it.to_string())
        }
    };
    Ok(words
        .iter()
        .map(|word| Assignment::parse(word, read))
        .collect::<Result<_, _>>()?)
}

/// `JSON`, `@FILE` or `-`.
pub(super) fn json_operand(word: &str, spellings: &mut Spellings) -> Result<Value> {
    let text = match word.strip_prefix('@') {
        _ if is_stdin(word) => stdin()?,
        Some(file) => files::read_text(file).with_context(|| file.to_owned())?,
        None => word.to_owned(),
    };
    spellings.learn(&text);
    let name = word.strip_prefix('@').unwrap_or("the JSON");
    let json = Json::parse(text.as_str())
        .or_else(|_| crate::config::without_comments(&text).map(Json::from));
    let json = json.with_context(|| format!("{name} is not valid"))?;
    if json.is_too_deep() {
        bail!("{name} nests deeper than the limit of {MAX_DEPTH} levels");
    }
    Ok(json.value().clone())
}
