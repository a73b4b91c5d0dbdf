//! The two texts beside the list: about the selected item, and the result of its call.

use std::sync::Arc;

use super::actions::{Action, Tab};
use super::dashboard::{Dashboard, View};
use super::job::stamp;
use super::roster::Item;
use crate::app::edit_loop;
use crate::audit::Finding;
use crate::cost::result::ResultCost;
use crate::event::Cause;
use crate::protocol::{Entry, ListKind};
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, cost, definition, diff, findings, result, stderr, wire};
use crate::session::{Call, Connection, ListingState, Outcome, leads};

/// A longer stderr is folded.
const UNFOLDED_LINES: usize = 8;
const SHOWN_FINDINGS: usize = 500;

type Build = Box<dyn FnOnce(&mut Doc) + Send>;

fn built(build: Build) -> impl FnOnce() -> Doc + Send {
    move || {
        let mut doc = Doc::default();
        build(&mut doc);
        doc
    }
}

fn address(entry: &Arc<Entry>) -> usize {
    Arc::as_ptr(entry).addr()
}

impl Dashboard {
    /// The connection, if the state that it is in matters more than any result.
    pub fn trouble(&self) -> Option<&Connection> {
        let connection = self.session().connection().filter(|_| !self.lists().is_empty() || self.tab == Tab::Calls)?;
        let is_told_by_call = self.shown_call().is_some_and(|call| {
            call.ended.is_some() && call.connection + 1 == self.session().connections.len() && call.answer().is_none()
        });
        let has_failed =
            self.source.client().and_then(|client| client.end()).is_some_and(|end| end.cause != Cause::Quit);
        let is_looking_back =
            self.tab == Tab::Calls && self.desk.rosters.get(&self.tab).is_some_and(|roster| !roster.follows);
        let is_starting = self.session().server().is_none() && self.session().history().next().is_none();
        (has_failed && !is_told_by_call && !is_looking_back || is_starting).then_some(connection)
    }

    pub fn refresh_details(&mut self) {
        let mut about = std::mem::take(&mut self.desk.about);
        let (subject, version, bytes) = self.about_stamps();
        about.show(stamp((self.tab, subject, self.is_raw)), version, bytes, || built(self.about()));
        self.desk.about = about;
        let mut pager = std::mem::take(&mut self.desk.result);
        let call = self.shown_call().filter(|_| self.trouble().is_none());
        let facts = call.as_ref().and_then(|call| self.desk.analysis.facts.get(&call.id));
        if let Some(question) = self.shown_question().cloned() {
            pager.show(stamp(("question", question.id)), 0, question.params.text().len(), || {
                move || result::question(&question)
            });
        } else if let Some(connection) = self.trouble() {
            let version = stamp((
                connection.stderr.count,
                connection.closed.is_some(),
                self.source.client().and_then(|client| client.awaited()),
            ));
            pager.show(stamp(connection.opened.0), version, 0, || built(self.trouble_text(connection)));
        } else if let Some(call) = &call {
            let found = self.findings_on(call).len();
            let version = stamp((
                call.changes,
                facts.map(|it| it.cost.tokens),
                found,
                self.setup.pricing.host.map(|host| host.name),
            ));
            let bytes = call.answer().map_or(0, |answer| answer.text().len())
                + self.compared_with(call).and_then(|it| Some(it.answer()?.text().len())).unwrap_or(0);
            pager.show(stamp((call.id, self.view)), version, bytes, || built(self.result_text(call.clone())));
        }
        self.picture.wanted = call.clone().filter(|call| {
            self.view == View::Result && call.answer().is_some() && facts.is_some_and(|it| it.has_image)
        });
        self.desk.result = pager;
    }

    /// What the text is about, which version of it this is, and how many bytes it is made from.
    fn about_stamps(&self) -> (u64, u64, usize) {
        let edition = stamp((self.desk.analysis.edition, self.desk.seen_editions, self.desk.unticked.len()));
        match self.selected() {
            Some(Item::Entry(entry) | Item::Removed(entry)) => {
                // Pricing a tool's parts counts each of them again.
                let weight = if self.tab == Tab::Cost { 16 } else { 4 };
                (stamp((&entry.key, entry.kind)), stamp((edition, address(&entry))), weight * entry.json.text().len())
            }
            Some(Item::Call(id)) => (stamp((0, id)), 0, 0),
            Some(Item::Event(index)) => {
                (stamp((1, index)), 0, self.source.log().map_or(0, |log| log.rows()[index].size()))
            }
            Some(Item::Saving(index)) => (stamp((2, index)), edition, 0),
            Some(Item::Findings(rule, _)) => (stamp(rule), edition, 0),
            Some(Item::Total) => (3, edition, 0),
            None => (4, stamp((edition, self.session().version)), 0),
        }
    }

