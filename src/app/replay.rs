//! Sends a recording's requests again, in order, and compares each answer with the recorded one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::client::{Capabilities, Client};
use crate::compare::answer::{Comparer, Difference};
use crate::event::placeholder::placeholders;
use crate::event::redact::{Redactor, Secrets};
use crate::protocol::json::{each, walk_mut};
use crate::protocol::listing::is_idempotency_key;
use crate::protocol::{Json, LIST_ROOTS, ListKind, Request, task};
use crate::session::{Call, CallId, Outcome, Question, QuestionId, Session, Stage};

pub struct Replayed {
    pub recorded: Arc<Call>,
    /// What was sent in its place, without secrets.
    pub sent: Request,
    pub took: Duration,
    pub is_answered: bool,
    pub differences: Vec<Difference>,
}

pub struct Replay {
    recording: Session,
    pub calls: Vec<Arc<Call>>,
    /// Calls that were cancelled or never answered.
    pub left_out: usize,
    pub comparer: Comparer,
    pub results: Vec<Replayed>,
    withheld: Vec<String>,
    secrets: Secrets,
    /// The secrets that the server gave out this time, under their recorded names.
    issued: Redactor,
    /// The recorded connection that the live one stands for.
    connection: usize,
    /// Idempotency keys, recorded to fresh.
    keys: HashMap<String, String>,
    sent: Option<CallId>,
    used_answers: BTreeSet<QuestionId>,
}

fn unfilled(name: &str) -> anyhow::Error {
    anyhow::anyhow!("the recording needs the secret {name}; pass it with -e, -H or --secret {name}=VALUE")
}

impl Replay {
    /// Refuses a recording that has nothing to send, or that needs a secret which we lack.
    pub fn new(recording: Session, comparer: Comparer, withheld: Vec<String>, secrets: Secrets) -> Result<Self> {
        let (mut calls, left_out): (Vec<Arc<Call>>, Vec<_>) =
            recording.history().cloned().partition(|call| call.answer().is_some());
        if calls.is_empty() {
            bail!("there is nothing to replay: the recording has no answered call ({} unanswered)", left_out.len());
        }
        // Connections that were recorded side by side are replayed one after another.
        calls.sort_by_key(|call| call.connection);
        let mut issued = BTreeSet::new();
        for call in &calls {
            let answers =
                call.questions.iter().filter_map(|id| recording.questions[*id].answer.as_ref()).map(Json::value);
            for sent in answers.chain([&call.request.params]) {
                if let Some(name) = secrets.lock().fill(&mut sent.clone()).difference(&issued).next() {
                    return Err(unfilled(name));
                }
            }
            // A secret that the server gave out, it will give out again.
            issued.extend(call.answer().into_iter().flat_map(|answer| placeholders(answer.text())).map(str::to_owned));
        }
        let (results, keys, used_answers, issued) = Default::default();
        let connection = calls[0].connection;
        Ok(Self {
            recording,
            calls,
            left_out: left_out.len(),
            comparer,
            results,
            withheld,
            secrets,
            issued,
            connection,
            keys,
            sent: None,
            used_answers,
        })
    }

    /// What the recorded client declared when it made the next call.
    pub fn capabilities(&self) -> Capabilities {
        let call = &self.calls[self.results.len()];
        let connection = &self.recording.connections[call.connection];
        let declared = &connection.client_capabilities;
        let tasks = if connection.is_modern() {
            declared["extensions"].get(task::EXTENSION).is_some()
        } else {
            call.task.is_some()
        };
        let mut capabilities = Capabilities::like(declared, tasks);
        self.withheld.iter().for_each(|name| capabilities.withhold(name));
        capabilities
    }

    pub fn roots(&self) -> Vec<String> {
        let answer =
            self.recording.questions.iter().filter(|it| it.method == LIST_ROOTS).find_map(|it| it.answer.as_ref());
        answer
            .into_iter()
            .flat_map(|it| each(&it.value()["roots"]))
            .filter_map(|root| Some(root["uri"].as_str()?.to_owned()))
            .collect()
    }

    /// The calls that may change something, by the word of the server as it is now.
    pub fn writers(&self, live: &Session) -> Vec<&Arc<Call>> {
        let tools = &live.listing(ListKind::Tools).entries;
        let mut is_safe: HashMap<&str, bool> = HashMap::new();
        tools.iter().for_each(|tool| *is_safe.entry(&tool.key).or_insert(true) &= tool.is_read_only());
        let listed = |call: &Call| is_safe.get(call.request.subject()).copied().filter(|_| call.is_tool());
        self.calls.iter().filter(|call| !listed(call).unwrap_or_else(|| call.is_read_only())).collect()
    }

