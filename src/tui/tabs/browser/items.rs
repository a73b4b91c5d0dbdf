//! What a tab must supply to be a list with a detail beside it.

use std::sync::Arc;

use crate::protocol::{Entry, Request};
use crate::render::rows::Row;
use crate::session::Call;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effects, Location, Message};
use crate::tui::offers::Offers;
use crate::tui::panes::text::Write;
use crate::tui::tabs::tab::{Badge, TabState};
use crate::tui::widgets::list::{Growth, Selection};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    NarrowList,
    WideList,
    ListAbove,
}

/// What the lower pane may show.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lower {
    Nothing,
    /// A connection that is not up, until there is a list of tools to work on.
    FailureUntilListed,
    /// The selected item's call, a question, or a connection that is not up.
    Results,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Style {
    #[default]
    Readable,
    Raw,
}

/// What Enter does on an item.
pub(crate) enum Open {
    Detail,
    Form(Arc<Entry>),
    Send(Request),
}

/// The text about an item, apart from its words.
pub(crate) struct Detail<Subject, Version> {
    pub title: String,
    pub aside: String,
    /// Another subject starts at the top.
    pub subject: Subject,
    /// The text is written again when this changes.
    pub version: Version,
    /// How much it is made from. A large one is written on another thread.
    pub bytes: usize,
}

pub(crate) trait Items {
    type Item;
    type Subject: PartialEq;
    type Version: PartialEq + Clone;

    const GROWTH: Growth = Growth::Fixed;
    const LOWER: Lower;
    /// Enter in the filter opens the best match, rather than keeping the filter.
    const FILTER_OPENS: bool = false;

    fn title(&self) -> &'static str;

    fn layout(&self) -> Layout;

    /// The width at which no row is cut. A narrow list grows towards it, up to half of the tab.
    fn wanted_width(&self, _cx: &Context) -> u16 {
        0
    }

    fn badge(&self, cx: &Context) -> Option<Badge>;

    /// Makes the items anew if they are out of date, and tells the selection how many there are.
    fn refresh(&mut self, selection: &mut Selection, cx: &Context);

    fn get(&self, index: usize) -> Option<Self::Item>;

    fn row(&self, item: &Self::Item, width: usize, cx: &Context) -> Row;

    fn detail(&self, item: &Self::Item, cx: &Context) -> Detail<Self::Subject, Self::Version>;

    fn write(&self, item: &Self::Item, style: Style, cx: &Context) -> Write;

    /// Why there are no items, and what to do about it.
    fn why_empty(&self, cx: &Context) -> String;

    /// For the right of the list's top border.
    fn aside(&self, _cx: &Context) -> String {
        String::new()
    }

    /// For the list's bottom border.
    fn foot(&self, _cx: &Context) -> Option<String> {
        None
    }

    fn headline(&self, _cx: &Context) -> Row {
        Row::new()
    }

    fn react(&mut self, _cx: &Context) -> Effects {
        Effects::new()
    }

    fn receive(&mut self, _message: &Message, _cx: &Context) -> Effects {
        Effects::new()
    }

    fn is_working(&self) -> bool {
        false
    }

    fn add_state(&self, _state: &mut TabState, _cx: &Context) {}

    fn open(&self, _item: &Self::Item, _cx: &Context) -> Open {
        Open::Detail
    }

    /// The call whose result shows under the item.
    fn call_of(&self, _item: &Self::Item, _cx: &Context) -> Option<Arc<Call>> {
        None
    }

    /// The listed entry that the item stands for.
    fn entry_of<'a>(&self, _item: &'a Self::Item) -> Option<&'a Arc<Entry>> {
        None
    }

    /// The actions that apply wherever the focus is.
    fn offer(&self, _item: Option<&Self::Item>, _cx: &Context, _offers: &mut Offers) {}

    /// The actions that apply while the list has the focus.
    fn offer_in_list(&self, _item: Option<&Self::Item>, _offers: &mut Offers) {}

    fn perform(
        &mut self,
        _action: Action,
        _item: Option<&Self::Item>,
        _cx: &Context,
    ) -> Option<Effects> {
        None
    }

    fn has(&self, _location: &Location, _cx: &Context) -> bool {
        false
    }

    fn position(&self, _location: &Location) -> Option<usize> {
        None
    }

    /// A form has been opened or closed.
    fn set_open_form(&mut self, _entry: Option<&Arc<Entry>>) {}

    fn sent(&mut self, _call: &Call) {}
}
