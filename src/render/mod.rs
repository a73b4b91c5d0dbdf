//! Results, schemas, diffs and findings as styled lines, for both front ends. Escapes are neutralised here.

pub mod cost;
pub mod definition;
pub mod diff;
pub mod doc;
pub mod findings;
mod highlight;
mod json;
mod markdown;
pub mod replay;
pub mod result;
pub mod rows;
pub mod stderr;
pub mod text;
pub mod theme;
pub mod wire;

pub use doc::Doc;
pub use highlight::warm_up;
pub use theme::{Role, Theme};
