//! A file tree that is read one path at a time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// A file tree. Every path given to it is absolute, with no `.`, `..` or link above its last name.
pub trait Tree: Debug + Send + Sync {
    /// What is at `path`, without following a link there.
    fn lstat(&self, path: &Path) -> io::Result<Option<Node>>;

    /// The target of the link at `path`.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;

    /// The names in the directory at `path`, in any order.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>>;
}

/// The type of a [`Node`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FileType {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

/// One entry of a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    file_type: FileType,
    permissions: Option<u32>,
    size: Option<u64>,
    links: Option<u64>,
}

/// A tree in memory. Adding a path adds the directories above it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MemoryTree {
    entries: BTreeMap<PathBuf, (Node, Option<PathBuf>)>,
}

impl Node {
    /// An entry of which only the type is known.
    pub fn new(file_type: FileType) -> Self {
        Self {
            file_type,
            permissions: None,
            size: None,
            links: None,
        }
    }

    /// Sets what the user surely may do without privileges: 4 to read, 2 to write and 1 to execute or enter.
    #[must_use]
    pub fn with_permissions(self, permissions: u32) -> Self {
        Self {
            permissions: Some(permissions & 7),
            ..self
        }
    }

    /// Sets the length in bytes.
    #[must_use]
    pub fn with_size(self, size: u64) -> Self {
        Self {
            size: Some(size),
            ..self
        }
    }

    /// Sets the number of hard links.
    #[must_use]
    pub fn with_links(self, links: u64) -> Self {
        Self {
            links: Some(links),
            ..self
        }
    }

    /// The type.
    pub fn file_type(&self) -> FileType {
        self.file_type
    }

    /// What the user surely [may do](Self::with_permissions), if known.
    pub fn permissions(&self) -> Option<u32> {
        self.permissions
    }

    /// The length in bytes, if known.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// The number of hard links, if known.
    pub fn links(&self) -> Option<u64> {
        self.links
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.file_type == FileType::Directory
    }

    pub(crate) fn permits(&self, wanted: u32) -> bool {
        self.permissions
            .is_some_and(|permissions| permissions & wanted == wanted)
    }
}

impl MemoryTree {
    /// A tree with only its root.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file of unknown size.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.node(
            path,
            Node::new(FileType::File).with_permissions(6).with_links(1),
        )
    }

    /// Adds an executable file.
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        self.node(
            path,
            Node::new(FileType::File).with_permissions(7).with_links(1),
        )
    }

    /// Adds a directory.
    pub fn directory(self, path: impl Into<PathBuf>) -> Self {
        self.node(path, open_directory())
    }

    /// Adds a symbolic link.
    pub fn link(self, path: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        self.with(
            path.into(),
            Node::new(FileType::Symlink),
            Some(target.into()),
        )
    }

    /// Adds any entry.
    pub fn node(self, path: impl Into<PathBuf>, node: Node) -> Self {
        self.with(path.into(), node, None)
    }

    fn with(mut self, path: PathBuf, node: Node, target: Option<PathBuf>) -> Self {
        for above in path.ancestors().skip(1) {
            self.entries
                .entry(above.into())
                .or_insert((open_directory(), None));
        }
        self.entries.insert(path, (node, target));
        self
    }
}

impl Tree for MemoryTree {
    fn lstat(&self, path: &Path) -> io::Result<Option<Node>> {
        Ok(self
            .entries
            .get(path)
            .map(|entry| entry.0)
            .or_else(|| path.parent().is_none().then(open_directory)))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.entries
            .get(path)
            .and_then(|entry| entry.1.clone())
            .ok_or(io::ErrorKind::InvalidInput.into())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let children = below(&self.entries, path).filter(|(child, _)| child.parent() == Some(path));
        Ok(children
            .filter_map(|(child, _)| child.file_name().map(Into::into))
            .collect())
    }
}

/// The entries strictly below `top`, which sort directly after it.
pub(crate) fn below<'a, T>(
    entries: &'a BTreeMap<PathBuf, T>,
    top: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    entries
        .range::<Path, _>((Bound::Excluded(top), Bound::Unbounded))
        .take_while(move |(path, _)| path.starts_with(top))
}

fn open_directory() -> Node {
    Node::new(FileType::Directory).with_permissions(7)
}
