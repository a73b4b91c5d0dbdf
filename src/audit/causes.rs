//! Shows once what the author mends once, such as a paging argument that a dozen tools share.

use std::collections::{HashMap, HashSet};

use super::Finding;
use super::words::some_of;

/// A rule that names the cause of a call's failure, and the rules that would only tell of its symptoms.
const EXPLAINS: [(&str, &[&str]); 4] = [
    (
        "runtime-exception",
        &[
            "leaky-error",
            "unhelpful-error",
            "no-error-code",
            "fixable-protocol-error",
            "no-valid-call",
        ],
    ),
    (
        "needs-arguments",
        &[
            "unhelpful-error",
            "no-error-code",
            "fixable-protocol-error",
            "leaky-error",
        ],
    ),
    ("leaked-secret", &["leaky-error"]),
    ("leaky-error", &["unhelpful-error"]),
];

pub(super) fn drop_symptoms(findings: &mut Vec<Finding>) {
    let symptoms_of = |finding: &Finding| {
        let (rule, call) = (finding.rule.name, finding.call);
        EXPLAINS
            .into_iter()
            .filter(move |(cause, _)| *cause == rule && call.is_some())
            .flat_map(|(_, rules)| rules)
            .map(move |rule| (*rule, call))
    };
    let symptoms: HashSet<_> = findings.iter().flat_map(symptoms_of).collect();
    findings.retain(|finding| !symptoms.contains(&(finding.rule.name, finding.call)));
}

/// What findings with one cause have in common. None for a finding that stands alone.
fn cause(finding: &Finding) -> Option<(&'static str, String)> {
    let common = match (finding.rule.name, finding.subject.rsplit_once('.')) {
        ("prose-bounds" | "prose-choices" | "json-in-string", Some((_, argument))) => {
            format!("{argument} {}", finding.message)
        }
        ("undescribed-argument", Some((tool, _))) => tool.to_owned(),
        _ => finding.shared_cause.clone()?,
    };
    Some((finding.rule.name, common))
}

/// Keeps the first finding of each cause, and names the other subjects in its message.
pub(super) fn merged(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<(Finding, Vec<String>)> = Vec::new();
    let mut places = HashMap::new();
    for finding in findings {
        let next = kept.len();
        let place = cause(&finding).map_or(next, |cause| *places.entry(cause).or_insert(next));
        match kept.get_mut(place) {
            Some((_, others)) => others.push(finding.subject),
            None => kept.push((finding, Vec::new())),
        }
    }
    let with_others = |(mut finding, others): (Finding, Vec<String>)| {
        if !others.is_empty() {
            finding.message += &format!("; likewise {}", some_of(&others));
        }
        finding
    };
    kept.into_iter().map(with_others).collect()
}
