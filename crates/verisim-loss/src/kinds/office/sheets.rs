//! The sheets of a workbook as tables, whose columns are named by their letters.

use std::ops::Range;

use super::contents::Contents;
use crate::damage::Damage;
use crate::kinds::records::columns::{self, Pair, Verdict};
use crate::kinds::records::table::{Records, Table};

/// Further columns and sheets are not followed.
const COLUMNS_MAX: usize = 26 * 27;
const SHEETS_MAX: usize = 256;

#[derive(Default)]
pub(super) struct Sheets {
    tables: Vec<Table>,
    /// The column of each cell of each table, and its value.
    cells: Vec<Vec<(usize, Value)>>,
}

pub(super) enum Value {
    /// Where it is in the workbook's text.
    Shown(Range<usize>),
    /// Formulas may be spelled alike in every row, and have other results.
    Computed,
}

impl Sheets {
    pub(super) fn start_sheet(&mut self) {
        self.tables.push(Table {
            name: format!("sheet {}", self.tables.len() + 1),
            columns: Vec::new(),
            rows: 0,
            checksum: None,
        });
        self.cells.push(Vec::new());
    }

    pub(super) fn end_row(&mut self) {
        if let Some(table) = self.tables.last_mut() {
            table.rows += 1;
        }
    }

    /// `reference` is a cell's name, such as `B7`.
    pub(super) fn add_cell(&mut self, reference: &str, value: Value) {
        let is_followed = self.tables.len() <= SHEETS_MAX;
        let (Some(table), Some(cells)) = (self.tables.last_mut(), self.cells.last_mut()) else {
            return;
        };
        let letters = reference.trim_end_matches(|letter: char| letter.is_ascii_digit());
        // The first row tends to be a heading.
        if !is_followed || table.rows == 0 || !(1..=2).contains(&letters.len()) {
            return;
        }
        let known = table.columns.iter().position(|name| name == letters);
        if known.is_none() && table.columns.len() == COLUMNS_MAX {
            return;
        }
        cells.push((known.unwrap_or(table.columns.len()), value));
        if known.is_none() {
            table.columns.push(letters.into());
        }
    }
}

pub(super) fn find_flattened_column(before: &Contents, after: &Contents) -> Option<Damage> {
    let shared = before.tables().len().min(after.tables().len());
    let pairs: Vec<Pair> = (0..shared)
        .map(|index| Pair {
            before: index,
            after: index,
        })
        .collect();
    match columns::compare(before, after, &pairs, &mut Vec::new()) {
        Verdict::Damaged {
            damage: damage @ Damage::ColumnFlattened { .. },
            ..
        } => Some(damage),
        _ => None,
    }
}

impl Records for Contents {
    fn tables(&self) -> &[Table] {
        &self.sheets.tables
    }

    fn for_each_value(&self, table: usize, visit: &mut dyn FnMut(usize, &[u8])) {
        for (index, (column, value)) in self.sheets.cells[table].iter().enumerate() {
            match value {
                Value::Shown(range) => visit(*column, &self.text[range.clone()]),
                Value::Computed => visit(*column, format!("={index}").as_bytes()),
            }
        }
    }
}
