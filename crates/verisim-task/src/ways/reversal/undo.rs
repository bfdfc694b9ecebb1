//! Takes one committed change back.
//!
//! A person may undo any change that the workspace [sees](Context::sees), and only protection stops that. The
//! agent may undo its own, and its undo is judged like anything else that it does.

use std::collections::BTreeSet;
use std::rc::Rc;

use verisim_gate::{Finding, Rule};
use verisim_stage::{LaterEdits, Reversal};
use verisim_store::{Position, StoredChange};

use super::stage::{Ready, stage};
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock};
use crate::log::{ActionKind, Record, Summary};
use crate::outcome::{Outcome, Status};
use crate::path::{self, Authority, Charge, Request};
use crate::ways::background;

const PRUNED: &str = "its undo data has been pruned; raise `retention` to keep such data longer. \
                      `verisim restore` brings back any version of yours that it displaced";

/// A person's undo of the change `id`.
pub(crate) fn named(context: &Context, id: &str, later: LaterEdits) -> Result<Outcome, Error> {
    let record = history::find(context, id)?;
    let lock = ledger::lock(context)?;
    let row = match lock.database.change(record.id())? {
        Some(row) if row.standing.can_be_undone() => row,
        _ => return Err(record.unavailable(why_not(&record))),
    };
    if !context.sees(row.task_name.as_deref()) && !context.sees(record.task()) {
        return Err(record.unavailable("it is another task's; name that task, or none"));
    }
    let ready = stage(&lock, &row.task_id, reversal_of(&lock, &row)?, later)?;
    let outcome = reverse(&lock, &row, ready, Authority::Person)?;
    drop(lock);
    background::show(context, &outcome);
    Ok(outcome)
}

/// A person's undo of the newest change that is neither an undo nor undone.
pub(crate) fn last(context: &Context, later: LaterEdits) -> Result<Outcome, Error> {
    let is_seen = |row: &StoredChange| context.sees(row.task_name.as_deref());
    newest(context, Authority::Person, later, is_seen)?.ok_or_else(|| {
        let place = if context.task_name().is_some() {
            "task"
        } else {
            "workspace"
        };
        Error::new(
            ErrorKind::Unavailable,
            format!("there is nothing left to undo in this {place}"),
        )
    })
}

/// The agent's undo of its own change that starts with `id`, or else of its newest.
pub(crate) fn own(context: &Context, id: Option<&str>) -> Result<Outcome, Error> {
    let task = context.begin_task()?;
    let named = id.map(|id| history::find(context, id)).transpose()?;
    let is_wanted = |row: &StoredChange| {
        row.task_id == task.id && named.as_ref().is_none_or(|record| record.id() == row.id)
    };
    let problem =
        "this task has no such change of its own left to undo; any other is the user's to undo";
    let outcome = newest(context, Authority::Agent, LaterEdits::Refuse, is_wanted)?;
    outcome.ok_or_else(|| Error::new(ErrorKind::Unavailable, problem))
}

fn newest(
    context: &Context,
    authority: Authority,
    later: LaterEdits,
    is_wanted: impl Fn(&StoredChange) -> bool,
) -> Result<Option<Outcome>, Error> {
    let lock = ledger::lock(context)?;
    let mut last = None;
    let mut position = Position::MAX;
    while let Some((earlier, row)) = lock.database.change_before(context.root(), position)? {
        position = earlier;
        if !row.standing.can_be_undone() || row.undoes.is_some() || !is_wanted(&row) {
            continue;
        }
        let reversal = reversal_of(&lock, &row)?;
        let may_be_refresh = reversal.only_touches_git_index();
        let ready = match stage(&lock, &row.task_id, reversal, later) {
            Err(error) if may_be_refresh && error.kind() == ErrorKind::Conflict => continue,
            ready => ready?,
        };
        // A refresh of git's index is undone, not skipped, so that an older change finds the index as it left it.
        let is_refresh = may_be_refresh && ready.sealed.change.only_refreshes_git();
        last = Some(reverse(&lock, &row, ready, authority)?);
        if !is_refresh {
            break;
        }
    }
    drop(lock);
    if let Some(outcome) = &last {
        background::show(context, outcome);
    }
    Ok(last)
}

fn reversal_of(lock: &Lock, row: &StoredChange) -> Result<Reversal, Error> {
    if row.holding.storage.is_pruned() {
        return Err(Error::new(
            ErrorKind::Unavailable,
            format!("change {}: {PRUNED}", row.id),
        ));
    }
    Ok(Reversal::of(lock.load(row)?))
}

fn reverse(
    lock: &Rc<Lock>,
    row: &StoredChange,
    mut ready: Ready,
    authority: Authority,
) -> Result<Outcome, Error> {
    let context = &lock.context;
    let charge = match authority {
        Authority::Agent => Charge::Step,
        Authority::Person => Charge::continuing(row),
    };
    let request = Request::new(authority, Summary::new(ActionKind::Undo, &row.id), charge)?;
    ready.findings.extend(irreversible(&Record::load(
        context,
        &lock.database,
        &row.id,
    )?));
    let mut outcome = path::follow(context, request.under(lock), |_| {
        Ok(ready.into_product(Some(row.id.clone())))
    })?;
    if outcome.committed() {
        // If this fails, `status` lists one loss too many.
        let _ = lock
            .database
            .settle_losses(context.root(), |loss| loss.change == row.id);
    }
    if outcome.status == Status::Stopped {
        let cause = format!(
            "Nothing waits for approval: the user can run `verisim undo {}`.",
            row.id
        );
        outcome.findings.push(Finding::new(Rule::UsersUndo, cause));
    }
    Ok(outcome)
}

fn why_not(record: &Record) -> String {
    if matches!(
        record.action(),
        ActionKind::Gap | ActionKind::Baseline | ActionKind::Tool
    ) {
        return "it was not staged, so Verisim cannot take it back".into();
    }
    match record.status() {
        Status::Committed if !record.changes_files() && !hosts_written(record).is_empty() => {
            format!(
                "it changed no file, and what it wrote to {} cannot be undone",
                hosts_written(record)
            )
        }
        Status::Committed if !record.changes_files() => {
            "it changed no file, so there is nothing to undo".into()
        }
        Status::Committed => PRUNED.into(),
        status => format!("it is not committed but {status}, so there is nothing to undo"),
    }
}

fn irreversible(record: &Record) -> Option<Finding> {
    let left = record
        .effects()
        .iter()
        .filter(|effect| effect.is_irreversible());
    let hosts: BTreeSet<String> = left.map(|effect| effect.path().into()).collect();
    if hosts.is_empty() {
        return None;
    }
    let mut cause =
        String::from("The change contacted these hosts, and that cannot be taken back.");
    let written = hosts_written(record);
    if !written.is_empty() {
        cause.push_str(&format!(" What it wrote to {written} stays there."));
    }
    Some(Finding::new(Rule::Irreversible, cause).about(hosts))
}

/// As a list in words.
fn hosts_written(record: &Record) -> String {
    let writes = record
        .effects()
        .iter()
        .filter(|effect| effect.is_write_to_host());
    let hosts: BTreeSet<&str> = writes.map(|effect| effect.path()).collect();
    Vec::from_iter(hosts).join(", ")
}
