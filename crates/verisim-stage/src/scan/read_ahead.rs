//! Hashes files on several threads, for a scan that is about to ask for them one by one.

use std::io;
use std::path::{Path, PathBuf};

use crate::parallel;
use crate::state::{OverlayMarks, State};
use crate::tree::{Tree, file_type};

/// So many files are one thread's share at a time.
const CHUNK_FILES: usize = 64;
/// Reading less takes no longer than starting a thread.
pub(crate) const LARGE_BYTES_MIN: u64 = 4 << 20;

/// `None` for what is no plain, readable file. The scan reads that itself, and reports what fails.
pub(crate) type Reading = Option<(State, OverlayMarks)>;

/// One for each of `paths`.
pub(crate) fn read_many(tree: &Tree, paths: &[&Path]) -> Vec<Reading> {
    let root = tree.root();
    let chunks = Vec::from_iter(paths.chunks(CHUNK_FILES));
    let readings = parallel::map(&chunks, |chunk| {
        let tree = Tree::borrowed(root).ok();
        Vec::from_iter(chunk.iter().map(|path| read(tree.as_ref()?, path).ok()?))
    });
    readings.into_iter().flatten().collect()
}

/// The staged version of a large file and the real one, side by side.
pub(crate) fn read_both(versions: [(&Tree, PathBuf); 2]) -> [Reading; 2] {
    let versions = versions.map(|(tree, path)| (tree.root(), path));
    let readings = parallel::map(&versions, |(root, path)| {
        read(&Tree::borrowed(*root).ok()?, path).ok()?
    });
    readings.try_into().unwrap_or_default()
}

fn read(tree: &Tree, path: &Path) -> io::Result<Reading> {
    let place = tree.place(path)?;
    let info = place.stat()?;
    if !file_type(&info).is_file() || info.stx_mode & 0o400 == 0 {
        return Ok(None);
    }
    let (state, marks) = State::read(&place, &info)?;
    Ok(state.node.digest.is_some().then_some((state, marks)))
}
