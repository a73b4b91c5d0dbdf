//! The docs are true: their commands run, and the reference pages are what the tables say.
//!
//! `UPDATE_DOCS=1 cargo test docs` rewrites the pages that are made from tables.

use std::fmt::Write;

use clap::{CommandFactory, Parser};
use mcploupe::audit::hosts::{CONSTRUCTS, Harm};
use mcploupe::audit::rules::RULES;
use mcploupe::cli::args::Cli;

use super::harness::{Sandbox, repository};

/// Each page's name, with the lines of its code blocks in one language.
fn blocks(language: &str) -> Vec<(String, Vec<String>)> {
    let pages = repository()
        .join("docs")
        .read_dir()
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .chain([repository().join("README.md")]);
    let lines = |text: String| {
        text.split("```")
            .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
            .flat_map(str::lines)
            .map(str::to_owned)
            .collect()
    };
    pages
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
        .map(|page| {
            (
                page.display().to_string(),
                lines(std::fs::read_to_string(&page).unwrap()),
            )
        })
        .collect()
}

/// In a `console` block, `$ ` starts a command, `# exits N` gives its status, and the lines under it are among its output.
#[test]
fn each_transcript_comes_out_as_shown() {
    let squeezed = |text: &str| {
        regex::Regex::new(r"[\d.]+ m?s\b")
            .unwrap()
            .replace_all(text, "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut commands = 0;
    for (page, lines) in blocks("console") {
        let (sandbox, mut output) = (Sandbox::new(), String::new());
        sandbox
            .shell(&format!(
                "cp -r '{}' .",
                repository().join("sessions").display()
            ))
            .exits(0);
        for line in &lines {
            if let Some(command) = line.strip_prefix("$ ") {
                let ran = sandbox.shell(command).exits(
                    command
                        .split_once("# exits ")
                        .map_or(0, |(_, code)| code.parse().unwrap()),
                );
                (output, commands) = (squeezed(&(ran.out + &ran.err)), commands + 1);
            } else {
                for part in line.split('…') {
                    assert!(
                        output.contains(&squeezed(part)),
                        "{page}: no {part:?} in {output}"
                    );
                }
            }
        }
    }
    assert!(commands > 10);
}

/// These need a terminal or the reader's own server, so only their grammar is checked.
#[test]
fn each_other_command_is_understood() {
    let examples = Cli::command()
        .get_subcommands()
        .chain([&Cli::command()])
        .filter_map(|it| it.get_after_help().map(ToString::to_string))
        .collect::<Vec<_>>()
        .join("\n");
    let lines = blocks("sh")
        .into_iter()
        .flat_map(|(_, lines)| lines)
        .chain(examples.lines().map(|line| line.trim().to_owned()));
    for line in lines.filter(|line| line.starts_with("mcploupe ")) {
        let command = line.split("  ").next().unwrap().split(" >").next().unwrap();
        assert!(
            Cli::try_parse_from(shlex::split(command).unwrap()).is_ok(),
            "{line}"
        );
    }
}

#[test]
fn the_skill_is_installed_once_and_its_commands_work() {
    let (sandbox, file) = (Sandbox::new(), ".agents/skills/mcploupe/SKILL.md");
    sandbox
        .run("init --skill -- mcploupe demo --serve")
        .exits(0)
        .prints(".claude/skills/mcploupe/SKILL.md");
    let skill = sandbox.read(file);
    assert!(skill.starts_with("---\nname: mcploupe\ndescription: "));
    let scripts: Vec<&str> = skill
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"))
        .collect();
    assert!(scripts.len() >= 5);
    for script in scripts {
        let ran = sandbox
            .shell(&format!("set -e\n{}", script.replace("\n   ", "\n")))
            .exits(0);
        assert_eq!(
            ran.out.contains("no test calls"),
            script.trim() == "mcploupe test",
            "{script}"
        );
    }
    sandbox.write(file, "My own words.");
    sandbox.run("init --skill").exits(0).tells("left as it is");
    assert_eq!(sandbox.read(file), "My own words.");
}

#[test]
fn the_help_has_each_command_under_its_job() {
    let help = Sandbox::new()
        .run("-h")
        .exits(0)
        .prints("Test and review:\n  test ")
        .never_says("understudy");
    for command in Cli::command()
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
    {
        assert!(help.out.contains(&format!("\n  {} ", command.get_name())));
    }
}

/// A page's own text comes first; what follows the marker is made here.
fn assert_made_from(page: &str, made: &str) {
    const MARKER: &str =
        "<!-- Made from the source; UPDATE_DOCS=1 cargo test docs rewrites what follows. -->\n";
    let path = repository().join("docs").join(page);
    let text = std::fs::read_to_string(&path)
        .unwrap()
        .replace("\r\n", "\n");
    let wanted = format!("{}{MARKER}{made}", text.split(MARKER).next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert_eq!(text, wanted);
    }
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
        .replace('*', "\\*")
        .replace('$', "\\$")
}

#[test]
fn the_page_of_rules_is_the_table_of_rules() {
    let mut page = String::new();
    for rules in RULES.chunk_by(|one, other| one.topic == other.topic) {
        writeln!(
            page,
            "\n## {}\n\n| rule | severity | why it matters | fix |\n|---|---|---|---|",
            rules[0].topic
        )
        .unwrap();
        for it in rules {
            writeln!(
                page,
                "| `{}` | {} | {} | {} |",
                it.name,
                it.severity.name(),
                cell(it.why),
                cell(it.fix)
            )
            .unwrap();
        }
    }
    assert_made_from("rules.md", &page);
}

#[test]
fn the_page_of_keys_is_the_table_of_actions() {
    let (keymap, mut page) = (
        mcploupe::tui::keymap(&mcploupe::config::settings::Loaded::default()).unwrap(),
        String::new(),
    );
    for (topic, bindings) in &keymap.topics {
        writeln!(
            page,
            "\n## {topic}\n\n| keys | action | what it does |\n|---|---|---|"
        )
        .unwrap();
        for binding in bindings {
            let keys: Vec<String> = keymap
                .keys(binding.action)
                .iter()
                .map(|key| format!("`{key}`"))
                .collect();
            writeln!(
                page,
                "| {} | `{}` | {} |",
                keys.join(" "),
                binding.name,
                cell(&binding.help)
            )
            .unwrap();
        }
    }
    assert_made_from("keys.md", &page);
}

#[test]
fn the_page_of_commands_is_the_grammar() {
    let (grammar, mut page) = (mcploupe::cli::grammar::grammar(), String::new());
    let flags = |page: &mut String, flags: Vec<&clap::Arg>| {
        page.push_str(if flags.is_empty() {
            ""
        } else {
            "\n| flag | meaning |\n|---|---|\n"
        });
        for flag in flags {
            let short = flag
                .get_short()
                .map(|letter| format!("-{letter}, "))
                .unwrap_or_default();
            let value = flag
                .get_value_names()
                .filter(|_| flag.get_action().takes_values())
                .map(|names| format!(" {}", names[0].replace('|', "\\|")))
                .unwrap_or_default();
            let choices: Vec<String> = flag
                .get_possible_values()
                .iter()
                .map(|it| format!("`{}`", it.get_name()))
                .filter(|_| flag.get_action().takes_values())
                .collect();
            let choices = if choices.is_empty() {
                String::new()
            } else {
                format!(": {}", choices.join(", "))
            };
            writeln!(
                page,
                "| `{}{value}` | {}{choices} |",
                flag.get_long().map_or(
                    short.trim_end_matches([',', ' ']).to_owned(),
                    |long| format!("{short}--{long}")
                ),
                cell(&flag.get_help().unwrap().to_string())
            )
            .unwrap();
        }
    };
    let common: Vec<&clap::Arg> = grammar
        .get_arguments()
        .filter(|flag| !flag.is_positional())
        .collect();
    for command in grammar
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let operand = |it: &clap::Arg| {
            let name = it.get_value_names().unwrap()[0].to_string();
            if it.is_last_set() {
                " SERVER".into()
            } else if it.is_required_set() {
                format!(" {name}")
            } else if name == "TARGET" {
                String::new()
            } else {
                format!(" [{name}]")
            }
        };
        writeln!(
            page,
            "\n## {}{}\n\n{}.",
            command.get_name(),
            command.get_positionals().map(operand).collect::<String>(),
            command.get_about().unwrap()
        )
        .unwrap();
        flags(
            &mut page,
            command
                .get_arguments()
                .filter(|flag| {
                    !flag.is_positional()
                        && common.iter().all(|it| it.get_help() != flag.get_help())
                })
                .collect(),
        );
    }
    page.push_str("\n## Common flags\n\n`mcploupe help COMMAND` lists those that a command uses. It warns of any other.\n");
    flags(&mut page, common);
    assert_made_from("commands.md", &page);
}

#[test]
fn the_page_of_hosts_is_the_table_of_refusals() {
    let mut page = String::from("\n| the tool has | who refuses it | fix |\n|---|---|---|\n");
    for construct in CONSTRUCTS {
        let who = construct.refusals.iter().map(|it| {
            let harm = if it.harm == Harm::Fails {
                "fails"
            } else {
                "loses the tool"
            };
            format!("[{}]({}) {harm} ({})", it.who.title(), it.source, it.date)
        });
        writeln!(
            page,
            "| {} | {} | {} |",
            cell(construct.what),
            who.collect::<Vec<_>>().join("; "),
            cell(construct.fix)
        )
        .unwrap();
    }
    assert_made_from("hosts.md", &page);
}
