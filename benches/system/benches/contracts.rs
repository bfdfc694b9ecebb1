//! What verification costs beyond the checks themselves, in a large workspace.

#![allow(clippy::print_stdout)]

use std::fs;

use anyhow::Result;
use verisim_benches::{Bench, alternate, binary, time};

const ROUNDS: usize = 30;
const AGENT: &str = "echo more >> 0/0";
const CHECK: &str = "echo '<testsuite><testcase name=\"a\"/></testsuite>' > report.xml";

fn main() -> Result<()> {
    let binary = binary()?;
    let (small, large) = (Bench::new(&binary, 200)?, Bench::new(&binary, 100_000)?);
    for (bench, files, readonly) in [
        (&small, 200, "1"),
        (&large, 100_000, "1"),
        (&large, 100_000, "*99"),
    ] {
        let goal = serde_json::json!({"contracts": {
            "exit_code": CHECK, "readonly": [readonly], "yagni_diff": {"allowed_paths": ["0"], "max_lines": 9},
            "tests": {"command": CHECK, "report": "report.xml"},
        }});
        fs::create_dir_all(bench.workspace().join(".verisim"))?;
        fs::write(
            bench.workspace().join(".verisim/goal.yaml"),
            goal.to_string(),
        )?;
        time(&mut bench.program("sync", &[]))?;

        let mut record = bench.verisim(&["record", "bash", "-c", AGENT]);
        record.stderr(std::process::Stdio::null());
        let check = bench.program(
            "bash",
            &["-c", &CHECK.replace("report.xml", "../report.xml")],
        );
        let commands = [
            bench.verisim(&["exec", "-c", AGENT]),
            record,
            bench.verisim(&["verify"]),
            check,
        ];
        let [exec, record, verify, check] = alternate(commands, ROUNDS)?.map(|(median, _)| median);
        // The tests run on both sides of the work.
        let checks = 3.0 * check;
        println!(
            "{files} files, readonly {readonly}: exec {exec:.1} ms, checks {checks:.1} ms; record adds {:.1} ms ({:.2}x exec), verify {:.1} ms",
            record - exec - checks,
            (record - exec - checks) / exec,
            verify - checks,
        );
    }
    Ok(())
}
