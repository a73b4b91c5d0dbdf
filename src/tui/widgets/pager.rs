//! A document on screen: scrolling, folding and searching, at a cost that depends on the window alone.

use std::borrow::Cow;
use std::collections::BTreeSet;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use regex::Regex;

use super::Direction;
use super::columns::Columns;
use super::paint::{Focus, cut_row, put_row, scrollbar, width_of};
use crate::protocol::path::{Path, Step};
use crate::render::rows::Row;
use crate::render::text::count;
use crate::render::{Doc, Role, Theme};
use crate::session::leads::Lead;

const COUNTED_MATCHES: usize = 1000;

/// A line, and a row within it.
type Place = (usize, usize);

#[derive(Default)]
pub(crate) struct Pager {
    pub doc: Doc,
    /// Folded lines. None lies within another, so the one before a place tells whether it is hidden.
    folded: BTreeSet<usize>,
    top: Place,
    cursor: Place,
    /// Where it was last drawn.
    pub area: Rect,
    pub query: String,
    search: Option<Regex>,
    pub matches: usize,
    pub columns: Columns,
    /// The lines that were last drawn, and how many there are, counted without the hidden ones.
    in_view: (std::ops::Range<usize>, usize),
}

impl Pager {
    pub(crate) fn of(doc: Doc) -> Self {
        Self {
            folded: doc.folded.clone(),
            doc,
            ..Self::default()
        }
    }

    /// Shows another version of the document, at the same place.
    pub(crate) fn replace(&mut self, doc: Doc) {
        if doc.len() != self.doc.len() {
            self.folded.clone_from(&doc.folded);
        }
        // A fold that has another length now could hide part of another fold.
        if doc.len() == self.doc.len()
            && self
                .folded
                .iter()
                .any(|line| doc.fold_of(*line) != self.doc.fold_of(*line))
        {
            self.folded.clone_from(&doc.folded);
        }
        self.doc = doc;
        [self.top, self.cursor] = [self.top, self.cursor]
            .map(|(line, row)| (self.shown(line.min(self.doc.len().saturating_sub(1))), row));
    }

    fn width(&self) -> usize {
        usize::from(self.area.width).saturating_sub(2).max(1)
    }

    /// The line itself, or the folded line that hides it.
    fn shown(&self, line: usize) -> usize {
        self.folded
            .range(..line)
            .next_back()
            .filter(|start| line <= **start + self.doc.fold_of(**start))
            .copied()
            .unwrap_or(line)
    }

    fn next_line(&self, line: usize) -> Option<usize> {
        Some(
            line + 1
                + if self.folded.contains(&line) {
                    self.doc.fold_of(line)
                } else {
                    0
                },
        )
        .filter(|next| *next < self.doc.len())
    }

    fn height_of(&self, line: usize) -> usize {
        if line < self.doc.len() {
            self.doc.height_of(line, self.width())
        } else {
            1
        }
    }

    /// A place some rows further on, or back; it stops at either end.
    fn moved(&self, (mut line, row): Place, by: isize) -> Place {
        let mut row = row.cast_signed().saturating_add(by);
        loop {
            let height = self.height_of(line).cast_signed();
            match (row < 0, row >= height, self.next_line(line)) {
                (true, ..) if line > 0 => {
                    line = self.shown(line - 1);
                    row += self.height_of(line).cast_signed();
                }
                (_, true, Some(next)) => (line, row) = (next, row - height),
                _ => return (line, row.clamp(0, height - 1).cast_unsigned()),
            }
        }
    }

    fn end(&self) -> Place {
        let line = self.shown(self.doc.len().saturating_sub(1));
        (line, self.height_of(line) - 1)
    }

    fn window(&self) -> isize {
        (self.area.height as isize - 1).max(0)
    }

    /// How many rows it would take at this width, counted up to a limit.
    pub(crate) fn rows_up_to(&self, width: u16, limit: u16) -> u16 {
        let lines = std::iter::successors((!self.doc.is_empty()).then_some(0), |line| {
            self.next_line(*line)
        })
        .take(limit.into());
        lines
            .map(|line| {
                self.doc
                    .height_of(line, usize::from(width).saturating_sub(2).max(1))
            })
            .sum::<usize>()
            .min(limit.into()) as u16
    }

    pub(crate) fn step(&mut self, by: isize) {
        self.go(self.moved(self.cursor, by));
    }

    /// Moves the text, and takes the cursor along.
    pub(crate) fn scroll(&mut self, by: isize) {
        self.top = self
            .moved(self.top, by)
            .min(self.moved(self.end(), -self.window()));
        self.cursor = self
            .moved(self.cursor, by)
            .clamp(self.top, self.moved(self.top, self.window()));
    }

    pub(crate) fn jump(&mut self, towards: Direction) {
        self.go(if towards == Direction::Forward {
            self.end()
        } else {
            (0, 0)
        });
    }

