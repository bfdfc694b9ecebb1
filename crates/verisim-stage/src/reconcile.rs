//! Makes a mounted overlay show the real tree again, while background processes keep using it.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::error::Context;
use crate::scan::{is_whiteout, join};
use crate::state::{self, State};
use crate::tree::{Tree, file_type};
use crate::{Error, Upper, copy};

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
    /// `forget_cache` makes the overlay look files up afresh. It cannot do so for those `in_use`.
    ///
    /// # Errors
    /// If the view cannot be written. It must not be used again then.
    pub fn reconcile(
        &self,
        in_use: &[PathBuf],
        forget_cache: &dyn Fn() -> io::Result<()>,
    ) -> Result<(), Error> {
        let reconcile = || {
            let (upper, view) = (Tree::borrowed(self.upper.directory)?, Tree::borrowed(self.mount)?);
            let trees = Trees { root: self.upper.root, upper, view, real: Tree::real()? };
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

struct Trees<'a> {
    root: &'a Path,
    upper: Tree,
    view: Tree,
    real: Tree,
}

impl Trees<'_> {
    fn remove_whiteouts(&self) -> io::Result<()> {
        self.upper.walk(Path::new(""), |relative, info| {
            if is_whiteout(info) {
                let parent = self.upper.place(relative.parent().unwrap_or(relative))?;
                let place = self.upper.place(relative)?;
                copy::with_access(&parent, |_| place.remove(false))?;
            }
            Ok(true)
        })
    }

    fn mend_all(&self, in_use: &[PathBuf]) -> io::Result<()> {
        let held_open = in_use.iter().filter_map(|path| path.strip_prefix(self.root).ok());
        let mut pending: Vec<(PathBuf, bool)> = held_open.map(|relative| (relative.into(), true)).collect();
        pending.push((PathBuf::new(), true));
        let mut directories = Vec::new();
        while let Some((relative, parent_merges)) = pending.pop() {
            if let Some(real) = self.mend(&relative)? {
                self.queue_children(&relative, parent_merges, &mut pending)?;
                directories.push((relative, real));
            }
        }
        for (relative, real) in directories.iter().rev() {
            let place = self.view.place(relative)?;
            let (seen, _) = State::read(&place, &place.stat()?)?;
            if seen.owner == real.owner && !seen.equals(real) {
                place.set_mode(0o700).and_then(|()| copy::set_metadata(&place, real))?;
            }
        }
        Ok(())
    }

    /// A directory that the overlay made itself may not show the real one's children, so they are checked.
    fn queue_children(
        &self,
        relative: &Path,
        parent_merges: bool,
        pending: &mut Vec<(PathBuf, bool)>,
    ) -> io::Result<()> {
        if self.upper.stat(relative)?.is_none() {
            return Ok(());
        }
        let place = self.upper.place(relative)?;
        let (_, marks) = state::attributes(&place.open()?)?;
        let merges = relative.as_os_str().is_empty() || (parent_merges && marks.copied_up && !marks.opaque);
        let mut names = place.list()?;
        if !merges {
            names.extend(self.real.list(&join(self.root, relative))?);
            names.sort();
            names.dedup();
        }
        pending.extend(names.into_iter().map(|name| (relative.join(name), merges)));
        Ok(())
    }

    /// Returns the real state if it is a directory, whose children and metadata are still to be mended.
    fn mend(&self, relative: &Path) -> io::Result<Option<State>> {
        let path = join(self.root, relative);
        let (seen, real) = (self.view.stat(relative)?, self.real.stat(&path)?);
        let mount = self.view.place(Path::new(""))?.stat()?.stx_mnt_id;
        // Another mount covers it: a hidden path, or a layer of its own.
        if seen.is_some_and(|info| info.stx_mnt_id != mount) {
            return Ok(None);
        }
        let same_type = seen.zip(real).is_some_and(|(seen, real)| file_type(&seen) == file_type(&real));
        let Some(real) = real else {
            return seen.map_or(Ok(()), |_| self.view.remove(relative)).map(|()| None);
        };
        let wanted = State::glance(&real);
        if !wanted.is_directory() && seen.is_some_and(|seen| State::glance(&seen).resembles(&wanted)) {
            return Ok(None);
        }
        let (from, to) = (self.real.place(&path)?, self.view.place(relative)?);
        let (wanted, _) = State::read(&from, &real)?;
        if same_type && wanted.is_directory() {
            return Ok(Some(wanted));
        }
        // In place, so that a server goes on writing to its log. A running program refuses that.
        if same_type
            && wanted.is_file()
            && seen.is_some_and(|seen| seen.stx_nlink == 1)
            && let Ok(file) = to.open_with(OFlags::WRONLY | OFlags::TRUNC)
        {
            return copy::copy_content(&from.open()?, &file)
                .and_then(|()| copy::set_metadata(&to, &wanted))
                .map(|()| None);
        }
        seen.map_or(Ok(()), |_| self.view.remove(relative))?;
        match wanted.is_directory() {
            true => to.make_directory().map(|()| Some(wanted)),
            false => copy::copy(&from, &to, &wanted).map(|()| None),
        }
    }
}
