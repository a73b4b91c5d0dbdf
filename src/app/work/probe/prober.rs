//! Sends probes, and finds the call that is to blame when the server dies or stops answering.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::{Plan, Reach};
use crate::app::engine::{Answers, Handle};
use crate::app::suite::files::TestRef;
use crate::app::work::test::scene::Scene;
use crate::audit::probing::guesses::Known;
use crate::audit::probing::{Arguments, Attempt, Evidence, Lapse, LapseKind, Probe, Trial};
use crate::event::{Cause, Failure, Origin};
use crate::protocol::text::{excerpt, quotation};
use crate::protocol::{Entry, Request};
use crate::secrets::placeholder::placeholders;
use crate::session::{Call, CallId, Outcome};
use crate::transport::Endpoint;

/// A process may die this long after the answer that killed it.
pub(super) const AFTERMATH: Duration = Duration::from_millis(150);
/// How many of the latest probes are tried alone, to find the one to blame.
const SUSPECTS: usize = 4;
const MOST_CRASHES: usize = 12;

/// A call that probes start from.
#[derive(Clone)]
pub(super) struct Start {
    pub tool: Arc<Entry>,
    pub arguments: Arguments,
    /// The test that it is a step of, and which.
    pub step: Option<(TestRef, usize)>,
    /// The call, if it has worked.
    pub good: Option<Arc<Call>>,
    /// The earlier steps, as they were last sent.
    pub before: Vec<CallId>,
}

pub(super) struct Prober<'a> {
    pub plan: &'a Plan,
    pub server: Handle,
    pub scene: Option<Scene>,
    /// The scene's tests, which are run again on each new process.
    pub tests: Vec<TestRef>,
    pub known: Known,
    /// For each tool that has been called, the best call so far.
    pub starts: BTreeMap<String, Start>,
    pub finished: HashSet<String>,
    pub listed: HashSet<String>,
    pub evidence: Evidence,
    pub reach: Reach,
    pub progress: &'a mut dyn FnMut(&Reach),
    pub recent: VecDeque<(Start, Trial)>,
    /// The subjects and the requests that are known to end or stall the server.
    pub fatal: HashSet<String>,
    pub caller: Option<String>,
    /// Where the connection led before the probes began.
    home: Endpoint,
    is_lost: bool,
    crashes: usize,
}

fn loss(call: &Call) -> Option<&Failure> {
    match call.outcome() {
        Some(Outcome::NoAnswer(why))
            if matches!(
                why.cause,
                Cause::Exited | Cause::TimedOut | Cause::StreamClosed | Cause::Unreachable
            ) =>
        {
            Some(why)
        }
        _ => None,
    }
}

impl Start {
    pub(super) fn new(tool: &Arc<Entry>, arguments: Arguments) -> Self {
        Self {
            tool: tool.clone(),
            arguments,
            step: None,
            good: None,
            before: Vec::new(),
        }
    }
}

impl<'a> Prober<'a> {
    pub(super) async fn new(
        plan: &'a Plan,
        server: &Handle,
        progress: &'a mut dyn FnMut(&Reach),
    ) -> Result<Self, Failure> {
        Ok(Self {
            plan,
            home: server
                .until(|client| Some(client.endpoint().clone()))
                .await?,
            server: server
                .by(Origin::Probe)
                .answering(Answers::Recorded(Vec::new()))
                .allowing(plan.writes.clone()),
            scene: None,
            tests: Vec::new(),
            known: Known::default(),
            starts: BTreeMap::new(),
            finished: HashSet::new(),
            listed: HashSet::new(),
            evidence: Evidence::default(),
            reach: Reach {
                notes: plan.notes.clone(),
                ..Reach::default()
            },
            progress,
            recent: VecDeque::new(),
            fatal: HashSet::new(),
            caller: None,
            is_lost: false,
            crashes: 0,
        })
    }

    pub(super) async fn stop_server(&self) {
        self.server.command(crate::client::Client::close);
        let _ = self.server.until(|client| client.end().map(drop)).await;
    }

    /// Starts the scene's server anew, or else the one that the probes began on.
    pub(super) async fn start_as(&mut self, caller: Option<String>) -> Result<(), Failure> {
        let run = &self.plan.run;
        let endpoint = match (
            &self.scene,
            caller.as_deref().or(run.server.caller.as_deref()),
        ) {
            (Some(scene), name) => {
                scene
                    .server(name, None)
                    .map_err(|trouble| trouble.failure)?
                    .endpoint
            }
            (None, name) if caller.is_some() => {
                let server = run
                    .server
                    .as_caller(name, &run.setup.callers, &run.setup.secrets);
                server
                    .map_err(|error| Failure::new(Cause::Unusable, error.to_string()))?
                    .endpoint
            }
            (None, _) => self.home.clone(),
        };
        (self.caller, self.is_lost) = (caller, false);
        self.server.command(|client| client.restart_at(endpoint));
        self.server.listed().await
    }

