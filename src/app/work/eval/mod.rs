//! Runs `ask` tests, several runs at once, on one connection.

pub(crate) mod grade;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::Arc;

use futures::StreamExt;

use self::grade::Grade;
use super::chat::{Chat, Decision, End, Item, Model, ModelCall, Overseer, calls, unanswered};
use crate::app::engine::Handle;
use crate::app::suite::files::TestRef;
use crate::event::{Cause, Failure};
use crate::protocol::{Entry, ListKind};
use crate::schema::suggestion;
use crate::secrets::Secrets;
use crate::session::Session;
use crate::suite::file::Ask;
use crate::suite::statistics::Tally;
use crate::suite::template;

pub(crate) const RUNS: NonZeroU16 = NonZeroU16::new(5).unwrap();
pub(crate) const AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// After this many runs in a row have failed in a way that the next would too, no more are begun.
const PATIENCE: usize = 3;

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
    /// Why each of the other runs has no grade. The provider's or the server's failure says nothing about the definitions.
    pub unscored: Vec<Failure>,
    /// The tools that the test names or the model called, as they were defined.
    pub definitions: Vec<Arc<Entry>>,
}

pub(crate) struct Evaluation {
    /// Each test's expectation, with its variables filled.
    asks: Vec<Ask>,
    scores: RefCell<Vec<Score>>,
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

    /// Whether most runs passed. None if the runs without a score could have decided that.
    pub(crate) fn is_good(&self) -> Option<bool> {
        let (passed, all) = (self.tally().passed, self.runs.len() + self.unscored.len());
        let (surely, perhaps) = (passed * 2 > all, (passed + self.unscored.len()) * 2 > all);
        (surely == perhaps).then_some(surely)
    }

    fn add(&mut self, run: GradedRun) {
        for entry in calls(&run.items).filter_map(|call| call.entry.as_ref()) {
            if self.definitions.iter().all(|known| known.key != entry.key) {
                self.definitions.push(entry.clone());
            }
        }
        self.runs.insert(
            self.runs.partition_point(|other| other.number < run.number),
            run,
        );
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

/// Why nothing at all has been scored.
pub(crate) fn total_failure(scores: &[Score]) -> Option<&Failure> {
    scores
        .iter()
        .flat_map(|score| &score.unscored)
        .next()
        .filter(|_| scores.iter().all(|score| score.runs.is_empty()))
}

/// Sends what may be sent, and stops the conversation once nothing can change its grade.
struct Grader<'a> {
    ask: &'a Ask,
    is_dry: bool,
    secrets: &'a Secrets,
}

impl Grader<'_> {
    fn grade(&self, items: &[Item]) -> grade::Graded {
        grade::grade(self.ask, items, self.secrets, |call| {
            self.is_dry || call.is_held_back
        })
    }
}

impl Overseer for Grader<'_> {
    fn see(&mut self, _: &[Item], _: usize) {}

    async fn decide(&mut self, items: &[Item], call: &ModelCall) -> Decision {
        match self.grade(items).0 {
            _ if self.is_dry || call.is_held_back || unanswered(items).is_some() => Decision::Stop,
            Grade::ForbiddenCall | Grade::UnneededCall => Decision::Stop,
            Grade::Pass if self.ask.never.is_empty() => Decision::SendLast,
            _ => Decision::Send,
        }
    }
}

fn filled(ask: &Ask, variable: &dyn Fn(&str) -> Option<String>) -> Result<Ask, String> {
    let fill = |args| {
        // Nothing is captured in a conversation, so `{{name}}` is text.
        let as_text = template::captures_in(args)
            .into_iter()
            .map(|name| (name.to_owned(), format!("{{{{{name}}}}}").into()));
        template::fill(args, &as_text.collect(), variable)
    };
    Ok(Ask {
        args: ask.args.as_ref().map(fill).transpose()?,
        ..ask.clone()
    })
}

impl Evaluation {
    /// It fails for a test that names a tool which the server does not list, or a variable that is not set.
    pub(crate) fn new(
        tests: &[TestRef],
        model: Model,
        plan: Plan,
        session: &Session,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let (listing, mut scores, mut asks) =
            (session.listing(ListKind::Tools), Vec::new(), Vec::new());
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
            asks.push(filled(ask, variable).map_err(|name| {
                format!(
                    "{}: {}",
                    test.place(test.test().line),
                    template::unset(&name)
                )
            })?);
            scores.push(Score {
                test: test.clone(),
                runs: Vec::new(),
                unscored: Vec::new(),
                definitions,
            });
        }
        Ok(Self {
            asks,
            scores: scores.into(),
            plan,
            model,
        })
    }

    pub(crate) fn total(&self) -> usize {
        self.asks.len() * self.plan.runs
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
        failures_in_a_row: &Cell<usize>,
    ) -> Result<GradedRun, Failure> {
        let rotation = number * (self.model.offer.count() / self.plan.runs).max(1);
        let mut chat = Chat::new(self.model.clone(), rotation);
        let mut grader = Grader {
            ask,
            is_dry: self.plan.is_dry,
            secrets: &self.model.secrets,
        };
        let end = chat
            .say(
                &ask.phrasings[number % ask.phrasings.len()],
                server,
                &mut grader,
            )
            .await;
        let unanswered = unanswered(&chat.items);
        // A spoiled turn or a slow tool belongs to one run. Any other failure is likely to meet the next too.
        let is_lasting = matches!(&end, End::Failed(failure) if failure.cause != Cause::Unusable)
            || unanswered
                .as_ref()
                .is_some_and(|failure| failure.cause != Cause::TimedOut);
        failures_in_a_row.set(if is_lasting {
            failures_in_a_row.get() + 1
        } else {
            0
        });
        let (grade, why) = match (unanswered, end, grader.grade(&chat.items)) {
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

    /// Reports how many runs have ended so far.
    pub(crate) async fn run(&self, server: &Handle, report: &mut impl FnMut(usize)) {
        let (failures_in_a_row, mut done) = (Cell::new(0), 0);
        let runs = (0..self.asks.len())
            .flat_map(|test| (0..self.plan.runs).map(move |number| (test, number)));
        let mut ended =
            futures::stream::iter(runs.take_while(|_| failures_in_a_row.get() < PATIENCE))
                .map(async |(test, number)| {
                    (
                        test,
                        self.graded_run(&self.asks[test], number, server, &failures_in_a_row)
                            .await,
                    )
                })
                .buffer_unordered(self.plan.at_once);
        while let Some((test, run)) = ended.next().await {
            let score = &mut self.scores.borrow_mut()[test];
            match run {
                Ok(run) => score.add(run),
                Err(failure) => score.unscored.push(failure),
            }
            done += 1;
            report(done);
        }
    }

    /// What has been scored, also if `run` was cut short.
    pub(crate) fn scores(self) -> Vec<Score> {
        let mut scores = self.scores.into_inner();
        for score in &mut scores {
            let stopped = Failure::new(Cause::Cancelled, "the evaluation stopped before this run");
            score
                .unscored
                .resize(self.plan.runs - score.runs.len(), stopped);
        }
        scores
    }
}
