//! Counts the rows of each table by walking its B-tree.

use std::collections::{BTreeMap, HashSet};

use super::{Database, HEADER_BYTES, number};

const SCHEMA_PAGE: u32 = 1;
const INDEX_INTERIOR: u8 = 2;
const TABLE_INTERIOR: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;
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

/// The number of rows, by name.
pub(crate) type Tables = BTreeMap<String, u64>;

impl Database {
    /// Every table but SQLite's own. `None` if the file is damaged.
    pub(crate) fn tables(&self) -> Option<Tables> {
        let mut visited = HashSet::from([SCHEMA_PAGE]);
        let count = |(name, root)| {
            let mut rows = 0;
            self.for_each_row(root, &mut visited, |_| rows += 1)
                .map(|()| (name, rows))
        };
        self.roots()?.into_iter().map(count).collect()
    }

    pub(super) fn for_each_record(&self, table: &str, visit: impl FnMut(&[u8])) {
        let root = self
            .roots()
            .and_then(|roots| roots.into_iter().find(|(name, _)| name == table));
        root.and_then(|(_, root)| self.for_each_row(root, &mut HashSet::new(), visit));
    }

    /// Each table's first page, which a renaming keeps.
    pub(crate) fn roots(&self) -> Option<Vec<(String, u32)>> {
        let mut roots = Vec::new();
        self.for_each_row(SCHEMA_PAGE, &mut HashSet::new(), |record| {
            roots.extend(table_in(record))
        })?;
        let virtuals: HashSet<String> = roots
            .extract_if(.., |(_, root)| *root == 0)
            .map(|(name, _)| name)
            .collect();
        roots.retain(|(name, _)| {
            !INDEX_ENDINGS.iter().any(|ending| {
                name.strip_suffix(ending)
                    .is_some_and(|owner| virtuals.contains(owner))
            })
        });
        Some(roots)
    }

    /// Gives `visit` the page from each row's record on. No page is in two places, which bounds the work.
    fn for_each_row(
        &self,
        root: u32,
        visited: &mut HashSet<u32>,
        mut visit: impl FnMut(&[u8]),
    ) -> Option<()> {
        let mut pending = vec![root];
        while let Some(at) = pending.pop() {
            let page = visited.insert(at).then(|| self.page(at))??;
            let header = &page[if at == SCHEMA_PAGE { HEADER_BYTES } else { 0 }..];
            let (is_interior, pointers) = match header[0] {
                INDEX_INTERIOR | TABLE_INTERIOR => (true, 12),
                INDEX_LEAF | TABLE_LEAF => (false, 8),
                _ => return None,
            };
            pending.extend(number(header, 8, 4).filter(|_| is_interior));
            for index in 0..number(header, 3, 2)? as usize {
                let cell = page.get(number(header, pointers + 2 * index, 2)? as usize..)?;
                pending.extend(number(cell, 0, 4).filter(|_| is_interior));
                // A table without row ids is an index, which has rows in its interior too.
                if header[0] != TABLE_INTERIOR {
                    visit(record_in(cell, header[0]).unwrap_or_default());
                }
            }
        }
        Some(())
    }
}

/// Skips what a kind of page puts first: a child page, the record's length, a row id.
fn record_in(cell: &[u8], kind: u8) -> Option<&[u8]> {
    let mut rest = cell.get(if kind == INDEX_INTERIOR { 4 } else { 0 }..)?;
    varint(&mut rest)?;
    if kind == TABLE_LEAF {
        varint(&mut rest)?;
    }
    Some(rest)
}

/// The name and the root page, which is 0 for a virtual one, if this row of the schema describes a table.
fn table_in(record: &[u8]) -> Option<(String, u32)> {
    let mut types = record;
    let mut values = record.get(varint(&mut types)?..)?;
    let mut text = || {
        let bytes = values.split_off(..varint(&mut types)?.checked_sub(12)? / 2)?;
        // This makes ASCII of UTF-16.
        Some(Vec::from_iter(
            bytes.iter().copied().filter(|byte| *byte != 0),
        ))
    };
    let (kind, name, _table) = (text()?, text()?, text()?);
    let root = match varint(&mut types)? {
        bytes @ 1..=4 => number(values, 0, bytes)?,
        _ => 0,
    };
    (kind == b"table" && !name.starts_with(b"sqlite_"))
        .then(|| (String::from_utf8_lossy(&name).into(), root))
}

/// No number that is needed here has the ninth byte.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(8).position(|byte| *byte < 0x80)? + 1;
    Some(
        bytes
            .split_off(..length)?
            .iter()
            .fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)),
    )
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::Database;
    use crate::Outlook;

    const SCHEMA: &str =
        "create table a(id integer primary key autoincrement, text); create index i on a(text);
        create table b(key primary key) without rowid; create view v as select 1;
        with recursive n(x) as (select 1 union all select x + 1 from n where x < 700)
        insert into a(text) select hex(zeroblob(x)) from n; insert into b select id from a where id > 100;";

    fn create(path: &Path, pragmas: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(path).unwrap();
        connection
            .execute_batch(&format!("{pragmas}; {SCHEMA}"))
            .unwrap();
        connection
    }

    fn tables(path: &Path) -> Option<Vec<(String, u64)>> {
        Database::open_with_log(Outlook::REAL, path)?
            .tables()
            .map(Vec::from_iter)
    }

    #[test]
    fn rows_are_counted_as_sqlite_counts_them() {
        for pragma in [
            "page_size = 512",
            "page_size = 65536",
            "encoding = 'UTF-16be'",
            "journal_mode = wal",
        ] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("a.db");
            let _open = create(&path, &format!("pragma {pragma}"));
            assert_eq!(
                tables(&path).unwrap(),
                [("a".into(), 700), ("b".into(), 600)],
                "{pragma}"
            );
        }
    }

    #[test]
    fn damage_to_any_byte_of_the_schema_is_survived() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.db");
        drop(create(&path, "pragma page_size = 512"));
        let (sound, mut refused) = (fs::read(&path).unwrap(), 0);
        let file = fs::File::options().write(true).open(&path).unwrap();
        let put = |at: usize, byte| {
            std::os::unix::fs::FileExt::write_all_at(&file, &[byte], at as u64).unwrap()
        };
        for (at, original) in sound.into_iter().enumerate().take(1024) {
            for byte in [1, 0xff] {
                put(at, byte);
                refused += usize::from(tables(&path).is_none());
            }
            put(at, original);
        }
        assert!(refused > 0 && tables(&path).is_some());
    }
}
