//! Each use of a server, as an async function on the engine's [`Handle`](super::engine::Handle).
//!
//! A command awaits the function and prints its events. The dashboard spawns it and folds the same events into a tab.

pub(crate) mod chat;
pub(crate) mod eval;
pub(crate) mod hosts;
pub(crate) mod lifecycle;
pub(crate) mod probe;
pub(crate) mod replay;
pub(crate) mod rerun;
pub(crate) mod test;
