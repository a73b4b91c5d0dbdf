//! The tabs that show what the server lists: Tools, Resources and Prompts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::browser::{Detail, Items, Layout, Lower, Open, Style, browse};
use super::entry_row;
use super::tab::{Badge, Tab, TabState};
use crate::audit::Finding;
use crate::protocol::json::pairs;
use crate::protocol::{Entry, ListKind, PerKind, Request};
use crate::render::rows::Row;
use crate::render::text::count;
use crate::render::{Role, definition, diff, findings};
use crate::session::{Call, ListingState};
use crate::tui::actions::Action;
use crate::tui::context::{AnalysisVersion, Context};
use crate::tui::effect::{Effect, Effects, Location};
use crate::tui::job::Same;
use crate::tui::offers::{Hint, Offers};
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Filtered, Item, Order, Selection};

pub(super) fn tools() -> Box<dyn Tab> {
    listing("Tools", &[ListKind::Tools], 3)
}

pub(super) fn resources() -> Box<dyn Tab> {
    listing(
        "Resources",
        &[ListKind::Resources, ListKind::Templates, ListKind::Skills],
        2,
    )
}

pub(super) fn prompts() -> Box<dyn Tab> {
    listing("Prompts", &[ListKind::Prompts], 1)
}

fn listing(title: &'static str, kinds: &'static [ListKind], importance: u8) -> Box<dyn Tab> {
    browse(Listing {
        title,
        kinds,
        importance,
        ..Listing::default()
    })
}

#[derive(Clone)]
struct Listed {
    entry: Arc<Entry>,
    /// The last change took it away.
    is_removed: bool,
}

impl Item for Listed {
    fn position_in(&self, items: &[Self]) -> Option<usize> {
        // Two entries may share a name, so the very same one comes first.
        let same = items
            .iter()
            .position(|item| Arc::ptr_eq(&item.entry, &self.entry));
        same.or_else(|| {
            items.iter().position(|item| {
                item.entry.kind == self.entry.kind && item.entry.key == self.entry.key
            })
        })
    }
}

#[derive(PartialEq)]
struct Key {
    listings: PerKind<u64>,
    version: AnalysisVersion,
    is_sorted: bool,
}

#[derive(Default)]
struct Listing {
    title: &'static str,
    kinds: &'static [ListKind],
    importance: u8,
    items: Filtered<Listed, Key>,
    is_sorted: bool,
    open_form: Option<Arc<Entry>>,
    /// For each template, the address that it was last read at.
    template_reads: HashMap<String, String>,
}

impl Listing {
    fn shows_resources(&self) -> bool {
        self.kinds.contains(&ListKind::Resources)
    }

    fn all_items(&self, selected: Option<&Listed>, cx: &Context) -> Vec<Listed> {
        let listed = self
            .kinds
            .iter()
            .flat_map(|kind| cx.session().listing(*kind).entries.iter());
        let mut items: Vec<Listed> = listed
            .map(|entry| Listed {
                entry: entry.clone(),
                is_removed: false,
            })
            .collect();
        let removals = self
            .kinds
            .iter()
            .flat_map(|kind| cx.changes(*kind))
            .filter(|change| change.new.is_none());
        items.extend(
            removals
                .filter_map(|change| change.old.clone())
                .map(|entry| Listed {
                    entry,
                    is_removed: true,
                }),
        );
        // The selection stays on an entry that has just gone.
        if let Some(selected) = selected
            && (self.open_form.is_some() || (cx.source.is_live() && !selected.is_removed))
            && selected.position_in(&items).is_none()
        {
            items.push(Listed {
                entry: selected.entry.clone(),
                is_removed: true,
            });
        }
        if self.is_sorted {
            items.sort_by_cached_key(|item| {
                Reverse(if item.is_removed {
                    usize::MAX
                } else {
                    cx.price_of(&item.entry).unwrap_or(0)
                })
            });
        }
        items
    }

    /// The resource in view, if the server lets us subscribe to it.
    fn subscribable(&self, item: &Listed, cx: &Context) -> Option<String> {
        let uri = match item.entry.kind {
            ListKind::Resources => Some(&item.entry.key),
            ListKind::Templates => self.template_reads.get(&item.entry.key),
            _ => None,
        };
        uri.filter(|_| cx.can_subscribe()).cloned()
    }
}

impl Items for Listing {
    type Item = Listed;
    type Subject = (ListKind, String);
    type Version = (AnalysisVersion, Same<Entry>);

    const LOWER: Lower = Lower::Results;
    const FILTER_OPENS: bool = true;

