//! Reads the history back: what was done, and what a change looks like.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use verisim_evidence::{ChangeMatch, Event};
use verisim_gate::{Decision, Digest, Finding};
use verisim_stage::{Staged, digest_of};

use super::Actor;
use super::event::{OUTCOME, Predicate};
use crate::error::Lift;
use crate::store::{Database, Standing};
use crate::{Effect, Error, ErrorKind, Status, Workspace};

/// Larger files are listed, and not compared.
const COMPARED_BYTES_MAX: u64 = 2 << 20;
/// How many later changes are searched for a version that has left the tree.
const LATER_CHANGES_MAX: usize = 64;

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
}

/// One effect, with the content on both sides.
#[derive(Clone, Debug)]
pub struct Comparison {
    effect: Effect,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl Workspace {
    /// The newest `count` changes in this workspace, by any task, newest first.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history(&self, count: usize) -> Result<Vec<Record>, Error> {
        self.history_among(None, count)
    }

    /// As [`Workspace::history`], but only changes with an effect on `path` or below it.
    /// A relative path starts where commands do.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history_of(&self, path: impl AsRef<Path>, count: usize) -> Result<Vec<Record>, Error> {
        let path = self.policy().show(&crate::settle::follow_links_above(&self.start.join(path)));
        self.history_among(Some(&path).filter(|path| *path != ".").map(String::as_str), count)
    }

    /// The change of this workspace whose id starts with `id`.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, id: &str) -> Result<Record, Error> {
        self.recover()?;
        let unavailable = |problem: String| Error::new(ErrorKind::Unavailable, problem);
        let found = if id.is_empty() { ChangeMatch::None } else { self.with_log(|log| log.find_change(id))? };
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
            Some(other) => {
                Err(unavailable(format!("change {id} belongs to the workspace {other:?}; run this there")))
            }
            None => Err(unavailable(format!("there is no change {id:.40?}; `verisim log` lists them"))),
        }
    }

    /// Each effect of a change with the content on both sides, read as the iterator advances.
    ///
    /// # Errors
    /// If the index of changes cannot be read.
    pub fn compare<'a>(&'a self, record: &'a Record) -> Result<impl Iterator<Item = Comparison> + 'a, Error> {
        let kept = Database::open(&self.state)?.kept_in(self.root())?;
        let position = kept.iter().position(|kept| kept.id == record.id).map_or(0, |position| position + 1);
        // A committed version is in the tree, or else with the later change that displaced it.
        let related = kept.into_iter().take(position).rev().take(LATER_CHANGES_MAX);
        let stores: Vec<_> =
            related.map(|kept| (self.state.changes().join(kept.id), std::cell::OnceCell::new())).collect();
        let content = move |path: &str, digest: Option<Digest>| {
            let (path, digest) = (self.root().join(unescaped(path)), digest?);
            let is_it = |content: &Vec<u8>| digest_of(content) == digest;
            let stored = |(directory, change): &(std::path::PathBuf, std::cell::OnceCell<Option<Staged>>)| {
                let change = change.get_or_init(|| Staged::load(directory).ok()).as_ref()?;
                change.stored_content(&path, digest, COMPARED_BYTES_MAX).filter(is_it)
            };
            read_small(&path).filter(is_it).or_else(|| stores.iter().find_map(stored))
        };
        Ok(record.effects.iter().map(move |effect| Comparison {
            before: content(effect.path(), effect.before),
            after: content(effect.path(), effect.after),
            effect: effect.clone(),
        }))
    }

    fn history_among(&self, path: Option<&str>, count: usize) -> Result<Vec<Record>, Error> {
        self.recover()?;
        let (scope, mut seen, mut ids) = (self.scope(), HashSet::new(), Vec::new());
        self.with_log(|log| {
            let mut events =
                path.map_or_else(|| log.history(&scope), |path| log.history_of_path(&scope, path));
            while ids.len() < count
                && let Some(event) = events.next().transpose()?
            {
                ids.extend(event.change().filter(|id| seen.insert(id.to_string())).map(String::from));
            }
            Ok(())
        })?;
        let database = Database::open(&self.state)?;
        ids.iter().map(|id| merge(&self.with_log(|log| log.events_of_change(id))?, &database)).collect()
    }
}

/// The first event says what was done, and the last what became of it.
fn merge(events: &[Event], database: &Database) -> Result<Record, Error> {
    let missing = || {
        Error::new(ErrorKind::Storage, "the log lacks a change that it lists; run `verisim evidence verify`")
    };
    let first = events.first().ok_or_else(missing)?;
    let Predicate { actor, action, verdict, mut state, exit_code, findings, effects, .. } =
        first.predicate().lift()?;
    let (id, mut findings) = (first.change().unwrap_or_default().to_string(), findings.into_owned());
    if let Some(last) = events.get(1..).and_then(<[Event]>::last) {
        let ending: Predicate<'_> = last.predicate().lift()?;
        state = ending.state;
        findings.extend(ending.findings.iter().filter(|_| last.kind() == OUTCOME).cloned());
    }
    match database.kept(&id)?.map(|kept| kept.standing) {
        Some(Standing::Undone) => state = Status::Undone,
        // An approval that failed leaves the change waiting.
        Some(Standing::Waiting) if state == Status::RolledBack => state = Status::Held,
        _ => {}
    }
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
    })
}

fn read_small(path: &Path) -> Option<Vec<u8>> {
    let info = path.symlink_metadata().ok()?;
    if info.is_symlink() {
        return Some(path.read_link().ok()?.into_os_string().into_vec());
    }
    let mut content = Vec::new();
    let file =
        (info.is_file() && info.len() <= COMPARED_BYTES_MAX).then(|| std::fs::File::open(path).ok())??;
    file.take(COMPARED_BYTES_MAX).read_to_end(&mut content).ok().map(|_| content)
}

/// Reverses the `\xNN` that stands for bytes that are not UTF-8.
fn unescaped(text: &str) -> OsString {
    let mut pieces = text.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .filter(|byte| !byte.is_ascii())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(piece.as_bytes())),
        }
    }
    OsString::from_vec(bytes)
}

fn seconds<S: serde::Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer
        .serialize_u64(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs()))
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

    /// The task's name, if it has one.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// The kind of action, such as `shell`, `write`, `background` or `undo`.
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

    /// What it does to files.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The reasons for the verdict, and remarks.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl Comparison {
    /// What happens to the path.
    pub fn effect(&self) -> &Effect {
        &self.effect
    }

    /// The old content or link target, unless there is none, it is over 2 MiB, or it is no longer kept.
    pub fn before(&self) -> Option<&[u8]> {
        self.before.as_deref()
    }

    /// The new content or link target, with the same exceptions.
    pub fn after(&self) -> Option<&[u8]> {
        self.after.as_deref()
    }
}
