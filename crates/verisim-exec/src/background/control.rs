//! Lists, reads and stops background processes, by the command that started them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use verisim_sandbox::{LATER_OUTPUT_BYTES_MAX, Sandbox};
use verisim_store::{Doing, TaskId};

use super::processes::Background;
use super::shared;
use crate::error::Error;
use crate::stage::Stage;

/// How long processes get to end, after each of the two signals.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const STOP_RETRY: Duration = Duration::from_millis(5);

/// A background process.
#[derive(Clone, Debug)]
pub struct Running {
    /// As the task's commands see it.
    pub pid: u32,
    /// Its command line.
    pub arguments: Vec<OsString>,
    /// The id of the change whose command started it.
    pub started_by: Option<String>,
    mark: Option<u64>,
}

/// Remembers that the processes with `mark` are those of the change `id`. If that fails, they are listed without one.
pub(crate) fn note_starter(stage: &Stage, mark: u64, id: &str) {
    let _ = fs::write(starter_file(&stage.directory, mark), id);
}

impl Background {
    /// The processes of the task in `task_directory`. It disturbs none of them.
    pub fn list(task_directory: &Path) -> Vec<Running> {
        let directory = shared::directory_in(task_directory);
        let Ok(Some(sandbox)) = Sandbox::watch(&directory) else {
            return Vec::new();
        };
        let processes = sandbox.processes().unwrap_or_default().into_iter();
        let running = processes.map(|process| Running {
            pid: process.pid,
            started_by: process
                .mark
                .and_then(|mark| fs::read_to_string(starter_file(&directory, mark)).ok()),
            mark: process.mark,
            arguments: process.arguments,
        });
        running.collect()
    }

    /// What the processes of the change `id` have printed since its command ended, from `offset` on, and the next offset.
    pub fn output(&self, task: &TaskId, id: &str, offset: u64) -> Result<(Vec<u8>, u64), Error> {
        let path = self.runner.store.later_output(task, id);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((Vec::new(), 0)),
            opened => opened.doing("open", &path)?,
        };
        let end = file.metadata().doing("read", &path)?.len();
        let start = offset.clamp(end.saturating_sub(LATER_OUTPUT_BYTES_MAX), end);
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start).doing("read", &path)?;
        Ok((bytes, end))
    }

    /// Ends the processes of the change `id`, and settles what they wrote. Returns how many there were.
    pub fn stop_those_of(&self, id: &str) -> Result<usize, Error> {
        let directory = self.runner.task_directory();
        let mut running = Self::list(&directory);
        running.retain(|process| process.started_by.as_deref() == Some(id));
        let mut marks: Vec<u64> = running.iter().filter_map(|process| process.mark).collect();
        marks.dedup();
        if let Some(sandbox) = Sandbox::watch(&shared::directory_in(&directory))? {
            for signal in [Signal::TERM, Signal::KILL] {
                // The sandbox ends with its last process.
                let is_alive =
                    |mark: &u64, signal| sandbox.signal_marked(*mark, signal).unwrap_or(false);
                marks.retain(|mark| is_alive(mark, signal.as_raw()));
                let began = Instant::now();
                while marks.iter().any(|mark| is_alive(mark, 0)) && began.elapsed() < STOP_PATIENCE
                {
                    std::thread::sleep(STOP_RETRY);
                }
            }
        }
        self.refresh()?;
        self.collect_ended()?;
        Ok(running.len())
    }
}

fn starter_file(stage: &Path, mark: u64) -> PathBuf {
    stage.join(format!("starter-{mark}"))
}
