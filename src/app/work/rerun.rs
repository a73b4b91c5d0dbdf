//! After a save: restart the server, then run the pinned calls and the last one again.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::app::engine::{Handle, NotCalled, Writes};
use crate::compare::answer::{Comparer, Difference, Rules};
use crate::event::{Failure, Origin};
use crate::protocol::{ListKind, Request};
use crate::session::safety::Safety;
use crate::session::{Call, CallId, Session};

#[derive(Clone)]
pub(crate) struct Pin {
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

pub(crate) enum RerunEvent {
    Sent { call: CallId, original: Arc<Call> },
    HeldBack(HeldBack),
}

/// The pinned calls, and what the saves have made of them.
#[derive(Default)]
pub(crate) struct EditLoop {
    pins: Vec<Pin>,
    /// The calls that the latest save caused.
    pub reruns: Vec<CallId>,
    /// Every call that a save has caused, with the user's call that it repeats.
    originals: BTreeMap<CallId, Arc<Call>>,
    /// Every call of a replay that the user has asked for, with the call that it repeats. That may be a recording's.
    replayed: BTreeMap<CallId, Arc<Call>>,
    pub held_back: Vec<HeldBack>,
}

impl Pin {
    pub(crate) fn agreed(call: Arc<Call>) -> Self {
        Self {
            call,
            is_agreed: true,
        }
    }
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
    let (then, arguments) = (
        call.entry
            .as_ref()
            .filter(|entry| entry.kind != ListKind::Resources)?,
        call.request.arguments(),
    );
    let now = session
        .listing(then.kind)
        .find(&then.key)
        .filter(|now| now.json != then.json)?;
    let problem = session.schemas(now).input().problem_of_saved(arguments)?;
    call.schemas
        .as_ref()?
        .input()
        .problem_of_saved(arguments)
        .is_none()
        .then_some(problem)
}

/// `rules` are the project's, which may say that an id is made anew in each run. `restore` fills in a recording's secrets.
pub(crate) async fn run(
    pins: Vec<Pin>,
    rules: Rules,
    restore: impl Fn(&mut serde_json::Value),
    server: &Handle,
    report: &mut impl FnMut(RerunEvent),
) -> Result<(), Failure> {
    let mut comparer = Comparer::new(rules, pins.iter().map(|pin| &*pin.call));
    let last = pins.len().saturating_sub(1);
    for (
        index,
        Pin {
            call: original,
            is_agreed,
        },
    ) in pins.into_iter().enumerate()
    {
        server.listed().await?;
        let (mut request, earlier) = ((*original.request).clone(), original.clone());
        restore(&mut request.params);
        let tool = request.subject().to_owned();
        let stale = comparer.carry(&tool, &mut request.params).err();
        let writes = if is_agreed && stale.is_none() {
            Writes::All
        } else {
            Writes::none()
        };
        let sent = match server
            .look(move |session| new_problem(&earlier, session))
            .await?
        {
            Some(problem) => Err(HeldBack::Outdated { tool, problem }),
            None => match (
                server.allowing(writes).send(request).await,
                stale.filter(|_| is_agreed),
            ) {
                (Ok(sent), _) => Ok(sent),
                (Err(NotCalled::MayWrite), None) => Err(HeldBack::MayWrite { tool }),
                (Err(NotCalled::MayWrite), Some(stale)) => Err(HeldBack::Outdated {
                    tool,
                    problem: stale.to_string(),
                }),
                (Err(why), _) => Err(HeldBack::Outdated {
                    tool,
                    problem: why.to_string(),
                }),
            },
        };
        match sent {
            Ok(sent) => {
                report(RerunEvent::Sent {
                    call: sent.id,
                    original: original.clone(),
                });
                let call = sent.ended().await?;
                // Keys wait while this runs, so a huge answer is not searched for ids.
                if index < last
                    && call
                        .answer()
                        .is_none_or(|answer| answer.text().len() < 256 << 10)
                {
                    comparer.compare(&original, &call);
                }
            }
            Err(why) => {
                comparer.skip(&original);
                report(RerunEvent::HeldBack(why));
            }
        }
    }
    Ok(())
}

impl EditLoop {
    pub(crate) fn is_rerun(&self, call: &Call) -> bool {
        self.originals.contains_key(&call.id) || self.replayed.contains_key(&call.id)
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

    /// The call that a replay repeats, or else the latest earlier call of the same request that was answered.
    pub(crate) fn previous<'a>(
        &'a self,
        session: &'a Session,
        call: &Call,
    ) -> Option<&'a Arc<Call>> {
        if let Some(original) = self.replayed.get(&call.id) {
            return Some(original);
        }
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

    /// Forgets the last save's calls, and gives those that this one must run.
    pub(crate) fn saved(&mut self, session: &Session) -> Vec<Pin> {
        let last = session
            .history()
            .filter(|call| call.origin != Origin::Probe)
            .rfind(|call| !self.reruns.contains(&call.id) || !self.is_pinned(call));
        let last = last.filter(|call| !self.is_pinned(call)).map(|call| Pin {
            call: self.original_of(call),
            is_agreed: false,
        });
        self.reruns.clear();
        self.held_back.clear();
        // A call that was pinned while it ran has its answer by now.
        let answered = |pin: Pin| Pin {
            call: session.calls[pin.call.id].clone(),
            ..pin
        };
        self.pins
            .iter()
            .cloned()
            .chain(last)
            .map(answered)
            .collect()
    }

    pub(crate) fn note_replayed(&mut self, call: CallId, original: Arc<Call>) {
        self.replayed.insert(call, original);
    }

    pub(crate) fn fold(&mut self, event: RerunEvent) {
        match event {
            RerunEvent::Sent { call, original } => {
                self.reruns.push(call);
                self.originals.insert(call, original);
            }
            RerunEvent::HeldBack(why) => self.held_back.push(why),
        }
    }
}
