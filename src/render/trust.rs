//! What a repository's file would do, for the user to agree to.

use anyhow::Result;

use super::{Doc, Role, text};
use crate::app::locate::server::preview;
use crate::config::server::Configured;
use crate::os::files;
use crate::secrets::Secrets;

/// The names of the variables and headers that an entry sets, and of the user's variables that it reads.
pub(crate) fn variables(doc: &mut Doc, entry: &Configured) {
    let names =
        |pairs: Vec<(String, String)>| pairs.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let definition = entry.preview().unwrap_or_default();
    let env = entry.variables_set(&[]).unwrap_or_default();
    for (label, names) in [
        (
            "sets the variables",
            names(if definition.env.is_empty() {
                env
            } else {
                definition.env
            }),
        ),
        ("sends the headers", names(definition.headers)),
        (
            "reads your variables",
            entry.variables_read().into_iter().collect(),
        ),
    ] {
        if !names.is_empty() {
            doc.put(Role::Dim, format!("{label} "))
                .hang()
                .line(Role::Plain, text::inline(&names.join(", ")));
        }
    }
}

pub(crate) fn request(entry: &Configured, secrets: &Secrets) -> Result<Doc> {
    let verb = if entry.preview()?.command.is_empty() {
        "connects to"
    } else {
        "runs"
    };
    let mut doc = Doc::of(
        Role::Warn,
        format!("{}, line {}:", files::near(&entry.file), entry.line),
    );
    let shown = preview(entry, secrets)?;
    doc.indented(2, |doc| {
        doc.put(Role::Dim, format!("{verb} "))
            .hang()
            .line(Role::Strong, text::inline(&shown));
        variables(doc, entry);
    });
    Ok(doc)
}
