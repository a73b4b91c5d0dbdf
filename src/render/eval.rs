//! The scores of `ask` tests: as text, JSON, JUnit and Markdown.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::junit::{Case, Verdict};
use super::text::{self, count, plural};
use super::{Doc, Role, chat, suite};
use crate::app::work::chat::{calls, spent};
use crate::app::work::eval::Score;
use crate::app::work::eval::grade::{self, Grade};
use crate::os::files;
use crate::protocol::text::excerpt;
use crate::suite::statistics::{self, Change, Tally};

/// A score, and how it compares with an earlier one.
#[derive(Clone)]
pub(crate) struct Scored {
    pub score: Score,
    pub before: Option<(Tally, Change)>,
}

/// What the runs have in common.
#[derive(Default)]
struct Patterns {
    confused: BTreeMap<(String, String), usize>,
    invented: BTreeMap<String, usize>,
    guessed: BTreeMap<String, usize>,
    /// Of the runs that went on after an `isError`.
    recovered: Tally,
    unscored: BTreeMap<String, usize>,
    turns: usize,
    input: usize,
    output: usize,
}

impl Scored {
    /// Compares the scores together, since the risk of a false verdict is shared among the tests.
    pub(crate) fn compared(
        scores: Vec<Score>,
        before: impl Fn(&Score) -> Option<Tally>,
    ) -> Vec<Self> {
        let earlier: Vec<Option<Tally>> = scores.iter().map(before).collect();
        let pairs: Vec<_> = earlier
            .iter()
            .zip(&scores)
            .filter_map(|(before, score)| Some(((*before)?, score.tally())))
            .collect();
        let mut changes = statistics::changes(&pairs).into_iter();
        scores
            .into_iter()
            .zip(earlier)
            .map(|(score, before)| Self {
                score,
                before: before.and_then(|before| Some((before, changes.next()?))),
            })
            .collect()
    }
    /// None if too many runs have no score.
    pub(crate) fn is_good(&self) -> Option<bool> {
        match self.before {
            Some((_, Change::Worse)) => Some(false),
            _ => self.score.is_good(),
        }
    }

    pub(crate) fn mark(&self) -> (Role, &'static str) {
        match self.is_good() {
            Some(true) => (Role::Good, "✓"),
            Some(false) => (Role::Bad, "✗"),
            None => (Role::Warn, "?"),
        }
    }

    pub(crate) fn passes(&self) -> String {
        format!("{} of {}", self.score.tally().passed, self.score.runs.len())
    }

