//! The data of a workspace's events, version 1. `docs/evidence.md` describes it for auditors.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use verisim_exec::Enforced;
use verisim_gate::{Decision, Digest, Finding};

use super::summary::{Actor, Summary};
use crate::attestation::Attestation;
use crate::effect::Effect;
use crate::outcome::Status;

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventKind {
    Action,
    Intent,
    Outcome,
    Contact,
    Gap,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Data<'a> {
    pub(super) version: u32,
    pub(crate) actor: Identity,
    pub(crate) action: Summary,
    pub(super) policy: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) enforced: Option<Enforced>,
    pub(super) verdict: Decision,
    pub(crate) state: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stdout: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stderr: Option<Digest>,
    pub(super) findings: Cow<'a, [Finding]>,
    pub(crate) effects: Cow<'a, [Effect]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) kept: Cow<'a, [String]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) recoverable: Cow<'a, [String]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) steps: Cow<'a, [RecordedStep]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) contracts: Option<Attestation>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) sensitive_reads: BTreeSet<String>,
    /// Of a contact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) target: Option<String>,
    /// Of an intent: the workspace's state if it commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) leads_to: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(super) kind: Actor,
    pub(super) uid: u32,
    pub(crate) task: Option<String>,
}

/// A plan's executed step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordedStep {
    /// With secret-looking text redacted.
    pub(crate) command: String,
    pub(crate) directory: String,
    pub(crate) exit_code: i32,
    /// Missing if it did not run to its end, or the steps have too many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effects: Option<Vec<Effect>>,
}

impl EventKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::Intent => "intent",
            Self::Outcome => "outcome",
            Self::Contact => "contact",
            Self::Gap => "gap",
        }
    }
}
