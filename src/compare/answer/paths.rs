//! The paths that `ignore` and `unordered` take, such as `items[*].seen` or `$.total`.

use globset::{GlobBuilder, GlobSet};

use super::words::{WordKind, split};
use crate::protocol::path::{Path, Step};

/// The places where an answer's data starts.
const DATA: &str = "{,structuredContent/,content/*/text/,contents/*/text/}";

#[derive(Clone, Default)]
pub(crate) struct PathSet {
    paths: Vec<String>,
    globs: GlobSet,
}

impl PathSet {
    /// A path matches at any depth unless it starts with `$`. `*` stands for one step.
    pub(crate) fn new(paths: &[String]) -> Result<Self, globset::Error> {
        let mut globs = GlobSet::builder();
        for path in paths {
            let start = if path.starts_with('$') { DATA } else { "**/" };
            let steps = slashed(path.trim_start_matches(['$', '.']));
            let glob = if steps.is_empty() {
                start.replace("/,", ",").replace("/}", "}")
            } else {
                format!("{start}{steps}")
            };
            globs.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()?,
            );
        }
        Ok(Self {
            paths: paths.to_vec(),
            globs: globs.build()?,
        })
    }

    /// This set and a path that [`rule_for`] has made.
    pub(super) fn with(&self, path: &str) -> Self {
        Self::new(&[self.paths.as_slice(), &[path.to_owned()]].concat())
            .unwrap_or_else(|_| self.clone())
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub(super) fn matching(&self, path: &str) -> impl Iterator<Item = &str> {
        let matches = if self.paths.is_empty() {
            Vec::new()
        } else {
            self.globs.matches(slashed(path))
        };
        matches.into_iter().map(|index| self.paths[index].as_str())
    }

    pub(crate) fn names(&self, path: &str) -> bool {
        self.matching(path).next().is_some()
    }

    /// Whether the set names this path or one above it.
    pub(crate) fn covers(&self, path: &str) -> bool {
        !self.paths.is_empty()
            && (self.names(path)
                || path
                    .match_indices(['.', '['])
                    .any(|(at, _)| self.names(&path[..at])))
    }
}

/// `a[0].b` as `a/0/b`, for a glob.
fn slashed(path: &str) -> String {
    let step = |step: Step| match step {
        // The paths of differences do not quote a name with a dot in it.
        Step::Member(name) => name.replace('.', "/"),
        Step::Index(index) => index.to_string(),
        Step::Every => "*".into(),
    };
    Path::parse(path)
        .0
        .into_iter()
        .map(step)
        .collect::<Vec<_>>()
        .join("/")
        .replace('[', "/")
        .replace(']', "")
}

/// A path that names this value and its like: with `*` for each index and id, and starting at the data.
pub(super) fn rule_for(path: &str) -> String {
    let general_step = |step: &str| {
        let (name, indexes) = step.split_at(step.find('[').unwrap_or(step.len()));
        let is_literal = !name.contains(['*', '?', '{', '}', '\\', ']']);
        let is_stable = split(name)
            .iter()
            .all(|word| word.kind == WordKind::Other || word.kind == WordKind::Word);
        format!(
            "{}{}",
            if is_literal && is_stable { name } else { "*" },
            "[*]".repeat(indexes.matches('[').count())
        )
    };
    let general = path
        .split('.')
        .map(general_step)
        .collect::<Vec<_>>()
        .join(".");
    let starts = ["structuredContent", "content[*].text", "contents[*].text"];
    match starts.iter().find_map(|start| {
        general
            .strip_prefix(start)
            .filter(|rest| rest.starts_with(['.', '[']))
    }) {
        Some(rest) => format!("${rest}"),
        None => general,
    }
}

/// The rule for each array that a value lies in.
pub(super) fn arrays_above(path: &str) -> Vec<String> {
    path.match_indices('[')
        .map(|(at, _)| rule_for(&path[..at]))
        .collect()
}