    fn go(&mut self, place: Place) {
        self.cursor = place;
        self.top = self
            .top
            .clamp(self.moved(place, -self.window()).min(place), place);
    }

    pub(crate) fn click(&mut self, row: u16) {
        self.go(self.moved(self.top, row.saturating_sub(self.area.y) as isize));
    }

    pub(crate) fn lead(&self) -> Option<&Lead> {
        self.doc.leads.get(&self.cursor.0)
    }

    /// Puts the cursor on the first lead in view, or on the author's stack frame, so that Enter follows it.
    pub(crate) fn find_lead(&mut self) {
        let in_view = self.top.0..=self.moved(self.top, self.window()).0;
        let lead = self
            .doc
            .leads
            .range(in_view.clone())
            .next()
            .map(|(line, _)| *line);
        if let Some(line) = lead.or(self.doc.own_frame.filter(|line| in_view.contains(line))) {
            self.cursor = (self.shown(line), 0).max(self.top);
        }
    }

    pub(crate) fn current_line(&self) -> &str {
        if self.doc.is_empty() {
            ""
        } else {
            self.doc.text_of(self.cursor.0)
        }
    }

    /// The path and the JSON text of the value or the cell under the cursor.
    pub(crate) fn current_value(&self) -> Option<(Path, Cow<'_, str>)> {
        let Some(table) = &self.doc.table else {
            return self
                .doc
                .value_at(self.cursor.0)
                .map(|(path, text)| (path, text.into()));
        };
        let (name, _) = table.columns.get(self.columns.cursor)?;
        let cell = table
            .rows
            .get(self.cursor.0)?
            .members()
            .get(name)?
            .text()
            .to_owned();
        Some((
            table
                .path
                .with(Step::Index(self.cursor.0))
                .with(Step::Member(name.clone())),
            cell.into(),
        ))
    }

    pub(crate) fn is_on_value(&self) -> bool {
        self.doc.table.is_some() || self.doc.json_start(self.cursor.0).is_some()
    }

    /// Opens one level. False if the line is not folded.
    fn unfold(&mut self, line: usize) -> bool {
        let was_folded = self.folded.remove(&line);
        if was_folded {
            let inner = self
                .doc
                .children(line)
                .filter(|child| self.doc.fold_of(*child) > 0);
            self.folded.extend(inner);
        }
        was_folded
    }

    pub(crate) fn can_fold(&self) -> bool {
        self.cursor.0 < self.doc.len() && self.doc.fold_of(self.cursor.0) > 0
    }

    /// Folds or unfolds the cursor's line, or else folds what it is inside.
    pub(crate) fn fold(&mut self) {
        let at = self.cursor.0;

        if !self.doc.is_empty()
            && !self.unfold(at)
            && let Some(line) = (0..=at)
                .rev()
                .find(|line| self.doc.fold_of(*line) > 0 && line + self.doc.fold_of(*line) >= at)
        {
            self.folded
                .retain(|inner| !(line..=line + self.doc.fold_of(line)).contains(inner));
            self.folded.insert(line);
            self.top = self.top.min((line, 0));
            self.go((line, 0));
        }
    }

    pub(crate) fn fold_all(&mut self) {
        let before = std::mem::take(&mut self.folded);
        let (mut line, mut top_level_end) = (0, 0);
        while line < self.doc.len() {
            let fold = self.doc.fold_of(line);
            if line >= top_level_end {
                top_level_end = line + fold;
            } else if fold > 0 {
                self.folded.insert(line);
                line += fold;
            }
            line += 1;
        }
        if self.folded == before {
            self.folded.clear();
        }
        (self.top, self.cursor) = ((0, 0), (0, 0));
    }

    /// Searches as the user types. Capitals in the query make it heed case.
    pub(crate) fn search(&mut self, query: String) {
        let pattern = regex::RegexBuilder::new(&regex::escape(&query))
            .case_insensitive(!query.contains(char::is_uppercase))
            .build();
        self.search = pattern.ok().filter(|_| !query.is_empty());
        self.matches = self.search.as_ref().map_or(0, |search| {
            search
                .find_iter(self.doc.text())
                .take(COUNTED_MATCHES)
                .count()
        });
        self.query = query;
        self.find_from(self.cursor.0, Direction::Forward);
    }

    pub(crate) fn found(&self) -> String {
        format!(
            "{}{} found",
            self.matches,
            if self.matches == COUNTED_MATCHES {
                "+"
            } else {
                ""
            }
        )
    }

    pub(crate) fn next_match(&mut self, direction: Direction) {
        self.find_from(
            self.cursor.0 + usize::from(direction == Direction::Forward),
            direction,
        );
    }

