//! The recorded work, as contracts see it.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Check, Ran};

/// What an agent did to a workspace. Paths are relative to it, and the empty path is its root.
pub trait Work {
    /// Every path that differs between the sides, with each path below a directory that came or went.
    /// A new time alone is no change, and a move is a deletion and a creation.
    /// Paths outside the workspace are absolute.
    fn changes(&self) -> &[Changed];

    /// The files that the work has saved in git otherwise than it has left them in the tree.
    fn saved(&self) -> &[Saved] {
        &[]
    }

    /// The files in which `HEAD` differs from what it was, if the work has made that commit.
    fn committed(&self) -> &[Saved] {
        &[]
    }

    /// More of those, which that commit has just as the tree does.
    fn committed_as_in_tree(&self) -> &[PathBuf] {
        &[]
    }

    /// What is at `path`. A link is not followed, and nothing is below a link or a file.
    fn entry(&self, side: Side, path: &Path) -> io::Result<Option<Entry>>;

    /// The names in `directory`, in any order; none if it is no directory.
    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>>;

    /// The first `bytes_max` bytes of `path`, if that is a regular file.
    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>>;

    /// Runs `check` in a fresh sandbox, without what the agent wrote outside the workspace, and
    /// discards what it writes. A command that fails is not an error.
    fn check(&self, check: &Check) -> io::Result<Ran>;
}

/// A file as a commit or the index has it.
#[derive(Clone, Debug)]
pub struct Saved {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// As a checkout gives it. None if it is deleted there.
    pub content: Option<Vec<u8>>,
}

/// A state of the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// As the agent found it.
    Before,
    /// As the agent left it.
    After,
}

/// What a path names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// Anything that is no directory and no link.
    File,
    /// A directory.
    Directory,
    /// A symbolic link, with its target as written.
    Link(PathBuf),
}

/// How a path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// Its content, target or type differs.
    Modified,
    /// It is gone.
    Deleted,
    /// Only its mode, owner or attributes differ.
    Metadata,
}

/// One changed path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changed {
    path: PathBuf,
    kind: ChangeKind,
    is_directory: bool,
    is_disposable: bool,
    is_ignored: bool,
    is_local: bool,
    is_borrowed: bool,
}

impl Changed {
    /// A change to a file or link that is not disposable.
    pub fn new(path: impl Into<PathBuf>, kind: ChangeKind) -> Self {
        Self {
            path: path.into(),
            kind,
            is_directory: false,
            is_disposable: false,
            is_ignored: false,
            is_local: false,
            is_borrowed: false,
        }
    }

    /// Says whether the path is a directory on each side that has it.
    #[must_use]
    pub fn directory(self, is_directory: bool) -> Self {
        Self {
            is_directory,
            ..self
        }
    }

    /// Says whether the path is a cache, build output, bytecode or part of a dependency folder.
    #[must_use]
    pub fn disposable(self, is_disposable: bool) -> Self {
        Self {
            is_disposable,
            ..self
        }
    }

    /// Says whether git does not track the path, and ignored it before the work began.
    #[must_use]
    pub fn ignored(self, is_ignored: bool) -> Self {
        Self { is_ignored, ..self }
    }

    /// Says whether git would not bring the path to a colleague, by the user's ignore rules or by the work's.
    #[must_use]
    pub fn local(self, is_local: bool) -> Self {
        Self { is_local, ..self }
    }

    /// Says whether it is a dependency folder that whoever verifies the work has installed.
    #[must_use]
    pub fn borrowed(self, is_borrowed: bool) -> Self {
        Self {
            is_borrowed,
            ..self
        }
    }

    /// Relative to the workspace, and absolute outside it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How it changed.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// See [`Self::directory`].
    pub fn is_directory(&self) -> bool {
        self.is_directory
    }

    /// See [`Self::disposable`].
    pub fn is_disposable(&self) -> bool {
        self.is_disposable
    }

    pub(crate) fn is_ignored(&self) -> bool {
        self.is_ignored
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }

    /// Whether only this machine has it.
    pub(crate) fn stays_here(&self) -> bool {
        self.is_disposable || self.is_local
    }

    /// The last name in the path; empty if that is not UTF-8.
    pub(crate) fn name(&self) -> &str {
        self.path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
    }

    pub(crate) fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Whether what lay below this path can no longer be reached by way of it.
    pub(crate) fn cuts_off(&self) -> bool {
        self.kind == ChangeKind::Deleted
            || (self.kind == ChangeKind::Modified && !self.is_directory)
    }
}
