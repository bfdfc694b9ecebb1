//! Reads the history back: what was done, and what became of it.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use verisim_evidence::{ChangeMatch, Event};
use verisim_gate::{Decision, Digest, Finding};

use super::event::{CONTACT, OUTCOME, Predicate};
use super::{Actor, GAP};
use crate::error::Lift;
use crate::store::{Database, Standing};
use crate::{Attestation, Effect, Error, ErrorKind, Status, Workspace};

/// How many files below a directory are read to find gaps.
const LOOKED_AT_MAX: u32 = 1000;
/// Through how many earlier names a file is followed.
const MOVES_MAX: usize = 32;

/// One change in the history, as the signed log has it.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    id: String,
    #[serde(serialize_with = "seconds")]
    time: SystemTime,
    actor: Actor,
    task: Option<String>,
    action: String,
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

impl Workspace {
    /// The newest `count` changes in this workspace, by any task, newest first.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history(&self, count: usize) -> Result<Vec<Record>, Error> {
        self.history_where(None, count, |_| true)
    }

    /// As [`Workspace::history`], but only changes with an effect on `path` or below it.
    /// A relative path starts where commands do. If it has changed outside Verisim, that gap comes first;
    /// below a directory, the first 1,000 files that the log knows are read. A move is followed back.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history_of(&self, path: impl AsRef<Path>, count: usize) -> Result<Vec<Record>, Error> {
        let path = crate::settle::follow_links_above(&self.start.join(path));
        let turn = self.take_turn()?;
        let mut paths = vec![path.clone()];
        paths.extend(
            turn.database
                .known_below(&path, Path::new(""), LOOKED_AT_MAX)?,
        );
        turn.look_at(&paths, false)?;
        drop(turn);
        let (mut records, mut next) = (Vec::new(), Some((self.policy().show(&path), u64::MAX)));
        for _ in 0..MOVES_MAX {
            let Some((path, end)) = next.take() else {
                break;
            };
            let is_earlier =
                |record: &Record| record.events.first().is_some_and(|first| *first < end);
            let found =
                self.history_where(Some(&*path).filter(|path| *path != "."), count, is_earlier)?;
            next = found
                .iter()
                .find_map(|record| record.source_of(&path).zip(record.events.first().copied()));
            records.extend(found);
        }
        records.sort_by_key(|record| std::cmp::Reverse(record.events.last().copied()));
        records.dedup_by(|a, b| a.id == b.id);
        records.truncate(count);
        Ok(records)
    }

    /// The change of this workspace whose id starts with `id`.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, id: &str) -> Result<Record, Error> {
        self.recover()?;
        let unavailable = |problem: String| Error::new(ErrorKind::Unavailable, problem);
        let found = if id.is_empty() {
            ChangeMatch::None
        } else {
            self.with_log(|log| log.find_change(id))?
        };
        let events = match found {
            ChangeMatch::Unique(id) => self.with_log(|log| log.events_of_change(&id))?,
            ChangeMatch::None => Vec::new(),
            _ => {
                return Err(unavailable(format!(
                    "several changes start with {id:.40?}; give more of the id"
                )));
            }
        };
        match events.first().and_then(Event::scope) {
            Some(scope) if scope == self.scope() => merge(&events, &Database::open(&self.state)?),
            Some(other) => Err(unavailable(format!(
                "change {id} belongs to the workspace {other:?}; run this there"
            ))),
            None => Err(unavailable(format!(
                "there is no change {id:.40?}; `verisim log` lists them"
            ))),
        }
    }

    /// For whoever has the turn, and so needs no recovery.
    pub(crate) fn find_now(&self, id: &str, database: &Database) -> Result<Record, Error> {
        merge(&self.with_log(|log| log.events_of_change(id))?, database)
    }

    /// The newest `count` changes that are `wanted`, of those with an effect on `path` if one is given.
    pub(crate) fn history_where(
        &self,
        path: Option<&str>,
        count: usize,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<Vec<Record>, Error> {
        self.recover()?;
        let (scope, database) = (self.scope(), Database::open(&self.state)?);
        self.with_log(|log| {
            let mut events = path.map_or_else(
                || log.history(&scope),
                |path| log.history_of_path(&scope, path),
            );
            let (mut seen, mut records) = (HashSet::new(), Vec::new());
            while records.len() < count
                && let Some(event) = events.next().transpose()?
            {
                let Some(id) = event.change().filter(|id| seen.insert(id.to_string())) else {
                    continue;
                };
                match merge(&log.events_of_change(id)?, &database) {
                    Ok(record) => records.extend(Some(record).filter(&wanted)),
                    Err(error) => return Ok(Err(error)),
                }
            }
            Ok(Ok(records))
        })?
    }
}

