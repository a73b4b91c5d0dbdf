//! What can be done with the selected call, wherever its result shows.

use std::sync::Arc;

use crate::protocol::ListKind;
use crate::render::{Doc, Role, replay};
use crate::session::Call;
use crate::session::safety::Safety;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Location};
use crate::tui::offers::{Hint, Offers};
use crate::tui::overlays::confirm::Confirm;
use crate::tui::overlays::picker::Picker;
use crate::tui::overlays::{calls, save};

/// The actions on the selected call.
pub(crate) fn offer(call: &Call, cx: &Context, offers: &mut Offers) {
    offers.add(&[Action::CopyCommand]);
    offers.add_with(Action::Report, Hint::shown_if(call.has_failed()));
    if call.answer().is_some() {
        offers.add(&[Action::View, Action::SaveResult]);
    }
    let Some(live) = cx.source.live() else {
        return offer_edit(call, offers);
    };
    offers.add(&[Action::Repeat]);
    if cx.setup.tests_folder.is_some() && crate::suite::write::can_be_a_step(call) {
        offers.add(&[Action::Keep]);
    }
    if call.outcome().is_none() {
        offers.add(&[Action::Cancel]);
    }
    if live.watcher.is_some() {
        offers.add(&[Action::Pin]);
    }
    if cx
        .analysis
        .facts
        .get(&call.id)
        .is_some_and(|facts| facts.next_page.is_some())
    {
        offers.add(&[Action::NextPage]);
    }
}

pub(crate) fn offer_edit(call: &Call, offers: &mut Offers) {
    if matches!(
        call.request.list(),
        Some(ListKind::Tools | ListKind::Prompts)
    ) {
        offers.add(&[Action::Edit]);
    }
}

pub(crate) fn perform(action: Action, call: &Arc<Call>, cx: &Context) -> Option<Effects> {
    Some(match action {
        Action::Cancel if call.outcome().is_none() => vec![Effect::Cancel(call.id)],
        Action::Repeat => vec![Effect::Send((*call.request).clone())],
        Action::NextPage => vec![Effect::Send(
            cx.analysis.facts.get(&call.id)?.next_page.clone()?,
        )],
        Action::Edit if cx.source.is_live() => {
            vec![Effect::Show(Location::form_for(&call.request)?)]
        }
        Action::Edit => {
            let mut request = (*call.request).clone();
            cx.setup.secrets.restore(&mut request.params);
            vec![Effect::open(Picker::open(Location::form_for(&request), cx))]
        }
        Action::Keep => crate::tui::overlays::keep::calls(vec![call.id], cx),
        Action::Pin => pin(call, cx),
        Action::CopyCommand => {
            let line = calls::command(call, cx);
            vec![
                Effect::Copy(line.clone()),
                Effect::tell(format!("Copied: {line}")),
            ]
        }
        Action::Report => calls::report(std::slice::from_ref(call), cx),
        Action::SaveResult => vec![Effect::open(save::result(call.answer()?))],
        _ => return None,
    })
}

fn pin(call: &Arc<Call>, cx: &Context) -> Effects {
    if cx
        .source
        .live()
        .is_some_and(|live| live.edit_loop.is_pinned(call))
    {
        return vec![Effect::Unpin(call.clone()), Effect::tell("Unpinned.")];
    }
    let pin = vec![
        Effect::Pin(call.clone()),
        Effect::tell("Pinned: each save runs it again."),
    ];
    if Safety::of(cx.session()).allows(&call.request) {
        return pin;
    }
    let shown = Doc::of(Role::Plain, replay::title(&call.request));
    vec![Effect::open(Confirm::new(
        "This call may write. Run it on every save?",
        shown,
        pin,
    ))]
}
