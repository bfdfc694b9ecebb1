//! Commits a change whole or not at all.
//!
//! 1. Every file that will be displaced or [written in place](in_place) is linked or copied into the change's `old`
//!    directory.
//! 2. Those, the new files and the manifest are synced. Then the journal names the change, and is synced.
//! 3. The real tree is changed, and synced.
//! 4. The journal is renamed to say so, and synced. This is the moment of commit.
//!
//! A journal found at stage 3 is rolled back from `old`. Rolling back can itself be interrupted and repeated.

mod converge;
mod disk;
mod early_sync;
mod in_place;
#[cfg(test)]
mod tests;
mod unshare;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use verisim_gate::Approved;

use self::converge::Converge;
use self::disk::{Disk, Step};
pub use self::early_sync::EarlySync;
use self::in_place::InPlace;
use self::unshare::unshare;
use crate::copies::{STILL, name_in};
use crate::copy;
use crate::entry::Side;
use crate::error::{Context, Error};
use crate::inodes::Inodes;
use crate::removal::{remove_all, remove_tree};
use crate::staged::{OLD, Staged, old_place};
use crate::tree::Tree;

/// Symbolic links to the directory of the change in question, relative to the journal's directory.
const APPLYING: &str = "journal.applying";
const COMMITTED: &str = "journal.committed";
const LOCK: &str = "journal.lock";

/// The right to change the real tree, which one process has at a time.
#[derive(Debug)]
pub struct Journal {
    directory: PathBuf,
    disk: Disk,
    _lock: File,
}

/// A commit that has been journalled and whose effects do not show yet.
/// If it is dropped, [`Journal::recover`] finds it and rolls it back.
#[derive(Debug)]
#[must_use]
pub struct Transaction<'a> {
    journal: &'a Journal,
    change: Staged,
}

/// A commit that could not begin.
#[derive(Debug)]
pub struct Failure {
    /// The change, which is whole.
    pub change: Staged,
    /// Why.
    pub cause: Error,
}

/// A commit that has been brought to one end or the other, and that [`Journal::close`] will forget.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recovery {
    /// The change.
    pub change: Staged,
    /// Whether the tree is all new. Otherwise it is all old.
    pub committed: bool,
    /// Why it was rolled back, unless it was found unfinished.
    pub cause: Option<Error>,
    /// Paths that were left as they are, because somebody changed them before the roll-back.
    pub spared: Vec<PathBuf>,
}

impl Journal {
    /// Waits for the journal in `directory`, below which the changes are kept.
    ///
    /// # Errors
    /// If it cannot be locked.
    pub fn lock(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(LOCK);
        let lock = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .doing("open", &path)?;
        lock.lock().doing("lock", &path)?;
        Ok(Self {
            directory: directory.into(),
            disk: Disk::default(),
            _lock: lock,
        })
    }

    /// Whether a commit is under way or was interrupted. It takes no lock.
    pub fn is_open(directory: &Path) -> bool {
        [APPLYING, COMMITTED]
            .iter()
            .any(|name| fs::symlink_metadata(directory.join(name)).is_ok())
    }

    /// Brings an interrupted commit to an end. Call it before anything else.
    ///
    /// # Errors
    /// If that is not possible yet, as on a full disk.
    pub fn recover(&self) -> Result<Option<Recovery>, Error> {
        for (name, committed) in [(COMMITTED, true), (APPLYING, false)] {
            let path = self.directory.join(name);
            let change = match fs::read_link(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                target => Staged::load(&self.directory.join(target.doing("read", &path)?))?,
            };
            return if committed {
                self.settle(change)
            } else {
                self.roll_back(change, None)
            }
            .map(Some);
        }
        Ok(None)
    }

