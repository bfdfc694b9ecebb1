//! A stage that belongs to its task, and that one process after another takes up.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, RenameFlags};
use serde::{Deserialize, Serialize};
use verisim_gate::Digest;
use verisim_sandbox::Sandbox;
use verisim_stage::Baseline;
use verisim_store::{Bytes, Doing};

use crate::error::Error;
use crate::scratch::Scratch;
use crate::stage::{Owner, Stage};

const FORMAT_VERSION: u32 = 1;
const DESCRIPTION: &str = "description.json";
const BASELINE: &str = "baseline";
/// Exists while a host is using the stage. If that host dies, what it left half done must never commit.
const IN_USE: &str = "in-use";
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// The task's stage, locked.
pub(super) struct Shared {
    pub(super) stage: Stage,
    /// Of the layout that its sandbox was built with.
    pub(super) fingerprint: Digest,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    /// A stage is never synced, so it is worthless after a reboot.
    boot: String,
    fingerprint: Digest,
    roots: Vec<Bytes>,
    in_memory: bool,
}

/// Where a task keeps its stage.
pub(super) fn directory_in(task_directory: &Path) -> PathBuf {
    task_directory.join("stage")
}

/// Locks the task's stage, if it has one that can be trusted. One that cannot is removed.
pub(super) fn take_up(
    task_directory: &Path,
    patience: Option<Duration>,
) -> Result<Option<Shared>, Error> {
    let directory = directory_in(task_directory);
    let Some(lock) = lock(&directory, patience)? else {
        return Ok(None);
    };
    let was_abandoned = File::create_new(directory.join(IN_USE)).is_err();
    let sandbox = Sandbox::attach(&directory)?;
    if !was_abandoned
        && let Some(description) = read_description(&directory)
        && (sandbox.is_some() || !description.in_memory)
        && let Ok(baseline) = Baseline::load(&directory.join(BASELINE))
    {
        let stage = Stage {
            sandbox,
            directory,
            roots: description.roots.iter().map(Bytes::to_path).collect(),
            baseline,
            in_memory: description.in_memory,
            owner: Owner::Task(lock),
            secrets: None,
        };
        return Ok(Some(Shared {
            stage,
            fingerprint: description.fingerprint,
        }));
    }
    drop(sandbox);
    Scratch::remove(&directory);
    Ok(None)
}

/// Makes a new stage the task's. Returns false if the task has one.
pub(super) fn hand_over(
    stage: &mut Stage,
    task_directory: &Path,
    fingerprint: Digest,
) -> Result<bool, Error> {
    describe(stage, fingerprint).doing("write to", &stage.directory)?;
    let directory = directory_in(task_directory);
    match rustix::fs::renameat_with(
        CWD,
        &stage.directory,
        CWD,
        &directory,
        RenameFlags::NOREPLACE,
    ) {
        Err(rustix::io::Errno::EXIST) => return Ok(false),
        renamed => renamed.doing("keep the stage as", &directory)?,
    }
    if let Some(sandbox) = &mut stage.sandbox {
        sandbox.moved_to(&directory);
    }
    stage.directory = directory;
    Ok(true)
}

pub(super) fn save_baseline(stage: &Stage) -> Result<(), Error> {
    Ok(stage.baseline.save(&stage.directory.join(BASELINE))?)
}

/// Lets the processes go on without a host, for as long as `idle`.
pub(super) fn let_go(mut stage: Stage, idle: Duration) -> Result<(), Error> {
    let marker = stage.directory.join(IN_USE);
    fs::remove_file(&marker).doing("remove", &marker)?;
    if let Some(sandbox) = stage.sandbox.take() {
        sandbox.thaw()?;
        sandbox.detach(idle)?;
    }
    Ok(())
}

/// Ends the sandbox and removes its files.
pub(super) fn remove(mut stage: Stage) {
    stage.sandbox = None;
    if stage.is_shared() {
        Scratch::remove(&stage.directory);
    }
}

fn describe(stage: &Stage, fingerprint: Digest) -> io::Result<()> {
    let description = Description {
        version: FORMAT_VERSION,
        boot: boot_id(),
        fingerprint,
        roots: stage
            .roots
            .iter()
            .map(|root| root.as_path().into())
            .collect(),
        in_memory: stage.in_memory,
    };
    fs::write(
        stage.directory.join(DESCRIPTION),
        serde_json::to_vec(&description)?,
    )?;
    File::create(stage.directory.join(IN_USE))?;
    Ok(())
}

fn read_description(directory: &Path) -> Option<Description> {
    let text = fs::read(directory.join(DESCRIPTION)).ok()?;
    let description: Description = serde_json::from_slice(&text).ok()?;
    let is_usable = description.version == FORMAT_VERSION && description.boot == boot_id();
    is_usable.then_some(description)
}

/// Commands that share a stage take turns, as they do in a shell.
fn lock(directory: &Path, patience: Option<Duration>) -> Result<Option<File>, Error> {
    let started = Instant::now();
    while let Ok(file) = File::open(directory) {
        // It may have been removed by whoever had it.
        if file.try_lock().is_ok() && file.metadata().is_ok_and(|info| info.nlink() > 0) {
            return Ok(Some(file));
        }
        if patience.is_some_and(|patience| started.elapsed() >= patience) {
            let problem = "another command of this task is using its background processes; \
                           wait for it, or use another task";
            return Err(Error::Background(problem.into()));
        }
        std::thread::sleep(LOCK_RETRY);
    }
    Ok(None)
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
