//! What the log last said of each path, against which a change made outside Verisim shows.

use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};
use verisim_gate::{FileEffect, Node};

use crate::database::{Database, Survives, blob, path_in};
use crate::error::Error;

/// What the log last said of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// No event has named the path.
    Nothing,
    /// What was there, if anything.
    Was(Option<Node>),
}

impl Database {
    /// Calls `compare` with each item and what is known of its path, in one transaction.
    pub fn with_known<'a, T>(
        &self,
        items: impl Iterator<Item = (&'a Path, T)>,
        mut compare: impl FnMut(&'a Path, T, Known),
    ) -> Result<(), Error> {
        let transaction = self.connection.unchecked_transaction()?;
        let mut query = transaction.prepare("SELECT node FROM known WHERE path = ?1")?;
        for (path, item) in items {
            let text: Option<String> =
                query.query_row([blob(path)], |row| row.get(0)).optional()?;
            let known = match text {
                Some(text) => Known::Was(serde_json::from_str(&text).unwrap_or(None)),
                None => Known::Nothing,
            };
            compare(path, item, known);
        }
        Ok(())
    }

    /// Notes what the log has just said.
    pub fn learn<'a>(&self, effects: impl Iterator<Item = FileEffect<'a>>) -> Result<(), Error> {
        self.write(Survives::Kill, |connection| {
            let mut insert = connection.prepare("INSERT OR REPLACE INTO known VALUES (?1, ?2)")?;
            for effect in effects {
                let node = serde_json::to_string(&effect.after).unwrap_or_default();
                insert.execute(params![blob(effect.path), node])?;
            }
            Ok(())
        })
    }

    /// Up to `count` paths below `root` at which something was, in order, from after `last`.
    pub fn known_below(&self, root: &Path, last: &Path, count: u32) -> Result<Vec<PathBuf>, Error> {
        let start = [blob(root), b"/"].concat();
        // The byte after `/`.
        let end = [blob(root), b"0"].concat();
        self.select(
            "SELECT path FROM known WHERE path > max(?1, ?2) AND path < ?3 AND node != 'null'
             ORDER BY path LIMIT ?4",
            params![start, blob(last), end, count],
            |row| path_in(row, 0),
        )
    }

    /// The directories of which every path has been noted once, so that an unknown one must be new.
    pub fn surveyed(&self) -> Result<Vec<PathBuf>, Error> {
        self.select("SELECT root FROM surveyed", [], |row| path_in(row, 0))
    }

    /// Adds `root` to the [surveyed](Database::surveyed) directories.
    pub fn mark_surveyed(&self, root: &Path) -> Result<(), Error> {
        self.execute(
            Survives::PowerLoss,
            "INSERT OR IGNORE INTO surveyed VALUES (?1)",
            [blob(root)],
        )
    }
}
