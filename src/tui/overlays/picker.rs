//! The picker: configured and recent servers, the demo, and recordings.

use std::collections::HashMap;
use std::path::PathBuf;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::confirm::Confirm;
use super::menu::{Choice, Menu};
use super::page::Page;
use super::prompt::Prompt;
use crate::app::locate::Target;
use crate::app::locate::recent;
use crate::app::locate::server::{self, Server, ServerSpec};
use crate::config::server::{Configured, Input as ConfigInput};
use crate::config::{hosts, project};
use crate::os::{clock, files};
use crate::recording::store;
use crate::render::{Doc, Role, Theme};
use crate::secrets::Secrets;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Input, Location, Outcome, Overlay, Recent};
use crate::tui::job::Job;
use crate::tui::widgets::text_field::TextField;
use mcploupe_demo::Demo;

const OFFERED_RECORDINGS: usize = 20;

#[derive(Clone)]
pub(crate) enum Pick {
    Configured(Box<Configured>),
    Recent(ServerSpec),
    /// The server that the open recording names.
    Recorded(ServerSpec),
    Recording(PathBuf),
    Demo(Demo),
    Unreadable(String),
}

type Picks = Vec<(Choice, Pick)>;

pub(crate) struct Picker {
    state: State,
    /// A recorded call, to be put into its form once the chosen server is up.
    form: Option<Location>,
}

enum State {
    /// The configs and recordings are read on another thread. What is typed meanwhile waits for the menu.
    Reading {
        job: Job<(), Picks>,
        typed: Vec<Input>,
    },
    Ready(Box<Menu>),
}

/// The part of a command that tells it from others: `weather` for `node weather/dist/index.js`.
fn short_name(command: &[String]) -> Option<&str> {
    const GENERIC: [&str; 10] = [
        "index", "main", "__main__", "server", "app", "dist", "build", "src", "bin", "",
    ];
    let path = command
        .iter()
        .skip(1)
        .find(|word| word.contains(['.', '/', '\\']) && !word.starts_with('-'))
        .or(command.first())?;
    let mut parts = path.rsplit(['/', '\\']);
    parts
        .clone()
        .find(|part| !GENERIC.contains(&part.split('.').next().unwrap_or_default()))
        .or(parts.next())
}

fn read_picks(secrets: &Secrets, recordings: usize) -> Picks {
    let found = hosts::discover();
    let mut problems: Vec<String> = found.problems.iter().map(ToString::to_string).collect();
    let mut picks = Picks::new();
    match project::find()
        .map_err(anyhow::Error::from)
        .and_then(|project| Target::of_project(&project))
    {
        Ok(Some(entry)) => {
            let runs =
                server::preview(&entry, secrets).unwrap_or_else(|error| format!("✗ {error}"));
            picks.push((
                Choice::new(&entry.name, project::FILE, runs),
                Pick::Configured(entry.into()),
            ));
        }
        Ok(_) => {}
        Err(error) => problems.push(format!("{error:#}")),
    }
    for entry in found.servers {
        let runs = server::preview(&entry, secrets).unwrap_or_else(|error| format!("✗ {error}"));
        let tag = if entry.is_disabled() {
            "disabled"
        } else {
            entry.dialect.title()
        };
        picks.push((
            Choice::new(
                &entry.name,
                tag,
                format!("{runs}  ({})", files::short(&entry.file)),
            ),
            Pick::Configured(entry.into()),
        ));
    }
    for spec in recent::list()
        .inspect_err(|error| problems.push(format!("{error:#}")))
        .unwrap_or_default()
    {
        let runs = spec.peer().to_string();
        let place = spec
            .cwd
            .as_ref()
            .map(|cwd| format!("  (in {})", files::short(cwd)))
            .unwrap_or_default();
        picks.push((
            Choice::new(
                short_name(&spec.command).unwrap_or(&runs),
                "recent",
                format!("{runs}{place}"),
            ),
            Pick::Recent(spec),
        ));
    }
    picks.extend(demos());
    for stored in store::list().into_iter().take(recordings) {
        let name = if stored.is_saved {
            stored
                .path
                .file_stem()
                .unwrap_or_default()
                .display()
                .to_string()
        } else {
            clock::local(stored.modified, "%Y-%m-%d %H:%M")
        };
        picks.push((
            Choice::new(name, "recording", stored.server),
            Pick::Recording(stored.path),
        ));
    }
    picks.extend(problems.into_iter().map(|why| {
        (
            Choice::new("✗ unreadable", "config", &why),
            Pick::Unreadable(why),
        )
    }));
    picks
}

