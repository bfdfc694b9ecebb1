//! The ledger's schema, as the steps that lead from nothing to the present version.
//!
//! A new ledger takes the same steps as an old one, so the two cannot differ. A released step never changes.
//! All steps and the new version are one transaction: after a kill the ledger is as it was.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use serde::Deserialize;
use verisim_evidence::Log;

use crate::error::{Doing, Error};

/// Gets the state directory.
type Step = fn(&Transaction<'_>, &Path) -> Result<(), Error>;

/// The step at index `n` leads from version `n` to the next.
const STEPS: &[Step] = &[create, name_tasks];

/// Brings the ledger at `path`, in the state directory `root`, to the present version.
pub(crate) fn run(connection: &mut Connection, path: &Path, root: &Path) -> Result<(), Error> {
    if steps_left(connection, path)?.is_empty() {
        return Ok(());
    }
    // Switching to a write-ahead log does not wait for other connections, so processes take turns.
    let changes = root.join("changes");
    let lock = File::open(&changes).doing("open", &changes)?;
    lock.lock().doing("lock", &changes)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in steps_left(&transaction, path)? {
        step(&transaction, root)?;
    }
    transaction.pragma_update(None, "user_version", STEPS.len() as i64)?;
    Ok(transaction.commit()?)
}

fn steps_left(connection: &Connection, path: &Path) -> Result<&'static [Step], Error> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    match STEPS.get(version as usize..) {
        Some(steps) => Ok(steps),
        None => Err(Error::newer(path, version.into())),
    }
}

fn create(transaction: &Transaction<'_>, _: &Path) -> Result<(), Error> {
    Ok(transaction.execute_batch(
        "CREATE TABLE marks (
            path BLOB NOT NULL, digest BLOB NOT NULL, life TEXT NOT NULL, origin TEXT,
            PRIMARY KEY (path, digest)
        ) WITHOUT ROWID;
        CREATE TABLE known (path BLOB PRIMARY KEY, node TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE surveyed (root BLOB PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE spent (life TEXT PRIMARY KEY, deleted_files INTEGER NOT NULL) WITHOUT ROWID;
        CREATE TABLE changes (
            position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, workspace BLOB NOT NULL,
            life TEXT NOT NULL, standing TEXT NOT NULL, undoes TEXT, deleted_files INTEGER NOT NULL,
            bytes INTEGER NOT NULL, expires INTEGER NOT NULL
        );
        CREATE TABLE recordings (
            position INTEGER PRIMARY KEY, workspace BLOB NOT NULL, task TEXT, id TEXT NOT NULL,
            feedback TEXT NOT NULL
        );
        CREATE INDEX permitted ON changes (workspace) WHERE standing = 'permitted';
        CREATE INDEX changes_by_workspace ON changes (workspace, position);",
    )?)
}

/// Gives each change the name of its task, which version 1 has only in the log.
fn name_tasks(transaction: &Transaction<'_>, root: &Path) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Data {
        actor: Actor,
    }
    #[derive(Deserialize)]
    struct Actor {
        task: Option<String>,
    }

    transaction.execute_batch(
        "ALTER TABLE marks RENAME COLUMN life TO task_id;
        ALTER TABLE spent RENAME COLUMN life TO task_id;
        ALTER TABLE changes RENAME COLUMN life TO task_id;
        ALTER TABLE changes ADD COLUMN task_name TEXT;",
    )?;
    // An undo has its original's task, but may have been asked for under another name.
    let mut query = transaction.prepare(
        "SELECT task_id, id, min(position) FROM changes WHERE undoes IS NULL GROUP BY task_id",
    )?;
    let firsts: Vec<(String, String)> = query
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    if firsts.is_empty() {
        return Ok(());
    }
    let Some(log) = Log::open_existing(&root.join("evidence"))? else {
        return Ok(());
    };
    for (task_id, change) in firsts {
        if let Some(event) = log.events_of_change(&change)?.first() {
            let name = event.predicate::<Data>()?.actor.task;
            transaction.execute(
                "UPDATE changes SET task_name = ?1 WHERE task_id = ?2",
                (name, task_id),
            )?;
        }
    }
    Ok(())
}
