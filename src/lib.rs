//! A terminal dashboard and command line for people who write MCP servers.
//!
//! Imports point one way, down the layers in `docs/architecture.md`; `tests/layers.rs` holds that.

pub mod app;
pub mod audit;
pub mod cli;
pub mod client;
pub mod compare;
pub mod config;
pub mod cost;
pub mod event;
pub mod hosts;
mod llm;
pub mod os;
pub mod protocol;
pub mod recording;
pub mod render;
pub mod schema;
pub mod secrets;
pub mod session;
mod suite;
pub mod transport;
pub mod tui;