pub(crate) fn demos() -> Picks {
    vec![
        (
            Choice::new(
                "demo",
                "built in",
                "A ticket server that needs nothing else.",
            ),
            Pick::Demo(Demo::Tickets),
        ),
        (
            Choice::new("demo --mirror", "built in", "The same backend done badly."),
            Pick::Demo(Demo::Mirror),
        ),
    ]
}

impl Picker {
    pub(crate) fn open(form: Option<Location>, cx: &Context) -> Self {
        let secrets = cx.setup.secrets.clone();
        let recordings = if form.is_some() {
            0
        } else {
            OFFERED_RECORDINGS
        };
        Self::of(form, move || read_picks(&secrets, recordings))
    }

    pub(crate) fn of(
        form: Option<Location>,
        read: impl FnOnce() -> Picks + Send + 'static,
    ) -> Self {
        let mut job = Job::default();
        job.want((), || read);
        Self {
            state: State::Reading {
                job,
                typed: Vec::new(),
            },
            form,
        }
    }

    fn title(&self) -> &'static str {
        if self.form.is_some() {
            "Send it to which server?"
        } else {
            "Choose a server or a recording"
        }
    }

    fn menu(&self, mut picks: Picks, cx: &Context) -> Menu {
        if let Some(server) = cx.source.playback().and(cx.session().server()) {
            let choice = Choice::new(server.name(), "as recorded", server.peer.to_string());
            picks.insert(
                0,
                (choice, Pick::Recorded(ServerSpec::of_peer(&server.peer))),
            );
        }
        let (choices, picks): (Vec<Choice>, Vec<Pick>) = picks.into_iter().unzip();
        let form = self.form.clone();
        Menu::new(self.title(), choices, move |index, cx| {
            take(&picks[index], &HashMap::new(), form.as_ref(), cx)
        })
    }
}

/// `inputs` are the answers so far to what a config asks for.
fn take(
    pick: &Pick,
    inputs: &HashMap<String, String>,
    form: Option<&Location>,
    cx: &Context,
) -> Effects {
    let setup = &cx.setup;
    let connect = |server: anyhow::Result<Server>, recent: Recent| match server {
        Ok(server) => [Effect::Connect {
            server: server.into(),
            recent,
        }]
        .into_iter()
        .chain(form.cloned().map(Effect::ShowWhenListed))
        .collect(),
        Err(error) => vec![cannot_open(&error, cx)],
    };
    let restored = |spec: &ServerSpec| {
        spec.restored(&setup.secrets)
            .and_then(|spec| setup.server(spec))
    };
    match pick {
        Pick::Unreadable(why) => vec![cannot_open(why, cx)],
        Pick::Recording(path) => vec![Effect::OpenRecording(path.clone())],
        Pick::Demo(demo) => connect(setup.demo(*demo), Recent::Skip),
        Pick::Recent(spec) => connect(restored(spec), Recent::Add),
        Pick::Recorded(spec) => {
            let shown = Doc::of(Role::Plain, spec.peer().to_string());
            vec![Effect::open(Confirm::new(
                "Start what the recording names?",
                shown,
                connect(restored(spec), Recent::Add),
            ))]
        }
        Pick::Configured(entry) => {
            let (again, place) = (pick.clone(), form.cloned());
            let then = Effect::Then(Box::new(move |cx| {
                take(&again, &HashMap::new(), place.as_ref(), cx)
            }));
            if let Some(question) = ask_for_trust(entry, cx, then) {
                return vec![question];
            }
            let mut prompt = None;
            let mut ask = |input: &ConfigInput<'_>| {
                inputs.get(input.id).cloned().ok_or_else(|| {
                    prompt = Some(ask_for(input, pick.clone(), inputs.clone(), form.cloned()));
                    input.id.to_owned()
                })
            };
            let server = Server::configured(entry, &mut ask, &setup.overrides, &setup.secrets);
            prompt.map_or_else(
                || connect(server, Recent::Skip),
                |prompt| vec![Effect::open(prompt)],
            )
        }
    }
}

