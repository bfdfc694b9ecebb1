//! A client's own writes: judged before, and taken into the history once they are found in the tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use verisim_gate::{Change, Gate, Verdict};
use verisim_stage::{Provenance, Staged};

use crate::error::Lift;
use crate::evidence::{Actor, Deed, Report};
use crate::settle::{Inspected, Turn, describe, inspect};
use crate::store::{Kept, Scratch, Standing, new_id, now};
use crate::{Effect, Error, Outcome, Status, Workspace};

/// A write that has not come by then never will, as when the user has declined it.
const PATIENCE_SECONDS: i64 = 3600;

impl Workspace {
    /// Says that the client has now written `paths`, as it was [permitted](Workspace::permit) to. Without this,
    /// a write that differs in any byte from the one that was judged shows as a gap.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn confirm(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), Error> {
        let paths = paths
            .into_iter()
            .map(|path| self.resolve(path.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        self.take_turn()?.adopt_permitted(&paths, true)
    }

    pub(super) fn permit_writing(
        &self,
        files: &BTreeMap<PathBuf, Option<Vec<u8>>>,
    ) -> Result<Outcome, Error> {
        let names: Vec<_> = files.keys().map(|path| self.policy().show(path)).collect();
        let mut report = Report::new(new_id()?, Actor::Agent, Deed::new("write", names.join(" ")));
        let task = match self.take_step()? {
            Ok(task) => task,
            Err(finding) => {
                report.refuse(Status::Refused, finding);
                return self.sign(&report).map(|()| report.outcome);
            }
        };
        let (turn, policy, scratch) = (
            self.take_turn()?,
            self.current_policy(),
            Scratch::new(&self.state)?,
        );
        turn.adopt_permitted(&files.keys().cloned().collect::<Vec<_>>(), false)?;
        let change = Staged::propose(scratch.path(), files).lift()?;
        let Inspected {
            change,
            memory,
            marks,
        } = inspect(&turn.database, change, &policy, &task.life)?;
        let verdict = Gate::new(&policy).judge(change, memory.ledger());
        if !matches!(verdict, Verdict::Safe(_)) {
            report.withheld = Some(Status::Held);
            return turn
                .settle(verdict.into_change(), &policy, &task.life, &mut report)
                .map(|()| report.outcome);
        }
        describe(&mut report, &verdict, &policy);
        report.outcome.status = Status::Permitted;
        let mut change = verdict.into_change();
        turn.note_gaps(change.effects())?;
        self.sign(&report)?;
        if !change.is_empty() {
            self.follow_secrets(&change, &task.life, false)?;
            turn.database.remember(&task.life, &marks)?;
            change
                .move_to(&self.state.changes().join(&report.outcome.id))
                .and_then(|()| change.keep_originals())
                .lift()?;
            let row = turn.new_row(&report.outcome.id, &task.life, Standing::Permitted, &change);
            turn.database.keep(
                self.root(),
                &Kept {
                    expires: now() + PATIENCE_SECONDS,
                    ..row
                },
            )?;
        }
        Ok(report.outcome)
    }
}

impl Turn<'_> {
    /// Takes in the permitted writes that have come. Those to `paths` are over: either `confirmed`, whatever
    /// their bytes, or else replaced by a newer one.
    pub(crate) fn adopt_permitted(&self, paths: &[PathBuf], confirmed: bool) -> Result<(), Error> {
        for kept in self.database.permitted_in(self.workspace.root())? {
            let change = Staged::load(&self.workspace.state.changes().join(&kept.id));
            let Some(mut change) = change.ok().filter(|_| kept.expires > now()) else {
                self.drop_change(&kept.id)?;
                continue;
            };
            let is_over = change
                .effects()
                .any(|effect| paths.iter().any(|path| path == effect.path));
            let judged: Vec<_> = change
                .effects()
                .map(|effect| (effect.path.to_path_buf(), effect.after))
                .collect();
            if change.adopt(!(is_over && confirmed)).lift()? {
                let found: BTreeMap<_, _> = change
                    .effects()
                    .map(|effect| (effect.path, effect.after))
                    .collect();
                for (path, expected) in &judged {
                    let digests = expected
                        .and_then(|node| node.digest)
                        .zip(found.get(&**path).and_then(|node| (*node)?.digest));
                    digests
                        .map(|(judged, found)| self.database.copy_mark(path, judged, found))
                        .transpose()?;
                }
                self.take_in(&kept, change)?;
            } else if is_over {
                self.drop_change(&kept.id)?;
            }
        }
        Ok(())
    }

    fn take_in(&self, kept: &Kept, change: Staged) -> Result<(), Error> {
        let (workspace, id) = (self.workspace, &kept.id);
        let mut report = Report::new(id.clone(), Actor::Automation, Deed::new("adopt", id));
        let effects = change
            .listed()
            .map(|listed| Effect::new(&listed.effect, listed.from, workspace.policy()));
        report.outcome.set_file_effects(effects);
        workspace.sign_intent(&report)?;
        let expires = self.new_row(id, &kept.life, kept.standing, &change).expires;
        self.database.keep(
            workspace.root(),
            &Kept {
                expires,
                ..kept.clone()
            },
        )?;
        self.book(id, change).map(drop)
    }
}
