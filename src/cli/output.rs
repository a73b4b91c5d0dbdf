//! Standard output for the result alone, standard error for everything else.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufWriter, IsTerminal, Write};

use serde_json::Value;

use crate::event::{Cause, Failure};
use crate::os::output;
use crate::protocol::text::visible;
use crate::render::{Doc, Role, Theme, text};
use crate::secrets::Secrets;

/// What standard output holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
}

#[derive(Default)]
pub(super) struct Console {
    pub theme: Theme,
    pub format: Format,
    pub secrets: Secrets,
    has_printed: Cell<bool>,
    shows_progress: Cell<bool>,
    /// The user is being asked something, and no progress may be drawn over that.
    pub is_asking: Cell<bool>,
}

fn is_styled(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn width() -> usize {
    crossterm::terminal::size()
        .ok()
        .map(|(columns, _)| usize::from(columns))
        .filter(|columns| *columns >= 20)
        .unwrap_or(80)
}

/// An answer that cannot be handed over is no usable answer. Exit 2 would say that no call was sent.
pub(super) fn unwritten(what: impl std::fmt::Display, error: &io::Error) -> Failure {
    Failure::new(Cause::Unusable, format!("cannot write {what}: {error}"))
}

/// Whether a person is reading standard output.
pub(super) fn is_read() -> bool {
    io::stdout().is_terminal()
}

pub(super) fn wants_progress() -> bool {
    is_styled(&io::stderr())
}

impl Console {
    pub(super) fn has_printed(&self) -> bool {
        self.has_printed.get()
    }

    /// Under `--watch`, each run prints a document of its own.
    pub(super) fn begin_document(&self) {
        self.has_printed.set(false);
    }

    /// A reader that has left, such as `head`, is no error.
    pub(super) fn write(
        &self,
        write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        self.clear_progress();
        self.has_printed.set(true);
        let stdout: &mut dyn Write = &mut output::stdout();
        let mut out = BufWriter::with_capacity(64 << 10, stdout);
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| unwritten("to standard output", &error)),
        }
    }

    pub(super) fn print(&self, doc: &Doc) -> Result<(), Failure> {
        self.write(|out| {
            doc.write(
                out,
                is_styled(&io::stdout()).then(|| (&self.theme, width())),
            )
        })
    }

    /// JSON text as it was sent, but for invisible characters, which become escapes.
    pub(super) fn print_json_text(&self, json: &str) -> Result<(), Failure> {
        self.write(|out| writeln!(out, "{}", visible(json)))
    }

    pub(super) fn print_json(&self, value: &Value) -> Result<(), Failure> {
        self.print_json_lines(&format!("{value:#}"))
    }

    pub(super) fn print_json_lines(&self, json: &str) -> Result<(), Failure> {
        self.write(|out| {
            json.lines()
                .try_for_each(|line| writeln!(out, "{}", visible(line)))
        })
    }

    /// A document with a secret in it loses its colours.
    pub(super) fn masked<'a>(&self, doc: &'a Doc) -> Cow<'a, Doc> {
        match self.secrets.text(doc.text()) {
            text if text == doc.text() => Cow::Borrowed(doc),
            text => Cow::Owned(Doc::of(Role::Plain, text)),
        }
    }

    /// Diagnostics are where a secret could slip into a CI log, so they go through the redactor.
    pub(super) fn tell(&self, doc: &Doc) {
        self.clear_progress();

        let look = is_styled(&io::stderr()).then(|| (&self.theme, width()));
        let _ = self
            .masked(doc)
            .write(&mut BufWriter::new(output::stderr()), look);
    }

    pub(super) fn note(&self, text: impl AsRef<str>) {
        self.tell(&Doc::of(Role::Dim, text));
    }

    pub(super) fn warn(&self, text: impl AsRef<str>) {
        self.tell(
            Doc::default()
                .put(Role::Warn, "warning: ")
                .line(Role::Plain, text),
        );
    }

    pub(super) fn error(&self, text: impl AsRef<str>) {
        self.tell(
            Doc::default()
                .put(Role::Bad, "error: ")
                .line(Role::Plain, text),
        );
    }

    /// For the address of a login, which is useless with any part masked or wrapped.
    pub(super) fn tell_verbatim(&self, line: &str) {
        self.clear_progress();
        let _ = writeln!(io::stderr(), "{}", text::inline(line));
    }

    /// One line that each call replaces.
    pub(super) fn progress(&self, line: &str) {
        if self.is_asking.get() {
            return;
        }
        self.shows_progress.set(true);
        let _ = write!(
            io::stderr(),
            "\r{}\x1b[K",
            text::cut(&self.secrets.text(line), width() - 1)
        );
    }

    pub(super) fn clear_progress(&self) {
        if self.shows_progress.replace(false) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
