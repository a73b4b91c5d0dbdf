//! Seeing a call through: input rounds, task polls, time limits and cancellation.

use serde_json::{Value, json};

use super::{Client, Phase};
use crate::event::{Cause, Failure, Note, Origin, Time};
use crate::protocol::frame::Frame;
use crate::protocol::task::{TaskStatus, TaskSupport};
use crate::protocol::{CALL_TOOL, Fault, FaultKind, Id, ListKind, Message, Request, code};
use crate::session::{CallId, Stage};

/// The official clients give up here, so a server that needs more fails in hosts.
const MAX_ROUNDS: usize = 10;
/// A round that asks nothing means "not yet". The TypeScript client waits this long, and the Python one at most.
const EMPTY_ROUND_PAUSE: std::time::Duration = std::time::Duration::from_millis(250);
/// Polls in a row that may fail in transit before a task is given up. Asking again is harmless.
const MAX_LOST_POLLS: usize = 3;

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Run {
    pub origin: Origin,
    /// The parameters of the latest round.
    params: Value,
    ends: Option<Time>,
    next_poll: Option<Time>,
    next_round: Option<Time>,
    lost_polls: usize,
    wants_result: bool,
    was_repeated: bool,
    awaits_repeat: bool,
    was_relisted: bool,
}

/// Why nothing was sent.
#[derive(Debug, thiserror::Error)]
pub enum NotSent {
    #[error("the server is not ready yet")]
    NotReady,
    #[error("the server is not connected")]
    NotConnected,
    #[error("{tool} cannot be called over HTTP: it {problem}")]
    BadHeader { tool: String, problem: String },
}

impl Run {
    pub(super) fn allow_repeat(&mut self) -> bool {
        self.awaits_repeat = !std::mem::replace(&mut self.was_repeated, true);
        self.awaits_repeat
    }
}

impl Client {
    pub fn call(&mut self, request: Request) -> Result<CallId, NotSent> {
        self.call_as(Origin::User, request)
    }

    pub fn call_as(&mut self, origin: Origin, request: Request) -> Result<CallId, NotSent> {
        match self.phase {
            Phase::Ready => {}
            Phase::Opening(_) | Phase::Reopening => {
                return Err(NotSent::NotReady);
            }
            Phase::Ending(_) | Phase::Closed => return Err(NotSent::NotConnected),
        }
        let tools = self.session().listing(ListKind::Tools);
        let tool = tools
            .find(request.subject())
            .filter(|_| request.method == CALL_TOOL)
            .cloned();
        let Request { method, mut params } = request;
        if let Some(tool) = tool {
            if let Some(problem) = tool
                .header_problem()
                .filter(|_| self.is_modern() && self.endpoint.is_streamable())
            {
                return Err(NotSent::BadHeader {
                    tool: tool.key.clone(),
                    problem,
                });
            }
            let takes_tasks = !self.is_modern()
                && !self.capabilities()["tasks"]["requests"]["tools"]["call"].is_null();
            if takes_tasks
                && self.options.capabilities.tasks
                && tool.task_support() != TaskSupport::Forbidden
                && params.get("task").is_none()
            {
                params["task"] = json!({});
            }
        }
        let run = Run {
            origin,
            params: params.clone(),
            ends: self.options.max_time.map(|limit| self.now.after(limit)),
            next_poll: None,
            next_round: None,
            lost_polls: 0,
            wants_result: false,
            was_repeated: false,
            awaits_repeat: false,
            was_relisted: false,
        };
        let call = self.session().calls.len();
        self.runs.insert(call, run);
        self.request(Some(call), &method, params);
        Ok(call)
    }

    pub fn cancel(&mut self, call: CallId) {
        self.abandon(call, Failure::by_user());
    }

