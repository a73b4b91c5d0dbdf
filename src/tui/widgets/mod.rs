//! Parts that know nothing of servers or tabs: text, forms, lists and borders.

mod columns;
pub(crate) mod form;
pub(crate) mod list;
pub(crate) mod pager;
pub(crate) mod paint;
pub(crate) mod picture;
pub(crate) mod text_field;

pub(super) use crate::schema::form::Direction;
