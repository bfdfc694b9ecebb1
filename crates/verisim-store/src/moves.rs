//! Lets what is stored follow a workspace that has moved.
//!
//! A directory keeps its inode and its time of birth when it is renamed. A link of that name says where it was last.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rusqlite::params;
use verisim_stage::rebased;

use crate::bytes::Bytes;
use crate::database::{Database, Survives, blob, path_in};
use crate::error::{Doing, Error};
use crate::files::identity_of;
use crate::notes::Note;
use crate::store::Store;

/// The columns that name a workspace, or a path in one.
const WORKSPACE_TABLES: [&str; 4] = ["recordings", "moments", "forgotten", "former_places"];
const PATH_COLUMNS: [(&str, &str); 4] = [
    ("marks", "path"),
    ("known", "path"),
    ("losses", "path"),
    ("surveyed", "root"),
];

/// Where a workspace used to be.
#[derive(Clone, Debug)]
pub struct FormerPlace {
    /// Its path then.
    pub path: PathBuf,
    /// The first event that is no longer its own under that path.
    pub until_event: u64,
}

/// Which of the changes at its old path a workspace takes along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Those that were made in this very directory. Another may have taken its place since.
    Own,
    /// All, on a person's word.
    All,
}

impl Store {
    /// Where the directory `workspace` was when it was last used, if it has left that place.
    pub fn moved_from(&self, workspace: &Path) -> Option<PathBuf> {
        let identity = identity_of(workspace)?;
        let link = self.places().join(&identity);
        let Ok(earlier) = fs::read_link(&link) else {
            // If this fails, a move must be told with `verisim moved`.
            let _ = symlink(workspace, &link);
            return None;
        };
        // A bind mount shows one directory in two places.
        let is_still_there = || {
            earlier.canonicalize().is_ok_and(|real| real == earlier)
                && identity_of(&earlier) == Some(identity)
        };
        (earlier != workspace && !is_still_there()).then_some(earlier)
    }

    /// Notes that all has followed `workspace` to where it is.
    pub fn note_place(&self, workspace: &Path) -> Result<(), Error> {
        let Some(identity) = identity_of(workspace) else {
            return Ok(());
        };
        let link = self.places().join(identity);
        let _ = fs::remove_file(&link);
        symlink(workspace, &link).doing("write", &link)
    }

    /// Gives the workspace at `to` the grants, the model, the private layer and the trust in its `policy_file` that it had at `from`.
    /// Doing so twice does no harm.
    pub fn move_settings(&self, from: &Path, to: &Path, policy_file: &Path) -> Result<(), Error> {
        let mut old_notes = self.workspace_notes(from);
        let moved = |path: &Bytes| Bytes::from(rebased(&path.to_path(), from, to).as_path());
        let mut notes = old_notes.news()?;
        for note in &mut notes {
            if let Note::Secret { path, .. } | Note::NoSecret { path } = note {
                *path = moved(path);
            }
        }
        if !notes.is_empty() {
            self.workspace_notes(to).add(&notes)?;
            old_notes.remove()?;
        }
        let files = [
            (self.model(from), self.model(to)),
            (
                self.trust_file(&from.join(policy_file)),
                self.trust_file(&to.join(policy_file)),
            ),
        ];
        let [old_layer, new_layer] = [from, to].map(|root| self.private_layer(root));
        if old_layer.directory().exists() && !new_layer.directory().exists() {
            fs::rename(old_layer.directory(), new_layer.directory())
                .doing("move", old_layer.directory())?;
        }
        for (old, new) in files.iter().filter(|(old, _)| old.exists()) {
            fs::rename(old, new).doing("move", old)?;
        }
        Ok(())
    }
}

impl Database {
    /// Gives all rows of the workspace at `from` to `to`. The log has `event_count` events by now.
    pub fn move_workspace(
        &self,
        from: &Path,
        to: &Path,
        event_count: u64,
        claim: Claim,
    ) -> Result<(), Error> {
        let identity = identity_of(to);
        let (from, to) = (blob(from), blob(to));
        self.write(Survives::PowerLoss, |connection| {
            connection.execute(
                "UPDATE changes SET workspace = ?2, directory = ?3
                 WHERE workspace = ?1 AND (?4 OR directory IS NULL OR directory = ?3)",
                params![from, to, identity, claim == Claim::All],
            )?;
            for table in WORKSPACE_TABLES {
                let update = format!("UPDATE OR REPLACE {table} SET workspace = ?2 WHERE workspace = ?1");
                connection.execute(&update, [from, to])?;
            }
            for (table, column) in PATH_COLUMNS {
                // `0` is the byte after `/`.
                let update = format!(
                    "UPDATE OR REPLACE {table} SET {column} = unhex(hex(?2) || hex(substr({column}, length(?1) + 1)))
                     WHERE {column} = ?1 OR ({column} > ?3 AND {column} < ?4)"
                );
                connection.execute(&update, [from, to, &[from, b"/"].concat(), &[from, b"0"].concat()])?;
            }
            connection.execute(
                "INSERT OR REPLACE INTO former_places VALUES (?2, ?1, ?3)",
                params![from, to, event_count.cast_signed()],
            )?;
            connection.execute("DELETE FROM former_places WHERE workspace = path", [])?;
            Ok(())
        })
    }

    /// Where `workspace` has been before.
    pub fn former_places(&self, workspace: &Path) -> Result<Vec<FormerPlace>, Error> {
        let select = "SELECT path, until_event FROM former_places WHERE workspace = ?1 ORDER BY until_event DESC";
        self.select(select, [blob(workspace)], |row| {
            Ok(FormerPlace {
                path: path_in(row, 0)?,
                until_event: row.get::<_, i64>(1)?.unsigned_abs(),
            })
        })
    }
}
