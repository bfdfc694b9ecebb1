//! What a person may do with a change: approve it, take part of it or discard it.

use std::path::{Path, PathBuf};

use verisim_gate::{Change, Fate, Gate, Policy, Request};
use verisim_stage::{Provenance, Staged};

use crate::error::Lift;
use crate::evidence::{Actor, Deed, Report};
use crate::settle::{Inspected, Turn, describe, follow_links_above, inspect};
use crate::store::{Database, Kept, Scratch, Standing, new_id};
use crate::{Error, ErrorKind, Outcome, Record, Status, Workspace};

/// A person's answer about a held change; see [`Builder::on_hold`](crate::Builder::on_hold).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Review {
    /// Commit it.
    Approve,
    /// Throw it away.
    Discard,
    /// Leave it held.
    Later,
}

/// These are a person's powers. Never offer them to the agent.
impl Workspace {
    /// The changes that wait for a person, newest first.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn waiting(&self) -> Result<Vec<Record>, Error> {
        self.recover()?;
        let database = Database::open(&self.state)?;
        let waiting = database
            .kept_in(self.root())?
            .into_iter()
            .filter(|kept| kept.standing == Standing::Waiting);
        waiting
            .map(|kept| self.find_now(&kept.id, &database))
            .collect()
    }

    /// Commits the staged bytes of a held change, without running anything again.
    /// A change that is unsafe under the present policy stays uncommitted, and the outcome says why.
    ///
    /// # Errors
    /// If the change is not waiting, or one of its paths has changed since.
    pub fn approve(&self, id: &str) -> Result<Outcome, Error> {
        let record = self.find(id)?;
        self.review(|turn, policy| {
            let (kept, mut change) = turn.load_uncommitted(&record)?;
            let mut report = Report::new(kept.id.clone(), Actor::Person, Deed::new("approve", &kept.id));
            if kept.standing == Standing::Waiting {
                let remedy = "run the command again, or commit the other paths with `verisim approve --rest`";
                refuse_conflicts(change.conflicts_beyond_caches(policy).lift()?, policy, remedy)?;
            }
            let Inspected { change, memory, marks } = inspect(&turn.database, change, policy, &kept.life)?;
            let verdict = Gate::new(policy).judge(change, memory.ledger());
            describe(&mut report, &verdict, policy);
            match Request::Approval(kept.standing).settle(verdict) {
                Fate::Commit(approved, standing) => {
                    let row = turn.new_row(&kept.id, &kept.life, standing, approved.change());
                    turn.commit(approved, &row, marks, &mut report)?;
                }
                Fate::Keep(..) => {
                    (report.outcome.verdict, report.outcome.status) =
                        (verisim_gate::Decision::Unsafe, Status::Refused);
                    if kept.standing == Standing::Refused {
                        report.outcome.findings = record.findings().into();
                    }
                    self.sign(&report)?;
                }
            }
            Ok(report.outcome)
        })
    }

    /// Takes what is left of a held, unsafe or conflicting change without the paths that were objected to,
    /// and judges that anew as a change of its own. The original is gone afterwards.
    ///
    /// # Errors
    /// If the change is no longer kept, or nothing would be left of it.
    pub fn approve_rest(&self, id: &str) -> Result<Outcome, Error> {
        self.take_part(id, None)
    }

    /// As [`Workspace::approve_rest`], but leaves out exactly `paths` and what is below them.
    /// Relative paths start at the workspace, as in findings.
    ///
    /// # Errors
    /// As there, and if the change does nothing to one of the paths.
    pub fn approve_without(
        &self,
        id: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Outcome, Error> {
        self.take_part(
            id,
            Some(
                paths
                    .into_iter()
                    .map(|path| follow_links_above(&self.root().join(path)))
                    .collect(),
            ),
        )
    }

    /// Throws away a change that has not committed.
    ///
    /// # Errors
    /// If it is no longer kept, or has committed.
    pub fn discard(&self, id: &str) -> Result<Outcome, Error> {
        let record = self.find(id)?;
        let turn = self.take_turn()?;
        turn.discard(&turn.uncommitted(&record)?.id, "discard")
            .map(|outcome| Outcome {
                verdict: record.verdict(),
                ..outcome
            })
    }

    /// Asks the embedder's reviewer, if there is one, about a held outcome.
    pub(crate) fn offer(&self, mut outcome: Outcome) -> Result<Outcome, Error> {
        let reviewer = self
            .reviewer
            .as_ref()
            .filter(|_| outcome.status == Status::Held);
        outcome.status = match reviewer.map(|reviewer| reviewer(&outcome)) {
            Some(Review::Approve) => self.approve(&outcome.id)?.status,
            Some(Review::Discard) => self.discard(&outcome.id)?.status,
            _ => outcome.status,
        };
        Ok(outcome)
    }

    pub(crate) fn review(
        &self,
        work: impl FnOnce(&Turn<'_>, &Policy) -> Result<Outcome, Error>,
    ) -> Result<Outcome, Error> {
        let outcome = work(&self.take_turn()?, &self.current_policy())?;
        if outcome.committed() {
            self.refresh_background();
        }
        Ok(outcome)
    }

    fn take_part(&self, id: &str, named: Option<Vec<PathBuf>>) -> Result<Outcome, Error> {
        let record = self.find(id)?;
        self.review(|turn, policy| {
            let (kept, mut change) = turn.load_uncommitted(&record)?;
            let conflicts = change.conflicts().lift()?;
            let Inspected {
                mut change, memory, ..
            } = inspect(&turn.database, change, policy, &kept.life)?;
            let untouched =
                |path: &&PathBuf| !change.effects().any(|effect| effect.path.starts_with(path));
            if let Some(path) = named.iter().flatten().find(untouched) {
                return Err(unavailable(
                    format!("it does nothing to {path:?}; `verisim show` lists its paths"),
                    &record,
                ));
            }
            let offending = || {
                [
                    Gate::new(policy).offending_paths(&change, memory.ledger()),
                    conflicts,
                ]
                .concat()
            };
            let unwanted: std::collections::HashSet<PathBuf> =
                named.unwrap_or_else(offending).into_iter().collect();
            change.leave_out(|effect| {
                effect
                    .path
                    .ancestors()
                    .any(|above| unwanted.contains(above))
            });
            change.keep_times_only(|_| false);
            if change.is_empty() {
                return Err(unavailable(
                    "nothing would be left of it; throw it away with `verisim discard`".into(),
                    &record,
                ));
            }
            let mut report = Report::new(
                new_id()?,
                Actor::Person,
                Deed::new("approve-part", &kept.id),
            );
            // The original must outlive a commit that fails.
            let copy = Scratch::new(&self.state)?;
            turn.settle(
                change.copy_to(copy.path()).lift()?,
                policy,
                &kept.life,
                &mut report,
            )?;
            turn.discard(&kept.id, "split")?;
            Ok(report.outcome)
        })
    }
}

impl Turn<'_> {
    fn uncommitted(&self, record: &Record) -> Result<Kept, Error> {
        let waiting = |kept: &Kept| matches!(kept.standing, Standing::Waiting | Standing::Refused);
        self.database
            .kept(record.id())?
            .filter(waiting)
            .ok_or_else(|| {
                unavailable(
                    format!(
                        "it is not waiting for a decision; its state is: {}",
                        record.status()
                    ),
                    record,
                )
            })
    }

    pub(crate) fn load_uncommitted(&self, record: &Record) -> Result<(Kept, Staged), Error> {
        let kept = self.uncommitted(record)?;
        let change = Staged::load(&self.workspace.state.changes().join(&kept.id)).lift()?;
        change.check_intact().lift().map(|()| (kept, change))
    }

    pub(crate) fn discard(&self, id: &str, deed: &str) -> Result<Outcome, Error> {
        let mut report = Report::new(id.into(), Actor::Person, Deed::new(deed, id));
        report.outcome.status = Status::Discarded;
        // The files go first, since a full disk may be the reason for discarding them.
        self.drop_change(id)?;
        self.workspace.sign(&report).map(|()| report.outcome)
    }
}

pub(crate) fn refuse_conflicts(
    conflicts: Vec<PathBuf>,
    policy: &Policy,
    remedy: &str,
) -> Result<(), Error> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let shown = verisim_stage::Error::Conflict(
        conflicts
            .iter()
            .map(|path| policy.show(path).into())
            .collect(),
    );
    Err(Error::new(
        ErrorKind::Conflict,
        format!("{shown}; {remedy}"),
    ))
}

pub(crate) fn unavailable(problem: String, record: &Record) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("change {}: {problem}", record.id()),
    )
}
