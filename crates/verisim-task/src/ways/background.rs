//! What background processes wrote between commands, as a change of its own.

use std::sync::Arc;

use verisim_exec::{Background, Settlement, Writes};
use verisim_store::Task;

use crate::context::Context;
use crate::error::Error;
use crate::log::{ActionKind, Summary, Trace};
use crate::outcome::Outcome;
use crate::path::{self, Authority, Charge, Product, Purpose, Request};

/// The background processes of the workspace's task.
pub(crate) fn of(context: &Context) -> Background {
    let own = context.clone();
    let settle = move |task: &Task, writes| Ok(settlement(&settle(&own, task, writes)?));
    Background::new(context.runner.clone(), Arc::new(settle))
}

pub(crate) fn settle(context: &Context, task: &Task, writes: Writes) -> Result<Outcome, Error> {
    let summary = Summary::new(ActionKind::Background, "processes");
    let request = Request::new(Authority::Agent, summary, Charge::Free(task.clone()))?;
    path::follow(context, request, |_| {
        let trace = Trace {
            reads: writes.reads,
            ..Trace::default()
        };
        Ok(match writes.change {
            Ok(sealed) => Product::change(sealed, Purpose::Commit, trace),
            Err(reason) => Product::refused(reason, trace),
        })
    })
}

/// Lets the task's processes see `outcome`, if it has committed without a command of theirs. The caller has
/// given the lock back.
pub(super) fn show(context: &Context, outcome: &Outcome) {
    if outcome.committed() {
        // If this fails, the next command does it.
        let _ = of(context).refresh();
    }
}

fn settlement(outcome: &Outcome) -> Settlement {
    if outcome.committed() {
        return Settlement::Committed;
    }
    let reasons: Vec<String> = outcome
        .findings
        .iter()
        .map(|finding| format!("{} {}", finding.rule(), finding.paths().join(", ")))
        .collect();
    Settlement::Stopped(format!(
        "change {}, {}: {}",
        outcome.id,
        outcome.status,
        reasons.join("; ")
    ))
}
