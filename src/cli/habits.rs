//! Command lines that people type from habit, each with the one that was meant.

use std::path::Path;

const LAUNCHERS: [&str; 16] = [
    "python", "python3", "py", "uv", "uvx", "fastmcp", "node", "npx", "tsx", "bun", "deno", "go",
    "cargo", "java", "dotnet", "docker",
];

fn line(words: &[&[String]]) -> String {
    let quoted = words
        .iter()
        .copied()
        .flatten()
        .map(|word| shlex::try_quote(word).unwrap_or(word.into()));
    std::iter::once("mcploupe".into())
        .chain(quoted)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The arguments with `--` before the server's command, if they have such a command and lack that.
pub(super) fn with_separator(arguments: &[String]) -> Option<String> {
    let is_launcher = |word: &str| {
        Path::new(word)
            .file_stem()
            .is_some_and(|name| LAUNCHERS.iter().any(|launcher| name == *launcher))
    };
    let start = arguments.windows(2).position(|pair| {
        is_launcher(&pair[0]) && !pair[1].contains('=') && !pair[1].starts_with("--")
    })?;
    (!arguments.iter().any(|word| word == "--"))
        .then(|| line(&[&arguments[..start], &["--".into()], &arguments[start..]]))
}

/// What to write in place of a TARGET that is a script, or an address without its scheme.
fn meant_by(target: &str) -> Option<Vec<String>> {
    let port = target
        .split('/')
        .next()
        .and_then(|host| host.rsplit_once(':'))
        .map(|(_, port)| port);
    if port.is_some_and(|port| port.parse::<u16>().is_ok()) {
        return Some(vec![format!(
            "http://{target}{}",
            if target.contains('/') { "" } else { "/mcp" }
        )]);
    }
    let launcher: &[&str] = match Path::new(target).extension()?.to_str()? {
        "py" => &["python"],
        "js" | "mjs" | "cjs" => &["node"],
        "ts" | "mts" => &["npx", "tsx"],
        "jar" => &["java", "-jar"],
        _ => return None,
    };
    Some(
        ["--"]
            .iter()
            .chain(launcher)
            .chain([&target])
            .map(|word| (*word).to_owned())
            .collect(),
    )
}

/// The whole command line again, with this TARGET corrected.
pub(super) fn with_target_corrected(target: &str) -> Option<String> {
    let (meant, mut arguments) = (meant_by(target)?, arguments());
    let at = arguments.iter().position(|word| word == target)?;
    if meant.len() == 1 {
        arguments.splice(at..=at, meant);
        return Some(line(&[&arguments]));
    }
    // Only the new side of a diff can be a command, and moving the old one there would swap them.
    if arguments[0] == "diff" && at == 1 {
        return None;
    }
    let has_flag = at > 0 && matches!(arguments[at - 1].as_str(), "-s" | "--server");
    arguments.drain(at - usize::from(has_flag)..=at);
    Some(line(&[&arguments, &meant]))
}

/// Other tools' names for our commands.
pub(super) fn command_meant_by(word: &str) -> Option<&'static str> {
    match word {
        "list" | "ls" | "list-tools" | "inspect" => Some("tools"),
        "lint" | "validate" => Some("check"),
        "run" | "invoke" => Some("call"),
        "record" => Some("--record FILE"),
        _ => None,
    }
}

pub(super) fn arguments() -> Vec<String> {
    std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}
