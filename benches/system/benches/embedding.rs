//! What a framework feels: how soon output begins, and how soon candidates can work.

#![allow(clippy::print_stdout)]

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use verisim_benches::{Bench, Contender, binary, compare, take_turns};
use verisim_runtime::{Action, Workspace};

/// An agent thinks between its commands.
const PAUSE: Duration = Duration::from_millis(30);
const CANDIDATES: usize = 8;

fn main() -> Result<()> {
    let binary = binary()?;
    let bench = Bench::new(&binary, 100)?;
    let workspace = bench.open("first-byte")?;
    let contenders: [Contender<'_>; 3] = [
        Box::new(|| direct_first_byte(&bench)),
        Box::new(|| first_byte(&workspace, "echo a")),
        Box::new(|| first_byte(&workspace, "eval echo a")),
    ];
    let names = [
        "first byte of bash, directly",
        "of a command that only reads",
        "of one that might write",
    ];
    print!("{}", compare(names, take_turns(contenders, 200, 1)?));

    let large = Bench::new(&binary, 100_000)?;
    let (small, large) = (bench.open("forks")?, large.open("forks")?);
    let contenders: [Contender<'_>; 2] = [
        Box::new(|| candidates(&small)),
        Box::new(|| candidates(&large)),
    ];
    let names = ["8 candidates at work, on 100 files", "on 100,000 files"];
    print!("{}", compare(names, take_turns(contenders, 30, 1)?));
    Ok(())
}

fn direct_first_byte(bench: &Bench) -> Result<Duration> {
    let mut command = bench.program("/bin/bash", &["-c", "echo a"]);
    std::thread::sleep(PAUSE);
    let started = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    child
        .stdout
        .as_mut()
        .context("no pipe")?
        .read_exact(&mut [0])?;
    let elapsed = started.elapsed();
    child.wait()?;
    Ok(elapsed)
}

fn first_byte(workspace: &Workspace, script: &str) -> Result<Duration> {
    std::thread::sleep(PAUSE);
    let started = Instant::now();
    let call = workspace.start(Action::shell(script))?;
    call.read().context("no output")?;
    let elapsed = started.elapsed();
    ensure!(call.wait()?.committed());
    Ok(elapsed)
}

/// Until the last of them has printed its first byte.
fn candidates(workspace: &Workspace) -> Result<Duration> {
    std::thread::sleep(PAUSE * 10);
    let started = Instant::now();
    let begin = || {
        let call = workspace.fork()?.start(Action::shell("echo a | tee new"))?;
        call.read().context("no output")?;
        let elapsed = started.elapsed();
        call.wait()?;
        anyhow::Ok(elapsed)
    };
    std::thread::scope(|scope| {
        let mut last = Duration::ZERO;
        for thread in [(); CANDIDATES].map(|()| scope.spawn(begin)) {
            last = last.max(
                thread
                    .join()
                    .map_err(|_| anyhow!("a candidate panicked"))??,
            );
        }
        Ok(last)
    })
}
