//! What is worked out from the session on other threads: prices, changes and findings.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::job::Job;
use super::source::Source;
use crate::app::view::name_of;
use crate::app::work::rerun;
use crate::audit::hosts::HostVerdict;
use crate::audit::{Finding, ReviewInput, Reviewer, Severity};
use crate::compare::catalog::{self, Change};
use crate::cost::Pricing;
use crate::cost::definition::entry_tokens;
use crate::cost::report::{Report, Totals};
use crate::cost::result::{self, ResultCost};
use crate::hosts::ModelView;
use crate::protocol::content::{self, Block};
use crate::protocol::{ListKind, PerKind, Request};
use crate::session::{Call, CallId, Session, leads};

pub(super) struct Prices {
    pub report: Report,
    pub totals: Totals,
    pub listings: PerKind<PricedListing>,
    /// The total and each tool's price as they first were, once the tools have changed since.
    pub at_first: Option<(usize, HashMap<String, usize>)>,
}

pub(super) struct PricedListing {
    /// Of entries that share a name, the first counts.
    pub by_key: HashMap<String, usize>,
    pub largest: usize,
    pub longest_name: usize,
    pub version: u64,
    /// Since the version before.
    pub changes: Vec<Change>,
}

/// What is known of a call's answer.
pub(super) struct Facts {
    pub cost: ResultCost,
    pub next_page: Option<Request>,
    /// How many rows it has, and how many the server says that there are.
    pub rows: Option<(usize, Option<u64>)>,
    pub has_image: bool,
    pub is_off_schema: bool,
    /// It is a rerun, and its answer differs from the one before.
    pub is_changed: bool,
}

#[derive(Default)]
pub(super) struct Review {
    pub findings: Vec<Finding>,
    /// The worst severity of each tool and call that has an error or a warning.
    pub by_tool: HashMap<String, Severity>,
    pub by_call: HashMap<CallId, Severity>,
    pub hosts: Vec<HostVerdict>,
    pub receptions: Vec<crate::hosts::Reception>,
    /// How many errors and warnings there are.
    pub serious: usize,
}

#[derive(Clone, PartialEq)]
struct PricesKey {
    versions: PerKind<u64>,
    pricing: Pricing,
    name: String,
    instructions: String,
}

#[derive(Clone, Copy, PartialEq)]
struct FactsKey {
    version: u64,
    pricing: Pricing,
}

#[derive(Clone, Copy, PartialEq)]
struct ReviewKey {
    version: u64,
    probes: usize,
    methods_used: usize,
    first_connection: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct TotalsKey {
    analysis: u64,
    session: u64,
    calls: usize,
}

#[derive(Default)]
pub(super) struct Analysis {
    pub prices: Option<Prices>,
    pub review: Arc<Review>,
    pub facts: HashMap<CallId, Facts>,
    /// The tokens of every answer so far.
    pub results_total: usize,
    pub call_count: usize,
    pub has_read: bool,
    /// Rises whenever the prices, the review or the facts change.
    pub version: u64,
    reviewer: Arc<Mutex<Reviewer>>,
    prices_job: Job<PricesKey, Prices>,
    review_job: Job<ReviewKey, Review>,
    facts_job: Job<FactsKey, Vec<(CallId, Facts)>>,
    facts_pricing: Pricing,
    /// The first whole listing of tools, with its version.
    first_view: Option<(u64, Arc<ModelView>)>,
    totalled: Option<TotalsKey>,
}

fn facts(call: &Call, earlier: Option<&Call>, pricing: Pricing) -> Option<(CallId, Facts)> {
    let answer = call.answer()?.value();
    let facts = Facts {
        cost: result::price(answer, pricing),
        next_page: leads::next_page(call),
        rows: leads::row_counts(call),
        has_image: content::blocks(answer)
            .iter()
            .any(|block| matches!(block, Block::Blob(blob) if blob.is_image())),
        is_off_schema: call
            .output_check()
            .is_some_and(|check| !check.problems.is_empty()),
        is_changed: earlier.is_some_and(|earlier| !rerun::differences(earlier, call).is_empty()),
    };
    Some((call.id, facts))
}

fn review(
    reviewer: &Mutex<Reviewer>,
    config: (Option<String>, crate::hosts::ToolFilter),
    input: &ReviewInput<'_>,
) -> Review {
    let mut reviewer = reviewer.lock().unwrap_or_else(PoisonError::into_inner);
    reviewer.config = config;
    let mut review = Review {
        findings: reviewer.review(input),
        hosts: reviewer.verdicts.clone(),
        receptions: reviewer.receive(input.session).to_vec(),
        ..Review::default()
    };
    let names: HashSet<&str> = input
        .session
        .listing(ListKind::Tools)
        .entries
        .iter()
        .map(|tool| tool.key.as_str())
        .collect();
    for finding in review
        .findings
        .iter()
        .filter(|finding| finding.rule.severity != Severity::Hint)
    {
        if let Some(tool) = finding.subjects().find(|subject| names.contains(subject)) {
            review
                .by_tool
                .entry(tool.to_owned())
                .or_insert(finding.rule.severity);
        }
        if let Some(call) = finding.call {
            review.by_call.entry(call).or_insert(finding.rule.severity);
        }
        review.serious += 1;
    }
    review
}

impl Analysis {
    pub(super) fn new(reviewer: Reviewer) -> Self {
        Self {
            reviewer: Arc::new(Mutex::new(reviewer)),
            ..Self::default()
        }
    }

