//! What a server asks of us. Pings and roots are answered here; the rest waits for the user.

use serde_json::{Map, Value, json};

use super::Client;
use crate::event::{Cause, Failure};
use crate::protocol::json::object;
use crate::protocol::{ELICIT, LIST_ROOTS, SAMPLE, code, frame};
use crate::session::{Call, CallId, Question, QuestionId, Via};

/// The code that the specification's examples use for a user's refusal.
const USER_REJECTED: i64 = -1;

/// The two ways of saying no to a question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Decline,
    /// The user made no choice.
    Cancel,
}

impl Client {
    /// The questions that wait for the user, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.session()
            .open_questions()
            .filter(|question| !self.held.contains_key(&question.id))
    }

    pub fn unanswered(&self, id: QuestionId) -> Option<&Question> {
        self.session()
            .questions
            .get(id)
            .filter(|question| question.is_open && !self.held.contains_key(&id))
    }

    pub(super) fn is_asking(&self, call: CallId) -> bool {
        let session = self.session();
        session.calls[call]
            .questions
            .iter()
            .any(|id| session.questions[*id].is_open)
    }

    pub(super) fn handle_questions(&mut self) {
        let open: Vec<(QuestionId, String)> = self
            .questions()
            .map(|it| (it.id, it.method.clone()))
            .collect();
        for (id, method) in open {
            let is_offered = self
                .options
                .capabilities
                .offers(method.split('/').next().unwrap_or_default());
            match method.as_str() {
                "ping" => self.answer(id, json!({})),
                LIST_ROOTS if is_offered => {
                    let roots: Vec<Value> = self
                        .options
                        .roots
                        .iter()
                        .map(|uri| json!({ "uri": uri }))
                        .collect();
                    self.answer(id, json!({ "roots": roots }));
                }
                ELICIT | SAMPLE if is_offered => {}
                _ => self.reject(
                    id,
                    code::METHOD_NOT_FOUND,
                    Failure::new(
                        Cause::Unusable,
                        format!("the server asked for {method}, which the client did not declare"),
                    ),
                ),
            }
        }
    }

    pub fn answer(&mut self, id: QuestionId, answer: Value) {
        let Some(Question { call, via, .. }) = self.unanswered(id).cloned() else {
            return;
        };
        match (via, call) {
            (Via::Response(request), _) => {
                self.transmit(call, &frame::response(Some(&request), Ok(answer)));
            }
            (Via::Retry(_), Some(call)) => {
                self.held.insert(id, answer);
                self.retry_if_answered(call);
            }
            (Via::TaskUpdate(key), Some(call)) => {
                let task = self.session().calls[call]
                    .task
                    .as_ref()
                    .map(|task| task.state.id.clone());
                let params = object([
                    ("taskId", task.into()),
                    ("inputResponses", object([(&key, answer)])),
                ]);
                self.request(Some(call), "tasks/update", params);
            }
            (_, None) => {}
        }
        if let Some(call) = call {
            self.reset_silence(Some(call));
        }
    }

    /// Says no. An elicitation takes `decline` or `cancel` as its answer; anything else gets an error.
    pub fn decline(&mut self, id: QuestionId, refusal: Refusal) {
        let action = match refusal {
            Refusal::Decline => "decline",
            Refusal::Cancel => "cancel",
        };
        if self.session().questions[id].method == ELICIT {
            self.answer(id, json!({ "action": action }));
        } else {
            self.reject(
                id,
                USER_REJECTED,
                Failure::new(Cause::Cancelled, "the user declined the server's request"),
            );
        }
    }

    /// The modern era has no error to answer with, so there the call ends.
    fn reject(&mut self, id: QuestionId, code: i64, why: Failure) {
        let Some(Question { call, via, .. }) = self.unanswered(id).cloned() else {
            return;
        };
        match (via, call) {
            (Via::Response(request), _) => {
                self.transmit(
                    call,
                    &frame::response(Some(&request), Err(frame::error(code, &why.message))),
                );
                if let Some(call) = call {
                    self.reset_silence(Some(call));
                }
            }
            (_, Some(call)) => self.abandon(call, why),
            (_, None) => {}
        }
    }

    /// A legacy server would wait for ever for the answers of a call that we gave up.
    pub(super) fn dismiss_questions(&mut self, call: CallId) {
        for id in self.session().calls[call].questions.clone() {
            self.held.remove(&id);
            self.decline(id, Refusal::Cancel);
        }
    }

    /// The answers of a round, if all are there.
    pub(super) fn take_round(&mut self, call: &Call) -> Option<Map<String, Value>> {
        let open = call
            .questions
            .iter()
            .map(|id| &self.journal.session.questions[*id])
            .filter(|question| question.is_open);
        let keyed = |question: &Question| match &question.via {
            Via::Retry(key) => Some((key.clone(), question.id)),
            _ => None,
        };
        let round = open.filter_map(keyed);
        // From the end, where the unanswered ones are.
        let is_complete = round
            .clone()
            .rev()
            .all(|(_, id)| self.held.contains_key(&id));
        is_complete.then(|| {
            round
                .filter_map(|(key, id)| Some((key, self.held.remove(&id)?)))
                .collect()
        })
    }
}
