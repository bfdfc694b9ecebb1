//! What a host does with a shared stage while it has the lock: settle what is no running command's, and refresh.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use verisim_gate::{Change, Finding, Rule};
use verisim_stage::Claims;
use verisim_store::{Doing, Task};

use super::parts::{Parts, Writer};
use super::processes::{Background, Settlement, Writes};
use super::record::Others;
use super::shared;
use crate::error::Error;
use crate::hidden::Hidden;
use crate::network::{background_reads, refresh_view};
use crate::private::Private;
use crate::stage::{Sealed, Stage, too_large};

/// A frozen stage that this process has locked.
pub(super) struct Turn<'a> {
    pub(super) background: &'a Background,
    pub(super) stage: &'a mut Stage,
    pub(super) task: &'a Task,
}

/// What is known of one command's share of a stage.
#[derive(Default)]
pub(crate) struct Share {
    /// The processes that were there before it, and the files that they then had open for writing.
    older: HashSet<u32>,
    open_at_start: HashSet<PathBuf>,
    /// Once it has ended.
    parts: Option<Parts>,
    /// Why the older processes are to be stopped once it is settled.
    pub(super) trouble: Option<String>,
}

impl Share {
    pub(super) fn before_command(stage: &Stage) -> Result<Self, Error> {
        let in_use = stage.files_in_use()?;
        let older = in_use.iter().map(|file| file.pid).collect();
        let open = in_use.into_iter().filter(|file| file.writing);
        Ok(Self {
            older,
            open_at_start: open.map(|file| file.path).collect(),
            ..Self::default()
        })
    }

    /// Whether its changes have been told from the others'.
    pub(super) fn has_ended(&self) -> bool {
        self.parts.is_some()
    }

    /// Whether the command answers for the change to `path`.
    pub(crate) fn has(&self, path: &Path) -> bool {
        self.parts
            .as_ref()
            .is_none_or(|parts| parts.writer_of(path) == Writer::Own)
    }
}

