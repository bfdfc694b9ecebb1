//! An SQLite database is several files, which a commit must never take apart.

mod in_use;
pub(crate) mod names;
pub(crate) mod outdated;
