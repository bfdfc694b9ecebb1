//! Judges recorded work again, and says whether an old result still speaks for the tree.

use std::path::PathBuf;

use verisim_contracts::Side;
use verisim_exec::Scratch;
use verisim_gate::{Change, Standing};
use verisim_sandbox::may_be_open;
use verisim_stage::{Reversal, Staged};
use verisim_store::TaskId;

use super::feedback;
use super::goal::Pinned;
use super::readonly::{EditedSince, readonly_digest};
use super::verification::Verification;
use super::work::Recorded;
use crate::context::Context;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::gaps::{self, Unnamed};
use crate::ledger::{self, stored};
use crate::log::{ActionKind, Actor, Entry, Heading, Record, Summary, sign};
use crate::outcome::Status;

/// Recorded work as it is stored.
struct Loaded {
    /// Leads from the real tree to the work's other side.
    change: Staged,
    real: Side,
    /// The task that made it, unless it changed nothing.
    task: Option<TaskId>,
    /// Holds the files of a change that was made for this.
    scratch: Option<Scratch>,
}

pub(crate) fn verify(context: &Context) -> Result<Verification, Error> {
    let (record, _) = find_recording(context, None)?;
    let mut pinned = Pinned::find(context)?;
    let policy = context.current_policy()?;
    let Loaded {
        mut change,
        real,
        task: maker,
        scratch: _scratch,
    } = load(context, &record)?;
    let readonly = readonly_digest(&policy, &pinned.goal, record.effects());
    if record.status() != Status::Committed {
        let conflicts = change.conflicts_beyond_caches(&policy, may_be_open)?;
        stored::refuse_conflicts(
            &conflicts,
            &policy,
            "discard the work, and record the agent afresh",
        )?;
    } else if let Some(first) = record.attestation()
        && first.goal() == pinned.digest
        && first.readonly != readonly
    {
        pinned.goal = pinned.goal.with(EditedSince);
    }
    let mut task = context.begin_task()?;
    if let Some(maker) = maker {
        task.id = maker;
    }
    let work = Recorded::new(context, &task, &change, real)?;
    pinned.check(&work)?;

    let paths: Vec<PathBuf> = change.effects().map(|effect| effect.path.into()).collect();
    gaps::look_at(&*ledger::lock(context)?, &paths, Unnamed::PassOver, &policy)?;
    let pending = if real == Side::Before {
        record.effects()
    } else {
        &[]
    };
    let mut attestation = pinned.judge(&work, sign::state_after(context, pending)?);
    attestation.readonly = readonly;

    let heading = Heading::new(
        Actor::Person,
        context.task_name(),
        Summary::new(ActionKind::Verify, record.id()),
    )?;
    let mut entry = Entry::bare(heading, Status::Checked);
    entry.trace.contracts = Some(attestation.for_the_log());
    sign::action(context, &entry)?;
    let feedback = feedback::of(Some(&attestation), record.findings());
    context
        .store()
        .database()?
        .set_feedback(record.id(), &feedback)?;
    Ok(Verification {
        outcome: record.into_outcome(),
        attestation: Some(attestation),
    })
}

pub(crate) fn is_current(context: &Context, record: &Record) -> Result<bool, Error> {
    let Some(signed) = record.attestation().filter(|signed| signed.base.is_none()) else {
        return Ok(false);
    };
    let work = match record.action() {
        ActionKind::Verify => &history::find(context, record.command())?,
        _ => record,
    };
    let policy = context.current_policy()?;
    let names = work.effects().iter().flat_map(Effect::paths);
    let paths: Vec<PathBuf> = names.map(|name| context.root().join(name)).collect();
    gaps::look_at(&*ledger::lock(context)?, &paths, Unnamed::PassOver, &policy)?;
    let pending = match work.status() {
        Status::Committed => &[],
        Status::Held | Status::Rejected | Status::Refused => work.effects(),
        _ => return Ok(false),
    };
    let Ok(pinned) = Pinned::find(context) else {
        return Ok(false);
    };
    Ok(pinned.digest == signed.goal()
        && readonly_digest(&policy, &pinned.goal, work.effects()) == signed.readonly
        && sign::state_after(context, pending)? == signed.tree())
}

/// The recorded work that starts with `id`, or else the last, with its feedback.
pub(crate) fn find_recording(
    context: &Context,
    id: Option<&str>,
) -> Result<(Record, String), Error> {
    let named = id.map(|id| history::find(context, id)).transpose()?;
    let database = context.store().database()?;
    let Some(found) = database.recording(
        context.root(),
        context.task_name(),
        named.as_ref().map(Record::id),
    )?
    else {
        let problem = "there is no such recorded work here; run `verisim record`, \
                       or judge the working tree with `verisim verify --base GIT-REF`";
        return Err(Error::new(ErrorKind::Unavailable, problem));
    };
    Ok((history::find(context, &found.id)?, found.feedback))
}

fn load(context: &Context, record: &Record) -> Result<Loaded, Error> {
    let files = context.store().change_files();
    let fate = match context.store().database()?.change(record.id())? {
        Some(row) if row.standing == Standing::Committed && !row.holding.storage.is_pruned() => {
            let scratch = Scratch::new(context.store())?;
            let reversal = Reversal::of(files.load_in(&row.id, context.root())?);
            let (change, missing) = reversal
                .as_recorded(scratch.path())
                .write(&files, |_| true)?;
            if missing.is_empty() {
                return Ok(Loaded {
                    change,
                    real: Side::After,
                    task: Some(row.task_id),
                    scratch: Some(scratch),
                });
            }
            "dismissed in part, or is damaged".into()
        }
        Some(row) if matches!(row.standing, Standing::Waiting | Standing::Refused) => {
            let change = files.load_in(&row.id, context.root())?;
            change.check_intact()?;
            return Ok(Loaded {
                change,
                real: Side::Before,
                task: Some(row.task_id),
                scratch: None,
            });
        }
        None if !record.changes_files() => {
            return Ok(Loaded {
                change: Staged::empty(context.store().root()),
                real: Side::Before,
                task: None,
                scratch: None,
            });
        }
        _ if matches!(record.status(), Status::Undone | Status::Discarded) => {
            record.status().to_string()
        }
        _ => "pruned".into(),
    };
    let problem = format!(
        "the last recorded work, {}, was {fate}; record it anew, or use `verisim verify --base GIT-REF`",
        record.id()
    );
    Err(Error::new(ErrorKind::Unavailable, problem))
}
