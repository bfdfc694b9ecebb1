//! One change, as its events tell it: what was done, and what became of it.

use std::fmt::Display;
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use verisim_evidence::Event;
use verisim_gate::{Decision, Digest, Finding, Standing};
use verisim_store::Database;

use super::format::{Data, EventKind};
use super::summary::{ActionKind, Actor};
use crate::attestation::Attestation;
use crate::context::Context;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::outcome::{Outcome, Status};

/// One change in the history, as the signed log has it.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    id: String,
    #[serde(serialize_with = "seconds")]
    time: SystemTime,
    actor: Actor,
    task: Option<String>,
    action: ActionKind,
    command: String,
    verdict: Decision,
    state: Status,
    exit_code: Option<i32>,
    effects: Vec<Effect>,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contracts: Option<Attestation>,
    state_before: Digest,
    state_after: Digest,
    events: Vec<u64>,
}

impl Record {
    /// The change with exactly this id.
    pub(crate) fn load(context: &Context, database: &Database, id: &str) -> Result<Self, Error> {
        let events = context.store().with_log(|log| log.events_of_change(id))?;
        Self::of_events(&events, database)
    }

    /// The first event says what was done, and the last what became of it.
    pub(crate) fn of_events(all: &[Event], database: &Database) -> Result<Self, Error> {
        // Contacts come before the event that sums them up, unless the command was killed.
        let is_contact = |event: &Event| event.kind() == EventKind::Contact.name();
        let start = all.iter().position(|event| !is_contact(event));
        let events = &all[start.unwrap_or(all.len().saturating_sub(1))..];
        // Other work may come between a hold and its approval, so the last event's lineage speaks for the change.
        let (Some(first), Some(lineage)) = (events.first(), events.last().and_then(Event::lineage))
        else {
            let problem = "the log lacks a change that it lists; run `verisim evidence verify`";
            return Err(Error::new(ErrorKind::Storage, problem));
        };
        let data: Data<'_> = first.predicate()?;
        let mut record = Self {
            id: first.change().unwrap_or_default().into(),
            time: first.time(),
            actor: data.actor.kind,
            task: data.actor.task,
            action: data.action.kind,
            command: data.action.text,
            verdict: data.verdict,
            state: data.state,
            exit_code: data.exit_code,
            effects: data.effects.into_owned(),
            findings: data.findings.into_owned(),
            contracts: data.contracts,
            state_before: lineage.before.into(),
            state_after: lineage.after.into(),
            events: all.iter().map(Event::index).collect(),
        };
        if let [_, .., last] = events {
            record.end_with(last)?;
        }
        match database.change(&record.id)?.map(|stored| stored.standing) {
            Some(Standing::Undone) => record.state = Status::Undone,
            // An approval that failed leaves the change waiting.
            Some(Standing::Waiting) if record.state == Status::RolledBack => {
                record.state = Status::Held
            }
            _ => {}
        }
        Ok(record)
    }

    fn end_with(&mut self, last: &Event) -> Result<(), Error> {
        let ending: Data<'_> = last.predicate()?;
        self.state = ending.state;
        self.exit_code = self.exit_code.or(ending.exit_code);
        // A commit that failed is held after its intent.
        if self.state == Status::Held {
            self.verdict = ending.verdict;
            self.findings.clear();
        }
        if last.kind() == EventKind::Outcome.name() || self.state == Status::Held {
            for finding in ending.findings.into_owned() {
                if !self.findings.contains(&finding) {
                    self.findings.push(finding);
                }
            }
        }
        Ok(())
    }

    /// The change as it stands, without its output, which is not kept.
    pub(crate) fn into_outcome(self) -> Outcome {
        Outcome {
            id: self.id,
            verdict: self.verdict,
            status: self.state,
            exit_code: self.exit_code,
            file_error: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
            truncated: false,
            directory: None,
            effects: self.effects,
            findings: self.findings,
            set_aside: None,
        }
    }

    /// Why something cannot be done with it.
    pub(crate) fn unavailable(&self, problem: impl Display) -> Error {
        Error::new(
            ErrorKind::Unavailable,
            format!("change {}: {problem}", self.id),
        )
    }

    /// Names the change for `approve`, `discard` and `undo`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// When it was first recorded. In JSON it is in seconds since 1970.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Where `path` was, if this change has moved it there.
    pub(crate) fn source_of(&self, path: &str) -> Option<String> {
        let moved = self.effects.iter().find(|effect| effect.path() == path)?;
        if self.state != Status::Committed {
            return None;
        }
        moved.from().map(Into::into)
    }

    /// Whether it is real, has been, or was left to a client to make.
    pub(crate) fn may_have_displaced(&self) -> bool {
        matches!(
            self.state,
            Status::Committed | Status::Undone | Status::Permitted
        )
    }

    pub(crate) fn changes_files(&self) -> bool {
        self.effects.iter().any(Effect::is_to_file)
    }

    /// Who did it.
    pub fn actor(&self) -> Actor {
        self.actor
    }

    /// Whether it was made outside Verisim, and found afterwards.
    pub fn is_gap(&self) -> bool {
        self.action == ActionKind::Gap
    }

    /// The state of the workspace, or of a tool's resource, before it.
    pub fn state_before(&self) -> Digest {
        self.state_before
    }

    /// The state afterwards, which differs only if something became real.
    pub fn state_after(&self) -> Digest {
        self.state_after
    }

    /// What the contracts found, if they judged it.
    pub fn attestation(&self) -> Option<&Attestation> {
        self.contracts.as_ref()
    }

    /// The positions of its events in the log.
    pub fn events(&self) -> &[u64] {
        &self.events
    }

    /// The task's name, if it has one.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// The kind of action.
    pub fn action(&self) -> ActionKind {
        self.action
    }

    /// The command with secret-looking text redacted, the path acted on, or the id of the change undone.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// What the gate decided at first.
    pub fn verdict(&self) -> Decision {
        self.verdict
    }

    /// Where the change stands now.
    pub fn status(&self) -> Status {
        self.state
    }

    /// The command's own exit status, if one ran.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// What it does to files, and which hosts it tried.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The reasons for the verdict, and remarks.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

fn seconds<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    let elapsed = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    serializer.serialize_u64(elapsed.as_secs())
}
