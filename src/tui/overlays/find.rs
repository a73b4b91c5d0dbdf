//! Asks for words, and shows what a host's tool search finds for them.

use super::menu::{Choice, Menu};
use super::page::Page;
use super::prompt::Prompt;
use crate::app::search::{Hit, Index};
use crate::protocol::ListKind;
use crate::render::{Doc, Role, search};
use crate::tui::effect::{Effect, Location};
use crate::tui::widgets::text_field::TextField;

pub(crate) fn prompt() -> Prompt {
    Prompt::new(
        "Search as a host would",
        Doc::of(Role::Dim, search::CAVEAT),
        TextField::new(""),
        |query, cx| {
            let ranking = Index::of(&cx.source.model_view()).search(&query);
            if ranking.hits.is_empty() {
                let mut doc = Doc::default();
                search::ranking(&mut doc, &ranking);
                return vec![Effect::open(Page::new(&query, doc))];
            }
            let unmatched = if ranking.unmatched.is_empty() {
                String::new()
            } else {
                format!("; no tool has: {}", ranking.unmatched.join(", "))
            };
            let choice = |hit: &Hit| {
                Choice::new(
                    &hit.name,
                    format!("rank {}", search::place(hit)),
                    search::note(hit).1.trim(),
                )
            };
            let choices = ranking
                .hits
                .iter()
                .take(search::LISTED)
                .map(choice)
                .collect();
            vec![Effect::open(Menu::new(
                query + &unmatched,
                choices,
                move |index, _| {
                    vec![Effect::Show(Location::Form {
                        kind: ListKind::Tools,
                        key: ranking.hits[index].name.clone(),
                        values: None,
                    })]
                },
            ))]
        },
    )
}
