//! The programs that give a server's tools to a model. Each has one [`Model`], in a file of its own.

mod claude_code;
mod codex;
mod directories;
mod gemini_cli;
mod model;
mod opencode;
mod reception;
mod strictness;
mod unmeasured;
mod view;

pub use self::model::{Basis, Cut, Folder, Inherited, Launch, Loading, Model, Stage};
pub use self::reception::{Given, Loss, Reception};
pub use self::view::{Conduct, ModelView, ToolFilter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    VsCode,
    GeminiCli,
    OpenCode,
    ClaudeDirectory,
    ChatGptDirectory,
    Zed,
    Windsurf,
}

impl Host {
    /// In the order in which their configs are read.
    pub const ALL: [Self; 11] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Cursor,
        Self::VsCode,
        Self::GeminiCli,
        Self::OpenCode,
        Self::ClaudeDirectory,
        Self::ChatGptDirectory,
        Self::Zed,
        Self::Windsurf,
    ];

    /// The hosts that are judged unless `--host` names one.
    pub fn usual() -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .take_while(|host| *host != Self::ClaudeDirectory)
    }

    /// The hosts that `--host` takes. Of the others, only the config files are known.
    pub fn modelled() -> impl Iterator<Item = Self> {
        Self::usual().chain([Self::ClaudeDirectory, Self::ChatGptDirectory])
    }

    pub fn model(self) -> &'static Model {
        match self {
            Self::ClaudeCode => &claude_code::MODEL,
            Self::Codex => &codex::MODEL,
            Self::GeminiCli => &gemini_cli::MODEL,
            Self::OpenCode => &opencode::MODEL,
            Self::ClaudeDirectory => &directories::CLAUDE,
            Self::ChatGptDirectory => &directories::CHATGPT,
            Self::ClaudeDesktop => &unmeasured::CLAUDE_DESKTOP,
            Self::Cursor => &unmeasured::CURSOR,
            Self::VsCode => &unmeasured::VS_CODE,
            Self::Zed => &unmeasured::ZED,
            Self::Windsurf => &unmeasured::WINDSURF,
        }
    }

    /// What flags, settings and JSON call it.
    pub fn name(self) -> &'static str {
        self.model().name
    }

    pub fn title(self) -> &'static str {
        self.model().title
    }

    pub fn is_measured(self) -> bool {
        matches!(self.model().basis, Basis::Measured(_))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::modelled().find(|host| host.name() == name)
    }

    /// Goes through the usual hosts and then back to none.
    pub fn after(current: Option<Self>) -> Option<Self> {
        let next = Self::usual()
            .position(|host| Some(host) == current)
            .map_or(0, |index| index + 1);
        Self::usual().nth(next)
    }
}
