//! Finding, running and writing tests. The command line and the dashboard both use this.

mod ahead;
mod definitions;
pub(crate) mod eval;
pub mod files;
pub(crate) mod grade;
pub(crate) mod keep;
mod question;
pub(crate) mod run;
mod send;
pub(crate) mod start;
mod step;
