//! The second step, and the only one in which the ways in differ: what they can hand on.

use std::fs::File;

use tracing::info_span;
use verisim_exec::{Hidden, Sealed};
use verisim_gate::{Finding, Standing};

use super::admit::Admitted;
use crate::error::Error;
use crate::log::Trace;

/// What a way in has made, and what it saw meanwhile.
pub(crate) struct Product {
    pub(crate) subject: Subject,
    pub(crate) trace: Trace,
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each change, and it is moved twice"
)]
pub(crate) enum Subject {
    /// A change to files, for the gate.
    Change(Proposal),
    /// There is none to judge.
    Nothing(Ending),
}

pub(crate) struct Proposal {
    pub(crate) sealed: Sealed,
    pub(crate) purpose: Purpose,
    /// What was hidden from the command that made it, which saves looking again.
    pub(crate) hidden: Option<Hidden>,
    pub(crate) cohesion: Cohesion,
}

/// Whether a change may commit without a side effect that the gate objects to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cohesion {
    Whole,
    Separable,
}

/// What is asked of a change.
pub(crate) enum Purpose {
    /// To commit, if it is safe.
    Commit,
    /// Only to be judged.
    Try,
    /// To be kept, though it be safe, until somebody chooses it.
    Keep,
    /// To be kept whatever the gate says, for this reason.
    Withhold(Finding),
    /// To be kept whatever the gate says, since it fails a contract.
    Reject,
    /// To be permitted, if it is safe, to a client that makes it itself.
    Permit,
    /// To commit although the gate holds it. It is stored already, with this standing.
    Approve(Standing),
    /// To commit as a reversal, which `undoes` one change if it is an undo. It is free of conflicts under the lock.
    Reverse { undoes: Option<String> },
}

/// How something ended that left no change to judge.
pub(crate) enum Ending {
    /// It may never commit, for this reason.
    Refused(Finding),
    /// A plan did not get to its end.
    Stopped,
    /// It was only tried.
    Tried,
    /// Its files stay on the stage of a fork.
    Forked,
    /// A client may read what it asked for.
    MayRead,
    /// A tool was called. Calls on its resource take turns by this lock, until their outcome is signed.
    Called(#[expect(dead_code, reason = "unlocks the resource when dropped")] File),
}

pub(crate) struct Produced<'a> {
    pub(super) admitted: Admitted<'a>,
    pub(super) product: Product,
}

impl Product {
    pub(crate) fn change(sealed: Sealed, purpose: Purpose, trace: Trace) -> Self {
        Self {
            subject: Subject::Change(Proposal {
                sealed,
                purpose,
                hidden: None,
                cohesion: Cohesion::Whole,
            }),
            trace,
        }
    }

    /// Lets a side effect of the change be set aside.
    pub(crate) fn separable(mut self) -> Self {
        if let Subject::Change(proposal) = &mut self.subject {
            proposal.cohesion = Cohesion::Separable;
        }
        self
    }

    pub(crate) fn nothing(ending: Ending, trace: Trace) -> Self {
        Self {
            subject: Subject::Nothing(ending),
            trace,
        }
    }

    pub(crate) fn refused(reason: Finding, trace: Trace) -> Self {
        Self::nothing(Ending::Refused(reason), trace)
    }
}

pub(super) fn produce<'a>(
    mut admitted: Admitted<'a>,
    way_in: impl FnOnce(&Admitted<'_>) -> Result<Product, Error>,
) -> Result<Produced<'a>, Error> {
    let _span = info_span!("produce", id = admitted.heading.id).entered();
    let mut product = match admitted.refusal.take() {
        Some(reason) => Product::refused(reason, Trace::default()),
        None => way_in(&admitted)?,
    };
    product.trace.findings.append(&mut admitted.remarks);
    Ok(Produced { admitted, product })
}
