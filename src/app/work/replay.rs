//! Sends a recording's requests again, in order, and compares each answer with the recorded one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::app::engine::{Answers, Handle, NotCalled, Writes};
use crate::app::locate::Recording;
use crate::client::Capabilities;
use crate::compare::answer::{Comparer, Difference, Rules, StaleId};
use crate::event::{Cause, Failure};
use crate::protocol::json::{each, walk_mut};
use crate::protocol::listing::is_idempotency_key;
use crate::protocol::{Json, LIST_ROOTS, Request};
use crate::secrets::placeholder::{escape, placeholders};
use crate::secrets::{Secrets, Source};
use crate::session::safety::Safety;
use crate::session::{Call, CallId, Outcome, Session, Stage};

pub(crate) struct Replayed {
    pub recorded: Arc<Call>,
    /// The call that was made in its place, or why none was.
    pub fresh: Result<CallId, StaleId>,
    /// What was sent in its place, without secrets.
    pub sent: Request,
    pub took: Duration,
    pub is_answered: bool,
    pub differences: Vec<Difference>,
    /// What the server wrote during a call that differs, without secrets.
    pub stderr: Vec<String>,
}

impl Replayed {
    pub(crate) fn is_same(&self) -> bool {
        self.fresh.is_ok() && self.differences.is_empty()
    }
}

pub(crate) struct Replay {
    pub recording: Recording,
    pub calls: Vec<Arc<Call>>,
    /// Calls that were cancelled or never answered.
    pub left_out: usize,
    pub comparer: Comparer,
    pub results: Vec<Replayed>,
    withheld: Vec<String>,
    secrets: Secrets,

    /// Idempotency keys, recorded to fresh.
    keys: HashMap<String, String>,
    /// Those of them that the latest request had.
    keys_in_use: Vec<(String, String)>,
}

/// `stored` is the text that has the secret's placeholder, which says where else the value may come from.
fn unfilled(name: &str, stored: &Value) -> anyhow::Error {
    let stored = stored.to_string();
    let other_way = match placeholders(&stored)
        .iter()
        .find(|it| it.name == name)
        .map(|it| it.source)
    {
        Some(Source::Flag) => ", -e or -H",
        Some(Source::Variable) => ", or set the variable",
        Some(Source::Header) => ", or give the header",
        Some(Source::Answer) => " or --answer",
        _ => "",
    };
    anyhow::anyhow!(
        "the recording needs the secret {name}; pass it with --secret {name}=VALUE{other_way}"
    )
}

/// A call with its answer rewritten.
fn with_answer(call: &Call, rewrite: impl FnOnce(&str) -> String) -> Call {
    let mut call = call.clone();
    if let Stage::Done(
        Outcome::Ok(json) | Outcome::ToolError(json) | Outcome::ProtocolError(json),
    ) = &mut call.stage
    {
        *json = Json::parse(rewrite(json.text())).unwrap_or_else(|_| json.clone());
    }
    call
}

impl Replay {
    /// Refuses a recording that has nothing to send, or that needs a secret which we lack.
    pub(crate) fn new(
        recording: Recording,
        rules: Rules,
        withheld: Vec<String>,
        secrets: Secrets,
    ) -> Result<Self> {
        let (mut calls, left_out): (Vec<Arc<Call>>, Vec<_>) = recording
            .session
            .history()
            .cloned()
            .partition(|call| call.answer().is_some());
        if calls.is_empty() {
            bail!(
                "there is nothing to replay: the recording has no answered call ({} unanswered)",
                left_out.len()
            );
        }
        // Connections that were recorded side by side are replayed one after another.
        calls.sort_by_key(|call| call.connection);
        let mut issued = BTreeSet::new();
        for call in &calls {
            let answers = call
                .questions
                .iter()
                .filter_map(|id| recording.session.questions[*id].answer.as_ref())
                .map(Json::value);
            for sent in answers.chain([&call.request.params]) {
                if let Some(name) = secrets
                    .restore(&mut sent.clone())
                    .difference(&issued)
                    .next()
                {
                    return Err(unfilled(name, sent));
                }
            }
            // A secret that the server gave out, it will give out again.
            issued.extend(
                placeholders(call.answer().map_or("", Json::text))
                    .iter()
                    .map(|it| it.name.to_owned()),
            );
        }
        let (results, keys) = Default::default();
        let comparer = Comparer::new(rules, calls.iter().map(AsRef::as_ref));

        Ok(Self {
            recording,
            calls,
            left_out: left_out.len(),
            comparer,
            results,
            withheld,
            secrets,
            keys,
            keys_in_use: Vec::new(),
        })
    }

