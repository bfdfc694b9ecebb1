//! Whether time and memory stay flat, and nothing is left behind, over many commands and many tasks.

#![allow(clippy::print_stdout)]

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use verisim_benches::{Bench, binary, time_in};
use verisim_runtime::Workspace;

const COMMANDS: usize = 10_000;
const PARTS: usize = 5;
const TASKS: usize = 64;

fn main() -> Result<()> {
    let bench = Bench::new(&binary()?, 100)?;
    println!("before: {}", holdings(&bench)?);
    let workspace = bench.open("long")?;
    for part in 0..PARTS {
        let mean = work(&workspace, "long", COMMANDS / PARTS)?;
        println!(
            "part {part} of one task: {mean:.2?} a command; {}",
            holdings(&bench)?
        );
    }
    workspace.end()?;
    drop(workspace);

    for (tasks, commands) in [(1, COMMANDS / PARTS), (TASKS, COMMANDS)] {
        let started = Instant::now();
        let one = |number: usize| {
            let name = format!("task-{number}-of-{tasks}");
            let workspace = bench.open(&name)?;
            work(&workspace, &name, commands.div_ceil(tasks))
                .and_then(|_| Ok(workspace.end().map(drop)?))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..tasks)
                .map(|number| scope.spawn(move || one(number)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a task panicked"))?)
        })?;
        let each = started.elapsed() / commands as u32;
        println!(
            "{tasks} at once: {each:.2?} a command; {}",
            holdings(&bench)?
        );
    }
    Ok(())
}

/// Of five commands, three read, one is staged for nothing, and one commits. Returns the mean time.
fn work(workspace: &Workspace, file: &str, commands: usize) -> Result<Duration> {
    let scripts = [
        "ls 0",
        "cat 0/1",
        "git status",
        "eval true",
        &format!("date +%N > {file}"),
    ];
    let times = scripts
        .iter()
        .cycle()
        .take(commands)
        .map(|script| time_in(workspace, script));
    Ok(times.sum::<Result<Duration>>()? / commands as u32)
}

fn holdings(bench: &Bench) -> Result<String> {
    // The last sandboxes are still being torn down.
    std::thread::sleep(Duration::from_millis(500));
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
            .context(name)
    };
    let is_child = |stat: &String| {
        stat.rsplit(')')
            .next()
            .and_then(|rest| rest.split(' ').nth(2))
            == field("Pid:").ok()
    };
    let processes = fs::read_dir("/proc")?
        .filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("stat")).ok());
    let stages = bench
        .open("any")?
        .evidence_directory()
        .with_file_name("stages");
    Ok(format!(
        "{} of heap, {} threads, {} descriptors, {} mounts, {} children, {} stages",
        field("RssAnon:")?,
        field("Threads:")?,
        fs::read_dir("/proc/self/fd")?.count(),
        fs::read_to_string("/proc/self/mountinfo")?.lines().count(),
        processes.filter(is_child).count(),
        fs::read_dir(stages)?.count(),
    ))
}
