//! What the contracts found, and what that is bound to.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use verisim_contracts::Judgement;
use verisim_gate::Digest;

use crate::{Outcome, Status};

/// The result of [`Workspace::record`](crate::Workspace::record) or [`Workspace::verify`](crate::Workspace::verify).
///
/// It serialises to the JSON that `verisim record --json` prints.
#[derive(Clone, Debug)]
pub struct Verification {
    pub(super) outcome: Outcome,
    pub(super) attestation: Option<Attestation>,
}

/// The contracts' result as it is signed, bound to one goal and one tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    verified: bool,
    goal: Digest,
    tree: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<String>,
    /// Of the read-only files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) readonly: Option<Digest>,
    #[serde(flatten)]
    judgement: Judgement,
}

impl Verification {
    /// Whether every contract holds. The gate may have stopped the work all the same.
    pub fn verified(&self) -> bool {
        self.attestation.as_ref().is_some_and(Attestation::verified)
    }

    /// Whether the work is in the tree.
    pub fn committed(&self) -> bool {
        self.outcome.status == Status::Committed
    }

    /// What the contracts found, unless the agent never came to its end.
    pub fn attestation(&self) -> Option<&Attestation> {
        self.attestation.as_ref()
    }

    /// The work: its id, effects and output, what the gate decided, and where it stands.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

impl Attestation {
    pub(super) fn new(judgement: Judgement, goal: Digest, tree: Digest) -> Self {
        Self {
            verified: judgement.verified(),
            goal,
            tree,
            base: None,
            readonly: None,
            judgement,
        }
    }

    /// A check's output may hold secrets, so it is not signed. Nor is one in its command.
    pub(super) fn for_the_log(&self) -> Self {
        let judgement = self.judgement.clone().without_output();
        let judgement = judgement.redacted(|text| verisim_evidence::redact(text).into_owned());
        Self {
            judgement,
            base: self.base.clone(),
            ..*self
        }
    }

    /// Whether every contract held.
    pub fn verified(&self) -> bool {
        self.verified
    }

    /// Each contract's outcome, warnings, and feedback for the agent.
    pub fn judgement(&self) -> &Judgement {
        &self.judgement
    }

    /// The SHA-256 of the goal file.
    pub fn goal(&self) -> Digest {
        self.goal
    }

    /// The workspace's state with the work in it; see [`Record::state_after`](crate::Record::state_after).
    /// Against a base, it is the hash of that commit's id and the effects.
    pub fn tree(&self) -> Digest {
        self.tree
    }

    /// The git commit that the work was compared with, if it was.
    pub fn base(&self) -> Option<&str> {
        self.base.as_deref()
    }
}

impl Serialize for Verification {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (outcome, attestation) = (&self.outcome, self.attestation.as_ref());
        let judgement = attestation.map(Attestation::judgement);
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("id", &outcome.id)?;
        object.serialize_entry("verified", &self.verified())?;
        object.serialize_entry("committed", &self.committed())?;
        object.serialize_entry("verdict", &outcome.verdict)?;
        object.serialize_entry("state", &outcome.status)?;
        object.serialize_entry("exit_code", &outcome.exit_code)?;
        object.serialize_entry("contracts", judgement.map_or(&[][..], Judgement::outcomes))?;
        object.serialize_entry("warnings", judgement.map_or(&[][..], Judgement::warnings))?;
        object.serialize_entry("goal", &attestation.map(Attestation::goal))?;
        object.serialize_entry("tree", &attestation.map(Attestation::tree))?;
        object.serialize_entry("base", &attestation.and_then(Attestation::base))?;
        object.serialize_entry("effects", &outcome.effects)?;
        object.serialize_entry("findings", &outcome.findings)?;
        object.end()
    }
}