    /// Does what can be done now; true once every call has been compared.
    pub fn advance(&mut self, client: &mut Client) -> Result<bool> {
        while let Some(recorded) = self.calls.get(self.results.len()).cloned() {
            match self.sent.map(|id| client.session().calls[id].clone()) {
                Some(call) if call.outcome().is_some() => self.compare(recorded, &call),
                Some(call) => {
                    self.answer_questions(&recorded, client)?;
                    if client.session().calls[call.id].outcome().is_none() {
                        return Ok(false);
                    }
                }
                // Each recorded connection met a fresh process or session.
                None if recorded.connection != self.connection => {
                    self.connection = recorded.connection;
                    client.options.capabilities = self.capabilities();
                    client.restart();
                }
                None if client.declare(self.capabilities()) => {
                    let request = self.renewed(&recorded)?;
                    self.sent = Some(client.call(request).map_err(anyhow::Error::msg)?);
                }
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn renewed(&mut self, recorded: &Call) -> Result<Request> {
        let mut params = recorded.request.params.clone();
        let mut keys = Vec::new();
        walk_mut("", &mut params, &mut |name, value| {
            keys.extend(value.as_str().filter(|_| is_idempotency_key(name)).map(str::to_owned))
        });
        self.comparer.carry(&mut params);
        let mut keys = keys.into_iter();
        walk_mut("", &mut params, &mut |name, value| {
            if let Some(old) = (value.is_string() && is_idempotency_key(name)).then(|| keys.next()).flatten() {
                let longest = recorded
                    .entry
                    .as_ref()
                    .and_then(|tool| tool.value()["inputSchema"]["properties"][name]["maxLength"].as_u64());
                let fresh = || uuid::Uuid::new_v4().to_string().chars().take(longest.unwrap_or(36) as usize).collect();
                *value = self.keys.entry(old).or_insert_with(fresh).as_str().into();
            }
        });
        Ok(Request::new(&recorded.request.method, self.filled(params)?))
    }

    fn filled(&self, mut value: Value) -> Result<Value> {
        self.issued.fill(&mut value);
        let missing = self.secrets.lock().fill(&mut value);
        missing.first().map_or(Ok(value), |name| Err(unfilled(name)))
    }

    fn answer_questions(&mut self, recorded: &Call, client: &mut Client) -> Result<()> {
        for asked in client.questions().cloned().collect::<Vec<Question>>() {
            let earlier = recorded.questions.iter().map(|id| &self.recording.questions[*id]);
            let unused = earlier.filter(|it| it.method == asked.method && !self.used_answers.contains(&it.id));
            let best = unused.min_by_key(|it| it.params.value()["message"] != asked.params.value()["message"]);
            self.used_answers.extend(best.map(|it| it.id));
            match best.and_then(|it| it.answer.as_ref()) {
                Some(answer) => {
                    let mut answer = answer.value().clone();
                    self.comparer.carry(&mut answer);
                    client.answer(asked.id, self.filled(answer)?);
                }
                None => client.decline(asked.id, "cancel"),
            }
        }
        Ok(())
    }

    /// The fresh answer is first made to look as it would in the recording: without secrets, with the recorded keys.
    fn compare(&mut self, recorded: Arc<Call>, fresh: &Call) {
        let mut fresh = fresh.clone();
        if let Stage::Done(Outcome::Ok(json) | Outcome::ToolError(json) | Outcome::ProtocolError(json)) =
            &mut fresh.stage
        {
            let sent = fresh.request.params.to_string();
            let mut redactor = self.secrets.lock();
            redactor.json(&sent);
            let keys = self.keys.iter().filter(|(_, new)| sent.contains(*new));
            let text = keys.fold(redactor.json(json.text()).into_owned(), |text, (old, new)| text.replace(new, old));
            let [then, now] =
                [recorded.answer().map_or("", Json::text), &text].map(|text| placeholders(text).collect::<Vec<_>>());
            let asked = recorded.request.params.to_string();
            let given_out = then
                .iter()
                .zip(&now)
                .filter(|(name, _)| then.len() == now.len() && placeholders(&asked).all(|echoed| echoed != **name));
            given_out.for_each(|(then, now)| self.issued.equate(then, now, &redactor));
            *json = Json::parse(text).unwrap_or_else(|_| json.clone());
        }
        let differences = self.comparer.calls(&recorded, &fresh);
        let sent = Request::new(&fresh.request.method, self.secrets.lock().value(&fresh.request.params));
        self.results.push(Replayed {
            recorded,
            sent,
            took: fresh.took(fresh.started),
            is_answered: fresh.answer().is_some(),
            differences,
        });
        self.sent = None;
    }
}