    fn about(&self) -> Build {
        let (analysis, pricing, is_raw) = (&self.desk.analysis, self.setup.pricing, self.is_raw);
        let review = analysis.review.clone();
        match self.selected() {
            Some(Item::Entry(entry) | Item::Removed(entry)) if is_raw => {
                Box::new(move |doc| _ = doc.json(entry.json.text()))
            }
            Some(Item::Entry(entry)) if self.tab == Tab::Cost => {
                Box::new(move |doc| cost::tool(doc, &entry, pricing.family))
            }
            Some(Item::Entry(entry) | Item::Removed(entry)) => {
                let change = self.change_of(&entry).cloned();
                Box::new(move |doc| {
                    if let Some(change) = &change {
                        diff::change(doc, change);
                        diff::definitions(doc, change);
                    }
                    definition::describe(doc.gap(), &entry);
                    definition::signature(doc, &entry);
                    let concerns = |finding: &&Finding| {
                        entry.kind == ListKind::Tools
                            && finding.subject.starts_with(&entry.key)
                            && finding.subjects().any(|it| it == entry.key)
                    };
                    findings::brief(doc, review.findings.iter().filter(concerns));
                })
            }
            Some(Item::Call(id)) => {
                let request = self.session().calls[id].request.clone();
                Box::new(move |doc| {
                    _ = doc.json(&request.params.get("arguments").unwrap_or(&request.params).to_string())
                })
            }
            Some(Item::Event(index)) => match self.source.log().map(|log| log.event(index)) {
                Some(Ok(event)) => Box::new(move |doc| wire::event(doc, &event, is_raw)),
                _ => Box::new(|doc| _ = doc.line(Role::Bad, "The event cannot be read back from the spool.")),
            },
            Some(Item::Total) => self.bill(),
            Some(Item::Saving(index)) => {
                let saving = analysis.savings.as_ref().and_then(|savings| savings.get(index)).cloned();
                let whole = self.ticked_totals().tools;
                Box::new(move |doc| {
                    let Some(saving) = saving else { return };
                    cost::savings(doc, std::slice::from_ref(&saving), whole);
                    cost::ranking(
                        doc.gap(),
                        &saving.tools.iter().map(|(name, tokens)| (name.as_str(), *tokens)).collect::<Vec<_>>(),
                    );
                })
            }
            Some(Item::Findings(_, range)) => Box::new(move |doc| {
                findings::group(doc, review.findings.get(range).unwrap_or_default(), SHOWN_FINDINGS)
            }),
            None => {
                let text = self.emptiness();
                Box::new(move |doc| _ = doc.line(Role::Dim, text))
            }
        }
    }

    fn bill(&self) -> Build {
        let analysis = &self.desk.analysis;
        let (totals, all, savings) = (
            self.ticked_totals(),
            analysis.prices.as_ref().map(|it| it.totals).unwrap_or_default(),
            analysis.savings.clone(),
        );
        let (pricing, results) = (self.setup.pricing, analysis.results_total);
        Box::new(move |doc| {
            if totals.count < all.count {
                doc.line(
                    Role::Good,
                    format!(
                        "Without {}: {} tokens",
                        plural(all.count - totals.count, "tool"),
                        text::signed(totals.total.cast_signed() - all.total.cast_signed())
                    ),
                );
            }
            cost::totals(doc, &totals, pricing);
            if results > 0 {
                doc.line(Role::Plain, format!("results in this session: {}", text::tokens(results)));
            }
            savings.iter().for_each(|savings| cost::savings(doc, savings, totals.tools));
        })
    }

    /// Why a list is empty, and what to do about it.
    pub fn emptiness(&self) -> String {
        let listing = self.lists().first().map(|kind| self.session().listing(*kind));
        match self.tab {
            _ if self.session().connections.is_empty() && self.source.tape().is_none() => {
                format!("Press {} to choose a server or a recording.", self.key(Action::Connect))
            }
            _ if self.desk.rosters.get(&self.tab).is_some_and(|roster| !roster.filter.is_empty()) => {
                format!("Nothing fits the filter. {} clears it.", self.key(Action::Back))
            }
            Tab::Calls => format!(
                "No calls yet. Pick a tool in tab {}, and press {}.",
                self.key(Action::Show(Tab::Tools)),
                self.key(Action::Open)
            ),
            Tab::Wire => "Nothing has crossed yet.".into(),
            Tab::Check if self.session().listing(ListKind::Tools).is_settled() => {
                "✓ Nothing found in the definitions, or in the calls so far.".into()
            }
            Tab::Cost | Tab::Check => "Waiting for the list of tools.".into(),
            _ => match listing.map(|listing| (&listing.state, definition::paging(listing))) {
                Some((ListingState::Complete, _)) => {
                    format!("The server lists no {}.", self.tab.title().to_lowercase())
                }
                Some((ListingState::Unasked, _)) if self.source.tape().is_some() => {
                    "They had not been listed at this point.".into()
                }
                Some((ListingState::Unasked, _)) => {
                    format!("The server does not declare any. {} asks anyway.", self.key(Action::Refresh))
                }
                other => other.map(|(_, paging)| paging).unwrap_or_default(),
            },
        }
    }

