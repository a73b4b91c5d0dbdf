//! Finds many texts at once, among which new ones keep coming.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};

/// Only this much of a spelling's end is in the automaton, which is built anew after each addition.
const SEARCHED_END: usize = 24;

#[derive(Clone, Default)]
pub(super) struct Searcher {
    /// Each spelling, and its placeholder.
    spellings: Vec<(String, String)>,
    seen: HashSet<String>,
    automaton: Option<AhoCorasick>,
}

impl Searcher {
    pub fn add(&mut self, spelling: String, placeholder: String) {
        if self.seen.insert(spelling.clone()) {
            self.spellings.push((spelling, placeholder));
            self.automaton = None;
        }
    }

    /// Every place where a spelling occurs, with its placeholder. Places may overlap.
    pub fn find(&mut self, text: &str) -> Vec<(Range<usize>, &str)> {
        if self.automaton.is_none() && !self.spellings.is_empty() {
            let ends = self.spellings.iter().map(|(it, _)| &it.as_bytes()[it.len().saturating_sub(SEARCHED_END)..]);
            self.automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(ends).ok();
        }
        let whole = |end: Match| {
            let (spelling, placeholder) = &self.spellings[end.pattern()];
            let before = text.as_bytes()[..end.end()].strip_suffix(spelling.as_bytes())?;
            Some((before.len()..end.end(), placeholder.as_str()))
        };
        self.automaton.iter().flat_map(|it| it.find_overlapping_iter(text)).filter_map(whole).collect()
    }
}
