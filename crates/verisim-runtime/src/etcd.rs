//! Two uses of your own etcd: a [`Guard`] for an agent that writes to it, and a [`Witness`] of evidence.

pub use verisim_etcd::{
    Attempt, Change, Config, Effect, Error, Guard, Outcome, Proposal, Query, Reading, Witness,
};
pub use verisim_gate::{Approved, Denied, Pending, Verdict};
