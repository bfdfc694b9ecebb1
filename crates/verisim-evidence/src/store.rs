//! The SQLite database: its schema, its rows, and when it touches the disk.
//!
//! A commit only writes to the write-ahead log (WAL), which survives a killed process at once and a power
//! loss after [`Store::sync`]. Closing leaves the WAL in place, since folding it into the database costs
//! several syncs. The next process must read it all, though, so it is folded whenever it has grown.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Params, Row, params};

use crate::secrets::{ChainKey, Mac};
use crate::{Error, PublicKey};

const FORMAT_VERSION: i64 = 1;

/// "VSEV", which tells this database from any other.
const APPLICATION_ID: i64 = 0x5653_4556;

/// Part of the format, to the letter. The payload comes last so that other columns are read without it.
const SCHEMA: [&str; 5] = [
    "CREATE TABLE events(id INTEGER PRIMARY KEY, hashes BLOB, mac BLOB, signatures BLOB, payload BLOB)",
    "CREATE TABLE keys(first_event INTEGER PRIMARY KEY, public_key BLOB, mac BLOB)",
    "CREATE TABLE lookup(term BLOB, event INTEGER, PRIMARY KEY(term, event)) WITHOUT ROWID",
    "CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append-only'); END",
    "CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append-only'); END",
];

/// The most WAL that is left for the next process to read.
const WAL_BYTES_AT_REST: u64 = 768 << 10;

/// A connection that keeps writing folds less often: the WAL costs nothing to those who have it open.
const WAL_BYTES_IN_USE: u64 = 16 << 20;
const COMMITS_UNTIL_IN_USE: u64 = 8;

/// Binding copies a payload twice, so a larger one is written straight into its pages.
const BOUND_PAYLOAD_BYTES_MAX: usize = 64 << 10;

thread_local! {
    /// For the busy handler, which older versions of rusqlite take only as a plain function.
    static WAITS_FOR_LOCKS: Cell<bool> = const { Cell::new(true) };
}

pub(crate) struct Store {
    connection: Connection,
    path: PathBuf,
    wal_path: PathBuf,
    commits: Cell<u64>,
}

/// An event's row, less its payload.
pub(crate) struct Link {
    pub(crate) hashes: Vec<u8>,
    pub(crate) mac: Mac,
    pub(crate) signatures: Vec<u8>,
}

pub(crate) struct EventRow<'a> {
    pub(crate) index: u64,
    pub(crate) hashes: &'a [u8],
    pub(crate) mac: &'a [u8],
    pub(crate) signatures: &'a [u8],
    pub(crate) payload: &'a [u8],
}

impl<'a> EventRow<'a> {
    fn read(row: &'a Row<'_>) -> rusqlite::Result<Self> {
        let (hashes, mac, signatures, payload) =
            (blob(row, 1)?, blob(row, 2)?, blob(row, 3)?, blob(row, 4)?);
        Ok(Self {
            index: index(row, 0)?,
            hashes,
            mac,
            signatures,
            payload,
        })
    }
}

/// Says that `key` signs from `first_event` on.
#[derive(PartialEq)]
pub(crate) struct KeyRow {
    pub(crate) first_event: u64,
    pub(crate) key: PublicKey,
    mac: Mac,
}

impl KeyRow {
    pub(crate) fn new(chain_key: &ChainKey, first_event: u64, key: PublicKey) -> Self {
        Self {
            first_event,
            key,
            mac: chain_key.key_mac(first_event, &key),
        }
    }

    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            first_event: index(row, 0)?,
            key: PublicKey::from_bytes(row.get(1)?),
            mac: row.get(2)?,
        })
    }
}

