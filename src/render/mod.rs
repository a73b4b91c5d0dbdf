//! Results, schemas, diffs and findings as styled lines, for both front ends. Escapes are neutralised here.

pub(crate) mod bug_report;
pub(crate) mod chat;
pub(crate) mod cost;
pub mod definition;
pub(crate) mod diff;
pub(crate) mod doc;
pub(crate) mod eval;
pub(crate) mod findings;
mod highlight;
pub(crate) mod hosts;
mod json;
mod json_log;
pub(crate) mod junit;
mod markdown;
mod outline;
pub(crate) mod replay;
pub mod result;
pub(crate) mod rows;
pub(crate) mod search;
pub(crate) mod stderr;
pub(crate) mod suite;
mod table;
pub(crate) mod test_run;
pub(crate) mod text;
pub(crate) mod theme;
pub(crate) mod traceback;
pub(crate) mod trust;
pub mod wire;

pub use doc::Doc;
pub use theme::{Role, Theme};
