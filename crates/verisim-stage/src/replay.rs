//! Repeats edits of the real tree through a mounted overlay, which by itself tells no watcher of them.
//!
//! It is done before the overlay forgets what it has cached. A file that was replaced or deleted outside is then still
//! the one that a process inside watches, or has open.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, Statx};

use crate::baseline::{Baseline, Stamp};
use crate::claims::Claims;
use crate::copy;
use crate::descent::inode_number;
use crate::epoch::Epoch;
use crate::error::{Context, Error};
use crate::overlay::{is_whiteout, join};
use crate::reconcile::{Trees, View, rewrite};
use crate::state::{State, Time};
use crate::tree::file_type;
use crate::unlocked::{Unlocked, walk};

/// An event costs a copy of the file, so a larger one shows without.
const ANNOUNCED_BYTES_MAX: u64 = 64 << 20;

/// Some paths that have changed outside.
#[derive(Clone, Copy, Debug)]
pub struct Edits<'a> {
    /// The paths, in order.
    pub paths: &'a [PathBuf],
    /// Whether any process inside waits for events.
    pub are_watched: bool,
    /// From this moment on, a write inside counts as one that has seen them. Without it, that is a conflict.
    pub seen_since: Option<Epoch>,
}

impl View<'_> {
    /// Those of `paths` that the view may show otherwise than the real tree, and that nobody inside has written.
    ///
    /// # Errors
    /// If the view cannot be opened.
    pub fn outdated(&self, paths: &[PathBuf], baseline: &Baseline) -> Result<Vec<PathBuf>, Error> {
        let (root, claimed) = (self.upper.root, Claims::default());
        let trees = Trees::of(self, baseline, &claimed).doing("read the stage of", root)?;
        let mut outdated = paths.to_vec();
        outdated.retain(|path| is_outdated(&trees, root, path, baseline).unwrap_or(false));
        Ok(outdated)
    }

    /// Handles on up to `count_max` files that have been copied up since a process began to watch them. It knows
    /// them by these inode `numbers`. Unless such a file is held, the overlay forgets that it is the same.
    pub fn watched_copies(
        &self,
        numbers: &HashSet<u64>,
        baseline: &Baseline,
        count_max: usize,
    ) -> Vec<File> {
        let (root, claimed) = (self.upper.root, Claims::default());
        let Ok(trees) = Trees::of(self, baseline, &claimed) else {
            return Vec::new();
        };
        let mut files = Vec::new();
        let _ = walk(&trees.upper, Path::new(""), |relative, staged| {
            if file_type(staged).is_dir() {
                // Held, a directory would go on lying over the real one that has been replaced.
                let real = trees.real.stat(&join(root, relative))?;
                return Ok(real.is_some_and(|real| Time::from(real.stx_btime) < baseline.epoch().0));
            }
            let is_watched = |number| number != staged.stx_ino && numbers.contains(&number);
            if files.len() < count_max
                && let Ok(file) = trees.view.place(relative)?.open_with(OFlags::PATH)
                && inode_number(&file).is_some_and(is_watched)
            {
                files.push(file);
            }
            Ok(false)
        });
        files
    }

    /// Brings the [outdated](View::outdated) `edits` in, and has `baseline` say so. The processes must be frozen.
    ///
    /// # Errors
    /// If the view cannot be written.
    pub fn replay(
        &self,
        edits: Edits<'_>,
        baseline: &mut Baseline,
        forget_cache: &dyn Fn(&Baseline) -> io::Result<()>,
    ) -> Result<(), Error> {
        let root = self.upper.root;
        let mut replay = || {
            let claimed = Claims::default();
            let trees = Trees::of(self, baseline, &claimed)?;
            let relative = edits.paths.iter().flat_map(|path| path.strip_prefix(root));
            let paths: Vec<&Path> = relative.collect();
            let mut touched = BTreeSet::new();
            for path in paths.iter().flat_map(|path| path.ancestors().skip(1)) {
                if trees.upper.stat(path)?.is_none() {
                    touched.insert(path);
                }
            }

            // Children go before their directories. What cannot be done now is done before the next command.
            let unlocked = Unlocked::to_read(&trees.real);
            let mut directories = Vec::new();
            for &path in paths.iter().rev() {
                let real = trees.real.stat(&join(root, path))?;
                if real.is_some_and(|info| file_type(&info).is_dir()) {
                    directories.push(path);
                } else {
                    let _ = replay_file(&trees, root, path, edits, baseline, &unlocked);
                }
                if trees.upper.stat(path)?.as_ref().is_some_and(is_whiteout) {
                    trees.remove_whiteout(path)?;
                }
                touched.insert(path);
            }
            trees.view.forget();
            forget_cache(baseline)?;
            for path in directories.into_iter().filter(|_| edits.are_watched) {
                let _ = announce_directory(&trees, path);
            }

            drop(unlocked);
            let upper = trees.upper;
            for relative in touched {
                let path = join(root, relative);
                if let Some(epoch) = edits.seen_since {
                    baseline.set_epoch(&path, epoch);
                }
                match upper.stat(relative)? {
                    Some(info) => baseline.note(path, &upper.place(relative)?, &info)?,
                    None => baseline.forget(&path),
                }
            }
            io::Result::Ok(())
        };
        replay().doing("refresh the stage of", root)
    }
}

