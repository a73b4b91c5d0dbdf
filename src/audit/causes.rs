//! Shows once what the author mends once, such as a paging argument that a dozen tools share.

use std::collections::HashMap;

use super::Finding;
use super::words::some_of;

/// What findings with one cause have in common. None for a finding that stands alone.
fn cause(finding: &Finding) -> Option<(&'static str, String)> {
    let (tool, argument) = finding.subject.rsplit_once('.')?;
    let common = match finding.rule.name {
        "prose-bounds" | "prose-choices" | "json-in-string" => {
            format!("{argument} {}", finding.message)
        }
        "undescribed-argument" => tool.to_owned(),
        _ => return None,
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
