//! Calls that add, move and remove names.

use verisim_world::host::{
    Delta, Edit, Errno, FinalLink, Ino, Kind, MODE_BITS, Mode, Name, Path, Place, ROOT,
};

use super::{Caller, Outcome, READ, WRITE, refuse_if};

impl Caller<'_> {
    pub(super) fn mkdir(&self, path: &Path, mode: Mode) -> Outcome {
        self.create(self.walk(path, FinalLink::Keep)?, Kind::Directory, mode)
    }

    pub(super) fn symlink(&self, target: &Path, path: &Path) -> Outcome {
        let place = self.walk(path, FinalLink::Keep)?;
        self.create(place, Kind::Symlink(Box::new(target.clone())), MODE_BITS)
    }

    pub(super) fn create(&self, place: Place, kind: Kind, mode: Mode) -> Outcome {
        let name = self.free_name(place)?;
        self.require_write(place.dir)?;
        let (owner, mode) = (self.process.uid, mode & MODE_BITS);
        Ok(Delta::default().with(Edit::Create {
            dir: place.dir,
            name,
            kind,
            owner,
            mode,
        }))
    }

    pub(super) fn link(&self, from: &Path, to: &Path) -> Outcome {
        let (number, source) = self.find(from, FinalLink::Keep)?;
        let place = self.walk(to, FinalLink::Keep)?;
        let name = self.free_name(place)?;
        let usable = source.kind == Kind::File && self.require(source, READ | WRITE).is_ok();
        refuse_if(!self.owns(source) && !usable, Errno::EPERM)?;
        self.require_write(place.dir)?;
        refuse_if(source.is_directory(), Errno::EPERM)?;
        Ok(Delta::default().with(Edit::Bind(place.dir, name, number)))
    }

    pub(super) fn unlink(&self, path: &Path) -> Outcome {
        let place = self.walk(path, FinalLink::Keep)?;
        let name = place.name.ok_or(Errno::EISDIR)?;
        let inode = self.inode(place.inode.ok_or(Errno::ENOENT)?)?;
        self.require_write(place.dir)?;
        refuse_if(inode.is_directory(), Errno::EISDIR)?;
        Ok(Delta::default().with(Edit::Unbind(place.dir, name)))
    }

    pub(super) fn rename(&self, from: &Path, to: &Path) -> Outcome {
        let (old, new) = (
            self.walk(from, FinalLink::Keep)?,
            self.walk(to, FinalLink::Keep)?,
        );
        let (old_name, new_name) = old.name.zip(new.name).ok_or(Errno::EBUSY)?;
        let moved = old.inode.ok_or(Errno::ENOENT)?;
        refuse_if(self.is_removed(new.dir), Errno::ENOENT)?;
        refuse_if(self.encloses(moved, new.dir), Errno::EINVAL)?;
        refuse_if(
            new.inode
                .is_some_and(|replaced| self.encloses(replaced, old.dir)),
            Errno::ENOTEMPTY,
        )?;
        if new.inode == Some(moved) {
            return Ok(Delta::default());
        }
        self.check_move(moved, old.dir, new)?;
        Ok(Delta::default()
            .with(Edit::Unbind(old.dir, old_name))
            .with(Edit::Bind(new.dir, new_name, moved)))
    }

    fn check_move(&self, moved: Ino, old_dir: Ino, new: Place) -> Result<(), Errno> {
        self.require_write(old_dir)?;
        self.require_write(new.dir)?;
        let moved = self.inode(moved)?;
        let replaced = new.inode.map(|number| self.inode(number)).transpose()?;
        if let Some(replaced) = replaced {
            refuse_if(
                moved.is_directory() && !replaced.is_directory(),
                Errno::ENOTDIR,
            )?;
            refuse_if(
                !moved.is_directory() && replaced.is_directory(),
                Errno::EISDIR,
            )?;
        }
        // A directory that changes parent has its `..` rewritten.
        if moved.is_directory() && old_dir != new.dir {
            self.require(moved, WRITE)?;
        }
        refuse_if(
            replaced.is_some_and(|replaced| !replaced.entries.is_empty()),
            Errno::ENOTEMPTY,
        )
    }

    fn free_name(&self, place: Place) -> Result<Name, Errno> {
        let name = place
            .name
            .filter(|_| place.inode.is_none())
            .ok_or(Errno::EEXIST)?;
        refuse_if(self.is_removed(place.dir), Errno::ENOENT)?;
        Ok(name)
    }

    fn require_write(&self, dir: Ino) -> Result<(), Errno> {
        self.require(self.inode(dir)?, WRITE)
    }

    fn is_removed(&self, dir: Ino) -> bool {
        dir != ROOT
            && self
                .state
                .inode(dir)
                .is_none_or(|inode| inode.parent.is_none())
    }

    fn encloses(&self, ancestor: Ino, dir: Ino) -> bool {
        let upward = std::iter::successors(Some(dir), |&dir| self.state.inode(dir)?.parent);
        // The bound ends a cycle, which only a loaded or imagined state can hold.
        upward
            .take(self.state.inodes().len())
            .any(|dir| dir == ancestor)
    }
}
