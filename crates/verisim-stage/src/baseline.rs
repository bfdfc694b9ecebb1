//! A stage that outlives its command, because background processes still use it.
//!
//! After each commit or refusal the overlay's view is made equal to the real tree again, and a
//! [`Baseline`] notes how the upper directories looked then. The next change is what differs from that.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Statx;
use serde::{Deserialize, Serialize};
use verisim_gate::Digest;

use crate::copy;
use crate::epoch::Epoch;
use crate::error::{Context, Error};
use crate::manifest::{self, StoredPath};
use crate::overlay::{Upper, is_whiteout, join};
use crate::state::{self, Attribute, State, Time};
use crate::tree::{Place, Tree, file_type};
use crate::unlocked::walk;

/// The moment at which a stage last equalled the real tree, and what its upper directories held then.
#[derive(Debug)]
pub struct Baseline {
    epoch: Epoch,
    stamps: BTreeMap<PathBuf, Stamp>,
    thorough: bool,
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
}

impl Baseline {
    /// For a stage that was empty at `epoch`.
    pub fn empty(epoch: Epoch) -> Self {
        Self {
            epoch,
            stamps: BTreeMap::new(),
            thorough: false,
        }
    }

    /// Notes what `uppers` hold. `epoch` was taken before they were made to equal the real tree.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn record(epoch: Epoch, uppers: &[Upper<'_>]) -> Result<Self, Error> {
        let mut baseline = Self::empty(epoch);
        for upper in uppers {
            let tree = Tree::borrowed(upper.directory).doing("read the stage of", upper.root)?;
            let mut note = |relative: &Path, info: &Statx| {
                let mut stamp = Stamp::of(info);
                if file_type(info).is_dir() {
                    let read = |place: &Place| state::attributes(&place.open()?);
                    stamp.attributes = Some(Stamp::digest(
                        &copy::with_access(&tree.place(relative)?, read)?.0,
                    ));
                }
                if !is_whiteout(info) {
                    baseline.stamps.insert(join(upper.root, relative), stamp);
                }
                Ok(true)
            };
            let top = Path::new("");
            let noted = tree.place(top).and_then(|place| note(top, &place.stat()?));
            noted
                .and_then(|_| walk(&tree, top, note))
                .doing("read the stage of", upper.root)?;
        }
        Ok(baseline)
    }

    /// Reads what [`Baseline::save`] wrote.
    ///
    /// # Errors
    /// If the file is missing, damaged or of a newer format.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let (Header { epoch }, stamps) = manifest::read::<_, (StoredPath, Stamp)>(path)?;
        Ok(Self {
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
        manifest::write(path, &Header { epoch: self.epoch }, stamps)
    }

    /// For the last look at a stage: compares contents too, since a write through `mmap` may leave no trace.
    pub fn distrust_times(&mut self) {
        self.thorough = true;
    }

    pub(crate) fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.stamps.is_empty()
    }

    pub(crate) fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.stamps.get(path).copied()
    }

    pub(crate) fn must_reread(&self, path: &Path, real: &Tree) -> bool {
        self.thorough
            && matches!(real.stat(path), Ok(Some(info)) if Time::from(info.stx_ctime) < self.epoch.0)
    }

    /// The overlay leaves no whiteout for a file that it believes to have only in the upper directory.
    pub(crate) fn children(&self, directory: &Path) -> Vec<OsString> {
        let from = (
            std::ops::Bound::Included(directory),
            std::ops::Bound::Unbounded,
        );
        let below = self
            .stamps
            .range::<Path, _>(from)
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(directory));
        below
            .filter(|path| path.parent() == Some(directory))
            .filter_map(|path| Some(path.file_name()?.into()))
            .collect()
    }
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
