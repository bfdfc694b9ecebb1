//! Grows one log and measures it on the way, beside bare Ed25519 and bubblewrap.
//!
//! `cargo bench --bench evidence [-- EVENTS]`. A million events need 4 GB in the temporary directory.
//! The log's age is part of what is measured, so this is one pass and not a criterion loop.

#![allow(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "the figures are the output"
)]

use std::fs::{self, File};
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use ring::digest::{SHA256, digest};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;
use verisim_evidence::{Draft, Log, Verifier, redact};

const SCOPE: &str = "/home/user/project";
const COMMAND: &str =
    "cd crates/core && cargo test --quiet parser 2>&1 | tail -n 40 > ../../report.txt";
const BUBBLEWRAP: [&str; 9] = [
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--unshare-all",
    "true",
];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["idle"] => Ok(()),
        ["append", dir, number] => append_once(dir.as_ref(), number.parse()?),
        ["verify", what, dir] => verify(what, dir.as_ref()),
        ["--bench"] => run(1_000_000),
        [events, "--bench"] => run(events.parse()?),
        // `cargo test --benches` only checks that it runs.
        _ => run(100),
    }
}

fn run(events: u64) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let dir = temporary.path();
    let window = (events / 100).max(1);
    for size in [0, events / 10, events / 2, events] {
        grow(dir, size.saturating_sub(window))?;
        println!("near {size} events");
        let appended = Timing::of(|| grow(dir, Log::open(dir)?.size()? + window))?;
        let signed = bare_signing(Log::open(dir)?.event(0)?.statement(), window)?;
        appended.print("append, one process", window, &signed);
        fresh_processes(dir, (events / 1000).max(2))?;
    }
    queries(dir)?;
    verification(dir)?;
    large_event(events.min(100_000))?;
    let redacted = Timing::of(|| {
        (0..events).for_each(|_| drop(black_box(redact(black_box(COMMAND)))));
        Ok(())
    })?;
    println!(
        "redact, {} bytes: {:.2?}",
        COMMAND.len(),
        redacted.cpu.div_f64(events as f64)
    );
    Ok(())
}

/// An event like that of a short command: a random change id, a scope, one of 5,000 paths.
fn record(number: u64) -> Draft {
    let hash = hex::encode(digest(&SHA256, &number.to_be_bytes()));
    let path = format!("src/module{}/file{}.rs", number % 50, number % 5000);
    let effect = json!({"kind": "modify", "path": path, "before": hash, "after": hash});
    let predicate =
        json!({"command": COMMAND, "verdict": "safe", "policy": hash, "effects": [effect]});
    Draft::new("exec", &predicate)
        .change(&hash[..16])
        .scope(SCOPE)
        .paths([path])
}

fn grow(dir: &Path, size: u64) -> Result<()> {
    let log = Log::open(dir)?;
    (log.size()?..size).try_for_each(|number| Ok(log.append(&record(number)).map(drop)?))
}

fn append_once(dir: &Path, number: u64) -> Result<()> {
    let record = record(number);
    Timing::of(|| Ok(Log::open(dir)?.append(&record).map(drop)?))?.send();
    Ok(())
}

/// Interleaves the three programs, so that the machine's load falls on all alike.
fn fresh_processes(dir: &Path, runs: u64) -> Result<()> {
    let first = Log::open(dir)?.size()?;
    let [mut wall, mut cpu, mut appending, mut idle, mut peer] = [const { Vec::new() }; 5];
    for number in first..first + runs {
        let output = spawn(
            this_program(&["append"])?.arg(dir).arg(number.to_string()),
            &mut appending,
        )?;
        let timing = Timing::receive(&output)?;
        wall.push(timing.wall);
        cpu.push(timing.cpu);
        spawn(&mut this_program(&["idle"])?, &mut idle)?;
        spawn(Command::new("bwrap").args(BUBBLEWRAP), &mut peer).ok();
    }
    print_spread("open + append + close, wall", wall);
    print_spread("open + append + close, CPU", cpu);
    print_spread("whole process, appending", appending);
    print_spread("whole process, idle", idle);
    print_spread("whole process, bwrap true", peer);
    Ok(())
}

fn queries(dir: &Path) -> Result<()> {
    let log = Log::open(dir)?;
    let change = log.event(7)?.change().context("no change")?.to_owned();
    let timed = |name: &str, query: &dyn Fn() -> Result<usize>| {
        let timing = Timing::of(|| {
            query().and_then(|found| (found > 0).then_some(()).context("none found"))
        })?;
        println!("  {name}: {:.1?} wall, {:.1?} CPU", timing.wall, timing.cpu);
        anyhow::Ok(())
    };
    timed("events of a change", &|| {
        Ok(log.events_of_change(&change)?.len())
    })?;
    timed("newest 20 of the scope", &|| {
        Ok(log.history(SCOPE).take(20).count())
    })?;
    timed("newest 20 of a file", &|| {
        Ok(log
            .history_of_path(SCOPE, "src/module7/file7.rs")
            .take(20)
            .count())
    })?;
    timed("newest 20 below what all name", &|| {
        Ok(log.history_of_path(SCOPE, "src").take(20).count())
    })
}

/// Runs in a process of its own, so that the peak of memory is that of verification.
fn verify(what: &str, dir: &Path) -> Result<()> {
    let log = Log::open(dir)?;
    let timing = Timing::of(|| {
        let report = match what {
            "log" => Verifier::new().verify_log(&log)?,
            _ => Verifier::new().verify_bundle(
                BufReader::new(File::open(dir.join(what))?),
                &log.public_key()?,
            )?,
        };
        ensure!(report.events == log.size()?);
        Ok(())
    })?;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .context("no peak")?;
    eprintln!(
        "  verified the {what} in {:.1?}, peak memory {}",
        timing.wall,
        peak.trim()
    );
    timing.send();
    Ok(())
}

