//! A conversation between a model and the server. Whoever drives it decides which calls are sent.

pub(crate) mod offer;
mod pending;
pub(crate) mod sampling;

use std::sync::Arc;

use serde_json::Value;

use self::offer::Offer;
use self::pending::PendingTurn;
use super::live::server::LiveServer;
use crate::cost::Pricing;
use crate::event::{Cause, Failure, Origin};
use crate::llm::provider::Provider;
use crate::llm::{Conversation, Message, Turn, Usage};
use crate::protocol::Entry;
use crate::session::{CallId, Outcome};

pub(crate) const TURN_LIMIT: std::num::NonZeroUsize = std::num::NonZeroUsize::new(8).unwrap();

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Request(String),
    Turn {
        words: String,
        usage: Option<Usage>,
        estimate: usize,
    },
    Call(ModelCall),
}

#[derive(Clone, Debug)]
pub(crate) struct ModelCall {
    pub id: String,
    /// The server's name for it, or the model's if there is no such tool.
    pub tool: String,
    pub entry: Option<Arc<Entry>>,
    pub arguments: Value,
    pub sent: Option<CallId>,
    pub state: CallState,
}

#[derive(Clone, Debug)]
pub(crate) enum CallState {
    Undecided,
    Running,
    Answered(Outcome),
    /// It was not sent, and the model is told this instead.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum End {
    Finished,
    TurnLimit,
    Stopped,
    Failed(Failure),
}

enum Stage {
    Thinking(PendingTurn),
    /// The turn's calls start at this item.
    Calling(usize),
    Ended(End),
}

pub(crate) struct Chat {
    pub items: Vec<Item>,
    /// Rises with every change.
    pub changes: u64,
    pub turn_limit: usize,
    provider: Provider,
    pricing: Pricing,
    offer: Arc<Offer>,
    conversation: Conversation,
    stage: Stage,
    turns: usize,
    estimate: usize,
}

pub(crate) fn calls(items: &[Item]) -> impl Iterator<Item = &ModelCall> {
    items.iter().filter_map(|item| {
        if let Item::Call(call) = item {
            Some(call)
        } else {
            None
        }
    })
}

/// The turns, and the tokens that the provider reported for them.
pub(crate) fn spent(items: &[Item]) -> (usize, Usage) {
    let (mut turns, mut total) = (0, Usage::default());
    for item in items {
        if let Item::Turn { usage, .. } = item {
            turns += 1;
            total.input += usage.unwrap_or_default().input;
            total.output += usage.unwrap_or_default().output;
        }
    }
    (turns, total)
}

impl Chat {
    /// The tools are listed from the one at `rotation`.
    pub(crate) fn new(
        provider: Provider,
        pricing: Pricing,
        offer: Arc<Offer>,
        rotation: usize,
    ) -> Self {
        let mut tools = offer.tools.clone();
        tools.rotate_left(rotation.checked_rem(offer.tools.len()).unwrap_or(0));
        let conversation = Conversation {
            system: offer.instructions.clone(),
            tools,
            ..Conversation::default()
        };
        Self {
            items: Vec::new(),
            changes: 0,
            turn_limit: TURN_LIMIT.get(),
            provider,
            pricing,
            estimate: offer.tokens,
            offer,
            conversation,
            stage: Stage::Ended(End::Finished),
            turns: 0,
        }
    }

    pub(crate) fn say(&mut self, words: &str, live: &LiveServer) {
        self.items.push(Item::Request(words.to_owned()));
        self.conversation
            .messages
            .push(Message::User(words.to_owned()));
        self.estimate += self.pricing.family.count(words);
        self.turns = 0;
        self.start_turn(live);
    }

    pub(crate) fn end(&self) -> Option<&End> {
        if let Stage::Ended(end) = &self.stage {
            Some(end)
        } else {
            None
        }
    }

    /// The call that waits for `send`, `refuse` or `stop`. Calls go one at a time, in the model's order.
    pub(crate) fn undecided(&self) -> Option<&ModelCall> {
        self.current()
            .filter(|call| matches!(call.state, CallState::Undecided))
    }

    fn current(&self) -> Option<&ModelCall> {
        let Stage::Calling(first) = self.stage else {
            return None;
        };
        calls(&self.items[first..])
            .find(|call| matches!(call.state, CallState::Undecided | CallState::Running))
    }

    fn settle(&mut self, state: CallState, sent: Option<CallId>) {
        let Stage::Calling(first) = self.stage else {
            return;
        };
        self.changes += 1;
        for item in &mut self.items[first..] {
            if let Item::Call(call) = item
                && matches!(call.state, CallState::Undecided | CallState::Running)
            {
                (call.state, call.sent) = (state, sent);
                return;
            }
        }
    }

