//! The third step: effects, facts, policy and ledger give a verdict.
//!
//! A change that may become real is judged under the lock, which it keeps until it is settled, so that the
//! tree and the ledger are still those that it was judged by.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tracing::info_span;
use verisim_exec::{Hidden, Scratch, Sealed, Visibility, follow_secrets, secret_files};
use verisim_gate::{
    Change, Decision, FileEffect, Finding, Gate, Ledger, Policy, Rule, Verdict, Zone,
};
use verisim_sandbox::may_be_open;
use verisim_stage::{EarlySync, Journal, NewMark, Rebased, Staged};
use verisim_store::{Database, TaskId};

use super::admit::{Admitted, Authority};
use super::produce::{Cohesion, Ending, Produced, Product, Proposal, Purpose, Subject};
use super::side_effect::{self, SideEffect};
use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;
use crate::ledger::{self, Lock, kept, stored};
use crate::log::{Trace, mask};
use crate::surprise;

pub(super) struct Judged<'a> {
    pub(super) admitted: Admitted<'a>,
    /// With all findings and effects.
    pub(super) trace: Trace,
    pub(super) ruling: Ruling,
}

pub(super) enum Ruling {
    Nothing(Ending),
    Change(Box<JudgedChange>),
}

pub(super) struct JudgedChange {
    pub(super) verdict: Verdict<Staged>,
    pub(super) purpose: Purpose,
    pub(super) has_conflicts: bool,
    /// What the verdict leaves out.
    pub(super) side_effect: Option<SideEffect>,
    /// `None` for a dry run, and for a change without effects.
    pub(super) custody: Option<Custody>,
    _scratch: Option<Scratch>,
}

/// A change among the stored ones, and what settling it needs. Unless it is released, dropping it removes
/// the change's files.
pub(super) struct Custody {
    pub(super) lock: Rc<Lock>,
    pub(super) policy: Policy,
    pub(super) marks: Vec<NewMark>,
    /// The change's id, until it is released.
    to_remove: Option<String>,
}

/// A change with the facts about it.
pub(crate) struct Examined {
    pub(crate) change: Staged,
    pub(crate) ledger: Ledger,
    /// What the ledger is to remember if it commits.
    marks: Vec<NewMark>,
}

