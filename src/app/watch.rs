//! Tells when the user has saved a file, and stays quiet about ignored files and our own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;

use crate::event::Time;
use crate::os::{clock, files};

/// An editor's save is several events, and a formatter may follow it.
const DEBOUNCE: Duration = Duration::from_millis(40);
/// What tools and editors write by themselves, whether or not a .gitignore says so.
const NEVER_SAVED: [&str; 17] = [
    "*-journal",
    "*-wal",
    "*-shm",
    ".git",
    ".jj",
    ".hg",
    "node_modules",
    "__pycache__",
    ".venv",
    "*.pyc",
    "*~",
    ".*.sw?",
    "4913",
    ".#*",
    "[#]*#",
    "*.log",
    ".DS_Store",
];

/// A burst, such as a checkout, puts the restart off for this long at most.
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// Whenever one of these changes, it is the user who changed it.
const CODE: &str =
    "py js mjs cjs ts mts tsx jsx rs go java kt cs rb php swift c cc cpp h ex exs sh";

pub(crate) enum Noticed {
    Saved(PathBuf),
    /// The server writes this file itself, so restarting for it would never end.
    Written(PathBuf),
}

pub(crate) struct Watcher {
    system: RecommendedWatcher,
    events: mpsc::UnboundedReceiver<notify::Event>,
    roots: Vec<PathBuf>,
    own: Vec<PathBuf>,
    /// The file last saved, when the burst began, and when it counts as over.
    saved: Option<(PathBuf, Time, Time)>,
    /// When the server last began to work, and when it stopped.
    work: (SystemTime, Option<SystemTime>),
    /// How often in a row each family of files has changed while the server worked.
    suspects: HashMap<PathBuf, usize>,
}

fn walker(root: &Path) -> Result<WalkBuilder> {
    let mut never = OverrideBuilder::new(root);
    NEVER_SAVED
        .iter()
        .try_for_each(|glob| never.add(&format!("!{glob}")).map(drop))?;
    let mut walker = WalkBuilder::new(root);
    walker
        .hidden(false)
        .require_git(false)
        .overrides(never.build()?);
    Ok(walker)
}

/// A server may write under a new name on each start, with a time or a number in it.
fn family_of(path: &Path) -> PathBuf {
    let is_numbered = path
        .file_stem()
        .is_some_and(|stem| stem.as_encoded_bytes().iter().any(u8::is_ascii_digit));
    if is_numbered {
        path.with_file_name("*")
            .with_extension(path.extension().unwrap_or_default())
    } else {
        path.into()
    }
}

