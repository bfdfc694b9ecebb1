//! From a sealed change to its end: judge it, then commit it or keep it, and record that.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use verisim_gate::{
    Approved, Change, Concern, Decision, Fate, Finding, Gate, Ledger, Policy, Request, Verdict,
    Zone,
};
use verisim_stage::{Journal, NewMark, Provenance, Recovery, Staged, remove_tree};

use crate::error::{Doing, Lift};
use crate::evidence::Report;
use crate::store::{Database, Kept, Memory, Standing, now};
use crate::{Effect, Error, Status, Workspace};

const LISTED_CONFLICTS_MAX: usize = 200;

/// The sole right to judge and commit, with the ledger open.
pub(crate) struct Turn<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) database: Database,
    journal: Journal,
}

/// A change that has been inspected, and what to remember if it commits.
pub(crate) struct Inspected<'a> {
    pub(crate) change: Staged,
    pub(crate) memory: Memory<'a>,
    pub(crate) marks: Vec<NewMark>,
}

impl Workspace {
    /// Ends a commit that some process left unfinished. Every use of the workspace starts with this.
    pub(crate) fn recover(&self) -> Result<(), Error> {
        if Journal::is_open(self.state.root()) {
            self.take_turn().map(drop)
        } else {
            Ok(())
        }
    }

    pub(crate) fn take_turn(&self) -> Result<Turn<'_>, Error> {
        let journal = Journal::lock(self.state.root()).lift()?;
        let turn = Turn {
            workspace: self,
            database: Database::open(&self.state)?,
            journal,
        };
        turn.journal
            .recover()
            .lift()?
            .map(|recovery| turn.close(recovery))
            .transpose()?;
        turn.adopt_permitted(&[], false)?;
        Ok(turn)
    }

    /// The policy, extended to wherever its protected paths lead now.
    pub(crate) fn current_policy(&self) -> Policy {
        let mut policy = self.policy().clone();
        policy.follow_links(follow_links);
        policy
    }

    /// Judges a command's change, and unless it is a dry run, acts on the verdict.
    pub(crate) fn settle(
        &self,
        mut change: Staged,
        life: &str,
        dry_run: bool,
        report: &mut Report,
    ) -> Result<(), Error> {
        let is_fair_game = |policy: &Policy, path: &Path| {
            policy.zone(path).0 == Zone::Inside && !policy.is_protected(path)
        };
        change.keep_times_only(|path| is_fair_game(self.policy(), path));
        let policy = (!change.is_empty()).then(|| self.current_policy());
        if let Some(policy) = &policy {
            leave_out_bytecode(&mut change, policy);
        }
        match policy.filter(|_| !change.is_empty()) {
            Some(policy) if !dry_run => self.take_turn()?.settle(change, &policy, life, report),
            Some(policy) => {
                let database = Database::open(&self.state)?;
                let Inspected { change, memory, .. } = inspect(&database, change, &policy, life)?;
                describe(
                    report,
                    &Gate::new(&policy).judge(change, memory.ledger()),
                    &policy,
                );
                report.outcome.status = Status::DryRun;
                self.sign(report)
            }
            None => {
                report.outcome.status = if dry_run {
                    Status::DryRun
                } else {
                    report.withheld.unwrap_or(Status::Committed)
                };
                self.sign(report)?;
                let request = Request::Unattended {
                    hindered: !report.outcome.committed(),
                };
                let verdict = Gate::new(self.policy()).judge(change, &Ledger::default());
                if let Fate::Commit(approved, _) = request.settle(verdict) {
                    Journal::touch(approved);
                }
                Ok(())
            }
        }
    }
}

