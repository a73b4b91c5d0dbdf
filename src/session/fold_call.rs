//! The part of folding that follows one call: its beginning, questions, task and outcome.

use super::call::Task;
use super::fold::Fold;
use super::tail::Tail;
use super::{Call, CallId, Outcome, Question, Stage, Via};
use crate::event::{Cause, Failure, Origin};
use crate::protocol::json::{MAX_DEPTH, Members, pairs};
use crate::protocol::task::{TaskState, TaskStatus};
use crate::protocol::text::quotation;
use crate::protocol::{Json, Request};
use serde_json::Value;
use std::sync::Arc;

fn is_error(result: &Members) -> bool {
    result
        .get("isError")
        .is_some_and(|flag| flag.text() == "true")
}

impl Fold<'_> {
    /// The call that a host's poll or retry carries on.
    pub(super) fn continued_call(&mut self, method: &str, params: &Value) -> Option<CallId> {
        if let Some(task) = params["taskId"]
            .as_str()
            .filter(|_| method.starts_with("tasks/"))
        {
            return self.connection().by_task.get(task).copied();
        }
        params
            .get("inputResponses")
            .or(params.get("requestState"))?;
        let (retried, stage) = (
            Request::from_wire(method, params),
            Stage::Input(params.get("requestState").cloned()),
        );
        let running = self.session.connections[self.at]
            .running
            .iter()
            .map(|id| &self.session.calls[*id]);
        running
            .filter(|call| call.stage == stage)
            .find(|call| *call.request == retried)
            .map(|call| call.id)
    }

    pub(super) fn begin_call(&mut self, method: &str, params: &Value) -> CallId {
        let id = self.session.calls.len();
        let request = Request::from_wire(method, params);
        let entry = request
            .list()
            .and_then(|kind| self.session.listing(kind).find(request.subject()))
            .cloned();
        if let Some(kind) = request
            .list()
            .filter(|_| self.event.origin != Origin::Probe)
        {
            self.session.last_calls[kind].insert(request.subject().to_owned(), id);
        }
        let schemas = entry.as_ref().map(|entry| self.session.schemas(entry));
        let revealed_by = self.connection().revealed.get(request.subject()).copied();
        self.session.calls.push(Arc::new(Call {
            revealed_by,
            schemas,
            id,
            connection: self.at,
            origin: self.event.origin,
            request: Arc::new(request),
            entry,
            started: self.event.at,
            ended: None,
            stage: Stage::Waiting,
            progress: None,
            task: None,
            questions: Vec::new(),
            rounds: 0,
            malformation: None,
            late: None,
            stderr: Tail::default(),
            logs: Tail::default(),
            changes: 0,
            output_check: Arc::default(),
        }));
        let number = self.event.call;
        self.connection()
            .numbered
            .extend(number.map(|number| (number, id)));
        self.connection().running.insert(id);
        id
    }

    pub(super) fn take_answers(&mut self, call: CallId, method: &str, params: &Value) {
        for question in self.session.calls[call].questions.clone() {
            let question = &mut self.session.questions[question];
            if let (Via::Retry(key) | Via::TaskUpdate(key), true) =
                (&question.via, question.is_open)
                && let Some(answer) = params["inputResponses"].get(key)
            {
                (question.answer, question.is_open) = (Some(answer.clone().into()), false);
            }
        }
        let call = self.call(call);
        match (&call.stage, &mut call.task) {
            (Stage::Input(_), _) => call.stage = Stage::Waiting,
            (_, Some(task)) if method == "tasks/get" => task.polls += 1,
            _ => {}
        }
    }

    pub(super) fn ask(
        &mut self,
        call: Option<CallId>,
        via: Via,
        method: &str,
        params: Json,
    ) -> usize {
        let id = self.session.questions.len();
        self.session.questions.push(Question {
            id,
            call,
            via,
            method: method.to_owned(),
            params,
            answer: None,
            is_open: true,
        });
        if let Some(call) = call {
            self.call(call).questions.push(id);
        }
        id
    }

    fn ask_all(&mut self, call: CallId, requests: &Value, via: fn(String) -> Via) {
        for (key, request) in pairs(requests) {
            let via = via(key.clone());
            // A task repeats its open questions in every poll.
            let is_known = |id: &usize| {
                matches!(via, Via::TaskUpdate(_)) && self.session.questions[*id].via == via
            };
            if !self.session.calls[call].questions.iter().any(is_known) {
                self.ask(
                    Some(call),
                    via,
                    request["method"].as_str().unwrap_or_default(),
                    request["params"].clone().into(),
                );
            }
        }
    }

    pub(super) fn call_response(
        &mut self,
        id: CallId,
        method: &str,
        answer: &Result<Json, Json>,
        members: &Members,
    ) {
        let is_followed = self.session.calls[id].request.list().is_some();
        let task = self.session.calls[id].task.as_ref();
        let expired = task
            .filter(|task| task.expires().is_some_and(|expiry| expiry <= self.event.at))
            .map(|task| task.state.clone());
        match (
            answer,
            if task.is_some() { method } else { "" },
            members.string("resultType"),
        ) {
            (_, "tasks/update", _) | (Err(_), "tasks/cancel", _) => {}
            (Ok(state), "tasks/get", _) if TaskState::of(state.value()).is_none() => {
                let why = format!(
                    "the result of tasks/get has no taskId at its top: {}",
                    quotation(state.text(), 120)
                );
                self.end(id, Outcome::NoAnswer(Failure::new(Cause::Unusable, why)));
            }
            (Ok(state), "tasks/get" | "tasks/cancel", _) => self.task_news(id, state),
            (Err(error), ..) => {
                let at = self.event.at;
                if let Some((task, state)) = self.call(id).task.as_mut().zip(expired) {
                    task.hear(
                        TaskState {
                            status: TaskStatus::Expired,
                            message: None,
                            ..state
                        },
                        at,
                    );
                }
                self.end(id, Outcome::ProtocolError(error.clone()));
            }
            (Ok(result), "", Some("input_required")) if is_followed => {
                let call = self.call(id);
                call.stage = Stage::Input(result.value().get("requestState").cloned());
                call.rounds += 1;
                self.ask_all(id, &result.value()["inputRequests"], Via::Retry);
            }
            (Ok(result), "", Some("task")) if is_followed => self.task_news(id, result),
            (Ok(result), step, _) => match members
                .get("task")
                .filter(|task| is_followed && step.is_empty() && task.value()["taskId"].is_string())
            {
                Some(task) => self.task_news(id, task),
                None => self.conclude(id, result, members),
            },
        }
    }

    pub(super) fn task_news(&mut self, id: CallId, news: &Json) {
        let (at, members) = (self.event.at, news.members());
        let Some(state) =
            TaskState::of(news.value()).filter(|_| self.session.calls[id].outcome().is_none())
        else {
            if self.session.calls[id].task.is_none() {
                self.end(
                    id,
                    Outcome::NoAnswer(Failure::new(
                        Cause::Unusable,
                        "the server made a task but gave no taskId",
                    )),
                );
            }
            return;
        };
        self.connection().by_task.insert(state.id.clone(), id);
        let call = self.call(id);
        call.stage = Stage::Task;
        let new = || Task {
            state: state.clone(),
            created: at,
            heard: at,
            polls: 0,
            timeline: Vec::new(),
        };
        let task = call.task.get_or_insert_with(new);
        task.hear(state.clone(), at);
        let was_polled = task.polls > 0;
        let why = |what: &str| {
            format!(
                "{what}{}",
                state
                    .message
                    .as_ref()
                    .map(|it| format!(": {it}"))
                    .unwrap_or_default()
            )
        };
        match (&state.status, members.get("result"), members.get("error")) {
            (TaskStatus::Cancelled, ..) => self.end(
                id,
                Outcome::NoAnswer(Failure::new(
                    Cause::Cancelled,
                    why("the task was cancelled"),
                )),
            ),
            (TaskStatus::Failed, _, Some(error)) => {
                self.end(id, Outcome::ProtocolError(error.clone()));
            }
            (TaskStatus::Completed | TaskStatus::Failed, Some(result), _) => {
                self.conclude(id, result, &result.members());
            }
            // A legacy task's result is fetched separately.
            (TaskStatus::Completed | TaskStatus::Failed, ..)
                if was_polled && self.connection().is_modern() =>
            {
                let message = why(&format!(
                    "the task is {} but has neither result nor error",
                    state.status
                ));
                self.end(
                    id,
                    Outcome::NoAnswer(Failure::new(Cause::Unusable, message)),
                );
            }
            _ => self.ask_all(id, &news.value()["inputRequests"], Via::TaskUpdate),
        }
    }

    /// The call keeps its outcome, since a host would not have waited either.
    pub(super) fn answered_late(&mut self, id: CallId, method: &str, answer: &Result<Json, Json>) {
        let call = &self.session.calls[id];
        let has_timed_out =
            matches!(call.outcome(), Some(Outcome::NoAnswer(why)) if why.cause == Cause::TimedOut);
        let outcome = match answer {
            _ if !has_timed_out || method != call.request.method => return,
            Ok(json) | Err(json) if json.is_too_deep() => return,
            Ok(result) if is_error(&result.members()) => Outcome::ToolError(result.clone()),
            Ok(result) => Outcome::Ok(result.clone()),
            Err(error) => Outcome::ProtocolError(error.clone()),
        };
        self.call(id).late = Some((self.event.at, outcome));
    }

    fn conclude(&mut self, id: CallId, result: &Json, members: &Members) {
        let method = self.session.calls[id].request.method.clone();
        if self.session.calls[id].request.list().is_some() {
            self.call(id).malformation = self.check_result(&method, result);
        }
        let outcome = if result.is_too_deep() {
            Outcome::NoAnswer(Failure::new(
                Cause::Limit,
                format!("the result nests deeper than the limit of {MAX_DEPTH} levels"),
            ))
        } else if !result.is_object() {
            Outcome::NoAnswer(Failure::new(
                Cause::Unusable,
                format!(
                    "the result is not an object: {}",
                    quotation(result.text(), 120)
                ),
            ))
        } else if is_error(members) {
            Outcome::ToolError(result.clone())
        } else {
            Outcome::Ok(result.clone())
        };
        self.end(id, outcome);
    }

    pub(super) fn end(&mut self, id: CallId, outcome: Outcome) {
        if !self.connection().running.remove(&id) {
            return;
        }
        self.connection().last_ended = Some(id);
        let at = self.event.at;
        let call = self.call(id);
        // A legacy task's result can overtake the poll that would have told of its end.
        if let Some(task) = call
            .task
            .as_mut()
            .filter(|task| !task.state.is_over() && task.state.status != TaskStatus::Expired)
        {
            let status = match &outcome {
                Outcome::Ok(_) => TaskStatus::Completed,
                Outcome::NoAnswer(failure) if failure.cause == Cause::Cancelled => {
                    TaskStatus::Cancelled
                }
                Outcome::NoAnswer(_) => TaskStatus::Abandoned,
                _ => TaskStatus::Failed,
            };
            task.hear(
                TaskState {
                    status,
                    message: None,
                    ..task.state.clone()
                },
                at,
            );
        }
        (call.stage, call.ended) = (Stage::Done(outcome), Some(at));
        for question in call.questions.clone() {
            // A legacy server's request stands on its own, and our guess at its call may be wrong.
            let question = &mut self.session.questions[question];
            question.is_open &= matches!(question.via, Via::Response(_));
        }
        self.session.version += 1;
    }
}
