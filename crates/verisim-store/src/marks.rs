//! Who wrote what.
//!
//! A mark is about one version of one path, so it lapses when somebody edits the file, and holds again
//! when an undo brings that version back. It outlives its task, so that yesterday's work is still known as an agent's.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};
use verisim_gate::{Change, Digest, Ledger, Mark, Policy, Zone};
use verisim_stage::{Naming, NewMark, Provenance, Staged};

use crate::database::{Database, Survives, blob, path_in};
use crate::error::Error;
use crate::task::TaskId;

/// A task's ledger, as far as it bears on one change.
#[derive(Debug)]
pub struct Memory<'a> {
    database: &'a Database,
    task: &'a TaskId,
    ledger: Ledger,
    written: OnceCell<Versions>,
}

/// Everything that a task wrote, by its hash.
type Versions = HashMap<Vec<u8>, Vec<(PathBuf, Mark)>>;

impl Database {
    /// What `task` has spent, and the marks of the paths that `change` touches.
    pub fn recall<'a>(
        &'a self,
        task: &'a TaskId,
        change: &Staged,
        policy: &Policy,
    ) -> Result<Memory<'a>, Error> {
        // One read transaction, rather than one for each path.
        let transaction = self.connection.unchecked_transaction()?;
        let spent: Option<i64> = transaction
            .query_row(
                "SELECT deleted_files FROM spent WHERE task_id = ?1",
                [task.as_str()],
                |row| row.get(0),
            )
            .optional()?;
        let mut ledger = Ledger::new(0, spent.unwrap_or(0).unsigned_abs());

        let mut query = transaction
            .prepare("SELECT task_id = ?3, origin FROM marks WHERE path = ?1 AND digest = ?2")?;
        let mut find = |path: &Path, digest: Option<Digest>| {
            let values = params![blob(path), key(&digest), task.as_str()];
            let found = query.query_row(values, |row| Ok(mark(row.get(0)?, row.get(1)?)));
            found.optional()
        };
        let mut look_up = |path: &Path, digest: Option<Digest>| -> rusqlite::Result<()> {
            let Some(mark) = find(path, digest)? else {
                return Ok(());
            };
            let (zone, root) = policy.zone(path);
            let relative = path.strip_prefix(root).unwrap_or(path);
            let is_scratch = match zone {
                _ if mark.by_this_task || mark.origin.is_some() => false,
                Zone::Inside => Naming::of(relative) == Naming::Scratch,
                // Somebody's workspace may lie there too, but no agent has made its top.
                Zone::Temporary => {
                    let top = root.join(relative.iter().next().unwrap_or_default());
                    top == path || find(&top, None)?.is_some()
                }
                _ => false,
            };
            if is_scratch {
                ledger.adopt(path.into());
            } else {
                ledger.remember(path.into(), mark);
            }
            Ok(())
        };
        let mut directories = HashSet::new();
        for effect in change.effects() {
            if let Some(before) = effect.before {
                look_up(effect.path, before.digest)?;
            }
            for above in effect.path.ancestors().skip(1) {
                if !directories.insert(above) {
                    break;
                }
            }
        }
        directories.insert(policy.places().workspace());
        // Temporary directories and repositories have marks of their own.
        for directory in directories {
            look_up(directory, None)?;
            for name in [".git", ".hg", ".jj"] {
                let repository = directory.join(name);
                if repository.is_dir() {
                    look_up(&repository, None)?;
                }
            }
        }
        Ok(Memory {
            database: self,
            task,
            ledger,
            written: OnceCell::new(),
        })
    }

    /// Notes what `task` has written. Once a version is known to hold the user's content, writing the same
    /// bytes again does not make it the writer's own.
    pub fn remember(&self, task: &TaskId, marks: &[NewMark]) -> Result<(), Error> {
        self.write(Survives::Kill, |connection| {
            let mut insert = connection.prepare(
                "INSERT INTO marks VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE SET task_id = ?3, origin = coalesce(?4, origin)",
            )?;
            for mark in marks {
                let origin = mark
                    .origin
                    .as_ref()
                    .map(|origin| serde_json::to_string(origin).unwrap_or_default());
                insert.execute(params![
                    blob(&mark.path),
                    key(&mark.digest),
                    task.as_str(),
                    origin
                ])?;
            }
            Ok(())
        })
    }

    /// Whether any task has written this content at this path.
    pub fn has_mark(&self, path: &Path, content: Digest) -> Result<bool, Error> {
        let select = "SELECT 1 FROM marks WHERE path = ?1 AND digest = ?2";
        let values = params![blob(path), content.as_bytes()];
        let found = self.connection.query_row(select, values, |_| Ok(()));
        Ok(found.optional()?.is_some())
    }

    /// Gives the version `to` of a file the mark of its version `from`.
    pub fn copy_mark(&self, path: &Path, from: Digest, to: Digest) -> Result<(), Error> {
        self.execute(
            Survives::Kill,
            "INSERT OR IGNORE INTO marks
             SELECT path, ?3, task_id, origin FROM marks WHERE path = ?1 AND digest = ?2",
            params![blob(path), from.as_bytes(), to.as_bytes()],
        )
    }

    /// Forgets what ended tasks have spent.
    pub fn forget_all_but(&self, living: &HashSet<TaskId>) -> Result<(), Error> {
        self.execute(
            Survives::Kill,
            "DELETE FROM spent WHERE task_id NOT IN (SELECT value FROM json_each(?1))",
            [serde_json::json!(living).to_string()],
        )
    }

    /// Forgets who wrote the files that have gone, unless that task is among the `living`.
    pub fn forget_missing_files(&self, living: &HashSet<TaskId>) -> Result<(), Error> {
        self.write(Survives::Kill, |connection| {
            let mut marks = connection.prepare("SELECT path, digest, task_id FROM marks")?;
            let mut delete =
                connection.prepare("DELETE FROM marks WHERE path = ?1 AND digest = ?2")?;
            let mut rows = marks.query([])?;
            while let Some(row) = rows.next()? {
                let path = path_in(row, 0)?;
                if !living.contains(&row.get::<_, TaskId>(2)?) && path.symlink_metadata().is_err() {
                    delete.execute([blob(&path), row.get_ref(1)?.as_blob()?])?;
                }
            }
            Ok(())
        })
    }
}

