//! What the log last said of each path, against which a change made outside Verisim shows.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};
use verisim_gate::{FileEffect, Node};

use super::Database;
use crate::Error;
use crate::error::Lift;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Known {
    /// No event has named the path.
    Nothing,
    /// What was there, if anything.
    Was(Option<Node>),
}

impl Database {
    /// Calls `compare` with each item and what is known of its path, in one transaction.
    pub(crate) fn with_known<'a, T>(
        &self,
        items: impl Iterator<Item = (&'a Path, T)>,
        mut compare: impl FnMut(&'a Path, T, Known),
    ) -> Result<(), Error> {
        let reading = self.0.unchecked_transaction().lift()?;
        let mut query = reading
            .prepare("SELECT node FROM known WHERE path = ?1")
            .lift()?;
        for (path, item) in items {
            let row = query.query_one([path.as_os_str().as_bytes()], |row| row.get::<_, String>(0));
            let node = row
                .optional()
                .lift()?
                .map(|text| serde_json::from_str(&text).unwrap_or(None));
            compare(path, item, node.map_or(Known::Nothing, Known::Was));
        }
        Ok(())
    }

    pub(crate) fn learn<'a>(
        &self,
        effects: impl Iterator<Item = FileEffect<'a>>,
    ) -> Result<(), Error> {
        self.write(false, |connection| {
            let mut insert = connection.prepare("INSERT OR REPLACE INTO known VALUES (?1, ?2)")?;
            for effect in effects {
                let node = serde_json::to_string(&effect.after).unwrap_or_default();
                insert.execute(params![effect.path.as_os_str().as_bytes(), node])?;
            }
            Ok(())
        })
    }

    /// Up to `count` paths below `root` at which something was, in order, from after `last`.
    pub(crate) fn known_below(
        &self,
        root: &Path,
        last: &Path,
        count: u32,
    ) -> Result<Vec<PathBuf>, Error> {
        let bound = |end: u8| [root.as_os_str().as_bytes(), &[end]].concat();
        let select =
            "SELECT path FROM known WHERE path > max(?1, ?2) AND path < ?3 AND node != 'null'
                      ORDER BY path LIMIT ?4";
        let values = params![
            bound(b'/'),
            last.as_os_str().as_bytes(),
            bound(b'/' + 1),
            count
        ];
        let path = |row: &rusqlite::Row<'_>| Ok(PathBuf::from(OsString::from_vec(row.get(0)?)));
        self.0
            .prepare(select)
            .and_then(|mut query| query.query_map(values, path)?.collect())
            .lift()
    }

    /// The directories of which every path has been noted once, so that an unknown one must be new.
    pub(crate) fn surveyed(&self) -> Result<Vec<PathBuf>, Error> {
        let path = |row: &rusqlite::Row<'_>| Ok(PathBuf::from(OsString::from_vec(row.get(0)?)));
        self.0
            .prepare("SELECT root FROM surveyed")
            .and_then(|mut query| query.query_map([], path)?.collect())
            .lift()
    }

    pub(crate) fn mark_surveyed(&self, root: &Path) -> Result<(), Error> {
        let insert = "INSERT OR IGNORE INTO surveyed VALUES (?1)";
        self.write(true, |connection| {
            connection
                .execute(insert, [root.as_os_str().as_bytes()])
                .map(drop)
        })
    }
}
