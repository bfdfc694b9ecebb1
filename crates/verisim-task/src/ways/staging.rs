//! What the ways in that run on a task's stage have in common.

use std::mem::take;

use verisim_exec::{Options, ShellState, TaskStage, too_large};

use crate::error::Error;
use crate::log::Trace;
use crate::outcome::Outcome;
use crate::path::{Cohesion, Product, Proposal, Purpose, Subject};

/// The trace of whatever is about to run on `stage`.
pub(super) fn begin_trace(stage: &mut TaskStage) -> Trace {
    Trace {
        enforced: Some(stage.enforced()),
        findings: take(&mut stage.remarks),
        ..Trace::default()
    }
}

/// The change on a finished stage.
pub(super) fn seal(
    stage: &mut TaskStage,
    options: &Options,
    mut trace: Trace,
) -> Result<Product, Error> {
    let sealed = stage.seal()?;
    trace.findings.append(&mut stage.remarks);
    let Some(sealed) = sealed else {
        return Ok(Product::refused(too_large(), trace));
    };
    let purpose = if options.keep {
        Purpose::Keep
    } else if options.dry_run {
        Purpose::Try
    } else {
        Purpose::Commit
    };
    let proposal = Proposal {
        sealed,
        purpose,
        hidden: Some(stage.hidden().clone()),
        cohesion: Cohesion::Whole,
    };
    Ok(Product {
        subject: Subject::Change(proposal),
        trace,
    })
}

/// Leaves `stage` to the processes that survive, now that its change has its `outcome`. If that has
/// committed, the task carries `shell` on.
pub(super) fn leave(stage: TaskStage, shell: Option<ShellState>, outcome: &mut Outcome) {
    if outcome.committed() {
        outcome.directory = shell.as_ref().map(ShellState::directory);
    }
    outcome
        .findings
        .extend(stage.leave(outcome.committed(), shell));
}
