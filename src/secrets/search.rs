//! Finds many texts at once, among which new ones keep coming.
//!
//! An Aho-Corasick automaton would have to be built anew for each addition, which is quadratic in the number of secrets.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

/// Texts are indexed by this many bytes at each end, so none may be shorter.
pub(super) const SHORTEST: usize = 4;

type Edge = [u8; SHORTEST];

#[derive(Clone, Default)]
pub(super) struct Searcher {
    replacements: HashMap<Arc<str>, Arc<str>>,
    /// The lengths of the texts that end in these bytes.
    lengths: HashMap<Edge, Vec<usize>>,
    /// The first bytes, last bytes and length of each text. They spare most candidates the hashing of the whole.
    outlines: HashSet<(Edge, Edge, usize)>,
    /// One flag for each hash of an ending, which spares most positions any lookup.
    endings: Vec<bool>,
}

fn slot(ending: Edge) -> usize {
    (u32::from_le_bytes(ending).wrapping_mul(0x9e37_79b1) >> 16) as usize
}

impl Searcher {
    /// The first replacement that a text is given stands.
    pub(super) fn add(&mut self, text: &str, replacement: &str) {
        let (Some(first), Some(last)) =
            (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
        else {
            return;
        };
        self.replacements
            .entry(text.into())
            .or_insert_with(|| replacement.into());
        self.outlines.insert((*first, *last, text.len()));
        let lengths = self.lengths.entry(*last).or_default();
        if !lengths.contains(&text.len()) {
            lengths.push(text.len());
        }
        self.endings.resize(1 << 16, false);
        self.endings[slot(*last)] = true;
    }

    /// Every place where one of the texts occurs, with its replacement. Places may overlap.
    pub(super) fn find(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut found = Vec::new();
        if self.endings.is_empty() {
            return found;
        }
        for (index, last) in text.as_bytes().array_windows::<SHORTEST>().enumerate() {
            if !self.endings[slot(*last)] {
                continue;
            }
            let end = index + SHORTEST;
            for length in self.lengths.get(last).into_iter().flatten() {
                let Some(candidate) = end
                    .checked_sub(*length)
                    .and_then(|start| text.get(start..end))
                else {
                    continue;
                };
                let first = candidate.as_bytes().first_chunk();
                if first.is_some_and(|first| self.outlines.contains(&(*first, *last, *length)))
                    && let Some(replacement) = self.replacements.get(candidate)
                {
                    found.push((end - length..end, replacement.as_ref()));
                }
            }
        }
        found
    }
}
