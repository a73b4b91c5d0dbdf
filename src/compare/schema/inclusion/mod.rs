//! Tries to prove that every value which fits one schema, the *part*, fits another, the *whole*. Each step that it cannot
//! prove is a gap. So it may find a gap where there is none, but never misses one.

mod objects;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::bounds;
use super::case::{Case, JsonType, Share, cases, is_early_draft, label};
use super::digest::{Digests, EXPANDED};
use super::gap::{Gap, Reason, Side};
use crate::protocol::json::{each, pairs};
use crate::schema::Checker;
use crate::schema::reference::{self, Document};

const MAX_STEPS: usize = 2_000_000;
const MAX_DEPTH: usize = 200;
/// For one schema; more would not be read.
const MAX_GAPS: usize = 100;
/// Groups of keywords that must stay as they are, and the kind of value that each concerns, if only one.
const OPAQUE: [(&[&str], Option<JsonType>); 7] = [
    (&["not"], None),
    (&["if", "then", "else"], None),
    (&["nullable"], None),
    (
        &["contains", "minContains", "maxContains"],
        Some(JsonType::Array),
    ),
    (&["propertyNames"], Some(JsonType::Object)),
    (&["dependentSchemas"], Some(JsonType::Object)),
    (&["dependencies"], Some(JsonType::Object)),
];
/// Draft 7 and 2020-12 read these differently.
const OF_ONE_DIALECT: [&str; 7] = [
    "prefixItems",
    "additionalItems",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
];

const TOO_LARGE: Reason = Reason::Undecided("is too large to compare");

type Question = [Vec<*const Value>; 2];

pub(super) struct Inclusion<'a> {
    pub part: &'a Document<'a>,
    pub whole: &'a Document<'a>,
    /// Every name that this side lists, the other must list too.
    pub names_of: Side,
    pub digests: Digests<'a>,
    answers: HashMap<Question, Rc<[Gap]>>,
    /// The questions that count as proved. Those under way do, which is what ends a recursive schema.
    proved: Vec<Question>,
    /// For a `oneOf` of the part and one of the whole, the whole's branches by digest, and those that are new.
    branches: HashMap<[*const Value; 2], Rc<Branches>>,
    checkers: HashMap<*const Value, Checker>,
    pub depth: usize,
    steps: usize,
}

struct Branches {
    by_digest: HashMap<u64, Vec<usize>>,
    new: Vec<usize>,
}

fn depends_on_dialect(root: &Value) -> bool {
    let mut depends = false;
    reference::visit(root, &mut |_, schema| {
        let has_siblings = reference::of(schema).is_some()
            && Digests::default().of_keywords(schema, |it| it != "$ref") != 0;
        depends |= has_siblings
            || OF_ONE_DIALECT
                .iter()
                .any(|keyword| schema.get(keyword).is_some());
    });
    depends
}

impl<'a> Inclusion<'a> {
    pub(super) fn gaps(part: &Value, whole: &Value, names_of: Side) -> Vec<Gap> {
        if is_early_draft(part) != is_early_draft(whole)
            && (depends_on_dialect(part) || depends_on_dialect(whole))
        {
            let [part, whole] = [part, whole].map(|schema| schema["$schema"].clone());
            return vec![
                Reason::Opaque {
                    name: "$schema".into(),
                    part,
                    whole,
                }
                .into(),
            ];
        }
        let (part, whole) = (Document::of(part), Document::of(whole));
        let mut inclusion = Inclusion {
            part: &part,
            whole: &whole,
            names_of,
            digests: Digests::of([&part, &whole]),
            answers: HashMap::new(),
            proved: Vec::new(),
            branches: HashMap::new(),
            checkers: HashMap::new(),
            depth: 0,
            steps: 0,
        };
        inclusion
            .of_schemas(vec![&part.root], vec![&whole.root])
            .to_vec()
    }

