//! The transitions of a task, as `proof/Containment/Decisions.lean` has them. Change both together.
//!
//! A task's state lies in several files under several locks, so each transition takes only the part that its
//! caller holds.

use crate::Decision;

/// Whether `more` is too much after `spent`. To spend nothing never is, even from an overdrawn budget.
pub fn overspends(spent: u64, more: u64, budget: Option<u64>) -> bool {
    budget.is_some_and(|budget| more > 0 && spent.saturating_add(more) > budget)
}

/// On whose authority a judged change would commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Nobody's but the gate's.
    Unattended {
        /// Something other than the gate is against it, such as a conflict or a contract.
        hindered: bool,
    },
    /// A person approves a kept change, which has this standing.
    Approval(Standing),
    /// A person asks for this change, which reverses another.
    Undo,
}

/// Where a kept change stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Held, or in conflict. Only a person removes it.
    Waiting,
    /// Unsafe, and kept for a while in case the rest of it is wanted.
    Refused,
    /// About to commit without having waited; it is dropped if that fails.
    Committing,
    /// Real.
    Committed,
    /// Real once, and reversed since.
    Undone,
    /// A client may write it itself, and it is committed once it is found in the tree. The proof does not
    /// cover such writes.
    Permitted,
}

impl Request {
    /// Whether the change commits, and its standing from now on.
    pub(crate) fn answer(self, decision: Decision) -> (bool, Standing) {
        match (self, decision) {
            // What was unsafe stays so, even if the policy has been loosened since.
            (Self::Approval(standing), _) => (
                standing == Standing::Waiting && decision != Decision::Unsafe,
                standing,
            ),
            (_, Decision::Unsafe) => (false, Standing::Refused),
            (Self::Undo, _) | (Self::Unattended { hindered: false }, Decision::Safe) => {
                (true, Standing::Committing)
            }
            (Self::Unattended { .. }, _) => (false, Standing::Waiting),
        }
    }
}

impl Standing {
    /// Whether its commit is in the ledger already, so that a recovery must not count it again.
    pub fn is_booked(self) -> bool {
        matches!(self, Self::Committed | Self::Undone)
    }

    /// Whether a person may reverse it.
    pub fn can_be_undone(self) -> bool {
        self == Self::Committed
    }

    /// Whether it is still kept after its commit has failed.
    pub fn survives_failure(self) -> bool {
        self == Self::Waiting
    }

    /// The standing of the change that this one undoes. Undoing an undo brings back what that had undone.
    #[must_use]
    pub fn of_undone(self) -> Self {
        if self == Self::Undone {
            Self::Committed
        } else {
            Self::Undone
        }
    }
}
