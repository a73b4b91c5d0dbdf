//! Runs `ask` tests, several runs at once, on one connection.

use std::collections::{BTreeMap, VecDeque};
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::Arc;

use globset::GlobSet;

use super::files::TestRef;
use super::grade::{self, Grade};
use crate::app::chat::offer::Offer;
use crate::app::chat::{CallState, Chat, End, Item, ModelCall, TURN_LIMIT, calls};
use crate::app::live::server::LiveServer;
use crate::cost::Pricing;
use crate::event::{Cause, Failure};
use crate::llm::provider::Provider;
use crate::protocol::{Entry, ListKind};
use crate::schema::suggestion;
use crate::session::safety::Safety;
use crate::session::{Outcome, Session};
use crate::suite::file::Ask;
use crate::suite::statistics::Tally;

pub(crate) const RUNS: NonZeroU16 = NonZeroU16::new(5).unwrap();
pub(crate) const AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

#[derive(Clone)]
pub(crate) struct Plan {
    pub runs: usize,
    pub at_once: usize,
    pub turn_limit: usize,
    /// Tools that are called although they may write.
    pub allowed: GlobSet,
    /// No call is sent.
    pub is_dry: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct GradedRun {
    pub number: usize,
    pub grade: Grade,
    pub why: String,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub(crate) struct Score {
    pub test: TestRef,
    pub runs: Vec<GradedRun>,
    /// The tools that the test names or the model called, as they were defined.
    pub definitions: Vec<Arc<Entry>>,
}

pub(crate) struct Evaluation {
    pub scores: Vec<Score>,
    pub plan: Plan,
    provider: Provider,
    pricing: Pricing,
    offer: Arc<Offer>,
    /// A test's place, and the number of the run.
    waiting: VecDeque<(usize, usize)>,
    running: Vec<(usize, usize, Chat)>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            runs: RUNS.get().into(),
            at_once: AT_ONCE.get(),
            turn_limit: TURN_LIMIT.get(),
            allowed: GlobSet::empty(),
            is_dry: false,
        }
    }
}

impl Plan {
    fn holds(&self, call: &ModelCall, session: &Session) -> bool {
        self.is_dry
            || (call.entry.is_some()
                && !self.allowed.is_match(&call.tool)
                && !Safety::of(session).allows_tool(&call.tool))
    }
}

impl Score {
    pub(crate) fn tally(&self) -> Tally {
        Tally {
            passed: self
                .runs
                .iter()
                .filter(|run| run.grade == Grade::Pass)
                .count(),
            runs: self.runs.len(),
        }
    }

    pub(crate) fn is_good(&self) -> bool {
        self.tally().passed * 2 > self.runs.len()
    }

    pub(crate) fn grades(&self) -> BTreeMap<Grade, usize> {
        let mut counts = BTreeMap::new();
        for run in &self.runs {
            *counts.entry(run.grade).or_default() += 1;
        }
        counts
    }

    /// Whether a definition that it met has changed since.
    pub(crate) fn is_outdated(&self, session: &Session) -> bool {
        self.definitions.iter().any(|old| {
            session
                .listing(ListKind::Tools)
                .find(&old.key)
                .is_none_or(|new| new.value() != old.value())
        })
    }
}

/// Sends what may be sent, and stops the conversation once nothing can change its grade.
fn steer(chat: &mut Chat, ask: &Ask, plan: &Plan, live: &mut LiveServer) {
    chat.advance(live);
    let Some(call) = chat.undecided() else { return };
    let session = live.client().session();
    let (so_far, _) = grade::grade(ask, &chat.items, &live.client().journal.secrets, |call| {
        plan.holds(call, session)
    });
    if plan.holds(call, session) || matches!(so_far, Grade::ForbiddenCall | Grade::UnneededCall) {
        return chat.stop(live);
    }
    if so_far == Grade::Pass && ask.never.is_empty() {
        chat.turn_limit = 0;
    }
    chat.send(live);
}

