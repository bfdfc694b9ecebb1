//! Which changes are recorded work, and what to tell an agent that resumes one.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{OptionalExtension, params};

use super::Database;
use crate::Error;
use crate::error::Lift;

impl Database {
    /// Also forgets the task's earlier recordings whose files are gone.
    pub(crate) fn note_recording(
        &self,
        workspace: &Path,
        task: Option<&str>,
        id: &str,
        feedback: &str,
    ) -> Result<(), Error> {
        let workspace = workspace.as_os_str().as_bytes();
        self.write(true, |connection| {
            let forget = "DELETE FROM recordings WHERE workspace = ?1 AND task IS ?2 AND id NOT IN (SELECT id FROM changes)";
            connection.execute(forget, params![workspace, task])?;
            let insert = "INSERT INTO recordings (workspace, task, id, feedback) VALUES (?1, ?2, ?3, ?4)";
            connection.execute(insert, params![workspace, task, id, feedback]).map(drop)
        })
    }

    pub(crate) fn set_feedback(&self, id: &str, feedback: &str) -> Result<(), Error> {
        let update = "UPDATE recordings SET feedback = ?2 WHERE id = ?1";
        self.write(false, |connection| {
            connection.execute(update, [id, feedback]).map(drop)
        })
    }

    /// The id and feedback of the recording `id`, or else of the task's last; without a task, of anybody's.
    pub(crate) fn recording(
        &self,
        workspace: &Path,
        task: Option<&str>,
        id: Option<&str>,
    ) -> Result<Option<(String, String)>, Error> {
        let select = "SELECT id, feedback FROM recordings
                      WHERE workspace = ?1 AND coalesce(id = ?3, ?2 IS NULL OR task IS ?2)
                      ORDER BY position DESC LIMIT 1";
        let values = params![workspace.as_os_str().as_bytes(), task, id];
        self.0
            .query_one(select, values, |row| Ok((row.get(0)?, row.get(1)?)))
            .optional()
            .lift()
    }
}