    /// Makes a change ready to commit. It must be free of [conflicts](Staged::conflicts) under this lock,
    /// and its directory must lie below the journal's. A version of the user's that some program `is_writing` is copied.
    ///
    /// # Errors
    /// If the disk is full. The real tree is untouched.
    pub fn begin(
        &self,
        approved: Approved<Staged>,
        is_writing: fn(&File) -> bool,
    ) -> Result<Transaction<'_>, Box<Failure>> {
        let change = approved.into_change();
        let Err(cause) = self.prepare(&change, is_writing) else {
            return Ok(Transaction {
                journal: self,
                change,
            });
        };
        self.give_up(&change);
        Err(Box::new(Failure { change, cause }))
    }

    /// Whatever remains is a journal with nothing to roll back, or links that go with the change.
    fn give_up(&self, change: &Staged) {
        let _ = self.close().and_then(|()| self.drop_backups(change));
    }

    /// Forgets the last commit, once its outcome is safely recorded elsewhere.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn close(&self) -> Result<(), Error> {
        [APPLYING, COMMITTED]
            .into_iter()
            .map(|name| self.directory.join(name))
            .try_for_each(
                |path| match self.disk.run(Step::Journal, || fs::remove_file(&path)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                    removed => removed.doing("remove", &path),
                },
            )
    }

    /// Gives directories the times that a change without effects has left on them, as far as it may.
    pub fn touch(approved: Approved<Staged>) {
        let change = approved.into_change();
        if let Ok(real) = Tree::real() {
            let unlocked = crate::unlocked::Unlocked::to_read(&real);
            for entry in change.entries.iter().filter(|entry| entry.incidental) {
                let _ = entry
                    .before
                    .as_ref()
                    .map(|state| unlocked.open_up(&entry.path, state));
                let touch = |after: &crate::state::State| {
                    copy::set_time(&real.place(&entry.path)?, after.modified)
                };
                let _ = entry.after.as_ref().map(touch);
            }
        }
    }

    fn prepare(&self, change: &Staged, is_writing: fn(&File) -> bool) -> Result<(), Error> {
        let conflicts: Vec<_> = change
            .entries
            .iter()
            .filter(|entry| entry.conflict)
            .map(|entry| entry.path.clone())
            .collect();
        if !conflicts.is_empty() {
            return Err(Error::Conflict(conflicts));
        }
        let (store, real) = (change.store()?, Tree::real().doing("open", Path::new("/"))?);
        let old = change.directory.join(OLD);
        self.disk
            .run(Step::Store, || {
                remove_backups(change).and_then(|()| fs::create_dir(&old))
            })
            .doing("create", &old)?;
        let mut unsynced = self.disk.batch();
        let unlocked = crate::unlocked::Unlocked::to_read(&real);
        let inodes = Inodes::of(&change.entries);
        let in_place = InPlace {
            change,
            store: &store,
            real: &real,
        };
        for entry in &change.entries {
            entry
                .before
                .iter()
                .try_for_each(|state| unlocked.open_up(&entry.path, state))
                .doing("open up", &entry.path)?;
            let inode = inodes.at(entry, Side::Before);
            if let Some(inode) = inode {
                self.disk
                    .run(Step::Store, || {
                        in_place.back_up(entry, inode, &mut unsynced)
                    })
                    .doing("keep a copy of", &entry.path)?;
            } else if let Some(state) = entry.stored(Side::Before) {
                let back_up = || {
                    let (from, to) = (real.place(&entry.path)?, old_place(&store, entry)?);
                    from.link(&to)
                        .or_else(|_| copy::copy(&from, &to, state).map(|()| unsynced.add(to)))
                };
                self.disk
                    .run(Step::Store, back_up)
                    .doing("keep a copy of", &entry.path)?;
            }
            if let Some(state) = entry.file(Side::Before)
                && inode.is_none()
                && !entry.keep.is_no()
            {
                let mut copy_if_written = || {
                    let from = real.place(&entry.path)?;
                    if !from.open().is_ok_and(|file| is_writing(&file)) {
                        return Ok(());
                    }
                    store.make_directories(Path::new(STILL))?;
                    let to = store.place(&name_in(STILL, entry.slot))?;
                    copy::copy(&from, &to, state)?;
                    unsynced.add(to.sibling("."));
                    unsynced.add(to);
                    io::Result::Ok(())
                };
                copy_if_written().doing("keep a copy of", &entry.path)?;
            }
            if entry.file(Side::After).is_some() {
                unsynced.add(
                    change
                        .new_place(&store, entry)
                        .doing("read the staged", &entry.path)?,
                );
            }
        }
        drop(unlocked);
        change.save()?;
        let journal = self.directory.join(APPLYING);
        let publish = || {
            let name = change
                .directory
                .strip_prefix(&self.directory)
                .map_err(io::Error::other)?;
            let state = Tree::open(&self.directory)?;
            let around = [
                &name.join(crate::staged::MANIFEST),
                &name.join(OLD),
                name,
                name.parent().unwrap_or(name),
            ];
            around
                .into_iter()
                .try_for_each(|path| state.place(path).map(|place| unsynced.add(place)))?;
            unsynced.sync()?;
            self.disk
                .run(Step::Journal, || std::os::unix::fs::symlink(name, &journal))?;
            self.disk.sync_directory(&self.directory)
        };
        publish().doing("write", &journal)
    }

    fn roll_back(&self, change: Staged, cause: Option<Error>) -> Result<Recovery, Error> {
        let unrecovered = |error| Error::Unrecovered(Box::new(error));
        let spared = Converge::new(&change, Side::Before, &self.disk)
            .and_then(Converge::run)
            .map_err(unrecovered)?;
        // The earlier version of a spared file exists nowhere else.
        if spared.is_empty() {
            self.drop_backups(&change)?;
        }
        Ok(Recovery {
            change,
            committed: false,
            cause,
            spared,
        })
    }

    fn drop_backups(&self, change: &Staged) -> Result<(), Error> {
        self.disk
            .run(Step::Store, || remove_backups(change))
            .doing("clear", &change.directory)
    }

    /// Leaves the undo store sharing no inode with the real tree.
    fn settle(&self, change: Staged) -> Result<Recovery, Error> {
        let store = change.store()?;
        let layers = 0..change.header.layers.len();
        let layers = Vec::from_iter(layers.map(|layer| PathBuf::from(layer.to_string())));
        let tidy = || {
            remove_all(&store, &layers)?;
            let in_place = InPlace {
                change: &change,
                store: &store,
                real: &Tree::real()?,
            };
            in_place.trim_copies(&Inodes::of(&change.entries))?;
            unshare(&change, &store)
        };
        // The change is committed whatever happens here; a link too many is all that can remain.
        let _ = self.disk.run(Step::Store, tidy);
        Ok(Recovery {
            change,
            committed: true,
            cause: None,
            spared: Vec::new(),
        })
    }
}

