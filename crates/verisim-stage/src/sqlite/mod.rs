//! An SQLite database is several files, which a commit must never take apart.

pub(crate) mod in_use;
pub(crate) mod looked_at;
pub(crate) mod names;
pub(crate) mod outdated;
