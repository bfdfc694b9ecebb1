//! A person's decision about a stored change: all of it, a part of it, or none.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use verisim_exec::{Scratch, Sealed};
use verisim_gate::{Change, Decision, Gate, Rule, Standing};
use verisim_sandbox::may_be_open;
use verisim_stage::Staged;
use verisim_store::StoredChange;

use super::background;
use crate::context::Context;
use crate::conversation;
use crate::error::Error;
use crate::history;
use crate::ledger::{self, Lock, stored};
use crate::log::{ActionKind, Record, Summary, Trace};
use crate::notice;
use crate::outcome::{Outcome, Review, Status};
use crate::path::{self, Authority, Charge, Product, Purpose, Request, judge};
use crate::signals::{Signals, no_pipe};

const DECISION_RETRY: Duration = Duration::from_millis(50);

/// Which paths to leave out of a change.
pub(crate) enum Without {
    /// Those that the gate objects to, or that are in conflict.
    Objections,
    /// These, and what is below them.
    Paths(Vec<PathBuf>),
}

/// Commits the stored bytes of a held change.
pub(crate) fn approve(context: &Context, id: &str) -> Result<Outcome, Error> {
    let record = history::find(context, id)?;
    if is_kept_and_empty(&record) {
        return Ok(Outcome {
            status: Status::Committed,
            ..record.into_outcome()
        });
    }
    let lock = ledger::lock(context)?;
    let row = stored::uncommitted(&lock, &record)?;
    let summary = Summary::new(ActionKind::Approve, &row.id);
    let request = Request::new(Authority::Person, summary, Charge::continuing(&row))?;
    let outcome = path::follow(context, request.continuing(&row.id).under(&lock), |_| {
        let mut change = stored::load(&lock, &row)?;
        let mut trace = Trace::default();
        if row.standing == Standing::Waiting {
            let mut conflicts = change.conflicts_beyond_caches(context.policy(), may_be_open)?;
            carry_over_settings(&mut change, &record, &mut conflicts)?;
            let remedy =
                "run the command again, or commit the other paths with `verisim approve --rest`";
            stored::refuse_conflicts(&conflicts, context.policy(), remedy)?;
        } else {
            // What was unsafe stays so, though the policy may have been loosened since.
            trace.findings = record.findings().to_vec();
            trace
                .findings
                .retain(|finding| finding.severity() == Decision::Unsafe);
        }
        Ok(Product::change(
            Sealed {
                change,
                scratch: None,
            },
            Purpose::Approve(row.standing),
            trace,
        ))
    })?;
    drop(lock);
    if outcome.committed() {
        notice::tell_agent(context, &row.task_id, &record, "approved and committed");
    }
    background::show(context, &outcome);
    Ok(outcome)
}

/// Nothing is stored of such a candidate, and whoever chooses among several need not know that.
fn is_kept_and_empty(record: &Record) -> bool {
    record.status() == Status::Kept && !record.changes_files()
}

/// Returns the status of the change `id` once it no longer waits, or as it is when the time is up or a signal interrupts.
pub(crate) fn wait(
    context: &Context,
    id: &str,
    limit: Option<Duration>,
    signals: Option<&Signals>,
) -> Result<Status, Error> {
    let began = Instant::now();
    let signals = signals
        .map(|signals| signals.0.branch())
        .transpose()
        .map_err(no_pipe)?;
    let id = history::find(context, id)?.id().to_owned();
    loop {
        let row = context.store().database()?.change(&id)?;
        let waits = row.is_some_and(|row| row.standing == Standing::Waiting);
        let left = limit.map_or(DECISION_RETRY, |limit| {
            limit.saturating_sub(began.elapsed())
        });
        let is_interrupted = signals
            .as_ref()
            .is_some_and(|signals| signals.take_interruption().is_some());
        if !waits || left.is_zero() || is_interrupted {
            // Whoever decides has the lock until the decision is signed.
            let _lock = ledger::lock(context)?;
            return Ok(Record::load(context, &context.store().database()?, &id)?.status());
        }
        std::thread::sleep(left.min(DECISION_RETRY));
    }
}

/// A git setting may wait all day, while the work goes on and adds remotes and branches to the same file.
fn carry_over_settings(
    change: &mut Staged,
    record: &Record,
    conflicts: &mut Vec<PathBuf>,
) -> Result<(), Error> {
    let [path] = &conflicts[..] else {
        return Ok(());
    };
    let was_shown = |name: &str| {
        let mut findings = record.findings().iter();
        findings.any(|finding| finding.is(Rule::GitSetting) && finding.message().contains(name))
    };
    if record.action() == ActionKind::SideEffect
        && path.ends_with(".git/config")
        && change.carry_over_git_settings(path, was_shown)?
    {
        conflicts.clear();
    }
    Ok(())
}

