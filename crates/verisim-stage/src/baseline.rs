//! A stage that outlives its command, because background processes still use it.
//!
//! After each commit or refusal the overlay's view is made equal to the real tree again, and a
//! [`Baseline`] notes how the upper directories looked then. The next change is what differs from that.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rustix::fs::Statx;
use serde::{Deserialize, Serialize};
use verisim_gate::Digest;

use crate::claims::Claims;
use crate::copy;
use crate::epoch::Epoch;
use crate::error::{Context, Error};
use crate::manifest::{self, StoredPath};
use crate::overlay::{Upper, is_whiteout, join};
use crate::sqlite::looked_at::digest_of_pages;
use crate::sqlite::names::{LOG, database_of, files_of};
use crate::state::{self, Attribute, State, Time};
use crate::tree::{Place, Tree, file_type};
use crate::unlocked::walk;

/// The moment at which a stage last equalled the real tree, and what its upper directories held then.
#[derive(Debug)]
pub struct Baseline {
    epoch: Epoch,
    /// For the paths that last equalled the real tree at another moment than the rest.
    epochs: BTreeMap<PathBuf, Epoch>,
    stamps: BTreeMap<PathBuf, Stamp>,
    /// The hash of each database that has a log on the stage.
    databases: BTreeMap<PathBuf, Digest>,
    /// A name for each inode of the `stamps`.
    names: OnceCell<HashMap<(u64, Time), PathBuf>>,
    /// The real directories that have been renamed into place, once that has been found out. Commits from this
    /// stage would blur the signs of it.
    swapped: OnceCell<Vec<PathBuf>>,
    thorough: bool,
    trusts_change_times: bool,
}

/// Changes whenever an entry does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    born: Time,
    changed: Time,
    pub(crate) modified: Time,
    pub(crate) mode: u32,
    /// Of a directory's attributes, since work inside it moves its change time too.
    pub(crate) attributes: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    epoch: Epoch,
    #[serde(default)]
    epochs: Vec<(StoredPath, Epoch)>,
    #[serde(default)]
    databases: Vec<(StoredPath, Digest)>,
}

impl Baseline {
    /// For a stage that was empty at `epoch`.
    pub fn empty(epoch: Epoch) -> Self {
        Self {
            epoch,
            epochs: BTreeMap::new(),
            stamps: BTreeMap::new(),
            databases: BTreeMap::new(),
            names: OnceCell::new(),
            swapped: OnceCell::new(),
            thorough: false,
            trusts_change_times: true,
        }
    }

