//! Judges recorded work again, and says whether an old result still speaks for the tree.

use verisim_contracts::Side;
use verisim_gate::Change;
use verisim_stage::Staged;

use super::readonly::EditedSince;
use super::record::feedback_of;
use super::work::Recorded;
use super::{Attestation, Verification};
use crate::error::Lift;
use crate::evidence::{Actor, Deed, Report};
use crate::store::{Database, Standing, new_id};
use crate::{Error, ErrorKind, Outcome, Record, Status, Workspace};

impl Workspace {
    /// Judges the last recorded work again, by the goal and the tree as they are now. It commits nothing.
    ///
    /// # Errors
    /// If there is no such work, it was discarded or undone, it conflicts with the tree, or the goal cannot
    /// be used.
    pub fn verify(&self) -> Result<Verification, Error> {
        let (record, _) = self.find_recording(None)?;
        let mut pinned = self.pin_goal()?;
        let (mut change, real, life) = self.load_work(&record)?;
        let readonly = self.readonly_digest(&pinned.goal);
        let first = record
            .attestation()
            .filter(|signed| signed.goal() == pinned.digest);
        if record.status() != Status::Committed {
            let conflicts = change.conflicts_beyond_caches(self.policy()).lift()?;
            crate::review::refuse_conflicts(
                conflicts,
                self.policy(),
                "discard the work, and record the agent afresh",
            )?;
        } else if first.is_some_and(|signed| signed.readonly != readonly) {
            pinned.goal = pinned.goal.with(EditedSince);
        }
        let mut task = self.present_task()?;
        task.life = life.unwrap_or(task.life);
        let work = Recorded::new(self, &task, &change, real)?;
        pinned.check(&work)?;
        let paths: Vec<_> = change.effects().map(|effect| effect.path.into()).collect();
        self.take_turn()?.look_at(&paths, false)?;
        let tree = self.state_after(if real == Side::Before {
            record.effects()
        } else {
            &[]
        })?;
        let mut attestation = Attestation::new(pinned.goal.judge(&work), pinned.digest, tree);
        attestation.readonly = readonly;

        let mut report = Report::new(new_id()?, Actor::Person, Deed::new("verify", record.id()));
        (report.outcome.status, report.contracts) =
            (Status::Checked, Some(attestation.for_the_log()));
        self.sign(&report)?;
        let feedback = feedback_of(attestation.judgement().feedback(), record.findings());
        Database::open(&self.state)?.set_feedback(record.id(), &feedback)?;
        let mut outcome = Outcome::new(record.id().into(), record.verdict(), record.status());
        (outcome.exit_code, outcome.effects, outcome.findings) = (
            record.exit_code(),
            record.effects().into(),
            record.findings().into(),
        );
        Ok(Verification {
            outcome,
            attestation: Some(attestation),
        })
    }

    /// Whether the contracts' result in `record` still speaks for the goal and the tree as they are.
    ///
    /// Any later commit, undo or gap makes it stale. The work's own files and the read-only ones are read
    /// now; to find a change made outside Verisim to any other, call [`Workspace::scan`] first.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn is_current(&self, record: &Record) -> Result<bool, Error> {
        let Some(signed) = record.attestation().filter(|signed| signed.base.is_none()) else {
            return Ok(false);
        };
        let work = if record.action() == "verify" {
            &self.find(record.command())?
        } else {
            record
        };
        let paths = work.effects().iter().flat_map(crate::Effect::paths);
        self.take_turn()?.look_at(
            &paths.map(|path| self.root().join(path)).collect::<Vec<_>>(),
            false,
        )?;
        let pending = match work.status() {
            Status::Committed => &[],
            Status::Held | Status::Rejected | Status::Refused => work.effects(),
            _ => return Ok(false),
        };
        let same_goal = self.pin_goal().is_ok_and(|pinned| {
            pinned.digest == signed.goal() && self.readonly_digest(&pinned.goal) == signed.readonly
        });
        Ok(same_goal && self.state_after(pending)? == signed.tree())
    }

    /// The change from the real tree to the work's other side, which side is real, and the task that made it.
    fn load_work(&self, record: &Record) -> Result<(Staged, Side, Option<String>), Error> {
        let directory = self.state.changes().join(record.id());
        let load = || Staged::load(&directory).lift();
        let why = match Database::open(&self.state)?.kept(record.id())? {
            Some(kept) if kept.standing == Standing::Committed => {
                return Ok((
                    load()?.into_reversal(&directory),
                    Side::After,
                    Some(kept.life),
                ));
            }
            Some(kept) if matches!(kept.standing, Standing::Waiting | Standing::Refused) => {
                let change = load()?;
                return change
                    .check_intact()
                    .lift()
                    .map(|()| (change, Side::Before, Some(kept.life)));
            }
            None if !record.changes_files() => {
                return Ok((Staged::empty(self.state.root()), Side::Before, None));
            }
            _ if matches!(record.status(), Status::Undone | Status::Discarded) => {
                record.status().to_string()
            }
            _ => "pruned".into(),
        };
        let remedy = "record it anew, or use `verisim verify --base GIT-REF`";
        Err(Error::new(
            ErrorKind::Unavailable,
            format!(
                "the last recorded work, {}, was {why}; {remedy}",
                record.id()
            ),
        ))
    }
}
