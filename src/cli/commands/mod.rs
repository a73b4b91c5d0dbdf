//! One file for each command, or for a few that share their work.

pub(super) mod ask;
pub(crate) mod call;
pub(crate) mod check;
pub(crate) mod cost;
pub(super) mod eval;
pub(super) mod find;
pub(super) mod init;
pub(crate) mod list;
pub(crate) mod manage;
pub(crate) mod replay;
pub(crate) mod serve;
pub(super) mod skills;
pub(super) mod test;
pub(super) mod trust;
