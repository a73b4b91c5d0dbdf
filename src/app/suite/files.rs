//! Test files and their snapshots on disk.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::config::{FileError, parse_toml, with_line_feeds};
use crate::os::files;
use crate::suite::file::{Test, TestFile};

#[derive(Debug)]
pub struct Suite {
    pub path: PathBuf,
    pub text: String,
    pub(crate) file: TestFile,
}

/// A test, and the file that it is in.
#[derive(Clone, Debug)]
pub(crate) struct TestRef {
    pub suite: Arc<Suite>,
    pub index: usize,
}

impl TestRef {
    pub(crate) fn test(&self) -> &Test {
        &self.suite.file.tests[self.index]
    }

    /// The same when its file is read again.
    pub(crate) fn id(&self) -> (PathBuf, String) {
        (self.suite.path.clone(), self.test().name.clone())
    }

    pub(crate) fn place(&self, line: usize) -> String {
        format!("{}:{line}", files::near(&self.suite.path))
    }

    pub(crate) fn snapshot_path(&self, step: usize) -> PathBuf {
        snapshots_of(&self.suite.path).join(self.test().snapshot_name(step))
    }
}

pub(crate) fn snapshots_of(file: &Path) -> PathBuf {
    file.with_file_name("snapshots")
        .join(file.file_stem().unwrap_or_default())
}

pub fn parse(path: &Path, text: &str) -> Result<Suite, FileError> {
    let text = with_line_feeds(text);
    let file = TestFile::of(parse_toml(path, &text)?, &text)
        .map_err(|(line, why)| FileError::new(path, Some(line), why))?;
    Ok(Suite {
        path: path.to_owned(),
        text,
        file,
    })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    // Editors keep their locks and backups in hidden files.
    paths.retain(|path| {
        !path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .starts_with('.')
    });
    paths.sort();
    paths
}

/// The files at any depth, through links too. `seen` keeps a link that leads back from being followed for ever.
fn files_under(folder: &Path, seen: &mut HashSet<PathBuf>) -> Vec<PathBuf> {
    if !folder.canonicalize().is_ok_and(|real| seen.insert(real)) {
        return Vec::new();
    }
    let within = |path: PathBuf| {
        if path.is_dir() {
            files_under(&path, seen)
        } else {
            vec![path]
        }
    };
    entries(folder).into_iter().flat_map(within).collect()
}

/// Each of these files, and each `.toml` under each of these folders.
pub(crate) fn load(places: &[PathBuf]) -> Vec<Result<Arc<Suite>, FileError>> {
    let is_test = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("toml"))
            && !path.ends_with(crate::config::project::FILE)
    };
    let paths = places.iter().flat_map(|place| {
        if place.is_dir() {
            files_under(place, &mut HashSet::new())
                .into_iter()
                .filter(is_test)
                .collect()
        } else {
            vec![place.clone()]
        }
    });
    let read = |path: PathBuf| {
        parse(
            &path,
            &files::read_text(&path).map_err(|error| FileError::new(&path, None, error))?,
        )
        .map(Arc::new)
    };
    paths.map(read).collect()
}

pub(crate) fn tests_in<'a>(suites: impl IntoIterator<Item = &'a Arc<Suite>>) -> Vec<TestRef> {
    suites
        .into_iter()
        .flat_map(|suite| {
            (0..suite.file.tests.len()).map(|index| TestRef {
                suite: suite.clone(),
                index,
            })
        })
        .collect()
}

pub(crate) fn read_snapshot(path: &Path) -> Result<Option<Value>, FileError> {
    let text = files::read_optional(path).map_err(|error| FileError::new(path, None, error))?;
    text.map(|text| {
        serde_json::from_str(&text).map_err(|error| FileError::new(path, Some(error.line()), error))
    })
    .transpose()
}

pub(crate) fn write_snapshot(path: &Path, snapshot: &Value) -> io::Result<()> {
    files::replace_shared(path, &format!("{snapshot:#}\n"))
}

/// The snapshots beside these files that no test uses, also those of a file that is gone.
pub(crate) fn unused_snapshots(suites: &[Arc<Suite>]) -> Vec<PathBuf> {
    let used_by = |test: &TestRef| {
        (0..test.test().steps().len())
            .filter(|step| test.test().steps()[*step].has_snapshot())
            .map(|step| test.snapshot_path(step))
            .collect::<Vec<_>>()
    };
    let used: HashSet<PathBuf> = tests_in(suites).iter().flat_map(used_by).collect();
    let roots: std::collections::BTreeSet<PathBuf> = suites
        .iter()
        .map(|suite| suite.path.with_file_name("snapshots"))
        .collect();
    let is_ours = |folder: &PathBuf| {
        let file = folder.parent().unwrap_or(folder).with_file_name(format!(
            "{}.toml",
            folder.file_name().unwrap_or_default().display()
        ));
        suites
            .iter()
            .any(|suite| snapshots_of(&suite.path) == *folder)
            || !file.exists()
    };
    roots
        .iter()
        .flat_map(|root| entries(root))
        .filter(is_ours)
        .flat_map(|folder| entries(&folder))
        .filter(|path| !used.contains(path))
        .collect()
}
