//! The part of proving an inclusion that concerns objects and their members.

use std::collections::HashSet;

use regex::Regex;
use serde_json::Value;

use super::Inclusion;
use crate::compare::schema::case::{Case, JsonType, Share, cases};
use crate::compare::schema::digest::EXPANDED;
use crate::compare::schema::gap::{Gap, Reason, Side};
use crate::protocol::json::{each, pairs};

/// The schema for the names that a schema neither lists nor has a pattern for.
pub(super) fn rest_of(schema: &Value) -> Option<&Value> {
    let is_alone = EXPANDED
        .iter()
        .chain(&["if", "dependentSchemas"])
        .all(|keyword| schema.get(keyword).is_none());
    schema
        .get("additionalProperties")
        .or(schema.get("unevaluatedProperties").filter(|_| is_alone))
}

fn patterns<'a>(case: &Case<'a>) -> impl Iterator<Item = (&'a String, &'a Value)> {
    case.keyword("patternProperties").flat_map(pairs)
}

/// Every schema that a member of this name must fit.
fn member<'a>(case: &Case<'a>, name: &str) -> Vec<&'a Value> {
    let mut schemas = Vec::new();
    for part in &case.parts {
        let matches = |(pattern, _): &(&String, &Value)| {
            Regex::new(pattern).is_ok_and(|it| it.is_match(name))
        };
        let patterned = pairs(&part["patternProperties"])
            .filter(matches)
            .map(|(_, schema)| schema);
        let own: Vec<&Value> = part["properties"]
            .get(name)
            .into_iter()
            .chain(patterned)
            .collect();
        if own.is_empty() {
            schemas.extend(rest_of(part));
        } else {
            schemas.extend(own);
        }
    }
    schemas
}

impl<'a> Inclusion<'a> {
    pub(super) fn of_objects(&mut self, part: &Case<'a>, whole: &Case<'a>) -> Vec<Gap> {
        let at = |name: &str, reason: Reason| Gap::from(reason).below(&format!(".{name}"));
        let required: HashSet<&str> = part.required().collect();
        let mut gaps = Vec::new();
        let mut seen = HashSet::new();
        for name in part
            .listed()
            .chain(whole.listed())
            .chain(part.required())
            .filter(|name| seen.insert(*name))
        {
            match (part.lists(name), whole.lists(name), self.names_of) {
                (true, false, Side::Part) => gaps.push(at(name, Reason::ListedOnlyBy(Side::Part))),
                (false, true, Side::Whole) => {
                    gaps.push(at(name, Reason::ListedOnlyBy(Side::Whole)));
                }
                (false, true, Side::Part)
                    if !required.contains(name) && self.invites_only_listed_names(part) => {}
                _ => {
                    let found = self.of_schemas(member(part, name), member(whole, name));
                    gaps.extend(found.iter().map(|gap| gap.below(&format!(".{name}"))));
                }
            }
        }
        for name in whole.required().filter(|name| !required.contains(name)) {
            let is_told = !part.lists(name) && whole.lists(name) && self.names_of == Side::Whole;
            if !is_told {
                gaps.push(at(
                    name,
                    Reason::Required {
                        is_listed: part.lists(name),
                    },
                ));
            }
        }
        for needs in whole.keyword("dependentRequired") {
            let is_needed = |name: &String, needed: &Value| {
                needed
                    .as_str()
                    .is_some_and(|needed| required.contains(needed))
                    || part
                        .keyword("dependentRequired")
                        .any(|own| each(&own[name]).any(|it| it == needed))
            };
            if !pairs(needs)
                .all(|(name, needed)| each(needed).all(|needed| is_needed(name, needed)))
            {
                let own = part
                    .keyword("dependentRequired")
                    .next()
                    .cloned()
                    .unwrap_or_default();
                gaps.push(
                    Reason::Keyword {
                        name: "dependentRequired".into(),
                        part: own,
                        whole: needs.clone(),
                    }
                    .into(),
                );
            }
        }
        gaps.extend(self.of_unlisted_names(part, whole));
        gaps
    }

    /// JSON Schema lets any other name pass. But no caller sends one unless the schema says that it may, or lists none
    /// at all, so a new optional argument breaks nobody.
    fn invites_only_listed_names(&self, case: &Case<'_>) -> bool {
        let has = |keyword: &str| case.keyword(keyword).next().is_some();
        let is_silent = !has("additionalProperties")
            && !has("unevaluatedProperties")
            && !has("patternProperties");
        is_silent && (has("properties") || self.depth == 1)
    }

    fn of_unlisted_names(&mut self, part: &Case<'a>, whole: &Case<'a>) -> Vec<Gap> {
        if patterns(part)
            .chain(patterns(whole))
            .any(|(pattern, _)| Regex::new(pattern).is_err())
        {
            return vec![Reason::Undecided("has patternProperties that we cannot read").into()];
        }
        let rest = |case: &Case<'a>| {
            case.parts
                .iter()
                .filter_map(|schema| rest_of(schema))
                .collect::<Vec<_>>()
        };
        let mut questions = vec![(rest(part), rest(whole))];
        for (pattern, schema) in patterns(whole) {
            let mut own: Vec<&Value> = patterns(part)
                .filter(|(own, _)| *own == pattern)
                .map(|(_, it)| it)
                .collect();
            if patterns(part).next().is_none() {
                own = rest(part);
            }
            questions.push((own, vec![schema]));
        }
        for (pattern, schema) in patterns(part) {
            let without = whole
                .parts
                .iter()
                .filter(|other| other["patternProperties"].get(pattern).is_none());
            questions.push((
                vec![schema],
                without.filter_map(|other| rest_of(other)).collect(),
            ));
        }
        let mut gaps = Vec::new();
        for (own, other) in questions {
            let is_closed = other.iter().any(|schema| **schema == false);
            let found = self.of_schemas(own, other);
            if is_closed && !found.is_empty() {
                gaps.push(Reason::Closed.into());
            } else {
                gaps.extend(found.iter().map(|gap| gap.below(".*")));
            }
        }
        gaps
    }

    /// Whether no object fits both, because a member that one of them requires can have no value that suits both.
    pub(super) fn are_tagged_apart(
        &self,
        part: &Case<'a>,
        whole: &Case<'a>,
        share: Share<'_>,
    ) -> bool {
        let has_no_shared_value = |name: &str| {
            let both =
                cases(self.part, &member(part, name)).zip(cases(self.whole, &member(whole, name)));
            both.is_some_and(|(own, others)| {
                own.iter()
                    .flat_map(Case::shares)
                    .all(|share| others.iter().all(|other| !other.overlaps(share)))
            })
        };
        share.kind() == JsonType::Object
            && part
                .required()
                .chain(whole.required())
                .any(has_no_shared_value)
    }
}
