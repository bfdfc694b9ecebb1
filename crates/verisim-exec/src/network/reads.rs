//! Counts the sensitive files that are opened against the task, before anything of them can leave or show.

use std::collections::BTreeSet;
use std::path::PathBuf;

use verisim_gate::{Finding, Policy, Rule, overspends};
use verisim_store::{Doing, Note, SecretRead, TaskId};

use super::content::Contents;
use super::exposure::Exposure;
use super::hints;
use super::index::secrets_with;
use super::opens::{Coverage, Opens, UNKNOWN};
use crate::error::Error;
use crate::runner::Runner;
use crate::stage::Stage;

const COMMAND_CHARS_MAX: usize = 120;
/// Stands for a command in the notes.
pub(super) const BACKGROUND: &str = "background processes";

/// The sensitive files that something has opened.
#[derive(Debug, Default)]
pub struct Reads {
    /// Those within the budget, as users see them.
    pub files: BTreeSet<String>,
    /// Why nothing more of the reader may show anywhere.
    pub overspent: Option<Finding>,
}

/// Counts the reads of one command.
pub(super) struct Counter {
    pub(super) opens: Opens,
    pub(super) contents: Contents,
    pub(super) exposure: Exposure,
    pub(super) reads: Reads,
    /// The start of the command, for the notes.
    command: String,
    /// The id under which the command's opens are noted for now, if it is a search.
    pub(super) search: Option<String>,
}

impl Counter {
    pub(super) fn new(opens: Opens, exposure: Exposure, command: &str) -> Self {
        let command = command.chars().take(COMMAND_CHARS_MAX).collect();
        Self {
            opens,
            contents: Contents::default(),
            exposure,
            reads: Reads::default(),
            command,
            search: None,
        }
    }

    /// Counts every file that has been opened so far.
    pub(super) fn catch_up(&mut self, policy: &Policy) {
        let _turn = self.opens.turn();
        self.count_queued(policy);
    }

    /// The caller has the turn.
    fn count_queued(&mut self, policy: &Policy) {
        let noted = self.opens.take_noted();
        let mut opened = self.opens.take();
        if self.reads.overspent.is_some() {
            return;
        }
        opened.extend(self.contents.among(noted, policy));
        self.count(opened, policy);
        if self.reads.overspent.is_some() {
            let _ = self.opens.tell_overspent();
        } else if self.opens.is_overspent() {
            let budget = policy.limits().sensitive_reads().unwrap_or(0);
            self.reads.overspent = Some(hints::overspent(budget));
        }
    }

    pub(super) fn count(&mut self, opened: BTreeSet<String>, policy: &Policy) {
        if opened.is_empty() || self.reads.overspent.is_some() {
            return;
        }
        if let Err(error) = self.try_to_count(opened, policy) {
            let message =
                format!("It read a sensitive file, and that could not be recorded: {error}.");
            self.reads.overspent = Some(Finding::worded(Rule::SensitiveReads, message));
        }
    }

    /// Takes back what a search has opened if it `is_cleared`, and otherwise counts it for good.
    pub(super) fn end_search(&mut self, is_cleared: bool, policy: &Policy) {
        let Some(id) = self.search.take() else {
            return;
        };
        let opened = std::mem::take(&mut self.reads.files);
        if opened.is_empty() {
            return;
        }
        let notes = &self.exposure.task.notes;
        if !is_cleared || notes.add(&[Note::SearchCleared { id }]).is_err() {
            self.count(opened, policy);
        }
    }

    fn try_to_count(&mut self, opened: BTreeSet<String>, policy: &Policy) -> Result<(), Error> {
        let exposure = &mut self.exposure;
        if let Some(id) = self.search.clone() {
            let read = SecretRead {
                file: opened.first().cloned().unwrap_or_default(),
                command: self.command.clone(),
            };
            if self.reads.files.is_empty() {
                exposure.task.notes.add(&[Note::Search { id, read }])?;
            }
            self.reads.files.extend(opened);
            return Ok(exposure.refresh(policy)?);
        }
        let _lock = exposure.task.notes.lock()?;
        exposure.refresh(policy)?;
        let new: BTreeSet<String> = opened.difference(&exposure.read).cloned().collect();
        if let Some(budget) = policy.limits().sensitive_reads()
            && (opened.contains(UNKNOWN)
                || overspends(exposure.spent, new.len() as u64, Some(budget)))
        {
            self.reads.overspent = Some(hints::overspent(budget).about(new));
            return Ok(());
        }
        // A file that was read before closes a network that has been reopened since.
        let noted = if exposure.first_read.is_some() {
            &new
        } else {
            &opened
        };
        let note = |file: &String| {
            Note::Read(SecretRead {
                file: file.clone(),
                command: self.command.clone(),
            })
        };
        exposure
            .task
            .notes
            .add(&noted.iter().map(note).collect::<Vec<_>>())?;
        self.reads.files.extend(opened);
        Ok(exposure.refresh(policy)?)
    }
}

/// Counts `files` as read by something that no sandbox holds, which `command` describes.
pub fn count_reads(
    runner: &Runner,
    task: &TaskId,
    command: &str,
    files: &[PathBuf],
) -> Result<Reads, Error> {
    let mut counter = Counter::new(Opens::default(), Exposure::load(runner, task)?, command);
    let names = files.iter().map(|file| runner.policy.show(file));
    counter.count(names.collect(), &runner.policy);
    Ok(counter.reads)
}

/// Counts what the background processes on `stage` have opened.
pub(crate) fn background_reads(
    runner: &Runner,
    stage: &Stage,
    task: &TaskId,
) -> Result<Reads, Error> {
    let exposure = Exposure::load(runner, task)?;
    let mut counter = Counter::new(Opens::resume(stage)?, exposure, BACKGROUND);
    counter.catch_up(&runner.policy);
    Ok(counter.reads)
}

/// Has `refresh` change the frozen processes' view, and watches its files for them to go on.
pub(crate) fn refresh_view(
    runner: &Runner,
    stage: &mut Stage,
    task: &TaskId,
    refresh: impl FnOnce(&mut Stage) -> Result<(), Error>,
) -> Result<(), Error> {
    let exposure = Exposure::load(runner, task)?;
    let mut counter = Counter::new(Opens::resume(stage)?, exposure, BACKGROUND);
    let _turn = counter.opens.turn();
    counter.count_queued(&runner.policy);
    if let Some(finding) = counter.reads.overspent {
        return Err(Error::Background(
            finding.message().trim_end_matches('.').into(),
        ));
    }
    refresh(stage)?;
    let Counter {
        mut opens,
        exposure,
        ..
    } = counter;
    // These opens were our own.
    opens.take();
    if let Some(log) = &mut opens.log {
        log.forget().doing("write to", &stage.directory)?;
    }
    opens.ensure_queue(stage)?;
    let secrets = secrets_with(runner, task, &exposure);
    match opens.watch(&secrets, stage, &runner.policy)? {
        Coverage::Partial(problem) if exposure.closed_by().is_none() => {
            Err(Error::Background(problem))
        }
        _ => opens.leave(stage),
    }
}
