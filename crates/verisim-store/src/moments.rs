//! The moments that a person has named, to rewind to.

use std::path::Path;

use rusqlite::{OptionalExtension, params};

use crate::changes::Position;
use crate::database::{Database, Survives, blob};
use crate::error::Error;

impl Database {
    /// Gives the present moment this name, which leaves any earlier one.
    pub fn name_moment(&self, workspace: &Path, name: &str) -> Result<(), Error> {
        self.execute(
            Survives::PowerLoss,
            "INSERT OR REPLACE INTO moments
             VALUES (?1, ?2, 1 + coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'changes'), 0))",
            params![blob(workspace), name],
        )
    }

    /// The first position after the moment of this name.
    pub fn moment(&self, workspace: &Path, name: &str) -> Result<Option<Position>, Error> {
        let select = "SELECT position FROM moments WHERE workspace = ?1 AND name = ?2";
        let found = self
            .connection
            .query_row(select, params![blob(workspace), name], |row| row.get(0));
        Ok(found.optional()?)
    }

    /// The names, newest first.
    pub fn moments_in(&self, workspace: &Path) -> Result<Vec<String>, Error> {
        let select = "SELECT name FROM moments WHERE workspace = ?1 ORDER BY position DESC, name";
        self.select(select, [blob(workspace)], |row| row.get(0))
    }

    /// Forgets them all, when positions have been given out anew.
    pub fn forget_moments(&self, workspace: &Path) -> Result<(), Error> {
        self.execute(
            Survives::Kill,
            "DELETE FROM moments WHERE workspace = ?1",
            [blob(workspace)],
        )
    }

    /// Whether every change that has committed in `workspace` from `position` on is still in the index.
    pub fn is_complete_from(&self, workspace: &Path, position: Position) -> Result<bool, Error> {
        let mut query = self
            .connection
            .prepare("SELECT 1 FROM forgotten WHERE workspace = ?1 AND position >= ?2")?;
        Ok(!query.exists(params![blob(workspace), position])?)
    }
}
