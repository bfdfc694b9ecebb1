//! Decides whether an agent's work did the task.
//!
//! A [`Goal`] holds [`Contract`]s, and judges recorded [`Work`] by them. Whoever recorded the work supplies
//! its changes and runs its [`Check`]s; this crate decides what a check may see, and what its result means.
//!
//! ```
//! use verisim_contracts::{ChangeKind, Context, Contract, Goal, Outcome, Work};
//!
//! struct NothingDeleted;
//!
//! impl Contract for NothingDeleted {
//!     fn name(&self) -> &str {
//!         "nothing_deleted"
//!     }
//!
//!     fn judge(&self, _: &dyn Work, context: &Context) -> std::io::Result<Outcome> {
//!         let deleted: Vec<_> = context.changes().filter(|change| change.kind() == ChangeKind::Deleted).collect();
//!         Ok(match deleted.is_empty() {
//!             true => Outcome::pass("nothing was deleted"),
//!             false => Outcome::fail("files were deleted").with_paths(deleted.iter().map(|change| change.path())),
//!         })
//!     }
//! }
//!
//! let goal = Goal::parse(b"goal: Fix refunds\ncontracts: {exit_code: make check}")?.with(NothingDeleted);
//! assert_eq!(goal.text(), "Fix refunds");
//! # Ok::<(), verisim_contracts::GoalError>(())
//! ```

mod brief;
mod byproduct;
mod cheats;
mod check;
mod context;
mod contracts;
mod goal;
mod install;
mod judgement;
mod material;
mod orphans;
mod outcome;
mod pattern;
mod runner;
mod saved;
mod sight;
mod starter;
mod text;
mod tree;
mod work;

pub use cheats::{Cheat, cheats};
pub use check::{Check, Ran};
pub use context::Context;
pub use contracts::Contract;
pub use goal::{Goal, GoalError};
pub use judgement::Judgement;
pub use outcome::Outcome;
pub use starter::{Starter, draft, starter};
pub use work::{ChangeKind, Changed, Entry, Saved, Side, Work};
