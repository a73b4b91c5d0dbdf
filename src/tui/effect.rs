//! What goes into a tab, pane or overlay, and what comes out. None of them changes anything but its own state.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use serde_json::Value;

use super::actions::Action;

use super::context::Context;
use super::widgets::form::FormState;
use crate::app::locate::server::Server;
use crate::app::suite::files::TestRef;
use crate::app::suite::keep::Kept;
use crate::app::work::probe;

use crate::client::Refusal;
use crate::protocol::json::Spellings;
use crate::protocol::{Entry, ListKind, Request};
use crate::render::{Role, Theme};
use crate::session::{Call, CallId, Question, QuestionId};

pub(super) enum Input {
    /// A key that is no action here.
    Key(KeyEvent),
    Paste(String),
    Click(Position),
    /// The mouse wheel, by this many rows.
    Scroll(Position, isize),
    Fill(Fill),
}

/// What a menu or the user's editor has for the form that has the focus.
pub(super) enum Fill {
    Field(String),
    Values(Value),
    Json(String),
}

/// A place in the dashboard. The first tab that has it shows it.
#[derive(Clone)]
pub(super) enum Location {
    Call(CallId),
    LatestCall,
    /// An entry's form, with these values or else with its draft.
    Form {
        kind: ListKind,
        key: String,
        values: Option<Value>,
    },
    Findings,
    /// The Calls tab, with these calls being sent again.
    Replay(Vec<Arc<Call>>),
    /// In the tab that is in view.
    Question,
    /// In the tab that is in view.
    Result,
}

impl Location {
    /// None for a method that has no listing.
    pub(super) fn form_for(request: &Request) -> Option<Self> {
        Some(Self::Form {
            kind: request.list()?,
            key: request.subject().to_owned(),
            values: Some(request.arguments().clone()),
        })
    }
}

pub(super) type WriteFile = Box<dyn FnOnce(&Path) -> io::Result<()> + Send>;

/// They are applied in order. If one fails, the user is told why and the rest are dropped.
pub(super) type Effects = Vec<Effect>;

pub(super) enum Effect {
    Notify(Role, String),
    Open(Box<dyn Overlay>),
    Show(Location),
    Fill(Fill),
    Perform(Action),

    /// How numbers were typed in the form that is about to be sent.
    Spell(Spellings),
    Send(Request),
    /// Sends a request for completions, which is no call of the user's.
    Complete(Request),
    Cancel(CallId),
    Answer(QuestionId, Value),
    Refuse(QuestionId, Refusal),
    Pin(Arc<Call>),
    Unpin(Arc<Call>),
    ToggleSubscription(String),
    SetLogLevel(&'static str),
    FinishLogin(String),
    Probe(Box<probe::Plan>),
    /// The user has agreed to those of them that may write.
    Replay(Vec<Arc<Call>>),
    SetCaller(Option<String>),
    SetTimeout(std::time::Duration),
    /// Shows a recording as it was after this many events.
    Seek(usize),

    /// For whichever tab it concerns.
    Post(Message),
    Keep(Keep),

    KeepDraft(Arc<Entry>, FormState),
    /// Keeps the draft among the earlier arguments, since these values take its place.
    ReplaceDraft(Arc<Entry>, Value),
    RememberSent(Arc<Entry>, Value),
    KeepAnswer(QuestionId, FormState),

    Connect {
        server: Box<Server>,
        recent: Recent,
    },
    Trust(PathBuf),
    /// Works out what comes next only after the effects before it have been applied.
    Then(Box<dyn FnOnce(&Context) -> Effects>),
    /// Shows a place once the server has listed.
    ShowWhenListed(Location),
    OpenRecording(PathBuf),
    SetTheme(Box<Theme>),
    SetWindow(usize),

    Copy(String),
    Browse(String),
    SaveFile(PathBuf, WriteFile),
    Terminal(TerminalRequest),
}

/// What a tab is told by an overlay, a pane or the app, whether or not it is in view.
pub(super) enum Message {
    RunTests(Vec<TestRef>),
    /// The user agrees to tests that may write, from now on.
    AgreeToWrites,
    TestsWereAdded,
    /// Begins a conversation.
    Ask(String),
    Reply(String),
    /// Sends the model's call that the user was asked about.
    SendModelCall,
    Sample(Box<Question>),
}

pub(super) enum Keep {
    /// Adds a test to the file of this name.
    Test(String, Kept),
    Ask {
        name: String,
        request: String,
        call: Option<(String, Value)>,
    },
}

/// Whether a server goes into the list of recent ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recent {
    Add,
    Skip,
}

/// What needs the terminal itself, and so is left to the main loop.
pub(super) enum TerminalRequest {
    Edit(String),
    /// A file, and a line in it.
    EditFile(PathBuf, usize),
    Page(String),
    ToggleMouse,
    Redraw,
    AskAboutImages,
    Suspend,
}

impl Effect {
    pub(super) fn tell(text: impl Into<String>) -> Self {
        Self::Notify(Role::Plain, text.into())
    }

    pub(super) fn complain(why: impl std::fmt::Display) -> Self {
        Self::Notify(Role::Bad, format!("✗ {why:#}"))
    }

    pub(super) fn open(overlay: impl Overlay + 'static) -> Self {
        Self::Open(Box::new(overlay))
    }
}

pub(super) enum Outcome {
    StillOpen,
    Closed(Effects),
}

/// What opens over the tab, and takes all input until it closes.
pub(super) trait Overlay {
    /// Its keys and their words, for the footer.
    fn hints(&self) -> &'static [(&'static str, &'static str)];

    fn handle(&mut self, input: Input, cx: &Context) -> Outcome;

    /// Takes in work that was done on another thread.
    fn update(&mut self, _cx: &Context) -> Outcome {
        Outcome::StillOpen
    }

    fn draw(&mut self, buffer: &mut Buffer, within: Rect, theme: &Theme);
}
