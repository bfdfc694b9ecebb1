//! The index of the changes whose files are stored.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use verisim_gate::Standing;

use crate::database::{Database, Survives, blob, path_in};
use crate::error::Error;
use crate::task::TaskId;

const COLUMNS: &str =
    "id, workspace, task_id, task_name, standing, undoes, deleted_files, bytes, expires";

/// A change that waits, or that has committed and can still be undone.
#[derive(Clone, Debug)]
pub struct StoredChange {
    /// Also the name of its directory.
    pub id: String,
    /// The workspace in which it was made.
    pub workspace: PathBuf,
    /// The task that made it.
    pub task_id: TaskId,
    /// That task's name, if it has one.
    pub task_name: Option<String>,
    /// Where it stands.
    pub standing: Standing,
    /// The change that it reverses, if it is an undo.
    pub undoes: Option<String>,
    /// What it takes from its task's budget of deletions.
    pub deleted_files: u64,
    /// The disk space that it takes.
    pub bytes: u64,
    /// When it may be pruned, in seconds since 1970.
    pub expires: i64,
}

/// What [`Database::mark_committed`] did.
#[derive(Clone, Copy, Debug)]
pub enum Booked {
    /// It noted the commit, which has this position among all changes.
    At(i64),
    /// A process that was killed had come this far.
    Already,
}

impl Database {
    /// Adds `change` as the newest, in place of any with its id.
    pub fn put_change(&self, change: &StoredChange) -> Result<(), Error> {
        let insert = format!(
            "INSERT OR REPLACE INTO changes ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let values = params![
            change.id,
            blob(&change.workspace),
            change.task_id,
            change.task_name,
            name_of(change.standing),
            change.undoes,
            change.deleted_files.cast_signed(),
            change.bytes.cast_signed(),
            change.expires,
        ];
        self.execute(Survives::Kill, &insert, values)
    }

    /// The change with this id, if it is stored.
    pub fn change(&self, id: &str) -> Result<Option<StoredChange>, Error> {
        Ok(find(&self.connection, id)?)
    }

    /// The changes of one workspace, newest first.
    pub fn changes_in(&self, workspace: &Path) -> Result<Vec<StoredChange>, Error> {
        let select =
            format!("SELECT {COLUMNS} FROM changes WHERE workspace = ?1 ORDER BY position DESC");
        self.select(&select, [blob(workspace)], read)
    }

    /// The writes that clients in one workspace are about to make, oldest first.
    pub fn permitted_in(&self, workspace: &Path) -> Result<Vec<StoredChange>, Error> {
        let select = format!(
            "SELECT {COLUMNS} FROM changes INDEXED BY permitted
             WHERE standing = 'permitted' AND workspace = ?1 ORDER BY position"
        );
        self.select(&select, [blob(workspace)], read)
    }

    /// The changes of every workspace.
    pub fn all_changes(&self) -> Result<Vec<StoredChange>, Error> {
        self.select(&format!("SELECT {COLUMNS} FROM changes"), [], read)
    }

    /// Notes for good that a change has committed, and now takes `bytes`. Doing so twice does no harm.
    pub fn mark_committed(&self, id: &str, bytes: u64) -> Result<Booked, Error> {
        self.write(Survives::PowerLoss, |connection| {
            let change = match find(connection, id)? {
                Some(change) if !change.standing.is_booked() => change,
                _ => return Ok(Booked::Already),
            };
            connection.execute(
                "INSERT INTO spent VALUES (?1, ?2) ON CONFLICT DO UPDATE SET deleted_files = deleted_files + ?2",
                params![change.task_id, change.deleted_files.cast_signed()],
            )?;
            mark_undone(connection, change.undoes)?;
            connection.query_one(
                "UPDATE changes SET standing = 'committed', bytes = ?2 WHERE id = ?1 RETURNING position",
                params![id, bytes.cast_signed()],
                |row| row.get(0).map(Booked::At),
            )
        })
    }

    /// Changes where a change stands.
    pub fn set_standing(&self, id: &str, standing: Standing) -> Result<(), Error> {
        self.write(Survives::PowerLoss, |connection| {
            set_standing(connection, id, standing)
        })
    }

    /// Takes a change out of the index.
    pub fn forget_change(&self, id: &str) -> Result<(), Error> {
        self.execute(Survives::Kill, "DELETE FROM changes WHERE id = ?1", [id])
    }
}

/// Undoing an undo brings back what that had undone, and so on down the chain.
fn mark_undone(connection: &Connection, mut next: Option<String>) -> rusqlite::Result<()> {
    let mut standing = Standing::Committed;
    while let Some(id) = next {
        let Some(earlier) = find(connection, &id)? else {
            break;
        };
        standing = standing.of_undone();
        set_standing(connection, &id, standing)?;
        next = earlier.undoes;
    }
    Ok(())
}

fn set_standing(connection: &Connection, id: &str, standing: Standing) -> rusqlite::Result<()> {
    connection.execute(
        "UPDATE changes SET standing = ?2 WHERE id = ?1",
        [id, name_of(standing)],
    )?;
    Ok(())
}

fn find(connection: &Connection, id: &str) -> rusqlite::Result<Option<StoredChange>> {
    let select = format!("SELECT {COLUMNS} FROM changes WHERE id = ?1");
    connection.query_one(&select, [id], read).optional()
}

fn read(row: &Row<'_>) -> rusqlite::Result<StoredChange> {
    Ok(StoredChange {
        id: row.get(0)?,
        workspace: path_in(row, 1)?,
        task_id: row.get(2)?,
        task_name: row.get(3)?,
        standing: standing_named(row.get_ref(4)?.as_str()?),
        undoes: row.get(5)?,
        deleted_files: row.get::<_, i64>(6)?.unsigned_abs(),
        bytes: row.get::<_, i64>(7)?.unsigned_abs(),
        expires: row.get(8)?,
    })
}

fn name_of(standing: Standing) -> &'static str {
    match standing {
        Standing::Waiting => "waiting",
        Standing::Refused => "refused",
        Standing::Committing => "committing",
        Standing::Committed => "committed",
        Standing::Undone => "undone",
        Standing::Permitted => "permitted",
    }
}

fn standing_named(name: &str) -> Standing {
    match name {
        "refused" => Standing::Refused,
        "committing" => Standing::Committing,
        "committed" => Standing::Committed,
        "undone" => Standing::Undone,
        "permitted" => Standing::Permitted,
        // Nothing but a person removes a change that waits.
        _ => Standing::Waiting,
    }
}
