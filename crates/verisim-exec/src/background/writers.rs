//! Tells what background processes wrote during a command from what the command did.
//!
//! Both write to one stage, so the only clue is which files the older processes hold open for writing.
//! What is appended to those is settled apart, so that a log never ties one change to the next. If the
//! command is stopped, all new content of those files is, so that a database is not wound back under its
//! server.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use verisim_gate::{Finding, Rule};
use verisim_sandbox::FileInUse;
use verisim_store::Task;

use super::processes::{Background, Settlement, stopped};
use crate::error::Error;
use crate::stage::Stage;

/// The processes that were running before a command, and the files that they write.
#[derive(Debug, Default)]
pub(crate) struct Writers {
    pids: HashSet<u32>,
    files: BTreeSet<PathBuf>,
    /// Those of them that were open at the start, which may include files deleted on purpose.
    at_start: BTreeSet<PathBuf>,
}

impl Writers {
    pub(crate) fn before_command(stage: &Stage) -> Result<Self, Error> {
        let mut writers = Self::default();
        if stage.is_shared() {
            let in_use = stage.files_in_use()?;
            writers.pids = in_use.iter().map(|file| file.pid).collect();
            writers.at_start = writers.written(in_use, stage);
            writers.files = writers.at_start.clone();
        }
        Ok(writers)
    }

    /// Settles what was appended to the writers' files, ahead of the command's own change.
    pub(crate) fn settle_appends(
        &mut self,
        background: &Background,
        stage: &Stage,
        task: &Task,
    ) -> Result<(), Error> {
        if self.pids.is_empty() {
            return Ok(());
        }
        self.files
            .extend(self.written(stage.files_in_use()?, stage));
        if self.files.is_empty() {
            return Ok(());
        }
        let files = Vec::from_iter(self.files.iter().cloned());
        let Some(mut sealed) = stage.snapshot(&background.runner, Some(&files))? else {
            return Ok(());
        };
        let appended: HashSet<&Path> = files
            .iter()
            .map(PathBuf::as_path)
            .filter(|file| !is_write_ahead_log(file) && sealed.change.only_appends_to(file))
            .collect();
        sealed
            .change
            .leave_out(|effect| !appended.contains(effect.path));
        background.settle(Some(sealed), stage, task)?;
        Ok(())
    }

    /// Before a stopped command is taken back, saves the writers' files, or else stops the writers.
    pub(crate) fn spare(
        &self,
        background: &Background,
        stage: &Stage,
        task: &Task,
    ) -> Result<Option<Finding>, Error> {
        if self.pids.is_empty() {
            return Ok(None);
        }
        let files = Vec::from_iter(self.files.iter().cloned());
        let sealed = stage.snapshot(&background.runner, Some(&files))?;
        let are_saved = background.settle(sealed, stage, task)? == Settlement::Committed;
        // A file that the command has moved or removed comes back as another, which its writer does not hold.
        let held = self.written(stage.files_in_use()?, stage);
        let are_in_place = held
            .iter()
            .all(|file| file.exists() || self.at_start.contains(file));
        if are_saved && are_in_place {
            let cause = "If background processes wrote files during this command and closed them, \
                         those were taken back with it.";
            return Ok(Some(Finding::new(Rule::BackgroundWrites, cause)));
        }
        stage.kill()?;
        Ok(Some(stopped(
            "The command disturbed files that background processes were writing, so they were stopped.",
        )))
    }

    /// The staged files that the writers have open for writing.
    fn written(&self, in_use: Vec<FileInUse>, stage: &Stage) -> BTreeSet<PathBuf> {
        in_use
            .into_iter()
            .filter(|file| file.writing && self.pids.contains(&file.pid))
            .map(|file| file.path)
            .filter(|path| stage.root_of(path).is_some())
            .collect()
    }
}

/// A database's log is no log of lines: it must be judged and undone with the command.
fn is_write_ahead_log(file: &Path) -> bool {
    file.as_os_str().as_encoded_bytes().ends_with(b"-wal")
}
