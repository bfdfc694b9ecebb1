//! Makes a mounted overlay show the real tree again, while background processes keep using it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::baseline::{Baseline, Stamp};
use crate::claims::Claims;
use crate::copy;
use crate::error::{Context, Error};
use crate::overlay::{Upper, is_whiteout, join};
use crate::rewrite::Bytes;
use crate::sqlite::names;
use crate::state::{self, State, Time};
use crate::tree::{Place, Tree, file_type};
use crate::unlocked::{Unlocked, walk};

const OVERLAY_FILE_SYSTEM: rustix::fs::FsWord = 0x794C_7630;

/// A mounted overlay whose processes are frozen.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// Its upper directory.
    pub upper: Upper<'a>,
    /// Its root.
    pub mount: BorrowedFd<'a>,
}

impl View<'_> {
    /// Makes the view equal the real tree: takes back what was refused, and brings in what others wrote.
    ///
    /// `earlier` is the baseline since which either may have changed. What running commands have `claimed` stays.
    /// `forget_cache` makes the overlay look files up afresh. It cannot do so for those `in_use`.
    ///
    /// # Errors
    /// If the view cannot be written. It must not be used again then.
    pub fn reconcile(
        &self,
        earlier: &Baseline,
        claimed: &Claims,
        in_use: &[PathBuf],
        forget_cache: &dyn Fn() -> io::Result<()>,
    ) -> Result<(), Error> {
        // Somebody's temporary directory, staged beside a mount, may have gone since.
        if !self.upper.root.exists() {
            return Ok(());
        }
        let reconcile = || {
            let trees = Trees::of(self, earlier, claimed)?;
            trees.remove_whiteouts()?;
            forget_cache()?;
            trees.mend_all(in_use)?;
            trees.remove_whiteouts()?;
            drop(trees);
            forget_cache()
        };
        reconcile().doing("refresh the stage of", self.upper.root)
    }
}

pub(crate) struct Trees<'a> {
    root: &'a Path,
    earlier: &'a Baseline,
    claimed: &'a Claims,
    pub(crate) upper: Tree,
    pub(crate) view: Tree,
    pub(crate) real: Tree,
}

impl<'a> Trees<'a> {
    pub(crate) fn of(
        view: &View<'a>,
        earlier: &'a Baseline,
        claimed: &'a Claims,
    ) -> io::Result<Self> {
        Ok(Self {
            root: view.upper.root,
            earlier,
            claimed,
            upper: Tree::borrowed(view.upper.directory)?,
            view: Tree::borrowed(view.mount)?,
            real: Tree::real()?,
        })
    }

    pub(crate) fn remove_whiteout(&self, relative: &Path) -> io::Result<()> {
        let whiteout = self.upper.place(relative)?;
        let parent = whiteout.sibling(".");
        let modified = parent.stat()?.stx_mtime.into();
        whiteout.remove(false)?;
        copy::set_time(&parent, modified)
    }

    fn remove_whiteouts(&self) -> io::Result<()> {
        walk(&self.upper, Path::new(""), |relative, info| {
            let path = join(self.root, relative);
            if is_whiteout(info)
                && (!self.claimed.covers(&path) || self.claimed.is_closed_folder(&path))
            {
                self.remove_whiteout(relative)?;
            }
            Ok(true)
        })
    }

