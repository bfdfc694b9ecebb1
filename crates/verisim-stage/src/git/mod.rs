//! Reads git repositories without running git, whose settings could run programs.
//!
//! A [`Snapshot`] is one repository on one side of a change, and says which blobs something leads to. [`checkout`]
//! says which bytes git would write for a blob. What cannot be read or understood restores nothing.

mod ancestry;
pub(crate) mod checkout;
mod commits;
mod conditions;
pub(crate) mod config;
mod expiry;
mod graph;
mod history;
mod index;
mod index_file;
mod location;
mod merge;
mod objects;
mod refs;
mod remotes;
mod saved;
mod settings;
mod snapshot;
mod tips;
mod undoing;

pub use commits::Commits;
pub(crate) use gix_hash::ObjectId;
pub(crate) use graph::{Commit, Version};
pub use history::{History, git_settings_file, indexed_content};
pub(crate) use index::is_same_index;
pub(crate) use location::{Location, follow, resolved};
pub use merge::{GitStart, Rebased};
pub(crate) use merge::{merge, wait_for_locks};
pub(crate) use refs::is_head;
pub use remotes::Remotes;
pub use saved::{SavedFiles, saved_at_head, saved_between};
pub(crate) use settings::Settings;
pub use settings::{has_diff_program, named_by_git};
pub(crate) use snapshot::Snapshot;
pub(crate) use tips::{AUTOSTASHES, Life, Reach, Tip, TipKind};
pub(crate) use undoing::{indexes_losing_work, refs_left_dangling};
