//! Real processes that race, die and run out of disk. Each test runs itself again as its own child.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, process, thread};

use anyhow::{Context, Result, ensure};
use tempfile::tempdir;
use verisim_evidence::{Draft, Log, Verifier};

use crate::common::{closed_log_of, log_of, record, verify_dir};

const CHILD_DIR: &str = "VERISIM_TEST_CHILD_DIR";

fn child_dir() -> Option<PathBuf> {
    env::var_os(CHILD_DIR).map(Into::into)
}

/// Runs the current test in a child, through a `wrapper` that ends by executing its arguments.
fn spawn_self(wrapper: &[&str], dir: &Path) -> Result<Child> {
    let test = thread::current()
        .name()
        .context("the test has no name")?
        .to_owned();
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe()?).args([
        "--exact",
        &test,
        "--nocapture",
        "--include-ignored",
    ]);
    Ok(command
        .env(CHILD_DIR, dir)
        .env("HOME", dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?)
}

/// Appends as a short command does, then tells the parent.
fn append_and_acknowledge(dir: &Path, number: u64, padding: usize) -> Result<()> {
    let change = format!("{}-{number}", process::id());
    let index =
        Log::open(dir)?.append(&Draft::new("exec", &"x".repeat(padding)).change(&change))?;
    Ok(writeln!(io::stdout(), "\nacknowledged {index} {change} .")?)
}

/// Checks that the log holds whatever a child acknowledged, and counts that.
fn count_kept(dir: &Path, output: &str) -> Result<u64> {
    let log = Log::open(dir)?;
    let mut count = 0;
    for line in output.lines() {
        if let ["acknowledged", index, change, "."] = line.split(' ').collect::<Vec<_>>()[..] {
            assert_eq!(log.event(index.parse()?)?.change(), Some(change));
            count += 1;
        }
    }
    Ok(count)
}

fn output_of(child: Child) -> Result<String> {
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "the child failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// Appends until the disk refuses, which must not be mistaken for damage.
fn fill_disk(dir: &Path) -> Result<()> {
    let error = (0..10_000).find_map(|number| append_and_acknowledge(dir, number, 9000).err());
    let error: verisim_evidence::Error = error.context("the disk never filled")?.downcast()?;
    ensure!(
        !error.is_bad_evidence() && error.to_string().contains("disk has room"),
        error
    );
    Ok(())
}

#[test]
fn sixteen_processes_create_append_and_rotate_into_one_valid_log() -> Result<()> {
    if let Some(dir) = child_dir() {
        io::stdin().read_to_end(&mut Vec::new())?;
        (0..10).try_for_each(|number| append_and_acknowledge(&dir, number, 100))?;
        Log::open(&dir)?.rotate_key()?;
        verify_dir(&dir)?;
        return (10..20).try_for_each(|number| append_and_acknowledge(&dir, number, 100));
    }
    let parent = tempdir()?;
    let dir = parent.path().join("new/log");
    let mut children = (0..16)
        .map(|_| spawn_self(&[], &dir))
        .collect::<Result<Vec<_>>>()?;
    children
        .iter_mut()
        .for_each(|child| drop(child.stdin.take()));

    let output = children
        .into_iter()
        .map(output_of)
        .collect::<Result<String>>()?;

    assert_eq!(count_kept(&dir, &output)?, 16 * 20);
    let report = verify_dir(&dir)?;
    assert_eq!((report.events, report.keys.len()), (16 * 21, 17));
    Ok(())
}

#[test]
fn a_killed_process_loses_no_acknowledged_event() -> Result<()> {
    if let Some(dir) = child_dir() {
        return (0..10_000).try_for_each(|number| {
            append_and_acknowledge(&dir, number, 70_000 * (number % 2) as usize)
        });
    }
    let dir = tempdir()?;
    for round in 0..30 {
        let mut child = spawn_self(&[], dir.path())?;
        let mut stdout = BufReader::new(child.stdout.take().context("no output")?);
        let mut output = String::new();
        while !output.contains("acknowledged") {
            ensure!(stdout.read_line(&mut output)? > 0, "the child failed");
        }
        thread::sleep(Duration::from_micros(round * 337));
        child.kill()?;
        child.wait()?;
        stdout.read_to_string(&mut output)?;

        assert!(count_kept(dir.path(), &output)? > 0);
    }
    assert!(verify_dir(dir.path())?.events >= 30);
    Ok(())
}

#[test]
fn a_file_that_cannot_grow_loses_no_acknowledged_event() -> Result<()> {
    if let Some(dir) = child_dir() {
        return fill_disk(&dir);
    }
    // In blocks of 512 bytes. The first limit stops the WAL, the second the folding of it.
    for blocks in [300, 2500] {
        let dir = closed_log_of(0)?;
        let limit = format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$@""#);

        let output = output_of(spawn_self(&["sh", "-c", &limit, "sh"], dir.path())?)?;

        let kept = count_kept(dir.path(), &output)?;
        assert!(kept > 0);
        assert_eq!(Log::open(dir.path())?.append(&record(0))?, kept);
        assert_eq!(verify_dir(dir.path())?.events, kept + 1);
    }
    Ok(())
}

#[test]
#[ignore = "needs user namespaces, unshare and mount; .ci/run runs it"]
fn a_full_disk_loses_no_acknowledged_event() -> Result<()> {
    let (small, roomy) = (
        |dir: &Path| dir.join("small"),
        |dir: &Path| dir.join("roomy"),
    );
    if let Some(dir) = child_dir() {
        fill_disk(&small(&dir))?;
        for name in crate::common::files(&small(&dir))?.keys() {
            fs::copy(small(&dir).join(name), roomy(&dir).join(name))?;
        }
        return Ok(());
    }
    // From too little to create the log, to enough to fold the WAL a few times.
    for kibibytes in [4, 12, 20, 24, 40, 300, 1100, 2500] {
        let dir = tempdir()?;
        [small(dir.path()), roomy(dir.path())]
            .iter()
            .try_for_each(fs::create_dir)?;
        let mount = format!(
            r#"mount -t tmpfs -o size={kibibytes}k none "${CHILD_DIR}/small" && exec "$@""#
        );

        let output = output_of(spawn_self(
            &["unshare", "-Urm", "sh", "-c", &mount, "sh"],
            dir.path(),
        )?)?;

        let kept = count_kept(&roomy(dir.path()), &output)?;
        assert_eq!(kept > 0, kibibytes >= 300);
        assert_eq!(Log::open(&roomy(dir.path()))?.append(&record(0))?, kept);
        assert_eq!(verify_dir(&roomy(dir.path()))?.events, kept + 1);
    }
    Ok(())
}

#[test]
fn verification_sees_one_snapshot_while_another_thread_appends() -> Result<()> {
    let (dir, log) = log_of(300)?;
    let mut writer = Some(Log::open(dir.path())?);
    let append_once = |_| {
        if let Some(writer) = writer.take() {
            thread::spawn(move || writer.append(&record(300)).and_then(|_| writer.sync()))
                .join()
                .ok();
        }
    };

    let report = Verifier::new().on_progress(append_once).verify_log(&log)?;

    assert_eq!((report.events, log.size()?), (300, 301));
    Ok(())
}