    fn mend_all(&self, in_use: &[PathBuf]) -> io::Result<()> {
        let held = in_use
            .iter()
            .filter_map(|path| path.strip_prefix(self.root).ok());
        let pinned: HashSet<&Path> = held.flat_map(Path::ancestors).collect();
        let mount = self.view.place(Path::new(""))?.stat()?.stx_mnt_id;
        let (mut pending, mut directories) = (vec![(PathBuf::new(), true)], Vec::new());
        let unlocked = Unlocked::to_read(&self.real);
        while let Some((relative, parent_merges)) = pending.pop() {
            let path = join(self.root, &relative);
            if self.claimed.covers_tree(&path) {
                continue;
            }
            // A closed folder is shown as empty, and stays so.
            let is_kept = self.claimed.covers(&path) || self.claimed.is_closed_folder(&path);
            if is_kept || self.is_needed_by_claim(&path)? {
                let seen = self.view.stat(&relative)?;
                if seen.is_some_and(|info| file_type(&info).is_dir()) {
                    let (names, merges) = self.suspects(&relative, parent_merges, &pinned)?;
                    pending.extend(names.into_iter().map(|name| (relative.join(name), merges)));
                }
                continue;
            }
            self.refuse_to_rewrite_open_database(&relative, &pinned, &unlocked)?;
            // Another mount may cover it: a hidden path, or a layer of its own.
            if self
                .view
                .stat(&relative)?
                .is_none_or(|info| info.stx_mnt_id == mount)
                && let Some(real) = self.mend(&relative, &unlocked)?
            {
                let (names, merges) = self.suspects(&relative, parent_merges, &pinned)?;
                pending.extend(names.into_iter().map(|name| (relative.join(name), merges)));
                directories.push((relative, real));
            }
        }
        for (relative, real) in directories.iter().rev() {
            let place = self.view.place(relative)?;
            let (seen, _) = State::read(&place, &place.stat()?)?;
            if seen.owner.0 == real.owner.0 && !seen.equals(real) {
                copy::set_metadata(&place, real)?;
            } else if seen.modified != real.modified && self.upper.stat(relative)?.is_some() {
                copy::set_time(&place, real.modified)?;
            }
        }
        Ok(())
    }

    /// Whether `path` is no real directory, and a running command has written below it.
    fn is_needed_by_claim(&self, path: &Path) -> io::Result<bool> {
        if !self.claimed.has_any_below(path) {
            return Ok(false);
        }
        Ok(!self.shows_real_directory(path)?)
    }

    fn shows_real_directory(&self, path: &Path) -> io::Result<bool> {
        let real = self.real.stat(path)?;
        Ok(real.is_some_and(|info| file_type(&info).is_dir()) && !self.claimed.is_closed(path))
    }

    /// SQLite would go on appending to a log that is no longer the one that it knows, and those rows would be lost.
    fn refuse_to_rewrite_open_database(
        &self,
        relative: &Path,
        pinned: &HashSet<&Path>,
        unlocked: &Unlocked<'_>,
    ) -> io::Result<()> {
        let database = names::database_of(relative, names::LOG).unwrap_or_else(|| relative.into());
        if !(pinned.contains(&*database) && pinned.contains(&*names::beside(&database, names::LOG)))
        {
            return Ok(());
        }
        let (path, seen) = (
            join(self.root, relative),
            self.view.stat(relative)?.as_ref().map(State::glance),
        );
        if seen.is_none() || self.is_untouched(relative, &path, seen.as_ref())? {
            return Ok(());
        }
        let digest = copy::read_stored(&self.view.place(relative)?)?.node.digest;
        match unlocked
            .read(&path)?
            .is_some_and(|real| real.node.digest == digest)
        {
            true => Ok(()),
            false => Err(io::Error::other(format!(
                "the database {path:?} changed while they had it open"
            ))),
        }
    }

    /// The children of a directory that may differ from the real ones, and whether it merges with the real one.
    ///
    /// It does not if the overlay made it. One that a process holds keeps merging with the real one that
    /// it first lay over, so replacing that is an error.
    fn suspects(
        &self,
        relative: &Path,
        parent_merges: bool,
        pinned: &HashSet<&Path>,
    ) -> io::Result<(BTreeSet<OsString>, bool)> {
        let (mut names, mut merges) = (BTreeSet::new(), parent_merges);
        let is_root = relative.as_os_str().is_empty();
        if self.upper.stat(relative)?.is_some() {
            let place = self.upper.place(relative)?;
            let (_, marks) = state::attributes(&place.open()?)?;
            merges &= is_root || (marks.copied_up && !marks.opaque);
            names.extend(place.list()?);
        }
        let held = pinned.iter().filter(|path| path.parent() == Some(relative));
        names.extend(held.filter_map(|path| path.file_name()).map(OsString::from));
        let path = join(self.root, relative);
        if !self.shows_real_directory(&path)? {
            return Ok((names, false));
        }
        if !merges {
            names.extend(self.real.list(&path)?);
            names.extend(self.view.list(relative)?);
        } else if pinned.contains(relative) || is_root {
            let (seen, real) = (
                self.view.place(relative)?.stat()?,
                self.real.place(&path)?.stat()?,
            );
            let born = Time::from(real.stx_btime);
            // In a container, our own first commit into a directory of the image gives it a new birth.
            let is_layered =
                || rustix::fs::statfs(&path).is_ok_and(|info| info.f_type == OVERLAY_FILE_SYSTEM);
            if born >= self.earlier.epoch().0 && born != seen.stx_btime.into() && !is_layered() {
                return Err(io::Error::other(format!(
                    "{path:?} was replaced while they were using it"
                )));
            }
        }
        Ok((names, merges))
    }

