//! The ledger's database. Only commands that change something open it.

use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::State;
use crate::error::{Doing, Lift};
use crate::{Error, ErrorKind};

const FORMAT_VERSION: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS marks (
        path BLOB NOT NULL, digest BLOB NOT NULL, life TEXT NOT NULL, origin TEXT,
        PRIMARY KEY (path, digest)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS known (path BLOB PRIMARY KEY, node TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS surveyed (root BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS spent (life TEXT PRIMARY KEY, deleted_files INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS changes (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, workspace BLOB NOT NULL, life TEXT NOT NULL,
        standing TEXT NOT NULL, undoes TEXT, deleted_files INTEGER NOT NULL, bytes INTEGER NOT NULL,
        expires INTEGER NOT NULL
    );
    CREATE TABLE IF NOT EXISTS recordings (
        position INTEGER PRIMARY KEY, workspace BLOB NOT NULL, task TEXT, id TEXT NOT NULL, feedback TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS permitted ON changes (workspace) WHERE standing = 'permitted';
    CREATE INDEX IF NOT EXISTS changes_by_workspace ON changes (workspace, position);";
/// A short write-ahead log is quick to open.
const SETTINGS: &str =
    "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 0;";

pub(crate) struct Database(pub(super) Connection);

impl Database {
    pub(crate) fn open(state: &State) -> Result<Self, Error> {
        let path = state.root().join("ledger.db");
        let mut connection = Connection::open(&path).lift()?;
        connection.busy_timeout(Duration::from_secs(60)).lift()?;
        // Closing would sync the database each time, which no caller needs.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            .lift()?;
        match connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .lift()?
        {
            FORMAT_VERSION => {}
            0 => create(&mut connection, state)?,
            newer => {
                let problem = format!(
                    "{path:?} has format version {newer}, which a newer Verisim wrote; upgrade"
                );
                return Err(Error::new(ErrorKind::Storage, problem));
            }
        }
        connection.execute_batch(SETTINGS).lift()?;
        Ok(Self(connection))
    }

    /// Runs `work` as one transaction. With `durable`, it and all before it survive a power loss.
    pub(super) fn write<T>(
        &self,
        durable: bool,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.0
            .pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })
            .lift()?;
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate).lift()?;
        let value = work(&transaction).lift()?;
        transaction.commit().lift().map(|()| value)
    }
}

fn create(connection: &mut Connection, state: &State) -> Result<(), Error> {
    // Switching to a write-ahead log does not wait for other connections, so creators take turns.
    let turn = std::fs::File::open(state.changes()).doing("open", &state.changes())?;
    turn.lock().doing("lock", &state.changes())?;
    connection
        .pragma_update(None, "journal_mode", "WAL")
        .lift()?;
    connection
        .execute_batch(&format!(
            "BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        ))
        .lift()
}
