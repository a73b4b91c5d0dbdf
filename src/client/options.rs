//! How the client behaves, and what it tells a server about itself.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::protocol::extensions::{APP_MIME, APPS};
use crate::protocol::{Era, ListKind, Revision, task};
use crate::transport::DEFAULT_MAX_MESSAGE;

#[derive(Clone, Debug)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is set apart from the others"
)]
pub struct Options {
    /// None detects the era.
    pub protocol: Option<Revision>,
    /// Of silence; progress resets it.
    pub timeout: Duration,
    pub connect_timeout: Duration,
    /// The server has answered `server/discover` too late once, so `initialize` is not tried meanwhile.
    pub awaits_discover: bool,
    /// For a whole call.
    pub max_time: Option<Duration>,
    pub max_message: usize,
    pub capabilities: Capabilities,
    /// `file://` addresses.
    pub roots: Vec<String>,
    pub meta: Map<String, Value>,
    pub log_level: Option<String>,
    /// The listings to fetch after each handshake.
    pub lists: Vec<ListKind>,
    /// Keep listings and subscribed resources up to date, and ask only for what the server declares.
    pub is_live: bool,
    /// Ask a server of 2026-07-28 to announce changes, as a live client does, but fetch nothing for them.
    pub listens: bool,
    /// A file was saved, so an address that does not answer is dialled again until the server is back.
    pub awaits_reload: bool,
    /// More processes of the same server of 2026-07-28. Each request of a call goes to the next one.
    pub replicas: Vec<crate::transport::Endpoint>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: None,
            timeout: Duration::from_mins(1),
            connect_timeout: Duration::from_mins(1),
            awaits_discover: false,
            max_time: None,
            max_message: DEFAULT_MAX_MESSAGE,
            capabilities: Capabilities::default(),
            roots: Vec::new(),
            meta: Map::new(),
            log_level: None,
            lists: vec![ListKind::Tools],
            is_live: false,
            listens: false,
            awaits_reload: false,
            replicas: Vec::new(),
        }
    }
}

/// What we offer a server, in a form that suits either era.
#[derive(Clone, Debug, PartialEq)]
pub struct Capabilities {
    pub tasks: bool,
    /// A server may list its apps only to a client that says it can show them.
    apps: bool,
    features: Map<String, Value>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self::like(
            &json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {}, "extensions": { APPS: {}, task::EXTENSION: {} } }),
        )
    }
}

impl Capabilities {
    pub const NAMES: [&str; 5] = ["tasks", "apps", "elicitation", "sampling", "roots"];

    /// What another client declared.
    pub fn like(declared: &Value) -> Self {
        let feature = |name: &&str| Some(((*name).to_owned(), declared.get(name)?.clone()));
        Self {
            tasks: declared["extensions"].get(task::EXTENSION).is_some(),
            apps: declared["extensions"].get(APPS).is_some(),
            features: Self::NAMES[2..].iter().filter_map(feature).collect(),
        }
    }

    pub fn withhold(&mut self, name: &str) {
        self.tasks &= name != "tasks";
        self.apps &= name != "apps";
        self.features.shift_remove(name);
    }

    pub(super) fn offers(&self, name: &str) -> bool {
        self.features.contains_key(name)
    }

    /// A legacy client declares nothing for tasks: it asks for one in the call.
    pub(super) fn declared(&self, era: Era) -> Value {
        let mut declared = self.features.clone();
        let mut extensions = Map::new();
        if era == Era::Modern && self.tasks {
            extensions.insert(task::EXTENSION.into(), json!({}));
        }
        if self.apps {
            extensions.insert(APPS.into(), json!({ "mimeTypes": [APP_MIME] }));
        }
        if !extensions.is_empty() {
            declared.insert("extensions".into(), extensions.into());
        }
        declared.into()
    }
}

pub(super) fn identity() -> Value {
    json!({ "name": "mcploupe", "version": env!("CARGO_PKG_VERSION") })
}

/// Reads a timeout in seconds. 0 is none.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let span = text
        .trim()
        .parse()
        .ok()
        .and_then(|count| Duration::try_from_secs_f64(count).ok());
    span.map(|span| if span.is_zero() { Duration::MAX } else { span })
        .ok_or("expected a number of seconds, or 0 for no limit")
}
