//! Stages a directory that has mounts below it, which the kernel will not layer over whole.
//!
//! Its top level is imitated by a stand-in, so new entries can be made. The user's own subdirectories
//! get layers of their own, and everything else is bound in read-only.

use std::fs::{self, DirEntry, File, FileTimes};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::{Error, Layer};

/// Each layer costs about a millisecond a command.
const SUBLAYERS_MAX: usize = 32;
/// Each bound entry holds a descriptor until it is attached.
const ENTRIES_MAX: usize = 400;
/// Copies are made for every command, so they are few and small, and the newest entries get them.
const COPIED_TREES_MAX: usize = 8;
const COPIED_TREE_BYTES_MAX: u64 = 128 << 10;
const COPIED_ENTRIES_MAX: usize = 32;
const COPIED_FILES_BYTES_MAX: u64 = 2 << 20;

impl Layer {
    /// The layer over `root`.
    ///
    /// # Errors
    /// If one of `mounts` lies below it.
    pub fn exactly(root: &Path, mounts: &[PathBuf]) -> Result<Self, Error> {
        match mount_below(root, mounts) {
            None => Ok(Self::whole(root)),
            Some(mount) => Err(Error::MountBelow {
                root: root.into(),
                mount: mount.clone(),
            }),
        }
    }

    /// Layers that cover as much of `root` as `mounts` allow. Subdirectories that are `wanted` come first.
    pub fn around_mounts(
        root: &Path,
        mounts: &[PathBuf],
        wanted: &dyn Fn(&Path) -> bool,
    ) -> Vec<Self> {
        if mount_below(root, mounts).is_none() {
            return vec![Self::whole(root)];
        }
        let is_open =
            |info: &fs::Metadata| info.is_dir() && is_ours(info) && info.mode() & 0o500 == 0o500;
        let mut copies = 0..COPIED_TREES_MAX;
        let mut directories: Vec<PathBuf> = newest_entries(root)
            .into_iter()
            .filter(|entry| entry.metadata().is_ok_and(|info| is_open(&info)))
            .map(|entry| entry.path())
            .filter(|path| {
                !mounts.contains(path) && (mount_below(path, mounts).is_none() || wanted(path))
            })
            .filter(|path| !is_copied(path, &mut copies))
            .take(ENTRIES_MAX)
            .collect();
        directories.sort_by_key(|path| !wanted(path));
        directories.truncate(SUBLAYERS_MAX);
        directories.sort();
        // Nothing can be mounted over `/` itself.
        let top = root.parent().map(|_| Self {
            split: true,
            ..Self::whole(root)
        });
        top.into_iter()
            .chain(
                directories
                    .iter()
                    .flat_map(|path| Self::around_mounts(path, mounts, wanted)),
            )
            .collect()
    }
}

/// Fills `stand_in` after the top level of `root`, and returns the real entries to bind over it.
pub(crate) fn imitate(root: &Path, stand_in: &Path, layers: &[Layer]) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(stand_in)?;
    let (mut bound, mut copies, mut bytes_left) =
        (Vec::new(), 0..COPIED_TREES_MAX, COPIED_FILES_BYTES_MAX);
    for (rank, entry) in newest_entries(root).into_iter().enumerate() {
        let (real, copy) = (entry.path(), stand_in.join(entry.file_name()));
        let needed = layers.iter().any(|layer| layer.root.starts_with(&real));
        let Ok(info) = fs::symlink_metadata(&real) else {
            continue;
        };
        if (rank >= ENTRIES_MAX && !needed) || fs::symlink_metadata(&copy).is_ok() {
            continue;
        }
        if info.is_symlink() {
            symlink(fs::read_link(&real)?, &copy)?;
        } else if info.is_dir()
            && !needed
            && !stand_in.starts_with(&real)
            && is_copied(&real, &mut copies)
        {
            // Unlike a mount point, a copy can be removed. If it changes under us it is partly shown.
            let _ = copy_tree(&real, &copy);
        } else if info.is_dir() {
            fs::create_dir(&copy)?;
            bound.extend((!layers.iter().any(|layer| layer.root == real)).then_some(real));
        } else if info.is_file() && info.len() <= bytes_left && copy_file(&real, &copy, &info) {
            bytes_left -= info.len();
        } else if info.is_file() {
            File::create(&copy)?;
            bound.push(real);
        }
    }
    Ok(bound)
}

fn is_copied(directory: &Path, copies_left: &mut std::ops::Range<usize>) -> bool {
    !std::ops::Range::is_empty(copies_left)
        && is_small_temporary_tree(directory)
        && copies_left.next().is_some()
}

/// Whether `directory` is in a shared temporary directory, and is ours and cheap to copy.
fn is_small_temporary_tree(directory: &Path) -> bool {
    let is_sticky = directory
        .parent()
        .and_then(|parent| parent.metadata().ok())
        .filter(|info| info.mode() & 0o1000 != 0);
    let Some(device) = is_sticky.map(|info| info.dev()) else {
        return false;
    };
    let (mut pending, mut entries, mut bytes) = (vec![directory.to_path_buf()], 0, 0);
    while let Some(path) = pending.pop() {
        let Ok(info) = path.symlink_metadata() else {
            return false;
        };
        (entries, bytes) = (entries + 1, bytes + info.len());
        let is_plain =
            info.is_file() || info.is_symlink() || (info.is_dir() && info.mode() & 0o700 == 0o700);
        if !(is_plain && is_ours(&info) && info.dev() == device)
            || entries > COPIED_ENTRIES_MAX
            || bytes > COPIED_TREE_BYTES_MAX
        {
            return false;
        }
        let children = info
            .is_dir()
            .then(|| fs::read_dir(&path))
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        pending.extend(children.take(COPIED_ENTRIES_MAX).map(|entry| entry.path()));
    }
    true
}

fn copy_tree(real: &Path, copy: &Path) -> io::Result<()> {
    let info = real.symlink_metadata()?;
    if info.is_symlink() {
        return symlink(real.read_link()?, copy);
    }
    if !info.is_dir() {
        return if info.is_file() && copy_file(real, copy, &info) {
            Ok(())
        } else {
            Err(io::ErrorKind::Unsupported.into())
        };
    }
    fs::create_dir(copy)?;
    fs::read_dir(real)?
        .flatten()
        .take(COPIED_ENTRIES_MAX)
        .try_for_each(|entry| copy_tree(&entry.path(), &copy.join(entry.file_name())))?;
    fs::set_permissions(copy, info.permissions())?;
    File::open(copy)?.set_times(FileTimes::new().set_modified(info.modified()?))
}

fn copy_file(real: &Path, copy: &Path, info: &fs::Metadata) -> bool {
    let keep_time = || File::open(copy)?.set_times(FileTimes::new().set_modified(info.modified()?));
    is_ours(info) && fs::copy(real, copy).is_ok() && keep_time().is_ok()
}

fn newest_entries(root: &Path) -> Vec<DirEntry> {
    let mut entries: Vec<DirEntry> = fs::read_dir(root).into_iter().flatten().flatten().collect();
    entries.sort_by_cached_key(|entry| {
        std::cmp::Reverse(entry.metadata().map_or(0, |info| info.mtime()))
    });
    entries
}

fn is_ours(info: &fs::Metadata) -> bool {
    info.uid() == rustix::process::geteuid().as_raw()
}

fn mount_below<'a>(root: &Path, mounts: &'a [PathBuf]) -> Option<&'a PathBuf> {
    mounts
        .iter()
        .find(|mount| mount.starts_with(root) && *mount != root)
}
