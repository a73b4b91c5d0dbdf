//! The hosts that have a window, and so cannot be run against a stand-in. What they refuse is in `audit/hosts.rs`, with each report.

use super::model::{
    Basis, Cut, Folder, Inherited, Loading, Model, PLAIN, start_of, underscored, units,
};

const fn read(source: &'static str) -> Basis {
    Basis::Read {
        source,
        date: "2026-12-31",
    }
}

fn first(text: &str, limit: usize) -> Option<Cut> {
    (units(text) > limit).then(|| Cut {
        head: start_of(text, limit).len(),
        tail: 0,
        words: 0,
    })
}

pub(super) static CLAUDE_DESKTOP: Model = Model {
    name: "claude-desktop",
    title: "Claude Desktop",
    basis: read("https://claude.com/docs/connectors/building"),
    configs: &[(Folder::AppData, "Claude/claude_desktop_config.json")],
    cut: |text, _| first(text, 150_000),
    ..PLAIN
};

pub(super) static CURSOR: Model = Model {
    name: "cursor",
    title: "Cursor",
    basis: read("https://cursor.com/blog/dynamic-context-discovery"),
    configs: &[
        (Folder::Project, ".cursor/mcp.json"),
        (Folder::Home, ".cursor/mcp.json"),
    ],
    loading: Loading::Names,
    ..PLAIN
};

pub(super) static VS_CODE: Model = Model {
    name: "vscode",
    title: "VS Code",
    basis: read(
        "https://github.com/microsoft/vscode/tree/main/src/vs/workbench/contrib/mcp/common",
    ),
    configs: &[
        (Folder::Project, ".vscode/mcp.json"),
        (Folder::AppData, "Code/User/mcp.json"),
        (Folder::AppData, "Code/User/settings.json"),
    ],
    inherited: Inherited::All,
    tool_limit: 128,
    tool_name: |server, tool| {
        start_of(
            &format!(
                "{}_{tool}",
                start_of(&format!("mcp_{}", underscored(server, "-")), 17)
            ),
            64,
        )
        .to_owned()
    },
    prefers_structured: |_| true,
    cut: |text, _| first(text, 8192),
    ..PLAIN
};

pub(super) static ZED: Model = Model {
    name: "zed",
    title: "Zed",
    configs: &[
        (Folder::Project, ".zed/settings.json"),
        (Folder::Home, ".config/zed/settings.json"),
        (
            Folder::AppData,
            if cfg!(windows) {
                "Zed/settings.json"
            } else {
                "zed/settings.json"
            },
        ),
    ],
    inherited: Inherited::All,
    ..PLAIN
};

pub(super) static WINDSURF: Model = Model {
    name: "windsurf",
    title: "Windsurf",
    configs: &[
        (Folder::Home, ".codeium/windsurf/mcp_config.json"),
        (Folder::Home, ".codeium/mcp_config.json"),
    ],
    ..PLAIN
};