impl Turn<'_> {
    /// If this fails, the change's files are removed, unless a journal still needs them.
    pub(crate) fn settle(
        &self,
        change: Staged,
        policy: &Policy,
        life: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        self.judge_and_act(change, policy, life, report)
            .inspect_err(|_| {
                if !Journal::is_open(self.workspace.state.root()) {
                    let _ = self.drop_unless_waiting(&report.outcome.id);
                }
            })
    }

    fn judge_and_act(
        &self,
        mut change: Staged,
        policy: &Policy,
        life: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        let conflicts = change.conflicts_beyond_caches(policy).lift()?;
        change
            .move_to(&self.workspace.state.changes().join(&report.outcome.id))
            .lift()?;
        let Inspected {
            change,
            memory,
            marks,
        } = inspect(&self.database, change, policy, life)?;
        let verdict = Gate::new(policy).judge(change, memory.ledger());
        drop(memory);
        describe(report, &verdict, policy);
        if !conflicts.is_empty() {
            report
                .outcome
                .findings
                .push(conflict_finding(&conflicts, policy));
            report.outcome.verdict = report.outcome.verdict.max(Decision::Held);
        }
        let request = Request::Unattended {
            hindered: !conflicts.is_empty() || report.withheld.is_some(),
        };
        let (change, standing) = match request.settle(verdict) {
            Fate::Commit(approved, standing) => {
                let kept = self.new_row(&report.outcome.id, life, standing, approved.change());
                return self.commit(approved, &kept, marks, report);
            }
            Fate::Keep(change, standing) => (change, standing),
        };
        report.outcome.status = match standing {
            Standing::Refused => Status::Refused,
            _ if conflicts.is_empty() => report.withheld.unwrap_or(Status::Held),
            _ => Status::Conflict,
        };
        change.save().lift()?;
        let kept = Kept {
            bytes: size_of_store(&change),
            ..self.new_row(&report.outcome.id, life, standing, &change)
        };
        self.workspace.sign(report)?;
        self.database.keep(self.workspace.root(), &kept)?;
        self.prune_if_due(0, kept.bytes)
    }

    pub(crate) fn new_row(
        &self,
        id: &str,
        life: &str,
        standing: Standing,
        change: &Staged,
    ) -> Kept {
        let retained = self.workspace.policy().limits().retained_time().as_secs();
        Kept {
            id: id.into(),
            life: life.into(),
            standing,
            undoes: None,
            deleted_files: change
                .facts()
                .iter()
                .filter(|fact| fact.concern == Concern::Deletion)
                .count() as i64,
            bytes: 0,
            expires: now().saturating_add_unsigned(retained),
        }
    }

    /// Marks are written first, since a mark for a version that never arrives does no harm.
    pub(crate) fn commit(
        &self,
        approved: Approved<Staged>,
        kept: &Kept,
        marks: Vec<NewMark>,
        report: &mut Report,
    ) -> Result<(), Error> {
        self.note_gaps(approved.change().effects())?;
        self.workspace
            .follow_secrets(approved.change(), &kept.life, true)?;
        self.database.remember(&kept.life, &marks)?;
        drop(marks);
        self.database.keep(self.workspace.root(), kept)?;
        let transaction = self.journal.begin(approved).lift();
        let transaction =
            transaction.or_else(|error| self.drop_unless_waiting(&kept.id).and(Err(error)))?;
        report.outcome.status = Status::Open;
        if let Err(error) = self.workspace.sign_intent(report) {
            // No effect shows yet. The log may be short of the very space that this change takes.
            drop(transaction);
            self.journal
                .close()
                .lift()
                .and_then(|()| self.drop_unless_waiting(&kept.id))?;
            return self
                .workspace
                .sign_outcome(&kept.id, Status::RolledBack, Vec::new())
                .and(Err(error));
        }
        let mut recovery = transaction.commit().lift()?;
        let cause = recovery.cause.take();
        let closed = self.close(recovery);
        if let Some(cause) = cause {
            return closed.and(Err(cause).lift());
        }
        report.outcome.status = Status::Committed;
        // The change is real, so this is no time to report a failure. The next start finishes the books.
        if let Err(error) = closed.and_then(|(position, bytes)| self.prune_if_due(position, bytes))
        {
            let message =
                format!("The change is committed, but its records are not complete yet: {error}.");
            report.outcome.findings.push(Finding::worded(
                verisim_gate::Rule::UnfinishedRecords,
                message,
            ));
        }
        Ok(())
    }

    /// Makes the ledger and the log agree with the tree. Returns the change's position and size.
    fn close(&self, recovery: Recovery) -> Result<(i64, i64), Error> {
        let id = recovery
            .change
            .directory()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        if recovery.committed {
            let booked = self.book(&id, recovery.change)?;
            return self.journal.close().lift().map(|()| booked);
        }
        let directory = recovery.change.directory();
        let message = format!(
            "Somebody changed these after the commit was cut short, so they were left alone. Their earlier \
             versions are in {directory:?} until this change is discarded."
        );
        let spared = recovery
            .spared
            .iter()
            .map(|path| self.workspace.policy().show(path));
        let finding = (!recovery.spared.is_empty())
            .then(|| Finding::worded(verisim_gate::Rule::Spared, message).about(spared));
        self.workspace
            .sign_outcome(&id, Status::RolledBack, finding.into_iter().collect())?;
        if !recovery.spared.is_empty() {
            self.database.set_standing(&id, Standing::Waiting)?;
        }
        self.journal.close().lift()?;
        self.drop_unless_waiting(&id).map(|()| (0, 0))
    }

    /// Notes that the change is in the tree. Returns its position and size. Doing so twice does no harm.
    pub(crate) fn book(&self, id: &str, change: Staged) -> Result<(i64, i64), Error> {
        // The change may be another workspace's, whose policy is not at hand.
        let (policy, root) = (self.workspace.policy(), self.database.workspace_of(id)?);
        let is_inside = |path: &Path| {
            root.as_ref().is_some_and(|root| path.starts_with(root))
                || policy.zone(path).0 == Zone::Inside
        };
        self.database
            .learn(change.effects().filter(|effect| is_inside(effect.path)))?;
        let bytes = size_of_store(&change);
        drop(change);
        let position = self.database.mark_committed(id, bytes)?;
        self.workspace
            .sign_outcome(id, Status::Committed, Vec::new())
            .map(|()| (position, bytes))
    }

    fn drop_unless_waiting(&self, id: &str) -> Result<(), Error> {
        match self.database.kept(id)? {
            Some(kept) if kept.standing.survives_failure() => Ok(()),
            _ => self.drop_change(id),
        }
    }

    /// The files go before the row, which frees the space that the database may need.
    pub(crate) fn drop_change(&self, id: &str) -> Result<(), Error> {
        let directory = self.workspace.state.changes().join(id);
        remove_tree(&directory).doing("remove", &directory)?;
        self.database.forget_change(id)
    }
}

