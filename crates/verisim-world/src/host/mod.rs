//! The host world: processes, descriptors and files, as on Linux.
//!
//! There are no groups, so a file's owner gets its owner bits and every other user its other bits. The
//! umask is 0, and only the nine permission bits of a mode count.

mod call;
mod path;
mod state;
mod stored;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::call::{Access, Action, Call, Ending, Errno, Reply};
pub use self::path::{Name, Path};
pub use self::state::State;
pub use self::walk::{FinalLink, Place, walk};
use crate::{Error, World};

/// The most inodes that a host ever makes; their numbers are not reused.
pub const INODES_MAX: usize = 1 << 20;
/// The highest pid; pids are not reused.
const PID_MAX: usize = 1 << 22;
/// The first process, which adopts orphans and cannot end.
pub const INIT: Pid = 1;
/// The root directory.
pub const ROOT: Ino = 0;
/// The bits of a mode that count.
pub const MODE_BITS: Mode = 0o777;

/// A process's number.
pub type Pid = u32;
/// A user's number; 0 is root.
pub type Uid = u32;
/// A descriptor's number.
pub type Fd = u8;
/// An inode's number.
pub type Ino = u32;
/// Permission bits.
pub type Mode = u16;
/// A file's bytes.
pub type Content = Vec<u8>;
/// What a system call did.
pub type Delta = crate::Delta<Reply, Edit>;

/// Marks the host world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Host;

/// A process, running or waiting to be reaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// The process that may wait for it; 0 for [`INIT`].
    pub parent: Pid,
    /// Its user.
    pub uid: Uid,
    /// Its working directory.
    pub cwd: Ino,
    /// How it ended, once it has.
    pub ending: Option<Ending>,
    /// Its open descriptors.
    pub descriptors: BTreeMap<Fd, Descriptor>,
}

/// An open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Descriptor {
    /// The file, which outlives its names.
    pub inode: Ino,
    /// What it is open for.
    pub access: Access,
}

/// A file, directory or symbolic link.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inode {
    /// Its owner.
    pub owner: Uid,
    /// Its permission bits.
    pub mode: Mode,
    /// What it is.
    pub kind: Kind,
    /// A file's bytes.
    pub content: Content,
    /// A directory's names.
    pub entries: BTreeMap<Name, Ino>,
    /// The directory that names a directory; `None` for the root, and for one that was removed.
    pub parent: Option<Ino>,
}

/// What an inode is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link, with its target.
    Symlink(Box<Path>),
}

/// One change to a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are those of `Process` and `Inode`")]
pub enum Edit {
    /// A process with the next pid and no descriptors appears.
    Spawn { parent: Pid, uid: Uid, cwd: Ino },
    /// A directory loses a name.
    Unbind(Ino, Name),
    /// An empty inode with the next number appears under a name in `dir`.
    Create {
        dir: Ino,
        name: Name,
        kind: Kind,
        owner: Uid,
        mode: Mode,
    },
    /// A name in a directory comes to mean the last inode given.
    Bind(Ino, Name, Ino),
    /// A file is emptied.
    Truncate(Ino),
    /// A file grows by a byte.
    Append(Ino, u8),
    /// An inode's permission bits change.
    SetMode(Ino, Mode),
    /// A descriptor is opened, replaced or closed.
    SetDescriptor(Pid, Fd, Option<Descriptor>),
    /// A process's user changes.
    SetUid(Pid, Uid),
    /// A process's working directory changes.
    SetCwd(Pid, Ino),
    /// [`INIT`] adopts a process.
    Adopt(Pid),
    /// A process ends.
    End(Pid, Ending),
    /// A process disappears.
    Reap(Pid),
}

/// One statement about a host. An inode that nothing names or holds open has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are those of `Process` and `Inode`")]
pub enum Fact {
    /// A process exists.
    Process { pid: Pid, parent: Pid, uid: Uid },
    /// A running process's working directory.
    Cwd(Pid, Ino),
    /// A process has ended.
    Ended(Pid, Ending),
    /// A descriptor is open.
    Descriptor(Pid, Fd, Descriptor),
    /// An inode exists.
    Inode {
        inode: Ino,
        kind: Kind,
        owner: Uid,
        mode: Mode,
    },
    /// A file is not empty.
    Content(Ino, Content),
    /// A name in a directory means the last inode given.
    Entry(Ino, Name, Ino),
}

impl World for Host {
    type State = State;
    type Action = Action;
    type Delta = Delta;
    type Fact = Fact;

    fn apply(state: &mut State, delta: &Delta) -> Result<(), Error> {
        delta.edits().iter().try_for_each(|edit| state.edit(edit))
    }

    fn facts(state: &State) -> BTreeSet<Fact> {
        state.facts()
    }
}

impl Inode {
    /// Whether it is a directory.
    pub fn is_directory(&self) -> bool {
        matches!(self.kind, Kind::Directory)
    }

    /// Where it points, if it is a symbolic link.
    pub fn target(&self) -> Option<&Path> {
        match &self.kind {
            Kind::Symlink(target) => Some(target),
            Kind::File | Kind::Directory => None,
        }
    }

    fn empty(kind: Kind, owner: Uid, mode: Mode) -> Self {
        let mode = mode & MODE_BITS;
        Self {
            owner,
            mode,
            kind,
            content: Content::new(),
            entries: BTreeMap::new(),
            parent: None,
        }
    }
}
