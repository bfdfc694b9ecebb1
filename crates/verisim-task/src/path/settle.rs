//! The last step: commit the change, keep it or drop it, and sign what became of it.

use tracing::{field, info_span};
use verisim_gate::{
    Approved, Change, Concern, Decision, Fate, Finding, Request, Rule, Standing, Verdict,
};
use verisim_stage::{Journal, Staged};
use verisim_store::{Holding, StoredChange};

use super::admit::{Admitted, Authority};
use super::judge::{Custody, Judged, JudgedChange, Ruling};
use super::losses;
use super::produce::{Ending, Purpose};
use crate::error::Error;
use crate::ledger::commit::{self, Attempt};
use crate::ledger::permitted;
use crate::log::{Entry, Trace, sign};
use crate::outcome::Status;

/// What is done with a judged change.
enum Disposal {
    Commit(Approved<Staged>, Standing),
    /// A client will make it.
    Expect(Staged),
    Keep(Staged, Standing),
    Nothing,
}

/// Returns the entry as it was signed.
pub(super) fn settle(judged: Judged<'_>) -> Result<Entry, Error> {
    let Judged {
        admitted,
        trace,
        ruling,
    } = judged;
    let span = info_span!(
        "settle",
        id = admitted.heading.id,
        verdict = %Decision::of(&trace.findings),
        effects = trace.effects.len(),
        status = field::Empty,
    )
    .entered();
    let entry = match ruling {
        Ruling::Nothing(ending) => settle_nothing(&admitted, ending, trace)?,
        Ruling::Change(change) => settle_change(&admitted, *change, trace)?,
    };
    span.record("status", field::display(entry.status));
    Ok(entry)
}

fn settle_nothing(admitted: &Admitted<'_>, ending: Ending, trace: Trace) -> Result<Entry, Error> {
    let status = match &ending {
        Ending::Refused(reason) => status_for(reason),
        Ending::Stopped => Status::Stopped,
        Ending::Tried => Status::DryRun,
        Ending::Forked => Status::Forked,
        Ending::MayRead => Status::Permitted,
        Ending::Called(_) => Status::Committed,
    };
    let mut entry = Entry {
        heading: admitted.heading.clone(),
        status,
        trace,
    };
    if !matches!(ending, Ending::Called(_)) {
        sign::action(admitted.context, &entry)?;
    } else if let Err(error) = sign::end_of_call(admitted.context, &entry) {
        // The call is real by now. The next one finds a gap.
        let cause = format!("The tool was called, but its outcome could not be recorded: {error}.");
        entry
            .trace
            .findings
            .push(Finding::new(Rule::UnfinishedRecords, cause));
    }
    Ok(entry)
}

fn settle_change(
    admitted: &Admitted<'_>,
    judged: JudgedChange,
    trace: Trace,
) -> Result<Entry, Error> {
    let JudgedChange {
        verdict,
        purpose,
        has_conflicts,
        side_effect,
        custody,
        ..
    } = judged;
    let (status, disposal) = decide(verdict, &purpose, admitted.authority, has_conflicts);
    let mut entry = Entry {
        heading: admitted.heading.clone(),
        status,
        trace,
    };

    let Some(mut custody) = custody else {
        let foreseen = side_effect.map(|part| part.finding(None, admitted.context.policy()));
        entry.trace.findings.extend(foreseen);
        sign::action(admitted.context, &entry)?;
        if let Disposal::Commit(approved, _) = disposal {
            Journal::touch(approved);
        }
        return Ok(entry);
    };
    let marks = std::mem::take(&mut custody.marks);
    let lock = custody.lock.clone();
    let policy = &custody.policy;
    let row = |change: &Staged, standing| StoredChange {
        id: admitted.heading.id.clone(),
        workspace: admitted.context.root().into(),
        task_id: admitted.task.id.clone(),
        task_name: admitted.task.name.clone(),
        standing,
        undoes: match &purpose {
            Purpose::Reverse { undoes } => undoes.clone(),
            _ => None,
        },
        deleted_files: deleted_files(change),
        expires: lock.expiry(),
        holding: Holding::default(),
    };
    let coming = match &disposal {
        Disposal::Commit(approved, _) => Some(approved.change()),
        Disposal::Expect(change) => Some(change),
        Disposal::Keep(..) | Disposal::Nothing => None,
    };
    if let Some(change) = coming {
        let told = losses::finding(change, &admitted.heading.id, policy);
        entry.trace.findings.extend(told);
        for (effect, _) in change.kept() {
            entry.trace.kept.push(policy.show(effect.path));
        }
        for path in change.recoverable() {
            entry.trace.recoverable.push(policy.show(path));
        }
    }
    // First, since the commit takes the stage's files with it.
    if let Some(part) = side_effect {
        let id = part.keep(
            admitted,
            &lock,
            row(&part.change, Standing::Waiting),
            policy,
        )?;
        entry
            .trace
            .findings
            .insert(0, part.finding(Some(&id), policy));
        entry.trace.set_aside = Some(id);
    }
    match disposal {
        Disposal::Commit(approved, standing) => {
            let row = row(approved.change(), standing);
            match commit::commit(&lock, approved, &row, marks, &entry, policy)? {
                Attempt::Committed(remark) => entry.trace.findings.extend(remark),
                Attempt::Failed(change, cause) => {
                    return Err(after_failure(custody, &change, row, entry, &purpose, cause));
                }
            }
        }
        Disposal::Expect(change) => {
            let row = row(&change, Standing::Permitted);
            permitted::expect(&lock, &change, row, &marks, &entry, policy)?;
        }
        Disposal::Keep(change, standing) => {
            let row = row(&change, standing);
            // If not all of it can be recorded, `doctor` finds its files.
            custody.release();
            commit::keep(&lock, &change, row, &entry)?;
        }
        Disposal::Nothing => {
            sign::action(admitted.context, &entry)?;
            return Ok(entry);
        }
    }
    custody.release();
    Ok(entry)
}

