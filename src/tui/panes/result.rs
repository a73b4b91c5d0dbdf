//! A call's answer and what can be done with the call, or the state of a connection that is not up.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::answer_text;
use super::text::TextPane;
use crate::app::command_line::command_line;
use crate::app::locate::server::ServerSpec;
use crate::cost::Pricing;
use crate::protocol::ListKind;
use crate::protocol::task::TaskStatus;
use crate::render::rows::Row;
use crate::render::{Doc, Role, replay, result, text};
use crate::session::safety::Safety;
use crate::session::{Call, CallId};
use crate::tui::actions::Action;
use crate::tui::context::{Context, View};
use crate::tui::effect::{Effect, Effects, Location, TerminalRequest};
use crate::tui::keymap::Letters;
use crate::tui::offers::Offers;
use crate::tui::overlays::confirm::Confirm;
use crate::tui::overlays::picker::Picker;
use crate::tui::overlays::save;
use crate::tui::widgets::paint::{Border, Focus, spinner, width_of};
use crate::tui::widgets::picture::{Images, Picture};

pub(crate) enum Shown {
    Call(Arc<Call>),
    /// The latest connection, which has failed or is not up yet.
    Connection,
}

#[derive(PartialEq)]
enum Subject {
    Call(CallId, View),
    Connection(usize),
}

#[derive(Clone, PartialEq)]
enum Version {
    Call {
        changes: u64,
        tokens: Option<usize>,
        findings: usize,
        pricing: Pricing,
    },
    Connection {
        stderr_lines: usize,
        is_closed: bool,
        letters: Letters,
        awaited: Option<&'static str>,
    },
}

#[derive(Default)]
pub(crate) struct ResultPane {
    text: TextPane<Subject, Version>,
    pub picture: Picture,
}

/// The actions on the selected call.
pub(crate) fn offer(call: &Call, cx: &Context, offers: &mut Offers) {
    offers.add(&[Action::CopyCommand]);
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
        Action::CopyCommand => copy_command(call, cx),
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

fn copy_command(call: &Call, cx: &Context) -> Effects {
    let server = cx.source.live().map(|live| &live.engine.server);
    let spec = server.map_or_else(
        || ServerSpec::of_peer(&cx.session().connections[call.connection].peer),
        |server| server.spec.clone(),
    );
    let target = server
        .filter(|server| server.source.is_some())
        .map(crate::app::locate::server::Server::identity);
    let line = command_line(
        call,
        &spec,
        target,
        &cx.setup.shaping_flags,
        &cx.setup.secrets,
    );
    vec![
        Effect::Copy(line.clone()),
        Effect::tell(format!("Copied: {line}")),
    ]
}

impl ResultPane {
    pub(crate) fn pager(&self) -> &crate::tui::widgets::pager::Pager {
        &self.text.pager
    }

    pub(crate) fn pager_mut(&mut self) -> &mut crate::tui::widgets::pager::Pager {
        &mut self.text.pager
    }

    pub(crate) fn update(
        &mut self,
        shown: Option<&Shown>,
        letters: Letters,
        cx: &Context,
    ) -> Effects {
        self.picture.wanted = None;
        match (shown, cx.session().connection()) {
            (Some(Shown::Call(call)), _) => self.show_call(call, cx),
            (Some(Shown::Connection), Some(connection)) => {
                let version = Version::Connection {
                    stderr_lines: connection.stderr.count,
                    is_closed: connection.closed.is_some(),
                    letters,
                    awaited: cx.source.client().and_then(crate::client::Client::awaited),
                };
                let subject = Subject::Connection(cx.session().connections.len());
                self.text.show(subject, version, 0, || {
                    answer_text::of_connection(connection, letters, cx)
                });
            }
            _ => {}
        }
        let must_ask = self.picture.wanted.is_some() && matches!(cx.images, Images::NotAsked);
        must_ask
            .then_some(Effect::Terminal(TerminalRequest::AskAboutImages))
            .into_iter()
            .collect()
    }

    fn show_call(&mut self, call: &Arc<Call>, cx: &Context) {
        let facts = cx.analysis.facts.get(&call.id);
        let version = Version::Call {
            changes: call.changes,
            tokens: facts.map(|facts| facts.cost.tokens),
            findings: answer_text::findings_on(call, cx).count(),
            pricing: cx.setup.pricing,
        };
        let calls = [Some(call), answer_text::compared_with(call, cx)];
        let bytes = calls
            .into_iter()
            .filter_map(|call| call?.answer())
            .map(|answer| answer.text().len())
            .sum();
        self.text
            .show(Subject::Call(call.id, cx.view), version, bytes, || {
                answer_text::of_call(call.clone(), cx)
            });
        if cx.view == View::Result
            && call.answer().is_some()
            && facts.is_some_and(|facts| facts.has_image)
        {
            self.picture.wanted = Some(call.clone());
        }
    }

    pub(crate) fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        shown: &Shown,
        focus: Focus,
        cx: &Context,
    ) {
        let (title, mut aside) = match shown {
            Shown::Call(call) => (call_title(call, cx), views(call, cx)),
            Shown::Connection
                if cx
                    .session()
                    .connection()
                    .is_some_and(|connection| connection.closed.is_some()) =>
            {
                (vec![(Role::Bad, "✗ not connected".into())], Row::new())
            }
            Shown::Connection => (
                vec![(
                    Role::Warn,
                    format!("{} connecting", spinner(cx.source.now())),
                )],
                Row::new(),
            ),
        };
        if width_of(&title) + width_of(&aside) + 7 > area.width.into() {
            aside.retain(|(role, _)| *role == Role::Accent);
        }
        let inner = Border {
            title,
            aside,
            foot: Row::new(),
            focus,
        }
        .draw(buffer, area, &cx.theme);
        let pager = &mut self.text.pager;
        let can_show_images = cx.theme.has_colour || matches!(cx.images, Images::Protocol(_));
        let text = if can_show_images {
            self.picture
                .make_room(inner, pager.rows_up_to(inner.width, inner.height))
        } else {
            inner
        };
        pager.draw(buffer, text, &cx.theme, focus);
        Border::corner(buffer, area, &cx.theme, pager.position());
    }
}

