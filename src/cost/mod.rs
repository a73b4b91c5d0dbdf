//! Definitions and results as each model family sees them, counted.

mod cuts;
pub mod definition;
pub(crate) mod family;
pub(crate) mod fields;
mod gemini;
mod pieces;
pub(crate) mod report;
pub mod result;
pub(crate) mod savings;
pub(crate) mod sdk;
mod slots;
pub mod tokenizer;

pub use family::Family;

use crate::hosts::Host;

/// Whose eyes a price is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pricing {
    pub family: Family,
    pub host: Option<Host>,
    /// The context window, in tokens.
    pub window: usize,
}

impl Default for Pricing {
    fn default() -> Self {
        Self {
            family: Family::Claude47,
            host: None,
            window: 200_000,
        }
    }
}

pub fn window_size(text: &str) -> Result<std::num::NonZeroUsize, &'static str> {
    token_count(text)?
        .try_into()
        .map_err(|_| "a window cannot have 0 tokens")
}

/// Reads `200000`, `200k` or `1m`.
pub fn token_count(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_lowercase().replace([',', '_'], "");
    let (digits, unit) = [('k', 1000), ('m', 1_000_000)]
        .into_iter()
        .find_map(|(end, unit)| Some((text.strip_suffix(end)?, unit)))
        .unwrap_or((&text, 1));
    let tokens = digits
        .parse::<usize>()
        .ok()
        .and_then(|count| count.checked_mul(unit));
    tokens.ok_or("expected a number of tokens, such as 200000, 200k or 1m")
}
