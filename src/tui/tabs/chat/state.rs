//! The Chat tab's conversation with a model, and the sampling requests that the user has handed to it.

use anyhow::Result;
use tokio::sync::oneshot;

use crate::app::engine::Handle;
use crate::app::work::chat::sampling::Sampling;
use crate::app::work::chat::{Chat, Decision, End, Item, Model, ModelCall, Overseer};
use crate::event::Failure;
use crate::render::{Doc, Role, chat};
use crate::session::Question;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Message};
use crate::tui::overlays::confirm::Confirm;
use crate::tui::work::{Events, Work, take_events};

enum ChatEvent {
    /// The item at this place is new or has changed.
    Item(usize, Item),
    /// The call is sent if the sender is used, and declined if it is dropped.
    MayWrite(ModelCall, oneshot::Sender<()>),
    Ended(End, Box<Chat>),
}

impl Overseer for Events<ChatEvent> {
    fn see(&mut self, items: &[Item], index: usize) {
        self.send(ChatEvent::Item(index, items[index].clone()));
    }

    async fn decide(&mut self, _: &[Item], call: &ModelCall) -> Decision {
        if !call.is_held_back {
            return Decision::Send;
        }
        let (yes, answer) = oneshot::channel();
        self.send(ChatEvent::MayWrite(call.clone(), yes));
        answer.await.map_or(Decision::Decline, |()| Decision::Send)
    }
}

#[derive(Default)]
pub(super) struct Chatting {
    pub items: Vec<Item>,
    /// None while the model or the server is at work.
    pub end: Option<End>,
    /// How many conversations there have been.
    pub number: usize,
    /// Rises with every change.
    pub changes: u64,
    work: Option<Work<ChatEvent>>,
    /// A conversation that the model has finished, and that a reply goes on with.
    finished: Option<Box<Chat>>,
    /// A call that may write, until the user is asked about it, and the way to say yes.
    asking: Option<(Option<ModelCall>, oneshot::Sender<()>)>,
    sampling: Vec<Option<Work<Failure>>>,
}

impl Chatting {
    pub(super) fn is_working(&self) -> bool {
        self.work.is_some() || !self.sampling.is_empty()
    }

    fn say(&mut self, mut chat: Box<Chat>, words: &str, server: Handle) {
        let words = words.to_owned();
        (self.end, self.finished, self.asking) = (None, None, None);
        self.work = Some(Work::spawn(async move |mut events| {
            let end = chat.say(&words, &server, &mut events).await;
            events.send(ChatEvent::Ended(end, chat));
        }));
    }

    /// A new conversation gets the definitions as they are now.
    pub(super) fn begin(&mut self, words: &str, cx: &Context) -> Result<()> {
        let (server, model) = (
            cx.server_for_model()?,
            Model::new(&cx.setup, &cx.source.model_view())?,
        );
        self.items.clear();
        self.number += 1;
        self.say(Chat::new(model, 0).into(), words, server);
        Ok(())
    }

    pub(super) fn reply(&mut self, words: &str, cx: &Context) -> Result<()> {
        let server = cx.server_for_model()?;
        match self.finished.take() {
            Some(chat) => self.say(chat, words, server),
            None => self.begin(words, cx)?,
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) {
        (self.work, self.asking, self.end) = (None, None, Some(End::Stopped));
        self.changes += 1;
    }

    pub(super) fn agree(&mut self) {
        let _ = self.asking.take().map(|(_, yes)| yes.send(()));
    }

    pub(super) fn sample(&mut self, question: &Question, cx: &Context) -> Result<()> {
        let (sampling, server) = (
            Sampling::of(&cx.setup.provider()?, question).map_err(anyhow::Error::msg)?,
            cx.server_for_model()?,
        );
        self.sampling.push(Some(Work::spawn(async move |events| {
            sampling
                .run(&server)
                .await
                .unwrap_or_else(|failure| events.send(failure));
        })));
        Ok(())
    }

    /// A question about a call waits until no overlay is open. Closing it without a yes declines the call.
    pub(super) fn react(&mut self, cx: &Context) -> Effects {
        let mut effects: Effects = self
            .sampling
            .iter_mut()
            .flat_map(take_events)
            .map(Effect::complain)
            .collect();
        self.sampling.retain(Option::is_some);
        for event in take_events(&mut self.work) {
            self.changes += 1;
            match event {
                ChatEvent::Item(index, item) if index < self.items.len() => {
                    self.items[index] = item;
                }
                ChatEvent::Item(_, item) => self.items.push(item),
                ChatEvent::MayWrite(call, yes) => self.asking = Some((Some(call), yes)),
                ChatEvent::Ended(end, chat) => {
                    (self.finished, self.end) = ((end == End::Finished).then_some(chat), Some(end));
                }
            }
        }
        if !cx.has_overlay {
            match self.asking.as_mut().and_then(|(call, _)| call.take()) {
                Some(call) => {
                    let mut shown = Doc::of(
                        Role::Plain,
                        "The model wants to call a tool that may write.",
                    );
                    chat::call(&mut shown, &call);
                    effects.push(Effect::open(Confirm::new(
                        "Send this call?",
                        shown,
                        vec![Effect::Post(Message::SendModelCall)],
                    )));
                }
                None => self.asking = None,
            }
        }
        effects
    }
}
