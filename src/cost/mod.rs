//! Definitions and results as each model family sees them, counted.

pub mod definition;
pub mod family;
pub mod host;
mod pieces;
pub mod report;
pub mod result;
pub mod savings;
mod slots;
pub mod tokenizer;

pub use family::Family;
pub use host::Host;

/// Whose eyes a price is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pricing {
    pub family: Family,
    pub host: Option<&'static Host>,
    /// The context window, in tokens.
    pub window: usize,
}

impl Default for Pricing {
    fn default() -> Self {
        Self { family: Family::Claude47, host: None, window: 200_000 }
    }
}