/// The first event says what was done, and the last what became of it.
fn merge(events: &[Event], database: &Database) -> Result<Record, Error> {
    let missing = || {
        Error::new(
            ErrorKind::Storage,
            "the log lacks a change that it lists; run `verisim evidence verify`",
        )
    };
    // Contacts come before the event that sums them up, unless the command was killed.
    let contacts = events
        .iter()
        .take_while(|event| event.kind() == CONTACT)
        .count();
    let (indexes, events) = (
        events.iter().map(Event::index).collect(),
        &events[contacts.min(events.len().saturating_sub(1))..],
    );
    let first = events.first().ok_or_else(missing)?;
    let Predicate {
        actor,
        action,
        verdict,
        mut state,
        mut exit_code,
        findings,
        effects,
        contracts,
        ..
    } = first.predicate().lift()?;
    let (id, mut findings) = (
        first.change().unwrap_or_default().to_string(),
        findings.into_owned(),
    );
    if let Some(last) = events.get(1..).and_then(<[Event]>::last) {
        let ending: Predicate<'_> = last.predicate().lift()?;
        (state, exit_code) = (ending.state, exit_code.or(ending.exit_code));
        let is_new = |finding: &&Finding| last.kind() == OUTCOME && !findings.contains(finding);
        findings.extend(
            ending
                .findings
                .iter()
                .filter(is_new)
                .cloned()
                .collect::<Vec<_>>(),
        );
    }
    match database.kept(&id)?.map(|kept| kept.standing) {
        Some(Standing::Undone) => state = Status::Undone,
        // An approval that failed leaves the change waiting.
        Some(Standing::Waiting) if state == Status::RolledBack => state = Status::Held,
        _ => {}
    }
    // Other work may come between a hold and its approval, so the last event speaks for the change.
    let lineage = events.last().and_then(Event::lineage).ok_or_else(missing)?;
    let (time, effects) = (first.time(), effects.into_owned());
    Ok(Record {
        id,
        time,
        actor: actor.kind,
        task: actor.task,
        action: action.kind,
        command: action.text,
        verdict,
        state,
        exit_code,
        effects,
        findings,
        contracts,
        state_before: lineage.before.into(),
        state_after: lineage.after.into(),
        events: indexes,
    })
}

fn seconds<S: serde::Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(
        time.duration_since(SystemTime::UNIX_EPOCH)
            .map_or(0, |elapsed| elapsed.as_secs()),
    )
}

impl Record {
    /// Names the change for `approve`, `discard` and `undo`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// When it was first recorded. In JSON it is in seconds since 1970.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Where `path` was, if this change has moved it there.
    fn source_of(&self, path: &str) -> Option<String> {
        let moved = self.effects.iter().find(|effect| effect.path() == path)?;
        moved
            .from()
            .filter(|_| self.state == Status::Committed)
            .map(Into::into)
    }

    pub(crate) fn changes_files(&self) -> bool {
        self.effects.iter().any(Effect::is_to_file)
    }

    /// Who did it: `agent`, `person`, or `automation`, which is Verisim itself.
    pub fn actor(&self) -> &str {
        self.actor.name()
    }

    /// Whether it was made outside Verisim, and found afterwards.
    pub fn is_gap(&self) -> bool {
        self.action == GAP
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

    /// The kind of action, such as `shell`, `write`, `tool`, `undo` or `gap`.
    pub fn action(&self) -> &str {
        &self.action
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
