//! The dashboard on a test backend, with a scripted server and a clock that stands still.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::Value;

use super::server::{Build, respond};
use crate::app::engine::Engine;
use crate::app::engine::sink::EventSink;
use crate::app::locate::server::ServerSpec;
use crate::app::setup::Setup;
use crate::client::{Client, Driver, Journal, Options, Transmit};
use crate::config::settings::Loaded;
use crate::event::{Cause, Failure, Time};
use crate::os::clock;
use crate::protocol::ListKind;
use crate::render::Theme;
use crate::transport::Incoming;
use crate::tui::app::App;
use crate::tui::keymap;
use crate::tui::source::{Live, Source};

/// 2026-07-28 at noon.
const START: Time = Time(1_785_240_000_000_000);
/// Work that one round starts, the next takes in. No chain of it is longer than this.
const ROUNDS: usize = 16;

pub(super) struct Harness {
    pub app: App,
    terminal: Terminal<TestBackend>,
    /// What the server is when it next answers.
    pub build: Build,
    /// Every message that the server has received.
    pub received: Vec<Value>,
    /// Where the dashboard's work runs.
    tasks: Tasks,
}

struct Tasks {
    runtime: tokio::runtime::Runtime,
    _entered: tokio::task::LocalEnterGuard,
    local: tokio::task::LocalSet,
}

impl Harness {
    pub(super) fn without_server() -> Self {
        clock::freeze(START);
        let app = App::new(
            Setup::default(),
            Theme::default(),
            keymap(&Loaded::default()).unwrap(),
        )
        .unwrap();
        let terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
        let local = tokio::task::LocalSet::new();
        let mut harness = Self {
            app,
            terminal,
            build: Build::First,
            received: Vec::new(),
            tasks: Tasks {
                runtime: tokio::runtime::Builder::new_current_thread()
                    .build()
                    .unwrap(),
                _entered: local.enter(),
                local,
            },
        };
        harness.settle();
        harness
    }

    pub(super) fn of(build: Build) -> Self {
        let mut harness = Self {
            build,
            ..Self::without_server()
        };
        let setup = Setup::default();
        let server = setup
            .server(ServerSpec {
                command: vec!["node".into(), "hotel.js".into()],
                ..ServerSpec::default()
            })
            .unwrap();
        let options = Options {
            lists: ListKind::ALL.into(),
            is_live: true,
            ..Options::default()
        };
        let client = Client::new(
            server.endpoint.clone(),
            options,
            Journal::new(setup.secrets, 1),
            START,
        );
        let server = Engine::of(server, Driver::of(client), EventSink::default().with_log());
        harness.app.context_mut().source = Source::Live(Box::new(Live::new(server, None)));
        harness.settle();
        harness
    }

    pub(super) fn of_recording(path: &str) -> Self {
        let mut harness = Self::without_server();
        harness.app.open_recording(path.as_ref()).unwrap();
        harness
            .app
            .context_mut()
            .source
            .playback_mut()
            .unwrap()
            .read(std::time::Duration::MAX)
            .unwrap();
        harness.settle();
        harness
    }

    pub(super) fn wide(mut self) -> Self {
        self.terminal = Terminal::new(TestBackend::new(160, 45)).unwrap();
        self.settle();
        self
    }

    fn client(&mut self) -> Option<&mut Client> {
        self.app.context_mut().source.client_mut()
    }

    /// Hands the client something, as its link would.
    pub(super) fn deliver(&mut self, incoming: Incoming) -> &mut Self {
        self.client().unwrap().handle(clock::now(), incoming);
        self.settle();
        self
    }

    /// Lets the server answer all that it has been sent.
    pub(super) fn exchange(&mut self) {
        while let Some(transmit) = self.client().and_then(Client::poll_transmit) {
            let incoming = match transmit {
                Transmit::Frame { bytes, .. } => {
                    let message = serde_json::from_slice(&bytes).unwrap();
                    let lines = respond(self.build, &message);
                    self.received.push(message);
                    lines
                        .into_iter()
                        .map(|line| Incoming::Frame(line.into(), None))
                        .collect()
                }
                Transmit::Close(_) => vec![Incoming::Closed(Failure::new(Cause::Quit, "closed"))],
                _ => Vec::new(),
            };
            for incoming in incoming {
                self.client().unwrap().handle(clock::now(), incoming);
            }
        }
    }

    pub(super) fn settle(&mut self) {
        for _ in 0..ROUNDS {
            self.exchange();
            self.tasks
                .local
                .block_on(&self.tasks.runtime, tokio::task::yield_now());
            self.app.react();
            self.app.update();
            self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
        }
    }

    /// Presses a key, and draws nothing.
    pub(super) fn press(&mut self, key: impl Into<KeyEvent>) {
        self.app.handle(Event::Key(key.into()));
    }

    /// Types text, in which `\r` is Enter, `\t` is Tab, `\x1b` is Esc, and `^` holds Ctrl for the next letter.
    pub(super) fn keys(&mut self, text: &str) -> &mut Self {
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\r' => self.press(KeyCode::Enter),
                '\t' => self.press(KeyCode::Tab),
                '\x1b' => self.press(KeyCode::Esc),
                '^' => self.press(KeyEvent::new(
                    KeyCode::Char(letters.next().unwrap()),
                    KeyModifiers::CONTROL,
                )),
                capital if capital.is_uppercase() => {
                    self.press(KeyEvent::new(KeyCode::Char(capital), KeyModifiers::SHIFT));
                }
                other => self.press(KeyCode::Char(other)),
            }
            self.settle();
        }
        self
    }

    pub(super) fn screen(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let lines = buffer.content.chunks(buffer.area.width.into());
        lines
            .map(|line| {
                line.iter()
                    .map(ratatui::buffer::Cell::symbol)
                    .collect::<String>()
                    .trim_end()
                    .to_owned()
                    + "\n"
            })
            .collect()
    }
}