    /// Returns the real state if it is a directory, whose children and metadata are still to be mended.
    pub(crate) fn mend(
        &self,
        relative: &Path,
        unlocked: &Unlocked<'_>,
    ) -> io::Result<Option<State>> {
        let path = join(self.root, relative);
        let seen = self.view.stat(relative)?.as_ref().map(State::glance);
        if self.is_untouched(relative, &path, seen.as_ref())? {
            return Ok(None);
        }
        if self.claimed.is_masked(&path) {
            return match self.upper.stat(relative)? {
                Some(_) => Err(io::Error::other(format!(
                    "{path:?}, which has a secret masked in it, was written"
                ))),
                None => Ok(None),
            };
        }
        let Some(wanted) = unlocked
            .read(&path)?
            .filter(|_| !self.claimed.is_closed(&path))
        else {
            return seen
                .map_or(Ok(()), |_| self.view.remove(relative))
                .map(|()| None);
        };
        let (from, to) = (self.real.place(&path)?, self.view.place(relative)?);
        match seen
            .as_ref()
            .filter(|seen| seen.node.kind == wanted.node.kind)
        {
            Some(seen) if seen.is_directory() => {
                // The real mode is given back once the children are done.
                if seen.node.mode & 0o700 != 0o700
                    && seen.owner.0 == rustix::process::geteuid().as_raw()
                {
                    to.set_mode(seen.node.mode | 0o700)?;
                }
                return Ok(Some(wanted));
            }
            Some(seen)
                if seen.resembles(&wanted)
                    && copy::read_stored(&to)?.equals(&wanted)
                    && seen.links <= wanted.links =>
            {
                return Ok(None);
            }
            // In place, so that a server goes on writing to its log. A running program refuses that.
            // A file that has no copy here may live on under another real name, which would show the writes too.
            Some(seen)
                if seen.is_file() && seen.links == 1 && self.upper.stat(relative)?.is_some() =>
            {
                if let Ok(file) = to.open_with(OFlags::RDWR) {
                    return rewrite(&from, &to, &file, &wanted).map(|()| None);
                }
            }
            _ => {}
        }
        seen.map_or(Ok(()), |_| self.view.remove(relative))?;
        match wanted.is_directory() {
            true => to.make_directory().map(|()| Some(wanted)),
            false => copy::copy(&from, &to, &wanted).map(|()| None),
        }
    }

    /// Whether a file has changed on neither side since the baseline, so that its content need not be read.
    fn is_untouched(&self, relative: &Path, path: &Path, seen: Option<&State>) -> io::Result<bool> {
        let Some((seen, real)) = seen.zip(self.real.stat(path)?.as_ref().map(State::glance)) else {
            return Ok(false);
        };
        let staged = self.upper.stat(relative)?.as_ref().map(Stamp::of);
        Ok(!real.is_directory()
            && seen.resembles(&real)
            && real.changed < self.earlier.epoch_of(path).0
            && staged == self.earlier.stamp(path))
    }
}

/// Makes `file`, which is open at `to`, equal the file at `from`, whose state is `wanted`.
pub(crate) fn rewrite(from: &Place, to: &Place, file: &File, wanted: &State) -> io::Result<()> {
    Bytes::all_of(&copy::open_stored(from)?)?.write_over(file)?;
    copy::set_metadata(to, wanted)
}
