//! What the stored changes take, and which are due. No answer here costs more than the rows that it returns.

use std::path::Path;

use rusqlite::params;

use crate::changes::{Storage, StoredChange};
use crate::database::{Database, blob};
use crate::error::Error;

/// What one workspace's changes take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The undo data of committed changes.
    pub undo_bytes: u64,
    /// The user's versions.
    pub kept_bytes: u64,
    /// How many changes wait to be packed.
    pub loose_changes: u64,
    /// What those take.
    pub loose_bytes: u64,
}

impl Database {
    /// What the changes of `workspace` take.
    pub fn usage(&self, workspace: &Path) -> Result<Usage, Error> {
        let mut usage = Usage::default();
        let mut query = self.connection.prepare_cached(
            "SELECT storage, changes, bytes, kept_bytes FROM totals WHERE workspace = ?1",
        )?;
        let mut rows = query.query([blob(workspace)])?;
        while let Some(row) = rows.next()? {
            let storage: String = row.get(0)?;
            let [changes, bytes, kept_bytes] =
                [row.get(1)?, row.get(2)?, row.get(3)?].map(i64::unsigned_abs);
            usage.kept_bytes += kept_bytes;
            let is = |one: Storage| storage == one.name();
            if is(Storage::Loose) || is(Storage::Bulky) || is(Storage::Packed) {
                usage.undo_bytes += bytes;
            }
            if is(Storage::Loose) {
                usage.loose_changes = changes;
                usage.loose_bytes = bytes + kept_bytes;
            }
        }
        Ok(usage)
    }

    /// How many changes, of all workspaces, should have their manifest in the archive.
    pub fn packed_count(&self) -> Result<u64, Error> {
        let select = "SELECT coalesce(sum(changes), 0) FROM totals WHERE storage IN ('packed', 'pruned', 'expired')";
        Ok(self
            .connection
            .query_row(select, [], |row| row.get(0))
            .map(i64::unsigned_abs)?)
    }

    /// The oldest `count` changes of `workspace` that are stored in this form.
    pub fn stored_as(
        &self,
        workspace: &Path,
        storage: Storage,
        count: u32,
    ) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY by_storage WHERE storage = ?1 AND workspace = ?2 ORDER BY position LIMIT ?3",
            params![storage.name(), blob(workspace), count],
        )
    }

    /// Up to `count` committed changes, of any workspace, whose undo data is past its age at `time`.
    pub fn past_their_age(&self, time: i64, count: u32) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY by_age WHERE storage IN ('loose', 'bulky', 'packed', 'pruned') AND expires <= ?1 LIMIT ?2",
            params![time, count],
        )
    }
}