/// The question that must come before this entry is used, if there is one. `then` follows a yes.
pub(crate) fn ask_for_trust(entry: &Configured, cx: &Context, then: Effect) -> Option<Effect> {
    let folder = cx.setup.untrusted_folder(entry)?;
    Some(
        match crate::render::trust::request(entry, &cx.setup.secrets) {
            Ok(shown) => Effect::open(Confirm::new(
                "Trust this folder from now on?",
                shown,
                vec![Effect::Trust(folder.to_owned()), then],
            )),
            Err(error) => cannot_open(&error, cx),
        },
    )
}

fn ask_for(
    input: &ConfigInput<'_>,
    pick: Pick,
    inputs: HashMap<String, String>,
    form: Option<Location>,
) -> Prompt {
    let (id, line) = (
        input.id.to_owned(),
        TextField::new(input.default.unwrap_or_default()),
    );
    let line = if input.is_secret { line.masked() } else { line };
    Prompt::new(
        input.id,
        Doc::of(Role::Plain, input.description),
        line,
        move |answer, cx| {
            let mut inputs = inputs.clone();
            inputs.insert(id.clone(), answer);
            take(&pick, &inputs, form.as_ref(), cx)
        },
    )
}

pub(crate) fn cannot_open(why: &dyn std::fmt::Display, cx: &Context) -> Effect {
    Effect::open(Page::new(
        "It cannot be opened",
        Doc::of(Role::Bad, cx.setup.secrets.text(&format!("{why:#}"))),
    ))
}

impl Overlay for Picker {
    fn hints(&self) -> &'static [(&'static str, &'static str)] {
        match &self.state {
            State::Reading { .. } => &[("esc", "close")],
            State::Ready(menu) => menu.hints(),
        }
    }

    fn handle(&mut self, input: Input, cx: &Context) -> Outcome {
        match (&mut self.state, input) {
            (State::Ready(menu), input) => return menu.handle(input, cx),
            (State::Reading { .. }, Input::Key(key)) if key.code == KeyCode::Esc => {
                return Outcome::Closed(Vec::new());
            }

            (State::Reading { typed, .. }, input @ (Input::Key(_) | Input::Paste(_))) => {
                typed.push(input);
            }
            (State::Reading { .. }, _) => {}
        }
        Outcome::StillOpen
    }

    fn update(&mut self, cx: &Context) -> Outcome {
        let State::Reading { job, typed } = &mut self.state else {
            return Outcome::StillOpen;
        };
        let Some(((), picks)) = job.take() else {
            return Outcome::StillOpen;
        };
        let typed = std::mem::take(typed);
        let mut menu = self.menu(picks, cx);
        for input in typed {
            if let closed @ Outcome::Closed(_) = menu.handle(input, cx) {
                return closed;
            }
        }
        self.state = State::Ready(menu.into());
        Outcome::StillOpen
    }

    fn draw(&mut self, buffer: &mut Buffer, within: Rect, theme: &Theme) {
        match &mut self.state {
            State::Ready(menu) => menu.draw(buffer, within, theme),
            State::Reading { .. } => {
                Page::new("Reading configs and recordings", Doc::of(Role::Dim, "…"))
                    .draw(buffer, within, theme);
            }
        }
    }
}
