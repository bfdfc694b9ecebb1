//! Writes the real files that live on, and keeps their old bytes meanwhile.
//!
//! Those bytes are the start of `old/SLOT`, or of `still/SLOT` while `old/SLOT` is the file itself under another name.
//! Where the new version begins with the old, as when a file is renamed or grows, the staged file serves as that copy.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FlockOperation, OFlags};
use rustix::io::Errno;

use super::disk::Batch;
use crate::copies::{STILL, name_in, places_of};
use crate::copy;
use crate::entry::{Entry, Side};
use crate::inodes::{Inode, Inodes};
use crate::rewrite::Bytes;
use crate::staged::{Staged, old_place};
use crate::state::State;
use crate::tree::{Place, Tree};

/// A change with the two trees that it is committed between.
#[derive(Clone, Copy)]
pub(super) struct InPlace<'a> {
    pub(super) change: &'a Staged,
    pub(super) store: &'a Tree,
    pub(super) real: &'a Tree,
}

impl InPlace<'_> {
    /// Keeps the old bytes of `entry`, whose file is `inode`.
    pub(super) fn back_up(
        self,
        entry: &Entry,
        inode: &Inode<'_>,
        unsynced: &mut Batch<'_>,
    ) -> io::Result<()> {
        let real = self.real.place(&entry.path)?;
        let mut to = old_place(self.store, entry)?;
        if !entry.is_in_place() {
            // A roll-back gives the name back to this very file, if it can be held from here.
            if real.link(&to).is_err() {
                copy::copy(&real, &to, inode.old)?;
                unsynced.add(to);
                return Ok(());
            }
            self.store.make_directories(Path::new(STILL))?;
            to = self.store.place(&name_in(STILL, entry.slot))?;
            unsynced.add(to.sibling("."));
        }
        let staged = self.change.new_place(self.store, inode.new_names[0])?;
        if !(begins_with_old(&staged, &real, inode)? && staged.link(&to).is_ok()) {
            copy::copy(&real, &to, inode.old)?;
        }
        unsynced.add(to);
        Ok(())
    }

    /// Gives the file its content and metadata on the `goal` side. Returns where it is, unless nothing was to do.
    ///
    /// Fails with `EEXIST` if somebody else has written it, or is about to.
    pub(super) fn write(self, inode: &Inode<'_>, goal: Side) -> io::Result<Option<Place>> {
        let (wanted, other) = (inode.state(goal), inode.state(goal.other()));
        if wanted.equals(other) && wanted.modified == other.modified {
            return Ok(None);
        }
        let Some((place, now)) = self.find(inode) else {
            return Err(Errno::NOENT.into());
        };
        if goal == Side::After && !now.resembles(other) {
            return Err(Errno::EXIST.into());
        }
        // A roll-back that got to its end has let go of the old bytes.
        let is_back = goal == Side::Before && now.resembles(wanted);
        if is_back && self.old_bytes(inode.old_names[0]).is_none() {
            return Ok(None);
        }
        if inode.gets_new_content() {
            let file = copy::with_access(&place, |place| place.open_with(OFlags::RDWR))?;
            self.write_content(inode, &file, goal)?;
        }
        if wanted.attributes != other.attributes {
            copy::with_access(&place, |place| copy::set_attributes(&place.open()?, wanted))?;
        }
        // A write takes the set-id bits away, so the mode is read again.
        if State::glance(&place.stat()?).node.mode != wanted.node.mode {
            place.set_mode(wanted.node.mode)?;
        }
        copy::set_time(&place, wanted.modified)?;
        Ok(Some(place))
    }

    /// Once the change has committed, leaves in `old` just the old bytes of each file that lives on.
    pub(super) fn trim_copies(self, inodes: &Inodes<'_>) -> io::Result<()> {
        for inode in inodes.iter() {
            for entry in &inode.old_names {
                let Some(copy) = self.old_bytes(entry) else {
                    continue;
                };
                let old = old_place(self.store, entry)?;
                copy.rename(&old)?;
                let size = inode.old.node.size;
                if old.stat()?.stx_size <= size {
                    continue;
                }
                // An undo can cut the file back.
                if entry.keep.is_no() && entry.is_large_and_grows() {
                    old.remove(false)?;
                } else {
                    copy::with_access(&old, |old| old.open_with(OFlags::WRONLY)?.set_len(size))?;
                }
            }
        }
        Ok(())
    }

    fn write_content(self, inode: &Inode<'_>, file: &File, goal: Side) -> io::Result<()> {
        let staged = copy::open_stored(&self.change.new_place(self.store, inode.new_names[0])?)?;
        let new = Bytes {
            file: &staged,
            size: inode.new.node.size,
        };
        // Until the file is closed, this keeps SQLite from reading half of the write.
        let locked = rustix::fs::fcntl_lock(file, FlockOperation::NonBlockingLockExclusive);
        if goal == Side::After {
            if matches!(locked, Err(Errno::AGAIN | Errno::ACCESS)) {
                return Err(Errno::EXIST.into());
            }
            // The staged file serves as the old bytes only if it has been found to begin with them.
            let copy = self
                .old_bytes(inode.old_names[0])
                .and_then(|copy| copy.stat().ok());
            if copy.is_some_and(|copy| {
                staged
                    .metadata()
                    .is_ok_and(|info| info.ino() == copy.stx_ino)
            }) {
                return new.append_to(file, inode.old.node.size);
            }
            return new.write_over(file);
        }

        let copy = self.old_bytes(inode.old_names[0]).ok_or(Errno::NOENT)?;
        let old = Bytes {
            file: &copy::open_stored(&copy)?,
            size: inode.old.node.size,
        };
        if !Bytes::all_of(file)?.lie_between(old, new)? {
            return Err(Errno::EXIST.into());
        }
        old.write_over(file)
    }

    fn old_bytes(self, entry: &Entry) -> Option<Place> {
        places_of(&self.change.directory, Side::Before, entry.slot).pop()
    }

    /// A device's number may be another after a reboot, so only the inode's counts.
    fn find(self, inode: &Inode<'_>) -> Option<(Place, State)> {
        let names = inode.old_names.iter().chain(&inode.new_names);
        let in_tree = names.map(|entry| self.real.place(&entry.path));
        let in_store = inode
            .old_names
            .iter()
            .filter(|entry| !entry.is_in_place())
            .map(|entry| old_place(self.store, entry));
        in_tree.chain(in_store).flatten().find_map(|place| {
            let now = State::glance(&place.stat().ok()?);
            inode.is(&now).then_some((place, now))
        })
    }
}

fn begins_with_old(staged: &Place, real: &Place, inode: &Inode<'_>) -> io::Result<bool> {
    if !inode.gets_new_content() {
        return Ok(true);
    }
    if inode.new.node.size < inode.old.node.size {
        return Ok(false);
    }
    let old = Bytes {
        file: &copy::open_stored(real)?,
        size: inode.old.node.size,
    };
    Bytes::all_of(&copy::open_stored(staged)?)?.begin_with(old)
}
