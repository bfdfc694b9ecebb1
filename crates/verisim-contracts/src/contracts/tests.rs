//! `tests`: by a fresh report, every test of the baseline is still there and passes.

use std::io;
use std::path::PathBuf;

use super::Run;
use super::baseline::Baseline;
use super::haste::Haste;
use super::report::Report;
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
        let mut haste = Haste::new(&self.run.command, context);
        if let Some(haste) = &mut haste
            && let Some(failure) = haste.run_suspects(self, work, context)?
        {
            return Ok(failure);
        }
        let baseline = Baseline::new(self, work, context);
        self.run.judge(work, context, |check| {
            self.judge_check(check, work, context, &baseline, haste.as_ref())
        })
    }
}

impl Tests {
    /// Runs `check`, and judges whether every test of the baseline passes in it.
    fn judge_check(
        &self,
        check: Check,
        work: &dyn Work,
        context: &Context,
        baseline: &Baseline,
        haste: Option<&Haste>,
    ) -> io::Result<Outcome> {
        let mut prepared = self.prepared(check.clone(), work)?;
        if let Some(haste) = haste {
            haste.stop_at_first_failure(&mut prepared);
        }
        let ran = work.check(&prepared)?;
        let outcome = match (self.green_report(&ran), haste) {
            (Ok(report), _) => baseline.judge(&check, context, &report)?,
            (Err(failure), Some(haste)) => haste.with_count(*failure, self, &ran),
            (Err(failure), None) => *failure,
        };
        Ok(self.with_output(outcome, &ran))
    }

    pub(super) fn with_output(&self, mut outcome: Outcome, ran: &Ran) -> Outcome {
        if !outcome.passed() {
            outcome = outcome.with_output(ran.output());
            outcome.confidential = !self.held_out.is_empty();
        }
        outcome
    }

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
    pub(super) fn prepared(&self, mut check: Check, work: &dyn Work) -> io::Result<Check> {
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

    pub(super) fn report(&self, ran: &Ran) -> Result<Report, String> {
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
    pub(super) fn green_report(&self, ran: &Ran) -> Result<Report, Box<Outcome>> {
        let report = self.report(ran).map_err(Outcome::fail)?;
        let failed: Vec<_> = report.failures().map(|(name, _)| name).collect();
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
        } else if report.passed() == 0 {
            Outcome::fail("no test passed: the report is empty, or all are skipped")
                .with_tests(report.tests.keys())
        } else {
            return Ok(report);
        };
        Err(failure.into())
    }
}
