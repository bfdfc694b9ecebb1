//! The real file system as a [`Tree`]. Nothing else in this crate needs Unix.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{FileType, Node, Tree};

/// This machine's file system.
#[derive(Clone, Copy, Debug)]
pub struct RealTree {
    user: u32,
}

impl RealTree {
    /// The file system as this process's user sees it.
    pub fn new() -> Self {
        Self {
            user: rustix::process::geteuid().as_raw(),
        }
    }
}

impl Default for RealTree {
    fn default() -> Self {
        Self::new()
    }
}

impl Tree for RealTree {
    fn lstat(&self, path: &Path) -> io::Result<Option<Node>> {
        let found = match fs::symlink_metadata(path) {
            Ok(found) => found,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let file_type = match found.file_type() {
            kind if kind.is_file() => FileType::File,
            kind if kind.is_dir() => FileType::Directory,
            kind if kind.is_symlink() => FileType::Symlink,
            _ => FileType::Special,
        };
        let mode = found.mode();
        // What both the group and the others may do holds whichever of them the user is.
        let permissions = if found.uid() == self.user {
            mode >> 6
        } else {
            (mode >> 3) & mode
        };
        Ok(Some(
            Node::new(file_type)
                .with_permissions(permissions)
                .with_size(found.len())
                .with_links(found.nlink()),
        ))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(path)?
            .map(|entry| Ok(entry?.file_name()))
            .collect()
    }
}
