//! Where our files go, and reading and writing them safely.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use directories::{BaseDirs, ProjectDirs};

/// No config, argument or settings file is anywhere near this; a device or a wrong file may be.
pub const MAX_TEXT_BYTES: u64 = 256 << 20;

fn project() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "mcploupe")
}

/// `MCPLOUPE_HOME` keeps everything in one folder, the same way on every system.
fn own_dir(part: &str, usual: impl Fn(&ProjectDirs) -> &Path) -> PathBuf {
    let chosen = std::env::var_os("MCPLOUPE_HOME").map(|home| Path::new(&home).join(part));
    chosen
        .or_else(|| project().map(|dirs| usual(&dirs).to_owned()))
        .unwrap_or_else(|| Path::new(".mcploupe").join(part))
}

pub fn config_dir() -> PathBuf {
    own_dir("config", ProjectDirs::config_dir)
}

pub fn state_dir() -> PathBuf {
    own_dir("state", |dirs| {
        dirs.state_dir().unwrap_or(dirs.data_local_dir())
    })
}

pub fn home() -> Option<PathBuf> {
    BaseDirs::new().map(|dirs| dirs.home_dir().to_owned())
}

/// A path as a person would type it.
pub fn short(path: &Path) -> String {
    let here = std::env::current_dir()
        .ok()
        .filter(|here| here.parent().is_some());
    let from_here = here.and_then(|here| path.strip_prefix(here).ok().map(Path::to_owned));
    let from_home =
        || home().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    from_here
        .filter(|it| !it.as_os_str().is_empty())
        .or_else(from_home)
        .as_deref()
        .unwrap_or(path)
        .display()
        .to_string()
}

/// Like [`short`], but with `..` where that is shorter, as it is for a project's file seen from a subfolder.
pub fn near(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let upwards = here.ancestors().enumerate().find_map(|(levels, folder)| {
        let rest = path.strip_prefix(folder).ok()?;
        let up: PathBuf = std::iter::repeat_n("..", levels).collect();
        Some(up.join(rest).display().to_string())
    });
    let usual = short(path);
    upwards.filter(|it| it.len() < usual.len()).unwrap_or(usual)
}

/// Whether a file belongs to someone else, who may have put it in a shared folder for us to find.
pub fn is_another_users(path: &Path) -> bool {
    #[cfg(unix)]
    let is_foreign = |found: fs::Metadata| {
        std::os::unix::fs::MetadataExt::uid(&found) != rustix::process::geteuid().as_raw()
    };
    #[cfg(not(unix))]
    let is_foreign = |_| false;
    path.symlink_metadata().is_ok_and(is_foreign)
}

/// A file name that stands for a text which may hold anything, secrets included.
pub fn name_for(text: &str) -> String {
    format!(
        "{}.json",
        uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, text.as_bytes()).simple()
    )
}

/// Reads UTF-8, or UTF-16 where a byte order mark says so.
pub fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

pub fn read_all(input: impl Read) -> io::Result<String> {
    let text = io::read_to_string(decoded(input).take(MAX_TEXT_BYTES + 1))?;
    if text.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            MAX_TEXT_BYTES >> 20
        )));
    }
    Ok(text)
}

pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    read_all(File::open(path)?)
}

/// A missing file is not an error.
pub fn read_optional(path: &Path) -> io::Result<Option<String>> {
    match read_text(path) {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Options under which a new file is readable by its owner alone.
pub fn private() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces a file in one step, so that a crash leaves the old one whole. On Linux the new one has no name until then,
/// so a crash leaves nothing of it. A new file is private.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    create_private_dir(folder)?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = atomic_write_file::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = io::BufWriter::new(options.open(&path)?);
    write(&mut file)?;
    file.into_inner()
        .map_err(io::IntoInnerError::into_error)?
        .commit()
}

/// Whether `path` is a name that [`replace`] gives the new content of `file` before it takes the file's place.
pub fn is_temporary_for(path: &Path, file: &Path) -> bool {
    let [name, own] =
        [path, file].map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    // Linux reports a file without a name by its inode's number.
    let is_unnamed = name
        .strip_prefix('#')
        .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
    path.parent() == file.parent() && (is_unnamed || name.starts_with(&format!(".{own}.")))
}

/// A path typed where no shell expands `~`.
pub fn typed_path(text: &str) -> PathBuf {
    Path::new(text)
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(home()?.join(rest)))
        .unwrap_or_else(|| text.into())
}

/// Replaces a file that belongs in the user's repository, with the usual permissions. No reader sees half of it.
pub fn replace_shared(path: &Path, text: &str) -> io::Result<()> {
    // A link must go on leading to the file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let mut file = atomic_write_file::AtomicWriteFile::open(&path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}
