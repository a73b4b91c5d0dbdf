//! A review's findings: as lines, JSON and SARIF.

use std::collections::HashMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::junit::Case;
use super::text::{self, plural};
use super::{Doc, Role};
use crate::app::work::probe::Reach;
use crate::audit::hosts::{HostVerdict, Verdict};
use crate::audit::rules::RULES;
use crate::audit::{Finding, Severity, groups};
use crate::protocol::text::excerpt;

/// A longer command is left to `--json`.
const LONGEST_REPEAT: usize = 400;

pub(crate) fn reach(reach: &Reach) -> String {
    format!(
        "{} of {} probed with {}; {} had a call that worked",
        reach.probed,
        plural(reach.tools, "tool"),
        plural(reach.calls, "call"),
        reach.worked
    )
}

pub(crate) fn mark(severity: Severity) -> (Role, &'static str) {
    match severity {
        Severity::Error => (Role::Bad, "✗"),
        Severity::Warning => (Role::Warn, "!"),
        Severity::Hint => (Role::Dim, "·"),
    }
}

/// Findings of one rule: up to `shown` of them, then why it matters and what to do.
pub(crate) fn group(doc: &mut Doc, findings: &[Finding], shown: usize) {
    let Some(rule) = findings.first().map(|finding| finding.rule) else {
        return;
    };
    let (role, sign) = mark(rule.severity);
    doc.gap()
        .put(role, format!("{sign} {} ", rule.severity.name()))
        .put(Role::Strong, rule.name);
    doc.line(
        Role::Dim,
        if findings.len() > 1 {
            format!("  {} times", text::count(findings.len()))
        } else {
            String::new()
        },
    );
    doc.indented(2, |doc| {
        doc.put(Role::Dim, "why: ")
            .hang()
            .line(Role::Plain, rule.why);
        let common_fix = findings
            .first()
            .map(|first| &*first.fix)
            .filter(|fix| findings.iter().all(|finding| finding.fix == *fix));
        if let Some(fix) = common_fix {
            doc.put(Role::Dim, "fix: ").hang().line(Role::Plain, fix);
        }
        let listed = &findings[..shown.min(findings.len())];
        for same in listed.chunk_by(|one, other| one.fix == other.fix) {
            for finding in same {
                doc.put(Role::Plain, "- ")
                    .put(Role::Key, text::inline(&finding.subject))
                    .line(Role::Plain, format!(": {}", text::inline(&finding.message)));
                let is_worth_a_line = |line: &&String| {
                    finding.call.is_some()
                        && rule.severity != Severity::Hint
                        && line.len() <= LONGEST_REPEAT
                };
                if let Some(line) = finding.repeat.as_ref().filter(is_worth_a_line) {
                    doc.line(Role::Dim, format!("  $ {line}"));
                }
            }
            if common_fix.is_none() {
                doc.put(Role::Dim, "  fix: ")
                    .hang()
                    .line(Role::Plain, &same[0].fix);
            }
        }
        if findings.len() > shown {
            doc.line(
                Role::Dim,
                format!("… and {} more", text::count(findings.len() - shown)),
            );
        }
    });
}

/// Findings beside the tool or call that they concern.
pub(crate) fn brief<'a>(doc: &mut Doc, findings: impl IntoIterator<Item = &'a Finding>) {
    for (index, finding) in findings.into_iter().enumerate() {
        if index == 0 {
            doc.heading("Check");
        }
        let (role, sign) = mark(finding.rule.severity);
        doc.put(role, format!("{sign} "))
            .hang()
            .put(Role::Strong, finding.rule.name)
            .put(
                Role::Plain,
                format!(": {}. ", text::inline(&finding.message)),
            );
        doc.line(Role::Dim, &finding.fix);
    }
}

pub(crate) fn tally(findings: &[Finding]) -> String {
    let count = |severity: Severity| {
        plural(
            findings
                .iter()
                .filter(|it| it.rule.severity == severity)
                .count(),
            severity.name(),
        )
    };
    [Severity::Error, Severity::Warning, Severity::Hint]
        .map(count)
        .join(", ")
}

pub(crate) fn verdicts(doc: &mut Doc, verdicts: &[HostVerdict]) {
    let width = text::widest(verdicts.iter().map(|it| it.host.title()), usize::MAX);
    for (index, HostVerdict { host, verdict, why }) in verdicts.iter().enumerate() {
        let earlier = verdicts[..index].iter().find(|it| it.why == *why);
        let (role, sign, said) = match verdict {
            Verdict::NothingKnown => (Role::Good, "✓", "nothing known against it".to_owned()),
            Verdict::CannotTell => (Role::Warn, "?", "cannot tell".to_owned()),
            Verdict::Loses(tools) => (
                Role::Warn,
                "!",
                format!("loses {}", excerpt(&tools.join(", "), 80)),
            ),
            Verdict::Fails => (Role::Bad, "✗", "fails".to_owned()),
        };
        doc.put(role, format!("{sign} {}  ", text::fit(host.title(), width)))
            .hang()
            .put(Role::Plain, text::inline(&said));
        doc.line(
            Role::Dim,
            if why.is_empty() {
                String::new()
            } else if let Some(earlier) = earlier {
                format!(" (as {})", earlier.host.title())
            } else {
                format!(" ({})", text::inline(&excerpt(why, 160)))
            },
        );
    }
}

