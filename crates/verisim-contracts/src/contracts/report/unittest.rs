//! Reads the output of `python -m unittest -v`.
//!
//! A docstring and whatever a test prints come between its name and its result. So the last line that
//! looks like a result counts, and failures are taken from the details that follow the list.

use std::collections::BTreeMap;

use super::{Case, Report, Status, Subject};
use crate::text::among;

const RULE: &str = "======================================================================";

#[derive(Default)]
struct Run {
    cases: BTreeMap<String, Case>,
    /// The name of the test that is running.
    current: String,
    is_past_list: bool,
}

pub(super) fn read(output: &str, report: &mut Report) -> Result<(), String> {
    let mut run = Run::default();
    let mut previous = "";
    for line in output.lines() {
        if previous.starts_with("-----") && line.starts_with("Ran ") && line.contains(" in ") {
            for case in std::mem::take(&mut run).cases.into_values() {
                report.add(case)?;
            }
        } else if previous == RULE
            && let Some(case) = failure(line)
        {
            run.is_past_list = true;
            run.cases.insert(case.name.clone(), case);
        } else if !run.is_past_list {
            run.read_listed(line);
        }
        previous = line;
    }
    if !run.cases.is_empty() {
        report.add(Case::not_loaded("unittest ended early"))?;
    }
    Ok(())
}

impl Run {
    fn read_listed(&mut self, line: &str) {
        // An indented heading is a subtest's. Before Python 3.11, a line may have several headings.
        if !line.starts_with("  ") {
            for case in line.split(" ... ").filter_map(heading) {
                self.current.clone_from(&case.name);
                self.cases.entry(case.name.clone()).or_insert(case);
            }
        }
        if let Some(status) = result(line)
            && let Some(case) = self.cases.get_mut(&self.current)
        {
            case.status = status;
        }
    }
}

fn result(line: &str) -> Option<Status> {
    let has_reason = (line.contains("skipped '") && line.ends_with('\''))
        || (line.contains("skipped \"") && line.ends_with('"'));
    if has_reason || line.ends_with("expected failure") {
        Some(Status::Skipped)
    } else if line.ends_with("unexpected success") {
        Some(Status::Failed)
    } else if line.ends_with("ok") {
        Some(Status::Passed)
    } else {
        None
    }
}

/// Reads `FAIL: test_sub (tests.test_sum.Sum.test_sub) (i=2)`.
fn failure(line: &str) -> Option<Case> {
    let (kind, rest) = line.split_once(": ")?;
    if kind != "FAIL" && kind != "ERROR" {
        return None;
    }
    heading(rest.split_inclusive(')').next()?)
}

/// Reads `test_zero (tests.test_sum.Sum.test_zero)`, as a test that has yet to pass.
fn heading(text: &str) -> Option<Case> {
    let (method, path) = text.strip_suffix(')')?.split_once(" (")?;
    if !is_dotted_name(path) {
        return None;
    }
    let module = |name: &str| Case {
        name: name.into(),
        subject: Subject::Module,
        status: Status::Failed,
    };
    if path.starts_with("unittest.loader.") {
        return Some(module(method));
    }
    if among(
        method,
        "setUpClass tearDownClass setUpModule tearDownModule",
    ) {
        return Some(module(path));
    }
    let (class, last) = path.rsplit_once('.')?;
    // What a class prints as it is set up may come first in the line.
    if method.ends_with(last) && class.contains('.') {
        return Some(Case::test(&[class, last], Status::Failed));
    }
    // Before Python 3.11 the path ends with the class.
    if method.starts_with("test") && is_dotted_name(method) {
        return Some(Case::test(&[path, method], Status::Failed));
    }
    None
}

fn is_dotted_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '.')
}
