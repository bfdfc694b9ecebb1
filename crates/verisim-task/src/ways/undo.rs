//! Takes a committed change back, as a change of its own.
//!
//! A person may undo any change that the workspace [sees](Context::sees), and only protection stops that. The
//! agent may undo its own, and its undo is judged like anything else that it does.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use verisim_exec::{Scratch, Sealed};
use verisim_gate::{Finding, Policy, Rule};
use verisim_stage::Staged;
use verisim_store::{Doing, StoredChange};

use super::background;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock, stored};
use crate::log::{ActionKind, Record, Summary, Trace};
use crate::outcome::{Outcome, Status};
use crate::path::{self, Authority, Charge, Product, Purpose, Request};

/// A person's undo of the change `id`.
pub(crate) fn named(context: &Context, id: &str) -> Result<Outcome, Error> {
    let record = history::find(context, id)?;
    let lock = ledger::lock(context)?;
    let row = match lock.database.change(record.id())? {
        Some(row) if row.standing.can_be_undone() => row,
        _ => return Err(record.unavailable(why_not(&record))),
    };
    if !context.sees(row.task_name.as_deref()) && !context.sees(record.task()) {
        return Err(record.unavailable("it is another task's; name that task, or none"));
    }
    let outcome = reverse(&lock, &row, Authority::Person)?;
    drop(lock);
    background::show(context, &outcome);
    Ok(outcome)
}

/// A person's undo of the newest change that is neither an undo nor undone.
pub(crate) fn last(context: &Context) -> Result<Outcome, Error> {
    let is_seen = |row: &StoredChange| context.sees(row.task_name.as_deref());
    newest(context, Authority::Person, is_seen)?.ok_or_else(|| {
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
    let outcome = newest(context, Authority::Agent, is_wanted)?;
    outcome.ok_or_else(|| Error::new(ErrorKind::Unavailable, problem))
}

fn newest(
    context: &Context,
    authority: Authority,
    is_wanted: impl Fn(&StoredChange) -> bool,
) -> Result<Option<Outcome>, Error> {
    let lock = ledger::lock(context)?;
    let mut last = None;
    for row in lock.database.changes_in(context.root())? {
        if !row.standing.can_be_undone() || row.undoes.is_some() || !is_wanted(&row) {
            continue;
        }
        let directory = context.store().change(&row.id);
        // A refresh of git's index is undone, not skipped, so that an older change finds the index as it left it.
        let is_refresh = Staged::load(&directory)?
            .into_reversal(&directory)
            .only_refreshes_git();
        match reverse(&lock, &row, authority) {
            Ok(outcome) => last = Some(outcome),
            Err(error) if is_refresh && error.kind() == ErrorKind::Conflict => {}
            Err(error) => return Err(error),
        }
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

fn reverse(lock: &Rc<Lock>, row: &StoredChange, authority: Authority) -> Result<Outcome, Error> {
    let context = &lock.context;
    let summary = Summary::new(ActionKind::Undo, &row.id);
    let charge = match authority {
        Authority::Agent => Charge::Step,
        Authority::Person => Charge::continuing(row),
    };
    let request = Request::new(authority, summary, charge)?;
    let mut outcome = path::follow(context, request.under(lock), |admitted| {
        let original = Staged::load(&context.store().change(&row.id))?;
        let findings = Vec::from_iter(irreversible(&Record::load(
            context,
            &lock.database,
            &row.id,
        )?));
        let directory = context.store().change(&admitted.heading.id);
        fs::create_dir(&directory).doing("create", &directory)?;
        let change = reversal(original, &directory, context.policy())
            .inspect_err(|_| Scratch::remove(&directory))?;
        let trace = Trace {
            findings,
            ..Trace::default()
        };
        Ok(Product::change(
            Sealed {
                change,
                scratch: None,
            },
            Purpose::Undo(row.id.clone()),
            trace,
        ))
    })?;
    if outcome.status == Status::Stopped {
        let cause = format!(
            "Nothing waits for approval: the user can run `verisim undo {}`.",
            row.id
        );
        outcome.findings.push(Finding::new(Rule::UsersUndo, cause));
    }
    Ok(outcome)
}

fn reversal(original: Staged, directory: &Path, policy: &Policy) -> Result<Staged, Error> {
    let mut change = original.into_reversal(directory);
    let remedy =
        "undoing would lose that work. Undo the later changes first, or move those files aside";
    stored::refuse_conflicts(&change.later_work()?, policy, remedy)?;
    change.check_intact()?;
    Ok(change)
}

fn why_not(record: &Record) -> String {
    if matches!(
        record.action(),
        ActionKind::Gap | ActionKind::Baseline | ActionKind::Tool
    ) {
        return "it was not staged, so Verisim cannot take it back".into();
    }
    match record.status() {
        Status::Committed if !record.changes_files() => {
            "it changed no file, so there is nothing to undo".into()
        }
        Status::Committed => {
            "its undo data has been pruned; raise `retention` to keep such data longer".into()
        }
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
    let cause = "The change contacted these hosts, and that cannot be taken back.";
    Some(Finding::new(Rule::Irreversible, cause).about(hosts))
}
