//! One file for each command, or for a few that share their work.

pub(super) mod ask;
pub(super) mod call;
pub(super) mod check;
pub(super) mod cost;
pub(super) mod dashboard;
pub(super) mod diff;
pub(super) mod eval;
pub(super) mod find;
pub(super) mod hosts;
pub(super) mod init;
pub(super) mod list;
pub(super) mod manage;
pub(super) mod manual;
pub(super) mod replay;
pub(super) mod serve;
pub(super) mod skills;
pub(super) mod test;
pub(super) mod trust;
