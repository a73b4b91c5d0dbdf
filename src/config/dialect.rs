//! The hosts whose configs we read, each with its own way of writing one.

use std::sync::LazyLock;

use regex::Regex;

use crate::hosts::Host;
pub(crate) use crate::hosts::Inherited;
use crate::protocol::text::pattern;
use crate::secrets::spotted_in;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Of(Host),
    /// Our own `mcploupe.toml`.
    Project,
    /// The manifest of an MCP bundle.
    Bundle,
    /// A file in no host's place, with the `mcpServers` key that many share.
    Other,
}

impl Dialect {
    pub fn title(self) -> &'static str {
        match self {
            Self::Of(host) => host.title(),
            Self::Project => "project",
            Self::Bundle => "bundle",
            Self::Other => "file",
        }
    }
}

impl Dialect {
    pub fn inherited(self) -> Inherited {
        match self {
            Self::Of(host) => host.model().inherited,
            Self::Project => Inherited::All,
            Self::Bundle | Self::Other => Inherited::Minimal,
        }
    }
}

/// Whether Gemini CLI keeps a variable from its servers.
pub(crate) fn is_withheld_by_gemini(name: &str, value: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "(?i)TOKEN|SECRET|PASSW(OR)?D|KEY|AUTH|CRED(S|ENTIAL)|PRIVATE|CERT|^(CLIENT_ID|DB_URI|DATABASE_URL|CONNECTION_STRING|AWS_DEFAULT_REGION",
            "|AZURE_(CLIENT|TENANT)_ID|SLACK_WEBHOOK_URL|TWILIO_ACCOUNT_SID|GOOGLE_CLOUD_(PROJECT|ACCOUNT)|FIREBASE_PROJECT_ID)$",
        ))
    });
    !name.starts_with("GEMINI_CLI_") && (NAME.is_match(name) || !spotted_in(value).is_empty())
}
