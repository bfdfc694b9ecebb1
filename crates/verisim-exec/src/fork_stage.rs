//! A stage on which any number of commands build on each other, apart from the tree and from all other stages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType};
use verisim_gate::{Digest, normalised};
use verisim_stage::GitStart;
use verisim_store::Task;

use crate::error::Error;
use crate::hidden::Hidden;
use crate::job::Job;
use crate::layout::{Enforced, Layout};
use crate::runner::Runner;
use crate::shell::ShellState;
use crate::stage::{Sealed, Stage};

/// Its processes run only while one of its commands does.
#[derive(Debug)]
pub struct ForkStage {
    /// Where the jobs run.
    pub stage: Stage,
    /// The task that it was forked from, with the fork's own directory and variables.
    pub task: Task,
    layout: Layout,
    fingerprint: Digest,
    git_start: Option<Arc<GitStart>>,
}

impl ForkStage {
    /// A stage with nothing on it.
    pub fn open(runner: &Runner, task: Task) -> Result<Self, Error> {
        let mut layout = Layout::new(runner)?;
        Ok(Self {
            stage: Stage::start(runner, &mut layout)?,
            git_start: GitStart::of(runner.root()).map(Arc::new),
            fingerprint: layout.fingerprint(&runner.policy),
            task,
            layout,
        })
    }

    /// What its sandbox enforces.
    pub fn enforced(&self) -> Enforced {
        self.layout.enforced()
    }

    /// What its sandbox hides.
    pub fn hidden(&self) -> &Hidden {
        &self.layout.hidden
    }

    /// Gets it ready for `job`, and tells that where to start.
    pub fn begin(&mut self, runner: &Runner, job: &mut Job) -> Result<(), Error> {
        if Layout::new(runner)?.fingerprint(&runner.policy) != self.fingerprint {
            let problem =
                "there are new hidden files, which this fork would show; commit it, or fork anew";
            return Err(Error::Background(problem.into()));
        }
        let carried = self
            .task
            .directory
            .as_ref()
            .filter(|_| job.work.is_command() && job.options.carries);
        let directory = match &job.options.directory {
            Some(chosen) => Some(normalised(&runner.root().join(chosen))),
            None => carried.map(|directory| directory.to_path()),
        };
        match directory {
            Some(directory) if self.has_directory(&directory) => {
                (job.options.directory, job.options.is_directory_staged) = (Some(directory), true);
            }
            Some(directory) if job.options.directory.is_some() => {
                return Err(Error::Input(format!(
                    "{directory:?} is not a directory in this fork; name one that exists"
                )));
            }
            Some(_) => job.options.directory = Some(PathBuf::new()),
            None => {}
        }
        job.options.records_shell = job.options.carries;
        self.stage.join_task(runner)?;
        self.stage.thaw()
    }

    /// Kills what the last job has started.
    pub fn abort_command(&self) -> Result<(), Error> {
        Ok(self.stage.live_sandbox()?.abort_command().map(drop)?)
    }

    /// Pauses what the job has left running, and carries the `shell` that it ended with to the next.
    pub fn end(&mut self, shell: Option<ShellState>) -> Result<(), Error> {
        self.stage.presence = None;
        if let Some(shell) = shell {
            shell.carry_into(&mut self.task);
        }
        self.stage.freeze().map(drop)
    }

    /// Ends its processes, and fixes its change for good. `None` if that is [too large](crate::too_large).
    pub fn seal(&mut self, runner: &Runner) -> Result<Option<Sealed>, Error> {
        self.stage.kill()?;
        let mut sealed = self.stage.seal(runner)?;
        if let Some(sealed) = &mut sealed {
            sealed.change.set_git_start(self.git_start.take());
        }
        Ok(sealed)
    }

    /// A copy of its change so far.
    pub fn snapshot(&self, runner: &Runner) -> Result<Option<Sealed>, Error> {
        let mut sealed = self.stage.snapshot(runner, &|_| true)?;
        if let Some(sealed) = &mut sealed {
            self.hidden().unmask(&mut sealed.change)?;
        }
        self.stage.epoch()?;
        Ok(sealed)
    }

    fn has_directory(&self, path: &Path) -> bool {
        let Some(root) = self.stage.root_of(path) else {
            return path.is_dir();
        };
        let (Ok(layer), Ok(relative)) = (self.stage.layer_at(root), path.strip_prefix(root)) else {
            return false;
        };
        let found = rustix::fs::statat(layer.view(), relative, AtFlags::EMPTY_PATH);
        found.is_ok_and(|info| FileType::from_raw_mode(info.st_mode).is_dir())
    }
}