impl Watcher {
    /// `own` are the files and folders that we write.
    pub(crate) fn new(paths: &[PathBuf], own: &[PathBuf]) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let system = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let _ = event
                .ok()
                .filter(|event| !matches!(event.kind, EventKind::Access(_)))
                .map(|event| sender.send(event));
        })?;
        let real = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| format!("cannot watch {}", files::short(path)))
        };
        let mut watcher = Self {
            system,
            events,
            roots: paths.iter().map(real).collect::<Result<_>>()?,
            own: Vec::new(),
            saved: None,
            work: (SystemTime::UNIX_EPOCH, Some(SystemTime::UNIX_EPOCH)),
            suspects: HashMap::new(),
        };
        for path in own {
            watcher.exclude(path);
        }
        for root in watcher.roots.clone() {
            // An editor replaces a file, and a clean build a folder, so what holds it is watched too.
            let held = root
                .parent()
                .map(|folder| watcher.system.watch(folder, RecursiveMode::NonRecursive));
            let watched = if root.is_file() {
                held.transpose().map(drop).map_err(Into::into)
            } else {
                watcher.add_folders(&root)
            };
            watched.with_context(|| format!("cannot watch {}", files::short(&root)))?;
        }
        Ok(watcher)
    }

    /// The path need not exist yet.
    pub(crate) fn exclude(&mut self, path: &Path) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.own.extend(path.ancestors().find_map(|base| {
            Some(
                base.canonicalize()
                    .ok()?
                    .join(path.strip_prefix(base).ok()?),
            )
        }));
    }

    /// Folder by folder, so that a huge ignored tree costs nothing.
    fn add_folders(&mut self, top: &Path) -> Result<()> {
        let mut walker = walker(top)?;
        for folder in walker
            .filter_entry(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
            .build()
            .flatten()
        {
            self.system
                .watch(folder.path(), RecursiveMode::NonRecursive)?;
        }
        Ok(())
    }

    fn counts(&self, path: &Path) -> bool {
        let is_ignored = |root: &Path, below: &Path| {
            let matcher = walker(root)
                .ok()
                .and_then(|walker| walker.build_matchers().pop());
            matcher.is_some_and(|mut matcher| matcher.matched(below, path.is_dir()).is_ignore())
        };
        let is_watched = |root: &PathBuf| {
            root == path
                || path
                    .strip_prefix(root)
                    .is_ok_and(|below| !is_ignored(root, below))
        };
        let is_own = |own: &PathBuf| path.starts_with(own) || files::is_temporary_for(path, own);
        !self.own.iter().any(is_own) && self.roots.iter().any(is_watched)
    }

    /// The server is starting or answering a call.
    pub(crate) fn begin_work(&mut self) {
        if self.work.1.is_some() {
            // A file's time comes from a coarser clock.
            self.work = (SystemTime::now() - Duration::from_millis(10), None);
        }
    }

    pub(crate) fn end_work(&mut self) {
        self.work.1.get_or_insert_with(SystemTime::now);
    }

    /// Waits for a save. Cancelling it loses nothing.
    pub(crate) async fn next(&mut self) -> Noticed {
        loop {
            tokio::select! {
                Some(event) = self.events.recv() => {
                    if let Some(path) = self.note(event) {
                        return Noticed::Written(path);
                    }
                }
                () = clock::until(self.saved.as_ref().map(|(.., over)| *over)) => {
                    if let Some((path, ..)) = self.saved.take() {
                        let is_suspect = self.changed_during_work(&path);
                        let strikes = self.suspects.entry(family_of(&path)).or_default();
                        *strikes = usize::from(is_suspect);
                        return Noticed::Saved(path);
                    }
                }
            }
        }
    }

    fn changed_during_work(&self, path: &Path) -> bool {
        let is_code = path
            .extension()
            .is_some_and(|extension| CODE.split(' ').any(|known| known == extension));
        // A file that is gone again, such as a database's journal, has its folder's time.
        let time = path
            .ancestors()
            .find_map(|place| place.metadata().ok()?.modified().ok());
        !is_code
            && time.is_some_and(|time| {
                time >= self.work.0 && self.work.1.is_none_or(|end| time <= end)
            })
    }

    /// Gives a file that has just turned out to be the server's own.
    fn note(&mut self, event: notify::Event) -> Option<PathBuf> {
        let mut written = None;
        for path in event
            .paths
            .into_iter()
            .filter(|path| self.counts(path))
            .collect::<Vec<_>>()
        {
            if path.is_dir() {
                let _ = self
                    .add_folders(&path)
                    .inspect_err(|error| tracing::warn!("cannot watch a new folder: {error}"));
                if !matches!(
                    event.kind,
                    EventKind::Modify(ModifyKind::Name(_)) | EventKind::Create(_)
                ) || path.read_dir().is_ok_and(|mut it| it.next().is_none())
                {
                    continue;
                }
            }
            let is_suspect = self.changed_during_work(&path);
            if let Some(strikes) = self
                .suspects
                .get_mut(&family_of(&path))
                .filter(|strikes| **strikes > 0 && is_suspect)
            {
                written = (std::mem::replace(strikes, 2) == 1)
                    .then_some(path)
                    .or(written);
            } else {
                let began = self
                    .saved
                    .take()
                    .map_or_else(clock::now, |(_, began, _)| began);
                self.saved = Some((
                    path,
                    began,
                    clock::now().after(DEBOUNCE).min(began.after(LONGEST_BURST)),
                ));
            }
        }
        written
    }
}

/// When a file that has just been noticed was saved. One that is gone, or has an old or future date, was saved just now.
pub(crate) fn saved_at(path: &Path) -> Time {
    const NOTICED_WITHIN: Duration = Duration::from_millis(500);
    let age = path
        .metadata()
        .and_then(|found| found.modified())
        .ok()
        .and_then(|modified| modified.elapsed().ok());
    Time(
        clock::now().0
            - age
                .unwrap_or(NOTICED_WITHIN)
                .min(NOTICED_WITHIN)
                .as_micros() as i64,
    )
}
