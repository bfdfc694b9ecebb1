//! Removes whole trees. A file system may wait for the disk at each block that it frees, so threads share the parts.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::parallel;
use crate::tree::{Tree, file_type, is_absent};

/// Fewer parts than this are split further, unless they lie deeper.
const PARTS_MIN: usize = 4;
const SPLIT_DEPTH_MAX: usize = 6;
const CHUNKS_MAX: usize = 64;

/// Removes a directory of any depth, whatever the modes inside. It is no error if it is missing.
///
/// # Errors
/// If the file system refuses.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(Errno::INVAL.into());
    };
    match Tree::open(parent).and_then(|tree| remove_all(&tree, &[name.into()])) {
        Err(error) if is_absent(&error) => Ok(()),
        removed => removed,
    }
}

/// Removes each of `tops`, with all below it.
pub(crate) fn remove_all(tree: &Tree, tops: &[PathBuf]) -> io::Result<()> {
    let parts = parts_of(tree, tops);
    let root = tree.root();
    // Whatever fails here fails again below, where it is reported.
    if parts.len() >= PARTS_MIN {
        let chunks = Vec::from_iter(parts.chunks(parts.len().div_ceil(CHUNKS_MAX)));
        parallel::map(&chunks, |chunk| {
            let tree = Tree::borrowed(root)?;
            chunk.iter().try_for_each(|part| tree.remove(part))
        });
    }
    tree.forget();
    tops.iter().try_for_each(|top| tree.remove(top))
}

/// The first level below `tops` that is wide enough to be shared. Those that are soon done need no thread.
fn parts_of(tree: &Tree, tops: &[PathBuf]) -> Vec<PathBuf> {
    let mut level = tops.to_vec();
    for _ in 0..SPLIT_DEPTH_MAX {
        let mut below = Vec::new();
        let mut filled = 0;
        for path in &level {
            let is_directory =
                matches!(tree.stat(path), Ok(Some(info)) if file_type(&info).is_dir());
            if is_directory && let Ok(names) = tree.list(path) {
                filled += usize::from(!names.is_empty());
                below.extend(names.into_iter().map(|name| path.join(name)));
            }
            if filled == PARTS_MIN {
                return level;
            }
        }
        if below.len() > CHUNKS_MAX {
            return below;
        }
        level = below;
    }
    level
}
