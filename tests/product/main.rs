//! The real binary against real child processes and loopback servers.

mod arguments;
mod carrying;
mod commands;
mod comparing;
mod configs;
mod cost;
mod dashboard;
mod debugging;
mod diff;
mod docs;
mod extensions;
mod faults;
mod forms;
mod gateways;
mod harness;
mod invariants;
mod keeping;
mod layers;
mod live;
mod login;
mod models;
mod probes;
mod properties;
mod recordings;
mod remote;
mod review;
mod running;
mod screen;
mod secrets;
mod snapshots;
mod suites;
mod surroundings;
mod trust;
mod verdicts;
#[path = "../../examples/fixture/web.rs"]
mod web;
