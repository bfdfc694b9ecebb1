//! One path of a change.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, FileEffect};

use crate::state::{Identity, State};

/// A file that grows beyond this is not stored again for each addition.
const LARGE_BYTES_MIN: u64 = 256 << 10;

/// One side of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        if self == Self::Before {
            Self::After
        } else {
            Self::Before
        }
    }
}

/// What becomes of the content that a change displaces from one path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// There is none, or git or a tool can bring it back, or it is the agent's own. It is mere undo data.
    #[default]
    No,
    /// It is the user's, and outlives the undo data.
    Quietly,
    /// The same, and the user is told, since this is more than an edit.
    AsLoss,
}

impl Keep {
    /// Whether the content is mere undo data.
    pub fn is_no(&self) -> bool {
        *self == Self::No
    }
}

/// A change's entries are sorted by path, so parents come first and a subtree is contiguous.
/// The parent of every effect is an entry too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(with = "crate::manifest::path")]
    pub(crate) path: PathBuf,
    pub(crate) before: Option<State>,
    pub(crate) after: Option<State>,
    /// A directory that stays as it is, but for the time that follows from work inside it. It is no effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) incidental: bool,
    /// Somebody else changed the path while the command ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) conflict: bool,
    /// Names this entry's displaced file in the undo store.
    pub(crate) slot: usize,
    #[serde(default, skip_serializing_if = "Keep::is_no")]
    pub(crate) keep: Keep,
    /// The real file that the new version is: it was written in place, or renamed or linked to here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) continues: Option<Identity>,
}

impl Entry {
    pub(crate) fn new(path: PathBuf, before: Option<State>, after: Option<State>) -> Self {
        Self {
            path,
            before,
            after,
            incidental: false,
            conflict: false,
            slot: 0,
            keep: Keep::No,
            continues: None,
        }
    }

    pub(crate) fn state(&self, side: Side) -> Option<&State> {
        match side {
            Side::Before => self.before.as_ref(),
            Side::After => self.after.as_ref(),
        }
    }

    /// The state on `side`, if it is something other than a directory, and so has an inode to store.
    pub(crate) fn stored(&self, side: Side) -> Option<&State> {
        self.state(side).filter(|state| !state.is_directory())
    }

    pub(crate) fn file(&self, side: Side) -> Option<&State> {
        self.state(side).filter(|state| state.is_file())
    }

    /// The hash of the regular file on `side`, if there is one and it could be read.
    pub(crate) fn digest(&self, side: Side) -> Option<Digest> {
        self.file(side)?.node.digest
    }

    /// The size of the regular file on `side`, or 0.
    pub(crate) fn size(&self, side: Side) -> u64 {
        self.file(side).map_or(0, |file| file.node.size)
    }

    /// Whether the bytes of a file, or the target of a link, leave this path.
    pub(crate) fn displaces_content(&self) -> bool {
        let Some(old) = self.stored(Side::Before).filter(|old| old.node.size > 0) else {
            return false;
        };
        let stays =
            |new: &State| new.node.kind == old.node.kind && new.node.digest == old.node.digest;
        old.node.digest.is_none() || !self.after.as_ref().is_some_and(stays)
    }

    /// Whether the path names the same file on both sides.
    pub(crate) fn is_in_place(&self) -> bool {
        self.file(Side::Before)
            .is_some_and(|old| self.continues == Some(old.identity))
    }

    pub(crate) fn has_one_old_name(&self) -> bool {
        self.file(Side::Before).is_some_and(|old| old.links == 1)
    }

    pub(crate) fn is_large_and_grows(&self) -> bool {
        let size = self.size(Side::Before);
        self.is_in_place() && size >= LARGE_BYTES_MIN && size < self.size(Side::After)
    }

    pub(crate) fn is_directory(&self, side: Side) -> bool {
        self.state(side).is_some_and(State::is_directory)
    }

    /// A directory that its owner may not search, and that must be opened up to reach what is below it.
    pub(crate) fn is_locked(&self) -> bool {
        self.before
            .as_ref()
            .is_some_and(|state| state.is_directory() && state.node.mode & 0o500 != 0o500)
    }

    pub(crate) fn effect(&self) -> FileEffect<'_> {
        let node = |side| self.state(side).map(|state| state.node);
        FileEffect {
            path: &self.path,
            before: node(Side::Before),
            after: node(Side::After),
        }
    }

    /// Keeps a directory that is on both sides as it is now.
    pub(crate) fn make_incidental(&mut self) {
        let modified = self
            .after
            .iter()
            .chain(&self.before)
            .map(|state| state.modified)
            .max();
        self.after = self
            .before
            .clone()
            .zip(modified)
            .map(|(state, modified)| State { modified, ..state });
        (self.incidental, self.conflict) = (true, false);
    }
}

pub(crate) fn position(entries: &[Entry], path: &Path) -> Option<usize> {
    entries
        .binary_search_by(|entry| entry.path.as_path().cmp(path))
        .ok()
}

/// The entries at and below `path`.
pub(crate) fn subtree<'a>(entries: &'a [Entry], path: &Path) -> &'a [Entry] {
    let rest = &entries[entries.partition_point(|entry| entry.path.as_path() < path)..];
    &rest[..rest.partition_point(|entry| entry.path.starts_with(path))]
}
