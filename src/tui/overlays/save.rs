//! Asking where to save a recording or a result.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::confirm::Confirm;
use super::menu::{Choice, Menu};
use super::prompt::Prompt;
use crate::os::{clock, files};
use crate::protocol::Json;
use crate::protocol::content::{self, Block};
use crate::recording::{excerpt, store, writer};
use crate::render::{Doc, Role, text};
use crate::session::CallId;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, WriteFile};
use crate::tui::widgets::text_field::TextField;

/// Asks before replacing a file.
fn save(path: PathBuf, write: WriteFile) -> Effects {
    if !path.exists() {
        return vec![Effect::SaveFile(path, write)];
    }
    let shown = Doc::of(Role::Plain, files::short(&path));
    vec![Effect::open(Confirm::new(
        "Replace this file?",
        shown,
        vec![Effect::SaveFile(path, write)],
    ))]
}

/// Of only these calls, or else of the whole session.
pub(crate) fn recording(only: Option<BTreeSet<CallId>>, cx: &Context) -> Prompt {
    let name = cx
        .session()
        .server()
        .map_or("session", |server| server.name());
    let name: String = name
        .chars()
        .filter(|letter| letter.is_alphanumeric() || *letter == '-')
        .take(40)
        .collect();
    let about = Doc::of(
        Role::Dim,
        "A name goes with your saved recordings; a path, such as sessions/bug.jsonl, goes there.",
    );
    let line = TextField::new(&format!(
        "{name}-{}",
        clock::local(clock::now(), "%Y%m%d-%H%M")
    ))
    .selected();
    let title = only
        .as_ref()
        .map_or("Save the recording as".into(), |calls| {
            format!("Save {} as", text::plural(calls.len(), "marked call"))
        });
    Prompt::new(title, about, line, move |name, cx| {
        let name = name.trim();
        let Some(log) = cx.source.log().filter(|_| !name.is_empty()).cloned() else {
            return Vec::new();
        };
        let is_path = name.contains(['/', '\\'])
            || Path::new(name).extension().is_some_and(|it| it == "jsonl");
        let path = if is_path {
            files::typed_path(name)
        } else {
            store::saved_dir().join(format!("{name}.jsonl"))
        };
        let (secrets, only) = (cx.setup.secrets.clone(), only.clone());
        save(
            path,
            Box::new(move |path| match only {
                Some(calls) => excerpt::save(path, &log, &calls, &secrets),
                None => writer::save(path, &log, &secrets),
            }),
        )
    })
}

pub(crate) fn result(answer: &Json) -> Menu {
    let mut choices = vec![Choice::plain("the whole answer, as JSON")];
    // For each choice, the index of its block and the extension of its file.
    let mut parts = vec![(None, "json".to_owned())];
    for (index, block) in content::blocks(answer.value()).into_iter().enumerate() {
        let (mime, bytes) = match block {
            Block::Blob(blob) => (Some(blob.mime), blob.size()),
            Block::Text { text, mime, .. } => (mime, text.len()),
            _ => continue,
        };
        // The server chooses the type, so it may give no more than letters of a file's name.
        let subtype = mime
            .and_then(|mime| mime.rsplit('/').next())
            .unwrap_or("txt");
        parts.push((
            Some(index),
            subtype
                .chars()
                .take_while(char::is_ascii_alphanumeric)
                .take(8)
                .collect(),
        ));
        choices.push(Choice::plain(format!(
            "block {}: {}, {}",
            index + 1,
            mime.unwrap_or("text"),
            text::size(bytes)
        )));
    }
    let answer = answer.clone();
    Menu::new("Save which part?", choices, move |index, _| {
        let ((block, extension), answer) = (parts[index].clone(), answer.clone());
        let line = TextField::new(&format!("result.{extension}")).selected();
        vec![Effect::open(Prompt::new(
            "Save as",
            Doc::default(),
            line,
            move |name, _| {
                let answer = answer.clone();
                let write = move |path: &Path| {
                    files::replace(path, |out| out.write_all(&bytes_of(&answer, block)?))
                };
                save(files::typed_path(name.trim()), Box::new(write))
            },
        ))]
    })
}

fn bytes_of(answer: &Json, block: Option<usize>) -> io::Result<Vec<u8>> {
    match block.and_then(|index| content::blocks(answer.value()).get(index).copied()) {
        Some(Block::Blob(blob)) => blob.decode().map_err(io::Error::other),
        Some(Block::Text { text, .. }) => Ok(text.into()),
        _ => Ok(answer.text().into()),
    }
}
