//! Previews, judges, commits and records an agent's writes.

mod attempt;
mod change;
mod fence;
mod journal;
mod originals;
mod proposal;
mod reading;
mod rules;
mod snapshot;
mod transaction;
mod undo;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use verisim_etcd_client::{self as client, Client, Span};
use verisim_gate::{Approved, Decision, Verdict};

pub use self::attempt::{Attempt, Outcome};
pub use self::change::{Change, Effect};
use self::change::{Owner, random_id};
use self::fence::Fence;
use self::journal::Journal;
pub use self::proposal::Proposal;
use self::reading::Memory;
pub use self::reading::{Query, Reading};
use self::rules::Case;
use self::snapshot::{Meter, Snapshot};
use crate::config::Config;
use crate::error::{Error, check_name};

/// Stands between an agent and a cluster. An `Err` from any method means that none of the agent's keys changed.
#[derive(Debug)]
pub struct Guard {
    config: Config,
    client: Client,
    journal: Journal,
    task: String,
    memory: Memory,
}

impl Guard {
    /// A guard whose evidence and undo data are kept in `state`, which the agent must not reach.
    ///
    /// Guards with the same `state` and `task` share one budget, in any process.
    pub fn open(config: &Config, state: impl AsRef<Path>, task: &str) -> Result<Self, Error> {
        check_name("task", task)?;
        Ok(Self {
            config: config.clone(),
            client: config.client()?,
            journal: Journal::open(state.as_ref())?,
            task: task.into(),
            memory: Memory::default(),
        })
    }

    /// Reads for the agent, leaving out Verisim's own keys, and remembers what it has seen.
    pub fn read(&mut self, query: &Query) -> Result<Reading, Error> {
        check_span(&query.span)?;
        let mut reading = Reading {
            span: query.span.clone(),
            revision: 0,
            found: Vec::new(),
        };
        let mut meter = Meter::default();
        for page in self.client.pages(&query.span, query.consistency) {
            let page = page.map_err(Error::etcd)?;
            if reading.revision == 0 {
                reading.revision = page.revision();
            }
            for found in page.kvs {
                meter.count(&found)?;
                if !found.key.starts_with(self.config.namespace.as_bytes()) {
                    reading.found.push(found);
                }
            }
        }
        self.memory.note_reading(&reading);
        Ok(reading)
    }

    /// Works out what a proposal would do at the present revision, and judges that. It needs a quorum.
    pub fn preview(&self, proposal: &Proposal) -> Result<Verdict<Change>, Error> {
        for span in proposal.spans() {
            check_span(span)?;
        }
        let (lock, fence) = self.enter()?;
        let spent = self.journal.spent(fence.cluster, &self.task)?;
        drop(lock);
        let snapshot = Snapshot::take(
            &self.client,
            self.config.limits,
            fence.now,
            proposal.spans(),
        )?;
        let effects = snapshot.effects_of(proposal);
        self.require_leases(&effects)?;

        let case = Case {
            config: &self.config,
            effects: &effects,
            snapshot: &snapshot,
            bases: &proposal.bases,
            memory: &self.memory,
            spent,
        };
        let findings = case.findings();
        let change = Change {
            id: random_id()?,
            owner: self.owner(&fence),
            revision: fence.now,
            effects,
            conditions: snapshot.conditions,
            findings,
            spent,
            undoes: None,
        };
        let verdict = Verdict::on(change);

        // What could never be sent is an error now, before anybody approves it.
        if verdict.decision() != Decision::Unsafe {
            transaction::build(verdict.change(), &fence, self.config.limits)?;
        }
        if verdict.decision() != Decision::Safe {
            self.journal.record_verdict(verdict.change())?;
        }
        Ok(verdict)
    }

    /// Sends an approved change as one transaction, which applies only if all that was judged is unchanged.
    pub fn commit(&mut self, approved: Approved<Change>) -> Result<Attempt, Error> {
        let change = approved.into_change();
        let (_lock, fence) = self.enter()?;
        if change.owner != self.owner(&fence) {
            return Err(Error::invalid(
                "the change was judged for another task, log or cluster; preview it here",
            ));
        }
        let spent = self.journal.spent(fence.cluster, &self.task)?;
        let deletions = change.deletions();
        if deletions > 0
            && spent != change.spent
            && spent + deletions > self.config.deleted_keys_max
        {
            // Other changes have used up the budget that this one was judged by.
            let intent = self.journal.record_intent(&change, fence.position())?;
            let attempt = Attempt {
                id: change.id,
                outcome: Outcome::Conflict,
            };
            self.journal
                .record_outcome(fence.cluster, &attempt, &intent)?;
            return Ok(attempt);
        }

        let attempt = self.send(&change, &fence)?;
        if let Outcome::Committed { revision } = attempt.outcome {
            for effect in &change.effects {
                let written_at = if effect.after.is_some() { revision } else { 0 };
                self.memory.note_write(&effect.key, written_at);
            }
        }
        Ok(attempt)
    }