    /// A value fits a side if it fits all of that side's schemas.
    pub(super) fn of_schemas(
        &mut self,
        mut part: Vec<&'a Value>,
        mut whole: Vec<&'a Value>,
    ) -> Rc<[Gap]> {
        for (schemas, document) in [(&mut part, self.part), (&mut whole, self.whole)] {
            for schema in schemas
                .iter_mut()
                .filter(|schema| self.digests.of_keywords(schema, |it| it != "$ref") == 0)
            {
                *schema = document.follow(schema).unwrap_or(schema);
            }
            schemas.sort_by_key(|schema| std::ptr::from_ref(*schema));
            schemas.dedup_by_key(|schema| std::ptr::from_ref(*schema));
        }
        let [part_digest, whole_digest] = [&part, &whole].map(|schemas| {
            schemas.iter().fold(0_u64, |sum, schema| {
                sum.wrapping_add(self.digests.whole(schema))
            })
        });
        if part_digest == whole_digest {
            return Rc::default();
        }
        let question = [&part, &whole].map(|schemas| {
            schemas
                .iter()
                .map(|schema| std::ptr::from_ref(*schema))
                .collect()
        });
        if let Some(gaps) = self.answers.get(&question) {
            return Rc::clone(gaps);
        }
        let proved_before = self.proved.len();
        self.answers.insert(question.clone(), Rc::default());
        self.proved.push(question.clone());
        self.depth += 1;
        let both = (self.depth <= MAX_DEPTH)
            .then(|| cases(self.part, &part).zip(cases(self.whole, &whole)))
            .flatten();
        let gaps: Rc<[Gap]> = both
            .map_or_else(
                || vec![TOO_LARGE.into()],
                |(part, whole)| self.of_unions(&part, &whole),
            )
            .into();
        self.depth -= 1;
        if !gaps.is_empty() {
            // Whatever was proved meanwhile may have relied on this.
            for question in self.proved.split_off(proved_before) {
                self.answers.remove(&question);
            }
            self.answers.insert(question, Rc::clone(&gaps));
        }
        gaps
    }

    pub(super) fn is_spent(&mut self) -> bool {
        self.steps += 1;
        self.steps > MAX_STEPS
    }

    fn digest_of(&mut self, case: &Case<'_>) -> u64 {
        let own = |part: &&Value| {
            self.digests
                .of_keywords(part, |keyword| !EXPANDED.contains(&keyword))
        };
        case.parts.last().map_or(0, own)
    }

    fn of_unions(&mut self, part: &[Case<'a>], whole: &[Case<'a>]) -> Vec<Gap> {
        // In a wide union most variants are as they were, so the one that looks the same is tried first.
        let likely: HashMap<u64, &Case<'a>> = whole
            .iter()
            .rev()
            .map(|case| (self.digest_of(case), case))
            .collect();
        let mut gaps: Vec<Gap> = Vec::new();
        let mut has_type_gap = false;
        for case in part {
            let first = likely.get(&self.digest_of(case)).copied();
            for share in case.shares() {
                let candidates = first.into_iter().chain(whole);
                let is_new_tag = || {
                    case.tag().is_some_and(|tag| {
                        whole
                            .iter()
                            .all(|other| other.tag().is_some_and(|it| it != tag))
                    })
                };
                let is_union = part.len() + whole.len() > 2;
                let best = self.of_best(case, share, candidates, is_union);
                let found = match best.filter(|gaps| gaps.is_empty() || !is_union || !is_new_tag())
                {
                    Some(found) => found,
                    None if share.kind() == JsonType::Object
                        && whole.iter().any(|other| other.admits(share)) =>
                    {
                        vec![Reason::Variant(case.tag().unwrap_or_else(|| "object".into())).into()]
                    }
                    None if std::mem::replace(&mut has_type_gap, true) => continue,
                    None => vec![
                        Reason::Type {
                            part: label(part),
                            whole: label(whole),
                        }
                        .into(),
                    ],
                };
                for gap in found {
                    if !gaps.contains(&gap) {
                        gaps.push(gap);
                    }
                }
                if gaps.len() >= MAX_GAPS || gaps.contains(&TOO_LARGE.into()) {
                    return gaps;
                }
            }
        }
        gaps
    }

