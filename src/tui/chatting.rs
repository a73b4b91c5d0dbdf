//! The dashboard's conversation with a model, and the sampling requests that the user has handed to it.

use anyhow::{Result, ensure};

use crate::app::chat::offer::Offer;
use crate::app::chat::sampling::Sampling;
use crate::app::chat::{Chat, End, ModelCall};
use crate::app::live::server::LiveServer;
use crate::app::setup::Setup;
use crate::event::Failure;
use crate::session::Question;
use crate::session::safety::Safety;

pub(super) enum ModelEffect {
    /// Begins a conversation.
    Ask(String),
    Reply(String),
    /// Sends the call that the user was asked about.
    SendCall,
    Stop,
    Sample(Box<Question>),
}

/// What the user has to be told or asked.
pub(super) enum Concern {
    Failed(Failure),
    MayWrite(ModelCall),
}

#[derive(Default)]
pub(super) struct Chatting {
    pub chat: Option<Chat>,
    /// How many conversations there have been.
    pub number: usize,
    sampling: Vec<Sampling>,
    /// The user is being asked about a call that may write.
    is_asking: bool,
}

impl Chatting {
    pub(super) fn is_busy(&self) -> bool {
        !self.sampling.is_empty() || self.chat.as_ref().is_some_and(|chat| chat.end().is_none())
    }

    /// A new conversation gets the definitions as they are now.
    fn begin(&mut self, words: &str, live: &mut LiveServer, setup: &Setup) -> Result<()> {
        ensure!(
            live.client().has_listed(),
            "the server has not listed its tools yet"
        );
        let mut chat = Chat::new(
            setup.provider()?,
            setup.pricing,
            Offer::of(
                &crate::app::view::model_view(live.client().session(), Some(&live.server)),
                setup.pricing,
            )
            .into(),
            0,
        );
        chat.say(words, live);
        if let Some(mut old) = self.chat.replace(chat) {
            old.stop(live);
        }
        self.number += 1;
        Ok(())
    }

    pub(super) fn apply(
        &mut self,
        effect: ModelEffect,
        live: &mut LiveServer,
        setup: &Setup,
    ) -> Result<()> {
        match (effect, &mut self.chat) {
            (ModelEffect::Reply(words), Some(chat)) if chat.end() == Some(&End::Finished) => {
                chat.say(&words, live);
            }
            (ModelEffect::Ask(words) | ModelEffect::Reply(words), _) => {
                self.begin(&words, live, setup)?;
            }
            (ModelEffect::SendCall, Some(chat)) => {
                self.is_asking = false;
                chat.send(live);
            }
            (ModelEffect::Stop, Some(chat)) => chat.stop(live),
            (ModelEffect::SendCall | ModelEffect::Stop, None) => {}
            (ModelEffect::Sample(question), _) => self.sampling.push(
                Sampling::start(&setup.provider()?, &question, live).map_err(anyhow::Error::msg)?,
            ),
        }
        Ok(())
    }

    /// A question about a call waits until no overlay is open. Closing it without a yes declines the call.
    pub(super) fn advance(&mut self, live: &mut LiveServer, has_overlay: bool) -> Vec<Concern> {
        let mut concerns = Vec::new();
        self.sampling
            .retain(|sampling| match sampling.advance(live) {
                Some(outcome) => {
                    concerns.extend(outcome.err().map(Concern::Failed));
                    false
                }
                None => live.client().unanswered(sampling.question).is_some(),
            });
        let Some(chat) = &mut self.chat else {
            return concerns;
        };
        if !has_overlay && std::mem::take(&mut self.is_asking) {
            chat.refuse("The user declined this call.");
        }
        chat.advance(live);
        match chat.undecided() {
            Some(call) if Safety::of(live.client().session()).allows_tool(&call.tool) => {
                chat.send(live);
            }
            Some(call) if !has_overlay => {
                concerns.push(Concern::MayWrite(call.clone()));
                self.is_asking = true;
            }
            _ => {}
        }
        concerns
    }
}
