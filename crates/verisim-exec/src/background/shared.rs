//! A stage that belongs to its task, and that its commands take up.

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

/// The sandbox of version 1 can be stopped and its writes settled, but it takes no further command.
const FORMAT_VERSION: u32 = 2;
const DESCRIPTION: &str = "description.json";
const BASELINE: &str = "baseline";
/// Exists while the view is made to equal the real tree. If its host dies then, the processes stay frozen,
/// nothing of theirs is unsettled, and the next host begins the refresh anew.
const REFRESHING: &str = "in-use";
/// Exists from before anything commits from the stage until its next baseline. If a host dies then, the processes
/// stay frozen until the next.
const SETTLING: &str = "settling";
/// Written when there may be new listeners, or the overlays have forgotten what they had cached.
pub(super) const NEWS: &str = "news";
const LOCK_RETRY: Duration = Duration::from_millis(1);

/// The task's stage, locked.
pub(super) struct Shared {
    pub(super) stage: Stage,
    /// Of the layout that its sandbox was built with, unless an earlier release built it.
    pub(super) fingerprint: Option<Digest>,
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
    let sandbox = Sandbox::attach(&directory)?;
    match open(&directory, lock, sandbox) {
        Ok(shared) => Ok(Some(shared)),
        Err(sandbox) => {
            sandbox.into_iter().for_each(Sandbox::stop);
            Scratch::remove(&directory);
            Ok(None)
        }
    }
}

/// As [`take_up`] for a supervisor, which removes nothing and does not keep the sandbox from ending.
pub(super) fn watch(task_directory: &Path) -> Result<Option<Shared>, Error> {
    let directory = directory_in(task_directory);
    let Some(lock) = lock(&directory, None)? else {
        return Ok(None);
    };
    let Some(sandbox) = Sandbox::watch(&directory)? else {
        return Ok(None);
    };
    Ok(open(&directory, lock, Some(sandbox)).ok())
}

/// Gives the sandbox back if the stage cannot be trusted.
fn open(directory: &Path, lock: File, sandbox: Option<Sandbox>) -> Result<Shared, Option<Sandbox>> {
    if let Some(description) = read_description(directory)
        && (!directory.join(REFRESHING).exists()
            || (sandbox.is_some() && description.version == FORMAT_VERSION))
        && (sandbox.is_some() || !description.in_memory)
        && let Ok(baseline) = Baseline::load(&directory.join(BASELINE))
    {
        let roots = description.roots.iter().map(Bytes::to_path).collect();
        let owner = Owner::Task {
            lock,
            is_locked: true,
        };
        let stage = Stage {
            sandbox,
            in_memory: description.in_memory,
            ..Stage::without_sandbox(directory.into(), roots, baseline, owner)
        };
        return Ok(Shared {
            stage,
            fingerprint: Some(description.fingerprint)
                .filter(|_| description.version == FORMAT_VERSION),
        });
    }
    Err(sandbox)
}

/// Locks a stage again after [`Stage::unlock`], and reads what others have made of it. Returns whether it is
/// still there.
pub(super) fn take_up_again(stage: &mut Stage) -> Result<bool, Error> {
    let Owner::Task { lock, is_locked } = &mut stage.owner else {
        return Ok(true);
    };
    if *is_locked {
        return Ok(true);
    }
    lock.lock().doing("lock", &stage.directory)?;
    if !lock.metadata().is_ok_and(|info| info.nlink() > 0) {
        lock.unlock().doing("unlock", &stage.directory)?;
        return Ok(false);
    }
    *is_locked = true;
    stage.baseline = Baseline::load(&stage.directory.join(BASELINE))?;
    Ok(true)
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

/// Returns whether something may have been settled since the baseline already, or half settled.
pub(super) fn begin_settling(stage: &Stage) -> bool {
    File::create_new(stage.directory.join(SETTLING)).is_err()
}

pub(super) fn is_half_settled(stage: &Stage) -> bool {
    stage.directory.join(SETTLING).exists() || is_half_refreshed(stage)
}

pub(super) fn is_half_refreshed(stage: &Stage) -> bool {
    stage.directory.join(REFRESHING).exists()
}

pub(super) fn begin_refresh(stage: &Stage) -> Result<(), Error> {
    let marker = stage.directory.join(REFRESHING);
    File::create(&marker).doing("create", &marker)?;
    Ok(())
}

pub(super) fn end_refresh(stage: &Stage) -> Result<(), Error> {
    save_baseline(stage)?;
    let _ = fs::remove_file(stage.directory.join(SETTLING));
    let marker = stage.directory.join(REFRESHING);
    Ok(fs::remove_file(&marker).doing("remove", &marker)?)
}

pub(crate) fn tell_supervisor(stage: &Stage) -> Result<(), Error> {
    let news = stage.directory.join(NEWS);
    File::create(&news).doing("create", &news)?;
    Ok(())
}

/// Lets the processes go on without this host, and without any for as long as `idle`.
pub(super) fn let_go(stage: &mut Stage, idle: Duration) -> Result<(), Error> {
    if let Some(sandbox) = stage.sandbox.take() {
        sandbox.thaw()?;
        sandbox.detach(idle)?;
    }
    tell_supervisor(stage)
}

/// Ends the sandbox and removes its files.
pub(super) fn remove(mut stage: Stage) {
    stage.sandbox.take().into_iter().for_each(Sandbox::stop);
    Scratch::remove(&stage.directory);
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
    )
}

fn read_description(directory: &Path) -> Option<Description> {
    let text = fs::read(directory.join(DESCRIPTION)).ok()?;
    let description: Description = serde_json::from_slice(&text).ok()?;
    let is_usable = description.version <= FORMAT_VERSION && description.boot == boot_id();
    is_usable.then_some(description)
}

fn lock(directory: &Path, patience: Option<Duration>) -> Result<Option<File>, Error> {
    let started = Instant::now();
    while let Ok(file) = File::open(directory) {
        // It may have been removed by whoever had it.
        if file.try_lock().is_ok() && file.metadata().is_ok_and(|info| info.nlink() > 0) {
            return Ok(Some(file));
        }
        if patience.is_some_and(|patience| started.elapsed() >= patience) {
            let problem = "a plan of this task is using its background processes; \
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
