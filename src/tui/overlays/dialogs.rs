//! The small menus, prompts and pages that one action opens.

use super::menu::{Choice, Menu};
use super::page::Page;
use super::prompt::Prompt;
use crate::app::engine::Writes;
use crate::app::work::probe::Plan;
use crate::cost::window_size;
use crate::protocol::LOG_LEVELS;
use crate::render::{Doc, Role, Theme, definition, text};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Location};
use crate::tui::keymap::Keymap;
use crate::tui::offers::Offers;
use crate::tui::widgets::text_field::TextField;

pub(crate) fn window() -> Prompt {
    Prompt::new(
        "Context window",
        Doc::of(Role::Dim, "In tokens, such as 200k or 1m."),
        TextField::new(""),
        |text, _| {
            vec![
                window_size(&text)
                    .map_or_else(Effect::complain, |size| Effect::SetWindow(size.into())),
            ]
        },
    )
}

pub(crate) fn caller(cx: &Context) -> Menu {
    let names: Vec<Option<String>> = cx
        .setup
        .callers
        .keys()
        .cloned()
        .map(Some)
        .chain([None])
        .collect();
    let choices = names
        .iter()
        .map(|name| Choice::plain(name.as_deref().unwrap_or("as [server] says")))
        .collect();
    Menu::new("Call as", choices, move |index, _| {
        vec![Effect::SetCaller(names[index].clone())]
    })
}

pub(crate) fn timeout() -> Prompt {
    let about = Doc::of(
        Role::Dim,
        "Seconds of silence after which a call is given up. 0 waits for ever, as at a breakpoint.",
    );
    Prompt::new("Timeout", about, TextField::new(""), |text, _| {
        vec![crate::client::timeout(&text).map_or_else(Effect::complain, Effect::SetTimeout)]
    })
}

pub(crate) fn probe(cx: &Context) -> anyhow::Result<Menu> {
    let server = anyhow::Context::context(cx.source.live(), "there is no running server")?
        .engine
        .server
        .clone();
    let plan = Plan::new(server, &cx.setup, None)?;
    let tools = &cx
        .session()
        .listing(crate::protocol::ListKind::Tools)
        .entries;
    let (readers, commands) = (
        tools.iter().filter(|tool| tool.is_read_only()).count(),
        Vec::from_iter(plan.commands()).join("; "),
    );
    let mut ways = vec![(
        Choice::new(
            "Read-only tools",
            text::plural(readers, "tool"),
            "Each is called many times, and the server is restarted.",
        ),
        Writes::none(),
        false,
    )];
    if !commands.is_empty() {
        ways.push((
            Choice::new(
                "Read-only tools, with the tests' setup",
                "",
                format!("This runs: {commands}"),
            ),
            Writes::none(),
            true,
        ));
    }
    if readers < tools.len() {
        let runs = if commands.is_empty() {
            String::new()
        } else {
            format!(" This runs: {commands}")
        };
        ways.push((
            Choice::new(
                "All tools",
                text::plural(tools.len(), "tool"),
                format!("They may write and delete, so use test data.{runs}"),
            ),
            Writes::All,
            true,
        ));
    }
    let (choices, ways): (Vec<_>, Vec<_>) = ways
        .into_iter()
        .map(|(choice, writes, runs_commands)| (choice, (writes, runs_commands)))
        .unzip();
    Ok(Menu::new("Probe the server", choices, move |index, _| {
        let mut plan = Box::new(plan.clone());
        (plan.writes, plan.runs_commands) = ways[index].clone();
        vec![Effect::Show(Location::Findings), Effect::Probe(plan)]
    }))
}

pub(crate) fn log_level() -> Menu {
    let choices = LOG_LEVELS.map(Choice::plain).into();
    Menu::new("Log messages from this level up", choices, |index, _| {
        vec![Effect::SetLogLevel(LOG_LEVELS[index])]
    })
}

pub(crate) fn theme() -> Menu {
    let names = Theme::names();
    Menu::new(
        "Theme",
        names.iter().map(Choice::plain).collect(),
        move |index, _| {
            vec![
                Theme::named(&names[index])
                    .map_or_else(Effect::complain, |theme| Effect::SetTheme(theme.into())),
            ]
        },
    )
}

pub(crate) fn server(cx: &Context) -> Option<Page> {
    let session = cx.session();
    let connection = session.server().or(session.connection())?;
    Some(Page::new(
        "Server",
        definition::server(session, connection, cx.source.first_connection()),
    ))
}

pub(crate) fn login(address: &str) -> Prompt {
    let mut doc = Doc::of(
        Role::Plain,
        "Enter opens this address in your browser, and copies it:",
    );
    doc.line(Role::Link, address).gap().line(
        Role::Plain,
        "On another machine, paste here the address that the login ends on.",
    );
    let address = address.to_owned();
    Prompt::new(
        "The server needs a login",
        doc,
        TextField::new(""),
        move |pasted, _| {
            if pasted.trim().is_empty() {
                vec![
                    Effect::open(login(&address)),
                    Effect::Copy(address.clone()),
                    Effect::Browse(address.clone()),
                ]
            } else {
                vec![Effect::FinishLogin(pasted)]
            }
        },
    )
}

pub(crate) fn palette(keymap: &Keymap, offers: &Offers) -> Menu {
    let usable = keymap.bindings().filter(|it| {
        offers.has(it.action) && !matches!(it.action, Action::Palette | Action::ForceQuit)
    });
    let (actions, choices): (Vec<Action>, Vec<Choice>) = usable
        .map(|it| {
            (
                it.action,
                Choice::new(
                    it.name.replace('-', " "),
                    keymap.keys(it.action).join(" "),
                    it.help.clone(),
                ),
            )
        })
        .unzip();
    Menu::new("Commands", choices, move |index, _| {
        vec![Effect::Perform(actions[index])]
    })
}

/// It starts with `own`, the actions of the pane that has the focus.
pub(crate) fn help(keymap: &Keymap, own: &Offers, offers: &Offers) -> Page {
    let here = (
        "Here",
        keymap
            .bindings()
            .filter(|it| own.has(it.action))
            .cloned()
            .collect(),
    );
    let mut doc = Doc::default();
    for (title, bindings) in std::iter::once(&here).chain(&keymap.topics) {
        doc.heading(title);
        for binding in bindings {
            let keys = keymap.keys(binding.action);
            let keys = if keys.is_empty() {
                format!(": {}", binding.name)
            } else {
                keys.join(" ")
            };
            let role = if offers.has(binding.action) {
                Role::Plain
            } else {
                Role::Dim
            };
            doc.put(Role::Key, text::fit(&keys, 18))
                .hang()
                .line(role, &binding.help);
        }
    }
    Page::new("Keys", doc)
}