    pub(crate) fn send(&mut self, live: &mut LiveServer) {
        let Some(request) = self
            .undecided()
            .and_then(|call| Some(call.entry.as_ref()?.request(call.arguments.clone())))
        else {
            return;
        };
        match live.client_mut().call_as(Origin::Model, request) {
            Ok(call) => self.settle(CallState::Running, Some(call)),
            Err(why) => self.finish(End::Failed(Failure::new(Cause::Unusable, why.to_string()))),
        }
    }

    pub(crate) fn refuse(&mut self, why: &str) {
        if self.undecided().is_some() {
            self.settle(CallState::Refused(why.to_owned()), None);
        }
    }

    pub(crate) fn stop(&mut self, live: &mut LiveServer) {
        if let Some(call) = self.current().and_then(|call| call.sent) {
            live.client_mut().cancel(call);
        }
        if self.end().is_none() {
            self.finish(End::Stopped);
        }
    }

    fn finish(&mut self, end: End) {
        self.stage = Stage::Ended(end);
        self.changes += 1;
    }

    fn start_turn(&mut self, live: &LiveServer) {
        if self.turns >= self.turn_limit {
            return self.finish(End::TurnLimit);
        }
        self.turns += 1;
        self.changes += 1;
        self.items.push(Item::Turn {
            words: String::new(),
            usage: None,
            estimate: self.estimate,
        });
        self.stage = Stage::Thinking(PendingTurn::start(
            &self.provider,
            self.conversation.clone(),
            live,
        ));
    }

    fn take_turn(&mut self, turn: Turn) {
        if let Some(Item::Turn { usage, .. }) = self.items.last_mut() {
            *usage = turn.usage;
        }
        if turn.is_cut {
            return self.finish(End::Failed(Failure::new(
                Cause::Limit,
                "the model ran out of tokens in the middle of its turn",
            )));
        }
        self.estimate += self.pricing.family.count(&turn.words);
        self.conversation.messages.push(Message::Model(turn.items));
        self.stage = if turn.calls.is_empty() {
            Stage::Ended(End::Finished)
        } else {
            Stage::Calling(self.items.len())
        };
        for call in turn.calls {
            self.estimate += self
                .pricing
                .family
                .count(&format!("{} {}", call.name, call.arguments));
            let entry = self.offer.entries.get(&call.name).cloned();
            let state = match &entry {
                None => CallState::Refused(format!("No tool is named {}.", call.name)),
                Some(_) if !call.arguments.is_object() => {
                    CallState::Refused("The arguments are not a JSON object.".into())
                }
                Some(_) => CallState::Undecided,
            };
            let tool = entry.as_ref().map_or(call.name, |entry| entry.key.clone());
            self.items.push(Item::Call(ModelCall {
                id: call.id,
                tool,
                entry,
                arguments: call.arguments,
                sent: None,
                state,
            }));
        }
    }

    fn give_results(&mut self, first: usize, live: &LiveServer) {
        let mut results = Vec::new();
        for call in calls(&self.items[first..]) {
            match &call.state {
                CallState::Answered(outcome) => {
                    let (result, tokens) = offer::result(
                        &call.id,
                        outcome,
                        self.pricing,
                        &live.client().journal.secrets,
                    );
                    self.estimate += tokens;
                    results.push(result);
                }
                CallState::Refused(why) => results.push(offer::error(&call.id, why)),
                CallState::Undecided | CallState::Running => {}
            }
        }
        self.conversation.messages.push(Message::Results(results));
        self.start_turn(live);
    }

    /// Goes on until the model, the server or a decision is awaited.
    pub(crate) fn advance(&mut self, live: &mut LiveServer) {
        if let (Stage::Thinking(pending), Some(Item::Turn { words, .. })) =
            (&self.stage, self.items.last_mut())
        {
            let heard = words.len();
            let turn = pending.take(words, live);
            self.changes += u64::from(turn.is_some() || words.len() > heard);
            match turn {
                Some(Ok(turn)) => self.take_turn(turn),
                Some(Err(failure)) => self.finish(End::Failed(failure)),
                None => {}
            }
        }
        if let Some(call) = self.current().and_then(|call| call.sent)
            && let Some(outcome) = live.client().session().calls[call].outcome()
        {
            self.settle(CallState::Answered(outcome.clone()), Some(call));
        }
        if let Stage::Calling(first) = self.stage
            && self.current().is_none()
        {
            self.give_results(first, live);
        }
    }
}
