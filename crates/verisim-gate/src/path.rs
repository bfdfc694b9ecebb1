//! Paths by their spelling alone.

use std::path::{Path, PathBuf};

/// An absolute `path` without its `.` and `..`. No link is followed.
pub fn normalised(path: &Path) -> PathBuf {
    path_clean::clean(path)
}
