//! The Wire tab: every frame and line of stderr. There may be millions, so they are never held as items.

use std::time::{Duration, Instant};

use regex::bytes::{Regex, RegexBuilder};

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab, TabState};
use crate::recording::format::LineKind;
use crate::recording::log::Log;
use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::render::{Role, wire};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects};
use crate::tui::offers::Offers;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Growth, Selection};

/// The filter works through the events in slices this long, with keys served between them.
const SLICE: Duration = Duration::from_millis(8);
const EVENTS_BETWEEN_CLOCK_READS: usize = 256;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Wire::default())
}

#[derive(Default)]
struct Wire {
    filter: String,
    /// How many events the filter has been through.
    examined: usize,
    /// Those that fit, while there is a filter.
    matching: Vec<u32>,
}

/// A reply fits a filter that its request fits, so that pairs stay together.
fn fits(log: &Log, index: usize, filter: &Regex) -> bool {
    let row = log.rows()[index];
    let has = |index: usize| log.body(index).is_ok_and(|body| filter.is_match(&body));
    let word = match row.kind {
        LineKind::Sent => "sent",
        LineKind::Received => "received",
        LineKind::Stderr => "stderr",
        LineKind::Note => "",
    };
    let request = row
        .pair
        .map(|pair| pair as usize)
        .filter(|pair| row.kind != LineKind::Note && *pair < index);
    filter
        .find(word.as_bytes())
        .is_some_and(|found| found.len() == word.len())
        || has(index)
        || request.is_some_and(has)
}

fn size_of(index: usize, cx: &Context) -> usize {
    cx.source.log().map_or(0, |log| log.rows()[index].size())
}

impl Wire {
    fn len(&self) -> usize {
        if self.filter.is_empty() {
            self.examined
        } else {
            self.matching.len()
        }
    }

    fn examine(&mut self, log: &Log, total: usize) {
        if self.filter.is_empty() || self.examined >= total {
            // Going back in a recording takes events away.
            self.matching.truncate(
                self.matching
                    .partition_point(|index| (*index as usize) < total),
            );
            self.examined = total;
            return;
        }
        let pattern = RegexBuilder::new(&regex::escape(&self.filter))
            .case_insensitive(true)
            .build();
        let began = Instant::now();
        while self.examined < total
            && (!self.examined.is_multiple_of(EVENTS_BETWEEN_CLOCK_READS)
                || began.elapsed() < SLICE)
        {
            if pattern
                .as_ref()
                .is_ok_and(|pattern| fits(log, self.examined, pattern))
            {
                self.matching.push(self.examined as u32);
            }
            self.examined += 1;
        }
    }
}

impl Items for Wire {
    /// An index into the log.
    type Item = usize;
    type Subject = usize;
    type Version = ();

    const GROWTH: Growth = Growth::AtEnd;
    const LOWER: Lower = Lower::Nothing;

    fn title(&self) -> &'static str {
        "Wire"
    }

    fn layout(&self) -> Layout {
        Layout::ListAbove
    }

    fn badge(&self, cx: &Context) -> Option<Badge> {
        Some(Badge {
            count: cx.source.event_count(),
            role: Role::Dim,
            importance: 0,
        })
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        let Some(log) = cx.source.log() else { return };
        let (selected, is_new_filter) = (
            selection.index().and_then(|index| self.get(index)),
            self.filter != selection.filter,
        );
        if is_new_filter {
            *self = Self {
                filter: selection.filter.clone(),
                ..Self::default()
            };
        }
        self.examine(log, cx.source.event_count());
        selection.resize(self.len(), None);
        match selected {
            _ if !is_new_filter => {}
            // Clearing the filter shows what surrounds the event that was found.
            Some(event) if self.filter.is_empty() => selection.select(event),
            _ => selection.select_best(),
        }
    }

    fn get(&self, index: usize) -> Option<usize> {
        if self.filter.is_empty() {
            (index < self.examined).then_some(index)
        } else {
            self.matching.get(index).map(|event| *event as usize)
        }
    }

    fn row(&self, index: &usize, _: usize, cx: &Context) -> Row {
        cx.source
            .log()
            .map(|log| wire::row(log, *index))
            .unwrap_or_default()
    }

    fn detail(&self, index: &usize, cx: &Context) -> Detail<usize, ()> {
        let bytes = size_of(*index, cx);
        Detail {
            title: format!("Event {}", count(index + 1)),
            aside: text::size(bytes),
            subject: *index,
            version: (),
            bytes,
        }
    }

    fn write(&self, index: &usize, style: Style, cx: &Context) -> Write {
        let event = cx.source.log().and_then(|log| log.event(*index).ok());
        Box::new(move |doc| match (event, style) {
            (Some(event), Style::Readable) => wire::event(doc, &event),
            (Some(event), Style::Raw) => wire::raw_event(doc, &event),
            (None, _) => {
                doc.line(Role::Bad, "The event cannot be read back from the spool.");
            }
        })
    }

    fn why_empty(&self, _: &Context) -> String {
        "Nothing has crossed yet.".into()
    }

    fn add_state(&self, state: &mut TabState, cx: &Context) {
        state.is_busy = self.examined < cx.source.event_count();
    }

    fn offer(&self, index: Option<&usize>, cx: &Context, offers: &mut Offers) {
        if index.is_some() {
            offers.add(&[Action::Raw]);
        }
        if index.is_some() && cx.source.playback().is_some() {
            offers.add(&[Action::SeekHere]);
        }
    }

    fn perform(&mut self, action: Action, index: Option<&usize>, _: &Context) -> Option<Effects> {
        index
            .filter(|_| action == Action::SeekHere)
            .map(|index| vec![Effect::Seek(index + 1)])
    }
}
