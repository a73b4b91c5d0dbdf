//! Tells from the tokens that a provider reports whether it has cut the prompt to its context length.

use crate::event::{Cause, Failure};

/// Tokenizers and templates differ, so a prompt is whole if this share of our lowest estimate is reported.
const LEAST_PERCENT: usize = 60;
const SLACK: usize = 200;
/// Context lengths are multiples of this, and a cut prompt is reported as exactly that long.
const CONTEXT_STEP: usize = 1024;

#[derive(Default)]
pub(super) struct Gauge {
    /// Our lowest estimate of all that has been sent.
    sent: usize,
    /// What was reported for the last turn, and `sent` at that time.
    last: (usize, usize),
}

impl Gauge {
    pub(super) fn add(&mut self, tokens: usize) {
        self.sent += tokens;
    }

    /// A provider drops its earlier reasoning at a new request, so the prompt may then shrink.
    pub(super) fn forget_last_turn(&mut self) {
        self.last = (0, 0);
    }

    /// `estimate` is the one that the user sees, which is higher than ours.
    pub(super) fn check(&mut self, reported: usize, estimate: usize) -> Result<(), Failure> {
        // Some services report 0 for unknown.
        if reported == 0 {
            return Ok(());
        }
        let (before, sent_before) = std::mem::replace(&mut self.last, (reported, self.sent));
        let least = before + (self.sent - sent_before) * LEAST_PERCENT / 100;
        let fills_a_context =
            reported > CONTEXT_STEP && reported.is_multiple_of(CONTEXT_STEP) && estimate > reported;
        if reported + SLACK >= least && !fills_a_context {
            return Ok(());
        }
        let context = estimate.next_power_of_two();
        Err(Failure::new(
            Cause::Limit,
            format!(
                "the provider read {reported} tokens of about {estimate}, so it has cut the prompt. Raise its context length; for Ollama: OLLAMA_CONTEXT_LENGTH={context} ollama serve"
            ),
        ))
    }
}

#[test]
fn a_prompt_is_cut_if_it_is_too_short_fills_a_context_or_does_not_grow() {
    let is_whole = |turns: &[(usize, usize)]| {
        let mut gauge = Gauge::default();
        turns.iter().all(|(added, reported)| {
            gauge.add(*added);
            gauge.check(*reported, gauge.sent * 2).is_ok()
        })
    };
    assert!(
        is_whole(&[(4000, 4100), (900, 4900)])
            && is_whole(&[(4000, 0)])
            && is_whole(&[(4000, 3000)])
    );
    assert!(!is_whole(&[(9000, 5000)]));
    assert!(!is_whole(&[(4000, 4096)]));
    assert!(!is_whole(&[(3000, 3900), (900, 3950)]));
}