    /// The gaps of the candidate that has the fewest. None if no candidate is meant for such values at all.
    fn of_best<'c>(
        &mut self,
        case: &Case<'a>,
        share: Share<'a>,
        candidates: impl Iterator<Item = &'c Case<'a>>,
        is_union: bool,
    ) -> Option<Vec<Gap>>
    where
        'a: 'c,
    {
        let mut best: Option<Vec<Gap>> = None;
        for candidate in candidates {
            if self.is_spent() {
                return Some(vec![TOO_LARGE.into()]);
            }
            if !candidate.admits(share) || is_union && self.are_tagged_apart(case, candidate, share)
            {
                continue;
            }
            let gaps = self.of_cases(case, share, candidate);
            if gaps.is_empty() {
                return Some(gaps);
            }
            best = best.filter(|best| best.len() <= gaps.len()).or(Some(gaps));
        }
        best
    }

    fn of_cases(&mut self, part: &Case<'a>, share: Share<'a>, whole: &Case<'a>) -> Vec<Gap> {
        let kind = share.kind();
        let mut reasons = self.opaque_reasons(part, whole, kind);
        match share {
            Share::Only(value) if !matches!(kind, JsonType::Object | JsonType::Array) => {
                let is_valid = whole
                    .parts
                    .iter()
                    .all(|schema| self.fits_scalar_keywords(value, schema));
                let is_settled = |reason: &Reason| match reason {
                    Reason::Keyword { name, .. } | Reason::Opaque { name, .. } => {
                        super::digest::OF_SCALARS.contains(&name.as_str())
                    }
                    _ => false,
                };
                reasons.extend(
                    bounds::gaps(part, whole, kind)
                        .into_iter()
                        .filter(|reason| !(is_valid && is_settled(reason))),
                );
            }
            _ => reasons.extend(bounds::gaps(part, whole, kind)),
        }
        let mut gaps: Vec<Gap> = reasons.into_iter().map(Gap::from).collect();
        match kind {
            JsonType::Object => gaps.extend(self.of_objects(part, whole)),
            JsonType::Array => gaps.extend(self.of_arrays(part, whole)),
            _ => {}
        }
        if gaps.is_empty()
            && !whole
                .choices
                .iter()
                .all(|choice| self.fits_no_other_branch(part, share, *choice))
        {
            gaps.push(Reason::Undecided("may fit more than one branch of a oneOf").into());
        }
        gaps
    }

    fn fits_scalar_keywords(&mut self, value: &Value, schema: &Value) -> bool {
        let keywords = || {
            pairs(schema)
                .filter(|(keyword, _)| super::digest::OF_SCALARS.contains(&keyword.as_str()))
        };
        if keywords().next().is_none() {
            return true;
        }
        let checker = self.checkers.entry(schema).or_insert_with(|| {
            Checker::new(
                &keywords()
                    .map(|(keyword, value)| (keyword.clone(), value.clone()))
                    .collect::<Map<_, _>>()
                    .into(),
            )
        });
        checker.warnings.is_empty() && checker.problems(value).is_empty()
    }

    fn opaque_reasons(&mut self, part: &Case<'a>, whole: &Case<'a>, kind: JsonType) -> Vec<Reason> {
        let differing = |name: &str, whole: &Value| Reason::Opaque {
            name: name.into(),
            part: part.keyword(name).next().cloned().unwrap_or_default(),
            whole: whole.clone(),
        };
        let mut reasons = Vec::new();
        for schema in &whole.parts {
            for (group, _) in OPAQUE
                .iter()
                .filter(|(_, of)| of.is_none_or(|of| of == kind))
            {
                let mut digest = |schema: &Value| {
                    self.digests
                        .of_keywords(schema, |keyword| group.contains(&keyword))
                };
                let wanted = digest(schema);
                if wanted != 0 && !part.parts.iter().any(|own| digest(own) == wanted) {
                    let is_changed = |name: &&&str| part.keyword(name).next() != schema.get(name);
                    let name = group.iter().find(is_changed).unwrap_or(&group[0]);
                    reasons.push(differing(name, &schema[name]));
                }
            }
            // What these allow depends on every keyword beside them.
            for (name, of) in [
                ("unevaluatedProperties", JsonType::Object),
                ("unevaluatedItems", JsonType::Array),
            ] {
                let is_plain = of == JsonType::Object && objects::rest_of(schema).is_some();
                if of == kind && !is_plain && schema.get(name).is_some() {
                    let wanted = self.digests.whole(schema);
                    if !part
                        .parts
                        .iter()
                        .any(|own| self.digests.whole(own) == wanted)
                    {
                        reasons.push(Reason::Undecided(
                            "has changed beside unevaluatedProperties or unevaluatedItems",
                        ));
                    }
                }
            }
        }
        let known = part.unresolved(self.part);
        reasons.extend(
            whole
                .unresolved(self.whole)
                .iter()
                .filter(|it| !known.contains(it))
                .map(|it| differing("$ref", &(*it).into())),
        );
        reasons
    }

    fn of_arrays(&mut self, part: &Case<'a>, whole: &Case<'a>) -> Vec<Gap> {
        let leading = |schema: &'a Value| {
            each(schema.get("prefixItems").unwrap_or(&schema["items"])).as_slice()
        };
        let rest = |schema: &'a Value| {
            schema.get(if schema["items"].is_array() {
                "additionalItems"
            } else {
                "items"
            })
        };
        let items = |case: &Case<'a>, index: usize| {
            case.parts
                .iter()
                .filter_map(|schema| leading(schema).get(index).or_else(|| rest(schema)))
                .collect()
        };
        let fixed = part
            .parts
            .iter()
            .chain(&whole.parts)
            .map(|schema| leading(schema).len())
            .max()
            .unwrap_or(0);
        let longest = part
            .keyword("maxItems")
            .filter_map(Value::as_u64)
            .min()
            .unwrap_or(u64::MAX);
        let mut gaps = Vec::new();
        for index in (0..=fixed).take_while(|index| (*index as u64) < longest) {
            let step = if index < fixed {
                format!("[{index}]")
            } else {
                "[]".to_owned()
            };
            gaps.extend(
                self.of_schemas(items(part, index), items(whole, index))
                    .iter()
                    .map(|gap| gap.below(&step)),
            );
        }
        gaps
    }

    fn fits_no_other_branch(
        &mut self,
        part: &Case<'a>,
        share: Share<'a>,
        (union, taken): (&'a Value, usize),
    ) -> bool {
        // A branch that the part's own `oneOf` has too is ruled out already, unless it is the one that the part took.
        let mut fewest: Option<Vec<usize>> = None;
        for (own_union, own_taken) in &part.choices {
            let branches = self.branches(own_union, union);
            let like_own = branches
                .by_digest
                .get(&self.digests.whole(&own_union[own_taken]));
            let open: Vec<usize> = branches
                .new
                .iter()
                .chain(like_own.into_iter().flatten())
                .copied()
                .collect();
            fewest = fewest
                .filter(|fewest| fewest.len() <= open.len())
                .or(Some(open));
        }
        let open = fewest.unwrap_or_else(|| (0..each(union).len()).collect());
        open.into_iter()
            .filter(|index| *index != taken)
            .all(|index| {
                let is_apart = |other: &Case<'a>| {
                    !other.overlaps(share) || self.are_tagged_apart(part, other, share)
                };
                cases(self.whole, &[&union[index]])
                    .is_some_and(|others| others.iter().all(is_apart))
                    && !self.is_spent()
            })
    }

    fn branches(&mut self, part: &'a Value, whole: &'a Value) -> Rc<Branches> {
        let digests = &mut self.digests;
        let branches = self.branches.entry([part, whole]).or_insert_with(|| {
            let known: std::collections::HashSet<u64> =
                each(part).map(|branch| digests.whole(branch)).collect();
            let mut branches = Branches {
                by_digest: HashMap::new(),
                new: Vec::new(),
            };
            for (index, branch) in each(whole).enumerate() {
                let digest = digests.whole(branch);
                let list = if known.contains(&digest) {
                    branches.by_digest.entry(digest).or_default()
                } else {
                    &mut branches.new
                };
                list.push(index);
            }
            Rc::new(branches)
        });
        Rc::clone(branches)
    }
}