pub(super) fn judge(produced: Produced<'_>) -> Result<Judged<'_>, Error> {
    let Produced {
        admitted,
        product: Product { subject, mut trace },
    } = produced;
    let _span = info_span!("judge", id = admitted.heading.id).entered();
    let ruling = match subject {
        Subject::Nothing(ending) => {
            if let Ending::Refused(reason) = &ending {
                trace.findings.insert(0, reason.clone());
            }
            Ruling::Nothing(ending)
        }
        Subject::Change(proposal) => {
            Ruling::Change(judge_change(&admitted, proposal, &mut trace)?.into())
        }
    };
    mask::trace(admitted.context, &admitted.task.id, &mut trace)?;
    Ok(Judged {
        admitted,
        trace,
        ruling,
    })
}

fn judge_change(
    admitted: &Admitted<'_>,
    proposal: Proposal,
    trace: &mut Trace,
) -> Result<JudgedChange, Error> {
    let context = admitted.context;
    let Proposal {
        sealed: Sealed {
            mut change,
            scratch,
        },
        mut purpose,
        hidden,
        mut cohesion,
    } = proposal;
    // These were made from stored changes, under the lock.
    let is_stored = matches!(purpose, Purpose::Approve(_) | Purpose::Reverse { .. });
    let is_from_stage = !is_stored && !matches!(purpose, Purpose::Permit);
    if is_from_stage {
        leave_out_touched_tool_state(&mut change, context.policy());
        change.keep_times_only(|path| is_fair_game(context.policy(), path));
    }

    // Most commands change nothing, and need neither the lock nor the ledger.
    let mut policy = None;
    if is_stored || !change.is_empty() {
        let hidden = match hidden {
            Some(hidden) => hidden,
            None => Hidden::find(context.policy())?,
        };
        let mut current = context.runner.policy_hiding(&hidden);
        admit_work_trees(&change, &mut current);
        if is_from_stage {
            hidden.unmask(&mut change)?;
            leave_out_protected_bytecode(&mut change, &current);
        }
        if !is_stored {
            change.set_secret_files(secret_files(&context.runner, &admitted.task.id)?);
        }
        policy = (is_stored || !change.is_empty()).then_some(current);
    }
    let mut conflicts = Vec::new();
    let (verdict, side_effect, custody) = match (policy, &purpose) {
        (None, _) => (
            Examined::unread(change).verdict(context.policy()),
            None,
            None,
        ),
        (Some(policy), Purpose::Try) => {
            let database = context.store().database()?;
            let (examined, side_effect) =
                examine_parts(&database, &admitted.task.id, change, &policy, cohesion)?;
            (examined.verdict(&policy), side_effect, None)
        }
        (Some(policy), _) => {
            let mut custody = Custody::take(admitted, &purpose, policy)?;
            if !is_stored {
                conflicts = change.conflicts_beyond_caches(&custody.policy, may_be_open)?;
            }
            if !conflicts.is_empty() || matches!(purpose, Purpose::Keep) {
                cohesion = Cohesion::Whole;
            }
            if !matches!(purpose, Purpose::Approve(_)) {
                change.set_workspace(context.root());
                change.move_to(&context.store().change(&admitted.heading.id))?;
            }
            let syncing = match purpose {
                Purpose::Commit => EarlySync::begin(&change),
                _ => None,
            };
            let (verdict, side_effect) = custody.judge(admitted, &purpose, change, cohesion)?;
            if let Some(Err(error)) = syncing.map(EarlySync::finish) {
                let cause = format!("It could not be committed: {error}.");
                purpose = Purpose::Withhold(Finding::new(Rule::CommitFailed, cause));
            }
            (verdict, side_effect, Some(custody))
        }
    };

    let would_commit =
        matches!(purpose, Purpose::Commit | Purpose::Permit) && verdict.findings().is_empty();
    if let Some(custody) = &custody
        && would_commit
        && admitted.authority == Authority::Agent
        && let Some(reason) = kept::lack_of_room(&custody.lock, verdict.change())?
    {
        purpose = Purpose::Withhold(reason);
    }

    let mut findings = verdict.findings().to_vec();
    match (&purpose, admitted.authority) {
        (Purpose::Withhold(reason), _) => findings.push(reason.clone()),
        // The person asks for exactly this, and what it removes can be brought back.
        (Purpose::Reverse { .. }, Authority::Person) => {
            findings.retain(|finding| finding.severity() == Decision::Unsafe)
        }
        _ => {}
    }
    if !conflicts.is_empty() {
        findings.push(conflict_finding(&conflicts, context.policy()));
    }
    findings.extend(
        verdict
            .change()
            .rebased_commits()
            .iter()
            .map(rebase_finding),
    );
    if let Some(script) = trace
        .script
        .take()
        .filter(|_| verdict.findings().is_empty())
    {
        let directory = context
            .root()
            .join(trace.directory.as_deref().unwrap_or_default());
        let remark = surprise::finding(
            context,
            &admitted.task.id,
            &script,
            &directory,
            verdict.change(),
        );
        // A remark is not worth a failure.
        findings.extend(remark.ok().flatten());
    }
    trace.findings.retain(|finding| !findings.contains(finding));
    trace.findings.splice(0..0, findings);
    trace
        .effects
        .splice(0..0, Effect::list(verdict.change(), context.policy()));
    Ok(JudgedChange {
        verdict,
        purpose,
        has_conflicts: !conflicts.is_empty(),
        side_effect,
        custody,
        _scratch: scratch,
    })
}

/// Reads contents, git's files and the ledger, to find the facts about `change`.
pub(crate) fn examine(
    database: &Database,
    task: &TaskId,
    mut change: Staged,
    policy: &Policy,
) -> Result<Examined, Error> {
    let memory = database.recall(task, &change, policy)?;
    let marks = change.inspect(policy, &memory)?;
    Ok(Examined {
        change,
        ledger: memory.into_ledger(),
        marks,
    })
}

/// The verdict on the `whole` of a stage that stays in use, which only says whether to go on, and the policy that gave it.
pub(crate) fn so_far(
    context: &Context,
    task: &TaskId,
    hidden: &Hidden,
    mut whole: Staged,
    latest: &mut Staged,
) -> Result<(Verdict<Staged>, Policy), Error> {
    // The next command must be seen to read a secret that this one has made or renamed.
    follow_secrets(&context.runner, task, latest, Visibility::Tentative)?;
    let mut policy = context.runner.policy_hiding(hidden);
    admit_work_trees(&whole, &mut policy);
    leave_out_protected_bytecode(&mut whole, &policy);
    leave_out_protected_bytecode(latest, &policy);
    whole.set_secret_files(secret_files(&context.runner, task)?);
    let database = context.store().database()?;
    let verdict = examine(&database, task, whole, &policy)?.verdict(&policy);
    Ok((verdict, policy))
}

fn examine_parts(
    database: &Database,
    task: &TaskId,
    change: Staged,
    policy: &Policy,
    cohesion: Cohesion,
) -> Result<(Examined, Option<SideEffect>), Error> {
    let whole = examine(database, task, change, policy)?;
    match cohesion {
        Cohesion::Whole => Ok((whole, None)),
        Cohesion::Separable => side_effect::separate(database, task, whole, policy),
    }
}

/// Makes the work trees that `change` adds beside the workspace a part of it.
pub(crate) fn admit_work_trees(change: &Staged, policy: &mut Policy) {
    for top in change.new_work_trees(policy) {
        policy.add_root(top);
    }
}

impl Examined {
    /// For a change about which no fact could matter.
    fn unread(change: Staged) -> Self {
        Self {
            change,
            ledger: Ledger::default(),
            marks: Vec::new(),
        }
    }

    /// The one place where the gate is asked about files.
    pub(crate) fn verdict(self, policy: &Policy) -> Verdict<Staged> {
        Gate::new(policy).judge(self.change, &self.ledger)
    }
}

impl Custody {
    fn take(admitted: &Admitted<'_>, purpose: &Purpose, policy: Policy) -> Result<Self, Error> {
        let lock = match &admitted.lock {
            Some(lock) => lock.clone(),
            None => ledger::lock(admitted.context)?,
        };
        let to_remove = match purpose {
            Purpose::Approve(_) => None,
            _ => Some(admitted.heading.id.clone()),
        };
        Ok(Self {
            lock,
            policy,
            marks: Vec::new(),
            to_remove,
        })
    }

    fn judge(
        &mut self,
        admitted: &Admitted<'_>,
        purpose: &Purpose,
        mut change: Staged,
        cohesion: Cohesion,
    ) -> Result<(Verdict<Staged>, Option<SideEffect>), Error> {
        let is_undo = matches!(purpose, Purpose::Reverse { .. });
        // No fact makes a change unsafe, and nothing less stops a person's undo.
        if is_undo && admitted.authority == Authority::Person {
            let memory = self
                .lock
                .database
                .recall(&admitted.task.id, &change, &self.policy)?;
            change.keep_quietly(&self.policy, &memory)?;
            return Ok((Examined::unread(change).verdict(&self.policy), None));
        }
        let (mut examined, side_effect) = examine_parts(
            &self.lock.database,
            &admitted.task.id,
            change,
            &self.policy,
            cohesion,
        )?;
        // What an undo brings back has the marks that it had, and is not the task's own for that.
        if !is_undo {
            self.marks = std::mem::take(&mut examined.marks);
        }
        Ok((examined.verdict(&self.policy), side_effect))
    }

    /// The change's files stay.
    pub(super) fn release(&mut self) {
        self.to_remove = None;
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        // An open journal still needs them. Whatever is left here, `gc` removes.
        if let Some(id) = &self.to_remove
            && !Journal::is_open(self.lock.context.store().root())
        {
            let _ = self.lock.drop_unless_waiting(id);
        }
    }
}

/// Python writes bytecode beside the tests that it runs. Under a protected path that is dropped, so that
/// protecting tests does not forbid running them.
pub(crate) fn leave_out_protected_bytecode(change: &mut Staged, policy: &Policy) {
    let is_unwanted =
        |effect: &FileEffect<'_>| is_bytecode(effect.path) && policy.is_protected(effect.path);
    if change.effects().any(|effect| is_unwanted(&effect)) {
        change.leave_out(is_unwanted);
        change.keep_times_only(|path| !policy.is_protected(path));
    }
}

/// Tools touch their lock files in home. That is not worth a question, and is dropped.
fn leave_out_touched_tool_state(change: &mut Staged, policy: &Policy) {
    let paths = change.effects().map(|effect| effect.path);
    let touched = paths.filter(|path| policy.is_tool_state(path) && change.only_touches(path));
    let touched: HashSet<PathBuf> = touched.map(Into::into).collect();
    if !touched.is_empty() {
        change.leave_out(|effect| touched.contains(effect.path));
    }
}

pub(crate) fn is_bytecode(path: &Path) -> bool {
    path.ends_with("__pycache__")
        || path
            .parent()
            .is_some_and(|parent| parent.ends_with("__pycache__"))
}

fn is_fair_game(policy: &Policy, path: &Path) -> bool {
    policy.zone(path).0 == Zone::Inside && !policy.is_protected(path)
}

fn conflict_finding(conflicts: &[PathBuf], policy: &Policy) -> Finding {
    let cause = format!(
        "Somebody else changed them while the command ran, or has them locked or mapped, so nothing was \
         committed{}.",
        stored::in_use_by(conflicts)
    );
    Finding::new(Rule::Conflict, cause).about_files(conflicts.iter().map(|path| policy.show(path)))
}

fn rebase_finding(commit: &Rebased) -> Finding {
    let cause = format!(
        "Somebody else committed to this branch meanwhile, so the commit {:.10} was put on top of theirs, as {:.10}.",
        commit.from, commit.to
    );
    Finding::new(Rule::GitRebased, cause)
}
