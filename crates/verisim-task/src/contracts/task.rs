//! Judges all that a task has committed, for an agent that works command by command.
//!
//! Its changes are taken back on a stage, newest first. Our diff of that stage is the work in reverse.

use verisim_contracts::Side;
use verisim_gate::Change;
use verisim_stage::Staged;

use super::work::Recorded;
use super::{Attestation, Verification};
use crate::error::Lift;
use crate::evidence::{Actor, Deed, Report};
use crate::run::Layout;
use crate::store::{Standing, new_id};
use crate::{Error, ErrorKind, Signals, Status, Workspace};

impl Workspace {
    /// Whether there is a goal to judge work by.
    pub fn has_goal(&self) -> bool {
        let has_file = |name: &&str| self.root().join(name).symlink_metadata().is_ok();
        self.goal.file.is_some()
            || !self.goal.contracts.is_empty()
            || verisim_contracts::Goal::FILES.iter().any(has_file)
    }

    /// Judges the tree as it is now, with all that this task has committed as the work. Nothing changes.
    ///
    /// Disposable output is not told from the tree that the task found, so a `clean` check sees it too.
    /// Changes whose undo data has been pruned count as part of that tree.
    ///
    /// # Errors
    /// If the goal cannot be used.
    pub fn verify_task(&self) -> Result<Verification, Error> {
        self.verify_task_until(None)
    }

    pub(crate) fn verify_task_until(
        &self,
        signals: Option<&Signals>,
    ) -> Result<Verification, Error> {
        self.policies.check_workspace()?;
        let (pinned, task) = (self.pin_goal()?, self.present_task()?);
        let mut stage = self.start_stage(&mut Layout::new(self)?)?;
        let (turn, policy) = (self.take_turn()?, self.policy());
        let is_own = |kept: &&crate::store::Kept| {
            kept.life == task.life
                && matches!(kept.standing, Standing::Committed | Standing::Undone)
        };
        for kept in turn.database.kept_in(self.root())?.iter().filter(is_own) {
            let directory = self.state.changes().join(&kept.id);
            let change = Staged::load(&directory).lift()?.into_reversal(&directory);
            let memory = turn.database.recall(&task.life, &change, policy)?;
            let is_output = change.output_test(policy, &memory);
            let directories: std::collections::HashSet<_> = change
                .effects()
                .filter(|effect| {
                    effect
                        .before
                        .or(effect.after)
                        .is_some_and(|node| node.kind == verisim_gate::NodeKind::Directory)
                })
                .map(|effect| effect.path)
                .collect();
            let is_work = |path: &std::path::Path| {
                path.iter().all(|name| name != ".git")
                    && !policy.hides(path)
                    && !is_output(path, directories.contains(path))
            };
            stage.paint(|root, editor| {
                if root == self.root() {
                    editor.lay(&change, is_work)
                } else {
                    Ok(())
                }
            })?;
        }
        drop(turn);
        let too_large = || {
            Error::new(
                ErrorKind::Policy,
                "the task's work is over `limits.staged_mib`; raise that",
            )
        };
        let sealed = stage.seal(self, false)?.ok_or_else(too_large)?;

        let mut work = Recorded::new(self, &task, &sealed.change, Side::After)?;
        work.signals = signals;
        pinned.check(&work)?;
        let tree = self.state_after(&[])?;
        let attestation = Attestation::new(pinned.goal.judge(&work), pinned.digest, tree);
        let mut report = Report::new(new_id()?, Actor::Automation, Deed::new("verify-task", ""));
        (report.outcome.status, report.contracts) =
            (Status::Checked, Some(attestation.for_the_log()));
        self.sign(&report)?;
        report.outcome.effects = work.effects();
        Ok(Verification {
            outcome: report.outcome,
            attestation: Some(attestation),
        })
    }
}
