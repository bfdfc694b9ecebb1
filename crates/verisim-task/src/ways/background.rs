//! What background processes wrote, as a change of its own, and what they did on the network.

use std::process::Stdio;
use std::sync::Arc;

use verisim_exec::{Background, CallerError, Hooks, Scratch, Sealed, Settlement, Writes};
use verisim_stage::Staged;
use verisim_store::Task;

use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;
use crate::log::{ActionKind, Actor, Entry, Heading, Summary, Trace, sign};
use crate::outcome::{Outcome, Status};
use crate::path::{self, Authority, Charge, Product, Purpose, Request};

struct OfTask(Context);

/// The background processes of the workspace's task.
pub(crate) fn of(context: &Context) -> Background {
    Background::new(context.runner.clone(), Arc::new(OfTask(context.clone())))
}

impl Hooks for OfTask {
    fn settle(&self, task: &Task, writes: Writes) -> Result<Settlement, CallerError> {
        Ok(settlement(&settle(&self.0, task, writes)?))
    }

    fn start_supervisor(&self) -> Result<(), CallerError> {
        let context = self.0.clone();
        let Some(program) = &context.additions.supervisor else {
            let thread = std::thread::Builder::new().name("verisim-supervisor".into());
            thread.spawn(move || supervise(&context))?;
            return Ok(());
        };
        let mut command = program(context.task_name());
        command.current_dir(context.root()).stdin(Stdio::null());
        Ok(verisim_sandbox::spawn_detached(command)?)
    }
}

/// Returns when the processes have ended. Each first contact is on record before it is made, and all their
/// connections are then one entry.
pub(crate) fn supervise(context: &Context) -> Result<(), Error> {
    let task = context.peek_task()?;
    let heading = Heading::new(Actor::Agent, task.name.as_deref(), summary())?;
    let (own, entry) = (context.clone(), Entry::bare(heading.clone(), Status::Open));
    let log_contact = Box::new(move |target: &_| Ok(sign::contact(&own, &entry, target)?));
    let attempts = of(context).supervise(&task, log_contact)?;
    if attempts.is_empty() {
        return Ok(());
    }
    let request = Request::new(Authority::Agent, summary(), Charge::Free(task))?;
    path::follow(context, request.continuing(&heading.id), |_| {
        let scratch = Scratch::new(context.store())?;
        let nothing = Sealed {
            change: Staged::empty(scratch.path()),
            scratch: Some(scratch),
        };
        let trace = Trace {
            effects: attempts.iter().map(Effect::of_attempt).collect(),
            ..Trace::default()
        };
        Ok(Product::change(nothing, Purpose::Commit, trace))
    })?;
    Ok(())
}

fn summary() -> Summary {
    Summary::new(ActionKind::Background, "processes")
}

pub(crate) fn settle(context: &Context, task: &Task, writes: Writes) -> Result<Outcome, Error> {
    let request = Request::new(Authority::Agent, summary(), Charge::Free(task.clone()))?;
    path::follow(context, request, |_| {
        let trace = Trace {
            reads: writes.reads,
            ..Trace::default()
        };
        Ok(match writes.change {
            Ok(sealed) => Product::change(sealed, Purpose::Commit, trace).separable(),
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
