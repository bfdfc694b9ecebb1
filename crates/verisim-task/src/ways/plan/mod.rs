//! Plans on the real machine: preview one, run one, choose among many, or make one from words.

mod choose;
mod course;
mod endings;
mod execution;
mod forecast;
#[cfg(feature = "model")]
mod learn;
mod options;
mod oracle;
mod outcome;
mod premonition;
mod preview;
mod pursue;
mod run;
mod view;
mod world;

pub use choose::Choice;
pub(crate) use choose::{choose, rank};
#[cfg(feature = "model")]
pub use learn::Training;
#[cfg(feature = "model")]
pub(crate) use learn::train;
pub use options::PlanOptions;
pub use outcome::{Drift, PlanOutcome, PlanStep};
pub(crate) use preview::preview;
pub(crate) use pursue::{pursue, request};
pub(crate) use run::run;
