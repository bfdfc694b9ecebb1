//! Background processes.
//!
//! While any lives, the task's commands share its sandbox and stage, so they see its ports, sockets, pids
//! and logs as a shell would. Between commands the processes write only to that stage. What they wrote is
//! judged as a change of its own before the next command, and when the task ends.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, RenameFlags};
use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, Finding};
use verisim_sandbox::Sandbox;
use verisim_stage::Baseline;

use super::layout::Layout;
use super::stage::{Sealed, Stage, Tenure};
use crate::error::{Doing, Lift};
use crate::evidence::{Actor, Deed, Report};
use crate::store::{Bytes, Scratch, TaskFile, TaskState, entries, new_id};
use crate::{Error, ErrorKind, Outcome, Status, Workspace};

const STAGE: &str = "stage";
const DESCRIPTION: &str = "description.json";
const BASELINE: &str = "baseline";
/// Exists while a host is using the stage. If that host dies, what it left half done must never commit.
const IN_USE: &str = "in-use";
const LOCK_RETRY: Duration = Duration::from_millis(5);
/// `end` waits this long for a command that is using the stage.
const END_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    /// A stage is never synced, so it is worthless after a reboot.
    boot: String,
    fingerprint: Digest,
    roots: Vec<Bytes>,
    in_memory: bool,
}

impl Workspace {
    pub(super) fn has_shared_stage(&self) -> bool {
        self.task_directory().join(STAGE).exists()
    }

    /// The task's shared stage, brought up to date, if background processes still run on it.
    pub(super) fn resume_background(
        &self,
        layout: &Layout,
        task: &TaskState,
        patience: Option<Duration>,
        report: &mut Report,
    ) -> Result<Option<Stage>, Error> {
        let Some((mut stage, fingerprint)) = take_up(&self.task_directory(), patience)? else {
            return Ok(None);
        };
        let mut remark =
            |rule, message: String| report.outcome.findings.push(Finding::worded(rule, message));
        if fingerprint != layout.fingerprint(self.policy()) && stage.is_running()? {
            stage.kill()?;
            remark(verisim_gate::Rule::BackgroundStopped, "The policy or its hidden files changed, so background processes were stopped. Start them again.".into());
        }
        if let Some(outcome) = self
            .collect(&mut stage, &task.life)?
            .filter(|outcome| !outcome.committed())
        {
            let reasons: Vec<_> = outcome
                .findings
                .iter()
                .map(|finding| format!("{} {}", finding.rule(), finding.paths().join(", ")))
                .collect();
            let (id, status, reasons) = (&outcome.id, outcome.status, reasons.join("; "));
            remark(
                verisim_gate::Rule::BackgroundStopped,
                format!(
                    "What background processes wrote was not committed (change {id}, {status}: {reasons}), and they were stopped."
                ),
            );
            stage.kill()?;
        }
        if !stage.is_running()? {
            stage.remove();
            return Ok(None);
        }
        if let Err(error) = self.refresh_view(&mut stage, &task.life) {
            remark(
                verisim_gate::Rule::BackgroundStopped,
                format!("Background processes were stopped: {error}. Start them again."),
            );
            stage.remove();
            return Ok(None);
        }
        stage
            .sandbox
            .as_ref()
            .map(Sandbox::thaw)
            .transpose()
            .lift()?;
        Ok(Some(stage))
    }

    /// Leaves the stage to the processes that survive the command, or removes it if there are none.
    pub(super) fn keep_background(
        &self,
        mut stage: Stage,
        layout: &Layout,
        life: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        let committed = report.outcome.committed();
        // What a refused command started goes with its change.
        let spare =
            |sandbox: &Sandbox| Ok((committed || sandbox.abort_command()?) && sandbox.freeze()?);
        match stage.sandbox.as_ref().map(spare) {
            Some(Ok(true)) => {}
            None | Some(Ok(false) | Err(verisim_sandbox::Error::Gone)) => {
                stage.remove();
                return Ok(());
            }
            Some(Err(error)) => return Err(error).lift(),
        }
        let directory = self.task_directory().join(STAGE);
        if matches!(stage.tenure, Tenure::Fresh(_))
            && !stage.claim(&directory, layout.fingerprint(self.policy()))?
        {
            let message = "A parallel command of this task has background processes already, so these were stopped. Start them again.";
            report.outcome.findings.push(Finding::worded(
                verisim_gate::Rule::BackgroundStopped,
                message,
            ));
            return Ok(());
        }
        self.leave(stage, life)
    }

