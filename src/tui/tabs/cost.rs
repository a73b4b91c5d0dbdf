//! The Cost tab: the total, the savings on offer, and each tool's price.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::entry_row;
use super::tab::{Badge, Tab, TabState};
use crate::cost::Pricing;
use crate::cost::definition::Definition;
use crate::cost::report::Totals;
use crate::cost::savings::{Saving, savings};
use crate::protocol::{Entry, ListKind};
use crate::render::rows::Row;
use crate::render::text::{self, count, plural};
use crate::render::{Role, cost};
use crate::tui::actions::Action;
use crate::tui::context::{AnalysisVersion, Context};
use crate::tui::effect::Effects;
use crate::tui::job::Job;
use crate::tui::offers::{Hint, Offers};
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Filtered, Item, Order, Selection};

/// Pricing a tool's parts counts each of them again, so its text is as much work as one this many times its size.
const PRICING_WEIGHT: usize = 16;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Cost::default())
}

#[derive(Clone)]
enum Line {
    Total,
    Saving(Arc<Saving>),
    Tool(Arc<Entry>),
}

#[derive(PartialEq)]
enum Subject {
    Total,
    Saving(String),
    Tool(String),
}

impl Line {
    fn subject(&self) -> Subject {
        match self {
            Self::Total => Subject::Total,
            Self::Saving(saving) => Subject::Saving(saving.subject.clone()),
            Self::Tool(tool) => Subject::Tool(tool.key.clone()),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Total => "Total",
            Self::Saving(saving) => &saving.subject,
            Self::Tool(tool) => &tool.key,
        }
    }
}

impl Item for Line {
    fn position_in(&self, items: &[Self]) -> Option<usize> {
        items
            .iter()
            .position(|item| item.name() == self.name() && item.subject() == self.subject())
    }
}

#[derive(Clone, PartialEq)]
struct SavingsKey {
    tools: u64,
    pricing: Pricing,
    unticked: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Version {
    analysis: AnalysisVersion,
    tools: u64,
    savings: u64,
    unticked: usize,
}

#[derive(Default)]
struct Cost {
    lines: Filtered<Line, Version>,
    unticked: BTreeSet<String>,
    savings: Option<Arc<[Saving]>>,
    savings_version: u64,
    savings_job: Job<SavingsKey, (Vec<Saving>, [usize; 3])>,
    /// The ticked tools' tokens for descriptions, arguments and structure.
    thirds: [usize; 3],
    /// How many tools the filter shows, and their tokens.
    filtered: Option<(usize, usize)>,
}

/// `1,611 → `, for a number that was another when the session began.
fn earlier(then: Option<usize>, now: usize) -> String {
    then.filter(|then| *then != now)
        .map(|then| format!("{} → ", count(then)))
        .unwrap_or_default()
}

impl Cost {
    fn version(&self, cx: &Context) -> Version {
        Version {
            analysis: cx.version(),
            tools: cx.session().listing(ListKind::Tools).version,
            savings: self.savings_version,
            unticked: self.unticked.len(),
        }
    }

    fn ticked_totals(&self, cx: &Context) -> Totals {
        match &cx.analysis.prices {
            Some(prices) if self.unticked.is_empty() => prices.totals,
            Some(prices) => prices
                .report
                .totals_of(|tool| !self.unticked.contains(&tool.key)),
            None => Totals::default(),
        }
    }

    fn update_savings(&mut self, cx: &Context) {
        if let Some((_, (savings, thirds))) = self.savings_job.take() {
            self.thirds = thirds;
            self.savings = Some(savings.into());
            self.savings_version += 1;
        }
        let (tools, pricing) = (cx.session().listing(ListKind::Tools), cx.setup.pricing);
        self.savings_job.want(
            SavingsKey {
                tools: tools.version,
                pricing,
                unticked: self.unticked.clone(),
            },
            || {
                let mut view = cx.source.model_view();
                view.tools.retain(|tool| !self.unticked.contains(&tool.key));
                move || {
                    let each = view
                        .tools
                        .iter()
                        .map(|tool| Definition::of(tool).thirds(pricing.family));
                    let thirds =
                        each.fold([0; 3], |sum, one| [0, 1, 2].map(|at| sum[at] + one[at]));
                    (
                        savings(&view.tools, &view.instructions, pricing.family),
                        thirds,
                    )
                }
            },
        );
    }