/// Finished work that could not commit, as on a full disk, is held. Returns the error to report.
fn after_failure(
    mut custody: Custody,
    change: &Staged,
    mut row: StoredChange,
    mut entry: Entry,
    purpose: &Purpose,
    cause: Error,
) -> Error {
    let lock = custody.lock.clone();
    let id = row.id.clone();
    lock.context.store().free_space_set_aside();
    // An intent that stays open only says that nobody knows; the tree is as it was.
    let _ = sign::rolled_back(&lock.context, &id, Vec::new());
    if !matches!(purpose, Purpose::Commit) {
        // The one still waits, and the other can be asked for again.
        return cause;
    }
    custody.release();
    // First, since listing a large change's effects in the log may take all the room that there is.
    if change.is_saved() {
        let _ = lock.database.set_standing(&id, Standing::Waiting);
    }
    row.standing = Standing::Waiting;
    entry.status = Status::Held;
    entry.trace.kept.clear();
    entry.trace.recoverable.clear();
    entry
        .trace
        .findings
        .retain(|finding| !finding.is(Rule::KeptVersion));
    let reason = Finding::new(
        Rule::CommitFailed,
        format!("It could not be committed: {cause}."),
    );
    entry.trace.findings.insert(0, reason);
    let remedy = match commit::keep(&lock, change, row, &entry) {
        Ok(()) => format!("The work is held: once that is mended, run `verisim approve {id}`"),
        Err(_) => {
            "Once that is mended, `verisim doctor` recovers the work if it could be stored".into()
        }
    };
    Error::new(cause.kind(), format!("{cause}. {remedy}")).because(cause)
}

/// The proved machine says whether the change commits. This only names the result.
fn decide(
    verdict: Verdict<Staged>,
    purpose: &Purpose,
    authority: Authority,
    has_conflicts: bool,
) -> (Status, Disposal) {
    let is_safe = verdict.findings().is_empty();
    let request = match (purpose, authority) {
        (Purpose::Try, _) => return (Status::DryRun, Disposal::Nothing),
        (Purpose::Approve(standing), Authority::Person) => Request::Approval(*standing),
        (Purpose::Reverse { .. }, Authority::Person) => Request::Undo,
        (Purpose::Keep | Purpose::Withhold(_) | Purpose::Reject, _) => {
            Request::Unattended { hindered: true }
        }
        _ => Request::Unattended {
            hindered: has_conflicts,
        },
    };
    let (change, standing) = match (request.settle(verdict), purpose) {
        (Fate::Commit(approved, _), Purpose::Permit) => {
            return (Status::Permitted, Disposal::Expect(approved.into_change()));
        }
        (Fate::Commit(approved, standing), _) => {
            return (Status::Committed, Disposal::Commit(approved, standing));
        }
        (Fate::Keep(change, standing), _) => (change, standing),
    };
    let status = match purpose {
        Purpose::Approve(_) => Status::Refused,
        _ if standing == Standing::Refused => Status::Refused,
        _ if has_conflicts => Status::Conflict,
        Purpose::Reverse { .. } => Status::Stopped,
        Purpose::Withhold(reason) => status_for(reason),
        Purpose::Reject => Status::Rejected,
        Purpose::Keep if is_safe => Status::Kept,
        _ => Status::Held,
    };
    match purpose {
        // The one stays stored as it is, and the other can be asked for again at any time.
        Purpose::Approve(_) | Purpose::Reverse { .. } => (status, Disposal::Nothing),
        _ => (status, Disposal::Keep(change, standing)),
    }
}

/// The status of something that was stopped for `reason`.
fn status_for(reason: &Finding) -> Status {
    if reason.is(Rule::Timeout) {
        Status::TimedOut
    } else if reason.is(Rule::Interrupted) {
        Status::Interrupted
    } else if reason.severity() == Decision::Unsafe {
        Status::Refused
    } else {
        Status::Held
    }
}

fn deleted_files(change: &Staged) -> u64 {
    let deletions = change
        .facts()
        .iter()
        .filter(|fact| fact.concern == Concern::Deletion);
    deletions.count() as u64
}
