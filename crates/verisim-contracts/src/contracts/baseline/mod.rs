//! Which tests there were before the work, and whether a green run still has them all.
//!
//! A run of the state that the agent found names most of them. If that run fails, it may hide some: a
//! file that did not load, or those after a crash. They are learned from a run of the agent's source
//! with the test files as they were.

mod lost;
mod restore;
mod skips;

use std::cell::OnceCell;
use std::io;
use std::path::Path;

use lost::Comparison;

use super::Tests;
use super::report::{Report, Subject, Tally, VaryingNames};
use crate::text::count;
use crate::{ChangeKind, Changed, Check, Context, Outcome, Work};

/// The tests of the state that the agent found. Nothing runs until it is needed, and what ran is kept.
pub(crate) struct Baseline<'a> {
    tests: &'a Tests,
    work: &'a dyn Work,
    check: Check,
    runs: Runs,
}

/// The runs of one state. The second is made only to learn which names vary.
#[derive(Default)]
struct Runs {
    first: OnceCell<TestRun>,
    second: OnceCell<TestRun>,
}

struct TestRun {
    /// Empty if there is none.
    report: Report,
    /// Why there is no report.
    no_report: Option<String>,
    exited_with_zero: bool,
}

impl<'a> Baseline<'a> {
    pub(crate) fn new(tests: &'a Tests, work: &'a dyn Work, context: &Context) -> Self {
        let check = context.baseline_check(&tests.run.command);
        Self {
            tests,
            work,
            check: check.with_time_limit(tests.run.time_limit),
            runs: Runs::default(),
        }
    }

    /// Judges `after`, the green report of `check`.
    pub(super) fn judge(
        &self,
        check: &Check,
        context: &Context,
        after: &Report,
    ) -> io::Result<Outcome> {
        let before = self.run(&self.runs.first, &self.check)?;
        let mut comparison = self.compare(&self.runs, &self.check, after)?;
        if let Some(failure) = comparison.failure() {
            return Ok(failure);
        }
        let new_skips = comparison.new_skips.values().sum();

        if !before.is_whole() {
            let changed = restore::changed_test_files(context, check);
            if !changed.is_empty() {
                let restored_check = restore::with_files_put_back(check, self.work, &changed);
                let runs = Runs::default();
                let restored = self.run(&runs.first, &restored_check)?;
                if let Some(why) = restored.doubt(&before.report, after, &changed) {
                    return Ok(unknown_tests(&why, &changed));
                }
                let with_restored = self.compare(&runs, &restored_check, after)?;
                if let Some(failure) = with_restored.failure() {
                    return Ok(failure);
                }
                // A skipped test that the old files lack is the agent's own.
                comparison
                    .new_skips
                    .retain(|name, _| !with_restored.new_skips.contains_key(name));
            }
            skips::pass_over_declared(self.work, &mut comparison.new_skips)?;
            // Any other may be one of the user's that the baseline never reached.
            if let Some(failure) = comparison.failure_if_skips_are_old() {
                return Ok(failure);
            }
        }
        Ok(pass(before, after, new_skips))
    }

    fn compare(&self, runs: &Runs, check: &Check, after: &Report) -> io::Result<Comparison> {
        let first = &self.run(&runs.first, check)?.report;
        let comparison = Comparison::new(self.work, first, after)?;
        if !comparison.has_missing() {
            return Ok(comparison);
        }
        let second = &self.run(&runs.second, check)?.report;
        let varying = VaryingNames::between(first, second);
        Comparison::new(self.work, &varying.merged(first), &varying.merged(after))
    }

    fn run<'r>(&self, kept: &'r OnceCell<TestRun>, check: &Check) -> io::Result<&'r TestRun> {
        if let Some(run) = kept.get() {
            return Ok(run);
        }
        let check = self.tests.prepared(check.clone(), self.work)?;
        let ran = self.work.check(&check)?;
        let (report, no_report) = match self.tests.report(&ran) {
            Ok(report) => (report, None),
            Err(why) => (Report::default(), Some(why)),
        };
        Ok(kept.get_or_init(|| TestRun {
            report,
            no_report,
            exited_with_zero: ran.exit_code() == Some(0),
        }))
    }
}

impl TestRun {
    /// Whether the run is known to have named every test.
    fn is_whole(&self) -> bool {
        self.exited_with_zero && self.report.failures().next().is_none() && self.gap().is_none()
    }

    /// What shows that the report lacks tests.
    fn gap(&self) -> Option<String> {
        self.gap_beyond(&Report::default())
    }

    /// Like [`Self::gap`], but a module whose tests are in `known` is none.
    fn gap_beyond(&self, known: &Report) -> Option<String> {
        if self.no_report.is_some() {
            return self.no_report.clone();
        }
        let hides_tests = |(name, tally): &(&String, &Tally)| match tally.stands_for {
            Subject::Test => false,
            Subject::Module => known.tally(name).failed > 0 || known.within(name).next().is_none(),
            Subject::Script | Subject::Unknown => true,
        };
        if let Some((name, _)) = self.report.failures().find(hides_tests) {
            return Some(format!("`{name}` could not be collected"));
        }
        if self.report.tests.is_empty() {
            return Some("the report has no tests".into());
        }
        if !self.exited_with_zero && self.report.failures().next().is_none() {
            return Some("the command failed, though its report has no failure".into());
        }
        None
    }

    /// Why this run, in which the `changed` test files were put back, may not have named all their tests.
    fn doubt(&self, before: &Report, after: &Report, changed: &[&Changed]) -> Option<String> {
        if self.is_whole() {
            return None;
        }
        if let Some(gap) = self.gap_beyond(before) {
            return Some(gap);
        }
        if self.report.loaded_files < after.loaded_files {
            return Some("a file is not in the report".into());
        }
        let is_deleted = |change: &&Changed| change.kind() == ChangeKind::Deleted;
        if changed.iter().any(is_deleted) {
            return Some("the tests fail".into());
        }
        None
    }
}

fn unknown_tests(why: &str, changed: &[&Changed]) -> Outcome {
    let paths: Vec<&Path> = changed.iter().map(|change| change.path()).collect();
    Outcome::fail(format!(
        "test files changed, and their tests are not all known: with the files put back, {why}"
    ))
    .with_paths(paths)
}

fn pass(before: &TestRun, after: &Report, new_skips: usize) -> Outcome {
    let mut outcome = Outcome::pass(format!("{} passed", count(after.passed(), "test")));
    if let Some(gap) = before.gap() {
        outcome = outcome.with_warning(format!(
            "a missing test could go unnoticed, since on the baseline {gap}"
        ));
    }
    let skips: usize = after.tests.values().map(|tally| tally.skipped).sum();
    if skips > new_skips {
        let tests = count(skips - new_skips, "test");
        outcome = outcome.with_warning(format!("{tests} skipped, as on the baseline"));
    }
    if new_skips > 0 {
        outcome = outcome.with_warning(format!("{} skipped", count(new_skips, "new test")));
    }
    outcome
}
