//! The events that a workspace writes.
//!
//! A change that alters no file, or is stopped, has one `action` event. One that commits has an `intent`
//! event, made durable before any effect shows, and then an `outcome` event. File contents never appear.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use verisim_gate::{Decision, Digest, Finding, Target, path_text};
use verisim_stage::{Hasher, digest_of};

use super::{Actor, Deed, GAP, RecordedStep};
use crate::error::Lift;
use crate::policies::Policies;
use crate::{Attestation, Effect, Error, ErrorKind, Outcome, Status, Workspace};

pub(super) const ACTION: &str = "action";
pub(super) const INTENT: &str = "intent";
pub(super) const OUTCOME: &str = "outcome";
pub(super) const CONTACT: &str = "contact";
const FORMAT_VERSION: u32 = 1;

/// What the kernel enforced. A sandbox starts with all of it or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enforced {
    pub(crate) confinement: Vec<Cow<'static, str>>,
    pub(crate) landlock_abi: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) memory_limit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) process_limit: Option<String>,
}

/// An outcome in the making, with what the log adds to it.
pub(crate) struct Report {
    pub(crate) actor: Actor,
    pub(crate) deed: Deed,
    pub(crate) enforced: Option<Enforced>,
    pub(crate) output: Option<[Digest; 2]>,
    /// The lineage that it belongs to, if not the workspace's, and the state that it has left that in.
    pub(crate) lineage: Option<String>,
    pub(crate) reached: Option<Digest>,
    /// The hash of the policy that it ran under, if not the workspace's.
    pub(crate) policy: Option<Digest>,
    pub(crate) contracts: Option<Attestation>,
    /// Why it must not commit, whatever the gate says.
    pub(crate) withheld: Option<Status>,
    /// Why nothing that it did may be seen.
    pub(crate) stopped: Option<Finding>,
    /// The sensitive files that it opened.
    pub(crate) reads: BTreeSet<String>,
    pub(crate) steps: Vec<RecordedStep>,
    pub(crate) outcome: Outcome,
}

/// What differs between the events of one report.
struct Entry {
    scope: String,
    target: Option<String>,
    reached: Option<Digest>,
    leads_to: Option<Digest>,
}

/// The part of an intent that its outcome needs.
#[derive(Deserialize)]
struct Promise {
    leads_to: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Predicate<'a> {
    version: u32,
    pub(super) actor: Identity,
    pub(super) action: Deed,
    policy: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    enforced: Option<Enforced>,
    pub(super) verdict: Decision,
    pub(super) state: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdout: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stderr: Option<Digest>,
    pub(super) findings: Cow<'a, [Finding]>,
    pub(super) effects: Cow<'a, [Effect]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    steps: Cow<'a, [RecordedStep]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) contracts: Option<Attestation>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sensitive_reads: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    leads_to: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) kind: Actor,
    uid: u32,
    pub(super) task: Option<String>,
}

impl Report {
    pub(crate) fn new(id: String, actor: Actor, deed: Deed) -> Self {
        Self {
            actor,
            deed,
            enforced: None,
            output: None,
            lineage: None,
            reached: None,
            policy: None,
            contracts: None,
            withheld: None,
            stopped: None,
            reads: BTreeSet::new(),
            steps: Vec::new(),
            outcome: Outcome::new(id, Decision::Safe, Status::Open),
        }
    }

    /// Who is doing what, with nothing of the outcome.
    pub(crate) fn begun(&self) -> Self {
        let begun = Self::new(self.outcome.id.clone(), self.actor, self.deed.clone());
        Self {
            enforced: self.enforced.clone(),
            policy: self.policy,
            ..begun
        }
    }

    pub(crate) fn withhold(&mut self, status: Status, finding: Finding) {
        self.withheld = Some(status);
        self.outcome.findings.insert(0, finding);
    }

    /// Ends the report as something that can never commit.
    pub(crate) fn refuse(&mut self, status: Status, finding: Finding) {
        (self.outcome.verdict, self.outcome.status) = (Decision::Unsafe, status);
        self.outcome.findings.insert(0, finding);
    }
}

impl Workspace {
    /// Names this workspace, and its lineage, in the log.
    pub(crate) fn scope(&self) -> String {
        path_text(self.root())
    }

    /// The state that `effects` lead to from the workspace's present one. Without any, that is the same.
    pub(crate) fn state_after(&self, effects: &[Effect]) -> Result<Digest, Error> {
        let present = self.with_log(|log| log.state_of(&self.scope()))?;
        let present = present.map_or_else(|| digest_of(b""), Digest::from);
        if effects.iter().any(Effect::is_to_file) {
            state_after(present.as_bytes(), effects)
        } else {
            Ok(present)
        }
    }

    pub(crate) fn sign(&self, report: &Report) -> Result<(), Error> {
        self.append(ACTION, report, self.entry(report))
    }