    pub(super) async fn restart(&mut self) -> Result<(), Failure> {
        self.start_as(self.caller.clone()).await
    }

    /// Why the connection has ended, if it does so within this time.
    pub(super) async fn end_within(&self, wait: Duration) -> Option<Failure> {
        tokio::time::timeout(wait, self.server.until(|_| None::<()>))
            .await
            .ok()?
            .err()
    }

    /// The server's last line of stderr, to follow a message.
    pub(super) async fn last_words(&self) -> String {
        let lines = self
            .server
            .look(|session| session.connection().map(|it| it.stderr.lines()))
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        let is_telling = |line: &&String| {
            !line.starts_with(' ')
                && (line.contains("rror") || line.contains("xception") || line.contains("panic"))
        };
        let last = lines
            .iter()
            .rev()
            .take(40)
            .find(is_telling)
            .or(lines.last());
        last.map(|line| {
            format!(
                "; stderr has \"{}\"",
                quotation(&self.plan.run.setup.secrets.text(line), 160)
            )
        })
        .unwrap_or_default()
    }

    fn note_secrets(&mut self, call: &Call) {
        let (secrets, Some(answer)) = (&self.plan.run.setup.secrets, call.answer()) else {
            return;
        };
        let std::borrow::Cow::Owned(masked) = secrets.given_in_json(answer.text()) else {
            return;
        };
        let sent = call.request.params.to_string();
        let sent = format!("{}{}", secrets.given_in_json(&sent), answer.text());
        let sent: Vec<&str> = placeholders(&sent).into_iter().map(|it| it.name).collect();
        if let Some(secret) = placeholders(&masked)
            .into_iter()
            .find(|it| !sent.contains(&it.name))
        {
            let message = format!(
                "an answer holds the secret {}, for {}",
                secret.name,
                excerpt(&secrets.masked(call.request.arguments()).to_string(), 120)
            );
            self.evidence.lapses.push(Lapse {
                kind: LapseKind::Secret,
                subject: call.request.subject().into(),
                message,
                call: Some(call.id),
                is_in_answer: true,
                shared_cause: Some(secret.name.to_owned()),
            });
        }
    }

    /// Sends requests at once. Those that may write, or are known to be fatal, are left out.
    pub(super) async fn send(&mut self, server: &Handle, requests: &[Request]) -> Vec<Arc<Call>> {
        let sendable = requests
            .iter()
            .filter(|request| !self.fatal.contains(&request.params.to_string()));
        let calls: Vec<Arc<Call>> = join_all(sendable.map(|request| server.call(request.clone())))
            .await
            .into_iter()
            .flatten()
            .collect();
        self.reach.calls += calls.len();
        self.is_lost |= calls.iter().any(|call| loss(call).is_some());
        for call in &calls {
            self.note_secrets(call);
        }
        calls
    }

    pub(super) async fn is_lost(&self) -> bool {
        self.is_lost || self.server.has_ended().await
    }

    pub(super) fn remember(&mut self, start: &Start, trial: &Trial) {
        self.recent.push_front((start.clone(), trial.clone()));
        self.recent.truncate(SUSPECTS);
    }

    async fn send_trial(&mut self, start: &Start, trial: &Trial) -> Vec<Arc<Call>> {
        let (requests, server) = (
            trial.requests(
                &start.tool,
                &start.arguments,
                &uuid::Uuid::new_v4().to_string(),
            ),
            self.server.clone(),
        );
        let mut calls = Vec::new();
        for requests in requests.chunks(if trial.attempt == Attempt::AllAtOnce {
            requests.len()
        } else {
            1
        }) {
            calls.extend(self.send(&server, requests).await);
        }
        calls
    }