impl Transaction<'_> {
    /// Leaves the real tree alone, and gives the change back whole.
    pub fn abandon(self) -> Staged {
        self.journal.give_up(&self.change);
        self.change
    }

    /// Changes the real tree, or if that fails, changes it back.
    ///
    /// # Errors
    /// If it could do neither. The journal stays open for [`Journal::recover`].
    pub fn commit(self) -> Result<Recovery, Error> {
        let Self { journal, change } = self;
        let (applying, committed) = (
            journal.directory.join(APPLYING),
            journal.directory.join(COMMITTED),
        );
        let applied = Converge::new(&change, Side::After, &journal.disk)
            .and_then(Converge::run)
            .and_then(|_| {
                journal
                    .disk
                    .run(Step::Journal, || fs::rename(&applying, &committed))
                    .doing("write", &committed)
            });
        if let Err(cause) = applied {
            return journal.roll_back(change, Some(cause));
        }
        // If this fails the journal may say either after a power loss, and both can be recovered.
        if let Err(cause) = journal
            .disk
            .sync_directory(&journal.directory)
            .doing("sync", &committed)
        {
            let reopened = journal
                .disk
                .run(Step::Journal, || fs::rename(&committed, &applying));
            reopened
                .doing("write", &applying)
                .map_err(|error| Error::Unrecovered(Box::new(error)))?;
            return journal.roll_back(change, Some(cause));
        }
        journal.settle(change)
    }
}

fn remove_backups(change: &Staged) -> io::Result<()> {
    remove_tree(&change.directory.join(STILL))?;
    remove_tree(&change.directory.join(OLD))
}