    fn title(&self) -> &'static str {
        self.title
    }

    fn layout(&self) -> Layout {
        if self.shows_resources() {
            Layout::WideList
        } else {
            Layout::NarrowList
        }
    }

    fn wanted_width(&self, cx: &Context) -> u16 {
        const AROUND_NAME: usize = 12;
        let longest = cx
            .analysis
            .prices
            .as_ref()
            .map_or(0, |prices| prices.listings[self.kinds[0]].longest_name);
        u16::try_from(longest + AROUND_NAME).unwrap_or(u16::MAX)
    }

    fn badge(&self, cx: &Context) -> Option<Badge> {
        let count = self
            .kinds
            .iter()
            .map(|kind| cx.session().listing(*kind).entries.len())
            .sum();
        Some(Badge {
            count,
            role: Role::Dim,
            importance: self.importance,
        })
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        let key = Key {
            listings: cx.session().versions(),
            version: cx.version(),
            is_sorted: self.is_sorted,
        };
        if self.items.is_current(&key, selection) {
            return;
        }
        let items = self.all_items(
            selection.index().and_then(|index| self.items.get(index)),
            cx,
        );
        let order = if self.is_sorted {
            Order::AsListed
        } else {
            Order::BestFirst
        };
        self.items.set_with_words(
            key,
            items,
            selection,
            order,
            |Listed { entry, .. }| match entry.kind {
                ListKind::Resources | ListKind::Templates => format!(
                    "{} {}",
                    entry.key,
                    entry.value()["name"].as_str().unwrap_or_default()
                ),
                _ => entry.key.clone(),
            },
            |Listed { entry, .. }| {
                let arguments = pairs(&entry.value()["inputSchema"]["properties"])
                    .map(|(name, _)| name.as_str());
                arguments
                    .chain([entry.description()])
                    .collect::<Vec<_>>()
                    .join(" ")
            },
        );
    }

    fn get(&self, index: usize) -> Option<Listed> {
        self.items.get(index).cloned()
    }

    fn row(&self, item: &Listed, width: usize, cx: &Context) -> Row {
        let entry = &item.entry;
        if item.is_removed {
            return spread(
                vec![(Role::Removed, "−".into())],
                (Role::Dim, &entry.key),
                vec![(Role::Removed, " removed".into())],
                width,
            );
        }
        let mark = match cx.change_of(entry) {
            Some(change) => diff::mark(change),
            None if cx
                .source
                .client()
                .is_some_and(|client| client.is_subscribed(&entry.key)) =>
            {
                (Role::Accent, "●")
            }
            None => (Role::Plain, " "),
        };
        let mut end = entry_row::price(entry, self.kinds, width, cx);
        if entry.kind == ListKind::Tools {
            end.insert(0, entry_row::effect(entry));
        }
        if entry.is_for_app_only() {
            end.push((Role::Dim, " app only".into()));
        }
        // A resource costs its listing, and then its contents when it is read.
        if self.shows_resources() && cx.analysis.has_read {
            let read = self
                .call_of(item, cx)
                .and_then(|call| cx.analysis.facts.get(&call.id));
            end.push((
                Role::Number,
                format!(
                    " {:<6}",
                    read.map(|facts| format!("+{}", count(facts.cost.tokens)))
                        .unwrap_or_default()
                ),
            ));
        }
        entry_row::row(mark, (Role::Plain, &entry.key), end, width)
    }

    fn detail(
        &self,
        Listed { entry, .. }: &Listed,
        cx: &Context,
    ) -> Detail<Self::Subject, Self::Version> {
        Detail {
            title: entry.key.clone(),
            aside: definition::traits(entry),
            subject: (entry.kind, entry.key.clone()),
            version: (cx.version(), Same(entry.clone())),
            bytes: 4 * entry.json.text().len(),
        }
    }

    fn write(&self, item: &Listed, style: Style, cx: &Context) -> Write {
        let (entry, review, change) = (
            item.entry.clone(),
            cx.analysis.review.clone(),
            cx.change_of(&item.entry).cloned(),
        );
        let host = cx
            .setup
            .pricing
            .host
            .filter(|_| entry.kind == ListKind::Tools);
        Box::new(move |doc| {
            if style == Style::Raw {
                doc.json(entry.json.text());
                return;
            }
            if let Some(change) = &change {
                diff::change(doc, change);
                diff::definitions(doc, change);
            }
            if let Some(reception) = review
                .receptions
                .iter()
                .find(|reception| Some(reception.host) == host)
            {
                crate::render::hosts::one_tool(doc, reception, &entry);
            }
            definition::describe(doc.gap(), &entry);
            definition::signature(doc, &entry);
            let concerns = |finding: &&Finding| {
                entry.kind == ListKind::Tools
                    && finding.subject.starts_with(&entry.key)
                    && finding.subjects().any(|subject| subject == entry.key)
            };
            findings::brief(doc, review.findings.iter().filter(concerns));
        })
    }

    fn why_empty(&self, cx: &Context) -> String {
        let listing = cx.session().listing(self.kinds[0]);
        match listing.state {
            ListingState::Complete => format!("The server lists no {}.", self.title.to_lowercase()),
            ListingState::Unasked if cx.source.playback().is_some() => {
                "They had not been listed at this point.".into()
            }
            ListingState::Unasked => format!(
                "The server does not declare any. {} asks anyway.",
                cx.keymap.key(Action::Refresh)
            ),
            _ => definition::paging(listing),
        }
    }

    fn aside(&self, cx: &Context) -> String {
        match (self.shows_resources(), cx.analysis.has_read) {
            (true, true) => "≈ listed +read".into(),
            (true, false) => "≈ to list".into(),
            (false, _) if self.is_sorted => "≈ tokens ↓".into(),
            (false, _) => "≈ tokens".into(),
        }
    }

    fn foot(&self, cx: &Context) -> Option<String> {
        let listing = cx.session().listing(self.kinds[0]);
        (listing.pages.len() > 1 || listing.state == ListingState::Loading)
            .then(|| definition::paging(listing))
    }

    fn add_state(&self, state: &mut TabState, _: &Context) {
        state.lists = self.kinds;
    }

    fn open(&self, item: &Listed, cx: &Context) -> Open {
        match item.entry.kind {
            _ if item.is_removed || !cx.source.is_live() => Open::Detail,
            ListKind::Resources | ListKind::Skills => Open::Send(Request::read(&item.entry.key)),
            _ => Open::Form(item.entry.clone()),
        }
    }

    fn call_of(&self, Listed { entry, .. }: &Listed, cx: &Context) -> Option<Arc<Call>> {
        match entry.kind {
            ListKind::Templates => cx
                .session()
                .last_call(ListKind::Resources, self.template_reads.get(&entry.key)?)
                .cloned(),
            ListKind::Skills => cx
                .session()
                .last_call(ListKind::Resources, &entry.key)
                .cloned(),
            kind => cx.session().last_call(kind, &entry.key).cloned(),
        }
    }

    fn entry_of<'a>(&self, item: &'a Listed) -> Option<&'a Arc<Entry>> {
        (!item.is_removed).then_some(&item.entry)
    }

    fn offer(&self, item: Option<&Listed>, cx: &Context, offers: &mut Offers) {
        let Some(item) = item else { return };
        offers.add(&[Action::Raw]);
        if item.entry.kind == ListKind::Tools {
            offers.add(&[Action::Host]);
        }
        if cx.source.is_live() && item.entry.app_page().is_some() {
            offers.add(&[Action::ReadApp]);
        }
        if self.subscribable(item, cx).is_some() {
            offers.add(&[Action::Subscribe]);
        }
    }

    fn offer_in_list(&self, item: Option<&Listed>, offers: &mut Offers) {
        offers.add_with(Action::Sort, Hint::shown_if(item.is_some()));
    }

    fn perform(&mut self, action: Action, item: Option<&Listed>, cx: &Context) -> Option<Effects> {
        match action {
            Action::Sort => {
                self.is_sorted = !self.is_sorted;
                Some(Vec::new())
            }
            Action::ReadApp => Some(vec![
                Effect::Send(Request::read(item?.entry.app_page()?)),
                Effect::Show(Location::LatestCall),
            ]),
            Action::Subscribe => Some(vec![Effect::ToggleSubscription(
                self.subscribable(item?, cx)?,
            )]),
            _ => None,
        }
    }

    fn has(&self, location: &Location, cx: &Context) -> bool {
        matches!(location, Location::Form { kind, key, .. } if self.kinds.contains(kind) && cx.session().listing(*kind).find(key).is_some())
    }

    fn position(&self, location: &Location) -> Option<usize> {
        let Location::Form { kind, key, .. } = location else {
            return None;
        };
        self.items
            .iter()
            .position(|item| item.entry.kind == *kind && item.entry.key == *key)
    }

    fn set_open_form(&mut self, entry: Option<&Arc<Entry>>) {
        self.open_form = entry.cloned();
    }

    fn sent(&mut self, call: &Call) {
        if let Some(template) = self
            .open_form
            .as_ref()
            .filter(|entry| entry.kind == ListKind::Templates)
        {
            self.template_reads
                .insert(template.key.clone(), call.request.subject().to_owned());
        }
    }
}
