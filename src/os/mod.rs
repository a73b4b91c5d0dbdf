//! The machine: its clock, private files, and the user's editor, browser, clipboard and terminal.

pub(crate) mod clock;
pub(crate) mod desktop;
pub mod files;
pub(crate) mod job_control;
pub(crate) mod output;
pub(crate) mod signals;
