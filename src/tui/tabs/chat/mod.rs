//! The Chat tab: a request, the model's words, and each of its calls with the result.

mod state;

use std::sync::Arc;

use self::state::Chatting;

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab};
use crate::app::work::chat::{CallState, End, Item, spent};
use crate::render::rows::Row;
use crate::render::text::{count, inline, plural};
use crate::render::{Doc, Role, chat, result};
use crate::session::Call;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Message};
use crate::tui::offers::Offers;
use crate::tui::overlays::keep;
use crate::tui::overlays::prompt::Prompt;
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Growth, Selection};
use crate::tui::widgets::text_field::TextField;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Conversation::default())
}

#[derive(Default)]
struct Conversation {
    chat: Chatting,
    /// How many items the list has been told of.
    length: usize,
}

impl Conversation {
    fn item(&self, index: usize) -> Option<&Item> {
        self.chat.items.get(index)
    }

    fn first_request(&self) -> Option<&String> {
        if let Item::Request(words) = self.item(0)? {
            Some(words)
        } else {
            None
        }
    }
}

fn prompt(title: &str, effect: fn(String) -> Message, cx: &Context) -> Effects {
    let model = cx
        .setup
        .llm
        .as_ref()
        .map(|choice| choice.name.as_str())
        .unwrap_or_default();
    let about = Doc::of(
        Role::Dim,
        format!("{model} gets your words, the server's tools, and their results."),
    );
    vec![Effect::open(Prompt::new(
        title,
        about,
        TextField::new(""),
        move |words, _| {
            if words.trim().is_empty() {
                Vec::new()
            } else {
                vec![Effect::Post(effect(words))]
            }
        },
    ))]
}

impl Items for Conversation {
    type Item = usize;
    type Subject = (usize, usize);
    type Version = u64;

    const GROWTH: Growth = Growth::AtEnd;
    const LOWER: Lower = Lower::Results;