    /// What the recorded client declared when it made the next call.
    pub(crate) fn capabilities(&self) -> Capabilities {
        let call = &self.calls[self.results.len()];
        let connection = &self.recording.session.connections[call.connection];
        let mut capabilities = Capabilities::like(&connection.client_capabilities);
        // A legacy client declares nothing for tasks: it asks for one in the call.
        if !connection.is_modern() {
            capabilities.tasks = call.task.is_some();
        }
        for name in &self.withheld {
            capabilities.withhold(name);
        }
        capabilities
    }

    pub(crate) fn roots(&self) -> Vec<String> {
        let answer = self
            .recording
            .session
            .questions
            .iter()
            .filter(|it| it.method == LIST_ROOTS)
            .find_map(|it| it.answer.as_ref());
        answer
            .into_iter()
            .flat_map(|it| each(&it.value()["roots"]))
            .filter_map(|root| Some(root["uri"].as_str()?.to_owned()))
            .collect()
    }

    /// The calls that may change something, by the word of the server as it is now.
    pub(crate) fn writers(&self, live: &Session) -> Vec<&Arc<Call>> {
        let (now, then) = (Safety::of(live), Safety::of(&self.recording.session));
        // A tool that is no longer listed is judged as it was, so that its absence shows as a difference.
        let is_safe = |request: &Request| {
            if now.lists(request.subject()) {
                now.allows(request)
            } else {
                then.allows(request)
            }
        };
        self.calls
            .iter()
            .filter(|call| !is_safe(&call.request))
            .collect()
    }

    /// Reports each call once it has been compared. The user has agreed to the calls that may write.
    pub(crate) async fn run(
        &mut self,
        server: &Handle,
        report: &mut impl FnMut(&Replayed),
    ) -> Result<(), Failure> {
        // Calls have been sent by now, so whatever goes wrong is no mere refusal.
        let unusable = |error: anyhow::Error| Failure::new(Cause::Unusable, format!("{error:#}"));
        let mut connection = self.calls[0].connection;
        for recorded in self.calls.clone() {
            let capabilities = self.capabilities();
            // Each recorded connection met a fresh process or session.
            if std::mem::replace(&mut connection, recorded.connection) == recorded.connection {
                server.declare(capabilities).await?;
            } else {
                server.command(|client| client.options.capabilities = capabilities);
                server.restart().await?;
            }
            let (request, carried) = self.renewed(&recorded).map_err(unusable)?;
            let writes = if carried.is_ok() {
                Writes::All
            } else {
                Writes::none()
            };
            let answers = self.answers(&recorded).map_err(unusable)?;
            match (
                server
                    .allowing(writes)
                    .answering(answers)
                    .call(request)
                    .await,
                carried,
            ) {
                (Err(NotCalled::MayWrite), Err(stale)) => self.hold_back(recorded, stale),
                (fresh, _) => self.compare(recorded, &*fresh?),
            }
            self.results.last().into_iter().for_each(&mut *report);
        }
        Ok(())
    }

