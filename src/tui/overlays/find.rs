//! Asks for words, and shows what a host's tool search finds for them.

use super::page::Page;
use super::prompt::Prompt;
use crate::app::search::Index;
use crate::render::{Doc, Role, search};
use crate::tui::effect::Effect;
use crate::tui::widgets::text_field::TextField;

pub(crate) fn prompt() -> Prompt {
    Prompt::new(
        "Search as a host would",
        Doc::of(Role::Dim, search::CAVEAT),
        TextField::new(""),
        |query, cx| {
            let mut doc = Doc::default();
            search::ranking(&mut doc, &Index::of(&cx.source.model_view()).search(&query));
            vec![Effect::open(Page::new(&query, doc))]
        },
    )
}
