//! Runs a job so that all it does is on record: each first contact at once, and the rest in its trace.

use std::mem::take;

use verisim_exec::{Caller, Job, Ran, Stage, Start};
use verisim_store::Task;

use super::entry::{Entry, Heading, Trace};
use super::sign;
use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;
use crate::outcome::Status;

/// Runs `job` for `heading`. Its output, connections, reads and remarks move from the result into `trace`.
pub(crate) fn observe(
    context: &Context,
    heading: &Heading,
    stage: &mut Stage,
    task: &Task,
    job: &Job,
    trace: &mut Trace,
) -> Result<Ran, Error> {
    let directory = Start::directory_of_job(&context.runner, task, job)?;
    trace.directory = Some(context.policy().show(&directory));
    let caller = caller(context, heading, trace);
    let mut ran = verisim_exec::perform(&context.runner, stage, task, job, Some(caller))?;

    trace.exit_code = Some(ran.exit_code());
    trace.file_error = ran.file_error;
    trace.stdout = take(&mut ran.stdout);
    trace.stderr = take(&mut ran.stderr);
    trace.truncated |= ran.truncated;
    trace.output_digests = Some(ran.output_digests);
    trace.reads.append(&mut ran.reads.files);
    trace.findings.append(&mut ran.remarks);
    trace
        .effects
        .extend(ran.attempts.iter().map(Effect::of_attempt));
    trace
        .effects
        .extend(ran.missed_ports.iter().map(Effect::refused));
    Ok(ran)
}

fn caller(context: &Context, heading: &Heading, trace: &Trace) -> Caller {
    let so_far = Trace {
        directory: trace.directory.clone(),
        enforced: trace.enforced.clone(),
        policy: trace.policy,
        ..Trace::default()
    };
    let entry = Entry {
        heading: heading.clone(),
        status: Status::Open,
        trace: so_far,
    };
    let context = context.clone();
    Caller {
        id: heading.id.clone(),
        command: heading.summary.in_words(),
        log_contact: Box::new(move |target| Ok(sign::contact(&context, &entry, target)?)),
    }
}
