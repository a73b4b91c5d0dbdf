//! What both front ends do: find a server (`locate`), stay connected to it (`live`), stand in for one (`serve`), and the
//! other uses, with a file each.

pub(crate) mod chat;
pub(crate) mod command_line;
pub(crate) mod drafts;
pub mod live;
pub mod locate;
pub(crate) mod player;
pub(crate) mod replay;
pub(crate) mod review;
pub(crate) mod search;
pub(crate) mod serve;
pub(crate) mod setup;
pub mod suite;
pub(crate) mod task;
pub(crate) mod update;
pub(crate) mod view;
