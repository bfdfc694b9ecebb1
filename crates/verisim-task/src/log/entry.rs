//! All that is known of a change once it is settled. Its event and its outcome are both made from this.

use std::collections::BTreeSet;

use verisim_exec::{Enforced, FileError};
use verisim_gate::{Decision, Digest, Finding};
use verisim_store::new_id;

use super::format::RecordedStep;
use super::summary::{Actor, Summary};
use crate::attestation::Attestation;
use crate::effect::Effect;
use crate::error::Error;
use crate::outcome::{Outcome, Status};

/// Who asked for what, under which id.
#[derive(Clone)]
pub(crate) struct Heading {
    pub(crate) id: String,
    pub(crate) actor: Actor,
    /// The name of the task that it belongs to, whoever has asked.
    pub(crate) task: Option<String>,
    pub(crate) summary: Summary,
}

/// What was seen while something ran. It says nothing of what is to become of it.
#[derive(Default)]
pub(crate) struct Trace {
    /// Where it started, as users see it.
    pub(crate) directory: Option<String>,
    /// The whole text of a single command, which the log does not get.
    pub(crate) script: Option<String>,
    pub(crate) enforced: Option<Enforced>,
    /// The hash of the policy that it ran under, if not the workspace's.
    pub(crate) policy: Option<Digest>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) file_error: Option<FileError>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) truncated: bool,
    pub(crate) output_digests: Option<[Digest; 2]>,
    /// The sensitive files that it opened.
    pub(crate) reads: BTreeSet<String>,
    pub(crate) steps: Vec<RecordedStep>,
    pub(crate) contracts: Option<Attestation>,
    /// What it acted on, if not the workspace.
    pub(crate) resource: Option<Resource>,
    pub(crate) effects: Vec<Effect>,
    /// The paths whose old content it keeps as the user's, if it is to become real.
    pub(crate) kept: Vec<String>,
    /// Those whose old content it leaves to a repository or a tool.
    pub(crate) recoverable: Vec<String>,
    pub(crate) findings: Vec<Finding>,
    /// The id under which a part of it waits.
    pub(crate) set_aside: Option<String>,
}

/// A tool's resource, which has a lineage of its own.
#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) lineage: String,
    /// The state that it is left in, if that is new and known.
    pub(crate) reached: Option<Digest>,
}

pub(crate) struct Entry {
    pub(crate) heading: Heading,
    pub(crate) status: Status,
    /// With the gate's findings, and the effects on files.
    pub(crate) trace: Trace,
}

impl Heading {
    /// For a new change.
    pub(crate) fn new(actor: Actor, task: Option<&str>, summary: Summary) -> Result<Self, Error> {
        Ok(Self {
            id: new_id()?,
            actor,
            task: task.map(Into::into),
            summary,
        })
    }
}

impl Entry {
    /// For something that is no run, and so has no trace.
    pub(crate) fn bare(heading: Heading, status: Status) -> Self {
        Self {
            heading,
            status,
            trace: Trace::default(),
        }
    }

    pub(crate) fn verdict(&self) -> Decision {
        Decision::of(&self.trace.findings)
    }

    pub(crate) fn into_outcome(self) -> Outcome {
        Outcome {
            verdict: self.verdict(),
            id: self.heading.id,
            status: self.status,
            exit_code: self.trace.exit_code,
            file_error: self.trace.file_error,
            stdout: self.trace.stdout,
            stderr: self.trace.stderr,
            truncated: self.trace.truncated,
            directory: None,
            effects: self.trace.effects,
            findings: self.trace.findings,
            set_aside: self.trace.set_aside,
        }
    }
}
