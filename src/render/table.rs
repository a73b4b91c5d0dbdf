//! A list of objects as a table.

use super::doc::{Flow, Table};
use super::{Doc, Role, text};
use crate::protocol::Json;
use crate::protocol::path::Path;

/// Together they keep a row within one piece of a document's line.
const MAX_COLUMNS: usize = 48;
const CELL_BYTES: usize = 80;
const WIDEST_CELL: usize = 40;

fn cell(value: &Json) -> String {
    let whole = value.string().unwrap_or(value.text());
    let shown = text::inline(&whole[..whole.floor_char_boundary(CELL_BYTES)]);
    shown[..shown.floor_char_boundary(CELL_BYTES)].to_owned()
}

impl Doc {
    /// Makes the whole document a table. The columns come in the order in which the rows first have them.
    pub(crate) fn tabulate(&mut self, path: Path, rows: Vec<Json>) {
        let mut columns: Vec<(String, usize)> = Vec::new();
        for row in &rows {
            let mut cells = vec![String::new(); columns.len()];
            for (name, value) in row.members().0 {
                let at = columns
                    .iter()
                    .position(|(known, _)| *known == name)
                    .unwrap_or(columns.len());
                if at == MAX_COLUMNS {
                    continue;
                }
                if at == columns.len() {
                    let width = text::widest([name.as_str()], WIDEST_CELL);
                    columns.push((name, width));
                    cells.push(String::new());
                }
                cells[at] = cell(&value);
                if cells[at].len() > columns[at].1 {
                    columns[at].1 = columns[at]
                        .1
                        .max(text::widest([cells[at].as_str()], WIDEST_CELL));
                }
            }
            self.flow(Flow::Cut).line(Role::Plain, cells.join("\t"));
        }
        self.table = Some(Table {
            path,
            columns,
            rows,
        });
    }
}