impl Evaluation {
    /// It fails for a test that names a tool which the server does not list.
    pub(crate) fn new(
        tests: &[TestRef],
        provider: Provider,
        pricing: Pricing,
        plan: Plan,
        session: &Session,
    ) -> Result<Self, String> {
        let (listing, mut scores) = (session.listing(ListKind::Tools), Vec::new());
        let names: Vec<&str> = listing
            .entries
            .iter()
            .map(|tool| tool.key.as_str())
            .collect();
        for (test, ask) in tests
            .iter()
            .filter_map(|test| Some((test, test.test().ask()?)))
        {
            let find = |tool: &String| {
                listing.find(tool).cloned().ok_or_else(|| {
                    format!(
                        "{}: no tool is named {tool}; {}",
                        test.place(test.test().line),
                        suggestion(tool, &names)
                    )
                })
            };
            let definitions = ask
                .tools
                .iter()
                .chain(&ask.never)
                .map(find)
                .collect::<Result<_, _>>()?;
            scores.push(Score {
                test: test.clone(),
                runs: Vec::new(),
                definitions,
            });
        }
        let waiting = (0..scores.len())
            .flat_map(|test| (0..plan.runs).map(move |run| (test, run)))
            .collect();
        Ok(Self {
            scores,
            plan,
            provider,
            pricing,
            offer: Offer::of(&crate::app::view::model_view(session, None), pricing).into(),
            waiting,
            running: Vec::new(),
        })
    }

    pub(crate) fn done(&self) -> usize {
        self.total() - self.waiting.len() - self.running.len()
    }

    pub(crate) fn total(&self) -> usize {
        self.scores.len() * self.plan.runs
    }

    /// Our estimate of what each run's first turn reads.
    pub(crate) fn tokens(&self) -> usize {
        self.total() * self.offer.tokens
    }

    fn start_runs(&mut self, live: &LiveServer) {
        while self.running.len() < self.plan.at_once
            && let Some((test, number)) = self.waiting.pop_front()
        {
            let Some(ask) = self.scores[test].test.test().ask() else {
                continue;
            };
            let tools = live
                .client()
                .session()
                .listing(ListKind::Tools)
                .entries
                .len();
            let mut chat = Chat::new(
                self.provider.clone(),
                self.pricing,
                self.offer.clone(),
                number * (tools / self.plan.runs).max(1),
            );
            chat.turn_limit = self.plan.turn_limit;
            chat.say(&ask.phrasings[number % ask.phrasings.len()], live);
            self.running.push((test, number, chat));
        }
    }

    /// True once all runs are graded. A provider's or the server's failure is no score.
    pub(crate) fn advance(&mut self, live: &mut LiveServer) -> Result<bool, Failure> {
        for (test, number, mut chat) in std::mem::take(&mut self.running) {
            let score = &mut self.scores[test];
            let Some(ask) = score.test.test().ask() else {
                continue;
            };
            steer(&mut chat, ask, &self.plan, live);
            for call in calls(&chat.items) {
                if let CallState::Answered(Outcome::NoAnswer(failure)) = &call.state
                    && failure.cause != Cause::Cancelled
                {
                    return Err(Failure::new(
                        failure.cause,
                        format!("{} got no answer: {failure}", call.tool),
                    ));
                }
            }
            let (grade, why) = match chat.end() {
                None => {
                    self.running.push((test, number, chat));
                    continue;
                }
                Some(End::Failed(failure)) => return Err(failure.clone()),
                Some(end) => {
                    match grade::grade(ask, &chat.items, &live.client().journal.secrets, |call| {
                        self.plan.holds(call, live.client().session())
                    }) {
                        (Grade::WrongTool, _) if *end == End::TurnLimit => (
                            Grade::TurnLimit,
                            format!(
                                "the call did not come within {} turns",
                                self.plan.turn_limit
                            ),
                        ),
                        graded => graded,
                    }
                }
            };
            for entry in calls(&chat.items).filter_map(|call| call.entry.as_ref()) {
                if score.definitions.iter().all(|known| known.key != entry.key) {
                    score.definitions.push(entry.clone());
                }
            }
            score.runs.push(GradedRun {
                number,
                grade,
                why,
                items: chat.items,
            });
            score.runs.sort_by_key(|run| run.number);
        }
        self.start_runs(live);
        Ok(self.running.is_empty())
    }
}
