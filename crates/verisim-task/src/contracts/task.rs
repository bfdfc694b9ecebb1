//! Judges all that a task has committed, for an agent that works command by command.
//!
//! Its changes are taken back on a stage. Our diff of that stage is the work in reverse.

use std::path::{Path, PathBuf};

use verisim_contracts::{Judgement, Side};
use verisim_exec::{Layout, Scratch, Stage};
use verisim_gate::{Disposable, Finding};
use verisim_stage::{Reversal, SavedFiles, Staged};
use verisim_store::{Storage, Task};

use super::goal::Pinned;
use super::verification::Verification;
use super::work::{Recorded, is_fetched_source, is_gits, saved_by};
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history::{self, Gaps, Query};
use crate::ledger;
use crate::log::{ActionKind, Actor, Entry, Heading, Record, Summary, sign};
use crate::outcome::Status;
use crate::path::admit;
use crate::signals::{Signals, no_pipe};

/// So many of the task's last changes are searched for earlier results.
const HISTORY_SEARCHED: usize = 50;

/// How much is wanted of a failure.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    EveryFailure,
    FirstFailure,
}

pub(crate) fn verify_task(
    context: &Context,
    detail: Detail,
    signals: Option<&Signals>,
) -> Result<Verification, Error> {
    admit::prepare(context)?;
    let pinned = Pinned::find(context)?;
    let task = context.begin_task()?;
    let mut stage = Stage::start(&context.runner, &mut Layout::new(&context.runner)?)?;
    let saved = take_back(context, &task, &stage)?;
    let Some(sealed) = stage.seal(&context.runner)? else {
        return Err(Error::new(
            ErrorKind::Policy,
            "the task's work is over `limits.staged_mib`; raise that",
        ));
    };

    let mut work = Recorded::new(context, &task, &sealed.change, Side::After)?;
    work.add_saved(saved);
    judge(context, &pinned, work, Vec::new(), detail, signals)
}

/// Judges work that is still on a stage, about which the gate has these `findings`.
pub(crate) fn verify_staged(
    context: &Context,
    task: &Task,
    pinned: &Pinned,
    change: &Staged,
    findings: Vec<Finding>,
    signals: Option<&Signals>,
) -> Result<Verification, Error> {
    let task = task.clone().without_shell();
    judge(
        context,
        pinned,
        Recorded::new(context, &task, change, Side::Before)?,
        findings,
        Detail::EveryFailure,
        signals,
    )
}

fn judge(
    context: &Context,
    pinned: &Pinned,
    mut work: Recorded<'_>,
    findings: Vec<Finding>,
    detail: Detail,
    signals: Option<&Signals>,
) -> Result<Verification, Error> {
    work.signals = signals
        .map(|signals| signals.0.branch())
        .transpose()
        .map_err(no_pipe)?;
    pinned.check(&work)?;
    let effects = work.effects();
    let pending = if work.real == Side::Before {
        &effects[..]
    } else {
        &[]
    };
    let tree = sign::state_after(context, pending)?;
    let attestation = match detail {
        Detail::EveryFailure => pinned.judge(&work, tree),
        Detail::FirstFailure => pinned.judge_for_feedback(&work, tree, &earlier_results(context)?),
    };

    let heading = Heading::new(
        Actor::Automation,
        context.task_name(),
        Summary::new(ActionKind::VerifyTask, ""),
    )?;
    let mut entry = Entry::bare(heading, Status::Checked);
    entry.trace.contracts = Some(attestation.for_the_log());
    sign::action(context, &entry)?;
    // Each is in the log already, with the command that had it.
    (entry.trace.effects, entry.trace.findings) = (effects, findings);
    Ok(Verification {
        outcome: entry.into_outcome(),
        attestation: Some(attestation),
    })
}

/// The newest first.
fn earlier_results(context: &Context) -> Result<Vec<Judgement>, Error> {
    let records = history::list(context, &Query::newest(HISTORY_SEARCHED, Gaps::Own))?;
    let attestations = records.iter().filter_map(Record::attestation);
    Ok(attestations
        .map(|signed| signed.judgement().clone())
        .collect())
}

/// Reverses the task's changes on `stage`, but for git's own files. Returns what it has saved in those.
fn take_back(context: &Context, task: &Task, stage: &Stage) -> Result<SavedFiles, Error> {
    let policy = context.current_policy()?;
    let lock = ledger::lock(context)?;
    let mut reversal = Reversal::default();
    for row in lock.database.changes_of_task(context.root(), &task.id)? {
        if row.standing.is_booked() && row.holding.storage != Storage::Expired {
            reversal.add(lock.load(&row)?);
        }
    }
    let scratch = Scratch::new(context.store())?;
    let planned = reversal.as_recorded(scratch.path());
    let is_work = |path: &Path| {
        let is_read = path.starts_with(context.root()) || is_fetched_source(path, &policy);
        is_read && !is_gits(path) && !policy.hides(path)
    };
    let (change, missing) = planned.write(&lock.files, |path| is_work(path) || is_gits(path))?;
    for root in stage.roots() {
        let is_wanted = |path: &Path| stage.root_of(path) == Some(root) && is_work(path);
        stage.edit(root, |editor| {
            editor.lay(&change, is_wanted)?;
            // Output whose old version is gone must not pass for the user's.
            let is_output = |path: &&PathBuf| {
                is_wanted(path) && policy.disposable(path, false) != Disposable::No
            };
            missing
                .iter()
                .filter(is_output)
                .try_for_each(|path| editor.remove(path))
        })?;
    }
    Ok(saved_by(&change, Side::After, context.root()))
}
