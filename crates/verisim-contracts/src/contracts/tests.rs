//! `tests`: by a fresh report, every test of the baseline is still there and passes.

use std::io;
use std::path::{Path, PathBuf};

use super::Run;
use super::junit::{Report, Subject};
use crate::pattern::Pattern;
use crate::text::count;
use crate::{Changed, Check, Context, Contract, Outcome, Ran, Side, Work, tree};

#[derive(Clone, Debug)]
pub(crate) struct Tests {
    pub(crate) run: Run,
    pub(crate) reports: Vec<Pattern>,
    /// Sources and destinations.
    pub(crate) held_out: Vec<(PathBuf, PathBuf)>,
}

impl Contract for Tests {
    fn name(&self) -> &str {
        "tests"
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        if let Some(mistake) = self.mistake(work)? {
            return Ok(Outcome::fail(mistake));
        }
        let check = self.prepared(self.run.check(context), work)?;
        let ran = work.check(&check)?;
        let mut outcome = match self.green_report(&ran) {
            Ok(report) => self.compare(work, context, &check, &report)?,
            Err(failure) => *failure,
        };
        if !outcome.passed() {
            outcome = outcome.with_output(ran.output());
            outcome.confidential = !self.held_out.is_empty();
        }
        Ok(outcome)
    }
}

impl Tests {
    pub(crate) fn mistake(&self, work: &dyn Work) -> io::Result<Option<String>> {
        for (source, _) in &self.held_out {
            let fault = match tree::route(work, source)?.links.is_empty() {
                false => "are behind a link",
                true if !tree::existed(work, source)? => "do not exist",
                true => continue,
            };
            return Ok(Some(format!(
                "the held-out tests `{}` {fault}; correct the goal",
                source.display()
            )));
        }
        Ok(None)
    }

    /// Lays in the held-out tests, and removes every old report.
    fn prepared(&self, mut check: Check, work: &dyn Work) -> io::Result<Check> {
        for report in &self.reports {
            let mut old = report.find(work, Side::Before, usize::MAX)?.paths;
            old.retain(|path| report.names_report(path) && !report.is_literal());
            old.extend(
                work.changes()
                    .iter()
                    .map(Changed::path)
                    .filter(|p| report.names_report(p))
                    .map(Into::into),
            );
            if report.is_literal() {
                // A directory of reports may hold other things, so only its reports go.
                let names = work.list(Side::Before, report.anchor())?;
                let inside = names.iter().map(|name| report.anchor().join(name));
                old.extend(inside.filter(|path| report.names_report(path)));
                old.extend(names.is_empty().then(|| report.anchor().into()));
            }
            check.removed.extend(old);
        }
        Ok(Check {
            laid_in: self.held_out.clone(),
            collected: self.reports.clone(),
            ..check
        })
    }

    fn report(&self, ran: &Ran) -> Result<Report, String> {
        let is_written = |report: &&Pattern| {
            ran.files()
                .iter()
                .any(|(path, _)| report.names_report(path))
        };
        match (
            ran.exit_code(),
            self.reports.iter().find(|report| !is_written(report)),
        ) {
            (None, _) => Err(self.run.timed_out(ran).message().into()),
            (Some(code), Some(absent)) => Err(format!(
                "{} exited with {code} and wrote no report at `{absent}`",
                self.run.shown()
            )),
            (Some(_), None) => Report::parse(ran.files()),
        }
    }

    /// The report, unless the run fails whatever the baseline has.
    fn green_report(&self, ran: &Ran) -> Result<Report, Box<Outcome>> {
        let report = self.report(ran).map_err(Outcome::fail)?;
        let failed: Vec<_> = report
            .tests
            .iter()
            .filter(|(_, tally)| tally.failed > 0)
            .map(|test| test.0)
            .collect();
        let failure = if let Some(first) = failed.first() {
            Outcome::fail(format!(
                "{} failed, first `{first}`",
                count(failed.len(), "test")
            ))
            .with_tests(&failed)
        } else if let Some(code) = ran.exit_code().filter(|code| *code != 0) {
            Outcome::fail(format!(
                "{} exited with {code}, though its report has no failure",
                self.run.shown()
            ))
        } else if report.tests.values().all(|tally| tally.passed == 0) {
            Outcome::fail("no test passed: the report is empty, or all are skipped")
                .with_tests(report.tests.keys())
        } else {
            return Ok(report);
        };
        Err(failure.into())
    }

