//! What every format of records has in common.

use crate::likeness::Vocabulary;

/// Further columns are not followed. SQLite allows as many by default.
pub(crate) const COLUMNS_MAX: usize = 2000;

pub(crate) struct Table {
    /// It is empty where a file is one table.
    pub(crate) name: String,
    pub(crate) columns: Vec<String>,
    pub(crate) rows: u64,
    /// Of all its rows, where reading them gives that for free. A table that keeps it needs no closer look.
    pub(crate) checksum: Option<u32>,
}

/// How many single values a tree has, in its tables and outside them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Leaves {
    pub(crate) filled: u64,
    /// Null, or an empty string.
    pub(crate) blank: u64,
}

/// One version of a file, as tables.
pub(crate) trait Records {
    fn tables(&self) -> &[Table];

    /// A format that is no tree has none.
    fn leaves(&self) -> Leaves {
        Leaves::default()
    }

    /// Gives `visit` each value that is neither null nor empty, as text, with the index of its column.
    fn for_each_value(&self, table: usize, visit: &mut dyn FnMut(usize, &[u8]));
}

impl Table {
    /// The name by which a column is shown and remembered.
    pub(crate) fn full_name(&self, column: usize) -> String {
        let column = &self.columns[column];
        match self.name.as_str() {
            "" => format!("{column:.60}"),
            table => format!("{table:.60}.{column:.60}"),
        }
    }
}

/// The words in one column of a table, or in all.
pub(crate) fn vocabulary(records: &dyn Records, table: usize, only: Option<usize>) -> Vocabulary {
    let mut words = Vocabulary::default();
    records.for_each_value(table, &mut |column, value| {
        if only.is_none_or(|only| only == column) {
            words.add(value);
        }
    });
    words
}

/// The words in all tables, with a sample of each.
pub(crate) fn whole_vocabulary(records: &dyn Records) -> Vocabulary {
    let mut words = Vocabulary::default();
    for table in 0..records.tables().len() {
        words.merge(&vocabulary(records, table, None));
    }
    words
}
