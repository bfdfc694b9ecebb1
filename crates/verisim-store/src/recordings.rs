//! Which changes are recorded work, and what to tell an agent that resumes one.

use std::path::Path;

use rusqlite::{OptionalExtension, params};

use crate::database::{Database, Survives, blob};
use crate::error::Error;

/// A change that is a whole agent's work.
#[derive(Clone, Debug)]
pub struct StoredRecording {
    /// The change's id.
    pub id: String,
    /// What was wrong with it.
    pub feedback: String,
}

impl Database {
    /// Notes a recording, and forgets the task's earlier ones whose files are gone.
    pub fn put_recording(
        &self,
        workspace: &Path,
        task_name: Option<&str>,
        recording: &StoredRecording,
    ) -> Result<(), Error> {
        self.write(Survives::PowerLoss, |connection| {
            connection.execute(
                "DELETE FROM recordings WHERE workspace = ?1 AND task IS ?2 AND id NOT IN (SELECT id FROM changes)",
                params![blob(workspace), task_name],
            )?;
            connection.execute(
                "INSERT INTO recordings (workspace, task, id, feedback) VALUES (?1, ?2, ?3, ?4)",
                params![blob(workspace), task_name, recording.id, recording.feedback],
            )?;
            Ok(())
        })
    }

    /// Replaces a recording's feedback.
    pub fn set_feedback(&self, id: &str, feedback: &str) -> Result<(), Error> {
        self.execute(
            Survives::Kill,
            "UPDATE recordings SET feedback = ?2 WHERE id = ?1",
            [id, feedback],
        )
    }

    /// The recording `id`, or else the task's last; without a task, anybody's last.
    pub fn recording(
        &self,
        workspace: &Path,
        task_name: Option<&str>,
        id: Option<&str>,
    ) -> Result<Option<StoredRecording>, Error> {
        let found = self.connection.query_row(
            "SELECT id, feedback FROM recordings
             WHERE workspace = ?1 AND coalesce(id = ?3, ?2 IS NULL OR task IS ?2)
             ORDER BY position DESC LIMIT 1",
            params![blob(workspace), task_name, id],
            |row| {
                Ok(StoredRecording {
                    id: row.get(0)?,
                    feedback: row.get(1)?,
                })
            },
        );
        Ok(found.optional()?)
    }
}
