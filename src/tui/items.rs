//! What each tab lists, and each item's one line.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::actions::Tab;
use super::dashboard::Dashboard;
use super::job::stamp;
use super::paint::width_of;
use super::roster::{Events, Item, ranked};
use crate::audit::groups;
use crate::compare::catalog::Change;
use crate::event::Cause;
use crate::protocol::{Entry, ListKind};
use crate::recording::format::Kind;
use crate::recording::log::Log;
use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::render::{Role, diff, findings, replay, result, wire};
use crate::session::{Call, Outcome};

/// Wire's filter works through the events in slices this long.
const SLICE: Duration = Duration::from_millis(8);

/// The two ends of a line, with the first cut to make room for the second.
fn spread(start: Row, (role, name): (Role, &str), end: Row, width: usize) -> Row {
    let used = width_of(&start) + width_of(&end);
    [start, vec![(role, text::fit(name, width.saturating_sub(used)))], end].concat()
}

/// A reply fits a filter that its request fits, so that pairs stay together.
fn fits(log: &Log, index: usize, filter: &regex::bytes::Regex) -> bool {
    let row = log.rows()[index];
    let has = |index: usize| log.body(index).is_ok_and(|body| filter.is_match(&body));
    let word = ["sent", "received", "stderr", ""][row.kind as usize];
    filter.find(word.as_bytes()).is_some_and(|found| found.len() == word.len())
        || has(index)
        || row.pair.is_some_and(|pair| row.kind != Kind::Note && (pair as usize) < index && has(pair as usize))
}

impl Dashboard {
    /// What changed in a listing, unless that is old news.
    pub fn changes(&self, kind: ListKind) -> &[Change] {
        let latest = self.desk.analysis.prices.as_ref().map(|prices| &prices.changes[kind as usize]);
        latest
            .filter(|(edition, _)| *edition != self.desk.seen_editions[kind as usize])
            .map_or(&[], |(_, changes)| changes)
    }

    pub fn change_of(&self, entry: &Entry) -> Option<&Change> {
        self.changes(entry.kind).iter().find(|change| change.key == entry.key)
    }

    pub fn price_of(&self, entry: &Entry) -> Option<usize> {
        self.desk.analysis.prices.as_ref()?.of(entry)
    }

    pub fn refresh_roster(&mut self) {
        if self.tab == Tab::Wire {
            return self.refresh_events();
        }
        let (filter, is_sorted) = (self.roster().filter.clone(), self.roster().is_sorted);
        let editions = ListKind::ALL.map(|kind| self.session().listing(kind).edition);
        let made_from = (
            stamp((
                editions,
                self.session().calls.len(),
                self.desk.analysis.edition,
                self.desk.seen_editions,
                is_sorted,
            )),
            filter,
        );
        if self.roster().made_from == made_from {
            return;
        }
        let mut items = self.items();
        // The selection stays on an entry that has gone.
        if let Some(selected @ (Item::Entry(entry) | Item::Removed(entry))) = &self.selected()
            && !self.lists().is_empty()
            && (self.desk.form.is_some() || self.source.live().is_some() && matches!(selected, Item::Entry(_)))
            && !items.iter().any(|item| item.is_same_as(selected))
        {
            items.push(Item::Removed(entry.clone()));
        }
        if is_sorted || self.tab == Tab::Cost {
            items.sort_by_cached_key(|item| {
                std::cmp::Reverse(if let Item::Entry(entry) = item {
                    self.price_of(entry).unwrap_or(0)
                } else {
                    usize::MAX
                })
            });
        }
        if !made_from.1.is_empty() {
            let names: Vec<String> = items.iter().map(|item| self.name_of(item)).collect();
            let mut fitting = ranked(&made_from.1, names.iter().map(String::as_str));
            if self.grows() || is_sorted {
                fitting.sort_unstable();
            }
            items = fitting.into_iter().map(|index| items[index].clone()).collect();
        }
        let (grows, roster) = (self.grows(), self.roster());
        let is_narrowed = roster.made_from.1 != made_from.1 && !made_from.1.is_empty();
        roster.set(items);
        if is_narrowed {
            roster.go(if grows { usize::MAX } else { 0 }, grows);
        }
        roster.made_from = made_from;
    }

