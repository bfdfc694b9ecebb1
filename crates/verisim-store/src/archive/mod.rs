//! `archive.db`: the manifests and copies of committed changes, each content once and compressed.
//!
//! It is a database of its own, without a write-ahead log, so that no loss of the ledger takes content with it.
//! What is deleted here is overwritten, and the file shrinks.

mod compression;
mod contents;
mod salvage;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use verisim_gate::Digest;

pub(crate) use self::compression::CONTENT_BYTES_MAX;
pub(crate) use self::contents::Contents;
use crate::error::{Doing, Error};

pub(crate) const FILE: &str = "archive.db";
const VERSION: u32 = 1;
const SETTINGS: &str =
    "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;";
/// A content with a `base` is stored as its difference from that. `height` counts those that depend on it so.
const SCHEMA: &str = "
    CREATE TABLE manifests (change TEXT PRIMARY KEY, size INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE TABLE uses (change TEXT NOT NULL, digest BLOB NOT NULL, PRIMARY KEY (change, digest)) WITHOUT ROWID;
    CREATE INDEX uses_by_digest ON uses (digest);
    CREATE TABLE contents (
        digest BLOB NOT NULL UNIQUE, path_hash BLOB NOT NULL, size INTEGER NOT NULL, base BLOB,
        height INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX differences ON contents (base) WHERE base IS NOT NULL;
    CREATE INDEX whole ON contents (path_hash) WHERE base IS NULL;";

#[derive(Debug)]
pub(crate) struct Archive {
    path: PathBuf,
    connection: Connection,
}

impl Archive {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let archive = Self {
            connection: Connection::open(path).map_err(Error::Archive)?,
            path: path.into(),
        };
        let version = archive.set_up().map_err(Error::Archive)?;
        if version > VERSION {
            return Err(Error::newer(path, version.into()));
        }
        Ok(archive)
    }

    pub(crate) fn contents(&self) -> Contents<'_> {
        Contents(&self.connection)
    }

    /// Runs `work` as one transaction, which is on the disk when this returns.
    pub(crate) fn write<T>(&self, work: impl FnOnce() -> rusqlite::Result<T>) -> Result<T, Error> {
        let run = || {
            let transaction =
                Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
            let value = work()?;
            transaction.commit()?;
            Ok(value)
        };
        run().map_err(Error::Archive)
    }

    pub(crate) fn manifest(&self, change: &str) -> Result<Option<Vec<u8>>, Error> {
        let found = self
            .connection
            .prepare_cached("SELECT size, data FROM manifests WHERE change = ?1")
            .and_then(|mut query| query.query_row([change], |row| Ok((row.get(0)?, row.get(1)?))));
        let Some::<(i64, Vec<u8>)>((size, data)) = found.optional().map_err(Error::Archive)? else {
            return Ok(None);
        };
        let text = compression::decompress(&data, None, size.unsigned_abs());
        Ok(Some(
            text.doing("read a change's manifest from", &self.path)?,
        ))
    }

    pub(crate) fn put_manifest(&self, change: &str, text: &[u8]) -> rusqlite::Result<()> {
        let data = contents::compressed(text, None)?;
        let insert = "INSERT OR REPLACE INTO manifests VALUES (?1, ?2, ?3)";
        self.connection.prepare_cached(insert)?.execute(params![
            change,
            text.len() as i64,
            data
        ])?;
        Ok(())
    }

    pub(crate) fn remove_manifest(&self, change: &str) -> rusqlite::Result<()> {
        self.connection
            .prepare_cached("DELETE FROM manifests WHERE change = ?1")?
            .execute([change])?;
        Ok(())
    }

    pub(crate) fn add_use(&self, change: &str, digest: Digest) -> rusqlite::Result<()> {
        let insert = "INSERT OR IGNORE INTO uses VALUES (?1, ?2)";
        self.connection
            .prepare_cached(insert)?
            .execute(params![change, digest.as_bytes()])?;
        Ok(())
    }

    /// Lets go of all that `change` uses but the `staying`.
    pub(crate) fn release(&self, change: &str, staying: &HashSet<Digest>) -> rusqlite::Result<()> {
        for digest in self.used_by(change)? {
            if staying.contains(&digest) {
                continue;
            }
            let delete = "DELETE FROM uses WHERE change = ?1 AND digest = ?2";
            self.connection
                .prepare_cached(delete)?
                .execute(params![change, digest.as_bytes()])?;
            self.contents().remove_if_unused(digest)?;
        }
        Ok(())
    }

    pub(crate) fn used_by(&self, change: &str) -> rusqlite::Result<HashSet<Digest>> {
        let mut query = self
            .connection
            .prepare_cached("SELECT digest FROM uses WHERE change = ?1")?;
        query
            .query_map([change], |row| contents::digest_in(row, 0))?
            .collect()
    }

    pub(crate) fn users_of(&self, digest: Digest) -> rusqlite::Result<Vec<String>> {
        let mut query = self
            .connection
            .prepare_cached("SELECT change FROM uses WHERE digest = ?1")?;
        query
            .query_map([digest.as_bytes()], |row| row.get(0))?
            .collect()
    }

    pub(crate) fn count(&self) -> Result<u64, Error> {
        let count = self
            .connection
            .query_row("SELECT count(*) FROM manifests", [], |row| row.get(0));
        count.map(i64::unsigned_abs).map_err(Error::Archive)
    }

    pub(crate) fn changes(&self) -> Result<Vec<String>, Error> {
        let list = || {
            let mut query = self.connection.prepare("SELECT change FROM manifests")?;
            query
                .query_map([], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()
        };
        list().map_err(Error::Archive)
    }

    /// Returns the version that it was found in.
    fn set_up(&self) -> rusqlite::Result<u32> {
        let connection = &self.connection;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch(SETTINGS)?;
        let version = || connection.pragma_query_value(None, "user_version", |row| row.get(0));
        if version()? == 0 {
            connection.pragma_update(None, "auto_vacuum", "FULL")?;
            let transaction =
                Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            if version()? == 0 {
                connection.execute_batch(SCHEMA)?;
                connection.pragma_update(None, "user_version", VERSION)?;
            }
            transaction.commit()?;
        }
        version()
    }
}
