//! The ledger's schema, as the steps that lead from nothing to the present version.
//!
//! A new ledger takes the same steps as an old one, so the two cannot differ. A released step never changes.
//! All steps and the new version are one transaction: after a kill the ledger is as it was.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use serde::Deserialize;
use verisim_evidence::Log;

use crate::error::{Doing, Error};
use crate::files::entries;

/// Gets the state directory.
type Step = fn(&Transaction<'_>, &Path) -> Result<(), Error>;

/// The step at index `n` leads from version `n` to the next.
const STEPS: &[Step] = &[create, keep_versions];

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

/// Version 2 knows the user's versions, and what each workspace's changes take without adding them up.
fn keep_versions(transaction: &Transaction<'_>, root: &Path) -> Result<(), Error> {
    transaction.execute_batch(
        "ALTER TABLE marks RENAME COLUMN life TO task_id;
        ALTER TABLE spent RENAME COLUMN life TO task_id;
        DROP INDEX permitted;
        DROP INDEX changes_by_workspace;
        ALTER TABLE changes RENAME TO old_changes;
        CREATE TABLE changes (
            position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, workspace BLOB NOT NULL,
            task_id TEXT NOT NULL, task_name TEXT, standing TEXT NOT NULL, undoes TEXT,
            deleted_files INTEGER NOT NULL, expires INTEGER NOT NULL, storage TEXT NOT NULL,
            bytes INTEGER NOT NULL, kept_bytes INTEGER NOT NULL, kept_since INTEGER, noticed INTEGER,
            directory TEXT
        );
        CREATE INDEX by_workspace ON changes (workspace);
        CREATE INDEX by_storage ON changes (storage, workspace);
        CREATE INDEX by_age ON changes (expires) WHERE storage IN ('loose', 'bulky', 'packed', 'pruned');
        CREATE INDEX permitted ON changes (workspace) WHERE standing = 'permitted' AND storage = 'staged';
        CREATE INDEX keeping ON changes (workspace, kept_since) WHERE kept_since IS NOT NULL;
        CREATE INDEX noticed ON changes (workspace) WHERE noticed IS NOT NULL;
        CREATE TABLE totals (
            workspace BLOB, storage TEXT, changes INTEGER, bytes INTEGER, kept_bytes INTEGER,
            PRIMARY KEY (workspace, storage)
        ) WITHOUT ROWID;
        CREATE TABLE losses (change TEXT, path BLOB, PRIMARY KEY (change, path)) WITHOUT ROWID;
        CREATE TABLE moments (workspace BLOB, name TEXT, position INTEGER, PRIMARY KEY (workspace, name)) WITHOUT ROWID;
        CREATE TABLE forgotten (workspace BLOB PRIMARY KEY, position INTEGER) WITHOUT ROWID;
        CREATE TABLE former_places (
            workspace BLOB, path BLOB, until_event INTEGER, PRIMARY KEY (workspace, path)
        ) WITHOUT ROWID;",
    )?;
    let add = "INSERT INTO totals VALUES (new.workspace, new.storage, 1, new.bytes, new.kept_bytes)
        ON CONFLICT DO UPDATE SET changes = changes + 1, bytes = bytes + new.bytes, kept_bytes = kept_bytes + new.kept_bytes;";
    let subtract = "UPDATE totals SET changes = changes - 1, bytes = bytes - old.bytes, kept_bytes = kept_bytes - old.kept_bytes
        WHERE workspace = old.workspace AND storage = old.storage;";
    transaction.execute_batch(&format!(
        "CREATE TRIGGER added AFTER INSERT ON changes BEGIN {add} END;
        CREATE TRIGGER removed AFTER DELETE ON changes BEGIN {subtract} END;
        CREATE TRIGGER altered AFTER UPDATE OF workspace, storage, bytes, kept_bytes ON changes BEGIN {subtract} {add} END;
        INSERT INTO changes SELECT
            position, id, workspace, life, NULL, standing, undoes, deleted_files, expires,
            iif(standing IN ('committed', 'undone'), 'unsorted', 'staged'), bytes, 0, NULL, NULL, NULL
        FROM old_changes;
        DROP TABLE old_changes;"
    ))?;
    name_tasks(transaction, root)
}

/// Gives each change the name of its task.
fn name_tasks(transaction: &Transaction<'_>, root: &Path) -> Result<(), Error> {
    let mut query = transaction.prepare("SELECT task_id, id FROM changes ORDER BY position")?;
    let changes: Vec<(String, String)> = query
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    if changes.is_empty() {
        return Ok(());
    }
    let mut names = names_of_living_tasks(root);
    let log = Log::open_existing(&root.join("evidence"))?;
    for (task_id, change) in changes {
        if let Some(log) = &log
            && !names.contains_key(&task_id)
            && let Some(actor) = task_that_made(log, &change)?
        {
            names.insert(task_id, actor.task);
        }
    }
    let mut update = transaction.prepare("UPDATE changes SET task_name = ?2 WHERE task_id = ?1")?;
    for (task_id, name) in names {
        update.execute((task_id, name))?;
    }
    Ok(())
}

/// By their ids.
fn names_of_living_tasks(root: &Path) -> HashMap<String, Option<String>> {
    #[derive(Deserialize)]
    struct Task {
        life: String,
        name: Option<String>,
    }

    entries(&root.join("tasks"))
        .filter_map(|directory| fs::read(directory.join("task.json")).ok())
        .filter_map(|text| serde_json::from_slice::<Task>(&text).ok())
        .map(|task| (task.life, task.name))
        .collect()
}

#[derive(Deserialize)]
struct Actor {
    task: Option<String>,
}

/// `None` for the kinds of change that version 1 signed with the name of whoever settled them.
fn task_that_made(log: &Log, change: &str) -> Result<Option<Actor>, Error> {
    #[derive(Deserialize)]
    struct Data {
        actor: Actor,
        action: Action,
    }
    #[derive(Deserialize)]
    struct Action {
        kind: String,
    }

    let events = log.events_of_change(change)?;
    let Some(first) = events.first() else {
        return Ok(None);
    };
    let data: Data = first.predicate()?;
    match data.action.kind.as_str() {
        "approve-part" | "background" | "undo" => Ok(None),
        _ => Ok(Some(data.actor)),
    }
}
