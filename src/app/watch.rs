//! Tells when the user has saved a file, and stays quiet about ignored files and our own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;

use crate::event::Time;
use crate::os::{clock, files};

/// An editor's save is several events, and a formatter may follow it.
const DEBOUNCE: Duration = Duration::from_millis(40);
/// What tools and editors write by themselves, whether or not a .gitignore says so.
const NEVER_SAVED: [&str; 14] = [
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

pub struct Watcher {
    system: RecommendedWatcher,
    events: mpsc::UnboundedReceiver<notify::Event>,
    roots: Vec<PathBuf>,
    own: Vec<PathBuf>,
    /// The file last saved, and when the save counts as over.
    saved: Option<(PathBuf, Time)>,
}

fn walker(root: &Path) -> Result<WalkBuilder> {
    let mut never = OverrideBuilder::new(root);
    NEVER_SAVED.iter().try_for_each(|glob| never.add(&format!("!{glob}")).map(drop))?;
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(false).overrides(never.build()?);
    Ok(walker)
}

impl Watcher {
    /// `own` are the files and folders that we write.
    pub fn new(paths: &[PathBuf], own: &[PathBuf]) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let system = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let _ =
                event.ok().filter(|event| !matches!(event.kind, EventKind::Access(_))).map(|event| sender.send(event));
        })?;
        let real = |path: &PathBuf| path.canonicalize().with_context(|| format!("cannot watch {}", files::short(path)));
        let mut watcher = Self {
            system,
            events,
            roots: paths.iter().map(real).collect::<Result<_>>()?,
            own: Vec::new(),
            saved: None,
        };
        own.iter().for_each(|path| watcher.exclude(path));
        for root in watcher.roots.clone() {
            // An editor replaces a file rather than writing to it, so its folder is what is watched.
            match root.parent().filter(|_| root.is_file()) {
                Some(folder) => watcher.system.watch(folder, RecursiveMode::NonRecursive)?,
                None => watcher.add_folders(&root).with_context(|| format!("cannot watch {}", files::short(&root)))?,
            }
        }
        Ok(watcher)
    }

    /// The path need not exist yet.
    pub fn exclude(&mut self, path: &Path) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.own.extend(
            path.ancestors().find_map(|base| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?))),
        );
    }

    /// Folder by folder, so that a huge ignored tree costs nothing.
    fn add_folders(&mut self, top: &Path) -> Result<()> {
        let mut walker = walker(top)?;
        for folder in walker.filter_entry(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())).build().flatten()
        {
            self.system.watch(folder.path(), RecursiveMode::NonRecursive)?;
        }
        Ok(())
    }

    fn counts(&self, path: &Path) -> bool {
        let is_ignored = |root: &Path, below: &Path| {
            let matcher = walker(root).ok().and_then(|walker| walker.build_matchers().pop());
            matcher.is_some_and(|mut matcher| matcher.matched(below, path.is_dir()).is_ignore())
        };
        let is_watched =
            |root: &PathBuf| root == path || path.strip_prefix(root).is_ok_and(|below| !is_ignored(root, below));
        let is_temporary = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(files::TEMPORARY));
        !is_temporary && !self.own.iter().any(|own| path.starts_with(own)) && self.roots.iter().any(is_watched)
    }

    /// Waits for a save, and names the file. Cancelling it loses nothing.
    pub async fn saved(&mut self) -> PathBuf {
        loop {
            tokio::select! {
                Some(event) = self.events.recv() => self.note(event),
                () = clock::until(self.saved.as_ref().map(|(_, time)| *time)) => {
                    if let Some((path, _)) = self.saved.take() {
                        return path;
                    }
                }
            }
        }
    }

    fn note(&mut self, event: notify::Event) {
        for path in event.paths {
            if !self.counts(&path) {
                continue;
            }
            if path.is_dir() {
                let _ =
                    self.add_folders(&path).inspect_err(|error| tracing::warn!("cannot watch a new folder: {error}"));
            } else {
                // Not put off by later events, or a file that is written all the time would never count as saved.
                let time = self.saved.take().map_or_else(|| clock::now().after(DEBOUNCE), |(_, time)| time);
                self.saved = Some((path, time));
            }
        }
    }
}
