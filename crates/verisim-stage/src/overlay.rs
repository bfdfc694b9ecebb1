//! The upper directory of an overlay, in which the kernel keeps what a command has written.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Statx};

use crate::tree::file_type;

/// The upper directory of an overlay, and the real directory that it lies over.
#[derive(Clone, Copy, Debug)]
pub struct Upper<'a> {
    /// The real directory.
    pub root: &'a Path,
    /// The upper directory.
    pub directory: BorrowedFd<'a>,
}

/// Whether this entry of an upper directory marks a real one as deleted.
pub(crate) fn is_whiteout(info: &Statx) -> bool {
    file_type(info) == FileType::CharacterDevice
        && (info.stx_rdev_major, info.stx_rdev_minor) == (0, 0)
}

/// `Path::join`, without the slash that it appends for an empty path.
pub(crate) fn join(root: &Path, relative: &Path) -> PathBuf {
    if relative.as_os_str().is_empty() {
        root.into()
    } else {
        root.join(relative)
    }
}
