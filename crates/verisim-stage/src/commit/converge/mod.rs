//! Makes the real tree equal one side of a change, from any point between the two.
//!
//! A commit converges on the new side and a roll-back on the old one, by the same passes.

pub(super) mod new_trees;

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::disk::{Batch, Disk, Step};
use super::in_place::InPlace;
use crate::copy;
use crate::entry::{Entry, Side};
use crate::error::{Context, Error};
use crate::inodes::{Inode, Inodes};
use crate::staged::{Staged, old_place};
use crate::state::State;
use crate::tree::{self, Place, Tree};

pub(super) struct Converge<'a> {
    change: &'a Staged,
    goal: Side,
    disk: &'a Disk,
    real: Tree,
    store: Tree,
    inodes: Inodes<'a>,
    /// Paths that are a directory on one side only, and something else on the other.
    retyped: HashSet<&'a Path>,
    /// The slots for which a temporary file waits.
    prepared: HashSet<usize>,
    /// The slots that come into place with a [whole directory](new_trees).
    in_new_trees: HashSet<usize>,
    /// The first temporary copy of each file that has several names.
    copies: HashMap<(u64, u64), PathBuf>,
    /// The last two directories that were found to share a mount, which the next file's mostly are too.
    linkable: Option<[Rc<OwnedFd>; 2]>,
    unsynced: Batch<'a>,
    spared: Vec<PathBuf>,
}

type Pass<'a> = fn(&mut Converge<'a>, &Entry) -> io::Result<()>;

impl<'a> Converge<'a> {
    pub(super) fn new(change: &'a Staged, goal: Side, disk: &'a Disk) -> Result<Self, Error> {
        let retyped = change.entries.iter().filter(|entry| {
            entry.before.is_some()
                && entry.after.is_some()
                && entry.is_directory(goal) != entry.is_directory(goal.other())
        });
        Ok(Self {
            change,
            goal,
            disk,
            real: Tree::real().doing("open", Path::new("/"))?,
            store: change.store()?,
            inodes: Inodes::of(&change.entries),
            retyped: retyped.map(|entry| entry.path.as_path()).collect(),
            prepared: HashSet::new(),
            in_new_trees: HashSet::new(),
            copies: HashMap::new(),
            linkable: None,
            unsynced: disk.batch(),
            spared: Vec::new(),
        })
    }

    /// Returns the paths that a roll-back has spared.
    pub(super) fn run(mut self) -> Result<Vec<PathBuf>, Error> {
        let entries = &self.change.entries;
        self.pass("open up", entries.iter(), Self::open_up)?;
        let mut trees = new_trees::find(self.change);
        if self.goal == Side::After {
            trees.retain(|tree| self.can_rename(tree).unwrap_or(false));
            let slots = trees.iter().copied().flatten().map(|entry| entry.slot);
            self.in_new_trees.extend(slots);
        } else {
            for tree in trees.drain(..) {
                let given = self.disk.run(Step::Store, || self.give_back(tree));
                given.doing("take back", &tree[0].path)?;
            }
            self.pass("write", entries.iter(), Self::write_in_place)?;
            self.sync()?;
            self.pass("clean up beside", entries.iter(), Self::remove_temporary)?;
            // New files go first, which frees the space that a full disk needs for the old ones.
            self.pass("remove", entries.iter().rev(), Self::remove_addition)?;
        }
        // Whatever needs space happens here, before anything is replaced.
        self.pass("write", entries.iter(), Self::prepare)?;
        if self.goal == Side::After {
            self.pass("write", entries.iter(), Self::write_in_place)?;
        }
        self.sync()?;
        self.pass("remove", entries.iter().rev(), Self::remove)?;
        self.pass("replace", entries.iter(), Self::install)?;
        for tree in trees {
            self.rename_whole(tree)?;
        }
        self.pass(
            "set the mode and time of",
            entries.iter().rev(),
            Self::finish_directory,
        )?;
        self.sync()?;
        Ok(self.spared)
    }

