//! The flags and operands that commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Args};

use crate::client::{Capabilities, timeout};
use crate::cost::Family;
use crate::hosts::Host;
use crate::protocol::{LOG_LEVELS, Revision};
use crate::transport::login::Tolerated;

/// Shared flags that a command uses or ignores together.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shared {
    Process,
    Watch,
    Http,
    Protocol,
    Answer,
    Limits,
    Tokens,
    Host,
    Model,
    Recording,
    NoRecord,
    Yes,
    Json,
}

impl Shared {
    /// None for a command's own flag.
    pub(super) fn of(flag: &Arg) -> Option<Self> {
        Some(match (flag.get_id().as_str(), flag.get_help_heading()) {
            ("json", _) => Self::Json,
            ("yes", _) => Self::Yes,
            (_, None) => return None,
            ("watch", _) => Self::Watch,
            ("answer", _) => Self::Answer,
            ("timeout" | "max_message", _) => Self::Limits,
            ("host", _) => Self::Host,
            ("no_record", _) => Self::NoRecord,
            (_, Some("Process")) => Self::Process,
            (_, Some("HTTP")) => Self::Http,
            (_, Some("Protocol")) => Self::Protocol,
            (_, Some("Tokens")) => Self::Tokens,
            (_, Some("Model")) => Self::Model,
            _ => Self::Recording,
        })
    }

    /// Whether a command uses these flags unless it says otherwise.
    pub(super) fn is_usual(self) -> bool {
        !matches!(
            self,
            Self::Tokens | Self::Host | Self::Model | Self::NoRecord
        )
    }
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

    /// Call as one of the project's [callers]
    #[arg(long = "as", value_name = "NAME", help_heading = "Process")]
    pub caller: Option<String>,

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

    /// The era or revision to speak; `test` also takes both [default: auto]
    #[arg(long, value_name = "REVISION", help_heading = "Protocol", value_parser = PossibleValuesParser::new(["auto", "legacy", "modern", "both"].into_iter().chain(Revision::KNOWN)))]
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
    /// Give up after this much silence, or never for 0; progress resets it [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = timeout, help_heading = "Protocol")]
    pub timeout: Option<Duration>,
    /// Give up on the handshake after this long [default: as --timeout]
    #[arg(long, value_name = "SECONDS", value_parser = timeout, help_heading = "Protocol")]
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
    #[arg(long, value_name = "HOST", value_parser = PossibleValuesParser::new(Host::modelled().map(Host::name)), help_heading = "Tokens")]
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