/// Half of the bare checks come before and half after, so that a change of load counts for both sides.
fn verification(dir: &Path) -> Result<()> {
    let log = Log::open(dir)?;
    let (events, first) = (log.size()?, log.event(0)?);
    let bytes = fs::metadata(dir.join("log.db"))?.len() / events;
    println!(
        "{events} events of {} bytes, {bytes} each on disk",
        first.statement().len()
    );
    log.export(File::create(dir.join("bundle"))?)?;
    for what in ["log", "bundle"] {
        let before = bare_verification(first.statement(), events / 2)?;
        let verified = verify_in_child(what, dir)?;
        let after = bare_verification(first.statement(), events / 2)?;
        let bare = Timing {
            wall: before.wall + after.wall,
            cpu: before.cpu + after.cpu,
        };
        verified.print("each event", events, &bare);
    }
    Ok(())
}

fn verify_in_child(what: &str, dir: &Path) -> Result<Timing> {
    Timing::receive(&spawn(
        this_program(&["verify", what])?
            .arg(dir)
            .stderr(Stdio::inherit()),
        &mut Vec::new(),
    )?)
}

fn large_event(effects: u64) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let log = Log::open(dir.path())?;
    let paths: Vec<_> = (0..effects)
        .map(|n| format!("node_modules/package{}/lib/file{n}.js", n / 40))
        .collect();
    let predicate: Vec<_> = paths
        .iter()
        .map(|path| (path, "0123456789abcdef".repeat(16)))
        .collect();
    for (name, named) in [("no paths", &paths[..0]), ("every path", &paths[..])] {
        let append = || {
            Ok(log
                .append(&Draft::new("exec", &predicate).scope(SCOPE).paths(named))
                .map(drop)?)
        };
        let timing = Timing::of(append)?;
        let event = log.event(log.size()? - 1)?;
        let name = format!(
            "{effects} effects, {name}, {} MB",
            event.statement().len() / 1_000_000
        );
        timing.print(&name, 1, &bare_signing(event.statement(), 1)?);
    }
    log.export(File::create(dir.path().join("bundle"))?)?;
    ["log", "bundle"]
        .iter()
        .try_for_each(|what| verify_in_child(what, dir.path()).map(drop))
}

fn bare_key() -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&[7; 32]).map_err(|cause| anyhow!("{cause}"))
}

fn bare_signing(message: &[u8], count: u64) -> Result<Timing> {
    let key = bare_key()?;
    Timing::of(|| {
        (0..count).for_each(|_| _ = black_box(key.sign(black_box(message))));
        Ok(())
    })
}

/// Cycles through many signatures, since a branch predictor could learn a single one.
fn bare_verification(message: &[u8], count: u64) -> Result<Timing> {
    let key = bare_key()?;
    let messages = (0..count.min(2000)).map(|number| [message, &number.to_be_bytes()].concat());
    let signed: Vec<_> = messages
        .map(|message| (key.sign(&message), message))
        .collect();
    let public_key = UnparsedPublicKey::new(&ED25519, key.public_key().as_ref());
    let threads = thread::available_parallelism()?.get();
    let share = || {
        let mut checks = signed.iter().cycle().take(count as usize / threads);
        checks.all(|(signature, message)| public_key.verify(message, signature.as_ref()).is_ok())
    };
    Timing::of(|| {
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(share)).collect();
            ensure!(
                workers
                    .into_iter()
                    .all(|worker| worker.join().unwrap_or(false))
            );
            Ok(())
        })
    })
}

struct Timing {
    wall: Duration,
    cpu: Duration,
}

impl Timing {
    fn of(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
        let (wall_before, cpu_before) = (Instant::now(), cpu()?);
        work()?;
        Ok(Self {
            wall: wall_before.elapsed(),
            cpu: cpu()? - cpu_before,
        })
    }

    fn send(&self) {
        println!("{} {}", self.wall.as_nanos(), self.cpu.as_nanos());
    }

    fn receive(output: &str) -> Result<Self> {
        let (wall, cpu) = output.trim().split_once(' ').context("no timing")?;
        Ok(Self {
            wall: Duration::from_nanos(wall.parse()?),
            cpu: Duration::from_nanos(cpu.parse()?),
        })
    }

    fn print(&self, name: &str, count: u64, bare: &Self) {
        let (wall, cpu) = (
            self.wall.div_f64(count as f64),
            self.cpu.div_f64(count as f64),
        );
        let (wall_ratio, cpu_ratio) = (
            self.wall.div_duration_f64(bare.wall),
            self.cpu.div_duration_f64(bare.cpu),
        );
        println!(
            "  {name}: {wall:.1?} wall, {cpu:.1?} CPU; {wall_ratio:.2}x and {cpu_ratio:.2}x bare Ed25519"
        );
    }
}

fn this_program(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(arguments);
    Ok(command)
}

fn spawn(command: &mut Command, times: &mut Vec<Duration>) -> Result<String> {
    let start = Instant::now();
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    times.push(start.elapsed());
    Ok(String::from_utf8(output.stdout)?)
}

fn print_spread(name: &str, mut times: Vec<Duration>) {
    if times.is_empty() {
        return println!("  {name}: does not run here");
    }
    times.sort();
    let mean = times.iter().sum::<Duration>().div_f64(times.len() as f64);
    let (median, tail) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("  {name}: median {median:.2?}, mean {mean:.2?}, 99th percentile {tail:.2?}");
}