    fn trouble_text(&self, connection: &Connection) -> Build {
        let (peer, closed, lines) = (connection.peer.to_string(), connection.closed.clone(), connection.stderr.lines());
        let awaited = self.source.client().and_then(|client| client.awaited()).unwrap_or("the handshake");
        let next = self.source.live().map(|live| {
            format!(
                "{} tries again{}.",
                self.key(Action::Restart),
                if live.watcher.is_some() { ", as does the next save" } else { "" }
            )
        });
        Box::new(move |doc| {
            match &closed {
                Some(failure) => doc
                    .line(Role::Bad, &failure.message)
                    .line(Role::Dim, peer)
                    .line(Role::Plain, next.unwrap_or_default()),
                None => doc.line(Role::Plain, format!("Waiting for {awaited}.")).line(Role::Dim, peer),
            };
            // A compiler's output is read whole.
            stderr::add(
                doc,
                "stderr",
                &lines,
                if lines.iter().any(|line| line.starts_with("Traceback")) || closed.is_none() {
                    UNFOLDED_LINES
                } else {
                    60
                },
            );
        })
    }

    fn findings_on(&self, call: &Call) -> Vec<Finding> {
        self.desk
            .analysis
            .review
            .findings
            .iter()
            .filter(|it| it.call == Some(call.id) && it.rule.name != "off-schema-result")
            .cloned()
            .collect()
    }

    /// The earlier answer that a rerun or a subscription's update is shown against.
    pub fn compared_with(&self, call: &Call) -> Option<&Arc<Call>> {
        let live = self.source.live().filter(|_| call.answer().is_some())?;
        let is_update =
            call.request.list() == Some(ListKind::Resources) && live.bench.client.is_subscribed(call.request.subject());
        (is_update || live.edit_loop.all_reruns.contains(&call.id))
            .then(|| edit_loop::previous(self.session(), call))
            .flatten()
    }

    /// Which page this is, what all pages so far cost, and how to get the next.
    fn paging_of(&self, call: &Call) -> Option<String> {
        let facts = &self.desk.analysis.facts;
        let has_next = facts.get(&call.id)?.next_page.is_some();
        let pages = leads::pages(self.session(), call, |earlier| facts.get(&earlier.id)?.next_page.as_ref());
        let tokens = pages.iter().filter_map(|page| facts.get(&page.id)).map(|facts| facts.cost.tokens).sum();
        let next = if !has_next {
            ", the last"
        } else if self.source.live().is_some() {
            ", more to fetch"
        } else {
            ""
        };
        (has_next || pages.len() > 1).then(|| format!("page {}{next}; {} so far", pages.len(), text::tokens(tokens)))
    }

    fn result_text(&self, call: Arc<Call>) -> Build {
        let (view, pricing, found) = (self.view, self.setup.pricing, self.findings_on(&call));
        let cost: ResultCost =
            self.desk.analysis.facts.get(&call.id).map(|facts| facts.cost.clone()).unwrap_or_default();
        let (earlier, paging) = (self.compared_with(&call).cloned(), self.paging_of(&call));
        let is_update = call.request.list() == Some(ListKind::Resources);
        let asked: Vec<_> = call.questions.iter().map(|id| self.session().questions[*id].clone()).collect();
        Box::new(move |doc| match (view, call.answer()) {
            (View::Raw, Some(answer)) => _ = doc.json(answer.text()),
            (View::Model, Some(answer)) => result::for_model(doc, answer.value(), &cost, pricing),
            _ => {
                if let Some(earlier) = earlier {
                    since(doc, &earlier, &call, is_update);
                }
                paging.map(|paging| doc.line(Role::Accent, paging));
                result::output_problems(doc, &call);
                result::cuts(doc, &cost);
                let before = doc.len();
                result::advice(doc, &call);
                let is_explained = doc.len() > before && matches!(call.outcome(), Some(Outcome::ToolError(_)));
                if is_explained {
                    result::output(doc, &call, UNFOLDED_LINES);
                    doc.gap();
                }
                call.progress
                    .iter()
                    .filter(|_| call.outcome().is_none())
                    .for_each(|it| _ = doc.line(Role::Accent, result::progress(it)));
                call.outcome().into_iter().for_each(|outcome| result::body(doc, outcome, true));
                call.task.iter().for_each(|task| result::timeline(doc, task));
                if !is_explained {
                    result::output(doc, &call, UNFOLDED_LINES);
                }
                result::exchanges(doc, &asked);
                if call.output_check().is_some_and(|check| check.problems.is_empty() && check.warnings.is_empty()) {
                    doc.gap().line(Role::Dim, "structuredContent fits the outputSchema");
                }
                findings::brief(doc, &found);
            }
        })
    }
}

fn since(doc: &mut Doc, earlier: &Call, call: &Call, is_strict: bool) {
    let differences = edit_loop::differences(earlier, call, is_strict);
    if differences.is_empty() {
        doc.line(Role::Good, "= the same as the previous answer");
    } else {
        diff::answers(doc.line(Role::Warn, "~ changed since the previous answer"), &differences);
    }
    doc.gap();
}
