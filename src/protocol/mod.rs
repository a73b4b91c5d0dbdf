//! JSON-RPC frames, revisions and lenient views of MCP objects. Both eras get one shape here.

pub(crate) mod conform;
pub(crate) mod content;
pub(crate) mod extensions;
pub(crate) mod fault;
pub mod frame;
pub(crate) mod headers;
pub mod json;
pub(crate) mod listing;
pub mod path;
pub(crate) mod revision;
pub(crate) mod task;
pub mod text;
pub(crate) mod types;

pub use fault::{Fault, FaultKind};
pub use frame::{Id, Message};
pub use json::Json;
pub use listing::{Entry, ListKind, PerKind};
pub use revision::{Era, Revision};

pub const CALL_TOOL: &str = "tools/call";
pub const READ_RESOURCE: &str = "resources/read";
pub const GET_PROMPT: &str = "prompts/get";
pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";
pub const LISTEN: &str = "subscriptions/listen";
pub const ELICIT: &str = "elicitation/create";
pub const SAMPLE: &str = "sampling/createMessage";
pub const LIST_ROOTS: &str = "roots/list";
pub const COMPLETE: &str = "completion/complete";

pub const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// Keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
}

/// JSON-RPC error codes.
pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    /// Whether only a server of the modern era sends this code.
    pub fn is_modern(code: i64) -> bool {
        (UNSUPPORTED_VERSION..=HEADER_MISMATCH).contains(&code)
    }
}

/// What the user asks of a server, without the envelope of either era.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: String,
    pub params: serde_json::Value,
}

impl Request {
    pub fn new(method: &str, params: serde_json::Value) -> Self {
        Self {
            method: method.to_owned(),
            params,
        }
    }

    pub fn tool(name: &str, arguments: serde_json::Value) -> Self {
        Self::named(CALL_TOOL, name, arguments)
    }

    pub fn prompt(name: &str, arguments: serde_json::Value) -> Self {
        Self::named(GET_PROMPT, name, arguments)
    }

    pub fn read(uri: &str) -> Self {
        Self::new(READ_RESOURCE, serde_json::json!({ "uri": uri }))
    }

    fn named(method: &str, name: &str, arguments: serde_json::Value) -> Self {
        Self::new(
            method,
            json::object([("name", name.into()), ("arguments", arguments)]),
        )
    }

    /// Reads a request off the wire, leaving out what an era or a retry added to it.
    pub fn from_wire(method: &str, params: &serde_json::Value) -> Self {
        const ADDED: [&str; 4] = ["_meta", "task", "inputResponses", "requestState"];
        let Some(members) = params.as_object() else {
            return Self::new(method, params.clone());
        };
        let own = members
            .iter()
            .filter(|(key, _)| !ADDED.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()));
        Self::new(method, own.collect())
    }

    /// The tool, prompt or resource that is asked for, or else the method.
    pub fn subject(&self) -> &str {
        let key = match self.method.as_str() {
            CALL_TOOL | GET_PROMPT => "name",
            READ_RESOURCE => "uri",
            method => return method,
        };
        self.params[key].as_str().unwrap_or(&self.method)
    }

    pub fn arguments(&self) -> &serde_json::Value {
        &self.params["arguments"]
    }

    /// The listing that defines the subject.
    pub fn list(&self) -> Option<ListKind> {
        match self.method.as_str() {
            CALL_TOOL => Some(ListKind::Tools),
            GET_PROMPT => Some(ListKind::Prompts),
            READ_RESOURCE => Some(ListKind::Resources),
            _ => None,
        }
    }
}
