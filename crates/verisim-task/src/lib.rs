//! Takes every change along one path: admit, produce, judge, settle.
//!
//! Programs use this crate through `verisim-runtime`. Imports point down this list only:
//!
//! | Modules | Job |
//! |---|---|
//! | `builder`, `running`, `workspace` | The handle, which delegates |
//! | `toolbox`, `doctor`, `gc`, `grants`, `page`, `compare` | What is no change |
//! | `ways`, `contracts`, `history` | Each way in, as a small producer; goals; reading the past |
//! | `path` | The four steps |
//! | `ledger` | The lock, under which changes commit and the books are kept |
//! | `log` | What is signed, and what is read back |
//! | `context`, `policies`, and the public types | What all of those work with |

mod action;
mod attestation;
mod builder;
mod call;
mod compare;
mod context;
mod contracts;
mod conversation;
mod diff;
mod dismiss;
mod doctor;
mod effect;
mod error;
mod gc;
mod generated;
mod grants;
mod history;
mod ledger;
mod log;
mod notice;
mod outcome;
mod overview;
mod page;
mod path;
mod policies;
mod processes;
#[cfg(feature = "async")]
mod running;
mod signals;
mod suggestion;
mod surprise;
mod tool;
mod toolbox;
mod ways;
mod workspace;

pub use action::Action;
pub use attestation::Attestation;
pub use builder::{Builder, is_inside_stage};
pub use call::{Call, Chunk};
pub use compare::Comparison;
pub use contracts::{Initialised, Trial, TriedCheat, Verification};
pub use diff::Diff;
pub use dismiss::Dismissed;
pub use doctor::Diagnosis;
pub use effect::{Connection, ConnectionDecision, Effect, EffectKind, PushedRef};
pub use error::{Error, ErrorKind};
pub use gc::Collected;
pub use grants::{Grant, Grants};
pub use log::{ActionKind, Actor, Record};
pub use outcome::{Outcome, Review, Status};
pub use overview::{Expiring, Loss, OpenTask, Overview, PrivateState, Tally};
pub use policies::Policy;
pub use processes::Process;
#[cfg(feature = "async")]
pub use running::Running;
pub use signals::Signals;
pub use tool::{Tool, ToolError};
pub use toolbox::{Answer, ToolDefinition};
pub use verisim_exec::FileError;
pub use ways::client::FileAccess;
pub use ways::fork::Fork;
#[cfg(feature = "model")]
pub use ways::plan::Training;
pub use ways::plan::{Choice, Drift, PlanOptions, PlanOutcome, PlanStep};
pub use ways::recording::Recording;
pub use ways::reversal::restore::Restore;
pub use workspace::Workspace;
