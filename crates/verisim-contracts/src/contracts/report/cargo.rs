//! Reads the output of `cargo test`.

use super::{Case, Report, Status, is_number};

/// The output of one test program, from `running 3 tests` to `test result:`.
#[derive(Default)]
struct Run<'a> {
    tests: Vec<(&'a str, Status)>,
    /// A test may start a test program of its own, whose summary is not ours.
    inner_runs: usize,
    /// What the tests printed follows the list, and may look like it.
    is_past_list: bool,
    awaits_result: bool,
}

pub(super) fn read(output: &str, report: &mut Report) -> Result<(), String> {
    let mut target = String::new();
    let mut current: Option<Run> = None;
    for line in output.lines() {
        if let Some(next) = target_name(line) {
            if let Some(run) = current.take() {
                run.end_early(&target, report)?;
            }
            target = next;
        } else if let Some(mut run) = current.take() {
            match line.split_once("test result: ") {
                Some((_, summary)) if run.inner_runs == 0 => run.end(summary, &target, report)?,
                _ => {
                    run.read(line);
                    current = Some(run);
                }
            }
        } else if starts_run(line) {
            current = Some(Run::default());
        } else if let Some(rest) = line.strip_prefix("error: could not compile ") {
            let unbuilt = rest.split(" due to ").next().unwrap_or(rest);
            report.add(Case::not_loaded(&unbuilt.replace('`', "")))?;
        }
    }
    match current {
        Some(run) => run.end_early(&target, report),
        None => Ok(()),
    }
}

impl<'a> Run<'a> {
    fn read(&mut self, line: &'a str) {
        if starts_run(line) {
            self.inner_runs += 1;
        } else if line.contains("test result: ") {
            self.inner_runs = self.inner_runs.saturating_sub(1);
        } else if self.inner_runs == 0 && (line == "failures:" || line == "successes:") {
            self.is_past_list = true;
        } else if !self.is_past_list {
            self.read_listed(line);
        }
    }

    /// A child process's output can come before a test's name, and between the name and the result.
    fn read_listed(&mut self, line: &'a str) {
        let mut result = line;
        if let Some((head, rest)) = line.split_once(" ... ")
            && let Some((_, name)) = head.split_once("test ")
        {
            self.tests.push((name, Status::Failed));
            self.awaits_result = true;
            result = rest;
        }
        let status = match result {
            "ok" => Status::Passed,
            "FAILED" => Status::Failed,
            _ if result == "ignored" || result.starts_with("ignored, ") => Status::Skipped,
            _ => return,
        };
        if self.awaits_result
            && let Some(test) = self.tests.last_mut()
        {
            test.1 = status;
        }
        self.awaits_result = false;
    }

    fn end(self, summary: &str, target: &str, report: &mut Report) -> Result<(), String> {
        for (name, mut status) in self.tests {
            // The summary settles the results that other output garbled.
            if status == Status::Failed && summary.starts_with("ok.") {
                status = Status::Passed;
            }
            report.add(Case::test(&[target, name], status))?;
        }
        Ok(())
    }

    /// The program crashed or exited, perhaps with status 0, before its summary.
    fn end_early(self, target: &str, report: &mut Report) -> Result<(), String> {
        self.end("", target, report)?;
        report.add(Case::not_loaded(format!("{target} ended early").trim()))
    }
}

fn starts_run(line: &str) -> bool {
    match line
        .strip_prefix("running ")
        .and_then(|rest| rest.split_once(' '))
    {
        Some((number, noun)) => is_number(number) && (noun == "test" || noun == "tests"),
        None => false,
    }
}

/// `sum (src/lib.rs)` from `Running unittests src/lib.rs (target/debug/deps/sum-998cfac313741f21)`.
fn target_name(line: &str) -> Option<String> {
    if let Some(package) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{package} (doc)"));
    }
    // A program that exits early may leave its last line open.
    let (_, rest) = line.split_once("     Running ")?;
    let (source, program) = rest.strip_suffix(')')?.split_once(" (")?;
    let source = source.strip_prefix("unittests ").unwrap_or(source);
    let file_name = program.rsplit('/').next()?;
    let (name, _hash) = file_name.rsplit_once('-')?;
    Some(format!("{name} ({source})"))
}
