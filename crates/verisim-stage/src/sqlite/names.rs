//! The files that SQLite keeps beside a database.

use std::path::{Path, PathBuf};

/// The endings that it adds to the database's name.
pub(crate) const LOG: &str = "-wal";
pub(crate) const SHARED_MEMORY: &str = "-shm";
pub(crate) const JOURNAL: &str = "-journal";

/// The size of a database's main file is a multiple of this.
pub(crate) const PAGE_BYTES_MIN: u64 = 512;

/// The database to which `path` would belong, if its name has this `ending`.
pub(crate) fn database_of(path: &Path, ending: &str) -> Option<PathBuf> {
    path.to_str()?.strip_suffix(ending).map(PathBuf::from)
}

pub(crate) fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// A database in WAL mode, and the two files beside it.
pub(crate) fn files_of(database: &Path) -> [PathBuf; 3] {
    ["", LOG, SHARED_MEMORY].map(|ending| beside(database, ending))
}
