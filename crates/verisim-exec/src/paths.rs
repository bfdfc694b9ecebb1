//! Where paths really lead.

use std::path::{Path, PathBuf};

/// As many as the kernel follows.
const LINKS_MAX: usize = 40;

/// Where `path` leads, even if it or its target does not exist yet.
pub fn follow_links(path: &Path) -> PathBuf {
    let mut path = follow_links_above(path);
    for _ in 0..LINKS_MAX {
        let Ok(target) = path.read_link() else { break };
        path = follow_links_above(&path.with_file_name("").join(target));
    }
    path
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