    fn misses(&self) -> String {
        let misses = self
            .score
            .grades()
            .into_iter()
            .filter(|(grade, _)| *grade != Grade::Pass);
        misses
            .map(|(grade, runs)| format!("{runs} {}", grade.name()))
            .chain(
                (!self.score.unscored.is_empty())
                    .then(|| format!("{} without a score", self.score.unscored.len())),
            )
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn change(&self) -> String {
        self.before
            .map(|(before, change)| {
                format!(
                    "was {} of {}: {}",
                    before.passed,
                    before.runs,
                    change.name()
                )
            })
            .unwrap_or_default()
    }
}

fn patterns(scores: &[Scored]) -> Patterns {
    let mut found = Patterns::default();
    for score in scores.iter().map(|it| &it.score) {
        let wanted = score
            .test
            .test()
            .ask()
            .map(|ask| ask.tools.join(" or "))
            .unwrap_or_default();
        for failure in &score.unscored {
            *found.unscored.entry(failure.message.clone()).or_default() += 1;
        }
        for run in &score.runs {
            if let Some(call) = calls(&run.items)
                .last()
                .filter(|_| run.grade == Grade::WrongTool)
            {
                *found
                    .confused
                    .entry((wanted.clone(), call.tool.clone()))
                    .or_default() += 1;
            }
            for (names, counts) in [
                (grade::invented(&run.items), &mut found.invented),
                (grade::guessed(&run.items), &mut found.guessed),
            ] {
                for name in names {
                    *counts.entry(name).or_default() += 1;
                }
            }
            if let Some(has_recovered) = grade::has_recovered(&run.items) {
                found.recovered.runs += 1;
                found.recovered.passed += usize::from(has_recovered);
            }
            let (turns, usage) = spent(&run.items);
            found.turns += turns;
            found.input += usage.input;
            found.output += usage.output;
        }
    }
    found
}

fn remarks(scores: &[Scored]) -> Vec<String> {
    let found = patterns(scores);
    let mut lines: Vec<String> = found
        .confused
        .iter()
        .map(|((wanted, called), runs)| {
            format!(
                "confused: {called} for {wanted}, in {}",
                plural(*runs, "run")
            )
        })
        .collect();
    for (label, counts) in [("invented", &found.invented), ("guessed", &found.guessed)] {
        lines.extend(counts.iter().map(|(name, times)| {
            format!(
                "{label}: {}, {}",
                excerpt(name, 120),
                plural(*times, "time")
            )
        }));
    }
    lines.extend(
        found
            .unscored
            .iter()
            .map(|(why, runs)| format!("no score for {}: {why}", plural(*runs, "run"))),
    );
    if found.recovered.runs > 0 {
        lines.push(format!(
            "recovered after isError in {} of {}",
            found.recovered.passed,
            plural(found.recovered.runs, "run")
        ));
    }
    lines.push(format!(
        "{}, {} tokens in, {} out",
        plural(found.turns, "turn"),
        count(found.input),
        count(found.output)
    ));
    lines
}

pub(crate) fn line(doc: &mut Doc, scored: &Scored) {
    let (role, sign) = scored.mark();
    doc.put(role, format!("{sign} {}  ", scored.passes()))
        .hang()
        .put(Role::Plain, text::inline(&scored.score.test.test().name));
    doc.line(
        Role::Dim,
        format!("  {}  {}", scored.misses(), scored.change()).trim_end(),
    );
}

/// One conversation for each way of failing, and the definitions involved.
pub(crate) fn failures(doc: &mut Doc, score: &Score) {
    let mut shown = Vec::new();
    for run in score.runs.iter().filter(|run| run.grade != Grade::Pass) {
        if !shown.contains(&&run.why) {
            shown.push(&run.why);
            doc.gap().put(
                Role::Key,
                format!("{}: ", score.test.place(score.test.test().line)),
            );
            doc.line(
                Role::Bad,
                text::inline(&format!(
                    "run {}, {}: {}",
                    run.number + 1,
                    run.grade.name(),
                    run.why
                )),
            );
            doc.indented(2, |doc| chat::items(doc, &run.items));
        }
    }
    for tool in score.definitions.iter().filter(|_| !shown.is_empty()) {
        doc.gap()
            .put(Role::Key, format!("{}: ", text::inline(&tool.key)))
            .line(Role::Plain, excerpt(tool.description(), 600));
        doc.line(
            Role::Dim,
            excerpt(&tool.value()["inputSchema"].to_string(), 600),
        );
    }
}

pub(crate) fn report(doc: &mut Doc, scores: &[Scored]) {
    for scored in scores {
        failures(doc, &scored.score);
    }
    doc.gap();
    for scored in scores {
        line(doc, scored);
    }
    doc.gap();
    for remark in remarks(scores) {
        doc.line(Role::Dim, text::inline(&remark));
    }
}

pub(crate) fn markdown(model: &str, scores: &[Scored]) -> Doc {
    let cell = |words: &str| text::for_markdown(words);
    let mut doc = Doc::of(
        Role::Plain,
        format!(
            "### mcploupe eval, with {}\n\n| | test | passed | misses | baseline |\n|---|---|---|---|---|",
            cell(model)
        ),
    );
    for scored in scores {
        doc.line(
            Role::Plain,
            format!(
                "| {} | {} | {} | {} | {} |",
                scored.mark().1,
                cell(&scored.score.test.test().name),
                scored.passes(),
                scored.misses(),
                scored.change()
            ),
        );
    }
    doc.gap();
    for remark in remarks(scores) {
        doc.line(Role::Plain, format!("- {}", cell(&remark)));
    }
    doc
}

pub(crate) fn json(model: &str, scores: &[Scored]) -> Value {
    let test = |scored: &Scored| {
        let score = &scored.score;
        let outcomes: BTreeMap<&str, usize> = score
            .grades()
            .into_iter()
            .filter(|(grade, _)| *grade != Grade::Pass)
            .map(|(grade, runs)| (grade.name(), runs))
            .collect();
        let failures: Value = score.runs.iter().filter(|run| run.grade != Grade::Pass).map(|run| json!({ "run": run.number + 1, "outcome": run.grade.name(), "why": run.why, "conversation": chat::json(&run.items) })).collect();
        let baseline = scored.before.map(|(before, change)| json!({ "runs": before.runs, "passed": before.passed, "verdict": change.name() }));
        json!({ "file": files::short(&score.test.suite.path), "name": score.test.test().name, "runs": score.runs.len(), "passed": score.tally().passed, "outcomes": outcomes, "baseline": baseline, "failures": failures, "unscored": score.unscored.iter().map(|it| it.message.as_str()).collect::<Value>() })
    };
    let found = patterns(scores);
    let confused: Value = found.confused.iter().map(|((wanted, called), runs)| json!({ "expected": wanted, "called": called, "runs": runs })).collect();
    json!({
        "model": model, "tests": scores.iter().map(test).collect::<Value>(), "confused": confused, "invented": found.invented, "guessed": found.guessed,
        "after_error": { "runs": found.recovered.runs, "passed": found.recovered.passed }, "turns": found.turns, "input_tokens": found.input, "output_tokens": found.output,
    })
}

pub(crate) fn junit(scores: &[Scored]) -> Vec<Case> {
    let case = |scored: &Scored| {
        let mut doc = Doc::default();
        failures(&mut doc, &scored.score);
        let message = format!(
            "{} runs passed: {} {}",
            scored.passes(),
            scored.misses(),
            scored.change()
        );
        suite::case(
            &scored.score.test,
            match scored.is_good() {
                Some(true) => Verdict::Passed,
                Some(false) => Verdict::Failed(message, doc),
                None => Verdict::Broken(format!("no score: {}", scored.score.unscored[0]), doc),
            },
        )
    };
    scores.iter().map(case).collect()
}