pub(crate) fn inspect<'a>(
    database: &'a Database,
    mut change: Staged,
    policy: &Policy,
    life: &'a str,
) -> Result<Inspected<'a>, Error> {
    let memory = database.recall(life, &change, policy)?;
    let marks = change.inspect(policy, &memory).lift()?;
    Ok(Inspected {
        change,
        memory,
        marks,
    })
}

pub(crate) fn describe(report: &mut Report, verdict: &Verdict<Staged>, policy: &Policy) {
    report.outcome.verdict = verdict.decision();
    report
        .outcome
        .findings
        .splice(0..0, verdict.findings().iter().cloned());
    report.outcome.set_file_effects(
        verdict
            .change()
            .listed()
            .map(|listed| Effect::new(&listed.effect, listed.from, policy)),
    );
}

/// Python writes bytecode beside the tests that it runs. Under a protected path that is dropped, so that
/// protecting tests does not forbid running them.
pub(crate) fn leave_out_bytecode(change: &mut Staged, policy: &Policy) {
    let unwanted = |effect: &verisim_gate::FileEffect<'_>| {
        is_bytecode(effect.path) && policy.is_protected(effect.path)
    };
    if change.effects().any(|effect| unwanted(&effect)) {
        change.leave_out(unwanted);
        change.keep_times_only(|path| !policy.is_protected(path));
    }
}

pub(crate) fn is_bytecode(path: &Path) -> bool {
    path.ends_with("__pycache__")
        || path
            .parent()
            .is_some_and(|parent| parent.ends_with("__pycache__"))
}

fn conflict_finding(conflicts: &[PathBuf], policy: &Policy) -> Finding {
    let message = "Somebody else changed these paths while the command ran, or has them open as a database, so \
                   nothing was committed. Look at them again, or have that program stopped, and run the command anew.";
    Finding::worded(verisim_gate::Rule::Conflict, message).about(
        conflicts
            .iter()
            .take(LISTED_CONFLICTS_MAX)
            .map(|path| policy.show(path)),
    )
}

fn size_of_store(change: &Staged) -> i64 {
    File::open(change.directory()).map_or(0, |directory| {
        verisim_stage::allocated_bytes(directory.as_fd()) as i64
    })
}

/// Where `path` leads, even if it or its target does not exist yet.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    const LINKS_MAX: usize = 40;
    let mut path = follow_links_above(path);
    for _ in 0..LINKS_MAX {
        let Ok(target) = path.read_link() else { break };
        path = follow_links_above(&path.with_file_name("").join(target));
    }
    path
}

/// The same path with every link above its last name resolved, as far as it exists.
pub(crate) fn follow_links_above(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(above).ok()?)
                .components()
                .collect(),
        )
    };
    path.ancestors()
        .skip(usize::from(path.file_name().is_some()))
        .find_map(resolve)
        .unwrap_or(path.into())
}