    fn hold_back(&mut self, recorded: Arc<Call>, why: StaleId) {
        self.comparer.skip(&recorded);
        self.results.push(Replayed {
            fresh: Err(StaleId(self.secrets.text(&why.0).into_owned())),
            sent: (*recorded.request).clone(),
            recorded,
            took: Duration::ZERO,
            is_answered: true,
            differences: Vec::new(),
            stderr: Vec::new(),
        });
    }

    /// The request to send now, and whether each id in it is still good.
    fn renewed(&mut self, recorded: &Call) -> Result<(Request, Result<(), StaleId>)> {
        let mut params = self.restored(&recorded.request.params)?;
        let mut keys = Vec::new();
        walk_mut("", &mut params, &mut |name, value| {
            keys.extend(
                value
                    .as_str()
                    .filter(|_| is_idempotency_key(name))
                    .map(str::to_owned),
            );
        });
        let carried = self.comparer.carry(recorded.request.subject(), &mut params);
        let mut keys = keys.into_iter();
        self.keys_in_use.clear();
        walk_mut("", &mut params, &mut |name, value| {
            if let Some(old) = (value.is_string() && is_idempotency_key(name))
                .then(|| keys.next())
                .flatten()
            {
                let longest = recorded.entry.as_ref().and_then(|tool| {
                    tool.value()["inputSchema"]["properties"][name]["maxLength"].as_u64()
                });
                let fresh = || {
                    uuid::Uuid::new_v4()
                        .to_string()
                        .chars()
                        .take(longest.unwrap_or(36) as usize)
                        .collect()
                };
                let new = self.keys.entry(old.clone()).or_insert_with(fresh);
                *value = new.as_str().into();
                self.keys_in_use.push((old, new.clone()));
            }
        });
        Ok((Request::new(&recorded.request.method, params), carried))
    }

    fn restored(&self, stored: &Value) -> Result<Value> {
        let mut value = stored.clone();
        match self.secrets.restore(&mut value).first() {
            Some(name) => Err(unfilled(name, stored)),
            None => Ok(value),
        }
    }

    /// The recorded answers to a call's questions, with this run's secrets and ids.
    fn answers(&mut self, recorded: &Call) -> Result<Answers> {
        let mut answers = Vec::new();
        for id in &recorded.questions {
            let question = self.recording.session.questions[*id].clone();
            let mut answer = question
                .answer
                .as_ref()
                .map(|it| self.restored(it.value()))
                .transpose()?;
            answer.take_if(|answer| {
                self.comparer
                    .carry(recorded.request.subject(), answer)
                    .is_err()
            });
            answers.push((question, answer));
        }
        Ok(Answers::Recorded(answers))
    }

    /// Both answers are first made to look as this run would store them, with the recorded idempotency keys.
    fn compare(&mut self, recorded: Arc<Call>, fresh: &Call) {
        let sent = Request::new(
            &fresh.request.method,
            self.secrets.masked(&fresh.request.params),
        );

        let mut new = with_answer(fresh, |json| {
            let mut json = self.secrets.json(&escape(json)).into_owned();
            for (old, new) in &self.keys_in_use {
                json = json.replace(new, old);
            }
            json
        });
        new.request = Arc::new(sent.clone());
        let old = with_answer(&recorded, |json| self.secrets.as_stored_now(json));
        let mut differences = self.comparer.compare(&old, &new);
        for (name, value) in self.comparer.take_reissued() {
            self.secrets.reissue(&name, &value);
        }
        let stderr = if differences.is_empty() {
            Vec::new()
        } else {
            self.secrets.lines(&fresh.stderr.lines())
        };
        // A secret that has only just been learnt may stand in a difference too.
        for value in differences
            .iter_mut()
            .filter_map(|difference| difference.new.as_mut())
        {
            *value =
                serde_json::from_str(&self.secrets.json(&value.to_string())).unwrap_or_default();
        }
        self.results.push(Replayed {
            recorded,
            fresh: Ok(fresh.id),
            stderr,
            sent,
            took: fresh.took(fresh.started),
            is_answered: fresh.answer().is_some(),
            differences,
        });
    }
}
