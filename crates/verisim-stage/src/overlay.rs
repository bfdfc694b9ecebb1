//! The upper directory of an overlay, in which the kernel keeps what a command has written.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Statx};

use crate::copy;
use crate::error::{Context, Error};
use crate::state::State;
use crate::tree::{Tree, file_type, is_absent};

const SET_GROUP: u32 = 0o2000;

/// The upper directory of an overlay, and the real directory that it lies over.
#[derive(Clone, Copy, Debug)]
pub struct Upper<'a> {
    /// The real directory.
    pub root: &'a Path,
    /// The upper directory.
    pub directory: BorrowedFd<'a>,
}

impl Upper<'_> {
    /// Gives a new upper directory what its root passes on to new files, and a sandbox may not set: access control
    /// lists that name others, and a further group of the user's.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn inherit(&self) -> Result<(), Error> {
        let inherit = || {
            let root = Tree::open(self.root)?.place(Path::new(""))?;
            let (real, _) = State::read(&root, &root.stat()?)?;
            let is_ours = real.owner.0 == rustix::process::geteuid().as_raw();
            let passes_group_on = real.node.mode & SET_GROUP != 0;
            if !is_ours || (real.attributes.is_empty() && !passes_group_on) {
                return Ok(());
            }
            copy::set_metadata(
                &Tree::borrowed(self.directory)?.place(Path::new(""))?,
                &real,
            )
        };
        match inherit() {
            // Somebody's temporary directory may have gone since it was staged.
            Err(error) if is_absent(&error) => Ok(()),
            outcome => outcome.doing("pass on the access rights of", self.root),
        }
    }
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
