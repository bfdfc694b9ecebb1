//! Replays a state directory's signed log through the Lean machine that the theorems are about.
//!
//! The log is verified and read by `signed`. Then `follower` makes each event into calls of the machine, which must admit
//! them, commit what the log commits, and keep nothing that the log does not. Last, `store` looks for each version that
//! the machine still keeps. Only the machine decides what is allowed and what has to be kept.

mod change;
mod follower;
mod history;
mod machine;
mod numbering;
mod signed;
mod store;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::follower::Follower;

/// What a replay has been through.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The verified events about workspaces.
    pub events: usize,
    /// The changes that became real.
    pub commits: usize,
    /// The versions that are still kept, each of which was found whole.
    pub kept: usize,
    /// The kinds of call that the machine was given.
    pub calls: BTreeSet<&'static str>,
}

/// Why a log is not accepted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The directory is no state directory.
    #[error("{0:?} has no signed log; name a state directory")]
    NoLog(PathBuf),
    /// The log cannot be read, or does not verify.
    #[error(transparent)]
    Evidence(#[from] verisim_evidence::Error),
    /// The stored changes cannot be opened.
    #[error(transparent)]
    Store(#[from] verisim_store::Error),
    /// The machine does not run.
    #[error("the Lean machine does not answer ({0}); `.ci/proof` builds it")]
    Machine(#[from] std::io::Error),
    /// The machine does not do what an event says.
    #[error("event {index}, of change {change}: {problem}")]
    Refused {
        /// The event's position in the log.
        index: u64,
        /// The id of its change.
        change: String,
        /// What the machine does instead.
        problem: String,
    },
    /// The log is in order, but the store is not.
    #[error("the version of {path:?} that change {change} keeps is not in the store, or not whole")]
    Missing {
        /// The id of the change that displaced it.
        change: String,
        /// Where it was.
        path: String,
    },
}

/// Replays the log in `state`, on which nothing may be at work.
///
/// # Errors
/// With the first event or version that is not as the machine has it.
pub fn replay(state: &Path) -> Result<Report, Error> {
    let events = signed::read(state)?;
    let mut follower = Follower::new(&events)?;
    for event in &events {
        follower.follow(event)?;
    }
    let kept = follower.kept()?;
    store::find_all(state, &kept)?;
    Ok(Report {
        events: events.len(),
        commits: follower.commit_count(),
        kept: kept.len(),
        calls: follower.calls(),
    })
}
