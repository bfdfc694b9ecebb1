//! Reads the output of `go test -v`, which names each package after its tests.

use std::collections::BTreeMap;

use super::{Case, Report, Status};

const RESULTS: [(&str, Status); 3] = [
    ("--- PASS: ", Status::Passed),
    ("--- FAIL: ", Status::Failed),
    ("--- SKIP: ", Status::Skipped),
];

pub(super) fn read(output: &str, report: &mut Report) -> Result<(), String> {
    let mut tests = BTreeMap::new();
    let mut has_summary = false;
    for line in output.lines() {
        // A test's own output may lack its last newline, so marks can be anywhere in a line.
        if let Some((_, name)) = line.split_once("=== RUN   ") {
            // A test that starts and never ends has failed.
            tests.insert(name, Status::Failed);
            has_summary = false;
        } else if let Some((name, result)) = result(line) {
            if let Some(status) = tests.get_mut(name) {
                *status = result;
            }
        } else if let Some(rest) = line.strip_prefix("ok  \t") {
            add_tests(package(rest), &mut tests, report)?;
        } else if let Some(rest) = line.strip_prefix("FAIL\t") {
            // A package that ran all its tests says `FAIL` first. One that panicked or was not built does not.
            let has_failure = tests.values().any(|status| *status == Status::Failed);
            if !has_failure || !has_summary {
                report.add(Case::not_loaded(package(rest)))?;
            }
            add_tests(package(rest), &mut tests, report)?;
        } else if line == "FAIL" {
            has_summary = true;
        }
    }
    if !tests.is_empty() {
        report.add(Case::not_loaded("go test ended early"))?;
    }
    Ok(())
}

fn add_tests(
    package: &str,
    tests: &mut BTreeMap<&str, Status>,
    report: &mut Report,
) -> Result<(), String> {
    for (name, status) in std::mem::take(tests) {
        report.add(Case::test(&[package, name], status))?;
    }
    Ok(())
}

/// Reads `--- PASS: TestZero (0.00s)`. Go replaces the spaces in a name.
fn result(line: &str) -> Option<(&str, Status)> {
    for (mark, status) in RESULTS {
        if let Some((_, rest)) = line.split_once(mark) {
            return Some((rest.split(' ').next()?, status));
        }
    }
    None
}

/// The package, without the time or `[build failed]` that follows it.
fn package(rest: &str) -> &str {
    rest.split_whitespace().next().unwrap_or_default()
}