    fn title(&self) -> &'static str {
        "Chat"
    }

    fn layout(&self) -> Layout {
        Layout::WideList
    }

    fn badge(&self, _: &Context) -> Option<Badge> {
        None
    }

    fn react(&mut self, cx: &Context) -> Effects {
        self.chat.react(cx)
    }

    fn receive(&mut self, message: &Message, cx: &Context) -> Effects {
        let done = match message {
            Message::Ask(words) => self.chat.begin(words, cx),
            Message::Reply(words) => self.chat.reply(words, cx),
            Message::Sample(question) => self.chat.sample(question, cx),
            Message::SendModelCall => {
                self.chat.agree();
                Ok(())
            }
            _ => Ok(()),
        };
        done.err().map(Effect::complain).into_iter().collect()
    }

    fn is_working(&self) -> bool {
        self.chat.is_working()
    }

    fn refresh(&mut self, selection: &mut Selection, _: &Context) {
        self.length = self.chat.items.len();
        selection.resize(self.length, selection.index());
    }

    fn get(&self, index: usize) -> Option<usize> {
        (index < self.length).then_some(index)
    }

    fn row(&self, index: &usize, width: usize, _: &Context) -> Row {
        let (sign, role, words, note) = match self.item(*index) {
            Some(Item::Request(words)) => (
                "› ",
                Role::Strong,
                words.clone(),
                (Role::Dim, String::new()),
            ),
            Some(Item::Turn { words, usage, .. }) => (
                "  ",
                Role::Plain,
                words.trim().to_owned(),
                (
                    Role::Dim,
                    usage
                        .map(|it| format!(" {} in", count(it.input)))
                        .unwrap_or_default(),
                ),
            ),
            Some(Item::Call(call)) => {
                let note = match &call.state {
                    CallState::Answered(outcome) => {
                        (result::role_of(outcome), format!(" {}", outcome.label()))
                    }
                    CallState::Running => (Role::Dim, " …".into()),
                    CallState::Undecided | CallState::Refused(_) => {
                        (Role::Warn, " not sent".into())
                    }
                };
                (
                    "→ ",
                    Role::Key,
                    format!("{} {}", call.tool, call.arguments),
                    note,
                )
            }
            None => return Row::new(),
        };
        spread(
            vec![(Role::Accent, sign.into())],
            (role, &inline(if words.is_empty() { "…" } else { &words })),
            vec![note],
            width,
        )
    }

    fn detail(&self, index: &usize, cx: &Context) -> Detail<(usize, usize), u64> {
        let title = match self.item(*index) {
            Some(Item::Call(call)) => call.tool.as_str(),
            Some(Item::Turn { .. }) => cx.setup.llm.as_ref().map_or("", |choice| &choice.name),
            _ => "Request",
        };

        Detail {
            title: title.into(),
            aside: String::new(),
            subject: (self.chat.number, *index),
            version: self.chat.changes,
            bytes: 0,
        }
    }

    fn write(&self, index: &usize, _: Style, cx: &Context) -> Write {
        let end = self
            .chat
            .end
            .as_ref()
            .filter(|end| index + 1 == self.chat.items.len() && **end != End::Finished);
        let (shown, ending) = (
            self.item(*index).cloned(),
            end.map(chat::ending)
                .map(|(role, words)| (role, cx.setup.secrets.text(&words).into_owned())),
        );
        Box::new(move |doc| {
            match shown {
                Some(Item::Call(call)) if call.sent.is_some() => chat::call(doc, &call),
                other => chat::items(doc, other.as_slice()),
            }
            if let Some((role, words)) = ending {
                doc.gap().line(role, words);
            }
        })
    }

    fn aside(&self, _: &Context) -> String {
        let (turns, usage) = spent(&self.chat.items);
        match &self.chat.end {
            _ if self.chat.number == 0 => String::new(),
            None => "working".into(),
            Some(End::Failed(_)) => "failed".into(),
            Some(_) => format!(
                "{}, {} tokens",
                plural(turns, "turn"),
                count(usage.input + usage.output)
            ),
        }
    }

    fn why_empty(&self, cx: &Context) -> String {
        match &cx.setup.llm {
            None => chat::NO_MODEL.into(),
            Some(_) if !cx.source.is_live() => "A chat needs a running server.".into(),
            Some(choice) => format!(
                "Press {}, and type a request for {}.",
                cx.keymap.key(Action::Ask),
                choice.name
            ),
        }
    }

    fn call_of(&self, index: &usize, cx: &Context) -> Option<Arc<Call>> {
        let Item::Call(call) = self.item(*index)? else {
            return None;
        };
        cx.session().calls.get(call.sent?).cloned()
    }

    fn offer(&self, _: Option<&usize>, cx: &Context, offers: &mut Offers) {
        if cx.setup.llm.is_none() || !cx.source.is_live() {
            return;
        }
        match self.chat.end {
            _ if self.chat.number == 0 => offers.add(&[Action::Ask]),
            None => offers.add(&[Action::Stop, Action::AskAgain]),
            Some(_) => {
                offers.add(&[Action::Ask, Action::NewChat, Action::AskAgain, Action::Keep]);
            }
        }
    }

    fn perform(&mut self, action: Action, _: Option<&usize>, cx: &Context) -> Option<Effects> {
        Some(match action {
            Action::Ask if self.chat.end == Some(End::Finished) => {
                prompt("Go on with the conversation", Message::Reply, cx)
            }
            Action::Ask | Action::NewChat => prompt("Ask the model", Message::Ask, cx),
            Action::AskAgain => vec![Effect::Post(Message::Ask(self.first_request()?.clone()))],
            Action::Stop => {
                self.chat.stop();
                Effects::new()
            }
            Action::Keep => keep::conversation(self.first_request()?, &self.chat.items),
            _ => return None,
        })
    }
}
