//! Holds on to git's files as they were when a command began. Git replaces them and never rewrites them.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::git::location::Location;
use crate::view::Outlook;

/// The workspace's repository at the start of a command: the base from which its work and another's are merged.
#[derive(Debug)]
pub struct GitStart {
    pub(super) location: Location,
    pub(super) head: String,
    pub(super) branch: Held,
    pub(super) packed_refs: Held,
    pub(super) index: Held,
}

/// A file that may not have existed. Holding it so does not count as having it open.
#[derive(Debug)]
pub(super) struct Held(Option<OwnedFd>);

impl GitStart {
    /// `None` unless `workspace` is the top of a work tree.
    pub fn of(workspace: &Path) -> Option<Self> {
        let location = Location::of_work_tree(Outlook::REAL, workspace)?;
        let head = String::from_utf8(Outlook::REAL.read(&location.own.join("HEAD"))?).ok()?;
        // In this order, so that the index is no older than the branch.
        let branch = branch_of(&head).and_then(|name| Held::at(&location.common.join(name)).0);
        let packed_refs = Held::at(&location.common.join("packed-refs"));
        let index = Held::at(&location.own.join("index"));
        Some(Self {
            location,
            head,
            branch: Held(branch),
            packed_refs,
            index,
        })
    }

    /// The branch that was checked out, such as `refs/heads/main`.
    pub(super) fn branch_name(&self) -> Option<&str> {
        branch_of(&self.head)
    }
}

impl Held {
    fn at(path: &Path) -> Self {
        let flags = OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        Self(rustix::fs::open(path, flags, Mode::empty()).ok())
    }

    /// Empty if there was no file, and `None` if it cannot be read.
    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let Some(file) = &self.0 else {
            return Some(Vec::new());
        };
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Outlook::REAL.read(Path::new(&path))
    }
}

fn branch_of(head: &str) -> Option<&str> {
    let name = head.strip_prefix("ref: ")?.trim_end();
    (name.starts_with("refs/heads/") && !name.contains("..")).then_some(name)
}
