//! What the user has been told of their kept versions: the losses, and that some are about to expire.

use std::path::{Path, PathBuf};

use rusqlite::params;

use crate::changes::StoredChange;
use crate::database::{Database, Survives, blob, path_in};
use crate::error::Error;

/// A loss that has committed, and that nobody has reversed or dismissed.
#[derive(Clone, Debug)]
pub struct StoredLoss {
    /// The change's id.
    pub change: String,
    /// The name of its task.
    pub task_name: Option<String>,
    /// When it committed, in seconds since 1970.
    pub time: i64,
    /// What it displaced.
    pub path: PathBuf,
}

impl Database {
    /// Newest first.
    pub fn losses_in(&self, workspace: &Path) -> Result<Vec<StoredLoss>, Error> {
        self.select(
            "SELECT id, task_name, kept_since, path FROM losses CROSS JOIN changes ON id = change
             WHERE workspace = ?1 AND kept_since IS NOT NULL ORDER BY position DESC, path",
            [blob(workspace)],
            |row| {
                Ok(StoredLoss {
                    change: row.get(0)?,
                    task_name: row.get(1)?,
                    time: row.get(2)?,
                    path: path_in(row, 3)?,
                })
            },
        )
    }

    /// Stops listing the `settled` losses of `workspace`.
    pub fn settle_losses(
        &self,
        workspace: &Path,
        settled: impl Fn(&StoredLoss) -> bool,
    ) -> Result<(), Error> {
        let mut losses = self.losses_in(workspace)?;
        losses.retain(settled);
        if losses.is_empty() {
            return Ok(());
        }
        self.write(Survives::Kill, |connection| {
            let mut delete =
                connection.prepare("DELETE FROM losses WHERE change = ?1 AND path = ?2")?;
            for loss in &losses {
                delete.execute(params![loss.change, blob(&loss.path)])?;
            }
            Ok(())
        })
    }

    /// The changes of `workspace` that have had versions of the user's since `time` or longer, oldest first.
    pub fn kept_since(&self, workspace: &Path, time: i64) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY keeping WHERE workspace = ?1 AND kept_since <= ?2 ORDER BY kept_since",
            params![blob(workspace), time],
        )
    }

    /// Notes that the user was shown at `time` that the versions of these changes will go, unless they had been before.
    /// Returns when they first were, for each.
    pub fn give_notice(&self, ids: &[&str], time: i64) -> Result<Vec<i64>, Error> {
        self.write(Survives::Kill, |connection| {
            let mut update =
                connection.prepare("UPDATE changes SET noticed = coalesce(noticed, ?2) WHERE id = ?1 RETURNING noticed")?;
            ids.iter().map(|id| update.query_row(params![id, time], |row| row.get(0))).collect()
        })
    }

    /// Withdraws the notices for versions that are younger than `time`, as when the policy keeps them longer now.
    pub fn withdraw_notices(&self, workspace: &Path, time: i64) -> Result<(), Error> {
        self.execute(
            Survives::Kill,
            "UPDATE changes INDEXED BY noticed SET noticed = NULL
             WHERE noticed IS NOT NULL AND workspace = ?1 AND kept_since > ?2",
            params![blob(workspace), time],
        )
    }

    /// Up to `count` changes of `workspace` whose versions date from `kept` or before, with notice given by `noticed`.
    pub fn past_their_notice(
        &self,
        workspace: &Path,
        kept: i64,
        noticed: i64,
        count: u32,
    ) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY noticed WHERE noticed IS NOT NULL AND workspace = ?1 AND kept_since <= ?2 AND noticed <= ?3 LIMIT ?4",
            params![blob(workspace), kept, noticed, count],
        )
    }
}
