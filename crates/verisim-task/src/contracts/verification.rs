//! The contracts' result together with the work that they judged.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use verisim_contracts::Judgement;

use crate::attestation::Attestation;
use crate::outcome::{Outcome, Status};

/// The result of [`Workspace::record`](crate::Workspace::record) or [`Workspace::verify`](crate::Workspace::verify).
///
/// It serialises to the JSON that `verisim record --json` prints.
#[derive(Clone, Debug)]
pub struct Verification {
    pub(crate) outcome: Outcome,
    pub(crate) attestation: Option<Attestation>,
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

impl Serialize for Verification {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let outcome = &self.outcome;
        let attestation = self.attestation.as_ref();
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
