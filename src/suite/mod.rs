//! Tests that a person can read: their file, their matchers, and the statistics of a model's runs. Nothing here does I/O.

pub(crate) mod file;
pub(crate) mod matchers;
mod raw;
mod read;

pub(crate) mod statistics;
pub(crate) mod template;
pub(crate) mod write;