    fn compare(
        &self,
        work: &dyn Work,
        context: &Context,
        check: &Check,
        after: &Report,
    ) -> io::Result<Outcome> {
        let baseline = context
            .baseline_check(&self.run.command)
            .with_time_limit(self.run.time_limit);
        let (before, gap) = match self.report(&work.check(&self.prepared(baseline, work)?)?) {
            Ok(before) => {
                let gap = gap(&before);
                (before, gap)
            }
            Err(why) => (Report::default(), Some(why)),
        };
        let lost = lost_tests(work, &before, after)?;
        if let Some((first, how)) = lost.first() {
            let message = format!(
                "{} did not pass, first `{first}`, which is {how}",
                count(lost.len(), "test")
            );
            return Ok(Outcome::fail(message)
                .with_tests(lost.iter().map(|(name, how)| format!("{name} ({how})"))));
        }
        let passed: usize = after.tests.values().map(|tally| tally.passed).sum();
        let mut outcome = Outcome::pass(format!("{} passed", count(passed, "test")));
        if let Some(gap) = gap {
            // Nothing says which tests there were, so the files that hold them must stand.
            let is_test =
                |path: &&Path| tree::looks_like_test(path) && !check.left_out.contains(*path);
            let edited = context
                .changes()
                .filter(|change| change.cuts_off())
                .map(Changed::path);
            let edited: Vec<_> = edited.filter(is_test).collect();
            if !edited.is_empty() {
                let message = format!(
                    "test files changed, and the baseline's tests are not all known: {gap}"
                );
                return Ok(Outcome::fail(message).with_paths(edited));
            }
            outcome = outcome.with_warning(format!(
                "a missing test could go unnoticed, since on the baseline {gap}"
            ));
        }
        Ok(
            match after.tests.values().map(|tally| tally.skipped).sum() {
                0 => outcome,
                skipped => outcome.with_warning(format!(
                    "{} skipped, as on the baseline",
                    count(skipped, "test")
                )),
            },
        )
    }
}

/// Why the baseline's report may lack tests.
fn gap(before: &Report) -> Option<String> {
    match before
        .tests
        .iter()
        .find(|(_, tally)| tally.stands_for != Subject::Test && tally.failed > 0)
    {
        Some((name, _)) => Some(format!("`{name}` could not be collected")),
        None => before
            .tests
            .is_empty()
            .then(|| "the report has no tests".into()),
    }
}

/// The tests that should have passed and did not run, each with what became of it.
fn lost_tests<'a>(
    work: &dyn Work,
    before: &'a Report,
    after: &'a Report,
) -> io::Result<Vec<(&'a str, &'static str)>> {
    let mut lost = Vec::new();
    for (name, now) in &after.tests {
        let was = before.tally(name);
        if now.skipped > was.skipped {
            lost.push((name.as_str(), "skipped"));
        } else if now.stands_for == Subject::Script && was.failed > 0 && declares_tests(work, name)?
        {
            lost.push((name, "uncollected"));
        }
    }
    for (name, was) in &before.tests {
        let now = after.tally(name);
        let is_there = now.passed + now.skipped >= was.passed + was.failed + was.skipped;
        // A test that failed before its subtests began becomes their suite, as a module that now loads does.
        let has_grown = || was.passed == 0 && after.has_pass_within(name);
        let is_nameless =
            matches!(was.stands_for, Subject::Script | Subject::Unknown) && was.failed > 0;
        if !(is_there || is_nameless || has_grown() || now.skipped > was.skipped) {
            lost.push((
                name,
                if was.stands_for == Subject::Module {
                    "uncollected"
                } else {
                    "missing"
                },
            ));
        }
    }
    Ok(lost)
}

/// Whether the script that a report names, perhaps by its absolute path, declares tests of its own.
fn declares_tests(work: &dyn Work, script: &str) -> io::Result<bool> {
    let suffixes = script.match_indices('/').map(|(at, _)| &script[at + 1..]);
    for path in [script]
        .into_iter()
        .chain(suffixes)
        .filter_map(|path| tree::joined(Path::new(""), path))
    {
        if tree::text(work, Side::Before, &path)?.contains("node:test") {
            return Ok(true);
        }
    }
    Ok(false)
}
