//! Joins one command to the network, and accounts for what it tried and read.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_egress::{
    Attempt, NODE_PRELOAD, Outcome, Parked, Proxy, Settings, client_variables, git_proxy_program,
    java_options,
};
use verisim_gate::{Finding, NetworkRules, Rule, Target};
use verisim_sandbox::{Exit, Sandbox};
use verisim_store::{Doing, TaskId, new_id};

use super::exposure::Exposure;
use super::guard::{ContactLog, Guard};
use super::index::secrets_with;
use super::opens::{Coverage, Opens, UNKNOWN};
use super::reads::{Counter, Reads};
use super::trust::Trust;
use super::{credentials, hints};
use crate::background::tell_supervisor;
use crate::error::Error;
use crate::job::Options;
use crate::runner::Runner;
use crate::shell::Variables;
use crate::stage::Stage;

/// Further refusals are among the effects only.
const EXPLAINED_MAX: usize = 5;
const JAVA_VARIABLE: &str = "JAVA_TOOL_OPTIONS";
const NPM_REGISTRY: &str = "registry.npmjs.org:443";

/// Who answers for a job's use of the network.
pub struct Caller {
    /// Of the change that the job belongs to.
    pub id: String,
    /// The job in words, free of secrets.
    pub command: String,
    /// Called before its first packet for each target.
    pub log_contact: ContactLog,
}

/// What a command has tried and read.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) open: Vec<Parked>,
    pub(crate) missed_ports: Vec<Target>,
    pub(crate) reads: Reads,
    pub(crate) remarks: Vec<Finding>,
}

pub(crate) struct Link {
    guard: Arc<Guard>,
    proxy: Proxy,
    command: String,
    /// On a shared stage, the proxy's listener, for the processes that the command leaves.
    entrance: Option<TcpListener>,
    /// A second handle on the guard's queue, to wait on.
    queue: Option<OwnedFd>,
    /// Whether every file that the command opens is noted, and not only those that are known to be sensitive.
    notes_all: bool,
    /// Whether a read by this command would close something.
    was_open: bool,
    remarks: Vec<Finding>,
    /// Worth saying only if a server stays.
    unpublished: Vec<Finding>,
    /// Why the proxy could not start.
    failure: Option<std::io::Error>,
}

impl Link {
    /// Adds to `variables` what leads clients to the proxy, which has no thread until the first connection.
    pub(crate) fn open(
        runner: &Runner,
        stage: &mut Stage,
        task: &TaskId,
        options: &Options,
        caller: Caller,
        variables: &mut Variables,
    ) -> Result<Self, Error> {
        let exposure = Exposure::load(runner, task)?;
        let rules = exposure.rules.clone();
        let was_open = exposure.closed_by().is_none() && rules.has_untrusted();
        // Such a stage is for a script that the locator has cleared, which has no use for certificates.
        let only_reads = stage.secrets.is_some();
        let secrets = stage
            .secrets
            .take()
            .unwrap_or_else(|| secrets_with(runner, task, &exposure));
        let mut opens = Opens::resume(stage)?;
        let coverage = opens.watch(&secrets, stage, &runner.policy)?;
        let notes_all = exposure.reads_matter(&runner.policy);
        if notes_all {
            opens.note_all(stage)?;
        }
        let queue = match opens.queue() {
            Some(queue) => Some(queue.try_clone_to_owned().doing("watch", runner.root())?),
            None => None,
        };

        let mut counter = Counter::new(opens, exposure, &caller.command);
        counter.contents.git.only_shows = stage.only_shows;
        let mut remarks = Vec::new();
        if let Coverage::Partial(problem) = coverage {
            if runner.policy.limits().sensitive_reads().is_some() {
                return Err(Error::Policy(format!(
                    "reads cannot be counted, as {problem}"
                )));
            }
            counter.count([UNKNOWN.into()].into(), &runner.policy);
            if !rules.grants_nothing() {
                let message = format!("Only trusted hosts are reachable, as {problem}.");
                remarks.push(Finding::worded(Rule::SensitiveRead, message));
            }
        }
        if stage.search.is_some() && counter.reads.files.is_empty() {
            counter.search = Some(new_id()?);
        }
        let guard = Arc::new(Guard::new(runner, task, counter, caller.log_contact));

        let sandbox = stage.live_sandbox()?;
        let unpublished = publish(
            sandbox,
            if options.dry_run {
                &[]
            } else {
                rules.published()
            },
        )?;
        let forwards = rules.forwards();
        let addresses: Vec<SocketAddr> = forwards.iter().map(|(address, _)| *address).collect();
        let mut own_entrance = None;
        let listeners = if stage.is_shared() {
            // The forwarded ports are the supervisor's, so that a server's connections outlast this command.
            let listeners = sandbox.listen_apart(&addresses)?;
            let entrance = listeners.proxy.try_clone();
            own_entrance = Some(entrance.doing("start the proxy for", runner.root())?);
            if !addresses.is_empty() {
                tell_supervisor(stage)?;
            }
            listeners
        } else {
            sandbox.listen(&addresses)?
        };
        for (address, error) in listeners
            .failed
            .iter()
            .filter(|(address, _)| address.is_ipv4())
        {
            let cause = format!(
                "The host's {address} is granted, but that port is not free inside: {error}."
            );
            remarks.push(Finding::new(Rule::NetworkPort, cause));
        }
        let entrance = listeners
            .proxy
            .local_addr()
            .doing("start the proxy for", runner.root())?;
        let mut keystore = None;
        if !rules.grants_nothing() && !only_reads {
            match (Trust { runner, task }).provide(sandbox, &rules, variables) {
                Ok(provided) => keystore = provided,
                Err(error) => {
                    let cause = format!(
                        "Programs may not accept the proxy's certificates, which could not be given to them: {error}."
                    );
                    remarks.push(Finding::new(Rule::NetworkFailed, cause));
                }
            }
        }
        remarks.extend(credentials::unusable(&runner.policy));
        lead_clients_to(entrance, sandbox, &rules, variables);
        lead_java_to(entrance, keystore.as_deref(), &rules, variables);
        let settings = Settings::default()
            .dry_run(options.dry_run)
            .upstream_from(runner.policy.places().variables());
        let proxy = Proxy::new(
            listeners.proxy,
            listeners.forwards,
            &forwards,
            guard.clone(),
            settings,
        )
        .doing("start the proxy for", runner.root())?;
        Ok(Self {
            guard,
            proxy,
            command: caller.command,
            entrance: own_entrance,
            queue,
            notes_all,
            was_open,
            remarks,
            unpublished,
            failure: None,
        })
    }

