//! Turns a committed change into the one that undoes it.

use std::io;
use std::path::{Path, PathBuf};

use crate::copy::read_stored;
use crate::entry::{self, Entry, Side};
use crate::error::{Context, Error};
use crate::git;
use crate::staged::{Source, Staged};
use crate::state::State;
use crate::tree::Tree;
use crate::unlocked::Unlocked;

impl Staged {
    /// The change that reverses this committed one. `directory` is a new neighbour of this one's.
    pub fn into_reversal(mut self, directory: &Path) -> Self {
        self.source = Source::Undoes(self.name());
        self.directory = directory.into();
        self.entries
            .iter_mut()
            .for_each(|entry| std::mem::swap(&mut entry.before, &mut entry.after));
        self
    }

    /// Makes a [reversal](Staged::into_reversal) ready, and returns the paths where it would lose later work.
    ///
    /// An index that git has merely refreshed is no work, nor is bytecode. A later branch that needs a commit is.
    ///
    /// # Errors
    /// If the real tree cannot be read.
    pub fn later_work(&mut self) -> Result<Vec<PathBuf>, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        for entry in self
            .entries
            .iter_mut()
            .filter(|entry| entry.before.is_some() && git::is_clean_index(&entry.path))
        {
            entry.before = Unlocked::to_read(&real)
                .read(&entry.path)
                .doing("read", &entry.path)?;
        }
        let (bytecode, conflicts): (Vec<_>, Vec<_>) =
            self.conflicts()?.into_iter().partition(|path| {
                path.ends_with("__pycache__") && entry::position(&self.entries, path).is_none()
            });
        bytecode
            .iter()
            .try_for_each(|directory| self.remove_too(directory, &real).doing("read", directory))?;
        self.adopt_late_writes()?;
        Ok(if conflicts.is_empty() {
            git::refs_left_dangling(self)
        } else {
            conflicts
        })
    }

    /// Whether this reversal would take back only git's refreshing of its index or of its files' times.
    pub fn only_refreshes_git(&self) -> bool {
        let is_refresh = |entry: &Entry| {
            let [before, after] =
                [Side::Before, Side::After].map(|side| entry.file(side).map(|file| file.node));
            entry.path.iter().any(|name| name == ".git")
                && before.is_some()
                && (before == after || git::is_same_index(self, &entry.path))
        };
        self.entries
            .iter()
            .filter(|entry| !entry.incidental)
            .all(is_refresh)
    }

    /// Adds the deletion of a directory of files. If it holds more than files, committing finds a conflict.
    fn remove_too(&mut self, directory: &Path, real: &Tree) -> io::Result<()> {
        let files = real
            .list(directory)?
            .into_iter()
            .map(|name| directory.join(name));
        let first_slot = self
            .entries
            .iter()
            .map(|entry| entry.slot + 1)
            .max()
            .unwrap_or(0);
        for (slot, path) in (first_slot..).zip(files.chain([directory.into()])) {
            let before = Unlocked::to_read(real).read(&path)?;
            self.entries.push(Entry {
                slot,
                ..Entry::new(path, before, None)
            });
        }
        self.entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    /// A program that held a file open while it was displaced has gone on writing to the stored one.
    /// Its writes come back with the file.
    fn adopt_late_writes(&mut self) -> Result<(), Error> {
        let store = self.store()?;
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            let Some((recorded, place)) = entry
                .file(Side::After)
                .zip(self.new_place(&store, entry).ok())
            else {
                continue;
            };
            if place
                .stat()
                .is_ok_and(|info| State::glance(&info).modified > recorded.modified)
            {
                self.entries[index].after =
                    Some(read_stored(&place).doing("read the stored", &entry.path)?);
            }
        }
        Ok(())
    }
}
