//! The Calls tab: every call of the session, newest last.

use std::collections::BTreeSet;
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
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::picker::Picker;
use crate::tui::overlays::{calls, save};
use crate::tui::panes::call_actions::offer_edit;
use crate::tui::panes::list::spread;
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
    /// Made anew when the number of calls changes, and under a filter also when one ends.
    items: Filtered<Id, (usize, u64)>,
    marked: BTreeSet<CallId>,
}

impl Calls {
    /// The marked calls, or else the selected one.
    fn chosen(&self, selected: &Arc<Call>, cx: &Context) -> Vec<Arc<Call>> {
        let marked: Vec<_> = self
            .marked
            .iter()
            .filter_map(|id| cx.session().calls.get(*id).cloned())
            .collect();
        if marked.is_empty() {
            vec![selected.clone()]
        } else {
            marked
        }
    }

    fn compare(&self, selected: &Arc<Call>, cx: &Context) -> Effect {
        let mut pair = self.chosen(selected, cx);
        if pair.len() == 1 && pair[0].id != selected.id {
            pair.push(selected.clone());
        } else if pair.len() == 1 {
            let earlier = cx.session().calls[..selected.id]
                .iter()
                .rfind(|call| call.request.subject() == selected.request.subject());
            pair.extend(earlier.cloned());
        }
        pair.sort_by_key(|call| call.id);
        match pair.as_slice() {
            [old, new] if old.answer().is_some() && new.answer().is_some() => {
                Effect::open(calls::compare(old.clone(), new.clone()))
            }
            _ => Effect::tell(format!(
                "Mark two answered calls with {}, and then compare them.",
                cx.keymap.key(Action::Mark)
            )),
        }
    }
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
        let key = (
            session.calls.len(),
            if selection.filter.is_empty() {
                0
            } else {
                session.version
            },
        );
        if !self.items.is_current(&key, selection) {
            let words = |id: &Id| {
                let call = &session.calls[id.0];
                let outcome = call.outcome().map_or("running", Outcome::name);
                format!(
                    "{} {outcome} {}",
                    replay::title(&call.request),
                    if call.has_failed() {
                        "error failed"
                    } else {
                        ""
                    }
                )
            };
            let items = session.history().map(|call| Id(call.id)).collect();
            self.items.set_with_words(
                key,
                items,
                selection,
                Order::AsListed,
                |_| String::new(),
                words,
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
            (
                Role::Accent,
                if self.marked.contains(&call.id) {
                    "◆"
                } else if is_pinned {
                    "●"
                } else {
                    " "
                }
                .into(),
            ),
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
        for action in [Action::Compare, Action::Replay] {
            offers.add_with(action, Hint::shown_if(!self.marked.is_empty()));
        }
        if !self.marked.is_empty() {
            offers.add(&[Action::SaveMarked]);
        }
        if cx.source.playback().is_some() {
            offers.add(&[Action::SeekHere]);
        }
        if call.request.list() == Some(ListKind::Resources) && cx.can_subscribe() {
            offers.add(&[Action::Subscribe]);
        }
    }

    fn offer_in_list(&self, id: Option<&Id>, offers: &mut Offers) {
        if id.is_some() {
            offers.add(&[Action::Mark]);
        }
    }

    fn foot(&self, _: &Context) -> Option<String> {
        (!self.marked.is_empty()).then(|| format!("{} marked", self.marked.len()))
    }

    fn perform(&mut self, action: Action, id: Option<&Id>, cx: &Context) -> Option<Effects> {
        let call = self.call_of(id?, cx)?;
        match action {
            Action::Mark => {
                if !self.marked.remove(&call.id) {
                    self.marked.insert(call.id);
                }
                Some(Vec::new())
            }
            Action::Compare => Some(vec![self.compare(&call, cx)]),
            Action::Report => Some(calls::report(&self.chosen(&call, cx), cx)),
            Action::SaveMarked => Some(vec![Effect::open(save::recording(
                Some(self.marked.clone()),
                cx,
            ))]),
            Action::Replay if cx.source.is_live() => {
                Some(vec![calls::replay(self.chosen(&call, cx), cx)])
            }
            Action::Replay => Some(vec![Effect::open(Picker::open(
                Some(Location::Replay(self.chosen(&call, cx))),
                cx,
            ))]),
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