impl Memory<'_> {
    /// What the gate needs of it.
    pub fn into_ledger(self) -> Ledger {
        self.ledger
    }

    fn load_versions(&self) -> Result<Versions, Error> {
        let rows = self.database.select(
            "SELECT digest, path, origin FROM marks WHERE task_id = ?1",
            [self.task.as_str()],
            |row| Ok((row.get(0)?, path_in(row, 1)?, mark(true, row.get(2)?))),
        )?;
        let mut versions = Versions::new();
        for (digest, path, mark) in rows {
            versions.entry(digest).or_default().push((path, mark));
        }
        Ok(versions)
    }
}

/// Where the marks cannot be read, there are none, and so everything is the user's.
impl Provenance for Memory<'_> {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn written(&self, content: Digest) -> Vec<Mark> {
        self.versions(content)
            .into_iter()
            .map(|(_, mark)| mark)
            .collect()
    }

    fn mark_at(&self, path: &Path, content: Digest) -> Option<Mark> {
        let found = self.database.connection.query_row(
            "SELECT origin FROM marks WHERE path = ?1 AND digest = ?2 AND task_id = ?3",
            params![blob(path), content.as_bytes(), self.task.as_str()],
            |row| Ok(mark(true, row.get(0)?)),
        );
        found.ok()
    }

    fn mark_of_another_task(&self, path: &Path, content: Digest) -> Option<Mark> {
        let found = self.database.connection.query_row(
            "SELECT origin FROM marks WHERE path = ?1 AND digest = ?2 AND task_id != ?3",
            params![blob(path), content.as_bytes(), self.task.as_str()],
            |row| Ok(mark(false, row.get(0)?)),
        );
        found.ok()
    }

    fn paths(&self) -> Vec<PathBuf> {
        let select = "SELECT DISTINCT path FROM marks WHERE task_id = ?1";
        let paths = self
            .database
            .select(select, [self.task.as_str()], |row| path_in(row, 0));
        paths.unwrap_or_default()
    }

    fn versions(&self, content: Digest) -> Vec<(PathBuf, Mark)> {
        let all = self
            .written
            .get_or_init(|| self.load_versions().unwrap_or_default());
        all.get(&content.as_bytes()[..])
            .cloned()
            .unwrap_or_default()
    }
}

fn key(digest: &Option<Digest>) -> &[u8] {
    match digest {
        Some(digest) => digest.as_bytes(),
        None => &[],
    }
}

fn mark(by_this_task: bool, origin: Option<String>) -> Mark {
    // An origin that cannot be read still says that the content is the user's.
    let origin = origin.map(|text| serde_json::from_str(&text).unwrap_or_default());
    Mark {
        by_this_task,
        origin,
    }
}