impl Turn<'_> {
    /// Settles what older processes wrote during the command that has just ended. What it has appended to their logs
    /// goes with that, so that a log never ties one change to the next.
    ///
    /// Returns why the command can never commit, if what was read forbids that.
    pub(super) fn end_command(&mut self, share: &mut Share) -> Result<Option<Finding>, Error> {
        self.finish_refresh()?;
        let others = self.others()?;
        let own = self.stage.record.as_ref().map(|record| record.claims());
        let mut claimed = others.running;
        claimed.extend(others.dead);
        let parts = self.parts(own.transpose()?.unwrap_or_default(), claimed)?;

        let mut logs = HashSet::new();
        if parts.changed_by(Writer::Own).next().is_some() {
            let open = self.open_for_writing(|pid| share.older.contains(&pid))?;
            logs = parts.shared_plain_files(&open);
        }
        let mut writes = self.background_writes(&parts, &logs)?;
        let overspent = writes.as_ref().and_then(|writes| writes.overspent.clone());
        if let Some(Writes {
            change: Ok(sealed), ..
        }) = &mut writes
        {
            logs.retain(|log| !sealed.change.only_appends_to(log));
            sealed.change.leave_out(|effect| logs.contains(effect.path));
        }
        if let Settlement::Stopped(why) = self.settle(writes, &parts)? {
            share.trouble = Some(why);
        }
        share.parts = Some(parts);
        Ok(overspent)
    }

    /// Before a stopped command is taken back, saves the files that it shares with older processes. Its own
    /// processes are dead. Returns why those cannot go on, if they cannot.
    pub(super) fn spare(
        &mut self,
        share: &Share,
        remarks: &mut Vec<Finding>,
    ) -> Result<Option<String>, Error> {
        let Some(parts) = &share.parts else {
            return Ok(None);
        };
        let open = self.open_for_writing(|_| true)?;
        let shared = parts.shared(self.stage, &open)?;
        if !shared.is_empty() {
            // The command's own commit may have been begun and taken back.
            self.stage.baseline.distrust_change_times();
            let sealed = self.snapshot(&|path| shared.contains(path))?;
            let policy = &self.background.runner.policy;
            let effects = sealed.iter().flat_map(|sealed| sealed.change.effects());
            let names: Vec<String> = effects.map(|effect| policy.show(effect.path)).collect();
            let writes = self.with_reads(Some(sealed))?;
            if let Settlement::Stopped(why) = self.settle(writes, parts)? {
                return Ok(Some(why));
            }
            if !names.is_empty() {
                let cause =
                    "Background processes have written these too, so they were not taken back.";
                remarks.push(Finding::new(Rule::BackgroundWrites, cause).about(names));
            }
        }
        // A file that the command has moved or removed comes back as another, which its writer does not hold.
        let comes_back = |file: &&PathBuf| match former_name(file) {
            Some(name) => {
                name.exists() && parts.is_claimed(name) && !share.open_at_start.contains(*file)
            }
            None => !file.exists() && parts.is_claimed(file),
        };
        let disturbed = open.iter().find(comes_back);
        Ok(disturbed.map(|file| self.background.runner.policy.show(file)))
    }

    /// All that older processes have written, with what they share with commands whose hosts have died.
    /// The rest of those commands is taken back by the next refresh.
    pub(super) fn unclaimed_writes(&mut self) -> Result<(Option<Writes>, Parts), Error> {
        self.finish_refresh()?;
        self.stage.keep_private(&self.background.runner)?;
        let others = self.others()?;
        let parts = self.parts(others.dead, others.running)?;
        let mut shared = HashSet::new();
        if !others.dead_files.is_empty() {
            shared = parts.shared(self.stage, &self.open_for_writing(|_| true)?)?;
        }
        Ok((self.background_writes(&parts, &shared)?, parts))
    }

    pub(super) fn settle_unclaimed(&mut self) -> Result<Settlement, Error> {
        let (writes, parts) = self.unclaimed_writes()?;
        self.settle(writes, &parts)
    }

    /// Makes the view equal the real tree, but for what running commands have written.
    pub(super) fn refresh(&mut self) -> Result<(), Error> {
        let others = self.others()?;
        let mut claimed = Claims::default();
        if others.is_any_running || self.stage.has_unsettled_writes {
            claimed = self.parts(Claims::default(), others.running)?.unsettled();
        }
        if let Some(private) = Private::of(&self.background.runner) {
            private.add_to(&mut claimed);
        }
        let hidden = Hidden::find(&self.background.runner.policy)?;
        let masked = hidden.masked().map(Into::into).collect();
        claimed.add_veiled(hidden.closed, masked);
        shared::begin_refresh(self.stage)?;
        refresh_view(
            &self.background.runner,
            self.stage,
            &self.task.id,
            |stage| stage.reconcile(self.background.runner.root(), &claimed),
        )?;
        for file in &others.dead_files {
            fs::remove_file(file).doing("remove", file)?;
        }
        shared::end_refresh(self.stage)
    }

    /// Whether any process is there, or a command that has yet to be settled.
    pub(super) fn is_in_use(&self) -> Result<bool, Error> {
        Ok(self.stage.has_processes()? || self.others()?.is_any_running)
    }

    /// What a dead host has half brought in must not pass for a write.
    fn finish_refresh(&mut self) -> Result<(), Error> {
        if shared::is_half_refreshed(self.stage) {
            self.refresh()?;
        }
        Ok(())
    }

    fn others(&self) -> Result<Others, Error> {
        Others::read(&self.stage.directory, self.stage.record.as_ref())
    }

    fn parts(&mut self, own: Claims, others: Claims) -> Result<Parts, Error> {
        let has_processes = self.stage.has_processes()?;
        if !has_processes {
            self.stage.baseline.distrust_times();
        }
        if shared::begin_settling(self.stage) {
            self.stage.baseline.distrust_change_times();
        }
        let now = self.stage.epoch()?;
        self.stage.baseline.forgive_queries(now);
        let mut parts = Parts::of(&self.background.runner, self.stage, own, others)?;
        if has_processes {
            parts.wait_for_readers();
        }
        if parts.has_others() {
            self.stage.has_unsettled_writes = true;
        }
        Ok(parts)
    }

    fn open_for_writing(&self, is_chosen: impl Fn(u32) -> bool) -> Result<Vec<PathBuf>, Error> {
        let mut open = Vec::new();
        for file in self.stage.files_in_use()? {
            if file.writing && is_chosen(file.pid) && self.stage.root_of(&file.path).is_some() {
                open.push(file.path);
            }
        }
        Ok(open)
    }

    /// The background processes' part, and `also` these paths.
    fn background_writes(
        &self,
        parts: &Parts,
        also: &HashSet<PathBuf>,
    ) -> Result<Option<Writes>, Error> {
        if also.is_empty() && parts.changed_by(Writer::Background).next().is_none() {
            return self.with_reads(None);
        }
        let is_wanted =
            |path: &Path| also.contains(path) || parts.writer_of(path) == Writer::Background;
        let mut sealed = self.snapshot(&is_wanted)?;
        if let Ok(sealed) = &mut sealed {
            sealed.change.give_way(&self.background.runner.policy);
        }
        self.with_reads(Some(sealed))
    }

    fn snapshot(
        &self,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Result<Sealed, Finding>, Error> {
        let sealed = self.stage.snapshot(&self.background.runner, is_wanted)?;
        Ok(sealed.ok_or_else(too_large))
    }

    /// `None` if there is nothing to record.
    fn with_reads(&self, change: Option<Result<Sealed, Finding>>) -> Result<Option<Writes>, Error> {
        let reads = background_reads(&self.background.runner, self.stage, &self.task.id)?;
        let change = match (&reads.overspent, change) {
            (Some(finding), _) => Err(finding.clone()),
            (None, Some(change)) => change,
            (None, None) if reads.files.is_empty() => return Ok(None),
            (None, None) => self.snapshot(&|_| false)?,
        };
        Ok(Some(Writes {
            change,
            reads: reads.files,
            overspent: reads.overspent,
        }))
    }

    fn settle(&self, writes: Option<Writes>, parts: &Parts) -> Result<Settlement, Error> {
        let Some(writes) = writes.filter(|writes| !writes.is_empty()) else {
            return Ok(Settlement::Committed);
        };
        let settled = self.background.hooks.settle(self.task, writes);
        let settlement = settled.map_err(Error::Caller)?;
        parts.remember_databases(self.stage)?;
        Ok(settlement)
    }
}

/// The path that the kernel gives for an open file says so if the file has lost its name.
fn former_name(path: &Path) -> Option<&Path> {
    path.to_str()?.strip_suffix(" (deleted)").map(Path::new)
}

impl std::fmt::Debug for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Share").finish_non_exhaustive()
    }
}
