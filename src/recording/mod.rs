//! Events at rest: the recording format, and the live log that moves old bodies to a spool.

mod appender;
pub(crate) mod excerpt;
pub(crate) mod file;
pub mod format;
pub(crate) mod log;
pub mod reader;
mod spool;
pub(crate) mod store;
pub(crate) mod writer;