pub(crate) fn verdicts_json(verdicts: &[HostVerdict]) -> Value {
    let one = |it: &HostVerdict| {
        let (verdict, tools) = match &it.verdict {
            Verdict::NothingKnown => ("nothing-known", &[][..]),
            Verdict::CannotTell => ("cannot-tell", &[][..]),
            Verdict::Loses(tools) => ("loses-tools", tools.as_slice()),
            Verdict::Fails => ("fails", &[][..]),
        };
        json!({ "host": it.host.name(), "verdict": verdict, "tools": tools, "why": it.why })
    };
    verdicts.iter().map(one).collect()
}

pub(crate) fn report(hosts: &[HostVerdict], findings: &[Finding]) -> Doc {
    const SHOWN_HINTS: usize = 5;
    let mut doc = Doc::default();
    verdicts(&mut doc, hosts);
    for each in groups(findings) {
        group(
            &mut doc,
            each,
            if each[0].rule.severity == Severity::Hint {
                SHOWN_HINTS
            } else {
                usize::MAX
            },
        );
    }
    match findings.first().map(|worst| worst.rule.severity) {
        None => doc.gap().line(Role::Good, "✓ nothing found"),
        Some(Severity::Hint) => doc.gap().line(Role::Good, format!("✓ {}", tally(findings))),
        Some(severity) => doc.gap().line(
            mark(severity).0,
            format!("{} {}", mark(severity).1, tally(findings)),
        ),
    };
    doc
}

pub(crate) fn json(findings: &[Finding]) -> Value {
    let finding = |it: &Finding| {
        let refusals: Value = it
            .refusals
            .iter()
            .map(|by| json!({ "who": by.who.title(), "source": by.source, "date": by.date }))
            .collect();
        json!({ "rule": it.rule.name, "severity": it.rule.severity.name(), "subject": it.subject, "message": it.message, "why": it.rule.why, "fix": it.fix, "repeat": it.repeat, "refused_by": refusals })
    };
    findings.iter().map(finding).collect()
}

/// A failed case for each rule, so that a report is not all green when findings have failed the run.
pub(crate) fn junit(findings: &[Finding]) -> impl Iterator<Item = Case> {
    groups(findings).map(|same| {
        let mut doc = Doc::default();
        group(&mut doc, same, usize::MAX);
        Case {
            suite: "findings".into(),
            name: same[0].rule.name.into(),
            took: std::time::Duration::ZERO,
            verdict: super::junit::Verdict::Failed(same[0].message.clone(), doc),
            stderr: Vec::new(),
        }
    })
}

/// Code scanning wants a file for each result; `file` is the one that names the server.
pub(crate) fn sarif(findings: &[Finding], file: &str) -> Value {
    let level = |severity: Severity| match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Hint => "note",
    };
    let rules = RULES.iter().map(|rule| {
        json!({ "id": rule.name, "shortDescription": { "text": rule.why }, "help": { "text": rule.fix }, "defaultConfiguration": { "level": level(rule.severity) } })
    });
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let results = findings.iter().map(|it| {
        // GitHub reads only this fingerprint, which is a hash and a count of the results that share it.
        let hash = format!("{:.16x}", Sha256::digest(format!("{} {}", it.rule.name, it.subject)));
        let nth = *repeats.entry(hash.clone()).and_modify(|count| *count += 1).or_insert(1);
        let physical = json!({ "artifactLocation": { "uri": file }, "region": { "startLine": 1 } });
        // In a message, square brackets would make a link.
        let text = format!("{}: {}. {}", it.subject, it.message, it.fix)
            .replace('\\', "\\\\")
            .replace('[', "\\[")
            .replace(']', "\\]");
        json!({
            "ruleId": it.rule.name, "level": level(it.rule.severity), "message": { "text": text },
            "locations": [{ "physicalLocation": physical, "logicalLocations": [{ "fullyQualifiedName": it.subject }] }],
            "partialFingerprints": { "primaryLocationLineHash": format!("{hash}:{nth}"), "subject/v1": format!("{} {}", it.rule.name, it.subject) },
        })
    });
    let driver = json!({ "name": "mcploupe", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() });
    json!({ "version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [{ "tool": { "driver": driver }, "results": results.collect::<Value>() }] })
}