    /// Goes round at either end.
    fn find_from(&mut self, line: usize, direction: Direction) {
        let Some(search) = self.search.clone().filter(|_| self.matches > 0) else {
            return;
        };
        let (text, from) = (self.doc.text(), self.doc.offset_of(line));
        let backwards = || {
            (0..line)
                .rev()
                .chain((line..self.doc.len()).rev())
                .find(|line| search.is_match(self.doc.text_of(*line)))
        };
        let forwards = || {
            search
                .find_at(text, from)
                .or_else(|| search.find(text))
                .map(|found| self.doc.line_at(found.start()))
        };
        let Some(line) = (if direction == Direction::Forward {
            forwards()
        } else {
            backwards()
        }) else {
            return;
        };
        while self.shown(line) != line {
            self.unfold(self.shown(line));
        }
        if self.doc.table.is_some() {
            self.columns.cursor = self
                .doc
                .text_of(line)
                .split('\t')
                .position(|cell| search.is_match(cell))
                .unwrap_or(0);
        }
        let is_marked = |row: &Row| row.iter().any(|(role, _)| *role == Role::Match);
        let place = (
            line,
            self.doc
                .rows(line, self.width(), Some(&search))
                .iter()
                .position(is_marked)
                .unwrap_or(0),
        );
        self.go(self.moved(place, self.window() / 3));
        self.go(place);
    }

    /// Where the view is, if there is more than it shows.
    pub(crate) fn position(&self) -> Option<String> {
        let last = self.moved(self.top, self.window());
        let arrows = match (self.top > (0, 0), last < self.end()) {
            (false, false) => return None,
            (true, true) => "↕",
            (true, false) => "↑",
            (false, true) => "↓",
        };
        let (lines, total) = &self.in_view;
        Some(format!(
            "{arrows} {}–{} of {}",
            count(lines.start + 1),
            count(lines.end),
            count(*total)
        ))
    }

    fn count_lines(&mut self) {
        let hidden = |lines: std::ops::Range<usize>| {
            self.folded
                .range(lines)
                .map(|line| self.doc.fold_of(*line))
                .sum::<usize>()
        };
        let (first, last) = (self.top.0, self.moved(self.top, self.window()).0);
        let [above, within, below] = [0..first, first..last, last..self.doc.len()].map(hidden);
        self.in_view = (
            first - above..last + 1 - above - within,
            self.doc.len() - above - within - below,
        );
    }

    fn rows_of(&self, line: usize, focus: Focus) -> Vec<Row> {
        if let Some(table) = &self.doc.table {
            let has_cursor = focus == Focus::Here && line == self.cursor.0;
            return vec![cut_row(
                self.columns.row(
                    table,
                    self.doc.text_of(line),
                    has_cursor,
                    self.search.as_ref(),
                ),
                self.width(),
            )];
        }
        let mut rows = self.doc.rows(line, self.width(), self.search.as_ref());
        if let Some(last) = rows.last_mut().filter(|_| self.folded.contains(&line)) {
            let room = self.width().saturating_sub(width_of(last));
            last.extend(self.doc.folded_text(line, room).map(|text| {
                (
                    Role::Dim,
                    crate::render::text::cut(&format!(" {text}"), room),
                )
            }));
        }
        rows
    }

    /// The first column is for the cursor's mark.
    pub(crate) fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme, focus: Focus) {
        self.area = area;
        if self.doc.is_empty() || area.is_empty() {
            return;
        }
        if let Some(table) = &self.doc.table {
            self.columns
                .follow(table, usize::from(area.width).saturating_sub(2));
            let head = [
                vec![(Role::Plain, " ".into())],
                cut_row(self.columns.head(table), self.width()),
            ]
            .concat();
            put_row(buffer, area, area.y, theme, &head);
            self.area = Rect {
                y: area.y + 1,
                ..area
            }
            .intersection(area);
        }
        let area = self.area;
        self.cursor = self.moved(self.cursor, 0);
        self.top = self
            .moved(self.top, 0)
            .min(self.moved(self.end(), -self.window()));
        self.count_lines();
        scrollbar(buffer, area, theme, self.in_view.0.clone(), self.in_view.1);
        let lines = std::iter::successors(Some(self.top.0), |line| self.next_line(*line));
        let rows = lines.flat_map(|line| {
            self.rows_of(line, focus)
                .into_iter()
                .enumerate()
                .map(move |(row, parts)| ((line, row), parts))
        });
        for (y, (place, parts)) in (area.top()..area.bottom()).zip(rows.skip(self.top.1)) {
            let is_folded =
                self.folded.contains(&place.0) && place.1 + 1 == self.height_of(place.0);
            let mark = if focus == Focus::Here && place == self.cursor {
                "▌"
            } else if is_folded {
                "▸"
            } else {
                " "
            };
            put_row(
                buffer,
                area,
                y,
                theme,
                &[vec![(Role::Accent, mark.into())], parts].concat(),
            );
        }
    }
}