    fn items(&self) -> Vec<Item> {
        let (session, analysis) = (self.session(), &self.desk.analysis);
        let entries = |kind: &ListKind| session.listing(*kind).entries.iter().cloned().map(Item::Entry);
        match self.tab {
            Tab::Calls => session.history().map(|call| Item::Call(call.id)).collect(),
            Tab::Cost if analysis.prices.is_none() => Vec::new(),
            Tab::Cost => {
                let savings = (0..analysis.savings.as_ref().map_or(0, |savings| savings.len())).map(Item::Saving);
                [Item::Total].into_iter().chain(savings).chain(entries(&ListKind::Tools)).collect()
            }
            Tab::Check => {
                let place = |start: &mut usize, group: &[crate::audit::Finding]| {
                    *start += group.len();
                    Some(Item::Findings(group[0].rule.name, *start - group.len()..*start))
                };
                groups(&analysis.review.findings).scan(0, place).collect()
            }
            _ => {
                let removed =
                    self.lists().iter().flat_map(|kind| self.changes(*kind)).filter(|change| change.new.is_none());
                self.lists()
                    .iter()
                    .flat_map(entries)
                    .chain(removed.filter_map(|change| change.old.clone().map(Item::Removed)))
                    .collect()
            }
        }
    }

    fn refresh_events(&mut self) {
        let filter = self.roster().filter.clone();
        let (Some(roster), Some(log)) = (self.desk.rosters.get_mut(&Tab::Wire), self.source.log()) else { return };
        let total = self.source.event_count();
        let events = roster.events.get_or_insert_default();
        if std::mem::replace(&mut roster.made_from.1, filter.clone()) != filter {
            *events = Events { examined: 0, matching: (!filter.is_empty()).then(Vec::new) };
            roster.follows = true;
        }
        match &mut events.matching {
            Some(matching) if events.examined < total => {
                let (pattern, began) = (
                    regex::bytes::RegexBuilder::new(&regex::escape(&filter)).case_insensitive(true).build(),
                    Instant::now(),
                );
                while events.examined < total && (!events.examined.is_multiple_of(256) || began.elapsed() < SLICE) {
                    matching.extend(
                        pattern
                            .as_ref()
                            .is_ok_and(|it| fits(log, events.examined, it))
                            .then_some(events.examined as u32),
                    );
                    events.examined += 1;
                }
            }
            matching => {
                matching.iter_mut().for_each(|matching| {
                    matching.truncate(matching.partition_point(|index| (*index as usize) < total))
                });
                events.examined = total;
            }
        }
        roster.settle();
    }

    fn name_of(&self, item: &Item) -> String {
        match item {
            Item::Entry(entry) if self.tab == Tab::Resources => {
                format!("{} {}", entry.key, entry.value()["name"].as_str().unwrap_or_default())
            }
            Item::Entry(entry) | Item::Removed(entry) => entry.key.clone(),
            Item::Call(id) => {
                self.session().calls.get(*id).map(|call| replay::title(&call.request)).unwrap_or_default()
            }
            Item::Total => "Total".into(),
            Item::Saving(index) => self
                .desk
                .analysis
                .savings
                .as_ref()
                .and_then(|all| all.get(*index))
                .map(|it| it.subject.clone())
                .unwrap_or_default(),
            Item::Findings(rule, _) => (*rule).to_owned(),
            Item::Event(_) => String::new(),
        }
    }

    pub fn row(&self, item: &Item, width: usize) -> Row {
        let (analysis, name) = (&self.desk.analysis, self.name_of(item));
        match item {
            Item::Entry(entry) => self.entry_row(entry, width),
            Item::Removed(_) => spread(
                vec![(Role::Removed, "−".into())],
                (Role::Dim, &name),
                vec![(Role::Removed, " removed".into())],
                width,
            ),
            Item::Call(id) => {
                self.session().calls.get(*id).map(|call| self.call_row(call, &name, width)).unwrap_or_default()
            }
            Item::Event(index) => self.source.log().map(|log| wire::row(log, *index)).unwrap_or_default(),
            Item::Total => spread(
                vec![(Role::Plain, " ".into())],
                (Role::Strong, &name),
                vec![(Role::Strong, format!("≈{}", count(self.ticked_totals().total)))],
                width,
            ),
            Item::Saving(index) => {
                let Some(saving) = analysis.savings.as_ref().and_then(|savings| savings.get(*index)) else {
                    return Vec::new();
                };
                let role = if saving.is_safe { Role::Good } else { Role::Warn };
                spread(
                    vec![(role, if saving.is_safe { " ✂ " } else { " ? " }.into())],
                    (Role::Plain, &name),
                    vec![(role, format!(" −{}", count(saving.tokens)))],
                    width,
                )
            }
            Item::Findings(_, range) => {
                let Some(first) = analysis.review.findings.get(range.start) else { return Vec::new() };
                let (role, sign) = findings::mark(first.rule.severity);
                spread(
                    vec![(role, format!("{sign} "))],
                    (if role == Role::Dim { role } else { Role::Plain }, &name),
                    vec![(Role::Dim, format!(" {}", count(range.len())))],
                    width,
                )
            }
        }
    }

