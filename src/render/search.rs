//! What a tool search finds.

use serde_json::{Value, json};

use super::{Doc, Role, text};
use crate::app::search::{Hit, Ranking, SHOWN};

pub(crate) const CAVEAT: &str = "This is Codex's search with gpt-5.5, of this server alone; its default model filters the tools in a script instead. A real query is written by the model, and other hosts' searches are not public.";
pub(crate) const LISTED: usize = 20;

pub(crate) fn place(hit: &Hit) -> String {
    if hit.rank == hit.last_rank {
        hit.rank.to_string()
    } else {
        format!("{}–{}", hit.rank, hit.last_rank)
    }
}

pub(crate) fn unmatched(doc: &mut Doc, ranking: &Ranking) {
    if !ranking.unmatched.is_empty() {
        doc.line(
            Role::Warn,
            text::inline(&format!("no tool has: {}", ranking.unmatched.join(", "))),
        );
    }
}

pub(crate) fn note(hit: &Hit) -> (Role, &'static str) {
    match hit {
        _ if hit.rank > SHOWN => (Role::Dim, "  not in the top 8"),
        _ if hit.last_rank > SHOWN => (Role::Warn, "  tied, so it may miss the top 8"),
        _ if hit.rank < hit.last_rank => (Role::Plain, "  tied"),
        _ => (Role::Plain, ""),
    }
}

pub(crate) fn ranking(doc: &mut Doc, ranking: &Ranking) {
    let hits = &ranking.hits[..ranking.hits.len().min(LISTED)];
    let width = text::widest(hits.iter().map(|hit| hit.name.as_str()), 50);
    for hit in hits {
        let (role, note) = note(hit);
        doc.put(Role::Dim, format!("{:>5}  ", place(hit)))
            .put(role, text::fit(&hit.name, width))
            .line(Role::Dim, format!("  {:.2}{note}", hit.score));
    }
    if hits.is_empty() {
        doc.line(Role::Bad, "No tool matches.");
    }
    unmatched(doc, ranking);
}

pub(crate) fn json(ranking: &Ranking) -> Value {
    let hits: Value = ranking.hits.iter().map(|hit| json!({ "name": hit.name, "score": hit.score, "rank": hit.rank, "last_rank": hit.last_rank })).collect();
    json!({ "query": ranking.query, "ranking": hits, "unmatched": ranking.unmatched })
}
