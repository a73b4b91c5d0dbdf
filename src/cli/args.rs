//! The command line's grammar. Help, completions, the man page and `docs/commands.md` all come from it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};

use super::output::Format;
use crate::audit::Severity;
use crate::client::Capabilities;
use crate::cost::Family;
use crate::hosts::Host;
use crate::protocol::{LOG_LEVELS, Revision};
use crate::transport::login::Tolerated;

const EXAMPLES: &str = "Examples:
  mcploupe demo                               try it, with nothing else installed
  mcploupe --watch src -- uv run server.py    the dashboard; a save restarts the server
  mcploupe http://localhost:8000/mcp          the dashboard on an address
  mcploupe call add a=2 b=3 -- node server.js
  mcploupe cost github                        a server named in a host's config

A server is `-- COMMAND [ARG]...` or a TARGET: a URL, a NAME in a host's config, FILE:NAME, a config
FILE with one server, or, where nothing is called, a recording or a saved `tools --json` listing.

Exit status: 0 the answer is good, 1 the answer is bad, 2 refused before any call, 3 no usable answer.";

const ARGUMENTS: &str = "Arguments:
  k=v          the schema decides the type        k:=JSON      a literal
  k=@FILE      the file's text (k=@@x is \"@x\")    a.b=v        nests
  k=1 k=2      a repeated name appends

Examples:
  mcploupe call find_tickets status=open limit=3 -- mcploupe demo --serve
  mcploupe call search --args @query.json --json -s http://localhost:8000/mcp";

/// A terminal dashboard and command line for people who write MCP servers
///
/// With a server and no command it opens the dashboard; with neither, a picker.
#[derive(Parser)]
#[command(name = "mcploupe", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub dashboard: Subject,
}

#[derive(Subcommand)]
pub enum Command {
    /// The dashboard on a built-in ticket server
    #[command(
        after_help = "Examples:\n  mcploupe demo --without tasks\n  mcploupe check --probe -- mcploupe demo --serve --mirror"
    )]
    Demo(Demo),
    /// Write mcploupe.toml for a server, and a first test
    #[command(after_help = "Example:\n  mcploupe init -- uv run server.py")]
    Init(Subject),
    /// Let this repository's mcploupe.toml and host configs start programs and send variables
    Trust(Trust),
    /// Run the tests in tests/mcp
    #[command(
        after_help = "Examples:\n  mcploupe test -k refund --junit report.xml\n  mcploupe test --from session.jsonl tests/mcp/orders.toml"
    )]
    Test(Test),
    /// Let a model use the server, and show what it does
    #[command(
        after_help = "Example:\n  mcploupe ask 'Which tickets are urgent?' --llm ollama:MODEL -- node server.js"
    )]
    Ask(Ask),
    /// Run the ask tests against a model, and grade its calls
    #[command(after_help = "Example:\n  mcploupe eval --llm ollama:MODEL --baseline before.json")]
    Eval(Eval),
    /// Rank the tools as a host's tool search would
    #[command(after_help = "Example:\n  mcploupe find 'refund an order' -- node server.js")]
    Find(Find),
    /// List every tool, with its token cost
    #[command(after_help = "Example:\n  mcploupe tools --json -- node server.js > tools.json")]
    Tools(Subject),
    /// List every resource and template, with the cost of listing it
    Resources(Subject),
    /// List every prompt, with the cost of listing it
    Prompts(Subject),
    /// List every skill with its cost, and check its files
    Skills(Subject),
    /// Call a tool, following progress, tasks and requests for input to the end
    #[command(after_help = ARGUMENTS)]
    Call(Call),
    /// Read a resource
    #[command(after_help = "Example:\n  mcploupe read tickets://teams -- mcploupe demo --serve")]
    Read(Read),
    /// Get a prompt
    #[command(
        after_help = "Example:\n  mcploupe prompt weekly_triage team=billing -- mcploupe demo --serve"
    )]
    Prompt(Call),
    /// Send any request, unchecked
    #[command(
        after_help = "Example:\n  mcploupe send tools/list '{\"cursor\": \"nonsense\"}' -- node server.js"
    )]
    Send(Send),
    /// Show where the tokens go, and what can be saved
    #[command(
        after_help = "Examples:\n  mcploupe cost --budget 5000 --markdown -- node server.js\n  mcploupe cost --all --host claude-code"
    )]
    Cost(Cost),
    /// Review a server's design and protocol as a model would meet it
    #[command(
        after_help = "Examples:\n  mcploupe check --probe -- node server.js\n  mcploupe check --sarif sessions/smoke.jsonl > check.sarif"
    )]
    Check(Check),
    /// Compare two servers, recordings or saved listings
    #[command(
        after_help = "Examples:\n  mcploupe diff tools.json -- node server.js\n  mcploupe diff tools.json http://localhost:8000/mcp"
    )]
    Diff(Diff),
    /// Open a recording in the dashboard, and follow it while it grows
    Open(Open),
    /// Send a recording's requests again, and compare the answers
    #[command(
        after_help = "Example:\n  mcploupe replay sessions/smoke.jsonl --yes --junit replay.xml -- node server.js"
    )]
    Replay(Replay),
    /// Answer as a recorded server did
    #[command(after_help = "Example:\n  mcploupe mock sessions/smoke.jsonl --http 8000")]
    Mock(Mock),
    /// Stand between a host and a server, passing bytes unchanged and recording
    #[command(
        after_help = "Example, as the command in a host's config:\n  mcploupe proxy --record /tmp/host.jsonl -- node server.js"
    )]
    Proxy(Subject),
    /// List recordings
    Sessions(Output),
    /// List the servers in hosts' configs; none is started
    Servers(Output),
    /// Log in to a server with OAuth, and keep the login
    Login(Subject),
    /// Forget a server's login
    Logout(Subject),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  mcploupe completions zsh > ~/.zfunc/_mcploupe")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  mcploupe man > ~/.local/share/man/man1/mcploupe.1")]
    Man,
}

