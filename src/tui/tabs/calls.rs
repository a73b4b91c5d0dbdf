//! The Calls tab: every call of the session, newest last.

use std::sync::Arc;

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab};
use crate::event::Cause;
use crate::os::clock;
use crate::protocol::ListKind;
use crate::protocol::task::TaskStatus;
use crate::render::rows::Row;
use crate::render::{Role, findings, replay, result, text};
use crate::session::call::Progress;
use crate::session::{Call, CallId, Outcome};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Location};
use crate::tui::offers::Offers;
use crate::tui::panes::list::spread;
use crate::tui::panes::result::offer_edit;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Filtered, Growth, Item, Order, Selection};
use crate::tui::widgets::paint::spinner;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Calls::default())
}

#[derive(Clone, Copy, PartialEq)]
struct Id(CallId);

impl Item for Id {
    fn position_in(&self, items: &[Self]) -> Option<usize> {
        items.iter().position(|item| item == self)
    }
}

#[derive(Default)]
struct Calls {
    /// Made anew when the number of calls changes.
    items: Filtered<Id, usize>,
}

fn mark(call: &Call, cx: &Context) -> (Role, &'static str) {
    match call.outcome() {
        Some(_)
            if cx
                .analysis
                .facts
                .get(&call.id)
                .is_some_and(|facts| facts.is_changed) =>
        {
            (Role::Warn, "~")
        }
        Some(outcome @ Outcome::Ok(_)) => (result::role_of(outcome), "✓"),
        Some(outcome) => (result::role_of(outcome), "✗"),
        None if cx
            .session()
            .open_questions()
            .any(|question| question.call == Some(call.id)) =>
        {
            (Role::Warn, "?")
        }
        None => (Role::Accent, spinner(cx.source.now())),
    }
}

fn state(call: &Call) -> String {
    match (
        call.outcome(),
        &call.task,
        call.progress.as_ref().and_then(Progress::fraction),
    ) {
        (Some(Outcome::Ok(_)), ..) => text::duration(call.took(call.started)),
        (Some(Outcome::NoAnswer(failure)), ..) if failure.cause == Cause::Cancelled => {
            "cancelled".into()
        }
        (Some(_), Some(task), _) if task.state.status == TaskStatus::Expired => "expired".into(),
        (Some(outcome), ..) => outcome.label().trim_start_matches("✗ ").to_owned(),
        (None, _, Some(fraction)) => format!("{:.0}%", 100.0 * fraction),
        (None, Some(task), _) => text::cut(&task.state.status.to_string(), 14),
        (None, None, None) => "…".into(),
    }
}

impl Items for Calls {
    type Item = Id;
    type Subject = CallId;
    type Version = ();

    const GROWTH: Growth = Growth::AtEnd;
    const LOWER: Lower = Lower::Results;

    fn title(&self) -> &'static str {
        "Calls"
    }

    fn layout(&self) -> Layout {
        Layout::WideList
    }

    fn badge(&self, cx: &Context) -> Option<Badge> {
        Some(Badge {
            count: cx.analysis.call_count,
            role: Role::Dim,
            importance: 4,
        })
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        let session = cx.session();
        if !self.items.is_current(&session.calls.len(), selection) {
            let items = session.history().map(|call| Id(call.id)).collect();
            self.items.set(
                session.calls.len(),
                items,
                selection,
                Order::AsListed,
                |id| replay::title(&session.calls[id.0].request),
            );
        }
    }

    fn get(&self, index: usize) -> Option<Id> {
        self.items.get(index).copied()
    }

    fn row(&self, id: &Id, width: usize, cx: &Context) -> Row {
        let call = &cx.session().calls[id.0];
        let (role, sign) = mark(call, cx);
        let is_pinned = cx
            .source
            .live()
            .is_some_and(|live| live.edit_loop.is_pinned(call));
        let (flag_role, flag) = cx
            .analysis
            .review
            .by_call
            .get(&call.id)
            .map_or((Role::Plain, ""), |severity| findings::mark(*severity));
        let start = vec![
            (role, sign.to_owned()),
            (Role::Accent, if is_pinned { "●" } else { " " }.into()),
        ];
        let end = vec![
            (flag_role, flag.into()),
            (Role::Dim, format!(" {}", state(call))),
        ];
        spread(
            start,
            (Role::Plain, &replay::title(&call.request)),
            end,
            width,
        )
    }

    fn detail(&self, id: &Id, cx: &Context) -> Detail<CallId, ()> {
        let call = &cx.session().calls[id.0];
        Detail {
            title: call.request.subject().to_owned(),
            aside: clock::local(call.started, "%H:%M:%S"),
            subject: id.0,
            version: (),
            bytes: 0,
        }
    }

    fn write(&self, id: &Id, _: Style, cx: &Context) -> Write {
        let request = cx.session().calls[id.0].request.clone();
        Box::new(move |doc| {
            doc.json(
                &request
                    .params
                    .get("arguments")
                    .unwrap_or(&request.params)
                    .to_string(),
            );
        })
    }

    fn why_empty(&self, cx: &Context) -> String {
        format!(
            "No calls yet. Pick a tool in tab {}, and press {}.",
            cx.keymap.key(Action::ShowTab(0)),
            cx.keymap.key(Action::Open)
        )
    }

    fn aside(&self, cx: &Context) -> String {
        match cx.analysis.results_total {
            0 => String::new(),
            total => format!("{} in all", text::tokens(total)),
        }
    }

    fn call_of(&self, id: &Id, cx: &Context) -> Option<Arc<Call>> {
        cx.session().calls.get(id.0).cloned()
    }

    fn offer(&self, id: Option<&Id>, cx: &Context, offers: &mut Offers) {
        if cx.session().connection().is_some() {
            offers.add(&[Action::Copy]);
        }
        let Some(call) = id.and_then(|id| self.call_of(id, cx)) else {
            return;
        };
        offer_edit(&call, offers);
        if cx.source.playback().is_some() {
            offers.add(&[Action::SeekHere]);
        }
        if call.request.list() == Some(ListKind::Resources) && cx.can_subscribe() {
            offers.add(&[Action::Subscribe]);
        }
    }

    fn perform(&mut self, action: Action, id: Option<&Id>, cx: &Context) -> Option<Effects> {
        let call = self.call_of(id?, cx)?;
        match action {
            Action::Subscribe => Some(vec![Effect::ToggleSubscription(
                call.request.subject().to_owned(),
            )]),
            Action::SeekHere => {
                let moment = call.ended.unwrap_or(call.started);
                Some(vec![Effect::Seek(
                    cx.source
                        .log()?
                        .rows()
                        .partition_point(|row| row.at <= moment),
                )])
            }
            _ => None,
        }
    }

    fn has(&self, location: &Location, _: &Context) -> bool {
        matches!(location, Location::Call(_) | Location::LatestCall)
    }

    fn position(&self, location: &Location) -> Option<usize> {
        match location {
            Location::Call(id) => Id(*id).position_in(&self.items),
            _ => self.items.len().checked_sub(1),
        }
    }
}
