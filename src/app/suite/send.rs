//! Sends a step's request, if its definition takes it, and waits for the answer.

use std::sync::Arc;

use serde_json::json;

use super::ahead::NextCall;
use super::question::answer;
use super::step::{Halt, Mode, StepFailure, Steps, failure};
use crate::app::live::answers;
use crate::app::live::server::LiveServer;
use crate::event::{Cause, Failure};
use crate::protocol::{CALL_TOOL, ListKind, Request};
use crate::schema::Field;
use crate::session::safety::Safety;
use crate::session::{CallId, Outcome, Session};
use crate::suite::file::{Action, Expected, Step};

fn listing(kind: ListKind, session: &Session) -> Outcome {
    let listing = session.listing(kind);
    let is_declared = session
        .server()
        .is_some_and(|server| server.declares(kind.capability()));
    if !is_declared && listing.entries.is_empty() {
        let why = format!("the server does not declare {}", kind.capability());
        return Outcome::NoAnswer(Failure::new(Cause::Unusable, why));
    }
    let malformed = listing.entries.iter().find_map(|entry| {
        Some(format!(
            "{} {} {}",
            kind.noun(),
            entry.key,
            entry.problem.as_ref()?
        ))
    });
    match listing.state.trouble().or(malformed.as_deref()) {
        Some(why) => Outcome::NoAnswer(Failure::new(Cause::Unusable, why)),
        None => Outcome::Ok(json!({ kind.member(): listing.entries.iter().map(|entry| entry.value()).collect::<Vec<_>>() }).into()),
    }
}

impl Steps<'_> {
    fn request(&self, step: &Step) -> Result<Request, StepFailure> {
        let (line, args) = &step.args;
        let action = match &step.action {
            Action::Read(uri) => &Action::Read(self.fill_text(step.line, uri)?),
            other => other,
        };
        action
            .request(self.fill(*line, args)?)
            .ok_or_else(StepFailure::default)
    }

    async fn begin_call(&mut self, step: &Step, live: &mut LiveServer) -> Result<CallId, Halt> {
        if let Some(call) = self.shared.sent_ahead.take() {
            return Ok(live.client_mut().begin(call));
        }
        let request = self.request(step)?;
        if let Err(halt) = self.admit(step, &request, live).await {
            self.sent = Some((Arc::new(request), None));
            return Err(halt);
        }
        let called = live.client_mut().call(request);
        Ok(called.map_err(|why| failure(step.line, why.to_string()))?)
    }

    /// None unless the next test starts with a plain call that the listing takes as it is.
    fn prepare_following(&mut self, live: &mut LiveServer) -> Option<NextCall> {
        let step = self.following?.test().steps().first()?;
        if step.outcome != Expected::Ok || step.answer.is_some() {
            return None;
        }
        let request = self
            .request(step)
            .ok()
            .filter(|it| it.method == CALL_TOOL)?;
        let session = live.client().session();
        match self
            .shared
            .definitions
            .misfit(ListKind::Tools, &request, session)
        {
            Some(_) => None,
            None => NextCall::prepare(request, live),
        }
    }

    pub(super) async fn send(
        &mut self,
        index: usize,
        live: &mut LiveServer,
    ) -> Result<Outcome, Halt> {
        let steps = self.test.test().steps();
        let step = &steps[index];
        if let Action::List(kind) = step.action {
            return Ok(match self.shared.definitions.refresh(kind, live).await {
                Ok(()) => listing(kind, live.client().session()),
                Err(end) => Outcome::NoAnswer(end),
            });
        }
        let given = step
            .answer
            .as_ref()
            .map(|(line, answer)| self.fill(*line, answer))
            .transpose()?;
        let id = self.begin_call(step, live).await?;
        self.sent = Some((live.client().session().calls[id].request.clone(), Some(id)));
        let is_last = index + 1 == steps.len();
        let next = is_last.then(|| self.prepare_following(live)).flatten();
        let outcome = loop {
            if let Some(outcome) = live.client().session().calls[id].outcome() {
                break outcome.clone();
            }
            let question = live.client().questions().next().cloned();
            match question {
                Some(question) => {
                    let fields = Field::root(answers::schema_of(&question));
                    self.asked
                        .get_or_insert_default()
                        .extend(fields.names().into_iter().map(str::to_owned));
                    answer(&question, given.as_ref(), live.client_mut());
                }
                None => live.step().await,
            }
        };
        let call = &live.client().session().calls[id];
        if let Some(why) = &call.malformation {
            return Err(failure(step.line, format!("the answer is malformed: {why}")).into());
        }
        let tool = call.entry.clone().filter(|_| call.is_tool());
        if let (Outcome::Ok(result), Some(tool)) = (&outcome, tool)
            && let Some(why) = self
                .shared
                .definitions
                .off_schema(&tool, result, live)
                .await
        {
            return Err(failure(step.line, why).into());
        }
        if let Some(next) = next {
            self.shared.sent_ahead = next.send(live).await;
        }
        Ok(outcome)
    }

    /// Fails if the request is not to be sent.
    async fn admit(
        &mut self,
        step: &Step,
        request: &Request,
        live: &mut LiveServer,
    ) -> Result<(), Halt> {
        let definitions = &mut self.shared.definitions;
        let unlisted = |end: Failure| failure(step.line, format!("there was no listing: {end}"));
        definitions
            .update_for(request, step.outcome, live)
            .await
            .map_err(unlisted)?;
        if !step.is_forced
            && let Some(why) = definitions.refusal(request, live).await.map_err(unlisted)?
        {
            return Err(failure(step.line, why).into());
        }
        let may_write = || !Safety::of(live.client().session()).allows(request);
        if self.mode == Mode::OnlyReading && may_write() {
            return Err(Halt::HeldBack);
        }
        if let Some((line, name)) = step
            .used_captures()
            .into_iter()
            .find(|(_, name)| self.doubtful.contains(*name))
            && may_write()
        {
            let why = format!(
                "not sent, as it may write: {name} came from an answer that failed a check"
            );
            return Err(failure(line, why).into());
        }
        Ok(())
    }
}
