//! Judges each connection, and each piece that is sent, by what the task has read.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use verisim_egress::{Judge, Refusal};
use verisim_gate::{Access, Rule, Target};

use super::hints;
use super::reads::Counter;
use crate::error::CallerError;
use crate::runner::Runner;

/// Records that a command is about to send its first packet to a target. If it fails, nothing is sent.
pub type ContactLog = Box<dyn Fn(&Target) -> Result<(), CallerError> + Send + Sync>;

/// Shared by the command's own thread and the proxy's.
pub(super) struct Guard {
    pub(super) runner: Runner,
    counter: Mutex<Counter>,
    log_contact: ContactLog,
}

impl Guard {
    pub(super) fn new(runner: &Runner, counter: Counter, log_contact: ContactLog) -> Self {
        Self {
            runner: runner.clone(),
            counter: counter.into(),
            log_contact,
        }
    }

    /// The counter, with every file counted that has been opened so far.
    pub(super) fn counter(&self) -> MutexGuard<'_, Counter> {
        let mut counter = self.counter.lock().unwrap_or_else(PoisonError::into_inner);
        counter.catch_up(&self.runner.policy);
        counter
    }
}

impl Judge for Guard {
    fn target(&self, target: &Target) -> Result<(), Refusal> {
        let mut counter = self.counter();
        if let Some(finding) = &counter.reads.overspent {
            return Err(Refusal::new(Rule::NetworkClosed, finding.message()));
        }
        let exposure = &mut counter.exposure;
        exposure.refresh(&self.runner.policy).map_err(unrecorded)?;
        if exposure.rules.access(target, exposure.closed_by.is_some()) == Access::Allowed {
            return Ok(());
        }
        Err(match &exposure.closed_by {
            Some(read) => hints::closed(&self.runner, target, read, &exposure.rules),
            None => hints::not_granted(&self.runner, target),
        })
    }

    fn address(&self, target: &Target, address: SocketAddr) -> Result<(), Refusal> {
        match self.counter().exposure.rules.refuses_address(address) {
            Some(kind) => Err(hints::special_address(&self.runner, target, address, kind)),
            None => Ok(()),
        }
    }

    fn first_contact(&self, target: &Target) -> Result<(), Refusal> {
        (self.log_contact)(target).map_err(unrecorded)
    }
}

fn unrecorded(error: impl Display) -> Refusal {
    Refusal::new(
        Rule::NetworkClosed,
        format!("Nothing leaves that cannot be recorded: {error}."),
    )
}
