//! The programs that give a server's tools to a model, and what each does to them.

mod profile;
mod view;

pub use self::profile::{Profile, ResultLimit};
pub use self::view::{ModelView, ToolFilter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    VsCode,
    GeminiCli,
    Zed,
    Windsurf,
}

impl Host {
    /// The hosts that `--host` takes. Of the others, only the config files are known.
    pub const PROFILED: [Self; 6] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Cursor,
        Self::VsCode,
        Self::GeminiCli,
    ];

    fn facts(self) -> (&'static str, &'static str, &'static Profile) {
        match self {
            Self::ClaudeCode => ("claude-code", "Claude Code", &profile::CLAUDE_CODE),
            Self::ClaudeDesktop => ("claude-desktop", "Claude Desktop", &profile::CLAUDE_DESKTOP),
            Self::Codex => ("codex", "Codex", &profile::CODEX),
            Self::Cursor => ("cursor", "Cursor", &profile::CURSOR),
            Self::VsCode => ("vscode", "VS Code", &profile::VS_CODE),
            Self::GeminiCli => ("gemini-cli", "Gemini CLI", &profile::GEMINI_CLI),
            Self::Zed => ("zed", "Zed", &profile::PLAIN),
            Self::Windsurf => ("windsurf", "Windsurf", &profile::PLAIN),
        }
    }

    /// What flags, settings and JSON call it.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn title(self) -> &'static str {
        self.facts().1
    }

    pub fn profile(self) -> &'static Profile {
        self.facts().2
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::PROFILED.into_iter().find(|host| host.name() == name)
    }

    /// Goes through the hosts and then back to none.
    pub fn after(current: Option<Self>) -> Option<Self> {
        let next = Self::PROFILED
            .iter()
            .position(|host| Some(*host) == current)
            .map_or(0, |index| index + 1);
        Self::PROFILED.get(next).copied()
    }

    /// The name that the host gives a tool, before any cut.
    pub fn full_name(self, server: &str, tool: &str) -> String {
        let Some((before, after)) = self.profile().prefix else {
            return tool.to_owned();
        };
        let server = server.replace(
            |letter: char| !letter.is_ascii_alphanumeric() && letter != '-',
            "_",
        );
        let prefix = format!("{before}{server}");
        format!(
            "{}{after}{tool}",
            cut(&prefix, self.profile().prefix_limit - after.len())
        )
    }

    pub fn tool_name(self, server: &str, tool: &str) -> String {
        cut(&self.full_name(server, tool), self.profile().name_limit).to_owned()
    }

    pub fn text(self, text: &str) -> &str {
        cut(text, self.profile().text_limit)
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
