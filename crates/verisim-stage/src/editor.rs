//! Prepares a fresh sandbox's files from outside, and fetches what its command wrote. No link is followed.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use verisim_gate::NodeKind;

use crate::copy;
use crate::entry::{Entry, Side};
use crate::epoch::Epoch;
use crate::error::{Context, Error};
use crate::reconcile::View;
use crate::staged::Staged;
use crate::state::{State, Time};
use crate::tree::{self, Tree};
use crate::unlocked::{Unlocked, walk};
use crate::view::Outlook;

/// One mounted overlay, in which no process runs.
pub struct StageEditor<'a> {
    root: &'a Path,
    view: Tree,
    upper: Tree,
}

impl<'a> StageEditor<'a> {
    /// Opens the overlay.
    ///
    /// # Errors
    /// If this process has no file descriptors left.
    pub fn new(view: View<'a>) -> Result<Self, Error> {
        let open = |fd| Tree::borrowed(fd).doing("open the stage of", view.upper.root);
        Ok(Self {
            root: view.upper.root,
            view: open(view.mount)?,
            upper: open(view.upper.directory)?,
        })
    }

    /// Makes the `wanted` effects of `change` below the root. A directory stays while something in it does,
    /// and what has no directory to be in is passed over.
    ///
    /// # Errors
    /// If the disk is full, or the change is damaged.
    pub fn lay(&self, change: &Staged, wanted: impl Fn(&Path) -> bool) -> Result<(), Error> {
        let within = change
            .entries
            .iter()
            .filter_map(|entry| Some((entry, self.relative(&entry.path)?)));
        let (store, unlocked) = (change.store()?, Unlocked::to_write(&self.view));
        let mut chosen = Vec::new();
        for (entry, relative) in within {
            if let Some(info) = self.view.stat(relative).doing("read", &entry.path)? {
                unlocked
                    .open_up(relative, &State::glance(&info))
                    .doing("open up", &entry.path)?;
            }
            chosen.extend((!entry.incidental && wanted(&entry.path)).then_some((entry, relative)));
        }
        let attempt = |entry: &Entry, done: io::Result<()>| match done {
            Err(error) if tree::is_absent(&error) => Ok(()),
            done => done.doing("lay out", &entry.path),
        };
        chosen
            .iter()
            .rev()
            .try_for_each(|(entry, relative)| attempt(entry, self.make_way(entry, relative)))?;
        for (entry, relative) in &chosen {
            let Some(state) = &entry.after else { continue };
            let from = entry
                .stored(Side::After)
                .map(|_| change.new_place(&store, entry))
                .transpose();
            let from = from.doing("read the stored", &entry.path)?;
            let made = self.view.place(relative).and_then(|to| match &from {
                _ if to.stat().is_ok() => Ok(()),
                Some(from) => copy::copy(from, &to, state),
                None => to.make_directory(),
            });
            attempt(entry, made)?;
        }
        drop(unlocked);
        let directories = chosen
            .iter()
            .rev()
            .filter(|(entry, _)| entry.is_directory(Side::After));
        for (entry, relative) in directories {
            let finish = |state| {
                self.view
                    .place(relative)
                    .and_then(|to| copy::set_metadata(&to, state))
            };
            attempt(entry, entry.after.as_ref().map_or(Ok(()), finish))?;
        }
        Ok(())
    }