/// A server, for a command that has no other operand.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Subject {
    /// A URL, NAME, FILE:NAME or FILE
    #[arg(conflicts_with_all = ["server", "words"])]
    pub target: Option<String>,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct ServerArgs {
    /// The server: a URL, NAME, FILE:NAME or FILE
    #[arg(short, long, value_name = "TARGET", conflicts_with = "words")]
    pub server: Option<String>,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Trust {
    /// Ask again from now on
    #[arg(long)]
    pub revoke: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Demo {
    /// The same backend done badly, as 34 endpoint-shaped tools
    #[arg(long)]
    pub mirror: bool,
    /// Run the server alone, on stdio
    #[arg(long)]
    pub serve: bool,
    /// Serve on this loopback port instead; 0 picks one
    #[arg(long, value_name = "PORT", requires = "serve")]
    pub http: Option<u16>,
    #[command(flatten)]
    pub common: Common,
}

impl Demo {
    pub fn server(&self) -> mcploupe_demo::Demo {
        if self.mirror {
            mcploupe_demo::Demo::Mirror
        } else {
            mcploupe_demo::Demo::Tickets
        }
    }
}

#[derive(Args)]
pub struct Call {
    /// The tool's or prompt's name
    pub name: String,
    /// k=v, k:=JSON or k=@FILE
    #[arg(value_name = "ARG")]
    pub assignments: Vec<String>,
    /// All arguments at once; - reads standard input
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    /// Send what the schema rejects
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Read {
    /// The resource's address
    pub uri: String,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Send {
    /// Such as tools/list
    pub method: String,
    /// The parameters; - reads standard input
    #[arg(value_name = "JSON|@FILE|-")]
    pub params: Option<String>,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Cost {
    /// Exit 1 if the total is above this
    #[arg(long, value_name = "TOKENS", value_parser = crate::cost::token_count)]
    pub budget: Option<usize>,
    /// Price the server as if it did not list these tools
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub omit: Vec<globset::Glob>,
    /// Write Markdown fit for a pull request
    #[arg(long, conflicts_with_all = ["json", "all"])]
    pub markdown: bool,
    /// Price every configured server, after asking
    #[arg(long, conflicts_with_all = ["target", "server", "words", "exact"])]
    pub all: bool,
    /// Send the definitions to the provider's count-tokens API, with the key in the environment
    #[arg(long)]
    pub exact: bool,
    /// The provider's name for the model to count for
    #[arg(long, value_name = "ID", requires = "exact")]
    pub exact_model: Option<String>,
    /// Ask a gateway instead of the provider, with the key in MCPLOUPE_EXACT_KEY
    #[arg(long, value_name = "URL", requires = "exact")]
    pub exact_url: Option<url::Url>,
    #[command(flatten)]
    pub subject: Subject,
}

#[derive(Args)]
pub struct Check {
    /// Call the read-only tools with the mistakes that a model makes
    #[arg(long)]
    pub probe: bool,
    /// Probe these tools too, although they may write
    #[arg(long, value_name = "GLOB", requires = "probe", conflicts_with = "all")]
    pub allow: Vec<globset::Glob>,
    /// Start the probes from the arguments of the good calls in this recording
    #[arg(
        long,
        value_name = "RECORDING",
        requires = "probe",
        conflicts_with = "all"
    )]
    pub from: Option<PathBuf>,
    /// Exit 1 for a finding of this severity or worse [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = Severity::ALL.map(Severity::name))]
    pub fail_on: Option<String>,
    /// Review every configured server, after asking, and how they go together
    #[arg(long, conflicts_with_all = ["target", "server", "words"])]
    pub all: bool,
    /// Write SARIF 2.1.0
    #[arg(long, conflicts_with = "json")]
    pub sarif: bool,
    #[command(flatten)]
    pub subject: Subject,
}

/// Which tests to run, and where to report them.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Test files, or folders of them [default: tests/mcp]
    #[arg(value_name = "FILE|FOLDER")]
    pub paths: Vec<PathBuf>,
    /// Run only the tests whose name has all these words
    #[arg(short, value_name = "WORDS")]
    pub keywords: Option<String>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    pub selection: Selection,
    /// Write each snapshot that is missing or differs
    #[arg(long)]
    pub update: bool,
    /// Exit 1 for a finding on the run's traffic of this severity or worse [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = Severity::ALL.map(Severity::name))]
    pub fail_on: Option<String>,
    /// Add this recording's calls to FILE as tests, and run nothing
    #[arg(long, value_name = "RECORDING", conflicts_with_all = ["update", "keywords", "junit"])]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerArgs,
}

/// What a model may do.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ModelCalls {
    /// Send the model's calls of these tools, although they may write
    #[arg(long, value_name = "GLOB")]
    pub allow: Vec<globset::Glob>,
    /// Send none of the model's calls
    #[arg(long, conflicts_with = "allow")]
    pub dry: bool,
    /// The most turns that the model gets
    #[arg(long, value_name = "N", default_value_t = crate::app::work::chat::TURN_LIMIT)]
    pub turns: NonZeroUsize,
}

#[derive(Args)]
pub struct Ask {
    /// What a user would ask for
    #[arg(value_name = "WORDS")]
    pub request: String,
    #[command(flatten)]
    pub model: ModelCalls,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub selection: Selection,
    /// How often each test runs
    #[arg(long, value_name = "N", default_value_t = crate::app::work::eval::RUNS)]
    pub runs: std::num::NonZeroU16,
    /// Compare with the output of an earlier `eval --json`
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// How many runs go at once
    #[arg(long, value_name = "N", default_value_t = crate::app::work::eval::AT_ONCE)]
    pub jobs: NonZeroUsize,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    pub model: ModelCalls,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Find {
    /// What to search for [default: each phrasing of each ask test]
    #[arg(value_name = "WORDS")]
    pub query: Vec<String>,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Diff {
    /// The TARGET that callers were written for
    pub old: String,
    /// The TARGET that replaces it
    #[arg(conflicts_with = "words")]
    pub new: Option<String>,
    /// The command that starts the server which replaces it
    #[arg(last = true, value_name = "COMMAND")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Open {
    /// The recording
    pub file: PathBuf,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Replay {
    /// The recording
    pub file: PathBuf,
    /// Let differences at this path pass, such as items[*].updated_at
    #[arg(long, value_name = "PATH")]
    pub ignore: Vec<String>,
    /// Let the items of the list at this path come in any order
    #[arg(long, value_name = "PATH")]
    pub unordered: Vec<String>,
    /// Report timestamps and renamed ids too
    #[arg(long)]
    pub strict: bool,
    /// Replace the recording with this run
    #[arg(long)]
    pub update: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub struct Mock {
    /// The recording
    pub file: PathBuf,
    /// Serve on this loopback port instead of stdio; 0 picks one
    #[arg(long, value_name = "PORT")]
    pub http: Option<u16>,
    /// Speak only one era
    #[arg(long, value_name = "ERA", value_parser = ["auto", "legacy", "modern"], default_value = "auto")]
    pub protocol: String,
    /// Add what the client sends, and the answers, to a recording
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct Output {
    /// Write one JSON document to standard output
    #[arg(long)]
    pub json: bool,
    /// default, dark, light, high-contrast, or one of your own
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,
}

#[derive(Args, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Common {
    /// Set a variable for the server
    #[arg(short, long, value_name = "KEY=VALUE", help_heading = "Process")]
    pub env: Vec<String>,
    /// Read variables from a file
    #[arg(long, value_name = "FILE", help_heading = "Process")]
    pub env_file: Vec<PathBuf>,
    /// Pass on only PATH, HOME and the like, as some hosts do
    #[arg(long, help_heading = "Process")]
    pub clean_env: bool,
    /// Start the server in this folder
    #[arg(long, value_name = "DIR", help_heading = "Process")]
    pub cwd: Option<PathBuf>,
    /// Restart or reconnect, and run again, when a file here is saved
    #[arg(long, value_name = "PATH", help_heading = "Process")]
    pub watch: Vec<PathBuf>,

    /// Add a header to every request
    #[arg(short = 'H', long, value_name = "NAME: VALUE", help_heading = "HTTP")]
    pub header: Vec<String>,
    /// Use this transport instead of detecting it
    #[arg(long, value_parser = ["http", "sse"], help_heading = "HTTP")]
    pub transport: Option<String>,
    /// Trust the certificates in this PEM file too
    #[arg(long, value_name = "FILE", help_heading = "HTTP")]
    pub ca_cert: Vec<PathBuf>,
    /// Log in as this registered OAuth client
    #[arg(long, value_name = "ID", help_heading = "HTTP")]
    pub client_id: Option<String>,
    /// That client's secret; MCPLOUPE_CLIENT_SECRET also gives it
    #[arg(
        long,
        value_name = "SECRET",
        requires = "client_id",
        help_heading = "HTTP"
    )]
    pub client_secret: Option<String>,
    /// Log in as the client that this metadata document describes
    #[arg(long, value_name = "URL", help_heading = "HTTP")]
    pub client_metadata_url: Option<String>,
    /// Ask for these OAuth scopes instead of the server's choice
    #[arg(
        long,
        value_name = "SCOPE",
        value_delimiter = ',',
        help_heading = "HTTP"
    )]
    pub scope: Vec<String>,
    /// Take the login's redirect on this loopback port
    #[arg(long, value_name = "PORT", help_heading = "HTTP")]
    pub callback_port: Option<u16>,

    /// The loopback address that the client is registered with [default: http://127.0.0.1:PORT/callback, on a free port]
    #[arg(long, value_name = "URL", value_parser = loopback_address, conflicts_with = "callback_port", help_heading = "HTTP")]
    pub redirect_uri: Option<String>,
    /// Log in as the client itself, with no browser
    #[arg(long, requires = "client_id", help_heading = "HTTP")]
    pub client_credentials: bool,
    /// Prove who the client is with this PEM private key, instead of a secret
    #[arg(
        long,
        value_name = "FILE",
        requires = "client_credentials",
        help_heading = "HTTP"
    )]
    pub client_key: Option<PathBuf>,
    /// Log in although the provider has this fault
    #[arg(
        long,
        value_name = "FAULT",
        value_delimiter = ',',
        help_heading = "HTTP"
    )]
    pub tolerate: Vec<Tolerated>,

    /// The era or revision to speak [default: auto]
    #[arg(long, value_name = "REVISION", help_heading = "Protocol", value_parser = PossibleValuesParser::new(["auto", "legacy", "modern"].into_iter().chain(Revision::KNOWN)))]
    pub protocol: Option<String>,
    /// Withhold client capabilities, to try the server's fallbacks
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = Capabilities::NAMES, help_heading = "Protocol")]
    pub without: Vec<String>,
    /// Add to every request's _meta
    #[arg(long, value_name = "KEY=JSON", help_heading = "Protocol")]
    pub meta: Vec<String>,
    /// Offer this folder as a root
    #[arg(long, value_name = "DIR", help_heading = "Protocol")]
    pub root: Vec<String>,
    /// Answer the server's request for input; action=decline or action=cancel refuses it
    #[arg(long, value_name = "K=V", help_heading = "Protocol")]
    pub answer: Vec<String>,
    /// Ask for the server's log messages from this level up
    #[arg(long, value_name = "LEVEL", value_parser = LOG_LEVELS, help_heading = "Protocol")]
    pub log_level: Option<String>,
    /// Give up after this much silence; progress resets it [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Protocol")]
    pub timeout: Option<Duration>,
    /// Give up on the handshake after this long [default: as --timeout]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Protocol")]
    pub connect_timeout: Option<Duration>,
    /// Give up after this long in all; in the dashboard, for each call
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Protocol")]
    pub max_time: Option<Duration>,
    /// Refuse a larger message [default: 64]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u16).range(1..=512), help_heading = "Protocol")]
    pub max_message: Option<u16>,

    /// Count tokens as this model family does [default: claude-4.7]
    #[arg(long, value_name = "FAMILY", value_parser = Family::names(), help_heading = "Tokens")]
    pub model: Option<String>,
    /// Apply this host's prefixes, cuts and deferral
    #[arg(long, value_name = "HOST", value_parser = PossibleValuesParser::new(Host::PROFILED.into_iter().map(|host| host.name())), help_heading = "Tokens")]
    pub host: Option<String>,
    /// The context window, such as 1m [default: 200k]
    #[arg(long, value_name = "TOKENS", value_parser = crate::cost::window_size, help_heading = "Tokens")]
    pub window: Option<NonZeroUsize>,

    /// The model: anthropic, openai, gemini, ollama or chat, a colon, and its name
    #[arg(long, value_name = "KIND:MODEL", help_heading = "Model")]
    pub llm: Option<String>,
    /// Reach the model here, with the key in `MCPLOUPE_LLM_KEY` or none
    #[arg(long, value_name = "BASE", help_heading = "Model")]
    pub llm_url: Option<String>,

    /// Add this session to a recording
    #[arg(long, value_name = "FILE", help_heading = "Recording")]
    pub record: Option<PathBuf>,
    /// Keep the dashboard or proxy from recording by itself
    #[arg(long, conflicts_with = "record", help_heading = "Recording")]
    pub no_record: bool,
    /// Keep this value out of recordings, and fill it in for a replay
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Recording")]
    pub secret: Vec<String>,

    /// Agree, for this run, to use a repository's servers and to replay calls that may write
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub output: Output,
}