    pub fn ticked_totals(&self) -> crate::cost::report::Totals {
        match &self.desk.analysis.prices {
            Some(prices) if !self.desk.unticked.is_empty() => {
                prices.report.totals_of(|tool| !self.desk.unticked.contains(&tool.key))
            }
            prices => prices.as_ref().map(|prices| prices.totals).unwrap_or_default(),
        }
    }

    fn entry_row(&self, entry: &Arc<Entry>, width: usize) -> Row {
        let analysis = &self.desk.analysis;
        let is_unticked = self.tab == Tab::Cost && self.desk.unticked.contains(&entry.key);
        let (role, sign) = match self.change_of(entry) {
            _ if self.tab == Tab::Cost => (Role::Dim, if is_unticked { "[ ] " } else { "[x] " }),
            Some(change) => diff::mark(change),
            None if self.source.client().is_some_and(|client| client.is_subscribed(&entry.key)) => (Role::Accent, "●"),
            None => (Role::Plain, " "),
        };
        let worst = analysis
            .review
            .by_tool
            .get(&entry.key)
            .filter(|_| entry.kind == ListKind::Tools)
            .map(|it| findings::mark(*it));
        let (flag_role, flag) =
            entry.problem.as_ref().map(|_| (Role::Bad, "✗")).or(worst).unwrap_or((Role::Plain, " "));
        let mut end = vec![(flag_role, flag.to_owned())];
        if let Some((prices, tokens)) = analysis.prices.as_ref().zip(self.price_of(entry)) {
            let largest =
                self.lists().iter().map(|kind| prices.largest[*kind as usize]).max().unwrap_or(prices.largest[0]);
            let digits = count(largest).len() + 1;
            end.extend([
                (Role::Bar, text::bar(tokens, largest, (width / 8).clamp(3, 10))),
                (Role::Plain, format!("{:>digits$}", count(tokens))),
            ]);
        }
        // A resource costs its listing, and then its contents when it is read.
        if self.tab == Tab::Resources && analysis.has_read {
            let read = self.last_call_of(entry).and_then(|call| analysis.facts.get(&call.id));
            end.push((
                Role::Number,
                format!(" {:<6}", read.map(|facts| format!("+{}", count(facts.cost.tokens))).unwrap_or_default()),
            ));
        }
        let name = text::cut_middle(&entry.key, width.saturating_sub(width_of(&end) + sign.chars().count()));
        spread(vec![(role, sign.into())], (if is_unticked { Role::Dim } else { Role::Plain }, &name), end, width)
    }

    fn call_row(&self, call: &Call, name: &str, width: usize) -> Row {
        let is_asking = self.session().open_questions().any(|question| question.call == Some(call.id));
        let (role, sign) = match call.outcome() {
            Some(_) if self.desk.analysis.facts.get(&call.id).is_some_and(|facts| facts.is_changed) => {
                (Role::Warn, "~")
            }
            Some(outcome) => (result::role_of(outcome), if matches!(outcome, Outcome::Ok(_)) { "✓" } else { "✗" }),
            None if is_asking => (Role::Warn, "?"),
            None => (Role::Accent, self.spinner()),
        };
        let state = match (call.outcome(), &call.task, call.progress.as_ref().and_then(|it| it.fraction())) {
            (Some(Outcome::Ok(_)), ..) => text::duration(call.took(call.started)),
            (Some(Outcome::NoAnswer(failure)), ..) if failure.cause == Cause::Cancelled => "cancelled".into(),
            (Some(_), Some(task), _) if task.state.status == "expired" => "expired".into(),
            (Some(outcome), ..) => outcome.label().trim_start_matches("✗ ").to_owned(),
            (None, _, Some(fraction)) => format!("{:.0}%", 100.0 * fraction),
            (None, task, _) => task.as_ref().map_or("…".into(), |task| text::cut(&task.state.status, 14)),
        };
        let is_pinned = self.source.live().is_some_and(|live| live.edit_loop.is_pinned(&call.request));
        let (flag_role, flag) = self
            .desk
            .analysis
            .review
            .by_call
            .get(&call.id)
            .map_or((Role::Plain, ""), |severity| findings::mark(*severity));
        let start = vec![(role, sign.to_owned()), (Role::Accent, if is_pinned { "●" } else { " " }.into())];
        spread(start, (Role::Plain, name), vec![(flag_role, flag.into()), (Role::Dim, format!(" {state}"))], width)
    }
}
