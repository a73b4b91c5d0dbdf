//! What each host does to definitions and results. Hosts change often, so each row has its source and date.

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub source: &'static str,
    /// The day on which the row was last compared with its source.
    pub as_of: &'static str,
    /// What goes before and after the server's name, ahead of the tool's.
    pub(super) prefix: Option<(&'static str, &'static str)>,
    pub(super) prefix_limit: usize,
    pub name_limit: usize,
    /// Descriptions and instructions are cut at this many bytes.
    pub text_limit: usize,
    pub tool_limit: usize,
    /// Only names are loaded until the model asks for a tool.
    pub defers: bool,
    /// `structuredContent`, when there is some, replaces the text blocks.
    pub prefers_structured: bool,
    pub result_limit: Option<ResultLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResultLimit {
    Tokens(usize),
    Characters(usize),
}

pub(super) const PLAIN: Profile = Profile {
    source: "",
    as_of: "2026-12-31",
    prefix: None,
    prefix_limit: usize::MAX,
    name_limit: usize::MAX,
    text_limit: usize::MAX,
    tool_limit: usize::MAX,
    defers: false,
    prefers_structured: false,
    result_limit: None,
};

pub(super) const CLAUDE_CODE: Profile = Profile {
    source: "https://code.claude.com/docs/en/mcp",
    prefix: Some(("mcp__", "__")),
    text_limit: 4096,
    defers: true,
    prefers_structured: true,
    result_limit: Some(ResultLimit::Tokens(25_000)),
    ..PLAIN
};

pub(super) const CLAUDE_DESKTOP: Profile = Profile {
    source: "https://claude.com/docs/connectors/building",
    result_limit: Some(ResultLimit::Characters(150_000)),
    ..PLAIN
};

pub(super) const CODEX: Profile = Profile {
    source: "https://github.com/openai/codex/tree/main/codex-rs",
    prefix: Some(("mcp__", "__")),
    name_limit: 128,
    defers: true,
    prefers_structured: true,
    result_limit: Some(ResultLimit::Tokens(10_000)),
    ..PLAIN
};

pub(super) const CURSOR: Profile = Profile {
    source: "https://cursor.com/blog/dynamic-context-discovery",
    defers: true,
    ..PLAIN
};

pub(super) const VS_CODE: Profile = Profile {
    source: "https://github.com/microsoft/vscode/tree/main/src/vs/workbench/contrib/mcp/common",
    prefix: Some(("mcp_", "_")),
    prefix_limit: 18,
    name_limit: 64,
    tool_limit: 128,
    prefers_structured: true,
    result_limit: Some(ResultLimit::Characters(8192)),
    ..PLAIN
};

pub(super) const GEMINI_CLI: Profile = Profile {
    source: "https://github.com/google-gemini/gemini-cli/blob/main/docs/tools/mcp-server.md",
    prefix: Some(("mcp_", "_")),
    name_limit: 63,
    result_limit: Some(ResultLimit::Characters(40_000)),
    ..PLAIN
};