fn is_outdated(
    trees: &Trees<'_>,
    root: &Path,
    path: &Path,
    baseline: &Baseline,
) -> io::Result<bool> {
    let Ok(relative) = path.strip_prefix(root) else {
        return Ok(false);
    };
    let (staged, real) = (trees.upper.stat(relative)?, trees.real.stat(path)?);
    let seen = trees.view.stat(relative)?;
    let mount = trees.view.place(Path::new(""))?.stat()?.stx_mnt_id;
    if seen.is_some_and(|info| info.stx_mnt_id != mount) {
        return Ok(false);
    }
    let known = baseline.stamp(path);
    let Some(staged) = staged else {
        return Ok(known.is_none() && (seen.is_some() || real.is_some()));
    };
    if file_type(&staged).is_dir() {
        return Ok(real.is_none() && known.is_some_and(|known| known.is_same_inode(&staged)));
    }
    // A commit from this stage changes the real file too.
    let is_current = |real: &Statx| Time::from(real.stx_ctime) < baseline.epoch_of(path).0;
    Ok(known == Some(Stamp::of(&staged)) && !real.as_ref().is_some_and(is_current))
}

fn replay_file(
    trees: &Trees<'_>,
    root: &Path,
    relative: &Path,
    edits: Edits<'_>,
    baseline: &Baseline,
    unlocked: &Unlocked<'_>,
) -> io::Result<()> {
    let path = join(root, relative);
    let to = trees.view.place(relative)?;
    let seen = trees.view.stat(relative)?.as_ref().map(State::glance);
    // It stays if something has been written in it.
    if seen.as_ref().is_some_and(State::is_directory) {
        return to.remove(true);
    }
    if trees.upper.stat(relative)?.is_some() {
        return trees.mend(relative, unlocked).map(drop);
    }
    let real = trees.real.stat(&path)?;
    if !edits.are_watched || real.is_some_and(|info| info.stx_size > ANNOUNCED_BYTES_MAX) {
        return Ok(());
    }
    let (Some(real), Some(wanted)) = (real, unlocked.read(&path)?) else {
        return to.remove(false);
    };
    let from = trees.real.place(&path)?;
    if let Some(seen) = seen {
        // A new file shows by itself, but only making it anew tells a watcher of its directory.
        let is_new = seen.is_same_file(&wanted) && Time::from(real.stx_btime) >= baseline.epoch().0;
        if seen.is_file() && wanted.is_file() && !is_new {
            return rewrite(&from, &to, &to.open_with(OFlags::RDWR)?, &wanted);
        }
        to.remove(false)?;
    }
    copy::copy(&from, &to, &wanted)
}

fn announce_directory(trees: &Trees<'_>, relative: &Path) -> io::Result<()> {
    let place = trees.view.place(relative)?;
    copy::set_time(&place, place.stat()?.stx_mtime.into())
}
