//! A conversation between a model and the server.

mod gauge;
pub(crate) mod offer;
pub(crate) mod sampling;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use self::gauge::Gauge;
use self::offer::Offer;
use crate::app::engine::{Handle, Writes};
use crate::app::setup::Setup;
use crate::cost::{Family, Pricing};
use crate::event::{Cause, Exchange, Failure, Note, Origin};
use crate::hosts::ModelView;
use crate::llm::provider::Provider;
use crate::llm::{Conversation, Message, ToolResult, Turn, Usage};
use crate::os::clock;
use crate::protocol::json::walk_mut;
use crate::protocol::{Entry, Request};
use crate::secrets::Secrets;
use crate::secrets::placeholder::placeholders;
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
    /// It may write, and is sent only after a yes.
    pub is_held_back: bool,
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

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Decision {
    /// For a call that is held back, this is the user's yes.
    Send,
    /// Send it, and give the model no further turn.
    SendLast,
    Decline,
    Stop,
}

/// Whoever follows a conversation, and decides which of the model's calls are sent.
pub(crate) trait Overseer {
    /// The item at `index` is new or has changed.
    fn see(&mut self, items: &[Item], index: usize);

    async fn decide(&mut self, items: &[Item], call: &ModelCall) -> Decision;
}

/// A model, and what a host would give it.
#[derive(Clone)]
pub(crate) struct Model {
    pub provider: Provider,
    pub pricing: Pricing,
    pub offer: Arc<Offer>,
    pub secrets: Secrets,
    pub turn_limit: usize,
}

impl Model {
    /// The user's model, given this view of a server.
    pub(crate) fn new(setup: &Setup, view: &ModelView) -> anyhow::Result<Self> {
        Ok(Self {
            provider: setup.provider()?,
            pricing: setup.pricing,
            offer: Offer::of(view, setup.pricing).into(),
            secrets: setup.secrets.clone(),
            turn_limit: TURN_LIMIT.get(),
        })
    }

    /// What the provider drops from the definitions.
    pub(crate) fn losses(&self) -> Option<String> {
        self.provider.losses(&self.offer.tools)
    }
}

