//! The Check tab: the findings, grouped by rule. One that is about a call has a row of its own, and shows that call.

use std::ops::Range;
use std::sync::Arc;

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab};
use crate::audit::hosts::Verdict;
use crate::audit::rules::Rule;
use crate::audit::{Finding, Severity, groups};
use crate::render::rows::Row;
use crate::render::text::count;
use crate::render::{Role, findings};
use crate::session::Call;
use crate::tui::actions::Action;
use crate::tui::context::{AnalysisVersion, Context};
use crate::tui::effect::{Effect, Effects, Location};
use crate::tui::offers::Offers;
use crate::tui::overlays::keep;
use crate::tui::panes::call_actions::offer_edit;
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Filtered, Item, Order, Selection};

const SHOWN_FINDINGS: usize = 500;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Check::default())
}

#[derive(Clone)]
enum Group {
    Hosts,
    /// A rule, and the place of its findings among the review's.
    Rule(&'static Rule, Range<usize>),
    /// A finding that has a call.
    Call(Box<Finding>),
}

impl Group {
    fn name(&self) -> String {
        match self {
            Self::Hosts => "hosts".into(),
            Self::Rule(rule, _) => rule.name.into(),
            Self::Call(finding) => format!(
                "{} {}",
                finding.rule.name,
                crate::render::text::inline(&finding.subject)
            ),
        }
    }
}

impl Item for Group {
    fn position_in(&self, items: &[Self]) -> Option<usize> {
        items.iter().position(|item| item.name() == self.name())
    }
}

#[derive(Default)]
struct Check {
    groups: Filtered<Group, AnalysisVersion>,
}

impl Items for Check {
    type Item = Group;
    type Subject = String;
    type Version = AnalysisVersion;

    const LOWER: Lower = Lower::Results;

    fn title(&self) -> &'static str {
        "Check"
    }

    fn layout(&self) -> Layout {
        Layout::NarrowList
    }

    fn badge(&self, cx: &Context) -> Option<Badge> {
        Some(Badge {
            count: cx.analysis.review.serious,
            role: Role::Warn,
            importance: 5,
        })
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        if self.groups.is_current(&cx.version(), selection) {
            return;
        }
        let (mut items, mut start) = (Vec::new(), 0);

        for group in groups(&cx.analysis.review.findings) {
            if group[0].rule.severity != Severity::Hint
                && group.iter().all(|finding| finding.call.is_some())
            {
                items.extend(
                    group
                        .iter()
                        .map(|finding| Group::Call(finding.clone().into())),
                );
            } else {
                items.push(Group::Rule(group[0].rule, start..start + group.len()));
            }
            start += group.len();
        }
        if cx.has_listed_tools() && !cx.analysis.review.hosts.is_empty() {
            let serious = items.partition_point(
                |group| !matches!(group, Group::Rule(rule, _) if rule.severity == Severity::Hint),
            );
            items.insert(serious, Group::Hosts);
        }
        self.groups.set(
            cx.version(),
            items,
            selection,
            Order::BestFirst,
            Group::name,
        );
    }

    fn get(&self, index: usize) -> Option<Group> {
        self.groups.get(index).cloned()
    }

    fn row(&self, group: &Group, width: usize, cx: &Context) -> Row {
        let ((role, sign), number) = match group {
            Group::Rule(rule, findings) => (findings::mark(rule.severity), count(findings.len())),
            Group::Call(finding) => (findings::mark(finding.rule.severity), String::new()),
            Group::Hosts => {
                let hosts = &cx.analysis.review.hosts;
                let fine = hosts
                    .iter()
                    .filter(|host| host.verdict == Verdict::NothingKnown)
                    .count();
                (
                    if fine == hosts.len() {
                        (Role::Good, "✓")
                    } else if hosts.iter().all(|host| {
                        matches!(host.verdict, Verdict::NothingKnown | Verdict::CannotTell)
                    }) {
                        (Role::Dim, "?")
                    } else {
                        (Role::Warn, "!")
                    },
                    format!("{fine} of {}", hosts.len()),
                )
            }
        };
        let name = (
            if role == Role::Dim { role } else { Role::Plain },
            &*group.name(),
        );
        spread(
            vec![(role, format!("{sign} "))],
            name,
            vec![(Role::Dim, format!(" {number}"))],
            width,
        )
    }

    fn detail(&self, group: &Group, cx: &Context) -> Detail<String, AnalysisVersion> {
        let aside = findings::tally(&cx.analysis.review.findings);
        Detail {
            title: "Findings".into(),
            aside,
            subject: group.name(),
            version: cx.version(),
            bytes: 0,
        }
    }

    fn write(&self, group: &Group, _: Style, cx: &Context) -> Write {
        let (review, group) = (cx.analysis.review.clone(), group.clone());
        Box::new(move |doc| match group {
            Group::Rule(_, range) => findings::group(doc, &review.findings[range], SHOWN_FINDINGS),
            Group::Call(finding) => findings::brief(doc, [&*finding]),
            Group::Hosts => {
                findings::verdicts(doc, &review.hosts);
                if review.findings.is_empty() {
                    doc.gap().line(
                        Role::Good,
                        "✓ Nothing found in the definitions, or in the calls so far.",
                    );
                }
            }
        })
    }

    fn why_empty(&self, cx: &Context) -> String {
        cx.awaited_tools()
    }

    fn foot(&self, cx: &Context) -> Option<String> {
        let live = cx.source.live()?;
        let reach = live.reach.as_ref()?;
        Some(if live.is_probing() {
            format!("probing: {} calls", reach.calls)
        } else {
            format!("{} of {} tools worked", reach.worked, reach.tools)
        })
    }

    fn call_of(&self, group: &Group, cx: &Context) -> Option<Arc<Call>> {
        let Group::Call(finding) = group else {
            return None;
        };
        cx.session().calls.get(finding.call?).cloned()
    }

    fn perform(&mut self, action: Action, group: Option<&Group>, cx: &Context) -> Option<Effects> {
        let (Action::Keep, Some(Group::Call(finding))) = (action, group) else {
            return None;
        };
        keep::finding(finding, cx).or_else(|| {
            Some(vec![Effect::tell(
                "No test can check this; `mcploupe check --probe` does.",
            )])
        })
    }

    fn offer(&self, group: Option<&Group>, cx: &Context, offers: &mut Offers) {
        if let Some(call) = group.and_then(|group| self.call_of(group, cx)) {
            offer_edit(&call, offers);
            if cx.source.is_live() && cx.setup.tests_folder.is_some() {
                offers.add(&[Action::Keep]);
            }
        }
        if cx.can_probe() {
            offers.add(&[Action::Probe]);
        }
    }

    fn has(&self, location: &Location, _: &Context) -> bool {
        matches!(location, Location::Findings)
    }
}
