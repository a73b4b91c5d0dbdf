//! A terminal dashboard and command line for people who write MCP servers.
//!
//! Imports point one way, down the layers in `docs/architecture.md`; `tests/layers.rs` holds that.

pub mod compare;
pub mod cost;
pub mod event;
pub mod protocol;
pub mod schema;
pub mod session;
pub mod client;
pub mod config;
pub mod os;
pub mod recording;
pub mod transport;
