//! What a person may do about the network: grant hosts, take that back, and reopen it.

use serde::Serialize;
use verisim_gate::HostRule;

use super::exposure::Exposure;
use crate::evidence::{Actor, Deed, Report};
use crate::store::{Note, Notes, new_id};
use crate::{Error, ErrorKind, Status, Workspace};

/// Hosts to be given to [`Workspace::grant`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Grant {
    hosts: String,
    trusted: bool,
    always: bool,
}

/// What a person has granted beside the policy, and what has closed the network.
#[derive(Clone, Debug, Serialize)]
pub struct Grants {
    grants: Vec<Grant>,
    closed_by: Option<crate::store::Reading>,
}

impl Grant {
    /// `hosts` is written as in the policy's `network.allow`. The grant ends with the task.
    pub fn new(hosts: impl Into<String>) -> Self {
        Self {
            hosts: hosts.into(),
            trusted: false,
            always: false,
        }
    }

    /// The hosts stay reachable after a secret has been read.
    pub fn trusted(self, trusted: bool) -> Self {
        Self { trusted, ..self }
    }

    /// It holds for every task in this workspace, until it is revoked.
    pub fn always(self, always: bool) -> Self {
        Self { always, ..self }
    }
}

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (how, long) = (
            if self.trusted { "trusted" } else { "allowed" },
            if self.always { "good" } else { "this task" },
        );
        write!(f, "{} is {how} for {long}", self.hosts)
    }
}

impl Grants {
    /// Those for the task, then those for good.
    pub fn list(&self) -> &[Grant] {
        &self.grants
    }

    /// The sensitive file and the command that read it, if only trusted hosts are reachable.
    pub fn closed_by(&self) -> Option<(&str, &str)> {
        self.closed_by
            .as_ref()
            .map(|reading| (&*reading.file, &*reading.command))
    }
}

/// These are a person's powers. Never offer them to the agent. Commands that are running obey them at once,
/// but for a newly granted loopback port, which the next command gets.
impl Workspace {
    /// Lets commands reach these hosts, and records that.
    ///
    /// # Errors
    /// If they are not written as a rule.
    pub fn grant(&self, grant: Grant) -> Result<(), Error> {
        let (grant, exposure) = (
            Grant {
                hosts: normalised(&grant.hosts)?,
                ..grant
            },
            self.exposure()?,
        );
        let notes = if grant.always {
            &exposure.workspace
        } else {
            &exposure.task
        };
        let deed = Deed::new("grant", grant.to_string());
        self.decree(
            deed,
            notes,
            Note::Grant {
                hosts: grant.hosts,
                trusted: grant.trusted,
            },
        )
    }

    /// Takes back a [grant](Workspace::grant), whether for this task or for good.
    ///
    /// # Errors
    /// If there is none for exactly these hosts.
    pub fn revoke(&self, hosts: &str) -> Result<(), Error> {
        let (hosts, exposure) = (normalised(hosts)?, self.exposure()?);
        let places = [
            (&exposure.for_task, &exposure.task),
            (&exposure.for_good, &exposure.workspace),
        ];
        let mut found = places
            .into_iter()
            .filter(|(granted, _)| granted.contains_key(&hosts))
            .peekable();
        found.peek().ok_or_else(|| {
            let remedy = "`verisim allow` lists the grants; edit the policy for its own";
            Error::new(
                ErrorKind::Unavailable,
                format!("{hosts} has not been granted here; {remedy}"),
            )
        })?;
        found.try_for_each(|(_, notes)| {
            self.decree(
                Deed::new("revoke", &hosts),
                notes,
                Note::Revoke {
                    hosts: hosts.clone(),
                },
            )
        })
    }

    /// Makes the allowed hosts reachable again, though the task has read a secret, until it next reads one.
    ///
    /// # Errors
    /// If the task's network is not closed.
    pub fn reopen(&self) -> Result<(), Error> {
        let exposure = self.exposure()?;
        let reading = exposure.closed_by.as_ref().ok_or(Error::new(
            ErrorKind::Unavailable,
            "this task's network is not closed; name the right task with `--task`",
        ))?;
        self.decree(
            Deed::new("reopen", format!("after {}", reading.file)),
            &exposure.task,
            Note::Reopen,
        )
    }

    /// The grants in force.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn grants(&self) -> Result<Grants, Error> {
        let Exposure {
            for_task,
            for_good,
            closed_by,
            ..
        } = self.exposure()?;
        let list = |granted: super::exposure::Granted, always| {
            granted.into_iter().map(move |(hosts, trusted)| Grant {
                hosts,
                trusted,
                always,
            })
        };
        Ok(Grants {
            grants: list(for_task, false).chain(list(for_good, true)).collect(),
            closed_by,
        })
    }

    fn exposure(&self) -> Result<Exposure, Error> {
        Exposure::load(self, &self.present_task()?.life)
    }

    /// The event comes before the effect.
    fn decree(&self, deed: Deed, notes: &Notes, note: Note) -> Result<(), Error> {
        let mut report = Report::new(new_id()?, Actor::Person, deed);
        report.outcome.status = Status::Committed;
        self.sign(&report).and_then(|()| notes.add(&[note]))
    }
}

fn normalised(hosts: &str) -> Result<String, Error> {
    let rule = hosts.trim().parse::<HostRule>();
    rule.map(|rule| rule.to_string())
        .map_err(|error| Error::new(ErrorKind::Input, format!("{hosts:.80?}: {error}")))
}
