//! Compares two answers as the user got them. Replay, watch and tests all use this.
//!
//! Whatever differs is a difference, except a time of the call (`times.rs`) and a renamed id (`ids.rs`). The answers are
//! first lined up into the pairs of values that differ (`align.rs`), and then those are judged together (`judge.rs`).

mod align;
mod carry;
mod ids;
mod judge;
pub(crate) mod links;
mod marks;
mod paths;
mod renames;
mod run;
pub(crate) mod snapshot;
mod times;
mod twin;
mod words;

use std::collections::{BTreeSet, HashMap};

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use self::carry::Carrier;
pub(crate) use self::carry::StaleId;

pub(crate) use self::ids::is_id_name;
use self::judge::Judge;
pub(crate) use self::paths::PathSet;
use self::renames::Renames;
use self::run::Run;
use self::times::Span;
pub(crate) use self::twin::without_twin;
use crate::protocol::json::object;
use crate::session::{Call, Outcome};

/// For this many arrays of one answer, it is tried whether their order is all that differs.
const MAX_REORDERED: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Rules {
    /// Times and renamed ids are differences too.
    pub is_strict: bool,
    pub ignored: PathSet,
    pub unordered: PathSet,
    /// For times that name no zone, which may be local as well as UTC.
    pub local_zone: Option<TimeZone>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    /// Such as `structuredContent.items[2].id`.
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub remedy: Remedy,
}

/// The rule that would let a difference pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Remedy {
    Unordered(String),
    Ignore(String),
}

/// How many differences passed, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tolerated {
    pub timestamps: usize,
    pub ids: usize,
    pub ignored: usize,
    /// Values that the recording holds only a placeholder for, and so cannot be compared.
    pub secrets: usize,
}

/// Compares the calls of two runs, one after another, and remembers what was renamed on the way.
pub(crate) struct Comparer {
    rules: Rules,
    old_run: Run,
    new_run: Run,
    renames: Renames,
    carrier: Carrier,
    /// The paths of the rules that have met a value.
    matched: BTreeSet<String>,
    /// What the server gave out in place of each secret of the recording, until [`Comparer::take_reissued`].
    reissued: HashMap<String, String>,
    pub tolerated: Tolerated,
}

/// An answer without what only reflects the era.
pub(crate) fn essence(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Ok(result) | Outcome::ToolError(result) => {
            let mut result = result.value().clone();
            if let Some(members) = result.as_object_mut() {
                let of_era =
                    |key: &str| matches!(key, "_meta" | "resultType" | "ttlMs" | "cacheScope");
                members.retain(|key, value| !of_era(key) && (key != "isError" || *value != false));
            }
            for tool in result
                .get_mut("tools")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                tool.as_object_mut()
                    .map(|members| members.shift_remove("execution"));
            }
            result
        }
        Outcome::ProtocolError(error) => {
            let mut error = error.value().clone();
            // 2026-07-28 renumbered "resource not found".
            if error["code"] == -32002 {
                error["code"] = crate::protocol::code::INVALID_PARAMS.into();
            }
            object([("error", error)])
        }
        Outcome::NoAnswer(failure) => json!({ "no answer": failure.message }),
    }
}

/// Every value that differs between two documents, with no tolerance.
pub(crate) fn all_differences(old: &Value, new: &Value) -> Vec<Difference> {
    let pairs = align::pairs(old, new, &Rules::default(), &Renames::default());
    let difference = |pair: align::Pair| Difference {
        remedy: Remedy::Ignore(pair.path.clone()),
        path: pair.path,
        old: pair.old,
        new: pair.new,
    };
    pairs.into_iter().map(difference).collect()
}