    /// Takes in what has been worked out, and starts what is out of date.
    pub(super) fn update(&mut self, source: &Source, pricing: Pricing) {
        self.collect(pricing);
        let session = source.session();
        if session.connections.is_empty() {
            return;
        }
        self.want_prices(source, pricing);
        self.want_facts(source, pricing);
        self.add_up(session);
        // After the prices, which the user is waiting to see.
        if self.prices.is_some()
            && (session.listing(ListKind::Tools).is_settled() || !source.is_live())
        {
            self.want_review(source);
        }
    }

    fn collect(&mut self, pricing: Pricing) {
        if self.facts_pricing != pricing {
            self.facts_pricing = pricing;
            self.facts.clear();
        }
        if let Some((_, prices)) = self.prices_job.take() {
            self.prices = Some(prices);
            self.version += 1;
        }
        if let Some((_, review)) = self.review_job.take() {
            self.review = review.into();
            self.version += 1;
        }
        if let Some((_, facts)) = self
            .facts_job
            .take()
            .filter(|(key, _)| key.pricing == pricing)
        {
            self.facts.extend(facts);
            self.version += 1;
        }
    }

    fn want_prices(&mut self, source: &Source, pricing: Pricing) {
        let (session, server) = (
            source.session(),
            source.live().map(|live| &live.engine.server),
        );
        let (name, instructions) = (
            name_of(session, server).to_owned(),
            session.instructions().to_owned(),
        );
        let tools = session.listing(ListKind::Tools);
        if self.first_view.is_none() && tools.is_settled() && !tools.entries.is_empty() {
            self.first_view = Some((tools.version, source.model_view().into()));
        }
        let first_view = self
            .first_view
            .clone()
            .filter(|(version, _)| *version != tools.version);
        self.prices_job.want(
            PricesKey {
                versions: session.versions(),
                pricing,
                name,
                instructions,
            },
            || {
                let view = source.model_view();
                let listings = PerKind::from_fn(|kind| {
                    let listing = session.listing(kind);
                    (
                        listing.entries.clone(),
                        listing.previous.clone(),
                        listing.version,
                    )
                });
                move || {
                    let report = Report::new(&view, pricing);
                    let listings = PerKind::from_fn(|kind| {
                        let (entries, previous, version) = &listings[kind];
                        let by_key: HashMap<String, usize> = match kind {
                            ListKind::Tools => report
                                .tools
                                .iter()
                                .rev()
                                .map(|cost| (cost.tool.key.clone(), cost.tokens))
                                .collect(),
                            _ => entries
                                .iter()
                                .map(|entry| {
                                    (entry.key.clone(), entry_tokens(entry, pricing.family))
                                })
                                .collect(),
                        };
                        let changes = previous
                            .as_ref()
                            .map(|previous| catalog::changes(previous, entries, pricing.family));
                        let largest = by_key.values().copied().max().unwrap_or(0);
                        PricedListing {
                            longest_name: by_key.keys().map(String::len).max().unwrap_or(0),
                            by_key,
                            largest,
                            version: *version,
                            changes: changes.unwrap_or_default(),
                        }
                    });
                    let at_first =
                        first_view
                            .map(|(_, view)| Report::new(&view, pricing))
                            .map(|first| {
                                (
                                    first.totals().total,
                                    first
                                        .tools
                                        .iter()
                                        .map(|cost| (cost.tool.key.clone(), cost.tokens))
                                        .collect(),
                                )
                            });
                    Prices {
                        at_first,
                        totals: report.totals(),
                        report,
                        listings,
                    }
                }
            },
        );
    }

    fn want_facts(&mut self, source: &Source, pricing: Pricing) {
        let session = source.session();
        self.facts_job.want(
            FactsKey {
                version: session.version,
                pricing,
            },
            || {
                let is_new = |call: &&Arc<Call>| {
                    call.answer().is_some() && !self.facts.contains_key(&call.id)
                };
                let earlier = |call: &Call| {
                    let edits = &source.live()?.edit_loop;
                    edits
                        .is_rerun(call)
                        .then(|| edits.previous(session, call).cloned())?
                };
                let calls: Vec<_> = session
                    .history()
                    .filter(is_new)
                    .map(|call| (call.clone(), earlier(call)))
                    .collect();
                move || {
                    calls
                        .iter()
                        .filter_map(|(call, earlier)| facts(call, earlier.as_deref(), pricing))
                        .collect()
                }
            },
        );
    }

    fn add_up(&mut self, session: &Session) {
        let key = TotalsKey {
            analysis: self.version,
            session: session.version,
            calls: session.calls.len(),
        };
        if self.totalled.replace(key) == Some(key) {
            return;
        }
        self.call_count = session.history().count();
        self.has_read = session
            .history()
            .any(|call| call.request.list() == Some(ListKind::Resources));
        let answered = session.history().filter(|call| call.answer().is_some());
        self.results_total = answered
            .filter_map(|call| self.facts.get(&call.id))
            .map(|facts| facts.cost.tokens)
            .sum();
    }

    fn want_review(&mut self, source: &Source) {
        let (session, first_connection) = (source.session(), source.first_connection());
        let evidence = source
            .live()
            .map(|live| live.evidence.clone())
            .unwrap_or_default();
        let methods_used = session.server().map_or(0, |server| server.used.len());
        self.review_job.want(
            ReviewKey {
                version: session.version,
                probes: evidence.probes.len() + evidence.lapses.len(),
                methods_used,
                first_connection,
            },
            || {
                let server = source.live().map(|live| &live.engine.server);
                let config = (
                    Some(name_of(session, server).to_owned()),
                    server.map(|it| it.tool_filter.clone()).unwrap_or_default(),
                );
                let (session, reviewer) = (session.clone(), self.reviewer.clone());
                move || {
                    review(
                        &reviewer,
                        config,
                        &ReviewInput {
                            session: &session,
                            evidence: &evidence,
                            is_one_build: false,
                            first_connection,
                        },
                    )
                }
            },
        );
    }
}
