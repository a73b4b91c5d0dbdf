//! Runs `ask` tests, several runs at once, on one connection.

pub(crate) mod grade;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

use self::grade::Grade;
use super::chat::{CallState, Chat, Decision, End, Item, Model, ModelCall, Overseer, calls};
use crate::app::engine::Handle;
use crate::app::suite::files::TestRef;
use crate::event::{Cause, Failure};
use crate::protocol::{Entry, ListKind};
use crate::schema::suggestion;
use crate::secrets::Secrets;
use crate::session::{Outcome, Session};
use crate::suite::file::Ask;
use crate::suite::statistics::Tally;

pub(crate) const RUNS: NonZeroU16 = NonZeroU16::new(5).unwrap();
pub(crate) const AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

#[derive(Clone)]
pub(crate) struct Plan {
    pub runs: usize,
    pub at_once: usize,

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
    scores: Vec<Score>,
    plan: Plan,
    model: Model,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            runs: RUNS.get().into(),
            at_once: AT_ONCE.get(),

            is_dry: false,
        }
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
struct Grader<'a> {
    ask: &'a Ask,
    is_dry: bool,
    secrets: &'a Secrets,
    /// Why a call got no answer. The server's failure is no score for the model.
    unanswered: Option<Failure>,
}

impl Grader<'_> {
    fn grade(&self, items: &[Item]) -> grade::Graded {
        grade::grade(self.ask, items, self.secrets, |call| {
            self.is_dry || call.is_held_back
        })
    }
}

impl Overseer for Grader<'_> {
    fn see(&mut self, items: &[Item], index: usize) {
        if let Item::Call(ModelCall {
            tool,
            state: CallState::Answered(Outcome::NoAnswer(failure)),
            ..
        }) = &items[index]
            && failure.cause != Cause::Cancelled
        {
            self.unanswered = Some(Failure::new(
                failure.cause,
                format!("{tool} got no answer: {failure}"),
            ));
        }
    }

    async fn decide(&mut self, items: &[Item], call: &ModelCall) -> Decision {
        match self.grade(items).0 {
            _ if self.is_dry || call.is_held_back || self.unanswered.is_some() => Decision::Stop,
            Grade::ForbiddenCall | Grade::UnneededCall => Decision::Stop,
            Grade::Pass if self.ask.never.is_empty() => Decision::SendLast,
            _ => Decision::Send,
        }
    }
}

impl Evaluation {
    /// It fails for a test that names a tool which the server does not list.
    pub(crate) fn new(
        tests: &[TestRef],
        model: Model,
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
        Ok(Self {
            scores,
            plan,
            model,
        })
    }

    pub(crate) fn total(&self) -> usize {
        self.scores.len() * self.plan.runs
    }

    /// Our estimate of what each run's first turn reads.
    pub(crate) fn tokens(&self) -> usize {
        self.total() * self.model.offer.tokens
    }

    async fn graded_run(
        &self,
        ask: &Ask,
        number: usize,
        server: &Handle,
    ) -> Result<GradedRun, Failure> {
        let rotation = number * (self.model.offer.count() / self.plan.runs).max(1);
        let mut chat = Chat::new(self.model.clone(), rotation);
        let mut grader = Grader {
            ask,
            is_dry: self.plan.is_dry,
            secrets: &self.model.secrets,
            unanswered: None,
        };
        let end = chat
            .say(
                &ask.phrasings[number % ask.phrasings.len()],
                server,
                &mut grader,
            )
            .await;
        let (grade, why) = match (grader.unanswered.take(), end, grader.grade(&chat.items)) {
            (Some(failure), ..) | (_, End::Failed(failure), _) => return Err(failure),
            (_, End::TurnLimit, (Grade::WrongTool, _)) => (
                Grade::TurnLimit,
                format!(
                    "the call did not come within {} turns",
                    self.model.turn_limit
                ),
            ),
            (.., graded) => graded,
        };
        Ok(GradedRun {
            number,
            grade,
            why,
            items: chat.items,
        })
    }

    /// Reports how many runs are graded so far. A provider's or the server's failure is no score.
    pub(crate) async fn run(
        &self,
        server: &Handle,
        report: &mut impl FnMut(usize),
    ) -> Result<Vec<Score>, Failure> {
        let asks = self
            .scores
            .iter()
            .enumerate()
            .filter_map(|(test, score)| Some((test, score.test.test().ask()?)));
        let runs =
            asks.flat_map(|(test, ask)| (0..self.plan.runs).map(move |number| (test, ask, number)));
        let mut graded = futures::stream::iter(runs)
            .map(async |(test, ask, number)| {
                Ok::<_, Failure>((test, self.graded_run(ask, number, server).await?))
            })
            .buffer_unordered(self.plan.at_once);
        let (mut scores, mut done) = (self.scores.clone(), 0);
        while let Some((test, run)) = graded.try_next().await? {
            let score = &mut scores[test];
            for entry in calls(&run.items).filter_map(|call| call.entry.as_ref()) {
                if score.definitions.iter().all(|known| known.key != entry.key) {
                    score.definitions.push(entry.clone());
                }
            }
            score.runs.insert(
                score
                    .runs
                    .partition_point(|other| other.number < run.number),
                run,
            );
            done += 1;
            report(done);
        }
        Ok(scores)
    }
}
