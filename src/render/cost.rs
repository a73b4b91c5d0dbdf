//! What a server costs and what could be saved: as lines, Markdown and JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::doc::Flow;
use super::text::{self, count, plural};
use super::{Doc, Role};
use crate::cost::definition::Definition;
use crate::cost::report::{Report, Totals};
use crate::cost::savings::Saving;
use crate::cost::{Family, Pricing};
use crate::protocol::Entry;

/// The lines that add up to the total.
fn bill(totals: &Totals, pricing: Pricing) -> Vec<(String, String)> {
    let host = pricing.host.filter(|_| totals.host != 0).map(|host| {
        (
            format!("{}'s prefixes and cuts", host.title()),
            text::signed(totals.host),
        )
    });
    let lines = [(plural(totals.count, "tool"), count(totals.tools))]
        .into_iter()
        .chain(host);
    lines
        .chain([
            ("instructions".into(), count(totals.instructions)),
            ("preamble".into(), count(totals.preamble)),
        ])
        .collect()
}

pub(crate) fn totals(doc: &mut Doc, totals: &Totals, pricing: Pricing) {
    let bill = bill(totals, pricing);
    let width = text::widest(bill.iter().map(|(label, _)| label.as_str()), 40);
    for (label, tokens) in &bill {
        doc.line(
            Role::Plain,
            format!("{} {tokens:>8}", text::fit(label, width)),
        );
    }
    let whole = if totals.at_start.is_some() {
        "fully loaded"
    } else {
        "total"
    };
    for (label, tokens) in [(whole, totals.total)]
        .into_iter()
        .chain(totals.at_start.map(|tokens| ("at start", tokens)))
    {
        doc.put(
            Role::Strong,
            format!(
                "{} {:>8}",
                text::fit(label, width),
                format!("≈{}", count(tokens))
            ),
        );
        doc.line(
            Role::Dim,
            format!("  {}", text::share(tokens, pricing.window)),
        );
    }
    let host = pricing
        .host
        .map(|host| format!(" in {} ({})", host.title(), super::hosts::basis(host)))
        .unwrap_or_default();
    doc.line(
        Role::Dim,
        format!("tokens for {}{host}", pricing.family.name()),
    );
}

pub(crate) fn ranking(doc: &mut Doc, rows: &[(&str, usize)]) {
    let (width, largest) = (
        text::widest(rows.iter().map(|(name, _)| *name), 200),
        rows.iter().map(|row| row.1).max().unwrap_or(0),
    );
    let (digits, whole) = (
        count(largest).len(),
        rows.iter().map(|row| row.1).sum::<usize>().max(1),
    );
    for (name, tokens) in rows {
        doc.flow(Flow::Cut)
            .put(Role::Plain, format!("{:>digits$} ", count(*tokens)))
            .put(
                Role::Dim,
                format!("{:>3}% ", (100 * tokens + whole / 2) / whole),
            );
        doc.put(Role::Bar, text::bar(*tokens, largest, 10))
            .line(Role::Key, format!(" {}", text::cut(name, width)));
    }
}

fn percent(tokens: usize, whole: usize) -> String {
    format!("{:.0}%", 100.0 * tokens as f64 / whole.max(1) as f64)
}

pub(crate) fn savings(doc: &mut Doc, savings: &[Saving], tools_total: usize) {
    if savings.is_empty() {
        doc.gap().line(Role::Good, "✓ nothing obvious to cut");
    }
    for group in savings.chunk_by(|one, other| one.is_safe == other.is_safe) {
        let sum = group.iter().map(|saving| saving.tokens).sum();
        let title = if group[0].is_safe {
            "Safe to cut"
        } else {
            "Needs judgement"
        };
        doc.heading(format!(
            "{title}: {}, {}",
            text::tokens(sum),
            percent(sum, tools_total)
        ));
        for saving in group {
            doc.put(
                Role::Good,
                format!("{:>7}  ", format!("−{}", count(saving.tokens))),
            )
            .hang()
            .line(Role::Strong, &saving.subject);
            doc.indented(9, |doc| _ = doc.line(Role::Plain, &saving.fix));
        }
    }
}

/// One tool by its parts, and the exact text that is counted.
pub(crate) fn tool(doc: &mut Doc, tool: &Entry, family: Family) {
    let definition = Definition::of(tool);
    let parts = definition.parts(family);
    ranking(
        doc,
        &parts
            .iter()
            .map(|part| (part.label.as_str(), part.tokens))
            .collect::<Vec<_>>(),
    );
    doc.heading(format!("The text that {} reads", family.name()))
        .line(Role::Plain, definition.text(family));
}

pub(crate) fn report(report: &Report, found: &[Saving]) -> Doc {
    let mut doc = Doc::default();
    ranking(
        &mut doc,
        &report
            .ranked()
            .iter()
            .map(|cost| (cost.tool.key.as_str(), cost.tokens))
            .collect::<Vec<_>>(),
    );
    totals(doc.gap(), &report.totals(), report.pricing);
    savings(&mut doc, found, report.totals().tools);
    doc
}

pub(crate) fn markdown(server: &str, report: &Report, savings: &[Saving]) -> String {
    let (totals, pricing) = (report.totals(), report.pricing);
    let mut out = format!(
        "### {}: {}, {}\n\n",
        text::for_markdown(server),
        text::tokens(totals.total),
        text::share(totals.total, pricing.window)
    );
    let _ = writeln!(out, "| {} | tokens |\n|---|--:|", pricing.family.name());
    for (label, tokens) in bill(&totals, pricing).into_iter().chain(
        totals
            .at_start
            .map(|tokens| ("(loaded at start)".into(), count(tokens))),
    ) {
        let _ = writeln!(out, "| {label} | {tokens} |");
    }
    out.push_str(if savings.is_empty() {
        ""
    } else {
        "\n| saving | tokens | kind | fix |\n|---|--:|---|---|\n"
    });
    for saving in savings {
        let kind = if saving.is_safe {
            "safe"
        } else {
            "needs judgement"
        };
        let _ = writeln!(
            out,
            "| {} | {} | {kind} | {} |",
            text::for_markdown(&saving.subject),
            count(saving.tokens),
            text::for_markdown(&saving.fix)
        );
    }
    out.push_str(
        "\n<details><summary>Each tool</summary>\n\n| tool | tokens | share |\n|---|--:|--:|\n",
    );
    for cost in report.ranked() {
        let _ = writeln!(
            out,
            "| {} | {} | {} |",
            text::for_markdown(&cost.tool.key),
            count(cost.tokens),
            percent(cost.tokens, totals.tools)
        );
    }
    out + "\n</details>\n"
}

pub(crate) fn json(report: &Report, savings: &[Saving]) -> Value {
    let (totals, pricing) = (report.totals(), report.pricing);
    let tools: Value = report
        .ranked()
        .iter()
        .map(|cost| json!({ "name": cost.tool.key, "tokens": cost.tokens }))
        .collect();
    let savings: Value = savings
        .iter()
        .map(|it| json!({ "subject": it.subject, "tokens": it.tokens, "fix": it.fix, "safe": it.is_safe }))
        .collect();
    json!({
        "model": pricing.family.name(), "host": pricing.host.map(super::super::hosts::Host::name), "window": pricing.window,
        "total": totals.total, "at_start": totals.at_start, "tools_total": totals.tools,
        "instructions": totals.instructions, "preamble": totals.preamble, "tools": tools, "savings": savings,
    })
}