    /// Brings the frozen processes' view up to date, and lets them go on.
    fn leave(&self, mut stage: Stage, life: &str) -> Result<(), Error> {
        self.refresh_view(&mut stage, life)?;
        stage
            .baseline
            .save(&stage.directory.join(BASELINE))
            .lift()?;
        stage.let_go(self.policy().limits().idle())
    }

    pub(super) fn stop_background(
        &self,
        task_directory: &Path,
        life: &str,
    ) -> Result<Option<Outcome>, Error> {
        let Some((mut stage, _)) = take_up(task_directory, Some(END_PATIENCE))? else {
            return Ok(None);
        };
        stage.kill()?;
        let outcome = self.collect(&mut stage, life);
        stage.remove();
        outcome
    }

    /// Lets this task's servers see a commit that no command of theirs made. If the stage is busy or this
    /// fails, the next command does it.
    pub(crate) fn refresh_background(&self) {
        let refresh = || -> Result<(), Error> {
            let Some((mut stage, fingerprint)) =
                take_up(&self.task_directory(), Some(Duration::ZERO))?
            else {
                return Ok(());
            };
            let life = TaskFile::lock(&self.task_directory())?
                .read()?
                .map(|task| task.life)
                .unwrap_or_default();
            let is_current = fingerprint == Layout::new(self)?.fingerprint(self.policy());
            if !(is_current && stage.is_running()?) {
                return stage.let_go(self.policy().limits().idle());
            }
            // Reconciling would take uncollected writes back.
            match self
                .collect(&mut stage, &life)?
                .is_none_or(|outcome| outcome.committed())
            {
                true => self.leave(stage, &life),
                false => {
                    stage.remove();
                    Ok(())
                }
            }
        };
        let _ = refresh();
    }

    /// Judges and removes the stages of this workspace whose processes have ended. Returns how many.
    pub(crate) fn collect_ended_background(&self) -> Result<usize, Error> {
        let mut count = 0;
        for directory in
            entries(&self.state.tasks()).filter(|directory| directory.join(STAGE).exists())
        {
            let is_here = |task: &TaskState| OsString::from(&task.workspace) == self.root();
            let Some(task) = TaskFile::lock(&directory)?
                .read()
                .ok()
                .flatten()
                .filter(is_here)
            else {
                continue;
            };
            let Ok(Some((mut stage, _))) = take_up(&directory, Some(Duration::ZERO)) else {
                continue;
            };
            if stage.is_running()? {
                stage.let_go(self.policy().limits().idle())?;
            } else {
                self.collect(&mut stage, &task.life)?;
                stage.remove();
                count += 1;
            }
        }
        Ok(count)
    }

    /// Settles what background processes have written, and leaves them frozen.
    fn collect(&self, stage: &mut Stage, life: &str) -> Result<Option<Outcome>, Error> {
        if !stage.is_running()? {
            stage.baseline.distrust_times();
        }
        let sealed = stage.seal(self, true)?;
        self.settle_background(sealed, stage, life)
    }

    /// `sealed` is `None` if it was too large. There is no outcome if nothing was written.
    pub(super) fn settle_background(
        &self,
        sealed: Option<Sealed>,
        stage: &Stage,
        life: &str,
    ) -> Result<Option<Outcome>, Error> {
        let mut report = Report::new(new_id()?, Actor::Agent, Deed::background());
        self.count_background_reads(stage, life, &mut report)?;
        match sealed.filter(|_| report.stopped.is_none()) {
            Some(sealed) if sealed.change.is_empty() && report.reads.is_empty() => return Ok(None),
            Some(sealed) => self.settle(sealed.change, life, false, &mut report)?,
            None => {
                let finding = report.stopped.take().unwrap_or_else(super::too_large);
                report.refuse(Status::Refused, finding);
                self.sign(&report)?;
            }
        }
        Ok(Some(report.outcome))
    }
}

impl Stage {
    fn is_running(&self) -> Result<bool, Error> {
        self.sandbox
            .as_ref()
            .map_or(Ok(false), Sandbox::has_processes)
            .lift()
    }

