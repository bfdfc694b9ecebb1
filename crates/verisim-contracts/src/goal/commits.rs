//! Holds the agent's commits to the contracts that its tree has met.

use std::io;

use super::{Clause, Goal};
use crate::material::names;
use crate::saved::AsSaved;
use crate::{Context, Outcome, Saved, Work};

const UNFINISHED: &str = "only the working tree passes; the agent's commit has a part of the work, and fails as the tree did before it";

impl Goal {
    /// `in_tree` is the pass of `clause`. It stands unless git has something worse.
    pub(super) fn judge_commits<'a>(
        &self,
        clause: &Clause,
        work: &'a dyn Work,
        context: &Context<'a>,
        in_tree: Outcome,
    ) -> io::Result<Outcome> {
        match clause {
            Clause::Readonly(_) | Clause::Scope(_) => self.judge_paths(clause, work, in_tree),
            Clause::ExitCode(_) | Clause::Tests(_) => {
                self.judge_head(clause, work, context, in_tree)
            }
            Clause::Custom(_) => Ok(in_tree),
        }
    }

    /// What limits the paths holds for every branch, and for the index.
    fn judge_paths(
        &self,
        clause: &Clause,
        work: &dyn Work,
        in_tree: Outcome,
    ) -> io::Result<Outcome> {
        let Some(saved) = AsSaved::anywhere(work)? else {
            return Ok(in_tree);
        };
        let context = Context::new(self, &saved)?;
        let in_git = clause.contract().judge(&saved, &context)?;
        if !in_git.passed() {
            let message = format!(
                "in git, though not in the working tree, {}",
                in_git.message()
            );
            return Ok(in_git.reworded(&message));
        }
        let unchecked = saved.unchecked(&context.material.withheld)?;
        if matches!(clause, Clause::Readonly(_)) && !unchecked.is_empty() {
            let message = "git has other tests or expectations than the working tree; commit them as they are";
            return Ok(Outcome::fail(message).with_paths(unchecked));
        }
        Ok(in_tree)
    }

    /// A command must pass on what a colleague would pull.
    fn judge_head<'a>(
        &self,
        clause: &Clause,
        work: &'a dyn Work,
        context: &Context<'a>,
        in_tree: Outcome,
    ) -> io::Result<Outcome> {
        let Some(head) = AsSaved::at_head(work, context)? else {
            return Ok(in_tree);
        };
        let judge =
            |saved: &AsSaved<'_>| clause.contract().judge(saved, &Context::new(self, saved)?);
        let at_head = judge(&head)?;
        if at_head.passed() {
            return Ok(in_tree);
        }
        // A first step that breaks nothing is no worse than no commit at all. Its tests are for `readonly` to judge.
        let is_first_step = head.own_versions().all(|path| self.is_readonly(path));
        // An exit code does not say whether the failure is the same, so it excuses no change to code.
        let is_code = |saved: &Saved| names::is_code(&saved.path) && !self.is_readonly(&saved.path);
        let can_compare = !at_head.tests().is_empty() || !work.committed().iter().any(is_code);
        if is_first_step && can_compare {
            let before = judge(&AsSaved::nothing(work))?;
            if at_head.message().starts_with(before.message()) && at_head.tests() == before.tests()
            {
                return Ok(in_tree.with_warning(UNFINISHED));
            }
        }
        let message = format!(
            "the working tree passes, but not the last commit; commit the files below. There, {}",
            at_head.message()
        );
        Ok(at_head.reworded(&message).with_paths(head.differences()))
    }
}
