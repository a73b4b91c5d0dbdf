//! The bordered parts of a tab. Each owns its state, offers its actions, takes input, draws itself and returns effects.

pub(super) mod answer_text;
pub(crate) mod call_actions;
pub(crate) mod editor;
pub(crate) mod form;
mod lens;
pub(crate) mod list;
pub(crate) mod question;
pub(crate) mod result;
pub(crate) mod text;