impl Store {
    /// Fills the empty file at `path`, which nobody else uses yet, and syncs it.
    pub(crate) fn create(path: &Path, first_key: &KeyRow) -> Result<(), Error> {
        let store = Self::connect(path)?;
        store.batch(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {};
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};",
            SCHEMA.join(";")
        ))?;
        store.insert_key(first_key)?;
        store.batch("COMMIT; PRAGMA journal_mode = WAL")?;
        drop(store);
        File::open(path)
            .and_then(|file| file.sync_all())
            .map_err(Error::io(path))
    }

    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        // SQLite would take an emptied file for a new database, and delete its WAL.
        if fs::metadata(path).map_err(Error::io(path))?.len() < 512 {
            return Err(Error::Corrupt {
                path: path.to_owned(),
                cause: "it is too short".into(),
            });
        }
        let store = Self::connect(path)?;
        let configure =
            |option, value| store.checked(store.connection.set_db_config(option, value));
        configure(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // Our triggers only restrain other programs. No SQL that the file holds may run here.
        configure(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        configure(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        let pragma = |sql| {
            store.checked(
                store
                    .connection
                    .query_row(sql, [], |row| row.get::<_, i64>(0)),
            )
        };
        match (
            pragma("PRAGMA application_id")?,
            pragma("PRAGMA user_version")?,
        ) {
            (APPLICATION_ID, FORMAT_VERSION) => {}
            (APPLICATION_ID, version) if version > FORMAT_VERSION => {
                return Err(Error::NewerFormat {
                    path: path.to_owned(),
                    version,
                });
            }
            _ => return Err(store.corrupt("it is not an evidence log")),
        }
        store.batch(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0",
        )?;
        Ok(store)
    }

    fn connect(path: &Path) -> Result<Self, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        #[allow(unused_mut, reason = "only newer versions of rusqlite need it")]
        let mut connection =
            Connection::open_with_flags(path, flags).map_err(|cause| explain(path, &cause))?;
        connection
            .busy_handler(Some(|attempts| {
                WAITS_FOR_LOCKS.get() && wait_for_lock(attempts)
            }))
            .map_err(|cause| explain(path, &cause))?;
        let mut wal_path = path.as_os_str().to_owned();
        wal_path.push("-wal");
        Ok(Self {
            connection,
            path: path.to_owned(),
            wal_path: wal_path.into(),
            commits: Cell::new(0),
        })
    }

    /// Runs `work` as the only writer, and keeps all that it wrote or nothing.
    pub(crate) fn write<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let value = self.transaction("BEGIN IMMEDIATE", work)?;
        self.commits.set(self.commits.get() + 1);
        // Not left to `drop` alone, which a process that exits may never run.
        let in_use = self.commits.get() > COMMITS_UNTIL_IN_USE;
        self.fold_wal_beyond(if in_use {
            WAL_BYTES_IN_USE
        } else {
            WAL_BYTES_AT_REST
        });
        Ok(value)
    }

    /// Runs `work` on one snapshot. Writers go on meanwhile.
    pub(crate) fn read<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.transaction("BEGIN", work)
    }

    fn transaction<T>(
        &self,
        begin: &str,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.execute(begin, [])?;
        let _unless_committed = Rollback(&self.connection);
        let value = work()?;
        self.execute("COMMIT", [])?;
        Ok(value)
    }

    /// Whatever is not in the WAL was synced when it was folded.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        File::open(&self.wal_path)
            .and_then(|wal| wal.sync_data())
            .map_err(Error::io(&self.wal_path))
    }

    /// Waits for nobody and may fail: the events stay in the WAL, and a later commit tries again.
    fn fold_wal_beyond(&self, bytes_max: u64) {
        if fs::metadata(&self.wal_path).is_ok_and(|wal| wal.len() > bytes_max) {
            WAITS_FOR_LOCKS.set(false);
            self.connection
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .ok();
            WAITS_FOR_LOCKS.set(true);
        }
    }

    pub(crate) fn size(&self) -> Result<u64, Error> {
        let last = self.rows(
            "SELECT id FROM events ORDER BY id DESC LIMIT 1",
            [],
            |row| index(row, 0),
        )?;
        Ok(last.first().map_or(0, |last| last + 1))
    }

    pub(crate) fn link(&self, index: u64) -> Result<Link, Error> {
        self.event_columns(
            "SELECT hashes, mac, signatures FROM events WHERE id = ?1",
            index,
            |row| {
                Ok(Link {
                    hashes: row.get(0)?,
                    mac: row.get(1)?,
                    signatures: row.get(2)?,
                })
            },
        )
    }

    pub(crate) fn current_key(&self) -> Result<KeyRow, Error> {
        let sql = "SELECT * FROM keys ORDER BY first_event DESC LIMIT 1";
        self.rows(sql, [], KeyRow::read)?
            .pop()
            .ok_or_else(|| self.corrupt("it names no signing key"))
    }

    pub(crate) fn keys(&self) -> Result<Vec<KeyRow>, Error> {
        self.rows("SELECT * FROM keys ORDER BY first_event", [], KeyRow::read)
    }

    pub(crate) fn has_its_schema(&self) -> Result<bool, Error> {
        let sql = "SELECT sql FROM sqlite_schema WHERE name NOT IN ('sqlite_stat1', 'sqlite_stat4') ORDER BY name";
        Ok(self.rows(sql, [], |row| row.get::<_, String>(0))? == SCHEMA)
    }

    /// Visits the first `count` rows, oldest first.
    pub(crate) fn scan_events(
        &self,
        count: u64,
        mut visit: impl FnMut(EventRow<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let sql = "SELECT id, hashes, mac, signatures, payload FROM events ORDER BY id LIMIT ?1";
        self.scan(sql, [i64::try_from(count).unwrap_or(i64::MAX)], |row| {
            visit(self.checked(EventRow::read(row))?)
        })
    }

    /// Visits the index in the order in which it is stored.
    pub(crate) fn scan_terms(
        &self,
        mut visit: impl FnMut(&[u8], u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.scan("SELECT term, event FROM lookup", [], |row| {
            visit(self.checked(blob(row, 0))?, self.checked(index(row, 1))?)
        })
    }

    pub(crate) fn payload(&self, index: u64) -> Result<Vec<u8>, Error> {
        self.event_columns("SELECT payload FROM events WHERE id = ?1", index, |row| {
            row.get(0)
        })
    }

    pub(crate) fn insert_key(&self, row: &KeyRow) -> Result<(), Error> {
        let values = params![row.first_event.cast_signed(), row.key.as_bytes(), row.mac];
        self.execute("INSERT INTO keys VALUES (?1, ?2, ?3)", values)
    }

    pub(crate) fn insert_event(&self, row: &EventRow<'_>) -> Result<(), Error> {
        let (id, length) = (row.index.cast_signed(), row.payload.len());
        if length <= BOUND_PAYLOAD_BYTES_MAX {
            let values = params![id, row.hashes, row.mac, row.signatures, row.payload];
            return self.execute("INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5)", values);
        }
        let values = params![id, row.hashes, row.mac, row.signatures, length as i64];
        self.execute(
            "INSERT INTO events VALUES (?1, ?2, ?3, ?4, zeroblob(?5))",
            values,
        )?;
        let mut blob = self.checked(
            self.connection
                .blob_open(MAIN_DB, "events", "payload", id, false),
        )?;
        self.checked(blob.write_at(row.payload, 0))?;
        self.checked(blob.close())
    }

    pub(crate) fn insert_terms(
        &self,
        index: u64,
        terms: impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), Error> {
        let mut insert = self.checked(
            self.connection
                .prepare_cached("INSERT INTO lookup VALUES (?1, ?2)"),
        )?;
        for term in terms {
            self.checked(insert.execute(params![term, index.cast_signed()]))?;
        }
        Ok(())
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        self.checked(
            statement
                .query_map(parameters, read)
                .and_then(Iterator::collect),
        )
    }

    pub(crate) fn corrupt(&self, cause: impl Into<String>) -> Error {
        Error::Corrupt {
            path: self.path.clone(),
            cause: cause.into(),
        }
    }

    fn scan(
        &self,
        sql: &str,
        parameters: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut statement = self.checked(self.connection.prepare(sql))?;
        let mut rows = self.checked(statement.query(parameters))?;
        while let Some(row) = self.checked(rows.next())? {
            visit(row)?;
        }
        Ok(())
    }

    fn event_columns<T>(
        &self,
        sql: &str,
        index: u64,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let found = self.rows(sql, [index.cast_signed()], read)?.pop();
        found.ok_or_else(|| self.corrupt(format!("event {index} is missing")))
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<(), Error> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        self.checked(statement.execute(parameters)).map(drop)
    }

    fn batch(&self, sql: &str) -> Result<(), Error> {
        self.checked(self.connection.execute_batch(sql))
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T, Error> {
        result.map_err(|cause| explain(&self.path, &cause))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.commits.get() > COMMITS_UNTIL_IN_USE {
            self.fold_wal_beyond(WAL_BYTES_AT_REST);
        }
    }
}

/// Ends a transaction that an error or a signer's panic left open.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            self.0.execute_batch("ROLLBACK").ok();
        }
    }
}

pub(crate) fn index(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    let value: i64 = row.get(column)?;
    value
        .try_into()
        .map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, value))
}

fn blob<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

/// Waits for a minute in short steps. SQLite's own handler sleeps up to 100 ms, far longer than an append.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 20 {
        100
    } else {
        2000
    }));
    attempts < 30_000
}

/// Tells damage from a failure of the machine. Our SQL is fixed, so whatever it cannot run on is damaged.
fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    use ErrorCode::{ConstraintViolation, DatabaseBusy, DatabaseCorrupt, NotADatabase, Unknown};
    let (path, cause) = (path.to_owned(), error.to_string());
    match error.sqlite_error_code() {
        Some(DatabaseBusy) => Error::Busy { path },
        None | Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown) => {
            Error::Corrupt { path, cause }
        }
        Some(_) => Error::Database { path, cause },
    }
}
