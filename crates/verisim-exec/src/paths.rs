//! Where paths really lead.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use verisim_secret::SEARCHED_BYTES_MAX;

/// As many as the kernel follows.
const LINKS_MAX: usize = 40;

/// Where `path` leads, even if it or its target does not exist yet.
pub fn follow_links(path: &Path) -> PathBuf {
    if has_no_links(path) {
        return path.components().collect();
    }
    let mut path = follow_links_above(path);
    for _ in 0..LINKS_MAX {
        let Ok(target) = path.read_link() else { break };
        path = follow_links_above(&path.with_file_name("").join(target));
    }
    path
}

/// It takes one call, where following a path takes one for each of its names.
fn has_no_links(path: &Path) -> bool {
    if !path.is_absolute() || path.iter().any(|name| name == "..") {
        return false;
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let opened = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    matches!(opened, Ok(_) | Err(Errno::NOENT))
}

/// The same path with every link above its last name resolved, as far as it exists.
pub fn follow_links_above(path: &Path) -> PathBuf {
    let has_last_name = path.file_name().is_some();
    for above in path.ancestors().skip(usize::from(has_last_name)) {
        if let Ok(real) = above.canonicalize()
            && let Ok(rest) = path.strip_prefix(above)
        {
            return real.join(rest).components().collect();
        }
    }
    path.into()
}

/// The real path of `path`, if it is a directory.
pub fn real_directory(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_dir())
}

/// As much of a regular file as is searched for secrets. A FIFO does not make it wait.
pub(crate) fn read_start(path: &Path) -> Option<Vec<u8>> {
    let length = path.metadata().ok().filter(Metadata::is_file)?.len();
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let length = length.min(SEARCHED_BYTES_MAX as u64);
    let mut content = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut content).ok()?;
    Some(content)
}
