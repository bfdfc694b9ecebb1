//! Judges each connection, and each piece that is sent, by what the task has read.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use verisim_egress::{Credential, Interceptor, Judge, Program, Push, Refusal, Roots};
use verisim_gate::{Access, Digest, Rule, Target};
use verisim_stage::Remotes;
use verisim_store::TaskId;

use super::known::known_secrets;
use super::reads::Counter;
use super::trust::Trust;
use super::{credentials, hints, inspection, pushes};
use crate::error::CallerError;
use crate::layout::Layout;
use crate::runner::Runner;

/// Records that a command is about to send its first packet to a target. If it fails, nothing is sent.
pub type ContactLog = Box<dyn Fn(&Target) -> Result<(), CallerError> + Send + Sync>;

/// Shared by the command's own thread and the proxy's.
pub(super) struct Guard {
    pub(super) runner: Runner,
    task: TaskId,
    counter: Mutex<Counter>,
    /// The last one that was needed, with whom it trusts.
    interceptor: Mutex<Option<(Roots, Arc<Interceptor>)>>,
    log_contact: ContactLog,
    /// Of the layout that the sandbox was built with, if that may be long ago.
    fingerprint: Option<Digest>,
}

impl Guard {
    pub(super) fn new(
        runner: &Runner,
        task: &TaskId,
        counter: Counter,
        log_contact: ContactLog,
    ) -> Self {
        Self {
            runner: runner.clone(),
            task: task.clone(),
            counter: counter.into(),
            interceptor: Mutex::default(),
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
        let mut counter = self.counter_as_it_was();
        counter.catch_up(&self.runner.policy);
        counter
    }

    /// For questions that come beside one about the target, which brings the counter up to date.
    fn counter_as_it_was(&self) -> MutexGuard<'_, Counter> {
        self.counter.lock().unwrap_or_else(PoisonError::into_inner)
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
        // A name that spells out a secret is no host to grant.
        let name = target.to_string();
        if known_secrets(&self.runner, &self.task).is_ok_and(|known| known.mask(&name) == name) {
            exposure.note_refusal(target);
        }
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

    fn write(&self, target: &Target, what: &str) -> Result<(), Refusal> {
        let exposure = &mut self.counter_as_it_was().exposure;
        // A grant may have been narrowed or widened since the last chunk.
        exposure.refresh(&self.runner.policy).map_err(unrecorded)?;
        if exposure.rules.is_read_only(target) {
            return Err(hints::read_only(&self.runner, target, what));
        }
        Ok(())
    }

    fn push(&self, push: &Push<'_>) -> Result<(), Refusal> {
        if !self.runner.policy.network().judges_pushes(push.target) {
            return Ok(());
        }
        match pushes::judge(&self.runner, push).map_err(unrecorded)? {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }

    fn inspects(&self, target: &Target, program: Program) -> bool {
        let rules = self.counter_as_it_was().exposure.rules.clone();
        inspection::is_inspected(&self.runner.policy, &rules, target, program)
    }

    fn interceptor(&self, target: &Target) -> Result<Arc<Interceptor>, Refusal> {
        let places = self.runner.policy.places();
        let mut roots = Roots::of_user(places);
        // An agent can change a repository's settings, so those never decide who gets a credential.
        if self.credentials(target).is_empty() {
            roots.paths.extend(Remotes::read(places).certificates);
        }
        let mut last = self
            .interceptor
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some((trusted, interceptor)) = &*last
            && *trusted == roots
        {
            return Ok(Arc::clone(interceptor));
        }

        let trust = Trust {
            runner: &self.runner,
            task: &self.task,
        };
        let authority = trust.authority().map_err(unrecorded)?;
        let interceptor = Interceptor::new(authority, roots.certificates()).map_err(|error| {
            let message = format!(
                "The user can install the system's certificates, or set SSL_CERT_FILE where Verisim is started. \
                 {target} cannot be verified: {error}."
            );
            Refusal::new(Rule::NetworkFailed, message)
        })?;
        let interceptor = Arc::new(interceptor);
        *last = Some((roots, Arc::clone(&interceptor)));
        Ok(interceptor)
    }

    fn credentials(&self, target: &Target) -> Vec<Credential> {
        credentials::for_target(&self.runner.policy, target)
    }
}

fn unrecorded(error: impl Display) -> Refusal {
    Refusal::new(
        Rule::NetworkClosed,
        format!("Nothing leaves that cannot be recorded: {error}."),
    )
}