fn loopback_address(text: &str) -> Result<String, &'static str> {
    let is_local = |url: url::Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
    };
    if text.parse().is_ok_and(is_local) {
        Ok(text.to_owned())
    } else {
        Err("expected an address on http://localhost or http://127.0.0.1")
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let span = text
        .parse()
        .ok()
        .and_then(|count| Duration::try_from_secs_f64(count).ok());
    span.filter(|span| !span.is_zero())
        .ok_or("expected a number of seconds above 0")
}

impl Cli {
    pub fn common(&self) -> Option<&Common> {
        Some(match &self.command {
            None => &self.dashboard.server.common,
            Some(
                Command::Demo(Demo { common, .. })
                | Command::Diff(Diff { common, .. })
                | Command::Open(Open { common, .. }),
            ) => common,
            Some(
                Command::Call(Call { server, .. })
                | Command::Prompt(Call { server, .. })
                | Command::Read(Read { server, .. })
                | Command::Send(Send { server, .. })
                | Command::Test(Test { server, .. })
                | Command::Ask(Ask { server, .. })
                | Command::Eval(Eval { server, .. })
                | Command::Find(Find { server, .. })
                | Command::Replay(Replay { server, .. }),
            ) => &server.common,
            Some(
                Command::Tools(subject)
                | Command::Resources(subject)
                | Command::Prompts(subject)
                | Command::Skills(subject)
                | Command::Init(subject)
                | Command::Proxy(subject)
                | Command::Login(subject)
                | Command::Logout(subject)
                | Command::Cost(Cost { subject, .. })
                | Command::Check(Check { subject, .. }),
            ) => &subject.server.common,
            Some(
                Command::Mock(_)
                | Command::Trust(_)
                | Command::Sessions(_)
                | Command::Servers(_)
                | Command::Completions { .. }
                | Command::Man,
            ) => return None,
        })
    }

    pub fn format(&self) -> Format {
        match &self.command {
            _ if self.output().is_some_and(|output| output.json) => Format::Json,
            Some(Command::Cost(cost)) if cost.markdown => Format::Markdown,
            Some(Command::Eval(eval)) if eval.markdown => Format::Markdown,
            Some(Command::Check(check)) if check.sarif => Format::Sarif,
            _ => Format::Text,
        }
    }

    pub fn output(&self) -> Option<&Output> {
        match &self.command {
            Some(
                Command::Sessions(output)
                | Command::Servers(output)
                | Command::Trust(Trust { output, .. }),
            ) => Some(output),
            _ => self.common().map(|common| &common.output),
        }
    }
}
