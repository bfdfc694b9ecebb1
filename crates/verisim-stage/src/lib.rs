//! A staged change to real files: its diff, what git can restore, atomic commit, recovery and undo.
//!
//! [`Staged::seal`] reads the upper directories of overlays, at a cost that follows the change and without
//! following any symbolic link. [`Staged::inspect`] finds the facts that the gate needs. A [`Journal`]
//! commits an approved change whole or not at all. A [`Reversal`] makes the change that takes others back.

mod amend;
mod baseline;
mod claims;
mod commit;
mod conflict;
mod content;
mod copies;
mod copy;
mod descent;
mod editor;
mod entry;
mod epoch;
mod error;
mod fields;
mod git;
mod giving_way;
mod hasher;
mod holders;
mod inodes;
mod inspect;
mod jujutsu;
mod layers;
mod manifest;
mod mercurial;
mod moves;
mod names;
mod other_names;
mod outer_repositories;
mod overlay;
mod parallel;
mod patch;
mod private;
mod progress;
mod proposal;
mod readings;
mod reconcile;
mod removal;
mod replay;
mod repository_names;
mod reversal;
mod rewrite;
mod scan;
mod side_effects;
mod sqlite;
mod staged;
mod state;
mod survey;
mod tree;
mod unlocked;
mod view;
mod watch;
mod wholes;
mod work_trees;

pub use baseline::Baseline;
pub use claims::Claims;
pub use commit::{EarlySync, Failure, Journal, Recovery, Transaction};
pub use copies::{StoredCopy, Vault};
pub use editor::StageEditor;
pub use entry::{Keep, Side};
pub use epoch::Epoch;
pub use error::{Clash, Error};
pub use git::{
    Commits, GitStart, History, Rebased, Remotes, SavedFiles, git_settings_file, has_diff_program,
    indexed_content, named_by_git, saved_at_head, saved_between,
};
pub use hasher::{Hasher, digest_of};
pub use holders::{MayBeOpen, holders_of};
pub use inspect::{NewMark, Provenance, Remade};
pub use layers::Layers;
pub use moves::Listed;
pub use outer_repositories::outer_repositories;
pub use overlay::Upper;
pub use patch::{PatchSide, patch};
pub use private::{PrivateWrites, Writers, is_private};
pub use progress::Progress;
pub use reconcile::View;
pub use removal::remove_tree;
pub use replay::Edits;
pub use reversal::{LaterEdits, Planned, Reversal};
pub use side_effects::Split;
pub use staged::{Staged, rebased};
pub use survey::{is_missing, read_nodes};
pub use tree::allocated_bytes;
pub use verisim_loss::Naming;
pub use view::Outlook;
pub use watch::Watch;
pub use wholes::{Whole, Wholes};
pub use work_trees::sibling_work_trees;
