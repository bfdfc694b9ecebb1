//! Tells what background processes wrote during a command from what the command did.
//!
//! Both write to one stage, so the only clue is which files the older processes hold open for writing.
//! What is appended to those is settled apart, so that a log never ties one change to the next. If the
//! command is stopped, all new content of those files is, so that a database is not wound back under its
//! server.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use verisim_gate::Finding;
use verisim_sandbox::FileInUse;

use super::stage::{Stage, Tenure};
use crate::evidence::Report;
use crate::{Error, Workspace};

/// The processes that were running before a command, and the files that they write.
#[derive(Default)]
pub(super) struct Writers {
    pids: HashSet<u32>,
    files: BTreeSet<PathBuf>,
    /// Those of them that were open at the start, which may include files deleted on purpose.
    at_start: BTreeSet<PathBuf>,
}

impl Writers {
    pub(super) fn before_command(stage: &Stage) -> Result<Self, Error> {
        let in_use = if matches!(stage.tenure, Tenure::Shared(_)) {
            stage.files_in_use()?
        } else {
            Vec::new()
        };
        let mut writers = Self {
            pids: in_use.iter().map(|file| file.pid).collect(),
            ..Self::default()
        };
        writers.note(in_use, stage);
        writers.at_start = writers.files.clone();
        Ok(writers)
    }

    fn note(&mut self, in_use: Vec<FileInUse>, stage: &Stage) {
        let is_staged =
            |file: &FileInUse| stage.roots.iter().any(|root| file.path.starts_with(root));
        let written = in_use
            .into_iter()
            .filter(|file| file.writing && self.pids.contains(&file.pid) && is_staged(file));
        self.files.extend(written.map(|file| file.path));
    }
}

impl Workspace {
    /// Commits what was appended to the writers' files, ahead of the command's own change.
    pub(super) fn settle_appends(
        &self,
        writers: &mut Writers,
        stage: &Stage,
        life: &str,
    ) -> Result<(), Error> {
        if writers.pids.is_empty() {
            return Ok(());
        }
        writers.note(stage.files_in_use()?, stage);
        let files: Vec<PathBuf> = writers.files.iter().cloned().collect();
        let sealed = if files.is_empty() {
            None
        } else {
            stage.seal_only(self, &files)?
        };
        let Some(mut sealed) = sealed else {
            return Ok(());
        };
        // A database's write-ahead log is no such log: it must be judged and undone with the command.
        let is_log = |file: &&PathBuf| !file.as_os_str().as_encoded_bytes().ends_with(b"-wal");
        let appended: Vec<_> = files
            .iter()
            .filter(is_log)
            .filter(|file| sealed.change.only_appends_to(file))
            .collect();
        sealed
            .change
            .leave_out(|effect| appended.iter().all(|file| *file != effect.path));
        self.settle_background(Some(sealed), stage, life).map(drop)
    }

    /// Before a stopped command is taken back, saves the writers' files, or else stops the writers.
    pub(super) fn spare_writers(
        &self,
        writers: &Writers,
        stage: &Stage,
        life: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        if writers.pids.is_empty() {
            return Ok(());
        }
        let files: Vec<PathBuf> = writers.files.iter().cloned().collect();
        let saved = self
            .settle_background(stage.seal_only(self, &files)?, stage, life)?
            .is_none_or(|outcome| outcome.committed());
        // A file that the command has moved or removed comes back as another, which its writer does not hold.
        let in_use = stage.files_in_use()?;
        let is_staged =
            |file: &&FileInUse| stage.roots.iter().any(|root| file.path.starts_with(root));
        let mut held = in_use
            .iter()
            .filter(|file| file.writing && writers.pids.contains(&file.pid))
            .filter(is_staged);
        let (rule, message) = if saved
            && held.all(|file| file.path.exists() || writers.at_start.contains(&file.path))
        {
            (
                verisim_gate::Rule::BackgroundWrites,
                "If background processes wrote files during this command and closed them, those were taken back with it.",
            )
        } else {
            stage.kill()?;
            (
                verisim_gate::Rule::BackgroundStopped,
                "The command disturbed files that background processes were writing, so they were stopped. Start them again.",
            )
        };
        report.outcome.findings.push(Finding::worded(rule, message));
        Ok(())
    }
}
