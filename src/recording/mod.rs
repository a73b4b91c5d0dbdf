//! Events at rest: the recording format, and the live log that moves old bodies to a spool.

pub mod format;
pub mod log;
pub mod reader;
mod spool;
pub mod store;
pub mod writer;
