//! How time and memory follow the size of the tree and of the change.

#![allow(clippy::print_stdout)]

use std::path::Path;

use anyhow::Result;
use verisim_benches::{Bench, alternate, binary, time, time_in};
use verisim_runtime::evidence::{Draft, Log};

const ROUNDS: usize = 200;
const EVENTS: u64 = 1_000_000;
const CREATE: &str = "perl -e 'for (0..shift() - 1) { mkdir $d = q(new) . int $_ / 100; open F, q(>), qq($d/$_); print F $_ }'";
const APPEND: &str = "perl -e 'for (<[0-9]*/*>) { open F, q(>>), $_; print F qq(more\n) }'";

fn main() -> Result<()> {
    let binary = binary()?;
    let [tiny, small, large] = [100, 10_000, 100_000].map(|files| Bench::new(&binary, files));
    let (tiny, small, large) = (tiny?, small?, large?);
    fill_log(&large)?;
    let edit = |bench: &Bench| bench.verisim(&["exec", "-c", "echo more >> 0/0"]);
    let [(few, _), (many, _)] = alternate([edit(&tiny), edit(&large)], ROUNDS)?;
    println!(
        "one-file edit: {few:.2} ms among 100 files, {many:.2} ms among 100,000 with a million events ({:.2}x)",
        many / few
    );

    for (bench, files) in [(&small, 10_000), (&large, 100_000)] {
        commit_and_undo(
            bench,
            &format!("create {files}"),
            &format!("{CREATE} {files}"),
        )?;
        commit_and_undo(bench, &format!("modify {files}"), APPEND)?;
    }
    [10, 1000]
        .into_iter()
        .try_for_each(|megabytes| large_file(&binary, megabytes))
}

/// With copies of a real edit's own event, under other ids and paths.
fn fill_log(bench: &Bench) -> Result<()> {
    let workspace = bench.open("filler")?;
    time_in(&workspace, "echo more >> 0/1")?;
    let log = Log::open(&workspace.evidence_directory())?;
    let predicate: serde_json::Value = log.event(0)?.predicate()?;
    for number in log.size()?..EVENTS {
        let id = format!("{:016x}", number.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let path = format!("{}/{}", number % 1000, number / 1000 % 100);
        let record = Draft::new("action", &predicate)
            .change(&id)
            .scope(&workspace.root().to_string_lossy());
        log.append(&record.paths([path]))?;
    }
    time(&mut bench.program("sync", &[])).map(drop)
}

fn commit_and_undo(bench: &Bench, name: &str, script: &str) -> Result<()> {
    let (commit, commit_peak) = bench.measure(&["exec", "-c", script])?;
    let (undo, undo_peak) = bench.measure(&["undo"])?;
    println!("{name}: exec {commit:.2?}, {commit_peak:.0} MB; undo {undo:.2?}, {undo_peak:.0} MB");
    Ok(())
}

/// The file is the user's, so the gate reads both versions to see that nothing is lost.
fn large_file(binary: &Path, megabytes: u32) -> Result<()> {
    let bench = Bench::new(binary, 0)?;
    time(&mut bench.program(
        "sh",
        &[
            "-c",
            &format!("seq 999999999 | head -c {megabytes}MB > file"),
        ],
    ))?;
    commit_and_undo(
        &bench,
        &format!("append to {megabytes} MB"),
        "echo more >> file",
    )
}
