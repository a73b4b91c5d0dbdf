//! The layout of the vocabulary's hash table, shared with the build script that fills it.
//!
//! A slot holds a token's id in its low bits, and part of the token's hash above them. That part rules out most other
//! tokens without reading their text, so the table can be two thirds full and still quick.

/// Ordinary tokens in o200k; special ones follow them.
pub(super) const TOKENS: u32 = 199_998;
pub(super) const COUNT: usize = 300_000;
pub(super) const EMPTY: u32 = TOKENS;
pub(super) const ID_MASK: u32 = (1 << 18) - 1;

/// What a token's slot holds beside its id, and the slots where it may be, in order: FNV-1a, then linear probing.
pub(super) fn probe(token: &[u8]) -> (u32, impl Iterator<Item = usize> + use<>) {
    let hash = token.iter().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
    });
    let first = hash as usize % COUNT;
    (hash & !ID_MASK, (first..COUNT).chain(0..first))
}