    /// Whether output that has just been read may be shown, and the command may go on.
    pub(crate) fn is_within_budget(&self) -> bool {
        let has_budget = self
            .guard
            .runner
            .policy
            .limits()
            .sensitive_reads()
            .is_some();
        (self.queue.is_none() && !has_budget) || self.guard.counter().reads.overspent.is_none()
    }

    /// The queue of opened files, if there is one, and then the proxy's listeners.
    pub(crate) fn watched(&self) -> Vec<BorrowedFd<'_>> {
        let mut watched = Vec::from_iter(self.queue.iter().map(AsFd::as_fd));
        if self.failure.is_none() {
            watched.extend(self.proxy.watched());
        }
        watched
    }

    /// `positions` are among the [watched](Link::watched) descriptors.
    pub(crate) fn readable(&mut self, positions: &[usize]) {
        drop(self.guard.counter());
        let first_listener = usize::from(self.queue.is_some());
        if positions.iter().any(|&position| position >= first_listener) {
            self.failure = self.proxy.start().err();
        }
    }

    /// Ends a search, whose opens do not count if `gives_nothing_away` says so. That gets the names of the secrets that were
    /// opened, and the paths of those that are known by their content.
    pub(crate) fn end_search(
        &self,
        gives_nothing_away: impl FnOnce(&BTreeSet<String>, Vec<PathBuf>) -> bool,
    ) {
        let mut counter = self.guard.counter();
        let opened = &counter.reads.files;
        let found = counter.contents.secret.values().cloned().collect();
        let is_cleared = opened.is_empty() || gives_nothing_away(opened, found);
        counter.end_search(is_cleared, &self.guard.runner.policy);
    }

    /// Counts the secrets in `output`, where the files that were opened do not tell of them. The command began in `directory`.
    pub(crate) fn count_shown(&self, output: &[u8], directory: &Path) {
        let mut counter = self.guard.counter();
        let policy = &self.guard.runner.policy;
        if !self.notes_all {
            let named = counter.contents.named(&self.command, directory, policy);
            counter.count(named, policy);
        }
        if !self.notes_all || counter.contents.git.has_any() {
            let shown = counter
                .contents
                .shown(output, &self.command, directory, policy);
            counter.count(shown, policy);
        }
    }

    /// Cuts every connection but those of processes that survive. Those are frozen first, so that none reads after the count and
    /// before the change is sealed. Where others may be using the stage, they are counted again then.
    pub(crate) fn close(self, stage: &Stage, exit: Exit) -> Result<Traffic, Error> {
        let sandbox = stage.live_sandbox()?;
        if exit.survivors && (self.queue.is_some() || self.notes_all) && stage.is_locked() {
            // If this fails, so does sealing.
            let _ = sandbox.freeze();
        }
        let (mut attempts, open) = if exit.survivors {
            self.proxy.park()
        } else {
            (self.proxy.stop(), Vec::new())
        };
        if let Some(entrance) = self.entrance.filter(|_| exit.survivors)
            && sandbox.has_own_processes()?
        {
            sandbox.keep_proxy(&entrance)?;
        }
        let runner = &self.guard.runner;
        let mut counter = self.guard.counter();
        let reads = std::mem::take(&mut counter.reads);
        if reads.overspent.is_some() {
            // A name that was refused could spell out what may not be shown.
            attempts.retain(|attempt| attempt.left);
        }

        let mut remarks = self.remarks;
        remarks.extend(attempts.iter().filter_map(explain).take(EXPLAINED_MAX));
        if exit.survivors {
            remarks.extend(self.unpublished);
        }
        if let Some(error) = self.failure {
            remarks.push(Finding::new(
                Rule::NetworkFailed,
                format!("The proxy could not start: {error}."),
            ));
        }
        let is_told = remarks
            .iter()
            .any(|finding| finding.is(Rule::NetworkClosed));
        if self.was_open && !reads.files.is_empty() && !is_told {
            remarks.push(
                hints::now_closed(runner).about(reads.files.iter().take(EXPLAINED_MAX).cloned()),
            );
        }
        let mut missed_ports = hints::host_ports_named(&self.command, &counter.exposure.rules);
        if !missed_ports.is_empty() && !sandbox.has_failed_connections() {
            missed_ports.clear();
        }
        for target in &missed_ports {
            counter.exposure.note_refusal(target);
        }
        remarks.extend(
            missed_ports
                .iter()
                .map(|target| hints::own_loopback(runner, target)),
        );
        Ok(Traffic {
            attempts,
            open,
            missed_ports,
            reads,
            remarks,
        })
    }
}