    /// Gives the present time to the `wanted` files of one side of `change` that bear an older one than that
    /// of their arrival, so that a build does not take its output for up to date.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn renew(
        &self,
        change: &Staged,
        side: Side,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let is_dated = |entry: &&Entry| {
            entry
                .file(side)
                .is_some_and(|state| state.modified < state.changed)
        };
        let now = Time::now();
        for entry in change
            .entries
            .iter()
            .filter(is_dated)
            .filter(|entry| wanted(&entry.path))
        {
            let Some(relative) = self.relative(&entry.path) else {
                continue;
            };
            match self
                .view
                .place(relative)
                .and_then(|place| copy::set_time(&place, now))
            {
                Err(error)
                    if tree::is_absent(&error)
                        || error.kind() == io::ErrorKind::PermissionDenied => {}
                renewed => renewed.doing("set the time of", &entry.path)?,
            }
        }
        Ok(())
    }

    /// Removes `path` and all below it, if it is there.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn remove(&self, path: &Path) -> Result<(), Error> {
        match self
            .relative(path)
            .map_or(Ok(()), |relative| self.view.remove(relative))
        {
            Err(error) if tree::is_absent(&error) => Ok(()),
            removed => removed.doing("remove", path),
        }
    }

    /// Gives the file at `path` this content, and replaces whatever else is in the way.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<(), Error> {
        let write = || {
            let relative = self.relative(path).ok_or(io::ErrorKind::NotFound)?;
            self.force_directory(relative.parent().unwrap_or(relative))?;
            let old = self.view.stat(relative)?;
            if old.is_some_and(|info| !tree::file_type(&info).is_file()) {
                self.view.remove(relative)?;
            }
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC;
            self.view
                .place(relative)?
                .open_with(flags)?
                .write_all(content)
        };
        write().doing("write", path)
    }

    /// Copies `source` as `outlook` has it, merging directories and replacing whatever else is in the way.
    ///
    /// # Errors
    /// If the source is missing, or the disk is full.
    pub fn copy_in(
        &self,
        outlook: Outlook<'_>,
        source: &Path,
        destination: &Path,
    ) -> Result<(), Error> {
        let mut pending = vec![(source.to_path_buf(), destination.to_path_buf())];
        while let Some((source, destination)) = pending.pop() {
            let copy_one = || {
                let relative = self.relative(&destination).ok_or(io::ErrorKind::NotFound)?;
                let (from, state) = outlook.locate(&source)?.ok_or(io::ErrorKind::NotFound)?;
                let Some(from) = from.filter(|_| !state.is_directory()) else {
                    return self
                        .force_directory(relative)
                        .map(|()| outlook.list(&source));
                };
                self.force_directory(relative.parent().unwrap_or(relative))?;
                self.view.remove(relative)?;
                copy::copy(&from, &self.view.place(relative)?, &state).map(|()| Vec::new())
            };
            let children = copy_one().doing("copy", &source)?;
            pending.extend(
                children.iter().filter_map(|child| {
                    Some((child.clone(), destination.join(child.file_name()?)))
                }),
            );
        }
        Ok(())
    }

    /// The regular files at or below `top` that were written since `epoch`.
    ///
    /// # Errors
    /// If the stage cannot be read.
    pub fn written_since(&self, epoch: Epoch, top: &Path) -> Result<Vec<PathBuf>, Error> {
        let Some(top) = self.relative(top) else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        let mut visit = |relative: &Path, info: &rustix::fs::Statx| {
            let state = State::glance(info);
            files.extend(
                (state.is_file() && state.changed >= epoch.0).then(|| self.root.join(relative)),
            );
            Ok(state.node.kind == NodeKind::Directory)
        };
        let mut walk = || match self.upper.stat(top)? {
            Some(info) if visit(top, &info)? => walk(&self.upper, top, &mut visit),
            _ => Ok(()),
        };
        walk().doing("read the stage of", self.root).map(|()| files)
    }

    /// The start of a file that was written.
    ///
    /// # Errors
    /// If there is none at `path`.
    pub fn read_written(&self, path: &Path, bytes_max: u64) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        let place = self.upper.place(self.relative(path).unwrap_or(path));
        let read = place.and_then(|place| {
            copy::open_stored(&place)?
                .take(bytes_max)
                .read_to_end(&mut content)
        });
        read.doing("read the staged", path).map(|_| content)
    }

    fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(self.root).ok()
    }

    fn make_way(&self, entry: &Entry, relative: &Path) -> io::Result<()> {
        let place = self.view.place(relative)?;
        match State::glance(&place.stat()?).is_directory() {
            true if entry.is_directory(Side::After) => Ok(()),
            true => match place.remove(true).inspect(|()| self.view.forget()) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
                removed => removed,
            },
            false => place.remove(false),
        }
    }

    fn force_directory(&self, relative: &Path) -> io::Result<()> {
        for above in relative.ancestors().collect::<Vec<_>>().into_iter().rev() {
            if !self
                .view
                .stat(above)?
                .is_some_and(|info| tree::file_type(&info).is_dir())
            {
                self.view.remove(above)?;
                let place = self.view.place(above)?;
                place
                    .make_directory()
                    .and_then(|()| place.set_mode(0o755))?;
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for StageEditor<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StageEditor")
            .field("root", &self.root)
            .finish_non_exhaustive()
    }
}
