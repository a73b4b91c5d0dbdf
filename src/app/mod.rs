//! What both front ends do: find a server (`locate`), drive its connection (`engine`), use it (`work`), stand in for one
//! (`serve`), and smaller jobs with a file each.

pub(crate) mod command_line;
pub(crate) mod drafts;
pub mod engine;
pub(crate) mod jq;
pub mod locate;
pub(crate) mod player;
pub(crate) mod review;
pub(crate) mod search;
pub(crate) mod serve;
pub(crate) mod setup;
pub mod suite;
pub(crate) mod update;
pub(crate) mod view;
pub(crate) mod watch;
pub(crate) mod work;