    fn pass(
        &mut self,
        action: &'static str,
        entries: impl Iterator<Item = &'a Entry>,
        pass: Pass<'a>,
    ) -> Result<(), Error> {
        for entry in entries {
            let Err(error) = pass(self, entry) else {
                continue;
            };
            let interfered = tree::is_absent(&error)
                || matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::EXIST | Errno::NOTEMPTY)
                );
            match (interfered, self.goal) {
                (true, Side::After) => return Err(Error::Conflict(vec![entry.path.clone()])),
                (true, Side::Before) if self.spared.contains(&entry.path) => {}
                (true, Side::Before) => self.spared.push(entry.path.clone()),
                (false, _) => return Err(error).doing(action, &entry.path),
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Error> {
        std::mem::replace(&mut self.unsynced, self.disk.batch())
            .sync()
            .doing("sync the files of", &self.change.directory)
    }

    fn current(&self, entry: &Entry) -> io::Result<Option<State>> {
        Ok(self.real.stat(&entry.path)?.as_ref().map(State::glance))
    }

    /// Lets us work inside a directory of ours whose mode forbids it.
    fn open_up(&mut self, entry: &Entry) -> io::Result<()> {
        if !entry.is_directory(Side::Before) && !entry.is_directory(Side::After) {
            return Ok(());
        }
        match self.current(entry)? {
            Some(now) if now.is_directory() && now.node.mode & 0o700 != 0o700 && is_ours(&now) => {
                self.disk.run(Step::Publish, || {
                    self.real
                        .place(&entry.path)?
                        .set_mode(now.node.mode | 0o700)
                })
            }
            _ => Ok(()),
        }
    }

    /// Each file is written once, at the first of its old names.
    fn write_in_place(&mut self, entry: &Entry) -> io::Result<()> {
        let Some(inode) = self.inodes.at(entry, Side::Before) else {
            return Ok(());
        };
        if inode.old_names[0].slot != entry.slot {
            return Ok(());
        }
        let in_place = InPlace {
            change: self.change,
            store: &self.store,
            real: &self.real,
        };
        let write = || in_place.write(inode, self.goal);
        match self.disk.run(Step::Publish, write) {
            Ok(Some(place)) => self.unsynced.add(place),
            // It has lost its name already, and a copy takes its place.
            Err(error) if tree::is_absent(&error) && !entry.is_in_place() => {}
            other => drop(other?),
        }
        Ok(())
    }

    fn remove_temporary(&mut self, entry: &Entry) -> io::Result<()> {
        match self.disk.run(Step::Prepare, || {
            self.real.place(&self.temporary(entry))?.remove(false)
        }) {
            Err(error)
                if tree::is_absent(&error) || error.kind() == io::ErrorKind::PermissionDenied =>
            {
                Ok(())
            }
            removed => removed,
        }
    }

    fn remove_addition(&mut self, entry: &Entry) -> io::Result<()> {
        if entry.before.is_none() {
            self.remove(entry)
        } else {
            Ok(())
        }
    }

    fn prepare(&mut self, entry: &Entry) -> io::Result<()> {
        let Some(wanted) = entry.state(self.goal) else {
            return Ok(());
        };
        if self.in_new_trees.contains(&entry.slot) {
            return Ok(());
        }
        if wanted.is_directory() {
            return if self.blocker(&entry.path).is_none() {
                self.make_directory(entry)
            } else {
                Ok(())
            };
        }
        if self.needs_no_name(entry)? {
            return Ok(());
        }
        if self.goal == Side::After
            && let Some(inode) = self.inodes.at(entry, Side::After)
        {
            self.link_temporary(entry, inode)?;
            self.prepared.insert(entry.slot);
            let to = self.real.place(&self.temporary(entry))?;
            self.unsynced.add(to);
            return Ok(());
        }
        let (from, temporary) = (self.source(entry)?, self.temporary(entry));
        let to = self.real.place(&temporary)?;
        if entry.state(self.goal.other()).is_none() && self.same_mount(from, to)? {
            return Ok(());
        }
        self.write_temporary(entry, wanted)
    }

    /// Whether the right file has the name of `entry` already.
    fn needs_no_name(&self, entry: &Entry) -> io::Result<bool> {
        if self.inodes.stays_at(entry) {
            return Ok(true);
        }
        if self.goal == Side::After {
            return Ok(false);
        }
        let now = self.current(entry)?;
        Ok(now.is_some_and(|now| is_restored(entry, &now)))
    }

    /// A rename is a new name and the removal of the old one, so that any order of them comes out right.
    fn link_temporary(&self, entry: &Entry, inode: &Inode<'_>) -> io::Result<()> {
        let file = self.real.place(&inode.old_names[0].path)?;
        let to = self.real.place(&self.temporary(entry))?;
        self.disk.run(Step::Prepare, || {
            if !inode.is(&State::glance(&file.stat()?)) {
                return Err(Errno::EXIST.into());
            }
            if file.link(&to).is_err() {
                return copy::copy(&self.source(entry)?, &to, inode.new);
            }
            inode.linked_number.set(Some(to.stat()?.stx_ino));
            Ok(())
        })
    }

    fn same_mount(&mut self, one: Place, other: Place) -> io::Result<bool> {
        let mount = |place: &Place| {
            place
                .sibling(".")
                .stat()
                .map(|info| (info.stx_mnt_id, info.stx_dev_minor))
        };
        let is_known = |[a, b]: &[_; 2]| Rc::ptr_eq(a, &one.parent) && Rc::ptr_eq(b, &other.parent);
        if !self.linkable.as_ref().is_some_and(is_known) {
            self.linkable = (mount(&one)? == mount(&other)?).then_some([one.parent, other.parent]);
        }
        Ok(self.linkable.is_some())
    }

    fn write_temporary(&mut self, entry: &Entry, wanted: &State) -> io::Result<()> {
        let (from, temporary) = (self.source(entry)?, self.temporary(entry));
        let to = self.real.place(&temporary)?;
        let twin = self
            .copies
            .get(&wanted.identity)
            .map(|first| self.real.place(first))
            .transpose()?;
        let copied = self.disk.run(Step::Prepare, || {
            if twin.as_ref().unwrap_or(&from).link(&to).is_ok() {
                return Ok(false);
            }
            copy::copy(&from, &to, wanted).map(|()| true)
        })?;
        if copied {
            self.copies
                .extend((wanted.links > 1).then_some((wanted.identity, temporary)));
            self.unsynced.add(to);
        }
        self.prepared.insert(entry.slot);
        Ok(())
    }

    fn remove(&mut self, entry: &Entry) -> io::Result<()> {
        if entry.state(self.goal).is_some() && !self.retyped.contains(&*entry.path) {
            return Ok(());
        }
        let stays = |now: &State| {
            entry
                .state(self.goal)
                .is_some_and(|wanted| wanted.is_directory() == now.is_directory())
        };
        let Some(now) = self.current(entry)?.filter(|now| !stays(now)) else {
            return Ok(());
        };
        self.expect_other_side(entry, &now)?;
        self.disk.run(Step::Publish, || {
            self.real.place(&entry.path)?.remove(now.is_directory())
        })?;
        if now.is_directory() {
            self.real.forget();
        }
        Ok(())
    }

    fn install(&mut self, entry: &Entry) -> io::Result<()> {
        let Some(wanted) = entry.state(self.goal) else {
            return Ok(());
        };
        if self.in_new_trees.contains(&entry.slot) {
            return Ok(());
        }
        if wanted.is_directory() {
            return if self.blocker(&entry.path).is_some() {
                self.make_directory(entry)
            } else {
                Ok(())
            };
        }
        let to = self.real.place(&entry.path)?;
        if !self.prepared.contains(&entry.slot) {
            if self.needs_no_name(entry)? {
                return Ok(());
            }
            match self
                .disk
                .run(Step::Publish, || self.source(entry)?.link(&to))
            {
                // A file system without hard links.
                Err(error)
                    if matches!(
                        Errno::from_io_error(&error),
                        Some(Errno::PERM | Errno::NOTSUP | Errno::XDEV)
                    ) =>
                {
                    self.write_temporary(entry, wanted)?;
                }
                linked => return linked,
            }
        }
        let (temporary, now) = (
            self.real.place(&self.temporary(entry))?,
            self.current(entry)?,
        );
        let expected = now
            .as_ref()
            .map_or(Ok(()), |now| self.expect_other_side(entry, now));
        let installed = expected.and_then(|()| {
            self.disk
                .run(Step::Publish, || rename(&temporary, &to, now.is_some()))
        });
        installed.inspect_err(|_| drop(self.disk.run(Step::Prepare, || temporary.remove(false))))
    }

    fn make_directory(&mut self, entry: &Entry) -> io::Result<()> {
        if self.current(entry)?.is_some_and(|now| now.is_directory()) {
            return Ok(());
        }
        self.disk.run(Step::Prepare, || {
            self.real.place(&entry.path)?.make_directory()
        })
    }

    fn finish_directory(&mut self, entry: &Entry) -> io::Result<()> {
        let Some(wanted) = entry.state(self.goal).filter(|state| state.is_directory()) else {
            return Ok(());
        };
        let place = self.real.place(&entry.path)?;
        let now = self
            .current(entry)?
            .filter(State::is_directory)
            .ok_or(Errno::NOTDIR)?;
        // Its files were only written in place.
        if self.goal == Side::After && entry.incidental && now.resembles(wanted) {
            let is_untouched = |old: &State| old.changed == now.changed;
            if entry.before.as_ref().is_some_and(is_untouched) {
                return Ok(());
            }
        }
        self.disk.run(Step::Publish, || match entry.incidental {
            // The time of somebody else's directory, such as /tmp, is not ours to set.
            _ if !is_ours(&now) && now.node.mode == wanted.node.mode => Ok(()),
            true if now.node.mode == wanted.node.mode => copy::set_time(&place, wanted.modified),
            _ => copy::set_metadata(&place, wanted),
        })?;
        // Named from inside, so that a directory that is a mount point counts for its own file system.
        self.unsynced.add(
            self.real
                .place(&entry.path.join("x"))
                .map_or(place, |child| child.sibling(".")),
        );
        Ok(())
    }

    /// Fails if what is there now belongs to neither side, and so is somebody else's work.
    fn expect_other_side(&self, entry: &Entry, now: &State) -> io::Result<()> {
        let same = |other: &State| {
            if other.is_directory() {
                now.is_directory()
            } else {
                looks_like(now, other)
            }
        };
        // A file that lives on takes along whatever has been written to it.
        let inode = self.inodes.at(entry, self.goal.other());
        let lives_on = inode.is_some_and(|inode| inode.is(now));
        if lives_on || entry.state(self.goal.other()).is_some_and(same) {
            Ok(())
        } else {
            Err(Errno::EXIST.into())
        }
    }

    fn source(&self, entry: &Entry) -> io::Result<Place> {
        match self.goal {
            Side::After => self.change.new_place(&self.store, entry),
            Side::Before => old_place(&self.store, entry),
        }
    }

    /// The outermost path at or above `path` that is a directory on one side only.
    fn blocker<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors()
            .take_while(|_| !self.retyped.is_empty())
            .filter(|above| self.retyped.contains(above))
            .last()
    }

