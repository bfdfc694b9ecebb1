//! Who wrote what.
//!
//! A mark is about one version of one path, so it lapses when somebody edits the file, and holds again
//! when an undo brings that version back.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};
use verisim_gate::{Change, Digest, Ledger, Mark, Origin, Policy};
use verisim_stage::{NewMark, Provenance, Staged};

use super::Database;
use crate::Error;
use crate::error::Lift;

/// A task's ledger, as far as it bears on one change.
pub(crate) struct Memory<'a> {
    database: &'a Database,
    life: &'a str,
    ledger: Ledger,
    written: OnceCell<Versions>,
}

/// Everything that a task wrote, by its hash.
type Versions = HashMap<Vec<u8>, Vec<(PathBuf, Mark)>>;

impl Database {
    pub(crate) fn recall<'a>(
        &'a self,
        life: &'a str,
        change: &Staged,
        policy: &Policy,
    ) -> Result<Memory<'a>, Error> {
        // One read transaction, rather than one for each path.
        let reading = self.0.unchecked_transaction().lift()?;
        let spent = reading.query_one(
            "SELECT deleted_files FROM spent WHERE life = ?1",
            [life],
            |row| row.get::<_, i64>(0),
        );
        let mut ledger = Ledger::new(0, spent.optional().lift()?.unwrap_or(0).unsigned_abs());
        let mut query = reading
            .prepare("SELECT life, origin FROM marks WHERE path = ?1 AND digest = ?2")
            .lift()?;
        let mut directories = HashSet::new();
        let mut look_up = |path: &Path, digest: Option<Digest>| {
            let row =
                |row: &rusqlite::Row<'_>| Ok(mark(row.get::<_, String>(0)? == life, row.get(1)?));
            let found = query
                .query_one(params![path.as_os_str().as_bytes(), key(&digest)], row)
                .optional()
                .lift()?;
            found
                .into_iter()
                .for_each(|mark| ledger.remember(path.into(), mark));
            Ok::<(), Error>(())
        };
        for effect in change.effects() {
            if let Some(before) = effect.before {
                look_up(effect.path, before.digest)?;
            }
            // Temporary directories and repositories have marks of their own.
            let mut unseen = effect
                .path
                .ancestors()
                .skip(1)
                .take_while(|above| directories.insert(*above));
            unseen.try_for_each(|above| {
                let repository = Some(above.join(".git")).filter(|repository| repository.is_dir());
                repository
                    .into_iter()
                    .chain([above.into()])
                    .try_for_each(|path| look_up(&path, None))
            })?;
        }
        let repository = policy.places().workspace().join(".git");
        if repository.is_dir() {
            look_up(&repository, None)?;
        }
        Ok(Memory {
            database: self,
            life,
            ledger,
            written: OnceCell::new(),
        })
    }

    /// Once a version is known to hold the user's content, writing the same bytes again does not make it
    /// the writer's own.
    pub(crate) fn remember(&self, life: &str, marks: &[NewMark]) -> Result<(), Error> {
        self.write(false, |connection| {
            let mut insert = connection.prepare(
                "INSERT INTO marks VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE SET life = ?3, origin = coalesce(?4, origin)",
            )?;
            marks.iter().try_for_each(|mark| {
                let origin = mark
                    .origin
                    .as_ref()
                    .and_then(|origin| serde_json::to_string(origin).ok());
                insert
                    .execute(params![
                        mark.path.as_os_str().as_bytes(),
                        key(&mark.digest),
                        life,
                        origin
                    ])
                    .map(drop)
            })
        })
    }

    /// Gives the version `to` of a file the mark of its version `from`.
    pub(crate) fn copy_mark(&self, path: &Path, from: Digest, to: Digest) -> Result<(), Error> {
        let copy = "INSERT OR IGNORE INTO marks SELECT path, ?3, life, origin FROM marks WHERE path = ?1 AND digest = ?2";
        let values = params![
            path.as_os_str().as_bytes(),
            &from.as_bytes()[..],
            &to.as_bytes()[..]
        ];
        self.write(false, |connection| {
            connection.execute(copy, values).map(drop)
        })
    }

    /// Forgets what ended tasks wrote, but not where they put the user's files while those are there.
    pub(crate) fn forget_all_but(&self, living: &HashSet<String>) -> Result<(), Error> {
        self.write(false, |connection| {
            let mut marks =
                connection.prepare("SELECT path, digest, life, origin IS NOT NULL FROM marks")?;
            let mut delete =
                connection.prepare("DELETE FROM marks WHERE path = ?1 AND digest = ?2")?;
            let mut rows = marks.query([])?;
            while let Some(row) = rows.next()? {
                let (path, digest): (Vec<u8>, Vec<u8>) = (row.get(0)?, row.get(1)?);
                let still_there = || {
                    Path::new(OsStr::from_bytes(&path))
                        .symlink_metadata()
                        .is_ok()
                };
                if !(living.contains(&row.get::<_, String>(2)?) || (row.get(3)? && still_there())) {
                    delete.execute([&path, &digest])?;
                }
            }
            let living = serde_json::to_string(living).unwrap_or_default();
            connection
                .execute(
                    "DELETE FROM spent WHERE life NOT IN (SELECT value FROM json_each(?1))",
                    [living],
                )
                .map(drop)
        })
    }
}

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
        let query = "SELECT origin FROM marks WHERE path = ?1 AND digest = ?2 AND life = ?3";
        let key = params![
            path.as_os_str().as_bytes(),
            &content.as_bytes()[..],
            self.life
        ];
        self.database
            .0
            .query_one(query, key, |row| Ok(mark(true, row.get(0)?)))
            .ok()
    }

    fn paths(&self) -> Vec<PathBuf> {
        let load = || -> rusqlite::Result<_> {
            let mut query = self
                .database
                .0
                .prepare("SELECT DISTINCT path FROM marks WHERE life = ?1")?;
            let path =
                |row: &rusqlite::Row<'_>| Ok(OsStr::from_bytes(&row.get::<_, Vec<u8>>(0)?).into());
            query.query_map([self.life], path)?.collect()
        };
        load().unwrap_or_default()
    }

    fn versions(&self, content: Digest) -> Vec<(PathBuf, Mark)> {
        let load = || -> rusqlite::Result<_> {
            let mut marks = Versions::new();
            let mut query = self
                .database
                .0
                .prepare("SELECT digest, origin, path FROM marks WHERE life = ?1")?;
            let mut rows = query.query([self.life])?;
            while let Some(row) = rows.next()? {
                let path = OsStr::from_bytes(&row.get::<_, Vec<u8>>(2)?).into();
                marks
                    .entry(row.get(0)?)
                    .or_default()
                    .push((path, mark(true, row.get(1)?)));
            }
            Ok(marks)
        };
        // If the marks cannot be read, everything is the user's.
        self.written
            .get_or_init(|| load().unwrap_or_default())
            .get(&content.as_bytes()[..])
            .cloned()
            .unwrap_or_default()
    }
}

fn key(digest: &Option<Digest>) -> &[u8] {
    digest.as_ref().map_or(&[], |digest| digest.as_bytes())
}

fn mark(by_this_task: bool, origin: Option<String>) -> Mark {
    Mark {
        by_this_task,
        origin: origin.map(|text| serde_json::from_str::<Origin>(&text).unwrap_or_default()),
    }
}
