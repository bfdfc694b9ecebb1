//! The index of the changes whose files are stored. It can be rebuilt from those files and the log.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use verisim_gate::Standing;

use crate::change_files::Sizes;
use crate::database::{Database, Survives, blob, path_in};
use crate::error::Error;
use crate::files::identity_of;
use crate::task::TaskId;

const COLUMNS: &str = "id, workspace, task_id, task_name, standing, undoes, deleted_files, expires, storage, \
                       bytes, kept_bytes, kept_since";

/// A change that waits, or that has committed and can still be undone or has versions of the user's.
#[derive(Clone, Debug)]
pub struct StoredChange {
    /// Also the name of its directory.
    pub id: String,
    /// The workspace to which it belongs.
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
    /// When its undo data may be pruned, in seconds since 1970.
    pub expires: i64,
    /// What it has on disk.
    pub holding: Holding,
}

/// What a change has on disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holding {
    /// In which form.
    pub storage: Storage,
    /// How much.
    pub sizes: Sizes,
    /// Since when it has had versions of the user's, if it has any, in seconds since 1970.
    pub kept_since: Option<i64>,
}

/// The form of a change's files. It says what is left to do with them; readers look everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// It has not committed.
    #[default]
    Staged,
    /// Stored by a release that did not mark the user's versions. Nothing of it may go until they are marked.
    Unsorted,
    /// In its directory, until the next batch is packed.
    Loose,
    /// In its directory, and too much to pack. It is the first to be pruned.
    Bulky,
    /// In the archive.
    Packed,
    /// Only its manifest and the user's versions are left.
    Pruned,
    /// The same, and it goes with the last of those.
    Expired,
}

/// A change's place in the order of all.
pub type Position = i64;

impl Database {
    /// Adds `change` as the newest, in place of any with its id.
    pub fn put_change(&self, change: &StoredChange) -> Result<(), Error> {
        let insert = format!(
            "INSERT INTO changes ({COLUMNS}, directory) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let Holding {
            storage,
            sizes,
            kept_since,
        } = change.holding;
        let values = params![
            change.id,
            blob(&change.workspace),
            change.task_id.as_str(),
            change.task_name,
            name_of(change.standing),
            change.undoes,
            change.deleted_files.cast_signed(),
            change.expires,
            storage.name(),
            sizes.undo_bytes.cast_signed(),
            sizes.kept_bytes.cast_signed(),
            kept_since,
            identity_of(&change.workspace),
        ];
        self.write(Survives::Kill, |connection| {
            // A replacement would not run the trigger that keeps the totals.
            if connection
                .prepare("SELECT 1 FROM changes WHERE id = ?1")?
                .exists([&change.id])?
            {
                connection.execute("DELETE FROM changes WHERE id = ?1", [&change.id])?;
            }
            connection.execute(&insert, values)?;
            Ok(())
        })
    }

    /// The change with this id, if it is stored.
    pub fn change(&self, id: &str) -> Result<Option<StoredChange>, Error> {
        Ok(find(&self.connection, id)?)
    }

    /// Its place among the others.
    pub fn position_of(&self, id: &str) -> Result<Option<Position>, Error> {
        let select = "SELECT position FROM changes WHERE id = ?1";
        Ok(self
            .connection
            .query_row(select, [id], |row| row.get(0))
            .optional()?)
    }

    /// The newest change of one workspace before `position`.
    pub fn change_before(
        &self,
        workspace: &Path,
        position: Position,
    ) -> Result<Option<(Position, StoredChange)>, Error> {
        let select = format!(
            "SELECT {COLUMNS}, position FROM changes WHERE workspace = ?1 AND position < ?2
             ORDER BY position DESC LIMIT 1"
        );
        let read = |row: &Row<'_>| Ok((row.get("position")?, read(row)?));
        Ok(self
            .select(&select, params![blob(workspace), position], read)?
            .pop())
    }