    /// Ends a call without an answer, and tells the server to stop.
    pub fn abandon(&mut self, call: CallId, why: Failure) {
        if !self.runs.contains_key(&call) {
            return;
        }
        self.emit(Some(call), Note::Abandoned(why.clone()).into());
        if let Some(task) = self.session().calls[call]
            .task
            .as_ref()
            .map(|task| task.state.id.clone())
        {
            self.forget(call);
            self.request(None, "tasks/cancel", json!({ "taskId": task }));
        } else {
            for id in &self.requests_of(call) {
                self.withdraw(id, &why.message);
            }
            self.forget(call);
        }
        self.dismiss_questions(call);
    }

    fn requests_of(&self, call: CallId) -> Vec<Id> {
        self.waits
            .iter()
            .filter(|(_, wait)| wait.call == Some(call))
            .map(|(id, _)| id.clone())
            .collect()
    }

    fn forget(&mut self, call: CallId) {
        self.runs.remove(&call);
        for id in self.requests_of(call) {
            self.waits.remove(&id);
        }
    }

    pub(super) fn handle_call_response(&mut self, call: CallId, method: &str) {
        let next_poll = self.session().calls[call]
            .task
            .as_ref()
            .map(|task| task.next_poll().max(self.now));
        let Some(run) = self.runs.get_mut(&call) else {
            return;
        };
        if method != "tasks/update" {
            (run.next_poll, run.lost_polls, run.was_repeated) = (next_poll, 0, false);
        }
        self.advance(call);
    }

    pub(super) fn handle_call_failure(&mut self, call: CallId, id: &Id, mut failure: Failure) {
        let method = self
            .connection()
            .and_then(|connection| connection.pending(id))
            .map(|request| request.method.clone());
        let is_transient = matches!(failure.cause, Cause::StreamClosed | Cause::Unreachable);
        let Some(run) = self.runs.get_mut(&call) else {
            return;
        };
        if is_transient
            && matches!(method.as_deref(), Some("tasks/get" | "tasks/result"))
            && run.lost_polls < MAX_LOST_POLLS
        {
            run.lost_polls += 1;
            run.wants_result &= method.as_deref() != Some("tasks/result");
            run.next_poll = Some(self.now.after(std::time::Duration::from_secs(1)));
            return;
        }
        if failure.cause == Cause::StreamClosed {
            failure
                .message
                .push_str("; the call may have run, so it was not sent again");
        }
        self.emit(Some(call), Note::Abandoned(failure).into());
        self.forget(call);
    }

    /// Does what the call's stage calls for.
    pub(super) fn advance(&mut self, id: CallId) {
        let call = self.session().calls[id].clone();
        match (&call.stage, &call.task) {
            (Stage::Done(_), _) => self.forget(id),
            (Stage::Input(_), _) if call.rounds > MAX_ROUNDS => {
                self.abandon(
                    id,
                    Failure::new(
                        Cause::Limit,
                        format!("the server asked for input more often than the limit of {MAX_ROUNDS} rounds"),
                    ),
                );
            }
            (Stage::Input(_), _) if !self.is_asking(id) => {
                if let Some(run) = self.runs.get_mut(&id) {
                    run.next_round
                        .get_or_insert(self.now.after(EMPTY_ROUND_PAUSE));
                }
            }
            (Stage::Input(_), _) => {
                self.handle_questions();
                self.retry_if_answered(id);
            }
            (Stage::Task, Some(task)) if !self.is_modern() => {
                let Some(run) = self.runs.get_mut(&id) else {
                    return;
                };
                if task.state.is_over() {
                    run.next_poll = None;
                }
                // A legacy task delivers its questions, like its result, only to `tasks/result`.
                if (task.state.is_over() || task.state.status == TaskStatus::InputRequired)
                    && !std::mem::replace(&mut run.wants_result, true)
                {
                    self.request_patiently(
                        Some(id),
                        "tasks/result",
                        json!({ "taskId": task.state.id }),
                    );
                }
                let deadline = self.deadline(self.options.timeout);
                for wait in self
                    .waits
                    .values_mut()
                    .filter(|wait| wait.call == Some(id) && task.state.is_over())
                {
                    wait.deadline = Some(deadline);
                }
            }
            _ => self.handle_questions(),
        }
    }

