//! Decides which of the pairs that differ are only a time of the call, a renamed id or a secret.

use std::collections::{BTreeMap, HashMap};

use super::align::Pair;
use super::paths::rule_for;
use super::renames::{Renames, text_of};
use super::run::Run;
use super::times::{self, Span};
use super::words::{Word, WordKind, split};
use super::{Difference, Remedy, Rules, Tolerated, ids};
use crate::secrets::Source;
use crate::secrets::look::looks_random;
use crate::secrets::placeholder::{placeholders, values_in};

/// Where values that may be generated ids stand: their path, their name, and their word's index within a longer text.
type Place<'a> = (String, &'a str, Option<usize>);

pub(super) struct Judge<'a> {
    pub rules: &'a Rules,
    pub runs: [&'a Run; 2],
    pub earlier: &'a Renames,
    pub spans: [Span; 2],
    pub subject: &'a str,
}

#[derive(Default)]
pub(super) struct Verdict<'a> {
    pub differences: Vec<Difference>,
    /// The pairs that really differ, ignored or not.
    pub changed: Vec<&'a Pair>,
    pub renames: Renames,
    pub reissued: HashMap<String, String>,
    pub tolerated: Tolerated,
}

/// Two strings or two numbers, and their words side by side if they have as many.
struct Texts<'a> {
    whole: [&'a str; 2],
    words: Option<Vec<[Word<'a>; 2]>>,
}

impl<'a> Texts<'a> {
    fn of(pair: &'a Pair) -> Option<Self> {
        let (old, new) = (pair.old.as_ref()?, pair.new.as_ref()?);
        let whole = [
            text_of(old)?,
            text_of(new).filter(|_| old.is_string() == new.is_string())?,
        ];
        let [old, new] = whole.map(split);
        let words = (old.len() == new.len()).then(|| {
            old.into_iter()
                .zip(new)
                .map(<[Word<'_>; 2]>::from)
                .collect()
        });
        Some(Self { whole, words })
    }
}

impl Judge<'_> {
    pub(super) fn verdict<'p>(&self, pairs: &'p [Pair]) -> Verdict<'p> {
        let texts: Vec<Option<Texts<'_>>> = pairs.iter().map(Texts::of).collect();
        let mut verdict = Verdict::default();
        let is_ignored: Vec<bool> = pairs
            .iter()
            .map(|pair| self.rules.ignored.covers(&pair.path))
            .collect();
        // What an ignored value is renamed to must not spoil the renaming of another, so those come last.
        for takes_ignored in [false, true] {
            let chosen = pairs
                .iter()
                .zip(&texts)
                .zip(&is_ignored)
                .filter(|(_, is_ignored)| **is_ignored == takes_ignored);
            self.rename_ids(
                chosen.filter_map(|((pair, texts), _)| Some((pair, texts.as_ref()?))),
                &mut verdict.renames,
            );
        }
        for ((pair, texts), is_ignored) in pairs.iter().zip(&texts).zip(is_ignored) {
            let agrees = texts
                .as_ref()
                .is_some_and(|texts| self.texts_agree(texts, &mut verdict));
            let is_secret = texts
                .as_ref()
                .is_some_and(|texts| !placeholders(texts.whole[0]).is_empty());
            if !agrees {
                verdict.changed.push(pair);
            }
            if agrees && (!self.rules.is_strict || is_secret) {
                continue;
            }
            if is_ignored {
                verdict.tolerated.ignored += 1;
            } else {
                let (old, new, remedy) = (
                    pair.old.clone(),
                    pair.new.clone(),
                    Remedy::Ignore(rule_for(&pair.path)),
                );
                verdict.differences.push(Difference {
                    path: pair.path.clone(),
                    old,
                    new,
                    remedy,
                });
            }
        }
        verdict.tolerated.secrets = verdict.reissued.len();
        if !self.rules.is_strict {
            verdict.tolerated.ids = verdict.renames.ids.len();
            verdict.tolerated.timestamps = verdict.renames.times.len();
        }
        verdict
    }

    fn rename_ids<'p>(
        &self,
        pairs: impl Iterator<Item = (&'p Pair, &'p Texts<'p>)>,
        renames: &mut Renames,
    ) {
        let mut candidates: BTreeMap<Place<'_>, Vec<[&str; 2]>> = BTreeMap::new();
        for (pair, texts) in pairs {
            let words = texts.words.as_deref().unwrap_or_default();
            let is_unique_id = |words: &&[Word<'_>; 2]| {
                words.iter().all(|word| {
                    word.kind == WordKind::UniqueId && ids::is_generated_unique_id(word.text)
                })
            };
            for [old, new] in words.iter().filter(is_unique_id) {
                self.rename([old.text, new.text], renames);
            }
            let is_explained = |[old, new]: &[Word<'_>; 2]| {
                old.text == new.text
                    || old.kind == WordKind::UniqueId && new.kind == old.kind
                    || self.is_time([*old, *new])
            };
            let has_unique_id = words.iter().any(|words| is_unique_id(&words));
            let is_whole_an_id =
                !has_unique_id && (texts.words.is_none() || !words.iter().all(is_explained));
            if is_whole_an_id && self.may_be_id(&pair.key, &pair.key, texts.whole) {
                candidates
                    .entry((rule_for(&pair.path), &pair.key, None))
                    .or_default()
                    .push(texts.whole);
                continue;
            }
            for (index, [old, new]) in words
                .iter()
                .enumerate()
                .filter(|(_, words)| !is_explained(words))
            {
                // In prose and addresses, the name is the word before: `id: x8Rk2mQ7`, `?cursor=x8Rk2mQ7`.
                let name = index
                    .checked_sub(2)
                    .map_or("", |before| words[before][0].text);
                if self.may_be_id(&pair.key, name, [old.text, new.text]) {
                    candidates
                        .entry((rule_for(&pair.path), name, Some(index)))
                        .or_default()
                        .push([old.text, new.text]);
                }
            }
        }
        for ((_, key, _), values) in candidates {
            if !ids::are_relabelled(&values)
                && (ids::are_generated(&values) || self.runs[0].generates(self.subject, key))
            {
                for pair in values {
                    self.rename(pair, renames);
                }
            }
        }
    }

    fn may_be_id(&self, key: &str, name: &str, [old, new]: [&str; 2]) -> bool {
        let is_sent_back = || old.len() <= ids::LONGEST_SENT_BACK && self.runs[0].sends_back(old);
        let is_content = || ids::is_content_name(name) || ids::is_content_name(key);
        ids::have_one_shape(old, new) && (ids::is_id_name(name) || is_sent_back()) && !is_content()
    }

    /// An id that is in both runs was not renamed but moved. One that has a new name already keeps it.
    fn rename(&self, [old, new]: [&str; 2], renames: &mut Renames) {
        let is_taken =
            |renames: &Renames| renames.ids.contains_key(old) || renames.new_ids.contains(new);
        if !self.runs[1].has(old)
            && !self.runs[0].has(new)
            && !is_taken(self.earlier)
            && !is_taken(renames)
        {
            renames.ids.insert(old.to_owned(), new.to_owned());
            renames.new_ids.insert(new.to_owned());
        }
    }

    fn is_time(&self, [old, new]: [Word<'_>; 2]) -> bool {
        old.kind == WordKind::Time
            && new.kind == WordKind::Time
            && times::follow_their_calls(
                old.text,
                new.text,
                self.spans,
                self.rules.local_zone.as_ref(),
            )
    }

    fn texts_agree(&self, texts: &Texts<'_>, verdict: &mut Verdict<'_>) -> bool {
        let [old, new] = texts.whole;
        if let Some(renamed) = verdict.renames.ids.get(old).or(self.earlier.ids.get(old)) {
            return renamed == new;
        }
        // Every word is looked at, since a later request may need a time from a text that differs elsewhere.
        let disagreeing = texts.words.as_ref().map(|words| {
            words
                .iter()
                .filter(|it| !self.words_agree(**it, verdict))
                .count()
        });
        disagreeing == Some(0) || secrets_agree(old, new, verdict)
    }

    fn words_agree(&self, [old, new]: [Word<'_>; 2], verdict: &mut Verdict<'_>) -> bool {
        if let Some(renamed) = verdict
            .renames
            .of_id(old.text)
            .or_else(|| self.earlier.of_id(old.text))
        {
            return renamed == new.text;
        }
        // A later answer may repeat the time of an earlier call.
        if old.text == new.text
            || self
                .earlier
                .times
                .get(old.text)
                .is_some_and(|time| time == new.text)
        {
            return true;
        }
        if self.is_time([old, new]) {
            verdict
                .renames
                .times
                .insert(old.text.to_owned(), new.text.to_owned());
            return true;
        }
        old.kind == WordKind::Secret && secrets_agree(old.text, new.text, verdict)
    }
}

/// Whether `new` has a secret wherever `old` has one whose value we lack, and is the same otherwise. A secret that the
/// recorder learnt late has not been spotted yet in this run, so a random-looking value counts too.
fn secrets_agree(old: &str, new: &str, verdict: &mut Verdict<'_>) -> bool {
    let wanted = placeholders(old);
    let Some(values) = values_in(old, new).filter(|_| !wanted.is_empty()) else {
        return false;
    };
    let mut reissued = Vec::new();
    for (placeholder, value) in wanted.iter().zip(values) {
        if old[placeholder.range.clone()] == *value {
            continue;
        }
        let is_secret = match placeholders(value).as_slice() {
            [] => looks_random(value),
            [only] => only.range.len() == value.len(),
            _ => false,
        };
        // An encoded secret cannot be sent back as it is, so it is kept apart from the plain one.
        let name = [placeholder.name, placeholder.encoding]
            .join("-")
            .trim_end_matches('-')
            .to_owned();
        if placeholder.source != Source::Missing
            || !is_secret
            || verdict.reissued.get(&name).is_some_and(|it| it != value)
        {
            return false;
        }
        reissued.push((name, value.to_owned()));
    }
    verdict.reissued.extend(reissued);
    true
}
