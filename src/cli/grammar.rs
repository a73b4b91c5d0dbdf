//! Which of the common flags each command uses. Help, completions and the docs show only those.
//!
//! The others are still accepted, with a warning, since a script may pass one set of flags to every command.

use std::fmt::Write;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, CommandFactory, FromArgMatches};

use super::args::{Cli, Command};
use super::command::Run;
use super::commands::dashboard::Dashboard;
use super::habits;
use super::shared::Shared;

/// Of the flags that commands share, `-h` shows only these, and `--help` all.
const EVERYDAY: [&str; 12] = [
    "env", "env_file", "watch", "header", "protocol", "timeout", "model", "host", "llm", "llm_url",
    "record", "yes",
];

pub fn grammar() -> clap::Command {
    let hide_unused = |uses: fn(Shared) -> bool, command: clap::Command| {
        command.mut_args(|flag| {
            let is_hidden = Shared::of(&flag).is_some_and(|flags| !uses(flags));
            let is_rare =
                flag.get_help_heading().is_some() && !EVERYDAY.contains(&flag.get_id().as_str());
            flag.hide(is_hidden).hide_short_help(is_rare)
        })
    };
    let mut uses = Command::USES.iter();
    with_jobs(
        hide_unused(Dashboard::uses, Cli::command()).mut_subcommands(|command| match uses.next() {
            Some(uses) => hide_unused(*uses, command),
            None => command,
        }),
    )
}

/// clap has one heading for all commands, so the list is part of the help's template.
fn with_jobs(grammar: clap::Command) -> clap::Command {
    let (heading, literal) = (
        grammar.get_styles().get_header(),
        grammar.get_styles().get_literal(),
    );
    let (mut list, mut commands) = (String::new(), grammar.get_subcommands());
    for (job, count) in Command::JOBS {
        let _ = writeln!(list, "{heading}{job}:{heading:#}");
        for command in commands
            .by_ref()
            .take(*count)
            .filter(|it| !it.is_hide_set())
        {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            let _ = writeln!(
                list,
                "  {literal}{:<13}{literal:#}{about}",
                command.get_name()
            );
        }
        list.push('\n');
    }
    drop(commands);
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    grammar.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}{options}{{after-help}}"
    ))
}

/// clap advises `--` before an unknown flag, but here that begins the server's command.
fn with_our_tips(mut error: clap::Error) -> clap::Error {
    if error.kind() != ErrorKind::UnknownArgument {
        return error;
    }
    error.remove(ContextKind::Suggested);
    let takes_assignments = matches!(
        habits::arguments().first().map(String::as_str),
        Some("call" | "prompt")
    );
    if let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some(name) = flag.strip_prefix("--").filter(|_| takes_assignments)
    {
        let tip = format!("to give the server an argument of that name, write {name}=VALUE");
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
        error.remove(ContextKind::Usage);
    }
    error
}

/// The command line, and the flags in it that have no effect. Exits if it does not parse.
pub(super) fn parse() -> (Cli, Vec<String>) {
    let mut grammar = grammar();
    let parsed = grammar.try_get_matches_from_mut(std::env::args_os());
    // `call` would take the server's command for its arguments.
    let is_misread = parsed
        .as_ref()
        .map_or_else(clap::Error::use_stderr, |matches| {
            matches!(matches.subcommand_name(), Some("call" | "prompt"))
        });
    if let Some(line) = habits::with_separator(&habits::arguments()).filter(|_| {
        is_misread
            && !habits::arguments()
                .iter()
                .any(|word| word == "-s" || word == "--server")
    }) {
        clap::Error::raw(
            ErrorKind::InvalidValue,
            format!("a server's command goes after --; did you mean this?\n  {line}\n"),
        )
        .exit();
    }
    let matches = parsed.unwrap_or_else(|error| with_our_tips(error).exit());
    let cli =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut grammar).exit());
    let chosen = matches
        .subcommand()
        .and_then(|(name, matches)| Some((grammar.find_subcommand(name)?, matches)));
    let (command, matches) = chosen.unwrap_or((&grammar, &matches));
    let is_passed = |flag: &&Arg| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let idle = command
        .get_arguments()
        .filter(|flag| flag.is_hide_set())
        .filter(is_passed);
    (
        cli,
        idle.filter_map(Arg::get_long).map(str::to_owned).collect(),
    )
}