    /// Notes what `uppers` hold. `epoch` was taken before they were made to equal the real tree, but for what
    /// running commands have `claimed`. That is still measured against this baseline.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn next(
        &self,
        epoch: Epoch,
        uppers: &[Upper<'_>],
        claimed: &Claims,
    ) -> Result<Self, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        let mut next = Self::empty(epoch);
        for (path, stamp) in self.stamps.iter().filter(|(path, _)| claimed.covers(path)) {
            next.stamps.insert(path.clone(), *stamp);
            next.epochs.insert(path.clone(), self.epoch_of(path));
        }
        for upper in uppers {
            let tree = Tree::borrowed(upper.directory).doing("read the stage of", upper.root)?;
            let mut note = |relative: &Path, info: &Statx| {
                let path = join(upper.root, relative);
                if claimed.covers(&path) && !is_committed(&path, info, &real) {
                    next.epochs.insert(path.clone(), self.epoch_of(&path));
                } else {
                    next.epochs.remove(&path);
                    next.note(path, &tree.place(relative)?, info)?;
                }
                Ok(true)
            };
            let top = Path::new("");
            let noted = tree.place(top).and_then(|place| note(top, &place.stat()?));
            noted
                .and_then(|_| walk(&tree, top, note))
                .doing("read the stage of", upper.root)?;
        }
        for database in next.stamps.keys().filter_map(|path| database_of(path, LOG)) {
            let is_as_before = |path: &PathBuf| self.stamp(path) == next.stamp(path);
            let known = self.databases.get(&database).copied();
            let known = known.filter(|_| files_of(&database).iter().all(is_as_before));
            let digest = known.or_else(|| digest_of_pages(&database));
            next.databases
                .extend(digest.map(|digest| (database, digest)));
        }
        Ok(next)
    }

    /// Lets the stage's files replace those of each database that a program outside has only queried.
    pub fn forgive_queries(&mut self, now: Epoch) {
        let Ok(real) = Tree::real() else {
            return;
        };
        for (database, digest) in self.databases.clone() {
            let files = files_of(&database);
            let is_untouched = |path: &PathBuf| match real.stat(path) {
                Ok(Some(info)) => Time::from(info.stx_ctime) < self.epoch_of(path).0,
                _ => self.stamp(path).is_none(),
            };
            if files.iter().all(is_untouched) || digest_of_pages(&database) != Some(digest) {
                continue;
            }
            for path in files {
                self.set_epoch(&path, now);
                if let Some(stamp) = self.stamps.get_mut(&path) {
                    // It is compared anew, as a file that the real tree has never had.
                    stamp.born = Time::default();
                }
            }
        }
    }

    /// Reads what [`Baseline::save`] wrote.
    ///
    /// # Errors
    /// If the file is missing, damaged or of a newer format.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let (
            Header {
                epoch,
                epochs,
                databases,
            },
            stamps,
        ) = manifest::read::<_, (StoredPath, Stamp)>(path)?;
        Ok(Self {
            epochs: epochs
                .into_iter()
                .map(|(path, epoch)| (path.0, epoch))
                .collect(),
            databases: databases
                .into_iter()
                .map(|(path, digest)| (path.0, digest))
                .collect(),
            stamps: stamps
                .into_iter()
                .map(|(path, stamp)| (path.0, stamp))
                .collect(),
            ..Self::empty(epoch)
        })
    }

    /// Stores the baseline for the next process.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let stamps = self
            .stamps
            .iter()
            .map(|(path, stamp)| (StoredPath(path.clone()), stamp));
        let epochs = self.epochs.iter();
        let header = Header {
            epoch: self.epoch,
            databases: (self.databases.iter())
                .map(|(path, digest)| (StoredPath(path.clone()), *digest))
                .collect(),
            epochs: epochs
                .map(|(path, epoch)| (StoredPath(path.clone()), *epoch))
                .collect(),
        };
        manifest::write(path, &header, stamps)
    }

    /// For the last look at a stage: compares contents too, since a write through `mmap` may leave no trace.
    pub fn distrust_times(&mut self) {
        self.thorough = true;
    }

    /// For when a commit from this stage may have been cut short. Taking that back has moved the change times of
    /// real files, so others' edits are known by the times of their content.
    pub fn distrust_change_times(&mut self) {
        self.trusts_change_times = false;
    }

    pub(crate) fn trusts_change_times(&self) -> bool {
        self.trusts_change_times
    }

    /// When the stage last equalled the real tree.
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(crate) fn epoch_of(&self, path: &Path) -> Epoch {
        self.epochs.get(path).copied().unwrap_or(self.epoch)
    }

    /// Says that `path` has been made to equal the real one since `epoch`.
    pub(crate) fn set_epoch(&mut self, path: &Path, epoch: Epoch) {
        self.epochs.insert(path.into(), epoch);
    }

    /// Notes how `path` looks at its `place` in the upper directory.
    pub(crate) fn note(&mut self, path: PathBuf, place: &Place, info: &Statx) -> io::Result<()> {
        if is_whiteout(info) {
            self.forget(&path);
            return Ok(());
        }
        let mut stamp = Stamp::of(info);
        if file_type(info).is_dir() {
            let read = |place: &Place| state::attributes(&place.open()?);
            stamp.attributes = Some(Stamp::digest(&copy::with_access(place, read)?.0));
        }
        self.stamps.insert(path, stamp);
        Ok(())
    }

    pub(crate) fn forget(&mut self, path: &Path) {
        self.stamps.remove(path);
    }

    /// A name that this file of an upper directory had.
    pub(crate) fn name_of(&self, info: &Statx) -> Option<PathBuf> {
        let names = self.names.get_or_init(|| {
            let stamps = self.stamps.iter();
            stamps
                .map(|(path, stamp)| ((stamp.inode, stamp.born), path.clone()))
                .collect()
        });
        names.get(&(info.stx_ino, info.stx_btime.into())).cloned()
    }

    pub(crate) fn swapped(&self) -> Option<&Vec<PathBuf>> {
        self.swapped.get()
    }

    pub(crate) fn remember_swapped(&self, directories: Vec<PathBuf>) {
        self.swapped.get_or_init(|| directories);
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.stamps.is_empty()
    }

    pub(crate) fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.stamps.get(path).copied()
    }

    pub(crate) fn must_reread(&self, path: &Path, real: &Tree) -> bool {
        self.thorough
            && matches!(real.stat(path), Ok(Some(info)) if Time::from(info.stx_ctime) < self.epoch_of(path).0)
    }

    /// The overlay leaves no whiteout for a file that it believes to have only in the upper directory.
    pub(crate) fn children(&self, directory: &Path) -> Vec<OsString> {
        names_in(&self.stamps, directory)
    }

    /// The names that the stage held in `directory`, and that were claimed, as all private ones are.
    pub(crate) fn claimed_children(&self, directory: &Path) -> Vec<OsString> {
        names_in(&self.epochs, directory)
    }
}

fn names_in<T>(paths: &BTreeMap<PathBuf, T>, directory: &Path) -> Vec<OsString> {
    let from = (Bound::Included(directory), Bound::Unbounded);
    let later = paths.range::<Path, _>(from).map(|(path, _)| path);
    later
        .take_while(|path| path.starts_with(directory))
        .filter(|path| path.parent() == Some(directory))
        .filter_map(|path| Some(path.file_name()?.into()))
        .collect()
}

/// Whether the real file is this one of an upper directory, as when a command that ended earlier wrote it too.
fn is_committed(path: &Path, info: &Statx, real: &Tree) -> bool {
    let staged = State::glance(info);
    let is_same = |real: Statx| State::glance(&real).resembles(&staged);
    staged.is_file() && real.stat(path).ok().flatten().is_some_and(is_same)
}

impl Stamp {
    pub(crate) fn of(info: &Statx) -> Self {
        let State {
            modified,
            changed,
            node,
            ..
        } = State::glance(info);
        Self {
            inode: info.stx_ino,
            born: info.stx_btime.into(),
            changed,
            modified,
            mode: node.mode,
            attributes: None,
        }
    }

    pub(crate) fn digest(attributes: &[Attribute]) -> Digest {
        crate::hasher::digest_of(format!("{attributes:?}").as_bytes())
    }

    /// Inode numbers are reused at once, so the time of birth counts too.
    pub(crate) fn is_same_inode(&self, info: &Statx) -> bool {
        (self.inode, self.born) == (info.stx_ino, info.stx_btime.into())
    }
}
