//! Joins one command to the network, and accounts for what it tried and read.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use verisim_egress::{Attempt, NODE_PRELOAD, Outcome, Proxy, Settings, client_variables};
use verisim_gate::Finding;
use verisim_sandbox::{Exit, Sandbox};

use super::exposure::Exposure;
use super::guard::Guard;
use super::hints;
use super::opens::{Opens, UNKNOWN};
use crate::error::{Doing, Lift};
use crate::evidence::{Actor, Deed, Report};
use crate::run::{Stage, Variables};
use crate::{Effect, Error, ErrorKind, Workspace};

/// Further refusals are among the effects only.
const EXPLAINED_MAX: usize = 5;

pub(crate) struct Link {
    guard: Arc<Guard>,
    proxy: Proxy,
    /// A second handle on the guard's queue, to wait on.
    queue: Option<OwnedFd>,
    /// Whether a read by this command would close something.
    was_open: bool,
    /// Worth saying only if a server stays.
    unpublished: Vec<Finding>,
    /// The proxy could not start.
    failure: Option<std::io::Error>,
}

impl Link {
    /// Adds to `variables` what leads clients to the proxy, which has no thread until the first connection.
    pub(crate) fn open(
        workspace: &Workspace,
        life: &str,
        stage: &mut Stage,
        variables: &mut Variables,
        dry_run: bool,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let (exposure, mut opens) = (Exposure::load(workspace, life)?, Opens::resume(stage)?);
        let secrets = stage
            .secrets
            .take()
            .unwrap_or_else(|| workspace.secrets(life, &exposure));
        let watched = opens.watch(&secrets, stage, workspace.policy())?;
        let queue = opens
            .queue()
            .map(|queue| queue.try_clone_to_owned())
            .transpose()
            .doing("watch", workspace.root())?;
        let (rules, was_closed) = (exposure.rules.clone(), exposure.closed_by.is_some());
        let guard = Arc::new(Guard::new(workspace, report, opens, exposure));
        if let Err(problem) = watched {
            if workspace.policy().limits().sensitive_reads().is_some() {
                return Err(Error::new(
                    ErrorKind::Policy,
                    format!("reads cannot be counted, as {problem}"),
                ));
            }
            guard.assume_read([UNKNOWN.into()].into());
            let remark = Finding::worded(
                verisim_gate::Rule::SensitiveRead,
                format!("Only trusted hosts are reachable, as {problem}."),
            );
            report
                .outcome
                .findings
                .extend((!rules.grants_nothing()).then_some(remark));
        }

        let sandbox = stage
            .sandbox
            .as_ref()
            .ok_or(verisim_sandbox::Error::Gone)
            .lift()?;
        let unpublished = publish(sandbox, if dry_run { &[] } else { rules.published() })?;
        let forwards = rules.forwards();
        let listeners = sandbox
            .listen(
                &forwards
                    .iter()
                    .map(|(address, _)| *address)
                    .collect::<Vec<_>>(),
            )
            .lift()?;
        for (address, error) in listeners
            .failed
            .iter()
            .filter(|(address, _)| address.is_ipv4())
        {
            let message = format!(
                "The host's {address} is granted, but that port is not free inside: {error}."
            );
            report
                .outcome
                .findings
                .push(Finding::worded(verisim_gate::Rule::NetworkPort, message));
        }
        let entrance = listeners
            .proxy
            .local_addr()
            .doing("start the proxy for", workspace.root())?;
        // A task may have exported options that name the file, without which Node would not start.
        let is_needed =
            !rules.grants_nothing() || variables.contains_key(OsStr::new("NODE_OPTIONS"));
        let preload = is_needed.then(|| sandbox.provide("proxy.cjs", NODE_PRELOAD.as_bytes()));
        let current: Vec<_> = variables.clone().into_iter().collect();
        // A command may have spoilt the place for that file, which only costs its own Node the network.
        variables.extend(client_variables(
            entrance,
            &current,
            preload.and_then(Result::ok).as_deref(),
        ));
        let settings = Settings::default()
            .dry_run(dry_run)
            .upstream_from(workspace.policy().places().variables());
        let proxy = Proxy::new(
            listeners.proxy,
            listeners.forwards,
            &forwards,
            guard.clone(),
            settings,
        )
        .doing("start the proxy for", workspace.root())?;
        let was_open = !was_closed && rules.has_untrusted();
        Ok(Self {
            guard,
            proxy,
            queue,
            was_open,
            unpublished,
            failure: None,
        })
    }

    /// Whether output that has just been read may be shown, and the command may go on.
    pub(crate) fn is_within_budget(&self) -> bool {
        self.queue.is_none() || self.guard.look().stop.is_none()
    }