    /// Sends the request again once every question of the round has its answer.
    pub(super) fn retry_if_answered(&mut self, id: CallId) {
        let call = self.session().calls[id].clone();
        let Stage::Input(state) = &call.stage else {
            return;
        };
        let Some(answers) = self.take_round(&call) else {
            return;
        };
        let Some(Value::Object(params)) = self.runs.get_mut(&id).map(|run| &mut run.params) else {
            return;
        };
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        params.extend((!answers.is_empty()).then(|| ("inputResponses".to_owned(), answers.into())));
        params.extend(
            state
                .clone()
                .map(|state| ("requestState".to_owned(), state)),
        );
        let params = params.clone().into();
        self.request(Some(id), &call.request.method, params);
    }

    /// A tool's definition says which arguments travel as headers, and ours may be out of date. The call did not run.
    pub(super) fn relist_if_mismatched(&mut self, call: CallId, frame: &bytes::Bytes) {
        const LONGEST_ERROR: usize = 1 << 14;
        let is_mismatch = |message: &Message| matches!(message, Message::Response { answer: Err(error), .. } if error.value()["code"] == code::HEADER_MISMATCH);
        if frame.len() < LONGEST_ERROR
            && memchr::memmem::find(frame, b"-32020").is_some()
            && Frame::parse(frame).messages.iter().any(is_mismatch)
            && self.session().calls[call].is_tool()
            && let Some(run) = self.runs.get_mut(&call).filter(|run| !run.was_relisted)
        {
            (run.was_relisted, run.awaits_repeat) = (true, true);
            self.emit(
                Some(call),
                Note::Fault(Fault::new(FaultKind::HeaderMismatch, "")).into(),
            );
            self.refresh(ListKind::Tools);
        }
    }

    /// Sends again what an expired HTTP session, or a check of its headers, turned away.
    pub(super) fn repeat_calls(&mut self) {
        let waiting = self.runs.iter_mut().filter_map(|(id, run)| {
            std::mem::take(&mut run.awaits_repeat).then(|| (*id, run.params.clone()))
        });
        for (id, params) in waiting.collect::<Vec<_>>() {
            let call = self.session().calls[id].clone();
            match &call.task {
                Some(task) => {
                    self.request(Some(id), "tasks/get", json!({ "taskId": task.state.id }))
                }
                None => self.request(Some(id), &call.request.method, params),
            };
            if let Some(run) = self.runs.get_mut(&id) {
                run.wants_result = false;
            }
        }
    }

    pub(super) fn call_timers(&self) -> impl Iterator<Item = Time> {
        self.runs
            .values()
            .flat_map(|run| [run.ends, run.next_poll, run.next_round])
            .flatten()
    }

    pub(super) fn handle_call_timers(&mut self, now: Time) {
        for id in self.runs.keys().copied().collect::<Vec<_>>() {
            let Some(run) = self.runs.get_mut(&id) else {
                continue;
            };
            if run.ends.is_some_and(|ends| ends <= now) {
                let seconds = self.options.max_time.unwrap_or_default().as_secs_f64();
                self.abandon(
                    id,
                    Failure::new(
                        Cause::TimedOut,
                        format!("the call took longer than the {seconds} s of --max-time"),
                    ),
                );
            } else if run.next_round.take_if(|round| *round <= now).is_some() {
                self.retry_if_answered(id);
            } else if run.next_poll.take_if(|poll| *poll <= now).is_some()
                && let Some(task) = self.session().calls[id]
                    .task
                    .as_ref()
                    .map(|task| task.state.id.clone())
            {
                self.request(Some(id), "tasks/get", json!({ "taskId": task }));
            }
        }
    }
}
