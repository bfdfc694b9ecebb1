//! Opens up directories of ours whose modes keep us out, for as long as it takes to read them.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Statx;

use crate::copy;
use crate::state::State;
use crate::tree::{Tree, file_type};

/// Gives the modes back when dropped.
pub(crate) struct Unlocked<'a> {
    tree: &'a Tree,
    needed: u32,
    modes: RefCell<Vec<(PathBuf, u32)>>,
}

impl<'a> Unlocked<'a> {
    pub(crate) fn to_read(tree: &'a Tree) -> Self {
        Self {
            tree,
            needed: 0o500,
            modes: RefCell::default(),
        }
    }

    pub(crate) fn to_write(tree: &'a Tree) -> Self {
        Self {
            tree,
            needed: 0o700,
            modes: RefCell::default(),
        }
    }

    /// Call it for a directory before anything below it is used. Other entries are passed over.
    pub(crate) fn open_up(&self, path: &Path, state: &State) -> io::Result<()> {
        let user = rustix::process::geteuid;
        let is_locked = state.is_directory() && state.node.mode & self.needed != self.needed;
        if is_locked && !user().is_root() && user().as_raw() == state.owner.0 {
            self.tree
                .place(path)?
                .set_mode(state.node.mode | self.needed)?;
            self.modes.borrow_mut().push((path.into(), state.node.mode));
        }
        Ok(())
    }

    /// The state of `path` as it was found, whatever its mode.
    pub(crate) fn read(&self, path: &Path) -> io::Result<Option<State>> {
        let Some(info) = self.tree.stat(path)? else {
            return Ok(None);
        };
        self.open_up(path, &State::glance(&info))?;
        let place = self.tree.place(path)?;
        // Somebody else's unreadable file stays without a hash.
        let state = copy::read_as_owner(&place, &info)
            .or_else(|_| State::read(&place, &info).map(|read| read.0));
        state.map(Some)
    }
}

/// Visits everything below `top`, parents first and whatever their modes.
/// It enters the directories for which `visit` is true.
pub(crate) fn walk(
    tree: &Tree,
    top: &Path,
    mut visit: impl FnMut(&Path, &Statx) -> io::Result<bool>,
) -> io::Result<()> {
    let unlocked = Unlocked::to_write(tree);
    let mut pending = vec![top.to_path_buf()];
    while let Some(directory) = pending.pop() {
        let state = State::glance(&tree.place(&directory)?.stat()?);
        unlocked.open_up(&directory, &state)?;
        for name in tree.list(&directory)? {
            let path = directory.join(name);
            let Some(info) = tree.stat(&path)? else {
                continue;
            };
            let enters = visit(&path, &info)?;
            if enters && file_type(&info).is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

impl Drop for Unlocked<'_> {
    fn drop(&mut self) {
        for (path, mode) in self.modes.take().into_iter().rev() {
            // It may have been removed meanwhile.
            let _ = self
                .tree
                .place(&path)
                .and_then(|place| place.set_mode(mode));
        }
    }
}
