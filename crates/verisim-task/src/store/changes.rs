//! The index of the changes whose files are kept.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use verisim_gate::Standing;

use super::Database;
use crate::Error;
use crate::error::Lift;

const COLUMNS: &str = "id, life, standing, undoes, deleted_files, bytes, expires";
const STANDINGS: [(Standing, &str); 6] = [
    (Standing::Waiting, "waiting"),
    (Standing::Refused, "refused"),
    (Standing::Committing, "committing"),
    (Standing::Committed, "committed"),
    (Standing::Undone, "undone"),
    (Standing::Permitted, "permitted"),
];

#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub(crate) id: String,
    /// The task that made it.
    pub(crate) life: String,
    pub(crate) standing: Standing,
    pub(crate) undoes: Option<String>,
    pub(crate) deleted_files: i64,
    pub(crate) bytes: i64,
    /// Seconds since 1970.
    pub(crate) expires: i64,
}

impl Database {
    pub(crate) fn keep(&self, workspace: &Path, kept: &Kept) -> Result<(), Error> {
        let Kept {
            id,
            life,
            standing,
            undoes,
            deleted_files,
            bytes,
            expires,
        } = kept;
        let insert = format!(
            "INSERT OR REPLACE INTO changes (workspace, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let values = params![
            workspace.as_os_str().as_bytes(),
            id,
            life,
            name(*standing),
            undoes,
            deleted_files,
            bytes,
            expires
        ];
        self.write(false, |connection| {
            connection.execute(&insert, values).map(drop)
        })
    }

    pub(crate) fn kept(&self, id: &str) -> Result<Option<Kept>, Error> {
        find(&self.0, id).lift()
    }

    pub(crate) fn workspace_of(&self, id: &str) -> Result<Option<PathBuf>, Error> {
        let found = self
            .0
            .query_one("SELECT workspace FROM changes WHERE id = ?1", [id], |row| {
                row.get(0)
            });
        Ok(found
            .optional()
            .lift()?
            .map(|bytes| OsString::from_vec(bytes).into()))
    }

    /// Newest first.
    pub(crate) fn kept_in(&self, workspace: &Path) -> Result<Vec<Kept>, Error> {
        let select =
            format!("SELECT {COLUMNS} FROM changes WHERE workspace = ?1 ORDER BY position DESC");
        self.0
            .prepare(&select)
            .and_then(|mut query| {
                query
                    .query_map([workspace.as_os_str().as_bytes()], read)?
                    .collect()
            })
            .lift()
    }

    /// Oldest first.
    pub(crate) fn permitted_in(&self, workspace: &Path) -> Result<Vec<Kept>, Error> {
        let select = format!(
            "SELECT {COLUMNS} FROM changes INDEXED BY permitted WHERE standing = 'permitted' AND workspace = ?1 ORDER BY position"
        );
        self.0
            .prepare(&select)
            .and_then(|mut query| {
                query
                    .query_map([workspace.as_os_str().as_bytes()], read)?
                    .collect()
            })
            .lift()
    }

    pub(crate) fn all_kept(&self) -> Result<Vec<Kept>, Error> {
        self.0
            .prepare(&format!("SELECT {COLUMNS} FROM changes"))
            .and_then(|mut query| query.query_map([], read)?.collect())
            .lift()
    }

    /// Notes for good that a change has committed, and returns its position. Doing so twice does no harm.
    pub(crate) fn mark_committed(&self, id: &str, bytes: i64) -> Result<i64, Error> {
        self.write(true, |connection| {
            let is_new = |kept: &Kept| !kept.standing.is_booked();
            let Some(kept) = find(connection, id)?.filter(is_new) else { return Ok(0) };
            connection.execute(
                "INSERT INTO spent VALUES (?1, ?2) ON CONFLICT DO UPDATE SET deleted_files = deleted_files + ?2",
                params![kept.life, kept.deleted_files],
            )?;
            let (mut next, mut standing) = (kept.undoes, Standing::Committed);
            while let Some(earlier) = next.map(|id| find(connection, &id)).transpose()?.flatten() {
                (next, standing) = (earlier.undoes, standing.of_undone());
                set_standing(connection, &earlier.id, standing)?;
            }
            let update = "UPDATE changes SET standing = 'committed', bytes = ?2 WHERE id = ?1 RETURNING position";
            connection.query_one(update, params![id, bytes], |row| row.get(0))
        })
    }

    pub(crate) fn set_standing(&self, id: &str, standing: Standing) -> Result<(), Error> {
        self.write(true, |connection| set_standing(connection, id, standing))
    }

    pub(crate) fn forget_change(&self, id: &str) -> Result<(), Error> {
        self.write(false, |connection| {
            connection
                .execute("DELETE FROM changes WHERE id = ?1", [id])
                .map(drop)
        })
    }
}

fn name(standing: Standing) -> &'static str {
    STANDINGS
        .iter()
        .find(|(known, _)| *known == standing)
        .map_or("", |(_, name)| name)
}

fn set_standing(connection: &Connection, id: &str, standing: Standing) -> rusqlite::Result<()> {
    connection
        .execute(
            "UPDATE changes SET standing = ?2 WHERE id = ?1",
            [id, name(standing)],
        )
        .map(drop)
}

fn find(connection: &Connection, id: &str) -> rusqlite::Result<Option<Kept>> {
    connection
        .query_one(
            &format!("SELECT {COLUMNS} FROM changes WHERE id = ?1"),
            [id],
            read,
        )
        .optional()
}

fn read(row: &Row<'_>) -> rusqlite::Result<Kept> {
    let name: String = row.get(2)?;
    let standing = STANDINGS
        .iter()
        .find(|(_, known)| *known == name)
        .map_or(Standing::Waiting, |(standing, _)| *standing);
    Ok(Kept {
        id: row.get(0)?,
        life: row.get(1)?,
        standing,
        undoes: row.get(3)?,
        deleted_files: row.get(4)?,
        bytes: row.get(5)?,
        expires: row.get(6)?,
    })
}