    /// Up to `count` changes of one workspace from `position` on, oldest first.
    pub fn changes_from(
        &self,
        workspace: &Path,
        position: Position,
        count: u32,
    ) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "WHERE workspace = ?1 AND position >= ?2 ORDER BY position LIMIT ?3",
            params![blob(workspace), position, count],
        )
    }

    /// The changes of one task, oldest first.
    pub fn changes_of_task(
        &self,
        workspace: &Path,
        task: &TaskId,
    ) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "WHERE workspace = ?1 AND task_id = ?2 ORDER BY position",
            params![blob(workspace), task.as_str()],
        )
    }

    /// The changes of one workspace that wait for a person, newest first.
    pub fn waiting_in(&self, workspace: &Path) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY by_storage WHERE storage = 'staged' AND workspace = ?1
             AND standing = 'waiting' ORDER BY position DESC",
            [blob(workspace)],
        )
    }

    /// Every workspace that has stored changes.
    pub fn workspaces(&self) -> Result<Vec<PathBuf>, Error> {
        self.select(
            "SELECT DISTINCT workspace FROM totals WHERE changes > 0",
            [],
            |row| path_in(row, 0),
        )
    }

    /// The writes that clients in one workspace are about to make, oldest first.
    pub fn permitted_in(&self, workspace: &Path) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY permitted WHERE standing = 'permitted' AND storage = 'staged' AND workspace = ?1
             ORDER BY position",
            [blob(workspace)],
        )
    }

    /// The changes of every workspace that have not committed, newest first.
    pub fn uncommitted(&self) -> Result<Vec<StoredChange>, Error> {
        self.changes_where(
            "INDEXED BY by_storage WHERE storage = 'staged' ORDER BY position DESC",
            [],
        )
    }

    /// The changes of every workspace, oldest first.
    pub fn all_changes(&self) -> Result<Vec<StoredChange>, Error> {
        self.changes_where("ORDER BY position", [])
    }

    /// Notes for good that a change has committed, with these `losses`. Doing so twice does no harm.
    pub fn mark_committed(
        &self,
        id: &str,
        holding: Holding,
        losses: &[&Path],
    ) -> Result<(), Error> {
        self.write(Survives::PowerLoss, |connection| {
            let change = match find(connection, id)? {
                Some(change) if !change.standing.is_booked() => change,
                _ => return Ok(()),
            };
            connection.execute(
                "INSERT INTO spent VALUES (?1, ?2) ON CONFLICT DO UPDATE SET deleted_files = deleted_files + ?2",
                params![change.task_id.as_str(), change.deleted_files.cast_signed()],
            )?;
            mark_undone(connection, change.undoes)?;
            set_holding(connection, id, holding, Some(Standing::Committed))?;
            for path in losses {
                let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO losses VALUES (?1, ?2)")?;
                insert.execute(params![id, blob(path)])?;
            }
            Ok(())
        })
    }

    /// Changes where a change stands.
    pub fn set_standing(&self, id: &str, standing: Standing) -> Result<(), Error> {
        self.write(Survives::PowerLoss, |connection| {
            set_standing(connection, id, standing)
        })
    }

    /// Notes what each of these changes has on disk now.
    pub fn set_holdings(&self, holdings: &[(String, Holding)]) -> Result<(), Error> {
        self.write(Survives::Kill, |connection| {
            for (id, holding) in holdings {
                set_holding(connection, id, *holding, None)?;
            }
            Ok(())
        })
    }

    /// Takes changes out of the index.
    pub fn forget_changes(&self, ids: &[&str]) -> Result<(), Error> {
        self.write(Survives::Kill, |connection| {
            let mut note = connection.prepare(
                "INSERT INTO forgotten SELECT workspace, position FROM changes
                 WHERE id = ?1 AND standing IN ('committed', 'undone')
                 ON CONFLICT DO UPDATE SET position = max(position, excluded.position)",
            )?;
            let mut delete = connection.prepare("DELETE FROM changes WHERE id = ?1")?;
            let mut delete_losses = connection.prepare("DELETE FROM losses WHERE change = ?1")?;
            for id in ids {
                note.execute([id])?;
                delete.execute([id])?;
                delete_losses.execute([id])?;
            }
            Ok(())
        })
    }

    pub(crate) fn changes_where(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<StoredChange>, Error> {
        self.select(
            &format!("SELECT {COLUMNS} FROM changes {condition}"),
            values,
            read,
        )
    }
}

impl Storage {
    /// Whether the change's undo data has gone.
    pub fn is_pruned(self) -> bool {
        matches!(self, Self::Pruned | Self::Expired)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Staged => "staged",
            Self::Unsorted => "unsorted",
            Self::Loose => "loose",
            Self::Bulky => "bulky",
            Self::Packed => "packed",
            Self::Pruned => "pruned",
            Self::Expired => "expired",
        }
    }

    fn named(name: &str) -> Self {
        let all = [
            Self::Staged,
            Self::Loose,
            Self::Bulky,
            Self::Packed,
            Self::Pruned,
            Self::Expired,
        ];
        all.into_iter()
            .find(|storage| storage.name() == name)
            .unwrap_or(Self::Unsorted)
    }
}

fn set_holding(
    connection: &Connection,
    id: &str,
    holding: Holding,
    standing: Option<Standing>,
) -> rusqlite::Result<()> {
    let mut update = connection.prepare_cached(
        "UPDATE changes SET storage = ?2, bytes = ?3, kept_bytes = ?4, kept_since = ?5,
         standing = coalesce(?6, standing), noticed = iif(?5 IS NULL, NULL, noticed) WHERE id = ?1",
    )?;
    update.execute(params![
        id,
        holding.storage.name(),
        holding.sizes.undo_bytes.cast_signed(),
        holding.sizes.kept_bytes.cast_signed(),
        holding.kept_since,
        standing.map(name_of),
    ])?;
    Ok(())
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
    connection
        .prepare_cached(&select)?
        .query_row([id], read)
        .optional()
}

fn read(row: &Row<'_>) -> rusqlite::Result<StoredChange> {
    let count = |column: usize| row.get(column).map(i64::unsigned_abs);
    Ok(StoredChange {
        id: row.get(0)?,
        workspace: path_in(row, 1)?,
        task_id: row.get(2)?,
        task_name: row.get(3)?,
        standing: standing_named(row.get_ref(4)?.as_str()?),
        undoes: row.get(5)?,
        deleted_files: count(6)?,
        expires: row.get(7)?,
        holding: Holding {
            storage: Storage::named(row.get_ref(8)?.as_str()?),
            sizes: Sizes {
                undo_bytes: count(9)?,
                kept_bytes: count(10)?,
            },
            kept_since: row.get(11)?,
        },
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
