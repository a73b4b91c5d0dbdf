//! The columns of a table that are in view, and the one that has the cursor.

use regex::Regex;

use crate::render::doc::Table;
use crate::render::rows::Row;
use crate::render::{Role, text};

const GAP: usize = 2;

#[derive(Default)]
pub(crate) struct Columns {
    pub cursor: usize,
    first: usize,
}

impl Columns {
    /// Scrolls until the cursor's column is whole.
    pub(super) fn follow(&mut self, table: &Table, width: usize) {
        self.cursor = self.cursor.min(table.columns.len().saturating_sub(1));
        let takes = |first: usize| {
            table.columns[first..=self.cursor]
                .iter()
                .map(|(_, width)| width + GAP)
                .sum::<usize>()
        };
        self.first = (self.first.min(self.cursor)..self.cursor)
            .find(|first| takes(*first) <= width)
            .unwrap_or(self.cursor);
    }

    fn cells<'a>(
        &self,
        table: &Table,
        texts: impl Iterator<Item = &'a str>,
        role: impl Fn(usize, &str) -> Role,
    ) -> Row {
        let cells = texts
            .chain(std::iter::repeat(""))
            .zip(&table.columns)
            .enumerate()
            .skip(self.first);
        cells
            .flat_map(|(at, (cell, (_, width)))| {
                [
                    (role(at, cell), text::fit(cell, *width)),
                    (Role::Plain, " ".repeat(GAP)),
                ]
            })
            .collect()
    }

    pub(super) fn head(&self, table: &Table) -> Row {
        self.cells(
            table,
            table.columns.iter().map(|(name, _)| name.as_str()),
            |at, _| {
                if at == self.cursor {
                    Role::Accent
                } else {
                    Role::Key
                }
            },
        )
    }

    pub(super) fn row(
        &self,
        table: &Table,
        line: &str,
        has_cursor: bool,
        search: Option<&Regex>,
    ) -> Row {
        self.cells(table, line.split('\t'), |at, cell| match search {
            _ if has_cursor && at == self.cursor => Role::Selected,
            Some(search) if search.is_match(cell) => Role::Match,
            _ => Role::Plain,
        })
    }
}
