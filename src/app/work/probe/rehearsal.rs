//! Sends the steps of the author's tests, for the good calls and the state that they give.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::plan::good_tool;
use super::prober::{Prober, Start};
use crate::app::engine::Answers;
use crate::app::suite::files::TestRef;
use crate::audit::probing::{Attempt, Trial, reads};
use crate::audit::succeeded;
use crate::event::Failure;
use crate::protocol::json::{pairs, plain};
use crate::protocol::{ListKind, Request};
use crate::session::Call;
use crate::suite::file::{Action, Command, Step};
use crate::suite::{matchers, template};

type Captured = HashMap<String, Value>;

fn given(test: &TestRef) -> Captured {
    test.test().given.clone().into_iter().collect()
}

impl Prober<'_> {
    /// None if it needs a capture or a variable that is not there.
    fn fill(&self, value: &Value, captured: &Captured) -> Option<Value> {
        let run = &self.plan.run;
        let own = match (&self.scene, run.server.endpoint.program()) {
            (Some(scene), _) => scene.variables(),
            (None, program) => program.map(|it| it.env.clone()).unwrap_or_default(),
        };
        let variable = |name: &str| {
            run.setup
                .variable_in_test(&own, name)
                .filter(|_| self.plan.is_trusted)
        };
        let has_captures = template::captures_in(value)
            .iter()
            .all(|name| captured.contains_key(*name));
        template::fill(value, captured, &variable)
            .ok()
            .filter(|_| has_captures)
    }

    /// Takes in the values that a test spells out, without sending anything.
    pub(super) fn lend(&mut self, test: &TestRef) {
        for step in test
            .test()
            .steps()
            .iter()
            .filter(|step| good_tool(step).is_some())
        {
            let filled = pairs(&step.args.1)
                .filter_map(|(name, value)| Some((name.clone(), self.fill(value, &given(test))?)));
            self.known.lend(&filled.collect());
        }
    }

    async fn call_as(&mut self, step: &Step) -> Result<(), Failure> {
        let caller = step
            .caller_name()
            .map(str::to_owned)
            .filter(|name| self.plan.is_trusted && self.plan.run.setup.callers.contains_key(name));
        if caller == self.caller {
            Ok(())
        } else {
            self.start_as(caller).await
        }
    }

    /// Gives the step's call, if it has one that may be sent.
    async fn take(
        &mut self,
        step: &Step,
        captured: &mut Captured,
    ) -> Result<Option<Arc<Call>>, Failure> {
        let (outcome, call) = if let Action::Run(words) = &step.action {
            let words = words
                .iter()
                .map(|word| Some(plain(&self.fill(&word.as_str().into(), captured)?).into_owned()))
                .collect();
            let (Some(words), Some(scene)) = (words, self.scene.as_mut()) else {
                return Ok(None);
            };
            (
                scene.output_of(&Command { line: None, words }).await.ok(),
                None,
            )
        } else {
            let (Some(tool), Some(arguments)) =
                (good_tool(step), self.fill(&step.args.1, captured))
            else {
                return Ok(None);
            };
            self.call_as(step).await?;
            let answer = step
                .answer
                .as_ref()
                .and_then(|(_, answer)| self.fill(answer, captured));
            let server = answer.map_or(self.server.clone(), |answer| {
                self.server.answering(Answers::Given(Some(answer)))
            });
            // An earlier step may have revealed the tool.
            let name = tool.to_owned();
            if server
                .look(move |session| session.listing(ListKind::Tools).find(&name).is_none())
                .await?
            {
                let _ = server.refresh(&[ListKind::Tools]).await;
            }
            let call = self
                .send(&server, &[Request::tool(tool, arguments)])
                .await
                .pop();
            (call.as_ref().and_then(|call| call.outcome().cloned()), call)
        };
        for (_, name, place) in &step.captures {
            let value = outcome.as_ref().and_then(|outcome| {
                matchers::captured(place, outcome, &self.plan.run.setup.secrets).ok()
            });
            captured.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(call)
    }

    /// Sends a test's steps, and gives a start for each call.
    async fn walk(&mut self, test: &TestRef) -> Result<Vec<(Start, Arc<Call>)>, Failure> {
        let (mut captured, mut starts, mut before) = (given(test), Vec::new(), Vec::new());
        for (index, step) in test.test().steps().iter().enumerate() {
            if self.is_lost().await {
                break;
            }
            let Some(call) = self.take(step, &mut captured).await? else {
                continue;
            };
            if let (Some(tool), Some(arguments)) =
                (&call.entry, call.request.arguments().as_object())
            {
                let good = succeeded(&call).then(|| call.clone());
                starts.push((
                    Start {
                        step: Some((test.clone(), index)),
                        good,
                        before: before.clone(),
                        ..Start::new(tool, arguments.clone())
                    },
                    call.clone(),
                ));
            }
            before.push(call.id);
        }
        Ok(starts)
    }

    /// Runs the scene's tests, and keeps each tool's first call that works.
    pub(super) async fn rehearse(&mut self) -> Result<(), Failure> {
        for test in self.tests.clone() {
            for (start, call) in self.walk(&test).await? {
                self.remember(&start, &Trial::unchanged(Attempt::Guess, 1));
                self.known.learn(&call);
                self.keep(start);
            }
            self.recover().await?;
        }
        Ok(())
    }

    /// Runs the scene's tests on a new process, and gives the tools that worked.
    pub(super) async fn restore(&mut self) -> Result<BTreeSet<String>, Failure> {
        let mut worked = BTreeSet::new();
        for test in self.tests.clone() {
            worked.extend(
                self.walk(&test)
                    .await?
                    .into_iter()
                    .filter(|(start, _)| start.good.is_some())
                    .map(|(start, _)| start.tool.key.clone()),
            );
            if self.is_lost().await {
                self.restart().await?;
            }
        }
        Ok(worked)
    }

    /// Whether a start's earlier steps must be sent again: it may use up what they made, or their process is gone.
    pub(super) async fn is_stale(&self, start: &Start) -> bool {
        let (Some((test, index)), last) = (&start.step, start.before.last().copied()) else {
            return false;
        };
        let is_another_caller = test.test().steps()[*index].caller_name() != self.caller.as_deref();
        let is_gone = self.server.look(move |session| {
            last.is_some_and(|last| session.calls[last].connection + 1 < session.connections.len())
        });
        is_another_caller || last.is_some() && !reads(&start.tool) || is_gone.await.unwrap_or(false)
    }

    /// Sends a start's earlier steps, and fills its arguments from them.
    pub(super) async fn prepare(&mut self, start: &mut Start) -> Result<(), Failure> {
        let Some((test, index)) = start.step.clone() else {
            return Ok(());
        };
        let (steps, mut captured, mut before) = (test.test().steps(), given(&test), Vec::new());
        let mut has_worked = true;
        for step in &steps[..index] {
            if let Some(call) = self.take(step, &mut captured).await? {
                has_worked &= succeeded(&call);
                before.push(call.id);
            }
        }
        self.call_as(&steps[index]).await?;
        if let Some(Value::Object(arguments)) = self
            .fill(&steps[index].args.1, &captured)
            .filter(|_| has_worked)
        {
            start.arguments = arguments;
        }
        start.before = before;
        Ok(())
    }
}
