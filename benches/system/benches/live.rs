//! What a background process costs the task's commands, and what its supervisor costs while nothing happens.

#![allow(clippy::print_stdout)]

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use verisim_benches::{Bench, Contender, binary, compare, take_turns, time};

const FILES: usize = 1000;
const ROUNDS: usize = 200;
/// An agent thinks between commands.
const PAUSE: Duration = Duration::from_millis(30);
const IDLE: Duration = Duration::from_secs(10);
const SERVER: &str = "sleep 3000 > /dev/null 2>&1 &";

fn main() -> Result<()> {
    let binary = binary()?;
    let (alone, beside) = (Bench::new(&binary, FILES)?, Bench::new(&binary, FILES)?);
    time(&mut exec(&beside, SERVER))?;
    for (name, script, rounds) in [
        ("A command that only reads", "true", ROUNDS),
        ("A command that might write", "eval true", ROUNDS),
        ("A one-file edit", "echo more >> 0/0", ROUNDS),
        (
            "1,000 new files, and their removal",
            "mkdir new; for n in {1..1000}; do echo $n > new/$n; done; rm -r new",
            10,
        ),
    ] {
        let times = take_turns([paused(&alone, script), paused(&beside, script)], rounds, 1)?;
        print!(
            "{name}\n{}",
            compare(["alone", "beside an idle server"], times)
        );
    }

    let supervisor = supervisor_in(&beside.workspace())?;
    let before = nanoseconds_run(&supervisor)?;
    std::thread::sleep(IDLE);
    let spent = nanoseconds_run(&supervisor)? - before;
    let status = fs::read_to_string(supervisor.join("status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!(
        "The supervisor: {} at most, and {spent} ns of processor time in {IDLE:?}",
        peak.context("no status")?.trim()
    );

    for megabytes in [1, 10, 100] {
        let start = format!("yes 'GET /items 200' | head -c {megabytes}M > {megabytes}.log");
        time(&mut exec(&beside, &start))?;
        let grow = format!("echo line >> {megabytes}.log");
        let [(median, _)] = take_turns([paused(&beside, &grow)], 5, 1)?;
        println!("A line for a log of {megabytes} MB: {median:.0} ms");
    }
    time(&mut beside.verisim(&["--task", "bench", "end"]))?;
    Ok(())
}

fn exec(bench: &Bench, script: &str) -> std::process::Command {
    bench.verisim(&["--task", "bench", "exec", "-c", script])
}

fn paused<'a>(bench: &Bench, script: &str) -> Contender<'a> {
    let mut command = exec(bench, script);
    Box::new(move || {
        std::thread::sleep(PAUSE);
        time(&mut command)
    })
}

/// Its directory in /proc.
fn supervisor_in(workspace: &Path) -> Result<PathBuf> {
    let workspace = workspace.canonicalize()?;
    let is_it = |process: &PathBuf| {
        fs::read(process.join("cmdline")).is_ok_and(|line| line.ends_with(b"supervise\0"))
            && process
                .join("cwd")
                .read_link()
                .is_ok_and(|cwd| cwd == workspace)
    };
    let mut processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    processes.find(is_it).context("there is no supervisor")
}

fn nanoseconds_run(process: &Path) -> Result<u64> {
    let mut total = 0;
    for thread in fs::read_dir(process.join("task"))? {
        let text = fs::read_to_string(thread?.path().join("schedstat"))?;
        total += text.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(total)
}