    /// Sends a trial on a new process. Gives its calls, and a lapse if the server does not get over them.
    async fn alone(
        &mut self,
        mut start: Start,
        trial: &Trial,
    ) -> Result<(Vec<Arc<Call>>, Option<Lapse>), Failure> {
        self.restart().await?;
        self.prepare(&mut start).await?;
        if self.is_lost().await {
            return Ok((Vec::new(), None));
        }
        let calls = self.send_trial(&start, trial).await;
        let unanswered = calls
            .iter()
            .find_map(|call| Some((call, format!("got no answer: {}", loss(call)?))));
        let (call, fate, is_in_answer) = match (unanswered, calls.last()) {
            (Some((call, fate)), _) => (call, fate, trial.values.len() == 1),
            (None, Some(call)) if let Some(why) = self.end_within(AFTERMATH).await => {
                (call, format!("was answered, and then {why}"), false)
            }
            _ => return Ok((calls, None)),
        };
        let subject = trial.subject(&start.tool.key);
        let sent = excerpt(
            &self
                .plan
                .run
                .setup
                .secrets
                .masked(call.request.arguments())
                .to_string(),
            120,
        );
        let message = format!(
            "{} in {sent} {fate}, also when sent alone{}",
            trial.attempt.words(),
            self.last_words().await
        );
        // Each further hang would cost the whole timeout twice.
        let has_hung = loss(call).is_some_and(|why| why.cause == Cause::TimedOut);
        self.fatal.extend(
            [call.request.params.to_string(), subject.clone()]
                .into_iter()
                .chain(has_hung.then(|| start.tool.key.clone())),
        );
        let lapse = Lapse {
            kind: LapseKind::NoAnswer,
            subject,
            message,
            call: Some(call.id),
            is_in_answer,
            shared_cause: None,
        };
        self.record(&start, trial, &calls);
        Ok((Vec::new(), Some(lapse)))
    }

    /// If the server is lost, finds the probe to blame and starts it again. Gives the calls that the latest probe then made.
    pub(super) async fn recover(&mut self) -> Result<Option<Vec<Arc<Call>>>, Failure> {
        if !self.is_lost().await {
            return Ok(None);
        }
        self.crashes += 1;
        let (suspects, words) = (std::mem::take(&mut self.recent), self.last_words().await);
        let names: Vec<String> = suspects
            .iter()
            .rev()
            .map(|(start, trial)| trial.subject(&start.tool.key))
            .collect();
        let unblamed = |why: &str| {
            Lapse::of_server(
                LapseKind::NoAnswer,
                format!(
                    "it stopped answering after calls of {}, {why}{words}",
                    names.join(", ")
                ),
            )
        };
        let (mut latest, mut blamed) = (None, None);
        for (start, trial) in suspects {
            let (calls, lapse) = self
                .alone(start, &trial)
                .await
                .inspect_err(|_| self.evidence.lapses.push(unblamed("and did not come back")))?;
            latest.get_or_insert(calls);
            blamed = lapse;
            if blamed.is_some() {
                break;
            }
        }
        self.evidence
            .lapses
            .push(blamed.unwrap_or_else(|| unblamed("and none of them does that alone")));
        if self.crashes == MOST_CRASHES {
            return Err(Failure::new(
                Cause::Limit,
                format!("the server was lost {MOST_CRASHES} times"),
            ));
        }
        self.restart().await?;
        self.restore().await?;
        Ok(latest)
    }

    /// Sends a trial, and gives its calls. There are none if it ended the server.
    pub(super) async fn attempt(
        &mut self,
        start: &mut Start,
        trial: &Trial,
    ) -> Result<Vec<Arc<Call>>, Failure> {
        self.recover().await?;
        if self.fatal.contains(&trial.subject(&start.tool.key))
            || self.fatal.contains(&start.tool.key)
        {
            return Ok(Vec::new());
        }
        if self.is_stale(start).await {
            self.prepare(start).await?;
        }
        self.remember(start, trial);
        let calls = self.send_trial(start, trial).await;
        Ok(self.recover().await?.unwrap_or(calls))
    }

    pub(super) fn record(&mut self, start: &Start, trial: &Trial, calls: &[Arc<Call>]) {
        if !calls.is_empty() {
            self.evidence.probes.push(Probe {
                attempt: trial.attempt,
                subject: trial.subject(&start.tool.key),
                calls: calls.iter().map(|call| call.id).collect(),
                good: start.good.as_ref().map(|good| good.id),
                before: start.before.clone(),
            });
        }
    }

    pub(super) fn count(&mut self) {
        let unreached = self.starts.iter().filter(|(_, start)| start.good.is_none());
        self.reach.unreached = unreached.map(|(name, _)| name.clone()).collect();
        (self.reach.tools, self.reach.probed) = (self.listed.len(), self.starts.len());
        self.reach.worked = self.starts.len() - self.reach.unreached.len();
    }

    pub(super) fn finish(mut self) -> (Evidence, Reach) {
        self.count();
        (self.evidence, self.reach)
    }
}
