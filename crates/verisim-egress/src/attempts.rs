//! The account of what was tried, summed for each target and outcome.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use verisim_gate::Target;

use crate::hub::lock;
use crate::{RefUpdate, Refusal};

/// Past this many entries, those for which nothing left are summed without their targets.
const ENTRIES_MAX: usize = 1024;
/// Further updates for one target are counted among its writes only.
const UPDATES_MAX: usize = 10_000;

/// All connections to one target that had one outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// `None` for requests that named no valid target, and for those that are past the list's bound.
    pub target: Option<Target>,
    /// The first address that was connected to, tried or refused. `None` through an upstream proxy.
    pub address: Option<SocketAddr>,
    /// What became of them. A connection that is cut later is listed twice: as allowed, and as refused.
    pub outcome: Outcome,
    /// How many there were.
    pub connections: u64,
    /// Bytes from the sandbox that were passed on.
    pub bytes_sent: u64,
    /// Bytes that came back.
    pub bytes_received: u64,
    /// How many pushes and other requests the proxy saw that may have changed something there.
    pub writes: u64,
    /// What those pushes asked for.
    pub pushed: Vec<RefUpdate>,
    /// Whether any packet left for it, be it only a DNS query.
    pub left: bool,
}

/// What became of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It was connected.
    Allowed,
    /// It would have been tried, were this not a dry run.
    DryRun,
    /// It was refused, or cut. Of several refusals under one rule, this is the first.
    Refused(Refusal),
    /// It was allowed, and could not be made for this reason.
    Failed(String),
}

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) sent: AtomicU64,
    pub(crate) received: AtomicU64,
    writes: AtomicU64,
    pushed: Mutex<Vec<RefUpdate>>,
}

impl Traffic {
    pub(crate) fn note_write(&self) {
        self.writes.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) fn note_push(&self, updates: Vec<RefUpdate>) {
        self.note_write();
        let mut pushed = lock(&self.pushed);
        pushed.extend(updates);
        pushed.truncate(UPDATES_MAX);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Attempts {
    entries: Vec<(Attempt, Arc<Traffic>)>,
    positions: HashMap<(Option<Target>, &'static str), usize>,
}

impl Attempts {
    pub(crate) fn add(
        &mut self,
        target: Option<&Target>,
        address: Option<SocketAddr>,
        outcome: Outcome,
        left: bool,
    ) -> Arc<Traffic> {
        let kind = match &outcome {
            Outcome::Allowed => " allowed",
            Outcome::DryRun => " dry run",
            Outcome::Failed(_) => " failed",
            Outcome::Refused(refusal) => refusal.rule().name(),
        };
        let mut key = (target.cloned(), kind);
        if !left && self.entries.len() >= ENTRIES_MAX && !self.positions.contains_key(&key) {
            key.0 = None;
        }
        let position = *self.positions.entry(key).or_insert_with_key(|(target, _)| {
            let target = target.clone();
            let first = Attempt {
                target,
                address,
                outcome,
                connections: 0,
                bytes_sent: 0,
                bytes_received: 0,
                writes: 0,
                pushed: Vec::new(),
                left,
            };
            self.entries.push((first, Arc::default()));
            self.entries.len() - 1
        });
        let (attempt, traffic) = &mut self.entries[position];
        attempt.connections += 1;
        attempt.left |= left;
        Arc::clone(traffic)
    }

    /// In the order of first occurrence. Each of the `contacted` is listed as having left.
    pub(crate) fn list<'a>(&mut self, contacted: impl Iterator<Item = &'a Target>) -> Vec<Attempt> {
        for target in contacted {
            if !self
                .entries
                .iter()
                .any(|(attempt, _)| attempt.left && attempt.target.as_ref() == Some(target))
            {
                let why = format!("{target} had not answered when the command ended");
                self.add(Some(target), None, Outcome::Failed(why), true);
            }
        }
        let total = |(attempt, traffic): &(Attempt, Arc<Traffic>)| Attempt {
            bytes_sent: traffic.sent.load(Ordering::SeqCst),
            bytes_received: traffic.received.load(Ordering::SeqCst),
            writes: traffic.writes.load(Ordering::SeqCst),
            pushed: lock(&traffic.pushed).clone(),
            ..attempt.clone()
        };
        self.entries.iter().map(total).collect()
    }
}
