//! Decides from a change's real effects whether it may become real. Performs no I/O.
//!
//! A [`Gate`] takes a [`Change`], the [`Policy`] and the task's [`Ledger`], and gives a [`Verdict`].
//! Only a verdict yields the [`Approved`] that a commit demands; [`Request::settle`] says when.

mod change;
mod explanation;
mod finding;
mod gate;
mod ledger;
mod machine;
mod path;
mod policy;
mod rule;
mod simulated;
mod text;
mod verdict;
pub mod yaml;

pub use change::{Change, Concern, Digest, Fact, FileEffect, Node, NodeKind};
pub use finding::Finding;
pub use gate::Gate;
pub use ledger::{Ledger, Mark, Origin};
pub use machine::{Request, Standing, overspends};
pub use path::normalised;
pub use policy::{
    Access, ClientRules, Disposable, HostError, HostRule, Limits, NetworkRules, Openness, PathRule,
    Pattern, Places, Policy, PolicyError, PolicyFile, Target, Zone,
};
pub use rule::{Decision, Rule};
pub use simulated::{Cost, Step, StepGate, System};
pub use text::{path_text, printable};
pub use verdict::{Approved, Denied, Examined, Fate, Pending, Verdict};
