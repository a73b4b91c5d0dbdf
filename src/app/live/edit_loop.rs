//! After a save: restart the server, then run the pinned calls and the last one again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::client::Client;
use crate::compare::answer::{Comparer, Difference, Rules};
use crate::event::Origin;
use crate::protocol::json::pairs;
use crate::protocol::{Entry, ListKind, Request};
use crate::schema::{Checker, Field};
use crate::session::safety::Safety;
use crate::session::{Call, CallId, Session};

#[derive(Clone)]
struct Pin {
    call: Arc<Call>,
    /// The user has agreed that it runs although it may write.
    is_agreed: bool,
}

/// Why a save did not run a call again.
pub(crate) enum HeldBack {
    MayWrite {
        tool: String,
    },
    /// The tool's schema refuses the arguments now, or the call may write and one of its ids is gone.
    Outdated {
        tool: String,
        problem: String,
    },
}

#[derive(Default)]
pub(crate) struct EditLoop {
    pins: Vec<Pin>,
    waiting: VecDeque<Pin>,
    /// The calls that the latest save caused.
    pub reruns: Vec<CallId>,
    /// Every call that a save has caused, with the user's call that it repeats.
    originals: BTreeMap<CallId, Arc<Call>>,
    /// Learns which ids the server has made anew since the save, so that later calls send those.
    comparer: Option<Comparer>,
    /// The latest rerun, until the comparer has seen its answer.
    uncompared: Option<CallId>,
    /// The project's rules, which may say that an id is made anew in each run.
    pub rules: Rules,
    pub held_back: Vec<HeldBack>,
}

/// What a replay would report.
pub(crate) fn differences(earlier: &Call, call: &Call) -> Vec<Difference> {
    // A resource that is read again is about every change, times and ids included.
    let is_strict = call.request.list() == Some(ListKind::Resources);
    let rules = Rules {
        is_strict,
        local_zone: Some(jiff::tz::TimeZone::system()),
        ..Rules::default()
    };
    Comparer::new(rules, [earlier]).compare(earlier, call)
}

/// What today's definition has against a call's arguments. One that was invalid on purpose is still sent.
fn new_problem(call: &Call, session: &Session) -> Option<String> {
    let first_problem = |entry: &Entry| {
        let schema = entry.input_schema();
        Checker::new(&schema)
            .argument_problems(&Field::root(schema.clone()), call.request.arguments())
            .into_iter()
            .next()
    };
    let then = call
        .entry
        .as_ref()
        .filter(|entry| entry.kind != ListKind::Resources)?;
    let now = session
        .listing(then.kind)
        .find(&then.key)
        .filter(|now| now.json != then.json)?;
    // A tool that has lost its last argument lists none, which a schema means as "any".
    let is_gone = |name: &&String| {
        then.input_schema()["properties"].get(name).is_some()
            && now.input_schema()["properties"].get(name).is_none()
    };
    let gone = pairs(call.request.arguments())
        .map(|(name, _)| name)
        .find(is_gone)
        .map(|name| format!("it no longer has the argument {name}"));
    gone.or_else(|| first_problem(now).map(|problem| problem.to_string()))
        .filter(|_| first_problem(then).is_none())
}

impl EditLoop {
    pub(crate) fn is_rerun(&self, call: &Call) -> bool {
        self.originals.contains_key(&call.id)
    }

    /// What the user sent, which a rerun may have sent with fresh ids.
    fn request_of<'a>(&'a self, call: &'a Call) -> &'a Request {
        self.originals
            .get(&call.id)
            .map_or(&call.request, |original| &original.request)
    }

    fn original_of(&self, call: &Arc<Call>) -> Arc<Call> {
        self.originals.get(&call.id).unwrap_or(call).clone()
    }

