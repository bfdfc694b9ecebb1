//! What the guard keeps between processes. The signed log is the only ledger, and holds no value.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use verisim_evidence::{Draft, Event, Log};
use verisim_gate::{Decision, Finding};
use verisim_world::Version;

use super::attempt::{Attempt, Outcome};
use super::change::{Change, Effect};
use super::fence::Position;
use super::originals::Originals;
use crate::error::Error;

const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) struct Journal {
    pub(super) log: Log,
    directory: PathBuf,
}

/// The events that the guard signs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EventKind {
    /// A preview was held or unsafe.
    Verdict,
    /// A transaction is about to be sent.
    Intent,
    /// What came of it is known.
    Outcome,
}

/// A change that is about to be sent.
#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    #[serde(flatten)]
    judged: Judged,
    pub(super) fence: Position,
}

#[derive(Serialize, Deserialize)]
struct Judged {
    version: Version<1>,
    task: String,
    verdict: Decision,
    findings: Vec<Finding>,
    revision: i64,
    effects: Vec<Summary>,
    deletions: u64,
    undoes: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    kind: EffectKind,
    key: String,
    /// In hex, as etcd's tools print it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lease: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EffectKind {
    Create,
    Modify,
    Delete,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    version: Version<1>,
    #[serde(flatten)]
    outcome: Outcome,
    /// By the task, up to and with this change.
    deleted_keys: u64,
}

impl Journal {
    pub(super) fn open(state: &Path) -> Result<Self, Error> {
        let directory = state.join("etcd");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .map_err(Error::io(&directory))?;
        Ok(Self {
            log: Log::open(&state.join("evidence"))?,
            directory,
        })
    }

