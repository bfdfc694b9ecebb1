//! The ledger's database. Only commands that change something open it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

use crate::error::Error;
use crate::migrations;

/// A short write-ahead log is quick to open.
const SETTINGS: &str =
    "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 0;";

/// The ledger: who wrote what, what the log last said of each path, and which changes are stored.
#[derive(Debug)]
pub struct Database {
    pub(crate) connection: Connection,
}

/// What a write must survive.
#[derive(Clone, Copy)]
pub(crate) enum Survives {
    Kill,
    /// So does every write before it.
    PowerLoss,
}

impl Database {
    pub(crate) fn open(root: &Path) -> Result<Self, Error> {
        let path = root.join("ledger.db");
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        // Closing would sync the database each time, which no caller needs.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        migrations::run(&mut connection, &path, root)?;
        connection.execute_batch(SETTINGS)?;
        Ok(Self { connection })
    }

    /// Reads every page. The error says whether the ledger [is damaged](Error::is_damage).
    pub fn check(&self) -> Result<(), Error> {
        let answer: String = self
            .connection
            .query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if answer == "ok" {
            return Ok(());
        }
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        Err(rusqlite::Error::SqliteFailure(code, Some(answer)).into())
    }

    /// Runs `work` as one transaction.
    pub(crate) fn write<T>(
        &self,
        survives: Survives,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let synchronous = match survives {
            Survives::Kill => "NORMAL",
            Survives::PowerLoss => "FULL",
        };
        self.connection
            .pragma_update(None, "synchronous", synchronous)?;
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Runs one statement as a transaction.
    pub(crate) fn execute(
        &self,
        survives: Survives,
        sql: &str,
        values: impl Params,
    ) -> Result<(), Error> {
        self.write(survives, |connection| connection.execute(sql, values))?;
        Ok(())
    }

    /// Every row of a query.
    pub(crate) fn select<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut query = self.connection.prepare(sql)?;
        let rows = query.query_map(values, read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// Paths are stored as blobs, since they need not be UTF-8.
pub(crate) fn blob(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(crate) fn path_in(row: &Row<'_>, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsString::from_vec(row.get(column)?).into())
}