pub(crate) struct Chat {
    pub items: Vec<Item>,
    model: Model,
    conversation: Conversation,
    estimate: usize,
    gauge: Gauge,
    /// The placeholders that we have put into results. The model may send them back in place of their values.
    masked: HashSet<String>,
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

/// Why the server gave no answer to one of the model's calls.
pub(crate) fn unanswered(items: &[Item]) -> Option<Failure> {
    calls(items).find_map(|call| match &call.state {
        CallState::Answered(Outcome::NoAnswer(failure)) if failure.cause != Cause::Cancelled => {
            Some(Failure::new(
                failure.cause,
                format!("{} got no answer: {failure}", call.tool),
            ))
        }
        _ => None,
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

/// Asks the model for one turn. The exchange goes into the server's recording.
async fn take_turn(
    provider: &Provider,
    conversation: &Conversation,
    server: &Handle,
    hear: impl FnMut(&str),
) -> Result<Turn, Failure> {
    let mut exchange = Exchange::default();
    let turn = provider
        .turn(conversation, &mut exchange, hear)
        .await
        .and_then(|turn| match &turn.spoiled {
            Some(reason) => Err(Failure::new(
                Cause::Unusable,
                format!("the provider ended the turn with {reason}"),
            )),
            None => Ok(turn),
        });
    server.command(|client| {
        drop(client.journal.add(
            clock::now(),
            Origin::Model,
            None,
            Note::Http(exchange).into(),
        ));
    });
    turn
}

impl Chat {
    /// The tools are listed from the one at `rotation`.
    pub(crate) fn new(model: Model, rotation: usize) -> Self {
        let mut tools = model.offer.tools.clone();
        tools.rotate_left(rotation.checked_rem(model.offer.tools.len()).unwrap_or(0));
        let conversation = Conversation {
            system: model.offer.instructions.clone(),
            tools,
            ..Conversation::default()
        };
        let mut gauge = Gauge::default();
        gauge.add(model.offer.fewest_tokens);
        Self {
            items: Vec::new(),
            gauge,
            estimate: model.offer.tokens,
            model,
            conversation,
            masked: HashSet::new(),
        }
    }

    /// Gives the model a request, and goes on until it has finished with it.
    pub(crate) async fn say(
        &mut self,
        words: &str,
        server: &Handle,
        overseer: &mut impl Overseer,
    ) -> End {
        self.add(Item::Request(words.to_owned()), overseer);
        self.conversation
            .messages
            .push(Message::User(words.to_owned()));
        self.estimate += self.model.pricing.family.count(words);
        self.gauge.forget_last_turn();
        self.gauge.add(Family::Gpt.count(words));
        self.take_turns(&server.by(Origin::Model), overseer)
            .await
            .unwrap_or_else(End::Failed)
    }

    async fn take_turns(
        &mut self,
        server: &Handle,
        overseer: &mut impl Overseer,
    ) -> Result<End, Failure> {
        for _ in 0..self.model.turn_limit {
            let first_call = self.turn(server, overseer).await?;
            if first_call == self.items.len() {
                return Ok(End::Finished);
            }
            let mut is_last = false;
            for index in first_call..self.items.len() {
                match self.settle(index, server, overseer).await? {
                    Decision::Stop => return Ok(End::Stopped),
                    decision => is_last |= decision == Decision::SendLast,
                }
            }
            if is_last {
                break;
            }
            let results = self.results(first_call);
            self.conversation.messages.push(Message::Results(results));
        }
        Ok(End::TurnLimit)
    }

    fn add(&mut self, item: Item, overseer: &mut impl Overseer) {
        self.items.push(item);
        overseer.see(&self.items, self.items.len() - 1);
    }

    /// Adds the model's words and calls. Gives the place of the first call.
    async fn turn(
        &mut self,
        server: &Handle,
        overseer: &mut impl Overseer,
    ) -> Result<usize, Failure> {
        let (index, family) = (self.items.len(), self.model.pricing.family);
        self.add(
            Item::Turn {
                words: String::new(),
                usage: None,
                estimate: self.estimate,
            },
            overseer,
        );
        let items = &mut self.items;
        let mut update = |more: &str, reported: Option<Usage>| {
            if let Item::Turn { words, usage, .. } = &mut items[index] {
                words.push_str(more);
                *usage = reported;
            }
            overseer.see(items, index);
        };
        let turn = take_turn(&self.model.provider, &self.conversation, server, |more| {
            update(more, None);
        })
        .await?;
        update("", turn.usage);
        self.gauge
            .check(turn.usage.unwrap_or_default().input, self.estimate)?;
        if turn.is_cut {
            return Err(Failure::new(
                Cause::Unusable,
                "the model ran out of tokens in the middle of its turn",
            ));
        }
        self.estimate += family.count(&turn.words);
        self.conversation.messages.push(Message::Model(turn.items));
        for call in turn.calls {
            self.estimate += family.count(&format!("{} {}", call.name, call.arguments));
            let entry = self.model.offer.entries.get(&call.name).cloned();
            let state = match &entry {
                None => CallState::Refused(format!("No tool is named {}.", call.name)),
                Some(_) if !call.arguments.is_object() => {
                    CallState::Refused("The arguments are not a JSON object.".into())
                }
                Some(_) => CallState::Undecided,
            };
            let tool = entry.as_ref().map_or(call.name, |entry| entry.key.clone());
            let is_held_back =
                entry.is_some() && server.holds_back(Request::tool(&tool, Value::Null)).await?;
            let arguments = self.unmasked(call.arguments);
            self.add(
                Item::Call(ModelCall {
                    id: call.id,
                    tool,
                    entry,
                    arguments,
                    is_held_back,
                    sent: None,
                    state,
                }),
                overseer,
            );
        }
        Ok(index + 1)
    }

    /// A server could write a placeholder too, to have the model fetch a secret for it. So only our own are filled.
    fn unmasked(&self, mut arguments: Value) -> Value {
        walk_mut("", &mut arguments, &mut |_, value| {
            let text = value.as_str().unwrap_or_default();
            let found = placeholders(text);
            if !found.is_empty()
                && found
                    .iter()
                    .all(|it| self.masked.contains(&text[it.range.clone()]))
            {
                self.model.secrets.restore(value);
            }
        });
        arguments
    }

    fn set(
        &mut self,
        index: usize,
        state: CallState,
        sent: Option<CallId>,
        overseer: &mut impl Overseer,
    ) {
        if let Item::Call(call) = &mut self.items[index] {
            (call.state, call.sent) = (state, sent);
        }
        overseer.see(&self.items, index);
    }

    /// Sends a call or refuses it, as the overseer decides.
    async fn settle(
        &mut self,
        index: usize,
        server: &Handle,
        overseer: &mut impl Overseer,
    ) -> Result<Decision, Failure> {
        let Item::Call(
            call @ ModelCall {
                state: CallState::Undecided,
                ..
            },
        ) = &self.items[index]
        else {
            return Ok(Decision::Decline);
        };
        let decision = overseer.decide(&self.items, call).await;
        match decision {
            Decision::Stop => {}
            Decision::Decline => self.set(
                index,
                CallState::Refused("The user declined this call.".into()),
                None,
                overseer,
            ),
            Decision::Send | Decision::SendLast => {
                let server = if call.is_held_back {
                    &server.allowing(Writes::All)
                } else {
                    server
                };
                let sent = server
                    .send(Request::tool(&call.tool, call.arguments.clone()))
                    .await?;
                self.set(index, CallState::Running, Some(sent.id), overseer);
                let ended = sent.ended().await?;
                let state = ended
                    .outcome()
                    .cloned()
                    .map_or(CallState::Running, CallState::Answered);
                self.set(index, state, Some(ended.id), overseer);
            }
        }
        Ok(decision)
    }

    fn results(&mut self, first_call: usize) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for call in calls(&self.items[first_call..]) {
            match &call.state {
                CallState::Answered(outcome) => {
                    let (result, tokens) =
                        offer::result(&call.id, outcome, self.model.pricing, &self.model.secrets);
                    let as_sent = outcome
                        .json()
                        .map(|answer| answer.value().to_string())
                        .unwrap_or_default();
                    let ours = placeholders(&result.text)
                        .into_iter()
                        .map(|it| &result.text[it.range])
                        .filter(|it| !as_sent.contains(it));
                    self.masked.extend(ours.map(str::to_owned));
                    self.estimate += tokens;
                    self.gauge.add(Family::Gpt.count(&result.text));
                    results.push(result);
                }
                CallState::Refused(why) => results.push(offer::error(&call.id, why)),
                CallState::Undecided | CallState::Running => {}
            }
        }
        results
    }
}