/// Has the rest of a change judged anew as a change of its own, which takes the original's place.
pub(crate) fn approve_part(
    context: &Context,
    id: &str,
    without: Without,
) -> Result<Outcome, Error> {
    let record = history::find(context, id)?;
    // What was objected to may be a rule of the task's own, and a person seldom names the task.
    let context = &conversation::under_rules_of(context, record.task())?;
    let lock = ledger::lock(context)?;
    let row = stored::uncommitted(&lock, &record)?;
    let summary = Summary::new(ActionKind::ApprovePart, &row.id);
    let request = Request::new(Authority::Person, summary, Charge::continuing(&row))?;
    let outcome = path::follow(context, request.under(&lock), |_| {
        let rest = rest_of(&lock, &row, &record, without)?;
        // The original must outlive a commit that fails.
        let scratch = Scratch::new(context.store())?;
        let sealed = Sealed {
            change: rest.copy_to(scratch.path())?,
            scratch: Some(scratch),
        };
        Ok(Product::change(sealed, Purpose::Commit, Trace::default()))
    })?;
    stored::discard(&lock, &row.id, ActionKind::Split)?;
    drop(lock);
    if outcome.committed() {
        notice::tell_agent(context, &row.task_id, &record, "committed only a part of");
    }
    background::show(context, &outcome);
    Ok(outcome)
}

pub(crate) fn discard(context: &Context, id: &str) -> Result<Outcome, Error> {
    let record = history::find(context, id)?;
    if is_kept_and_empty(&record) {
        return Ok(Outcome {
            status: Status::Discarded,
            ..record.into_outcome()
        });
    }
    let lock = ledger::lock(context)?;
    let row = stored::uncommitted(&lock, &record)?;
    let entry = stored::discard(&lock, &row.id, ActionKind::Discard)?;
    notice::tell_agent(context, &row.task_id, &record, "discarded");
    Ok(Outcome {
        verdict: record.verdict(),
        ..entry.into_outcome()
    })
}

/// Asks the embedder's reviewer, if there is one, about a held outcome or its held part.
pub(super) fn offer(context: &Context, outcome: Outcome) -> Result<Outcome, Error> {
    if let (Some(_), Some(id)) = (&context.additions.reviewer, outcome.set_aside()) {
        offer(context, history::find(context, id)?.into_outcome())?;
    }
    let (Some(reviewer), Status::Held) = (&context.additions.reviewer, outcome.status) else {
        return Ok(outcome);
    };
    let task = context.peek_task()?;
    let decided = match reviewer(&outcome) {
        Review::Approve => approve(context, &outcome.id)?,
        Review::Discard => discard(context, &outcome.id)?,
        Review::Later => return Ok(outcome),
    };
    // The agent has it in this very outcome.
    notice::take_news(context, &task.id);
    Ok(Outcome {
        status: decided.status,
        ..outcome
    })
}

fn rest_of(
    lock: &Lock,
    row: &StoredChange,
    record: &Record,
    without: Without,
) -> Result<Staged, Error> {
    let mut change = stored::load(lock, row)?;
    let conflicts = change.conflicts(may_be_open)?;
    let unwanted = match without {
        Without::Paths(paths) => {
            for path in &paths {
                if !change.effects().any(|effect| effect.path.starts_with(path)) {
                    return Err(record.unavailable(format!(
                        "it does nothing to {path:?}; `verisim show` lists its paths"
                    )));
                }
            }
            paths
        }
        Without::Objections => {
            let mut policy = lock.context.current_policy()?;
            judge::admit_work_trees(&change, &mut policy);
            let examined = judge::examine(&lock.database, &row.task_id, change, &policy)?;
            change = examined.change;
            [
                Gate::new(&policy).offending_paths(&change, &examined.ledger),
                conflicts,
            ]
            .concat()
        }
    };
    let unwanted = change.with_their_wholes(unwanted);
    change.leave_out(|effect| {
        effect
            .path
            .ancestors()
            .any(|above| unwanted.contains(above))
    });
    change.keep_times_only(|_| false);
    if change.is_empty() {
        return Err(
            record.unavailable("nothing would be left of it; throw it away with `verisim discard`")
        );
    }
    Ok(change)
}
