//! Names a moment, and returns to one: every change of the workspace since then is taken back as one.

use std::collections::HashSet;

use verisim_stage::{LaterEdits, Reversal};
use verisim_store::{Position, Task};

use super::stage::stage;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock, repair};
use crate::log::{ActionKind, Record, Summary, sign};
use crate::outcome::Outcome;
use crate::path::{self, Authority, Charge, Request};
use crate::ways::background;

const NAME_BYTES_MAX: usize = 256;

pub(crate) fn mark(context: &Context, name: &str) -> Result<(), Error> {
    if name.is_empty() || name.len() > NAME_BYTES_MAX {
        let problem =
            format!("a mark's name must have 1 to {NAME_BYTES_MAX} bytes; choose another");
        return Err(Error::new(ErrorKind::Input, problem));
    }
    let lock = ledger::lock(context)?;
    lock.database.name_moment(context.root(), name)?;
    sign::decision(context, ActionKind::Mark, name.into())
}

/// `point` is a mark, or else the start of the id of the first change to take back.
pub(crate) fn rewind(context: &Context, point: &str, later: LaterEdits) -> Result<Outcome, Error> {
    let lock = ledger::lock(context)?;
    let (position, name) = find_point(&lock, point)?;
    let unavailable = |problem: &str| Err(Error::new(ErrorKind::Unavailable, problem));
    if !lock.database.is_complete_from(context.root(), position)? {
        return unavailable(
            "changes since then are past `retention.days` and have been pruned; rewind to a later point",
        );
    }
    if !repair::strays(&lock)?.is_empty() {
        return unavailable("the ledger lacks some stored changes; run `verisim doctor` first");
    }

    let mut reversal = Reversal::default();
    let mut ids = HashSet::new();
    for row in lock
        .database
        .changes_from(context.root(), position, u32::MAX)?
    {
        if row.standing.is_booked() {
            reversal.add(lock.load(&row)?);
            ids.insert(row.id);
        }
    }
    // It is no task's own, so no agent can undo it.
    let task = Task::new(context.root(), context.task_name())?;
    let ready = stage(&lock, &task.id, reversal, later)?;
    let request = Request::new(
        Authority::Person,
        Summary::new(ActionKind::Rewind, name),
        Charge::Free(task),
    )?;
    let outcome = path::follow(context, request.under(&lock), |_| {
        Ok(ready.into_product(None))
    })?;
    if outcome.committed() {
        // If this fails, `status` lists losses too many.
        let _ = lock
            .database
            .settle_losses(context.root(), |loss| ids.contains(&loss.change));
    }
    drop(lock);
    background::show(context, &outcome);
    Ok(outcome)
}

/// Where the mark or the change `point` is among the changes, and its full name.
pub(crate) fn find_point(lock: &Lock, point: &str) -> Result<(Position, String), Error> {
    let context = &lock.context;
    if let Some(position) = lock.database.moment(context.root(), point)? {
        return Ok((position, point.into()));
    }
    let record = history::find(context, point).map_err(|error| {
        Error::new(
            error.kind(),
            format!("there is no mark {point:.40?}, and {error}"),
        )
    })?;
    Ok((position_of(lock, &record)?, record.id().into()))
}

/// The position of the change, or if it has not committed anything, the first after it.
fn position_of(lock: &Lock, record: &Record) -> Result<Position, Error> {
    if lock
        .database
        .change(record.id())?
        .is_some_and(|row| row.standing.is_booked())
        && let Some(position) = lock.database.position_of(record.id())?
    {
        return Ok(position);
    }
    let mut position = Position::MAX;
    while let Some((earlier, row)) = lock.database.change_before(lock.context.root(), position)? {
        let events = lock
            .context
            .store()
            .with_log(|log| log.events_of_change(&row.id))?;
        if row.standing.is_booked()
            && events.last().map(|event| event.index()) < record.events().first().copied()
        {
            return Ok(earlier + 1);
        }
        position = earlier;
    }
    Ok(0)
}