    fn write_total(&self, cx: &Context) -> Write {
        let (totals, all) = (
            self.ticked_totals(cx),
            cx.analysis
                .prices
                .as_ref()
                .map(|prices| prices.totals)
                .unwrap_or_default(),
        );
        let (savings, pricing, results) = (
            self.savings.clone(),
            cx.setup.pricing,
            cx.analysis.results_total,
        );
        let first = cx
            .analysis
            .prices
            .as_ref()
            .and_then(|prices| Some(prices.at_first.as_ref()?.0));
        let [descriptions, arguments, structure] = self.thirds;
        Box::new(move |doc| {
            if let Some(first) = first.filter(|first| *first != all.total) {
                let change = text::signed(all.total.cast_signed() - first.cast_signed());
                doc.line(
                    Role::Accent,
                    format!(
                        "This session: {} → {} ({change})",
                        count(first),
                        count(all.total)
                    ),
                );
            }
            if totals.count < all.count {
                let saved = text::signed(totals.total.cast_signed() - all.total.cast_signed());
                doc.line(
                    Role::Good,
                    format!(
                        "Without {}: {saved} tokens",
                        plural(all.count - totals.count, "tool")
                    ),
                );
            }
            cost::totals(doc, &totals, pricing);
            if results > 0 {
                doc.line(
                    Role::Plain,
                    format!("results in this session: {}", text::tokens(results)),
                );
            }
            if let Some(savings) = savings {
                cost::ranking(
                    doc.gap(),
                    &[
                        ("descriptions", descriptions),
                        ("arguments", arguments),
                        ("structure", structure),
                    ],
                );
                cost::savings(doc, &savings, totals.tools);
            }
        })
    }
}

impl Items for Cost {
    type Item = Line;
    type Subject = Subject;
    type Version = Version;

    const LOWER: Lower = Lower::FailureUntilListed;

    fn title(&self) -> &'static str {
        "Cost"
    }

    fn layout(&self) -> Layout {
        Layout::WideList
    }

    fn badge(&self, _: &Context) -> Option<Badge> {
        None
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        self.update_savings(cx);
        let version = self.version(cx);
        if self.lines.is_current(&version, selection) {
            return;
        }
        let mut lines = Vec::new();
        if cx.analysis.prices.is_some() && cx.has_listed_tools() {
            let mut tools = cx.source.model_view().tools;
            tools.sort_by_cached_key(|tool| Reverse(cx.price_of(tool)));
            lines.push(Line::Total);
            lines.extend(
                self.savings
                    .iter()
                    .flat_map(|savings| savings.iter())
                    .map(|saving| Line::Saving(saving.clone().into())),
            );
            lines.extend(tools.into_iter().map(Line::Tool));
        }
        self.lines
            .set(version, lines, selection, Order::BestFirst, |line| {
                line.name().to_owned()
            });
        let price = |line: &Line| {
            if let Line::Tool(tool) = line {
                cx.price_of(tool)
            } else {
                None
            }
        };
        let prices = self.lines.iter().filter_map(price);
        self.filtered =
            (!selection.filter.is_empty()).then(|| (prices.clone().count(), prices.sum()));
    }

    fn get(&self, index: usize) -> Option<Line> {
        self.lines.get(index).cloned()
    }

    fn foot(&self, _: &Context) -> Option<String> {
        self.filtered
            .map(|(tools, tokens)| format!("{}, {}", plural(tools, "tool"), text::tokens(tokens)))
    }

