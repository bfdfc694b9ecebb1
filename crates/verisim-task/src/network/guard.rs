//! Judges each connection, each piece that is sent, and each piece of output, by what the task has read.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use verisim_egress::{Judge, Refusal};
use verisim_gate::{Access, Finding, Target, overspends};

use super::exposure::Exposure;
use super::hints;
use super::opens::{Opens, UNKNOWN};
use crate::evidence::Report;
use crate::store::{Note, Reading};
use crate::{Error, Workspace};

const COMMAND_CHARS_MAX: usize = 120;

/// Shared by the command's own thread and the proxy's.
pub(super) struct Guard {
    workspace: Workspace,
    /// The command's report as it began.
    report: Report,
    state: Mutex<Watch>,
}

pub(super) struct Watch {
    pub(super) opens: Opens,
    pub(super) exposure: Exposure,
    /// What this command has read within the budget.
    pub(super) read: BTreeSet<String>,
    /// Why nothing more of this command may show anywhere.
    pub(super) stop: Option<Finding>,
}

impl Guard {
    pub(super) fn new(
        workspace: &Workspace,
        report: &Report,
        opens: Opens,
        exposure: Exposure,
    ) -> Self {
        let state = Mutex::new(Watch {
            opens,
            exposure,
            read: BTreeSet::new(),
            stop: None,
        });
        Self {
            workspace: workspace.clone(),
            report: report.begun(),
            state,
        }
    }

    /// The state, with every file counted that has been opened so far.
    pub(super) fn look(&self) -> MutexGuard<'_, Watch> {
        let mut watch = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let opened = watch.opens.take();
        self.count(&mut watch, opened);
        watch
    }

    /// For files that cannot be watched.
    pub(super) fn assume_read(&self, files: BTreeSet<String>) {
        self.count(&mut self.look(), files);
    }

    fn count(&self, watch: &mut Watch, opened: BTreeSet<String>) {
        if !opened.is_empty() && watch.stop.is_none() {
            watch.stop = self.try_to_count(watch, opened).unwrap_or_else(|error| {
                let message =
                    format!("It read a sensitive file, and that could not be recorded: {error}.");
                Some(Finding::worded(verisim_gate::Rule::SensitiveReads, message))
            });
        }
    }

    fn try_to_count(
        &self,
        watch: &mut Watch,
        opened: BTreeSet<String>,
    ) -> Result<Option<Finding>, Error> {
        let (policy, exposure) = (self.workspace.policy(), &mut watch.exposure);
        let _turn = exposure.task.lock()?;
        exposure.refresh(policy)?;
        let new: Vec<&String> = opened.difference(&exposure.read).collect();
        if let Some(budget) = policy.limits().sensitive_reads()
            && (opened.contains(UNKNOWN)
                || overspends(exposure.spent, new.len() as u64, Some(budget)))
        {
            return Ok(Some(
                hints::overspent(budget).about(new.into_iter().cloned()),
            ));
        }
        let command: String = self
            .report
            .deed
            .described()
            .chars()
            .take(COMMAND_CHARS_MAX)
            .collect();
        let noted = if exposure.closed_by.is_some() {
            new
        } else {
            opened.iter().collect()
        };
        let reading = |file: &String| {
            Note::Read(Reading {
                file: file.clone(),
                command: command.clone(),
            })
        };
        exposure
            .task
            .add(&noted.into_iter().map(reading).collect::<Vec<_>>())?;
        watch.read.extend(opened);
        exposure.refresh(policy).map(|()| None)
    }
}

impl Judge for Guard {
    fn target(&self, target: &Target) -> Result<(), Refusal> {
        let mut watch = self.look();
        if let Some(stop) = &watch.stop {
            return Err(Refusal::new(
                verisim_gate::Rule::NetworkClosed,
                stop.message(),
            ));
        }
        let exposure = &mut watch.exposure;
        exposure
            .refresh(self.workspace.policy())
            .map_err(unrecorded)?;
        match (
            exposure.rules.access(target, exposure.closed_by.is_some()),
            &exposure.closed_by,
        ) {
            (Access::Allowed, _) => Ok(()),
            (_, Some(reading)) => Err(hints::closed(
                &self.workspace,
                target,
                reading,
                &exposure.rules,
            )),
            (_, None) => Err(hints::not_granted(&self.workspace, target)),
        }
    }

    fn address(&self, target: &Target, address: SocketAddr) -> Result<(), Refusal> {
        let kind = self.look().exposure.rules.refuses_address(address);
        kind.map_or(Ok(()), |kind| {
            Err(hints::special_address(
                &self.workspace,
                target,
                address,
                kind,
            ))
        })
    }

    fn first_contact(&self, target: &Target) -> Result<(), Refusal> {
        self.workspace
            .sign_contact(&self.report, target)
            .map_err(unrecorded)
    }
}

fn unrecorded(error: Error) -> Refusal {
    Refusal::new(
        verisim_gate::Rule::NetworkClosed,
        format!("Nothing leaves that cannot be recorded: {error}."),
    )
}
