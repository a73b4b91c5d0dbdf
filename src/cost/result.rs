//! A result as a host hands it to the model, and what that costs.

use std::borrow::Cow;

use serde_json::Value;

use super::{Family, Pricing};
use crate::hosts::{Cut, Host};
use crate::protocol::content::{Blob, Block, blocks};

/// Text longer than this is estimated from evenly spaced samples.
pub const COUNTED_IN_FULL: usize = 512 << 10;
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 2048;

pub enum Seen<'a> {
    Text(Cow<'a, str>),
    Image(Blob<'a>),
    /// Audio and other binary data, which we have no price for.
    Unpriced(Blob<'a>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResultCost {
    pub tokens: usize,
    pub is_sampled: bool,
    /// The hosts that would cut the result, the one that keeps least of its start first.
    pub cuts: Vec<(Host, Cut)>,
}

/// One of `content` and `structuredContent`, as the host picks. Without a host, `content` unless it is empty.
pub fn as_seen(result: &Value, host: Option<Host>) -> Vec<Seen<'_>> {
    let blocks = blocks(result);
    let structured = result.get("structuredContent").filter(|_| {
        host.map_or(blocks.is_empty(), |host| {
            (host.model().prefers_structured)(result)
        })
    });
    if structured.is_none()
        && ["content", "contents", "messages"]
            .iter()
            .all(|key| result.get(key).is_none())
    {
        return vec![Seen::Text(
            result["message"]
                .as_str()
                .map_or_else(|| result.to_string().into(), Cow::from),
        )];
    }
    let seen = blocks.into_iter().filter_map(|block| match block {
        Block::Text { .. } if structured.is_some() => None,
        Block::Text { text, .. } => Some(Seen::Text(text.into())),
        Block::Speaker(role) => Some(Seen::Text(format!("{role}:").into())),
        Block::Blob(blob) if blob.is_image() => Some(Seen::Image(blob)),
        Block::Blob(blob) => Some(Seen::Unpriced(blob)),
        Block::Link(value) | Block::Unknown(value) => Some(Seen::Text(value.to_string().into())),
    });
    structured
        .map(|value| Seen::Text(value.to_string().into()))
        .into_iter()
        .chain(seen)
        .collect()
}

/// The text among what a model is handed, as one, and how many blocks that is.
pub fn text_in<'a>(parts: &'a [Seen<'_>]) -> (Cow<'a, str>, usize) {
    let texts: Vec<&str> = parts
        .iter()
        .filter_map(|part| {
            if let Seen::Text(text) = part {
                Some(&**text)
            } else {
                None
            }
        })
        .collect();
    (
        if let [only] = texts[..] {
            only.into()
        } else {
            texts.join("\n").into()
        },
        texts.len(),
    )
}

pub fn price(result: &Value, pricing: Pricing) -> ResultCost {
    let (mut cost, parts) = (ResultCost::default(), as_seen(result, pricing.host));
    for part in &parts {
        match part {
            Seen::Text(text) => {
                cost.tokens += text_cost(text, pricing.family);
                cost.is_sampled |= text.len() > COUNTED_IN_FULL;
            }
            Seen::Image(blob) => {
                cost.tokens += blob
                    .dimensions()
                    .map_or(0, |(width, height)| pricing.family.image(width, height));
            }
            Seen::Unpriced(_) => {}
        }
    }
    let (text, blocks) = text_in(&parts);
    let hosts = Host::usual().filter(|host| pricing.host.is_none_or(|chosen| chosen == *host));
    cost.cuts = hosts
        .filter_map(|host| Some((host, (host.model().cut)(&text, blocks)?)))
        .collect();
    cost.cuts.sort_by_key(|(_, cut)| cut.head);
    cost
}

fn text_cost(text: &str, family: Family) -> usize {
    if text.len() <= COUNTED_IN_FULL {
        return family.count(text);
    }
    let sample = |index: usize| {
        let start = text.floor_char_boundary(index * (text.len() / SAMPLES));
        &text[start..text.floor_char_boundary(start + SAMPLE_BYTES)]
    };
    let (tokens, bytes) = (0..SAMPLES)
        .map(sample)
        .fold((0, 0), |(tokens, bytes), part| {
            (tokens + family.count(part), bytes + part.len())
        });
    tokens * text.len() / bytes
}
