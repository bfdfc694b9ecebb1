//! A task's background processes, for whoever wants to look at them or stop some.

use std::path::Path;

use serde::Serialize;
use verisim_exec::{Background, Work};

use crate::context::Context;
use crate::error::Error;
use crate::history;
use crate::log::Summary;
use crate::ways::background;

/// A process that a command has left running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Process {
    /// As the task's commands see it.
    pub pid: u32,
    /// Its command line, with secret-looking text redacted.
    pub command: String,
    /// The id of the change whose command started it. One whose command still runs has none.
    pub started_by: Option<String>,
}

pub(crate) fn list(task_directory: &Path) -> Vec<Process> {
    let processes = Background::list(task_directory)
        .into_iter()
        .map(|running| Process {
            pid: running.pid,
            command: Summary::of_work(&Work::Program(running.arguments)).text,
            started_by: running.started_by,
        });
    processes.collect()
}

pub(crate) fn output(context: &Context, id: &str, offset: u64) -> Result<(Vec<u8>, u64), Error> {
    let record = history::find(context, id)?;
    Ok(background::of(context).output(&context.peek_task()?.id, record.id(), offset)?)
}

pub(crate) fn stop(context: &Context, id: &str) -> Result<usize, Error> {
    let record = history::find(context, id)?;
    Ok(background::of(context).stop_those_of(record.id())?)
}