impl Comparer {
    /// `old_run` is every call of the earlier run, in order.
    pub(crate) fn new<'a>(rules: Rules, old_run: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut run = Run::default();
        for call in old_run {
            run.add(call);
        }
        Self {
            rules,
            old_run: run,
            new_run: Run::default(),
            renames: Renames::default(),
            carrier: Carrier::default(),
            matched: BTreeSet::new(),
            reissued: HashMap::new(),
            tolerated: Tolerated::default(),
        }
    }

    pub(crate) fn compare(&mut self, old: &Call, new: &Call) -> Vec<Difference> {
        self.new_run.add(new);
        self.carrier.add(old);
        let outcomes = [old.outcome(), new.outcome()];
        let spans = [Span::of(old), Span::of(new)];
        let subject = old.request.subject();
        let [mut old, mut new] =
            [old, new].map(|call| call.outcome().map(essence).unwrap_or_default());
        if let (Some(bare_old), Some(bare_new)) = (without_twin(&old), without_twin(&new)) {
            (old, new) = (bare_old, bare_new);
        }
        self.note_matches(&old, &new);
        let pairs = align::pairs(&old, &new, &self.rules, &self.renames);
        if pairs.is_empty() {
            return Vec::new();
        }
        self.old_run.index();
        self.new_run.index();
        let judge = Judge {
            rules: &self.rules,
            runs: [&self.old_run, &self.new_run],
            earlier: &self.renames,
            spans,
            subject,
        };
        let mut verdict = judge.verdict(&pairs);
        suggest_unordered(&mut verdict.differences, judge.rules, |rules| {
            let pairs = align::pairs(&old, &new, rules, judge.earlier);
            judge.verdict(&pairs).differences
        });
        self.carrier.learn(
            outcomes,
            &pairs,
            &verdict.changed,
            &verdict.renames,
            &self.rules.ignored,
        );
        self.renames.extend(verdict.renames);
        self.reissued.extend(verdict.reissued);
        self.tolerated.timestamps += verdict.tolerated.timestamps;
        self.tolerated.ids += verdict.tolerated.ids;
        self.tolerated.ignored += verdict.tolerated.ignored;
        self.tolerated.secrets += verdict.tolerated.secrets;
        verdict.differences
    }

    /// Notes that a recorded call was not sent again, so that the ids which it gave are gone.
    pub(crate) fn skip(&mut self, old: &Call) {
        self.carrier.add(old);
        self.carrier.learn(
            [old.outcome(), None],
            &[],
            &[],
            &Renames::default(),
            &self.rules.ignored,
        );
    }

    fn note_matches(&mut self, old: &Value, new: &Value) {
        if self.unmatched().is_empty() {
            return;
        }
        for answer in [old, new] {
            align::visit(answer, &mut String::new(), &mut |path, value| {
                self.matched
                    .extend(self.rules.ignored.matching(path).map(str::to_owned));
                self.matched.extend(
                    self.rules
                        .unordered
                        .matching(path)
                        .filter(|_| value.is_array())
                        .map(str::to_owned),
                );
            });
        }
    }

    /// The paths of the rules that have matched nothing in any answer so far.
    pub(crate) fn unmatched(&self) -> Vec<&str> {
        let all = self
            .rules
            .ignored
            .paths()
            .chain(self.rules.unordered.paths());
        all.filter(|path| !self.matched.contains(*path)).collect()
    }

    pub(crate) fn take_reissued(&mut self) -> HashMap<String, String> {
        std::mem::take(&mut self.reissued)
    }

    /// Puts the server's new ids and times in place of those that it gave in the earlier run, in what is sent to `tool`.
    /// After an error, `params` are still fit for a call that only reads.
    pub(crate) fn carry(&mut self, tool: &str, params: &mut Value) -> Result<(), StaleId> {
        self.carrier.carry(tool, params, &self.renames)
    }
}

/// Changes the remedy of the differences that would go if one array's order did not count.
/// `compare` gives the differences under other rules.
fn suggest_unordered(
    differences: &mut [Difference],
    rules: &Rules,
    compare: impl Fn(&Rules) -> Vec<Difference>,
) {
    let arrays: BTreeSet<String> = differences
        .iter()
        .flat_map(|it| paths::arrays_above(&it.path))
        .collect();
    for array in arrays.into_iter().take(MAX_REORDERED) {
        let rules = Rules {
            unordered: rules.unordered.with(&array),
            ..rules.clone()
        };
        let is_within =
            |difference: &Difference| paths::arrays_above(&difference.path).contains(&array);
        if !compare(&rules).iter().any(is_within) {
            for difference in differences.iter_mut().filter(|it| is_within(it)) {
                difference.remedy = Remedy::Unordered(array.clone());
            }
        }
    }
}
