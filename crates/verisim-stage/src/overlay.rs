//! The upper directory of an overlay, in which the kernel keeps what a command has written.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, FileType, Gid, Statx};

use crate::copy;
use crate::error::{Context, Error};
use crate::state::State;
use crate::tree::{Tree, file_type, is_absent};

const SET_GROUP: u32 = 0o2000;
/// Each costs every command a few system calls.
const SHARED_DIRECTORIES_MAX: usize = 2000;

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

    /// Copies up the directories at the top that have a further group of the user's, and those like them below. The
    /// overlay would refuse to, since a sandbox knows one group only. What fails here is refused as it would have been.
    pub fn copy_up_shared_directories(&self) {
        let own = rustix::process::getegid();
        let mut groups = rustix::process::getgroups().unwrap_or_default();
        groups.retain(|group| *group != own);
        if groups.is_empty() || rustix::process::geteuid().is_root() {
            return;
        }
        let _ = self.copy_up_directories_of(&groups);
    }

    fn copy_up_directories_of(&self, groups: &[Gid]) -> io::Result<()> {
        let (real, upper) = (Tree::open(self.root)?, Tree::borrowed(self.directory)?);
        let top = upper.place(Path::new(""))?;
        let top_time = top.stat()?.stx_mtime.into();
        let mut made = Vec::new();
        let mut pending = VecDeque::from([PathBuf::new()]);
        while let Some(directory) = pending.pop_front() {
            let entries = std::fs::read_dir(self.root.join(&directory))
                .into_iter()
                .flatten()
                .flatten();
            for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                let relative = directory.join(entry.file_name());
                let place = real.place(&relative)?;
                let info = place.stat()?;
                let is_shared = groups.contains(&Gid::from_raw(info.stx_gid));
                // The copy is ours, and must not let us do more than the real one.
                let may_write = || rustix::fs::access(entry.path(), Access::WRITE_OK).is_ok();
                if is_shared && made.len() < SHARED_DIRECTORIES_MAX && may_write() {
                    upper.place(&relative)?.make_directory()?;
                    made.push((relative.clone(), State::read(&place, &info)?.0));
                    pending.push_back(relative);
                }
            }
        }
        for (relative, state) in made.iter().rev() {
            copy::set_metadata(&upper.place(relative)?, state)?;
        }
        copy::set_time(&top, top_time)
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