    /// Reverses a committed change of any task or process, on a person's authority: an undo is not judged.
    ///
    /// Nothing is written if a key no longer holds what the change left. Old values can need several
    /// transactions; there is an attempt for each, and the first that does not commit is the last. Undo again to
    /// finish. A key whose lease has ended meanwhile stays gone.
    pub fn undo(&mut self, id: &str) -> Result<Vec<Attempt>, Error> {
        let (_lock, fence) = self.enter()?;
        if !self.journal.attempt(fence.cluster, id)?.is_committed() {
            return Err(Error::invalid(format!(
                "change {id} is not known to have committed; choose another"
            )));
        }
        let originals = self.journal.originals(fence.cluster, id)?;
        let batches = undo::batches(&self.client, &self.config, fence.now, id, originals)?;

        let mut attempts = Vec::new();
        for batch in batches {
            let change = Change {
                id: random_id()?,
                owner: self.owner(&fence),
                revision: fence.now,
                conditions: batch.conditions,
                effects: batch.effects,
                findings: Vec::new(),
                spent: 0,
                undoes: Some(id.to_owned()),
            };
            // Each transaction moves the fence, so the next must read it again.
            let sent = self
                .settled_fence()
                .and_then(|fence| self.send(&change, &fence));
            let attempt = match sent {
                Ok(attempt) => attempt,
                Err(error) if attempts.is_empty() => return Err(error),
                // An error would say that nothing was written.
                Err(error) => Attempt {
                    id: change.id,
                    outcome: Outcome::NotCommitted {
                        cause: error.to_string(),
                    },
                },
            };
            let committed = attempt.is_committed();
            attempts.push(attempt);
            if !committed {
                break;
            }
        }
        Ok(attempts)
    }

    /// The final outcome of a change. One that has not been applied yet is stopped for good.
    ///
    /// It needs a quorum. Every preview, commit and undo also settles what is open before it begins.
    pub fn settle(&self, id: &str) -> Result<Attempt, Error> {
        let (_lock, fence) = self.enter()?;
        self.journal.attempt(fence.cluster, id)
    }

    /// The last `count` changes that any task sent to this cluster, settled, newest first.
    pub fn history(&self, count: usize) -> Result<Vec<Attempt>, Error> {
        let (_lock, fence) = self.enter()?;
        self.journal.attempts(fence.cluster, count)
    }

    /// Takes the lock, and leaves no change in flight.
    fn enter(&self) -> Result<(File, Fence), Error> {
        Ok((self.journal.lock()?, self.settled_fence()?))
    }

    fn settled_fence(&self) -> Result<Fence, Error> {
        let key = format!(
            "{}guard/{}",
            self.config.namespace,
            self.journal.log.origin()
        );
        let fence = Fence::read(&self.client, key.as_bytes())?;
        let cluster = fence.cluster;
        let Some((id, intent)) = self.journal.unsettled(cluster)? else {
            return fence.established(&self.client);
        };
        let outcome = intent.fence.settle(&self.client, &id)?;
        self.journal
            .record_outcome(cluster, &Attempt { id, outcome }, &intent)?;
        Fence::read(&self.client, key.as_bytes())?.established(&self.client)
    }

    fn send(&self, change: &Change, fence: &Fence) -> Result<Attempt, Error> {
        let txn = transaction::build(change, fence, self.config.limits)?;
        for check in transaction::permission_checks(change, self.config.limits) {
            self.client.txn(&check).map_err(Error::etcd)?;
        }
        let intent = self.journal.record_intent(change, fence.position())?;
        let outcome = match self.client.txn(&txn) {
            Ok(reply) if reply.succeeded => Outcome::Committed {
                revision: reply.revision(),
            },
            Ok(_) => Outcome::Conflict,
            Err(error) if error.is_future_revision() || error.is_missing_lease() => {
                Outcome::Conflict
            }
            Err(client::Error::Unknown(cause)) => Outcome::Unknown {
                cause: cause.to_string(),
            },
            Err(error) => Outcome::NotCommitted {
                cause: Error::etcd(error).to_string(),
            },
        };
        let attempt = Attempt {
            id: change.id.clone(),
            outcome,
        };
        if !matches!(attempt.outcome, Outcome::Unknown { .. }) {
            // The outcome stands even if the disk is full. The open intent then halts the next change.
            let _ = self
                .journal
                .record_outcome(fence.cluster, &attempt, &intent);
        }
        Ok(attempt)
    }

    fn require_leases(&self, effects: &[Effect]) -> Result<(), Error> {
        let leases: BTreeSet<_> = effects.iter().filter_map(Effect::lease_after).collect();
        for lease in leases {
            if !self.client.has_lease(lease).map_err(Error::etcd)? {
                return Err(Error::invalid(format!(
                    "there is no lease {lease:x}; use one that has not ended"
                )));
            }
        }
        Ok(())
    }

    fn owner(&self, fence: &Fence) -> Owner {
        Owner {
            log: self.journal.log.origin().into(),
            cluster: fence.cluster,
            task: self.task.clone(),
        }
    }
}

fn check_span(span: &Span) -> Result<(), Error> {
    if span.start().is_empty() {
        Err(Error::invalid("a key is empty; name one"))
    } else {
        Ok(())
    }
}