    pub(crate) fn kill(&self) -> Result<(), Error> {
        self.sandbox
            .as_ref()
            .map_or(Ok(()), Sandbox::kill_processes)
            .lift()
    }

    fn remove(mut self) {
        self.sandbox = None;
        if matches!(self.tenure, Tenure::Shared(_)) {
            Scratch::remove(&self.directory);
        }
    }

    /// Makes a fresh stage the task's. Returns false if the task has one.
    fn claim(&mut self, directory: &Path, fingerprint: Digest) -> Result<bool, Error> {
        let roots = self
            .roots
            .iter()
            .map(|root| root.as_os_str().to_owned().into())
            .collect();
        let description = Description {
            version: 1,
            boot: boot(),
            fingerprint,
            roots,
            in_memory: self.in_memory,
        };
        let describe = || {
            fs::write(
                self.directory.join(DESCRIPTION),
                serde_json::to_vec(&description)?,
            )
        };
        describe()
            .and_then(|()| File::create(self.directory.join(IN_USE)))
            .doing("write to", &self.directory)?;
        match rustix::fs::renameat_with(
            CWD,
            &self.directory,
            CWD,
            directory,
            RenameFlags::NOREPLACE,
        ) {
            Err(rustix::io::Errno::EXIST) => return Ok(false),
            renamed => renamed.doing("keep the stage as", directory)?,
        }
        self.directory = directory.into();
        self.sandbox
            .iter_mut()
            .for_each(|sandbox| sandbox.moved_to(directory));
        Ok(true)
    }

    fn let_go(mut self, idle: Duration) -> Result<(), Error> {
        let marker = self.directory.join(IN_USE);
        fs::remove_file(&marker).doing("remove", &marker)?;
        self.sandbox
            .take()
            .map_or(Ok(()), |sandbox| {
                sandbox.thaw().and_then(|()| sandbox.detach(idle))
            })
            .lift()
    }
}

/// Locks the task's stage, if it has one that can be trusted, and returns it with its fingerprint.
fn take_up(
    task_directory: &Path,
    patience: Option<Duration>,
) -> Result<Option<(Stage, Digest)>, Error> {
    let directory = task_directory.join(STAGE);
    let Some(lock) = lock(&directory, patience)? else {
        return Ok(None);
    };
    let abandoned = File::create_new(directory.join(IN_USE)).is_err();
    let sandbox = Sandbox::attach(&directory).lift()?;
    let description = fs::read(directory.join(DESCRIPTION))
        .ok()
        .and_then(|text| serde_json::from_slice::<Description>(&text).ok());
    let is_usable = |found: &Description| {
        found.version == 1 && found.boot == boot() && (sandbox.is_some() || !found.in_memory)
    };
    let (Some(description), Ok(baseline), false) = (
        description.filter(is_usable),
        Baseline::load(&directory.join(BASELINE)),
        abandoned,
    ) else {
        drop(sandbox);
        Scratch::remove(&directory);
        return Ok(None);
    };
    let roots = description
        .roots
        .iter()
        .map(|root| PathBuf::from(OsString::from(root)))
        .collect();
    let stage = Stage {
        sandbox,
        directory,
        roots,
        baseline,
        in_memory: description.in_memory,
        tenure: Tenure::Shared(lock),
        secrets: None,
    };
    Ok(Some((stage, description.fingerprint)))
}

/// Commands that share a stage take turns, as they do in a shell.
fn lock(directory: &Path, patience: Option<Duration>) -> Result<Option<File>, Error> {
    let started = Instant::now();
    while let Ok(file) = File::open(directory) {
        let is_current = |file: &File| file.metadata().is_ok_and(|info| info.nlink() > 0);
        if file.try_lock().is_ok() && is_current(&file) {
            return Ok(Some(file));
        }
        if patience.is_some_and(|patience| started.elapsed() >= patience) {
            let problem = "another command of this task is using its background processes; wait for it, or use another task";
            return Err(Error::new(ErrorKind::Unavailable, problem));
        }
        std::thread::sleep(LOCK_RETRY);
    }
    Ok(None)
}

/// Removes the stage of a task that has long been forgotten.
pub(crate) fn remove_if_ended(task_directory: &Path) {
    if let Ok(Some((stage, _))) = take_up(task_directory, Some(Duration::ZERO)) {
        stage.remove();
    }
}

fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
