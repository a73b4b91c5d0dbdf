//! The list of commands. Help, completions, the man page and `docs/commands.md` all come from it.

use clap::{Parser, Subcommand};

use super::command::Run;
use super::commands::{
    ask, call, check, cost, dashboard, diff, eval, find, hosts, init, list, manage, manual, replay,
    serve, skills, test, trust,
};
use super::shared::Shared;

const EXAMPLES: &str = "Examples:
  mcploupe demo                               try it, with nothing else installed
  mcploupe --watch src -- uv run server.py    the dashboard; a save restarts the server
  mcploupe http://localhost:8000/mcp          the dashboard on an address
  mcploupe call add a=2 b=3 -- node server.js
  mcploupe cost github                        a server named in a host's config

A server is `-- COMMAND [ARG]...` or a TARGET: a URL, a NAME in a host's config, FILE:NAME, a config
FILE with one server, or, where nothing is called, a recording or a saved `tools --json` listing.

Exit status: 0 the answer is good, 1 the answer is bad, 2 refused before any call, 3 no usable answer.";

/// A terminal dashboard and command line for people who write MCP servers
///
/// With a server and no command it opens the dashboard; with neither, a picker.
#[derive(Parser)]
#[command(name = "mcploupe", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub dashboard: dashboard::Dashboard,
}

macro_rules! commands {
    ($($job:literal: $($name:ident($command:ty)),*;)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($($name($command),)*)*
        }

        impl Command {
            /// Which shared flags each command uses, in the order of the grammar.
            pub(super) const USES: &[fn(Shared) -> bool] = &[$($(<$command>::uses,)*)*];
            /// Each heading of the help, and how many commands stand under it.
            pub(super) const JOBS: &[(&str, usize)] = &[$(($job, [$(stringify!($name)),*].len()),)*];

            pub(super) fn execute(&self, idle_flags: &[String]) -> u8 {
                match self {
                    $($(Self::$name(command) => super::execute(command, idle_flags),)*)*
                }
            }
        }
    };
}

commands! {
    "Start": Demo(serve::Demo), Init(init::Init);
    "Explore": Tools(list::Tools), Resources(list::Resources), Prompts(list::Prompts), Skills(skills::Skills),
        Call(call::Call), Read(call::Read), Prompt(call::Prompt), Send(call::Send);
    "Test and review": Test(test::Test), Check(check::Check), Hosts(hosts::Hosts), Cost(cost::Cost), Diff(diff::Diff);
    "Try it with a model": Ask(ask::Ask), Eval(eval::Eval), Find(find::Find);
    "Record and replay": Open(dashboard::Open), Replay(replay::Replay), Mock(serve::Mock), Proxy(serve::Proxy),
        Sessions(manage::Sessions);
    "Set up": Servers(manage::Servers), Trust(trust::Trust), Login(manage::LogIn), Logout(manage::LogOut),
        Completions(manual::Completions), Man(manual::Man), Understudy(hosts::Understudy);
}
