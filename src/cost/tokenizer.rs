//! o200k byte-pair encoding over a table that the build script laid out, so there is nothing to load.

use super::pieces::pieces;
use super::slots;

static TEXT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.text"));
static STARTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.starts"));
static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.slots"));

/// Merging is quadratic, so a longer unbroken run is cut here. No token is longer than half of this.
const LONGEST_PIECE: usize = 256;

fn number(table: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(table.as_chunks().0[index])
}

fn id_of(token: &[u8]) -> u32 {
    let text = |id: u32| {
        &TEXT[number(STARTS, id as usize) as usize..number(STARTS, id as usize + 1) as usize]
    };
    let (tag, places) = slots::probe(token);
    for place in places {
        let slot = number(SLOTS, place);
        let id = slot & slots::ID_MASK;
        if slot == slots::EMPTY || slot == tag | id && text(id) == token {
            return id;
        }
    }
    slots::EMPTY
}

/// Calls `emit` with each token's id and bytes.
pub fn encode(text: &str, mut emit: impl FnMut(u32, &[u8])) {
    // Each part's start, and the id that it would get if merged with the next.
    let mut parts: Vec<(usize, u32)> = Vec::new();
    for piece in pieces(text).flat_map(|piece| piece.as_bytes().chunks(LONGEST_PIECE)) {
        let whole = id_of(piece);
        if whole != slots::EMPTY {
            emit(whole, piece);
            continue;
        }
        let merged = |parts: &[(usize, u32)], at: usize| {
            parts
                .get(at + 2)
                .map_or(slots::EMPTY, |end| id_of(&piece[parts[at].0..end.0]))
        };
        parts.clear();
        parts.extend((0..=piece.len()).map(|start| {
            (
                start,
                piece.get(start..start + 2).map_or(slots::EMPTY, id_of),
            )
        }));
        while let Some(at) = (0..parts.len())
            .min_by_key(|at| parts[*at].1)
            .filter(|at| parts[*at].1 != slots::EMPTY)
        {
            parts.remove(at + 1);
            for at in at.saturating_sub(1)..=at {
                parts[at].1 = merged(&parts, at);
            }
        }
        for pair in parts.windows(2) {
            let token = &piece[pair[0].0..pair[1].0];
            emit(id_of(token), token);
        }
    }
}
