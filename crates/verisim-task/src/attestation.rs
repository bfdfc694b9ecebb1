//! What the contracts found, and what that is bound to.

use serde::{Deserialize, Serialize};
use verisim_contracts::Judgement;
use verisim_gate::Digest;

/// The contracts' result as it is signed, bound to one goal and one tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    verified: bool,
    goal: Digest,
    tree: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base: Option<String>,
    /// Of the read-only files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) readonly: Option<Digest>,
    #[serde(flatten)]
    judgement: Judgement,
}

impl Attestation {
    pub(crate) fn new(judgement: Judgement, goal: Digest, tree: Digest) -> Self {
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
    pub(crate) fn for_the_log(&self) -> Self {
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