    /// The intent is durable when this returns. The caller has the turn.
    pub(crate) fn sign_intent(&self, report: &Report) -> Result<(), Error> {
        let effects = &report.outcome.effects;
        let leads_to = report
            .lineage
            .is_none()
            .then(|| self.state_after(effects))
            .transpose()?;
        self.append(
            INTENT,
            report,
            Entry {
                leads_to,
                ..self.entry(report)
            },
        )?;
        self.with_log(|log| log.sync())
    }

    /// Closes the change's open intent, if it has one, durably. The change may be another workspace's.
    pub(crate) fn sign_outcome(
        &self,
        id: &str,
        status: Status,
        findings: Vec<Finding>,
    ) -> Result<(), Error> {
        let last = self.with_log(|log| log.events_of_change(id))?.pop();
        if let Some(intent) = last.filter(|event| event.kind() == INTENT) {
            let (is_real, scope) = (
                status == Status::Committed,
                intent.scope().unwrap_or_default().into(),
            );
            let deed = Deed::new(if is_real { "commit" } else { "roll-back" }, id);
            let mut report = Report::new(id.into(), Actor::Automation, deed);
            (report.outcome.status, report.outcome.findings) = (status, findings);
            let reached = intent
                .predicate::<Promise>()
                .lift()?
                .leads_to
                .filter(|_| is_real);
            self.append(
                OUTCOME,
                &report,
                Entry {
                    scope,
                    reached,
                    ..self.entry(&report)
                },
            )?;
        }
        self.with_log(|log| log.sync())
    }

    /// Comes before the first packet for `target`, so that a command that is killed still leaves a trace.
    pub(crate) fn sign_contact(&self, report: &Report, target: &Target) -> Result<(), Error> {
        self.append(
            CONTACT,
            report,
            Entry {
                target: Some(target.to_string()),
                ..self.entry(report)
            },
        )
    }

    pub(crate) fn sign_end_of_call(&self, report: &Report) -> Result<(), Error> {
        self.append(OUTCOME, report, self.entry(report))?;
        self.with_log(|log| log.sync())
    }

    /// Moves the state by what was found. The caller has the turn.
    pub(crate) fn sign_gap(&self, report: &Report) -> Result<(), Error> {
        let reached = report
            .reached
            .map_or_else(|| self.state_after(&report.outcome.effects), Ok)?;
        self.append(
            GAP,
            report,
            Entry {
                reached: Some(reached),
                ..self.entry(report)
            },
        )
    }

    pub(crate) fn sign_trust(&self, policies: &Policies, keys: &[&str]) -> Result<(), Error> {
        let mut report = Report::new(
            crate::store::new_id()?,
            Actor::Person,
            Deed::new("trust", keys.join(", ")),
        );
        (report.outcome.status, report.policy) = (Status::Committed, Some(policies.digest()));
        self.sign(&report)
    }

    fn entry(&self, report: &Report) -> Entry {
        Entry {
            scope: self.scope(),
            target: None,
            reached: report.reached,
            leads_to: None,
        }
    }

    fn append(&self, kind: &str, report: &Report, entry: Entry) -> Result<(), Error> {
        let outcome = &report.outcome;
        let predicate = Predicate {
            version: FORMAT_VERSION,
            actor: Identity {
                kind: report.actor,
                uid: rustix::process::geteuid().as_raw(),
                task: self.task.clone(),
            },
            action: report.deed.clone(),
            policy: report.policy.unwrap_or_else(|| self.policies.digest()),
            enforced: report.enforced.clone(),
            verdict: outcome.verdict,
            state: outcome.status,
            exit_code: outcome.exit_code,
            stdout: report.output.map(|[stdout, _]| stdout),
            stderr: report.output.map(|[_, stderr]| stderr),
            findings: (&outcome.findings).into(),
            effects: (&outcome.effects).into(),
            steps: (&report.steps).into(),
            contracts: report.contracts.clone(),
            sensitive_reads: report.reads.clone(),
            target: entry.target,
            leads_to: entry.leads_to,
        };
        let paths = outcome.effects.iter().flat_map(Effect::paths);
        let (lineage, reached) = (
            report.lineage.as_ref().unwrap_or(&entry.scope),
            entry.reached,
        );
        let record = verisim_evidence::Draft::new(kind, &predicate)
            .change(&outcome.id)
            .scope(&entry.scope)
            .lineage(lineage, reached.map(|state| *state.as_bytes()))
            .paths(paths);
        self.with_log(|log| log.append(&record)).map(drop)
    }
}

pub(crate) fn state_after(before: &[u8], effects: &[Effect]) -> Result<Digest, Error> {
    let mut hasher = Hasher::default();
    hasher.update(before);
    serde_json::to_writer(&mut hasher, effects)
        .map_err(|error| Error::new(ErrorKind::Storage, error))?;
    Ok(hasher.finish())
}