    /// Only one change is in flight at a time, whichever process sends it.
    pub(super) fn lock(&self) -> Result<File, Error> {
        let path = self.directory.join("lock");
        let started = Instant::now();
        let file = File::create(&path).map_err(Error::io(&path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(source)) => return Err(Error::Io { path, source }),
                Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                    return Err(Error::invalid(format!(
                        "another guard has held {path:?} for two minutes; end it"
                    )));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    pub(super) fn record_verdict(&self, change: &Change) -> Result<(), Error> {
        let record = Draft::new(EventKind::Verdict.name(), &Judged::of(change))
            .change(&change.id)
            .scope(&scope(change.owner.cluster));
        self.log.append(&record)?;
        Ok(())
    }

    /// Makes the originals and the intent durable.
    pub(super) fn record_intent(&self, change: &Change, fence: Position) -> Result<Intent, Error> {
        let digest = Originals::of(change)?.save(&self.originals_path(&change.id))?;
        let intent = Intent {
            judged: Judged::of(change),
            fence,
        };
        let record = Draft::new(EventKind::Intent.name(), &intent)
            .subject("originals", digest)
            .change(&change.id)
            .scope(&scope(change.owner.cluster));
        self.log.append(&record)?;
        self.log.sync()?;
        Ok(intent)
    }

    pub(super) fn record_outcome(
        &self,
        cluster: u64,
        attempt: &Attempt,
        intent: &Intent,
    ) -> Result<(), Error> {
        let task = &intent.judged.task;
        let may_have_happened = matches!(
            attempt.outcome,
            Outcome::Committed { .. } | Outcome::Unknown { .. }
        );
        let mut deleted_keys = self.spent(cluster, task)?;
        if may_have_happened {
            deleted_keys += intent.judged.deletions;
        }
        let ended = Ended {
            version: Version,
            outcome: attempt.outcome.clone(),
            deleted_keys,
        };
        let record = Draft::new(EventKind::Outcome.name(), &ended)
            .change(&attempt.id)
            .scope(&scope(cluster))
            .paths([task_path(task)]);
        self.log.append(&record)?;
        if !may_have_happened {
            // Nothing can need the file now, and one that stays behind does no harm.
            let _ = std::fs::remove_file(self.originals_path(&attempt.id));
        }
        Ok(())
    }

    /// The change that was sent last, if its outcome was never recorded.
    pub(super) fn unsettled(&self, cluster: u64) -> Result<Option<(String, Intent)>, Error> {
        for event in self.log.history(&scope(cluster)) {
            let event = event?;
            match EventKind::of(&event) {
                Some(EventKind::Intent) => return Ok(Some((id_of(&event), event.predicate()?))),
                Some(EventKind::Outcome) => break,
                Some(EventKind::Verdict) | None => {}
            }
        }
        Ok(None)
    }

    /// How many keys a task has deleted.
    pub(super) fn spent(&self, cluster: u64, task: &str) -> Result<u64, Error> {
        let mut outcomes = self.log.history_of_path(&scope(cluster), &task_path(task));
        let Some(newest) = outcomes.next() else {
            return Ok(0);
        };
        let ended: Ended = newest?.predicate()?;
        Ok(ended.deleted_keys)
    }

    /// Newest first.
    pub(super) fn attempts(&self, cluster: u64, count: usize) -> Result<Vec<Attempt>, Error> {
        let mut attempts = Vec::new();
        let mut events = self.log.history(&scope(cluster));
        while attempts.len() < count
            && let Some(event) = events.next()
        {
            let event = event?;
            if EventKind::of(&event) == Some(EventKind::Outcome) {
                attempts.push(attempt_of(&event)?);
            }
        }
        Ok(attempts)
    }

    pub(super) fn attempt(&self, cluster: u64, id: &str) -> Result<Attempt, Error> {
        attempt_of(&self.event(cluster, id, EventKind::Outcome)?)
    }

    pub(super) fn originals(&self, cluster: u64, id: &str) -> Result<Originals, Error> {
        let intent = self.event(cluster, id, EventKind::Intent)?;
        let digest = intent.subjects().next().map(|(_, digest)| *digest);
        Originals::load(&self.originals_path(id), digest.unwrap_or_default())
    }

    fn event(&self, cluster: u64, id: &str, kind: EventKind) -> Result<Event, Error> {
        for event in self.log.events_of_change(id)? {
            if EventKind::of(&event) == Some(kind) && event.scope() == Some(&scope(cluster)) {
                return Ok(event);
            }
        }
        Err(Error::invalid(format!(
            "no change {id:.40?} was sent to this cluster; take an id from its history"
        )))
    }

    fn originals_path(&self, id: &str) -> PathBuf {
        self.directory.join(format!("{id}.json"))
    }
}

impl EventKind {
    fn name(self) -> &'static str {
        match self {
            Self::Verdict => "etcd-verdict",
            Self::Intent => "etcd-intent",
            Self::Outcome => "etcd-outcome",
        }
    }

    /// `None` for an event of somebody else's.
    fn of(event: &Event) -> Option<Self> {
        let kinds = [Self::Verdict, Self::Intent, Self::Outcome];
        kinds.into_iter().find(|kind| kind.name() == event.kind())
    }
}

impl Judged {
    fn of(change: &Change) -> Self {
        Self {
            version: Version,
            task: change.owner.task.clone(),
            verdict: Decision::of(&change.findings),
            findings: change.findings.clone(),
            revision: change.revision,
            effects: change.effects.iter().map(Summary::of).collect(),
            deletions: change.deletions(),
            undoes: change.undoes.clone(),
        }
    }
}

impl Summary {
    fn of(effect: &Effect) -> Self {
        let kind = match (&effect.before, &effect.after) {
            (None, _) => EffectKind::Create,
            (_, None) => EffectKind::Delete,
            _ => EffectKind::Modify,
        };
        let lease = effect.lease_after().map(|lease| format!("{lease:x}"));
        Self {
            kind,
            key: effect.key.escape_ascii().to_string(),
            lease,
        }
    }
}

fn attempt_of(event: &Event) -> Result<Attempt, Error> {
    Ok(Attempt {
        id: id_of(event),
        outcome: event.predicate::<Ended>()?.outcome,
    })
}

fn id_of(event: &Event) -> String {
    event.change().unwrap_or_default().into()
}

fn scope(cluster: u64) -> String {
    format!("etcd:{cluster:x}")
}

fn task_path(task: &str) -> String {
    format!("task:{task}")
}
