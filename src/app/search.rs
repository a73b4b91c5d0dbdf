//! Ranks tools as Codex's tool search does: BM25 in English, over the text that it indexes.

use std::collections::HashSet;

use bm25::{DefaultTokenizer, Document, Language, SearchEngine, SearchEngineBuilder, Tokenizer};

use crate::hosts::ModelView;
use crate::llm::callable_name;
use crate::protocol::Entry;
use crate::protocol::json::pairs;

/// The model is shown no more than these.
pub(crate) const SHOWN: usize = 8;

pub(crate) struct Index {
    names: Vec<String>,
    engine: SearchEngine<usize>,
    tokenizer: DefaultTokenizer,
    words: HashSet<String>,
}

#[derive(Clone)]
pub(crate) struct Hit {
    pub name: String,
    pub score: f32,
    /// Tools with the same score share the best of their places.
    pub rank: usize,
    /// The worst place that a tie may give it.
    pub last_rank: usize,
}

pub(crate) struct Ranking {
    pub query: String,
    pub hits: Vec<Hit>,
    /// The query's words that no tool has. Common words count for nothing, and are left out.
    pub unmatched: Vec<String>,
}

fn indexed_text(tool: &Entry, server: &str, instructions: &str) -> String {
    let callable = callable_name(&tool.key);
    let flat = format!("mcp__{}__{callable}", callable_name(server));
    let mut parts = vec![
        flat.as_str(),
        &callable,
        &tool.key,
        server,
        tool.value()["title"].as_str().unwrap_or_default(),
        tool.description(),
        instructions,
    ];
    parts.extend(pairs(&tool.value()["inputSchema"]["properties"]).map(|(name, _)| name.as_str()));
    parts.join(" ")
}

impl Index {
    pub(crate) fn of(view: &ModelView) -> Self {
        let tools: Vec<_> = view
            .tools
            .iter()
            .filter(|tool| tool.problem.is_none())
            .collect();
        let texts: Vec<String> = tools
            .iter()
            .map(|tool| indexed_text(tool, &view.name, &view.instructions))
            .collect();
        let tokenizer = DefaultTokenizer::new(Language::English);
        Self {
            names: tools.iter().map(|tool| tool.key.clone()).collect(),
            words: texts
                .iter()
                .flat_map(|text| tokenizer.tokenize(text))
                .collect(),
            engine: SearchEngineBuilder::with_documents(
                Language::English,
                texts
                    .into_iter()
                    .enumerate()
                    .map(|(id, text)| Document::new(id, text)),
            )
            .build(),
            tokenizer,
        }
    }

    pub(crate) fn search(&self, query: &str) -> Ranking {
        let mut found = self.engine.search(query, None);
        found.sort_by(|one, other| {
            other
                .score
                .total_cmp(&one.score)
                .then(one.document.id.cmp(&other.document.id))
        });
        let mut hits: Vec<Hit> = Vec::new();
        for tied in found.chunk_by(|one, other| one.score.total_cmp(&other.score).is_eq()) {
            let (rank, last_rank) = (hits.len() + 1, hits.len() + tied.len());
            hits.extend(tied.iter().map(|it| Hit {
                name: self.names[it.document.id].clone(),
                score: it.score,
                rank,
                last_rank,
            }));
        }
        let is_unmatched = |word: &&str| {
            let stems = self.tokenizer.tokenize(word);
            !stems.is_empty() && stems.iter().all(|stem| !self.words.contains(stem))
        };
        let unmatched = query
            .split_whitespace()
            .filter(is_unmatched)
            .map(|word| {
                word.trim_matches(|letter: char| letter.is_ascii_punctuation())
                    .to_owned()
            })
            .collect();
        Ranking {
            query: query.to_owned(),
            hits,
            unmatched,
        }
    }
}

impl Ranking {
    /// The best of these tools.
    pub(crate) fn best_of(&self, tools: &[String]) -> Option<&Hit> {
        self.hits.iter().find(|hit| tools.contains(&hit.name))
    }

    pub(crate) fn surely_shows(&self, tools: &[String]) -> bool {
        self.best_of(tools)
            .is_some_and(|hit| hit.last_rank <= SHOWN)
    }
}
