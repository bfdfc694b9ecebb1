//! Which tables a database has, with their columns and rows.

use std::collections::{BTreeMap, HashSet};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::btree::{FIRST_PAGE, for_each_row};
use super::database::Database;
use super::record::{Columns, number};
use super::statement::stored_columns;
use super::values::Values;
use crate::kinds::records::table::{Records, Table};

const TEXT_ENCODING_AT: usize = 56;
/// The root page of a virtual table, which has no rows of its own.
const NO_PAGE: u32 = 0;
/// The tables in which a virtual table of the same name keeps its index. They shrink as that is merged.
const INDEX_ENDINGS: [&str; 9] = [
    "_config",
    "_docsize",
    "_stat",
    "_data",
    "_idx",
    "_segments",
    "_segdir",
    "_node",
    "_parent",
];

/// The tables of a database, but for SQLite's own.
pub(super) struct Schema<'a> {
    database: &'a Database<'a>,
    /// In the order of their names.
    tables: Vec<Table>,
    /// The first page of each. A renaming keeps it.
    roots: Vec<u32>,
}

/// A row of SQLite's own table of tables.
struct Definition {
    root: u32,
    statement: String,
}

impl<'a> Schema<'a> {
    /// `None` if the database is damaged.
    pub(super) fn read(database: &'a Database<'a>) -> Option<Self> {
        let mut schema = Self::empty(database);
        let mut visited = HashSet::from([FIRST_PAGE]);
        for (name, Definition { root, statement }) in definitions(database)? {
            let mut rows = 0;
            let mut checksum = crc32fast::Hasher::new();
            for_each_row(database, root, &mut visited, |record| {
                rows += 1;
                checksum.update(record);
            })?;
            schema.tables.push(Table {
                name,
                columns: stored_columns(&statement),
                rows,
                checksum: Some(checksum.finalize()),
            });
            schema.roots.push(root);
        }
        database.has_whole_pages().then_some(schema)
    }

    pub(super) fn empty(database: &'a Database<'a>) -> Self {
        Self {
            database,
            tables: Vec::new(),
            roots: Vec::new(),
        }
    }

    pub(super) fn index_of(&self, name: &str) -> Option<usize> {
        self.tables
            .binary_search_by(|table| table.name.as_str().cmp(name))
            .ok()
    }

    pub(super) fn rows_of(&self, name: &str) -> u64 {
        self.index_of(name)
            .map_or(0, |index| self.tables[index].rows)
    }

    pub(super) fn values(&self, table: usize) -> Values<'a> {
        Values {
            database: self.database,
            root: self.roots[table],
        }
    }
}

impl Records for Schema<'_> {
    fn tables(&self) -> &[Table] {
        &self.tables
    }

    fn for_each_value(&self, table: usize, visit: &mut dyn FnMut(usize, &[u8])) {
        let count = self.tables[table].columns.len();
        for_each_row(
            self.database,
            self.roots[table],
            &mut HashSet::new(),
            |record| {
                for (index, column) in Columns::of(record)
                    .into_iter()
                    .flatten()
                    .take(count)
                    .enumerate()
                {
                    let text = column.text();
                    if !text.is_empty() {
                        visit(index, &text);
                    }
                }
            },
        );
    }
}

/// `None` if the schema is damaged.
fn definitions(database: &Database<'_>) -> Option<BTreeMap<String, Definition>> {
    let encoding = text_encoding(database)?;
    let mut definitions = BTreeMap::new();
    let mut virtual_tables = HashSet::new();
    for_each_row(database, FIRST_PAGE, &mut HashSet::new(), |record| {
        let Some((name, definition)) = table_in(record, encoding) else {
            return;
        };
        if definition.root == NO_PAGE {
            virtual_tables.insert(name);
        } else {
            definitions.insert(name, definition);
        }
    })?;

    definitions.retain(|name, _| {
        let mut owners = INDEX_ENDINGS
            .iter()
            .filter_map(|end| name.strip_suffix(end));
        !owners.any(|owner| virtual_tables.contains(owner))
    });
    Some(definitions)
}

fn text_encoding(database: &Database<'_>) -> Option<&'static Encoding> {
    let first_page = database.page(FIRST_PAGE)?;
    match number(&first_page, TEXT_ENCODING_AT, 4)? {
        2 => Some(UTF_16LE),
        3 => Some(UTF_16BE),
        _ => Some(UTF_8),
    }
}

/// The name and the definition, if this row of the schema describes a table.
fn table_in(record: &[u8], encoding: &'static Encoding) -> Option<(String, Definition)> {
    let decode = |bytes| encoding.decode_without_bom_handling(bytes).0.into_owned();
    let mut columns = Columns::of(record)?;
    let kind = decode(columns.next()?.bytes);
    let name = decode(columns.next()?.bytes);
    if kind != "table" || name.starts_with("sqlite_") {
        return None;
    }
    let _owning_table = columns.next()?;
    let root = columns.next()?.bytes;
    let root = number(root, 0, root.len())?;
    let statement = decode(columns.next()?.bytes);
    Some((name, Definition { root, statement }))
}
