//! Reads the file that `jest --json --outputFile` writes.

use serde::Deserialize;

use super::{Case, Report, Status, Subject};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    status: String,
}

pub(super) fn read(json: &str, report: &mut Report) -> Result<(), String> {
    let results: Results = serde_json::from_str(json).map_err(|error| error.to_string())?;
    for file in results.test_results {
        let mut has_failed_test = false;
        for test in &file.assertion_results {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "todo" => Status::Todo,
                "pending" | "skipped" | "disabled" => Status::Skipped,
                _ => Status::Failed,
            };
            has_failed_test |= status == Status::Failed;
            report.add(Case::test(&[&file.name, &test.full_name], status))?;
        }
        if file.status == "failed" && !has_failed_test {
            report.add(Case {
                name: file.name,
                subject: Subject::Module,
                status: Status::Failed,
            })?;
        }
    }
    Ok(())
}
