//! Reads git repositories without running git, whose settings could run programs.

pub(crate) mod config;
mod index;
mod location;
mod objects;
mod refs;
mod snapshot;
mod undoing;

pub(crate) use gix_hash::ObjectId;
pub(crate) use index::is_same_index;
pub use location::outer_git_directory;
pub(crate) use location::{Location, follow};
pub(crate) use refs::{AUTOSTASHES, Tip, TipKind, is_head};
pub(crate) use snapshot::{Commit, Snapshot, Version};
pub(crate) use undoing::{indexes_losing_work, refs_left_dangling};
