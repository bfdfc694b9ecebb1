//! Judges each connection, and each piece that is sent, by what the task has read.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use verisim_egress::{Judge, Refusal};
use verisim_gate::{Access, Digest, Rule, Target};

use super::hints;
use super::reads::Counter;
use crate::error::CallerError;
use crate::layout::Layout;
use crate::runner::Runner;

/// Records that a command is about to send its first packet to a target. If it fails, nothing is sent.
pub type ContactLog = Box<dyn Fn(&Target) -> Result<(), CallerError> + Send + Sync>;

/// Shared by the command's own thread and the proxy's.
pub(super) struct Guard {
    pub(super) runner: Runner,
    counter: Mutex<Counter>,
    log_contact: ContactLog,
    /// Of the layout that the sandbox was built with, if that may be long ago.
    fingerprint: Option<Digest>,
}

impl Guard {
    pub(super) fn new(runner: &Runner, counter: Counter, log_contact: ContactLog) -> Self {
        Self {
            runner: runner.clone(),
            counter: counter.into(),
            log_contact,
            fingerprint: None,
        }
    }

    /// Lets nothing leave once there is a hidden file that the sandbox with this `fingerprint` does not hide.
    pub(super) fn for_sandbox(self, fingerprint: Digest) -> Self {
        Self {
            fingerprint: Some(fingerprint),
            ..self
        }
    }

    fn check_hidden_files(&self) -> Result<(), Refusal> {
        let Some(built_with) = self.fingerprint else {
            return Ok(());
        };
        let policy = &self.runner.policy;
        if Layout::new(&self.runner)
            .map_err(unrecorded)?
            .fingerprint(policy)
            == built_with
        {
            return Ok(());
        }
        let message =
            "The hidden files have changed since these processes began; start them again.";
        Err(Refusal::new(Rule::NetworkClosed, message))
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
        self.check_hidden_files()?;
        let mut counter = self.counter();
        if let Some(finding) = &counter.reads.overspent {
            return Err(Refusal::new(Rule::NetworkClosed, finding.message()));
        }
        let exposure = &mut counter.exposure;
        exposure.refresh(&self.runner.policy).map_err(unrecorded)?;
        if exposure
            .rules
            .access(target, exposure.closed_by().is_some())
            == Access::Allowed
        {
            return Ok(());
        }
        exposure.note_refusal(target);
        Err(match exposure.closed_by() {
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
