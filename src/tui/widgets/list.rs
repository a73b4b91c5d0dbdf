//! The selection in a list that may be filtered, may change and may grow.

use std::collections::HashSet;
use std::ops::Range;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::Rect;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Growth {
    #[default]
    Fixed,
    /// New items come at the end, and the selection follows them until the user moves it.
    AtEnd,
}

#[derive(Default)]
pub(crate) struct Selection {
    pub filter: String,
    /// The user is reading about the selected item, so the selection must not follow new ones.
    pub is_held: bool,
    growth: Growth,
    length: usize,
    cursor: usize,
    top: usize,
    follows: bool,
    /// Where the rows were last drawn.
    area: Rect,
}

/// The indexes of the texts that fit, best first; an exact name beats everything.
pub(crate) fn ranked<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
    let (mut matcher, mut letters) = (Matcher::new(Config::DEFAULT), Vec::new());
    let mut score = |text: &str| {
        let score = pattern.score(Utf32Str::new(text, &mut letters), &mut matcher)?;
        Some((text == query, score, usize::MAX - text.len()))
    };
    let mut scored: Vec<_> = texts
        .enumerate()
        .filter_map(|(index, text)| Some((std::cmp::Reverse(score(text)?), index)))
        .collect();
    if !query.trim().is_empty() {
        scored.sort();
    }
    scored.into_iter().map(|(_, index)| index).collect()
}

impl Selection {
    pub(crate) fn new(growth: Growth) -> Self {
        Self {
            growth,
            follows: growth == Growth::AtEnd,
            ..Self::default()
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn index(&self) -> Option<usize> {
        (self.cursor < self.length).then_some(self.cursor)
    }

    pub(crate) fn follows(&self) -> bool {
        self.follows
    }

    pub(crate) fn page(&self) -> isize {
        (self.area.height as isize - 1).max(1)
    }

    /// `selected` is where the selected item is now, if it is still there.
    pub(crate) fn resize(&mut self, length: usize, selected: Option<usize>) {
        self.follows &= !self.is_held || length <= self.length;
        self.length = length;
        let last = length.saturating_sub(1);
        self.cursor = if self.follows {
            last
        } else {
            selected.unwrap_or(self.cursor).min(last)
        };
    }

    pub(crate) fn select(&mut self, index: usize) {
        self.follows = self.growth == Growth::AtEnd && index.saturating_add(1) >= self.length;
        self.cursor = index.min(self.length.saturating_sub(1));
    }

    /// Goes to the best match of a new filter, or to the newest.
    pub(crate) fn select_best(&mut self) {
        self.select(if self.growth == Growth::AtEnd {
            usize::MAX
        } else {
            0
        });
    }

    pub(crate) fn move_by(&mut self, rows: isize) {
        self.select(self.cursor.saturating_add_signed(rows));
    }

    /// The items in view in this area, which always include the selected one.
    pub(crate) fn window(&mut self, area: Rect) -> Range<usize> {
        let height = usize::from(area.height).max(1);
        self.area = area;
        self.top = self
            .top
            .clamp((self.cursor + 1).saturating_sub(height), self.cursor)
            .min(self.length.saturating_sub(height));
        self.top..self.length.min(self.top + height)
    }

    pub(crate) fn index_at(&self, row: u16) -> Option<usize> {
        Some(self.top + usize::from(row.checked_sub(self.area.y)?))
            .filter(|index| *index < self.length && row < self.area.bottom())
    }
}

/// The order of the items that fit a filter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    BestFirst,
    AsListed,
}

pub(crate) trait Item: Clone {
    /// Where it is among items that were made anew.
    fn position_in(&self, items: &[Self]) -> Option<usize>;
}

/// Items that are made anew only when their `Key` or the filter changes.
pub(crate) struct Filtered<T, Key> {
    items: Vec<T>,
    made_from: Option<(Key, String)>,
}

impl<T, Key> Default for Filtered<T, Key> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            made_from: None,
        }
    }
}

impl<T, Key> std::ops::Deref for Filtered<T, Key> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Item, Key: PartialEq> Filtered<T, Key> {
    pub(crate) fn is_current(&self, key: &Key, selection: &Selection) -> bool {
        self.made_from
            .as_ref()
            .is_some_and(|(known, filter)| known == key && *filter == selection.filter)
    }

    pub(crate) fn set(
        &mut self,
        key: Key,
        items: Vec<T>,
        selection: &mut Selection,
        order: Order,
        name: impl Fn(&T) -> String,
    ) {
        self.set_with_words(key, items, selection, order, name, |_| String::new());
    }

    /// The filter fits a name loosely. After those come the items whose `words` have each of the filter's words.
    pub(crate) fn set_with_words(
        &mut self,
        key: Key,
        mut items: Vec<T>,
        selection: &mut Selection,
        order: Order,
        name: impl Fn(&T) -> String,
        words: impl Fn(&T) -> String,
    ) {
        if !selection.filter.is_empty() {
            let names: Vec<String> = items.iter().map(name).collect();
            let mut fitting = ranked(&selection.filter, names.iter().map(String::as_str));
            let (by_name, filter): (HashSet<usize>, _) = (
                fitting.iter().copied().collect(),
                selection.filter.to_lowercase(),
            );
            let has_words =
                |text: String| filter.split_whitespace().all(|word| text.contains(word));
            fitting.extend((0..items.len()).filter(|index| {
                !by_name.contains(index) && has_words(words(&items[*index]).to_lowercase())
            }));
            if order == Order::AsListed {
                fitting.sort_unstable();
            }
            items = fitting
                .into_iter()
                .map(|index| items[index].clone())
                .collect();
        }
        let selected = selection
            .index()
            .and_then(|index| self.items.get(index)?.position_in(&items));
        selection.resize(items.len(), selected);
        if !selection.filter.is_empty()
            && self
                .made_from
                .as_ref()
                .is_none_or(|(_, filter)| *filter != selection.filter)
        {
            selection.select_best();
        }
        (self.items, self.made_from) = (items, Some((key, selection.filter.clone())));
    }
}