fn call_title(call: &Call, cx: &Context) -> Row {
    let took = (
        Role::Dim,
        format!("  {}", text::duration(call.took(cx.source.now()))),
    );
    let Some(outcome) = call.outcome() else {
        let state = call.task.as_ref().map_or("running".into(), |task| {
            format!("task {}", task.state.status)
        });
        return vec![
            (
                Role::Accent,
                format!("{} {state}", spinner(cx.source.now())),
            ),
            took,
        ];
    };
    let facts = cx
        .analysis
        .facts
        .get(&call.id)
        .filter(|_| call.answer().is_some());
    let mut title = vec![(result::role_of(outcome), outcome.label().to_owned())];
    if call
        .task
        .as_ref()
        .is_some_and(|task| task.state.status == TaskStatus::Expired)
    {
        title.push((Role::Bad, ", the task expired".into()));
    } else if facts.is_some_and(|facts| facts.is_off_schema) {
        title.push((Role::Bad, ", ✗ off its schema".into()));
    }
    if cx
        .source
        .live()
        .is_some_and(|live| live.awaited_save.is_some())
    {
        title.push((Role::Warn, ", before the save".into()));
    } else if cx.source.is_live() && call.connection + 1 < cx.session().connections.len() {
        title.push((Role::Warn, ", before the restart".into()));
    }
    title.push(took);
    title.extend(facts.map(|facts| (Role::Plain, format!("  {}", result::price(&facts.cost)))));
    title
}

fn views(call: &Call, cx: &Context) -> Row {
    let label = |(view, name): (View, &str)| {
        if view == cx.view {
            (Role::Accent, format!("[{name}]"))
        } else {
            (Role::Dim, format!(" {name} "))
        }
    };
    let views = [
        (View::Result, "result"),
        (View::Model, "model"),
        (View::Raw, "raw"),
    ];
    if call.answer().is_some() {
        views.map(label).into()
    } else {
        Row::new()
    }
}
