//! Test files on disk: finding them, and adding to them.

pub mod files;
pub(crate) mod keep;
