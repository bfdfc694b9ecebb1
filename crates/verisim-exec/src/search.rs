//! Keeps a search that opens a secret in passing from closing the network.
//!
//! The search can write and send nothing, so all that it gives away is its output and its status. It is run again with
//! every secret empty. If it gives the same, nothing of a secret is in that. An agent can learn only that a guess was
//! wrong, and its first right guess closes the network.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use verisim_gate::Digest;
use verisim_shell::{Command, WrittenCommand, written_commands};
use verisim_store::Task;

use crate::error::Error;
use crate::job::{Input, Job, Output, Work};
use crate::layout::Layout;
use crate::network::{Exposure, secrets};
use crate::perform::perform;
use crate::reading::{harmless_commands, runs};
use crate::runner::Runner;
use crate::stage::Stage;

const SEARCHERS: [&str; 4] = ["grep", "egrep", "fgrep", "rg"];
/// What may stand beside one. Nothing here waits, which would tell a result by its time.
const HELPERS: [&str; 16] = [
    "cat", "cd", "cut", "echo", "find", "git", "head", "ls", "nl", "pwd", "sort", "tail", "tr",
    "true", "uniq", "wc",
];
const LINE_PICKERS: [&str; 11] = [
    "git", "cat", "cd", "echo", "grep", "head", "ls", "pwd", "sort", "tail", "wc",
];
/// Each is a mount.
const SECRETS_MAX: usize = 1000;

/// What a job gives away.
#[derive(PartialEq, Eq)]
pub(crate) struct Answer {
    pub(crate) output: [Digest; 2],
    pub(crate) status: i32,
}

/// Whether `job` only searches, where there are secrets that the task has not read.
pub(crate) fn may_pass_secrets(runner: &Runner, task: &Task, job: &Job) -> Result<bool, Error> {
    let Work::Shell(script) = &job.work else {
        return Ok(false);
    };
    let script = script.to_string_lossy();
    // Its input, or its terminal, could not be given to it a second time.
    if matches!(job.options.input, Input::Pipe(_)) || job.options.window.is_some() {
        return Ok(false);
    }
    // Under a budget every open counts, and /proc and /dev/shm are not the same in another sandbox.
    if !SEARCHERS.iter().any(|name| script.contains(name))
        || script.contains("/proc")
        || script.contains("/dev/shm")
        || runner.policy.limits().sensitive_reads().is_some()
    {
        return Ok(false);
    }
    let is_known = |command: &Command| {
        SEARCHERS
            .iter()
            .chain(&HELPERS)
            .any(|name| runs(command, name))
    };
    if !harmless_commands(runner, task, job)?.is_some_and(|commands| commands.iter().all(is_known))
    {
        return Ok(false);
    }
    let count = secrets(runner, &task.id)?.len();
    let exposure = Exposure::load(runner, &task.id)?;
    let may_meet_one = count > 0 || exposure.reads_matter(&runner.policy);
    Ok(may_meet_one && count <= SECRETS_MAX && exposure.closed_by().is_none())
}

/// Whether `job` runs git, and does no more with what that prints than to pick lines of it.
pub(crate) fn only_shows_history(job: &Job) -> bool {
    let Work::Shell(script) = &job.work else {
        return false;
    };
    let script = script
        .to_string_lossy()
        .replace("2>&1", "")
        .replace("2>/dev/null", "");
    if !script.contains("git") || script.contains(['>', '$', '`']) || script.contains("git -c") {
        return false;
    }
    let picks_lines = |command: &WrittenCommand| {
        command
            .words
            .first()
            .is_some_and(|name| LINE_PICKERS.contains(&name.as_str()))
    };
    written_commands(&script).iter().all(picks_lines)
}

/// Whether the search gives the same `answer` in a sandbox of this `layout` with the `opened` secrets empty, of which
/// some were `found` by their content.
pub(crate) fn gives_nothing_away(
    runner: &Runner,
    task: &Task,
    job: &Job,
    mut layout: Layout,
    (opened, found): (&BTreeSet<String>, Vec<PathBuf>),
    answer: &Answer,
) -> Result<bool, Error> {
    let mut secrets = secrets(runner, &task.id)?;
    secrets.extend(found);
    let known: BTreeSet<String> = secrets
        .iter()
        .map(|path| runner.policy.show(path))
        .collect();
    // A mount covers one name of a file only.
    let has_other_names = |path: &PathBuf| path.metadata().is_ok_and(|info| info.nlink() > 1);
    if !opened.is_subset(&known) || secrets.iter().any(has_other_names) {
        return Ok(false);
    }
    layout.blank.extend(secrets);
    let mut again = job.clone();
    again.options.input = Input::Bytes(Vec::new());
    again.options.output = Output::Captured;
    again.options.output_bytes_max = 0;
    let mut stage = Stage::start(runner, &mut layout)?;
    let ran = perform(runner, &mut stage, task, &again, None)?;
    let blank_answer = Answer {
        output: ran.output_digests,
        status: ran.exit.status,
    };
    Ok(ran.cut_short.is_none() && blank_answer == *answer)
}
