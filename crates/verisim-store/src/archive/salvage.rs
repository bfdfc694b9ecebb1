//! Copies what can still be read of a damaged archive into a new one.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::Archive;
use crate::error::Error;

const TABLES: [(&str, &str); 2] = [("manifests", "?, ?, ?"), ("contents", "?, ?, ?, ?, ?, ?")];

impl Archive {
    /// Whether every page is in order. Contents have hashes of their own.
    pub(crate) fn is_sound(path: &Path) -> Result<bool, Error> {
        let check = |archive: Self| {
            let answer = archive
                .connection
                .query_row("PRAGMA integrity_check(1)", [], |row| {
                    row.get::<_, String>(0)
                });
            answer.map_err(Error::Archive)
        };
        match Self::open(path).and_then(check) {
            Ok(answer) => Ok(answer == "ok"),
            Err(error) if error.is_damage() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Takes in the manifests and contents of `damaged`. Which change uses what is for the caller to add.
    pub(crate) fn salvage(&self, damaged: &Path) -> rusqlite::Result<()> {
        let Ok(source) = Connection::open_with_flags(damaged, OpenFlags::SQLITE_OPEN_READ_ONLY)
        else {
            return Ok(());
        };
        // This lets SQLite read a file that is shorter than its header says.
        let _ = source.pragma_update(None, "writable_schema", "ON");
        for (table, places) in TABLES {
            let mut insert = self
                .connection
                .prepare(&format!("INSERT OR IGNORE INTO {table} VALUES ({places})"))?;
            for id in readable_row_ids(&source, table) {
                let row = source.query_row(
                    &format!("SELECT * FROM {table} WHERE rowid = ?1"),
                    [id],
                    |row| {
                        let columns = 0..row.as_ref().column_count();
                        columns
                            .map(|column| row.get(column))
                            .collect::<rusqlite::Result<Vec<Value>>>()
                    },
                );
                if let Ok(values) = row {
                    insert.execute(params_from_iter(values))?;
                }
            }
        }
        Ok(())
    }
}

/// From both ends, as far as the damage.
fn readable_row_ids(source: &Connection, table: &str) -> BTreeSet<i64> {
    let mut ids = BTreeSet::new();
    for order in ["ASC", "DESC"] {
        let Ok(mut query) = source.prepare(&format!(
            "SELECT rowid FROM {table} NOT INDEXED ORDER BY rowid {order}"
        )) else {
            continue;
        };
        if let Ok(rows) = query.query_map([], |row| row.get::<_, i64>(0)) {
            ids.extend(rows.map_while(Result::ok));
        }
    }
    ids
}
