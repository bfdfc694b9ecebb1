//! Which tables a database has, and how many rows are in each.

use std::collections::{BTreeMap, HashSet};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::btree::{FIRST_PAGE, for_each_row};
use super::database::Database;
use super::record::{Columns, number};
use crate::trace::Tables;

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

/// The first page of each table, by name. A renaming keeps it.
pub(super) type Roots = BTreeMap<String, u32>;

/// The rows of every table but SQLite's own. `None` if the file is damaged.
pub(super) fn count_rows(database: &Database<'_>) -> Option<Tables> {
    let mut visited = HashSet::from([FIRST_PAGE]);
    let mut tables = Tables::new();
    for (name, root) in roots(database)? {
        let mut rows = 0;
        for_each_row(database, root, &mut visited, |_| rows += 1)?;
        tables.insert(name, rows);
    }
    Some(tables)
}

/// The roots of every table but SQLite's own. `None` if the schema is damaged.
pub(super) fn roots(database: &Database<'_>) -> Option<Roots> {
    let encoding = text_encoding(database)?;
    let mut roots = Roots::new();
    let mut virtual_tables = HashSet::new();
    for_each_row(database, FIRST_PAGE, &mut HashSet::new(), |record| {
        let Some((name, root)) = table_in(record, encoding) else {
            return;
        };
        if root == NO_PAGE {
            virtual_tables.insert(name);
        } else {
            roots.insert(name, root);
        }
    })?;

    roots.retain(|name, _| {
        let mut owners = INDEX_ENDINGS
            .iter()
            .filter_map(|end| name.strip_suffix(end));
        !owners.any(|owner| virtual_tables.contains(owner))
    });
    Some(roots)
}

fn text_encoding(database: &Database<'_>) -> Option<&'static Encoding> {
    let first_page = database.page(FIRST_PAGE)?;
    match number(&first_page, TEXT_ENCODING_AT, 4)? {
        2 => Some(UTF_16LE),
        3 => Some(UTF_16BE),
        _ => Some(UTF_8),
    }
}

/// The name and the root page, if this row of the schema describes a table.
fn table_in(record: &[u8], encoding: &'static Encoding) -> Option<(String, u32)> {
    let mut columns = Columns::of(record)?;
    let (kind, _) = encoding.decode_without_bom_handling(columns.next()?.whole()?);
    let (name, _) = encoding.decode_without_bom_handling(columns.next()?.whole()?);
    if kind != "table" || name.starts_with("sqlite_") {
        return None;
    }
    let _owning_table = columns.next()?;
    let root = columns.next()?.whole()?;
    Some((name.into_owned(), number(root, 0, root.len())?))
}