    fn row(&self, line: &Line, width: usize, cx: &Context) -> Row {
        let first = cx
            .analysis
            .prices
            .as_ref()
            .and_then(|prices| prices.at_first.as_ref());
        match line {
            Line::Total => {
                let now = self.ticked_totals(cx).total;
                let then = first
                    .filter(|_| self.unticked.is_empty())
                    .map(|(total, _)| *total);
                let total = vec![
                    (Role::Dim, earlier(then, now)),
                    (Role::Strong, format!("≈{}", count(now))),
                ];
                spread(
                    vec![(Role::Plain, " ".into())],
                    (Role::Strong, line.name()),
                    total,
                    width,
                )
            }
            Line::Saving(saving) => {
                let (role, sign) = if saving.is_safe {
                    (Role::Good, " ✂ ")
                } else {
                    (Role::Warn, " ? ")
                };
                spread(
                    vec![(role, sign.into())],
                    (Role::Plain, line.name()),
                    vec![(role, format!(" −{}", count(saving.tokens)))],
                    width,
                )
            }
            Line::Tool(tool) => {
                let (tick, role) = if self.unticked.contains(&tool.key) {
                    ("[ ] ", Role::Dim)
                } else {
                    ("[x] ", Role::Plain)
                };
                let mut end =
                    entry_row::price(tool, &[ListKind::Tools], width.saturating_sub(2), cx);
                let then = first.map(|(_, prices)| prices.get(&tool.key).copied().unwrap_or(0));
                if let Some(now) = cx
                    .price_of(tool)
                    .filter(|now| then.is_some_and(|then| then != *now))
                {
                    end.truncate(1);
                    end.extend([(Role::Dim, earlier(then, now)), (Role::Plain, count(now))]);
                }
                entry_row::row((Role::Dim, tick), (role, &tool.key), end, width)
            }
        }
    }

    fn detail(&self, line: &Line, cx: &Context) -> Detail<Subject, Version> {
        let (title, aside, bytes) = match line {
            Line::Total => ("What the server costs", None, 0),
            Line::Saving(_) => ("Saving", None, 0),
            Line::Tool(tool) => (
                line.name(),
                cx.price_of(tool).map(text::tokens),
                PRICING_WEIGHT * tool.json.text().len(),
            ),
        };
        Detail {
            title: title.to_owned(),
            aside: aside.unwrap_or_default(),
            subject: line.subject(),
            version: self.version(cx),
            bytes,
        }
    }

    fn write(&self, line: &Line, style: Style, cx: &Context) -> Write {
        let (family, whole) = (cx.setup.pricing.family, self.ticked_totals(cx).tools);
        match line.clone() {
            Line::Total => self.write_total(cx),
            Line::Saving(saving) => Box::new(move |doc| {
                cost::savings(doc, std::slice::from_ref(&saving), whole);
                cost::ranking(
                    doc.gap(),
                    &saving
                        .tools
                        .iter()
                        .map(|(name, tokens)| (name.as_str(), *tokens))
                        .collect::<Vec<_>>(),
                );
            }),
            Line::Tool(tool) if style == Style::Raw => Box::new(move |doc| {
                doc.json(tool.json.text());
            }),
            Line::Tool(tool) => Box::new(move |doc| cost::tool(doc, &tool, family)),
        }
    }

    fn why_empty(&self, cx: &Context) -> String {
        cx.awaited_tools()
    }

    fn aside(&self, cx: &Context) -> String {
        cx.pricing_label()
    }

    fn add_state(&self, state: &mut TabState, cx: &Context) {
        state.tokens = Some(self.ticked_totals(cx).total);
    }

    fn offer(&self, line: Option<&Line>, _: &Context, offers: &mut Offers) {
        offers.add(&[Action::Model, Action::Host]);
        if let Some(Line::Tool(_)) = line {
            offers.add(&[Action::Raw]);
        }
    }

    fn offer_in_list(&self, line: Option<&Line>, offers: &mut Offers) {
        if let Some(Line::Tool(tool)) = line {
            offers.add_with(
                Action::Tick,
                if self.unticked.contains(&tool.key) {
                    Hint::Word("tick")
                } else {
                    Hint::Usual
                },
            );
        }
    }

    fn perform(&mut self, action: Action, line: Option<&Line>, _: &Context) -> Option<Effects> {
        let (Action::Tick, Some(Line::Tool(tool))) = (action, line) else {
            return None;
        };
        if !self.unticked.remove(&tool.key) {
            self.unticked.insert(tool.key.clone());
        }
        Some(Vec::new())
    }
}
