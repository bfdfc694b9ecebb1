//! A stage that outlasts the process that made it, so that hours of work survive a kill.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use verisim_stage::{Baseline, Epoch};
use verisim_store::{Bytes, Doing, entries};

use crate::error::Error;
use crate::runner::Runner;
use crate::scratch::Scratch;
use crate::stage::{Owner, Stage};

/// In the stage's directory.
const FILE: &str = "lasting.json";
const FORMAT_VERSION: u64 = 1;
/// If its workspace is not used for so long, it is swept away like any other.
const WAIT_MAX: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Description {
    version: u64,
    workspace: Bytes,
    roots: Vec<Bytes>,
    epoch: Epoch,
    note: serde_json::Value,
}

/// Such a stage, whose process has died. It stays on the disk until it is [removed](Abandoned::remove).
#[derive(Debug)]
pub struct Abandoned {
    /// No process runs on it.
    pub stage: Stage,
    /// What its maker gave to [`Stage::make_lasting`].
    pub note: serde_json::Value,
}

impl Stage {
    /// Leaves what is written here to be [found](Abandoned::all) should this process die, unless it lies in memory.
    /// Nothing may have run yet.
    pub fn make_lasting(&self, runner: &Runner, note: serde_json::Value) -> Result<(), Error> {
        if self.in_memory {
            return Ok(());
        }
        let description = Description {
            version: FORMAT_VERSION,
            workspace: runner.root().into(),
            roots: self
                .roots
                .iter()
                .map(|root| root.as_path().into())
                .collect(),
            epoch: self.baseline.epoch(),
            note,
        };
        let path = self.directory.join(FILE);
        Ok(fs::write(&path, serde_json::json!(description).to_string()).doing("write", &path)?)
    }
}

impl Abandoned {
    /// Those of the runner's workspace.
    pub fn all(runner: &Runner) -> Vec<Self> {
        let directories = entries(&runner.store.stages());
        directories
            .filter_map(|directory| Self::at(directory, runner.root()))
            .collect()
    }

    /// Call it once its work is stored.
    pub fn remove(self) {
        Scratch::remove(&self.stage.directory);
    }

    fn at(directory: PathBuf, workspace: &Path) -> Option<Self> {
        let text = fs::read(directory.join(FILE)).ok()?;
        let description: Description = serde_json::from_slice(&text).ok()?;
        if description.version != FORMAT_VERSION || description.workspace.to_path() != workspace {
            return None;
        }
        let lock = File::open(&directory).ok()?;
        lock.try_lock().ok()?;
        // Another process may have been quicker.
        fs::metadata(directory.join(FILE)).ok()?;
        let roots = description.roots.iter().map(Bytes::to_path).collect();
        let baseline = Baseline::empty(description.epoch);
        let owner = Owner::Task {
            lock,
            is_locked: true,
        };
        let stage = Stage::without_sandbox(directory, roots, baseline, owner);
        Some(Self {
            stage,
            note: description.note,
        })
    }
}

/// Whether the stage in `directory` waits to be found.
pub(crate) fn is_waiting(directory: &Path) -> bool {
    let written = fs::metadata(directory.join(FILE)).and_then(|info| info.modified());
    written.is_ok_and(|written| !written.elapsed().is_ok_and(|age| age > WAIT_MAX))
}
