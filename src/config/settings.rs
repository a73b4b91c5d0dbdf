//! The user's `settings.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::{FileError, line_at, parse_toml};
use crate::os::files;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub theme: Option<Spanned<String>>,
    pub model: Option<Spanned<String>>,
    pub host: Option<Spanned<String>>,
    pub window: Option<std::num::NonZeroUsize>,
    pub mouse: Option<bool>,
    pub llm: Option<Spanned<String>>,
    pub llm_url: Option<Spanned<String>>,
    /// An action's name to the keys that replace its own.
    pub keys: BTreeMap<Spanned<String>, Spanned<Keys>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a key such as \"ctrl-s\", or a list of keys"
)]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

/// A parsed file that can still say on which line a value stood.
#[derive(Default)]
pub struct Loaded<T> {
    pub value: T,
    pub path: PathBuf,
    pub(super) text: String,
}

impl<T: DeserializeOwned + Default> Loaded<T> {
    /// A missing file gives the defaults.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text = files::read_optional(path).map_err(|error| FileError::new(path, None, error))?;
        Self::parse(path, text.unwrap_or_default())
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, FileError> {
        let text = super::with_line_feeds(&text);
        Ok(Self {
            value: parse_toml(path, &text)?,
            path: path.to_owned(),
            text,
        })
    }

    pub fn error_at<V>(&self, value: &Spanned<V>, reason: impl ToString) -> FileError {
        FileError::new(
            &self.path,
            Some(line_at(&self.text, value.span().start)),
            reason,
        )
    }
}

pub fn user() -> Result<Loaded<Settings>, FileError> {
    Loaded::read(&files::config_dir().join("settings.toml"))
}