    pub(crate) fn watched(&self) -> Vec<BorrowedFd<'_>> {
        let doors = if self.failure.is_none() {
            self.proxy.watched()
        } else {
            Vec::new()
        };
        self.queue.iter().map(AsFd::as_fd).chain(doors).collect()
    }

    /// `positions` are among the [watched](Link::watched) descriptors.
    pub(crate) fn readable(&mut self, positions: &[usize]) {
        drop(self.guard.look());
        if positions
            .iter()
            .any(|&position| position >= usize::from(self.queue.is_some()))
        {
            self.failure = self.proxy.start().err();
        }
    }

    /// Cuts every connection, and adds the attempts and the reads to `report`.
    /// Processes that survive are frozen first, so that none reads after the count and before the change is sealed.
    pub(crate) fn close(
        self,
        workspace: &Workspace,
        sandbox: &Sandbox,
        exit: Exit,
        report: &mut Report,
    ) {
        if exit.survivors && self.queue.is_some() {
            // If this fails, so does sealing.
            let _ = sandbox.freeze();
        }
        let attempts = self.proxy.stop();
        let mut watch = self.guard.look();
        let findings = &mut report.outcome.findings;
        report.stopped = watch.stop.take();
        // A name that was refused could spell out what may not be shown.
        let attempts: Vec<_> = attempts
            .into_iter()
            .filter(|attempt| attempt.left || report.stopped.is_none())
            .collect();
        findings.extend(attempts.iter().filter_map(explain).take(EXPLAINED_MAX));
        findings.extend(self.unpublished.into_iter().filter(|_| exit.survivors));
        findings.extend(self.failure.map(|error| {
            Finding::worded(
                verisim_gate::Rule::NetworkFailed,
                format!("The proxy could not start: {error}."),
            )
        }));
        if self.was_open
            && !watch.read.is_empty()
            && findings
                .iter()
                .all(|finding| finding.rule() != "network-closed")
        {
            findings.push(
                hints::now_closed(workspace).about(watch.read.iter().take(EXPLAINED_MAX).cloned()),
            );
        }
        let mut missed = hints::host_ports_named(report.deed.text(), &watch.exposure.rules);
        missed.retain(|_| sandbox.has_failed_connections());
        findings.extend(
            missed
                .iter()
                .map(|target| hints::own_loopback(workspace, target)),
        );
        report.reads.append(&mut watch.read);
        report.outcome.effects.extend(
            attempts
                .iter()
                .map(Effect::of_attempt)
                .chain(missed.iter().map(Effect::refused)),
        );
    }
}

impl Workspace {
    /// Counts what background processes have opened. If that is past the budget, `report` says so.
    pub(crate) fn count_background_reads(
        &self,
        stage: &Stage,
        life: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        let guard = Guard::new(
            self,
            report,
            Opens::resume(stage)?,
            Exposure::load(self, life)?,
        );
        let mut watch = guard.look();
        report.reads.append(&mut watch.read);
        report.stopped = watch.stop.take();
        Ok(())
    }

    /// Counts as read those of the task's sensitive files that `choose` returns, or says why it may not.
    pub(crate) fn count_reads(
        &self,
        life: &str,
        report: &mut Report,
        choose: impl FnOnce(BTreeSet<PathBuf>) -> Result<Vec<PathBuf>, Error>,
    ) -> Result<Option<Finding>, Error> {
        let exposure = Exposure::load(self, life)?;
        let files = choose(self.secrets(life, &exposure))?;
        let guard = Guard::new(self, report, Opens::default(), exposure);
        guard.assume_read(files.iter().map(|file| self.policy().show(file)).collect());
        let mut watch = guard.look();
        report.reads.append(&mut watch.read);
        Ok(watch.stop.take())
    }

    /// Makes the frozen processes' view equal the real tree, and watches its files for them to go on.
    pub(crate) fn refresh_view(&self, stage: &mut Stage, life: &str) -> Result<(), Error> {
        let mut report = Report::new(String::new(), Actor::Agent, Deed::background());
        self.count_background_reads(stage, life, &mut report)?;
        if let Some(finding) = report.stopped {
            return Err(Error::new(
                ErrorKind::Unavailable,
                finding.message().trim_end_matches('.'),
            ));
        }
        stage.reconcile()?;
        let (exposure, mut opens) = (Exposure::load(self, life)?, Opens::resume(stage)?);
        // These opens were our own.
        opens.take();
        match opens.watch(&self.secrets(life, &exposure), stage, self.policy())? {
            Err(problem) if exposure.closed_by.is_none() => {
                Err(Error::new(ErrorKind::Sandbox, problem))
            }
            _ => opens.leave(stage),
        }
    }
}

fn publish(sandbox: &Sandbox, ports: &[u16]) -> Result<Vec<Finding>, Error> {
    let explain = |(port, error)| {
        let message = format!(
            "Port {port} could not be published on the host: {error}. The next command tries again."
        );
        Finding::worded(verisim_gate::Rule::NetworkPort, message)
    };
    Ok(sandbox
        .publish(ports)
        .lift()?
        .into_iter()
        .map(explain)
        .collect())
}

fn explain(attempt: &Attempt) -> Option<Finding> {
    let finding = match &attempt.outcome {
        Outcome::Refused(refusal) => Finding::worded(refusal.rule(), refusal.message()),
        Outcome::Failed(why) => Finding::worded(verisim_gate::Rule::NetworkFailed, why),
        _ => return None,
    };
    Some(finding.about(attempt.target.iter().map(ToString::to_string)))
}