impl std::fmt::Debug for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Caller").finish_non_exhaustive()
    }
}

fn lead_clients_to(
    proxy: SocketAddr,
    sandbox: &Sandbox,
    rules: &NetworkRules,
    variables: &mut Variables,
) {
    let mut preload = None;
    // A task may have exported options that name the file, without which Node would not start.
    if !rules.grants_nothing() || variables.contains_key(OsStr::new("NODE_OPTIONS")) {
        // A command may have spoilt the place for that file, which only costs its own Node the network.
        preload = sandbox.provide("proxy.cjs", NODE_PRELOAD.as_bytes()).ok();
    }
    let current = Vec::from_iter(variables.clone());
    variables.extend(client_variables(proxy, &current, preload.as_deref()));
    if rules.grants_other_machines()
        && let Ok(program) = sandbox.provide("git-proxy", git_proxy_program().as_bytes())
    {
        variables.insert("GIT_PROXY_COMMAND".into(), program.into());
    }
    // Each install would otherwise end in a refused POST, and a hint to grant the registry in full.
    if NPM_REGISTRY
        .parse()
        .is_ok_and(|registry| rules.is_read_only(&registry))
    {
        variables
            .entry("npm_config_audit".into())
            .or_insert("false".into());
    }
}

/// The JVM prints its options at each start, so it gets none that it has no use for.
fn lead_java_to(
    proxy: SocketAddr,
    keystore: Option<&Path>,
    rules: &NetworkRules,
    variables: &mut Variables,
) {
    if keystore.is_some() || rules.grants_other_machines() {
        let current = variables.entry(JAVA_VARIABLE.into()).or_default();
        *current = java_options(proxy, &current.to_string_lossy(), keystore).into();
    }
}

/// Returns a remark for each port that could not be published.
fn publish(sandbox: &Sandbox, ports: &[u16]) -> Result<Vec<Finding>, Error> {
    let explain = |(port, error)| {
        let cause = format!(
            "Port {port} could not be published on the host: {error}. The next command tries again."
        );
        Finding::new(Rule::NetworkPort, cause)
    };
    Ok(sandbox.publish(ports)?.into_iter().map(explain).collect())
}

fn explain(attempt: &Attempt) -> Option<Finding> {
    let finding = match &attempt.outcome {
        Outcome::Refused(refusal) => Finding::worded(refusal.rule(), refusal.message()),
        Outcome::Failed(why) => Finding::new(Rule::NetworkFailed, why),
        _ => return None,
    };
    Some(finding.about(attempt.target.iter().map(ToString::to_string)))
}
