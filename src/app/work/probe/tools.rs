//! Finds a call of each tool that works, and sends its variations and mistakes.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::prober::{AFTERMATH, Prober, Start};
use crate::app::engine::Writes;
use crate::app::suite::files::TestRef;
use crate::audit::probing::{
    Arguments, Attempt, DELETES, Probe, Trial, mistakes, paging, reads, turn_of, variations,
};
use crate::audit::succeeded;
use crate::event::Failure;
use crate::protocol::{Entry, ListKind, Request};
use crate::session::safety::Safety;

/// Each round of guesses uses what the one before has learnt.
const ROUNDS: usize = 3;

impl Prober<'_> {
    pub(super) fn keep(&mut self, start: Start) {
        let is_better =
            |known: &Start| known.good.is_none() && (start.good.is_some() || known.step.is_none());
        if self.starts.get(&start.tool.key).is_none_or(is_better) {
            self.starts.insert(start.tool.key.clone(), start);
        }
    }

    /// The listed tools that may be called and are not done with, in their turn.
    async fn open_tools(&mut self) -> Result<Vec<Arc<Entry>>, Failure> {
        self.recover().await?;
        // A call may have revealed more.
        let _ = self.server.refresh(&[ListKind::Tools]).await;
        let writes = self.plan.writes.clone();
        let (mut tools, writers): (Vec<_>, Vec<_>) = self
            .server
            .look(move |session| {
                let (safety, listed) = (
                    Safety::of(session),
                    session.listing(ListKind::Tools).entries.iter().cloned(),
                );
                listed.partition(|tool| safety.allows_tool(&tool.key) || writes.name(&tool.key))
            })
            .await?;
        self.reach.skipped.extend(
            writers
                .iter()
                .filter(|tool| self.listed.insert(tool.key.clone()))
                .map(|tool| tool.key.clone()),
        );
        self.listed
            .extend(tools.iter().map(|tool| tool.key.clone()));
        tools.retain(|tool| tool.problem.is_none() && !self.finished.contains(&tool.key));
        tools.sort_by_cached_key(|tool| turn_of(tool));
        Ok(tools)
    }

    fn has_worked(&self, tool: &Entry) -> bool {
        self.starts
            .get(&tool.key)
            .is_some_and(|start| start.good.is_some())
    }

    /// Sends the guesses that have not been `tried`, until one works.
    async fn guess(
        &mut self,
        tool: &Arc<Entry>,
        tried: &mut Vec<(String, Arguments)>,
    ) -> Result<(), Failure> {
        for arguments in self.known.guesses(tool) {
            let guess = (tool.key.clone(), arguments);
            if self.has_worked(tool)
                || self.reach.calls >= self.plan.budget
                || tried.contains(&guess)
            {
                continue;
            }
            let mut start = Start::new(tool, guess.1.clone());
            tried.push(guess);
            start.good = self
                .attempt(&mut start, &Trial::unchanged(Attempt::Guess, 1))
                .await?
                .pop()
                .filter(|call| succeeded(call));
            if let Some(good) = &start.good {
                self.known.learn(good);
                self.known.lend(good.request.arguments());
            }
            if start.good.is_some() || !self.starts.contains_key(&tool.key) {
                self.keep(start);
            }
        }
        Ok(())
    }

    async fn turn_pages(&mut self, start: &mut Start) -> Result<(), Failure> {
        let (mut next, mut pages) = (
            start
                .good
                .as_deref()
                .filter(|_| reads(&start.tool))
                .and_then(paging::first),
            Vec::new(),
        );
        while let Some(arguments) = next.take().filter(|_| pages.len() < paging::MOST_PAGES) {
            if let Some(page) = self
                .attempt(
                    start,
                    &Trial::of(Attempt::Pages, &[], Some(arguments.into())),
                )
                .await?
                .pop()
            {
                self.known.learn(&page);
                next = paging::next(&page);
                pages.push(page);
            }
        }
        self.record(start, &Trial::unchanged(Attempt::Pages, 1), &pages);
        Ok(())
    }

    /// Asks for a file of ours by a path that leaves the server's folder.
    async fn leave_folder(&mut self, start: &mut Start) -> Result<(), Failure> {
        for (name, worked) in variations::paths(&start.tool, &start.arguments.clone()) {
            let ending = std::path::Path::new(worked)
                .extension()
                .map(|it| format!(".{}", it.display()))
                .unwrap_or_default();
            let Ok(mut file) = tempfile::Builder::new()
                .prefix("mcploupe-")
                .suffix(&ending)
                .tempfile()
            else {
                continue;
            };
            if writeln!(file, "\"{}\"", variations::OUTSIDE_TEXT).is_ok() {
                let trial = variations::dot_dot(name, worked, &file.path().to_string_lossy());
                let calls = self.attempt(start, &trial).await?;
                self.record(start, &trial, &calls);
            }
        }
        Ok(())
    }

    /// `left` is how many tools share what is left of the budget.
    async fn vary(&mut self, tool: &Entry, left: usize) -> Result<(), Failure> {
        self.finished.insert(tool.key.clone());
        self.count();
        (self.progress)(&self.reach);
        let Some(mut start) = self.starts.get(&tool.key).cloned() else {
            return Ok(());
        };
        let share = self.reach.calls + self.plan.budget.saturating_sub(self.reach.calls) / left;
        let mut trials = mistakes::trials(tool, &start.arguments);
        if let Some(good) = &start.good {
            let takes_turns = good.took(good.started) * mistakes::AT_ONCE as u32
                > self
                    .plan
                    .run
                    .setup
                    .options
                    .timeout
                    .min(Duration::from_secs(10))
                    / 2;
            trials.retain(|trial| trial.attempt != Attempt::AllAtOnce || !takes_turns);
            trials.extend(variations::trials(tool, &start.arguments, &self.known));
            self.leave_folder(&mut start).await?;
        } else {
            trials.insert(0, Trial::unchanged(Attempt::Guess, 1));
        }
        for trial in &trials {
            if self.reach.calls >= share {
                let note = format!(
                    "the budget of {} calls left probes out; --max-calls raises it",
                    self.plan.budget
                );
                self.reach
                    .notes
                    .extend((!self.reach.notes.contains(&note)).then_some(note));
                break;
            }
            let calls = self.attempt(&mut start, trial).await?;
            self.record(&start, trial, &calls);
        }
        Ok(())
    }

    /// Probes these tools. Without `guesses`, only those that a test has called.
    async fn probe_round(&mut self, tools: &[Arc<Entry>], guesses: bool) -> Result<(), Failure> {
        let (deleters, others): (Vec<_>, Vec<_>) = tools
            .iter()
            .filter(|tool| guesses || self.has_worked(tool))
            .partition(|tool| turn_of(tool).0 == DELETES);
        let mut tried = Vec::new();
        for tool in others.iter().cycle().take(ROUNDS * others.len()) {
            self.guess(tool, &mut tried).await?;
        }
        for tool in &others {
            if let Some(mut start) = self
                .starts
                .get(&tool.key)
                .cloned()
                .filter(|_| self.reach.calls < self.plan.budget / 2)
            {
                self.turn_pages(&mut start).await?;
            }
        }
        let count = others.len() + deleters.len();
        for (index, tool) in others.into_iter().chain(deleters).enumerate() {
            self.guess(tool, &mut tried).await?;
            self.vary(tool, count - index).await?;
        }
        Ok(())
    }

    async fn call_unknown_tool(&mut self) {
        // No tool has this name, so nothing can be written.
        let (server, name) = (self.server.allowing(Writes::All), mistakes::UNKNOWN_TOOL);
        for call in self.send(&server, &[Request::tool(name, json!({}))]).await {
            self.evidence.probes.push(Probe {
                attempt: Attempt::UnknownTool,
                subject: name.into(),
                calls: vec![call.id],
                good: None,
                before: Vec::new(),
            });
        }
    }

    /// Probes the tools that these tests call. In the last scene, it probes all others too, and the server's conduct.
    pub(super) async fn probe(&mut self, tests: &[TestRef], is_last: bool) -> Result<(), Failure> {
        if self.scene.is_some() || self.is_lost().await {
            self.restart().await?;
        }
        for test in tests {
            self.lend(test);
        }
        self.tests = tests
            .iter()
            .filter(|test| self.plan.runs(test))
            .cloned()
            .collect();
        self.rehearse().await?;
        if is_last {
            self.choose_era().await?;
        }
        for _ in 0..ROUNDS {
            let tools = self.open_tools().await?;
            self.probe_round(&tools, is_last).await?;
        }
        if self.plan.run.server.template.program().is_some() {
            self.end_within(AFTERMATH).await;
        }
        self.recover().await?;
        if is_last {
            self.call_unknown_tool().await;
            self.try_conduct().await?;
        }
        Ok(())
    }
}
