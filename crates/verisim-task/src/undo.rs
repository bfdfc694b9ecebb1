//! Takes a committed change back, as a change of its own.

use std::fs;

use verisim_gate::{Fate, Finding, Gate, Ledger, Policy, Request};
use verisim_stage::Staged;

use crate::error::{Doing, Lift};
use crate::evidence::{Actor, BASELINE, Deed, GAP, Report};
use crate::review::{refuse_conflicts, unavailable};
use crate::settle::{Turn, describe};
use crate::store::{Kept, Scratch, new_id};
use crate::{Connection, Error, ErrorKind, Outcome, Record, Status, Workspace};

/// These are a person's powers. Never offer them to the agent.
impl Workspace {
    /// Reverses a committed change. The undo is a change too, and can be undone by its id.
    ///
    /// # Errors
    /// If later work would be lost, or the change's undo data has been pruned.
    pub fn undo(&self, id: &str) -> Result<Outcome, Error> {
        let record = self.find(id)?;
        self.review(|turn, policy| match turn.database.kept(record.id())? {
            Some(kept) if kept.standing.can_be_undone() => turn.undo(&kept, Actor::Person, policy),
            _ => Err(unavailable(
                match record.status() {
                    _ if matches!(record.action(), GAP | BASELINE | "tool") => {
                        "it was not staged, so Verisim cannot take it back".into()
                    }
                    Status::Committed if !record.changes_files() => {
                        "it changed no file, so there is nothing to undo".into()
                    }
                    Status::Committed => {
                        "its undo data has been pruned; raise `retention` to keep such data longer"
                            .into()
                    }
                    status => {
                        format!("it is not committed but {status}, so there is nothing to undo")
                    }
                },
                &record,
            )),
        })
    }

    /// Reverses the newest change that is neither an undo nor undone, so each call goes one further back.
    /// Newer ones in which git only refreshed its index, as `git status` may, go with it.
    ///
    /// # Errors
    /// If there is none, or later work would be lost.
    pub fn undo_last(&self) -> Result<Outcome, Error> {
        let nothing = Error::new(
            ErrorKind::Unavailable,
            "there is nothing left to undo in this workspace",
        );
        self.review(|turn, policy| {
            turn.undo_newest(|_| true, Actor::Person, policy)?
                .ok_or(nothing)
        })
    }

    /// The agent's undo, which reaches only what it has done itself in this task, and no undo.
    pub(crate) fn undo_own(&self, id: Option<&str>) -> Result<Outcome, Error> {
        let (named, life) = (
            id.map(|id| self.find(id)).transpose()?,
            self.present_task()?.life,
        );
        let is_wanted = |kept: &Kept| {
            kept.life == life && named.as_ref().is_none_or(|record| record.id() == kept.id)
        };
        let problem =
            "this task has no such change of its own left to undo; any other is the user's to undo";
        self.review(|turn, policy| {
            turn.undo_newest(is_wanted, Actor::Agent, policy)?
                .ok_or(Error::new(ErrorKind::Unavailable, problem))
        })
    }
}

impl Turn<'_> {
    fn undo_newest(
        &self,
        is_wanted: impl Fn(&Kept) -> bool,
        actor: Actor,
        policy: &Policy,
    ) -> Result<Option<Outcome>, Error> {
        let is_open =
            |kept: &Kept| kept.standing.can_be_undone() && kept.undoes.is_none() && is_wanted(kept);
        let mut last_refresh = None;
        for kept in self
            .database
            .kept_in(self.workspace.root())?
            .into_iter()
            .filter(is_open)
        {
            let directory = self.workspace.state.changes().join(&kept.id);
            let is_refresh = Staged::load(&directory)
                .lift()?
                .into_reversal(&directory)
                .only_refreshes_git();
            // A refresh is undone, not skipped, so that an older change finds the index as it left it.
            match self.undo(&kept, actor, policy) {
                Ok(outcome) if is_refresh => last_refresh = Some(outcome),
                Err(error) if is_refresh && error.kind() == ErrorKind::Conflict => {}
                result => return result.map(Some),
            }
        }
        Ok(last_refresh)
    }

    fn undo(&self, kept: &Kept, actor: Actor, policy: &Policy) -> Result<Outcome, Error> {
        let changes = self.workspace.state.changes();
        let mut report = Report::new(new_id()?, actor, Deed::new("undo", &kept.id));
        let directory = changes.join(&report.outcome.id);
        let mut change = Staged::load(&changes.join(&kept.id))
            .lift()?
            .into_reversal(&directory);
        let remedy =
            "undoing would lose that work. Undo the later changes first, or move those files aside";
        fs::create_dir(&directory).doing("create", &directory)?;
        let checked = change
            .later_work()
            .lift()
            .and_then(|paths| refuse_conflicts(paths, policy, remedy));
        checked
            .and_then(|()| change.check_intact().lift())
            .inspect_err(|_| Scratch::remove(&directory))?;
        // The person asks for exactly this, and what it removes can be brought back, so only protection counts.
        let verdict = Gate::new(policy).judge(change, &Ledger::default());
        describe(&mut report, &verdict, policy);
        match Request::Undo.settle(verdict) {
            Fate::Commit(approved, standing) => {
                (report.outcome.verdict, report.outcome.findings) = (
                    verisim_gate::Decision::Safe,
                    irreversible(&self.workspace.find_now(&kept.id, &self.database)?),
                );
                let row = self.new_row(&report.outcome.id, &kept.life, standing, approved.change());
                self.commit(
                    approved,
                    &Kept {
                        undoes: Some(kept.id.clone()),
                        ..row
                    },
                    Vec::new(),
                    &mut report,
                )?;
            }
            Fate::Keep(..) => {
                Scratch::remove(&directory);
                report.outcome.status = Status::Refused;
                self.workspace.sign(&report)?;
            }
        }
        Ok(report.outcome)
    }
}

fn irreversible(record: &Record) -> Vec<Finding> {
    let left = record
        .effects()
        .iter()
        .filter(|effect| effect.connection().is_some_and(Connection::irreversible));
    let hosts: std::collections::BTreeSet<String> =
        left.map(|effect| effect.path().into()).collect();
    let message = "The change contacted these hosts, and that cannot be taken back.";
    Vec::from_iter(
        (!hosts.is_empty())
            .then(|| Finding::worded(verisim_gate::Rule::Irreversible, message).about(hosts)),
    )
}