    /// Beside the entry, or beside what must make way for its directory.
    fn temporary(&self, entry: &Entry) -> PathBuf {
        let name = format!(".verisim-{}-{}", self.change.name(), entry.slot);
        self.blocker(&entry.path)
            .unwrap_or(&entry.path)
            .with_file_name(name)
    }
}

/// Whether `now` is the old file: the very inode, or a copy that an interrupted roll-back has put there.
fn is_restored(entry: &Entry, now: &State) -> bool {
    let is_new = entry.after.as_ref().is_some_and(|new| looks_like(now, new));
    entry
        .before
        .as_ref()
        .is_some_and(|old| looks_like(now, old) && (old.identity == now.identity || !is_new))
}

/// Some file systems keep coarser times and modes than the stage, so a copy there may differ that much.
fn looks_like(now: &State, recorded: &State) -> bool {
    let coarse = now.modified.1 == 0 && now.modified.0.abs_diff(recorded.modified.0) <= 2;
    (now.node.kind, now.node.size) == (recorded.node.kind, recorded.node.size)
        && (now.modified == recorded.modified || coarse)
}

fn is_ours(state: &State) -> bool {
    let user = rustix::process::geteuid();
    user.is_root() || user.as_raw() == state.owner.0
}

fn rename(from: &Place, to: &Place, replace: bool) -> io::Result<()> {
    let flags = if replace {
        RenameFlags::empty()
    } else {
        RenameFlags::NOREPLACE
    };
    match rustix::fs::renameat_with(&from.parent, &from.name, &to.parent, &to.name, flags) {
        // NFS, for one, has no flags.
        Err(Errno::INVAL) => from.rename(to),
        renamed => Ok(renamed?),
    }
}
