//! Repeats edits of the real tree through a mounted overlay, which by itself tells no watcher of them.
//!
//! It is done before the overlay forgets what it has cached. A file that was replaced or deleted outside is then still
//! the one that a process inside watches, or has open.

use std::collections::{BTreeSet, HashMap, HashSet};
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
use crate::state::{self, State, Time};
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
    /// The files that processes inside have open. The overlay never forgets those by itself.
    pub in_use: &'a [PathBuf],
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
        let mut all = BTreeSet::from_iter(paths.iter().cloned());
        // A directory that is moved away gives no events for what is in it.
        for path in paths.iter().filter(|path| !path.exists()) {
            let note = |relative: &Path, _: &Statx| Ok(all.insert(join(root, relative)));
            if let Ok(relative) = path.strip_prefix(root) {
                let _ = walk(&trees.view, relative, note);
            }
        }
        let mut outdated = Vec::from_iter(all);
        outdated.retain(|path| is_outdated(&trees, root, path, baseline).unwrap_or(false));
        Ok(outdated)
    }

    /// Handles on up to `count_max` files and directories that processes watch, and that the overlay would take for
    /// others once it has forgotten them: files that have been copied up, and directories that have become real.
    /// The processes know them by these inode `numbers`.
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
            let is_directory = file_type(staged).is_dir();
            let Ok(file) = trees.view.place(relative)?.open_with(OFlags::PATH) else {
                return Ok(false);
            };
            let number = inode_number(&file);
            let mut is_own = number == Some(staged.stx_ino);
            if is_directory {
                is_own = !state::attributes(&trees.upper.place(relative)?.open()?)?
                    .1
                    .copied_up;
            }
            let is_watched = number.is_some_and(|number| numbers.contains(&number));
            if is_watched && is_own == is_directory && files.len() < count_max {
                files.push(file);
            }
            // Held, a directory would go on lying over the real one that has been replaced.
            let is_old = |real: Statx| Time::from(real.stx_btime) < baseline.epoch().0;
            Ok(is_directory
                && (is_own || trees.real.stat(&join(root, relative))?.is_some_and(is_old)))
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

            // A directory that the overlay has made shows no real ones.
            let is_directory = |path: &Path| {
                join(root, path)
                    .symlink_metadata()
                    .is_ok_and(|info| info.is_dir())
            };
            for &path in paths
                .iter()
                .filter(|path| edits.are_watched && is_directory(path))
            {
                let _ = make_if_missing(&trees, root, path);
            }
            replay_renames(&trees, root, &paths);

            // Children go before their directories. What cannot be done now is done before the next command.
            let unlocked = Unlocked::to_read(&trees.real);
            let mut directories = Vec::new();
            for &path in paths.iter().rev() {
                if is_directory(path) {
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
    let is_replaced = match (&seen, &real) {
        (Some(seen), Some(real)) => !seen.is_same_file(&State::glance(real)),
        _ => true,
    };
    let is_needed = edits.are_watched || (is_replaced && edits.in_use.contains(&path));
    if !is_needed || real.is_some_and(|info| info.stx_size > ANNOUNCED_BYTES_MAX) {
        return Ok(());
    }
    let (Some(real), Some(wanted)) = (real, unlocked.read(&path)?) else {
        return to.remove(false);
    };
    let from = trees.real.place(&path)?;
    if let Some(seen) = seen {
        // A new file shows by itself, but only making it anew tells a watcher of its directory.
        let is_new = !is_replaced && Time::from(real.stx_btime) >= baseline.epoch().0;
        // What is written to a file that lives on under another name would show under that name too.
        let is_moved = is_replaced && seen.links > 0;
        if seen.is_file() && wanted.is_file() && !is_new && !is_moved {
            return rewrite(&from, &to, &to.open_with(OFlags::RDWR)?, &wanted);
        }
        to.remove(false)?;
    }
    copy::copy(&from, &to, &wanted)
}

fn make_if_missing(trees: &Trees<'_>, root: &Path, relative: &Path) -> io::Result<()> {
    let (real, place) = (
        trees.real.place(&join(root, relative))?,
        trees.view.place(relative)?,
    );
    place.make_directory()?;
    copy::set_metadata(&place, &State::read(&real, &real.stat()?)?.0)
}

/// A log that is rotated stays the file that its reader has open, and the next one is a new file.
///
/// Once a file has been copied up, the overlay shows the copy under the real file's new name too.
fn replay_renames(trees: &Trees<'_>, root: &Path, paths: &[&Path]) {
    let real_number = |path: &Path| {
        let info = trees.real.stat(&join(root, path)).ok()??;
        file_type(&info).is_file().then_some(info.stx_ino)
    };
    let seen_number = |path: &Path| {
        let place = trees.view.place(path).ok()?;
        inode_number(&place.open_with(OFlags::PATH).ok()?)
    };
    let names: HashMap<u64, &Path> = paths
        .iter()
        .filter_map(|path| Some((real_number(path)?, *path)))
        .collect();
    for &path in paths {
        if matches!(trees.upper.stat(path), Ok(Some(_)))
            && let Some(number) = seen_number(path)
            && real_number(path) != Some(number)
            && let Some(&name) = names.get(&number)
            && seen_number(name) == Some(number)
            && let (Ok(from), Ok(to)) = (trees.view.place(path), trees.view.place(name))
        {
            // `rename` does nothing between two names of one file. Opening the new one to write links it to the copy.
            let _ = to.open_with(OFlags::RDWR).and_then(|_| from.remove(false));
        }
    }
}

fn announce_directory(trees: &Trees<'_>, relative: &Path) -> io::Result<()> {
    let place = trees.view.place(relative)?;
    copy::set_time(&place, place.stat()?.stx_mtime.into())
}