    /// The latest earlier call of the same request that was answered.
    pub(crate) fn previous<'a>(&self, session: &'a Session, call: &Call) -> Option<&'a Arc<Call>> {
        session.calls[..call.id].iter().rfind(|earlier| {
            self.request_of(earlier) == self.request_of(call) && earlier.answer().is_some()
        })
    }

    pub(crate) fn is_pinned(&self, call: &Call) -> bool {
        self.pins
            .iter()
            .any(|pin| *pin.call.request == *self.request_of(call))
    }

    /// If the call may write, the user has agreed to that.
    pub(crate) fn pin(&mut self, call: &Arc<Call>, session: &Session) {
        let is_agreed = !Safety::of(session).allows(&call.request);
        self.pins.push(Pin {
            call: self.original_of(call),
            is_agreed,
        });
        // A call that takes an id must come after the one that made it.
        self.pins.sort_by_key(|pin| pin.call.id);
    }

    pub(crate) fn unpin(&mut self, call: &Call) {
        let request = self.request_of(call).clone();
        self.pins.retain(|pin| *pin.call.request != request);
    }

    pub(crate) fn saved(&mut self, client: &mut Client) {
        let session = client.session();
        let last = session
            .history()
            .filter(|call| call.origin != Origin::Probe)
            .rfind(|call| !self.reruns.contains(&call.id) || !self.is_pinned(call));
        let last = last.filter(|call| !self.is_pinned(call)).map(|call| Pin {
            call: self.original_of(call),
            is_agreed: false,
        });
        self.waiting = self.pins.iter().cloned().chain(last).collect();
        let earlier = self.waiting.iter().map(|pin| &*session.calls[pin.call.id]);
        self.comparer = Some(Comparer::new(self.rules.clone(), earlier));
        self.uncompared = None;
        self.reruns.clear();
        self.held_back.clear();
        client.options.awaits_reload = true;
        client.restart();
    }

    /// Sends the next call once the one before has ended.
    pub(crate) fn advance(&mut self, client: &mut Client) {
        let is_busy = |client: &Client, reruns: &[CallId]| {
            reruns
                .last()
                .is_some_and(|id| client.session().calls[*id].outcome().is_none())
        };

        while client.has_listed()
            && !is_busy(client, &self.reruns)
            && let Some(pin) = self.waiting.pop_front()
        {
            let original = client.session().calls[pin.call.id].clone();
            match self.renewed(&pin, client.session()) {
                Ok(request) => {
                    if let Ok(id) = client.call(request) {
                        self.reruns.push(id);
                        self.originals.insert(id, pin.call);
                        self.uncompared = Some(id);
                    }
                }
                Err(why) => {
                    self.held_back.push(why);
                    if let Some(comparer) = &mut self.comparer {
                        comparer.skip(&original);
                    }
                }
            }
        }
    }

    fn renewed(&mut self, pin: &Pin, session: &Session) -> Result<Request, HeldBack> {
        let mut request = (*pin.call.request).clone();
        let (tool, mut carried) = (request.subject().to_owned(), Ok(()));
        if let Some(comparer) = &mut self.comparer {
            // Keys wait while this runs, so a huge answer is not searched for ids.
            let is_small = |id: &CallId| {
                session.calls[*id]
                    .answer()
                    .is_none_or(|answer| answer.text().len() < 256 << 10)
            };
            if let Some(id) = self.uncompared.take().filter(is_small) {
                comparer.compare(&session.calls[self.originals[&id].id], &session.calls[id]);
            }
            carried = comparer.carry(&tool, &mut request.params);
        }
        let may_write = !Safety::of(session).allows(&request);
        if may_write && !pin.is_agreed {
            return Err(HeldBack::MayWrite { tool });
        }
        let stale = carried
            .err()
            .filter(|_| may_write)
            .map(|stale| stale.to_string());
        match stale.or_else(|| new_problem(&pin.call, session)) {
            Some(problem) => Err(HeldBack::Outdated { tool, problem }),
            None => Ok(request),
        }
    }
}
